//! The early rounds run on every window of a tile. All classes read the same strip of channels.
//!
//! Even rows are scanned whole. A window of an odd row is scanned at most if the one above or below it survived.

use std::cell::Cell;
use std::ops::Range;

use super::SCORE_UNIT;
use super::active_windows::ActiveWindows;
use super::cascade::Cascade;
use super::learner::{REJECTED, WindowVector};
use super::survivor_batch::SurvivorBatch;
use crate::boxes::BBox;
use crate::channels::{CELL, Channels, MAX_COLUMNS, SPAN, Source, Strip, Workspace};
use crate::scan::{Geometry, Job, Position, Scorer, Sink, Window, WindowShape};
use crate::simd::{GROUP, I16Vector, Kernel, MAX_LANES, dispatch};
use crate::{Result, require};

/// Rows of windows that are evaluated together. It is even. More would fall out of the cache.
const BAND: usize = 16;

/// There is a bit for each window of a band, by row and vector. Row 0 is the odd row above the band's first.
type Masks = [[u32; SPAN / GROUP]; BAND + 1];

pub struct EvolveScorer {
    cascades: Vec<Cascade>,
    channels: Channels,
    geometry: Geometry,
}

impl EvolveScorer {
    /// Each class has a cascade, its object's box within the window, and its default smallest size.
    pub fn new(classes: Vec<(Cascade, BBox, f32)>, levels_per_octave: u32) -> Result<Self> {
        let shapes = classes.iter().map(|&(Cascade { spec, .. }, object, min_size)| WindowShape {
            width: spec.width(),
            height: spec.height(),
            object,
            min_size,
        });
        let geometry = Geometry::new(shapes.collect(), CELL, levels_per_octave, MAX_COLUMNS)?.centred();
        let cascades: Vec<_> = classes.into_iter().map(|(cascade, ..)| cascade).collect();
        let channels = cascades[0].spec.channels();
        require!(cascades.iter().all(|one| one.spec.channels() == channels), "the classes differ in their channels");
        Ok(Self { cascades, channels, geometry })
    }

    pub fn uses_colour(&self) -> bool {
        self.channels.colour
    }
}

impl Scorer for EvolveScorer {
    fn geometry(&self) -> &Geometry {
        &self.geometry
    }

    fn descriptor_len(&self, class: usize) -> usize {
        self.cascades[class].spec.descriptor_len()
    }

    fn scan<'a>(&self, jobs: impl Iterator<Item = Job<'a>>, sink: &mut impl Sink) {
        thread_local!(static BUFFERS: Cell<(ActiveWindows, Vec<SurvivorBatch>)> = Cell::default());
        let (mut active, mut batches) = BUFFERS.take();
        batches.resize_with(batches.len().max(self.cascades.len()), SurvivorBatch::default);
        Workspace::with(|space| {
            for job in jobs {
                dispatch(EarlyRounds { scorer: self, job, space, active: &mut active, batches: &mut batches, sink });
            }
        });
        for (batch, cascade) in batches.iter_mut().zip(&self.cascades) {
            batch.finish(cascade, sink);
        }
        BUFFERS.set((active, batches));
    }
}

struct EarlyRounds<'a, S> {
    scorer: &'a EvolveScorer,
    job: Job<'a>,
    space: &'a mut Workspace,
    active: &'a mut ActiveWindows,
    batches: &'a mut [SurvivorBatch],
    sink: &'a mut S,
}

impl<S: Sink> Kernel for EarlyRounds<'_, S> {
    type Output = ();

    #[inline(always)]
    fn run<V: I16Vector>(self) {
        let Job { pyramid, tile, .. } = self.job;
        let specs = || tile.classes.iter().map(|(class, ..)| self.scorer.cascades[*class].spec);
        let width = specs().map(|spec| spec.width()).max().unwrap_or(0);
        let height = specs().map(|spec| spec.height()).max().unwrap_or(0);
        let (left, top) = (tile.columns.start, tile.rows.start);
        let (scale, colours) = (tile.scale, pyramid.colours.as_ref());
        let source = Source { grey: &pyramid.grey, scale, colours, colour_scale: scale * CELL as f64 };
        let cells = tile.columns.len() - 1 + width;
        let mut strip =
            Strip::new(self.space, self.scorer.channels, source, (left.into(), top.into()), cells, height + BAND);

        let mut odd_masks: Vec<Masks> = vec![[[0; _]; _]; tile.classes.len()];
        // The even row that starts the next tile is scanned here too, only to activate windows in the odd row above it.
        let end = tile.rows.end + i32::from(self.scorer.cascades.iter().any(|cascade| !cascade.skips_odd_rows));
        for y in (top..end).step_by(BAND) {
            let even_rows = (y..end.min(y + BAND as i32)).step_by(2);
            let (first_row, last_row) = (top.max(y - 1), even_rows.clone().next_back().unwrap_or(y));
            strip.advance_to::<V>((first_row - top) as usize..=(last_row - top) as usize + height);
            for ((class, columns, rows), odd_masks) in tile.classes.iter().zip(&mut odd_masks) {
                let mut band = Band {
                    cascade: &self.scorer.cascades[*class],
                    active: &mut *self.active,
                    batch: &mut self.batches[*class],
                    sink: &mut *self.sink,
                    strip: strip.rows_from((first_row - top) as usize),
                    first: self.job.window(*class, left, first_row, 0.0),
                    end: tile.rows.end,
                };
                let own = (columns.start - left).max(0)..columns.end.min(tile.columns.end) - left;
                let vectors = 0..tile.columns.len().div_ceil(V::N);
                for row in even_rows.clone().filter(|row| rows.contains(row)) {
                    for vector in vectors.clone() {
                        band.activate::<V>(row, vector, lanes_within::<V>(vector, &own));
                    }
                }
                band.scan::<V>(|row, vector, survivors| {
                    odd_masks[(row - y) as usize][vector] |= survivors;
                    odd_masks[(row - y) as usize + 2][vector] |= survivors;
                });
                if !band.cascade.skips_odd_rows {
                    for row in even_rows.clone().filter(|&row| row > top.max(rows.start) && row < rows.end) {
                        for vector in vectors.clone() {
                            band.activate::<V>(row - 1, vector, odd_masks[(row - y) as usize][vector]);
                        }
                    }
                    band.scan::<V>(|_, _, _| ());
                    odd_masks[0] = odd_masks[BAND];
                    odd_masks[1..].fill([0; _]);
                }
            }
        }
    }
}

