//! Non-maximum suppression (NMS) drops or weakens the boxes that overlap a better one.

use super::spatial_index::SpatialIndex;
use super::{Detection, by_descending_score};
use crate::boxes::{BBox, ScoredBox};

/// Boxes of two classes that overlap by more than this IoU are taken to show one object.
const CROSS_CLASS_IOU: f32 = 0.5;
/// A box loses this share of its confidence to a box of another class that is certain.
const CROSS_CLASS_PENALTY: f32 = 0.7;

#[derive(Clone, Copy, Debug)]
pub struct Nms {
    /// A box is dropped if it overlaps a better one by more than this IoU.
    pub iou: f32,
    /// A box is dropped if its intersection with a better one is more than this share of the smaller's area.
    pub of_smaller: f32,
    /// Soft NMS weakens the remaining overlaps in proportion to this. Zero turns it off.
    pub soft_penalty: f32,
}

impl Nms {
    /// Runs greedy NMS and then soft NMS. The boxes come back in the order of their scores before soft NMS.
    pub fn apply(&self, boxes: &[ScoredBox]) -> Vec<ScoredBox> {
        self.soft_nms(&self.nms(boxes).into_iter().map(|index| boxes[index]).collect::<Vec<_>>())
    }

    /// Returns the indexes, best first, of the boxes that overlap no better one that was kept.
    pub fn nms(&self, boxes: &[ScoredBox]) -> Vec<usize> {
        let (mut kept, mut order) = (SpatialIndex::covering(boxes), by_descending_score(boxes));
        order.retain(|&index| {
            let bbox = boxes[index].bbox;
            let is_kept = !kept.near(&bbox).any(|(_, other)| {
                other.iou(&bbox) > self.iou
                    || other.intersection(&bbox) > self.of_smaller * other.area().min(bbox.area())
            });
            if is_kept {
                kept.insert(bbox);
            }
            is_kept
        });
        order
    }

    /// Weakens each box that lies partly in a better one, such as a chin that looks like a face of its own.
    /// The boxes must come best first.
    fn soft_nms(&self, boxes: &[ScoredBox]) -> Vec<ScoredBox> {
        let mut better = SpatialIndex::covering(boxes);
        let weaken = |&ScoredBox { bbox, score }: &ScoredBox| {
            let overlap = |(index, other): (usize, &BBox)| {
                boxes[index].score * other.intersection(&bbox) / other.area().min(bbox.area())
            };
            let penalty = self.soft_penalty * better.near(&bbox).map(overlap).fold(0.0, f32::max) / score;
            better.insert(bbox);
            ScoredBox { bbox, score: score / (1.0 + penalty) }
        };
        boxes.iter().map(weaken).collect()
    }
}

/// Weakens each detection that a better one of another class overlaps, since one object has one class.
/// The detections must come best first.
pub fn cross_class_soft_nms(detections: &mut [Detection]) {
    let boxes: Vec<_> = detections.iter().map(|one| ScoredBox { bbox: one.bbox, score: one.confidence }).collect();
    let mut better = SpatialIndex::covering(&boxes);
    for (index, ScoredBox { bbox, .. }) in boxes.iter().enumerate() {
        let competes = |&(other, other_bbox): &(usize, &BBox)| {
            detections[other].class != detections[index].class && other_bbox.iou(bbox) > CROSS_CLASS_IOU
        };
        let best = better.near(bbox).filter(competes).map(|(other, _)| boxes[other].score).fold(0.0, f32::max);
        detections[index].confidence *= 1.0 - CROSS_CLASS_PENALTY * best;
        better.insert(*bbox);
    }
}
