//! Histograms of oriented gradients (Dalal and Triggs, 2005), and a linear template over them.

mod blocks;
mod scorer;
pub mod svm;
mod template;

pub use blocks::{HogGrid, UNIT};
pub use scorer::HogScorer;
pub use template::Template;
