//! Detection runs scan → box voting → proposals → refiner (optional) → NMS → calibration → box adjustment.
//!
//! [`detect`] chains the steps. Each is public, so that training can stop after any of them and read raw scores.

use super::{Job, Scorer, Sizes, Tile, Window};
use crate::boxes::{BBox, ScoredBox};
use crate::image::Pyramid;
use crate::postprocess::{BoxAdjustment, BoxVoting, Calibration, Detection, Nms, box_voting, cross_class_soft_nms};
use crate::refine::Refiner;
use crate::workers::Workers;
use crate::{Result, require};

const TILE_ROWS: usize = 256;
/// A thread is worth waking for this many windows.
const WINDOWS_PER_THREAD: usize = 30_000;
/// A refined box may be this many times smaller or larger than the sizes that were asked for.
const SIZE_SLACK: f32 = 1.3;
/// A proposal on a long, thin object has a shorter side up to about this many times the object's own.
const SHAPE_SLACK: f32 = 2.0;

/// This lists each class that has any boxes, with those boxes.
pub type ByClass = Vec<(usize, Vec<ScoredBox>)>;

/// These steps turn one class's windows into detections, in this order.
#[derive(Clone, Copy)]
pub struct Pipeline {
    pub voting: BoxVoting,
    pub nms: Nms,
    pub calibration: Calibration,
    pub adjustment: BoxAdjustment,
}

impl Pipeline {
    /// Refuses parameters, such as a damaged file's, that would give meaningless boxes or confidences.
    pub fn checked(self) -> Result<Self> {
        let Self { voting, nms, calibration, adjustment } = self;
        let positive = [voting.iou, voting.support, nms.iou, nms.of_smaller, calibration.slope];
        require!(
            positive.iter().all(|&number| number > 0.0 && number < 1e9)
                && (1e-30..1e30).contains(&calibration.midpoint)
                && voting.base_score.abs() < 1e9
                && (0.0..1e9).contains(&nms.soft_penalty)
                && (0.5..=2.0).contains(&adjustment.zoom)
                && (0.0..=64.0).contains(&adjustment.pad),
            "the numbers that turn scores into confidences are out of range"
        );
        Ok(self)
    }

    /// Returns the box as it is, with the confidence of its score.
    pub fn calibrated(&self, ScoredBox { bbox, score }: ScoredBox, class: usize) -> Detection {
        Detection { bbox, confidence: self.calibration.confidence(score), box_score: score, class }
    }
}

/// Holds a refiner, and a pipeline for each of its classes. Those need not be the scorer's classes.
pub struct Refinement {
    refiner: Refiner,
    pipelines: Vec<Pipeline>,
    frame: Vec<ScoredBox>,
}

impl Refinement {
    /// `frame` has boxes in shares of an image's width and height, with their scores.
    pub fn new(stages: Vec<crate::refine::Stage>, pipelines: Vec<Pipeline>, frame: Vec<ScoredBox>) -> Result<Self> {
        let is_sound = |one: &ScoredBox| {
            let sides = [one.bbox.width(), one.bbox.height()];
            sides.iter().all(|side| (0.1..10.0).contains(side)) && (1e-20..1e20).contains(&one.score)
        };
        require!(frame.len() <= 16 && frame.iter().all(is_sound), "the proposals of the whole frame are out of range");
        Ok(Self { refiner: Refiner::new(stages, pipelines.len())?, pipelines, frame })
    }

    /// Returns the proposals for an object that fills the image or overflows it, where no window fits.
    fn frame_proposals(&self, pyramid: &Pyramid) -> impl Iterator<Item = ScoredBox> {
        let (width, height) = (pyramid.width() as f32, pyramid.height() as f32);
        self.frame.iter().map(move |&ScoredBox { bbox: BBox { x1, y1, x2, y2 }, score }| ScoredBox {
            bbox: [x1 * width, y1 * height, x2 * width, y2 * height].into(),
            score,
        })
    }

    /// Refines the proposals, and lets those that land on one object vote again. Returns the detections, best first.
    pub fn detections(&self, proposals: &[ScoredBox], pyramid: &Pyramid, workers: Workers) -> Result<Vec<Detection>> {
        let refined = self.refiner.refine(pyramid, proposals, workers)?;
        let voted = refined.iter().zip(&self.pipelines).map(|(boxes, own)| box_voting(boxes, own.voting.iou));
        Ok(postprocess(&self.pipelines, voted.enumerate().collect(), pyramid))
    }
}

