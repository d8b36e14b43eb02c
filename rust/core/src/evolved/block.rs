//! The late rounds. Few windows reach them, so those are gathered from all over the picture into full vectors.

use super::SCORE_UNIT;
use super::bank::Transpose;
use super::cascade::Cascade;
use super::learner::{REJECTED, Windows, apply_all};
use crate::scan::{Sink, Window};
use crate::simd::{Aligned, Kernel, Lanes, MAX_LANES, dispatch};

/// Survivors of one class that wait for the late rounds.
#[derive(Default)]
pub struct Block {
    waiting: Vec<Window>,
    scores: [u16; MAX_LANES],
    descriptions: Aligned,
    bank: Aligned,
}

impl Block {
    /// Adds the window whose first corner starts `strip`. The score is in whole units.
    #[inline(always)]
    pub fn push(&mut self, cascade: &Cascade, window: Window, score: i16, strip: &[u16], sink: &mut impl Sink) {
        let (len, lane) = (cascade.frame.description_len(), self.waiting.len());
        self.descriptions.grow(MAX_LANES * len);
        let description = &mut self.descriptions[lane * len..][..len];
        cascade.frame.copy_window(strip, description);
        if cascade.packed.is_empty() {
            return sink.take(window, description);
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
            dispatch(LateRounds { block: self, cascade, sink });
            self.waiting.clear();
        }
    }
}

struct LateRounds<'a, S> {
    block: &'a mut Block,
    cascade: &'a Cascade,
    sink: &'a mut S,
}

impl<S: Sink> Kernel for LateRounds<'_, S> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanes>(self) {
        let Block { waiting, scores, descriptions, bank } = self.block;
        let len = self.cascade.frame.description_len();
        bank.grow(MAX_LANES * len);
        scores[waiting.len()..].fill(REJECTED as u16);
        for (vector, windows) in waiting.chunks(V::N).enumerate() {
            let first = vector * V::N;
            let starts: [usize; MAX_LANES] =
                std::array::from_fn(|lane| 2 * len * (first + lane.min(windows.len() - 1)));
            Transpose { descriptions, starts: &starts[..V::N], corners: 0..len, out: bank, stride: MAX_LANES }
                .run::<V>();
            // SAFETY: the bank has a row of the widest vector for each corner, as the late rounds were placed for.
            let at: Windows = unsafe { Windows::new(bank.as_ptr()) };
            let Some(scores) = apply_all(&self.cascade.packed, at, V::load(&scores[first..])) else { continue };
            let (scores, nudges) = (scores.to_array(), self.cascade.regression.apply::<V>(at));
            for (lane, window) in windows.iter().enumerate().filter(|(lane, _)| scores[*lane] as i16 != REJECTED) {
                let window =
                    Window { score: f32::from(scores[lane] as i16) * SCORE_UNIT, nudge: nudges[lane], ..*window };
                self.sink.take(window, &descriptions[(first + lane) * len..][..len]);
            }
        }
    }
}
