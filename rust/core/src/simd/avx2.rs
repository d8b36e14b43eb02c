//! This back end has 16 lanes. The intrinsics are sound because the type is only reachable through [`run`].

use std::arch::x86_64::*;

use super::{I16Vector, Kernel, binary, high_products, register_only};

pub fn is_available() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2") && is_x86_feature_detected!("popcnt")
}

#[target_feature(enable = "avx2,bmi2,popcnt")]
pub fn run<K: Kernel>(kernel: K) -> K::Output {
    kernel.run::<Avx2>()
}

high_products!("avx2", __m256i, ymm_reg);

#[derive(Clone, Copy)]
struct Avx2(__m256i);

impl super::Sealed for Avx2 {}

impl I16Vector for Avx2 {
    const N: usize = 16;
    type I32 = super::i32_vector::avx2::Avx2;

    binary! {
        add = _mm256_add_epi16,
        sub = _mm256_sub_epi16,
        mul = _mm256_mullo_epi16,
        add_saturating = _mm256_adds_epi16,
        sub_saturating = _mm256_subs_epi16,
        mul_high_signed = high_signed,
        mul_high_unsigned = high_unsigned,
        min_signed = _mm256_min_epi16,
        max_signed = _mm256_max_epi16,
        bytes_sub_saturating = _mm256_subs_epu8,
        bytes_min = _mm256_min_epu8,
        bytes_max = _mm256_max_epu8,
        bytes_shuffle = _mm256_shuffle_epi8,
        bytes_dot = _mm256_maddubs_epi16,
    }

    #[inline(always)]
    unsafe fn read(from: *const u8) -> Self {
        // SAFETY: the caller makes a vector readable, and the CPU has this back end.
        unsafe { Self(_mm256_loadu_si256(from.cast())) }
    }

    #[inline(always)]
    fn store(self, to: &mut [u16]) {
        // SAFETY: the slicing checks the length, and the CPU has this back end.
        unsafe { _mm256_storeu_si256(to[..Self::N].as_mut_ptr().cast(), self.0) }
    }

    #[inline(always)]
    unsafe fn read_groups(from: *const u8, offsets: &[usize]) -> Self {
        // SAFETY: the caller makes a group readable at each offset, and the CPU has this back end.
        unsafe { Self(_mm256_loadu2_m128i(from.add(offsets[1]).cast(), from.add(offsets[0]).cast())) }
    }

    #[inline(always)]
    fn store_narrow(self, to: &mut [u8]) {
        // SAFETY: the slicing checks the length, and the CPU has this back end.
        unsafe {
            let bytes = _mm_packus_epi16(_mm256_castsi256_si128(self.0), _mm256_extracti128_si256::<1>(self.0));
            _mm_storeu_si128(to[..Self::N].as_mut_ptr().cast(), bytes)
        }
    }

    register_only! {
        fn splat(value: u16) -> Self { Self(_mm256_set1_epi16(value as i16)) }
        fn splat_pair(pair: u32) -> Self { Self(_mm256_set1_epi32(pair as i32)) }

        fn zero_or(bits: u32, otherwise: u16) -> Self {
            let own_bit =
                _mm256_setr_epi16(1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, i16::MIN);
            let unset =
                _mm256_cmpeq_epi16(_mm256_and_si256(Self::splat(bits as u16).0, own_bit), _mm256_setzero_si256());
            Self(_mm256_and_si256(unset, Self::splat(otherwise).0))
        }

        fn shift_left(self, bits: u32) -> Self { Self(_mm256_sll_epi16(self.0, _mm_cvtsi32_si128(bits as i32))) }
        fn shift_right(self, bits: u32) -> Self { Self(_mm256_srl_epi16(self.0, _mm_cvtsi32_si128(bits as i32))) }

        fn zip(self, other: Self) -> (Self, Self) {
            (Self(_mm256_unpacklo_epi16(self.0, other.0)), Self(_mm256_unpackhi_epi16(self.0, other.0)))
        }

        fn divide_into(self, numerator: f32) -> Self {
            let (zero, numerator) = (_mm256_setzero_si256(), _mm256_set1_ps(numerator));
            let low = _mm256_div_ps(numerator, _mm256_cvtepi32_ps(_mm256_unpacklo_epi16(self.0, zero)));
            let high = _mm256_div_ps(numerator, _mm256_cvtepi32_ps(_mm256_unpackhi_epi16(self.0, zero)));
            Self(_mm256_packs_epi32(_mm256_cvttps_epi32(low), _mm256_cvttps_epi32(high)))
        }

        fn reject_below(self, reject_threshold: Self) -> (Self, bool) {
            let out = _mm256_cmpgt_epi16(reject_threshold.0, self.0);
            (Self(_mm256_blendv_epi8(self.0, _mm256_set1_epi16(i16::MIN), out)), _mm256_movemask_epi8(out) != -1)
        }

        fn look_up_16(self, table: &[i8; 64]) -> Self {
            Self(_mm256_srai_epi16::<8>(pick(&table[..16], _mm256_slli_epi16::<8>(self.0))))
        }

        fn look_up_64(self, table: &[i8; 64]) -> Self {
            let index = _mm256_slli_epi16::<8>(self.0);
            let (bit_4, bit_5) = (_mm256_slli_epi16::<11>(self.0), _mm256_slli_epi16::<10>(self.0));
            let low = _mm256_blendv_epi8(pick(&table[..16], index), pick(&table[16..32], index), bit_4);
            let high = _mm256_blendv_epi8(pick(&table[32..48], index), pick(&table[48..], index), bit_4);
            Self(_mm256_srai_epi16::<8>(_mm256_blendv_epi8(low, high, bit_5)))
        }

        fn running_sum(self) -> Self {
            let mut sum = _mm256_add_epi16(self.0, _mm256_slli_epi64::<16>(self.0));
            sum = _mm256_add_epi16(sum, _mm256_slli_epi64::<32>(sum));
            let lane_3_onwards = _mm256_broadcastsi128_si256(_mm_set_epi64x(0x0706_0706_0706_0706, -1));
            sum = _mm256_add_epi16(sum, _mm256_shuffle_epi8(sum, lane_3_onwards));
            let totals = _mm256_shuffle_epi8(sum, _mm256_set1_epi16(0x0f0e));
            Self(_mm256_add_epi16(sum, _mm256_permute2x128_si256::<0x08>(totals, totals)))
        }

        fn splat_last(self) -> Self { Self(_mm256_permute4x64_epi64::<0xff>(_mm256_shufflehi_epi16::<0xff>(self.0))) }
    }
}

#[inline(always)]
fn pick(table: &[i8], indexes: __m256i) -> __m256i {
    // SAFETY: the slicing checks the length, and only methods of `Avx2` call this.
    unsafe { _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128(table[..16].as_ptr().cast())), indexes) }
}
