//! Takes a tile's windows through the stages.
//!
//! While many are alive, a vector is a span of neighbours that reads the tile in place. Once spans are mostly empty,
//! the survivors' integral images are copied side by side into full vectors, which pays for itself over a few stages.

use std::cmp::Ordering;

use super::Cascade;
use super::evaluate::{Windows, exact_sum};
use super::layout::{IntegralLayout, TILE_COLUMNS, TILE_ROWS};
use super::program::Program;
use crate::simd::{Aligned, I16Vector, I32Vector, Kernel, MAX_I32_LANES};

/// Spans evaluated together.
const SPANS_AT_ONCE: usize = 4;
/// This is the cost of packing one vector of a window's entries, for each lane, where reading a corner in place costs
/// 1.
const PACK_COST: f32 = 3.0;
/// This is the cost of reading a corner of packed windows.
const PACKED_READ_COST: f32 = 0.7;
/// The part of the cost of packing that is saved by waiting for one more stage to thin the windows out.
const SAVED_BY_WAITING: f32 = 0.6;
/// Packed windows run through stages that cost this many packings, before the survivors are packed anew.
const ROUND_LENGTH: f32 = 0.35;

#[derive(Default)]
pub struct Buffers {
    /// A first window's number, and the bits of those from there on that are alive.
    spans: Vec<(usize, u64)>,
    survivors: Vec<usize>,
    packed: Aligned,
    slots: Aligned,
}

/// Windows are numbered along rows of [`TILE_COLUMNS`].
pub struct StageRunner<'a> {
    pub cascade: &'a Cascade,
    /// The layout of `integrals`, which has three planes, and the program that is placed for it.
    pub layout: IntegralLayout,
    pub program: &'a Program,
    pub integrals: &'a [i32],
    /// There is one norm for each window, and a vector to spare.
    pub norms: &'a [i32],
    pub alive: &'a mut [u64],
    /// A row has 1 here if its first window is skipped. It is updated for the tile to the right.
    pub skips: &'a mut [u64],
    pub buffers: &'a mut Buffers,
}

impl Kernel for &mut StageRunner<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: I16Vector>(self) {
        self.run_stages::<V::I32>();
    }
}

