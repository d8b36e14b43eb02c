//! Random numbers are a function of their inputs, so that no result depends on the order of work.

/// Returns the SplitMix64 finaliser, folded over the words.
pub fn hash(words: &[u64]) -> u64 {
    words.iter().fold(0, |state: u64, &word| {
        let mut z = (state ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
        z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    })
}

/// Returns a number in (0, 1).
pub fn uniform(words: &[u64]) -> f64 {
    ((hash(words) >> 12) as f64 + 0.5) / (1u64 << 52) as f64
}
