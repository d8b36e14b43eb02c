//! A method plugs into the scan by implementing [`Scorer`].

use super::{Geometry, Tile};
use crate::boxes::BBox;
use crate::image::Pyramid;

/// Scores the windows of tiles, for one or more classes.
pub trait Scorer: Sync {
    fn geometry(&self) -> &Geometry;
    /// Returns the number of values that describe one window of a class to its trainer.
    fn descriptor_len(&self, class: usize) -> usize;
    /// Gives the sink every window of the jobs that the model lets through, in any order.
    fn scan<'a>(&self, jobs: impl Iterator<Item = Job<'a>>, sink: &mut impl Sink);
}

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub image: u32,
    pub pyramid: &'a Pyramid<'a>,
    pub tile: &'a Tile,
}

impl Job<'_> {
    /// Returns the window of a class whose top left cell in this level is (`x`, `y`).
    #[inline(always)]
    pub fn window(&self, class: usize, x: i32, y: i32, score: f32) -> Window {
        let position = Position { image: self.image, class: class as u16, level: self.tile.level, y, x };
        Window { position, scale: self.tile.scale as f32, score, box_delta: [0.0; 4] }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub position: Position,
    pub scale: f32,
    pub score: f32,
    /// These correct the object's x, y, width and height, as shares of its size.
    pub box_delta: [f32; 4],
}

/// Tells windows apart, and orders them the same way on any thread count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub image: u32,
    pub class: u16,
    pub level: u16,
    /// This is the top left cell.
    pub y: i32,
    pub x: i32,
}

pub trait Sink {
    /// If not, `take` may be given an empty descriptor.
    const READS_DESCRIPTORS: bool = true;

    /// Lets the sink turn down a window whose score is final, before it is described.
    fn wants(&self, _window: &Window) -> bool {
        true
    }

    fn take(&mut self, window: Window, descriptor: &[u16]);
}

impl Sink for Vec<Window> {
    const READS_DESCRIPTORS: bool = false;

    fn take(&mut self, window: Window, _: &[u16]) {
        self.push(window);
    }
}

impl Window {
    /// Returns the object's box in the image's pixels.
    pub fn bbox(&self, geometry: &Geometry) -> BBox {
        let object = geometry.shapes()[usize::from(self.position.class)].object;
        let side = |corner: i32, near: f32, size: f32, shift: f32, growth: f32| {
            let centre = corner as f32 * geometry.cell() as f32 + near + size * (0.5 + shift);
            let half = size * (1.0 + growth) / 2.0;
            ((centre - half) * self.scale, (centre + half) * self.scale)
        };
        let (x1, x2) = side(self.position.x, object.x1, object.width(), self.box_delta[0], self.box_delta[2]);
        let (y1, y2) = side(self.position.y, object.y1, object.height(), self.box_delta[1], self.box_delta[3]);
        BBox { x1, y1, x2, y2 }
    }
}
