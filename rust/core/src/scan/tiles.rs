//! Which levels an image is scanned at, and how they are cut into tiles. None of it depends on threads or the CPU.

use std::ops::Range;

use crate::boxes::BBox;
use crate::simd::MAX_LANES;
use crate::{Result, require};

/// The share of an object that may lie beyond the border.
const MAX_TRUNCATION: f32 = 0.2;
const MAX_ENLARGEMENT: f64 = 16.0;

/// Describes one class's window.
#[derive(Clone, Copy, Debug)]
pub struct WindowShape {
    /// The width and height are in cells.
    pub width: usize,
    pub height: usize,
    /// The object's box is given in pixels from the window's corner.
    pub object: BBox,
    /// The shorter side of the smallest objects to look for, unless the caller says otherwise.
    pub min_size: f32,
}

/// These limit the shorter sides of the objects to look for. `None` leaves it to the model.
#[derive(Clone, Copy, Default)]
pub struct Sizes {
    pub min: Option<f32>,
    pub max: Option<f32>,
}

impl Sizes {
    pub fn limits_for(self, shape: &WindowShape) -> [f32; 2] {
        let largest = self.max.unwrap_or(f32::INFINITY);
        [self.min.unwrap_or(shape.min_size.min(largest)), largest]
    }
}

#[derive(Clone, Debug)]
pub struct Geometry {
    shapes: Vec<WindowShape>,
    cell: usize,
    levels_per_octave: u32,
    tile_columns: usize,
    is_centred: bool,
}

/// A tile is a part of one level.
pub struct Tile {
    pub level: u16,
    /// A pixel of the level spans this many of the image's.
    pub scale: f64,
    /// These are the top left cells of the tile's windows. Rows start on an even one.
    pub columns: Range<i32>,
    pub rows: Range<i32>,
    /// These are the classes to look for, each with the columns and rows of its windows in the whole level. Those rows
    /// start and end on an even one.
    pub classes: Vec<(usize, Range<i32>, Range<i32>)>,
}

impl Tile {
    pub fn window_count(&self) -> usize {
        self.columns.len() * self.rows.len()
    }
}

impl Geometry {
    /// `max_columns` is the most cells that the scorer can hold side by side.
    pub fn new(shapes: Vec<WindowShape>, cell: usize, levels_per_octave: u32, max_columns: usize) -> Result<Self> {
        require!((1..=4096).contains(&shapes.len()), "a model has from 1 to 4096 classes, not {}", shapes.len());
        require!((1..=16).contains(&levels_per_octave), "there are {levels_per_octave} levels per octave");
        for shape in &shapes {
            let WindowShape { width, height, object, min_size } = *shape;
            require!(width.min(height) > 0 && width + MAX_LANES <= max_columns, "a window is {width}×{height} cells");
            let (across, down) = ((width * cell) as f32, (height * cell) as f32);
            let is_near =
                |near: f32, far: f32, size: f32| near >= -size && far <= 2.0 * size && far - near >= size / 8.0;
            require!(
                is_near(object.x1, object.x2, across) && is_near(object.y1, object.y2, down),
                "an object's box does not fit its window"
            );
            require!(min_size.is_finite() && min_size >= shape.native_size() / 8.0, "the smallest size is {min_size}");
        }
        let widest = shapes.iter().map(|shape| shape.width).max().unwrap_or(0);
        let tile_columns = (max_columns - widest) / MAX_LANES * MAX_LANES;
        Ok(Self { shapes, cell, levels_per_octave, tile_columns, is_centred: false })
    }

    /// Centres the levels, for a model that finds objects half a step smaller than a level's own size as well as those
    /// half a step larger. Its first level lies half a step above the smallest size.
    pub fn centred(self) -> Self {
        Self { is_centred: true, ..self }
    }

    pub fn shapes(&self) -> &[WindowShape] {
        &self.shapes
    }

