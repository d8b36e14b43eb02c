//! Images as planes of bytes, and the ways to resample them.

mod augment;
mod plane;
mod pyramid;
mod resize;
mod view;
mod warp;

pub use augment::{Augmentation, Border, Canvas};
pub use plane::Plane;
pub use pyramid::{Colour, Octaves, Pyramid};
pub(crate) use resize::Resizer;
pub use view::View;
pub use warp::{Affine, warp};
