//! Detection and mining, for every kind of window scorer.

use haarvest_core::evolved;
use haarvest_core::image;
use haarvest_core::scan::{self, Avoid, Decision, Found, Mining, Quarry, Scorer, Sizes};
use haarvest_core::workers::Workers;
use numpy::{PyArray2, PyReadonlyArray2, PyReadonlyArrayDyn, PyReadwriteArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{rows, table, values_mut, view};
use crate::door::{compute, to_python};
use crate::images::Pyramid;

pub enum Kind {
    Evolved(evolved::Scanner),
}

/// Evaluates `$body` with the scorer, whatever its type.
macro_rules! with_scorer {
    ($kind:expr, $scorer:ident => $body:expr) => {
        match $kind {
            Kind::Evolved($scorer) => $body,
        }
    };
}

#[derive(FromPyObject)]
enum Picture<'py> {
    Pixels(PyReadonlyArrayDyn<'py, u8>),
    Prepared(Bound<'py, Pyramid>),
}

/// A model that is ready to scan.
#[pyclass(frozen)]
pub struct Scanner {
    kind: Kind,
    decisions: Vec<Decision>,
}

impl Scanner {
    pub fn new(kind: Kind, decisions: Vec<[f32; 7]>) -> PyResult<Self> {
        if decisions.len() != with_scorer!(&kind, scorer => scorer.geometry().shapes().len()) {
            return Err(PyValueError::new_err("there must be one decision for each class"));
        }
        let decisions = decisions.into_iter().map(Decision::new).collect::<Result<_, _>>().map_err(to_python)?;
        Ok(Self { kind, decisions })
    }

    fn on_picture<'py>(
        &self,
        py: Python<'py>,
        picture: Picture,
        threads: usize,
        work: impl Fn(&image::Pyramid, Workers) -> haarvest_core::Result<Vec<Found>> + Sync,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        let found = match &picture {
            Picture::Pixels(pixels) => {
                let (view, with_colour) = (view(pixels)?, with_scorer!(&self.kind, scorer => scorer.uses_colour()));
                compute(py, Some(threads), |workers| work(&image::Pyramid::new(view, with_colour, workers)?, workers))
            }
            Picture::Prepared(prepared) => {
                let pyramid = &prepared.get().0;
                compute(py, Some(threads), |workers| work(pyramid, workers))
            }
        };
        let to_row = |Found { bounds: b, confidence, class }| [b.x1, b.y1, b.x2, b.y2, confidence, class as f32];
        table(py, found?.into_iter().map(to_row).collect())
    }
}

#[pymethods]
impl Scanner {
    /// A row of x1, y1, x2, y2, confidence and class for each object, best first.
    fn detect<'py>(
        &self,
        py: Python<'py>,
        picture: Picture,
        min: Option<f32>,
        max: Option<f32>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        self.on_picture(py, picture, threads, |pyramid, workers| {
            with_scorer!(&self.kind, scorer => scan::detect(scorer, &self.decisions, pyramid, Sizes { min, max }, workers))
        })
    }

    /// The same for each window that the model lets through.
    fn windows<'py>(
        &self,
        py: Python<'py>,
        picture: Picture,
        min: Option<f32>,
        max: Option<f32>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        self.on_picture(py, picture, threads, |pyramid, workers| {
            with_scorer!(&self.kind, scorer => scan::windows(scorer, &self.decisions, pyramid, Sizes { min, max }, workers))
        })
    }

    /// Samples hard negatives into the rows of `out`. Each quarry is a picture, the smallest and largest size, and rows
    /// of (x1, y1, x2, y2, IoU, share inside) to avoid. Returns rows of (row of `out`, quarry, x1, y1, x2, y2, score),
    /// the sample's cutoff, and the number of windows scanned.
    fn mine<'py>(
        &self,
        py: Python<'py>,
        quarries: Vec<(Bound<Pyramid>, f32, f32, PyReadonlyArray2<f32>)>,
        budget: usize,
        seed: u64,
        mut out: PyReadwriteArray2<u16>,
        threads: usize,
    ) -> PyResult<(Bound<'py, PyArray2<f32>>, f64, usize)> {
        let to_avoid = |&[edges @ .., iou, inside]: &[f32; 6]| Avoid { bounds: edges.into(), iou, inside };
        let avoided = quarries.iter().map(|quarry| Ok(rows(&quarry.3)?.iter().map(to_avoid).collect()));
        let avoided: Vec<Vec<Avoid>> = avoided.collect::<PyResult<_>>()?;
        let quarries = quarries.iter().zip(&avoided).map(|((picture, min, max, _), avoid)| Quarry {
            pyramid: &picture.get().0,
            sizes: Sizes { min: Some(*min), max: Some(*max) },
            avoid,
        });
        let (quarries, out): (Vec<_>, _) = (quarries.collect(), values_mut(&mut out)?);
        let mined = compute(
            py,
            Some(threads),
            |workers| with_scorer!(&self.kind, scorer => scan::mine(scorer, &quarries, Mining { budget, seed }, out, workers)),
        )?;
        let windows = mined
            .windows
            .iter()
            .map(|(row, window, b)| [*row as f32, window.place.picture as f32, b.x1, b.y1, b.x2, b.y2, window.score]);
        Ok((table(py, windows.collect())?, mined.cutoff, mined.scanned))
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Scanner>()
}
