//! This back end has 32 lanes. The intrinsics are sound because the type is only reachable through [`run`].

use std::arch::x86_64::*;

use super::{I16Vector, Kernel, binary, high_products, register_only};

pub fn is_available() -> bool {
    is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt")
}

#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,bmi2,popcnt")]
pub fn run<K: Kernel>(kernel: K) -> K::Output {
    kernel.run::<Avx512>()
}

high_products!("avx512bw", __m512i, zmm_reg);

const LANES: [u16; 32] = picks(1, 0);
/// Each run of four lanes picks the lane before it. Lane 63 is the last of a second vector.
const ENDS_OF_RUNS_BEFORE: [u16; 32] = picks(4, 63);

/// Returns each lane's number, rounded down to a multiple of `run`, plus `shift`.
const fn picks(run: u16, shift: u16) -> [u16; 32] {
    let (mut picks, mut lane) = ([0; 32], 0);
    while lane < 32 {
        picks[lane as usize] = (lane / run * run + shift) % 64;
        lane += 1;
    }
    picks
}

#[derive(Clone, Copy)]
struct Avx512(__m512i);

impl super::Sealed for Avx512 {}

impl I16Vector for Avx512 {
    const N: usize = 32;
    type I32 = super::i32_vector::avx512::Avx512;

    binary! {
        add = _mm512_add_epi16,
        sub = _mm512_sub_epi16,
        mul = _mm512_mullo_epi16,
        add_saturating = _mm512_adds_epi16,
        sub_saturating = _mm512_subs_epi16,
        mul_high_signed = high_signed,
        mul_high_unsigned = high_unsigned,
        min_signed = _mm512_min_epi16,
        max_signed = _mm512_max_epi16,
        bytes_sub_saturating = _mm512_subs_epu8,
        bytes_min = _mm512_min_epu8,
        bytes_max = _mm512_max_epu8,
        bytes_shuffle = _mm512_shuffle_epi8,
        bytes_dot = _mm512_maddubs_epi16,
    }

    #[inline(always)]
    unsafe fn read(from: *const u8) -> Self {
        // SAFETY: the caller makes a vector readable, and the CPU has this back end.
        unsafe { Self(_mm512_loadu_si512(from.cast())) }
    }

    /// A load that crosses cache lines costs double, and nearly all of this width do.
    #[inline(always)]
    unsafe fn sum_near_corners([upper, lower]: [*const u16; 2], [left, right]: [u32; 2]) -> Self {
        // SAFETY: the caller makes two vectors readable from each row, and the CPU has this back end.
        unsafe {
            let near = Self::read(lower.cast()).sub(Self::read(upper.cast())).0;
            let far = Self::read(lower.add(Self::N).cast()).sub(Self::read(upper.add(Self::N).cast())).0;
            let (left, right) =
                (Self::load(&LANES).add(Self::splat(left as u16)), Self::load(&LANES).add(Self::splat(right as u16)));
            Self(_mm512_permutex2var_epi16(near, right.0, far)).sub(Self(_mm512_permutex2var_epi16(near, left.0, far)))
        }
    }

    #[inline(always)]
    fn store(self, to: &mut [u16]) {
        // SAFETY: the slicing checks the length, and the CPU has this back end.
        unsafe { _mm512_storeu_si512(to[..Self::N].as_mut_ptr().cast(), self.0) }
    }

    #[inline(always)]
    unsafe fn read_groups(from: *const u8, offsets: &[usize]) -> Self {
        // SAFETY: the caller makes a group readable at each offset, and the CPU has this back end.
        unsafe {
            let mut all = _mm512_castsi128_si512(_mm_loadu_si128(from.add(offsets[0]).cast()));
            all = _mm512_inserti32x4::<1>(all, _mm_loadu_si128(from.add(offsets[1]).cast()));
            all = _mm512_inserti32x4::<2>(all, _mm_loadu_si128(from.add(offsets[2]).cast()));
            Self(_mm512_inserti32x4::<3>(all, _mm_loadu_si128(from.add(offsets[3]).cast())))
        }
    }

    #[inline(always)]
    fn store_narrow(self, to: &mut [u8]) {
        // SAFETY: the slicing checks the length, and the CPU has this back end.
        unsafe { _mm256_storeu_si256(to[..Self::N].as_mut_ptr().cast(), _mm512_cvtepi16_epi8(self.0)) }
    }

