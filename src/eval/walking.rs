//! Reading values in a store side by side.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{panic, thread};

use super::{cancel, check_cancel, cores, spread};
use crate::Result;
use crate::bitmap::{Bitmap, RemoteLayer};

/// How many threads may help all of a process's queries to fetch.
const MAX_HELPERS: usize = 31;

/// The right to start one of them.
struct Helper;

static HELPERS: AtomicUsize = AtomicUsize::new(0);

impl Helper {
    fn reserve() -> Option<Self> {
        let one_more = |count| (count < MAX_HELPERS).then_some(count + 1);
        HELPERS.fetch_update(Relaxed, Relaxed, one_more).ok().map(|_| Self)
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        HELPERS.fetch_sub(1, Relaxed);
    }
}

/// While it lives, each of the values keeps at hand the part that the query has reached.
pub struct Walking<'a>(Vec<&'a dyn RemoteLayer>);

impl<'a> Walking<'a> {
    pub fn new(values: impl IntoIterator<Item = &'a Bitmap>) -> Self {
        let layers: Vec<_> = values.into_iter().filter_map(Bitmap::remote).collect();
        layers.iter().for_each(|layer| layer.begin_walk());
        Self(layers)
    }

    /// A worker for each of `threads` that `bytes` of work are worth and the cache has parts for.
    /// Each counts as a walk, so that it keeps its own part if the cache gets crowded.
    pub fn workers<W>(&mut self, threads: usize, bytes: u64, new: impl Fn() -> W) -> Vec<W> {
        let threads = self.0.iter().map(|layer| layer.most_walkers()).fold(threads, usize::min);
        let workers = spread::workers(threads, bytes, new);
        let more = self.0.repeat(workers.len() - 1);
        more.iter().for_each(|layer| layer.begin_walk());
        self.0.extend(more);
        workers
    }
}

impl Drop for Walking<'_> {
    fn drop(&mut self) {
        self.0.iter().for_each(|layer| layer.end_walk());
    }
}

/// Fetches side by side the parts that these values are each about to be asked for.
pub fn fetch_together<'a>(
    layers: impl Iterator<Item = &'a dyn RemoteLayer>,
    from: u64,
) -> Result<()> {
    let mut missing =
        Vec::from_iter(layers.filter_map(|layer| Some((layer.missing_from(from)?, layer))));
    if missing.len() < 2 {
        return Ok(());
    }
    missing.sort_by_key(|(object, _)| *object);
    missing.dedup_by_key(|(object, _)| *object);
    let threads = if missing[0].0.is_far { missing.len() } else { missing.len().min(cores()) };
    let reserved = Vec::from_iter((1..threads).map_while(|_| Helper::reserve()));
    let (next, cancels) = (AtomicUsize::new(0), cancel::active());
    let fetch = || {
        while let Some((_, layer)) = missing.get(next.fetch_add(1, Relaxed)) {
            // Another thread of the query may have got to it since.
            if layer.missing_from(from).is_none() {
                continue;
            }
            let fetched = check_cancel().and_then(|()| layer.part_from(from));
            fetched.inspect_err(|_| next.store(missing.len(), Relaxed))?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        // This thread does what one that cannot start would have.
        let start = |_| {
            thread::Builder::new().spawn_scoped(scope, || cancel::run_under(&cancels, fetch)).ok()
        };
        let helpers = Vec::from_iter(reserved.iter().filter_map(start));
        helpers.into_iter().fold(fetch(), |outcome, helper| {
            outcome.and(helper.join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
        })
    })
}
