//! Detects and mines with every kind of window scorer.

use std::sync::Arc;

use haarvest_core::boxes::ScoredBox;
use haarvest_core::image;
use haarvest_core::postprocess::Detection;
use haarvest_core::scan::{self, HardNegatives, MiningImage, MiningOptions, Pipeline, Refinement, Scorer, Sizes};
use haarvest_core::workers::Workers;
use numpy::{Element, PyArray1, PyReadonlyArray1, PyReadonlyArrayDyn, PyReadwriteArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{values, values_mut, view};
use crate::gil::{to_python, without_gil};
use crate::image::Pyramid;
use crate::postprocess::{self, pipeline};
use crate::records::record;
use crate::refine::StageFields;

type Outcome<T> = haarvest_core::Result<T>;
type Detections<'py> = PyResult<Bound<'py, PyArray1<postprocess::Detection>>>;

record! {
    struct IgnoreRegion { xyxy: [f32; 4], iou: f32, inside: f32 }
}

record! {
    /// Mining has put this window's descriptor in `row` of its output.
    struct MinedWindow { row: u32, image: u32, xyxy: [f32; 4], score: f32 }
}

#[derive(FromPyObject)]
struct MiningImageFields<'py> {
    pyramid: Bound<'py, Pyramid>,
    min_size: f32,
    max_size: f32,
    ignored: PyReadonlyArray1<'py, IgnoreRegion>,
}

/// This chooses what a scan of one image returns.
#[derive(Clone, Copy)]
enum Output<'a> {
    Detections(Option<&'a Refinement>),
    Proposals,
    Windows,
}

/// Runs the core's generic scans through a trait object, which hides the type of the scorer.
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
                    boxes.into_iter().map(move |one| pipelines[class].calibrated(one, class))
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

/// Scans images with one model.
#[pyclass(frozen)]
pub struct Scanner {
    scorer: Arc<dyn AnyScorer>,
    colour: image::Colour,
    pipelines: Vec<Pipeline>,
    refinement: Option<Refinement>,
}

impl Scanner {
    pub fn new<'a>(
        scorer: impl Scorer + Send + 'static,
        uses_colour: bool,
        postprocessing: impl Iterator<Item = &'a Bound<'a, PyAny>>,
    ) -> PyResult<Self> {
        let pipelines: Vec<_> = postprocessing.map(pipeline).collect::<PyResult<_>>()?;
        if pipelines.len() != scorer.geometry().shapes().len() {
            return Err(PyValueError::new_err("each class must have its own postprocessing"));
        }
        Ok(Self { scorer: Arc::new(scorer), colour: uses_colour.into(), pipelines, refinement: None })
    }

    fn run<'py>(&self, py: Python<'py>, output: Output, image: Image, sizes: Sizes, threads: usize) -> Detections<'py> {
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
    ) -> Detections<'py> {
        let found = match &image {
            Image::Pixels(pixels) => {
                let view = view(pixels)?;
                without_gil(py, Some(threads), |workers| {
                    work(&image::Pyramid::new(view, self.colour, workers)?, workers)
                })
            }
            Image::Prepared(prepared) => {
                let pyramid = &prepared.get().0;
                without_gil(py, Some(threads), |workers| work(pyramid, workers))
            }
        };
        Ok(PyArray1::from_iter(py, found?.into_iter().map(Into::into)))
    }
}

#[pymethods]
impl Scanner {
    /// Returns a copy whose proposals go through these stages. Each of their classes has its own postprocessing.
    /// `frame` has the boxes and scores that are proposed in every image, in shares of its width and height.
    #[pyo3(signature = (stages, postprocessing, frame = Vec::new(), adds_colour = false))]
    fn refined_by(
        &self,
        stages: Vec<StageFields>,
        postprocessing: Vec<Bound<PyAny>>,
        frame: Vec<([f32; 4], f32)>,
        adds_colour: bool,
    ) -> PyResult<Self> {
        let stages = stages.iter().map(StageFields::stage).collect::<PyResult<_>>()?;
        let pipelines = postprocessing.iter().map(pipeline).collect::<PyResult<_>>()?;
        let frame = frame.into_iter().map(|(edges, score)| ScoredBox { bbox: edges.into(), score }).collect();
        let refinement = Some(Refinement::new(stages, pipelines, frame).map_err(to_python)?);
        let colour = if adds_colour && self.colour == image::Colour::None { image::Colour::Half } else { self.colour };
        Ok(Self { scorer: self.scorer.clone(), pipelines: self.pipelines.clone(), refinement, colour })
    }

