//! Groups boxes as OpenCV's `groupRectangles` does.

/// A group is one box that stands for several windows.
#[derive(Clone, Copy)]
pub struct Group {
    /// These are x, y, width and height.
    pub rect: [i32; 4],
    pub count: i32,
    /// This is the highest sum in the last stage.
    pub weight: f64,
}

/// Returns the mean of each cluster of more than `threshold` similar boxes, unless it lies within a stronger one.
pub fn group(boxes: &[Group], threshold: i32, eps: f64) -> Vec<Group> {
    let mut totals = vec![([0i64; 4], 0, f64::NAN); boxes.len()];
    for (member, first) in boxes.iter().zip(clusters(boxes, eps)) {
        let (sums, count, weight) = &mut totals[first];
        *sums = std::array::from_fn(|i| sums[i] + i64::from(member.rect[i]));
        (*count, *weight) = (*count + 1, member.weight.max(*weight));
    }
    let mean = |(sums, count, weight): ([i64; 4], i32, f64)| {
        let share = 1.0 / count as f32;
        Group { rect: sums.map(|sum| (sum as f32 * share).round_ties_even() as i32), count, weight }
    };
    let groups: Vec<_> = totals.into_iter().filter(|total| total.1 > threshold.max(0)).map(mean).collect();
    let margins: Vec<_> = groups
        .iter()
        .map(|group| [2, 3].map(|side| (f64::from(group.rect[side]) * eps).round_ties_even() as i32))
        .collect();
    let hides = |outer: usize, inner: usize| {
        let (a, b) = (groups[outer].rect.map(i64::from), groups[inner].rect.map(i64::from));
        let within = |axis: usize| {
            let margin = i64::from(margins[outer][axis]);
            b[axis] >= a[axis] - margin && b[axis] + b[axis + 2] <= a[axis] + a[axis + 2] + margin
        };
        let (strong, weak) = (groups[outer].count, groups[inner].count);
        outer != inner && (strong > weak.max(3) || weak < 3) && within(0) && within(1)
    };
    (0..groups.len()).filter(|&inner| !(0..groups.len()).any(|outer| hides(outer, inner))).map(|i| groups[i]).collect()
}

/// Cuts boxes to the image, and drops those outside it.
pub fn clip(boxes: &mut Vec<Group>, [width, height]: [i32; 2]) {
    boxes.retain_mut(|Group { rect: [x, y, w, h], .. }| {
        (*w, *h) = ((*w).min(width - *x), (*h).min(height - *y));
        *w > 0 && *h > 0
    });
}

/// Returns, for each box, the first box of its cluster.
fn clusters(boxes: &[Group], eps: f64) -> Vec<usize> {
    let mut sorted: Vec<_> =
        boxes.iter().enumerate().map(|(index, found)| (found.rect.map(f64::from), index)).collect();
    sorted.sort_unstable_by_key(|&(_, index)| (boxes[index].rect[0], boxes[index].rect[1]));
    let columns: Vec<_> = sorted.chunk_by(|(a, _), (b, _)| a[0] == b[0]).collect();
    let mut parents: Vec<usize> = (0..boxes.len()).collect();
    for (position, column) in columns.iter().enumerate() {
        for &([x, y, w, h], index) in *column {
            // Only boxes whose top left corners are this close can be similar.
            let reach = if eps >= 0.0 { eps * (w + h) * 0.5 } else { f64::INFINITY };
            let near = columns[position..].iter().take_while(|column| column[0].0[0] - x <= reach).flat_map(|column| {
                let first = column.partition_point(|(rect, _)| y - rect[1] > reach);
                column[first..].iter().take_while(|(rect, _)| rect[1] - y <= reach)
            });
            let mut own = root(&mut parents, index);
            near.for_each(|&([x2, y2, w2, h2], other)| {
                let delta = eps * (w.min(w2) + h.min(h2)) * 0.5;
                let gaps = [x - x2, y - y2, x + w - x2 - w2, y + h - y2 - h2];
                if parents[other] != own && gaps.iter().all(|gap| gap.abs() <= delta) {
                    let theirs = root(&mut parents, other);
                    parents[own.max(theirs)] = own.min(theirs);
                    own = own.min(theirs);
                    parents[other] = own;
                }
            });
        }
    }
    (0..boxes.len()).map(|index| root(&mut parents, index)).collect()
}

fn root(parents: &mut [usize], mut index: usize) -> usize {
    while parents[index] != index {
        parents[index] = parents[parents[index]];
        index = parents[index];
    }
    index
}
