//! Slides linear templates over the blocks of a tile, a cell at a time. All classes read the same blocks.

use super::blocks::{BlockRows, Grid};
use crate::boxes::Bounds;
use crate::scan::{Geometry, Job, Place, Scorer, Shape, Sink, Window};
use crate::simd::{Kernel, Lanes, MAX_WORDS, Words, dispatch};
use crate::{Result, require};

const MAX_SIDE: usize = 128;
const TILE_COLUMNS: usize = 128;
/// Neighbouring windows that share each load of the weights.
const TOGETHER: usize = 8;

pub struct Template {
    /// In blocks.
    width: usize,
    height: usize,
    /// Pairs of weights. Each row is padded with zeros to whole vectors.
    pairs: Vec<i32>,
    unit: f32,
    bias: f32,
    floor: f32,
}

impl Template {
    /// A window's score is `unit × (weights · blocks) + bias`, and those below `floor` are rejected.
    pub fn new(
        grid: &Grid,
        weights: &[i16],
        [width, height]: [usize; 2],
        [unit, bias, floor]: [f32; 3],
    ) -> Result<Self> {
        require!(width.min(height) > 0 && width.max(height) < MAX_SIDE, "a template is {width}×{height} blocks");
        require!(weights.len() == width * height * grid.block_len(), "a template's weights do not match its blocks");
        require!([unit, bias, floor].iter().all(|number| number.abs() < 1e9), "a template's numbers are out of range");
        let mut pairs = Vec::new();
        for row in weights.chunks(width * grid.block_len()) {
            pairs.extend(row.as_chunks().0.iter().map(|&[low, high]| i32::from(low as u16) | i32::from(high) << 16));
            pairs.resize(pairs.len().next_multiple_of(MAX_WORDS), 0);
        }
        Ok(Self { width, height, pairs, unit, bias, floor })
    }
}

pub struct Scanner {
    grid: Grid,
    templates: Vec<Template>,
    geometry: Geometry,
}

impl Scanner {
    /// Each class has a template, its object's box within the window, and its default smallest size.
    pub fn new(grid: Grid, classes: Vec<(Template, Bounds, f32)>, levels_per_octave: u32) -> Result<Self> {
        let shapes = classes.iter().map(|&(Template { width, height, .. }, object, min_size)| Shape {
            width: width + 1,
            height: height + 1,
            object,
            min_size,
        });
        let widest = shapes.clone().map(|shape| shape.width).max().unwrap_or(0);
        let geometry = Geometry::new(shapes.collect(), grid.cell(), levels_per_octave, widest + TILE_COLUMNS)?;
        Ok(Self { grid, templates: classes.into_iter().map(|(template, ..)| template).collect(), geometry })
    }

    fn scan_tile(
        &self,
        Job { picture, pyramid, tile }: Job,
        rows: &mut BlockRows,
        ring: &mut Ring,
        sink: &mut impl Sink,
    ) {
        let templates = || tile.classes.iter().map(|(class, ..)| &self.templates[*class]);
        let width = templates().map(|template| template.width).max().unwrap_or(0);
        let height = templates().map(|template| template.height).max().unwrap_or(0);
        let (left, top, cell, len) =
            (tile.columns.start, tile.rows.start, self.grid.cell() as i64, self.grid.block_len());
        let blocks = tile.columns.len() - 1 + width;
        let plane =
            rows.aim(&self.grid, &pyramid.grey, tile.scale, (i64::from(left) * cell, i64::from(top) * cell), blocks);
        ring.resize(height, Vec::new());
        ring.iter_mut().for_each(|row| row.resize((blocks + TOGETHER) * len + 2 * MAX_WORDS, 0));

        let (mut dots, mut description) = ([0; TILE_COLUMNS], Vec::new());
        for y in top + 1 - height as i32..tile.rows.end {
            ring.rotate_left(1);
            rows.next(&self.grid, plane, &mut ring[height - 1][..blocks * len]);
            for (class, columns, _) in tile.classes.iter().filter(|(.., rows)| y >= top && rows.contains(&y)) {
                let template = &self.templates[*class];
                dispatch(Dots { template, ring, len, out: &mut dots[..tile.columns.len().next_multiple_of(TOGETHER)] });
                for x in columns.start.max(left)..columns.end.min(tile.columns.end) {
                    let column = (x - left) as usize;
                    let score = dots[column] as f32 * template.unit + template.bias;
                    let place = Place { picture, class: *class as u16, level: tile.level, y, x };
                    let window = Window { place, scale: tile.scale as f32, score, nudge: [0.0; 4] };
                    if score >= template.floor && sink.wants(&window) {
                        description.clear();
                        for row in &ring[..template.height] {
                            description.extend_from_slice(&row[column * len..][..template.width * len]);
                        }
                        sink.take(window, &description);
                    }
                }
            }
        }
    }
}

/// The rows of blocks under a row of windows.
type Ring = Vec<Vec<u16>>;

impl Scorer for Scanner {
    fn geometry(&self) -> &Geometry {
        &self.geometry
    }

    fn description_len(&self, class: usize) -> usize {
        self.templates[class].width * self.templates[class].height * self.grid.block_len()
    }

    fn scan<'a>(&self, jobs: impl Iterator<Item = Job<'a>>, sink: &mut impl Sink) {
        let (mut rows, mut ring) = Default::default();
        for job in jobs {
            self.scan_tile(job, &mut rows, &mut ring, sink);
        }
    }
}

/// The template's dot product with each window of a row.
struct Dots<'a> {
    template: &'a Template,
    ring: &'a Ring,
    len: usize,
    out: &'a mut [i32],
}

impl Kernel for Dots<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanes>(self) {
        let Self { template, ring, len, out } = self;
        for (group, out) in out.as_chunks_mut::<TOGETHER>().0.iter_mut().enumerate() {
            let mut sums = [V::Words::splat(0); TOGETHER];
            for (pairs, row) in template.pairs.chunks(template.pairs.len() / template.height).zip(ring) {
                let blocks = &row[group * TOGETHER * len..][..(TOGETHER - 1) * len + 2 * pairs.len()];
                for (vector, pairs) in pairs.chunks_exact(V::Words::N).enumerate() {
                    let weights = V::Words::load(pairs);
                    for (window, sum) in sums.iter_mut().enumerate() {
                        // SAFETY: the slicing above covers a padded row of weights from the last window's first block.
                        let values = unsafe {
                            V::Words::read(blocks.as_ptr().add(window * len + 2 * vector * V::Words::N).cast())
                        };
                        *sum = sum.add(values.dot_pairs(weights));
                    }
                }
            }
            for (out, sum) in out.iter_mut().zip(sums) {
                let mut lanes = [0; MAX_WORDS];
                sum.store(&mut lanes);
                *out = lanes.into_iter().fold(0, i32::wrapping_add);
            }
        }
    }
}
