//! Turns pixels into integral images of contrast-normalised channels, in one pass that stays in cache.
//!
//! A cell is 2×2 pixels. Its channels are intensity, gradient magnitude, four or eight orientations, and perhaps two
//! colours, each a byte. Their integrals wrap at 16 bits, so a rectangle of up to 256 cells still sums exactly.

use std::cell::Cell;
use std::ops::RangeInclusive;

use crate::image::{Octaves, Plane, Resizer};
use crate::simd::{Aligned, I16Vector, MAX_LANES};

/// Pixels along a cell's side.
pub const CELL: usize = 2;
/// This many values lead from one channel's integral row to the next one's. The number is fixed so that models can
/// precompute offsets.
pub const SPAN: usize = 320;
/// A window's channels depend on this many cells beyond it, on each side.
pub const REACH: usize = RADIUS + 1;
/// The most cells that a strip can be wide.
pub const MAX_COLUMNS: usize = SPAN - 2 * REACH;

/// Contrast is measured over this many cells on each side.
const RADIUS: usize = 3;
const NEIGHBOURHOOD: usize = (2 * RADIUS + 1).pow(2);
/// Rows of raw cells that are kept: the neighbourhood, and the one that has just left it.
const RING: usize = 2 * RADIUS + 2;
const PADDED: usize = SPAN + MAX_LANES;
/// Rows that are added before the integrals slide back to the start of their buffer.
const SLACK: usize = 48;

#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Channels {
    /// If this is set, an edge from dark to light differs from its opposite.
    pub signed: bool,
    pub colour: bool,
}

impl Channels {
    #[inline(always)]
    pub fn grey_count(self) -> usize {
        if self.signed { 10 } else { 6 }
    }

    #[inline(always)]
    pub fn count(self) -> usize {
        self.grey_count() + if self.colour { 2 } else { 0 }
    }
}

/// Names an image and the scale to shrink it by.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub grey: &'a Octaves<'a>,
    pub scale: f64,
    pub colours: Option<&'a [Octaves<'a>; 2]>,
    /// Pixels of `colours` per cell.
    pub colour_scale: f64,
}

#[repr(C, align(64))]
struct Rows {
    /// These are the last four rows of pixels.
    pixels: [[u8; CELL * PADDED]; 4],
    /// Each cell has its intensity, magnitude and orientations, before normalising.
    raw: [[[u16; PADDED]; 10]; RING],
    /// Intensity and magnitude are summed down the neighbourhood.
    columns: [[u16; PADDED]; 2],
}

/// One thread keeps these buffers from strip to strip.
pub struct Workspace {
    rows: Box<Rows>,
    integrals: Aligned,
    grey: Resizer,
    colour: Resizer,
}

impl Default for Workspace {
    fn default() -> Self {
        let rows = Rows { pixels: [[0; _]; _], raw: [[[0; _]; _]; _], columns: [[0; _]; _] };
        let (grey, colour, integrals) = Default::default();
        Self { rows: Box::new(rows), integrals, grey, colour }
    }
}

impl Workspace {
    /// Lends this thread's buffers.
    pub fn with<T>(work: impl FnOnce(&mut Self) -> T) -> T {
        thread_local!(static SPACE: Cell<Option<Workspace>> = const { Cell::new(None) });
        // The buffers are taken and not borrowed, because a signal handler may start a scan within a scan.
        let mut space = SPACE.take().unwrap_or_default();
        let result = work(&mut space);
        SPACE.set(Some(space));
        result
    }
}

/// Makes the integral images of a strip of cells row by row. They are laid out as row, channel, column.
pub struct Strip<'a> {
    space: &'a mut Workspace,
    channels: Channels,
    grey: &'a Plane<'a>,
    colours: Option<[&'a Plane<'a>; 2]>,
    /// Integral columns, which are one more than the cells.
    columns: usize,
    kept_rows: usize,
    /// The integral row at the start of the buffer.
    first_row: usize,
    raw_rows: usize,
}

impl<'a> Strip<'a> {
    /// Returns a strip from the cell (`left`, `top`), in which the last `kept_rows` integral rows can be read.
    #[inline(always)]
    pub fn new(
        space: &'a mut Workspace,
        channels: Channels,
        source: Source<'a>,
        (left, top): (i64, i64),
        cells: usize,
        kept_rows: usize,
    ) -> Self {
        assert!(cells <= MAX_COLUMNS);
        // One cell more on the left makes the first integral column; one pixel more all round makes the gradients.
        let corner = ((left - REACH as i64) * CELL as i64 - 1, (top - RADIUS as i64) * CELL as i64 - 1);
        let grey = space.grey.prepare(source.grey, source.scale, corner, CELL * (cells + 2 * REACH));
        let mut colours = None;
        if let (true, Some([first, second])) = (channels.colour, source.colours) {
            let first = space.colour.prepare(first, source.colour_scale, (left - 1, top), cells + 1);
            colours = Some([first, second.for_scale(source.colour_scale).0]);
        }
        space.integrals.grow((kept_rows + SLACK + 1) * channels.count() * SPAN);
        for channel in space.integrals.chunks_mut(SPAN).take(channels.count()) {
            channel[..=cells].fill(0);
        }
        for sums in &mut space.rows.columns {
            sums[..cells + 2 * REACH].fill(0);
        }
        Self { space, channels, grey, colours, columns: cells + 1, kept_rows, first_row: 0, raw_rows: 0 }
    }

