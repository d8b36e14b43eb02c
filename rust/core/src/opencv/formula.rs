//! Expresses a feature in the fewest reads of an integral image.

use super::Model;
use super::layout::corner;

/// Floats hold whole numbers exactly up to this.
const EXACT_FLOATS: f32 = (1 << 24) as f32;

/// How the corners `a, b, c...` make a feature's value. All give exactly OpenCV's float.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FormulaShape {
    /// Two rectangles that share a side give `(a - b - c + d) + factor * (e - f)`.
    Edge,
    /// Two rectangles give `(a - b - c + d) + factor * (e - f - g + h)`.
    Pair,
    /// A chequerboard gives `factor * ((a + b + c + d) - 2 * (e + f + g + h) + 4 * i)`.
    Chequer,
    /// Three rectangles with any weights are summed in floats.
    Any,
    /// An LBP feature reads the 4 by 4 corners of its cells.
    Lbp,
}

impl FormulaShape {
    pub const fn reads(self) -> usize {
        [6, 8, 9, 12, 16][self as usize]
    }
}

#[derive(Clone, Copy)]
pub struct Formula {
    pub shape: FormulaShape,
    pub factor: i32,
    /// The shape says how many are used.
    pub corners: [u32; 16],
}

/// Returns a node's feature in the form that follows OpenCV step by step.
pub fn literal_formula(model: &Model, node: usize) -> Formula {
    let feature = model.nodes[node][2] as usize;
    let mut formula = Formula { shape: FormulaShape::Lbp, factor: 0, corners: [0; 16] };
    if model.is_lbp() {
        let [x, y, w, h] = model.rects[feature];
        formula.corners = std::array::from_fn(|i| corner(x + i as i32 % 4 * w, y + i as i32 / 4 * h, false));
        return formula;
    }
    formula.shape = FormulaShape::Any;
    let tilted = model.tilted[feature];
    for (corners, &[x, y, w, h]) in formula.corners.chunks_mut(4).zip(&model.rects[3 * feature..][..3]) {
        let points = match tilted {
            false => [(x, y), (x + w, y), (x, y + h), (x + w, y + h)],
            true => [(x, y), (x - h, y + h), (x + w, y + w), (x + w - h, y + w + h)],
        };
        corners.copy_from_slice(&points.map(|(x, y)| corner(x, y, tilted)));
    }
    formula
}

/// Returns the cheapest formula that gives the same answers. Integers may replace floats where these would never round.
pub fn cheapest_formula(model: &Model, node: usize) -> Formula {
    let (literal, feature) = (literal_formula(model, node), model.nodes[node][2] as usize);
    let Some(&weights) = model.weights.get(feature) else { return literal };
    let brightest = if model.tilted[feature] { 2.0 * 255.0 } else { 255.0 };
    let rects = model.rects[3 * feature..].iter().zip(weights);
    let bound: f32 = rects.map(|(&[.., w, h], weight)| (w * h).max(1) as f32 * brightest * weight.abs()).sum();
    if bound >= EXACT_FLOATS / 1.01 || weights.iter().any(|weight| weight.fract() != 0.0) {
        return literal;
    }
    let mut terms: Vec<(i32, u32)> = Vec::with_capacity(12);
    for (i, &corner) in literal.corners[..12].iter().enumerate() {
        let factor = weights[i / 4] as i32 * [1, -1, -1, 1][i % 4];
        match terms.iter_mut().find(|term| term.1 == corner) {
            Some(term) => term.0 += factor,
            None => terms.push((factor, corner)),
        }
    }
    terms.retain(|term| term.0 != 0);
    terms.sort_unstable_by_key(|term| (term.0.abs(), term.0));
    let (shape, factor, order): (_, _, &[usize]) = match terms.iter().map(|term| term.0).collect::<Vec<_>>()[..] {
        [-1, -1, 1, 1, minus, plus] if minus == -plus => (FormulaShape::Edge, plus, &[2, 0, 1, 3, 5, 4]),
        [-1, -1, 1, 1, a, b, c, d] if [a, b, c] == [-d, -d, d] => (FormulaShape::Pair, d, &[2, 0, 1, 3, 6, 4, 5, 7]),
        [a, b, c, d, e, f, g, h, i] if [b, c, d, e, f, g, h, i] == [1, 1, 1, -2, -2, -2, -2, 4].map(|k| k * a) => {
            (FormulaShape::Chequer, a, &[0, 1, 2, 3, 4, 5, 6, 7, 8])
        }
        _ if weights[0] == -1.0 && weights[2] == 0.0 => {
            let mut corners = literal.corners;
            corners.swap(0, 1);
            corners.swap(2, 3);
            return Formula { shape: FormulaShape::Pair, factor: weights[1] as i32, corners };
        }
        _ => return literal,
    };
    Formula { shape, factor, corners: std::array::from_fn(|i| order.get(i).map_or(0, |&term| terms[term].1)) }
}