    pub fn cell(&self) -> usize {
        self.cell
    }

    /// Returns the tiles of all levels, finest first, each at most `max_rows` windows high.
    pub fn tiles(&self, width: usize, height: usize, sizes: Sizes, max_rows: usize) -> Vec<Tile> {
        let scales = |shape: &WindowShape| {
            sizes
                .limits_for(shape)
                .map(|size| (f64::from(size) / f64::from(shape.native_size())).max(1.0 / MAX_ENLARGEMENT))
        };
        let step = (1.0 / f64::from(self.levels_per_octave)).exp2();
        let start = |[least, most]: [f64; 2]| least * if self.is_centred { step.min(most / least).sqrt() } else { 1.0 };
        let first = self.shapes.iter().map(|shape| start(scales(shape))).fold(f64::INFINITY, f64::min);
        let mut tiles = Vec::new();
        for level in 0..32 * self.levels_per_octave {
            // The scale is rounded, so that the last bit of a platform's exp2 cannot matter.
            let scale = f64::from((first * (f64::from(level) / f64::from(self.levels_per_octave)).exp2()) as f32);
            if scale > width.min(height) as f64 {
                break;
            }
            let size = [width, height].map(|side| (side as f64 / scale) as f32);
            let classes = self.shapes.iter().enumerate().filter_map(|(class, shape)| {
                let [least, most] = scales(shape);
                let is_wanted = start([least, most]) / step.sqrt() <= scale && scale <= most * step.sqrt();
                let (columns, rows) = is_wanted.then(|| shape.corners(size, self.cell as f32))??;
                Some((class, columns, rows))
            });
            self.cut(level as u16, scale, classes.collect(), max_rows, &mut tiles);
        }
        tiles
    }

    fn cut(
        &self,
        level: u16,
        scale: f64,
        classes: Vec<(usize, Range<i32>, Range<i32>)>,
        max_rows: usize,
        tiles: &mut Vec<Tile>,
    ) {
        let hull = |a: Range<i32>, b: Range<i32>| a.start.min(b.start)..a.end.max(b.end);
        let all = classes.iter().map(|(_, columns, rows)| (columns.clone(), rows.clone()));
        let Some((columns, rows)) = all.reduce(|a, b| (hull(a.0, b.0), hull(a.1, b.1))) else { return };
        for rows in split(rows, max_rows, 2) {
            for columns in split(columns.clone(), self.tile_columns, MAX_LANES) {
                tiles.push(Tile { level, scale, columns, rows: rows.clone(), classes: classes.clone() });
            }
        }
    }
}

/// Nearly equal parts of at most `longest`, which start at multiples of `unit` from the whole's start.
fn split(whole: Range<i32>, longest: usize, unit: usize) -> impl Iterator<Item = Range<i32>> {
    let length = whole.len().div_ceil(whole.len().div_ceil(longest)).next_multiple_of(unit);
    whole.clone().step_by(length).map(move |start| start..whole.end.min(start + length as i32))
}

impl WindowShape {
    /// Returns the object's shorter side in an image that is scanned at its own size.
    pub fn native_size(&self) -> f32 {
        self.object.width().min(self.object.height())
    }

    /// The top left cells at which the object lies mostly within a level, if the level is large enough for it.
    fn corners(&self, [width, height]: [f32; 2], cell: f32) -> Option<(Range<i32>, Range<i32>)> {
        let along = |near: f32, far: f32, size: f32| {
            let cut = MAX_TRUNCATION * (far - near);
            let (first, last) = ((-cut - near) / cell, (size + cut - far) / cell);
            (size >= far - near - cut).then(|| (first.floor() as i32, last.ceil() as i32))
        };
        let (left, right) = along(self.object.x1, self.object.x2, width)?;
        let (top, bottom) = along(self.object.y1, self.object.y2, height)?;
        Some((left..right + 1, top & !1..(bottom & !1) + 1))
    }
}
