//! Defines a Haar feature, and computes its response on vectors of windows.
#![allow(clippy::needless_range_loop)] // Counted loops unroll without closures, which would lose the instruction set.

use crate::simd::I32Vector;
use crate::{Result, require};

/// This limit keeps every response exact as a float.
const MAX_PIXELS: usize = 1 << 15;
/// OpenCV never looks at a window whose standard deviation is not above the inverse of this.
const FLATNESS: f64 = 0.1;

/// Combines the running sums at the cells' edges along one axis. It gives one cell, the first less the second, or twice
/// the middle less the outer two. A feature is one such pattern across and one down.
macro_rules! pattern {
    ($cells:expr, |$edge:ident| $at:expr) => {{
        macro_rules! at {
            ($index:expr) => {{
                let $edge: usize = $index;
                $at
            }};
        }
        match $cells {
            1 => at!(1).sub(at!(0)),
            2 => {
                let middle = at!(1);
                middle.add(middle).sub(at!(0)).sub(at!(2))
            }
            _ => {
                let middle = at!(2).sub(at!(1));
                middle.add(middle).add(middle).add(at!(0)).sub(at!(3))
            }
        }
    }};
}
pub(super) use pattern;

/// Holds a window's size in pixels, and the unit of responses in it.
#[derive(Clone, Copy)]
pub struct HaarWindow {
    pub(super) width: usize,
    pub(super) height: usize,
    /// Responses are differences of sums times [`Self::norm`], as in OpenCV. Otherwise they are differences of means.
    pub(super) normalised: bool,
}

impl HaarWindow {
    pub fn new(width: usize, height: usize, normalised: bool) -> Result<Self> {
        require!(
            width.min(height) >= 3 && width.saturating_mul(height) <= MAX_PIXELS,
            "a window is {width}×{height} pixels; it needs sides of at least 3 and at most {MAX_PIXELS} pixels in all"
        );
        Ok(Self { width, height, normalised })
    }

    /// Returns the number of entries in a window's integral image.
    pub(super) fn corners(&self) -> usize {
        (self.width + 1) * (self.height + 1)
    }

    /// Returns the number of pixels on which contrast is measured, which are all but the outermost.
    #[inline(always)]
    pub(super) fn inner_area(&self) -> f64 {
        ((self.width - 2) * (self.height - 2)) as f64
    }

    /// What makes up for a window's contrast, from the sum of its inner pixels and of their squares; 0 if it is flat.
    #[inline(always)]
    pub(super) fn norm(&self, sum: i32, squares: i32) -> f32 {
        let (area, sum) = (self.inner_area(), f64::from(sum));
        let norm = (1.0 / (area * f64::from(squares) - sum * sum).sqrt()) as f32;
        if area * f64::from(norm) < FLATNESS { norm } else { 0.0 }
    }
}

/// A span is a run of equal cells along one axis of a window.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Span {
    pub cells: u16,
    start: u16,
    step: u16,
}

impl Span {
    #[inline(always)]
    pub fn edge(&self, index: usize) -> usize {
        usize::from(self.start) + index.min(self.cells.into()) * usize::from(self.step)
    }
}

/// A grid of equal cells that lies within its window.
#[derive(Clone, Copy)]
pub struct HaarFeature {
    pub(super) across: Span,
    pub(super) down: Span,
    pub(super) factor: f32,
}

impl HaarFeature {
    /// Checks a feature that is given as the cells across and down, the corner, one cell's width and height, and the
    /// sign.
    pub fn new(spec: HaarWindow, numbers: [i16; 7]) -> Result<Self> {
        let [across, down, x, y, width, height, sign] = numbers.map(i32::from);
        require!(
            matches!((across, down), (2 | 3, 1) | (1, 2 | 3) | (2, 2)) && sign.abs() == 1,
            "the feature {numbers:?} is of no known kind"
        );
        require!(
            x.min(y) >= 0
                && width.min(height) > 0
                && x + across * width <= spec.width as i32
                && y + down * height <= spec.height as i32,
            "the feature {numbers:?} lies outside its window"
        );
        let span = |cells, start, step| Span { cells: cells as u16, start: start as u16, step: step as u16 };
        let pixels = if spec.normalised { 1 } else { width * height * if across * down == 2 { 1 } else { 2 } };
        Ok(Self { across: span(across, x, width), down: span(down, y, height), factor: sign as f32 / pixels as f32 })
    }

    /// Works out the corners' offsets in integral images whose entry (x, y) is `column(x) + y * row` after the window's
    /// first.
    #[inline(always)]
    pub(super) fn placed(&self, column: impl Fn(usize) -> usize, row: usize) -> Placed {
        Placed {
            cells: (self.across.cells, self.down.cells),
            columns: std::array::from_fn(|index| column(self.across.edge(index))),
            rows: std::array::from_fn(|index| self.down.edge(index) * row),
            factor: self.factor,
        }
    }

    /// Returns the response on one integral image, whose rows have `row` entries.
    pub(super) fn on(&self, integral: &[f64], row: usize) -> f64 {
        use std::ops::{Add, Sub};
        let along = |y: usize| pattern!(self.across.cells, |i| integral[y * row + self.across.edge(i)]);
        pattern!(self.down.cells, |i| along(self.down.edge(i))) * f64::from(self.factor)
    }
}

pub(super) struct Placed {
    cells: (u16, u16),
    columns: [usize; 4],
    rows: [usize; 4],
    factor: f32,
}

/// Writes the sum of the features' responses, as floats, for the vector of windows that starts at each origin.
///
/// # Safety
/// A vector must be readable from `entries` at every corner of each origin's window, as the features are placed.
#[inline(always)]
pub(super) unsafe fn respond<W: I32Vector>(features: &[Placed], entries: &[i32], origins: &[usize], out: &mut [i32]) {
    let out = &mut out[..origins.len() * W::N];
    for (index, feature) in features.iter().enumerate() {
        let adds = index > 0;
        // SAFETY: the caller makes the corners readable, and each arm reads only those of its own kind of feature.
        unsafe {
            match feature.cells {
                (2, 1) => respond_to::<W, 2, 1>(feature, entries, origins, adds, out),
                (1, 2) => respond_to::<W, 1, 2>(feature, entries, origins, adds, out),
                (3, 1) => respond_to::<W, 3, 1>(feature, entries, origins, adds, out),
                (1, 3) => respond_to::<W, 1, 3>(feature, entries, origins, adds, out),
                _ => respond_to::<W, 2, 2>(feature, entries, origins, adds, out),
            }
        }
    }
}

/// # Safety
/// The terms of [`respond`] hold, and the feature has `ACROSS` by `DOWN` cells.
#[inline(always)]
unsafe fn respond_to<W: I32Vector, const ACROSS: usize, const DOWN: usize>(
    feature: &Placed,
    entries: &[i32],
    origins: &[usize],
    adds: bool,
    out: &mut [i32],
) {
    let (&Placed { columns, rows, .. }, factor) = (feature, W::splat_float(feature.factor));
    for (&origin, out) in origins.iter().zip(out.chunks_exact_mut(W::N)) {
        let mut along = [factor; 4];
        for y in 0..=DOWN {
            // SAFETY: this is one of the feature's corners, which the caller makes readable.
            along[y] = pattern!(ACROSS, |x| unsafe { W::read(entries.as_ptr().add(origin + rows[y] + columns[x])) });
        }
        let response = pattern!(DOWN, |y| along[y]).to_float().mul_float(factor);
        if adds { W::load(out).add_float(response) } else { response }.store(out);
    }
}
