//! Each kernel is written once for every CPU.
//!
//! A [`Kernel`] is generic over [`I16Vector`], and [`dispatch`] compiles it once per instruction set. The vector types
//! are private to this module, so a kernel only ever meets one that the CPU has; that is what makes their methods safe.
//!
//! Whatever a kernel calls with vectors must be `#[inline(always)]`, or it is compiled without the instruction set.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod i32_vector;
#[cfg(target_arch = "aarch64")]
mod neon;
mod scalar;

use std::sync::atomic::{AtomicU8, Ordering};

pub use i32_vector::{I32Vector, MAX_I32_LANES};

use crate::{Result, require};

/// The widest vector has this many 16-bit lanes. Buffers are padded to multiples of it.
pub const MAX_LANES: usize = 32;
/// The lanes in a group: the 16 bytes within which every instruction set can shuffle.
pub const GROUP: usize = 8;

mod sealed {
    /// Only this module's back ends can be vectors. Unsafe code relies on their size and on their `N`.
    pub trait Sealed {}
}
use sealed::Sealed;

/// Each back end has a vector of 16-bit lanes. Arithmetic wraps unless its name says otherwise.
pub trait I16Vector: Copy + Sealed {
    const N: usize;
    /// This is the same back end's vector of 32-bit lanes.
    type I32: I32Vector;

    fn splat(value: u16) -> Self;
    /// Repeats two lanes, of which the low half comes first.
    fn splat_pair(pair: u32) -> Self;
    /// Zero in the lanes whose bit is set, and `otherwise` in the rest.
    fn zero_or(bits: u32, otherwise: u16) -> Self;
    /// # Safety
    /// `2 * N` bytes must be readable.
    unsafe fn read(from: *const u8) -> Self;
    /// Reads each group from its own place.
    ///
    /// # Safety
    /// 16 bytes must be readable at each of the first `N / GROUP` byte offsets.
    unsafe fn read_groups(from: *const u8, offsets: &[usize]) -> Self;
    fn store(self, to: &mut [u16]);
    /// Stores each lane, which must be below 256, as one byte.
    fn store_narrow(self, to: &mut [u8]);

    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn add_saturating(self, other: Self) -> Self;
    fn sub_saturating(self, other: Self) -> Self;
    fn mul_high_signed(self, other: Self) -> Self;
    fn mul_high_unsigned(self, other: Self) -> Self;
    fn min_signed(self, other: Self) -> Self;
    fn max_signed(self, other: Self) -> Self;
    fn shift_left(self, bits: u32) -> Self;
    fn shift_right(self, bits: u32) -> Self;
    /// Returns `numerator / lane`, truncated. The quotient must be below 32768.
    fn divide_into(self, numerator: f32) -> Self;

    /// Sets signed lanes below `reject_threshold` to `i16::MIN`, and says whether any is left.
    fn reject_below(self, reject_threshold: Self) -> (Self, bool);
    /// The entries that the lanes, which must be below 16, point at.
    fn look_up_16(self, table: &[i8; 64]) -> Self;
    /// The entries that the lanes, which must be below 64, point at.
    fn look_up_64(self, table: &[i8; 64]) -> Self;
    /// Returns each lane plus all lanes before it.
    fn running_sum(self) -> Self;
    fn splat_last(self) -> Self;
    /// Interleaves the first halves, and the second halves, of each group.
    fn zip(self, other: Self) -> (Self, Self);

    fn bytes_sub_saturating(self, other: Self) -> Self;
    fn bytes_min(self, other: Self) -> Self;
    fn bytes_max(self, other: Self) -> Self;
    /// Picks bytes within each group, by indexes below 16.
    fn bytes_shuffle(self, indexes: Self) -> Self;
    /// Returns each lane's two bytes, weighted by those of `weights` (which sum to at most 127) and added.
    fn bytes_dot(self, weights: Self) -> Self;

    /// Returns rectangles' sums, from two rows of an integral image and two columns.
    ///
    /// # Safety
    /// A vector must be readable at each of the four corners.
    #[inline(always)]
    unsafe fn sum_corners([upper, lower]: [*const u16; 2], [left, right]: [u32; 2]) -> Self {
        let (left, right) = (left as usize, right as usize);
        // SAFETY: the caller makes a vector readable at each corner.
        unsafe {
            let above = Self::read(upper.add(left).cast()).sub(Self::read(upper.add(right).cast()));
            above.add(Self::read(lower.add(right).cast()).sub(Self::read(lower.add(left).cast())))
        }
    }

    /// Works like [`Self::sum_corners`] for columns up to [`MAX_LANES`], which a back end may get by shifting whole
    /// cache lines.
    ///
    /// # Safety
    /// `MAX_LANES + N` values must be readable from both rows, and no column may be beyond `MAX_LANES`.
    #[inline(always)]
    unsafe fn sum_near_corners(rows: [*const u16; 2], columns: [u32; 2]) -> Self {
        // SAFETY: no column is beyond `MAX_LANES`, so the caller makes a vector readable at each corner.
        unsafe { Self::sum_corners(rows, columns) }
    }

    #[inline(always)]
    fn load(from: &[u16]) -> Self {
        // SAFETY: the slicing checks the length.
        unsafe { Self::read(from[..Self::N].as_ptr().cast()) }
    }

    /// Loads two bytes into each lane.
    #[inline(always)]
    fn load_bytes(from: &[u8]) -> Self {
        // SAFETY: the slicing checks the length.
        unsafe { Self::read(from[..2 * Self::N].as_ptr()) }
    }

    /// Returns the running sum of lanes below 256, carried on from the last lane of `before`.
    #[inline(always)]
    fn running_sum_after(self, before: Self) -> Self {
        self.running_sum().add(before.splat_last())
    }