    #[inline(always)]
    fn look_up_16(self, table: &[i8; 64]) -> Self {
        // SAFETY: the load lies within the table, and the CPU has this back end.
        unsafe {
            Self(_mm512_permutexvar_epi16(self.0, _mm512_cvtepi8_epi16(_mm256_loadu_si256(table.as_ptr().cast()))))
        }
    }

    #[inline(always)]
    fn look_up_64(self, table: &[i8; 64]) -> Self {
        // SAFETY: the loads lie within the table, and the CPU has this back end.
        unsafe {
            let low = _mm512_cvtepi8_epi16(_mm256_loadu_si256(table.as_ptr().cast()));
            let high = _mm512_cvtepi8_epi16(_mm256_loadu_si256(table[32..].as_ptr().cast()));
            Self(_mm512_permutex2var_epi16(low, self.0, high))
        }
    }

    register_only! {
        fn splat(value: u16) -> Self { Self(_mm512_set1_epi16(value as i16)) }
        fn splat_pair(pair: u32) -> Self { Self(_mm512_set1_epi32(pair as i32)) }
        fn zero_or(bits: u32, otherwise: u16) -> Self { Self(_mm512_maskz_set1_epi16(!bits, otherwise as i16)) }
        fn shift_left(self, bits: u32) -> Self { Self(_mm512_sll_epi16(self.0, _mm_cvtsi32_si128(bits as i32))) }
        fn shift_right(self, bits: u32) -> Self { Self(_mm512_srl_epi16(self.0, _mm_cvtsi32_si128(bits as i32))) }

        fn zip(self, other: Self) -> (Self, Self) {
            (Self(_mm512_unpacklo_epi16(self.0, other.0)), Self(_mm512_unpackhi_epi16(self.0, other.0)))
        }

        fn divide_into(self, numerator: f32) -> Self {
            let (zero, numerator) = (_mm512_setzero_si512(), _mm512_set1_ps(numerator));
            let low = _mm512_div_ps(numerator, _mm512_cvtepi32_ps(_mm512_unpacklo_epi16(self.0, zero)));
            let high = _mm512_div_ps(numerator, _mm512_cvtepi32_ps(_mm512_unpackhi_epi16(self.0, zero)));
            Self(_mm512_packs_epi32(_mm512_cvttps_epi32(low), _mm512_cvttps_epi32(high)))
        }

        fn reject_below(self, reject_threshold: Self) -> (Self, bool) {
            let kept = _mm512_cmpge_epi16_mask(self.0, reject_threshold.0);
            (Self(_mm512_mask_blend_epi16(kept, _mm512_set1_epi16(i16::MIN), self.0)), kept != 0)
        }

        fn running_sum(self) -> Self {
            let mut sum = _mm512_add_epi16(self.0, _mm512_slli_epi64::<16>(self.0));
            sum = _mm512_add_epi16(sum, _mm512_slli_epi64::<32>(sum));
            // Each run of four is summed. Spread its total over it, and sum those totals across runs.
            let spread = _mm512_broadcast_i32x4(_mm_set_epi64x(0x0f0e_0f0e_0f0e_0f0e, 0x0706_0706_0706_0706));
            let (own, zero) = (_mm512_shuffle_epi8(sum, spread), _mm512_setzero_si512());
            let mut totals = _mm512_add_epi16(own, _mm512_alignr_epi64::<7>(own, zero));
            totals = _mm512_add_epi16(totals, _mm512_alignr_epi64::<6>(totals, zero));
            totals = _mm512_add_epi16(totals, _mm512_alignr_epi64::<4>(totals, zero));
            Self(_mm512_add_epi16(_mm512_sub_epi16(sum, own), totals))
        }

        fn running_sum_after(self, before: Self) -> Self {
            // One product sums each run of four, since small lanes carry nothing into each other.
            let (runs, zero) = (_mm512_mullo_epi64(self.0, _mm512_set1_epi16(1)), _mm512_setzero_si512());
            let mut earlier = _mm512_permutex2var_epi16(runs, Self::load(&ENDS_OF_RUNS_BEFORE).0, before.0);
            earlier = _mm512_add_epi16(earlier, _mm512_alignr_epi64::<7>(earlier, zero));
            earlier = _mm512_add_epi16(earlier, _mm512_alignr_epi64::<6>(earlier, zero));
            earlier = _mm512_add_epi16(earlier, _mm512_alignr_epi64::<4>(earlier, zero));
            Self(_mm512_add_epi16(runs, earlier))
        }

        fn splat_last(self) -> Self { Self(_mm512_permutexvar_epi16(_mm512_set1_epi16(31), self.0)) }
    }
}
