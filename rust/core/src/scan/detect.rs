//! From a picture to its objects.

use super::{Job, Scorer, Sizes, Tile, Window};
use crate::boxes::{self, Bounds, Grid, Overlap};
use crate::image::Pyramid;
use crate::review::Review;
use crate::workers::Workers;
use crate::{Result, require};

const TILE_ROWS: usize = 256;
/// A thread is worth waking for this many windows.
const WINDOWS_PER_THREAD: usize = 30_000;
/// The evidence of a window that scores below the base: little, but enough to keep such boxes in order.
const FAINT: f32 = 0.01;
const SAME_OBJECT: f32 = 0.5;
const SIZE_SLACK: f32 = 1.3;
const YIELD: f32 = 0.7;

/// How one class's windows become boxes with confidences.
#[derive(Clone)]
pub struct Decision {
    /// A window's evidence is its score above this. A box's strength is the evidence of all its windows.
    base: f32,
    merge_iou: f32,
    overlap: Overlap,
    /// The confidence is `1 / (1 + (midpoint / strength) ^ slope)`.
    midpoint: f32,
    slope: f32,
    /// An object's usual strength over the evidence of its best window.
    support: f32,
    /// How much a box is weakened by a stronger one that overlaps it.
    shade: f32,
    /// A box's mean side is multiplied by `zoom`, and then gains `pad` pixels.
    zoom: f32,
    pad: f32,
    review: Option<Review>,
}

impl Decision {
    pub const NUMBERS: usize = 10;

    pub fn new(numbers: [f32; Self::NUMBERS]) -> Result<Self> {
        let [base, merge_iou, iou, of_smaller, midpoint, slope, support, shade, zoom, pad] = numbers;
        require!(
            numbers.iter().all(|number| number.abs() < 1e9)
                && numbers[1..7].iter().all(|&number| number > 0.0)
                && shade >= 0.0
                && (0.5..=2.0).contains(&zoom)
                && (0.0..=64.0).contains(&pad),
            "the numbers that turn scores into confidences are out of range"
        );
        let overlap = Overlap { iou, of_smaller };
        Ok(Self { base, merge_iou, overlap, midpoint, slope, support, shade, zoom, pad, review: None })
    }

    pub fn after(&self, review: Review) -> Self {
        Self { review: Some(review), ..*self }
    }

    /// One box for each object among the windows, with its strength.
    fn objects(
        &self,
        windows: &[(Bounds, f32)],
        pyramid: &Pyramid,
        [smallest, largest]: [f32; 2],
        workers: Workers,
    ) -> Result<Vec<(Bounds, f32)>> {
        let mut merged = boxes::merge(windows, self.merge_iou);
        if let Some(review) = &self.review {
            merged = boxes::merge(&review.revise(&pyramid.grey, &merged, workers)?, self.merge_iou);
        }
        let mut kept: Vec<_> = boxes::suppress(&merged, self.overlap).into_iter().map(|i| merged[i]).collect();
        boxes::shade(&mut kept, self.shade);
        if self.review.is_some() {
            // A review can follow an object well beyond the sizes that were asked for.
            let wanted = smallest / SIZE_SLACK..=largest * SIZE_SLACK;
            kept.retain(|(bounds, _)| wanted.contains(&bounds.width().min(bounds.height())));
        }
        Ok(kept)
    }

    fn evidence(&self, score: f32) -> f32 {
        let above = score - self.base;
        above.max(0.0) + FAINT / (1.0 - above.min(0.0))
    }

    fn resized(&self, bounds: Bounds) -> Bounds {
        let growth = (self.zoom + self.pad / bounds.area().sqrt() - 1.0) / 2.0;
        let (across, down) = (growth * bounds.width(), growth * bounds.height());
        [bounds.x1 - across, bounds.y1 - down, bounds.x2 + across, bounds.y2 + down].into()
    }

