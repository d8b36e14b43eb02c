//! Extracts histograms of oriented gradients, and fits and scans a linear template of them.

use haarvest_core::scorers::hog::{self, HogGrid, Template, svm};
use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3, PyReadwriteArray1, PyReadwriteArray2};
use pyo3::prelude::*;

use crate::arrays::{values, values_mut};
use crate::gil::{to_python, without_gil};
use crate::scan::Scanner;

/// Fills each row of `out` with the blocks of a patch, which start `margin` pixels from its edges.
#[pyfunction]
fn hog_extract(
    py: Python,
    patches: PyReadonlyArray3<u8>,
    cell: usize,
    signed: bool,
    margin: usize,
    mut out: PyReadwriteArray2<u16>,
    threads: usize,
) -> PyResult<()> {
    let (size, patches, out) = ([patches.shape()[2], patches.shape()[1]], values(&patches)?, values_mut(&mut out)?);
    without_gil(py, Some(threads), |workers| HogGrid::new(cell, signed)?.extract(patches, size, margin, out, workers))
}

/// These fields are read by name from one class's model.
#[derive(FromPyObject)]
struct Class<'py> {
    weights: PyReadonlyArray3<'py, i16>,
    unit: f32,
    bias: f32,
    reject_threshold: f32,
    object_box: [f32; 4],
    min_size: f32,
    postprocessing: Bound<'py, PyAny>,
}

#[pyfunction]
fn hog_scanner(classes: Vec<Class>, cell: usize, signed: bool, levels_per_octave: u32) -> PyResult<Scanner> {
    let grid = HogGrid::new(cell, signed).map_err(to_python)?;
    let templates = classes.iter().map(|one| {
        let size = [one.weights.shape()[1], one.weights.shape()[0]];
        let template = Template::new(&grid, values(&one.weights)?, size, [one.unit, one.bias, one.reject_threshold]);
        Ok((template.map_err(to_python)?, one.object_box.into(), one.min_size))
    });
    let templates = templates.collect::<PyResult<_>>()?;
    let scanner = hog::HogScorer::new(grid, templates, levels_per_octave).map_err(to_python)?;
    Scanner::new(scanner, false, classes.iter().map(|one| &one.postprocessing))
}

/// Returns the weights and the bias of a linear SVM on the samples less their centre. It updates `duals`.
#[pyfunction]
fn linear_svm<'py>(
    py: Python<'py>,
    samples: PyReadonlyArray2<u16>,
    centre: PyReadonlyArray1<f32>,
    constant: f32,
    costs: PyReadonlyArray1<f32>,
    tolerance: f32,
    mut duals: PyReadwriteArray1<f32>,
) -> PyResult<(Bound<'py, PyArray1<f32>>, f32)> {
    let (samples, centre, costs, duals) =
        (values(&samples)?, values(&centre)?, values(&costs)?, values_mut(&mut duals)?);
    let problem = svm::Problem { samples, centre, constant, costs, tolerance };
    let (weights, bias) = without_gil(py, Some(1), |workers| problem.solve(duals, workers))?;
    Ok((PyArray1::from_vec(py, weights), bias))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("HOG_UNIT", hog::UNIT)?;
    module.add_function(wrap_pyfunction!(hog_extract, module)?)?;
    module.add_function(wrap_pyfunction!(hog_scanner, module)?)?;
    module.add_function(wrap_pyfunction!(linear_svm, module)?)
}
