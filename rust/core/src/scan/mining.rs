//! Hard negatives are a sample of the windows that a model lets through, drawn in proportion to
//! `exp(score / temperature)`.
//!
//! This is priority sampling (Duffield, Lund and Thorup, 2007). Each window's priority is its weight over a uniform
//! number, and the highest are kept. The number is a hash of the window's place, so threads cannot change the sample.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Mutex, PoisonError};

use super::{Geometry, Job, Position, Scorer, Sink, Sizes, Tile, Window};
use crate::boxes::BBox;
use crate::image::Pyramid;
use crate::random::uniform;
use crate::workers::Workers;
use crate::{Result, require};

/// Tiles are lower than in detection, so that a share of the tiles is a fair sample of the windows.
const TILE_ROWS: usize = 96;
/// Log priorities are held as whole numbers of this unit.
const UNIT: f64 = 1e-6;

/// Windows on an ignored region are not negatives.
#[derive(Clone, Copy)]
pub struct IgnoreRegion {
    pub bbox: BBox,
    /// Windows that overlap it by more than this IoU are left out.
    pub iou: f32,
    /// Windows with more than this share of their area inside it are left out.
    pub inside: f32,
}

/// Mining scans this image at these sizes.
pub struct MiningImage<'a> {
    pub pyramid: &'a Pyramid<'a>,
    pub sizes: Sizes,
    pub ignored: &'a [IgnoreRegion],
}

#[derive(Clone, Copy)]
pub struct MiningOptions {
    /// About this many windows are scanned, if there are more.
    pub budget: usize,
    pub seed: u64,
    /// The sample's cutoff is taken to be at least this, which saves extracting windows that would be displaced.
    pub min_cutoff: f64,
    /// A low temperature takes nearly the highest scores, and a high one gives every window the same chance.
    pub temperature: f64,
}

pub struct HardNegatives {
    /// Each filled row of the output is listed in a fixed order, with its number, its window, and the window's box.
    pub windows: Vec<(usize, Window, BBox)>,
    /// A window was kept with probability `exp(score / temperature - cutoff)`, or for certain if that is above 1.
    pub cutoff: f64,
    pub scanned: usize,
}

/// Fills the rows of `out` with the descriptors of sampled windows. The scorer must have one class.
pub fn mine(
    scorer: &impl Scorer,
    images: &[MiningImage],
    mining: MiningOptions,
    out: &mut [u16],
    workers: Workers,
) -> Result<HardNegatives> {
    let (geometry, len) = (scorer.geometry(), scorer.descriptor_len(0));
    require!(geometry.shapes().len() == 1, "mining takes one class at a time");
    require!(!out.is_empty() && out.len().is_multiple_of(len), "the output is not whole rows of {len}");
    let mut tiles: Vec<(f64, usize, Tile)> = Vec::new();
    for (image, MiningImage { pyramid, sizes, .. }) in images.iter().enumerate() {
        for tile in geometry.tiles(pyramid.width(), pyramid.height(), *sizes, TILE_ROWS) {
            tiles.push((uniform(&[mining.seed, tiles.len() as u64]), image, tile));
        }
    }
    tiles.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut scanned = 0;
    tiles.retain(|(.., tile)| {
        let fits = scanned < mining.budget;
        scanned += if fits { tile.window_count() } else { 0 };
        fits
    });

    let kept =
        Mutex::new(Kept { lowest_first: BinaryHeap::new(), windows: Vec::new(), rows: out.chunks_mut(len).collect() });
    let cutoff = AtomicI64::new((mining.min_cutoff / UNIT) as i64);
    let reservoir = Reservoir { geometry, images, options: mining, cutoff, kept };
    workers.share(tiles.len(), |items| {
        let jobs = items.map(|item| &tiles[item]).map(|(_, image, tile)| Job {
            image: *image as u32,
            pyramid: images[*image].pyramid,
            tile,
        });
        scorer.scan(jobs, &mut &reservoir);
    })?;

    let kept = reservoir.kept.into_inner().unwrap_or_else(PoisonError::into_inner);
    let mut windows: Vec<_> =
        kept.windows.iter().enumerate().map(|(row, &window)| (row, window, window.bbox(geometry))).collect();
    windows.sort_unstable_by_key(|(_, window, _)| window.position);
    Ok(HardNegatives { windows, cutoff: reservoir.cutoff.into_inner() as f64 * UNIT, scanned })
}

struct Kept<'a> {
    lowest_first: BinaryHeap<Reverse<(i64, Position, usize)>>,
    windows: Vec<Window>,
    rows: Vec<&'a mut [u16]>,
}

struct Reservoir<'a> {
    geometry: &'a Geometry,
    images: &'a [MiningImage<'a>],
    options: MiningOptions,
    /// Once the rows are full, this is the lowest priority that is kept.
    cutoff: AtomicI64,
    kept: Mutex<Kept<'a>>,
}

impl Reservoir<'_> {
    /// Returns the window's log priority, unless it is too low or the window is no negative.
    fn admit(&self, window: &Window) -> Option<i64> {
        let Position { image, level, x, y, .. } = window.position;
        let cell = u64::from(x as u32) << 32 | u64::from(y as u32);
        let random = uniform(&[self.options.seed ^ (u64::from(image) << 16 | u64::from(level)), cell]);
        let cutoff = self.cutoff.load(Ordering::Relaxed);
        let log_weight = f64::from(window.score) / self.options.temperature;
        // The exponent bounds the logarithm, which spares computing it for most windows.
        let most = log_weight + (1023 - (random.to_bits() >> 52)) as f64 * 0.7;
        if ((most / UNIT) as i64) < cutoff {
            return None;
        }
        let priority = ((log_weight - random.ln()) / UNIT) as i64;
        let bbox = window.bbox(self.geometry);
        let is_near = |ignored: &IgnoreRegion| {
            ignored.bbox.iou(&bbox) > ignored.iou || ignored.bbox.intersection(&bbox) > ignored.inside * bbox.area()
        };
        (priority >= cutoff && !self.images[image as usize].ignored.iter().any(is_near)).then_some(priority)
    }
}

impl Sink for &Reservoir<'_> {
    fn wants(&self, window: &Window) -> bool {
        self.admit(window).is_some()
    }

    fn take(&mut self, window: Window, descriptor: &[u16]) {
        let Some(priority) = self.admit(&window) else { return };
        let Kept { lowest_first, windows, rows } = &mut *self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        let row = match lowest_first.peek().filter(|_| windows.len() == rows.len()) {
            None => {
                windows.push(window);
                windows.len() - 1
            }
            Some(&Reverse((lowest, position, row))) if (lowest, position) < (priority, window.position) => {
                lowest_first.pop();
                windows[row] = window;
                row
            }
            Some(_) => return,
        };
        rows[row].copy_from_slice(descriptor);
        lowest_first.push(Reverse((priority, window.position, row)));
        if let Some(Reverse((lowest, ..))) = lowest_first.peek().filter(|_| windows.len() == rows.len()) {
            self.cutoff.store(*lowest, Ordering::Relaxed);
        }
    }
}