    #[inline(always)]
    fn bytes_sum(self) -> Self {
        self.bytes_dot(Self::splat(0x0101))
    }

    #[inline(always)]
    fn to_array(self) -> [u16; MAX_LANES] {
        let mut lanes = [0; MAX_LANES];
        self.store(&mut lanes);
        lanes
    }
}

/// Marks each method `#[inline(always)]`, as everything that a kernel calls must be.
macro_rules! inlined {
    ($(fn $name:ident $parameters:tt $(-> $result:ty)? { $($body:tt)* })+) => {$(
        #[inline(always)]
        fn $name $parameters $(-> $result)? { $($body)* }
    )+};
}
use inlined;

/// Implements methods whose only unsafe operations are intrinsics on registers. Their bodies must use no pointers.
macro_rules! register_only {
    ($(fn $name:ident $parameters:tt -> $result:ty { $($body:tt)* })+) => {$(
        #[inline(always)]
        fn $name $parameters -> $result {
            // SAFETY: `dispatch` only gives a kernel the vector type of a back end that the CPU has.
            unsafe { $($body)* }
        }
    )+};
}
use register_only;

/// Implements methods of two vectors that are one intrinsic each.
macro_rules! binary {
    ($($name:ident = $intrinsic:ident),+ $(,)?) => {
        register_only! { $(fn $name(self, other: Self) -> Self { Self($intrinsic(self.0, other.0)) })+ }
    };
}
use binary;

/// Defines the high multiplications as the instructions themselves. The intrinsics are spelled out as 32-bit products,
/// and stay so once the compiler has moved half of that out of a loop.
#[cfg(target_arch = "x86_64")]
macro_rules! high_products {
    ($feature:literal, $vector:ty, $class:ident) => {
        $crate::simd::high_products!($feature, $vector, $class, high_signed, "vpmulhw");
        $crate::simd::high_products!($feature, $vector, $class, high_unsigned, "vpmulhuw");
    };
    ($feature:literal, $vector:ty, $class:ident, $name:ident, $instruction:literal) => {
        #[inline]
        #[target_feature(enable = $feature)]
        unsafe fn $name(a: $vector, b: $vector) -> $vector {
            let product;
            // SAFETY: the instruction belongs to the enabled feature, and touches only these registers.
            unsafe {
                std::arch::asm!(
                    concat!($instruction, " {}, {}, {}"),
                    lateout($class) product, in($class) a, in($class) b,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            product
        }
    };
}
#[cfg(target_arch = "x86_64")]
use high_products;

/// Work that is written once for all vector widths. `run` must be `#[inline(always)]`.
pub trait Kernel {
    type Output;
    fn run<V: I16Vector>(self) -> Self::Output;
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Backend {
    Scalar = 1,
    Neon,
    Avx2,
    Avx512,
}

static CHOSEN: AtomicU8 = AtomicU8::new(0);

impl Backend {
    const FASTEST_FIRST: [Self; 4] = [Self::Avx512, Self::Avx2, Self::Neon, Self::Scalar];

    pub fn name(self) -> &'static str {
        match self {
            Self::Scalar => "plain",
            Self::Neon => "neon",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
        }
    }

    /// Returns the back ends that this CPU runs, fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        Self::FASTEST_FIRST.into_iter().filter(|backend| match backend {
            Self::Scalar => true,
            #[cfg(target_arch = "aarch64")]
            Self::Neon => true,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => avx2::is_available(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => avx512::is_available(),
            _ => false,
        })
    }

    pub fn current() -> Self {
        let chosen = CHOSEN.load(Ordering::Relaxed);
        let forced = Self::FASTEST_FIRST.into_iter().find(|&backend| backend as u8 == chosen);
        forced.or_else(|| Self::available().next()).unwrap_or(Self::Scalar)
    }

    /// Makes the whole process use the named back end.
    pub fn force(name: &str) -> Result<()> {
        let found = Self::available().find(|backend| backend.name().eq_ignore_ascii_case(name));
        let names: Vec<_> = Self::available().map(Self::name).collect();
        require!(found.is_some(), "this CPU has no back end '{name}'; choose from {}", names.join(", "));
        CHOSEN.store(found.map_or(0, |backend| backend as u8), Ordering::Relaxed);
        Ok(())
    }
}

/// Runs a kernel on the current back end.
pub fn dispatch<K: Kernel>(kernel: K) -> K::Output {
    match Backend::current() {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a back end is only ever current if the CPU has its features.
        Backend::Avx512 => unsafe { avx512::run(kernel) },
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a back end is only ever current if the CPU has its features.
        Backend::Avx2 => unsafe { avx2::run(kernel) },
        #[cfg(target_arch = "aarch64")]
        Backend::Neon => kernel.run::<neon::Neon>(),
        _ => kernel.run::<scalar::Scalar>(),
    }
}

/// A zeroed buffer that starts on a cache line.
#[derive(Clone, Default)]
pub struct Aligned(Vec<CacheLine>);

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct CacheLine([u16; MAX_LANES]);

impl Aligned {
    /// Makes room for at least `len` values, keeping those that are there.
    pub fn grow(&mut self, len: usize) {
        self.0.resize(len.div_ceil(MAX_LANES).max(self.0.len()), CacheLine([0; MAX_LANES]));
    }
}

impl std::ops::Deref for Aligned {
    type Target = [u16];

    #[inline(always)]
    fn deref(&self) -> &[u16] {
        // SAFETY: a cache line is `MAX_LANES` values without padding.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len() * MAX_LANES) }
    }
}

impl std::ops::DerefMut for Aligned {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u16] {
        // SAFETY: a cache line is `MAX_LANES` values without padding, and the buffer is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.0.as_mut_ptr().cast(), self.0.len() * MAX_LANES) }
    }
}
