//! A small convolutional network in whole numbers, so that every CPU gives the same answer.

use crate::simd::{Aligned, I16Vector, I32Vector, MAX_I32_LANES};
use crate::{Result, require};

/// Values and weights are whole numbers of 2 to the minus these. A bias has the unit of their product.
pub const VALUE_BITS: u32 = 8;
pub const WEIGHT_BITS: u32 = 12;
/// Places whose sums stay in registers together. A batch of as many patches shares the last layers' weights.
pub const BATCH: usize = 6;
const MAX_CHANNELS: usize = 512;
const MAX_LAYERS: usize = 16;

#[derive(Default)]
pub struct Buffers {
    /// The patches, and then each layer's outputs.
    pub values: Vec<i16>,
    spare: Vec<i16>,
    /// Where the kernel starts for each place.
    starts: Vec<usize>,
}

/// A convolution without padding. Values are laid out as patch, row, column, channel.
#[derive(Clone)]
pub struct Layer {
    kernel: usize,
    stride: usize,
    inputs: usize,
    outputs: usize,
    /// Each pair of inputs under the kernel has two adjacent weights for each output.
    weights: Aligned,
    biases: Vec<i32>,
}

impl Layer {
    /// `shape` is the weights': rows, columns, inputs and outputs.
    pub fn new(shape: [usize; 4], weights: &[i16], biases: &[i32], stride: usize) -> Result<Self> {
        let [kernel, columns, inputs, outputs] = shape;
        require!(
            kernel == columns
                && [kernel, stride, inputs, outputs].iter().all(|size| (1..=MAX_CHANNELS).contains(size))
                && (kernel * inputs).is_multiple_of(2)
                && outputs.is_multiple_of(MAX_I32_LANES)
                && weights.len() == shape.iter().product::<usize>()
                && biases.len() == outputs,
            "a layer has the shape {shape:?} and the stride {stride}"
        );
        let mut paired = Aligned::default();
        paired.grow(weights.len());
        for (index, &weight) in weights.iter().enumerate() {
            let (input, output) = (index / outputs, index % outputs);
            paired[(input / 2 * outputs + output) * 2 + input % 2] = weight as u16;
        }
        Ok(Self { kernel, stride, inputs, outputs, weights: paired, biases: biases.to_vec() })
    }

    fn side_after(&self, side: usize) -> usize {
        (side - self.kernel) / self.stride + 1
    }

    /// Outputs below `least` are raised to it. Returns the new side.
    #[inline(always)]
    fn apply<W: I32Vector>(&self, buffers: &mut Buffers, patches: usize, side: usize, least: i32) -> usize {
        let Buffers { values: from, spare: to, starts } = buffers;
        let (after, row) = (self.side_after(side), side * self.inputs);
        assert!(self.kernel <= side && patches <= from.len() / (side * row));
        to.resize(to.len().max((patches * after * after + 1) * self.outputs), 0);
        starts.clear();
        for top in (0..patches).flat_map(|patch| (0..after).map(move |y| (patch * side + y * self.stride) * row)) {
            starts.extend((0..after).map(|x| top + x * self.stride * self.inputs));
        }
        // The last few go in pairs, so that a lone patch does not pay for a whole batch.
        starts.resize(starts.len().next_multiple_of(2), 0);
        let (batches, rest) = starts.as_chunks::<BATCH>();
        let (to, rest_to) = to.split_at_mut(batches.len() * BATCH * self.outputs);
        // SAFETY: the kernel lies within its patch from each start.
        unsafe {
            self.convolve_all::<W, BATCH>(from, batches, row, least, to);
            self.convolve_all::<W, 2>(from, rest.as_chunks().0, row, least, rest_to);
        }
        after
    }

