//! A value as parts: runs of its chunks, each a stretch of one object.

use std::ops::Range;
use std::sync::Arc;

use super::object::Hash;
use crate::bitmap::{Bitmap, Chunk, MAX_CHUNK_INDEX, Patch, Patches};
use crate::disk::codec::{Decoded, Input, ensure, put_number};
use crate::disk::{InlineWriter, Role, read_inline};
use crate::{Error, Result};

/// A query holds one part of each of its inputs, so a year of days must fit in memory.
pub const PART_BYTES: usize = 256 << 10;
/// No part, and no object of parts, is larger. Tiny chunks take many times their size in memory.
pub const MAX_PARTS_BYTES: usize = 2 * PART_BYTES;
/// About what a chunk takes in memory beside its payload.
pub const CHUNK_OVERHEAD_BYTES: usize = 96;

/// Which chunks a part has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    pub first: u64,
    pub last: u64,
    /// Of set bits.
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    pub hash: Hash,
    /// Within the object's content.
    pub bytes: Range<usize>,
    /// Without the `cleared` bits.
    pub span: Span,
    /// The ascending offsets of bits that the object has, and an erasure has taken from the value.
    pub cleared: Arc<[u64]>,
}

/// In a locator, it stands in the place of a hash before the last part's cleared offsets.
const CLEARED: Hash = Hash([0; 32]);

impl Part {
    pub fn new(hash: Hash, bytes: Range<usize>, span: Span) -> Self {
        Self { hash, bytes, span, cleared: Arc::default() }
    }

    /// Appends it to a locator.
    pub fn put(&self, out: &mut Vec<u8>) {
        let Span { first, last, count } = self.span;
        out.extend(self.hash.0);
        for number in [self.bytes.start as u64, self.bytes.len() as u64, first, last - first, count]
        {
            put_number(out, number);
        }
        if !self.cleared.is_empty() {
            out.extend(CLEARED.0);
            put_number(out, self.cleared.len() as u64);
            let mut last = 0;
            self.cleared
                .iter()
                .for_each(|&at| put_number(out, at - std::mem::replace(&mut last, at)));
        }
    }

    /// The parts that a locator lists.
    pub fn list(locator: &[u8]) -> Decoded<Vec<Self>> {
        let (mut input, mut parts) = (Input(locator), Vec::<Self>::new());
        while !input.0.is_empty() {
            let hash = Hash::read(&mut input)?;
            if let Some(part) = parts.last_mut().filter(|_| hash == CLEARED) {
                let (count, mut last) = (input.counter()?, 0_u64);
                let next = |_| {
                    last = last.checked_add(input.number()?).ok_or("an offset is out of range")?;
                    Ok(last)
                };
                part.cleared = (0..count).map(next).collect::<Decoded<Vec<_>>>()?.into();
                continue;
            }
            let (start, len) = (input.counter()?, input.counter()?);
            let (first, more, count) = (input.counter()?, input.counter()?, input.counter()?);
            let (end, last) = (start + len, first + more);
            let follows = parts.last().is_none_or(|before| before.span.last < first);
            let fits = end <= MAX_PARTS_BYTES as u64 && last <= MAX_CHUNK_INDEX;
            ensure(follows && fits, "a value's parts are out of order or out of range")?;
            parts.push(Self::new(hash, start as usize..end as usize, Span { first, last, count }));
        }
        Ok(parts)
    }

    /// Its chunks, given its object's content.
    pub fn decode(&self, content: &[u8]) -> Decoded<Patches> {
        let bytes = content.get(self.bytes.clone()).ok_or("a part lies outside its object")?;
        let (mut chunks, mut span) = decode_chunks(bytes)?;
        if !self.cleared.is_empty() {
            (chunks, span) = without(&chunks, &self.cleared);
        }
        ensure(span == Some(self.span), "a part does not hold the chunks that it should")?;
        Ok(chunks)
    }
}

/// Whole chunks without the bits at these ascending offsets, and what is left of their span.
pub fn without(chunks: &Patches, offsets: &[u64]) -> (Patches, Option<Span>) {
    let (mut left, mut span) = (Patches::default(), None);
    chunks.for_each(|index, patch| {
        let [from, to] = [index, index + 1].map(|it| offsets.partition_point(|at| at >> 16 < it));
        let mut positions: Vec<_> = offsets[from..to].iter().map(|at| *at as u16).collect();
        positions.dedup();
        let mut chunk = Chunk::from(patch.set);
        chunk.remove(Chunk::from_positions(positions).as_ref());
        if chunk.count() > 0 {
            extend(&mut span, index, chunk.count());
            left.push(index, Patch::replace(chunk));
        }
    });
    (left, span)
}

/// Reads what [`split`] gave.
pub fn decode_chunks(bytes: &[u8]) -> Decoded<(Patches, Option<Span>)> {
    ensure(bytes.len() <= MAX_PARTS_BYTES, "a part is too large")?;
    let mut input = Input(bytes);
    let (chunks, mut span, mut are_whole) = (read_inline(&mut input)?, None, true);
    input.finish()?;
    chunks.for_each(|index, patch| {
        are_whole &= patch.replaces && patch.set.count > 0;
        extend(&mut span, index, patch.set.count);
    });
    ensure(are_whole, "a part holds a piece that is no whole chunk").map(|()| (chunks, span))
}

/// Gives `sink` each part's bytes, and whether it is the only one. The same bits always give the
/// same bytes, however the database holds them.
pub fn split(
    value: &Bitmap,
    mut sink: impl FnMut(Vec<u8>, Span, bool) -> Result<()>,
) -> Result<()> {
    let (mut chunks, mut is_first) = (value.chunk_counts(0, MAX_CHUNK_INDEX).peekable(), true);
    while chunks.peek().is_some() {
        let (mut bytes, mut span, mut weight) = (Vec::new(), None, 0);
        let mut pieces = InlineWriter::new(&mut bytes);
        while weight < PART_BYTES
            && let Some((index, _)) = chunks.next().transpose()?
        {
            let Some(chunk) = value.chunk(index)? else { continue };
            let chunk = chunk.as_ref().smallest();
            pieces.push(index, Role::Replace, chunk.as_ref());
            extend(&mut span, index, chunk.as_ref().count);
            weight += chunk.as_ref().payload().len() + CHUNK_OVERHEAD_BYTES;
        }
        pieces.finish();
        let is_only = std::mem::take(&mut is_first) && chunks.peek().is_none();
        span.map_or(Ok(()), |span| sink(bytes, span, is_only))?;
    }
    Ok(())
}

fn extend(span: &mut Option<Span>, index: u64, count: u32) {
    let span = span.get_or_insert(Span { first: index, last: index, count: 0 });
    (span.last, span.count) = (index, span.count + u64::from(count));
}

/// Those that a stub points to.
pub fn parts_of(locator: &[u8]) -> Result<Vec<Part>> {
    Part::list(locator).map_err(|check| Error::damaged("the stub of a key".as_ref(), 0, check))
}
