//! Turns the image into one tile's integral images, in one pass: resizing as `INTER_LINEAR_EXACT` does, then summing.
//!
//! A window only ever takes differences of entries, so whatever lies outside it cancels. That lets each tile start its
//! sums anywhere, wrap around, and hold anything in its margins.
#![allow(clippy::needless_range_loop)] // Counted loops unroll without closures, which would lose the instruction set.

use super::layout::{IntegralLayout, TILE_COLUMNS};
use super::levels::Level;
use crate::image::Plane;
use crate::simd::{Aligned, I16Vector, I32Vector, Kernel, MAX_I32_LANES};

/// This many source pixels are blended at a time.
const CHUNK: usize = 32;
/// OpenCV drops windows whose pixels' standard deviation is not above the inverse of this.
const FLATNESS: f64 = 0.1;

/// This is a tile's place in its level, counted in windows.
#[derive(Clone, Copy)]
pub struct Area {
    pub left: usize,
    pub top: usize,
    pub columns: usize,
    pub rows: usize,
}

#[derive(Default)]
pub struct Tile {
    /// This holds the upright integral, the tilted one, and that of the squares.
    pub integrals: Aligned,
    /// Each window has the bits of the float that makes up for its contrast.
    pub norms: Aligned,
    taps: Aligned,
    blended: Vec<i16>,
    diagonals: Vec<i32>,
}

pub struct Fill<'a> {
    pub tile: &'a mut Tile,
    pub image: &'a Plane<'a>,
    pub level: &'a Level,
    pub area: Area,
    pub window: [usize; 2],
    pub layout: IntegralLayout,
    pub is_haar: bool,
    pub has_tilted: bool,
    /// Gets a bit for each window that has enough contrast.
    pub alive: &'a mut [u64],
}

impl Kernel for Fill<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: I16Vector>(mut self) {
        if self.level.step == 2 {
            self.integrate::<V::I32, 2>()
        } else {
            self.integrate::<V::I32, 1>()
        }
        self.alive.fill(u64::MAX >> (TILE_COLUMNS - self.area.columns));
        if self.is_haar {
            self.normalise::<V::I32>();
        }
    }
}

/// Maps the resized image's pixels along one axis to the source's.
#[derive(Clone, Copy)]
struct Axis {
    scale: f64,
    last: f64,
}

impl Axis {
    #[inline(always)]
    fn new(source: usize, resized: usize) -> Self {
        Self { scale: 1.0 / (resized as f64 / source as f64), last: (source - 1) as f64 }
    }

    /// Returns the first of two source pixels, and the second's weight in 256ths. Both lie in the image.
    #[inline(always)]
    fn tap(self, pixel: i32) -> (i32, i32) {
        let position = (self.scale * (f64::from(pixel) + 0.5) - 0.5).clamp(0.0, self.last);
        let first = position.floor().min(self.last - 1.0);
        // SAFETY: both are finite, and an image's sides fit an i32.
        unsafe { (first.to_int_unchecked(), ((position - first) * 256.0).round_ties_even().to_int_unchecked()) }
    }
}

