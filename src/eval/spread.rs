//! Sharing chunk positions among threads.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::pool::Pool;
use super::{END, cancel, check_cancel};
use crate::Result;
use crate::bitmap::Bitmap;

/// Reading this much repays waking a thread. Tests spread everything.
const BYTES_PER_THREAD: u64 = if cfg!(test) { 1 } else { 1 << 21 };
/// How many chunk positions a thread claims at a time.
const CLAIM_CHUNKS: u64 = if cfg!(test) { 2 } else { 16 };

/// One thread's share of a query. It is only ever moved forward.
pub trait Worker: Send {
    /// The first position at or after `from` that needs a visit, or [`END`].
    fn seek(&mut self, from: u64) -> Result<u64>;

    /// Does the work at the position that `seek` has just returned.
    fn visit(&mut self, index: u64) -> Result<()>;

    /// Whether it should claim no more until its results have been taken.
    fn is_full(&self) -> bool {
        false
    }
}

/// About how many bytes the values' chunks take.
pub fn data_bytes<'a>(values: impl IntoIterator<Item = &'a Bitmap>) -> u64 {
    let bytes = |value: &Bitmap| value.len_bytes().min(value.count().saturating_mul(2));
    values.into_iter().map(bytes).fold(0, u64::saturating_add)
}

/// From one to `threads` workers, as many as reading `bytes` repays.
pub fn workers<W>(threads: usize, bytes: u64, new: impl Fn() -> W) -> Vec<W> {
    (0..(bytes / BYTES_PER_THREAD).min(threads as u64).max(1)).map(|_| new()).collect()
}

/// The chunk positions of one query.
#[derive(Default)]
pub struct Positions {
    /// Every position before this one has been claimed, or needs no visit.
    unclaimed: AtomicU64,
}

impl Positions {
    pub fn are_done(&self) -> bool {
        self.unclaimed.load(Relaxed) == END
    }

    /// Runs the workers, the first on this thread, until they are full or the positions are done.
    pub fn visit(&self, workers: &mut [impl Worker]) -> Result<()> {
        check_cancel()?;
        let (own, others) = workers.split_first_mut().expect("there is always one worker");
        match if others.is_empty() { None } else { Pool::shared() } {
            Some(pool) => self.visit_with(pool, own, others),
            None => self.work(own, || {}),
        }
    }

    /// Each of `others` runs only if a thread is idle or becomes so. This one never waits for that.
    fn visit_with<W: Worker>(&self, pool: &Pool, own: &mut W, others: &mut [W]) -> Result<()> {
        let (cancels, outcome) = (&cancel::active(), Mutex::new(Ok(())));
        let finish = &|result: Result<()>| {
            if result.is_err() {
                self.unclaimed.store(END, Relaxed);
                *outcome.lock() = result;
            }
        };
        let mut waiting = others.iter_mut();
        pool.threads.in_place_scope(|scope| {
            finish(self.work(own, || {
                while waiting.len() > 0
                    && let Some(reservation) = pool.reserve()
                    && let Some(worker) = waiting.next()
                {
                    scope.spawn(move |_| {
                        finish(cancel::run_under(cancels, || self.work(worker, || {})));
                        drop(reservation);
                    });
                }
            }));
        });
        outcome.into_inner()
    }

    fn work(&self, worker: &mut impl Worker, mut before_claim: impl FnMut()) -> Result<()> {
        while !worker.is_full() {
            let from = self.unclaimed.load(Relaxed);
            if from == END {
                break;
            }
            before_claim();
            // A claim starts at a position that needs a visit, so a gap of any size costs nothing.
            let end = worker.seek(from)?.saturating_add(CLAIM_CHUNKS);
            let mut index = self.unclaimed.fetch_max(end, Relaxed);
            while index < end {
                index = worker.seek(index)?;
                if index < end {
                    check_cancel()?;
                    worker.visit(index)?;
                    index += 1;
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::thread;

    use super::*;
    use crate::Error;
    use crate::eval::Cancel;

    /// Calls its function at each position below its limit.
    struct Each<F>(u64, F);

    impl<F: FnMut() + Send> Worker for Each<F> {
        fn seek(&mut self, from: u64) -> Result<u64> {
            Ok(if from < self.0 { from } else { END })
        }

        fn visit(&mut self, _: u64) -> Result<()> {
            (self.1)();
            Ok(())
        }
    }

    fn run(pool: &Pool, positions: u64, visit: impl Fn() + Sync) -> Result<()> {
        let mut others = [Each(positions, &visit)];
        Positions::default().visit_with(pool, &mut Each(positions, &visit), &mut others)
    }

    #[test]
    fn a_query_ends_while_another_holds_the_whole_pool() {
        let (pool, barrier) = (Pool::new(1).unwrap(), Barrier::new(3));
        let hold = || {
            barrier.wait();
        };
        thread::scope(|scope| {
            scope.spawn(|| run(&pool, 2 * CLAIM_CHUNKS, hold).unwrap());
            barrier.wait();
            let visits = AtomicU64::new(0);
            run(&pool, 100, || _ = visits.fetch_add(1, Relaxed)).unwrap();
            assert_eq!(visits.into_inner(), 100);
            barrier.wait();
        });
        assert!(pool.reserve().is_some());
    }

    #[test]
    fn cancelling_stops_every_thread_after_the_chunk_that_it_is_in() {
        let (pool, barrier) = (Pool::new(1).unwrap(), Barrier::new(2));
        let (cancel, visits) = (Cancel::new(), AtomicU64::new(0));
        let visit = || {
            if visits.fetch_add(1, Relaxed) < 2 {
                barrier.wait();
                cancel.cancel();
            }
        };
        assert!(matches!(cancel.run(|| run(&pool, 100, visit)), Err(Error::Cancelled)));
        assert_eq!(visits.into_inner(), 2);
    }
}
