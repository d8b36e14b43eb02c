//! The fitness of detectors whose threshold lies midway between the two classes' mean outputs.

use super::bank::{BLOCK, Bank};
use super::feature::{Feature, Placed};
use crate::simd::{Kernel, Lanes, MAX_WORDS, Words, dispatch};
use crate::workers::{Items, Workers};
use crate::{Result, require};

/// Weights are whole numbers that sum to about this, so that no order of adding them matters.
const WHOLE: f64 = (1 << 29) as f64;
/// A thread is worth waking for this many features on one block each.
const WORK_PER_THREAD: usize = 4096;

/// One round's weights on a bank.
pub struct Midpoints {
    /// Positive for objects and negative for the background.
    weights: Vec<i32>,
    totals: [i64; 2],
    /// Each class's mean integral image. Features are linear, so their output on it is their mean output.
    means: [Vec<f64>; 2],
}

pub struct Verdict {
    /// The share of the weight that the detector gets wrong.
    pub mistakes: f64,
    pub threshold: f32,
    /// Whether the objects' mean output is the higher.
    pub objects_above: bool,
}

impl Midpoints {
    /// `weights` are positive for objects and negative for the background.
    pub fn new(bank: &Bank, weights: &[f32]) -> Result<Self> {
        bank.check_weights(weights)?;
        require!(!bank.frame.normalised, "midpoints are for windows that are not normalised");
        let unit = WHOLE / weights.iter().map(|weight| f64::from(weight.abs())).sum::<f64>();
        // Rounded up, so that only a detector without any mistake is perfect.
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

    /// For each run of `each` features. The bank is the one that the weights were given for.
    pub fn judge(&self, bank: &Bank, population: &[Feature], each: usize, workers: Workers) -> Result<Vec<Verdict>> {
        require!(each > 0, "a detector has no features");
        let (placed, blocks) = (bank.place(population), self.weights.len() / BLOCK);
        let unscored = population.chunks(each).map(|features| {
            let output = |mean: &[f64]| features.iter().map(|one| one.on(mean, bank.frame.width + 1)).sum::<f64>();
            let (objects, background) = (output(&self.means[0]), output(&self.means[1]));
            Verdict {
                mistakes: 0.0,
                threshold: ((objects + background) / 2.0) as f32,
                objects_above: objects >= background,
            }
        });
        let mut verdicts: Vec<_> = unscored.collect();
        let parts = workers.at_most(blocks * placed.len() / WORK_PER_THREAD).share(blocks, |blocks| {
            dispatch(WeightBelow { bank, weights: &self.weights, placed: &placed, each, verdicts: &verdicts, blocks })
        })?;
        let [objects, background] = self.totals;
        for (index, verdict) in verdicts.iter_mut().enumerate() {
            let below: i64 = parts.iter().flat_map(|part| part[index]).map(i64::from).sum();
            let wrong = if verdict.objects_above { background + below } else { objects - below };
            verdict.mistakes = wrong as f64 / (objects + background) as f64;
        }
        Ok(verdicts)
    }
}

struct WeightedSum<'a> {
    bank: &'a Bank,
    weights: &'a [i32],
    sign: i32,
}

impl Kernel for WeightedSum<'_> {
    type Output = Vec<u64>;

    #[inline(always)]
    fn run<V: Lanes>(self) -> Vec<u64> {
        let mut sums = vec![0; self.bank.frame.corners()];
        for (block, weights) in self.weights.as_chunks::<BLOCK>().0.iter().enumerate() {
            let weights = weights.map(|weight| (self.sign * weight).max(0) as u32);
            if weights == [0; BLOCK] {
                continue;
            }
            for (sum, entries) in sums.iter_mut().zip(self.bank.block(block).chunks_exact(BLOCK)) {
                for (&entry, &weight) in entries.iter().zip(&weights) {
                    *sum += u64::from(entry as u32) * u64::from(weight);
                }
            }
        }
        sums
    }
}

/// For each detector, lanes that add up to the signed weight of the windows below its threshold.
struct WeightBelow<'a, 'b> {
    bank: &'a Bank,
    weights: &'a [i32],
    placed: &'a [Placed],
    each: usize,
    verdicts: &'a [Verdict],
    blocks: Items<'b>,
}

impl Kernel for WeightBelow<'_, '_> {
    type Output = Vec<[i32; MAX_WORDS]>;

    #[inline(always)]
    fn run<V: Lanes>(self) -> Self::Output {
        let (mut totals, mut outputs) = (vec![[0; MAX_WORDS]; self.verdicts.len()], [0; BLOCK]);
        for block in self.blocks {
            let weights = &self.weights[block * BLOCK..][..BLOCK];
            for ((features, verdict), total) in self.placed.chunks(self.each).zip(self.verdicts).zip(&mut totals) {
                self.bank.respond::<V::Words>(features, block, &mut outputs);
                let (mut sum, threshold) = (V::Words::load(total), V::Words::splat_float(verdict.threshold));
                for (outputs, weights) in outputs.chunks_exact(V::Words::N).zip(weights.chunks_exact(V::Words::N)) {
                    sum = sum.add_where(V::Words::load(outputs).less_float(threshold), V::Words::load(weights));
                }
                sum.store(total);
            }
        }
        totals
    }
}
