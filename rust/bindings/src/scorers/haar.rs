//! Scans and trains with Haar features on plain intensity, as the classic methods do.

use haarvest_core::scorers::haar::{self, Ensemble, HaarFeature, HaarScorer, HaarWindow};
use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3, PyReadwriteArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{rows, values, values_mut};
use crate::gil::{to_python, without_gil};
use crate::records::record;
use crate::scan::Scanner;

/// Evaluates features on grey windows of one size. A feature is a row of the cells across and down, x, y,
/// a cell's width and height, and the sign.
#[pyclass(frozen)]
struct WindowBank(haar::WindowBank);

impl WindowBank {
    fn features(&self, rows: &[[i16; 7]]) -> PyResult<Vec<HaarFeature>> {
        rows.iter()
            .map(|&numbers| HaarFeature::new(self.0.spec(), numbers))
            .collect::<Result<_, _>>()
            .map_err(to_python)
    }
}

#[pymethods]
impl WindowBank {
    #[new]
    fn new(py: Python, windows: PyReadonlyArray3<u8>, normalised: bool) -> PyResult<Self> {
        let (shape, pixels) = (windows.shape(), values(&windows)?);
        without_gil(py, Some(1), |_| haar::WindowBank::new(HaarWindow::new(shape[2], shape[1], normalised)?, pixels))
            .map(Self)
    }

    /// Returns whether each window has enough contrast to be normalised.
    fn has_contrast<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<bool>> {
        PyArray1::from_iter(py, self.0.norms().iter().map(|&norm| norm > 0.0))
    }

    /// Returns the sum of the features' responses on each window.
    fn outputs<'py>(&self, py: Python<'py>, features: PyReadonlyArray2<i16>) -> PyResult<Bound<'py, PyArray1<f32>>> {
        let (features, mut outputs) = (self.features(rows(&features)?)?, vec![0.0; self.0.norms().len()]);
        py.detach(|| self.0.outputs(&features, &mut outputs));
        Ok(PyArray1::from_vec(py, outputs))
    }
}

/// Searches a bank with the same features round after round, so they are checked only once.
#[pyclass(frozen)]
struct StumpSearch(Py<WindowBank>, Vec<HaarFeature>);

#[pymethods]
impl StumpSearch {
    #[new]
    fn new(bank: Py<WindowBank>, features: PyReadonlyArray2<i16>) -> PyResult<Self> {
        let features = bank.get().features(rows(&features)?)?;
        Ok(Self(bank, features))
    }

    /// Returns the feature's index, its threshold, and whether objects lie above it. The background's weights are
    /// negative.
    fn best(
        &self,
        py: Python,
        weights: PyReadonlyArray1<f32>,
        shortlist: usize,
        seed: u64,
        threads: usize,
    ) -> PyResult<(usize, f32, bool)> {
        let (bank, weights) = (&self.0.get().0, values(&weights)?);
        let stump = without_gil(py, Some(threads), |workers| {
            haar::best_stump(bank, &self.1, weights, shortlist, seed, workers)
        })?;
        Ok((stump.feature, stump.threshold, stump.positives_above))
    }
}

record! {
    /// `polarity` is 1 if objects lie above the threshold, and otherwise -1.
    struct MidpointFit { error: f64, threshold: f64, polarity: f64 }
}

/// Holds a bank with one round's weights, which are negative for the background.
#[pyclass(frozen)]
struct Midpoints(Py<WindowBank>, haar::Midpoints);

#[pymethods]
impl Midpoints {
    #[new]
    fn new(py: Python, bank: Py<WindowBank>, weights: PyReadonlyArray1<f32>) -> PyResult<Self> {
        let weights = values(&weights)?;
        let midpoints = without_gil(py, Some(1), |_| haar::Midpoints::new(&bank.get().0, weights))?;
        Ok(Self(bank, midpoints))
    }

    /// Returns each weak classifier's weighted error at the midpoint of its two classes.
    fn evaluate<'py>(
        &self,
        py: Python<'py>,
        population: PyReadonlyArray3<i16>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray1<MidpointFit>>> {
        let (bank, each) = (self.0.get(), population.shape()[1]);
        let features = bank.features(rows(&population)?)?;
        let fits = without_gil(py, Some(threads), |workers| self.1.evaluate(&bank.0, &features, each, workers))?;
        let fits = fits.iter().map(|one| MidpointFit {
            error: one.error,
            threshold: one.threshold.into(),
            polarity: if one.positives_above { 1.0 } else { -1.0 },
        });
        Ok(PyArray1::from_iter(py, fits))
    }
}

/// Fills `out`, which holds zeros and has one more row and column than the image, with its integral image.
#[pyfunction]
fn integrate(pixels: PyReadonlyArray2<u8>, mut out: PyReadwriteArray2<i64>) -> PyResult<()> {
    let (height, width) = (pixels.shape()[0], pixels.shape()[1]);
    if width == 0 || out.shape() != [height + 1, width + 1] {
        return Err(PyValueError::new_err("the image is empty, or its integral image has the wrong shape"));
    }
    haar::integrate(values(&pixels)?, width, values_mut(&mut out)?);
    Ok(())
}

/// These fields are read by name from one class's model.
#[derive(FromPyObject)]
struct Class<'py> {
    window: [usize; 2],
    object_box: [f32; 4],
    min_size: f32,
    features: PyReadonlyArray3<'py, i16>,
    numbers: PyReadonlyArray2<'py, f32>,
    postprocessing: Bound<'py, PyAny>,
}

/// With `staged`, windows are normalised and each reject threshold ends a stage, as in OpenCV's cascades.
#[pyfunction]
fn haar_scanner(classes: Vec<Class>, levels_per_octave: u32, staged: bool) -> PyResult<Scanner> {
    let ensembles = classes.iter().map(|one| {
        let spec = HaarWindow::new(one.window[0], one.window[1], staged).map_err(to_python)?;
        let ensemble = Ensemble::new(spec, rows(&one.features)?, one.features.shape()[1], rows(&one.numbers)?);
        Ok((ensemble.map_err(to_python)?, one.object_box, one.min_size))
    });
    let scorer = HaarScorer::new(ensembles.collect::<PyResult<_>>()?, levels_per_octave).map_err(to_python)?;
    Scanner::new(scorer, false, classes.iter().map(|one| &one.postprocessing))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Midpoints>()?;
    module.add_class::<StumpSearch>()?;
    module.add_class::<WindowBank>()?;
    module.add_function(wrap_pyfunction!(integrate, module)?)?;
    module.add_function(wrap_pyfunction!(haar_scanner, module)?)
}
