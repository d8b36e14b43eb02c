//! Scans and trains with Haar features on plain intensity, as the classic methods do.
//!
//! A [`WindowBank`] holds training windows. On it, [`Midpoints`] scores evolved weak classifiers and [`best_stump`]
//! searches all features. A [`HaarScorer`] runs what either has learned over an image.

mod bank;
mod feature;
mod midpoints;
mod scorer;
mod screening;
mod stumps;

pub use bank::{WindowBank, integrate};
pub use feature::{HaarFeature, HaarWindow};
pub use midpoints::{MidpointFit, Midpoints};
pub use scorer::{Ensemble, HaarScorer};
pub use stumps::{Stump, best_stump};
