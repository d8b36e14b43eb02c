//! Scores windows with decision trees over the means of channels in small rectangles.

mod planes;
mod scorer;
mod tree;

pub use scorer::{Forest, ForestScorer};
pub use tree::MAX_LEAVES;
