//! A model compiled for speed: each feature as the fewest reads of an integral image, at fixed offsets.
//!
//! OpenCV adds a stage's leaves in order, as doubles. Here they are rounded to integers, whose order is free. The rare
//! window whose sum lies within the rounding of the threshold is judged again in OpenCV's way.

use std::ops::Range;

use super::Model;
use super::model::Tree;
use crate::Result;
use crate::simd::MAX_WORDS;

/// Windows across a tile: the bits of a `u64`.
pub const TILE_COLUMNS: usize = 64;
/// Windows down a tile. More rows repeat fewer pixels, and need more cache.
pub const TILE_ROWS: usize = 64;
/// Floats hold whole numbers exactly up to this.
const EXACT_FLOATS: f32 = (1 << 24) as f32;
const THRESHOLD_SLACK: f32 = 1e-5;

/// Where the integral images' entries lie in memory, in 32-bit values.
#[derive(Clone, Copy)]
pub struct Layout {
    /// Columns are dealt out to this many runs, so that neighbouring windows' entries are adjacent.
    pub step: usize,
    pub run: usize,
    pub row: usize,
    /// From the upright integral to the tilted one.
    pub plane: usize,
}

impl Layout {
    pub fn of_tile([width, height]: [usize; 2], step: usize) -> Self {
        let run = (TILE_COLUMNS + width / step).next_multiple_of(MAX_WORDS);
        // The spare row lets a vector start at the last window.
        Self { step, run, row: run * step, plane: run * step * (TILE_ROWS * step + height + 2) }
    }

    /// Of one window alone. Packed windows have a vector in place of each entry.
    pub fn of_window([width, height]: [usize; 2]) -> Self {
        Self { step: 1, run: width + 1, row: width + 1, plane: (width + 1) * (height + 1) }
    }

    #[inline(always)]
    pub fn at(&self, x: usize, y: usize) -> usize {
        y * self.row + (x & (self.step - 1)) * self.run + (x >> (self.step - 1))
    }
}

/// How the corners `a, b, c...` make a feature's value. All give exactly OpenCV's float.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    /// `(a - b - c + d) + factor * (e - f)`: two rectangles that share a side.
    Edge,
    /// `(a - b - c + d) + factor * (e - f - g + h)`.
    Pair,
    /// `factor * ((a + b + c + d) - 2 * (e + f + g + h) + 4 * i)`: a chequerboard.
    Chequer,
    /// Three rectangles with any weights, in floats.
    Any,
    /// The 4 by 4 corners of an LBP feature's cells.
    Lbp,
}

impl Shape {
    fn reads(self) -> usize {
        [6, 8, 9, 12, 16][self as usize]
    }
}

/// A node's question. It is as large for every shape, but the common ones use only the start.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Test {
    pub shape: Shape,
    pub factor: i32,
    pub threshold: f32,
    /// The model's node.
    pub node: u32,
    pub corners: [u32; 16],
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Stump {
    /// What going left adds, over going right.
    pub gain: i32,
    pub test: Test,
}

#[derive(Clone, Copy)]
pub enum Child {
    Leaf(i32),
    Slot(u32),
}

/// A node of a deeper tree. Children come first, and leave their values in slots; the root's slot is 0.
#[derive(Clone, Copy)]
pub struct Branch {
    pub slot: u32,
    pub children: [Child; 2],
    pub test: Test,
}

#[derive(Clone)]
pub struct Stage {
    pub stumps: Range<usize>,
    pub branches: Range<usize>,
    /// Integer sums below this range fail, and those above it pass.
    pub doubt: Range<i32>,
    /// The corners that it reads, as a measure of its cost.
    pub reads: usize,
    pub trees: Vec<Tree>,
    pub threshold: f32,
}

#[derive(Clone, Default)]
pub struct Program {
    pub stumps: Vec<Stump>,
    pub branches: Vec<Branch>,
}

impl Program {
    /// The stages, and a program whose corners are still [`corner`] codes.
    pub fn compile(model: &Model, stages: Vec<Vec<Tree>>) -> Result<(Vec<Stage>, Self)> {
        let mut program = Self::default();
        let stages = stages.into_iter().zip(&model.stage_thresholds);
        let stages = stages.map(|(trees, threshold)| program.add_stage(model, trees, threshold - THRESHOLD_SLACK));
        Ok((stages.collect::<Result<_>>()?, program))
    }

    pub fn placed(&self, layout: Layout) -> Self {
        let mut placed = self.clone();
        let stumps = placed.stumps.iter_mut().map(|stump| &mut stump.test);
        for test in stumps.chain(placed.branches.iter_mut().map(|branch| &mut branch.test)) {
            for code in &mut test.corners[..test.shape.reads()] {
                *code = offset(*code, layout) as u32;
            }
        }
        placed
    }

