//! A model compiled for speed: each stage as runs of like nodes, which loops without branches can take.
//!
//! OpenCV adds a stage's leaves in order, as doubles. Here they are rounded to integers, whose order is free. The rare
//! window whose sum lies within the rounding of the threshold is evaluated again in OpenCV's way.

use std::ops::Range;

use super::Model;
use super::formula::{Formula, FormulaShape, cheapest_formula};
use super::layout::IntegralLayout;
use super::model::Tree;
use crate::Result;

const THRESHOLD_SLACK: f32 = 1e-5;
/// Offsets for packed windows are stored times this, so that an address's own scaling can do the rest.
pub const PACKED_UNIT: usize = 8;

/// A node's record is words: its two sides and its slot, then the numbers of its question, then its corners.
///
/// A side is a leaf's value, or the slot where a child left its own. A stump's first side is what going left adds over
/// going right. The numbers are a factor or three weights followed by the threshold, or else an LBP node's subset.
pub const SLOT: usize = 2;
pub const NUMBERS: usize = 3;

pub const fn first_corner(shape: FormulaShape) -> usize {
    NUMBERS + [2, 2, 2, 4, 8][shape as usize]
}

pub const fn record_len(shape: FormulaShape) -> usize {
    first_corner(shape) + shape.reads()
}

/// What the nodes of a run share. Its order puts children before their parents.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    /// The longest way down from here has this many nodes.
    height: u32,
    pub shape: FormulaShape,
    /// A root adds its value to the stage's sum, and any other node leaves it in its slot.
    pub is_root: bool,
    pub has_child: [bool; 2],
}

impl Kind {
    #[inline(always)]
    pub fn is_stump(self) -> bool {
        self.is_root && self.height == 0
    }
}

pub struct Run {
    pub kind: Kind,
    /// Its records' place in a program.
    pub words: Range<usize>,
}

pub struct Stage {
    pub runs: Vec<Run>,
    pub slots: usize,
    /// Integer sums below this range fail, and those above it pass.
    pub uncertain: Range<i32>,
    /// The corners that it reads, as a measure of its cost.
    pub reads: usize,
    pub trees: Vec<Tree>,
    pub threshold: f32,
}

/// Holds the records of all stages.
#[derive(Clone, Default)]
pub struct Program(pub Vec<i32>);

struct Node {
    kind: Kind,
    sides: [i32; 2],
    slot: i32,
    /// The node has this index in the model.
    index: usize,
    formula: Formula,
}

impl Program {
    /// Returns the stages, and a program whose corners are not yet offsets.
    pub fn compile(model: &Model, stages: Vec<Vec<Tree>>) -> Result<(Vec<Stage>, Self)> {
        let mut program = Self::default();
        let stages = stages.into_iter().zip(&model.stage_thresholds);
        let stages = stages.map(|(trees, threshold)| program.add_stage(model, trees, threshold - THRESHOLD_SLACK));
        Ok((stages.collect::<Result<_>>()?, program))
    }

    /// Returns a copy whose corners are offsets in `layout`, times `unit`.
    pub fn placed(&self, stages: &[Stage], layout: IntegralLayout, unit: usize) -> Self {
        let mut placed = self.clone();
        for Run { kind, words } in stages.iter().flat_map(|stage| &stage.runs) {
            for record in placed.0[words.clone()].chunks_mut(record_len(kind.shape)) {
                for corner in &mut record[first_corner(kind.shape)..] {
                    *corner = (layout.offset(*corner as u32) * unit) as i32;
                }
            }
        }
        placed
    }

