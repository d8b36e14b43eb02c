//! A tree is walked by a single window or run without branches on many.
//!
//! Leaves are numbered from the left, and nodes come in preorder. A window's state is the leftmost leaf that it may
//! still reach, so a node moves just those windows whose state is its own leftmost leaf and whose feature is large.

use crate::{Result, require};

/// This limit lets a window's state fit in a byte.
pub const MAX_LEAVES: usize = 256;
/// Neighbouring windows that are run together.
pub const RUN: usize = 64;

#[derive(Clone, Copy)]
struct Node {
    offset: u32,
    /// A window goes right if its feature is above this.
    threshold: u8,
    /// These are the leftmost leaves of the node and of its right child.
    first: u8,
    middle: u8,
}

pub struct Tree {
    nodes: Vec<Node>,
    /// This is the largest offset.
    reach: usize,
    leaves: [f32; MAX_LEAVES],
}

impl Tree {
    /// Each split is a feature, a threshold and the number of leaves on its left. `offsets` has each feature's.
    pub fn new(splits: &[[i32; 3]], values: &[f32], offsets: &[u32]) -> Result<Self> {
        require!(values.len() == splits.len() + 1 && values.len() <= MAX_LEAVES, "a tree has {} leaves", values.len());
        require!(values.iter().all(|value| value.abs() < 1e4), "a leaf's value is out of range");
        let (mut nodes, mut pending) = (Vec::new(), vec![(0, values.len())]);
        while let Some((first, end)) = pending.pop() {
            if end - first > 1 {
                let [feature, threshold, left] = splits[nodes.len()].map(|number| number as usize);
                require!(
                    feature < offsets.len() && threshold < 256 && (1..end - first).contains(&left),
                    "a tree's split is out of range"
                );
                let (offset, middle) = (offsets[feature], first + left);
                nodes.push(Node { offset, threshold: threshold as u8, first: first as u8, middle: middle as u8 });
                pending.extend([(middle, end), (first, middle)]);
            }
        }
        let reach = nodes.iter().map(|node| node.offset as usize).max().unwrap_or(0);
        Ok(Self { nodes, reach, leaves: std::array::from_fn(|leaf| values.get(leaf).copied().unwrap_or(0.0)) })
    }

    #[inline(always)]
    pub fn value(&self, leaf: u8) -> f32 {
        self.leaves[usize::from(leaf)]
    }

    /// Returns the leaf of the window that starts `band`.
    #[inline(always)]
    pub fn walk(&self, band: &[u8]) -> u8 {
        let (mut index, mut first, mut last) = (0, 0, self.nodes.len() as u8);
        while first < last {
            let node = self.nodes[index];
            (index, first, last) = std::hint::select_unpredictable(
                band[node.offset as usize] > node.threshold,
                (index + usize::from(node.middle - first), node.middle, last),
                (index + 1, first, node.middle - 1),
            );
        }
        first
    }

    /// The leaves of the runs of windows at `starts`. Several runs keep the CPU busy while each waits for its last
    /// node.
    #[inline(always)]
    pub fn run<const RUNS: usize>(&self, band: &[u8], starts: [usize; RUNS]) -> [[u8; RUN]; RUNS] {
        let bands = starts.map(|start| band[start..][..self.reach + RUN].as_ptr());
        let mut states = [[0; RUN]; RUNS];
        for &Node { offset, threshold, first, middle } in &self.nodes {
            for run in 0..RUNS {
                // SAFETY: the slicing above covers a run at the largest offset.
                let features = unsafe { bands[run].add(offset as usize).cast::<[u8; RUN]>().read() };
                for (state, feature) in states[run].iter_mut().zip(features) {
                    *state = if (*state == first) & (feature > threshold) { middle } else { *state };
                }
            }
        }
        states
    }
}
