//! The descriptors of windows lie side by side, so that a feature reads them all with plain vector loads.

use std::ops::Range;

use super::channel_window::{ChannelWindow, Strides};
use super::learner::{PlacedLearner, Rect, WeakLearner, WindowVector};
use crate::simd::{GROUP, I16Vector, Kernel, MAX_LANES, dispatch};
use crate::workers::Workers;
use crate::{Result, require};

/// Corners that one item of work transposes: a few cache lines of each descriptor.
const CORNERS_PER_ITEM: usize = 256;
/// Windows that one item of work scores.
const WINDOWS_PER_ITEM: usize = 2048;

/// A bank has one row for each value of the window's descriptor, and one column for each window.
#[derive(Clone, Copy)]
pub struct FeatureBank<'a> {
    spec: ChannelWindow,
    values: &'a [u16],
    stride: usize,
}

impl<'a> FeatureBank<'a> {
    /// The columns must be a multiple of the widest vector.
    pub fn new(spec: ChannelWindow, values: &'a [u16]) -> Result<Self> {
        let stride = values.len() / spec.descriptor_len();
        require!(
            stride.is_multiple_of(MAX_LANES)
                && values.len() == stride * spec.descriptor_len()
                && values.len() < 1 << 32,
            "a bank has the wrong shape for its window"
        );
        Ok(Self { spec, values, stride })
    }

    pub fn spec(&self) -> &ChannelWindow {
        &self.spec
    }

    pub fn capacity(&self) -> usize {
        self.stride
    }

    pub(super) fn strides(&self) -> Strides {
        self.spec.bank_strides(self.stride)
    }

    /// Returns the vector of windows from `column` on.
    ///
    /// # Safety
    /// Whatever is evaluated on it must fit this bank's window, and be placed by its strides.
    #[inline(always)]
    pub(super) unsafe fn at<V: I16Vector>(&self, column: usize) -> WindowVector {
        assert!(column + V::N <= self.stride);
        // SAFETY: every row holds a vector from this column.
        unsafe { WindowVector::new(self.values.as_ptr().add(column)) }
    }

    /// Adds the learners' scores to the windows' own, and rejects those that fall below a reject threshold.
    pub fn score(&self, learners: &[WeakLearner], scores: &mut [i16], workers: Workers) -> Result<()> {
        require!(scores.len() <= self.stride, "there are more scores than windows");
        let learners = self.place(learners)?;
        let workers = workers.at_most(learners.len() * scores.len() / 100_000);
        workers.map(scores.chunks_mut(WINDOWS_PER_ITEM).enumerate(), |(item, scores)| {
            dispatch(Score { bank: self, learners: &learners, first: item * WINDOWS_PER_ITEM, scores });
        })?;
        Ok(())
    }

    /// Returns, for each learner, the weight of the windows in each of its bins.
    pub fn histograms(&self, learners: &[WeakLearner], weights: &[f32], workers: Workers) -> Result<Vec<[f64; 64]>> {
        require!(weights.len() <= self.stride, "there are more weights than windows");
        let workers = workers.at_most(learners.len() * weights.len() / 50_000);
        workers.map(&self.place(learners)?, |learner| dispatch(Histogram { bank: self, learner, weights }))
    }

    /// Returns, for each rectangle, 32 times its mean in every column.
    pub fn means(&self, rects: &[[i16; 5]]) -> Result<Vec<u16>> {
        let rects = rects.iter().map(|&rect| Rect::new(rect, &self.spec)).collect::<Result<Vec<_>>>()?;
        Ok(dispatch(Means { bank: self, rects: &rects }))
    }

    fn place(&self, learners: &[WeakLearner]) -> Result<Vec<PlacedLearner>> {
        require!(learners.iter().all(|learner| learner.spec == self.spec), "a learner belongs to another window");
        Ok(learners.iter().map(|learner| learner.place(self.strides())).collect())
    }
}

struct Score<'a> {
    bank: &'a FeatureBank<'a>,
    learners: &'a [PlacedLearner],
    first: usize,
    scores: &'a mut [i16],
}

impl Kernel for Score<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: I16Vector>(self) {
        let mut lanes = [0; WINDOWS_PER_ITEM];
        for (lane, &score) in lanes.iter_mut().zip(self.scores.iter()) {
            *lane = score as u16;
        }
        // One learner runs at a time, which reads the bank in streams.
        for learner in self.learners {
            for x in (0..self.scores.len()).step_by(V::N) {
                // SAFETY: `score` had the bank check and place the learners.
                let windows = unsafe { self.bank.at::<V>(self.first + x) };
                learner.apply(windows, V::load(&lanes[x..])).0.store(&mut lanes[x..]);
            }
        }
        for (score, lane) in self.scores.iter_mut().zip(lanes) {
            *score = lane as i16;
        }
    }
}

struct Histogram<'a> {
    bank: &'a FeatureBank<'a>,
    learner: &'a PlacedLearner,
    weights: &'a [f32],
}

