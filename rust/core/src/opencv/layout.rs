//! Where the entries of integral images lie in memory.

use crate::simd::MAX_I32_LANES;

/// Windows across a tile: the bits of a `u64`.
pub const TILE_COLUMNS: usize = 64;
/// Windows down a tile. More rows repeat fewer pixels, and need more cache.
pub const TILE_ROWS: usize = 96;

/// Where the integral images' entries lie in memory, in 32-bit values.
#[derive(Clone, Copy)]
pub struct IntegralLayout {
    /// Columns are dealt out to this many runs, so that neighbouring windows' entries are adjacent.
    pub step: usize,
    pub run: usize,
    pub row: usize,
    /// The tilted integral lies this far behind the upright one.
    pub plane: usize,
}

impl IntegralLayout {
    pub fn of_tile([width, height]: [usize; 2], step: usize) -> Self {
        let run = (TILE_COLUMNS + width / step).next_multiple_of(MAX_I32_LANES);
        // The spare row lets a vector start at the last window.
        Self { step, run, row: run * step, plane: run * step * (TILE_ROWS * step + height + 2) }
    }

    /// Returns the layout of one window alone. Packed windows have a vector in place of each entry.
    pub fn of_window([width, height]: [usize; 2]) -> Self {
        Self { step: 1, run: width + 1, row: width + 1, plane: (width + 1) * (height + 1) }
    }

    #[inline(always)]
    pub fn at(&self, x: usize, y: usize) -> usize {
        y * self.row + (x & (self.step - 1)) * self.run + (x >> (self.step - 1))
    }

    #[inline(always)]
    pub fn offset(&self, corner: u32) -> usize {
        let corner = corner as usize;
        self.at(corner & 0xfff, corner >> 12 & 0xfff) + (corner >> 24) * self.plane
    }
}

/// Returns a place in the window's upright or tilted integral image, as one number.
pub fn corner(x: i32, y: i32, tilted: bool) -> u32 {
    (x | y << 12 | i32::from(tilted) << 24) as u32
}