/// Returns a bit for each lane of the vector that lies among the windows.
#[inline(always)]
fn lanes_within<V: I16Vector>(vector: usize, windows: &Range<i32>) -> u32 {
    let lanes_before = |x: i32| ((1u64 << (x - (vector * V::N) as i32).clamp(0, V::N as i32)) - 1) as u32;
    lanes_before(windows.end) & !lanes_before(windows.start)
}

/// Scans a few rows for one class.
struct Band<'a, S> {
    cascade: &'a Cascade,
    active: &'a mut ActiveWindows,
    batch: &'a mut SurvivorBatch,
    sink: &'a mut S,
    strip: &'a [u16],
    /// The window at the start of `strip`.
    first: Window,
    /// Windows from this row on belong to the next tile.
    end: i32,
}

impl<S: Sink> Band<'_, S> {
    #[inline(always)]
    fn activate<V: I16Vector>(&mut self, row: i32, vector: usize, mask: u32) {
        if mask != 0 {
            let (spec, stride) = (&self.cascade.spec, self.cascade.spec.strip_strides().row);
            let start = (row - self.first.position.y) as usize * stride + vector * V::N;
            assert!(start + (spec.height() + 1) * stride + spec.width().max(MAX_LANES) + V::N <= self.strip.len());
            self.active.push::<V>(start, mask);
        }
    }

    /// Runs the early rounds on the active windows. `on_survivors` gets the row, vector and mask of the survivors,
    /// which go on to the late rounds, or to the sink if there are none.
    #[inline(always)]
    fn scan<V: I16Vector>(&mut self, mut on_survivors: impl FnMut(i32, usize, u32)) {
        let (cascade, stride) = (self.cascade, self.cascade.spec.strip_strides().row);
        let is_final = cascade.packed.is_empty();
        // SAFETY: `activate` checked a vector at the window's last corner.
        unsafe {
            if V::N == MAX_LANES && cascade.spec.width() <= MAX_LANES {
                self.active.run_rounds::<V, true>(&cascade.dense, self.strip);
            } else {
                self.active.run_rounds::<V, false>(&cascade.dense, self.strip);
            }
        }
        for (start, scores) in self.active.drain::<V>() {
            let (y, x, strip) = (self.first.position.y + (start / stride) as i32, start % stride, &self.strip[start..]);
            let mut mask = (0..V::N).fold(0, |mask, lane| mask | u32::from(scores[lane] as i16 != REJECTED) << lane);
            on_survivors(y, x / V::N, mask);
            if y >= self.end {
                continue;
            }
            let mut box_deltas = None;
            if is_final && !cascade.regression.is_empty() {
                // SAFETY: `activate` checked a vector at the last corner, and the regression is placed for the strip.
                box_deltas = Some(cascade.regression.apply::<V>(unsafe { WindowVector::new(strip.as_ptr()) }));
            }
            while mask != 0 {
                let lane = mask.trailing_zeros() as usize;
                mask &= mask - 1;
                let position = Position { x: self.first.position.x + (x + lane) as i32, y, ..self.first.position };
                let (score, box_delta) =
                    (scores[lane] as i16, box_deltas.as_ref().map_or([0.0; 4], |box_deltas| box_deltas[lane]));
                let window = Window { position, score: f32::from(score) * SCORE_UNIT, box_delta, ..self.first };
                if is_final && !S::READS_DESCRIPTORS {
                    self.sink.take(window, &[]);
                } else if !is_final || self.sink.wants(&window) {
                    self.batch.push(cascade, window, score, &strip[lane..], self.sink);
                }
            }
        }
    }
}
