//! This back end has 8 lanes in ordinary Rust. It is the definition that the other back ends must match.

use std::array::from_fn;

use super::{I16Vector, inlined};

#[derive(Clone, Copy)]
pub struct Scalar([u16; 8]);

/// Implements methods of two vectors from what they do to one pair of lanes, read as the given type.
macro_rules! lanewise {
    ($($name:ident: $lane:ty = $operation:expr),+ $(,)?) => {$(
        #[inline(always)]
        fn $name(self, other: Self) -> Self {
            Self(from_fn(|i| $operation(self.0[i] as $lane, other.0[i] as $lane) as u16))
        }
    )+};
}

impl Scalar {
    inlined! {
        fn bytes(self) -> [u8; 16] { from_fn(|i| self.0[i / 2].to_le_bytes()[i % 2]) }

        fn from_bytes(bytes: [u8; 16]) -> Self {
            Self(from_fn(|i| u16::from_le_bytes([bytes[2 * i], bytes[2 * i + 1]])))
        }

        fn bytewise(self, other: Self, operation: impl Fn(u8, u8) -> u8) -> Self {
            let (a, b) = (self.bytes(), other.bytes());
            Self::from_bytes(from_fn(|i| operation(a[i], b[i])))
        }
    }
}

impl super::Sealed for Scalar {}

impl I16Vector for Scalar {
    const N: usize = 8;
    type I32 = super::i32_vector::scalar::Scalar;

    lanewise! {
        add: u16 = u16::wrapping_add,
        sub: u16 = u16::wrapping_sub,
        mul: u16 = u16::wrapping_mul,
        add_saturating: i16 = i16::saturating_add,
        sub_saturating: i16 = i16::saturating_sub,
        mul_high_signed: i16 = |a, b| (i32::from(a) * i32::from(b)) >> 16,
        mul_high_unsigned: u16 = |a, b| (u32::from(a) * u32::from(b)) >> 16,
        min_signed: i16 = i16::min,
        max_signed: i16 = i16::max,
        bytes_dot: u16 = |a: u16, b: u16| (a & 255) * (b & 255) + (a >> 8) * (b >> 8),
    }

    #[inline(always)]
    unsafe fn read(from: *const u8) -> Self {
        // SAFETY: the caller makes a vector readable.
        Self(unsafe { from.cast::<[u16; 8]>().read_unaligned() })
    }

    #[inline(always)]
    unsafe fn read_groups(from: *const u8, offsets: &[usize]) -> Self {
        // SAFETY: the caller makes a group, which is a whole vector here, readable at the offset.
        unsafe { Self::read(from.add(offsets[0])) }
    }

    inlined! {
        fn splat(value: u16) -> Self { Self([value; 8]) }
        fn splat_pair(pair: u32) -> Self { Self(from_fn(|i| (pair >> (i % 2 * 16)) as u16)) }

        fn zero_or(bits: u32, otherwise: u16) -> Self {
            Self(from_fn(|i| if bits >> i & 1 == 1 { 0 } else { otherwise }))
        }

        fn store(self, to: &mut [u16]) { to[..8].copy_from_slice(&self.0); }
        fn store_narrow(self, to: &mut [u8]) { to[..8].copy_from_slice(&self.0.map(|lane| lane as u8)); }
        fn shift_left(self, bits: u32) -> Self { Self(self.0.map(|lane| lane << bits)) }
        fn shift_right(self, bits: u32) -> Self { Self(self.0.map(|lane| lane >> bits)) }
        fn divide_into(self, numerator: f32) -> Self { Self(self.0.map(|lane| (numerator / f32::from(lane)) as u16)) }

        fn reject_below(self, reject_threshold: Self) -> (Self, bool) {
            let kept: [bool; 8] = from_fn(|i| self.0[i] as i16 >= reject_threshold.0[i] as i16);
            (Self(from_fn(|i| if kept[i] { self.0[i] } else { i16::MIN as u16 })), kept != [false; 8])
        }

        fn look_up_16(self, table: &[i8; 64]) -> Self { self.look_up_64(table) }
        fn look_up_64(self, table: &[i8; 64]) -> Self { Self(self.0.map(|lane| table[usize::from(lane) % 64] as u16)) }

        fn running_sum(mut self) -> Self {
            for i in 1..8 {
                self.0[i] = self.0[i].wrapping_add(self.0[i - 1]);
            }
            self
        }

        fn splat_last(self) -> Self { Self::splat(self.0[7]) }

        fn zip(self, other: Self) -> (Self, Self) {
            let both = [self.0, other.0];
            (Self(from_fn(|i| both[i % 2][i / 2])), Self(from_fn(|i| both[i % 2][4 + i / 2])))
        }

        fn bytes_sub_saturating(self, other: Self) -> Self { self.bytewise(other, u8::saturating_sub) }
        fn bytes_min(self, other: Self) -> Self { self.bytewise(other, u8::min) }
        fn bytes_max(self, other: Self) -> Self { self.bytewise(other, u8::max) }

        fn bytes_shuffle(self, indexes: Self) -> Self {
            let bytes = self.bytes();
            Self::from_bytes(indexes.bytes().map(|index| bytes[usize::from(index) % 16]))
        }
    }
}