    /// Returns the integrals from the start of `row` on. At least a whole row more lies behind the newest one.
    #[inline(always)]
    pub fn rows_from(&self, row: usize) -> &[u16] {
        &self.space.integrals[(row - self.first_row) * self.channels.count() * SPAN..]
    }

    /// Makes these integral rows readable. There may be `kept_rows` of them, and neither end may go back.
    #[inline(always)]
    pub fn advance_to<V: I16Vector>(&mut self, rows: RangeInclusive<usize>) {
        let (first, last) = rows.into_inner();
        if last - self.first_row >= self.kept_rows + SLACK {
            let (lines_per_row, newest) = (self.channels.count(), self.raw_rows - 2 * RADIUS);
            let (first, integrals) = (first.min(newest), self.space.integrals.as_chunks_mut::<SPAN>().0);
            for to in 0..(newest + 1 - first) * lines_per_row {
                let from = to + (first - self.first_row) * lines_per_row;
                let [to, from] = integrals.get_disjoint_mut([to, from]).expect("the rows differ");
                for x in (0..SPAN / V::N).map(|vector| vector * V::N).take_while(|&x| x < self.columns) {
                    V::load(&from[x..]).store(&mut to[x..]);
                }
            }
            self.first_row = first;
        }
        while self.raw_rows < last + 2 * RADIUS {
            let y = self.raw_rows;
            for pixel_row in if y == 0 { 0 } else { CELL * y + 2 }..CELL * y + 4 {
                self.resize_row::<V>(pixel_row);
            }
            if self.channels.signed {
                self.cell_row::<V, 10>(y)
            } else {
                self.cell_row::<V, 6>(y)
            }
            self.raw_rows += 1;
        }
    }

    #[inline(always)]
    fn cell_row<V: I16Vector, const GREYS: usize>(&mut self, y: usize) {
        self.sum_cells::<V, GREYS>(y);
        if y >= 2 * RADIUS {
            self.integrate::<V, GREYS>(y - 2 * RADIUS);
        }
    }

    #[inline(always)]
    fn resize_row<V: I16Vector>(&mut self, y: usize) {
        let (row, out) = (self.space.grey.row(self.grey, y), &mut self.space.rows.pixels[y % 4]);
        row.write::<V>(out);
    }

    #[inline(always)]
    fn sum_cells<V: I16Vector, const GREYS: usize>(&mut self, y: usize) {
        let Rows { pixels, raw, columns } = &mut *self.space.rows;
        let lines = [&pixels[2 * y % 4], &pixels[(2 * y + 1) % 4], &pixels[(2 * y + 2) % 4], &pixels[(2 * y + 3) % 4]];
        for vector in 0..(self.columns + 2 * RADIUS).min(SPAN).div_ceil(V::N) {
            let x = vector * V::N;
            let upper = responses::<V>(&lines[0][2 * x..], &lines[1][2 * x..], &lines[2][2 * x..], GREYS == 10);
            let lower = responses::<V>(&lines[1][2 * x..], &lines[2][2 * x..], &lines[3][2 * x..], GREYS == 10);
            let mut cell = [V::splat(0); GREYS];
            for channel in 0..GREYS {
                if channel != 1 {
                    cell[channel] = upper[channel].bytes_sum().add(lower[channel].bytes_sum());
                }
            }
            let (mut straight, mut diagonal) = (cell[2].add(cell[3]), cell[4].add(cell[5]));
            if GREYS == 10 {
                (straight, diagonal) = (straight.add(cell[6]).add(cell[7]), diagonal.add(cell[8]).add(cell[9]));
            }
            // The cap lets the neighbourhood's sum fit 16 bits.
            cell[1] = straight.add(diagonal).add(diagonal.shift_right(1)).min_signed(V::splat(1023));
            for channel in 0..GREYS {
                cell[channel].store(&mut raw[y % RING][channel][x..]);
            }
            for channel in 0..2 {
                let mut sum = V::load(&columns[channel][x..]).add(cell[channel]);
                if y > 2 * RADIUS {
                    sum = sum.sub(V::load(&raw[(y + 1) % RING][channel][x..]));
                }
                sum.store(&mut columns[channel][x..]);
            }
        }
    }

