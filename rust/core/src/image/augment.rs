//! Cuts a patch out of a picture, varied in pose, surroundings, light and sharpness.

use super::warp::Sampler;
use super::{Affine, Octaves, Pyramid};
use crate::random::hash;
use crate::simd::{Kernel, Lanes, dispatch};
use crate::{Result, require};

#[derive(Clone, Copy, PartialEq)]
enum Surround {
    Repeated,
    Mirrored,
    /// Another picture, and the place in it.
    Backdrop(usize, [f64; 2]),
}

/// How to cut one patch.
#[derive(Clone, Copy)]
pub struct Variation {
    picture: usize,
    map: Affine,
    /// The part of the picture that shows; the surround lies beyond it.
    visible: [f64; 4],
    surround: Surround,
    /// Above 1 darkens the middle tones, like a gamma.
    bend: f32,
    gain: f32,
    offset: f32,
    /// The change in light across the patch, and down it.
    ramp: [f32; 2],
    /// The variance of the blur, in square pixels.
    blur: f32,
    /// The standard deviation of the noise, in grey levels.
    noise: f32,
    saturation: f32,
}

impl Variation {
    pub const FIELDS: usize = 23;

    /// The fields in the order of the struct. The surround is its kind (0 to 2), a picture, x and y.
    pub fn new(fields: [f32; Self::FIELDS], pictures: usize) -> Result<Self> {
        let [picture, a, b, c, d, e, f, x1, y1, x2, y2, kind, backdrop, x, y, tone @ ..] = fields;
        let [bend, gain, offset, ramp_x, ramp_y, blur, noise, saturation] = tone;
        require!(fields.iter().all(|field| field.abs() < 1e9), "a variation holds a number that is out of range");
        require!((picture.max(backdrop) as usize) < pictures, "a variation names a picture that is not there");
        require!(bend > 0.0 && blur < 64.0, "a variation's bend or blur is out of range");
        let surround = match kind as u8 {
            0 => Surround::Repeated,
            1 => Surround::Mirrored,
            _ => Surround::Backdrop(backdrop as usize, [x.into(), y.into()]),
        };
        let (map, visible) = (Affine([a, b, c, d, e, f].map(f64::from)), [x1, y1, x2, y2].map(f64::from));
        let (picture, ramp) = (picture as usize, [ramp_x, ramp_y]);
        Ok(Self { picture, map, visible, surround, bend, gain, offset, ramp, blur, noise, saturation })
    }
}

/// The buffers in which patches of one size are drawn.
pub struct Canvas {
    width: usize,
    height: usize,
    pixels: Vec<u8>,
    backdrop: Vec<u8>,
    values: [Vec<f32>; 2],
}

impl Canvas {
    pub fn new(width: usize, height: usize) -> Self {
        let (bytes, values) = (vec![0; width * height], vec![0.0; width * height]);
        Self { width, height, pixels: bytes.clone(), backdrop: bytes, values: [values.clone(), values] }
    }

    /// The patch in grey.
    pub fn grey(&mut self, pictures: &[&Pyramid], variation: &Variation) -> &[u8] {
        dispatch(Draw { canvas: self, pictures, variation, colour: None, zoom: 1.0 });
        &self.pixels
    }

    /// One of the patch's two colours, on a canvas that is `zoom` times coarser than the variation's map.
    pub fn colour(&mut self, pictures: &[&Pyramid], variation: &Variation, colour: usize, zoom: f64) -> &[u8] {
        dispatch(Draw { canvas: self, pictures, variation, colour: Some(colour), zoom });
        &self.pixels
    }

    /// Lets the backdrop show beyond the visible part, with a soft edge.
    #[inline(always)]
    fn blend(&mut self, map: Affine, visible: [f64; 4]) {
        let [x1, y1, x2, y2] = visible.map(|edge| edge as f32);
        let (per_pixel, step_x, step_y) = ((0.5 / map.scale()) as f32, map.0[0] as f32, map.0[3] as f32);
        for (row, (own, other)) in self.pixels.chunks_mut(self.width).zip(self.backdrop.chunks(self.width)).enumerate()
        {
            let [left, top] = map.apply(0.5, row as f64 + 0.5).map(|at| at as f32);
            for (column, (own, &other)) in own.iter_mut().zip(other).enumerate() {
                let (x, y) = (left + column as i32 as f32 * step_x, top + column as i32 as f32 * step_y);
                let outside = ((x1 - x).max(x - x2).max(y1 - y).max(y - y2) * per_pixel + 0.25).clamp(0.0, 1.0);
                *own = to_byte(f32::from(*own) + outside * (f32::from(other) - f32::from(*own)));
            }
        }
    }

