//! Detection and mining, for every kind of window scorer.

use std::sync::Arc;

use haarvest_core::boxes::ScoredBox;
use haarvest_core::image;
use haarvest_core::postprocess::{BoxAdjustment, BoxVoting, Calibration, Detection, Nms};
use haarvest_core::scan::{
    self, HardNegatives, IgnoreRegion, MiningImage, MiningOptions, Pipeline, Refinement, Scorer, Sizes,
};
use haarvest_core::workers::Workers;
use numpy::{PyArray2, PyReadonlyArray2, PyReadonlyArrayDyn, PyReadwriteArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{rows, table, values_mut, view};
use crate::gil::{to_python, without_gil};
use crate::image::Pyramid;
use crate::refine::StageFields;

type Outcome<T> = haarvest_core::Result<T>;

/// A class's pipeline, read from the sequence of numbers that Python calls its `decision`.
#[derive(FromPyObject, Clone, Copy)]
pub struct PipelineParameters([f32; 10]);

impl PipelineParameters {
    fn pipeline(self) -> Outcome<Pipeline> {
        let [base_score, voting_iou, iou, of_smaller, midpoint, slope, support, soft_penalty, zoom, pad] = self.0;
        let pipeline = Pipeline {
            voting: BoxVoting { base_score, iou: voting_iou, support },
            nms: Nms { iou, of_smaller, soft_penalty },
            calibration: Calibration { midpoint, slope },
            adjustment: BoxAdjustment { zoom, pad },
        };
        pipeline.checked()
    }
}

/// What a scan of one image returns.
#[derive(Clone, Copy)]
enum Output<'a> {
    Detections(Option<&'a Refinement>),
    /// Each has its raw box score in the place of a confidence.
    Proposals,
    Windows,
}

/// The core's generic scans, behind a trait object that hides the type of the scorer.
trait AnyScorer: Send + Sync {
    fn run(
        &self,
        output: Output,
        pipelines: &[Pipeline],
        pyramid: &image::Pyramid,
        sizes: Sizes,
        workers: Workers,
    ) -> Outcome<Vec<Detection>>;
    fn mine(
        &self,
        images: &[MiningImage],
        options: MiningOptions,
        out: &mut [u16],
        workers: Workers,
    ) -> Outcome<HardNegatives>;
}

impl<S: Scorer + Send> AnyScorer for S {
    fn run(
        &self,
        output: Output,
        pipelines: &[Pipeline],
        pyramid: &image::Pyramid,
        sizes: Sizes,
        workers: Workers,
    ) -> Outcome<Vec<Detection>> {
        match output {
            Output::Detections(refinement) => scan::detect(self, pipelines, refinement, pyramid, sizes, workers),
            Output::Proposals => {
                let of_class = |(class, boxes): (usize, Vec<ScoredBox>)| {
                    boxes.into_iter().map(move |one| Detection { bbox: one.bbox, confidence: one.score, class })
                };
                Ok(scan::propose(self, pipelines, pyramid, sizes, workers)?.into_iter().flat_map(of_class).collect())
            }
            Output::Windows => scan::window_confidences(self, pipelines, pyramid, sizes, workers),
        }
    }

    fn mine(
        &self,
        images: &[MiningImage],
        options: MiningOptions,
        out: &mut [u16],
        workers: Workers,
    ) -> Outcome<HardNegatives> {
        scan::mine(self, images, options, out, workers)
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
    pipelines: Vec<Pipeline>,
    refinement: Option<Refinement>,
}

impl Scanner {
    pub fn new(
        scorer: impl Scorer + Send + 'static,
        uses_colour: bool,
        parameters: Vec<PipelineParameters>,
    ) -> PyResult<Self> {
        if parameters.len() != scorer.geometry().shapes().len() {
            return Err(PyValueError::new_err("there must be one decision for each class"));
        }
        let pipelines =
            parameters.into_iter().map(PipelineParameters::pipeline).collect::<Outcome<_>>().map_err(to_python)?;
        Ok(Self { scorer: Arc::new(scorer), uses_colour, pipelines, refinement: None })
    }

    fn run<'py>(
        &self,
        py: Python<'py>,
        output: Output,
        image: Image,
        sizes: Sizes,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        self.on_pyramid(py, image, threads, |pyramid, workers| {
            self.scorer.run(output, &self.pipelines, pyramid, sizes, workers)
        })
    }

    fn on_pyramid<'py>(
        &self,
        py: Python<'py>,
        image: Image,
        threads: usize,
        work: impl Fn(&image::Pyramid, Workers) -> Outcome<Vec<Detection>> + Sync,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        let found = match &image {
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
    /// Returns a copy whose proposals go through these stages. `parameters` has those of each of the stages' classes.
    fn refined_by(&self, stages: Vec<StageFields>, parameters: Vec<PipelineParameters>) -> PyResult<Self> {
        let stages = stages.iter().map(StageFields::stage).collect::<PyResult<_>>()?;
        let pipelines: Outcome<_> = parameters.into_iter().map(PipelineParameters::pipeline).collect();
        let refinement = Some(pipelines.and_then(|pipelines| Refinement::new(stages, pipelines)).map_err(to_python)?);
        Ok(Self { scorer: self.scorer.clone(), pipelines: self.pipelines.clone(), refinement, ..*self })
    }

    /// Returns what `detect` would if the scan had proposed only this box, with this score.
    fn judge<'py>(
        &self,
        py: Python<'py>,
        image: Image,
        xyxy: [f32; 4],
        score: f32,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        let refinement = self.refinement.as_ref().ok_or_else(|| PyValueError::new_err("there is no refiner"))?;
        let proposal = [ScoredBox { bbox: xyxy.into(), score }];
        self.on_pyramid(py, image, 1, |pyramid, workers| refinement.detections(&proposal, pyramid, workers))
    }

    /// Returns a row of x1, y1, x2, y2, raw box score and the scorer's class for each proposal.
    fn proposals<'py>(&self, py: Python<'py>, image: Image, min: Option<f32>) -> PyResult<Bound<'py, PyArray2<f32>>> {
        self.run(py, Output::Proposals, image, Sizes { min, max: None }, 1)
    }

    /// Returns a row of x1, y1, x2, y2, confidence and class for each object, best first.
    fn detect<'py>(
        &self,
        py: Python<'py>,
        picture: Image,
        min: Option<f32>,
        max: Option<f32>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        self.run(py, Output::Detections(self.refinement.as_ref()), picture, Sizes { min, max }, threads)
    }

    /// Returns a row of x1, y1, x2, y2, confidence and class for each window that the model accepts.
    fn windows<'py>(
        &self,
        py: Python<'py>,
        picture: Image,
        min: Option<f32>,
        max: Option<f32>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        self.run(py, Output::Windows, picture, Sizes { min, max }, threads)
    }

    /// Samples hard negatives into the rows of `out`. Each item is an image, the smallest and largest size, and rows
    /// of (x1, y1, x2, y2, IoU, share inside) to ignore. Returns rows of (row of `out`, image, x1, y1, x2, y2, score),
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
        let to_region = |&[edges @ .., iou, inside]: &[f32; 6]| IgnoreRegion { bbox: edges.into(), iou, inside };
        let regions = quarries.iter().map(|item| Ok(rows(&item.3)?.iter().map(to_region).collect()));
        let regions: Vec<Vec<IgnoreRegion>> = regions.collect::<PyResult<_>>()?;
        let images = quarries.iter().zip(&regions).map(|((image, min, max, _), ignored)| MiningImage {
            pyramid: &image.get().0,
            sizes: Sizes { min: Some(*min), max: Some(*max) },
            ignored,
        });
        let (images, out): (Vec<_>, _) = (images.collect(), values_mut(&mut out)?);
        let mined = without_gil(py, Some(threads), |workers| {
            self.scorer.mine(&images, MiningOptions { budget, seed, min_cutoff }, out, workers)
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
