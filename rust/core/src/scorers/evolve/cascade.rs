//! Lays out one class's learners for scanning.

use super::channel_window::ChannelWindow;
use super::learner::{PlacedLearner, WeakLearner};
use super::regression::{PlacedRegression, Regression};
use crate::simd::MAX_LANES;
use crate::{Result, require};

const MAX_ROUNDS: usize = 20_000;

#[derive(Clone)]
pub struct Cascade {
    pub(super) spec: ChannelWindow,
    /// The first rounds run on neighbouring windows in the strip.
    pub(super) dense: Vec<PlacedLearner>,
    /// The other rounds run on survivors that were packed into a batch.
    pub(super) packed: Vec<PlacedLearner>,
    /// It runs wherever the last round does.
    pub(super) regression: PlacedRegression,
    /// Odd rows may be skipped, since they only add votes to what the even ones find.
    pub(super) skips_odd_rows: bool,
}

impl Cascade {
    pub fn new(
        spec: ChannelWindow,
        learners: &[WeakLearner],
        dense_rounds: usize,
        regression: &Regression,
    ) -> Result<Self> {
        require!(learners.len() <= MAX_ROUNDS, "a cascade has at most {MAX_ROUNDS} rounds");
        require!(learners.iter().all(|learner| learner.spec == spec), "a learner belongs to another window");
        let (dense, packed) = learners.split_at(dense_rounds.min(learners.len()));
        let (in_strip, in_batch) = (spec.strip_strides(), spec.bank_strides(MAX_LANES));
        Ok(Self {
            spec,
            dense: dense.iter().map(|learner| learner.place(in_strip)).collect(),
            packed: packed.iter().map(|learner| learner.place(in_batch)).collect(),
            regression: regression.place(&spec, if packed.is_empty() { in_strip } else { in_batch })?,
            skips_odd_rows: false,
        })
    }

    pub fn skipping_odd_rows(self, skips_odd_rows: bool) -> Self {
        Self { skips_odd_rows, ..self }
    }
}
