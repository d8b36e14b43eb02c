//! Samples bilinearly along any affine map, to rotate images and to cut out training windows.

use super::{Plane, View};
use crate::simd::{I16Vector, Kernel, dispatch};
use crate::workers::Workers;
use crate::{Result, require};

/// This many pixels are sampled together, in passes that the compiler can vectorise.
const RUN: usize = 16;
const BAND_ROWS: usize = 64;

/// An affine map leads from output to source: `x' = [0] x + [1] y + [2]`, `y' = [3] x + [4] y + [5]`. Pixel centres lie
/// at halves.
#[derive(Clone, Copy)]
pub struct Affine(pub [f64; 6]);

impl Affine {
    #[inline(always)]
    pub fn apply(&self, x: f64, y: f64) -> [f64; 2] {
        let [a, b, c, d, e, f] = self.0;
        [a * x + b * y + c, d * x + e * y + f]
    }

    /// Returns the source pixels per output pixel.
    pub fn scale(&self) -> f64 {
        (self.0[0] * self.0[4] - self.0[1] * self.0[3]).abs().sqrt()
    }
}

/// Samples a part of a plane, and beyond that part repeats its edge or mirrors it.
pub struct Sampler<'a> {
    plane: &'a Plane<'a>,
    map: Affine,
    /// These are the first and last position on each axis, in 1/256 pixel.
    limits: [(i32, i32); 2],
    mirrors: bool,
}

impl<'a> Sampler<'a> {
    const FAR: f64 = (1 << 29) as f64;

    #[inline(always)]
    pub fn new(plane: &'a Plane, map: Affine, [x1, y1, x2, y2]: [f64; 4], mirrors: bool) -> Self {
        let limit = |near: f64, far: f64, size: usize| {
            let last = ((size - 1) as f64 * 256.0).min(Self::FAR) as i32;
            let first = ((near * 256.0) as i32).clamp(0, last);
            (first, (((far - 1.0) * 256.0) as i32).clamp(first, last))
        };
        Self { plane, map, limits: [limit(x1, x2, plane.width()), limit(y1, y2, plane.height())], mirrors }
    }

    #[inline(always)]
    pub fn row(&self, y: usize, out: &mut [u8]) {
        let (bytes, stride) = (self.plane.bytes(), self.plane.stride());
        let below = if self.plane.height() > 1 { stride } else { 0 };
        for (run, out) in out.chunks_mut(RUN).enumerate() {
            let start = self.map.apply((run * RUN) as f64 + 0.5, y as f64 + 0.5);
            let (columns, right_shares) = self.axis(0, start[0], self.plane.width());
            let (rows, lower_shares) = self.axis(1, start[1], self.plane.height());
            let (mut upper, mut lower) = ([0u16; RUN], [0u16; RUN]);
            for i in 0..RUN {
                // SAFETY: `axis` leaves room for the next row and column, and a row of one pixel is padded.
                unsafe {
                    let pixel = bytes.as_ptr().add(rows[i] as usize * stride + columns[i] as usize);
                    upper[i] = u16::from_le_bytes(pixel.cast::<[u8; 2]>().read());
                    lower[i] = u16::from_le_bytes(pixel.add(below).cast::<[u8; 2]>().read());
                }
            }
            let mut pixels = [0u8; RUN];
            for i in 0..RUN {
                let across = |pair: u16| {
                    i32::from(pair & 255) * (256 - right_shares[i]) + i32::from(pair >> 8) * right_shares[i]
                };
                let sum = across(upper[i]) * (256 - lower_shares[i]) + across(lower[i]) * lower_shares[i];
                pixels[i] = ((sum + 0x8000) >> 16) as u8;
            }
            match <&mut [u8; RUN]>::try_from(&mut *out) {
                Ok(whole) => *whole = pixels,
                Err(_) => out.copy_from_slice(&pixels[..out.len()]),
            }
        }
    }

    /// Returns, along one axis, the nearer pixel of each pair, and the other's share out of 256.
    #[inline(always)]
    fn axis(&self, axis: usize, start: f64, size: usize) -> ([i32; RUN], [i32; RUN]) {
        let start = ((start - 0.5) * 256.0).clamp(-Self::FAR, Self::FAR) as i32;
        let step = (self.map.0[3 * axis].clamp(-1024.0, 1024.0) * 65536.0) as i32;
        let ((first, last), last_pair) = (self.limits[axis], size.saturating_sub(2).min(1 << 30) as i32);
        let (mut pixels, mut shares) = ([0; RUN], [0; RUN]);
        for i in 0..RUN {
            let wanted = start + ((i as i32 * step) >> 8);
            let edge = wanted.max(first).min(last);
            let position = if self.mirrors { (2 * edge - wanted).max(first).min(last) } else { edge };
            pixels[i] = (position >> 8).min(last_pair);
            shares[i] = position - (pixels[i] << 8);
        }
        (pixels, shares)
    }
}

/// Returns each of the image's colours, sampled along `map` into a plane of `out`, which has rows of `width`.
pub fn warp(view: View, map: Affine, width: usize, out: &mut [u8], workers: Workers) -> Result<()> {
    let planes = if view.is_colour() {
        (0..3).map(|colour| view.convert(|pixel| pixel[colour], workers)).collect::<Result<_>>()?
    } else {
        vec![view.grey(|[grey, ..]| grey, workers)?]
    };
    require!(!out.is_empty() && out.len().is_multiple_of(width * planes.len()), "the output is not whole rows");
    for (plane, out) in planes.iter().zip(out.chunks_mut(out.len() / planes.len())) {
        let sampler = Sampler::new(plane, map, [0.0, 0.0, f64::MAX, f64::MAX], false);
        workers.map(out.chunks_mut(BAND_ROWS * width).enumerate(), |(band, out)| {
            dispatch(Band { sampler: &sampler, top: band * BAND_ROWS, width, out });
        })?;
    }
    Ok(())
}

struct Band<'a> {
    sampler: &'a Sampler<'a>,
    top: usize,
    width: usize,
    out: &'a mut [u8],
}

impl Kernel for Band<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: I16Vector>(self) {
        for (y, row) in self.out.chunks_mut(self.width).enumerate() {
            self.sampler.row(self.top + y, row);
        }
    }
}
