//! This back end has 8 lanes. The intrinsics are sound because every aarch64 CPU has NEON.

use std::arch::aarch64::*;

use super::{I16Vector, binary, register_only};

#[derive(Clone, Copy)]
pub struct Neon(int16x8_t);

/// Works like `binary!`, for intrinsics that take bytes.
macro_rules! bytewise {
    ($($name:ident = $intrinsic:ident),+ $(,)?) => {$(
        register_only! {
            fn $name(self, other: Self) -> Self {
                Self(vreinterpretq_s16_u8($intrinsic(vreinterpretq_u8_s16(self.0), vreinterpretq_u8_s16(other.0))))
            }
        }
    )+};
}

impl Neon {
    register_only! {
        fn unsigned(self) -> uint16x8_t { vreinterpretq_u16_s16(self.0) }
    }
}

impl super::Sealed for Neon {}

impl I16Vector for Neon {
    const N: usize = 8;
    type I32 = super::i32_vector::neon::Neon;

    binary! {
        add = vaddq_s16,
        sub = vsubq_s16,
        mul = vmulq_s16,
        add_saturating = vqaddq_s16,
        sub_saturating = vqsubq_s16,
        min_signed = vminq_s16,
        max_signed = vmaxq_s16,
    }

    bytewise! {
        bytes_sub_saturating = vqsubq_u8,
        bytes_min = vminq_u8,
        bytes_max = vmaxq_u8,
        bytes_shuffle = vqtbl1q_u8,
    }

    #[inline(always)]
    unsafe fn read(from: *const u8) -> Self {
        // SAFETY: the caller makes a vector readable, and the CPU has this back end.
        unsafe { Self(vreinterpretq_s16_u8(vld1q_u8(from))) }
    }

    #[inline(always)]
    unsafe fn read_groups(from: *const u8, offsets: &[usize]) -> Self {
        // SAFETY: the caller makes a group readable at each offset, and the CPU has this back end.
        unsafe { Self::read(from.add(offsets[0])) }
    }

    #[inline(always)]
    fn store(self, to: &mut [u16]) {
        // SAFETY: the slicing checks the length, and the CPU has this back end.
        unsafe { vst1q_u16(to[..Self::N].as_mut_ptr(), self.unsigned()) }
    }

    #[inline(always)]
    fn store_narrow(self, to: &mut [u8]) {
        // SAFETY: the slicing checks the length, and the CPU has this back end.
        unsafe { vst1_u8(to[..Self::N].as_mut_ptr(), vmovn_u16(self.unsigned())) }
    }

    #[inline(always)]
    fn look_up_16(self, table: &[i8; 64]) -> Self {
        // SAFETY: the load lies within the table, and the CPU has this back end.
        unsafe { Self(vmovl_s8(vqtbl1_s8(vld1q_s8(table.as_ptr()), vmovn_u16(self.unsigned())))) }
    }

    #[inline(always)]
    fn look_up_64(self, table: &[i8; 64]) -> Self {
        // SAFETY: the loads lie within the table, and the CPU has this back end.
        unsafe { Self(vmovl_s8(vqtbl4_s8(vld1q_s8_x4(table.as_ptr()), vmovn_u16(self.unsigned())))) }
    }

    register_only! {
        fn splat(value: u16) -> Self { Self(vdupq_n_s16(value as i16)) }
        fn splat_pair(pair: u32) -> Self { Self(vreinterpretq_s16_u32(vdupq_n_u32(pair))) }

        fn zero_or(bits: u32, otherwise: u16) -> Self {
            let set = vtstq_s16(Self::splat(bits as u16).0, Self::load(&[1, 2, 4, 8, 16, 32, 64, 128]).0);
            Self(vbslq_s16(set, vdupq_n_s16(0), Self::splat(otherwise).0))
        }

        fn mul_high_signed(self, other: Self) -> Self {
            let low = vmull_s16(vget_low_s16(self.0), vget_low_s16(other.0));
            Self(vuzp2q_s16(vreinterpretq_s16_s32(low), vreinterpretq_s16_s32(vmull_high_s16(self.0, other.0))))
        }

        fn mul_high_unsigned(self, other: Self) -> Self {
            let (a, b) = (self.unsigned(), other.unsigned());
            let low = vmull_u16(vget_low_u16(a), vget_low_u16(b));
            Self(vuzp2q_s16(vreinterpretq_s16_u32(low), vreinterpretq_s16_u32(vmull_high_u16(a, b))))
        }

        fn shift_left(self, bits: u32) -> Self { Self(vshlq_s16(self.0, vdupq_n_s16(bits as i16))) }

        fn shift_right(self, bits: u32) -> Self {
            Self(vreinterpretq_s16_u16(vshlq_u16(self.unsigned(), vdupq_n_s16(-(bits as i16)))))
        }

        fn divide_into(self, numerator: f32) -> Self {
            let numerator = vdupq_n_f32(numerator);
            let low = vdivq_f32(numerator, vcvtq_f32_u32(vmovl_u16(vget_low_u16(self.unsigned()))));
            let high = vdivq_f32(numerator, vcvtq_f32_u32(vmovl_high_u16(self.unsigned())));
            Self(vqmovn_high_s32(vqmovn_s32(vcvtq_s32_f32(low)), vcvtq_s32_f32(high)))
        }

        fn reject_below(self, reject_threshold: Self) -> (Self, bool) {
            let kept = vcgeq_s16(self.0, reject_threshold.0);
            (Self(vbslq_s16(kept, self.0, vdupq_n_s16(i16::MIN))), vmaxvq_u16(kept) != 0)
        }

        fn running_sum(self) -> Self {
            let zero = vdupq_n_s16(0);
            let mut sum = vaddq_s16(self.0, vextq_s16::<7>(zero, self.0));
            sum = vaddq_s16(sum, vextq_s16::<6>(zero, sum));
            Self(vaddq_s16(sum, vextq_s16::<4>(zero, sum)))
        }

        fn splat_last(self) -> Self { Self(vdupq_laneq_s16::<7>(self.0)) }

        fn zip(self, other: Self) -> (Self, Self) {
            (Self(vzip1q_s16(self.0, other.0)), Self(vzip2q_s16(self.0, other.0)))
        }

        fn bytes_dot(self, weights: Self) -> Self {
            let (a, b) = (vreinterpretq_u8_s16(self.0), vreinterpretq_u8_s16(weights.0));
            Self(vreinterpretq_s16_u16(vpaddq_u16(vmull_u8(vget_low_u8(a), vget_low_u8(b)), vmull_high_u8(a, b))))
        }
    }
}
