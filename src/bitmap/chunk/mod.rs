//! 65,536 bits of a value, in one of three encodings.

mod build;
mod read;
mod shared;
mod spell;
#[cfg(test)]
mod tests;
mod update;

use std::sync::Arc;

use smallvec::SmallVec;
use zerocopy::little_endian::U16;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

/// The bits in a chunk.
pub const CHUNK_BITS: usize = 1 << 16;
/// The bytes in a full dense chunk.
pub const CHUNK_BYTES: usize = CHUNK_BITS / 8;

/// Consecutive set bits, both ends included.
#[derive(
    Clone, Copy, Debug, PartialEq, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned,
)]
#[repr(C)]
pub struct Run {
    /// The first position.
    pub first: U16,
    /// The last position.
    pub last: U16,
}

/// A chunk's bits, as they lie in memory or in a file.
#[derive(Clone, Copy, Debug)]
pub enum Encoded<'a> {
    /// Redis's bytes. There may be fewer than [`CHUNK_BYTES`]; the rest are zero.
    Dense(&'a [u8]),
    /// Ascending positions.
    Sparse(&'a [U16]),
    /// Ascending runs with gaps between them.
    Runs(&'a [Run]),
}

/// A borrowed chunk.
#[derive(Clone, Copy, Debug)]
pub struct ChunkRef<'a> {
    /// How many bits are set.
    pub count: u32,
    /// Which ones.
    pub encoded: Encoded<'a>,
}

/// An owned chunk. Dense bytes are shared between clones until one of them changes.
#[derive(Clone, Debug, Default)]
pub struct Chunk {
    count: u32,
    payload: Payload,
}

type Positions = SmallVec<[U16; 8]>;

#[derive(Clone, Debug)]
enum Payload {
    Dense(Arc<[u8]>),
    Sparse(Positions),
    Runs(SmallVec<[Run; 4]>),
}

impl Default for Payload {
    fn default() -> Self {
        Self::Sparse(Positions::new())
    }
}

/// A chunk as it is stored or, where several layers had to be folded, a new one.
#[derive(Debug)]
pub enum ChunkCow<'a> {
    /// Straight from a map or the memtable.
    Borrowed(ChunkRef<'a>),
    /// Folded from several layers.
    Owned(Chunk),
}

impl ChunkCow<'_> {
    /// Borrows the chunk.
    #[inline]
    pub fn as_ref(&self) -> ChunkRef<'_> {
        match self {
            Self::Borrowed(chunk) => *chunk,
            Self::Owned(chunk) => chunk.as_ref(),
        }
    }

    /// The bytes of an owned dense chunk, without a copy.
    pub fn shared_bytes(&self) -> Option<Arc<[u8]>> {
        let Self::Owned(Chunk { payload: Payload::Dense(bytes), .. }) = self else { return None };
        Some(bytes.clone())
    }

    /// Copies the chunk if it is borrowed.
    pub fn into_owned(self) -> Chunk {
        match self {
            Self::Borrowed(chunk) => chunk.into(),
            Self::Owned(chunk) => chunk,
        }
    }
}

impl Chunk {
    /// Borrows the chunk.
    #[inline]
    pub fn as_ref(&self) -> ChunkRef<'_> {
        let encoded = match &self.payload {
            Payload::Dense(bytes) => Encoded::Dense(bytes),
            Payload::Sparse(positions) => Encoded::Sparse(positions),
            Payload::Runs(runs) => Encoded::Runs(runs),
        };
        ChunkRef { count: self.count, encoded }
    }

    /// How many bits are set.
    #[inline]
    pub fn count(&self) -> u32 {
        self.count
    }

    /// An estimate of the heap held. It goes by lengths, not capacities, so a clone has the same.
    pub fn heap_bytes(&self) -> usize {
        match &self.payload {
            Payload::Dense(bytes) => bytes.len() + 32,
            Payload::Sparse(list) if list.len() > list.inline_size() => list.len() * 3 + 16,
            Payload::Runs(runs) if runs.len() > runs.inline_size() => runs.len() * 6 + 16,
            _ => 0,
        }
    }
}

impl From<ChunkRef<'_>> for Chunk {
    fn from(chunk: ChunkRef<'_>) -> Self {
        let payload = match chunk.encoded {
            Encoded::Dense(bytes) => Payload::Dense(bytes.into()),
            Encoded::Sparse(positions) => Payload::Sparse(SmallVec::from_slice(positions)),
            Encoded::Runs(runs) => Payload::Runs(SmallVec::from_slice(runs)),
        };
        Self { count: chunk.count, payload }
    }
}

/// The byte that holds a position, and the position's bit in it.
#[inline]
fn locate(position: u16) -> (usize, u8) {
    (usize::from(position >> 3), 0x80 >> (position & 7))
}

/// How many of the ascending `list` are below `position`.
///
/// It looks first where an even spread would put the position. That costs one cache miss where
/// halving costs several, and any other spread only falls back to halving.
#[inline]
fn count_below(list: &[U16], position: u16) -> usize {
    const WINDOW: usize = 32;
    let is_below = |p: &U16| p.get() < position;
    let Some(last_start) = list.len().checked_sub(WINDOW) else {
        return list.iter().filter(|p| is_below(p)).count();
    };
    let guess = (usize::from(position) * list.len()) >> 16;
    let start = guess.saturating_sub(WINDOW / 2).min(last_start);
    let below: u16 = list[start..start + WINDOW].iter().map(|p| u16::from(is_below(p))).sum();
    match usize::from(below) {
        0 => list[..start].partition_point(is_below),
        WINDOW => start + WINDOW + list[start + WINDOW..].partition_point(is_below),
        below => start + below,
    }
}