impl Kernel for Histogram<'_> {
    type Output = [f64; 64];

    #[inline(always)]
    fn run<V: I16Vector>(self) -> [f64; 64] {
        // There are four histograms, so that neighbours in one bin do not wait for each other.
        let mut histograms = [[0.0; 64]; 4];
        for (vector, weights) in self.weights.chunks(V::N).enumerate() {
            // SAFETY: `histograms` had the bank check and place the learner.
            let bins = self.learner.bin::<V, _>(unsafe { self.bank.at::<V>(vector * V::N) }).to_array();
            for (lane, (&bin, &weight)) in bins.iter().zip(weights).enumerate() {
                histograms[lane % 4][usize::from(bin) % 64] += f64::from(weight);
            }
        }
        std::array::from_fn(|bin| histograms.iter().map(|histogram| histogram[bin]).sum())
    }
}

struct Means<'a> {
    bank: &'a FeatureBank<'a>,
    rects: &'a [Rect],
}

impl Kernel for Means<'_> {
    type Output = Vec<u16>;

    #[inline(always)]
    fn run<V: I16Vector>(self) -> Vec<u16> {
        let mut means = vec![0; self.rects.len() * self.bank.stride];
        for (rect, out) in self.rects.iter().zip(means.chunks_mut(self.bank.stride.max(1))) {
            let rect = rect.place(self.bank.strides());
            for x in (0..out.len()).step_by(V::N) {
                // SAFETY: `means` checked the rectangle against the bank's window, and it was placed just above.
                rect.mean::<V, _>(unsafe { self.bank.at::<V>(x) }).store(&mut out[x..]);
            }
        }
        means
    }
}

/// Stands the chosen descriptors side by side in `bank`, from the column `first`.
pub fn transpose(
    spec: &ChannelWindow,
    descriptors: &[u16],
    chosen: &[usize],
    bank: &mut [u16],
    first: usize,
    workers: Workers,
) -> Result<()> {
    let (len, stride) = (spec.descriptor_len(), FeatureBank::new(*spec, bank)?.stride);
    require!(chosen.iter().all(|&row| row < descriptors.len() / len), "a window that was chosen is not there");
    let mut starts: Vec<usize> = chosen.iter().map(|row| 2 * row * len).collect();
    starts.resize(chosen.len().next_multiple_of(MAX_LANES), 0);
    require!(first.saturating_add(starts.len()) <= stride, "the bank is too small");
    let workers = workers.at_most(len * starts.len() / 500_000);
    workers.map(bank.chunks_mut(CORNERS_PER_ITEM * stride.max(1)).enumerate(), |(item, rows)| {
        let corners = item * CORNERS_PER_ITEM..len.min((item + 1) * CORNERS_PER_ITEM);
        dispatch(Transpose { descriptors, starts: &starts, corners, out: &mut rows[first..], stride });
    })?;
    Ok(())
}

/// Writes some corners of descriptors as rows.
pub(super) struct Transpose<'a> {
    pub descriptors: &'a [u16],
    /// These are the descriptors' offsets in bytes. There are whole vectors of them.
    pub starts: &'a [usize],
    /// The range must hold whole groups of corners.
    pub corners: Range<usize>,
    pub out: &'a mut [u16],
    pub stride: usize,
}

impl Kernel for Transpose<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: I16Vector>(self) {
        let end = self.corners.start + self.corners.len().next_multiple_of(GROUP);
        assert!((end - self.corners.start).saturating_sub(1) * self.stride + self.starts.len() <= self.out.len());
        for (vector, starts) in self.starts.chunks_exact(V::N).enumerate() {
            let mut offsets = [[0; MAX_LANES / GROUP]; GROUP];
            for (lane, &start) in starts.iter().enumerate() {
                assert!(start / 2 + end <= self.descriptors.len());
                offsets[lane % GROUP][lane / GROUP] = start / 2 * 2;
            }
            for corner in self.corners.clone().step_by(GROUP) {
                let mut rows = [V::splat(0); GROUP];
                for (row, offsets) in rows.iter_mut().zip(&offsets) {
                    // SAFETY: the assertion above covers a group from this corner.
                    *row = unsafe { V::read_groups(self.descriptors.as_ptr().add(corner).cast(), offsets) };
                }
                // Three perfect shuffles transpose 8×8 values.
                for _ in 0..3 {
                    let before = rows;
                    for i in 0..GROUP / 2 {
                        (rows[2 * i], rows[2 * i + 1]) = before[i].zip(before[i + GROUP / 2]);
                    }
                }
                for (i, row) in rows.iter().enumerate() {
                    let at = (corner - self.corners.start + i) * self.stride + vector * V::N;
                    // SAFETY: the first assertion covers every vector of the last row.
                    row.store(unsafe { self.out.get_unchecked_mut(at..at + V::N) });
                }
            }
        }
    }
}
