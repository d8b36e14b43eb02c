//! Resizes a strip of an image bilinearly, a row at a time. The border is repeated without end.

use super::{Octaves, Plane};
use crate::simd::{GROUP, I16Vector, MAX_LANES};

/// Positions are in 1/65536 pixel.
const ONE: i64 = 1 << 16;

/// Where each output column comes from. It is kept from strip to strip, to save allocating.
#[derive(Default)]
pub struct Resizer {
    /// Where each group of columns reads its 16 bytes.
    offsets: Vec<usize>,
    /// These are each column's two pixels among those bytes, and their weights out of 64.
    picks: Vec<u16>,
    weights: Vec<u16>,
    source_width: usize,
    top: i64,
    step: i64,
}

impl Resizer {
    /// Prepares `columns` columns from the corner (`left`, `top`) of the image shrunk by `scale`.
    /// Returns the plane that [`Self::row`] must be given.
    #[inline(always)]
    pub fn prepare<'a>(&mut self, from: &'a Octaves, scale: f64, corner: (i64, i64), columns: usize) -> &'a Plane<'a> {
        self.prepare_stretched(from, [scale, scale], corner, columns)
    }

    /// Does the same as [`Self::prepare`] with one scale across and another down.
    #[inline(always)]
    pub fn prepare_stretched<'a>(
        &mut self,
        from: &'a Octaves,
        [across, down]: [f64; 2],
        (left, top): (i64, i64),
        columns: usize,
    ) -> &'a Plane<'a> {
        // A step across may not exceed two pixels. A step down may, so a tall strip keeps some of its detail across.
        let (plane, shrunk) = from.for_scale(if down > across { (across * down).sqrt() } else { across });
        let (step, row_step) =
            (((across / shrunk * ONE as f64) as i64).min(2 * ONE), (down / shrunk * ONE as f64) as i64);
        let row_step = row_step.min(if down == across { step } else { 4096 * ONE });
        let centre = |index: i64| index * step + (step - ONE) / 2;
        (self.source_width, self.top, self.step) = (plane.width(), top * row_step + (row_step - ONE) / 2, row_step);

        let columns = columns.next_multiple_of(MAX_LANES);
        self.offsets.resize(columns / GROUP, 0);
        self.picks.resize(columns, 0);
        self.weights.resize(columns, 0);
        let (last, last_offset) = (plane.width() as i64 - 1, plane.width().saturating_sub(Plane::MIN_ROW) as i64);
        let groups = self.picks.as_chunks_mut::<GROUP>().0.iter_mut().zip(self.weights.as_chunks_mut::<GROUP>().0);
        for (group, ((picks, weights), offset)) in groups.zip(&mut self.offsets).enumerate() {
            let first = centre(left + (group * GROUP) as i64);
            let start = (first / ONE).clamp(0, last_offset);
            let first = (first - start * ONE).clamp(-32 * ONE, 32 * ONE) as i32;
            let last = (last - start).min(15) as i32;
            for i in 0..GROUP {
                let position = ((first + i as i32 * step as i32).max(0) + 512) >> 10;
                let (pick, weight) = (position >> 6, (position & 63) as u16);
                picks[i] = (pick.min(last) | ((pick + 1).min(last) << 8)) as u16;
                weights[i] = (64 - weight) | (weight << 8);
            }
            *offset = start as usize;
        }
        plane
    }

    /// Returns output row `y`, counted from the top that was given to [`Self::prepare`].
    #[inline(always)]
    pub fn row<'a>(&'a self, plane: &'a Plane, y: usize) -> Row<'a> {
        assert_eq!(plane.width(), self.source_width);
        let last = plane.height() - 1;
        let position = (self.top + y as i64 * self.step).clamp(0, last as i64 * ONE);
        let upper = (position / ONE) as usize;
        let rows = [plane.padded_row(upper), plane.padded_row((upper + 1).min(last))];
        Row { columns: self, rows, lower_share: (position % ONE / 2) as u16 }
    }
}

pub struct Row<'a> {
    columns: &'a Resizer,
    rows: [&'a [u8]; 2],
    /// The lower row has this weight, out of 32768.
    lower_share: u16,
}

impl Row<'_> {
    /// Writes every column that was prepared, and some more, up to a whole vector.
    #[inline(always)]
    pub fn write<V: I16Vector>(&self, out: &mut [u8]) {
        let Resizer { offsets, picks, weights, .. } = self.columns;
        let tables = offsets.chunks_exact(V::N / GROUP).zip(picks.chunks_exact(V::N).zip(weights.chunks_exact(V::N)));
        for (out, (offsets, (picks, weights))) in out.chunks_exact_mut(V::N).zip(tables) {
            self.blend::<V>(offsets, V::load(picks), V::load(weights)).store_narrow(out);
        }
    }

    /// Returns the pixels from column `x`, which is a multiple of the vector's width.
    #[inline(always)]
    pub fn at<V: I16Vector>(&self, x: usize) -> V {
        let Resizer { offsets, picks, weights, .. } = self.columns;
        self.blend(&offsets[x / GROUP..][..V::N / GROUP], V::load(&picks[x..]), V::load(&weights[x..]))
    }

    #[inline(always)]
    fn blend<V: I16Vector>(&self, offsets: &[usize], picks: V, weights: V) -> V {
        // SAFETY: `prepare` keeps each offset 16 bytes short of the end of a padded row of this width.
        let mut value =
            unsafe { V::read_groups(self.rows[0].as_ptr(), offsets) }.bytes_shuffle(picks).bytes_dot(weights);
        if self.lower_share != 0 {
            // SAFETY: the lower row is as long as the upper one.
            let lower =
                unsafe { V::read_groups(self.rows[1].as_ptr(), offsets) }.bytes_shuffle(picks).bytes_dot(weights);
            let difference = lower.sub(value);
            value = value.add(difference.add(difference).mul_high_signed(V::splat(self.lower_share)));
        }
        value.add(V::splat(32)).shift_right(6)
    }
}
