//! Vectors of 32-bit lanes. A kernel reaches the one for its CPU as `V::I32`.

#[cfg(target_arch = "x86_64")]
pub(super) mod avx2;
#[cfg(target_arch = "x86_64")]
pub(super) mod avx512;
#[cfg(target_arch = "aarch64")]
pub(super) mod neon;
pub(super) mod scalar;

/// The widest vector has this many 32-bit lanes.
pub const MAX_I32_LANES: usize = 16;

/// Lanes are wrapping integers, or floats where a name says so. Float operations are never fused.
pub trait I32Vector: Copy + super::Sealed {
    const N: usize;
    type Mask: Copy;

    fn splat(value: i32) -> Self;
    /// # Safety
    /// `N` values must be readable.
    #[inline(always)]
    unsafe fn read(from: *const i32) -> Self {
        // SAFETY: every implementor is exactly `N` values in memory, and the caller makes those readable.
        unsafe { from.cast::<Self>().read_unaligned() }
    }
    /// # Safety
    /// `N` values must be writable.
    #[inline(always)]
    unsafe fn write(self, to: *mut i32) {
        // SAFETY: every implementor is exactly `N` values in memory, and the caller makes those writable.
        unsafe { to.cast::<Self>().write_unaligned(self) }
    }
    /// Each lane gets the two neighbouring values that start at its index.
    ///
    /// # Safety
    /// The `N` indexes must not fall, and `4 * N` values must be readable at each. With `close`, the last is at most
    /// `4 * N - 2` past the first.
    #[inline(always)]
    unsafe fn read_pairs(from: *const i16, indexes: *const i32, _close: bool) -> Self {
        let mut pairs = [0; MAX_I32_LANES];
        // SAFETY: the caller makes the indexes, and a pair at each, readable. `pairs` holds the widest vector.
        unsafe {
            for (lane, pair) in pairs[..Self::N].iter_mut().enumerate() {
                *pair = from.add(*indexes.add(lane) as usize).cast::<i32>().read_unaligned();
            }
            Self::read(pairs.as_ptr())
        }
    }
    /// Writes `count` vectors, `stride` values apart. Lane `i` of vector `j` is `from[starts[i] + j]`.
    ///
    /// # Safety
    /// `N` values must be readable at each of the first `N` starts, and the vectors, at most `N`, must be writable.
    unsafe fn transpose(from: *const i32, starts: &[usize; MAX_I32_LANES], to: *mut i32, stride: usize, count: usize);

    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    /// Returns the upper 16 bits, unsigned.
    fn high_half(self) -> Self;
    /// Returns the products of the lanes' signed halves, added.
    fn dot_pairs(self, other: Self) -> Self;
    /// Returns each lane plus all lanes before it.
    fn running_sum(self) -> Self;
    fn splat_last(self) -> Self;

    fn to_float(self) -> Self;
    fn add_float(self, other: Self) -> Self;
    fn mul_float(self, other: Self) -> Self;

    fn less(self, other: Self) -> Self::Mask;
    fn less_float(self, other: Self) -> Self::Mask;
    /// Whether the bits that the lanes, which must be below 256, point at are set.
    fn is_in(self, set: &[i32; 8]) -> Self::Mask;
    fn select(mask: Self::Mask, chosen: Self, otherwise: Self) -> Self;
    fn add_where(self, mask: Self::Mask, other: Self) -> Self;
    /// Returns one bit for each lane, the first lowest.
    fn bits(mask: Self::Mask) -> u64;

    #[inline(always)]
    fn splat_float(value: f32) -> Self {
        Self::splat(value.to_bits() as i32)
    }

    #[inline(always)]
    fn load(from: &[i32]) -> Self {
        // SAFETY: the slicing checks the length.
        unsafe { Self::read(from[..Self::N].as_ptr()) }
    }

    #[inline(always)]
    fn store(self, to: &mut [i32]) {
        // SAFETY: the slicing checks the length.
        unsafe { self.write(to[..Self::N].as_mut_ptr()) }
    }
}

impl super::Aligned {
    /// Returns the buffer as at least `len` 32-bit values.
    pub fn i32_values(&mut self, len: usize) -> &mut [i32] {
        self.grow(len.saturating_mul(2));
        // SAFETY: the buffer is aligned and long enough, and all bits are valid in both types.
        unsafe { std::slice::from_raw_parts_mut(self.as_mut_ptr().cast(), len) }
    }
}
