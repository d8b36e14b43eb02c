//! A quick estimate of every feature's best stump, to choose the few that are worth weighing exactly.
//!
//! Windows are drawn in proportion to their weights, so that weighing becomes counting. Their integral images are
//! normalised beforehand and wrap at 16 bits, which a feature's differences undo. Features that cover the same rows
//! share the pattern down, which leaves two to four loads for each.
#![allow(clippy::needless_range_loop)] // Counted loops unroll without closures, which would lose the instruction set.

use super::bank::{WindowBank, integrate};
use super::feature::{HaarFeature, HaarWindow, pattern};
use crate::Result;
use crate::random::uniform;
use crate::simd::{Aligned, I16Vector, Kernel, MAX_LANES, dispatch};
use crate::workers::Workers;

/// The thresholds that are tried, in 16ths of the responses' mean deviation from their mean.
const THRESHOLDS: [i32; 7] = [-24, -14, -6, 0, 6, 14, 24];
const FEATURES_PER_JOB: usize = 1024;

pub(super) fn coarse_integrals(spec: HaarWindow, pixels: &[u8], norms: &[f32]) -> Vec<u16> {
    let area = spec.width * spec.height;
    // No response is much above 1.5 standard deviations for each pixel of the window.
    let unit = (f64::from(i16::MAX) / (1.5 * area as f64) * spec.inner_area()) as f32;
    let (mut coarse, mut integral) = (Vec::with_capacity(norms.len() * spec.corners()), vec![0i32; spec.corners()]);
    for (window, norm) in pixels.chunks(area).zip(norms) {
        integrate(window, spec.width, &mut integral);
        let scale = f64::from(unit * norm);
        // Adding 2⁵² leaves the rounded number in the low bits.
        coarse.extend(integral.iter().map(|&sum| (f64::from(sum) * scale + (1u64 << 52) as f64).to_bits() as u16));
    }
    coarse
}

/// Windows of a bank, by corner and window, with the objects first.
pub(super) struct WeightedSample {
    entries: Aligned,
    spec: HaarWindow,
    count: usize,
    objects: usize,
}

impl WeightedSample {
    /// `count` is a multiple of [`MAX_LANES`], and at least two of them.
    pub fn new(bank: &WindowBank, weights: &[f32], count: usize, seed: u64) -> Self {
        let own = |sign: f32| weights.iter().map(move |weight| f64::from((sign * weight).max(0.0)));
        let totals = [own(1.0).sum::<f64>(), own(-1.0).sum()];
        let vectors = (totals[0] / (totals[0] + totals[1]) * (count / MAX_LANES) as f64).round() as usize;
        let objects = (vectors * MAX_LANES).clamp(MAX_LANES, count - MAX_LANES);
        let mut chosen = Vec::with_capacity(count);
        for (sign, total, wanted) in [(1.0, totals[0], objects), (-1.0, totals[1], count - objects)] {
            let (first, mut reached) = (chosen.len(), uniform(&[seed, count as u64]));
            for (window, weight) in own(sign).enumerate() {
                reached += weight / total * wanted as f64;
                chosen.resize(first + (reached as usize).min(wanted), window);
            }
            chosen.resize(first + wanted, weights.len() - 1);
        }

        let (coarse, corners, mut entries) = (bank.coarse(), bank.spec.corners(), Aligned::default());
        entries.grow(corners * Self::stride(count));
        for (vector, windows) in chosen.as_chunks::<MAX_LANES>().0.iter().enumerate() {
            let integrals = windows.map(|window| &coarse[window * corners..][..corners]);
            for (corner, row) in entries.chunks_exact_mut(Self::stride(count)).take(corners).enumerate() {
                for (lane, integral) in row[vector * MAX_LANES..][..MAX_LANES].iter_mut().zip(&integrals) {
                    *lane = integral[corner];
                }
            }
        }
        Self { entries, spec: bank.spec, count, objects }
    }

    /// Returns an odd number of cache lines, so that the corners spread over the cache.
    #[inline(always)]
    fn stride(count: usize) -> usize {
        count | MAX_LANES
    }

