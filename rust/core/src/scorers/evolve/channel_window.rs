//! Defines a window's size and channels, and extracts the descriptors that training works on.

use crate::channels::{CELL, Channels, MAX_COLUMNS, REACH, SPAN, Source, Strip, Workspace};
use crate::image::{Augmentation, Canvas, Octaves, Plane, Pyramid};
use crate::simd::{GROUP, I16Vector, Kernel, dispatch};
use crate::workers::Workers;
use crate::{Result, require};

const MAX_SIDE: usize = 128;
/// Values that are copied at once.
const RUN: usize = 16;
/// Strips of patches drawn by one item of work.
const STRIPS_PER_ITEM: usize = 8;

/// A window is described by its integral images, laid out as row, channel, column, and then some padding.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ChannelWindow {
    width: usize,
    height: usize,
    channels: Channels,
}

/// This many values lead from one corner of an integral image to the next column, channel and row.
#[derive(Clone, Copy)]
pub struct Strides {
    pub column: usize,
    pub channel: usize,
    pub row: usize,
}

impl ChannelWindow {
    pub fn new(width: usize, height: usize, channels: Channels) -> Result<Self> {
        require!(width.min(height) >= 2 && width.max(height) <= MAX_SIDE, "a window is {width}×{height} cells");
        Ok(Self { width, height, channels })
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    #[inline(always)]
    pub fn height(&self) -> usize {
        self.height
    }

    #[inline(always)]
    pub fn channels(&self) -> Channels {
        self.channels
    }

    #[inline(always)]
    pub fn descriptor_len(&self) -> usize {
        ((self.height + 1) * self.channels.count() * (self.width + 1) + RUN).next_multiple_of(GROUP)
    }

    /// Returns the size of the patch that a window depends on, which an augmentation's map starts from.
    pub fn patch_size(&self) -> (usize, usize) {
        (CELL * (self.width + 2 * REACH), CELL * (self.height + 2 * REACH))
    }

    pub(super) fn strip_strides(&self) -> Strides {
        Strides { column: 1, channel: SPAN, row: self.channels.count() * SPAN }
    }

    /// Returns the strides of descriptors that stand side by side, with `stride` values from each corner to the next.
    pub(super) fn bank_strides(&self, stride: usize) -> Strides {
        let channel = (self.width + 1) * stride;
        Strides { column: stride, channel, row: self.channels.count() * channel }
    }

    /// Describes the window whose first corner starts `strip`.
    #[inline(always)]
    pub(super) fn copy_window(&self, strip: &[u16], out: &mut [u16]) {
        // Whole runs are copied, and each line's excess is overwritten by the next.
        let (line, lines) = (self.width + 1, (self.height + 1) * self.channels.count());
        let whole = line.next_multiple_of(RUN);
        assert!((lines - 1) * SPAN + whole <= strip.len() && (lines - 1) * line + whole <= out.len());
        for x in (0..whole).step_by(RUN).rev() {
            for index in 0..lines {
                // SAFETY: the assertion covers the last run of the last line.
                unsafe {
                    let run = strip.as_ptr().add(index * SPAN + x).cast::<[u16; RUN]>().read();
                    out.as_mut_ptr().add(index * line + x).cast::<[u16; RUN]>().write(run);
                }
            }
        }
    }

    /// Draws each augmentation and describes its window in a row of `out`, through the very code that scans images.
    pub fn extract(
        &self,
        images: &[&Pyramid],
        augmentations: &[Augmentation],
        out: &mut [u16],
        workers: Workers,
    ) -> Result<()> {
        let (len, per_strip) = (self.descriptor_len(), MAX_COLUMNS / (self.width + 2 * REACH));
        require!(out.len() == augmentations.len() * len, "the output is not one row of {len} for each variation");
        let per_item = per_strip * STRIPS_PER_ITEM;
        workers.map(augmentations.chunks(per_item).zip(out.chunks_mut(per_item * len)), |(augmentations, out)| {
            let (width, height) = self.patch_size();
            let (mut fine, mut coarse) = (Canvas::new(width, height), Canvas::new(width / CELL, height / CELL));
            for (augmentations, out) in augmentations.chunks(per_strip).zip(out.chunks_mut(per_strip * len)) {
                let grey = side_by_side(augmentations, (width, height), |one, paste| paste(fine.grey(images, one)));
                let colours = self.channels.colour.then(|| {
                    [0, 1].map(|colour| {
                        side_by_side(augmentations, (width / CELL, height / CELL), |one, paste| {
                            paste(coarse.colour(images, one, colour, CELL as f64));
                        })
                    })
                });
                let source = Source { grey: &grey, scale: 1.0, colours: colours.as_ref(), colour_scale: 1.0 };
                Workspace::with(|space| dispatch(Extract { spec: self, space, source, out }));
            }
        })?;
        Ok(())
    }
}

fn side_by_side(
    augmentations: &[Augmentation],
    (width, height): (usize, usize),
    mut draw: impl FnMut(&Augmentation, &mut dyn FnMut(&[u8])),
) -> Octaves<'static> {
    let mut mosaic = Plane::zeroed(width * augmentations.len(), height);
    let stride = mosaic.stride();
    for (index, augmentation) in augmentations.iter().enumerate() {
        draw(augmentation, &mut |patch| {
            for (to, from) in mosaic.bytes_mut().chunks_mut(stride).zip(patch.chunks(width)) {
                to[index * width..][..width].copy_from_slice(from);
            }
        });
    }
    Octaves::single(mosaic)
}

struct Extract<'a> {
    spec: &'a ChannelWindow,
    space: &'a mut Workspace,
    source: Source<'a>,
    out: &'a mut [u16],
}

impl Kernel for Extract<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: I16Vector>(self) {
        let ChannelWindow { width, height, channels } = *self.spec;
        let (len, pitch, corner) = (self.spec.descriptor_len(), width + 2 * REACH, REACH as i64);
        let cells = self.out.len() / len * pitch - 2 * REACH;
        let mut strip = Strip::new(self.space, channels, self.source, (corner, corner), cells, height + 1);
        strip.advance_to::<V>(0..=height);
        for (index, out) in self.out.chunks_mut(len).enumerate() {
            self.spec.copy_window(&strip.rows_from(0)[index * pitch..], out);
        }
    }
}
