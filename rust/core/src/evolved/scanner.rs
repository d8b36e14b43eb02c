//! The early rounds, on every window of a tile. All classes read the same strip of channels.
//!
//! Even rows are scanned whole. A window of an odd row is scanned only if the one above or below it survived.

use std::cell::Cell;
use std::ops::Range;

use super::SCORE_UNIT;
use super::block::Block;
use super::cascade::Cascade;
use super::learner::{REJECTED, Windows, apply_all};
use super::regression::Nudges;
use crate::boxes::Bounds;
use crate::channels::{CELL, Channels, MAX_COLUMNS, SPAN, Source, Strip, Workspace};
use crate::scan::{Geometry, Job, Place, Scorer, Shape, Sink, Window};
use crate::simd::{GROUP, Kernel, Lanes, MAX_LANES, dispatch};
use crate::{Result, require};

/// A bit for each window of a row, by vector.
type Marks = [u32; SPAN / GROUP];

pub struct Scanner {
    cascades: Vec<Cascade>,
    channels: Channels,
    geometry: Geometry,
}

impl Scanner {
    /// Each class has a cascade, its object's box within the window, and its default smallest size.
    pub fn new(classes: Vec<(Cascade, Bounds, f32)>, levels_per_octave: u32) -> Result<Self> {
        let shapes = classes.iter().map(|&(Cascade { frame, .. }, object, min_size)| Shape {
            width: frame.width(),
            height: frame.height(),
            object,
            min_size,
        });
        let geometry = Geometry::new(shapes.collect(), CELL, levels_per_octave, MAX_COLUMNS)?.centred();
        let cascades: Vec<_> = classes.into_iter().map(|(cascade, ..)| cascade).collect();
        let channels = cascades[0].frame.channels();
        require!(cascades.iter().all(|one| one.frame.channels() == channels), "the classes differ in their channels");
        Ok(Self { cascades, channels, geometry })
    }

    pub fn uses_colour(&self) -> bool {
        self.channels.colour
    }
}

impl Scorer for Scanner {
    fn geometry(&self) -> &Geometry {
        &self.geometry
    }

    fn description_len(&self, class: usize) -> usize {
        self.cascades[class].frame.description_len()
    }

    fn scan<'a>(&self, jobs: impl Iterator<Item = Job<'a>>, sink: &mut impl Sink) {
        thread_local!(static BLOCKS: Cell<Vec<Block>> = const { Cell::new(Vec::new()) });
        let mut blocks = BLOCKS.take();
        blocks.resize_with(blocks.len().max(self.cascades.len()), Block::default);
        Workspace::with(|space| {
            for job in jobs {
                dispatch(EarlyRounds { scanner: self, job, space, blocks: &mut blocks, sink });
            }
        });
        for (block, cascade) in blocks.iter_mut().zip(&self.cascades) {
            block.finish(cascade, sink);
        }
        BLOCKS.set(blocks);
    }
}

struct EarlyRounds<'a, S> {
    scanner: &'a Scanner,
    job: Job<'a>,
    space: &'a mut Workspace,
    blocks: &'a mut [Block],
    sink: &'a mut S,
}

impl<S: Sink> Kernel for EarlyRounds<'_, S> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanes>(self) {
        let Job { picture, pyramid, tile } = self.job;
        let frames = || tile.classes.iter().map(|(class, ..)| self.scanner.cascades[*class].frame);
        let width = frames().map(|frame| frame.width()).max().unwrap_or(0);
        let height = frames().map(|frame| frame.height()).max().unwrap_or(0);
        let (left, top) = (tile.columns.start, tile.rows.start);
        let (scale, colours) = (tile.scale, pyramid.colours.as_ref());
        let source = Source { grey: &pyramid.grey, scale, colours, colour_scale: scale * CELL as f64 };
        let cells = tile.columns.len() - 1 + width;
        let mut strip =
            Strip::new(self.space, self.scanner.channels, source, (left.into(), top.into()), cells, height + 2);

        let mut survivors_above = vec![[0; _]; tile.classes.len()];
        // The even row that starts the next tile is scanned here too, only to mark the odd row above it.
        for y in (top..=tile.rows.end).step_by(2) {
            strip.advance_to::<V>((y - top) as usize + height);
            for ((class, columns, rows), above) in tile.classes.iter().zip(&mut survivors_above) {
                if !rows.contains(&y) {
                    continue;
                }
                let place = Place { picture, class: *class as u16, level: tile.level, y, x: left };
                let mut row = RowScan {
                    cascade: &self.scanner.cascades[*class],
                    block: &mut self.blocks[*class],
                    sink: &mut *self.sink,
                    first: Window { place, scale: scale as f32, score: 0.0, nudge: [0.0; 4] },
                    vectors: tile.columns.len().div_ceil(V::N),
                };
                let own = (columns.start - left).max(0)..columns.end.min(tile.columns.end) - left;
                let mut marks = row.mark::<V>(own);
                let mut below = marks;
                for odd in [false, true] {
                    if odd {
                        if y == top || y == rows.start {
                            break;
                        }
                        for vector in 0..row.vectors {
                            marks[vector] |= above[vector];
                        }
                        row.first.place.y -= 1;
                    }
                    let row_y = row.first.place.y;
                    row.scan::<V>(strip.from_row((row_y - top) as usize), &mut marks, row_y < tile.rows.end);
                    if !odd {
                        below = marks;
                    }
                }
                *above = below;
            }
        }
    }
}

