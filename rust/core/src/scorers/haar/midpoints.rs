//! The fitness of weak classifiers whose threshold lies midway between the two classes' mean outputs.

use super::bank::{BLOCK, WindowBank};
use super::feature::{HaarFeature, Placed};
use crate::simd::{I16Vector, I32Vector, Kernel, MAX_I32_LANES, dispatch};
use crate::workers::{Items, Workers};
use crate::{Result, require};

/// Weights are whole numbers that sum to about this, so that no order of adding them matters.
const WHOLE: f64 = (1 << 29) as f64;
/// A thread is worth waking for this many features on one block each.
const WORK_PER_THREAD: usize = 4096;

/// Holds one round's weights on a bank.
pub struct Midpoints {
    /// The weights are positive for objects and negative for the background.
    weights: Vec<i32>,
    totals: [i64; 2],
    /// Each class has a mean integral image. Features are linear, so their output on it is their mean output.
    means: [Vec<f64>; 2],
}

pub struct MidpointFit {
    /// The share of the weight that the weak classifier gets wrong.
    pub error: f64,
    pub threshold: f32,
    /// Whether the objects' mean output is the higher.
    pub positives_above: bool,
}

impl Midpoints {
    /// `weights` are positive for objects and negative for the background.
    pub fn new(bank: &WindowBank, weights: &[f32]) -> Result<Self> {
        bank.check_weights(weights)?;
        require!(!bank.spec.normalised, "midpoints are for windows that are not normalised");
        let unit = WHOLE / weights.iter().map(|weight| f64::from(weight.abs())).sum::<f64>();
        // Weights are rounded up, so that only a weak classifier without any error is perfect.
        let whole = |weight: &f32| (f64::from(weight.abs()) * unit).ceil().copysign((*weight).into()) as i32;
        let mut weights: Vec<_> = weights.iter().map(whole).collect();
        weights.resize(weights.len().next_multiple_of(BLOCK), 0);
        let totals = [1, -1].map(|sign| weights.iter().map(|&weight| i64::from((sign * weight).max(0))).sum());
        let means = [(1, totals[0]), (-1, totals[1])].map(|(sign, total)| {
            let sums = dispatch(WeightedSum { bank, weights: &weights, sign });
            sums.into_iter().map(|sum| sum as f64 / total as f64).collect()
        });
        Ok(Self { weights, totals, means })
    }

    /// Fits a weak classifier to each run of `per_classifier` features. The bank is the one that the weights were given
    /// for.
    pub fn evaluate(
        &self,
        bank: &WindowBank,
        population: &[HaarFeature],
        per_classifier: usize,
        workers: Workers,
    ) -> Result<Vec<MidpointFit>> {
        let (corners, windows) = (bank.spec.corners(), bank.norms().len().next_multiple_of(BLOCK));
        require!((self.means[0].len(), self.weights.len()) == (corners, windows), "the weights belong to another bank");
        require!(per_classifier > 0, "a detector has no features");
        let (placed, blocks) = (bank.place(population), self.weights.len() / BLOCK);
        let unscored = population.chunks(per_classifier).map(|features| {
            let output = |mean: &[f64]| features.iter().map(|one| one.on(mean, bank.spec.width + 1)).sum::<f64>();
            let (objects, background) = (output(&self.means[0]), output(&self.means[1]));
            MidpointFit {
                error: 0.0,
                threshold: ((objects + background) / 2.0) as f32,
                positives_above: objects >= background,
            }
        });
        let mut fits: Vec<_> = unscored.collect();
        let parts = workers.at_most(blocks * placed.len() / WORK_PER_THREAD).share(blocks, |blocks| {
            dispatch(WeightBelow { bank, weights: &self.weights, placed: &placed, per_classifier, fits: &fits, blocks })
        })?;
        let [objects, background] = self.totals;
        for (index, fit) in fits.iter_mut().enumerate() {
            let below: i64 = parts.iter().flat_map(|part| part[index]).map(i64::from).sum();
            let wrong = if fit.positives_above { background + below } else { objects - below };
            fit.error = wrong as f64 / (objects + background) as f64;
        }
        Ok(fits)
    }
}

struct WeightedSum<'a> {
    bank: &'a WindowBank,
    weights: &'a [i32],
    sign: i32,
}

impl Kernel for WeightedSum<'_> {
    type Output = Vec<u64>;

    #[inline(always)]
    fn run<V: I16Vector>(self) -> Vec<u64> {
        let mut sums = vec![0; self.bank.spec.corners()];
        for (block, weights) in self.weights.as_chunks::<BLOCK>().0.iter().enumerate() {
            let weights = weights.map(|weight| (self.sign * weight).max(0) as u32);
            if weights == [0; BLOCK] {
                continue;
            }
            for (sum, entries) in sums.iter_mut().zip(self.bank.block(block).as_chunks::<BLOCK>().0) {
                for (&entry, &weight) in entries.iter().zip(&weights) {
                    *sum += u64::from(entry as u32) * u64::from(weight);
                }
            }
        }
        sums
    }
}

/// Returns, for each weak classifier, lanes that add up to the signed weight of the windows below its threshold.
struct WeightBelow<'a, 'b> {
    bank: &'a WindowBank,
    weights: &'a [i32],
    placed: &'a [Placed],
    per_classifier: usize,
    fits: &'a [MidpointFit],
    blocks: Items<'b>,
}

impl Kernel for WeightBelow<'_, '_> {
    type Output = Vec<[i32; MAX_I32_LANES]>;

    #[inline(always)]
    fn run<V: I16Vector>(self) -> Self::Output {
        let (mut totals, mut outputs) = (vec![[0; MAX_I32_LANES]; self.fits.len()], [0; BLOCK]);
        for block in self.blocks {
            let weights = &self.weights[block * BLOCK..][..BLOCK];
            for ((features, fit), total) in self.placed.chunks(self.per_classifier).zip(self.fits).zip(&mut totals) {
                // SAFETY: `evaluate` had this bank place the features.
                unsafe { self.bank.respond::<V::I32>(features, block, &mut outputs) };
                let (mut sum, threshold) = (V::I32::load(total), V::I32::splat_float(fit.threshold));
                for (outputs, weights) in outputs.chunks_exact(V::I32::N).zip(weights.chunks_exact(V::I32::N)) {
                    sum = sum.add_where(V::I32::load(outputs).less_float(threshold), V::I32::load(weights));
                }
                sum.store(total);
            }
        }
        totals
    }
}
