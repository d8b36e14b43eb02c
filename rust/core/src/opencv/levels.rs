//! Lists the sizes at which OpenCV scans an image, and the windows that it visits at each.

use crate::{Result, require};

const MAX_LEVELS: usize = 100_000;
const STRIPE_WIDTH: usize = 32;

/// These arguments of `detectMultiScale` choose windows.
#[derive(Clone, Copy)]
pub struct Search {
    pub scale_factor: f64,
    pub min_size: [i32; 2],
    /// A side of 0 means the image's size.
    pub max_size: [i32; 2],
    /// If this is set, each hit's sum in the last stage is computed.
    pub weigh: bool,
}

pub(super) struct Level {
    pub scale: f32,
    /// The image is resized to this width and height.
    pub size: [usize; 2],
    /// Pixels between windows.
    pub step: usize,
    pub columns: usize,
    pub rows: usize,
}

pub(super) fn scaled(length: i32, scale: f32) -> i32 {
    (length as f32 * scale).round_ties_even() as i32
}

impl Search {
    pub(super) fn levels(&self, image: [usize; 2], window: [i32; 2]) -> Result<Vec<Level>> {
        let (mut levels, mut stripes) = (Vec::new(), None);
        for scale in self.scales(image, window)? {
            let size = image.map(|side| (side as f32 / scale).round_ties_even() as usize);
            let [across, down] = [0, 1].map(|axis| (size[axis] + 1).saturating_sub(window[axis] as usize));
            let step = if scale < 2.0 { 2 } else { 1 };
            // OpenCV shares the rows out in stripes, whose rounding can leave out the last row.
            let stripes = *stripes.get_or_insert(across.div_ceil(STRIPE_WIDTH));
            if stripes > 0 && across > 0 {
                let rows = down.div_ceil(step).min((down / step).div_ceil(stripes).max(1) * stripes);
                levels.push(Level { scale, size, step, columns: across.div_ceil(step), rows });
            }
        }
        Ok(levels)
    }

    fn scales(&self, image: [usize; 2], window: [i32; 2]) -> Result<Vec<f32>> {
        require!(self.scale_factor > 1.0, "scaleFactor must be above 1, not {}", self.scale_factor);
        let (mut all, mut factor) = (Vec::new(), 1.0);
        while (0..2).all(|axis| (f64::from(window[axis]) * factor).round_ties_even() <= image[axis] as f64) {
            require!(all.len() < MAX_LEVELS, "scaleFactor {} needs more than {MAX_LEVELS} levels", self.scale_factor);
            all.push(factor as f32);
            factor *= self.scale_factor;
        }
        let largest = if self.max_size.contains(&0) { image.map(|side| side as i32) } else { self.max_size };
        let fits = |&scale: &f32| {
            (0..2).all(|axis| (self.min_size[axis]..=largest[axis]).contains(&scaled(window[axis], scale)))
        };
        let wanted: Vec<f32> = all.iter().copied().filter(fits).collect();
        if !wanted.is_empty() {
            return Ok(wanted);
        }
        let miss =
            |axis: usize, scale| (i128::from(self.min_size[axis]) - i128::from(scaled(window[axis], scale))).pow(2);
        Ok(all.into_iter().min_by_key(|&scale| miss(0, scale) + miss(1, scale)).into_iter().collect())
    }
}
