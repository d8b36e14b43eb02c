//! The refiner rescores and corrects a scan's proposals.

use haarvest_core::boxes::ScoredBox;
use haarvest_core::nn::{self, Layer};
use haarvest_core::refine;
use numpy::{PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray4};
use pyo3::prelude::*;

use crate::arrays::{rows, table, values};
use crate::gil::{to_python, without_gil};
use crate::image::Pyramid;

/// Weights, biases and the stride.
type LayerArrays<'py> = (PyReadonlyArray4<'py, i16>, PyReadonlyArray1<'py, i32>, usize);

fn checked((weights, biases, stride): &LayerArrays) -> PyResult<Layer> {
    Layer::new(weights.as_array().dim().into(), values(weights)?, values(biases)?, *stride).map_err(to_python)
}

#[pyclass(frozen)]
pub struct Review(pub refine::Refiner);

#[pymethods]
impl Review {
    #[new]
    fn new(networks: [Vec<LayerArrays>; 2], framing: [f32; 4], weighing: [f32; 4]) -> PyResult<Self> {
        let [quick, careful] = networks.map(|layers| layers.iter().map(checked).collect::<PyResult<_>>());
        refine::Refiner::new([quick?, careful?], framing.into(), weighing).map(Self).map_err(to_python)
    }

    /// Returns a row for each box, of its corrected x1, y1, x2, y2 and the logit that it shows an object.
    fn examine<'py>(
        &self,
        py: Python<'py>,
        picture: Bound<Pyramid>,
        xyxy: PyReadonlyArray2<f32>,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        let (grey, boxes) =
            (&picture.get().0.grey, rows(&xyxy)?.iter().map(|&edges| ScoredBox { bbox: edges.into(), score: 1.0 }));
        let predictions =
            without_gil(py, Some(1), |workers| self.0.predict(grey, &boxes.collect::<Vec<_>>(), workers))?;
        let scored = predictions.iter().map(|one| (one.object(), one.logit));
        table(py, scored.map(|(b, logit)| [b.x1, b.y1, b.x2, b.y2, logit]).collect())
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("REVIEW_SIDE", refine::SIDE)?;
    module.add("REVIEW_CONTRAST_FLOOR", refine::CONTRAST_FLOOR)?;
    module.add("REVIEW_CORRECTION_GAIN", refine::CORRECTION_GAIN)?;
    module.add("REVIEW_VALUE_BITS", nn::VALUE_BITS)?;
    module.add("REVIEW_WEIGHT_BITS", nn::WEIGHT_BITS)?;
    module.add_class::<Review>()
}
