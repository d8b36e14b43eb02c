//! Evaluates Haar features and weak learners on a vector of windows.

use super::channel_window::{ChannelWindow, Strides};
use crate::simd::I16Vector;
use crate::{Result, require};

/// A larger rectangle's sum could wrap.
const MAX_AREA: usize = 256;
const MAX_FEATURES: usize = 3;
pub(super) const BINS: u16 = 4;

/// Cells of one channel, which lie within the window that it was checked against.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rect {
    channel: usize,
    x: usize,
    y: usize,
    width: usize,
    height: usize,
}

impl Rect {
    /// Checks a rectangle that is given as channel, x, y, width and height.
    pub fn new(numbers: [i16; 5], spec: &ChannelWindow) -> Result<Self> {
        let [channel, x, y, width, height] = numbers.map(|number| usize::from(number as u16));
        let rect = Self { channel, x, y, width, height };
        require!(rect.fits(spec), "the rectangle {numbers:?} does not fit its window");
        Ok(rect)
    }

    pub fn fits(&self, spec: &ChannelWindow) -> bool {
        self.channel < spec.channels().count()
            && (1..=MAX_AREA).contains(&(self.width * self.height))
            && self.x + self.width <= spec.width()
            && self.y + self.height <= spec.height()
    }

    pub(super) fn place(&self, strides: Strides) -> PlacedRect {
        let row = |y: usize| y * strides.row + self.channel * strides.channel;
        let (right, bottom, area) = (self.x + self.width, self.y + self.height, self.width * self.height);
        let boost = 1 << (MAX_AREA / area).ilog2();
        let per_area = ((1 << 21) + area * boost / 2) / (area * boost);
        PlacedRect {
            rows: [self.y, bottom].map(|y| row(y) as u32),
            columns: [self.x, right].map(|x| (x * strides.column) as u32),
            boost: Splat::new(boost as i16),
            per_area: Splat::new(per_area as i16),
        }
    }
}

/// A rectangle's mean, less another's if there is one, sorted into bins that start at `low`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Feature {
    plus: Rect,
    minus: Option<Rect>,
    pub low: i16,
    /// Bins per 65536 of the value, which is 32 times the mean.
    pub scale: i16,
}

impl Feature {
    /// A second rectangle of no width is absent.
    pub fn new([plus, minus]: [[i16; 5]; 2], [low, scale]: [i16; 2], spec: &ChannelWindow) -> Result<Self> {
        let minus = (minus[3] != 0).then(|| Rect::new(minus, spec)).transpose()?;
        Ok(Self { plus: Rect::new(plus, spec)?, minus, low, scale })
    }

    pub(super) fn place(&self, strides: Strides) -> PlacedFeature {
        PlacedFeature {
            plus: self.plus.place(strides),
            minus: self.minus.map(|rect| rect.place(strides)).unwrap_or_default(),
            has_minus: self.minus.is_some(),
            low: Splat::new(self.low),
            scale: Splat::new(self.scale),
        }
    }
}

/// A learner has two or three features, in [`BINS`] bins each. Their joint bin picks a score from the table.
#[derive(Clone, Debug)]
pub struct WeakLearner {
    pub(super) spec: ChannelWindow,
    pub(super) features: Vec<Feature>,
    table: [i8; 64],
    /// Windows whose score is below this after the learner are rejected.
    reject_threshold: i16,
}

impl WeakLearner {
    /// Each feature has a pair of rectangles, and a pair of numbers that bin it.
    pub fn new(
        spec: ChannelWindow,
        rects: &[[[i16; 5]; 2]],
        binning: &[[i16; 2]],
        table: [i8; 64],
        reject_threshold: i16,
    ) -> Result<Self> {
        let features = rects.iter().zip(binning).map(|(&rects, &binning)| Feature::new(rects, binning, &spec));
        let features = features.collect::<Result<Vec<_>>>()?;
        require!((2..=MAX_FEATURES).contains(&features.len()), "a weak learner has {} features", features.len());
        // A rejected window's score is the lowest there is, and must not climb back over the reject threshold.
        require!(reject_threshold > i16::MIN / 2, "a reject threshold is {reject_threshold}");
        Ok(Self { spec, features, table, reject_threshold })
    }

    pub(super) fn place(&self, strides: Strides) -> PlacedLearner {
        let mut features = [PlacedFeature::default(); MAX_FEATURES];
        for (placed, feature) in features.iter_mut().zip(&self.features) {
            *placed = feature.place(strides);
        }
        PlacedLearner {
            features,
            count: self.features.len() as u8,
            table: self.table,
            reject_threshold: Splat::new(self.reject_threshold),
        }
    }
}

