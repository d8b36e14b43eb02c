//! The evolved cascade boosts Haar features over channels, and scans in 16-bit lanes.

mod active_windows;
mod bank;
mod cascade;
mod channel_window;
mod fitness;
mod learner;
mod regression;
mod scorer;
mod survivor_batch;

pub use bank::{FeatureBank, transpose};
pub use cascade::Cascade;
pub use channel_window::ChannelWindow;
pub use fitness::fitness;
pub use learner::{REJECTED, WeakLearner};
pub use regression::Regression;
pub use scorer::EvolveScorer;

/// Scores are whole numbers of this fraction of a logit.
pub const SCORE_UNIT: f32 = 1.0 / 64.0;
