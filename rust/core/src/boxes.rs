//! Boxes, and turning the many windows on one object into one box.

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BBox {
    pub x1: f32,
    pub y1: f32,
    pub x2: f32,
    pub y2: f32,
}

impl From<[f32; 4]> for BBox {
    fn from([x1, y1, x2, y2]: [f32; 4]) -> Self {
        Self { x1, y1, x2, y2 }
    }
}

impl From<BBox> for [f32; 4] {
    fn from(bbox: BBox) -> Self {
        [bbox.x1, bbox.y1, bbox.x2, bbox.y2]
    }
}

impl BBox {
    pub fn around([x, y]: [f32; 2], [width, height]: [f32; 2]) -> Self {
        [x - width / 2.0, y - height / 2.0, x + width / 2.0, y + height / 2.0].into()
    }

    pub fn centre(&self) -> [f32; 2] {
        [(self.x1 + self.x2) / 2.0, (self.y1 + self.y2) / 2.0]
    }

    pub fn width(&self) -> f32 {
        self.x2 - self.x1
    }

    pub fn height(&self) -> f32 {
        self.y2 - self.y1
    }

    pub fn area(&self) -> f32 {
        self.width() * self.height()
    }

    pub fn intersection(&self, other: &Self) -> f32 {
        let width = self.x2.min(other.x2) - self.x1.max(other.x1);
        let height = self.y2.min(other.y2) - self.y1.max(other.y1);
        width.max(0.0) * height.max(0.0)
    }

    pub fn iou(&self, other: &Self) -> f32 {
        let shared = self.intersection(other);
        shared / (self.area() + other.area() - shared)
    }
}

/// When two boxes count as one object: above this IoU, or above this share of the smaller box.
#[derive(Clone, Copy, Debug)]
pub struct Overlap {
    pub iou: f32,
    pub of_smaller: f32,
}

/// Joins each box, strongest first, to the leading box that it overlaps most if that is above `iou`.
/// Returns each group's weighted mean box and summed weight. Weights must be positive.
pub fn box_voting(boxes: &[(BBox, f32)], iou: f32) -> Vec<(BBox, f32)> {
    let mut leaders = SpatialIndex::covering(boxes);
    let mut sums: Vec<([f64; 4], f64)> = Vec::new();
    for index in by_descending_score(boxes) {
        let (bbox, weight) = boxes[index];
        let overlaps = leaders.near(&bbox).map(|(group, leader)| (group, leader.iou(&bbox)));
        let nearest = overlaps.filter(|(_, overlap)| *overlap > iou).max_by(|a, b| a.1.total_cmp(&b.1));
        let group = nearest.map_or(sums.len(), |(group, _)| group);
        if nearest.is_none() {
            leaders.insert(bbox);
            sums.push(Default::default());
        }
        for (sum, edge) in sums[group].0.iter_mut().zip(<[f32; 4]>::from(bbox)) {
            *sum += f64::from(edge) * f64::from(weight);
        }
        sums[group].1 += f64::from(weight);
    }
    sums.into_iter().map(|(edges, weight)| (edges.map(|edge| (edge / weight) as f32).into(), weight as f32)).collect()
}

/// The indexes, strongest first, of the boxes that overlap no stronger one that was kept.
pub fn nms(boxes: &[(BBox, f32)], limit: Overlap) -> Vec<usize> {
    let mut kept = SpatialIndex::covering(boxes);
    let mut order = by_descending_score(boxes);
    order.retain(|&index| {
        let bbox = boxes[index].0;
        let is_kept = !kept.near(&bbox).any(|(_, other)| {
            other.iou(&bbox) > limit.iou || other.intersection(&bbox) > limit.of_smaller * other.area().min(bbox.area())
        });
        if is_kept {
            kept.insert(bbox);
        }
        is_kept
    });
    order
}

/// Weakens each box that lies partly in a stronger one, as a chin does that looks like a face of its own.
/// The boxes must come strongest first.
pub fn soft_nms(boxes: &mut [(BBox, f32)], depth: f32) {
    let (mut stronger, weights) = (SpatialIndex::covering(boxes), boxes.iter().map(|one| one.1).collect::<Vec<_>>());
    for (bbox, weight) in boxes {
        let cover =
            |(index, other): (usize, &BBox)| weights[index] * other.intersection(bbox) / other.area().min(bbox.area());
        *weight /= 1.0 + depth * stronger.near(bbox).map(cover).fold(0.0, f32::max) / *weight;
        stronger.insert(*bbox);
    }
}

fn by_descending_score(boxes: &[(BBox, f32)]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..boxes.len()).collect();
    order.sort_by(|&a, &b| boxes[b].1.total_cmp(&boxes[a].1));
    order
}

/// Boxes filed under the squares that they touch, so that a crowd costs linear time.
pub(crate) struct SpatialIndex {
    origin: (f32, f32),
    per_pixel: (f32, f32),
    side: usize,
    squares: Vec<Vec<usize>>,
    boxes: Vec<BBox>,
}

impl SpatialIndex {
    pub fn covering(boxes: &[(BBox, f32)]) -> Self {
        let all = boxes
            .iter()
            .map(|(bbox, _)| *bbox)
            .reduce(|a, b| [a.x1.min(b.x1), a.y1.min(b.y1), a.x2.max(b.x2), a.y2.max(b.y2)].into());
        let all = all.unwrap_or_default();
        let mean_area = boxes.iter().map(|(bbox, _)| bbox.area()).sum::<f32>() / boxes.len() as f32;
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

    /// Every box that may touch `bbox`, with its number; some come more than once.
    pub fn near(&self, bbox: &BBox) -> impl Iterator<Item = (usize, &BBox)> {
        self.touched(bbox).flat_map(|square| &self.squares[square]).map(|&index| (index, &self.boxes[index]))
    }
}
