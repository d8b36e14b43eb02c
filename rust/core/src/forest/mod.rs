//! Decision trees over the means of channels in small rectangles.

mod planes;
mod scanner;
mod tree;

pub use scanner::{Forest, Scanner};
pub use tree::MAX_LEAVES;