    /// Normalises cell row `y` and adds it to the integrals, as their row `y + 1`.
    #[inline(always)]
    fn integrate<V: I16Vector, const GREYS: usize>(&mut self, y: usize) {
        let stride = self.channels.count() * SPAN;
        let (above, out) = self.space.integrals[(y - self.first_row) * stride..][..2 * stride].split_at_mut(stride);
        let (above, out) = (above.as_chunks::<SPAN>().0, out.as_chunks_mut::<SPAN>().0);
        let (raw, columns) = (&self.space.rows.raw[(y + RADIUS) % RING], &self.space.rows.columns);
        let end = self.columns.min(SPAN);

        let mut sums = [V::splat(0); GREYS];
        let (above_greys, out_greys) = (&above[..GREYS], &mut out[..GREYS]);
        for x in (0..SPAN / V::N).map(|vector| vector * V::N).take_while(|&x| x < end) {
            let around = [&columns[0][x..][..V::N + 2 * RADIUS], &columns[1][x..][..V::N + 2 * RADIUS]];
            let (mut light, mut contrast) = (V::load(around[0]), V::load(around[1]));
            for shift in 1..=2 * RADIUS {
                (light, contrast) =
                    (light.add(V::load(&around[0][shift..])), contrast.add(V::load(&around[1][shift..])));
            }
            // The floor under the contrast grows with the light, so that dark objects keep their detail.
            let floored = contrast.add(light.shift_right(5)).add(V::splat(5 * NEIGHBOURHOOD as u16));
            let gain = floored.divide_into((NEIGHBOURHOOD << 17) as f32);
            let mean = light.mul_high_unsigned(V::splat((1 + 65536 / NEIGHBOURHOOD) as u16));
            let above_mean = V::load(&raw[0][x + RADIUS..]).sub(mean).shift_left(5);
            let intensity = above_mean.mul_high_signed(gain).add(V::splat(128)).max_signed(V::splat(0));
            accumulate(intensity, &mut sums[0], &above_greys[0][x..], &mut out_greys[0][x..]);
            for channel in 1..GREYS {
                let value = V::load(&raw[channel][x + RADIUS..]).shift_left(if channel == 1 { 5 } else { 6 });
                let (above, out) = (&above_greys[channel][x..], &mut out_greys[channel][x..]);
                accumulate(value.mul_high_unsigned(gain), &mut sums[channel], above, out);
            }
        }

        for (colour, (above, out)) in above[GREYS..].iter().zip(&mut out[GREYS..]).enumerate() {
            let row = self.colours.map(|planes| self.space.colour.row(planes[colour], y));
            let mut sums = V::splat(0);
            for x in (0..end).step_by(V::N) {
                let value = if let Some(row) = &row { row.at::<V>(x) } else { V::splat(128) };
                accumulate(value, &mut sums, &above[x..], &mut out[x..]);
            }
        }
    }
}

/// `sums` holds the running sums along the row, of the vector before and then of this one.
#[inline(always)]
fn accumulate<V: I16Vector>(value: V, sums: &mut V, above: &[u16], out: &mut [u16]) {
    *sums = value.min_signed(V::splat(255)).running_sum_after(*sums);
    sums.add(V::load(above)).store(out);
}

/// Returns one byte per pixel of the middle line, by channel. Channel 1, the magnitude, is left for the caller.
///
/// With `m = min(|gx|, |gy|)`, the orientations are `|gx| - m`, `|gy| - m`, `m` where the signs agree and `m` where
/// they differ. If `signed`, channels 2 to 5 hold the rising halves and 6 to 9 the falling ones.
#[inline(always)]
fn responses<V: I16Vector>(above: &[u8], middle: &[u8], below: &[u8], signed: bool) -> [V; 10] {
    let (left, centre, right) = (V::load_bytes(middle), V::load_bytes(&middle[1..]), V::load_bytes(&middle[2..]));
    let (up, down) = (V::load_bytes(&above[1..]), V::load_bytes(&below[1..]));
    let (rise_x, fall_x) = (right.bytes_sub_saturating(left), left.bytes_sub_saturating(right));
    let (rise_y, fall_y) = (down.bytes_sub_saturating(up), up.bytes_sub_saturating(down));
    let (size_x, size_y) = (rise_x.bytes_max(fall_x), rise_y.bytes_max(fall_y));
    let mut all = [
        centre,
        centre,
        if signed { rise_x } else { size_x }.bytes_sub_saturating(size_y),
        if signed { rise_y } else { size_y }.bytes_sub_saturating(size_x),
        rise_y.bytes_min(rise_x),
        rise_y.bytes_min(fall_x),
        fall_x.bytes_sub_saturating(size_y),
        fall_y.bytes_sub_saturating(size_x),
        fall_y.bytes_min(fall_x),
        fall_y.bytes_min(rise_x),
    ];
    if !signed {
        (all[4], all[5]) = (all[4].bytes_max(all[8]), all[5].bytes_max(all[9]));
    }
    all
}
