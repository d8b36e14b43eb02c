//! Training windows lie side by side, so that a feature's response is a few contiguous streams.

use std::ops::Add;
use std::sync::OnceLock;

use super::feature::{HaarFeature, HaarWindow, Placed, respond};
use super::screening;
use crate::simd::{Aligned, I16Vector, I32Vector, Kernel, dispatch};
use crate::{Result, require};

/// The windows that lie side by side. A block's integral images fit the second-level cache.
pub(super) const BLOCK: usize = 128;

/// Fills all but the first row and column of `out`, which hold zeros, with the sums above and to the left.
pub fn integrate<T: Copy + Default + From<u8> + Add<Output = T>>(pixels: &[u8], width: usize, out: &mut [T]) {
    for (y, pixels) in pixels.chunks_exact(width).enumerate() {
        let (above, row) = out[y * (width + 1)..].split_at_mut(width + 1);
        let mut sum = T::default();
        for ((entry, &above), &pixel) in row[1..].iter_mut().zip(&above[1..]).zip(pixels) {
            sum = sum + pixel.into();
            *entry = above + sum;
        }
    }
}

pub struct WindowBank {
    pub(super) spec: HaarWindow,
    pixels: Vec<u8>,
    /// The entries are laid out as block, corner, window.
    integrals: Aligned,
    norms: Vec<f32>,
    coarse: OnceLock<Vec<u16>>,
}

impl WindowBank {
    /// `pixels` has the windows one after another.
    pub fn new(spec: HaarWindow, pixels: &[u8]) -> Result<Self> {
        let (HaarWindow { width, height, .. }, corners) = (spec, spec.corners());
        require!(pixels.len().is_multiple_of(width * height), "the pixels are not whole windows");
        let (mut integrals, mut norms, mut own) = (Aligned::default(), Vec::new(), vec![0; BLOCK * corners]);
        let entries = integrals.i32_values((pixels.len() / (width * height)).next_multiple_of(BLOCK) * corners);
        for (windows, block) in pixels.chunks(BLOCK * width * height).zip(entries.chunks_mut(BLOCK * corners)) {
            for (window, integral) in windows.chunks(width * height).zip(own.chunks_mut(corners)) {
                integrate(window, width, integral);
                norms.push(if spec.normalised { norm_of(spec, window) } else { 1.0 });
            }
            for (corner, lanes) in block.chunks_mut(BLOCK).enumerate() {
                lanes.iter_mut().zip(own.chunks_exact(corners)).for_each(|(lane, integral)| *lane = integral[corner]);
            }
        }
        Ok(Self { spec, pixels: pixels.to_vec(), integrals, norms, coarse: OnceLock::new() })
    }

    pub fn spec(&self) -> HaarWindow {
        self.spec
    }

    /// What each window's responses are multiplied by; 0 for one that is too flat to normalise.
    pub fn norms(&self) -> &[f32] {
        &self.norms
    }

    /// Writes the sum of the features' responses for each window.
    pub fn outputs(&self, features: &[HaarFeature], out: &mut [f32]) {
        dispatch(Outputs { bank: self, features, out });
    }

    pub(super) fn check_weights(&self, weights: &[f32]) -> Result<()> {
        require!(weights.len() == self.norms.len(), "there must be one weight for each window");
        require!(weights.iter().all(|weight| weight.is_finite()), "a weight is not finite");
        require!(
            weights.iter().any(|&weight| weight > 0.0) && weights.iter().any(|&weight| weight < 0.0),
            "both the objects and the background need some weight"
        );
        Ok(())
    }

    #[inline(always)]
    pub(super) fn block(&self, index: usize) -> &[i32] {
        let len = BLOCK * self.spec.corners();
        let halves = &self.integrals[2 * index * len..][..2 * len];
        // SAFETY: the buffer is aligned, and all bits are valid in both types.
        unsafe { std::slice::from_raw_parts(halves.as_ptr().cast(), len) }
    }

    /// Panics if a feature was made for a larger window.
    pub(super) fn place(&self, features: &[HaarFeature]) -> Vec<Placed> {
        let HaarWindow { width, height, .. } = self.spec;
        assert!(features.iter().all(|feature| feature.across.edge(3) <= width && feature.down.edge(3) <= height));
        features.iter().map(|feature| feature.placed(|x| x * BLOCK, (width + 1) * BLOCK)).collect()
    }

    /// Returns the float sums of features from [`Self::place`] on one block, before normalising.
    ///
    /// # Safety
    /// The features must have been placed by this bank.
    #[inline(always)]
    pub(super) unsafe fn respond<W: I32Vector>(&self, features: &[Placed], block: usize, out: &mut [i32; BLOCK]) {
        let origins: [usize; BLOCK] = const {
            let (mut origins, mut vector) = ([0; BLOCK], 0);
            while vector < BLOCK {
                origins[vector] = vector * W::N;
                vector += 1;
            }
            origins
        };
        // SAFETY: `place` keeps the corners within a block.
        unsafe { respond::<W>(features, self.block(block), &origins[..BLOCK / W::N], out) }
    }

    /// Returns each window's integral image in the form that screening reads.
    pub(super) fn coarse(&self) -> &[u16] {
        self.coarse.get_or_init(|| screening::coarse_integrals(self.spec, &self.pixels, &self.norms))
    }
}

fn norm_of(spec: HaarWindow, window: &[u8]) -> f32 {
    let (mut sum, mut squares) = (0, 0);
    for row in window.chunks(spec.width).take(spec.height - 1).skip(1) {
        for &pixel in &row[1..spec.width - 1] {
            (sum, squares) = (sum + i32::from(pixel), squares + i32::from(pixel).pow(2));
        }
    }
    spec.norm(sum, squares)
}

struct Outputs<'a> {
    bank: &'a WindowBank,
    features: &'a [HaarFeature],
    out: &'a mut [f32],
}

impl Kernel for Outputs<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: I16Vector>(self) {
        let (placed, mut sums) = (self.bank.place(self.features), [0; BLOCK]);
        for (block, (out, norms)) in self.out.chunks_mut(BLOCK).zip(self.bank.norms.chunks(BLOCK)).enumerate() {
            // SAFETY: this bank has just placed the features.
            unsafe { self.bank.respond::<V::I32>(&placed, block, &mut sums) };
            for ((out, &sum), norm) in out.iter_mut().zip(&sums).zip(norms) {
                *out = f32::from_bits(sum as u32) * norm;
            }
        }
    }
}