    fn add_stage(&mut self, model: &Model, trees: Vec<Tree>, threshold: f32) -> Result<Stage> {
        let leaves = |tree: &Tree| model.leaves[tree.leaf..=tree.leaf + tree.size].iter().copied();
        let largest_sum = |value: &dyn Fn(f32) -> f64| -> f64 {
            trees.iter().map(|tree| leaves(tree).map(|leaf| value(leaf).abs()).fold(0.0, f64::max)).sum()
        };
        // Leaves that are not finite get finite stand-ins that decide the stage as they do in OpenCV. Minus infinity
        // outweighs all finite leaves and the threshold. Infinity and NaN outweigh everything, and so always pass.
        let beyond_finite = 2.0 * largest_sum(&|leaf| if leaf.is_finite() { leaf.into() } else { 0.0 }) + 1.0;
        let needed = if threshold.is_nan() { f64::NEG_INFINITY } else { f64::from(threshold).min(beyond_finite) };
        let decisive = beyond_finite + if needed.is_finite() { needed.abs() } else { 0.0 };
        let minus_infinities = trees.iter().flat_map(leaves).filter(|&leaf| leaf == f32::NEG_INFINITY).count();
        let stand_in = |leaf: f32| match leaf {
            _ if leaf.is_finite() => leaf.into(),
            f32::NEG_INFINITY => -decisive,
            _ => decisive * (minus_infinities + 1) as f64,
        };
        let scale = f64::from(1 << 29) / largest_sum(&stand_in).max(1e-30);
        let (mut nodes, mut slots, mut base) = (Vec::new(), 0, 0);
        for &tree in &trees {
            add_tree(&mut nodes, model, tree, |leaf| (stand_in(leaf) * scale).round() as i32, slots)?;
            slots += tree.size - 1;
        }
        for node in nodes.iter_mut().filter(|node| node.kind.is_stump()) {
            node.sides[0] -= node.sides[1];
            base += node.sides[1];
        }
        nodes.sort_by_key(|node| node.kind);
        let runs = nodes.chunk_by(|a, b| a.kind == b.kind).map(|run| self.add_run(model, run)).collect();
        let (needed, error) = (needed * scale - f64::from(base), trees.len() as f64 / 2.0 + 2.0);
        Ok(Stage {
            runs,
            slots,
            uncertain: (needed - error).floor() as i32..(needed + error).ceil() as i32,
            reads: nodes.iter().map(|node| node.kind.shape.reads()).sum(),
            trees,
            threshold,
        })
    }

    fn add_run(&mut self, model: &Model, nodes: &[Node]) -> Run {
        let (words, bits) = (&mut self.0, |float: f32| float.to_bits() as i32);
        let start = words.len();
        for &Node { sides: [left, right], slot, index, formula, .. } in nodes {
            words.extend([left, right, slot]);
            match formula.shape {
                FormulaShape::Lbp => words.extend(model.subsets[index]),
                FormulaShape::Any => words.extend(model.weights[model.nodes[index][2] as usize].map(bits)),
                _ => words.push(formula.factor),
            }
            words.extend(model.thresholds.get(index).copied().map(bits));
            words.extend(formula.corners[..formula.shape.reads()].iter().map(|&corner| corner as i32));
        }
        Run { kind: nodes[0].kind, words: start..words.len() }
    }
}

/// Adds a tree's nodes, with quantised leaves. Those below the root take the slots from `first_slot` on.
fn add_tree(
    nodes: &mut Vec<Node>,
    model: &Model,
    tree: Tree,
    quantise: impl Fn(f32) -> i32,
    first_slot: usize,
) -> Result<()> {
    let (slot_of, mut heights) = (|node: i32| first_slot as i32 + node - 1, vec![0; tree.size]);
    for node in model.reachable(tree)?.into_iter().rev() {
        let index = tree.node + node;
        let ([left, right, _], formula) = (model.nodes[index], cheapest_formula(model, index));
        let sides = [left, right].map(|link| match link {
            1.. => {
                heights[node] = u32::max(heights[node], heights[link as usize] + 1);
                slot_of(link)
            }
            _ => quantise(model.leaves[tree.leaf + link.unsigned_abs() as usize]),
        });
        let (height, has_child) = (heights[node], [left > 0, right > 0]);
        let kind = Kind { height, shape: formula.shape, is_root: node == 0, has_child };
        nodes.push(Node { kind, sides, slot: slot_of(node as i32), index, formula });
    }
    Ok(())
}
