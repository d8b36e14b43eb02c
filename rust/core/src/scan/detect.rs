//! The detection pipeline: scan → box voting → proposals → refiner (optional) → NMS → calibration → box adjustment.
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

/// The steps that turn one class's windows into detections, in their order.
#[derive(Clone)]
pub struct Pipeline {
    pub voting: BoxVoting,
    pub refiner: Option<Refiner>,
    pub nms: Nms,
    pub calibration: Calibration,
    pub adjustment: BoxAdjustment,
}

impl Pipeline {
    /// Refuses parameters, such as a damaged file's, that would give meaningless boxes or confidences.
    pub fn checked(self) -> Result<Self> {
        let Self { voting, nms, calibration, adjustment, .. } = self;
        let positive = [voting.iou, voting.support, nms.iou, nms.of_smaller, calibration.midpoint, calibration.slope];
        require!(
            positive.iter().all(|&number| number > 0.0 && number < 1e9)
                && voting.base_score.abs() < 1e9
                && (0.0..1e9).contains(&nms.soft_penalty)
                && (0.5..=2.0).contains(&adjustment.zoom)
                && (0.0..=64.0).contains(&adjustment.pad),
            "the numbers that turn scores into confidences are out of range"
        );
        Ok(self)
    }

    /// Rescores and moves the proposals, if there is a refiner. Those that land on one object vote again.
    pub fn refine(&self, proposals: Vec<ScoredBox>, pyramid: &Pyramid, workers: Workers) -> Result<Vec<ScoredBox>> {
        let Some(refiner) = &self.refiner else { return Ok(proposals) };
        Ok(box_voting(&refiner.refine(&pyramid.grey, &proposals, workers)?, self.voting.iou))
    }
}

/// Returns each class that has any windows that the scorer accepts, with their boxes and raw window scores.
pub fn scan(
    scorer: &impl Scorer,
    pyramid: &Pyramid,
    sizes: Sizes,
    workers: Workers,
) -> Result<Vec<(usize, Vec<ScoredBox>)>> {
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

/// Returns one detection for each object, best first. There must be one pipeline for each class.
pub fn detect(
    scorer: &impl Scorer,
    pipelines: &[Pipeline],
    pyramid: &Pyramid,
    sizes: Sizes,
    workers: Workers,
) -> Result<Vec<Detection>> {
    let mut detections = Vec::new();
    for (class, windows) in scan(scorer, pyramid, sizes, workers)? {
        let pipeline = &pipelines[class];
        let proposals = pipeline.voting.proposals(windows);
        let refined = pipeline.refine(proposals, pyramid, workers)?;
        let mut kept = pipeline.nms.apply(&refined);
        if pipeline.refiner.is_some() {
            // A refiner can follow an object well beyond the sizes that were asked for.
            let [smallest, largest] = sizes.limits_for(&scorer.geometry().shapes()[class]);
            let wanted = smallest / SIZE_SLACK..=largest * SIZE_SLACK;
            kept.retain(|one| wanted.contains(&one.bbox.width().min(one.bbox.height())));
        }
        detections.extend(kept.iter().map(|one| Detection {
            confidence: pipeline.calibration.confidence(one.score),
            bbox: pipeline.adjustment.apply(one.bbox),
            class,
        }));
    }
    let image = BBox::from([0.0, 0.0, pyramid.width() as f32, pyramid.height() as f32]);
    detections.retain(|one| one.bbox.intersection(&image) > 0.0);
    let best_first = |a: &Detection, b: &Detection| b.confidence.total_cmp(&a.confidence);
    detections.sort_by(best_first);
    if pipelines.len() > 1 {
        cross_class_soft_nms(&mut detections);
        detections.sort_by(best_first);
    }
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
    for (class, mut windows) in scan(scorer, pyramid, sizes, workers)? {
        let Pipeline { voting, refiner, calibration, .. } = &pipelines[class];
        windows.iter_mut().for_each(|window| window.score = voting.margin(window.score) * voting.support);
        if let Some(refiner) = refiner {
            for (prediction, window) in refiner.predict(&pyramid.grey, &windows, workers)?.iter().zip(&mut windows) {
                window.score = refiner.box_score(window.score, prediction.logit);
            }
        }
        let calibrated =
            |ScoredBox { bbox, score }| Detection { bbox, confidence: calibration.confidence(score), class };
        detections.extend(windows.into_iter().map(calibrated));
    }
    Ok(detections)
}
