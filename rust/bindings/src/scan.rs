//! Detection and mining, for every kind of window scorer.

use std::sync::Arc;

use haarvest_core::image;
use haarvest_core::scan::{
    self, Decision, Detection, HardNegatives, IgnoreRegion, MiningImage, MiningOptions, Scorer, Sizes,
};
use haarvest_core::workers::Workers;
use numpy::{PyArray2, PyReadonlyArray2, PyReadonlyArrayDyn, PyReadwriteArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{rows, table, values_mut, view};
use crate::gil::{to_python, without_gil};
use crate::image::Pyramid;
use crate::refine::Review;

pub type DecisionNumbers = [f32; Decision::NUMBERS];
type Outcome<T> = haarvest_core::Result<T>;

/// The walks that the core offers, for a scorer whose type is forgotten.
trait AnyScorer: Send + Sync {
    fn detect(
        &self,
        by: &[Decision],
        pyramid: &image::Pyramid,
        sizes: Sizes,
        workers: Workers,
    ) -> Outcome<Vec<Detection>>;
    fn windows(
        &self,
        by: &[Decision],
        pyramid: &image::Pyramid,
        sizes: Sizes,
        workers: Workers,
    ) -> Outcome<Vec<Detection>>;
    fn mine(
        &self,
        images: &[MiningImage],
        mining: MiningOptions,
        out: &mut [u16],
        workers: Workers,
    ) -> Outcome<HardNegatives>;
}

impl<S: Scorer + Send> AnyScorer for S {
    fn detect(
        &self,
        by: &[Decision],
        pyramid: &image::Pyramid,
        sizes: Sizes,
        workers: Workers,
    ) -> Outcome<Vec<Detection>> {
        scan::detect(self, by, pyramid, sizes, workers)
    }

    fn windows(
        &self,
        by: &[Decision],
        pyramid: &image::Pyramid,
        sizes: Sizes,
        workers: Workers,
    ) -> Outcome<Vec<Detection>> {
        scan::windows(self, by, pyramid, sizes, workers)
    }

    fn mine(
        &self,
        images: &[MiningImage],
        mining: MiningOptions,
        out: &mut [u16],
        workers: Workers,
    ) -> Outcome<HardNegatives> {
        scan::mine(self, images, mining, out, workers)
    }
}

#[derive(FromPyObject)]
enum Image<'py> {
    Pixels(PyReadonlyArrayDyn<'py, u8>),
    Prepared(Bound<'py, Pyramid>),
}

/// A model that is ready to scan.
#[pyclass(frozen)]
pub struct Scanner {
    scorer: Arc<dyn AnyScorer>,
    uses_colour: bool,
    decisions: Vec<Decision>,
}

impl Scanner {
    pub fn new(
        scorer: impl Scorer + Send + 'static,
        uses_colour: bool,
        decisions: Vec<DecisionNumbers>,
    ) -> PyResult<Self> {
        if decisions.len() != scorer.geometry().shapes().len() {
            return Err(PyValueError::new_err("there must be one decision for each class"));
        }
        let decisions = decisions.into_iter().map(Decision::new).collect::<Result<_, _>>().map_err(to_python)?;
        Ok(Self { scorer: Arc::new(scorer), uses_colour, decisions })
    }

    fn on_image<'py>(
        &self,
        py: Python<'py>,
        picture: Image,
        threads: usize,
        work: impl Fn(&image::Pyramid, Workers) -> Outcome<Vec<Detection>> + Sync,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        let found = match &picture {
            Image::Pixels(pixels) => {
                let (view, with_colour) = (view(pixels)?, self.uses_colour);
                without_gil(py, Some(threads), |workers| {
                    work(&image::Pyramid::new(view, with_colour, workers)?, workers)
                })
            }
            Image::Prepared(prepared) => {
                let pyramid = &prepared.get().0;
                without_gil(py, Some(threads), |workers| work(pyramid, workers))
            }
        };
        let to_row = |Detection { bbox: b, confidence, class }| [b.x1, b.y1, b.x2, b.y2, confidence, class as f32];
        table(py, found?.into_iter().map(to_row).collect())
    }
}

#[pymethods]
impl Scanner {
    /// The same scanner, of one class, with a review of its boxes.
    fn reviewed_by(&self, review: &Review) -> PyResult<Self> {
        let [decision] = &self.decisions[..] else { return Err(PyValueError::new_err("a review judges one class")) };
        Ok(Self { scorer: self.scorer.clone(), decisions: vec![decision.after(review.0.clone())], ..*self })
    }

    /// A row of x1, y1, x2, y2, confidence and class for each object, best first.
    fn detect<'py>(
        &self,
        py: Python<'py>,
        picture: Image,
        min: Option<f32>,
        max: Option<f32>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        self.on_image(py, picture, threads, |pyramid, workers| {
            self.scorer.detect(&self.decisions, pyramid, Sizes { min, max }, workers)
        })
    }

    /// The same for each window that the model lets through.
    fn windows<'py>(
        &self,
        py: Python<'py>,
        picture: Image,
        min: Option<f32>,
        max: Option<f32>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        self.on_image(py, picture, threads, |pyramid, workers| {
            self.scorer.windows(&self.decisions, pyramid, Sizes { min, max }, workers)
        })
    }

    /// Samples hard negatives into the rows of `out`. Each quarry is an image, the smallest and largest size, and rows
    /// of (x1, y1, x2, y2, IoU, share inside) to avoid. Returns rows of (row of `out`, quarry, x1, y1, x2, y2, score),
    /// the sample's cutoff, and the number of windows scanned.
    fn mine<'py>(
        &self,
        py: Python<'py>,
        quarries: Vec<(Bound<Pyramid>, f32, f32, PyReadonlyArray2<f32>)>,
        budget_seed_and_least_cutoff: (usize, u64, f64),
        mut out: PyReadwriteArray2<u16>,
        threads: usize,
    ) -> PyResult<(Bound<'py, PyArray2<f32>>, f64, usize)> {
        let (budget, seed, min_cutoff) = budget_seed_and_least_cutoff;
        let to_avoid = |&[edges @ .., iou, inside]: &[f32; 6]| IgnoreRegion { bbox: edges.into(), iou, inside };
        let avoided = quarries.iter().map(|quarry| Ok(rows(&quarry.3)?.iter().map(to_avoid).collect()));
        let avoided: Vec<Vec<IgnoreRegion>> = avoided.collect::<PyResult<_>>()?;
        let quarries = quarries.iter().zip(&avoided).map(|((picture, min, max, _), ignored)| MiningImage {
            pyramid: &picture.get().0,
            sizes: Sizes { min: Some(*min), max: Some(*max) },
            ignored,
        });
        let (quarries, out): (Vec<_>, _) = (quarries.collect(), values_mut(&mut out)?);
        let mined = without_gil(py, Some(threads), |workers| {
            self.scorer.mine(&quarries, MiningOptions { budget, seed, min_cutoff }, out, workers)
        })?;
        let windows = mined
            .windows
            .iter()
            .map(|(row, window, b)| [*row as f32, window.position.image as f32, b.x1, b.y1, b.x2, b.y2, window.score]);
        Ok((table(py, windows.collect())?, mined.cutoff, mined.scanned))
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Scanner>()
}
