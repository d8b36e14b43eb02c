//! Runs OpenCV's cascades, with the same results as OpenCV 4 to the bit.
//!
//! A [`Model`] is the checked content of a cascade file. A [`Cascade`] compiles it to programs, and runs them on tiles
//! of each level of an image.

mod evaluate;
mod formula;
mod group;
mod layout;
mod levels;
mod model;
mod program;
mod scan;
mod stages;
mod tile;
mod xml;

pub use group::{Group, clip, group};
pub use levels::Search;
pub use model::Model;
pub use scan::Cascade;

/// The grey that `cvtColor` makes of red, green and blue.
#[inline(always)]
pub fn grey([red, green, blue]: [u8; 3]) -> u8 {
    ((u32::from(red) * 9798 + u32::from(green) * 19235 + u32::from(blue) * 3735 + (1 << 14)) >> 15) as u8
}
