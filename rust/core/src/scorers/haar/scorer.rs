//! Runs weighted votes of Haar weak classifiers over an image, at every second pixel.
//!
//! A tile's even and odd columns are stored apart, so that neighbouring windows are neighbouring lanes. One weak
//! classifier at a time runs over a band's vectors of windows, and vectors whose windows have all been rejected are
//! dropped.

use super::feature::{HaarFeature, HaarWindow, Placed, respond};
use crate::image::Resizer;
use crate::scan::{Geometry, Job, Scorer, Sink, WindowShape};
use crate::simd::{Aligned, I16Vector, I32Vector, Kernel, MAX_LANES, dispatch};
use crate::{Result, require};

/// Pixels between windows.
const STEP: usize = 2;
const MAX_COLUMNS: usize = 192;
/// The even, or the odd, columns of an integral image's row take this many entries.
const RUN: usize = MAX_COLUMNS + MAX_LANES + 8;
const ROW: usize = STEP * RUN;
const BAND_ROWS: usize = 8;
const REJECTED: f32 = f32::NEG_INFINITY;

#[inline(always)]
fn column(x: usize) -> usize {
    x % STEP * RUN + x / STEP
}

struct WeakClassifier {
    features: Vec<Placed>,
    threshold: f32,
    /// These are the votes for an output below the threshold, and for any other.
    votes: [f32; 2],
    /// A window whose score is now below this is rejected.
    reject_threshold: f32,
}

/// Holds one class's weak classifiers. In a normalised window they form stages as OpenCV's do: a reject threshold ends
/// one, and the next counts from zero.
pub struct Ensemble {
    spec: HaarWindow,
    classifiers: Vec<WeakClassifier>,
}

impl Ensemble {
    /// Each weak classifier has `per_classifier` features, and its threshold, two votes and reject threshold, which may
    /// be minus infinity.
    pub fn new(spec: HaarWindow, features: &[[i16; 7]], per_classifier: usize, numbers: &[[f32; 4]]) -> Result<Self> {
        require!(spec.width.is_multiple_of(STEP) && spec.height.is_multiple_of(STEP), "a window has an odd side");
        require!(
            per_classifier > 0 && features.len() == per_classifier * numbers.len(),
            "the detectors and their features do not match"
        );
        let classifiers = features.chunks(per_classifier).zip(numbers).map(
            |(features, &[threshold, below, above, reject_threshold])| {
                require!(
                    [threshold, below, above].iter().all(|number| number.abs() < 1e6) && reject_threshold < 1e9,
                    "a detector's numbers are out of range"
                );
                let features = features.iter().map(|&numbers| Ok(HaarFeature::new(spec, numbers)?.placed(column, ROW)));
                Ok(WeakClassifier {
                    features: features.collect::<Result<_>>()?,
                    threshold,
                    votes: [below, above],
                    reject_threshold,
                })
            },
        );
        Ok(Self { spec, classifiers: classifiers.collect::<Result<_>>()? })
    }
}

pub struct HaarScorer {
    ensembles: Vec<Ensemble>,
    geometry: Geometry,
}

impl HaarScorer {
    /// Each class has an ensemble, its object's box in the window, and the smallest size to look for.
    pub fn new(classes: Vec<(Ensemble, [f32; 4], f32)>, levels_per_octave: u32) -> Result<Self> {
        let shapes = classes.iter().map(|&(Ensemble { spec, .. }, object, min_size)| WindowShape {
            width: spec.width / STEP,
            height: spec.height / STEP,
            object: object.into(),
            min_size,
        });
        let geometry = Geometry::new(shapes.collect(), STEP, levels_per_octave, MAX_COLUMNS)?;
        Ok(Self { ensembles: classes.into_iter().map(|(ensemble, ..)| ensemble).collect(), geometry })
    }
}

impl Scorer for HaarScorer {
    fn geometry(&self) -> &Geometry {
        &self.geometry
    }

    /// A window is described by its pixels.
    fn descriptor_len(&self, class: usize) -> usize {
        self.ensembles[class].spec.width * self.ensembles[class].spec.height
    }

    fn scan<'a>(&self, jobs: impl Iterator<Item = Job<'a>>, sink: &mut impl Sink) {
        let mut scratch = Scratch::default();
        for job in jobs {
            dispatch(Scan { ensembles: &self.ensembles, job, scratch: &mut scratch, sink });
        }
    }
}