    fn confidence(&self, strength: f32) -> f32 {
        (1.0 / (1.0 + f64::from(self.midpoint / strength).powf(self.slope.into()))) as f32
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Found {
    pub bounds: Bounds,
    pub confidence: f32,
    pub class: usize,
}

/// One box for each object, best first. There is one decision per class.
pub fn detect(
    scorer: &impl Scorer,
    decisions: &[Decision],
    pyramid: &Pyramid,
    sizes: Sizes,
    workers: Workers,
) -> Result<Vec<Found>> {
    let mut found = Vec::new();
    for (class, windows) in evidence(scorer, decisions, pyramid, sizes, workers)? {
        let (decision, limits) = (&decisions[class], sizes.limits_for(&scorer.geometry().shapes()[class]));
        found.extend(decision.objects(&windows, pyramid, limits, workers)?.into_iter().map(|(bounds, strength)| {
            Found { bounds: decision.resized(bounds), confidence: decision.confidence(strength), class }
        }));
    }
    let picture = Bounds::from([0.0, 0.0, pyramid.width() as f32, pyramid.height() as f32]);
    found.retain(|one| one.bounds.shared_area(&picture) > 0.0);
    let best_first = |a: &Found, b: &Found| b.confidence.total_cmp(&a.confidence);
    found.sort_by(best_first);
    if decisions.len() > 1 {
        yield_to_rivals(&mut found);
        found.sort_by(best_first);
    }
    Ok(found)
}

/// One object has one class, so a box that another class claims with more confidence loses most of its own.
fn yield_to_rivals(found: &mut [Found]) {
    let boxes: Vec<_> = found.iter().map(|one| (one.bounds, one.confidence)).collect();
    let mut better = Grid::covering(&boxes);
    for (index, (bounds, _)) in boxes.iter().enumerate() {
        let is_rival = |&(other, place): &(usize, &Bounds)| {
            found[other].class != found[index].class && place.iou(bounds) > SAME_OBJECT
        };
        let claim = better.near(bounds).filter(is_rival).map(|(other, _)| boxes[other].1).fold(0.0, f32::max);
        found[index].confidence *= 1.0 - YIELD * claim;
        better.insert(*bounds);
    }
}

/// Every window that the model lets through, with the confidence of a usual object whose best window it would be.
pub fn windows(
    scorer: &impl Scorer,
    decisions: &[Decision],
    pyramid: &Pyramid,
    sizes: Sizes,
    workers: Workers,
) -> Result<Vec<Found>> {
    let mut found = Vec::new();
    for (class, mut windows) in evidence(scorer, decisions, pyramid, sizes, workers)? {
        let decision = &decisions[class];
        windows.iter_mut().for_each(|(_, evidence)| *evidence *= decision.support);
        if let Some(review) = &decision.review {
            for (look, (_, strength)) in review.examine(&pyramid.grey, &windows, workers)?.iter().zip(&mut windows) {
                *strength = review.strength(*strength, look.odds);
            }
        }
        let to_found = |(bounds, strength)| Found { bounds, confidence: decision.confidence(strength), class };
        found.extend(windows.into_iter().map(to_found));
    }
    Ok(found)
}

/// A class, and the box and evidence of each of its windows.
type Evidence = (usize, Vec<(Bounds, f32)>);

fn evidence(
    scorer: &impl Scorer,
    decisions: &[Decision],
    pyramid: &Pyramid,
    sizes: Sizes,
    workers: Workers,
) -> Result<Vec<Evidence>> {
    let of_class = |windows: &[Window]| {
        let class = usize::from(windows[0].place.class);
        let weighed = |window: &Window| (window.bounds(scorer.geometry()), decisions[class].evidence(window.score));
        (class, windows.iter().map(weighed).collect())
    };
    let windows = survivors(scorer, pyramid, sizes, workers)?;
    Ok(windows.chunk_by(|a, b| a.place.class == b.place.class).map(of_class).collect())
}

fn survivors(scorer: &impl Scorer, pyramid: &Pyramid, sizes: Sizes, workers: Workers) -> Result<Vec<Window>> {
    let tiles = scorer.geometry().tiles(pyramid.width(), pyramid.height(), sizes, TILE_ROWS);
    let workers = workers.at_most(tiles.iter().map(Tile::window_count).sum::<usize>() / WINDOWS_PER_THREAD);
    let parts = workers.share(tiles.len(), |items| {
        let mut windows = Vec::new();
        scorer.scan(items.map(|item| Job { picture: 0, pyramid, tile: &tiles[item] }), &mut windows);
        windows
    })?;
    let mut windows = parts.concat();
    windows.sort_unstable_by_key(|window| window.place);
    Ok(windows)
}
