//! One class's learners, laid out for scanning.

use super::frame::Frame;
use super::learner::{Learner, PlacedLearner};
use super::regression::{PlacedRegression, Regression};
use crate::simd::MAX_LANES;
use crate::{Result, require};

const MAX_ROUNDS: usize = 20_000;

#[derive(Clone)]
pub struct Cascade {
    pub(super) frame: Frame,
    /// The first rounds, which run on neighbouring windows in the strip.
    pub(super) dense: Vec<PlacedLearner>,
    /// The other rounds, which run on survivors that were packed into a block.
    pub(super) packed: Vec<PlacedLearner>,
    /// It runs wherever the last round does.
    pub(super) regression: PlacedRegression,
    /// Odd rows only add evidence to what the even ones find.
    pub(super) skips_odd_rows: bool,
}

impl Cascade {
    pub fn new(frame: Frame, learners: &[Learner], dense_rounds: usize, regression: &Regression) -> Result<Self> {
        require!(learners.len() <= MAX_ROUNDS, "a cascade has at most {MAX_ROUNDS} rounds");
        require!(learners.iter().all(|learner| learner.frame == frame), "a learner belongs to another window");
        let (dense, packed) = learners.split_at(dense_rounds.min(learners.len()));
        let (in_strip, in_block) = (frame.strip_strides(), frame.bank_strides(MAX_LANES));
        Ok(Self {
            frame,
            dense: dense.iter().map(|learner| learner.place(in_strip)).collect(),
            packed: packed.iter().map(|learner| learner.place(in_block)).collect(),
            regression: regression.place(&frame, if packed.is_empty() { in_strip } else { in_block })?,
            skips_odd_rows: false,
        })
    }

    pub fn skipping_odd_rows(self, skips_odd_rows: bool) -> Self {
        Self { skips_odd_rows, ..self }
    }
}
