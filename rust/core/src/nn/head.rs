//! Gradient steps for a head: a perceptron with one hidden layer that reads a trunk's features.
//!
//! Every sum has a fixed order and no operation is fused, so each back end takes exactly the same steps.

use crate::random::hash;
use crate::simd::{I16Vector, I32Vector, Kernel, MAX_I32_LANES, dispatch};
use crate::{Result, require};

/// Rows of a matrix product whose sums stay in registers together.
const ROWS: usize = 4;
/// These are Adam's decay rates for the mean and the mean square of the gradient.
const DECAYS: [f32; 2] = [0.9, 0.99];
/// Dropout reads each sample's mask from a random place in a table with this many places.
const MASKS: usize = 4096;
/// The L1 loss of an offset turns quadratic within this distance of its target, so that training can settle.
const SMOOTH_L1: f32 = 0.1;

#[derive(Clone, Copy)]
pub struct HeadShape {
    inputs: usize,
    hidden: usize,
    /// These are four offsets, a logit for each class, and unused outputs up to a whole vector.
    outputs: usize,
    classes: usize,
}

impl HeadShape {
    pub fn new(inputs: usize, hidden: usize, classes: usize) -> Self {
        Self {
            inputs,
            hidden,
            outputs: classes.min(1 << 20).saturating_add(4).next_multiple_of(MAX_I32_LANES),
            classes,
        }
    }
}

/// What the head should say of one sample.
#[derive(Clone, Copy)]
pub struct Target {
    pub class: usize,
    /// That class has this probability. Every other class has 0.
    pub probability: f32,
    pub offsets: [f32; 4],
    /// The offsets' loss is multiplied by this.
    pub box_weight: f32,
}

/// Holds the state of AdamW. Each layer's weights have a row for each input and `ROWS` more, of which the first is the
/// biases.
pub struct HeadTraining {
    shape: HeadShape,
    /// An input is its feature less the mean, times the scale.
    means: Vec<f32>,
    scales: Vec<f32>,
    masks: Vec<f32>,
    weight_decay: f32,
    weights: Vec<f32>,
    moments: [Vec<f32>; 2],
    /// Each decay rate to the power of the steps that were taken.
    decayed: [f32; 2],
    draws: u64,
}

impl HeadTraining {
    pub fn new(
        shape: HeadShape,
        [means, scales]: [Vec<f32>; 2],
        dropout: f32,
        weight_decay: f32,
        seed: u64,
    ) -> Result<Self> {
        let HeadShape { inputs, hidden, outputs, .. } = shape;
        require!(
            [inputs, hidden, outputs].iter().all(|size| (1..=8192).contains(size) && size % MAX_I32_LANES == 0)
                && [means.len(), scales.len()] == [inputs; 2]
                && (0.0..1.0).contains(&dropout),
            "a head cannot have this shape"
        );
        let uniform = |stream: u64, index: usize| crate::random::uniform(&[seed, stream, index as u64]) as f32;
        let mask = |index| if uniform(0, index) < dropout { 0.0 } else { 1.0 / (1.0 - dropout) };
        let layer = |stream: u64, rows: usize, columns: usize| {
            let random =
                (0..rows * columns).map(move |index| (2.0 * uniform(stream, index) - 1.0) / (rows as f32).sqrt());
            random.chain(std::iter::repeat_n(0.0, ROWS * columns))
        };
        let weights: Vec<_> = layer(1, inputs, hidden).chain(layer(2, hidden, outputs)).collect();
        let (masks, moments) = ((0..MASKS + inputs).map(mask).collect(), [0; 2].map(|_| vec![0.0; weights.len()]));
        Ok(Self { shape, means, scales, masks, weight_decay, weights, moments, decayed: [1.0; 2], draws: seed })
    }

    /// Returns each layer's weights by input and output, with the biases as a last row, and its number of outputs.
    pub fn weights(&self) -> [(&[f32], usize); 2] {
        let HeadShape { inputs, hidden, outputs, .. } = self.shape;
        let (first, second) = self.weights.split_at((inputs + ROWS) * hidden);
        [(&first[..(inputs + 1) * hidden], hidden), (&second[..(hidden + 1) * outputs], outputs)]
    }

