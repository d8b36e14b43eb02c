//! Each method has one folder, with a [`crate::scan::Scorer`] and the kernels that train it.

pub mod evolve;
pub mod forest;
pub mod haar;
pub mod hog;