#[derive(Default)]
struct Scratch {
    resizer: Resizer,
    pixels: Aligned,
    sums: Aligned,
    squares: Aligned,
    band: Band,
}

/// The vectors of windows that are still in: where each starts in the integral image, and floats for its lanes.
#[derive(Default)]
struct Band {
    origins: Vec<usize>,
    scores: Aligned,
    norms: Aligned,
    outputs: Aligned,
}

struct Scan<'a, S> {
    ensembles: &'a [Ensemble],
    job: Job<'a>,
    scratch: &'a mut Scratch,
    sink: &'a mut S,
}

impl<S: Sink> Kernel for Scan<'_, S> {
    type Output = ();

    #[inline(always)]
    fn run<V: I16Vector>(self) {
        let Self { ensembles, job, scratch, sink } = self;
        let Scratch { resizer, pixels, sums, squares, band } = scratch;
        let (tile, lanes) = (job.tile, V::I32::N);
        let specs = || tile.classes.iter().map(|(class, ..)| ensembles[*class].spec);
        let width = STEP * tile.columns.len() + specs().map(|spec| spec.width).max().unwrap_or(0);
        let height = STEP * tile.rows.len() + specs().map(|spec| spec.height).max().unwrap_or(0);
        let normalises = specs().any(|spec| spec.normalised);
        assert!(width <= STEP * MAX_COLUMNS);

        let corner = (STEP as i64 * i64::from(tile.columns.start), STEP as i64 * i64::from(tile.rows.start));
        let plane = resizer.prepare(&job.pyramid.grey, tile.scale, corner, width);
        let width = width.next_multiple_of(V::N);
        let sums = sums.i32_values((height + 1) * ROW);
        let squares = squares.i32_values(if normalises { (height + 1) * ROW } else { 0 });
        pixels.grow(width * height);
        for (y, pixels) in pixels.chunks_exact_mut(width).take(height).enumerate() {
            let row = resizer.row(plane, y);
            for (vector, out) in pixels.chunks_exact_mut(V::N).enumerate() {
                row.at::<V>(vector * V::N).store(out);
            }
            add_row::<V::I32, false>(pixels, &mut sums[y * ROW..][..2 * ROW]);
            if normalises {
                add_row::<V::I32, true>(pixels, &mut squares[y * ROW..][..2 * ROW]);
            }
        }

        let mut descriptor = Vec::new();
        for (class, columns, rows) in &tile.classes {
            let ensemble = &ensembles[*class];
            let within = |own: &std::ops::Range<i32>, all: &std::ops::Range<i32>| {
                (own.start - all.start).max(0) as usize..(own.end.min(all.end) - all.start).max(0) as usize
            };
            let (columns, rows) = (within(columns, &tile.columns), within(rows, &tile.rows));
            for top in rows.clone().step_by(BAND_ROWS) {
                band.origins.clear();
                for y in top..rows.end.min(top + BAND_ROWS) {
                    band.origins.extend(columns.clone().step_by(lanes).map(|x| STEP * y * ROW + x));
                }
                // SAFETY: a window ends within the rows that were filled, and a run has room for a vector beyond it.
                let scores = unsafe { band.evaluate::<V::I32>(ensemble, sums, squares) };
                for (origin, scores) in scores {
                    for (x, &score) in (origin % ROW..columns.end).zip(scores) {
                        let (y, score) = (origin / ROW, f32::from_bits(score as u32));
                        if score == REJECTED {
                            continue;
                        }
                        let (left, top) = (tile.columns.start + x as i32, tile.rows.start + (y / STEP) as i32);
                        let window = job.window(*class, left, top, score);
                        if sink.wants(&window) {
                            descriptor.clear();
                            let rows = if S::READS_DESCRIPTORS { ensemble.spec.height } else { 0 };
                            for row in pixels[y * width + STEP * x..].chunks(width).take(rows) {
                                descriptor.extend_from_slice(&row[..ensemble.spec.width]);
                            }
                            sink.take(window, &descriptor);
                        }
                    }
                }
            }
        }
    }
}