    /// Takes a step for each learning rate, on the next equal share of `samples`, which index the features and targets.
    /// Returns the share of the samples that the head got wrong.
    pub fn train(
        &mut self,
        features: &[i16],
        targets: &[Target],
        samples: &[usize],
        learning_rates: &[f32],
    ) -> Result<f32> {
        let HeadShape { inputs, hidden, outputs, .. } = self.shape;
        let batch = samples.len() / learning_rates.len().max(1);
        require!(
            features.len() == targets.len() * inputs && samples.iter().all(|&sample| sample < targets.len()),
            "the samples do not match the features"
        );
        require!(batch > 0 && batch.is_multiple_of(MAX_I32_LANES), "a batch has {batch} samples");
        let zeros = |count: usize| vec![0.0; count];
        let mut arrays = Arrays {
            inputs: zeros(batch * (inputs + ROWS)),
            sums: zeros(batch * hidden),
            hidden: zeros(batch * (hidden + ROWS)),
            outputs: zeros(batch * outputs),
            transposed: zeros(outputs * hidden),
            gradient: zeros(ROWS * hidden.max(outputs)),
        };
        let mut error = 0.0;
        for (samples, &rate) in samples.chunks_exact(batch).zip(learning_rates) {
            error += dispatch(Step { head: self, arrays: &mut arrays, features, targets, samples, rate });
        }
        Ok(error / learning_rates.len() as f32)
    }
}

/// Holds one batch's activations, which the backward pass replaces with their gradients.
struct Arrays {
    inputs: Vec<f32>,
    sums: Vec<f32>,
    hidden: Vec<f32>,
    outputs: Vec<f32>,
    transposed: Vec<f32>,
    gradient: Vec<f32>,
}

struct Step<'a> {
    head: &'a mut HeadTraining,
    arrays: &'a mut Arrays,
    features: &'a [i16],
    targets: &'a [Target],
    samples: &'a [usize],
    rate: f32,
}

impl Kernel for Step<'_> {
    /// The share of the batch that the head gets wrong.
    type Output = f32;

    #[inline(always)]
    fn run<V: I16Vector>(self) -> f32 {
        let Self { head, arrays, features, targets, samples, rate } = self;
        let HeadShape { inputs, hidden, outputs, classes } = head.shape;
        let (input_rows, hidden_rows) = (inputs + ROWS, hidden + ROWS);
        for (&sample, row) in samples.iter().zip(arrays.inputs.chunks_exact_mut(input_rows)) {
            head.draws = hash(&[head.draws]);
            let (own, mask) =
                (&features[sample * inputs..][..inputs], &head.masks[(head.draws % MASKS as u64) as usize..]);
            let terms = head.means.iter().zip(&head.scales).zip(own.iter().zip(mask));
            for (input, ((mean, scale), (&feature, mask))) in row.iter_mut().zip(terms) {
                *input = (f32::from(feature) - mean) * scale * mask;
            }
            row[inputs] = 1.0;
        }

        let (first, second) = head.weights.split_at(input_rows * hidden);
        multiply::<V::I32>(&arrays.inputs, [input_rows, 1], first, hidden, &mut arrays.sums);
        for (sums, row) in arrays.sums.chunks_exact(hidden).zip(arrays.hidden.chunks_exact_mut(hidden_rows)) {
            for (value, sum) in row.iter_mut().zip(sums) {
                *value = sum.max(0.0);
            }
            row[hidden] = 1.0;
        }
        multiply::<V::I32>(&arrays.hidden, [hidden_rows, 1], second, outputs, &mut arrays.outputs);

        let rows = samples.iter().zip(arrays.outputs.chunks_exact_mut(outputs));
        let wrong: usize = rows.map(|(&sample, row)| usize::from(differentiate(row, &targets[sample], classes))).sum();
        for (index, weight) in arrays.transposed.iter_mut().enumerate() {
            *weight = second[index % hidden * outputs + index / hidden];
        }
        multiply::<V::I32>(&arrays.outputs, [outputs, 1], &arrays.transposed, hidden, &mut arrays.sums);
        for (sums, row) in arrays.sums.chunks_exact_mut(hidden).zip(arrays.hidden.chunks_exact(hidden_rows)) {
            for (gradient, &value) in sums.iter_mut().zip(row) {
                *gradient = if value > 0.0 { *gradient } else { 0.0 };
            }
        }

        head.decayed = [head.decayed[0] * DECAYS[0], head.decayed[1] * DECAYS[1]];
        let (step, kept) =
            (rate * (1.0 - head.decayed[1]).sqrt() / (1.0 - head.decayed[0]), 1.0 - rate * head.weight_decay);
        let layers = [
            (&arrays.inputs, input_rows, &arrays.sums, hidden),
            (&arrays.hidden, hidden_rows, &arrays.outputs, outputs),
        ];
        let ([means, squares], mut start) = (&mut head.moments, 0);
        for (activations, rows, gradients, columns) in layers {
            for row in (0..rows).step_by(ROWS) {
                let (gradient, own) = (&mut arrays.gradient[..ROWS * columns], start..start + ROWS * columns);
                multiply::<V::I32>(&activations[row..], [1, rows], gradients, columns, gradient);
                let moments = means[own.clone()].iter_mut().zip(&mut squares[own.clone()]);
                for ((weight, &gradient), (mean, square)) in head.weights[own].iter_mut().zip(&*gradient).zip(moments) {
                    // The small terms keep the moments of dead units from becoming subnormal, which is slow.
                    *mean += (1.0 - DECAYS[0]) * (gradient + 1e-20 - *mean);
                    *square += (1.0 - DECAYS[1]) * (gradient * gradient + 1e-12 - *square);
                    *weight = *weight * kept - step * *mean / square.sqrt();
                }
                start += ROWS * columns;
            }
        }
        wrong as f32 / samples.len() as f32
    }
}

