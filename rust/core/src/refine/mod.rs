//! The refiner rescores a scan's proposals with two small networks, and corrects their position and size.
//!
//! The first runs on every box. The second runs on those that pass a threshold, and once more on those that
//! are still uncertain. Each stage starts from the last one's correction.

mod stage;

pub use stage::{CONTRAST_FLOOR, CORRECTION_GAIN, Prediction, SIDE};

use crate::boxes::{BBox, ScoredBox};
use crate::image::Octaves;
use crate::nn::{BATCH, Layer, Network};
use crate::postprocess::box_voting;
use crate::workers::Workers;
use crate::{Result, require};
use stage::Stage;

/// A thread is worth waking for this many boxes, in the first stage and in the second.
const BOXES_PER_THREAD: [usize; 2] = [60, 10];
/// A prediction of the second network with at least this logit is final if it hardly moves its box.
const SURE_LOGIT: f32 = 5.0;
const SETTLED_IOU: f32 = 0.75;
/// The first stage gives this share of a box's logit.
const FIRST_STAGE_SHARE: f32 = 0.2;
/// Promising boxes that overlap by more are refined as one.
const SAME_VIEW: f32 = 0.55;

#[derive(Clone)]
pub struct Refiner {
    first: Network,
    second: Network,
    /// Where a box lies in its patch.
    box_in_patch: BBox,
    /// A box needs these new scores for each run of the second network.
    stage_thresholds: [f32; 2],
    /// The new box score is `box_score ^ score_power × exp(logit_weight × log logit)`.
    score_power: f32,
    logit_weight: f32,
}

impl Refiner {
    pub fn new([first, second]: [Vec<Layer>; 2], box_in_patch: BBox, scoring: [f32; 4]) -> Result<Self> {
        let is_near = |edge: f32| edge.abs() <= 2.0 * SIDE as f32;
        require!(
            <[f32; 4]>::from(box_in_patch).into_iter().all(is_near)
                && box_in_patch.width().min(box_in_patch.height()) >= 4.0,
            "an object's box does not fit its patch"
        );
        let [stage_thresholds @ .., score_power, logit_weight] = scoring;
        require!(
            stage_thresholds.iter().all(|&threshold| threshold >= 0.0)
                && (0.2..=0.5).contains(&score_power)
                && (0.0..=0.5).contains(&logit_weight),
            "the numbers that weigh a review are out of range"
        );
        let (first, second) = (Network::new(first, SIDE)?, Network::new(second, SIDE)?);
        Ok(Self { first, second, box_in_patch, stage_thresholds, score_power, logit_weight })
    }

    /// Returns the corrected boxes, with new box scores.
    pub fn refine(&self, grey: &Octaves, boxes: &[ScoredBox], workers: Workers) -> Result<Vec<ScoredBox>> {
        let first_stage = Stage { network: &self.first, box_in_patch: self.box_in_patch, mirrors: false };
        let first_predictions = in_parts(boxes, BOXES_PER_THREAD[0], workers, |boxes| {
            first_stage.predict(grey, boxes.iter().map(|one| one.bbox))
        })?;
        let (mut refined, mut promising) = (Vec::new(), Vec::new());
        for (prediction, &ScoredBox { score, .. }) in first_predictions.iter().zip(boxes) {
            let first_score = self.box_score(score, prediction.logit);
            if first_score >= self.stage_thresholds[0] {
                // The score stays in the scan's units, so that box voting adds up margins.
                let gain = f64::from(FIRST_STAGE_SHARE * prediction.logit * self.logit_weight / self.score_power).exp();
                promising.push(ScoredBox { bbox: prediction.view, score: score * gain as f32 });
            } else {
                refined.push(ScoredBox { bbox: prediction.object(), score: first_score });
            }
        }
        let promising = box_voting(&promising, SAME_VIEW);
        let predictions = self.predict(grey, &promising, workers)?.into_iter().zip(&promising);
        refined.extend(predictions.map(|(prediction, one)| ScoredBox {
            bbox: prediction.object(),
            score: self.box_score(one.score, (1.0 - FIRST_STAGE_SHARE) * prediction.logit),
        }));
        Ok(refined)
    }

    /// Returns the second network's last prediction for each box, with the mean logit. Its first run is mirrored.
    pub fn predict(&self, grey: &Octaves, boxes: &[ScoredBox], workers: Workers) -> Result<Vec<Prediction>> {
        let stage = |mirrors| Stage { network: &self.second, box_in_patch: self.box_in_patch, mirrors };
        in_parts(boxes, BOXES_PER_THREAD[1], workers, |boxes| {
            let mut predictions = stage(true).predict(grey, boxes.iter().map(|one| one.bbox));
            let is_in_doubt = |(prediction, one): &(&mut Prediction, &ScoredBox)| {
                let is_settled = prediction.logit >= SURE_LOGIT && prediction.view.iou(&one.bbox) > SETTLED_IOU;
                !is_settled && self.box_score(one.score, prediction.logit) >= self.stage_thresholds[1]
            };
            let promising: Vec<_> =
                predictions.iter_mut().zip(boxes).filter(is_in_doubt).map(|(prediction, _)| prediction).collect();
            let again = stage(false).predict(grey, promising.iter().map(|prediction| prediction.view));
            for (prediction, mut again) in promising.into_iter().zip(again) {
                again.logit = (prediction.logit + again.logit) / 2.0;
                *prediction = again;
            }
            predictions
        })
    }

    pub fn box_score(&self, box_score: f32, logit: f32) -> f32 {
        let log = f64::from(box_score).ln() * f64::from(self.score_power) + f64::from(logit * self.logit_weight);
        log.exp() as f32
    }
}

fn in_parts(
    boxes: &[ScoredBox],
    per_thread: usize,
    workers: Workers,
    predict: impl Fn(&[ScoredBox]) -> Vec<Prediction> + Sync,
) -> Result<Vec<Prediction>> {
    Ok(workers.at_most(boxes.len() / per_thread).map(boxes.chunks(2 * BATCH), predict)?.concat())
}
