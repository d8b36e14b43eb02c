//! Calibration maps raw box scores to confidences, by Platt scaling of their logarithms.

/// The confidence is `1 / (1 + (midpoint / box_score) ^ slope)`.
#[derive(Clone, Copy, Debug)]
pub struct Calibration {
    pub midpoint: f32,
    pub slope: f32,
}

impl Calibration {
    pub fn confidence(&self, box_score: f32) -> f32 {
        (1.0 / (1.0 + f64::from(self.midpoint / box_score).powf(self.slope.into()))) as f32
    }
}
