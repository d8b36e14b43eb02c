//! Searches for the one feature and threshold that split weighted windows best.

use super::bank::WindowBank;
use super::feature::HaarFeature;
use super::screening::WeightedSample;
use crate::simd::{I16Vector, Kernel, dispatch};
use crate::workers::Workers;
use crate::{Result, require};

/// The windows that each screen draws, and the features that it keeps for each one on the shortlist.
const SCREENS: [(usize, usize); 2] = [(768, 32), (4096, 1)];
const BINS: usize = 1024;
const FEATURES_PER_JOB: usize = 8;

#[derive(Clone, Copy)]
pub struct Stump {
    pub feature: usize,
    pub threshold: f32,
    pub positives_above: bool,
    /// This is the weight of the windows on the wrong side.
    pub error: f64,
}

/// Every feature is screened on windows drawn by weight, and the best `shortlist` are weighed on all the windows.
///
/// `weights` are positive for objects and negative for the background. The search is quickest when features that cover
/// the same rows are adjacent.
pub fn best_stump(
    bank: &WindowBank,
    features: &[HaarFeature],
    weights: &[f32],
    shortlist: usize,
    seed: u64,
    workers: Workers,
) -> Result<Stump> {
    bank.check_weights(weights)?;
    require!(bank.spec.normalised, "stumps are for normalised windows");
    require!(shortlist.min(features.len()) > 0, "there are no features to choose from");
    let mut candidates: Vec<_> = (0..features.len() as u32).collect();
    for (windows, per_classifier) in SCREENS {
        let kept = shortlist.saturating_mul(per_classifier);
        if kept < candidates.len() {
            candidates =
                WeightedSample::new(bank, weights, windows, seed).best(features, &candidates, kept, workers)?;
        }
    }
    let totals = [1.0, -1.0].map(|sign| weights.iter().map(|weight| f64::from((sign * weight).max(0.0))).sum());
    let stumps = workers.map(candidates.chunks(FEATURES_PER_JOB), |candidates| {
        let mut outputs = vec![0.0; weights.len()];
        let stumps = candidates.iter().map(|&candidate| {
            let feature = candidate as usize;
            bank.outputs(&features[feature..=feature], &mut outputs);
            dispatch(Split { feature, outputs: &outputs, weights, totals })
        });
        stumps.collect::<Vec<_>>()
    })?;
    Ok(stumps.concat().into_iter().min_by(|a, b| a.error.total_cmp(&b.error)).expect("there is a candidate"))
}

/// The best of the thresholds between equal bins, which needs no sorting.
struct Split<'a> {
    feature: usize,
    outputs: &'a [f32],
    weights: &'a [f32],
    totals: [f64; 2],
}

impl Kernel for Split<'_> {
    type Output = Stump;

    #[inline(always)]
    fn run<V: I16Vector>(self) -> Stump {
        let Self { feature, outputs, weights, totals: [objects, background] } = self;
        // Positive floats order as their bits do, and a maximum of whole numbers vectorises.
        let mut reach = 1e-6f32.to_bits();
        for output in outputs {
            reach = reach.max(output.abs().to_bits());
        }
        let reach = f32::from_bits(reach);
        let (per_unit, mut bins) = (BINS as f32 / 2.0 / reach, [0.0; BINS]);
        for (output, &weight) in outputs.iter().zip(weights) {
            // SAFETY: no output is beyond the reach, and all are finite.
            let bin = unsafe { ((output + reach) * per_unit).to_int_unchecked::<i32>() };
            bins[(bin as usize).min(BINS - 1)] += f64::from(weight);
        }
        // Of a run of equally good thresholds, the middle one leaves the widest margin.
        let (mut best, mut edges, mut below) = ((f64::INFINITY, true), 0..0, 0.0);
        for (bin, weight) in bins.into_iter().enumerate() {
            below += weight;
            for split in [(background + below, true), (objects - below, false)] {
                if split.0 < best.0 {
                    (best, edges) = (split, bin + 1..bin + 1);
                } else if split == best && edges.end == bin {
                    edges.end += 1;
                }
            }
        }
        let threshold = (edges.start + edges.end) as f32 / 2.0 / per_unit - reach;
        Stump { feature, threshold, positives_above: best.1, error: best.0 }
    }
}
