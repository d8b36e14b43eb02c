//! This back end has 8 lanes. The intrinsics are sound because the type is only reachable through its back end's
//! `I16Vector`.

use std::arch::x86_64::*;

use super::{I32Vector, MAX_I32_LANES};
use crate::simd::{binary, register_only};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Avx2(__m256i);

impl Avx2 {
    register_only! {
        fn floats(self) -> __m256 { _mm256_castsi256_ps(self.0) }
    }
}

impl crate::simd::Sealed for Avx2 {}

impl I32Vector for Avx2 {
    const N: usize = 8;
    type Mask = __m256i;

    binary! {
        add = _mm256_add_epi32,
        sub = _mm256_sub_epi32,
        mul = _mm256_mullo_epi32,
        dot_pairs = _mm256_madd_epi16,
    }

    #[inline(always)]
    unsafe fn transpose(from: *const i32, starts: &[usize; MAX_I32_LANES], to: *mut i32, stride: usize, count: usize) {
        // SAFETY: the caller makes a vector readable at each start, and `count` vectors writable, and the CPU has this
        // back end.
        unsafe {
            let mut quads = [[_mm256_setzero_si256(); 2]; 4];
            for group in 0..2 {
                let (a, b) = (Self::read(from.add(starts[4 * group])).0, Self::read(from.add(starts[4 * group + 1])).0);
                let (c, d) =
                    (Self::read(from.add(starts[4 * group + 2])).0, Self::read(from.add(starts[4 * group + 3])).0);
                let (ab, cd) = (_mm256_unpacklo_epi32(a, b), _mm256_unpacklo_epi32(c, d));
                (quads[0][group], quads[1][group]) = (_mm256_unpacklo_epi64(ab, cd), _mm256_unpackhi_epi64(ab, cd));
                let (ab, cd) = (_mm256_unpackhi_epi32(a, b), _mm256_unpackhi_epi32(c, d));
                (quads[2][group], quads[3][group]) = (_mm256_unpacklo_epi64(ab, cd), _mm256_unpackhi_epi64(ab, cd));
            }
            let mut columns = [_mm256_setzero_si256(); 8];
            for (j, &[a, b]) in quads.iter().enumerate() {
                (columns[j], columns[j + 4]) =
                    (_mm256_permute2x128_si256::<0x20>(a, b), _mm256_permute2x128_si256::<0x31>(a, b));
            }
            for (j, &column) in columns.iter().enumerate() {
                if j < count {
                    Self(column).write(to.add(j * stride));
                }
            }
        }
    }

    register_only! {
        fn splat(value: i32) -> Self { Self(_mm256_set1_epi32(value)) }
        fn high_half(self) -> Self { Self(_mm256_srli_epi32::<16>(self.0)) }
        fn to_float(self) -> Self { Self(_mm256_castps_si256(_mm256_cvtepi32_ps(self.0))) }

        fn add_float(self, other: Self) -> Self {
            Self(_mm256_castps_si256(_mm256_add_ps(self.floats(), other.floats())))
        }

        fn mul_float(self, other: Self) -> Self {
            Self(_mm256_castps_si256(_mm256_mul_ps(self.floats(), other.floats())))
        }

        fn splat_last(self) -> Self { Self(_mm256_permutevar8x32_epi32(self.0, _mm256_set1_epi32(7))) }

        fn running_sum(self) -> Self {
            let sum = _mm256_add_epi32(self.0, _mm256_slli_si256::<4>(self.0));
            let sum = _mm256_add_epi32(sum, _mm256_slli_si256::<8>(sum));
            let ends = _mm256_shuffle_epi32::<0xff>(sum);
            Self(_mm256_add_epi32(sum, _mm256_permute2x128_si256::<0x08>(ends, ends)))
        }

        fn less(self, other: Self) -> Self::Mask { _mm256_cmpgt_epi32(other.0, self.0) }

        fn less_float(self, other: Self) -> Self::Mask {
            _mm256_castps_si256(_mm256_cmp_ps::<_CMP_LT_OQ>(self.floats(), other.floats()))
        }

        fn is_in(self, set: &[i32; 8]) -> Self::Mask {
            let words = _mm256_permutevar8x32_epi32(Self::load(set).0, _mm256_srli_epi32::<5>(self.0));
            _mm256_srai_epi32::<31>(_mm256_sllv_epi32(words, _mm256_andnot_si256(self.0, _mm256_set1_epi32(31))))
        }

        fn select(mask: Self::Mask, chosen: Self, otherwise: Self) -> Self {
            Self(_mm256_blendv_epi8(otherwise.0, chosen.0, mask))
        }

        fn add_where(self, mask: Self::Mask, other: Self) -> Self {
            Self(_mm256_add_epi32(self.0, _mm256_and_si256(mask, other.0)))
        }

        fn bits(mask: Self::Mask) -> u64 { _mm256_movemask_ps(_mm256_castsi256_ps(mask)) as u64 }
    }
}
