//! Runs forests on every window of a tile, a band of rows at a time. All classes read the same planes.

use super::planes::{MAX_POOL, Planes};
use super::tree::{RUN, Tree};
use crate::boxes::Bounds;
use crate::channels::{CELL, MAX_COLUMNS, Source, Strip, Workspace};
use crate::evolved::Frame;
use crate::scan::{Geometry, Job, Place, Scorer, Shape, Sink, Window};
use crate::simd::{Kernel, Lanes, MAX_LANES, dispatch};
use crate::{Result, require};

const BAND_ROWS: usize = 16;
/// When no more windows of a run are left, they walk the other trees one by one.
const FEW: usize = 4;
const REJECTED: f32 = f32::NEG_INFINITY;

/// One class's trees, as they are stored.
pub struct Forest<'a> {
    pub frame: Frame,
    /// Rectangles of channel, x, y, width and height.
    pub features: &'a [[i16; 5]],
    /// The trees' splits in preorder: feature, threshold, and the number of leaves on the left.
    pub splits: &'a [[i32; 3]],
    /// What the trees' leaves add to a window's score, from the left.
    pub leaves: &'a [f32],
    pub leaf_counts: &'a [i32],
    /// A window whose score is below a tree's floor after that tree is rejected.
    pub floors: &'a [f32],
    pub object: Bounds,
    pub min_size: f32,
}

struct Placed {
    trees: Vec<(Tree, f32)>,
    /// The offsets of the features that describe a window.
    described: Vec<u32>,
}

pub struct Scanner {
    forests: Vec<Placed>,
    planes: Planes,
    geometry: Geometry,
}

impl Scanner {
    pub fn new(forests: &[Forest], levels_per_octave: u32) -> Result<Self> {
        let shapes = forests.iter().map(|&Forest { frame, object, min_size, .. }| Shape {
            width: frame.width(),
            height: frame.height(),
            object,
            min_size,
        });
        let geometry = Geometry::new(shapes.collect(), CELL, levels_per_octave, MAX_COLUMNS)?;
        let channels = forests[0].frame.channels();
        require!(forests.iter().all(|one| one.frame.channels() == channels), "the classes differ in their channels");
        let planes = Planes::new(channels, forests.iter().flat_map(|forest| forest.features))?;
        let forests = forests.iter().map(|forest| forest.place(&planes)).collect::<Result<_>>()?;
        Ok(Self { forests, planes, geometry })
    }

    pub fn uses_colour(&self) -> bool {
        self.planes.channels().colour
    }
}

impl Forest<'_> {
    fn place(&self, planes: &Planes) -> Result<Placed> {
        let offsets = self.features.iter().map(|&rect| planes.offset(rect, &self.frame)).collect::<Result<Vec<_>>>()?;
        require!(!offsets.is_empty() && !self.floors.is_empty(), "a forest has no features or no trees");
        require!(self.floors.len() == self.leaf_counts.len(), "a forest has not one floor for each tree");
        let (mut splits, mut leaves, mut trees) = (self.splits, self.leaves, Vec::new());
        for (&count, &floor) in self.leaf_counts.iter().zip(self.floors) {
            let count = count as usize;
            require!((1..=leaves.len().min(splits.len() + 1)).contains(&count), "a tree lacks some of its nodes");
            require!(floor.is_finite(), "a tree's floor is {floor}");
            trees.push((Tree::new(&splits[..count - 1], &leaves[..count], &offsets)?, floor));
            (splits, leaves) = (&splits[count - 1..], &leaves[count..]);
        }
        Ok(Placed { trees, described: offsets })
    }
}

impl Scorer for Scanner {
    fn geometry(&self) -> &Geometry {
        &self.geometry
    }

    fn description_len(&self, class: usize) -> usize {
        self.forests[class].described.len()
    }

    fn scan<'a>(&self, jobs: impl Iterator<Item = Job<'a>>, sink: &mut impl Sink) {
        let mut band = Vec::new();
        Workspace::with(|space| {
            for job in jobs {
                dispatch(TileScan { scanner: self, job, space, band: &mut band, sink });
            }
        });
    }
}

struct TileScan<'a, S> {
    scanner: &'a Scanner,
    job: Job<'a>,
    space: &'a mut Workspace,
    band: &'a mut Vec<u8>,
    sink: &'a mut S,
}

/// Neighbouring windows of which some are still in.
struct Run {
    first: Window,
    /// The first window's place in the band.
    start: usize,
    scores: [f32; RUN],
}

impl<S: Sink> Kernel for TileScan<'_, S> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanes>(self) {
        let Self {
            scanner: Scanner { forests, planes, geometry },
            job: Job { picture, pyramid, tile },
            space,
            band,
            sink,
        } = self;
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
                        let place = Place { picture, class: *class as u16, level: tile.level, y, x };
                        runs.push(Run {
                            first: Window { place, scale: scale as f32, score: 0.0, nudge: [0.0; 4] },
                            start: row * row_len + (x - left) as usize,
                            scores: std::array::from_fn(|lane| if x + (lane as i32) < end { 0.0 } else { REJECTED }),
                        });
                    }
                    forests[*class].vote(&mut runs, band, sink);
                }
            }
        }
    }
}

impl Placed {
    /// Gives the sink the windows that pass, and empties `runs`.
    fn vote(&self, runs: &mut Vec<Run>, band: &[u8], sink: &mut impl Sink) {
        for (done, (tree, floor)) in (1..).zip(&self.trees) {
            dispatch(Vote { tree, floor: *floor, runs, band });
            runs.retain(|run| {
                let goes_on =
                    done < self.trees.len() && run.scores.iter().filter(|&&score| score != REJECTED).count() > FEW;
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
        let described = if S::READS_DESCRIPTIONS { &self.described[..] } else { &[] };
        for (lane, &score) in run.scores.iter().enumerate().filter(|(_, score)| **score != REJECTED) {
            let band = &band[run.start + lane..];
            let add = |score: f32, (tree, floor): &(Tree, f32)| {
                Some(score + tree.value(tree.walk(band))).filter(|sum| sum >= floor)
            };
            let Some(score) = self.trees[done..].iter().try_fold(score, add) else { continue };
            let window =
                Window { place: Place { x: run.first.place.x + lane as i32, ..run.first.place }, score, ..run.first };
            if sink.wants(&window) {
                let description: Vec<u16> = described.iter().map(|&offset| band[offset as usize].into()).collect();
                sink.take(window, &description);
            }
        }
    }
}

/// One tree on all the runs.
struct Vote<'a> {
    tree: &'a Tree,
    floor: f32,
    runs: &'a mut [Run],
    band: &'a [u8],
}

impl Vote<'_> {
    #[inline(always)]
    fn in_groups<const RUNS: usize>(self) {
        for runs in self.runs.chunks_mut(RUNS) {
            let starts = std::array::from_fn(|run| runs[run.min(runs.len() - 1)].start);
            // Opaque, or the compiler would take the states out of their vectors for the look-ups below.
            let leaves = std::hint::black_box(self.tree.run::<RUNS>(self.band, starts));
            for (run, leaves) in runs.iter_mut().zip(&leaves) {
                for (score, &leaf) in run.scores.iter_mut().zip(leaves) {
                    let sum = *score + self.tree.value(leaf);
                    *score = if sum >= self.floor { sum } else { REJECTED };
                }
            }
        }
    }
}

impl Kernel for Vote<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanes>(self) {
        // As many states as fit the registers.
        if V::N == MAX_LANES { self.in_groups::<4>() } else { self.in_groups::<2>() }
    }
}