    fn add_stage(&mut self, model: &Model, trees: Vec<Tree>, threshold: f32) -> Result<Stage> {
        let largest = |tree: &Tree| {
            model.leaves[tree.leaf..=tree.leaf + tree.size]
                .iter()
                .fold(0.0, |most, leaf| f64::from(leaf.abs()).max(most))
        };
        let scale = f64::from(1 << 29) / trees.iter().map(largest).sum::<f64>().max(1e-30);
        let (first_stump, first_branch, mut base, mut reads) = (self.stumps.len(), self.branches.len(), 0, 0);
        for &tree in &trees {
            for slot in model.reachable(tree)?.into_iter().rev() {
                let (test, [left, right, _]) = (test_of(model, tree.node + slot), model.nodes[tree.node + slot]);
                let children = [left, right].map(|child| match child {
                    1.. => Child::Slot(child as u32),
                    _ => Child::Leaf(
                        (f64::from(model.leaves[tree.leaf + child.unsigned_abs() as usize]) * scale).round() as i32,
                    ),
                });
                reads += test.shape.reads();
                if let (0, [Child::Leaf(left), Child::Leaf(right)]) = (slot, children) {
                    self.stumps.push(Stump { gain: left - right, test });
                    base += right;
                } else {
                    self.branches.push(Branch { slot: slot as u32, children, test });
                }
            }
        }
        self.stumps[first_stump..].sort_by_key(|stump| stump.test.shape);
        let (needed, error) = (f64::from(threshold) * scale - f64::from(base), trees.len() as f64 / 2.0 + 2.0);
        Ok(Stage {
            stumps: first_stump..self.stumps.len(),
            branches: first_branch..self.branches.len(),
            doubt: (needed - error).floor() as i32..(needed + error).ceil() as i32,
            reads,
            trees,
            threshold,
        })
    }
}

/// A place in the window's upright or tilted integral image, as one number.
fn corner(x: i32, y: i32, tilted: bool) -> u32 {
    (x | y << 12 | i32::from(tilted) << 24) as u32
}

#[inline(always)]
pub fn offset(corner: u32, layout: Layout) -> usize {
    let corner = corner as usize;
    layout.at(corner & 0xfff, corner >> 12 & 0xfff) + (corner >> 24) * layout.plane
}

/// A node's test in the form that follows OpenCV step by step.
pub fn plain_test(model: &Model, node: usize) -> Test {
    let feature = model.nodes[node][2] as usize;
    let mut test = Test { shape: Shape::Lbp, factor: 0, threshold: 0.0, node: node as u32, corners: [0; 16] };
    if model.is_lbp() {
        let [x, y, w, h] = model.rects[feature];
        test.corners = std::array::from_fn(|i| corner(x + i as i32 % 4 * w, y + i as i32 / 4 * h, false));
        return test;
    }
    (test.shape, test.threshold) = (Shape::Any, model.thresholds[node]);
    let tilted = model.tilted[feature];
    for (corners, &[x, y, w, h]) in test.corners.chunks_mut(4).zip(&model.rects[3 * feature..][..3]) {
        let points = match tilted {
            false => [(x, y), (x + w, y), (x, y + h), (x + w, y + h)],
            true => [(x, y), (x - h, y + h), (x + w, y + w), (x + w - h, y + w + h)],
        };
        corners.copy_from_slice(&points.map(|(x, y)| corner(x, y, tilted)));
    }
    test
}

/// The cheapest test that gives the same answers. Integers may replace floats where these would never round.
fn test_of(model: &Model, node: usize) -> Test {
    let (plain, feature) = (plain_test(model, node), model.nodes[node][2] as usize);
    let Some(&weights) = model.weights.get(feature) else { return plain };
    let brightest = if model.tilted[feature] { 2.0 * 255.0 } else { 255.0 };
    let rects = model.rects[3 * feature..].iter().zip(weights);
    let bound: f32 = rects.map(|(&[.., w, h], weight)| (w * h).max(1) as f32 * brightest * weight.abs()).sum();
    if bound >= EXACT_FLOATS / 1.01 || weights.iter().any(|weight| weight.fract() != 0.0) {
        return plain;
    }
    let mut terms: Vec<(i32, u32)> = Vec::with_capacity(12);
    for (i, &corner) in plain.corners[..12].iter().enumerate() {
        let factor = weights[i / 4] as i32 * [1, -1, -1, 1][i % 4];
        match terms.iter_mut().find(|term| term.1 == corner) {
            Some(term) => term.0 += factor,
            None => terms.push((factor, corner)),
        }
    }
    terms.retain(|term| term.0 != 0);
    terms.sort_unstable_by_key(|term| (term.0.abs(), term.0));
    let (shape, factor, order): (_, _, &[usize]) = match terms.iter().map(|term| term.0).collect::<Vec<_>>()[..] {
        [-1, -1, 1, 1, minus, plus] if minus == -plus => (Shape::Edge, plus, &[2, 0, 1, 3, 5, 4]),
        [-1, -1, 1, 1, a, b, c, d] if [a, b, c] == [-d, -d, d] => (Shape::Pair, d, &[2, 0, 1, 3, 6, 4, 5, 7]),
        [a, b, c, d, e, f, g, h, i] if [b, c, d, e, f, g, h, i] == [1, 1, 1, -2, -2, -2, -2, 4].map(|k| k * a) => {
            (Shape::Chequer, a, &[0, 1, 2, 3, 4, 5, 6, 7, 8])
        }
        _ if weights[0] == -1.0 && weights[2] == 0.0 => {
            let mut corners = plain.corners;
            corners.swap(0, 1);
            corners.swap(2, 3);
            return Test { shape: Shape::Pair, factor: weights[1] as i32, corners, ..plain };
        }
        _ => return plain,
    };
    Test { shape, factor, corners: std::array::from_fn(|i| order.get(i).map_or(0, |&term| terms[term].1)), ..plain }
}
