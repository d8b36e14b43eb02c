//! A stage runs one network on the patches of some boxes.

use std::cell::Cell;

use crate::boxes::BBox;
use crate::image::{Octaves, Resizer};
use crate::nn::{BATCH, Buffers, Network, VALUE_BITS};
use crate::simd::{I16Vector, Kernel, dispatch};

/// Pixels along the side of the patch that a network sees.
pub const SIDE: usize = 32;
/// Grey levels that are added to a patch's contrast before it is divided by it, which keeps noise small.
pub const CONTRAST_FLOOR: i32 = 3;
/// A network's corrections are shares of the box's size, times this.
pub const CORRECTION_GAIN: f32 = 4.0;
const MAX_CORRECTION: f32 = 0.5;
/// A logit beyond this would round many confidences to 1.
const MAX_LOGIT: f32 = 9.0;

/// A network's outputs for a box start with the logit, corrections of x, y and size, and the shift in x.
#[derive(Clone, Copy)]
pub struct Prediction {
    /// The box from which it would see the object best.
    pub view: BBox,
    /// This is the logit that the box shows an object.
    pub logit: f32,
    /// How far the object's own box lies to the right of the view, as a share of its width. A turned head has its
    /// features at one side.
    x_shift: f32,
}

impl Prediction {
    pub fn object(&self) -> BBox {
        let shift = self.x_shift * self.view.width();
        BBox { x1: self.view.x1 + shift, x2: self.view.x2 + shift, ..self.view }
    }
}

#[derive(Clone, Copy)]
pub struct Stage<'a> {
    pub network: &'a Network,
    /// Where a box lies in its patch.
    pub box_in_patch: BBox,
    pub mirrors: bool,
}

impl Stage<'_> {
    pub fn predict(self, grey: &Octaves, boxes: impl Iterator<Item = BBox>) -> Vec<Prediction> {
        thread_local!(static SPACE: Cell<(Resizer, Buffers)> = Cell::default());
        let (mut resizer, mut buffers) = SPACE.take();
        let mut predictions: Vec<_> = boxes.map(|view| Prediction { view, logit: 0.0, x_shift: 0.0 }).collect();
        for predictions in predictions.chunks_mut(BATCH) {
            dispatch(Batch { stage: self, grey, resizer: &mut resizer, buffers: &mut buffers, predictions });
        }
        SPACE.set((resizer, buffers));
        predictions
    }

    /// Fills `values` with the box's patch. That starts on one of its own pixels, so the box is moved there.
    #[inline(always)]
    fn cut<V: I16Vector>(self, grey: &Octaves, view: &mut BBox, resizer: &mut Resizer, values: &mut [i16]) {
        let [middle_x, middle_y] = self.box_in_patch.centre();
        let middle_x = if self.mirrors { SIDE as f32 - middle_x } else { middle_x };
        let (scale, [x, y]) = ((view.area() / self.box_in_patch.area()).sqrt(), view.centre());
        let (left, top) = ((x / scale - middle_x).round(), (y / scale - middle_y).round());
        let size = [self.box_in_patch.width() * scale, self.box_in_patch.height() * scale];
        *view = BBox::around([(left + middle_x) * scale, (top + middle_y) * scale], size);
        let (plane, mut patch) =
            (resizer.prepare(grey, scale.into(), (left as i64, top as i64), SIDE), [[0; SIDE]; SIDE]);
        for (y, row) in patch.iter_mut().enumerate() {
            resizer.row(plane, y).write::<V>(row);
            if self.mirrors {
                row.reverse();
            }
        }
        standardise(patch.as_flattened(), values);
    }

    fn read(self, view: BBox, outputs: &[i16]) -> Prediction {
        let output = |index: usize| f32::from(outputs[index]) / (1 << VALUE_BITS) as f32;
        let share = |index: usize| (output(index) / CORRECTION_GAIN).clamp(-MAX_CORRECTION, MAX_CORRECTION);
        let ([x, y], rightwards) = (view.centre(), if self.mirrors { -1.0 } else { 1.0 });
        let centre = [x + view.width() * share(1) * rightwards, y + view.height() * share(2)];
        let size = [view.width() * (1.0 + share(3)), view.height() * (1.0 + share(3))];
        Prediction {
            view: BBox::around(centre, size),
            logit: output(0).clamp(-MAX_LOGIT, MAX_LOGIT),
            x_shift: share(4) * rightwards,
        }
    }
}

struct Batch<'a> {
    stage: Stage<'a>,
    grey: &'a Octaves<'a>,
    resizer: &'a mut Resizer,
    buffers: &'a mut Buffers,
    predictions: &'a mut [Prediction],
}

impl Kernel for Batch<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: I16Vector>(self) {
        let Self { stage, grey, resizer, buffers, predictions } = self;
        buffers.values.resize(buffers.values.len().max(BATCH * SIDE * SIDE), 0);
        for (prediction, values) in predictions.iter_mut().zip(buffers.values.chunks_mut(SIDE * SIDE)) {
            stage.cut::<V>(grey, &mut prediction.view, resizer, values);
        }
        for (outputs, prediction) in stage.network.run::<V>(predictions.len(), buffers).zip(predictions) {
            *prediction = stage.read(prediction.view, outputs);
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
