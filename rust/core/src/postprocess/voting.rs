//! Box voting averages the many windows on one object into one proposal.

use super::by_descending_score;
use super::spatial_index::SpatialIndex;
use crate::boxes::ScoredBox;

/// A window that scores below the base keeps at most this margin, which is enough to keep such boxes in order.
const RESIDUAL_MARGIN: f32 = 0.01;

#[derive(Clone, Copy, Debug)]
pub struct BoxVoting {
    /// A window votes with its margin, which is its score above this.
    pub base_score: f32,
    /// Windows that overlap by more than this IoU vote for one box.
    pub iou: f32,
    /// A typical object's box score is this many times the margin of its best window.
    pub support: f32,
}

impl BoxVoting {
    /// Returns the weight of a window's vote, which is always positive.
    pub fn margin(&self, window_score: f32) -> f32 {
        let above = window_score - self.base_score;
        above.max(0.0) + RESIDUAL_MARGIN / (1.0 - above.min(0.0))
    }

    /// Returns one proposal for each group of windows. Its raw box score is the sum of their margins.
    pub fn proposals(&self, mut windows: Vec<ScoredBox>) -> Vec<ScoredBox> {
        windows.iter_mut().for_each(|window| window.score = self.margin(window.score));
        box_voting(&windows, self.iou)
    }
}

/// Joins each box, best first, to the group whose first box it overlaps most, if that overlap is above `iou`.
/// Returns each group's weighted mean box and summed score. Scores must be positive.
pub fn box_voting(boxes: &[ScoredBox], iou: f32) -> Vec<ScoredBox> {
    let mut leaders = SpatialIndex::covering(boxes);
    let mut sums: Vec<([f64; 4], f64)> = Vec::new();
    for index in by_descending_score(boxes) {
        let ScoredBox { bbox, score } = boxes[index];
        let overlaps = leaders.near(&bbox).map(|(group, leader)| (group, leader.iou(&bbox)));
        let nearest = overlaps.filter(|(_, overlap)| *overlap > iou).max_by(|a, b| a.1.total_cmp(&b.1));
        let group = nearest.map_or(sums.len(), |(group, _)| group);
        if nearest.is_none() {
            leaders.insert(bbox);
            sums.push(Default::default());
        }
        for (sum, edge) in sums[group].0.iter_mut().zip(<[f32; 4]>::from(bbox)) {
            *sum += f64::from(edge) * f64::from(score);
        }
        sums[group].1 += f64::from(score);
    }
    let mean = |edges: [f64; 4], score: f64| edges.map(|edge| (edge / score) as f32).into();
    sums.into_iter().map(|(edges, score)| ScoredBox { bbox: mean(edges, score), score: score as f32 }).collect()
}