impl StageRunner<'_> {
    /// Returns a stage's sum for one window, as OpenCV has it.
    pub fn exact_sum(&self, stage: usize, window: usize) -> f64 {
        let (entries, norm) = (&self.integrals[self.origin(window)..], f32::from_bits(self.norms[window] as u32));
        exact_sum(&self.cascade.model, &self.cascade.stages[stage], entries, self.layout, norm)
    }

    #[inline(always)]
    fn origin(&self, window: usize) -> usize {
        window / TILE_COLUMNS * self.layout.step * self.layout.row + window % TILE_COLUMNS
    }

    #[inline(always)]
    fn run_stages<W: I32Vector>(&mut self) {
        let (stages, [width, height], step) = (&self.cascade.stages, self.cascade.window, self.layout.step);
        let vectors = self.cascade.planes() * (height + 1) * step * (width / step + 1).div_ceil(W::N);
        assert!(self.alive.len() <= TILE_ROWS && self.integrals.len() >= 3 * self.layout.plane);
        let packing = (vectors * W::N) as f32 * PACK_COST;
        let slots = self.buffers.slots.i32_values(self.cascade.slots * SPANS_AT_ONCE * W::N).as_mut_ptr();
        let mut entered = [0; TILE_ROWS];
        entered[..self.alive.len()].copy_from_slice(self.alive);
        let mut stage = 0;
        while stage < stages.len() {
            let blocks = self.take_spans::<W>().div_ceil(W::N);
            if blocks == 0 && stage > 0 {
                return;
            }
            let reads = stages[stage].reads as f32;
            let in_place = self.buffers.spans.len() as f32 * reads;
            if stage > 0 && in_place > blocks as f32 * (reads * PACKED_READ_COST + packing * SAVED_BY_WAITING) {
                let (mut end, mut cost) = (stage, 0.0);
                while end < stages.len() && (blocks == 1 || cost < packing * ROUND_LENGTH) {
                    (end, cost) = (end + 1, cost + stages[end].reads as f32 * PACKED_READ_COST);
                }
                // SAFETY: the slots were sized for the most demanding stage.
                unsafe { self.evaluate_packed::<W>(stage..end, slots) };
                stage = end;
                continue;
            }
            let together = self.buffers.spans.len() / SPANS_AT_ONCE * SPANS_AT_ONCE;
            for first in (0..together).step_by(SPANS_AT_ONCE) {
                // SAFETY: the slots were sized for this many spans in the most demanding stage.
                unsafe { self.evaluate_spans::<W, SPANS_AT_ONCE>(stage, first, slots) };
            }
            for first in together..self.buffers.spans.len() {
                // SAFETY: the slots were sized for more than one span in the most demanding stage.
                unsafe { self.evaluate_spans::<W, 1>(stage, first, slots) };
            }
            if stage == 0 {
                for ((alive, skip), entered) in self.alive.iter_mut().zip(&mut *self.skips).zip(entered) {
                    *alive &= !skipped(entered & !*alive, skip);
                }
            }
            stage += 1;
        }
    }

    /// Moves the living windows into the fewest spans, and counts them.
    #[inline(always)]
    fn take_spans<W: I32Vector>(&mut self) -> usize {
        let (spans, mut count) = (&mut self.buffers.spans, 0);
        spans.resize(self.alive.len() * TILE_COLUMNS / W::N + 1, (0, 0));
        let mut len = 0;
        for (row, alive) in self.alive.iter_mut().enumerate() {
            let mut bits = std::mem::take(alive);
            if bits == 0 {
                continue;
            }
            count += bits.count_ones() as usize;
            // The number of turns is fixed, since the branch that would end them sooner cannot be predicted.
            for _ in 0..TILE_COLUMNS / W::N {
                let column = bits.trailing_zeros() as usize % TILE_COLUMNS;
                let lanes = bits >> column & ((1 << W::N) - 1);
                spans[len] = (row * TILE_COLUMNS + column, lanes);
                len += usize::from(lanes != 0);
                bits ^= lanes << column;
            }
        }
        spans.truncate(len);
        count
    }

    /// # Safety
    /// `slots` must hold `U` vectors for each of the stage's slots.
    #[inline(always)]
    unsafe fn evaluate_spans<W: I32Vector, const U: usize>(&mut self, stage: usize, first: usize, slots: *mut i32) {
        let mut spans = [(0, 0); U];
        spans.copy_from_slice(&self.buffers.spans[first..][..U]);
        let mut windows = Windows::<W, U, false> { origins: [std::ptr::null(); U], norms: [W::splat(0); U] };
        for (u, &(window, _)) in spans.iter().enumerate() {
            windows.origins[u] = self.integrals[self.origin(window)..].as_ptr();
            windows.norms[u] = W::load(&self.norms[window..]);
        }
        // SAFETY: the model's corners lie within the window, and the layout has room for a vector at every window.
        let masks = unsafe { windows.evaluate(self.program, &self.cascade.stages[stage], slots) };
        for ((window, lanes), (mut pass, uncertain)) in spans.into_iter().zip(masks) {
            for lane in ones(uncertain & lanes) {
                pass |= u64::from(self.passes(stage, window + lane)) << lane;
            }
            self.alive[window / TILE_COLUMNS] |= (pass & lanes) << (window % TILE_COLUMNS);
        }
    }

    /// # Safety
    /// `slots` must hold a vector for each slot of any of the stages.
    #[inline(always)]
    unsafe fn evaluate_packed<W: I32Vector>(&mut self, stages: std::ops::Range<usize>, slots: *mut i32) {
        let (cascade, mut survivors) = (self.cascade, std::mem::take(&mut self.buffers.survivors));
        survivors.clear();
        for &(window, lanes) in &self.buffers.spans {
            survivors.extend(ones(lanes).map(|lane| window + lane));
        }
        for block in survivors.chunks(W::N) {
            let (mut starts, mut norms) = ([self.origin(block[0]); MAX_I32_LANES], [0; MAX_I32_LANES]);
            for (lane, &window) in block.iter().enumerate() {
                (starts[lane], norms[lane]) = (self.origin(window), self.norms[window]);
            }
            let windows = Windows::<W, 1, true> { origins: [self.pack::<W>(&starts)], norms: [W::load(&norms)] };
            let mut lanes = (1 << block.len()) - 1;
            for stage in stages.clone() {
                // SAFETY: `pack` has filled the layout that the packed program is placed for.
                let [(mut pass, uncertain)] =
                    unsafe { windows.evaluate(&cascade.packed, &cascade.stages[stage], slots) };
                for lane in ones(uncertain & lanes) {
                    pass |= u64::from(self.passes(stage, block[lane])) << lane;
                }
                lanes &= pass;
                if lanes == 0 {
                    break;
                }
            }
            for window in ones(lanes).map(|lane| block[lane]) {
                self.alive[window / TILE_COLUMNS] |= 1 << (window % TILE_COLUMNS);
            }
        }
        self.buffers.survivors = survivors;
    }

    #[inline(always)]
    fn pack<W: I32Vector>(&mut self, starts: &[usize; MAX_I32_LANES]) -> *const i32 {
        let (from, to, [width, height]) =
            (self.layout, IntegralLayout::of_window(self.cascade.window), self.cascade.window);
        let packed = self.buffers.packed.i32_values(self.cascade.planes() * to.plane * W::N).as_mut_ptr();
        for plane in 0..self.cascade.planes() {
            for y in 0..=height {
                for run in 0..from.step {
                    let mut x = run;
                    while x <= width {
                        let count = (((width - x) >> (from.step - 1)) + 1).min(W::N);
                        // SAFETY: (x, y) and the `count` columns from there lie within the window.
                        unsafe {
                            let source = self.integrals.as_ptr().add(plane * from.plane + from.at(x, y));
                            let target = packed.add((plane * to.plane + to.at(x, y)) * W::N);
                            W::transpose(source, starts, target, from.step * W::N, count);
                        }
                        x += from.step * W::N;
                    }
                }
            }
        }
        packed
    }

    #[cold]
    fn passes(&self, stage: usize, window: usize) -> bool {
        // OpenCV rejects only a sum that is below the threshold, so a NaN on either side passes.
        self.exact_sum(stage, window).partial_cmp(&self.cascade.stages[stage].threshold.into()) != Some(Ordering::Less)
    }
}

/// Returns the places of the set bits.
#[inline(always)]
pub fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        position
    })
}

/// OpenCV skips the window after one that it visits and the first stage rejects. So it visits every other window in a
/// run of rejections, beginning with the first.
#[inline(always)]
fn skipped(rejected: u64, carry: &mut u64) -> u64 {
    const EVEN: u64 = 0x5555_5555_5555_5555;
    let rejected = rejected & !*carry;
    let even_starts = rejected & !(rejected << 1) & EVEN;
    let even_runs = rejected & !rejected.wrapping_add(even_starts);
    let visited = rejected & !(even_runs ^ EVEN);
    visited << 1 | std::mem::replace(carry, visited >> 63)
}
