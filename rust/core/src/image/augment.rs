//! Cuts a patch out of an image, varied in pose, surroundings, light and sharpness.

use super::warp::Sampler;
use super::{Affine, Octaves, Pyramid};
use crate::random::hash;
use crate::simd::{I16Vector, Kernel, dispatch};
use crate::{Result, require};

/// A patch shows this beyond the visible part of its image.
#[derive(Clone, Copy, PartialEq)]
pub enum Border {
    Repeated,
    Mirrored,
    /// The image of this index shows, from this corner on.
    Background(usize, [f64; 2]),
}

/// These parameters say how one patch is cut.
#[derive(Clone, Copy)]
pub struct Augmentation {
    pub image: usize,
    pub map: Affine,
    /// Only this part of the image shows, and the border lies beyond it.
    pub visible: [f64; 4],
    pub border: Border,
    /// A value above 1 darkens the middle tones. The curve is a cheap approximation of a power.
    pub gamma: f32,
    pub gain: f32,
    pub offset: f32,
    /// The light changes by these shares across the patch and down it.
    pub illumination: [f32; 2],
    /// This is the variance of the blur, in square pixels.
    pub blur: f32,
    /// This is the standard deviation of the noise, in grey levels.
    pub noise: f32,
    pub saturation: f32,
    /// These are added to the two opponent colours.
    pub colour_cast: [f32; 2],
}

impl Augmentation {
    /// Refuses parameters that could not be rendered from this many images.
    pub fn checked(self, images: usize) -> Result<Self> {
        let Self { gamma, gain, offset, illumination, blur, noise, saturation, colour_cast, .. } = self;
        let (background, corner) =
            if let Border::Background(image, at) = self.border { (image, at) } else { (0, [0.0; 2]) };
        let tones = [gamma, gain, offset, blur, noise, saturation].into_iter().chain(illumination).chain(colour_cast);
        let mut numbers = tones.map(f64::from).chain(self.map.0).chain(self.visible).chain(corner);
        require!(
            numbers.all(|number| number.abs() < 1e9) && gamma > 0.0 && blur < 64.0,
            "an augmentation holds a number that is out of range"
        );
        require!(self.image.max(background) < images, "an augmentation names an image that is not there");
        Ok(self)
    }
}

/// Patches of one size are drawn in these buffers.
pub struct Canvas {
    width: usize,
    height: usize,
    pixels: Vec<u8>,
    background: Vec<u8>,
    values: [Vec<f32>; 2],
}

impl Canvas {
    pub fn new(width: usize, height: usize) -> Self {
        let (bytes, values) = (vec![0; width * height], vec![0.0; width * height]);
        Self { width, height, pixels: bytes.clone(), background: bytes, values: [values.clone(), values] }
    }

    /// Returns the patch in grey.
    pub fn grey(&mut self, images: &[&Pyramid], augmentation: &Augmentation) -> &[u8] {
        dispatch(Render { canvas: self, images, augmentation, colour: None, zoom: 1.0 });
        &self.pixels
    }

    /// Returns one of the patch's two colours, on a canvas that is `zoom` times coarser than the augmentation's map.
    pub fn colour(&mut self, images: &[&Pyramid], augmentation: &Augmentation, colour: usize, zoom: f64) -> &[u8] {
        dispatch(Render { canvas: self, images, augmentation, colour: Some(colour), zoom });
        &self.pixels
    }

    /// Lets the background show beyond the visible part, with a soft edge.
    #[inline(always)]
    fn blend(&mut self, map: Affine, visible: [f64; 4]) {
        let [x1, y1, x2, y2] = visible.map(|edge| edge as f32);
        let (per_pixel, step_x, step_y) = ((0.5 / map.scale()) as f32, map.0[0] as f32, map.0[3] as f32);
        for (row, (own, other)) in
            self.pixels.chunks_mut(self.width).zip(self.background.chunks(self.width)).enumerate()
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
    fn apply_photometric(&mut self, augmentation: &Augmentation) {
        let Augmentation { gamma, gain, offset, illumination, blur, noise, .. } = *augmentation;
        let (width, height) = (self.width, self.height);
        let [values, spare] = &mut self.values;
        for (value, &pixel) in values.iter_mut().zip(&self.pixels) {
            let pixel = f32::from(pixel);
            *value = gain * 255.0 * pixel / (pixel + gamma * (255.0 - pixel));
        }
        for (y, row) in values.chunks_mut(width).enumerate() {
            let (left, step) = (
                1.0 + illumination[1] * (y as f32 / height as f32 - 0.5) - illumination[0] / 2.0,
                illumination[0] / width as f32,
            );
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
        let seed = hash(&augmentation.map.0.map(f64::to_bits)) as u32;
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

struct Render<'a> {
    canvas: &'a mut Canvas,
    images: &'a [&'a Pyramid<'a>],
    augmentation: &'a Augmentation,
    colour: Option<usize>,
    zoom: f64,
}

impl Kernel for Render<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: I16Vector>(self) {
        let Self { canvas, augmentation, zoom, .. } = self;
        let layer = |image: usize| match self.colour {
            None => Some(&self.images[image].grey),
            Some(colour) => self.images[image].colours.as_ref().map(|pair| &pair[colour]),
        };
        let [a, b, c, d, e, f] = augmentation.map.0;
        let map = Affine([a * zoom, b * zoom, c, d * zoom, e * zoom, f]);
        let mirrors = augmentation.border == Border::Mirrored;
        sample(layer(augmentation.image), map, augmentation.visible, mirrors, canvas.width, &mut canvas.pixels);
        if let Border::Background(image, [x, y]) = augmentation.border {
            let (position, all) = (Affine([zoom, 0.0, x, 0.0, zoom, y]), [0.0, 0.0, f64::MAX, f64::MAX]);
            sample(layer(image), position, all, true, canvas.width, &mut canvas.background);
            canvas.blend(map, augmentation.visible);
        }
        let Some(colour) = self.colour else { return canvas.apply_photometric(augmentation) };
        let neutral = 128.0 + augmentation.colour_cast[colour];
        for pixel in &mut canvas.pixels {
            *pixel = to_byte(neutral + (f32::from(*pixel) - 128.0) * augmentation.saturation);
        }
    }
}

/// A missing layer is a grey image's colour, which is neutral.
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
