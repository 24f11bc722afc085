//! The one pool of threads that help all of a process's queries.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{process, thread};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

/// Kept, since asking reads files.
pub fn cores() -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    *CORES.get_or_init(|| thread::available_parallelism().map_or(1, usize::from))
}

/// Runs `own` on this thread, and `other` meanwhile on an idle one of the pool, or else afterwards.
pub fn beside<A, B: Send>(own: impl FnOnce() -> A, other: impl FnOnce() -> B + Send) -> (A, B) {
    let Some(reservation) = Pool::shared().and_then(Pool::reserve) else { return (own(), other()) };
    let mut theirs = None;
    let ours = reservation.0.threads.in_place_scope(|scope| {
        scope.spawn(|_| {
            theirs = Some(other());
            drop(reservation);
        });
        own()
    });
    (ours, theirs.expect("a scope waits for its jobs"))
}

pub struct Pool {
    pub threads: ThreadPool,
    idle: AtomicUsize,
    process_id: u32,
}

/// The right to one of the pool's threads. A job that holds one never queues behind another.
pub struct Reservation<'a>(&'a Pool);

impl Pool {
    /// The process's pool, which the first call starts. `None` if the caller must work alone.
    pub fn shared() -> Option<&'static Self> {
        static POOL: OnceLock<Option<Pool>> = OnceLock::new();
        // A thread of the program's own Rayon pool would run its other jobs while it waited for
        // ours, perhaps with the writers' lock held.
        if rayon_core::current_thread_index().is_some() {
            return None;
        }
        let start = || Self::new(cores().max(2) - 1);
        // A fork has none of its parent's threads.
        POOL.get_or_init(start).as_ref().filter(|pool| pool.process_id == process::id())
    }

    pub fn new(size: usize) -> Option<Self> {
        let builder = ThreadPoolBuilder::new().thread_name(|_| "bitstrata-query".into());
        let threads = builder.num_threads(size).build().ok()?;
        let idle = threads.current_num_threads().into();
        Some(Self { threads, idle, process_id: process::id() })
    }

    /// `None` if every thread is taken.
    pub fn reserve(&self) -> Option<Reservation<'_>> {
        self.idle.fetch_update(Relaxed, Relaxed, |idle| idle.checked_sub(1)).ok()?;
        Some(Reservation(self))
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.0.idle.fetch_add(1, Relaxed);
    }
}