/// Returns the windows that the scorer accepts, with their boxes and raw window scores.
pub fn scan(scorer: &impl Scorer, pyramid: &Pyramid, sizes: Sizes, workers: Workers) -> Result<ByClass> {
    let tiles = scorer.geometry().tiles(pyramid.width(), pyramid.height(), sizes, TILE_ROWS);
    let workers = workers.at_most(tiles.iter().map(Tile::window_count).sum::<usize>() / WINDOWS_PER_THREAD);
    let parts = workers.share(tiles.len(), |items| {
        let mut windows = Vec::new();
        scorer.scan(items.map(|item| Job { image: 0, pyramid, tile: &tiles[item] }), &mut windows);
        windows
    })?;
    let mut windows = parts.concat();
    windows.sort_unstable_by_key(|window| window.position);
    let scored = |window: &Window| ScoredBox { bbox: window.bbox(scorer.geometry()), score: window.score };
    let by_class = windows.chunk_by(|a, b| a.position.class == b.position.class);
    Ok(by_class.map(|windows| (windows[0].position.class.into(), windows.iter().map(scored).collect())).collect())
}

/// Returns the boxes that the windows vote for, with raw box scores. There must be one pipeline for each class.
pub fn propose(
    scorer: &impl Scorer,
    pipelines: &[Pipeline],
    pyramid: &Pyramid,
    sizes: Sizes,
    workers: Workers,
) -> Result<ByClass> {
    let windows = scan(scorer, pyramid, sizes, workers)?.into_iter();
    Ok(windows.map(|(class, windows)| (class, pipelines[class].voting.proposals(windows))).collect())
}

/// Applies NMS, calibration and box adjustment. Returns one detection for each object, best first.
pub fn postprocess(pipelines: &[Pipeline], boxes: ByClass, pyramid: &Pyramid) -> Vec<Detection> {
    let mut detections = Vec::new();
    for (class, boxes) in boxes {
        let own = &pipelines[class];
        let adjusted =
            own.nms.apply(&boxes).into_iter().map(|one| ScoredBox { bbox: own.adjustment.apply(one.bbox), ..one });
        detections.extend(adjusted.map(|one| own.calibrated(one, class)));
    }
    let image = BBox::from([0.0, 0.0, pyramid.width() as f32, pyramid.height() as f32]);
    detections.retain(|one| one.bbox.intersection(&image) > 0.0);
    let best_first = |a: &Detection, b: &Detection| b.confidence.total_cmp(&a.confidence);
    detections.sort_by(best_first);
    if pipelines.len() > 1 {
        cross_class_soft_nms(&mut detections);
        detections.sort_by(best_first);
    }
    detections
}

/// Returns one detection for each object, best first. There must be one pipeline for each of the scorer's classes.
pub fn detect(
    scorer: &impl Scorer,
    pipelines: &[Pipeline],
    refinement: Option<&Refinement>,
    pyramid: &Pyramid,
    sizes: Sizes,
    workers: Workers,
) -> Result<Vec<Detection>> {
    let Some(refinement) = refinement else {
        return Ok(postprocess(pipelines, propose(scorer, pipelines, pyramid, sizes, workers)?, pyramid));
    };
    let smallest = scorer.geometry().shapes().iter().map(|shape| shape.min_size).fold(f32::INFINITY, f32::min);
    let scanned = Sizes {
        min: sizes.min.or(sizes.max.filter(|&max| max < smallest)),
        max: sizes.max.map(|max| max * SHAPE_SLACK),
    };
    let scanned = propose(scorer, pipelines, pyramid, scanned, workers)?.into_iter().flat_map(|one| one.1);
    let proposals: Vec<_> = scanned.chain(refinement.frame_proposals(pyramid)).collect();
    let mut detections = refinement.detections(&proposals, pyramid, workers)?;
    // A refiner can follow an object well beyond the sizes that were asked for.
    let wanted = sizes.min.unwrap_or(0.0) / SIZE_SLACK..=sizes.max.unwrap_or(f32::INFINITY) * SIZE_SLACK;
    detections.retain(|one| wanted.contains(&one.bbox.width().min(one.bbox.height())));
    Ok(detections)
}

/// Returns every window that the scorer accepts, with the confidence of a typical object whose best window it would be.
pub fn window_confidences(
    scorer: &impl Scorer,
    pipelines: &[Pipeline],
    pyramid: &Pyramid,
    sizes: Sizes,
    workers: Workers,
) -> Result<Vec<Detection>> {
    let mut detections = Vec::new();
    for (class, windows) in scan(scorer, pyramid, sizes, workers)? {
        let own = &pipelines[class];
        let typical =
            |window: ScoredBox| ScoredBox { score: own.voting.margin(window.score) * own.voting.support, ..window };
        detections.extend(windows.into_iter().map(|window| own.calibrated(typical(window), class)));
    }
    Ok(detections)
}