    /// # Safety
    /// The kernel must be readable from each start, with `row` values from one of its rows to the next.
    #[inline(always)]
    unsafe fn convolve_all<W: I32Vector, const PLACES: usize>(
        &self,
        from: &[i16],
        starts: &[[usize; PLACES]],
        row: usize,
        least: i32,
        to: &mut [i16],
    ) {
        for (starts, to) in starts.iter().zip(to.chunks_exact_mut(PLACES * self.outputs)) {
            let corners = starts.map(|start| from.as_ptr().wrapping_add(start));
            // SAFETY: the caller makes the kernel readable from each start, and the outputs are whole steps.
            unsafe {
                if self.outputs.is_multiple_of(2 * W::N) {
                    self.convolve::<W, PLACES, 2>(corners, row, least, to);
                } else {
                    self.convolve::<W, PLACES, 1>(corners, row, least, to);
                }
            }
        }
    }

    /// Works out `VECTORS` of outputs at a time.
    ///
    /// # Safety
    /// The kernel must be readable from each corner, and the outputs must be a multiple of `VECTORS` vectors.
    #[inline(always)]
    unsafe fn convolve<W: I32Vector, const PLACES: usize, const VECTORS: usize>(
        &self,
        corners: [*const i16; PLACES],
        row: usize,
        least: i32,
        to: &mut [i16],
    ) {
        for first in (0..self.outputs).step_by(VECTORS * W::N) {
            let mut sums = [[W::splat(0); VECTORS]; PLACES];
            let mut weights = self.weights[2 * first..].as_ptr().cast::<i32>();
            for y in 0..self.kernel {
                for pair in 0..self.kernel * self.inputs / 2 {
                    for (sums, corner) in sums.iter_mut().zip(corners) {
                        // SAFETY: the pair lies under the kernel, which the caller makes readable.
                        let pair = W::splat(unsafe { corner.add(y * row + 2 * pair).cast::<i32>().read_unaligned() });
                        for (vector, sum) in sums.iter_mut().enumerate() {
                            // SAFETY: `new` checked that each pair has weights for every output.
                            *sum = sum.add(pair.dot_pairs(unsafe { W::read(weights.add(vector * W::N)) }));
                        }
                    }
                    weights = weights.wrapping_add(self.outputs);
                }
            }
            for (to, sums) in to.chunks_exact_mut(self.outputs).zip(sums) {
                for (vector, sum) in sums.into_iter().enumerate() {
                    let (output, mut lanes) = (first + vector * W::N, [0; MAX_I32_LANES]);
                    sum.add(W::load(&self.biases[output..])).store(&mut lanes);
                    let mut values = [0; MAX_I32_LANES];
                    for i in 0..W::N {
                        values[i] = (lanes[i] >> WEIGHT_BITS).min(i16::MAX.into()).max(least) as i16;
                    }
                    to[output..][..W::N].copy_from_slice(&values[..W::N]);
                }
            }
        }
    }
}

/// Layers with a rectifier between them, which narrow a square grey patch down to one place.
#[derive(Clone)]
pub struct Network {
    layers: Vec<Layer>,
    side: usize,
}

impl Network {
    pub fn new(layers: Vec<Layer>, side: usize) -> Result<Self> {
        require!((1..=MAX_LAYERS).contains(&layers.len()), "a network has {} layers", layers.len());
        require!(side <= MAX_CHANNELS, "a patch has {side} pixels a side");
        let (mut across, mut channels) = (side, 1);
        for layer in &layers {
            require!(layer.inputs == channels && layer.kernel <= across, "a layer does not fit the one before it");
            (across, channels) = (layer.side_after(across), layer.outputs);
        }
        require!(across == 1, "the last layer has {across}×{across} places");
        Ok(Self { layers, side })
    }

    /// Returns each patch's outputs.
    #[inline(always)]
    pub(crate) fn run<'a, V: I16Vector>(
        &self,
        patches: usize,
        buffers: &'a mut Buffers,
    ) -> impl Iterator<Item = &'a [i16]> {
        let mut side = self.side;
        for (number, layer) in (1..).zip(&self.layers) {
            let least = if number < self.layers.len() { 0 } else { i16::MIN.into() };
            side = layer.apply::<V::I32>(buffers, patches, side, least);
            std::mem::swap(&mut buffers.values, &mut buffers.spare);
        }
        buffers.values.chunks(self.layers[self.layers.len() - 1].outputs).take(patches)
    }
}
