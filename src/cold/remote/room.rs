//! Sharing the cache among the values that queries walk side by side.
//!
//! A query needs the current part of each of its values. Were one dropped, it would be fetched again
//! for every chunk. So the cache stretches to hold them all, up to twice its size. Past that it is
//! crowded: the parts wait in a temporary file, and it holds only a slice of each.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::cold::parts::PART_BYTES;

/// The cache that a value of several parts needs while it is read.
pub const ROOM_BYTES: usize = PART_BYTES / 4 * 5;
/// Reads outside of queries claim nothing, and some compare two values.
const MIN_PARTS_BYTES: usize = 4 * ROOM_BYTES;
/// The most parts of one value that are fetched side by side, to hide the wait for each.
const READ_AHEAD: usize = 8;
const MIN_SLICE_BYTES: usize = 1 << 10;

pub struct Room {
    cache_bytes: usize,
    /// What the values that are being walked have claimed, and how many they are.
    claimed_bytes: AtomicUsize,
    claims: AtomicUsize,
}

impl Room {
    pub fn new(cache_bytes: usize) -> Self {
        Self { cache_bytes, claimed_bytes: AtomicUsize::new(0), claims: AtomicUsize::new(0) }
    }

    pub fn claim(&self, bytes: usize) {
        self.claimed_bytes.fetch_add(bytes, Relaxed);
        self.claims.fetch_add(1, Relaxed);
    }

    pub fn release(&self, bytes: usize) {
        self.claimed_bytes.fetch_sub(bytes, Relaxed);
        self.claims.fetch_sub(1, Relaxed);
    }

    /// The share of nodes, and of objects that several keys have parts in.
    pub fn contents_bytes(&self) -> usize {
        self.cache_bytes / 4
    }

    /// The share of parts and slices.
    pub fn parts_bytes(&self) -> usize {
        let claimed_bytes = self.claimed_bytes.load(Relaxed);
        let stretched_bytes = if self.can_hold(claimed_bytes) { claimed_bytes } else { 0 };
        stretched_bytes.max(self.usual_parts_bytes()).max(MIN_PARTS_BYTES)
    }

    /// How many values are being walked.
    pub fn claims(&self) -> usize {
        self.claims.load(Relaxed)
    }

    pub fn is_crowded(&self) -> bool {
        !self.can_hold(self.claimed_bytes.load(Relaxed))
    }

    /// Half of each value's share, since chunks take more in memory than in a file.
    pub fn slice_bytes(&self) -> usize {
        (self.parts_bytes() / self.claims().max(1) / 2).max(MIN_SLICE_BYTES)
    }

    /// How many parts a walk through one value fetches at a time.
    pub fn parts_at_once(&self) -> usize {
        let claimed_bytes = self.claimed_bytes.load(Relaxed).max(ROOM_BYTES);
        (self.usual_parts_bytes() / claimed_bytes / 2).clamp(1, READ_AHEAD)
    }

    fn usual_parts_bytes(&self) -> usize {
        self.cache_bytes / 4 * 3
    }

    fn can_hold(&self, claimed_bytes: usize) -> bool {
        claimed_bytes <= self.cache_bytes.saturating_mul(2).max(MIN_PARTS_BYTES)
    }
}
