//! Box adjustment corrects the systematic error in the size of a detector's boxes.

use crate::boxes::BBox;

/// A box's mean side is multiplied by `zoom`, and then gains `pad` pixels.
#[derive(Clone, Copy, Debug)]
pub struct BoxAdjustment {
    pub zoom: f32,
    pub pad: f32,
}

impl BoxAdjustment {
    /// Returns the box with its new size, and the same centre and aspect ratio.
    pub fn apply(&self, bbox: BBox) -> BBox {
        let growth = (self.zoom + self.pad / bbox.area().sqrt() - 1.0) / 2.0;
        let (across, down) = (growth * bbox.width(), growth * bbox.height());
        [bbox.x1 - across, bbox.y1 - down, bbox.x2 + across, bbox.y2 + down].into()
    }
}
