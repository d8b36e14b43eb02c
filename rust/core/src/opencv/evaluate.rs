//! Evaluates one stage on vectors of windows, or on one window in OpenCV's own arithmetic.
#![allow(clippy::needless_range_loop)] // Counted loops unroll without closures, which would lose the instruction set.

use super::Model;
use super::formula::{FormulaShape, literal_formula};
use super::layout::IntegralLayout;
use super::program::{NUMBERS, PACKED_UNIT, Program, Run, SLOT, Stage, first_corner, record_len};
use crate::simd::I32Vector;

/// These are the cells around an LBP feature's centre, from the code's highest bit down.
const LBP_RING: [(usize, usize); 8] = [(0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0)];

/// These `U` vectors of windows share the work of reading the program.
pub struct Windows<W, const U: usize, const PACKED: bool> {
    /// These point to each vector's first entry of the integral image.
    pub origins: [*const i32; U],
    /// The floats that make up for each window's contrast.
    pub norms: [W; U],
}

/// Each vector has a mask of the lanes that surely pass a stage, and one of those too close to the threshold.
pub type StageMasks<const U: usize> = [(u64, u64); U];

impl<W: I32Vector, const U: usize, const PACKED: bool> Windows<W, U, PACKED> {
    /// # Safety
    /// The program must be placed for the memory at the origins, and `slots` must hold `U` vectors for each of the
    /// stage's slots.
    #[inline(always)]
    pub unsafe fn evaluate(&self, program: &Program, stage: &Stage, slots: *mut i32) -> StageMasks<U> {
        let mut sums = [W::splat(0); U];
        for run in &stage.runs {
            // Each arm is compiled for its own shape.
            // SAFETY: the caller places the program and provides the slots, and the shape is the run's own.
            unsafe {
                match run.kind.shape {
                    FormulaShape::Edge => self.add_run(FormulaShape::Edge, program, run, slots, &mut sums),
                    FormulaShape::Pair => self.add_run(FormulaShape::Pair, program, run, slots, &mut sums),
                    FormulaShape::Chequer => self.add_run(FormulaShape::Chequer, program, run, slots, &mut sums),
                    FormulaShape::Any => self.add_run(FormulaShape::Any, program, run, slots, &mut sums),
                    FormulaShape::Lbp => self.add_run(FormulaShape::Lbp, program, run, slots, &mut sums),
                }
            }
        }
        let mut masks = [(0, 0); U];
        for u in 0..U {
            let pass = W::bits(W::splat(stage.uncertain.end).less(sums[u]));
            masks[u] = (pass, !(pass | W::bits(sums[u].less(W::splat(stage.uncertain.start)))));
        }
        masks
    }

    /// # Safety
    /// The terms of [`Self::evaluate`] hold, and `shape` is that of the run.
    #[inline(always)]
    unsafe fn add_run(&self, shape: FormulaShape, program: &Program, run: &Run, slots: *mut i32, sums: &mut [W; U]) {
        let records = program.0[run.words.clone()].chunks_exact(record_len(shape));
        if run.kind.is_stump() {
            for record in records {
                // SAFETY: the record belongs to a program that is placed for the origins.
                let left = unsafe { self.go_left(shape, record) };
                for u in 0..U {
                    sums[u] = sums[u].add_where(left[u], W::splat(record[0]));
                }
            }
            return;
        }
        let slots = slots.cast::<[W; U]>();
        for record in records {
            // SAFETY: the record belongs to a program that is placed for the origins.
            let left = unsafe { self.go_left(shape, record) };
            let mut sides = [[W::splat(record[0]); U], [W::splat(record[1]); U]];
            for side in 0..2 {
                if run.kind.has_child[side] {
                    // SAFETY: a side with a child holds the number of one of the stage's slots.
                    sides[side] = unsafe { slots.add(record[side] as usize).read_unaligned() };
                }
            }
            for u in 0..U {
                let value = W::select(left[u], sides[0][u], sides[1][u]);
                match run.kind.is_root {
                    true => sums[u] = sums[u].add(value),
                    // SAFETY: a node below the root holds the number of one of the stage's slots.
                    false => unsafe { value.write(slots.add(record[SLOT] as usize).cast::<W>().add(u).cast()) },
                }
            }
        }
    }

