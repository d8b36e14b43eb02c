//! Runs forests on every window of a tile, a band of rows at a time. All classes read the same planes.

use super::planes::{MAX_POOL, Planes};
use super::tree::{RUN, Tree};
use crate::boxes::BBox;
use crate::channels::{CELL, MAX_COLUMNS, Source, Strip, Workspace};
use crate::scan::{Geometry, Job, Position, Scorer, Sink, Window, WindowShape};
use crate::scorers::evolve::ChannelWindow;
use crate::simd::{I16Vector, Kernel, MAX_LANES, dispatch};
use crate::{Result, require};

const BAND_ROWS: usize = 16;
/// When no more windows of a run are left, they walk the other trees one by one.
const MAX_SCALAR_WINDOWS: usize = 4;
const REJECTED: f32 = f32::NEG_INFINITY;

/// One class's trees, as they are stored.
pub struct Forest<'a> {
    pub spec: ChannelWindow,
    /// Rectangles of channel, x, y, width and height.
    pub features: &'a [[i16; 5]],
    /// The trees' splits are in preorder. Each has a feature, a threshold, and the number of leaves on the left.
    pub splits: &'a [[i32; 3]],
    /// The trees' leaves, from the left, add these to a window's score.
    pub leaves: &'a [f32],
    pub leaf_counts: &'a [i32],
    /// A window whose score is below a tree's reject threshold after that tree is rejected.
    pub reject_thresholds: &'a [f32],
    pub object: BBox,
    pub min_size: f32,
}

struct PlacedForest {
    trees: Vec<(Tree, f32)>,
    /// A window's descriptor has the features at these offsets.
    descriptor_offsets: Vec<u32>,
}

pub struct ForestScorer {
    forests: Vec<PlacedForest>,
    planes: Planes,
    geometry: Geometry,
}

impl ForestScorer {
    pub fn new(forests: &[Forest], levels_per_octave: u32) -> Result<Self> {
        let shapes = forests.iter().map(|&Forest { spec, object, min_size, .. }| WindowShape {
            width: spec.width(),
            height: spec.height(),
            object,
            min_size,
        });
        let geometry = Geometry::new(shapes.collect(), CELL, levels_per_octave, MAX_COLUMNS)?;
        let channels = forests[0].spec.channels();
        require!(forests.iter().all(|one| one.spec.channels() == channels), "the classes differ in their channels");
        let planes = Planes::new(channels, forests.iter().flat_map(|forest| forest.features))?;
        let forests = forests.iter().map(|forest| forest.place(&planes)).collect::<Result<_>>()?;
        Ok(Self { forests, planes, geometry })
    }

    pub fn uses_colour(&self) -> bool {
        self.planes.channels().colour
    }
}

impl Forest<'_> {
    fn place(&self, planes: &Planes) -> Result<PlacedForest> {
        let offsets = self.features.iter().map(|&rect| planes.offset(rect, &self.spec)).collect::<Result<Vec<_>>>()?;
        require!(!offsets.is_empty() && !self.reject_thresholds.is_empty(), "a forest has no features or no trees");
        require!(self.reject_thresholds.len() == self.leaf_counts.len(), "a forest has not one floor for each tree");
        let (mut splits, mut leaves, mut trees) = (self.splits, self.leaves, Vec::new());
        for (&count, &reject_threshold) in self.leaf_counts.iter().zip(self.reject_thresholds) {
            let count = count as usize;
            require!((1..=leaves.len().min(splits.len() + 1)).contains(&count), "a tree lacks some of its nodes");
            require!(reject_threshold.is_finite(), "a tree's floor is {reject_threshold}");
            trees.push((Tree::new(&splits[..count - 1], &leaves[..count], &offsets)?, reject_threshold));
            (splits, leaves) = (&splits[count - 1..], &leaves[count..]);
        }
        Ok(PlacedForest { trees, descriptor_offsets: offsets })
    }
}

impl Scorer for ForestScorer {
    fn geometry(&self) -> &Geometry {
        &self.geometry
    }

    fn descriptor_len(&self, class: usize) -> usize {
        self.forests[class].descriptor_offsets.len()
    }

    fn scan<'a>(&self, jobs: impl Iterator<Item = Job<'a>>, sink: &mut impl Sink) {
        let mut band = Vec::new();
        Workspace::with(|space| {
            for job in jobs {
                dispatch(TileScan { scorer: self, job, space, band: &mut band, sink });
            }
        });
    }
}

struct TileScan<'a, S> {
    scorer: &'a ForestScorer,
    job: Job<'a>,
    space: &'a mut Workspace,
    band: &'a mut Vec<u8>,
    sink: &'a mut S,
}

/// Neighbouring windows of which some are still in.
struct Run {
    first: Window,
    /// The first window has this place in the band.
    start: usize,
    scores: [f32; RUN],
}

