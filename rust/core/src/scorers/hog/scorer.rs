//! Slides linear templates over the blocks of a tile, a cell at a time. All classes read the same blocks.

use super::blocks::{BlockRows, HogGrid};
use super::template::{Template, WINDOWS_AT_ONCE};
use crate::boxes::BBox;
use crate::scan::{Geometry, Job, Scorer, Sink, WindowShape};
use crate::simd::{Aligned, I16Vector, Kernel, dispatch};
use crate::{Result, require};

const TILE_COLUMNS: usize = 128;

pub struct HogScorer {
    grid: HogGrid,
    templates: Vec<Template>,
    geometry: Geometry,
}

impl HogScorer {
    /// Each class has a template, its object's box within the window, and its default smallest size.
    pub fn new(grid: HogGrid, classes: Vec<(Template, BBox, f32)>, levels_per_octave: u32) -> Result<Self> {
        require!(classes.iter().all(|one| one.0.signed == grid.signed), "a template belongs to another grid");
        let shapes = classes.iter().map(|&(Template { width, height, .. }, object, min_size)| WindowShape {
            width: width + 1,
            height: height + 1,
            object,
            min_size,
        });
        let widest = shapes.clone().map(|shape| shape.width).max().unwrap_or(0);
        let geometry = Geometry::new(shapes.collect(), grid.cell(), levels_per_octave, widest + TILE_COLUMNS)?;
        Ok(Self { grid, templates: classes.into_iter().map(|(template, ..)| template).collect(), geometry })
    }
}

/// A ring holds the rows of blocks under a row of windows.
type Ring = Vec<Aligned>;

impl Scorer for HogScorer {
    fn geometry(&self) -> &Geometry {
        &self.geometry
    }

    fn descriptor_len(&self, class: usize) -> usize {
        self.templates[class].width * self.templates[class].height * self.grid.block_len()
    }

    fn scan<'a>(&self, jobs: impl Iterator<Item = Job<'a>>, sink: &mut impl Sink) {
        let (mut rows, mut ring) = Default::default();
        for job in jobs {
            dispatch(Scan { scorer: self, job, rows: &mut rows, ring: &mut ring, sink });
        }
    }
}

struct Scan<'a, S> {
    scorer: &'a HogScorer,
    job: Job<'a>,
    rows: &'a mut BlockRows,
    ring: &'a mut Ring,
    sink: &'a mut S,
}

impl<S: Sink> Kernel for Scan<'_, S> {
    type Output = ();

    #[inline(always)]
    fn run<V: I16Vector>(self) {
        let Self { scorer: HogScorer { grid, templates, .. }, job, rows, ring, sink } = self;
        let Job { pyramid, tile, .. } = job;
        let wanted = || tile.classes.iter().map(|(class, ..)| &templates[*class]);
        let width = wanted().map(|template| template.width).max().unwrap_or(0);
        let height = wanted().map(|template| template.height).max().unwrap_or(0);
        let (left, top, cell, stride) = (tile.columns.start, tile.rows.start, grid.cell() as i64, grid.block_stride());
        let blocks = tile.columns.len() - 1 + width;
        let plane =
            rows.prepare(grid, &pyramid.grey, tile.scale, (i64::from(left) * cell, i64::from(top) * cell), blocks);
        ring.resize_with(height, Aligned::default);
        ring.iter_mut().for_each(|row| row.grow((blocks + WINDOWS_AT_ONCE) * stride));

        let mut descriptor = Vec::new();
        for y in top + 1 - height as i32..tile.rows.end {
            ring.rotate_left(1);
            rows.next(grid, plane, &mut ring[height - 1][..blocks * stride]);
            for (class, columns, _) in tile.classes.iter().filter(|(.., rows)| y >= top && rows.contains(&y)) {
                let (template, end) = (&templates[*class], columns.end.min(tile.columns.end));
                for first in (columns.start.max(left)..end).step_by(WINDOWS_AT_ONCE) {
                    for (x, score) in (first..end).zip(template.scores::<V>(ring, (first - left) as usize)) {
                        let Some(score) = score else { continue };
                        let window = job.window(*class, x, y, score);
                        if sink.wants(&window) {
                            descriptor.clear();
                            for row in ring.iter().take(if S::READS_DESCRIPTORS { template.height } else { 0 }) {
                                for block in row[(x - left) as usize * stride..].chunks(stride).take(template.width) {
                                    descriptor.extend_from_slice(&block[..grid.block_len()]);
                                }
                            }
                            sink.take(window, &descriptor);
                        }
                    }
                }
            }
        }
    }
}
