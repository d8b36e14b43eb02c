//! A layer is one convolution, dense or depthwise, with its residual connection and its ReLU.

use super::{BATCH, MapShape};
use crate::simd::{Aligned, I32Vector, MAX_I32_LANES};
use crate::{Result, require};

const MAX_KERNEL: usize = 64;
const MAX_CHANNELS: usize = 8192;

#[derive(Clone, Copy)]
pub struct LayerSpec {
    pub stride: usize,
    /// This many zeros are added on each side of the map.
    pub padding: usize,
    /// A depthwise layer filters each channel alone, so its weights have one input.
    pub is_depthwise: bool,
    /// Weights are in units of 2 to the minus this. A bias has the unit of a weight times an activation.
    pub weight_bits: u32,
    pub has_relu: bool,
    /// The layer reads the map this many layers back.
    pub source: usize,
    /// The map this many layers back is added after the ReLU. Zero adds none.
    pub skip: usize,
}

#[derive(Default)]
pub(super) struct Scratch {
    padded: Vec<i16>,
    /// Where the kernel starts for each position.
    starts: Vec<usize>,
}

#[derive(Clone)]
pub struct Layer {
    pub(super) spec: LayerSpec,
    kernel: usize,
    inputs: usize,
    outputs: usize,
    /// A dense layer has, for each 16 outputs and each pair of inputs under the kernel, those outputs' two weights.
    /// A depthwise layer has its weights as they were given.
    weights: Aligned,
    biases: Vec<i32>,
}

impl Layer {
    /// `shape` is that of the weights: rows, columns, inputs and outputs.
    pub fn new(shape: [usize; 4], weights: &[i16], biases: &[i32], spec: LayerSpec) -> Result<Self> {
        let [kernel, columns, inputs, outputs] = shape;
        require!(
            kernel == columns
                && [kernel, spec.stride].iter().all(|size| (1..=MAX_KERNEL).contains(size))
                && [inputs, outputs].iter().all(|size| (1..=MAX_CHANNELS).contains(size))
                && if spec.is_depthwise { inputs == 1 } else { (kernel * inputs).is_multiple_of(2) }
                && outputs.is_multiple_of(MAX_I32_LANES)
                && weights.len() == shape.iter().product::<usize>()
                && biases.len() == outputs
                && spec.padding <= kernel / 2
                && spec.weight_bits < 31,
            "a layer has the shape {shape:?} and the stride {}",
            spec.stride
        );
        let (mut stored, per_block) = (Aligned::default(), weights.len() / outputs * MAX_I32_LANES);
        stored.grow(weights.len());
        for (input, row) in weights.chunks_exact(outputs).enumerate() {
            for (output, &weight) in row.iter().enumerate() {
                let (block, lane) = (output / MAX_I32_LANES, output % MAX_I32_LANES);
                let paired = block * per_block + (input / 2 * MAX_I32_LANES + lane) * 2 + input % 2;
                stored[if spec.is_depthwise { input * outputs + output } else { paired }] = weight as u16;
            }
        }
        let inputs = if spec.is_depthwise { outputs } else { inputs };
        Ok(Self { spec, kernel, inputs, outputs, weights: stored, biases: biases.to_vec() })
    }

    pub(super) fn shape_after(&self, input: MapShape) -> Result<MapShape> {
        let fits = input.channels == self.inputs && self.kernel <= input.side + 2 * self.spec.padding;
        require!(fits && input.side <= 4 * MAX_KERNEL, "a layer does not fit the one before it");
        Ok(MapShape { side: self.side_after(input.side), channels: self.outputs })
    }

    fn side_after(&self, side: usize) -> usize {
        (side + 2 * self.spec.padding - self.kernel) / self.spec.stride + 1
    }

    /// `shape` must be one that [`Self::shape_after`] accepts.
    #[inline(always)]
    pub(super) fn apply<W: I32Vector>(
        &self,
        from: &[i16],
        shape: MapShape,
        patches: usize,
        skipped: Option<&[i16]>,
        to: &mut Vec<i16>,
        scratch: &mut Scratch,
    ) {
        let (from, after) = (&from[..patches * shape.values()], self.side_after(shape.side));
        let count = patches * after * after * self.outputs;
        to.resize(to.len().max(count + BATCH * self.outputs), 0);
        if self.spec.is_depthwise {
            self.depthwise(from, shape.side, &mut to[..count]);
        } else if self.spec.padding == 0 {
            self.dense::<W>(from, shape.side, after, to, &mut scratch.starts);
        } else {
            let (padding, side) = (self.spec.padding, shape.side + 2 * self.spec.padding);
            scratch.padded.clear();
            scratch.padded.resize(patches * side * side * self.inputs, 0);
            for (number, row) in from.chunks_exact(shape.side * self.inputs).enumerate() {
                let y = number / shape.side * side + number % shape.side + padding;
                scratch.padded[(y * side + padding) * self.inputs..][..row.len()].copy_from_slice(row);
            }
            self.dense::<W>(&scratch.padded, side, after, to, &mut scratch.starts);
        }
        for (value, &earlier) in to[..count].iter_mut().zip(skipped.unwrap_or_default()) {
            *value = value.saturating_add(earlier);
        }
    }

    #[inline(always)]
    fn activation(&self, sum: i32) -> i16 {
        let least = if self.spec.has_relu { 0 } else { i16::MIN.into() };
        (sum >> (self.spec.weight_bits & 31)).min(i16::MAX.into()).max(least) as i16
    }