    /// # Safety
    /// A vector must be readable from each origin at each of the record's corners.
    #[inline(always)]
    unsafe fn go_left(&self, shape: FormulaShape, record: &[i32]) -> [W::Mask; U] {
        let (numbers, corners) = (&record[NUMBERS..first_corner(shape)], &record[first_corner(shape)..]);
        let bytes = if PACKED { size_of::<W>() / PACKED_UNIT } else { size_of::<i32>() };
        macro_rules! at {
            ($u:expr, $i:expr) => {
                // SAFETY: the caller makes a vector readable at each corner.
                unsafe { W::read(self.origins[$u].byte_add(corners[$i] as u32 as usize * bytes)) }
            };
        }
        macro_rules! rect {
            ($u:expr, $i:expr) => {
                at!($u, $i).sub(at!($u, $i + 1)).sub(at!($u, $i + 2)).add(at!($u, $i + 3))
            };
        }
        let factor = W::splat(numbers[0]);
        let (mut values, mut left) = ([factor; U], [factor.less(factor); U]);
        if shape == FormulaShape::Edge {
            for u in 0..U {
                values[u] = rect!(u, 0).add(at!(u, 4).sub(at!(u, 5)).mul(factor)).to_float();
            }
        } else if shape == FormulaShape::Pair {
            for u in 0..U {
                values[u] = rect!(u, 0).add(rect!(u, 4).mul(factor)).to_float();
            }
        } else if shape == FormulaShape::Chequer {
            for u in 0..U {
                let (centre, outer) = (at!(u, 8), at!(u, 0).add(at!(u, 1)).add(at!(u, 2)).add(at!(u, 3)));
                let inner = centre.add(centre).sub(at!(u, 4)).sub(at!(u, 5)).sub(at!(u, 6)).sub(at!(u, 7));
                values[u] = outer.add(inner).add(inner).mul(factor).to_float();
            }
        } else if shape == FormulaShape::Any {
            for u in 0..U {
                values[u] = rect!(u, 0).to_float().mul_float(W::splat(numbers[0]));
                for i in 1..3 {
                    values[u] = values[u].add_float(rect!(u, 4 * i).to_float().mul_float(W::splat(numbers[i])));
                }
            }
        } else {
            let subset = numbers.try_into().expect("a subset has eight words");
            for u in 0..U {
                let mut strips = [[factor; 3]; 4];
                for row in 0..4 {
                    let corners = [at!(u, 4 * row), at!(u, 4 * row + 1), at!(u, 4 * row + 2), at!(u, 4 * row + 3)];
                    strips[row] = [corners[1].sub(corners[0]), corners[2].sub(corners[1]), corners[3].sub(corners[2])];
                }
                let (centre, mut code) = (strips[2][1].sub(strips[1][1]), W::splat(255));
                for bit in 0..8 {
                    let (row, column) = LBP_RING[bit];
                    let is_darker = strips[row + 1][column].sub(strips[row][column]).less(centre);
                    code = code.add_where(is_darker, W::splat(-(128 >> bit)));
                }
                left[u] = code.is_in(subset);
            }
            return left;
        }
        for u in 0..U {
            left[u] = values[u].mul_float(self.norms[u]).less_float(W::splat(numbers[numbers.len() - 1]));
        }
        left
    }
}

/// Returns a stage's sum for the window whose integral image starts at `entries`.
#[cold]
pub fn exact_sum(model: &Model, stage: &Stage, entries: &[i32], layout: IntegralLayout, norm: f32) -> f64 {
    let goes_left = |node: usize| {
        let corners = literal_formula(model, node).corners;
        let at = |i: usize| entries[layout.offset(corners[i])];
        let rect = |i, down| at(i).wrapping_sub(at(i + 1)).wrapping_sub(at(i + down)).wrapping_add(at(i + down + 1));
        if model.is_lbp() {
            let code = LBP_RING
                .iter()
                .fold(0, |code, (row, column)| 2 * code + usize::from(rect(4 * row + column, 4) >= rect(5, 4)));
            return model.subsets[node][code / 32] >> (code % 32) & 1 == 1;
        }
        let weights = model.weights[model.nodes[node][2] as usize];
        let [a, b, c] = [0, 1, 2].map(|i| weights[i] * rect(4 * i, 2) as f32);
        (a + b + c) * norm < model.thresholds[node]
    };
    stage.trees.iter().fold(0.0, |sum, tree| {
        let mut node = tree.node;
        loop {
            match model.nodes[node][usize::from(!goes_left(node))] {
                child @ 1.. => node = tree.node + child as usize,
                leaf => return sum + f64::from(model.leaves[tree.leaf + leaf.unsigned_abs() as usize]),
            }
        }
    })
}
