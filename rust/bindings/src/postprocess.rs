//! Python runs NMS alone to combine the detections of several scans.

use haarvest_core::boxes::ScoredBox;
use haarvest_core::postprocess::Nms;
use numpy::{PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::arrays::rows;
use crate::gil::without_gil;

/// Returns the indexes, best first, of the rows (x1, y1, x2, y2, box score) that overlap no better one.
#[pyfunction]
fn suppress<'py>(
    py: Python<'py>,
    found: PyReadonlyArray2<f32>,
    iou: f32,
    of_smaller: f32,
) -> PyResult<Bound<'py, PyArray1<usize>>> {
    let found: Vec<_> =
        rows(&found)?.iter().map(|&[edges @ .., score]: &[f32; 5]| ScoredBox { bbox: edges.into(), score }).collect();
    let kept = without_gil(py, Some(1), |_| Ok(Nms { iou, of_smaller, soft_penalty: 0.0 }.nms(&found)))?;
    Ok(PyArray1::from_vec(py, kept))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(suppress, module)?)
}
