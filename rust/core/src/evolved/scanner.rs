//! The early rounds, on every window of a tile. All classes read the same strip of channels.
//!
//! Even rows are scanned whole. A window of an odd row is scanned at most if the one above or below it survived.

use std::cell::Cell;
use std::ops::Range;

use super::SCORE_UNIT;
use super::block::Block;
use super::cascade::Cascade;
use super::learner::{REJECTED, Windows};
use super::sieve::Sieve;
use crate::boxes::Bounds;
use crate::channels::{CELL, Channels, MAX_COLUMNS, SPAN, Source, Strip, Workspace};
use crate::scan::{Geometry, Job, Place, Scorer, Shape, Sink, Window};
use crate::simd::{GROUP, Kernel, Lanes, MAX_LANES, dispatch};
use crate::{Result, require};

/// Rows of windows that are sifted together. It is even. More would fall out of the cache.
const BAND: usize = 16;

/// A bit for each window of a band, by row and vector. Row 0 is the odd row above the band's first.
type Marks = [[u32; SPAN / GROUP]; BAND + 1];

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
        thread_local!(static BUFFERS: Cell<(Sieve, Vec<Block>)> = Cell::default());
        let (mut sieve, mut blocks) = BUFFERS.take();
        blocks.resize_with(blocks.len().max(self.cascades.len()), Block::default);
        Workspace::with(|space| {
            for job in jobs {
                dispatch(EarlyRounds { scanner: self, job, space, sieve: &mut sieve, blocks: &mut blocks, sink });
            }
        });
        for (block, cascade) in blocks.iter_mut().zip(&self.cascades) {
            block.finish(cascade, sink);
        }
        BUFFERS.set((sieve, blocks));
    }
}

struct EarlyRounds<'a, S> {
    scanner: &'a Scanner,
    job: Job<'a>,
    space: &'a mut Workspace,
    sieve: &'a mut Sieve,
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
            Strip::new(self.space, self.scanner.channels, source, (left.into(), top.into()), cells, height + BAND);

        let mut odd_marks: Vec<Marks> = vec![[[0; _]; _]; tile.classes.len()];
        // The even row that starts the next tile is scanned here too, only to mark the odd row above it.
        let end = tile.rows.end + i32::from(self.scanner.cascades.iter().any(|cascade| !cascade.skips_odd_rows));
        for y in (top..end).step_by(BAND) {
            let even_rows = (y..end.min(y + BAND as i32)).step_by(2);
            let (first_row, last_row) = (top.max(y - 1), even_rows.clone().next_back().unwrap_or(y));
            strip.advance_to::<V>((first_row - top) as usize..=(last_row - top) as usize + height);
            for ((class, columns, rows), odd_marks) in tile.classes.iter().zip(&mut odd_marks) {
                let place = Place { picture, class: *class as u16, level: tile.level, y: first_row, x: left };
                let mut band = Band {
                    cascade: &self.scanner.cascades[*class],
                    sieve: &mut *self.sieve,
                    block: &mut self.blocks[*class],
                    sink: &mut *self.sink,
                    strip: strip.from_row((first_row - top) as usize),
                    first: Window { place, scale: scale as f32, score: 0.0, nudge: [0.0; 4] },
                    end: tile.rows.end,
                };
                let own = (columns.start - left).max(0)..columns.end.min(tile.columns.end) - left;
                let vectors = 0..tile.columns.len().div_ceil(V::N);
                for row in even_rows.clone().filter(|row| rows.contains(row)) {
                    for vector in vectors.clone() {
                        band.mark::<V>(row, vector, lanes_within::<V>(vector, &own));
                    }
                }
                band.scan::<V>(|row, vector, survivors| {
                    odd_marks[(row - y) as usize][vector] |= survivors;
                    odd_marks[(row - y) as usize + 2][vector] |= survivors;
                });
                if !band.cascade.skips_odd_rows {
                    for row in even_rows.clone().filter(|&row| row > top.max(rows.start) && row < rows.end) {
                        for vector in vectors.clone() {
                            band.mark::<V>(row - 1, vector, odd_marks[(row - y) as usize][vector]);
                        }
                    }
                    band.scan::<V>(|_, _, _| ());
                    odd_marks[0] = odd_marks[BAND];
                    odd_marks[1..].fill([0; _]);
                }
            }
        }
    }
}

