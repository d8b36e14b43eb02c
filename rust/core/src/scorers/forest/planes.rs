//! Computes the features of a band of windows, as one byte per cell for each channel and size of rectangle.

use crate::channels::{Channels, SPAN, Strip};
use crate::scorers::evolve::ChannelWindow;
use crate::simd::I16Vector;
use crate::{Result, require};

/// A rectangle's side has at most this many cells.
pub const MAX_POOL: usize = 8;

/// Which planes there are. A band is laid out as row, plane, column, with [`SPAN`] columns.
pub struct Planes {
    channels: Channels,
    /// Each plane has a channel, a width and a height. The list is sorted.
    kinds: Vec<[usize; 3]>,
}

impl Planes {
    /// Lists the planes that are needed by rectangles of channel, x, y, width and height.
    pub fn new<'a>(channels: Channels, rects: impl Iterator<Item = &'a [i16; 5]>) -> Result<Self> {
        let mut kinds: Vec<_> =
            rects.map(|&[channel, _, _, width, height]| [channel, width, height].map(|n| n as usize)).collect();
        kinds.sort_unstable();
        kinds.dedup();
        let is_side = |side: usize| side.is_power_of_two() && side <= MAX_POOL;
        let exists = |&[channel, x, y]: &[usize; 3]| channel < channels.count() && is_side(x) && is_side(y);
        require!(kinds.iter().all(exists), "a feature has a channel or a size that does not exist");
        Ok(Self { channels, kinds })
    }

    pub fn channels(&self) -> Channels {
        self.channels
    }

    #[inline(always)]
    pub fn row_len(&self) -> usize {
        self.kinds.len().max(1) * SPAN
    }

    /// Returns the offset from a window's first byte to one of the rectangles that the planes were made for.
    pub fn offset(&self, rect: [i16; 5], spec: &ChannelWindow) -> Result<u32> {
        let [channel, x, y, width, height] = rect.map(|n| usize::from(n as u16));
        require!(x + width <= spec.width() && y + height <= spec.height(), "a feature lies outside its window");
        let plane = self.kinds.partition_point(|kind| *kind < [channel, width, height]);
        Ok((y * self.row_len() + plane * SPAN + x) as u32)
    }

    /// The means, rounded down, of the rectangles that start in the first `cells` columns of the strip's row `y`.
    #[inline(always)]
    pub fn pool<V: I16Vector>(&self, strip: &mut Strip, y: usize, cells: usize, out: &mut [u8]) {
        strip.advance_to::<V>(y..=y + MAX_POOL);
        for (&[channel, width, height], out) in self.kinds.iter().zip(out.as_chunks_mut::<SPAN>().0) {
            let (top, bottom) = (&strip.rows_from(y)[channel * SPAN..], &strip.rows_from(y + height)[channel * SPAN..]);
            for x in (0..cells).step_by(V::N) {
                let (near, far) = (
                    V::load(&bottom[x..]).sub(V::load(&top[x..])),
                    V::load(&bottom[x + width..]).sub(V::load(&top[x + width..])),
                );
                far.sub(near).shift_right((width * height).ilog2()).store_narrow(&mut out[x..]);
            }
        }
    }
}