impl<S: Sink> Kernel for TileScan<'_, S> {
    type Output = ();

    #[inline(always)]
    fn run<V: I16Vector>(self) {
        let Self { scorer: ForestScorer { forests, planes, geometry }, job, space, band, sink } = self;
        let Job { pyramid, tile, .. } = job;
        let shapes = || tile.classes.iter().map(|(class, ..)| geometry.shapes()[*class]);
        let cells = tile.columns.len() - 1 + shapes().map(|shape| shape.width).max().unwrap_or(0);
        let height = shapes().map(|shape| shape.height).max().unwrap_or(0);
        let (left, top, scale, row_len) = (tile.columns.start, tile.rows.start, tile.scale, planes.row_len());
        let source =
            Source { grey: &pyramid.grey, scale, colours: pyramid.colours.as_ref(), colour_scale: scale * CELL as f64 };
        let mut strip = Strip::new(space, planes.channels(), source, (left.into(), top.into()), cells, MAX_POOL + 2);
        band.resize(band.len().max((BAND_ROWS + height) * row_len + RUN), 0);

        let mut runs = Vec::new();
        for first in (0..tile.rows.len()).step_by(BAND_ROWS) {
            let rows = BAND_ROWS.min(tile.rows.len() - first);
            let kept = if first == 0 { 0 } else { height - 1 };
            band.copy_within(BAND_ROWS * row_len..(BAND_ROWS + kept) * row_len, 0);
            for row in kept..rows + height - 1 {
                planes.pool::<V>(&mut strip, first + row, cells, &mut band[row * row_len..]);
            }
            for (class, own_columns, own_rows) in &tile.classes {
                let end = own_columns.end.min(tile.columns.end);
                for x in (own_columns.start.max(left)..end).step_by(RUN) {
                    for (row, y) in (top + first as i32..).take(rows).enumerate().filter(|(_, y)| own_rows.contains(y))
                    {
                        runs.push(Run {
                            first: job.window(*class, x, y, 0.0),
                            start: row * row_len + (x - left) as usize,
                            scores: std::array::from_fn(|lane| if x + (lane as i32) < end { 0.0 } else { REJECTED }),
                        });
                    }
                    forests[*class].evaluate(&mut runs, band, sink);
                }
            }
        }
    }
}

impl PlacedForest {
    /// Gives the sink the windows that pass, and empties `runs`.
    fn evaluate(&self, runs: &mut Vec<Run>, band: &[u8], sink: &mut impl Sink) {
        for (done, (tree, reject_threshold)) in (1..).zip(&self.trees) {
            dispatch(ApplyTree { tree, reject_threshold: *reject_threshold, runs, band });
            runs.retain(|run| {
                let goes_on = done < self.trees.len()
                    && run.scores.iter().filter(|&&score| score != REJECTED).count() > MAX_SCALAR_WINDOWS;
                if !goes_on {
                    self.finish(run, done, band, sink);
                }
                goes_on
            });
            if runs.is_empty() {
                break;
            }
        }
    }

    fn finish<S: Sink>(&self, run: &Run, done: usize, band: &[u8], sink: &mut S) {
        let descriptor_offsets = if S::READS_DESCRIPTORS { &self.descriptor_offsets[..] } else { &[] };
        for (lane, &score) in run.scores.iter().enumerate().filter(|(_, score)| **score != REJECTED) {
            let band = &band[run.start + lane..];
            let add = |score: f32, (tree, reject_threshold): &(Tree, f32)| {
                Some(score + tree.value(tree.walk(band))).filter(|sum| sum >= reject_threshold)
            };
            let Some(score) = self.trees[done..].iter().try_fold(score, add) else { continue };
            let window = Window {
                position: Position { x: run.first.position.x + lane as i32, ..run.first.position },
                score,
                ..run.first
            };
            if sink.wants(&window) {
                let descriptor: Vec<u16> =
                    descriptor_offsets.iter().map(|&offset| band[offset as usize].into()).collect();
                sink.take(window, &descriptor);
            }
        }
    }
}

/// One tree on all the runs.
struct ApplyTree<'a> {
    tree: &'a Tree,
    reject_threshold: f32,
    runs: &'a mut [Run],
    band: &'a [u8],
}

impl ApplyTree<'_> {
    #[inline(always)]
    fn in_groups<const RUNS: usize>(self) {
        for runs in self.runs.chunks_mut(RUNS) {
            let starts = std::array::from_fn(|run| runs[run.min(runs.len() - 1)].start);
            // Without the black box, the compiler would take the states out of their vectors for the look-ups below.
            let leaves = std::hint::black_box(self.tree.run::<RUNS>(self.band, starts));
            for (run, leaves) in runs.iter_mut().zip(&leaves) {
                for (score, &leaf) in run.scores.iter_mut().zip(leaves) {
                    let sum = *score + self.tree.value(leaf);
                    *score = if sum >= self.reject_threshold { sum } else { REJECTED };
                }
            }
        }
    }
}

impl Kernel for ApplyTree<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: I16Vector>(self) {
        // This keeps as many states as fit the registers.
        if V::N == MAX_LANES { self.in_groups::<4>() } else { self.in_groups::<2>() }
    }
}