    /// Returns what `detect` would if the scan had proposed only this box, with this score.
    fn judge<'py>(&self, py: Python<'py>, image: Image, xyxy: [f32; 4], score: f32) -> Detections<'py> {
        let refinement = self.refinement.as_ref().ok_or_else(|| PyValueError::new_err("there is no refiner"))?;
        let proposal = [ScoredBox { bbox: xyxy.into(), score }];
        self.on_pyramid(py, image, 1, |pyramid, workers| refinement.detections(&proposal, pyramid, workers))
    }

    /// Returns the boxes that the windows vote for, before any refiner and NMS. Their classes are the scorer's.
    fn proposals<'py>(&self, py: Python<'py>, image: Image, min_size: Option<f32>) -> Detections<'py> {
        self.run(py, Output::Proposals, image, Sizes { min: min_size, max: None }, 1)
    }

    /// Returns a detection for each object, best first.
    fn detect<'py>(
        &self,
        py: Python<'py>,
        image: Image,
        min_size: Option<f32>,
        max_size: Option<f32>,
        threads: usize,
    ) -> Detections<'py> {
        self.run(
            py,
            Output::Detections(self.refinement.as_ref()),
            image,
            Sizes { min: min_size, max: max_size },
            threads,
        )
    }

    /// Returns a detection for each window that the model accepts.
    fn windows<'py>(
        &self,
        py: Python<'py>,
        image: Image,
        min_size: Option<f32>,
        max_size: Option<f32>,
        threads: usize,
    ) -> Detections<'py> {
        self.run(py, Output::Windows, image, Sizes { min: min_size, max: max_size }, threads)
    }

    /// Samples hard negatives into the rows of `out`. Returns them, the sample's cutoff, and the number of windows
    /// scanned.
    #[pyo3(signature = (images, out, *, budget, seed=0, min_cutoff=f64::NEG_INFINITY, temperature=1.0, threads=1))]
    #[expect(clippy::too_many_arguments)]
    fn mine<'py>(
        &self,
        py: Python<'py>,
        images: Vec<MiningImageFields>,
        mut out: PyReadwriteArray2<u16>,
        budget: usize,
        seed: u64,
        min_cutoff: f64,
        temperature: f64,
        threads: usize,
    ) -> PyResult<(Bound<'py, PyArray1<MinedWindow>>, f64, usize)> {
        let to_region =
            |&IgnoreRegion { xyxy, iou, inside }: &IgnoreRegion| scan::IgnoreRegion { bbox: xyxy.into(), iou, inside };
        let regions = images.iter().map(|image| Ok(values(&image.ignored)?.iter().map(to_region).collect()));
        let regions: Vec<Vec<_>> = regions.collect::<PyResult<_>>()?;
        let images = images.iter().zip(&regions).map(|(image, ignored)| MiningImage {
            pyramid: &image.pyramid.get().0,
            sizes: Sizes { min: Some(image.min_size), max: Some(image.max_size) },
            ignored,
        });
        let (images, out): (Vec<_>, _) = (images.collect(), values_mut(&mut out)?);
        let options = MiningOptions { budget, seed, min_cutoff, temperature };
        let mined = without_gil(py, Some(threads), |workers| self.scorer.mine(&images, options, out, workers))?;
        let windows = mined.windows.iter().map(|&(row, window, bbox)| MinedWindow {
            row: row as u32,
            image: window.position.image,
            xyxy: bbox.into(),
            score: window.score,
        });
        Ok((PyArray1::from_iter(py, windows), mined.cutoff, mined.scanned))
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("IGNORE_REGION", IgnoreRegion::get_dtype(module.py()))?;
    module.add_class::<Scanner>()
}
