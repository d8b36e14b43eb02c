//! Fits a linear SVM with the hinge loss, by dual coordinate descent with shrinking (Hsieh and others, 2008).
//!
//! LIBLINEAR does the same, but copies each value into 16 bytes, which for small cells is several gigabytes.

use crate::random::hash;
use crate::simd::{I16Vector, Kernel, dispatch};
use crate::workers::Workers;
use crate::{Result, require};

const MAX_PASSES: usize = 2000;
/// Dropped samples come back after this many passes at the latest, in case they were dropped too soon.
const SHRUNK_PASSES: usize = 50;
/// Sums are kept in this many parts on every CPU, which makes them the same.
const PARTS: usize = 32;

pub struct Problem<'a> {
    /// There is one row for each sample.
    pub samples: &'a [u16],
    /// This is subtracted from each sample. It makes the samples less alike, which the descent needs to be quick.
    pub centre: &'a [f32],
    /// The value of a further, constant feature, whose weight is the bias.
    pub constant: f32,
    /// Each sample's cost of a mistake, which is negative for the negative class and zero for a row that is not in use.
    pub costs: &'a [f32],
    /// The descent ends when no sample is further than this from its condition of optimality.
    pub tolerance: f32,
}

impl Problem<'_> {
    /// Returns the weights and the bias for centred samples. `duals` has each sample's multiplier, from zero or an
    /// earlier fit.
    pub fn solve(&self, duals: &mut [f32], workers: Workers) -> Result<(Vec<f32>, f32)> {
        let (count, len) = (self.costs.len(), self.centre.len());
        require!(
            duals.len() == count && self.samples.len() == count * len,
            "the samples, costs and duals differ in number"
        );
        let mut descent = Descent { problem: self, duals, weights: vec![0.0; len], bias: 0.0, norms: vec![0.0; count] };
        let all: Vec<usize> = (0..count).filter(|&sample| self.costs[sample] != 0.0).collect();
        dispatch(Start { descent: &mut descent, samples: &all });
        // The passes depend on each other, so they are the items of one thread, which looks out for Ctrl-C between
        // them.
        let state = std::sync::Mutex::new(descent);
        workers.at_most(1).share(MAX_PASSES, |passes| {
            let Ok(mut descent) = state.lock() else { return };
            let (mut active, mut slack) = (all.clone(), f32::INFINITY);
            for pass in passes {
                let is_whole = active.len() == all.len();
                active.sort_by_cached_key(|&sample| hash(&[pass as u64, sample as u64]));
                slack = dispatch(Pass { descent: &mut descent, active: &mut active, slack });
                if slack <= self.tolerance && is_whole {
                    break;
                } else if slack <= self.tolerance || (pass + 1) % SHRUNK_PASSES == 0 {
                    active.clone_from(&all);
                }
            }
        })?;
        let descent = state.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner);
        Ok((descent.weights, descent.bias))
    }

    #[inline(always)]
    fn row(&self, sample: usize) -> &[u16] {
        &self.samples[sample * self.centre.len()..][..self.centre.len()]
    }
}

struct Descent<'a> {
    problem: &'a Problem<'a>,
    duals: &'a mut [f32],
    weights: Vec<f32>,
    bias: f32,
    /// These are the samples' squared lengths.
    norms: Vec<f32>,
}

impl Descent<'_> {
    /// Returns the sum over a sample's centred values of `term(value, weight)`.
    #[inline(always)]
    fn sum(&self, sample: usize, term: impl Fn(f32, f32) -> f32) -> f32 {
        let (values, last_values) = self.problem.row(sample).as_chunks::<PARTS>();
        let ((centres, last_centres), (weights, last_weights)) =
            (self.problem.centre.as_chunks::<PARTS>(), self.weights.as_chunks::<PARTS>());
        let mut sums = [0.0; PARTS];
        for ((values, centres), weights) in values.iter().zip(centres).zip(weights) {
            for i in 0..PARTS {
                sums[i] += term(f32::from(values[i]) - centres[i], weights[i]);
            }
        }
        let mut total = std::hint::black_box(sums).iter().sum();
        for ((&value, centre), &weight) in last_values.iter().zip(last_centres).zip(last_weights) {
            total += term(f32::from(value) - centre, weight);
        }
        total
    }

    #[inline(always)]
    fn add(&mut self, sample: usize, times: f32) {
        for ((weight, &value), centre) in self.weights.iter_mut().zip(self.problem.row(sample)).zip(self.problem.centre)
        {
            *weight += times * (f32::from(value) - centre);
        }
        self.bias += times * self.problem.constant.powi(2);
    }
}

struct Start<'a, 'b> {
    descent: &'a mut Descent<'b>,
    samples: &'a [usize],
}

impl Kernel for Start<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<V: I16Vector>(self) {
        let descent = self.descent;
        for &sample in self.samples {
            let cost = descent.problem.costs[sample];
            descent.norms[sample] = descent.sum(sample, |value, _| value * value) + descent.problem.constant.powi(2);
            descent.duals[sample] = descent.duals[sample].max(0.0).min(cost.abs());
            if descent.duals[sample] > 0.0 {
                descent.add(sample, descent.duals[sample].copysign(cost));
            }
        }
    }
}

/// Optimises each active sample's multiplier once, and drops those that are more than `slack` beyond a bound.
/// Returns the largest violation.
struct Pass<'a, 'b> {
    descent: &'a mut Descent<'b>,
    active: &'a mut Vec<usize>,
    slack: f32,
}

impl Kernel for Pass<'_, '_> {
    type Output = f32;

    #[inline(always)]
    fn run<V: I16Vector>(self) -> f32 {
        let (descent, mut worst) = (self.descent, 0f32);
        for sample in std::mem::take(self.active) {
            let (cost, dual) = (descent.problem.costs[sample], descent.duals[sample]);
            let gradient = cost.signum() * (descent.sum(sample, |value, weight| value * weight) + descent.bias) - 1.0;
            let is_at_bound = if gradient > 0.0 { dual == 0.0 } else { dual == cost.abs() };
            if !is_at_bound {
                worst = worst.max(gradient.abs());
                descent.duals[sample] = (dual - gradient / descent.norms[sample]).max(0.0).min(cost.abs());
                descent.add(sample, (descent.duals[sample] - dual) * cost.signum());
            }
            if !is_at_bound || gradient.abs() <= self.slack {
                self.active.push(sample);
            }
        }
        worst
    }
}