    /// Returns the `kept` candidates that make the fewest errors, in their own order. Candidates index `features`.
    pub fn best(
        &self,
        features: &[HaarFeature],
        candidates: &[u32],
        kept: usize,
        workers: Workers,
    ) -> Result<Vec<u32>> {
        let count = |candidates| dispatch(CountErrors { sample: self, features, candidates });
        let mut ranked = workers.map(candidates.chunks(FEATURES_PER_JOB), count)?.concat();
        if kept < ranked.len() {
            ranked.select_nth_unstable(kept);
        }
        let mut best: Vec<_> = ranked.iter().take(kept).map(|&rank| rank as u32).collect();
        best.sort_unstable();
        Ok(best)
    }
}

/// Returns a number for each candidate, with its errors in the high half and itself in the low half.
struct CountErrors<'a> {
    sample: &'a WeightedSample,
    features: &'a [HaarFeature],
    candidates: &'a [u32],
}

impl Kernel for CountErrors<'_> {
    type Output = Vec<u64>;

    #[inline(always)]
    fn run<V: I16Vector>(self) -> Vec<u64> {
        let &WeightedSample { ref entries, spec, count, objects } = self.sample;
        let (stride, columns) = (WeightedSample::stride(count), spec.width + 1);
        let (mut strips, mut responses, mut held) = (Aligned::default(), Aligned::default(), vec![None; columns]);
        strips.grow(columns * stride);
        responses.grow(count);
        let mut ranked = Vec::with_capacity(self.candidates.len());
        for &candidate in self.candidates {
            let HaarFeature { across, down, .. } = self.features[candidate as usize];
            for edge in 0..=usize::from(across.cells) {
                let x = across.edge(edge);
                if held[x].replace(down) != Some(down) {
                    let starts = [0, 1, 2, 3].map(|edge| (down.edge(edge) * columns + x) * stride);
                    combine::<V>(down.cells, entries, starts, &mut strips[x * stride..][..count]);
                }
            }
            let starts = [0, 1, 2, 3].map(|edge| across.edge(edge) * stride);
            combine::<V>(across.cells, &strips, starts, &mut responses[..count]);
            ranked.push((fewest_errors::<V>(&responses[..count], objects) as u64) << 32 | u64::from(candidate));
        }
        ranked
    }
}

/// The pattern of so many cells, over the streams at `starts`.
#[inline(always)]
fn combine<V: I16Vector>(cells: u16, from: &[u16], starts: [usize; 4], out: &mut [u16]) {
    let streams = starts.map(|start| from[start..][..out.len()].as_ptr());
    macro_rules! fill {
        ($cells:literal) => {
            for (vector, out) in out.chunks_exact_mut(V::N).enumerate() {
                // SAFETY: each stream is as long as `out`.
                let sum = unsafe { pattern!($cells, |edge| V::read(streams[edge].add(vector * V::N).cast())) };
                sum.store(out);
            }
        };
    }
    match cells {
        1 => fill!(1),
        2 => fill!(2),
        _ => fill!(3),
    }
}

#[inline(always)]
fn fewest_errors<V: I16Vector>(responses: &[u16], objects: usize) -> i32 {
    let probe = &responses[objects - MAX_LANES..][..2 * MAX_LANES];
    let (mut sum, mut deviations) = (0, 0);
    for &response in probe {
        sum += i32::from(response as i16);
    }
    let mean = sum / probe.len() as i32;
    for &response in probe {
        deviations += (i32::from(response as i16) - mean).abs();
    }
    let (mut thresholds, mut below) = ([V::splat(0); THRESHOLDS.len()], [V::splat(0); THRESHOLDS.len()]);
    for i in 0..THRESHOLDS.len() {
        thresholds[i] = V::splat((mean + ((THRESHOLDS[i] * deviations) >> 10)) as u16);
    }
    for vector in responses[..objects].chunks_exact(V::N) {
        for i in 0..THRESHOLDS.len() {
            below[i] = below[i].add(V::load(vector).sub_saturating(thresholds[i]).shift_right(15));
        }
    }
    for vector in responses[objects..].chunks_exact(V::N) {
        for i in 0..THRESHOLDS.len() {
            below[i] = below[i].sub(V::load(vector).sub_saturating(thresholds[i]).shift_right(15));
        }
    }
    let (objects, background, mut fewest) = (objects as i32, (responses.len() - objects) as i32, i32::MAX);
    for lanes in below {
        let surplus = i32::from(lanes.running_sum().to_array()[V::N - 1] as i16);
        fewest = fewest.min(background + surplus).min(objects - surplus);
    }
    fewest
}