/// Makes the second of two rows of an integral image from the first. Sums wrap, and column 0 stays 0.
#[inline(always)]
fn add_row<W: I32Vector, const SQUARED: bool>(pixels: &[u16], rows: &mut [i32]) {
    let mut carry = W::splat(0);
    for (vector, pairs) in pixels.chunks_exact(2 * W::N).enumerate() {
        // SAFETY: the chunk is one vector long.
        let pairs = unsafe { W::read(pairs.as_ptr().cast()) };
        let second = pairs.high_half();
        let (both, second) = match SQUARED {
            true => (pairs.dot_pairs(pairs), second.dot_pairs(second)),
            false => (pairs.dot_pairs(W::splat(0x0001_0001)), second),
        };
        let along = both.running_sum().add(carry);
        carry = along.splat_last();
        for (x, along) in [(2, along), (1, along.sub(second))] {
            let at = column(x) + vector * W::N;
            W::load(&rows[at..]).add(along).store(&mut rows[ROW + at..]);
        }
    }
}

impl Band {
    /// Returns the origins that are left after the whole ensemble, with their lanes' scores.
    ///
    /// # Safety
    /// A vector must be readable from `sums` at every corner of each origin's window.
    #[inline(always)]
    unsafe fn evaluate<W: I32Vector>(
        &mut self,
        ensemble: &Ensemble,
        sums: &[i32],
        squares: &[i32],
    ) -> impl Iterator<Item = (usize, &[i32])> {
        let (len, origins, is_staged) = (self.origins.len() * W::N, &mut self.origins, ensemble.spec.normalised);
        let (scores, norms, outputs) =
            (self.scores.i32_values(len), self.norms.i32_values(len), self.outputs.i32_values(len));
        let (zero, rejected) = (W::splat_float(0.0), W::splat_float(REJECTED));
        if is_staged {
            let HaarWindow { width, height, .. } = ensemble.spec;
            let (left, right, bottom) = (column(1), column(width - 1), (height - 1) * ROW);
            for (entries, out) in [(sums, &mut *scores), (squares, &mut *outputs)] {
                for (&origin, out) in origins.iter().zip(out.chunks_exact_mut(W::N)) {
                    let (top, bottom) = (&entries[origin + ROW..], &entries[origin + bottom..]);
                    let above = W::load(&top[right..]).sub(W::load(&top[left..]));
                    W::load(&bottom[right..]).sub(W::load(&bottom[left..])).sub(above).store(out);
                }
            }
            for ((norm, score), &squares) in norms.iter_mut().zip(scores.iter_mut()).zip(outputs.iter()) {
                *norm = ensemble.spec.norm(*score, squares).to_bits() as i32;
                *score = if *norm == 0 { REJECTED.to_bits() as i32 } else { 0 };
            }
        } else {
            norms.fill(1f32.to_bits() as i32);
            scores.fill(0);
        }

        for classifier in &ensemble.classifiers {
            // SAFETY: the origins are among those that the caller vouches for, and `Ensemble::new` placed the features.
            unsafe { respond::<W>(&classifier.features, sums, origins, outputs) };
            let (threshold, reject_threshold) =
                (W::splat_float(classifier.threshold), W::splat_float(classifier.reject_threshold));
            let (below, above) = (W::splat_float(classifier.votes[0]), W::splat_float(classifier.votes[1]));
            let vectors = outputs.chunks_exact(W::N).zip(norms.chunks_exact(W::N)).zip(scores.chunks_exact_mut(W::N));
            for ((outputs, norms), scores) in vectors.take(origins.len()) {
                let is_below = W::load(outputs).mul_float(W::load(norms)).less_float(threshold);
                W::load(scores).add_float(W::select(is_below, below, above)).store(scores);
            }
            if classifier.reject_threshold == REJECTED {
                continue;
            }
            let mut kept = 0;
            for vector in 0..origins.len() {
                let own = W::load(&scores[vector * W::N..]);
                let is_out = own.less_float(reject_threshold);
                W::select(is_out, rejected, if is_staged { zero } else { own }).store(&mut scores[kept * W::N..]);
                W::load(&norms[vector * W::N..]).store(&mut norms[kept * W::N..]);
                origins[kept] = origins[vector];
                kept += usize::from(W::bits(is_out) != (1 << W::N) - 1);
            }
            origins.truncate(kept);
            if kept == 0 {
                break;
            }
        }
        origins.iter().copied().zip(scores.chunks_exact(W::N))
    }
}
