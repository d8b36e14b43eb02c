//! Box regression corrects a window's box linearly, from the means of rectangles.

use super::channel_window::{ChannelWindow, Strides};
use super::learner::{PlacedRect, Rect, Splat, WindowVector};
use crate::simd::{I16Vector, MAX_LANES};
use crate::{Result, require};

/// Corrections are summed in whole numbers of this share of the object's size.
const UNIT: f32 = 1.0 / 4096.0;
const MAX_BOX_DELTA: f32 = 0.4;

pub(super) type BoxDeltas = [[f32; 4]; MAX_LANES];

#[derive(Clone, Default)]
pub struct Regression {
    terms: Vec<(Rect, [i16; 4])>,
    intercept: [i16; 4],
}

impl Regression {
    /// Each output is its intercept plus the sum of `weight × 128 × mean / 65536`, wrapping at 16 bits.
    /// `weights` has a row for each rectangle and a last one for the intercept, or else is empty.
    pub fn new(spec: &ChannelWindow, rects: &[[i16; 5]], weights: &[[i16; 4]]) -> Result<Self> {
        let Some((&intercept, weights)) = weights.split_last() else { return Ok(Self::default()) };
        require!(rects.len() == weights.len(), "the box regression has the wrong number of weights");
        let terms = rects.iter().zip(weights).map(|(&rect, &weights)| Ok((Rect::new(rect, spec)?, weights)));
        Ok(Self { terms: terms.collect::<Result<_>>()?, intercept })
    }

    pub(super) fn place(&self, spec: &ChannelWindow, strides: Strides) -> Result<PlacedRegression> {
        require!(self.terms.iter().all(|(rect, _)| rect.fits(spec)), "the box regression belongs to another window");
        let terms = self.terms.iter().map(|(rect, weights)| (rect.place(strides), weights.map(Splat::new)));
        Ok(PlacedRegression { terms: terms.collect(), intercept: self.intercept })
    }
}

#[derive(Clone)]
pub(super) struct PlacedRegression {
    terms: Vec<(PlacedRect, [Splat; 4])>,
    intercept: [i16; 4],
}

impl PlacedRegression {
    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    /// Returns each lane's box delta.
    #[inline(always)]
    pub fn apply<V: I16Vector>(&self, at: WindowVector) -> BoxDeltas {
        let mut sums = [V::splat(0); 4];
        for (rect, weights) in &self.terms {
            let mean = rect.mean::<V, _>(at).shift_left(2);
            for (sum, weight) in sums.iter_mut().zip(weights) {
                *sum = sum.add(mean.mul_high_signed(weight.get()));
            }
        }
        let mut box_deltas = [[0.0; 4]; MAX_LANES];
        for (output, sum) in sums.iter().enumerate() {
            for (box_delta, lane) in box_deltas.iter_mut().zip(sum.to_array()) {
                let whole = (lane as i16).wrapping_add(self.intercept[output]);
                box_delta[output] = (f32::from(whole) * UNIT).clamp(-MAX_BOX_DELTA, MAX_BOX_DELTA);
            }
        }
        box_deltas
    }
}
