//! The refiner is the second stage of detection. It rescores the scan's proposals, names their classes and fits their
//! edges.
//!
//! Its own stages grow in cost. Each takes the best boxes of the one before, where that one has moved them.

mod patch;
mod predictor;

pub use patch::{Input, PatchSpec};
pub use predictor::{OFFSET_GAIN, Prediction, Predictor};

use crate::boxes::{BBox, ScoredBox};
use crate::image::Pyramid;
use crate::postprocess::box_voting;
use crate::workers::Workers;
use crate::{Result, require};

/// A box is reported for its likeliest class, and for the others whose logits are within this of that one's.
const CLASS_MARGIN: f32 = 4.0;
/// A box is reported for at most this many classes.
const MAX_CLASSES_PER_BOX: usize = 3;
/// A thread is worth waking for this many boxes.
const BOXES_PER_THREAD: usize = 6;

/// Says which boxes a stage takes, and how much its logits count.
///
/// Each box has a prior, which starts as its proposal's score.
/// A stage gives it the box score `prior ^ prior_power × exp(logit_weight × logit)`.
#[derive(Clone, Copy)]
pub struct StageSpec {
    /// The stage takes every box whose box score reaches this.
    pub threshold: f32,
    /// The stage takes at least this many of the best boxes, so that it still works on images with fainter objects.
    pub min_boxes: usize,
    /// Boxes that overlap by more than this IoU are merged before the stage sees them.
    pub voting_iou: f32,
    pub prior_power: f32,
    pub logit_weight: f32,
    /// For the next stage, the prior is multiplied by `exp(carried_weight × logit)`.
    pub carried_weight: f32,
}

#[derive(Clone)]
pub struct Stage {
    pub predictor: Predictor,
    pub spec: StageSpec,
}

impl Stage {
    fn box_score(&self, prior: f32, logit: f32) -> f32 {
        let log = f64::from(prior).ln() * f64::from(self.spec.prior_power) + f64::from(logit * self.spec.logit_weight);
        (log.exp() as f32).clamp(1e-20, 1e20)
    }
}

#[derive(Clone)]
pub struct Refiner {
    stages: Vec<Stage>,
    classes: usize,
}

/// A candidate is a box on its way through the stages.
struct Candidate {
    prediction: Prediction,
    /// The last stage scored it from this prior.
    prior: f32,
    score: f32,
}

impl Refiner {
    pub fn new(stages: Vec<Stage>, classes: usize) -> Result<Self> {
        require!((1..=8).contains(&stages.len()) && classes > 0, "a refiner has {} stages", stages.len());
        for Stage { predictor, spec } in &stages {
            let weights = [spec.prior_power, spec.logit_weight, spec.carried_weight];
            require!(
                spec.threshold >= 0.0
                    && spec.voting_iou > 0.0
                    && weights.iter().all(|weight| (0.0..=2.0).contains(weight)),
                "the numbers that weigh a refiner's stage are out of range"
            );
            require!(classes <= predictor.outputs() - 4, "a head has too few outputs for {classes} classes");
        }
        Ok(Self { stages, classes })
    }

    /// Returns each class's boxes with their box scores. A box that a stage passes over keeps its last prediction.
    pub fn refine(&self, image: &Pyramid, proposals: &[ScoredBox], workers: Workers) -> Result<Vec<Vec<ScoredBox>>> {
        let as_candidate = |&ScoredBox { bbox, score }: &ScoredBox| Candidate {
            prediction: Prediction { bbox, logits: Vec::new() },
            prior: score,
            score,
        };
        let mut candidates: Vec<_> = proposals.iter().map(as_candidate).collect();
        let (mut by_class, mut previous) = (vec![Vec::new(); self.classes], None);
        for stage in &self.stages {
            candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
            let count = candidates.partition_point(|one| one.score >= stage.spec.threshold).max(stage.spec.min_boxes);
            let (taken, passed_over) = candidates.split_at(count.min(candidates.len()));
            report(previous, passed_over, &mut by_class);
            let carried = |one: &Candidate| {
                let gain =
                    previous.map_or(0.0, |stage: &Stage| stage.spec.carried_weight * best_logit(&one.prediction));
                ScoredBox {
                    bbox: one.prediction.bbox,
                    score: (one.prior * f64::from(gain).exp() as f32).clamp(1e-20, 1e20),
                }
            };
            let merged = box_voting(&taken.iter().map(carried).collect::<Vec<_>>(), stage.spec.voting_iou);
            (candidates, previous) = (self.judge(stage, image, &merged, workers)?, Some(stage));
        }
        report(previous, &candidates, &mut by_class);
        Ok(by_class)
    }

    fn judge(&self, stage: &Stage, image: &Pyramid, boxes: &[ScoredBox], workers: Workers) -> Result<Vec<Candidate>> {
        let (places, workers): (Vec<BBox>, _) =
            (boxes.iter().map(|one| one.bbox).collect(), workers.at_most(boxes.len() / BOXES_PER_THREAD));
        let predictions = stage.predictor.predict(image, &places, self.classes, workers)?;
        let scored = |(prediction, one): (Prediction, &ScoredBox)| Candidate {
            score: stage.box_score(one.score, best_logit(&prediction)),
            prior: one.score,
            prediction,
        };
        Ok(predictions.into_iter().zip(boxes).map(scored).collect())
    }
}

fn best_logit(prediction: &Prediction) -> f32 {
    prediction.logits.iter().copied().fold(f32::NEG_INFINITY, f32::max)
}

/// Adds the candidates to the lists of their likely classes. Those that no stage has seen have no class.
fn report(stage: Option<&Stage>, candidates: &[Candidate], by_class: &mut [Vec<ScoredBox>]) {
    let Some(stage) = stage else { return };
    for Candidate { prediction, prior, .. } in candidates {
        let least = best_logit(prediction) - CLASS_MARGIN;
        let mut likely: Vec<_> = prediction.logits.iter().copied().enumerate().filter(|one| one.1 >= least).collect();
        likely.sort_by(|a, b| b.1.total_cmp(&a.1));
        for (class, logit) in likely.into_iter().take(MAX_CLASSES_PER_BOX) {
            by_class[class].push(ScoredBox { bbox: prediction.bbox, score: stage.box_score(*prior, logit) });
        }
    }
}
