//! Every back end that this CPU has must give exactly what the scalar one gives.

mod operations;
mod scans;
mod scorers;

use std::fmt::Debug;
use std::sync::Mutex;

use crate::simd::Backend;

/// Each list of results has a name.
type Results<T> = Vec<(String, Vec<T>)>;

fn assert_back_ends_agree<T: PartialEq + Debug>(work: impl Fn() -> Results<T>) {
    // The back end belongs to the whole process, so tests take turns.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    Backend::force("plain").unwrap();
    let expected = work();
    for name in Backend::available().filter(|&backend| backend != Backend::Scalar).map(Backend::name) {
        Backend::force(name).unwrap();
        for ((what, wanted), (_, got)) in expected.iter().zip(work()) {
            assert_eq!(got.len(), wanted.len(), "the number of results of {what} on {name}");
            for (index, (got, wanted)) in got.iter().zip(wanted).enumerate() {
                assert_eq!(got, wanted, "result {index} of {what} on {name}");
            }
        }
    }
}

/// Generates numbers by xorshift.
struct Random(u64);

impl Random {
    fn bits(&mut self) -> u32 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 24) as u32
    }

    fn below(&mut self, limit: i32) -> i32 {
        (self.bits() % limit as u32) as i32
    }
}

#[cfg(target_arch = "aarch64")]
#[test]
fn neon_is_the_default_on_arm() {
    assert_eq!(Backend::available().next(), Some(Backend::Neon));
}
