use std::marker::PhantomData;

use super::Plane;
use crate::simd::{I16Vector, Kernel, dispatch};
use crate::workers::Workers;
use crate::{Result, require};

/// Pixels converted by one item of work.
const BAND_PIXELS: usize = 1 << 18;

/// Borrows a grey or RGB image, with any strides.
#[derive(Clone, Copy)]
pub struct View<'a> {
    first: *const u8,
    width: usize,
    height: usize,
    is_colour: bool,
    /// The next row, pixel and colour lie this many bytes on.
    strides: [isize; 3],
    pixels: PhantomData<&'a [u8]>,
}

// SAFETY: a view only reads.
unsafe impl Send for View<'_> {}
// SAFETY: a view only reads.
unsafe impl Sync for View<'_> {}

impl<'a> View<'a> {
    /// # Safety
    /// `shape` (rows, columns, colours) and `strides` must describe bytes of one allocation that is readable for `'a`.
    pub unsafe fn new(first: *const u8, shape: [usize; 3], strides: [isize; 3]) -> Result<Self> {
        let [height, width, colours] = shape;
        require!(width > 0 && height > 0, "the picture has no pixels");
        require!(colours == 1 || colours == 3, "a picture has 1 or 3 channels, not {colours}");
        Ok(Self { first, width, height, is_colour: colours == 3, strides, pixels: PhantomData })
    }

    /// The plane with its axes swapped if `swap`, and then mirrored on each axis that says so.
    pub fn oriented(plane: &'a Plane, [swap, mirror_x, mirror_y]: [bool; 3]) -> Self {
        let mut axes = [(plane.height(), plane.stride() as isize), (plane.width(), 1)];
        axes.rotate_left(swap.into());
        let mut first = plane.bytes().as_ptr();
        for ((size, stride), _) in axes.iter_mut().zip([mirror_y, mirror_x]).filter(|(_, mirrored)| *mirrored) {
            first = first.wrapping_offset((*size - 1) as isize * *stride);
            *stride = -*stride;
        }
        let [(height, down), (width, right)] = axes;
        Self { first, width, height, is_colour: false, strides: [down, right, 0], pixels: PhantomData }
    }

    /// Returns every second pixel of every second row.
    pub fn subsampled(self) -> Self {
        let [down, right, next] = self.strides;
        // A stride along an axis of one pixel is never used, and may be anything.
        let strides = [down.wrapping_mul(2), right.wrapping_mul(2), next];
        Self { width: self.width.div_ceil(2), height: self.height.div_ceil(2), strides, ..self }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn height(&self) -> usize {
        self.height
    }

    pub fn is_colour(&self) -> bool {
        self.is_colour
    }

    /// The image in grey, by the caller's formula, which must leave greys as they are. Grey rows are not copied.
    pub fn grey(&self, formula: impl Fn([u8; 3]) -> u8 + Sync, workers: Workers) -> Result<Plane<'a>> {
        if let (false, Ok(stride), 1) = (self.is_colour, usize::try_from(self.strides[0]), self.strides[1]) {
            // SAFETY: this spans from the first pixel to the last.
            let pixels = unsafe { std::slice::from_raw_parts(self.first, (self.height - 1) * stride + self.width) };
            if let Some(plane) = Plane::borrowed(pixels, self.width, self.height, stride) {
                return Ok(plane);
            }
        }
        if self.is_colour { self.convert(formula, workers) } else { self.convert(|[grey, ..]| grey, workers) }
    }

    /// Returns a plane of `formula` applied to each pixel's red, green and blue.
    pub fn convert(&self, formula: impl Fn([u8; 3]) -> u8 + Sync, workers: Workers) -> Result<Plane<'static>> {
        let mut plane = Plane::zeroed(self.width, self.height);
        let (stride, rows) = (plane.stride(), BAND_PIXELS.div_ceil(self.width));
        workers.map(plane.bytes_mut().chunks_mut(rows * stride).enumerate(), |(band, out)| {
            dispatch(Convert { view: self, formula: &formula, top: band * rows, stride, out });
        })?;
        Ok(plane)
    }
}

struct Convert<'a, F> {
    view: &'a View<'a>,
    formula: &'a F,
    top: usize,
    stride: usize,
    out: &'a mut [u8],
}

impl<F: Fn([u8; 3]) -> u8> Convert<'_, F> {
    #[inline(always)]
    fn with_strides(self, pixel: isize, colour: isize) {
        for (y, row) in (self.top..self.view.height).zip(self.out.chunks_mut(self.stride)) {
            let start = self.view.first.wrapping_offset(y as isize * self.view.strides[0]);
            for (x, out) in row[..self.view.width].iter_mut().enumerate() {
                // SAFETY: x and y are within the view's shape.
                *out = (self.formula)(unsafe {
                    let red = start.offset(x as isize * pixel);
                    [*red, *red.offset(colour), *red.offset(2 * colour)]
                });
            }
        }
    }
}

impl<F: Fn([u8; 3]) -> u8> Kernel for Convert<'_, F> {
    type Output = ();

    #[inline(always)]
    fn run<V: I16Vector>(self) {
        // Constant strides let the compiler vectorise the usual layouts: RGB and BGR, whole or subsampled, RGBA,
        // BGRA and grey.
        match (self.view.strides[1], if self.view.is_colour { self.view.strides[2] } else { 0 }) {
            (3, 1) => self.with_strides(3, 1),
            (3, -1) => self.with_strides(3, -1),
            (4, 1) => self.with_strides(4, 1),
            (4, -1) => self.with_strides(4, -1),
            (6, 1) => self.with_strides(6, 1),
            (6, -1) => self.with_strides(6, -1),
            (-1, 0) => self.with_strides(-1, 0),
            (pixel, colour) => self.with_strides(pixel, colour),
        }
    }
}
