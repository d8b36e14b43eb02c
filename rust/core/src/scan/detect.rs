//! From an image to its objects.

use super::{Job, Scorer, Sizes, Tile, Window};
use crate::boxes::{self, BBox, Overlap, SpatialIndex};
use crate::image::Pyramid;
use crate::refine::Refiner;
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
    /// A window's evidence is its score above this. A box's box score is the evidence of all its windows.
    base: f32,
    voting_iou: f32,
    overlap: Overlap,
    /// The confidence is `1 / (1 + (midpoint / box_score) ^ slope)`.
    midpoint: f32,
    slope: f32,
    /// An object's usual box score over the evidence of its best window.
    support: f32,
    /// How much a box is weakened by a stronger one that overlaps it.
    soft_nms: f32,
    /// A box's mean side is multiplied by `zoom`, and then gains `pad` pixels.
    zoom: f32,
    pad: f32,
    refiner: Option<Refiner>,
}

impl Decision {
    pub const NUMBERS: usize = 10;

    pub fn new(numbers: [f32; Self::NUMBERS]) -> Result<Self> {
        let [base, voting_iou, iou, of_smaller, midpoint, slope, support, soft_nms, zoom, pad] = numbers;
        require!(
            numbers.iter().all(|number| number.abs() < 1e9)
                && numbers[1..7].iter().all(|&number| number > 0.0)
                && soft_nms >= 0.0
                && (0.5..=2.0).contains(&zoom)
                && (0.0..=64.0).contains(&pad),
            "the numbers that turn scores into confidences are out of range"
        );
        let overlap = Overlap { iou, of_smaller };
        Ok(Self { base, voting_iou, overlap, midpoint, slope, support, soft_nms, zoom, pad, refiner: None })
    }

    pub fn after(&self, refiner: Refiner) -> Self {
        Self { refiner: Some(refiner), ..*self }
    }

    /// One box for each object among the windows, with its box score.
    fn objects(
        &self,
        windows: &[(BBox, f32)],
        pyramid: &Pyramid,
        [smallest, largest]: [f32; 2],
        workers: Workers,
    ) -> Result<Vec<(BBox, f32)>> {
        let mut merged = boxes::box_voting(windows, self.voting_iou);
        if let Some(refiner) = &self.refiner {
            merged = boxes::box_voting(&refiner.refine(&pyramid.grey, &merged, workers)?, self.voting_iou);
        }
        let mut kept: Vec<_> = boxes::nms(&merged, self.overlap).into_iter().map(|i| merged[i]).collect();
        boxes::soft_nms(&mut kept, self.soft_nms);
        if self.refiner.is_some() {
            // A review can follow an object well beyond the sizes that were asked for.
            let wanted = smallest / SIZE_SLACK..=largest * SIZE_SLACK;
            kept.retain(|(bbox, _)| wanted.contains(&bbox.width().min(bbox.height())));
        }
        Ok(kept)
    }

    fn evidence(&self, score: f32) -> f32 {
        let above = score - self.base;
        above.max(0.0) + FAINT / (1.0 - above.min(0.0))
    }

    fn resized(&self, bbox: BBox) -> BBox {
        let growth = (self.zoom + self.pad / bbox.area().sqrt() - 1.0) / 2.0;
        let (across, down) = (growth * bbox.width(), growth * bbox.height());
        [bbox.x1 - across, bbox.y1 - down, bbox.x2 + across, bbox.y2 + down].into()
    }

