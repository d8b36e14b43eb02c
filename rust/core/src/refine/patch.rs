//! Turns a box of an image into a network's input.

use crate::boxes::BBox;
use crate::image::{Augmentation, Canvas, Pyramid, Resizer};
use crate::nn::{MapShape, VALUE_BITS};
use crate::simd::{I16Vector, MAX_LANES};
use crate::{Result, require};

const MAX_SIDE: usize = 128;
/// This many grey levels are added to a patch's contrast before it is divided by it, which keeps noise small.
const MIN_CONTRAST: i32 = 3;
/// A grey image has this value in both of its opponent colours.
const NEUTRAL: u8 = 128;

#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    /// The one channel holds each grey level's difference from the patch's mean, over the mean size of those
    /// differences.
    Standardised,
    /// The four channels hold the pyramid's three planes as `(byte - 128) / 64`, and zeros, since the kernel reads
    /// pairs.
    Planes,
}

#[derive(Clone, Copy)]
pub struct PatchSpec {
    side: usize,
    /// A box is stretched to this place in the patch.
    object_box: BBox,
    input: Input,
}

/// This memory is kept from one patch to the next.
#[derive(Default)]
pub(super) struct Planes {
    resizer: Resizer,
    bytes: [Vec<u8>; 3],
}

impl PatchSpec {
    pub fn new(side: usize, object_box: BBox, input: Input) -> Result<Self> {
        require!(
            (4..=MAX_SIDE).contains(&side)
                && <[f32; 4]>::from(object_box).iter().all(|edge| edge.abs() <= 2.0 * side as f32)
                && object_box.width().min(object_box.height()) >= 4.0,
            "an object's box does not fit its patch"
        );
        Ok(Self { side, object_box, input })
    }

    pub fn shape(&self) -> MapShape {
        MapShape { side: self.side, channels: if self.input == Input::Planes { 4 } else { 1 } }
    }

    fn planes(&self) -> usize {
        if self.input == Input::Planes { 3 } else { 1 }
    }

    /// Appends the box's patch to `values`. A patch starts on one of its own pixels, so this returns the moved box.
    #[inline(always)]
    pub(super) fn cut<V: I16Vector>(
        &self,
        image: &Pyramid,
        bbox: BBox,
        planes: &mut Planes,
        values: &mut Vec<i16>,
    ) -> BBox {
        let scales = [bbox.width() / self.object_box.width(), bbox.height() / self.object_box.height()];
        let scales = scales.map(|scale| if scale > 1e-3 { scale.min(1e6) } else { 1e-3 });
        let (centre, middle) = (bbox.centre(), self.object_box.centre());
        let corner = [0, 1].map(|axis| (centre[axis] / scales[axis] - middle[axis]).round().clamp(-1e9, 1e9));
        let colours = image.colours.as_ref();
        let sources = [Some(&image.grey), colours.map(|pair| &pair[0]), colours.map(|pair| &pair[1])];
        for (source, bytes) in sources.into_iter().zip(&mut planes.bytes).take(self.planes()) {
            // A row is written in whole vectors, and the next row overwrites the excess.
            bytes.resize(self.side * self.side + MAX_LANES, 0);
            let Some(source) = source else {
                bytes.fill(NEUTRAL);
                continue;
            };
            let plane = planes.resizer.prepare_stretched(
                source,
                scales.map(f64::from),
                corner.map(|at| at as i64).into(),
                self.side,
            );
            for y in 0..self.side {
                let row = &mut bytes[y * self.side..][..self.side.next_multiple_of(V::N)];
                planes.resizer.row(plane, y).write::<V>(row);
            }
        }
        self.append(&planes.bytes, values);
        BBox::around([0, 1].map(|axis| (corner[axis] + middle[axis]) * scales[axis]), [bbox.width(), bbox.height()])
    }

    /// Appends an augmented patch to `values`, for training.
    #[inline(always)]
    pub(super) fn render(
        &self,
        images: &[&Pyramid],
        augmentation: &Augmentation,
        canvas: &mut Canvas,
        planes: &mut Planes,
        values: &mut Vec<i16>,
    ) {
        for (plane, bytes) in planes.bytes.iter_mut().enumerate().take(self.planes()) {
            bytes.clear();
            bytes.extend_from_slice(match plane {
                0 => canvas.grey(images, augmentation),
                _ => canvas.colour(images, augmentation, plane - 1, 1.0),
            });
        }
        self.append(&planes.bytes, values);
    }

    #[inline(always)]
    fn append(&self, [grey, first, second]: &[Vec<u8>; 3], values: &mut Vec<i16>) {
        let (grey, start) = (&grey[..self.side * self.side], values.len());
        values.resize(start + self.shape().values(), 0);
        if self.input == Input::Planes {
            let value = |byte: u8| (i16::from(byte) - i16::from(NEUTRAL)) << (VALUE_BITS - 6);
            for (out, ((&grey, &first), &second)) in
                values[start..].as_chunks_mut().0.iter_mut().zip(grey.iter().zip(first).zip(second))
            {
                *out = [value(grey), value(first), value(second), 0];
            }
        } else {
            let count = grey.len() as i32;
            let mean = (grey.iter().map(|&pixel| i32::from(pixel)).sum::<i32>() + count / 2) / count;
            let spread: i32 = grey.iter().map(|&pixel| i32::from(pixel.abs_diff(mean as u8))).sum();
            let gain = (count << 16) / (spread + MIN_CONTRAST * count);
            for (value, &pixel) in values[start..].iter_mut().zip(grey) {
                *value = (((i32::from(pixel) - mean) * gain) >> (16 - VALUE_BITS)) as i16;
            }
        }
    }
}
