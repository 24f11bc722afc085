//! One value in a store, read a part at a time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use parking_lot::Mutex;

use super::room::ROOM_BYTES;
use super::slices::SlicedPart;
use super::{Cached, Remote};
use crate::Result;
use crate::bitmap::{Missing, Patches, RemoteLayer};
use crate::cold::cache::ENTRY_BYTES;
use crate::cold::object::Shelf;
use crate::cold::parts::{MAX_PARTS_BYTES, Part};
use crate::disk::codec::Decoded;
use crate::eval::cores;

const UNREAD: usize = usize::MAX;

pub struct RemoteValue {
    remote: Arc<Remote>,
    shelf: Shelf,
    locator: Arc<[u8]>,
    pub parts: Vec<Part>,
    /// The part after the last that was fetched.
    next: AtomicUsize,
    /// Held while parts are fetched, so that threads that share a walk fetch each only once.
    fetching: Mutex<()>,
    walks: Mutex<Walks>,
}

/// The queries that are reading a value, and what is kept for them.
#[derive(Default)]
struct Walks {
    count: usize,
    /// Its claim on the cache.
    room_bytes: Option<usize>,
    /// The parts in the temporary file with their numbers: one for each walk at most, newest first.
    sliced: VecDeque<(usize, Arc<SlicedPart>)>,
}

impl RemoteValue {
    pub fn new(remote: Arc<Remote>, shelf: Shelf, locator: Arc<[u8]>) -> Decoded<Self> {
        let (parts, next) = (Part::list(&locator)?, AtomicUsize::new(UNREAD));
        Ok(Self {
            remote,
            shelf,
            locator,
            parts,
            next,
            fetching: Mutex::default(),
            walks: Mutex::default(),
        })
    }

    fn cached(&self, part: &Part) -> Option<Patches> {
        let chunks = self.remote.chunks.get(&Cached::Part(self.shelf, part.clone()))?;
        self.claim_room(chunks.heap_bytes());
        Some(chunks)
    }

    fn part(&self, at: usize) -> Result<Patches> {
        let (remote, part) = (&*self.remote, &self.parts[at]);
        if let Some(chunks) = self.cached(part) {
            return Ok(chunks);
        }
        // A store that is far has no shared walks, and its readers must not wait for each other.
        let _turn = remote.is_folder().then(|| self.fetching.lock());
        if let Some(chunks) = self.cached(part) {
            return Ok(chunks);
        }
        if self.parts.len() == 1 {
            return self.keep(part, &remote.content(self.shelf, part.hash)?);
        }
        let expected = self.next.swap(at + 1, Relaxed);
        // A read of one bit fetches one part; only a walk through the value reads ahead.
        // In a folder there is no wait to hide, and many values keep the cores busy as it is.
        let reads_ahead =
            expected == at && !(remote.is_folder() && remote.room.claims() >= cores());
        let at_once = if reads_ahead { remote.room.parts_at_once() } else { 1 };
        let ahead = &self.parts[at + 1..self.parts.len().min(at + at_once)];
        self.next.store(at + 1 + ahead.len(), Relaxed);
        let load = |part: &Part| {
            self.keep(part, &remote.fetch_within(self.shelf, part.hash, MAX_PARTS_BYTES)?)
        };
        thread::scope(|scope| {
            // Whatever goes wrong with these comes up again if they are needed.
            ahead
                .iter()
                .for_each(|part| drop(thread::Builder::new().spawn_scoped(scope, || load(part))));
            load(part)
        })
    }

    fn keep(&self, part: &Part, content: &[u8]) -> Result<Patches> {
        let chunks = self.remote.at(self.shelf, part.hash, part.decode(content))?;
        self.claim_room(chunks.heap_bytes());
        self.remote.keep(Cached::Part(self.shelf, part.clone()), &chunks);
        Ok(chunks)
    }

