//! Few windows reach the late rounds, so those are gathered from all over the image into full vectors.

use super::SCORE_UNIT;
use super::bank::Transpose;
use super::cascade::Cascade;
use super::learner::{REJECTED, WindowVector, apply_all};
use crate::scan::{Sink, Window};
use crate::simd::{Aligned, I16Vector, Kernel, MAX_LANES, dispatch};

/// Survivors of one class that wait for the late rounds.
#[derive(Default)]
pub struct SurvivorBatch {
    waiting: Vec<Window>,
    scores: [u16; MAX_LANES],
    descriptors: Aligned,
    bank: Aligned,
}

impl SurvivorBatch {
    /// Adds the window whose first corner starts `strip`. The score is in whole units.
    #[inline(always)]
    pub fn push(&mut self, cascade: &Cascade, window: Window, score: i16, strip: &[u16], sink: &mut impl Sink) {
        let (len, lane) = (cascade.spec.descriptor_len(), self.waiting.len());
        self.descriptors.grow(MAX_LANES * len);
        let descriptor = &mut self.descriptors[lane * len..][..len];
        cascade.spec.copy_window(strip, descriptor);
        if cascade.packed.is_empty() {
            return sink.take(window, descriptor);
        }
        self.scores[lane] = score as u16;
        self.waiting.push(window);
        if self.waiting.len() == MAX_LANES {
            self.finish(cascade, sink);
        }
    }

    #[inline(never)]
    pub fn finish(&mut self, cascade: &Cascade, sink: &mut impl Sink) {
        if !self.waiting.is_empty() {
            dispatch(LateRounds { batch: self, cascade, sink });
            self.waiting.clear();
        }
    }
}

struct LateRounds<'a, S> {
    batch: &'a mut SurvivorBatch,
    cascade: &'a Cascade,
    sink: &'a mut S,
}

impl<S: Sink> Kernel for LateRounds<'_, S> {
    type Output = ();

    #[inline(always)]
    fn run<V: I16Vector>(self) {
        let SurvivorBatch { waiting, scores, descriptors, bank } = self.batch;
        let len = self.cascade.spec.descriptor_len();
        bank.grow(MAX_LANES * len);
        scores[waiting.len()..].fill(REJECTED as u16);
        for (vector, windows) in waiting.chunks(V::N).enumerate() {
            let first = vector * V::N;
            let starts: [usize; MAX_LANES] =
                std::array::from_fn(|lane| 2 * len * (first + lane.min(windows.len() - 1)));
            Transpose { descriptors, starts: &starts[..V::N], corners: 0..len, out: bank, stride: MAX_LANES }
                .run::<V>();
            // SAFETY: the bank has a row of the widest vector for each corner, as the late rounds were placed for.
            let at: WindowVector = unsafe { WindowVector::new(bank.as_ptr()) };
            let Some(scores) = apply_all(&self.cascade.packed, at, V::load(&scores[first..])) else { continue };
            let (scores, box_deltas) = (scores.to_array(), self.cascade.regression.apply::<V>(at));
            for (lane, window) in windows.iter().enumerate().filter(|(lane, _)| scores[*lane] as i16 != REJECTED) {
                let window = Window {
                    score: f32::from(scores[lane] as i16) * SCORE_UNIT,
                    box_delta: box_deltas[lane],
                    ..*window
                };
                self.sink.take(window, &descriptors[(first + lane) * len..][..len]);
            }
        }
    }
}
