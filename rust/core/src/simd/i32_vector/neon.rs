//! This back end has 4 lanes. The intrinsics are sound because every aarch64 CPU has NEON.

use std::arch::aarch64::*;

use super::{I32Vector, MAX_I32_LANES};
use crate::simd::{binary, register_only};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Neon(int32x4_t);

impl Neon {
    register_only! {
        fn floats(self) -> float32x4_t { vreinterpretq_f32_s32(self.0) }
    }
}

impl crate::simd::Sealed for Neon {}

impl I32Vector for Neon {
    const N: usize = 4;
    type Mask = uint32x4_t;

    binary! {
        add = vaddq_s32,
        sub = vsubq_s32,
        mul = vmulq_s32,
    }

    #[inline(always)]
    unsafe fn transpose(from: *const i32, starts: &[usize; MAX_I32_LANES], to: *mut i32, stride: usize, count: usize) {
        // SAFETY: the caller makes a vector readable at each start, and `count` vectors writable, and the CPU has this
        // back end.
        unsafe {
            let (a, b) = (vld1q_s32(from.add(starts[0])), vld1q_s32(from.add(starts[1])));
            let (c, d) = (vld1q_s32(from.add(starts[2])), vld1q_s32(from.add(starts[3])));
            let (ac, bd) = (vzipq_s32(a, c), vzipq_s32(b, d));
            let (low, high) = (vzipq_s32(ac.0, bd.0), vzipq_s32(ac.1, bd.1));
            let columns = [low.0, low.1, high.0, high.1];
            for (j, &column) in columns.iter().enumerate() {
                if j < count {
                    Self(column).write(to.add(j * stride));
                }
            }
        }
    }

    #[inline(always)]
    fn is_in(self, set: &[i32; 8]) -> Self::Mask {
        // SAFETY: the load is as long as the set, and the CPU has this back end.
        unsafe {
            let bytes = vqtbl2q_u8(vld1q_u8_x2(set.as_ptr().cast()), vreinterpretq_u8_s32(vshrq_n_s32::<3>(self.0)));
            vtstq_s32(vreinterpretq_s32_u8(bytes), vshlq_s32(vdupq_n_s32(1), vandq_s32(self.0, vdupq_n_s32(7))))
        }
    }

    #[inline(always)]
    fn bits(mask: Self::Mask) -> u64 {
        // SAFETY: the load is as long as the array, and the CPU has this back end.
        unsafe { vaddvq_u32(vandq_u32(mask, vld1q_u32([1, 2, 4, 8].as_ptr()))).into() }
    }

    register_only! {
        fn splat(value: i32) -> Self { Self(vdupq_n_s32(value)) }
        fn high_half(self) -> Self { Self(vreinterpretq_s32_u32(vshrq_n_u32::<16>(vreinterpretq_u32_s32(self.0)))) }

        fn dot_pairs(self, other: Self) -> Self {
            let (a, b) = (vreinterpretq_s16_s32(self.0), vreinterpretq_s16_s32(other.0));
            Self(vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b)))
        }

        fn running_sum(self) -> Self {
            let zero = vdupq_n_s32(0);
            let sum = vaddq_s32(self.0, vextq_s32::<3>(zero, self.0));
            Self(vaddq_s32(sum, vextq_s32::<2>(zero, sum)))
        }

        fn splat_last(self) -> Self { Self(vdupq_laneq_s32::<3>(self.0)) }
        fn to_float(self) -> Self { Self(vreinterpretq_s32_f32(vcvtq_f32_s32(self.0))) }

        fn add_float(self, other: Self) -> Self {
            Self(vreinterpretq_s32_f32(vaddq_f32(self.floats(), other.floats())))
        }

        fn mul_float(self, other: Self) -> Self {
            Self(vreinterpretq_s32_f32(vmulq_f32(self.floats(), other.floats())))
        }

        fn less(self, other: Self) -> Self::Mask { vcltq_s32(self.0, other.0) }
        fn less_float(self, other: Self) -> Self::Mask { vcltq_f32(self.floats(), other.floats()) }

        fn select(mask: Self::Mask, chosen: Self, otherwise: Self) -> Self {
            Self(vbslq_s32(mask, chosen.0, otherwise.0))
        }

        fn add_where(self, mask: Self::Mask, other: Self) -> Self {
            Self(vaddq_s32(self.0, vandq_s32(vreinterpretq_s32_u32(mask), other.0)))
        }
    }
}