    /// A value claims the most that any of its parts has taken.
    fn claim_room(&self, part_bytes: usize) {
        let least = if self.parts.len() > 1 { ROOM_BYTES } else { 0 };
        let bytes = least.max(part_bytes + ENTRY_BYTES);
        let walks = &mut *self.walks.lock();
        if walks.count > 0 && walks.room_bytes < Some(bytes) {
            if let Some(smaller) = walks.room_bytes.replace(bytes) {
                self.remote.room.release(smaller);
            }
            self.remote.room.claim(bytes);
        }
    }

    fn sliced(&self, at: usize) -> Option<Arc<SlicedPart>> {
        let walks = self.walks.lock();
        walks.sliced.iter().find(|(number, _)| *number == at).map(|(_, part)| part.clone())
    }

    /// Puts part `at` in the temporary file, if a walk is in it and the cache may not keep it.
    fn set_aside(&self, at: usize, chunks: &Patches) -> Result<()> {
        let room = &self.remote.room;
        if !room.is_crowded() || self.walks.lock().count == 0 {
            return Ok(());
        }
        let part = SlicedPart::write(&self.remote.scratch()?, chunks, room.slice_bytes())?;
        let walks = &mut *self.walks.lock();
        walks.sliced.push_front((at, Arc::new(part)));
        walks.sliced.truncate(walks.count);
        Ok(())
    }

    fn slice_from(&self, part: &SlicedPart, index: u64) -> Result<Patches> {
        let number = part.slice_from(index);
        if let Some(chunks) = self.remote.chunks.get(&Cached::Slice(part.id, number)) {
            return Ok(chunks);
        }
        let chunks = part.read(number)?;
        self.remote.keep(Cached::Slice(part.id, number), &chunks);
        Ok(chunks)
    }
}

impl RemoteLayer for RemoteValue {
    fn part_from(&self, index: u64) -> Result<Option<Patches>> {
        let at = self.parts.partition_point(|part| part.span.last < index);
        if at == self.parts.len() {
            return Ok(None);
        }
        if let Some(part) = self.sliced(at) {
            return self.slice_from(&part, index).map(Some);
        }
        let chunks = self.part(at)?;
        self.set_aside(at, &chunks)?;
        Ok(Some(chunks))
    }

    fn missing_from(&self, index: u64) -> Option<Missing> {
        let (remote, at) =
            (&self.remote, self.parts.partition_point(|part| part.span.last < index));
        let part = self.parts.get(at)?;
        let is_at_hand = self.fetching.is_locked()
            || self.sliced(at).is_some()
            || remote.chunks.touch(&Cached::Part(self.shelf, part.clone()))
            || remote.contents.touch(&(self.shelf, part.hash));
        (!is_at_hand).then(|| Missing { name: part.hash.0, is_far: !remote.is_folder() })
    }

    fn part_up_to(&self, index: u64) -> Result<Option<Patches>> {
        let after = self.parts.partition_point(|part| part.span.first <= index);
        after.checked_sub(1).map(|at| self.part(at)).transpose()
    }

    fn begin_walk(&self) {
        self.walks.lock().count += 1;
        // With every claim in before the first fetch, no part is kept only to be pushed out.
        self.claim_room(self.parts.first().map_or(0, |part| part.bytes.len()));
    }

    fn most_walkers(&self) -> usize {
        // From afar the wait is for the network, and more walkers would only take each other's helpers.
        if self.remote.is_folder() { self.remote.room.parts_at_once() } else { 1 }
    }

    fn end_walk(&self) {
        let walks = &mut *self.walks.lock();
        walks.count -= 1;
        walks.sliced.truncate(walks.count);
        if let Some(bytes) = walks.room_bytes.take_if(|_| walks.count == 0) {
            self.remote.room.release(bytes);
            self.remote.chunks.trim(self.remote.room.parts_bytes());
        }
    }

    fn stored_bytes(&self) -> u64 {
        let parts = self.parts.iter().filter(|_| self.shelf == Shelf::Objects);
        parts.map(|part| part.bytes.len() as u64).sum()
    }

    fn parts(&self) -> &[u8] {
        &self.locator
    }

    fn locator(&self) -> Option<&Arc<[u8]>> {
        (self.shelf == Shelf::Archived).then_some(&self.locator)
    }
}
