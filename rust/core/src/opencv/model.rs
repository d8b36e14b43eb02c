//! A cascade as plain arrays, and the checks that make it safe to run.

use crate::{Result, require};

const MAX_WINDOW: i32 = 1024;
const MAX_NODES: usize = 1 << 18;

/// Stages own consecutive trees, and a tree of `n` consecutive nodes owns `n + 1` consecutive leaves.
#[derive(Clone, Default)]
pub struct Model {
    /// The window has this width and height, in pixels.
    pub window: [i32; 2],
    /// Each stage has this many trees.
    pub stage_sizes: Vec<i32>,
    /// The thresholds are as written in a file, before OpenCV lowers them.
    pub stage_thresholds: Vec<f32>,
    /// Each tree has this many nodes.
    pub tree_sizes: Vec<i32>,
    /// A node is its left child, right child and feature. A child above 0 is a node of the tree, and any other is minus
    /// a leaf.
    pub nodes: Vec<[i32; 3]>,
    pub leaves: Vec<f32>,
    /// Each Haar node has a threshold. An LBP cascade has none.
    pub thresholds: Vec<f32>,
    /// Each LBP node has the set of codes that go left. A Haar cascade has none.
    pub subsets: Vec<[i32; 8]>,
    /// Each is x, y, width and height. A Haar feature has three, and an LBP feature has the first of its nine cells.
    pub rects: Vec<[i32; 4]>,
    /// Each Haar feature has three weights, with 0 for a rectangle that it does not use.
    pub weights: Vec<[f32; 3]>,
    /// Each Haar feature is either upright or tilted by 45°.
    pub tilted: Vec<bool>,
}

/// Where a tree's nodes and leaves start.
#[derive(Clone, Copy)]
pub struct Tree {
    pub node: usize,
    pub leaf: usize,
    pub size: usize,
}

impl Model {
    pub fn is_lbp(&self) -> bool {
        !self.subsets.is_empty()
    }

    /// Returns the trees of each stage, once everything has been checked.
    pub(super) fn checked_stages(&self) -> Result<Vec<Vec<Tree>>> {
        let [width, height] = self.window;
        require!(
            self.window.iter().all(|side| (3..=MAX_WINDOW).contains(side)),
            "its window is {width}x{height}, and each side must be from 3 to {MAX_WINDOW}"
        );
        self.check_lengths()?;
        self.check_features()?;

        let (mut sizes, mut node, mut leaf) = (self.tree_sizes.iter(), 0, 0);
        let mut stages = Vec::new();
        for &count in &self.stage_sizes {
            let mut trees = Vec::new();
            for size in sizes.by_ref().take(count as usize).map(|&size| size as usize) {
                let tree = Tree { node, leaf, size };
                self.reachable(tree)?;
                trees.push(tree);
                (node, leaf) = (node + size, leaf + size + 1);
            }
            stages.push(trees);
        }
        Ok(stages)
    }

    /// Returns the nodes that a tree's root leads to, each before its children.
    pub(super) fn reachable(&self, tree: Tree) -> Result<Vec<usize>> {
        let (mut order, mut seen, mut next) = (vec![0], vec![false; tree.size], 0);
        while let Some(&node) = order.get(next) {
            for &child in &self.nodes[tree.node + node][..2] {
                let index = child.unsigned_abs() as usize;
                require!(index < tree.size + usize::from(child <= 0), "a tree points at a node or leaf that it lacks");
                if child > 0 {
                    require!(!seen[index], "a tree is cyclic: it reaches its node {index} twice");
                    seen[index] = true;
                    order.push(index);
                }
            }
            next += 1;
        }
        Ok(order)
    }

    fn check_lengths(&self) -> Result<()> {
        let divides = |sizes: &[i32], total: usize| {
            sizes.iter().all(|&size| size > 0) && sizes.iter().map(|&size| size as u64).sum::<u64>() == total as u64
        };
        let (nodes, trees, features) = (self.nodes.len(), self.tree_sizes.len(), self.weights.len());
        require!(!self.stage_sizes.is_empty(), "it has no stages");
        require!(nodes <= MAX_NODES, "it has more than {MAX_NODES} nodes");
        require!(divides(&self.stage_sizes, trees), "a stage is empty, or the stages do not add up to the trees");
        require!(divides(&self.tree_sizes, nodes), "a tree is empty, or the trees do not add up to the nodes");
        require!(self.leaves.len() == nodes + trees, "each tree needs one leaf more than it has nodes");
        require!(self.stage_thresholds.len() == self.stage_sizes.len(), "each stage needs one threshold");
        let fits = match self.is_lbp() {
            true => self.subsets.len() == nodes && self.thresholds.len() + features + self.tilted.len() == 0,
            false => {
                self.thresholds.len() == nodes && self.rects.len() == 3 * features && self.tilted.len() == features
            }
        };
        require!(fits, "its nodes or features are incomplete");
        Ok(())
    }

    fn check_features(&self) -> Result<()> {
        let [width, height] = self.window.map(i64::from);
        let per_feature = if self.is_lbp() { 1 } else { 3 };
        for (index, rect) in self.rects.iter().enumerate() {
            let ([x, y, w, h], feature) = (rect.map(i64::from), index / per_feature);
            let (left, right, bottom) = match self.tilted.get(feature) {
                None => (x, x + 3 * w, y + 3 * h),
                Some(false) => (x, x + w, y + h),
                Some(true) => (x - h, x + w, y + w + h),
            };
            require!(
                left.min(y).min(w).min(h) >= 0 && right <= width && bottom <= height,
                "the rectangle {rect:?} of feature {feature} lies outside the {width}x{height} window"
            );
        }
        let features = self.rects.len() / per_feature;
        for &[.., feature] in &self.nodes {
            require!((feature as usize) < features, "a node uses feature {feature}, and there are {features}");
        }
        Ok(())
    }
}
