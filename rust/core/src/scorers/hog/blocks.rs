//! Turns pixels into normalised blocks of 2×2 cells, a row of blocks at a time.
//!
//! As in the paper: square-root gamma, centred differences, bins of 20°, votes that are interpolated between bins and
//! between cells under a Gaussian over the block, and L2-Hys. Floats are added in a fixed order and never fused, so
//! every CPU gives the same blocks.

use std::array::from_fn;
use std::hint::black_box;

use crate::image::{Octaves, Plane, Resizer};
use crate::simd::{I16Vector, Kernel, MAX_LANES, dispatch};
use crate::workers::Workers;
use crate::{Result, require};

/// A block's values are whole numbers, and their Euclidean norm is this.
pub const UNIT: f32 = 1024.0;

const MAX_CELL: usize = 64;
pub(super) const HALF_TURN: usize = 9;
/// There is a slot for each bin, and more for the votes that pass the last one.
const SLOTS: usize = 2 * HALF_TURN + 2;
/// Cells that take votes together: enough that no addition waits for the one before, and few enough for the L1 cache.
const CHUNK: usize = 12;
const CLIP: f32 = 0.2;
const PATCHES_PER_ITEM: usize = 64;

/// A cell lies in four blocks, and its pixels vote in the four cells of each. The cell is the top left one of the first
/// block, then the bottom left, top right and bottom right. Within a block, cells go row by row.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct SpatialWeights([f32; 16]);

/// A block's values before they are rounded, and then zeros up to whole vectors.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Block([f32; 80]);

#[derive(Clone)]
pub struct HogGrid {
    cell: usize,
    /// If this is set, an edge from dark to light differs from its opposite.
    pub(super) signed: bool,
    /// Each pixel of a cell has its own weights.
    shares: Vec<SpatialWeights>,
}

impl HogGrid {
    pub fn new(cell: usize, signed: bool) -> Result<Self> {
        require!((2..=MAX_CELL).contains(&cell), "a cell has from 2 to {MAX_CELL} pixels a side, not {cell}");
        let share = |pixel: usize, own: usize, target: usize| {
            let at = own as f64 + (pixel as f64 + 0.5) / cell as f64;
            let share = (1.0 - (at - target as f64 - 0.5).abs()).max(0.0) * (-0.5 * (at - 1.0).powi(2)).exp();
            // The weight is rounded, so that the last bit of a platform's exp cannot matter.
            (share * 4096.0).round() as f32 / 4096.0
        };
        let shares = (0..cell * cell).map(|pixel| {
            SpatialWeights(from_fn(|i| share(pixel % cell, i / 8, i % 2) * share(pixel / cell, i / 4 % 2, i / 2 % 2)))
        });
        Ok(Self { cell, signed, shares: shares.collect() })
    }

    pub fn cell(&self) -> usize {
        self.cell
    }

    /// A block is laid out as bin, cell row, cell column.
    #[inline(always)]
    pub fn block_len(&self) -> usize {
        4 * HALF_TURN * if self.signed { 2 } else { 1 }
    }

    /// In a row, each block starts on a cache line, since a load that spans two costs as much as two.
    #[inline(always)]
    pub fn block_stride(&self) -> usize {
        self.block_len().next_multiple_of(MAX_LANES)
    }

    /// Returns the number of blocks across and down a patch, within a margin.
    pub fn blocks_in(&self, size: [usize; 2], margin: usize) -> [usize; 2] {
        size.map(|side| (side.saturating_sub(margin.saturating_mul(2)) / self.cell).saturating_sub(1))
    }

