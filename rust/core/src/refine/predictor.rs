//! Runs networks on patches, a batch at a time.

use std::cell::Cell;

use super::patch::{PatchSpec, Planes};
use crate::boxes::BBox;
use crate::image::{Augmentation, Canvas, Pyramid};
use crate::nn::{BATCH, Buffers, Layer, Network, VALUE_BITS};
use crate::simd::{I16Vector, Kernel, dispatch};
use crate::workers::Workers;
use crate::{Result, require};

/// A network's offsets are shares of the box's width and height, times this.
pub const OFFSET_GAIN: f32 = 4.0;
/// An edge moves at most this share of the box inwards, which keeps the box from turning inside out, or outwards.
const MAX_INWARDS: f32 = 0.45;
const MAX_OUTWARDS: f32 = 1.5;
/// Logits beyond this would round many confidences to 1.
const MAX_LOGIT: f32 = 9.0;

/// A head predicts this for a box.
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    /// Each of the box's four edges has been moved.
    pub bbox: BBox,
    /// There is one logit for each class.
    pub logits: Vec<f32>,
}

/// Cuts patches, and runs networks on them in turn: a trunk and then, perhaps, a head.
#[derive(Clone)]
pub struct Predictor {
    patch: PatchSpec,
    networks: Vec<Network>,
    outputs: usize,
}

impl Predictor {
    /// With no networks, the outputs are the patches themselves, for training a whole network elsewhere.
    pub fn new(patch: PatchSpec, layers: Vec<Vec<Layer>>) -> Result<Self> {
        require!(layers.len() <= 4, "a stage has {} networks of layers", layers.len());
        let (mut shape, mut networks) = (patch.shape(), Vec::new());
        for layers in layers {
            let network = Network::new(shape, layers)?;
            shape = network.output();
            networks.push(network);
        }
        Ok(Self { patch, networks, outputs: shape.values() })
    }

    /// Returns how many values the last network gives for a patch.
    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// Reads each box's outputs as the offsets of its four edges, and then the logits of this many classes.
    pub fn predict(
        &self,
        image: &Pyramid,
        boxes: &[BBox],
        classes: usize,
        workers: Workers,
    ) -> Result<Vec<Prediction>> {
        require!(classes <= self.outputs - 4, "a head has too few outputs for {classes} classes");
        let batches = workers.map(boxes.chunks(BATCH), |boxes| {
            with_space(|space| {
                let seen = dispatch(Run { predictor: self, patches: Patches::Boxes(image, boxes), space });
                let outputs = space.buffers.values.chunks_exact(self.outputs);
                seen.into_iter()
                    .zip(outputs)
                    .map(|(bbox, outputs)| decode(bbox, &outputs[..4 + classes]))
                    .collect::<Vec<_>>()
            })
        })?;
        Ok(batches.into_iter().flatten().collect())
    }

    /// Fills a row of `out` with the outputs for each augmented patch.
    pub fn extract(
        &self,
        images: &[&Pyramid],
        patches: &[Augmentation],
        out: &mut [i16],
        workers: Workers,
    ) -> Result<()> {
        require!(out.len() == patches.len() * self.outputs, "the output does not have a row for each patch");
        workers.map(patches.chunks(2 * BATCH).zip(out.chunks_mut(2 * BATCH * self.outputs)), |(patches, out)| {
            with_space(|space| {
                dispatch(Run { predictor: self, patches: Patches::Augmented(images, patches), space });
                out.copy_from_slice(&space.buffers.values);
            });
        })?;
        Ok(())
    }
}

fn decode(bbox: BBox, outputs: &[i16]) -> Prediction {
    let real = |output: &i16| f32::from(*output) / (1 << VALUE_BITS) as f32;
    let (sides, mut edges) = ([bbox.width(), bbox.height()], <[f32; 4]>::from(bbox));
    for (index, edge) in edges.iter_mut().enumerate() {
        let (least, most) = if index < 2 { (-MAX_OUTWARDS, MAX_INWARDS) } else { (-MAX_INWARDS, MAX_OUTWARDS) };
        *edge += sides[index % 2] * (real(&outputs[index]) / OFFSET_GAIN).clamp(least, most);
    }
    // The lower limit is far off, so that unlikely boxes stay in order.
    let logits = outputs[4..].iter().map(|output| real(output).clamp(-4.0 * MAX_LOGIT, MAX_LOGIT)).collect();
    Prediction { bbox: edges.into(), logits }
}

#[derive(Default)]
struct Space {
    planes: Planes,
    buffers: Buffers,
}

fn with_space<T>(work: impl FnOnce(&mut Space) -> T) -> T {
    thread_local!(static SPACE: Cell<Space> = Cell::default());
    let mut space = SPACE.take();
    let result = work(&mut space);
    SPACE.set(space);
    result
}

enum Patches<'a> {
    Boxes(&'a Pyramid<'a>, &'a [BBox]),
    Augmented(&'a [&'a Pyramid<'a>], &'a [Augmentation]),
}

struct Run<'a> {
    predictor: &'a Predictor,
    patches: Patches<'a>,
    space: &'a mut Space,
}

impl Kernel for Run<'_> {
    /// It returns the boxes that the patches show.
    type Output = Vec<BBox>;

    #[inline(always)]
    fn run<V: I16Vector>(self) -> Vec<BBox> {
        let (Predictor { patch, networks, .. }, Space { planes, buffers }) = (self.predictor, self.space);
        let mut seen = Vec::new();
        buffers.values.clear();
        match self.patches {
            Patches::Boxes(image, boxes) => {
                for &bbox in boxes {
                    seen.push(patch.cut::<V>(image, bbox, planes, &mut buffers.values));
                }
            }
            Patches::Augmented(images, augmentations) => {
                let mut canvas = Canvas::new(patch.shape().side, patch.shape().side);
                for augmentation in augmentations {
                    patch.render(images, augmentation, &mut canvas, planes, &mut buffers.values);
                }
            }
        }
        let count = buffers.values.len() / patch.shape().values();
        for network in networks {
            network.run::<V>(count, buffers);
        }
        seen
    }
}