struct RowScan<'a, S> {
    cascade: &'a Cascade,
    block: &'a mut Block,
    sink: &'a mut S,
    /// The window of the row's first lane.
    first: Window,
    vectors: usize,
}

impl<S: Sink> RowScan<'_, S> {
    #[inline(always)]
    fn mark<V: Lanes>(&self, windows: Range<i32>) -> Marks {
        let mut marks = [0; _];
        for (vector, marks) in marks[..self.vectors].iter_mut().enumerate() {
            let lanes_before = |x: i32| ((1u64 << (x - (vector * V::N) as i32).clamp(0, V::N as i32)) - 1) as u32;
            *marks = lanes_before(windows.end) & !lanes_before(windows.start);
        }
        marks
    }

    /// Runs the early rounds on the marked windows, and leaves the survivors marked.
    #[inline(always)]
    fn scan<V: Lanes>(&mut self, strip: &[u16], marks: &mut Marks, passes_on: bool) {
        let frame = &self.cascade.frame;
        assert!(strip.len() >= (frame.height() + 1) * frame.strip_strides().row + frame.width() + self.vectors * V::N);
        for (vector, marks) in marks[..self.vectors].iter_mut().enumerate().filter(|(_, marks)| **marks != 0) {
            let strip = &strip[vector * V::N..];
            // SAFETY: the assertion covers a vector at the frame's last corner.
            let at = unsafe { Windows::new(strip.as_ptr()) };
            let start = V::zero_or(*marks, REJECTED as u16);
            *marks = 0;
            let Some(scores) = apply_all(&self.cascade.dense, at, start) else { continue };
            *marks = survivors::<V>(&scores.to_array());
            if passes_on {
                let is_final = self.cascade.packed.is_empty() && !self.cascade.regression.is_empty();
                let nudges = if is_final { Some(self.cascade.regression.apply::<V>(at)) } else { None };
                self.pass_on(&scores.to_array(), *marks, nudges.as_ref(), vector * V::N, strip);
            }
        }
    }

    /// Hands a vector's survivors to the late rounds, or to the sink if there are none.
    #[inline(never)]
    fn pass_on(&mut self, scores: &[u16; MAX_LANES], mut marks: u32, nudges: Option<&Nudges>, x: usize, strip: &[u16]) {
        while marks != 0 {
            let lane = marks.trailing_zeros() as usize;
            marks &= marks - 1;
            let place = Place { x: self.first.place.x + (x + lane) as i32, ..self.first.place };
            let (score, nudge) = (scores[lane] as i16, nudges.map_or([0.0; 4], |nudges| nudges[lane]));
            let window = Window { place, score: f32::from(score) * SCORE_UNIT, nudge, ..self.first };
            if self.cascade.packed.is_empty() && !S::READS_DESCRIPTIONS {
                self.sink.take(window, &[]);
            } else if !self.cascade.packed.is_empty() || self.sink.wants(&window) {
                self.block.push(self.cascade, window, score, &strip[lane..], self.sink);
            }
        }
    }
}

/// A bit for each lane that is still in.
#[inline(always)]
fn survivors<V: Lanes>(scores: &[u16; MAX_LANES]) -> u32 {
    (0..V::N).fold(0, |marks, lane| marks | u32::from(scores[lane] as i16 != REJECTED) << lane)
}
