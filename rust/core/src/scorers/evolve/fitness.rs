//! Measures how well each learner of a population tells a bank's objects from its background.

use super::bank::FeatureBank;
use super::learner::{BINS, WeakLearner};
use crate::simd::{I16Vector, Kernel, MAX_LANES, dispatch};
use crate::workers::Workers;
use crate::{Result, require};

/// Runs of windows, spread over the bank, from which a feature's mean and deviation are taken.
const PROBES: usize = 8;
/// A thread is worth waking for this many evaluations of a feature on a window.
const WORK_PER_THREAD: usize = 40_000;
/// Windows whose bins are worked out before they are counted.
const BATCH: usize = 256;

/// The bank holds `per_class` objects and then `per_class` background windows, all of equal weight.
///
/// Each feature's bins are set to cover its mean ± `spread` deviations. Returns each learner's fitness, which is
/// `1 - Σ √(W₊ W₋)` over its bins, and its features' binnings.
pub fn fitness(
    bank: &FeatureBank,
    per_class: usize,
    population: Vec<WeakLearner>,
    spread: f64,
    workers: Workers,
) -> Result<Vec<(f32, Vec<[i16; 2]>)>> {
    require!(
        per_class > 0 && per_class.is_multiple_of(BATCH) && per_class <= bank.capacity() / 2,
        "the bank cannot hold 2 × {per_class}"
    );
    require!(population.iter().all(|learner| learner.spec == *bank.spec()), "a learner belongs to another window");
    let work: usize = population.iter().map(|learner| learner.features.len() * 2 * per_class).sum();
    workers
        .at_most(work / WORK_PER_THREAD)
        .map(population, |learner| dispatch(Fitness { bank, per_class, learner, spread }))
}

struct Fitness<'a> {
    bank: &'a FeatureBank<'a>,
    per_class: usize,
    learner: WeakLearner,
    spread: f64,
}

impl Kernel for Fitness<'_> {
    type Output = (f32, Vec<[i16; 2]>);

    #[inline(always)]
    fn run<V: I16Vector>(self) -> Self::Output {
        let Self { bank, per_class, mut learner, spread } = self;
        let bins = f64::from(BINS);
        for feature in &mut learner.features {
            let placed = feature.place(bank.strides());
            let mut values = [0; PROBES * MAX_LANES];
            for (probe, values) in values.chunks_mut(MAX_LANES).enumerate() {
                for x in (0..MAX_LANES).step_by(V::N) {
                    // SAFETY: `fitness` checked the learner against the bank's window, and its strides placed the
                    // feature.
                    let windows = unsafe { bank.at::<V>(probe * 2 * per_class / PROBES + x) };
                    placed.value::<V, _>(windows).store(&mut values[x..]);
                }
            }
            let (mut sum, mut squares) = (0i32, 0i64);
            for value in values.map(|value| i32::from(value as i16)) {
                (sum, squares) = (sum + value, squares + i64::from(value * value));
            }
            let mean = f64::from(sum) / values.len() as f64;
            let reach = (spread * (squares as f64 / values.len() as f64 - mean * mean).max(0.0).sqrt()).max(bins);
            (feature.low, feature.scale) = ((mean - reach) as i16, (32768.0 * bins / reach) as i16);
        }

        let placed = learner.place(bank.strides());
        // Each class has several histograms, so that neighbours in one bin do not wait for each other.
        let mut histograms = [[[0u32; 64]; 4]; 2];
        let mut batch = [0; BATCH];
        for start in (0..2 * per_class).step_by(batch.len()) {
            for x in (0..batch.len()).step_by(V::N) {
                // SAFETY: `fitness` checked the learner against the bank's window, and its strides placed it.
                placed.bin::<V, _>(unsafe { bank.at::<V>(start + x) }).store(&mut batch[x..]);
            }
            let histograms = &mut histograms[usize::from(start >= per_class)];
            for bins in batch.as_chunks::<4>().0 {
                for (histogram, &bin) in histograms.iter_mut().zip(bins) {
                    histogram[usize::from(bin) % 64] += 1;
                }
            }
        }
        let mut overlaps = [0.0f32; 64];
        for (bin, overlap) in overlaps.iter_mut().enumerate() {
            let count = |histograms: &[[u32; 64]; 4]| {
                histograms.iter().map(|histogram| histogram[bin]).sum::<u32>() as i32 as f32
            };
            *overlap = (count(&histograms[0]) * count(&histograms[1])).sqrt();
        }
        let binnings = learner.features.iter().map(|feature| [feature.low, feature.scale]).collect();
        (1.0 - overlaps.iter().sum::<f32>() / per_class as f32, binnings)
    }
}
