//! Scans an image's levels in bands of tiles.

use std::cell::Cell;

use super::layout::{IntegralLayout, TILE_COLUMNS, TILE_ROWS};
use super::levels::{Level, scaled};
use super::program::{PACKED_UNIT, Program, Stage};
use super::stages::{Buffers, StageRunner, ones};
use super::tile::{Area, Fill, Tile};
use super::{Group, Model, Search};
use crate::image::Plane;
use crate::simd::{MAX_I32_LANES, dispatch};
use crate::workers::Workers;
use crate::{Result, require};

/// The windows that make it worth waking another thread.
const WINDOWS_PER_THREAD: usize = 4096;
const MAX_SIDE: usize = 1 << 24;

thread_local! {
    /// These are kept between calls, so that small images pay for no allocation.
    static SCRATCH: Cell<(Tile, Buffers)> = Cell::default();
}

/// A model that is ready to run.
pub struct Cascade {
    pub(super) model: Model,
    pub(super) window: [usize; 2],
    pub(super) stages: Vec<Stage>,
    pub(super) packed: Program,
    /// The most that a stage needs.
    pub(super) slots: usize,
    has_tilted: bool,
    /// The program is placed once for a step of 1 pixel, and once for a step of 2.
    tiled: [(IntegralLayout, Program); 2],
}

impl Cascade {
    pub fn new(mut model: Model) -> Result<Self> {
        let trees = model.checked_stages()?;
        if model.tree_sizes.iter().all(|&size| size == 1) {
            // Where all trees are stumps, OpenCV takes their leaves in order and ignores the links.
            model.nodes.iter_mut().for_each(|node| *node = [0, -1, node[2]]);
        }
        let (stages, program) = Program::compile(&model, trees)?;
        let window = model.window.map(|side| side as usize);
        let tiled = [1, 2].map(|step| IntegralLayout::of_tile(window, step));
        let tiled = tiled.map(|layout| (layout, program.placed(&stages, layout, 1)));
        let packed = program.placed(&stages, IntegralLayout::of_window(window), PACKED_UNIT);
        let slots = stages.iter().map(|stage| stage.slots).max().unwrap_or(0);
        Ok(Self { has_tilted: model.tilted.contains(&true), model, window, stages, packed, slots, tiled })
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Returns the windows that pass every stage, unclipped, by level, row and column.
    pub fn scan(&self, image: &Plane, search: Search, workers: Workers) -> Result<Vec<Group>> {
        let size = [image.width(), image.height()];
        require!(size.iter().all(|&side| side <= MAX_SIDE), "a picture's sides may be up to {MAX_SIDE} pixels");
        let levels = search.levels(size, self.model.window)?;
        let windows: usize = levels.iter().map(|level| level.columns * level.rows).sum();
        let bands = levels.iter().flat_map(|level| {
            let rows = level.rows.div_ceil(level.rows.div_ceil(TILE_ROWS).max(1)).max(1);
            (0..level.rows).step_by(rows).map(move |top| (level, top, rows.min(level.rows - top)))
        });
        let scan = |(level, top, rows)| self.scan_band(image, level, top, rows, search.weigh);
        Ok(workers.at_most(windows / WINDOWS_PER_THREAD).map(bands, scan)?.concat())
    }

    /// Returns the number of integral images that features read.
    pub(super) fn planes(&self) -> usize {
        1 + usize::from(self.has_tilted)
    }

    fn scan_band(&self, image: &Plane, level: &Level, top: usize, rows: usize, weigh: bool) -> Vec<Group> {
        let (mut tile, mut buffers) = SCRATCH.take();
        let (layout, ref program) = self.tiled[level.step - 1];
        let (mut alive, mut skips, mut hits) = ([0; TILE_ROWS], [0; TILE_ROWS], Vec::new());
        let (alive, skips) = (&mut alive[..rows], &mut skips[..rows]);
        let (window, is_haar, has_tilted) = (self.window, !self.model.is_lbp(), self.has_tilted);
        let [width, height] = self.model.window.map(|side| scaled(side, level.scale));
        for left in (0..level.columns).step_by(TILE_COLUMNS) {
            let area = Area { left, top, columns: TILE_COLUMNS.min(level.columns - left), rows };
            dispatch(Fill { tile: &mut tile, image, level, area, window, layout, is_haar, has_tilted, alive });
            let (integrals, norms) = (
                tile.integrals.i32_values(3 * layout.plane),
                tile.norms.i32_values(rows * TILE_COLUMNS + MAX_I32_LANES),
            );
            let mut runner =
                StageRunner { cascade: self, layout, program, integrals, norms, alive, skips, buffers: &mut buffers };
            dispatch(&mut runner);
            for (row, &bits) in runner.alive.iter().enumerate() {
                hits.extend(ones(bits).map(|column| {
                    let [x, y] =
                        [left + column, top + row].map(|index| scaled((index * level.step) as i32, level.scale));
                    let weight =
                        if weigh { runner.exact_sum(self.stages.len() - 1, row * TILE_COLUMNS + column) } else { 0.0 };
                    Group { rect: [x, y, width, height], count: 1, weight }
                }));
            }
        }
        SCRATCH.set((tile, buffers));
        hits.sort_by_key(|hit| hit.rect[1]);
        hits
    }
}
