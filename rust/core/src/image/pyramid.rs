//! A pyramid holds an image at its own size, a half, a quarter and so on. Every level of a scan is resized from one of
//! these.

use super::{Plane, View};
use crate::Result;
use crate::simd::{I16Vector, Kernel, dispatch};
use crate::workers::Workers;

/// Holds one plane and its halvings, down to a single pixel.
pub struct Octaves<'a> {
    planes: Vec<Plane<'a>>,
    /// The first plane is the image halved this many times.
    skipped: usize,
}

impl<'a> Octaves<'a> {
    pub fn new(whole: Plane<'a>) -> Self {
        let mut planes = vec![whole];
        while let Some(last) = planes.last().filter(|last| last.width() > 1 || last.height() > 1) {
            planes.push(dispatch(Halve(last)));
        }
        Self { planes, skipped: 0 }
    }

    /// Skips the halvings, for a plane that is only ever read at its own scale.
    pub fn single(whole: Plane<'a>) -> Self {
        Self { planes: vec![whole], skipped: 0 }
    }

    /// The plane to sample with steps of `scale` pixels of the whole, and how much smaller than the whole it is.
    /// Steps in that plane are below two pixels, or it is a single pixel.
    pub fn for_scale(&self, scale: f64) -> (&Plane<'a>, f64) {
        let index = ((scale as u64).max(1).ilog2() as usize).saturating_sub(self.skipped).min(self.planes.len() - 1);
        (&self.planes[index], (1u64 << (index + self.skipped)) as f64)
    }

    pub fn whole(&self) -> &Plane<'a> {
        &self.planes[0]
    }

    fn into_owned(self) -> Octaves<'static> {
        Octaves { planes: self.planes.into_iter().map(Plane::into_owned).collect(), skipped: self.skipped }
    }
}

pub struct Pyramid<'a> {
    pub grey: Octaves<'a>,
    /// These are red against green and yellow against blue, both centred on 128. A grey image has none.
    pub colours: Option<[Octaves<'a>; 2]>,
}

/// Says at what resolution a pyramid holds an image's colours.
#[derive(Clone, Copy, PartialEq)]
pub enum Colour {
    None,
    /// Every second pixel each way is read, which is all that most JPEGs store, at a quarter of the cost.
    Half,
    Full,
}

impl From<bool> for Colour {
    fn from(with_colour: bool) -> Self {
        if with_colour { Self::Full } else { Self::None }
    }
}

impl<'a> Pyramid<'a> {
    pub fn new(view: View<'a>, colour: impl Into<Colour>, workers: Workers) -> Result<Self> {
        let colour = colour.into();
        let colours = if colour != Colour::None && view.is_colour() {
            let (view, skipped) = if colour == Colour::Half { (view.subsampled(), 1) } else { (view, 0) };
            let red_green =
                view.convert(|[r, g, b]| opponent(2 * (i32::from(r) - i32::from(g)), [r, g, b]), workers)?;
            let yellow_blue =
                view.convert(|[r, g, b]| opponent(i32::from(r) + i32::from(g) - 2 * i32::from(b), [r, g, b]), workers)?;
            Some([red_green, yellow_blue].map(|plane| Octaves { skipped, ..Octaves::new(plane) }))
        } else {
            None
        };
        Ok(Self { grey: Octaves::new(view.grey(luma, workers)?), colours })
    }

    pub fn into_owned(self) -> Pyramid<'static> {
        Pyramid { grey: self.grey.into_owned(), colours: self.colours.map(|pair| pair.map(Octaves::into_owned)) }
    }

    /// Returns a copy in another of the eight orientations; see [`View::oriented`].
    pub fn oriented(&self, turn: [bool; 3]) -> Result<Pyramid<'static>> {
        let copy = |octaves: &Octaves| {
            View::oriented(octaves.whole(), turn)
                .convert(|[value, ..]| value, Workers::single_threaded())
                .map(|plane| Octaves { skipped: octaves.skipped, ..Octaves::new(plane) })
        };
        let colours = self.colours.as_ref().map(|[first, second]| Ok([copy(first)?, copy(second)?]));
        Ok(Pyramid { grey: copy(&self.grey)?, colours: colours.transpose()? })
    }

    /// Returns a copy that has lost its colours.
    pub fn without_colour(&self) -> Result<Pyramid<'static>> {
        let plane =
            View::oriented(self.grey.whole(), [false; 3]).convert(|[value, ..]| value, Workers::single_threaded())?;
        Ok(Pyramid { grey: Octaves::new(plane), colours: None })
    }

    pub fn width(&self) -> usize {
        self.grey.whole().width()
    }

    pub fn height(&self) -> usize {
        self.grey.whole().height()
    }
}

/// Pillow's formula, so that an image gives the same grey whoever converts it.
#[inline(always)]
fn luma([red, green, blue]: [u8; 3]) -> u8 {
    ((19595 * u32::from(red) + 38470 * u32::from(green) + 7471 * u32::from(blue) + 0x8000) >> 16) as u8
}

/// Returns a difference of colours relative to the brightness. The constant keeps the noise of dark pixels small.
#[inline(always)]
fn opponent(twice_difference: i32, [red, green, blue]: [u8; 3]) -> u8 {
    let total = i32::from(red) + i32::from(green) + i32::from(blue) + 48;
    let ratio = (128 * twice_difference) as f32 / total as f32;
    // SAFETY: the ratio lies within ±256. A checked cast would not vectorise.
    (unsafe { ratio.to_int_unchecked::<i32>() } + 128).clamp(0, 255) as u8
}

/// Means of 2×2 pixels. An odd last row or column counts twice.
struct Halve<'a>(&'a Plane<'a>);

impl Kernel for Halve<'_> {
    type Output = Plane<'static>;

    #[inline(always)]
    fn run<V: I16Vector>(self) -> Plane<'static> {
        let (width, height) = (self.0.width(), self.0.height());
        let mut half = Plane::zeroed(width.div_ceil(2), height.div_ceil(2));
        let (stride, pairs) = (half.stride(), width / 2);
        for (y, out) in half.bytes_mut().chunks_mut(stride).enumerate() {
            let (upper, lower) = (self.0.row(2 * y), self.0.row((2 * y + 1).min(height - 1)));
            let vectorised = if pairs >= V::N { pairs } else { 0 };
            for start in (0..vectorised).step_by(V::N) {
                let x = start.min(pairs - V::N);
                let sum = V::load_bytes(&upper[2 * x..]).bytes_sum().add(V::load_bytes(&lower[2 * x..]).bytes_sum());
                sum.add(V::splat(2)).shift_right(2).store_narrow(&mut out[x..]);
            }
            for (x, out) in out[..width.div_ceil(2)].iter_mut().enumerate().skip(vectorised) {
                let (left, right) = (2 * x, (2 * x + 1).min(width - 1));
                let sum: u16 = [upper[left], upper[right], lower[left], lower[right]].map(u16::from).iter().sum();
                *out = ((sum + 2) / 4) as u8;
            }
        }
        half
    }
}
