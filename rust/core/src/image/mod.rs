//! Pictures as planes of bytes, and the ways to resample them.

mod plane;
mod view;

pub use plane::Plane;
pub use view::View;
