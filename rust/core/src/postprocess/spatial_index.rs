//! Boxes are listed under the grid squares that they touch, so that finding overlaps in a crowd takes linear time.

use crate::boxes::{BBox, ScoredBox};

pub struct SpatialIndex {
    origin: (f32, f32),
    per_pixel: (f32, f32),
    side: usize,
    squares: Vec<Vec<usize>>,
    boxes: Vec<BBox>,
}

impl SpatialIndex {
    pub fn covering(boxes: &[ScoredBox]) -> Self {
        let hull = |a: BBox, b: BBox| [a.x1.min(b.x1), a.y1.min(b.y1), a.x2.max(b.x2), a.y2.max(b.y2)].into();
        let all = boxes.iter().map(|one| one.bbox).reduce(hull).unwrap_or_default();
        let mean_area = boxes.iter().map(|one| one.bbox.area()).sum::<f32>() / boxes.len() as f32;
        let side = ((all.area() / mean_area) as usize).min(boxes.len() / 16).isqrt().max(1);
        let per_pixel = (side as f32 / all.width(), side as f32 / all.height());
        Self { origin: (all.x1, all.y1), per_pixel, side, squares: vec![Vec::new(); side * side], boxes: Vec::new() }
    }

    fn touched(&self, bbox: &BBox) -> impl Iterator<Item = usize> + use<> {
        let side = self.side;
        let column = |x: f32| (((x - self.origin.0) * self.per_pixel.0) as usize).min(side - 1);
        let row = |y: f32| (((y - self.origin.1) * self.per_pixel.1) as usize).min(side - 1);
        let (left, right) = (column(bbox.x1), column(bbox.x2));
        (row(bbox.y1)..=row(bbox.y2)).flat_map(move |y| y * side + left..=y * side + right)
    }

    pub fn insert(&mut self, bbox: BBox) {
        for square in self.touched(&bbox) {
            self.squares[square].push(self.boxes.len());
        }
        self.boxes.push(bbox);
    }

    /// Returns every box that may touch `bbox`, with its number; some come more than once.
    pub fn near(&self, bbox: &BBox) -> impl Iterator<Item = (usize, &BBox)> {
        self.touched(bbox).flat_map(|square| &self.squares[square]).map(|&index| (index, &self.boxes[index]))
    }
}