    /// Extracts the blocks of each patch, row by row, with the same code that scans images.
    pub fn extract(
        &self,
        patches: &[u8],
        [width, height]: [usize; 2],
        margin: usize,
        out: &mut [u16],
        workers: Workers,
    ) -> Result<()> {
        let [across, down] = self.blocks_in([width, height], margin);
        let (area, len) = (width * height, across * down * self.block_len());
        require!(len > 0, "a patch of {width}×{height} pixels is smaller than a block");
        require!(out.len() == patches.len() / area * len, "the output is not one row of {len} for each patch");
        let items = patches.chunks(PATCHES_PER_ITEM * area).zip(out.chunks_mut(PATCHES_PER_ITEM * len));
        workers.map(items, |(patches, out)| {
            let (mut rows, mut row) = (BlockRows::default(), vec![0; across * self.block_stride()]);
            for (patch, out) in patches.chunks(area).zip(out.chunks_mut(len)) {
                let mut plane = Plane::zeroed(width, height);
                let stride = plane.stride();
                for (to, from) in plane.bytes_mut().chunks_mut(stride).zip(patch.chunks(width)) {
                    to[..width].copy_from_slice(from);
                }
                let image = Octaves::single(plane);
                let plane = rows.prepare(self, &image, 1.0, (margin as i64, margin as i64), across);
                for out in out.chunks_mut(across * self.block_len()) {
                    rows.next(self, plane, &mut row);
                    for (out, block) in out.chunks_mut(self.block_len()).zip(row.chunks(self.block_stride())) {
                        out.copy_from_slice(&block[..out.len()]);
                    }
                }
            }
        })?;
        Ok(())
    }
}

/// Holds one thread's buffers, and its place in a strip of an image.
#[derive(Default)]
pub struct BlockRows {
    resizer: Resizer,
    cells: usize,
    next_line: usize,
    resized: Vec<u16>,
    /// These are the last three rows of pixels, after gamma.
    lines: [Vec<f32>; 3],
    /// Each pixel of a row of cells has the lower of its two bins, and its vote in each.
    bins: Vec<u32>,
    votes: [Vec<f32>; 2],
    /// These cover a chunk and the cell before it.
    histograms: Vec<[SpatialWeights; SLOTS]>,
    /// What the last row of cells gave to the blocks that start in it.
    upper_halves: Vec<[[f32; 4]; 2 * HALF_TURN]>,
}