    #[inline(always)]
    fn relight(&mut self, variation: &Variation) {
        let Variation { bend, gain, offset, ramp, blur, noise, .. } = *variation;
        let (width, height) = (self.width, self.height);
        let [values, spare] = &mut self.values;
        for (value, &pixel) in values.iter_mut().zip(&self.pixels) {
            let pixel = f32::from(pixel);
            *value = gain * 255.0 * pixel / (pixel + bend * (255.0 - pixel));
        }
        for (y, row) in values.chunks_mut(width).enumerate() {
            let (left, step) =
                (1.0 + ramp[1] * (y as f32 / height as f32 - 0.5) - ramp[0] / 2.0, ramp[0] / width as f32);
            for (x, value) in row.iter_mut().enumerate() {
                *value *= left + step * x as i32 as f32;
            }
        }
        // One pass of three taps adds a variance of at most a half.
        let passes = (2.0 * blur).ceil();
        for _ in 0..passes as usize {
            smooth(values, spare, 1, blur / passes / 2.0);
            smooth(spare, values, width, blur / passes / 2.0);
        }
        let seed = hash(&variation.map.0.map(f64::to_bits)) as u32;
        for (index, (pixel, value)) in self.pixels.iter_mut().zip(values.iter()).enumerate() {
            let mixed = (index as u32).wrapping_add(seed).wrapping_mul(0x9e37_79b1);
            let mixed = (mixed ^ (mixed >> 15)).wrapping_mul(0x85eb_ca6b);
            let triangular = ((mixed >> 24) as i32 - ((mixed >> 16) & 255) as i32) as f32 / 104.5;
            *pixel = to_byte(value + offset + noise * triangular);
        }
    }
}

/// Mixes each value with those `reach` before and after it. Rows bleed into each other's ends, which are margin.
#[inline(always)]
fn smooth(from: &[f32], to: &mut [f32], reach: usize, side: f32) {
    to.copy_from_slice(from);
    let neighbours = from.iter().zip(from.get(2 * reach..).unwrap_or_default());
    for (value, (before, after)) in to[reach..].iter_mut().zip(neighbours) {
        *value += side * (before + after - 2.0 * *value);
    }
}

/// Rounds and clamps. Adding 2²³ leaves the whole number in the low bits, and vectorises where a cast would not.
#[inline(always)]
fn to_byte(value: f32) -> u8 {
    (value.clamp(0.0, 255.0) + 8_388_608.0).to_bits() as u8
}

struct Draw<'a> {
    canvas: &'a mut Canvas,
    pictures: &'a [&'a Pyramid<'a>],
    variation: &'a Variation,
    colour: Option<usize>,
    zoom: f64,
}

impl Kernel for Draw<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanes>(self) {
        let Self { canvas, variation, zoom, .. } = self;
        let layer = |picture: usize| match self.colour {
            None => Some(&self.pictures[picture].grey),
            Some(colour) => self.pictures[picture].colours.as_ref().map(|pair| &pair[colour]),
        };
        let [a, b, c, d, e, f] = variation.map.0;
        let map = Affine([a * zoom, b * zoom, c, d * zoom, e * zoom, f]);
        let mirrors = variation.surround == Surround::Mirrored;
        sample(layer(variation.picture), map, variation.visible, mirrors, canvas.width, &mut canvas.pixels);
        if let Surround::Backdrop(picture, [x, y]) = variation.surround {
            let (place, all) = (Affine([zoom, 0.0, x, 0.0, zoom, y]), [0.0, 0.0, f64::MAX, f64::MAX]);
            sample(layer(picture), place, all, true, canvas.width, &mut canvas.backdrop);
            canvas.blend(map, variation.visible);
        }
        if self.colour.is_none() {
            canvas.relight(variation);
        } else {
            for pixel in &mut canvas.pixels {
                *pixel = to_byte(128.0 + (f32::from(*pixel) - 128.0) * variation.saturation);
            }
        }
    }
}

/// A missing layer is a grey picture's colour, which is neutral.
#[inline(always)]
fn sample(layer: Option<&Octaves>, map: Affine, visible: [f64; 4], mirrors: bool, width: usize, out: &mut [u8]) {
    let Some(layer) = layer else { return out.fill(128) };
    let (plane, shrunk) = layer.for_scale(map.scale());
    let sampler =
        Sampler::new(plane, Affine(map.0.map(|term| term / shrunk)), visible.map(|edge| edge / shrunk), mirrors);
    for (y, row) in out.chunks_mut(width).enumerate() {
        sampler.row(y, row);
    }
}