/// Holds a 16-bit value twice. Broadcasting 32 bits from memory is a plain load, where 16 would also cost a shuffle.
#[derive(Clone, Copy, Default)]
pub(super) struct Splat(u32);

impl Splat {
    pub fn new(value: i16) -> Self {
        Self(u32::from(value as u16) * 0x1_0001)
    }

    #[inline(always)]
    pub fn get<V: I16Vector>(self) -> V {
        V::splat_pair(self.0)
    }
}

/// A vector of windows whose integrals can be read. `NARROW` ones are neighbours in a strip, at most `MAX_LANES` wide.
#[derive(Clone, Copy)]
pub(super) struct WindowVector<const NARROW: bool = false>(*const u16);

impl<const NARROW: bool> WindowVector<NARROW> {
    /// # Safety
    /// A vector must be readable at every corner of the window, by the strides of whatever is evaluated on this.
    /// If they are narrow, the window counts as `MAX_LANES` wide.
    #[inline(always)]
    pub unsafe fn new(first_corner: *const u16) -> Self {
        Self(first_corner)
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct PlacedRect {
    /// A corner's offset is a row's plus a column's.
    rows: [u32; 2],
    columns: [u32; 2],
    /// The sum is first scaled up to fill 16 bits, which keeps the division precise.
    boost: Splat,
    per_area: Splat,
}

impl PlacedRect {
    /// Returns 32 times the rectangle's mean.
    #[inline(always)]
    pub fn mean<V: I16Vector, const NARROW: bool>(&self, at: WindowVector<NARROW>) -> V {
        // SAFETY: the corners lie within the window, which `WindowVector::new` requires to be readable.
        let sum = unsafe {
            let rows = [at.0.add(self.rows[0] as usize), at.0.add(self.rows[1] as usize)];
            if NARROW { V::sum_near_corners(rows, self.columns) } else { V::sum_corners(rows, self.columns) }
        };
        sum.mul(self.boost.get()).mul_high_unsigned(self.per_area.get())
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct PlacedFeature {
    plus: PlacedRect,
    minus: PlacedRect,
    has_minus: bool,
    low: Splat,
    scale: Splat,
}

impl PlacedFeature {
    #[inline(always)]
    pub fn value<V: I16Vector, const NARROW: bool>(&self, at: WindowVector<NARROW>) -> V {
        let plus = self.plus.mean::<V, _>(at);
        if self.has_minus { plus.sub(self.minus.mean(at)) } else { plus }
    }

    #[inline(always)]
    fn bin<V: I16Vector, const NARROW: bool>(&self, at: WindowVector<NARROW>) -> V {
        let bin = self.value::<V, _>(at).sub_saturating(self.low.get()).mul_high_signed(self.scale.get());
        bin.max_signed(V::splat(0)).min_signed(V::splat(BINS - 1))
    }
}

/// Holds a learner with its corners' offsets worked out for one layout.
#[derive(Clone, Copy)]
pub(super) struct PlacedLearner {
    table: [i8; 64],
    features: [PlacedFeature; MAX_FEATURES],
    count: u8,
    reject_threshold: Splat,
}

impl PlacedLearner {
    /// Returns the joint bin, below 64. The first feature is its most significant part.
    #[inline(always)]
    pub fn bin<V: I16Vector, const NARROW: bool>(&self, at: WindowVector<NARROW>) -> V {
        let [first, second, third] = &self.features;
        let pair = first.bin::<V, _>(at).shift_left(2).add(second.bin(at));
        if self.count == 2 { pair } else { pair.shift_left(2).add(third.bin(at)) }
    }

    /// The scores after this round, and whether any window is still in.
    #[inline(always)]
    pub fn apply<V: I16Vector, const NARROW: bool>(&self, at: WindowVector<NARROW>, scores: V) -> (V, bool) {
        let bin = self.bin::<V, _>(at);
        let gain = if self.count == 2 { bin.look_up_16(&self.table) } else { bin.look_up_64(&self.table) };
        scores.add_saturating(gain).reject_below(self.reject_threshold.get())
    }
}

/// The score of a window that is out.
pub const REJECTED: i16 = i16::MIN;

/// Returns the scores after all the learners, or `None` as soon as every window is out.
#[inline(always)]
pub(super) fn apply_all<V: I16Vector>(learners: &[PlacedLearner], at: WindowVector, mut scores: V) -> Option<V> {
    for learner in learners {
        let any_left;
        (scores, any_left) = learner.apply(at, scores);
        if !any_left {
            return None;
        }
    }
    Some(scores)
}
