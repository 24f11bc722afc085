//! Set operations at one chunk position.

use std::mem;
use std::ops::{Deref, RangeInclusive};
use std::sync::Arc;

use smallvec::SmallVec;
use zerocopy::little_endian::U16;

use crate::Result;
use crate::bitmap::{Bitmap, CHUNK_BYTES, Chunk, ChunkCow, ChunkRef, Encoded, clip};
use crate::kernel::{self, Op};

/// How many dense chunks one pass reads: enough to keep memory busy, and few enough for the
/// CPU's prefetcher to follow.
const PASS_SOURCES: usize = 10;
/// Up to this many positions are searched for in a list; for more, the list is made dense.
const MAX_SEARCHES: usize = 8;
const FULL_COUNT: u32 = CHUNK_BYTES as u32 * 8;

/// A dense chunk to work in, aligned so that no vector straddles two cache lines.
#[repr(align(64))]
pub struct Scratch(pub [u8; CHUNK_BYTES]);

impl Scratch {
    pub fn zeroed() -> Box<Self> {
        Box::new(Self([0; CHUNK_BYTES]))
    }
}

/// A chunk as Redis's bytes. There may be fewer than [`CHUNK_BYTES`]; the rest are zero.
pub enum Dense<'a> {
    Stored(&'a [u8]),
    /// From an archived value, whose cache may drop it.
    Shared(Arc<[u8]>),
    Scratch(Box<Scratch>),
}

impl Dense<'_> {
    /// The whole chunk, to change.
    pub fn into_scratch(self) -> Box<Scratch> {
        match self {
            Self::Scratch(scratch) => scratch,
            other => {
                let mut scratch = Scratch::zeroed();
                kernel::active().combine(Op::Or, &mut scratch.0, &[&other]);
                scratch
            }
        }
    }
}

impl<'a> From<ChunkCow<'a>> for Dense<'a> {
    #[inline]
    fn from(chunk: ChunkCow<'a>) -> Self {
        if let ChunkCow::Borrowed(ChunkRef { encoded: Encoded::Dense(bytes), .. }) = chunk {
            return Self::Stored(bytes);
        }
        if let Some(bytes) = chunk.shared_bytes() {
            return Self::Shared(bytes);
        }
        let mut scratch = Scratch::zeroed();
        chunk.as_ref().set_in_whole(&mut scratch.0);
        Self::Scratch(scratch)
    }
}

impl Deref for Dense<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Stored(bytes) => bytes,
            Self::Shared(bytes) => bytes,
            Self::Scratch(scratch) => &scratch.0,
        }
    }
}

