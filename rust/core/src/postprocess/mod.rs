//! These steps turn scored windows into detections. Each can be called alone, and [`crate::scan::Pipeline`] chains
//! them.

mod adjustment;
mod calibration;
mod nms;
mod spatial_index;
mod voting;

pub use adjustment::BoxAdjustment;
pub use calibration::Calibration;
pub use nms::{Nms, cross_class_soft_nms};
pub use voting::{BoxVoting, box_voting};

use crate::boxes::{BBox, ScoredBox};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Detection {
    pub bbox: BBox,
    pub confidence: f32,
    /// This is the raw score that calibration turned into the confidence.
    pub box_score: f32,
    pub class: usize,
}

fn by_descending_score(boxes: &[ScoredBox]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..boxes.len()).collect();
    order.sort_by(|&a, &b| boxes[b].score.total_cmp(&boxes[a].score));
    order
}
