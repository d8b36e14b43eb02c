//! The evolved cascade: boosted Haar features over channels, scanned in 16-bit lanes.

mod bank;
mod block;
mod cascade;
mod fitness;
mod frame;
mod learner;
mod regression;
mod scanner;
mod sieve;

pub use bank::{Bank, transpose};
pub use cascade::Cascade;
pub use fitness::fitness;
pub use frame::Frame;
pub use learner::{Learner, REJECTED};
pub use regression::Regression;
pub use scanner::Scanner;

/// Scores are whole numbers of this fraction of a log odds ratio.
pub const SCORE_UNIT: f32 = 1.0 / 64.0;
