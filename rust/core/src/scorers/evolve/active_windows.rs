//! Vectors of neighbouring windows, which go through the early rounds together.
//!
//! One learner runs on all the vectors before the next does. Its numbers then stay in registers, which leaves the loads
//! to the integrals, and dropping a vector takes no branch that could be mispredicted.

use super::learner::{PlacedLearner, REJECTED, WindowVector};
use crate::simd::{Aligned, I16Vector};

#[derive(Default)]
pub struct ActiveWindows {
    /// Where each vector's first window starts in the strip.
    starts: Vec<u32>,
    /// Each vector has `I16Vector::N` scores.
    scores: Aligned,
}

impl ActiveWindows {
    /// Adds a vector of windows. Only those whose bit is set in `mask` are active.
    #[inline(always)]
    pub fn push<V: I16Vector>(&mut self, start: usize, mask: u32) {
        let at = self.starts.len() * V::N;
        if self.scores.len() < at + V::N {
            self.scores.grow(2 * at + V::N);
        }
        V::zero_or(mask, REJECTED as u16).store(&mut self.scores[at..]);
        self.starts.push(start as u32);
    }

    /// Keeps the vectors in which a window passes all the learners.
    ///
    /// # Safety
    /// From each start in the strip, a vector must be readable at every corner that the learners were placed on.
    #[inline(always)]
    pub unsafe fn run_rounds<V: I16Vector, const NARROW: bool>(&mut self, learners: &[PlacedLearner], strip: &[u16]) {
        let (mut count, starts, scores) = (self.starts.len(), self.starts.as_mut_ptr(), self.scores.as_mut_ptr());
        for learner in learners {
            let (learner, mut kept) = (*learner, 0);
            for index in 0..count {
                // SAFETY: `kept <= index < count`, and the caller vouches for the strip.
                unsafe {
                    let (start, before) = (*starts.add(index), V::read(scores.add(index * V::N).cast()));
                    let (after, any_left) =
                        learner.apply(WindowVector::<NARROW>::new(strip.as_ptr().add(start as usize)), before);
                    after.store(std::slice::from_raw_parts_mut(scores.add(kept * V::N), V::N));
                    *starts.add(kept) = start;
                    kept += usize::from(any_left);
                }
            }
            count = kept;
            if count == 0 {
                break;
            }
        }
        self.starts.truncate(count);
    }

    /// Takes out each vector's start and scores.
    #[inline(always)]
    pub fn drain<V: I16Vector>(&mut self) -> impl Iterator<Item = (usize, &[u16])> {
        self.starts.drain(..).map(|start| start as usize).zip(self.scores.chunks(V::N))
    }
}