    #[inline(always)]
    fn depthwise(&self, from: &[i16], side: usize, to: &mut [i16]) {
        const LANES: usize = MAX_I32_LANES;
        let (LayerSpec { stride, padding, .. }, after, blocks) =
            (self.spec, self.side_after(side), self.outputs / LANES);
        let (from, weights) = (from.as_chunks::<LANES>().0, self.weights.as_chunks::<LANES>().0);
        let taps = |at: usize| padding.saturating_sub(at * stride)..self.kernel.min(side + padding - at * stride);
        for (position, to) in to.chunks_exact_mut(self.outputs).enumerate() {
            let (patch, y, x) = (position / (after * after), position / after % after, position % after);
            let outputs = to.as_chunks_mut::<LANES>().0.iter_mut().zip(self.biases.as_chunks::<LANES>().0);
            for (block, (to, &(mut sums))) in outputs.enumerate() {
                for row in taps(y) {
                    for column in taps(x) {
                        let pixel = (patch * side + y * stride + row - padding) * side + x * stride + column - padding;
                        let values = &from[pixel * blocks + block];
                        let weights = &weights[(row * self.kernel + column) * blocks + block];
                        for lane in 0..LANES {
                            let product = i32::from(values[lane]) * i32::from(weights[lane] as i16);
                            sums[lane] = sums[lane].wrapping_add(product);
                        }
                    }
                }
                for lane in 0..LANES {
                    to[lane] = self.activation(sums[lane]);
                }
            }
        }
    }

    /// `from` holds whole maps of this side, with their padding.
    #[inline(always)]
    fn dense<W: I32Vector>(&self, from: &[i16], side: usize, after: usize, to: &mut [i16], starts: &mut Vec<usize>) {
        let (row, stride) = (side * self.inputs, self.spec.stride);
        assert!((after - 1) * stride + self.kernel <= side);
        starts.clear();
        for patch in 0..from.len() / (side * row) {
            for top in (0..after).map(|y| (patch * side + y * stride) * row) {
                starts.extend((0..after).map(|x| top + x * stride * self.inputs));
            }
        }
        // The last few positions go in threes, so that a lone patch does not pay for a whole batch.
        starts.resize(starts.len().next_multiple_of(3), 0);
        let (batches, rest) = starts.as_chunks::<BATCH>();
        let (to, rest_to) = to.split_at_mut(batches.len() * BATCH * self.outputs);
        // SAFETY: from each start, the kernel lies within one of the maps, as the assertion shows.
        unsafe {
            self.dense_at::<W, BATCH>(from, batches, row, to);
            self.dense_at::<W, 3>(from, rest.as_chunks().0, row, rest_to);
        }
    }

    /// # Safety
    /// The kernel must be readable from each start, with `row` values from one of its rows to the next.
    #[inline(always)]
    unsafe fn dense_at<W: I32Vector, const POSITIONS: usize>(
        &self,
        from: &[i16],
        starts: &[[usize; POSITIONS]],
        row: usize,
        to: &mut [i16],
    ) {
        // The outer loop is over the outputs, so that their weights stay in the nearest cache.
        for first in (0..self.outputs).step_by(2 * W::N) {
            for (starts, to) in starts.iter().zip(to.chunks_exact_mut(POSITIONS * self.outputs)) {
                let corners = starts.map(|start| from.as_ptr().wrapping_add(start));
                // SAFETY: the caller promises the same, and the outputs are a multiple of the widest vector.
                unsafe {
                    if first + 2 * W::N <= self.outputs {
                        self.dense_block::<W, POSITIONS, 2>(corners, row, first, to);
                    } else {
                        self.dense_block::<W, POSITIONS, 1>(corners, row, first, to);
                    }
                }
            }
        }
    }

    /// Works out `VECTORS` of outputs from the output `first` on, with their sums in registers.
    ///
    /// # Safety
    /// The kernel must be readable from each corner, and the layer must have those outputs.
    #[inline(always)]
    unsafe fn dense_block<W: I32Vector, const POSITIONS: usize, const VECTORS: usize>(
        &self,
        corners: [*const i16; POSITIONS],
        row: usize,
        first: usize,
        to: &mut [i16],
    ) {
        let (pairs, mut weights) = (self.kernel * self.inputs / 2, [self.weights.as_ptr().cast::<i32>(); VECTORS]);
        let mut sums = [[W::splat(0); VECTORS]; POSITIONS];
        for (vector, weights) in weights.iter_mut().enumerate() {
            let output = first + vector * W::N;
            let lane = output % MAX_I32_LANES;
            *weights = weights.wrapping_add((output - lane) * self.kernel * pairs + lane);
            for sums in &mut sums {
                sums[vector] = W::load(&self.biases[output..]);
            }
        }
        for y in 0..self.kernel {
            for pair in 0..pairs {
                for (sums, corner) in sums.iter_mut().zip(corners) {
                    // SAFETY: the caller promises that the kernel is readable.
                    let values = W::splat(unsafe { corner.add(y * row + 2 * pair).cast::<i32>().read_unaligned() });
                    for (sum, weights) in sums.iter_mut().zip(weights) {
                        // SAFETY: `new` stored the weights of every pair for every output.
                        let weights = unsafe { W::read(weights.add((y * pairs + pair) * MAX_I32_LANES)) };
                        *sum = sum.add(values.dot_pairs(weights));
                    }
                }
            }
        }
        for (position, sums) in sums.into_iter().enumerate() {
            let mut lanes = [0; 2 * MAX_I32_LANES];
            for (vector, sum) in sums.into_iter().enumerate() {
                sum.store(&mut lanes[vector * W::N..]);
            }
            let mut values = [0; 2 * MAX_I32_LANES];
            for lane in 0..VECTORS * W::N {
                values[lane] = self.activation(lanes[lane]);
            }
            to[position * self.outputs + first..][..VECTORS * W::N].copy_from_slice(&values[..VECTORS * W::N]);
        }
    }
}
