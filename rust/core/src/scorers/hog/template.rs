//! Scores windows with a linear template. An approximation of it rejects most windows for about a third of the work.
//!
//! A cell lies in four blocks, whose values for it differ little. The approximation reads only blocks that do not
//! overlap, and gives each of their cells the weights of all four. A window that it does not reject gets its exact
//! score.
#![allow(clippy::needless_range_loop)] // Counted loops unroll without closures, which would lose the instruction set.

use super::blocks::{HALF_TURN, HogGrid, UNIT};
use crate::simd::{Aligned, I16Vector, I32Vector, MAX_I32_LANES, MAX_LANES};
use crate::{Result, require};

const MAX_SIDE: usize = 128;
/// This many neighbouring windows share each load of the weights.
pub(super) const WINDOWS_AT_ONCE: usize = 8;
/// How far below the reject threshold the approximation may put a window, in units of the error that it would make if
/// the values of overlapping blocks had nothing in common.
const ERROR_MARGIN: f64 = 1.25;

pub struct Template {
    /// The width and height are in blocks.
    pub(super) width: usize,
    pub(super) height: usize,
    pub(super) signed: bool,
    approximation: WeightedSum,
    whole: WeightedSum,
}

impl Template {
    /// A window's score is `unit × (weights · blocks) + bias`, and those below `reject_threshold` are rejected.
    pub fn new(
        grid: &HogGrid,
        weights: &[i16],
        [width, height]: [usize; 2],
        [unit, bias, reject_threshold]: [f32; 3],
    ) -> Result<Self> {
        let len = grid.block_len();
        require!(width.min(height) > 0 && width.max(height) < MAX_SIDE, "a template is {width}×{height} blocks");
        require!(weights.len() == width * height * len, "a template's weights do not match its blocks");
        require!(
            [unit, bias, reject_threshold].iter().all(|number| number.abs() < 1e9),
            "a template's numbers are out of range"
        );

        // A cell is read in the even block that holds it, or else in the last one.
        let home = |cell: usize, blocks: usize| (cell & !1).min(blocks - 1);
        let mut folded = vec![0; weights.len()];
        for (index, &weight) in weights.iter().enumerate() {
            let (x, y) = (index / len % width + index % 2, index / len / width + index / 2 % 2);
            let (column, row) = (home(x, width), home(y, height));
            folded[(row * width + column) * len + index % len / 4 * 4 + 2 * (y - row) + x - column] +=
                i32::from(weight);
        }
        let squares: f64 =
            weights.iter().zip(&folded).map(|(&own, &sum)| f64::from(i32::from(own) - sum).powi(2)).sum();
        let slack = ERROR_MARGIN * f64::from(unit.abs() * UNIT) * (squares / len as f64).sqrt();
        let quarters: Vec<_> = folded.iter().map(|&sum| ((sum + 2) >> 2) as i16).collect();
        Ok(Self {
            width,
            height,
            signed: grid.signed,
            approximation: WeightedSum::new(
                grid,
                &quarters,
                width,
                [4.0 * unit, bias, reject_threshold - slack as f32],
            ),
            whole: WeightedSum::new(grid, weights, width, [unit, bias, reject_threshold]),
        })
    }

    /// Returns the scores of the neighbouring windows from a column of these rows of blocks, unless they are rejected.
    #[inline(always)]
    pub(super) fn scores<V: I16Vector>(&self, rows: &[Aligned], column: usize) -> [Option<f32>; WINDOWS_AT_ONCE] {
        if self.signed {
            self.screened::<V::I32, { 8 * HALF_TURN }>(rows, column)
        } else {
            self.screened::<V::I32, { 4 * HALF_TURN }>(rows, column)
        }
    }

    #[inline(always)]
    fn screened<W: I32Vector, const LEN: usize>(
        &self,
        rows: &[Aligned],
        column: usize,
    ) -> [Option<f32>; WINDOWS_AT_ONCE] {
        let mut scores = self.approximation.scores::<W, LEN>(rows, column);
        if scores.iter().any(Option::is_some) {
            for (rough, exact) in scores.iter_mut().zip(self.whole.scores::<W, LEN>(rows, column)) {
                *rough = rough.and(exact);
            }
        }
        scores
    }
}

/// Computes a weighted sum over some blocks of a window.
struct WeightedSum {
    /// Each block has a row and a column here.
    places: Vec<(usize, usize)>,
    /// The blocks' weights are spaced as blocks are, with zeros between.
    weights: Aligned,
    unit: f32,
    bias: f32,
    reject_threshold: f32,
}

impl WeightedSum {
    fn new(grid: &HogGrid, all: &[i16], width: usize, [unit, bias, reject_threshold]: [f32; 3]) -> Self {
        let (len, stride, mut weights) = (grid.block_len(), grid.block_stride(), Aligned::default());
        let used: Vec<_> = all.chunks(len).enumerate().filter(|(_, own)| own.iter().any(|&one| one != 0)).collect();
        weights.grow(used.len() * stride);
        for (padded, (_, own)) in weights.chunks_mut(stride).zip(&used) {
            padded.iter_mut().zip(*own).for_each(|(to, &weight)| *to = weight as u16);
        }
        let places = used.iter().map(|(block, _)| (block / width, block % width)).collect();
        Self { places, weights, unit, bias, reject_threshold }
    }

    /// `LEN` is a block's length.
    #[inline(always)]
    fn scores<W: I32Vector, const LEN: usize>(&self, rows: &[Aligned], first: usize) -> [Option<f32>; WINDOWS_AT_ONCE] {
        let (stride, mut sums) = (LEN.next_multiple_of(MAX_LANES), [W::splat(0); WINDOWS_AT_ONCE]);
        for (&(row, column), weights) in self.places.iter().zip(self.weights.chunks_exact(stride)) {
            let blocks = &rows[row][(first + column) * stride..][..WINDOWS_AT_ONCE * stride];
            for vector in 0..LEN.div_ceil(2 * W::N) {
                // SAFETY: the stride is the length in whole vectors, and the slices hold one and `WINDOWS_AT_ONCE` of
                // them.
                unsafe {
                    let weights = W::read(weights.as_ptr().add(vector * 2 * W::N).cast());
                    for window in 0..WINDOWS_AT_ONCE {
                        let values = W::read(blocks.as_ptr().add(window * stride + vector * 2 * W::N).cast());
                        sums[window] = sums[window].add(values.dot_pairs(weights));
                    }
                }
            }
        }
        let mut scores = [None; WINDOWS_AT_ONCE];
        for window in 0..WINDOWS_AT_ONCE {
            let mut lanes = [0; MAX_I32_LANES];
            sums[window].store(&mut lanes);
            let score = lanes.into_iter().fold(0, i32::wrapping_add) as f32 * self.unit + self.bias;
            scores[window] = (score >= self.reject_threshold).then_some(score);
        }
        scores
    }
}