impl BlockRows {
    /// Starts a strip of `blocks` columns at a pixel of the image shrunk by `scale`.
    /// Returns the plane that [`Self::next`] must be given.
    pub fn prepare<'a>(
        &mut self,
        grid: &HogGrid,
        image: &'a Octaves,
        scale: f64,
        (left, top): (i64, i64),
        blocks: usize,
    ) -> &'a Plane<'a> {
        (self.cells, self.next_line) = (blocks + 1, 0);
        let width = self.cells * grid.cell;
        let padded = (width + 2).next_multiple_of(MAX_LANES);
        self.resized.resize(padded, 0);
        self.lines.iter_mut().for_each(|line| line.resize(padded, 0.0));
        self.bins.resize(width * grid.cell, 0);
        self.votes.iter_mut().for_each(|votes| votes.resize(width * grid.cell, 0.0));
        self.histograms.resize(CHUNK + 1, Default::default());
        self.upper_halves.resize(blocks, Default::default());
        self.resizer.prepare(image, scale, (left - 1, top - 1), padded)
    }

    /// Writes the strip's next row of blocks.
    pub fn next(&mut self, grid: &HogGrid, plane: &Plane, out: &mut [u16]) {
        if self.next_line == 0 {
            dispatch(CellRow { rows: self, grid, plane, out: &mut [] });
        }
        dispatch(CellRow { rows: self, grid, plane, out });
    }

    #[inline(always)]
    fn cell_row<V: I16Vector, const BINS: usize>(&mut self, grid: &HogGrid, plane: &Plane, out: &mut [u16]) {
        for y in 0..grid.cell {
            for _ in 0..if self.next_line == 0 { 3 } else { 1 } {
                self.read_line::<V>(plane);
            }
            self.orient::<BINS>(y, self.cells * grid.cell);
        }
        let mut blocks = [Block([0.0; _]); CHUNK];
        for first in (0..self.cells).step_by(CHUNK) {
            let (skipped, count) = (usize::from(first == 0), CHUNK.min(self.cells - first));
            self.histogram::<BINS>(grid, first, count);
            let columns = first + skipped - 1..first + count - 1;
            let uppers = &mut self.upper_halves[columns.clone()];
            for ((block, upper), pair) in blocks.iter_mut().zip(uppers).zip(self.histograms[skipped..].windows(2)) {
                for (bin, cells) in block.0.as_chunks_mut::<4>().0[..BINS].iter_mut().enumerate() {
                    let both: [f32; 8] = from_fn(|j| pair[0][bin].0[j] + pair[1][bin].0[8 + j]);
                    *cells = from_fn(|j| upper[bin][j] + both[4 + j]);
                    upper[bin] = from_fn(|j| both[j]);
                    // Without this, the compiler would vectorise across bins, with gathers.
                    black_box(());
                }
            }
            if !out.is_empty() {
                normalise::<BINS>(&mut blocks[..columns.len()], &mut out[grid.block_stride() * columns.start..]);
            }
            self.histograms.copy_within(count..=count, 0);
        }
    }

    #[inline(always)]
    fn read_line<V: I16Vector>(&mut self, plane: &Plane) {
        let row = self.resizer.row(plane, self.next_line);
        for x in (0..self.resized.len()).step_by(V::N) {
            row.at::<V>(x).store(&mut self.resized[x..]);
        }
        self.lines.rotate_left(1);
        for (value, &pixel) in self.lines[2].iter_mut().zip(&self.resized) {
            *value = f32::from(pixel).sqrt();
        }
        self.next_line += 1;
    }

    /// Splits each gradient of the middle line between its two nearest bins.
    #[inline(always)]
    fn orient<const BINS: usize>(&mut self, y: usize, width: usize) {
        let ([above, middle, below], [lower, higher]) = (&self.lines, &mut self.votes);
        let (up, down, left, right) =
            (&above[1..][..width], &below[1..][..width], &middle[..width], &middle[2..][..width]);
        let own = y * width..(y + 1) * width;
        let (bins, lower, higher) = (&mut self.bins[own.clone()], &mut lower[own.clone()], &mut higher[own]);
        for x in 0..width {
            let (dx, dy) = (right[x] - left[x], down[x] - up[x]);
            let half_turn = HALF_TURN as f32;
            let angle = first_quadrant(dx.abs(), dy.abs());
            let angle = if dx < 0.0 { half_turn - angle } else { angle };
            let angle = if dy < 0.0 { BINS as f32 - angle } else { angle };
            let position = if angle < 0.5 { angle + (BINS as f32 - 0.5) } else { angle - 0.5 };
            // SAFETY: the place lies within 0..=BINS. A checked cast would not vectorise.
            let bin = unsafe { position.to_int_unchecked::<i32>() };
            let magnitude = (dx * dx + dy * dy).sqrt();
            let beyond = magnitude * (position - bin as f32);
            (bins[x], lower[x], higher[x]) = (bin as u32, magnitude - beyond, beyond);
        }
    }

    #[inline(always)]
    fn histogram<const BINS: usize>(&mut self, grid: &HogGrid, first: usize, count: usize) {
        let (cell, histograms) = (grid.cell, &mut self.histograms[1..=count]);
        for histogram in histograms.iter_mut() {
            histogram[..BINS + 2].fill(SpatialWeights::default());
        }
        for (y, shares) in grid.shares.chunks(cell).enumerate() {
            let (start, len) = ((y * self.cells + first) * cell, count * cell);
            let (bins, lower, higher) =
                (&self.bins[start..][..len], &self.votes[0][start..][..len], &self.votes[1][start..][..len]);
            for (mut x, &shares) in shares.iter().enumerate() {
                for histogram in histograms.iter_mut() {
                    // SAFETY: `x` starts within the first of `count` cells, and moves on by one for each histogram.
                    let (&bin, &low, &high) =
                        unsafe { (bins.get_unchecked(x), lower.get_unchecked(x), higher.get_unchecked(x)) };
                    let bin = (bin as usize).min(BINS);
                    histogram[bin].add(shares, low);
                    histogram[bin + 1].add(shares, high);
                    x += cell;
                }
            }
        }
        for histogram in histograms {
            for bin in 0..2 {
                let wrapped = histogram[BINS + bin];
                histogram[bin].add(wrapped, 1.0);
            }
        }
    }
}

