//! Reads the steps that follow a scan, and defines the detections that they give.

use haarvest_core::boxes::ScoredBox;
use haarvest_core::postprocess::{self, BoxAdjustment, BoxVoting, Calibration, Nms};
use haarvest_core::scan::Pipeline;
use numpy::{Element, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::arrays::values;
use crate::gil::{to_python, without_gil};
use crate::records::record;

record! {
    pub struct Detection { xyxy: [f32; 4], confidence: f32, box_score: f32, class_id: u32 }
}

impl From<postprocess::Detection> for Detection {
    fn from(postprocess::Detection { bbox, confidence, box_score, class }: postprocess::Detection) -> Self {
        Self { xyxy: bbox.into(), confidence, box_score, class_id: class as u32 }
    }
}

/// Reads one class's `Postprocessing`, whose steps have the same fields in Python as in the core.
pub fn pipeline(postprocessing: &Bound<PyAny>) -> PyResult<Pipeline> {
    macro_rules! read {
        ($($step:ident: $kind:ident { $($field:ident),* }),*) => {
            Pipeline { $($step: {
                let step = postprocessing.getattr(stringify!($step))?;
                $kind { $($field: step.getattr(stringify!($field))?.extract()?),* }
            }),* }
        };
    }
    let pipeline = read! {
        voting: BoxVoting { base_score, iou, support },
        nms: Nms { iou, of_smaller, soft_penalty },
        calibration: Calibration { midpoint, slope },
        adjustment: BoxAdjustment { zoom, pad }
    };
    pipeline.checked().map_err(to_python)
}

/// Returns the indexes, best first, of the detections that overlap no more confident one.
#[pyfunction]
fn nms<'py>(
    py: Python<'py>,
    detections: PyReadonlyArray1<Detection>,
    iou: f32,
    of_smaller: f32,
) -> PyResult<Bound<'py, PyArray1<usize>>> {
    let scored = |one: &Detection| ScoredBox { bbox: one.xyxy.into(), score: one.confidence };
    let boxes: Vec<_> = values(&detections)?.iter().map(scored).collect();
    let kept = without_gil(py, Some(1), |_| Ok(Nms { iou, of_smaller, soft_penalty: 0.0 }.nms(&boxes)))?;
    Ok(PyArray1::from_vec(py, kept))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("DETECTION", Detection::get_dtype(module.py()))?;
    module.add_function(wrap_pyfunction!(nms, module)?)
}