    fn confidence(&self, box_score: f32) -> f32 {
        (1.0 / (1.0 + f64::from(self.midpoint / box_score).powf(self.slope.into()))) as f32
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Detection {
    pub bbox: BBox,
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
) -> Result<Vec<Detection>> {
    let mut found = Vec::new();
    for (class, windows) in evidence(scorer, decisions, pyramid, sizes, workers)? {
        let (decision, limits) = (&decisions[class], sizes.limits_for(&scorer.geometry().shapes()[class]));
        found.extend(decision.objects(&windows, pyramid, limits, workers)?.into_iter().map(|(bbox, box_score)| {
            Detection { bbox: decision.resized(bbox), confidence: decision.confidence(box_score), class }
        }));
    }
    let image = BBox::from([0.0, 0.0, pyramid.width() as f32, pyramid.height() as f32]);
    found.retain(|one| one.bbox.intersection(&image) > 0.0);
    let best_first = |a: &Detection, b: &Detection| b.confidence.total_cmp(&a.confidence);
    found.sort_by(best_first);
    if decisions.len() > 1 {
        yield_to_rivals(&mut found);
        found.sort_by(best_first);
    }
    Ok(found)
}

/// One object has one class, so a box that another class claims with more confidence loses most of its own.
fn yield_to_rivals(found: &mut [Detection]) {
    let boxes: Vec<_> = found.iter().map(|one| (one.bbox, one.confidence)).collect();
    let mut better = SpatialIndex::covering(&boxes);
    for (index, (bbox, _)) in boxes.iter().enumerate() {
        let is_rival = |&(other, position): &(usize, &BBox)| {
            found[other].class != found[index].class && position.iou(bbox) > SAME_OBJECT
        };
        let claim = better.near(bbox).filter(is_rival).map(|(other, _)| boxes[other].1).fold(0.0, f32::max);
        found[index].confidence *= 1.0 - YIELD * claim;
        better.insert(*bbox);
    }
}

/// Every window that the model lets through, with the confidence of a usual object whose best window it would be.
pub fn windows(
    scorer: &impl Scorer,
    decisions: &[Decision],
    pyramid: &Pyramid,
    sizes: Sizes,
    workers: Workers,
) -> Result<Vec<Detection>> {
    let mut found = Vec::new();
    for (class, mut windows) in evidence(scorer, decisions, pyramid, sizes, workers)? {
        let decision = &decisions[class];
        windows.iter_mut().for_each(|(_, evidence)| *evidence *= decision.support);
        if let Some(refiner) = &decision.refiner {
            for (look, (_, box_score)) in refiner.examine(&pyramid.grey, &windows, workers)?.iter().zip(&mut windows) {
                *box_score = refiner.box_score(*box_score, look.logit);
            }
        }
        let to_found = |(bbox, box_score)| Detection { bbox, confidence: decision.confidence(box_score), class };
        found.extend(windows.into_iter().map(to_found));
    }
    Ok(found)
}

/// A class, and the box and evidence of each of its windows.
type Evidence = (usize, Vec<(BBox, f32)>);

fn evidence(
    scorer: &impl Scorer,
    decisions: &[Decision],
    pyramid: &Pyramid,
    sizes: Sizes,
    workers: Workers,
) -> Result<Vec<Evidence>> {
    let of_class = |windows: &[Window]| {
        let class = usize::from(windows[0].position.class);
        let weighed = |window: &Window| (window.bbox(scorer.geometry()), decisions[class].evidence(window.score));
        (class, windows.iter().map(weighed).collect())
    };
    let windows = survivors(scorer, pyramid, sizes, workers)?;
    Ok(windows.chunk_by(|a, b| a.position.class == b.position.class).map(of_class).collect())
}

fn survivors(scorer: &impl Scorer, pyramid: &Pyramid, sizes: Sizes, workers: Workers) -> Result<Vec<Window>> {
    let tiles = scorer.geometry().tiles(pyramid.width(), pyramid.height(), sizes, TILE_ROWS);
    let workers = workers.at_most(tiles.iter().map(Tile::window_count).sum::<usize>() / WINDOWS_PER_THREAD);
    let parts = workers.share(tiles.len(), |items| {
        let mut windows = Vec::new();
        scorer.scan(items.map(|item| Job { image: 0, pyramid, tile: &tiles[item] }), &mut windows);
        windows
    })?;
    let mut windows = parts.concat();
    windows.sort_unstable_by_key(|window| window.position);
    Ok(windows)
}
