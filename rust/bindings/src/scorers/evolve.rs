//! Builds the evolved cascade's scanner, and exposes the kernels that train it.

use haarvest_core::scorers::evolve::{self, FeatureBank, Regression, WeakLearner};
use haarvest_core::{CELL, Channels, REACH};
use numpy::prelude::*;
use numpy::{
    PyArray1, PyArray2, PyArray3, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3, PyReadonlyArray4,
    PyReadwriteArray1, PyReadwriteArray2,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{rows, table, values, values_mut};
use crate::gil::{to_python, without_gil};
use crate::image::{Augmentation, Pyramid, augmentations, borrow_all};
use crate::scan::Scanner;

/// The arrays hold rectangles (learner, feature, 2, 5), binnings (learner, feature, 2), tables (learner, 64) and reject
/// thresholds (learner).
#[derive(FromPyObject)]
struct Learners<'py>(
    PyReadonlyArray4<'py, i16>,
    PyReadonlyArray3<'py, i16>,
    PyReadonlyArray2<'py, i8>,
    PyReadonlyArray1<'py, i16>,
);

impl Learners<'_> {
    fn checked(&self, spec: evolve::ChannelWindow) -> PyResult<Vec<WeakLearner>> {
        let Self(rects, binnings, tables, reject_thresholds) = self;
        let (count, features) = (reject_thresholds.len(), rects.shape()[1]);
        if rects.shape() != [count, features, 2, 5]
            || binnings.shape() != [count, features, 2]
            || tables.shape()[0] != count
        {
            return Err(PyValueError::new_err("the weak learners' arrays do not match in shape"));
        }
        let (rects, binnings, tables) = (rows(rects)?.as_chunks().0, rows(binnings)?, rows(tables)?);
        let learners = values(reject_thresholds)?.iter().enumerate().map(|(i, &reject_threshold)| {
            let own = i * features..(i + 1) * features;
            WeakLearner::new(spec, &rects[own.clone()], &binnings[own], tables[i], reject_threshold).map_err(to_python)
        });
        learners.collect()
    }
}

/// Exposes the kernels that work on the descriptors of windows with one size in cells and one set of channels.
#[pyclass(frozen)]
struct ChannelWindow(evolve::ChannelWindow);

impl ChannelWindow {
    fn bank<'a>(&self, bank: &'a PyReadonlyArray2<u16>) -> PyResult<FeatureBank<'a>> {
        FeatureBank::new(self.0, values(bank)?).map_err(to_python)
    }
}

#[pymethods]
impl ChannelWindow {
    #[new]
    fn new(width: usize, height: usize, signed: bool, colour: bool) -> PyResult<Self> {
        evolve::ChannelWindow::new(width, height, Channels { signed, colour }).map(Self).map_err(to_python)
    }

    #[getter]
    fn channels(&self) -> usize {
        self.0.channels().count()
    }

    #[getter]
    fn descriptor_len(&self) -> usize {
        self.0.descriptor_len()
    }

    fn extract(
        &self,
        py: Python,
        images: Vec<Bound<Pyramid>>,
        fields: PyReadonlyArray1<Augmentation>,
        mut out: PyReadwriteArray2<u16>,
        threads: usize,
    ) -> PyResult<()> {
        let (images, augmentations, out) =
            (borrow_all(&images), augmentations(&fields, images.len())?, values_mut(&mut out)?);
        without_gil(py, Some(threads), |workers| self.0.extract(&images, &augmentations, out, workers))
    }

    fn transpose(
        &self,
        py: Python,
        descriptors: PyReadonlyArray2<u16>,
        chosen: PyReadonlyArray1<isize>,
        mut bank: PyReadwriteArray2<u16>,
        first: usize,
        threads: usize,
    ) -> PyResult<()> {
        let (descriptors, bank) = (values(&descriptors)?, values_mut(&mut bank)?);
        let chosen: Vec<usize> = values(&chosen)?.iter().map(|&row| row as usize).collect();
        without_gil(py, Some(threads), |workers| evolve::transpose(&self.0, descriptors, &chosen, bank, first, workers))
    }

