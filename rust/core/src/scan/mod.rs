//! Every method shares this walk over an image's levels and tiles, for detection and for mining hard negatives.

mod detect;
mod mining;
mod scorer;
mod tiles;

pub use detect::{ByClass, Pipeline, Refinement, detect, postprocess, propose, scan, window_confidences};
pub use mining::{HardNegatives, IgnoreRegion, MiningImage, MiningOptions, mine};
pub use scorer::{Position, Scorer, Window};
pub use tiles::{Geometry, Sizes, WindowShape};
// Other crates cannot name these, so they can neither implement a scorer nor hand one a tile of another geometry.
pub(crate) use {scorer::Job, scorer::Sink, tiles::Tile};
