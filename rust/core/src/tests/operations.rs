//! Each operation, applied along whole arrays in a way that does not depend on the vector's width.

use std::array::from_fn;

use crate::simd::{GROUP, I16Vector, I32Vector, Kernel, MAX_I32_LANES, MAX_LANES, dispatch};

use super::{Random, Results, assert_back_ends_agree};

const LEN: usize = 4096;

/// Random values, half of whose bytes are those at which arithmetic carries or saturates.
fn awkward(seed: u64) -> Vec<i32> {
    let mut random = Random(seed);
    let mut byte = |_| *[0, 1, 127, 128, 255].get(random.below(10) as usize).unwrap_or(&(random.bits() as u8));
    (0..LEN + 4 * MAX_I32_LANES).map(|_| i32::from_le_bytes(from_fn(&mut byte))).collect()
}

fn mapped<T>(values: &[i32], change: impl Fn(i32) -> T) -> Vec<T> {
    values.iter().copied().map(change).collect()
}

/// Adds the named results of an expression, with `$at` stepping over the arrays by vectors of `$vector`.
macro_rules! record {
    ($results:ident, $vector:ty, $at:ident: $($name:expr => $value:expr),+ $(,)?) => {$(
        let mut out = vec![0; LEN];
        for $at in (0..LEN).step_by(<$vector>::N) {
            $value.store(&mut out[$at..]);
        }
        $results.push(($name.to_string(), out));
    )+};
}

/// Does what `record!` does, for methods of two vectors.
macro_rules! record_binary {
    ($results:ident, $vector:ty, $a:ident, $b:ident: $($method:ident),+) => {$(
        record!($results, $vector, at:
            stringify!($method) => <$vector>::load(&$a[at..]).$method(<$vector>::load(&$b[at..])));
    )+};
}

struct Narrow;

impl Kernel for Narrow {
    type Output = Results<u16>;

    #[inline(always)]
    fn run<V: I16Vector>(self) -> Results<u16> {
        let (first, second, mut results) = (awkward(1), awkward(2), Vec::new());
        let (a, b) = (mapped(&first, |v| v as u16), mapped(&second, |v| v as u16));
        let [below_16, below_64, below_256, picks, weights] =
            [15, 63, 255, 0x0f0f, 0x3f3f].map(|mask| mapped(&second, |v| v as u16 & mask));
        let divisors = mapped(&first, |v| (v as u16).max(33));
        let bytes: Vec<u8> = first.iter().flat_map(|v| v.to_le_bytes()).collect();
        let offsets = mapped(&second, |v| v as usize % LEN);
        let table: [i8; 64] = from_fn(|i| first[i] as i8);

        record_binary!(results, V, a, b: add, sub, mul, add_saturating, sub_saturating, mul_high_signed,
            mul_high_unsigned, min_signed, max_signed, bytes_sub_saturating, bytes_min, bytes_max);
        record_binary!(results, V, a, picks: bytes_shuffle);
        record_binary!(results, V, a, weights: bytes_dot);
        let (mut carry, mut sums) = (V::splat(0), V::splat(0));
        record!(results, V, at:
            "splat" => V::splat(a[at / MAX_LANES]),
            "splat_pair" => V::splat_pair(first[at / MAX_LANES] as u32),
            "zero_or" => V::zero_or(first[at / MAX_LANES] as u32 >> (at % MAX_LANES), b[at / MAX_LANES]),
            "load_bytes" => V::load_bytes(&bytes[2 * at + 1..]),
            // SAFETY: the offsets are in the first quarter of the bytes.
            "read_groups" => unsafe { V::read_groups(bytes.as_ptr(), &offsets[at / GROUP..]) },
            "bytes_sum" => V::load(&a[at..]).bytes_sum(),
            "shift_left" => V::load(&a[at..]).shift_left((at / MAX_LANES % 16) as u32),
            "shift_right" => V::load(&a[at..]).shift_right((at / MAX_LANES % 16) as u32),
            "divide_into" => V::load(&divisors[at..]).divide_into(1_048_575.0),
            "reject_below" => V::load(&a[at..]).reject_below(V::load(&b[at..])).0,
            "look_up_16" => V::load(&below_16[at..]).look_up_16(&table),
            "look_up_64" => V::load(&below_64[at..]).look_up_64(&table),
            "zip, first halves" => V::load(&a[at..]).zip(V::load(&b[at..])).0,
            "zip, second halves" => V::load(&a[at..]).zip(V::load(&b[at..])).1,
            "running_sum and splat_last" => {
                let sums = V::load(&a[at..]).running_sum().add(carry);
                carry = sums.splat_last();
                sums
            },
            "running_sum_after" => {
                sums = V::load(&below_256[at..]).running_sum_after(sums);
                sums
            },
            // SAFETY: the rows are longer than the arrays that are stepped over, by more than the widest vector.
            "sum_near_corners" => unsafe {
                let columns = [first[at / MAX_LANES], second[at / MAX_LANES]].map(|v| v as u32 % 33);
                V::sum_near_corners([a[at..].as_ptr(), b[at..].as_ptr()], columns)
            },
        );

        let (mut narrowed, mut any_left) = (vec![0; LEN], vec![0; LEN / MAX_LANES]);
        for at in (0..LEN).step_by(V::N) {
            V::load(&below_256[at..]).store_narrow(&mut narrowed[at..]);
            any_left[at / MAX_LANES] |= u16::from(V::load(&a[at..]).reject_below(V::splat(0x7fff)).1);
        }
        assert!(any_left.contains(&0) && any_left.contains(&1));
        results.push(("store_narrow".into(), narrowed.into_iter().map(u16::from).collect()));
        results.push(("whether reject_below leaves any".into(), any_left));
        results
    }
}