/// What an expression comes to at one chunk position.
pub enum Operand<'a> {
    /// Finished, so its count is known.
    Chunk(ChunkCow<'a>),
    Pending(Pending<'a>),
}

/// `first op rest...`, put off so that one pass can take many sources, or count without storing.
pub struct Pending<'a> {
    op: Op,
    first: Dense<'a>,
    rest: SmallVec<[&'a [u8]; PASS_SOURCES]>,
}

impl<'a> Pending<'a> {
    pub fn new(op: Op, first: Dense<'a>) -> Self {
        Self { op, first, rest: SmallVec::new() }
    }

    fn sources(&self) -> SmallVec<[&[u8]; PASS_SOURCES + 1]> {
        [&*self.first].into_iter().chain(self.rest.iter().copied()).collect()
    }

    /// Does what was put off, and lends the result.
    #[inline]
    fn settle(&mut self) -> &mut [u8; CHUNK_BYTES] {
        if !(matches!(self.first, Dense::Scratch(_)) && self.rest.is_empty()) {
            self.combine();
        }
        let Dense::Scratch(scratch) = &mut self.first else { unreachable!("it was just made") };
        &mut scratch.0
    }

    fn combine(&mut self) {
        match &mut self.first {
            Dense::Scratch(scratch) => kernel::active().apply(self.op, &mut scratch.0, &self.rest),
            Dense::Stored(_) | Dense::Shared(_) => {
                let mut scratch = Scratch::zeroed();
                kernel::active().combine(self.op, &mut scratch.0, &self.sources());
                self.first = Dense::Scratch(scratch);
            }
        }
        self.rest.clear();
    }

    pub fn push(&mut self, other: Operand<'a>) {
        match other {
            Operand::Chunk(chunk) => self.push_chunk(chunk),
            Operand::Pending(_) => self.push_dense(other.into_dense()),
        }
    }

    #[inline]
    pub fn push_chunk(&mut self, chunk: ChunkCow<'a>) {
        match self.op {
            Op::Or if !is_dense(&chunk) => chunk.as_ref().set_in_whole(self.settle()),
            Op::AndNot if !is_dense(&chunk) => chunk.as_ref().clear_in(self.settle()),
            _ => self.push_dense(chunk.into()),
        }
    }

    fn push_dense(&mut self, other: Dense<'a>) {
        match other {
            Dense::Stored(bytes) => {
                if self.rest.len() == PASS_SOURCES {
                    self.settle();
                }
                self.rest.push(bytes);
            }
            other => kernel::active().apply(self.op, self.settle(), &[&other]),
        }
    }
}

impl From<Box<Scratch>> for Operand<'_> {
    fn from(scratch: Box<Scratch>) -> Self {
        Self::Pending(Pending::new(Op::Or, Dense::Scratch(scratch)))
    }
}

impl<'a> Operand<'a> {
    const EMPTY: Self = Self::Chunk(ChunkCow::Borrowed(ChunkRef::EMPTY));

    /// Chunk `index` of a value.
    #[inline]
    pub fn read(value: &'a Bitmap, index: u64) -> Result<Self> {
        Ok(value.chunk(index)?.map_or(Self::EMPTY, Self::Chunk))
    }

    /// Whether it is empty, as far as can be told without reading bits.
    pub fn is_known_empty(&self) -> bool {
        matches!(self, Self::Chunk(chunk) if chunk.as_ref().count == 0)
    }

    pub fn count(&self) -> u64 {
        match self {
            Self::Chunk(chunk) => chunk.as_ref().count.into(),
            Self::Pending(pending) => {
                kernel::active().count_combined(pending.op, &pending.sources())
            }
        }
    }

    /// Every bit of chunk `index` that is in `bits`, which must reach it.
    pub fn span(bits: &RangeInclusive<u64>, index: u64) -> Self {
        let (first, last) = clip(index, *bits.start(), *bits.end());
        Self::Chunk(ChunkCow::Owned(Chunk::from_run(first, last)))
    }

    /// The set positions, ascending.
    pub fn positions(self) -> impl DoubleEndedIterator<Item = u16> + use<> {
        let positions = match self {
            Self::Chunk(chunk) => chunk.as_ref().positions(),
            Self::Pending(mut pending) => {
                let bytes = pending.settle();
                let count = kernel::active().count(bytes) as u32;
                ChunkRef { count, encoded: Encoded::Dense(bytes) }.positions()
            }
        };
        positions.into_iter().map(U16::get)
    }

    /// The smallest encoding, unless no bits are set.
    pub fn into_chunk(self) -> Option<Chunk> {
        let chunk = match self {
            Self::Chunk(chunk) => chunk.as_ref().smallest().into_owned(),
            Self::Pending(mut pending) => Chunk::from_dense(pending.settle()),
        };
        (chunk.count() > 0).then_some(chunk)
    }

