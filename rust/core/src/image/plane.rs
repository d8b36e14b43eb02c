use std::borrow::Cow;

/// A plane owns or borrows one byte per pixel, and is never empty.
#[derive(Clone)]
pub struct Plane<'a> {
    pixels: Cow<'a, [u8]>,
    width: usize,
    height: usize,
    stride: usize,
}

impl<'a> Plane<'a> {
    /// Every row has this many bytes that may be read, however narrow the plane is.
    pub const MIN_ROW: usize = 16;

    pub fn zeroed(width: usize, height: usize) -> Self {
        assert!(width > 0 && height > 0);
        let stride = width.max(Self::MIN_ROW);
        Self { pixels: vec![0; stride.saturating_mul(height)].into(), width, height, stride }
    }

    /// `None` if the rows are too narrow to borrow, or do not lie within `pixels`.
    pub fn borrowed(pixels: &'a [u8], width: usize, height: usize, stride: usize) -> Option<Self> {
        let len = height.checked_sub(1)?.checked_mul(stride)?.checked_add(width)?;
        let fits = width >= Self::MIN_ROW && stride >= width && len <= pixels.len();
        fits.then(|| Self { pixels: pixels.into(), width, height, stride })
    }

    pub fn into_owned(self) -> Plane<'static> {
        Plane { pixels: self.pixels.into_owned().into(), width: self.width, height: self.height, stride: self.stride }
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    #[inline(always)]
    pub fn height(&self) -> usize {
        self.height
    }

    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.stride
    }

    #[inline(always)]
    pub fn row(&self, y: usize) -> &[u8] {
        &self.pixels[y * self.stride..][..self.width]
    }

    /// Returns a row that is at least [`Self::MIN_ROW`] long.
    #[inline(always)]
    pub fn padded_row(&self, y: usize) -> &[u8] {
        &self.pixels[y * self.stride..][..self.width.max(Self::MIN_ROW)]
    }

    /// Returns all rows, [`Self::stride`] apart.
    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        &self.pixels
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        self.pixels.to_mut()
    }
}
