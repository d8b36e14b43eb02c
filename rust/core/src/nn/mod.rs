//! These small convolutional networks run in integers, so that every CPU gives the same answer.

mod head;
mod layer;

pub use head::{HeadShape, HeadTraining, Target};
pub use layer::{Layer, LayerSpec};

use crate::simd::I16Vector;
use crate::{Result, require};

/// Activations are integers in units of 2 to the minus this.
pub const VALUE_BITS: u32 = 8;
/// This many patches run together, and share each read of the weights.
pub const BATCH: usize = 6;
const MAX_LAYERS: usize = 128;
/// The activations of all layers for one patch may be this many, which bounds the memory that a file can ask for.
const MAX_VALUES: usize = 1 << 20;

/// A map of activations is square, and laid out by row, column and channel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MapShape {
    pub side: usize,
    pub channels: usize,
}

impl MapShape {
    pub fn values(self) -> usize {
        self.side * self.side * self.channels
    }
}

/// This memory is kept from one run to the next.
#[derive(Default)]
pub struct Buffers {
    /// The inputs before a run, and the outputs after it, one patch after another.
    pub values: Vec<i16>,
    maps: Vec<Vec<i16>>,
    scratch: layer::Scratch,
}

/// Layers that each read an earlier map. The output joins the maps that no layer reads.
#[derive(Clone)]
pub struct Network {
    layers: Vec<Layer>,
    /// This lists the input's shape, and then that of each layer's map.
    shapes: Vec<MapShape>,
    /// Where each map is stored. A map takes the place of one that is no longer read, so that few leave the cache.
    slots: Vec<usize>,
    outputs: Vec<usize>,
}

impl Network {
    pub fn new(input: MapShape, layers: Vec<Layer>) -> Result<Self> {
        require!((1..=MAX_LAYERS).contains(&layers.len()), "a network has {} layers", layers.len());
        let (mut shapes, mut last_reader) = (vec![input], vec![usize::MAX; layers.len() + 1]);
        for (number, layer) in (1..).zip(&layers) {
            let LayerSpec { source, skip, .. } = layer.spec;
            require!((1..=number).contains(&source) && skip <= number, "a layer reads a map that is not there");
            let shape = layer.shape_after(shapes[number - source])?;
            require!(skip == 0 || shapes[number - skip] == shape, "a layer adds a map of another shape");
            shapes.push(shape);
            last_reader[number - source] = number;
            if skip > 0 {
                last_reader[number - skip] = number;
            }
        }
        require!(shapes.iter().map(|shape| shape.values()).sum::<usize>() <= MAX_VALUES, "its layers are too large");
        let mut slots = vec![0];
        for number in 1..shapes.len() {
            let is_free = |slot: &usize| (0..number).all(|map| slots[map] != *slot || last_reader[map] < number);
            slots.push((0..number).find(is_free).unwrap_or(number));
        }
        let outputs = (1..shapes.len()).filter(|&map| last_reader[map] == usize::MAX).collect();
        Ok(Self { layers, shapes, slots, outputs })
    }

    /// Returns the shape of the output, which the next network can take as its input.
    pub fn output(&self) -> MapShape {
        MapShape { side: 1, channels: self.outputs.iter().map(|&map| self.shapes[map].values()).sum() }
    }

    /// Replaces the inputs of this many patches in `buffers.values` with their outputs.
    #[inline(always)]
    pub(crate) fn run<V: I16Vector>(&self, patches: usize, buffers: &mut Buffers) {
        let Buffers { values, maps, scratch } = buffers;
        maps.resize_with(maps.len().max(self.shapes.len()), Vec::new);
        std::mem::swap(values, &mut maps[0]);
        for (number, layer) in (1..).zip(&self.layers) {
            let (source, mut out) = (number - layer.spec.source, std::mem::take(&mut maps[self.slots[number]]));
            let skipped = (layer.spec.skip > 0).then(|| &maps[self.slots[number - layer.spec.skip]][..]);
            layer.apply::<V::I32>(&maps[self.slots[source]], self.shapes[source], patches, skipped, &mut out, scratch);
            maps[self.slots[number]] = out;
        }
        values.clear();
        for patch in 0..patches {
            for &map in &self.outputs {
                let count = self.shapes[map].values();
                values.extend_from_slice(&maps[self.slots[map]][patch * count..][..count]);
            }
        }
    }
}
