//! Spreads numbered items of work over Rayon, with the calling thread as one of the workers.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// A caller may ask for this many threads on fewer cores, which lets a small machine test how work is shared.
const MAX_OVERSUBSCRIBED: usize = 8;

/// A private pool, because Rayon's global one would hang in the child of a `fork`.
struct Pool {
    process: u32,
    cores: usize,
    helpers: Option<&'static ThreadPool>,
}

static POOL: Mutex<Option<Pool>> = Mutex::new(None);

#[derive(Clone, Copy)]
pub struct Workers<'a> {
    helpers: Option<&'static ThreadPool>,
    threads: usize,
    interrupted: &'a (dyn Fn() -> bool + Sync),
}

impl<'a> Workers<'a> {
    /// `None` means all the cores that the process may use. The calling thread polls `interrupted` between items.
    ///
    /// No other thread may `fork` during this call; holding Python's GIL ensures that.
    pub fn new(threads: Option<usize>, interrupted: &'a (dyn Fn() -> bool + Sync)) -> Self {
        if threads == Some(1) {
            return Self { helpers: None, threads: 1, interrupted };
        }
        let process = std::process::id();
        let mut slot = POOL.lock().unwrap_or_else(PoisonError::into_inner);
        slot.take_if(|pool| pool.process != process);
        let pool = slot.get_or_insert_with(|| Pool {
            process,
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            helpers: None,
        });
        let most = pool.cores.max(MAX_OVERSUBSCRIBED);
        let threads = threads.unwrap_or(pool.cores).clamp(1, most);
        if threads > 1 + pool.helpers.map_or(0, ThreadPool::current_num_threads) {
            // The pool is leaked, since a forked child cannot join its parent's threads.
            // If no thread may start, the caller works alone.
            let built =
                ThreadPoolBuilder::new().num_threads(if threads > pool.cores { most } else { pool.cores } - 1).build();
            pool.helpers = built.ok().map(|helpers| &*Box::leak(Box::new(helpers)));
        }
        Self { helpers: pool.helpers, threads, interrupted }
    }

    pub fn single_threaded() -> Self {
        Self::new(Some(1), &|| false)
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// At most this many threads, for work so small that waking more would cost more than it saves.
    pub fn at_most(self, threads: usize) -> Self {
        Self { threads: self.threads.min(threads.max(1)), ..self }
    }

    /// Calls `work` once on each thread, with the items of `0..count` that this thread wins, and gathers the results.
    pub fn share<T: Send>(&self, count: usize, work: impl Fn(Items) -> T + Sync) -> Result<Vec<T>> {
        let next = AtomicUsize::new(0);
        let items = |watch| Items { next: &next, count, watch };
        let own_part = || work(items(Some((self.interrupted, Instant::now()))));
        let mut results = Vec::new();
        match self.helpers.filter(|_| self.threads.min(count) > 1) {
            None => results.push(own_part()),
            Some(helpers) => {
                let mut theirs: Vec<Option<T>> = (1..self.threads.min(count)).map(|_| None).collect();
                helpers.in_place_scope(|scope| {
                    for result in &mut theirs {
                        scope.spawn(|_| *result = Some(work(items(None))));
                    }
                    results.push(own_part());
                });
                results.extend(theirs.into_iter().flatten());
            }
        }
        if next.into_inner() >= STOPPED { Err(Error::Interrupted) } else { Ok(results) }
    }

    /// Applies `work` to each job, and returns the results in the jobs' order.
    pub fn map<J: Send, T: Send>(
        &self,
        jobs: impl IntoIterator<Item = J>,
        work: impl Fn(J) -> T + Sync,
    ) -> Result<Vec<T>> {
        let jobs: Vec<_> = jobs.into_iter().map(|job| Mutex::new(Some(job))).collect();
        let run = |item: usize| Some((item, work(jobs[item].lock().ok()?.take()?)));
        let parts = self.share(jobs.len(), |items| items.filter_map(run).collect::<Vec<_>>())?;
        let mut results: Vec<_> = parts.into_iter().flatten().collect();
        results.sort_unstable_by_key(|(item, _)| *item);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
}

const STOPPED: usize = usize::MAX / 2;

/// Yields one thread's share of the items.
pub struct Items<'a> {
    next: &'a AtomicUsize,
    count: usize,
    watch: Option<(&'a (dyn Fn() -> bool + Sync), Instant)>,
}

impl Iterator for Items<'_> {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        if let Some((interrupted, polled)) = &mut self.watch
            && polled.elapsed() > POLL_INTERVAL
        {
            *polled = Instant::now();
            if interrupted() {
                self.next.store(STOPPED, Ordering::Relaxed);
            }
        }
        Some(self.next.fetch_add(1, Ordering::Relaxed)).filter(|&item| item < self.count)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::sync::Barrier;

    #[test]
    fn seven_threads_run_at_once_on_any_number_of_cores() {
        let workers = super::Workers::new(Some(7), &|| false);
        let barrier = Barrier::new(workers.threads());
        let threads = workers.share(7, |_| (barrier.wait(), std::thread::current().id()).1).unwrap();
        assert_eq!(HashSet::<_>::from_iter(threads).len(), 7);
    }
}