impl Fill<'_> {
    /// Entry (x, y) sums the pixels above and to the left of it, so column x adds the tile's pixel x - 1.
    #[inline(always)]
    fn integrate<W: I32Vector, const STEP: usize>(&mut self) {
        let Self { image, level, area, layout, window: [width, height], is_haar, has_tilted, .. } = *self;
        let Tile { integrals, taps, blended, diagonals, .. } = &mut *self.tile;
        let (across, down) = (Axis::new(image.width(), level.size[0]), Axis::new(image.height(), level.size[1]));
        let (used, rows) = ((area.columns + width / STEP).next_multiple_of(W::N), (area.rows - 1) * STEP + height);
        // Taps need two pixels on each axis, and the rows must fit the layout.
        assert!(image.width().min(image.height()) >= 2 && level.size[0].min(level.size[1]) > 0);
        assert!(used <= layout.run && (rows + 1) * layout.row <= layout.plane);

        let (indexes, weights) = taps.i32_values(2 * layout.row).split_at_mut(layout.row);
        let first_pixel = (area.left * STEP) as i32 - 1;
        let (start, mut end, mut close) = (across.tap(first_pixel).0, 0, true);
        for run in 0..STEP {
            let (indexes, weights) =
                (&mut indexes[run * layout.run..][..used], &mut weights[run * layout.run..][..used]);
            for i in 0..used {
                let (index, weight) = across.tap(first_pixel + (i * STEP + run) as i32);
                (indexes[i], weights[i]) = (index - start, weight << 16 | (256 - weight));
            }
            end = end.max(indexes[used - 1] as usize + 2);
            close &= indexes.chunks_exact(W::N).all(|lanes| (lanes[W::N - 1] - lanes[0]) as usize <= 4 * W::N - 2);
        }
        blended.resize(blended.len().max(end + 4 * MAX_I32_LANES), 0);
        let diagonal = layout.run + rows + 2;
        diagonals.resize(diagonals.len().max(2 * STEP * diagonal), 0);
        let integrals = integrals.i32_values(3 * layout.plane);
        for plane in 0..3 {
            integrals[plane * layout.plane..][..layout.row].fill(0);
        }
        if has_tilted {
            diagonals[..2 * STEP * diagonal].fill(0);
        }
        let (integrals, diagonals) = (integrals.as_mut_ptr(), diagonals.as_mut_ptr());

        for y in 1..=rows {
            let (source_row, weight) = down.tap((area.top * STEP + y - 1) as i32);
            let above = &image.bytes()[source_row as usize * image.stride() + start as usize..];
            blend(above, &above[image.stride()..], weight as u16, blended, end);
            let mut carries = [W::splat(0); 2];
            // SAFETY: the assertion and the sizes above bound each access, and taps never fall along a run.
            unsafe {
                let row = integrals.add(y * layout.row);
                for i in (0..used / W::N).map(|vector| vector * W::N) {
                    let (mut pixels, mut squares) = ([W::splat(0); STEP], [W::splat(0); STEP]);
                    for run in 0..STEP {
                        let tap = run * layout.run + i;
                        let pairs = W::read_pairs(blended.as_ptr(), indexes.as_ptr().add(tap), close);
                        // This undoes the bias of `blend`, and rounds.
                        let sums = pairs.dot_pairs(W::read(weights.as_ptr().add(tap)));
                        pixels[run] = sums.add(W::splat((256 << 15) + (1 << 15))).high_half();
                        squares[run] = pixels[run].dot_pairs(pixels[run]);
                    }
                    let along = accumulate(pixels, &mut carries[0], row.add(i), layout);
                    if is_haar {
                        accumulate(squares, &mut carries[1], row.add(2 * layout.plane + i), layout);
                    }
                    // A tilted entry is the difference of the rows' running sums, added up along its two diagonals.
                    for run in 0..if has_tilted { STEP } else { 0 } {
                        let (rising, falling) = (run + y, run + rows - y);
                        let rising = diagonals.add(rising % STEP * diagonal + rising / STEP + i);
                        let falling = diagonals.add((STEP + falling % STEP) * diagonal + falling / STEP + i);
                        let (right, left) =
                            (W::read(rising).add(along[run]), W::read(falling).add(along[run]).sub(pixels[run]));
                        right.write(rising);
                        left.write(falling);
                        right.sub(left).write(row.add(layout.plane + run * layout.run + i));
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn normalise<W: I32Vector>(&mut self) {
        let Self { area, layout, window: [width, height], .. } = *self;
        let integrals = &*self.tile.integrals.i32_values(3 * layout.plane);
        let norms = self.tile.norms.i32_values(area.rows * TILE_COLUMNS);
        let pixels = ((width - 2) * (height - 2)) as f64;
        let mut limit = ((FLATNESS / pixels) as f32).next_down().next_down();
        while pixels * f64::from(limit) < FLATNESS {
            limit = limit.next_up();
        }
        let corners =
            [layout.at(1, 1), layout.at(width - 1, 1), layout.at(1, height - 1), layout.at(width - 1, height - 1)];
        let used = area.columns.next_multiple_of(MAX_I32_LANES).min(TILE_COLUMNS);
        for (row, alive) in self.alive.iter_mut().enumerate() {
            let mut totals = [[0; TILE_COLUMNS]; 2];
            for plane in 0..2 {
                let entries = &integrals[2 * plane * layout.plane + row * layout.step * layout.row..];
                let [a, b, c, d] = corners;
                let (a, b, c, d) = (
                    &entries[a..][..TILE_COLUMNS],
                    &entries[b..][..TILE_COLUMNS],
                    &entries[c..][..TILE_COLUMNS],
                    &entries[d..][..TILE_COLUMNS],
                );
                for i in 0..TILE_COLUMNS {
                    totals[plane][i] = a[i].wrapping_sub(b[i]).wrapping_sub(c[i]).wrapping_add(d[i]);
                }
            }
            let norms = &mut norms[row * TILE_COLUMNS..][..TILE_COLUMNS];
            let mut has_contrast = 0;
            for first in (0..used).step_by(MAX_I32_LANES) {
                let (sums, squares) = (&totals[0][first..][..MAX_I32_LANES], &totals[1][first..][..MAX_I32_LANES]);
                let norms = &mut norms[first..][..MAX_I32_LANES];
                for i in 0..MAX_I32_LANES {
                    let (sum, squares) = (f64::from(sums[i]), f64::from(squares[i] as u32));
                    norms[i] = ((1.0 / (pixels * squares - sum * sum).sqrt()) as f32).to_bits() as i32;
                }
                for i in (0..MAX_I32_LANES).step_by(W::N) {
                    has_contrast |= W::bits(W::load(&norms[i..]).less_float(W::splat_float(limit))) << (first + i);
                }
            }
            *alive &= has_contrast;
        }
    }
}

/// Mixes `len` pixels of two rows, in 256ths and biased to be signed. No pass rounds, so their order is free.
#[inline(always)]
fn blend(above: &[u8], below: &[u8], weight: u16, out: &mut [i16], len: usize) {
    let mix = |a: u8, b: u8| ((u16::from(a) * (256 - weight) + u16::from(b) * weight) ^ 0x8000) as i16;
    let chunks = len.div_ceil(CHUNK).min(below.len() / CHUNK);
    let (above_chunks, below_chunks) = (above.as_chunks::<CHUNK>().0, below.as_chunks::<CHUNK>().0);
    for (out, (&above, &below)) in
        out.as_chunks_mut::<CHUNK>().0[..chunks].iter_mut().zip(above_chunks.iter().zip(below_chunks))
    {
        for i in 0..CHUNK {
            out[i] = mix(above[i], below[i]);
        }
        // This keeps the compiler from vectorising across chunks, with gathers.
        std::hint::black_box(());
    }
    for i in chunks * CHUNK..len {
        out[i] = mix(above[i], below[i]);
    }
}

/// Writes a vector of each run of an integral's row, and returns the running sums along that row.
///
/// # Safety
/// In each run, a vector must be writable at `to` and readable one row above it.
#[inline(always)]
unsafe fn accumulate<W: I32Vector, const STEP: usize>(
    values: [W; STEP],
    carry: &mut W,
    to: *mut i32,
    layout: IntegralLayout,
) -> [W; STEP] {
    let own = if STEP == 2 { values[0].add(values[STEP - 1]) } else { values[0] }.running_sum();
    let mut along = [own.add(*carry); STEP];
    *carry = carry.add(own.splat_last());
    if STEP == 2 {
        along[0] = along[0].sub(values[STEP - 1]);
    }
    for run in 0..STEP {
        // SAFETY: the caller provides a vector in each run of this row and of the one above.
        unsafe { W::read(to.add(run * layout.run).sub(layout.row)).add(along[run]).write(to.add(run * layout.run)) }
    }
    along
}
