//! The kernels of haarvest turn pixels into numbers. Nothing here knows of Python or files.

pub mod boxes;
mod channels;
pub mod image;
pub mod nn;
pub mod opencv;
pub mod postprocess;
mod random;
pub mod refine;
pub mod scan;
pub mod scorers;
mod simd;
#[cfg(test)]
mod tests;
pub mod workers;

pub use channels::{CELL, Channels, REACH};
pub use simd::Backend;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A model or an argument that no kernel may be run with.
    #[error("{0}")]
    Invalid(String),
    #[error("interrupted")]
    Interrupted,
}

pub type Result<T> = std::result::Result<T, Error>;

/// Returns [`Error::Invalid`] with the formatted message unless the condition holds.
#[macro_export]
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
