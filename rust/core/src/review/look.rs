//! One look of a network at some boxes.

use std::cell::Cell;

use super::network::{BATCH, Buffers, Network, VALUE_BITS};
use crate::boxes::Bounds;
use crate::image::{Octaves, Resizer};
use crate::simd::{Kernel, Lanes, dispatch};

/// Pixels along the side of the patch that a network sees.
pub const SIDE: usize = 32;
/// Grey levels that are added to a patch's contrast before it is divided by it, which keeps noise small.
pub const CONTRAST_FLOOR: i32 = 3;
/// A network's corrections are shares of the box's size, times this.
pub const CORRECTION_GAIN: f32 = 4.0;
const LARGEST_CORRECTION: f32 = 0.5;
/// Log odds beyond this would round many confidences to 1.
const MOST_ODDS: f32 = 9.0;

/// What a network makes of a box. Its outputs start with the odds, corrections of x, y and size, and the lean.
#[derive(Clone, Copy)]
pub struct Look {
    /// The box from which it would see the object best.
    pub view: Bounds,
    /// The log odds that it is an object.
    pub odds: f32,
    /// How far the object's own box lies to the right of the view, as a share of its width. A turned head has its
    /// features at one side.
    lean: f32,
}

impl Look {
    pub fn object(&self) -> Bounds {
        let shift = self.lean * self.view.width();
        Bounds { x1: self.view.x1 + shift, x2: self.view.x2 + shift, ..self.view }
    }
}

#[derive(Clone, Copy)]
pub struct Looker<'a> {
    pub network: &'a Network,
    /// Where a box lies in its patch.
    pub framing: Bounds,
    pub mirrors: bool,
}

impl Looker<'_> {
    pub fn look(self, grey: &Octaves, boxes: impl Iterator<Item = Bounds>) -> Vec<Look> {
        thread_local!(static SPACE: Cell<(Resizer, Buffers)> = Cell::default());
        let (mut resizer, mut buffers) = SPACE.take();
        let mut looks: Vec<_> = boxes.map(|view| Look { view, odds: 0.0, lean: 0.0 }).collect();
        for looks in looks.chunks_mut(BATCH) {
            dispatch(Batch { looker: self, grey, resizer: &mut resizer, buffers: &mut buffers, looks });
        }
        SPACE.set((resizer, buffers));
        looks
    }

    /// Fills `values` with the box's patch. That starts on one of its own pixels, so the box is moved there.
    #[inline(always)]
    fn cut<V: Lanes>(self, grey: &Octaves, view: &mut Bounds, resizer: &mut Resizer, values: &mut [i16]) {
        let [middle_x, middle_y] = self.framing.centre();
        let middle_x = if self.mirrors { SIDE as f32 - middle_x } else { middle_x };
        let (scale, [x, y]) = ((view.area() / self.framing.area()).sqrt(), view.centre());
        let (left, top) = ((x / scale - middle_x).round(), (y / scale - middle_y).round());
        let size = [self.framing.width() * scale, self.framing.height() * scale];
        *view = Bounds::around([(left + middle_x) * scale, (top + middle_y) * scale], size);
        let (plane, mut patch) = (resizer.aim(grey, scale.into(), (left as i64, top as i64), SIDE), [[0; SIDE]; SIDE]);
        for (y, row) in patch.iter_mut().enumerate() {
            resizer.row(plane, y).write::<V>(row);
            if self.mirrors {
                row.reverse();
            }
        }
        standardise(patch.as_flattened(), values);
    }

    fn read(self, view: Bounds, outputs: &[i16]) -> Look {
        let output = |index: usize| f32::from(outputs[index]) / (1 << VALUE_BITS) as f32;
        let share = |index: usize| (output(index) / CORRECTION_GAIN).clamp(-LARGEST_CORRECTION, LARGEST_CORRECTION);
        let ([x, y], rightwards) = (view.centre(), if self.mirrors { -1.0 } else { 1.0 });
        let centre = [x + view.width() * share(1) * rightwards, y + view.height() * share(2)];
        let size = [view.width() * (1.0 + share(3)), view.height() * (1.0 + share(3))];
        Look {
            view: Bounds::around(centre, size),
            odds: output(0).clamp(-MOST_ODDS, MOST_ODDS),
            lean: share(4) * rightwards,
        }
    }
}

struct Batch<'a> {
    looker: Looker<'a>,
    grey: &'a Octaves<'a>,
    resizer: &'a mut Resizer,
    buffers: &'a mut Buffers,
    looks: &'a mut [Look],
}

impl Kernel for Batch<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanes>(self) {
        let Self { looker, grey, resizer, buffers, looks } = self;
        buffers.values.resize(buffers.values.len().max(BATCH * SIDE * SIDE), 0);
        for (look, values) in looks.iter_mut().zip(buffers.values.chunks_mut(SIDE * SIDE)) {
            looker.cut::<V>(grey, &mut look.view, resizer, values);
        }
        for (outputs, look) in looker.network.run::<V>(looks.len(), buffers).zip(looks) {
            *look = looker.read(look.view, outputs);
        }
    }
}

/// Each pixel's difference from the mean, over the mean size of those differences.
#[inline(always)]
fn standardise(pixels: &[u8], values: &mut [i16]) {
    const COUNT: i32 = (SIDE * SIDE) as i32;
    let mean = (pixels.iter().map(|&pixel| i32::from(pixel)).sum::<i32>() + COUNT / 2) / COUNT;
    let spread: i32 = pixels.iter().map(|&pixel| i32::from(pixel.abs_diff(mean as u8))).sum();
    let gain = (COUNT << 16) / (spread + CONTRAST_FLOOR * COUNT);
    for (value, &pixel) in values.iter_mut().zip(pixels) {
        *value = (((i32::from(pixel) - mean) * gain) >> (16 - VALUE_BITS)) as i16;
    }
}
