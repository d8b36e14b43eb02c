use haarvest_core::boxes::{self, Overlap};
use numpy::{PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::arrays::rows;
use crate::gil::without_gil;

/// The indexes, strongest first, of the rows (x1, y1, x2, y2, box score) that overlap no stronger one.
#[pyfunction]
fn suppress<'py>(
    py: Python<'py>,
    found: PyReadonlyArray2<f32>,
    iou: f32,
    of_smaller: f32,
) -> PyResult<Bound<'py, PyArray1<usize>>> {
    let found: Vec<_> =
        rows(&found)?.iter().map(|&[edges @ .., strength]: &[f32; 5]| (edges.into(), strength)).collect();
    let kept = without_gil(py, Some(1), |_| Ok(boxes::nms(&found, Overlap { iou, of_smaller })))?;
    Ok(PyArray1::from_vec(py, kept))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(suppress, module)?)
}
