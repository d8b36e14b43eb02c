//! Builds the scanner of decision trees over channel features.

use haarvest_core::Channels;
use haarvest_core::scorers::evolve::ChannelWindow;
use haarvest_core::scorers::forest::{self, Forest};
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::arrays::{rows, values};
use crate::gil::to_python;
use crate::scan::Scanner;

/// These fields are read by name from one class's model.
#[derive(FromPyObject)]
struct Class<'py> {
    window: (usize, usize, bool, bool),
    features: PyReadonlyArray2<'py, i16>,
    splits: PyReadonlyArray2<'py, i32>,
    leaves: PyReadonlyArray1<'py, f32>,
    leaf_counts: PyReadonlyArray1<'py, i32>,
    reject_thresholds: PyReadonlyArray1<'py, f32>,
    object_box: [f32; 4],
    min_size: f32,
    postprocessing: Bound<'py, PyAny>,
}

impl Class<'_> {
    fn forest(&self) -> PyResult<Forest<'_>> {
        let (width, height, signed, colour) = self.window;
        Ok(Forest {
            spec: ChannelWindow::new(width, height, Channels { signed, colour }).map_err(to_python)?,
            features: rows(&self.features)?,
            splits: rows(&self.splits)?,
            leaves: values(&self.leaves)?,
            leaf_counts: values(&self.leaf_counts)?,
            reject_thresholds: values(&self.reject_thresholds)?,
            object: self.object_box.into(),
            min_size: self.min_size,
        })
    }
}

#[pyfunction]
fn forest_scanner(classes: Vec<Class>, levels_per_octave: u32) -> PyResult<Scanner> {
    let forests = classes.iter().map(Class::forest).collect::<PyResult<Vec<_>>>()?;
    let scanner = forest::ForestScorer::new(&forests, levels_per_octave).map_err(to_python)?;
    let uses_colour = scanner.uses_colour();
    Scanner::new(scanner, uses_colour, classes.iter().map(|one| &one.postprocessing))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("MAX_LEAVES", forest::MAX_LEAVES)?;
    module.add_function(wrap_pyfunction!(forest_scanner, module)?)
}