    #[inline]
    pub fn into_dense(self) -> Dense<'a> {
        match self {
            Self::Chunk(chunk) => chunk.into(),
            Self::Pending(mut pending) => {
                pending.settle();
                pending.first
            }
        }
    }

    /// Makes this `self op other`.
    pub fn apply(&mut self, op: Op, mut other: Self) {
        if op == Op::And && other.list_len() < self.list_len() {
            mem::swap(self, &mut other);
        }
        if let (Op::And | Op::AndNot, Some(list)) = (op, self.list()) {
            *self = Self::Chunk(ChunkCow::Owned(filter(list, other, op == Op::And)));
            return;
        }
        match self {
            Self::Chunk(chunk) if op == Op::AndNot && chunk.as_ref().count == FULL_COUNT => {
                let mut complement = Pending::new(op, other.into_dense());
                kernel::active().not(complement.settle());
                *self = Self::Pending(complement);
            }
            Self::Pending(pending) if pending.op == op => pending.push(other),
            _ => {
                let mut pending = Pending::new(op, mem::replace(self, Self::EMPTY).into_dense());
                pending.push(other);
                *self = Self::Pending(pending);
            }
        }
    }

    /// The positions, if this is a sparse chunk.
    pub fn list(&self) -> Option<&[U16]> {
        let Self::Chunk(chunk) = self else { return None };
        let Encoded::Sparse(list) = chunk.as_ref().encoded else { return None };
        Some(list)
    }

    fn list_len(&self) -> usize {
        self.list().map_or(usize::MAX, <[U16]>::len)
    }
}

/// `operands[0] op operands[1] ...`, for an `op` that makes dense results.
pub fn fold<'a>(
    op: Op,
    mut operands: impl Iterator<Item = Result<Operand<'a>>>,
) -> Result<Operand<'a>> {
    let first = operands.next().unwrap_or(Ok(Operand::EMPTY))?;
    let Some(second) = operands.next() else { return Ok(first) };
    let mut pending = Pending::new(op, first.into_dense());
    pending.push(second?);
    for operand in operands {
        pending.push(operand?);
    }
    Ok(Operand::Pending(pending))
}

/// The bits that exactly one operand has.
pub fn exactly_one<'a>(operands: impl Iterator<Item = Result<Operand<'a>>>) -> Result<Operand<'a>> {
    let kernels = kernel::active();
    let [mut seen, mut repeated, mut both] = [(); 3].map(|()| Scratch::zeroed());
    for operand in operands {
        let bytes = operand?.into_dense();
        kernels.combine(Op::And, &mut both.0, &[&seen.0, &bytes]);
        kernels.apply(Op::Or, &mut repeated.0, &[&both.0]);
        kernels.apply(Op::Or, &mut seen.0, &[&bytes]);
    }
    kernels.apply(Op::AndNot, &mut seen.0, &[&repeated.0]);
    Ok(seen.into())
}

/// The bits for which `keep` accepts the number of operands that have them. For operands with few bits.
pub fn merge_lists<'a>(
    operands: impl Iterator<Item = Result<Operand<'a>>>,
    keep: impl Fn(usize) -> bool,
) -> Result<Operand<'a>> {
    let mut all = SmallVec::<[u16; 32]>::new();
    for operand in operands {
        all.extend(operand?.positions());
    }
    all.sort_unstable();
    let kept = all.chunk_by(|a, b| a == b).filter(|same| keep(same.len())).map(|same| same[0]);
    Ok(Operand::Chunk(ChunkCow::Owned(Chunk::from_positions(kept))))
}

/// The positions of `list` whose bit in `other` is `wanted`.
fn filter(list: &[U16], other: Operand<'_>, wanted: bool) -> Chunk {
    let kept = |other: ChunkRef<'_>| {
        let positions = list.iter().map(|position| position.get());
        Chunk::from_positions(positions.filter(|&position| other.contains(position) == wanted))
    };
    match other {
        Operand::Chunk(chunk) if list.len() <= MAX_SEARCHES => kept(chunk.as_ref()),
        // `contains` does not look at the count.
        _ => kept(ChunkRef { count: 0, encoded: Encoded::Dense(&other.into_dense()) }),
    }
}

fn is_dense(chunk: &ChunkCow<'_>) -> bool {
    matches!(chunk.as_ref().encoded, Encoded::Dense(_))
}
