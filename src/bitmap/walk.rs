//! Going forward through a value's chunks.

use smallvec::SmallVec;

use super::{Bitmap, CHUNK_BYTES, ChunkCow, ChunkRef};
use crate::{Result, kernel};

/// The most chunks that are looked up at once.
const MAX_AHEAD: usize = 16;
/// How much of each is fetched into the cache meanwhile. The CPU follows longer ones by itself.
const PREFETCH_BYTES: usize = 192;

/// Chunks with their indexes, ascending.
pub type Ahead<'a> = SmallVec<[(u64, ChunkRef<'a>); MAX_AHEAD]>;

/// A place among the chunks of a value that have bits set.
///
/// Finding a sparse chunk costs more than reading it, so they are found several at a time.
pub struct Walk<'a> {
    value: &'a Bitmap,
    ahead: Ahead<'a>,
    /// The place in `ahead` of the chunk reached, or its length if the chunk is not there.
    at: usize,
    /// How many of `ahead` were stopped at. A walk that skips most of them looks up fewer.
    stops: usize,
    index: u64,
    count: u32,
}

impl<'a> Walk<'a> {
    /// Stands for a chunk index when there are no more.
    pub const END: u64 = u64::MAX;

    #[inline]
    pub fn new(value: &'a Bitmap) -> Self {
        Self { value, ahead: Ahead::new(), at: 0, stops: 0, index: 0, count: 0 }
    }

    /// For a walk that will stop at every chunk.
    #[inline]
    pub fn through_all(value: &'a Bitmap) -> Self {
        Self { stops: MAX_AHEAD, ..Self::new(value) }
    }

    /// Moves to the first chunk at or after `from`, which must never go back. Reads no bits.
    #[inline]
    pub fn seek(&mut self, from: u64) -> Result<u64> {
        while let Some(&(index, chunk)) = self.ahead.get(self.at) {
            if index >= from {
                (self.index, self.count, self.stops) = (index, chunk.count, self.stops + 1);
                return Ok(index);
            }
            self.at += 1;
        }
        self.look_up(from)
    }

    fn look_up(&mut self, from: u64) -> Result<u64> {
        self.ahead.clear();
        if let [only] = &self.value.layers[..] {
            only.list_checked(from, (self.stops * 2).clamp(1, MAX_AHEAD), &mut self.ahead);
        }
        for (_, chunk) in self.ahead.iter().skip(1) {
            kernel::prefetch(&chunk.payload()[..chunk.payload().len().min(PREFETCH_BYTES)]);
        }
        (self.at, self.stops) = (0, 1);
        (self.index, self.count) = match self.ahead.first() {
            Some((index, chunk)) => (*index, chunk.count),
            None => self.value.next_chunk(from)?.unwrap_or((Self::END, 0)),
        };
        Ok(self.index)
    }

    /// How many bits the chunk reached has set.
    #[inline]
    pub fn count(&self) -> u32 {
        self.count
    }

    /// Sets the bits of the chunk reached in `dense`.
    #[inline]
    pub fn set_in(&self, dense: &mut [u8; CHUNK_BYTES]) -> Result<()> {
        match self.ahead.get(self.at) {
            // For a small chunk, wrapping it costs as much as its bits do.
            Some((_, chunk)) => chunk.set_in_whole(dense),
            None => self.chunk()?.as_ref().set_in_whole(dense),
        }
        Ok(())
    }

    /// The chunk reached.
    #[inline]
    pub fn chunk(&self) -> Result<ChunkCow<'a>> {
        Ok(match self.ahead.get(self.at) {
            Some((_, chunk)) => ChunkCow::Borrowed(*chunk),
            None => self.value.chunk(self.index)?.unwrap_or(ChunkCow::Borrowed(ChunkRef::EMPTY)),
        })
    }
}

impl Bitmap {
    /// How many bits are set in both values. It runs on this thread, and builds nothing.
    ///
    /// Mapped ids cannot be compared with unmapped ones, so that is an error.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = bitstrata::Db::open(&dir)?;
    /// db.set_bits("a", [1, 7, 1 << 40])?;
    /// db.set_range("b", 5..100)?;
    /// let [a, b] = [db.get("a")?, db.get("b")?].map(Option::unwrap_or_default);
    /// assert_eq!(a.intersection_count(&b)?, 1);
    /// # Ok::<(), bitstrata::Error>(())
    /// ```
    pub fn intersection_count(&self, other: &Self) -> Result<u64> {
        if self.is_mapped() != other.is_mapped() {
            super::all_mapped([("the first value", self), ("the second", other)])?;
        }
        // The smaller leads, since it skips the most.
        let (few, many) = if self.count() <= other.count() { (self, other) } else { (other, self) };
        let mut ours = Walk::new(few);
        let mut theirs = Walk::new(many);
        // No chunk lies past a value's length.
        let end = self.len_bytes().min(other.len_bytes()).div_ceil(CHUNK_BYTES as u64);
        let (mut from, mut count) = (0, 0);
        while from < end {
            let index = ours.seek(from)?;
            if index >= end {
                break;
            }
            from = theirs.seek(index)?;
            if from == index {
                count += u64::from(ours.chunk()?.as_ref().count_shared(theirs.chunk()?.as_ref()));
                from += 1;
            }
        }
        Ok(count)
    }
}