impl SpatialWeights {
    #[inline(always)]
    fn add(&mut self, other: Self, times: f32) {
        let mut sums = self.0;
        for (sum, share) in sums.iter_mut().zip(other.0) {
            *sum += share * times;
        }
        self.0 = sums;
    }
}

struct CellRow<'a> {
    rows: &'a mut BlockRows,
    grid: &'a HogGrid,
    plane: &'a Plane<'a>,
    out: &'a mut [u16],
}

impl Kernel for CellRow<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: I16Vector>(self) {
        if self.grid.signed {
            self.rows.cell_row::<V, { 2 * HALF_TURN }>(self.grid, self.plane, self.out);
        } else {
            self.rows.cell_row::<V, HALF_TURN>(self.grid, self.plane, self.out);
        }
    }
}

/// `atan2(y, x)` in bins, for `x` and `y` that are not negative. It is within 0.1°.
#[inline(always)]
fn first_quadrant(x: f32, y: f32) -> f32 {
    // This is tan(angle - 45°), from -1 to 1.
    let ratio = (y - x) / (y + x + 1e-12);
    let square = ratio * ratio;
    ratio * (2.8516 + square * (-0.8274 + square * 0.2258)) + HALF_TURN as f32 / 4.0
}

/// Normalises by L2-Hys. The constants that guard the divisions are OpenCV's. Each step covers all blocks, so that none
/// waits.
#[inline(always)]
fn normalise<const BINS: usize>(blocks: &mut [Block], out: &mut [u16]) {
    let ceilings = norms::<BINS>(blocks).map(|norm| CLIP * (norm + 0.4 * BINS as f32));
    for (block, ceiling) in blocks.iter_mut().zip(ceilings) {
        for value in &mut block.0[..(4 * BINS).next_multiple_of(16)] {
            *value = if *value < ceiling { *value } else { ceiling };
        }
        black_box(());
    }
    let clipped = norms::<BINS>(blocks);
    let gains: [f32; CHUNK] = from_fn(|i| UNIT / (clipped[i] + 1e-3 / CLIP * ceilings[i]));
    let rows = out.chunks_exact_mut((4 * BINS).next_multiple_of(MAX_LANES));
    for ((block, gain), out) in blocks.iter().zip(gains).zip(rows) {
        // Adding 2²³ leaves the rounded number in the low bits.
        for (out, value) in out.iter_mut().zip(&block.0[..(4 * BINS).next_multiple_of(16)]) {
            *out = (value * gain + 8_388_608.0).to_bits() as u16;
        }
        black_box(());
    }
}

#[inline(always)]
fn norms<const BINS: usize>(blocks: &[Block]) -> [f32; CHUNK] {
    let mut quarters = [[0.0; 4]; CHUNK];
    for (block, quarters) in blocks.iter().zip(&mut quarters) {
        let mut sums = [0.0; 8];
        for values in &block.0.as_chunks::<8>().0[..BINS.div_ceil(2)] {
            sums = from_fn(|i| sums[i] + values[i] * values[i]);
        }
        let sums = black_box(sums);
        *quarters = from_fn(|i| sums[i] + sums[i + 4]);
    }
    quarters.map(|[a, b, c, d]| ((a + c) + (b + d)).sqrt())
}