struct Wide;

impl Kernel for Wide {
    type Output = Results<i32>;

    #[inline(always)]
    fn run<V: I16Vector>(self) -> Results<i32> {
        wide::<V::I32>()
    }
}

#[inline(always)]
fn wide<W: I32Vector>() -> Results<i32> {
    let (a, b, mut results) = (awkward(3), awkward(4), Vec::new());
    let [x, y] = [&a, &b].map(|values| mapped(values, |v| (v as f32 / 3.0).to_bits() as i32));
    let (codes, halves) = (mapped(&b, |v| v & 255), mapped(&a, |v| v as i16));
    let set: [i32; 8] = from_fn(|i| a[i]);
    let near: Vec<i32> = (0..LEN as i32).map(|i| i * 7 / 8).collect();
    let far: Vec<i32> = (0..LEN as i32).map(|i| i % MAX_I32_LANES as i32 * 200 + i / 16).collect();

    record_binary!(results, W, a, b: add, sub, mul, dot_pairs);
    record_binary!(results, W, x, y: add_float, mul_float);
    let (mut carry, yes, no) = (W::splat(0), W::splat(1), W::splat(0));
    record!(results, W, at:
        "splat" => W::splat(a[at / MAX_I32_LANES]),
        "high_half" => W::load(&a[at..]).high_half(),
        "to_float" => W::load(&a[at..]).to_float(),
        "less" => W::select(W::load(&a[at..]).less(W::load(&b[at..])), W::load(&x[at..]), W::load(&y[at..])),
        "less, of equals" => W::select(W::load(&a[at..]).less(W::load(&a[at..])), yes, no),
        "less_float" => W::select(W::load(&x[at..]).less_float(W::load(&y[at..])), yes, no),
        "less_float, of equals" => W::select(W::load(&x[at..]).less_float(W::load(&x[at..])), yes, no),
        "is_in" => W::select(W::load(&codes[at..]).is_in(&set), yes, no),
        "add_where" => W::load(&a[at..]).add_where(W::load(&x[at..]).less(no), W::load(&b[at..])),
        // SAFETY: the indexes rise within each vector, and the values are padded beyond the last of them.
        "read_pairs, close" => unsafe { W::read_pairs(halves.as_ptr(), near[at..].as_ptr(), true) },
        // SAFETY: the indexes rise within each vector, and the values are padded beyond the last of them.
            "read_pairs" => unsafe { W::read_pairs(halves.as_ptr(), far[at..].as_ptr(), false) },
        "running_sum and splat_last" => {
            let sums = W::load(&a[at..]).running_sum().add(carry);
            carry = sums.splat_last();
            sums
        },
    );

    const ROWS: usize = 23;
    let (mut bits, mut transposed) = (vec![0; LEN / MAX_I32_LANES], vec![0; (ROWS + MAX_I32_LANES) * LEN]);
    for at in (0..LEN).step_by(W::N) {
        bits[at / MAX_I32_LANES] |= (W::bits(W::load(&a[at..]).less(no)) << (at % MAX_I32_LANES)) as i32;
        for row in (0..ROWS).step_by(W::N) {
            let starts = from_fn(|lane| b[at + lane] as usize % LEN + row);
            let to = transposed[row * LEN + at..].as_mut_ptr();
            // SAFETY: both arrays are padded by more than a vector.
            unsafe { W::transpose(a.as_ptr(), &starts, to, LEN, W::N.min(ROWS - row)) };
        }
    }
    results.extend([("bits".into(), bits), ("transpose".into(), transposed)]);
    results
}

#[test]
fn operations_on_16_bits() {
    assert_back_ends_agree(|| dispatch(Narrow));
}

#[test]
fn operations_on_32_bits() {
    assert_back_ends_agree(|| dispatch(Wide));
}
