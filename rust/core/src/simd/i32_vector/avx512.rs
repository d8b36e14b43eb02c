//! This back end has 16 lanes. The intrinsics are sound because the type is only reachable through its back end's
//! `I16Vector`.

use std::arch::x86_64::*;

use super::{I32Vector, MAX_I32_LANES};
use crate::simd::{binary, register_only};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Avx512(__m512i);

impl Avx512 {
    register_only! {
        fn floats(self) -> __m512 { _mm512_castsi512_ps(self.0) }
    }
}

impl crate::simd::Sealed for Avx512 {}

impl I32Vector for Avx512 {
    const N: usize = 16;
    type Mask = __mmask16;

    binary! {
        add = _mm512_add_epi32,
        sub = _mm512_sub_epi32,
        mul = _mm512_mullo_epi32,
        dot_pairs = _mm512_madd_epi16,
    }

    #[inline(always)]
    unsafe fn transpose(from: *const i32, starts: &[usize; MAX_I32_LANES], to: *mut i32, stride: usize, count: usize) {
        // SAFETY: the caller makes a vector readable at each start, and `count` vectors writable, and the CPU has this
        // back end.
        unsafe {
            let mut quads = [[_mm512_setzero_si512(); 4]; 4];
            for group in 0..4 {
                let (a, b) = (Self::read(from.add(starts[4 * group])).0, Self::read(from.add(starts[4 * group + 1])).0);
                let (c, d) =
                    (Self::read(from.add(starts[4 * group + 2])).0, Self::read(from.add(starts[4 * group + 3])).0);
                let (ab, cd) = (_mm512_unpacklo_epi32(a, b), _mm512_unpacklo_epi32(c, d));
                (quads[0][group], quads[1][group]) = (_mm512_unpacklo_epi64(ab, cd), _mm512_unpackhi_epi64(ab, cd));
                let (ab, cd) = (_mm512_unpackhi_epi32(a, b), _mm512_unpackhi_epi32(c, d));
                (quads[2][group], quads[3][group]) = (_mm512_unpacklo_epi64(ab, cd), _mm512_unpackhi_epi64(ab, cd));
            }
            let mut columns = [_mm512_setzero_si512(); 16];
            for (j, &[a, b, c, d]) in quads.iter().enumerate() {
                let (ab, cd) = (_mm512_shuffle_i32x4::<0x88>(a, b), _mm512_shuffle_i32x4::<0x88>(c, d));
                (columns[j], columns[j + 8]) =
                    (_mm512_shuffle_i32x4::<0x88>(ab, cd), _mm512_shuffle_i32x4::<0xdd>(ab, cd));
                let (ab, cd) = (_mm512_shuffle_i32x4::<0xdd>(a, b), _mm512_shuffle_i32x4::<0xdd>(c, d));
                (columns[j + 4], columns[j + 12]) =
                    (_mm512_shuffle_i32x4::<0x88>(ab, cd), _mm512_shuffle_i32x4::<0xdd>(ab, cd));
            }
            for (j, &column) in columns.iter().enumerate() {
                if j < count {
                    Self(column).write(to.add(j * stride));
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn read_pairs(from: *const i16, indexes: *const i32, close: bool) -> Self {
        // SAFETY: the caller makes two vectors of values readable at each index, and the CPU has this back end.
        unsafe {
            if !close {
                return Self(_mm512_i32gather_epi32::<2>(Self::read(indexes).0, from.cast()));
            }
            let (first, places) = (from.add(*indexes as usize), Self::read(indexes).sub(Self::splat(*indexes)).0);
            let both =
                _mm512_add_epi32(_mm512_or_si512(places, _mm512_slli_epi32::<16>(places)), _mm512_set1_epi32(1 << 16));
            Self(_mm512_permutex2var_epi16(Self::read(first.cast()).0, both, Self::read(first.add(32).cast()).0))
        }
    }

    #[inline(always)]
    fn is_in(self, set: &[i32; 8]) -> Self::Mask {
        // SAFETY: the load is as long as the set, and the CPU has this back end.
        unsafe {
            let set = _mm512_zextsi256_si512(_mm256_loadu_si256(set.as_ptr().cast()));
            let words = _mm512_permutexvar_epi32(_mm512_srli_epi32::<5>(self.0), set);
            _mm512_test_epi32_mask(_mm512_rorv_epi32(words, self.0), _mm512_set1_epi32(1))
        }
    }

    #[inline(always)]
    fn bits(mask: Self::Mask) -> u64 {
        mask.into()
    }

    register_only! {
        fn splat(value: i32) -> Self { Self(_mm512_set1_epi32(value)) }
        fn high_half(self) -> Self { Self(_mm512_srli_epi32::<16>(self.0)) }
        fn to_float(self) -> Self { Self(_mm512_castps_si512(_mm512_cvtepi32_ps(self.0))) }

        fn add_float(self, other: Self) -> Self {
            Self(_mm512_castps_si512(_mm512_add_ps(self.floats(), other.floats())))
        }

        fn mul_float(self, other: Self) -> Self {
            Self(_mm512_castps_si512(_mm512_mul_ps(self.floats(), other.floats())))
        }

        fn splat_last(self) -> Self { Self(_mm512_permutexvar_epi32(_mm512_set1_epi32(15), self.0)) }

        fn running_sum(self) -> Self {
            let (zero, mut sum) = (_mm512_setzero_si512(), self.0);
            sum = _mm512_add_epi32(sum, _mm512_alignr_epi32::<15>(sum, zero));
            sum = _mm512_add_epi32(sum, _mm512_alignr_epi32::<14>(sum, zero));
            sum = _mm512_add_epi32(sum, _mm512_alignr_epi32::<12>(sum, zero));
            Self(_mm512_add_epi32(sum, _mm512_alignr_epi32::<8>(sum, zero)))
        }

        fn less(self, other: Self) -> Self::Mask { _mm512_cmplt_epi32_mask(self.0, other.0) }

        fn less_float(self, other: Self) -> Self::Mask {
            _mm512_cmp_ps_mask::<_CMP_LT_OQ>(self.floats(), other.floats())
        }

        fn select(mask: Self::Mask, chosen: Self, otherwise: Self) -> Self {
            Self(_mm512_mask_blend_epi32(mask, otherwise.0, chosen.0))
        }

        fn add_where(self, mask: Self::Mask, other: Self) -> Self {
            Self(_mm512_mask_add_epi32(self.0, mask, self.0, other.0))
        }
    }
}