/// Replaces a sample's outputs with the gradient of its smooth L1 and cross-entropy losses. Says if a class was wrong.
#[inline(always)]
fn differentiate(outputs: &mut [f32], target: &Target, classes: usize) -> bool {
    let (offsets, logits) = outputs.split_at_mut(4);
    for (offset, wanted) in offsets.iter_mut().zip(target.offsets) {
        *offset = target.box_weight * ((*offset - wanted) / SMOOTH_L1).clamp(-1.0, 1.0);
    }
    let mut is_wrong = false;
    for (class, logit) in logits[..classes].iter_mut().enumerate() {
        let wanted = if class == target.class { target.probability } else { 0.0 };
        // Rounding from double precision hides the last bit in which platforms differ.
        *logit = (1.0 / (1.0 + f64::from(-logit.max(-30.0)).exp())) as f32 - wanted;
        is_wrong |= logit.abs() > 0.5;
    }
    logits[classes..].fill(0.0);
    is_wrong
}

/// Fills `out` with the matrix product of `left` and `right`. The strides lead to the next row and column of `left`.
/// `right` and `out` have `columns` columns, which are a multiple of the widest vector.
#[inline(always)]
fn multiply<W: I32Vector>(left: &[f32], strides: [usize; 2], right: &[f32], columns: usize, out: &mut [f32]) {
    for (block, out) in out.chunks_exact_mut(ROWS * columns).enumerate() {
        let left = &left[block * ROWS * strides[0]..];
        for first in (0..columns).step_by(2 * W::N) {
            if first + 2 * W::N <= columns {
                multiply_block::<W, 2>(left, strides, &right[first..], columns, &mut out[first..]);
            } else {
                multiply_block::<W, 1>(left, strides, &right[first..], columns, &mut out[first..]);
            }
        }
    }
}

#[inline(always)]
fn multiply_block<W: I32Vector, const VECTORS: usize>(
    left: &[f32],
    [down, across]: [usize; 2],
    right: &[f32],
    columns: usize,
    out: &mut [f32],
) {
    let (depth, mut sums) = (right.len().div_ceil(columns), [[W::splat(0); VECTORS]; ROWS]);
    assert!((ROWS - 1) * down + (depth - 1) * across < left.len());
    assert!(
        (depth - 1) * columns + VECTORS * W::N <= right.len() && (ROWS - 1) * columns + VECTORS * W::N <= out.len()
    );
    for inner in 0..depth {
        for (row, sums) in sums.iter_mut().enumerate() {
            // SAFETY: the first assertion covers the last row and column.
            let factor = W::splat_float(unsafe { *left.get_unchecked(row * down + inner * across) });
            for (vector, sum) in sums.iter_mut().enumerate() {
                // SAFETY: the second assertion covers the last vector of the last row.
                let values = unsafe { W::read(right.as_ptr().add(inner * columns + vector * W::N).cast()) };
                *sum = sum.add_float(factor.mul_float(values));
            }
        }
    }
    for (row, sums) in sums.into_iter().enumerate() {
        for (vector, sum) in sums.into_iter().enumerate() {
            // SAFETY: the second assertion covers the last vector of the last row.
            unsafe { sum.write(out.as_mut_ptr().add(row * columns + vector * W::N).cast()) };
        }
    }
}