/// A bit for each lane of the vector that lies among the windows.
#[inline(always)]
fn lanes_within<V: Lanes>(vector: usize, windows: &Range<i32>) -> u32 {
    let lanes_before = |x: i32| ((1u64 << (x - (vector * V::N) as i32).clamp(0, V::N as i32)) - 1) as u32;
    lanes_before(windows.end) & !lanes_before(windows.start)
}

/// One class's scan of a few rows.
struct Band<'a, S> {
    cascade: &'a Cascade,
    sieve: &'a mut Sieve,
    block: &'a mut Block,
    sink: &'a mut S,
    strip: &'a [u16],
    /// The window at the start of `strip`.
    first: Window,
    /// Windows from this row on belong to the next tile.
    end: i32,
}

impl<S: Sink> Band<'_, S> {
    #[inline(always)]
    fn mark<V: Lanes>(&mut self, row: i32, vector: usize, marks: u32) {
        if marks != 0 {
            let (frame, stride) = (&self.cascade.frame, self.cascade.frame.strip_strides().row);
            let start = (row - self.first.place.y) as usize * stride + vector * V::N;
            assert!(start + (frame.height() + 1) * stride + frame.width().max(MAX_LANES) + V::N <= self.strip.len());
            self.sieve.push::<V>(start, marks);
        }
    }

    /// Runs the early rounds on the marked windows. `note` gets the row, vector and marks of the survivors, which go on
    /// to the late rounds, or to the sink if there are none.
    #[inline(always)]
    fn scan<V: Lanes>(&mut self, mut note: impl FnMut(i32, usize, u32)) {
        let (cascade, stride) = (self.cascade, self.cascade.frame.strip_strides().row);
        let is_final = cascade.packed.is_empty();
        // SAFETY: `mark` checked a vector at the frame's last corner.
        unsafe {
            if V::N == MAX_LANES && cascade.frame.width() <= MAX_LANES {
                self.sieve.sift::<V, true>(&cascade.dense, self.strip);
            } else {
                self.sieve.sift::<V, false>(&cascade.dense, self.strip);
            }
        }
        for (start, scores) in self.sieve.drain::<V>() {
            let (y, x, strip) = (self.first.place.y + (start / stride) as i32, start % stride, &self.strip[start..]);
            let mut marks = (0..V::N).fold(0, |marks, lane| marks | u32::from(scores[lane] as i16 != REJECTED) << lane);
            note(y, x / V::N, marks);
            if y >= self.end {
                continue;
            }
            let mut nudges = None;
            if is_final && !cascade.regression.is_empty() {
                // SAFETY: as above.
                nudges = Some(cascade.regression.apply::<V>(unsafe { Windows::new(strip.as_ptr()) }));
            }
            while marks != 0 {
                let lane = marks.trailing_zeros() as usize;
                marks &= marks - 1;
                let place = Place { x: self.first.place.x + (x + lane) as i32, y, ..self.first.place };
                let (score, nudge) = (scores[lane] as i16, nudges.as_ref().map_or([0.0; 4], |nudges| nudges[lane]));
                let window = Window { place, score: f32::from(score) * SCORE_UNIT, nudge, ..self.first };
                if is_final && !S::READS_DESCRIPTIONS {
                    self.sink.take(window, &[]);
                } else if !is_final || self.sink.wants(&window) {
                    self.block.push(cascade, window, score, &strip[lane..], self.sink);
                }
            }
        }
    }
}
