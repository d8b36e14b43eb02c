//! Haar features on plain intensity, as the classic methods have them.
//!
//! A [`Bank`] holds training windows. On it, [`Midpoints`] scores evolved detectors and [`best_stump`] searches all
//! features. A [`VoteScorer`] runs what either has learned over a picture.

mod bank;
mod feature;
mod midpoints;
mod screen;
mod stumps;
mod vote;

pub use bank::{Bank, integrate};
pub use feature::{Feature, Frame};
pub use midpoints::{Midpoints, Verdict};
pub use stumps::{Stump, best_stump};
pub use vote::{Vote, VoteScorer};
