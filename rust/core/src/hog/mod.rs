//! Histograms of oriented gradients (Dalal and Triggs, 2005), and a linear template over them.

mod blocks;
mod scanner;
pub mod svm;
mod template;

pub use blocks::{Grid, UNIT};
pub use scanner::Scanner;
pub use template::Template;
