//! This back end has 4 lanes in ordinary Rust. It is the definition that the other back ends must match.

use std::array::from_fn;

use super::{I32Vector, MAX_I32_LANES};
use crate::simd::inlined;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Scalar([i32; 4]);

impl Scalar {
    inlined! {
        fn float(self, lane: usize) -> f32 { f32::from_bits(self.0[lane] as u32) }
    }
}

impl crate::simd::Sealed for Scalar {}

impl I32Vector for Scalar {
    const N: usize = 4;
    type Mask = [i32; 4];

    #[inline(always)]
    unsafe fn transpose(from: *const i32, starts: &[usize; MAX_I32_LANES], to: *mut i32, stride: usize, count: usize) {
        for j in 0..count {
            // SAFETY: the caller makes `N >= count` values readable at each start, and `count` vectors writable.
            unsafe { Self(from_fn(|i| *from.add(starts[i] + j))).write(to.add(j * stride)) }
        }
    }

    inlined! {
        fn splat(value: i32) -> Self { Self([value; 4]) }
        fn add(self, other: Self) -> Self { Self(from_fn(|i| self.0[i].wrapping_add(other.0[i]))) }
        fn sub(self, other: Self) -> Self { Self(from_fn(|i| self.0[i].wrapping_sub(other.0[i]))) }
        fn mul(self, other: Self) -> Self { Self(from_fn(|i| self.0[i].wrapping_mul(other.0[i]))) }
        fn high_half(self) -> Self { Self(from_fn(|i| (self.0[i] as u32 >> 16) as i32)) }

        fn dot_pairs(self, other: Self) -> Self {
            let low = |lane: i32| i32::from(lane as i16);
            Self(from_fn(|i| (low(self.0[i]) * low(other.0[i])).wrapping_add((self.0[i] >> 16) * (other.0[i] >> 16))))
        }

        fn running_sum(self) -> Self {
            Self(from_fn(|i| self.0[..=i].iter().fold(0, |sum, &lane| lane.wrapping_add(sum))))
        }

        fn splat_last(self) -> Self { Self::splat(self.0[3]) }
        fn to_float(self) -> Self { Self(from_fn(|i| (self.0[i] as f32).to_bits() as i32)) }
        fn add_float(self, other: Self) -> Self { Self(from_fn(|i| (self.float(i) + other.float(i)).to_bits() as i32)) }
        fn mul_float(self, other: Self) -> Self { Self(from_fn(|i| (self.float(i) * other.float(i)).to_bits() as i32)) }
        fn less(self, other: Self) -> Self::Mask { from_fn(|i| -i32::from(self.0[i] < other.0[i])) }
        fn less_float(self, other: Self) -> Self::Mask { from_fn(|i| -i32::from(self.float(i) < other.float(i))) }

        fn is_in(self, set: &[i32; 8]) -> Self::Mask {
            self.0.map(|lane| -(set[(lane >> 5) as usize & 7] >> (lane & 31) & 1))
        }

        fn select(mask: Self::Mask, chosen: Self, otherwise: Self) -> Self {
            Self(from_fn(|i| chosen.0[i] & mask[i] | otherwise.0[i] & !mask[i]))
        }

        fn add_where(self, mask: Self::Mask, other: Self) -> Self {
            Self(from_fn(|i| self.0[i].wrapping_add(other.0[i] & mask[i])))
        }

        fn bits(mask: Self::Mask) -> u64 { (0..4).map(|i| mask[i] as u64 & 1 << i).sum() }
    }
}