    /// Returns the fitness and the binnings of each learner's rectangles.
    #[expect(clippy::type_complexity)]
    fn fitness<'py>(
        &self,
        py: Python<'py>,
        bank: PyReadonlyArray2<u16>,
        each: usize,
        population: PyReadonlyArray4<i16>,
        spread: f64,
        threads: usize,
    ) -> PyResult<(Bound<'py, PyArray1<f32>>, Bound<'py, PyArray3<i16>>)> {
        let (bank, features) = (self.bank(&bank)?, population.shape()[1]);
        let rects = rows(&population)?.as_chunks().0;
        let scored = without_gil(py, Some(threads), |workers| {
            let learners =
                rects.chunks(features.max(1)).map(|rects| WeakLearner::new(self.0, rects, &[[0; 2]; 4], [0; 64], 0));
            evolve::fitness(&bank, each, learners.collect::<Result<_, _>>()?, spread, workers)
        })?;
        let binnings =
            PyArray1::from_iter(py, scored.iter().flat_map(|(_, binnings)| binnings.as_flattened()).copied());
        Ok((PyArray1::from_iter(py, scored.iter().map(|one| one.0)), binnings.reshape([scored.len(), features, 2])?))
    }

    fn histograms<'py>(
        &self,
        py: Python<'py>,
        bank: PyReadonlyArray2<u16>,
        learners: Learners,
        weights: PyReadonlyArray1<f32>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (bank, learners, weights) = (self.bank(&bank)?, learners.checked(self.0)?, values(&weights)?);
        table(py, without_gil(py, Some(threads), |workers| bank.histograms(&learners, weights, workers))?)
    }

    fn score(
        &self,
        py: Python,
        bank: PyReadonlyArray2<u16>,
        learners: Learners,
        mut scores: PyReadwriteArray1<i16>,
        threads: usize,
    ) -> PyResult<()> {
        let (bank, learners, scores) = (self.bank(&bank)?, learners.checked(self.0)?, values_mut(&mut scores)?);
        without_gil(py, Some(threads), |workers| bank.score(&learners, scores, workers))
    }

    fn means<'py>(
        &self,
        py: Python<'py>,
        bank: PyReadonlyArray2<u16>,
        rects: PyReadonlyArray2<i16>,
    ) -> PyResult<Bound<'py, PyArray2<u16>>> {
        let (bank, rects) = (self.bank(&bank)?, rows(&rects)?);
        PyArray1::from_vec(py, without_gil(py, Some(1), |_| bank.means(rects))?).reshape([rects.len(), bank.capacity()])
    }
}

/// These fields are read by name from one class's model.
#[derive(FromPyObject)]
struct Cascade<'py> {
    window: (usize, usize, bool, bool),
    learners: Learners<'py>,
    dense_rounds: usize,
    skips_odd_rows: bool,
    regression: (PyReadonlyArray2<'py, i16>, PyReadonlyArray2<'py, i16>),
    object_box: [f32; 4],
    min_size: f32,
    postprocessing: Bound<'py, PyAny>,
}

#[pyfunction]
fn evolved_scanner(cascades: Vec<Cascade>, levels_per_octave: u32) -> PyResult<Scanner> {
    let classes = cascades.iter().map(|one| {
        let (width, height, signed, colour) = one.window;
        let window = ChannelWindow::new(width, height, signed, colour)?.0;
        let regression =
            Regression::new(&window, rows(&one.regression.0)?, rows(&one.regression.1)?).map_err(to_python)?;
        let cascade = evolve::Cascade::new(window, &one.learners.checked(window)?, one.dense_rounds, &regression);
        Ok((cascade.map_err(to_python)?.skipping_odd_rows(one.skips_odd_rows), one.object_box.into(), one.min_size))
    });
    let scanner = evolve::EvolveScorer::new(classes.collect::<PyResult<_>>()?, levels_per_octave).map_err(to_python)?;
    let uses_colour = scanner.uses_colour();
    Scanner::new(scanner, uses_colour, cascades.iter().map(|one| &one.postprocessing))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("CELL", CELL)?;
    module.add("REACH", REACH)?;
    module.add("SCORE_UNIT", evolve::SCORE_UNIT)?;
    module.add("REJECTED", evolve::REJECTED)?;
    module.add_class::<ChannelWindow>()?;
    module.add_function(wrap_pyfunction!(evolved_scanner, module)?)
}
