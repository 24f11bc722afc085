//! Set expressions over values, evaluated one chunk position at a time across all of their inputs.
//!
//! Only positions where some input has a chunk are visited, and a result is built a chunk at a time.

mod cancel;
mod cohort;
mod cursor;
mod daily;
mod frontier;
mod grid;
mod many;
mod node;
mod offsets;
mod operand;
mod pool;
mod scope;
mod sliced;
mod spread;
mod stats;
mod streak;
mod tally;
#[cfg(test)]
mod tests;
mod walking;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub use cancel::{Cancel, check_cancel};
pub use cohort::{Cohorts, cohort_counts};
pub use daily::{
    Day, FunnelRules, Spans, follow_counts, frequency_counts, funnel_counts, lifecycle_counts,
    period_counts, span_counts, window_counts,
};
pub use grid::{MAX_TABLE_COUNTS, Shape};
pub use node::Node;
pub use offsets::{Offsets, OwnedOffsets};
pub use pool::{beside, cores};
pub use scope::{Groups, Mask, Scope};
pub use sliced::{MAX_CODES, SIGN, Sliced, code_counts, signed};
pub use stats::{Summary, sum, summaries};

use crate::Result;
use crate::bitmap::{Bitmap, Chunk, MAX_CHUNK_INDEX, Walk};
use cursor::Cursor;
use operand::Operand;
use spread::{Positions, Worker};
use walking::Walking;

const END: u64 = Walk::END;

/// About how much of a result [`for_each_chunk`] holds before it hands it over.
const ROUND_BYTES: usize = if cfg!(test) { 1 << 14 } else { 1 << 21 };

/// The number of bits in the result, which is never built. Uses at most `threads` threads.
pub fn count(node: &Node, inputs: &[Bitmap], threads: usize) -> Result<u64> {
    check_cancel()?;
    if let Some(count) = node.stored_count(inputs) {
        return Ok(count);
    }
    node.check_spans()?;
    let mut walking = Walking::new(inputs);
    let new = || Counter { cursor: Cursor::new(node, inputs, MAX_CHUNK_INDEX), count: 0 };
    let mut workers = walking.workers(threads, spread::data_bytes(inputs), new);
    Positions::default().visit(&mut workers)?;
    Ok(workers.iter().map(|worker| worker.count).sum())
}

/// Each thread's state, once `visit` has had the result's chunks between them. It reads `beside` too.
fn visit_chunks<S: Send>(
    (node, inputs): (&Node, &[Bitmap]),
    beside: &Sliced,
    threads: usize,
    new: impl Fn() -> S,
    visit: impl Fn(&mut S, u64, Operand<'_>) -> Result<()> + Sync,
) -> Result<Vec<S>> {
    node.check_spans()?;
    let values = || inputs.iter().chain(beside.values());
    let mut walking = Walking::new(values());
    let new = || Visitor {
        cursor: Cursor::new(node, inputs, MAX_CHUNK_INDEX),
        state: new(),
        visit: &visit,
    };
    let mut workers = walking.workers(threads, spread::data_bytes(values()), new);
    Positions::default().visit(&mut workers)?;
    Ok(workers.into_iter().map(|worker| worker.state).collect())
}

/// Gives `sink` the result's chunks that have bits set, in order, each in its smallest encoding.
pub fn for_each_chunk(
    node: &Node,
    inputs: &[Bitmap],
    threads: usize,
    sink: &mut dyn FnMut(u64, Chunk) -> Result<()>,
) -> Result<()> {
    node.check_spans()?;
    let mut walking = Walking::new(inputs);
    let held_bytes = &AtomicUsize::new(0);
    let cursor = || Cursor::new(node, inputs, MAX_CHUNK_INDEX);
    let new = || Builder { cursor: cursor(), chunks: Vec::new(), held_bytes };
    let mut workers = walking.workers(threads, spread::data_bytes(inputs), new);
    let positions = Positions::default();
    while !positions.are_done() {
        positions.visit(&mut workers)?;
        let mut chunks: Vec<_> = workers.iter_mut().flat_map(|w| w.chunks.drain(..)).collect();
        chunks.sort_by_key(|(index, _)| *index);
        chunks.into_iter().try_for_each(|(index, chunk)| sink(index, chunk))?;
        held_bytes.store(0, Relaxed);
    }
    Ok(())
}

/// Chunk `index` of the result in its smallest encoding, unless it has no bits set.
pub fn chunk_at(node: &Node, inputs: &[Bitmap], index: u64) -> Result<Option<Chunk>> {
    let _walking = Walking::new(inputs);
    let mut cursor = Cursor::new(node, inputs, index);
    if cursor.seek(index)? != index {
        return Ok(None);
    }
    Ok(cursor.evaluate(index)?.into_chunk())
}

struct Counter<'a> {
    cursor: Cursor<'a>,
    count: u64,
}

impl Worker for Counter<'_> {
    fn seek(&mut self, from: u64) -> Result<u64> {
        self.cursor.seek(from)
    }

    fn visit(&mut self, index: u64) -> Result<()> {
        self.count += self.cursor.count(index)?;
        Ok(())
    }
}

struct Builder<'a> {
    cursor: Cursor<'a>,
    chunks: Vec<(u64, Chunk)>,
    /// What all the builders hold between them.
    held_bytes: &'a AtomicUsize,
}

impl Worker for Builder<'_> {
    fn seek(&mut self, from: u64) -> Result<u64> {
        self.cursor.seek(from)
    }

    fn visit(&mut self, index: u64) -> Result<()> {
        if let Some(chunk) = self.cursor.evaluate(index)?.into_chunk() {
            self.held_bytes.fetch_add(size_of::<(u64, Chunk)>() + chunk.heap_bytes(), Relaxed);
            self.chunks.push((index, chunk));
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.held_bytes.load(Relaxed) >= ROUND_BYTES
    }
}

struct Visitor<'a, S, F> {
    cursor: Cursor<'a>,
    state: S,
    visit: &'a F,
}

impl<S: Send, F: Fn(&mut S, u64, Operand<'_>) -> Result<()> + Sync> Worker for Visitor<'_, S, F> {
    fn seek(&mut self, from: u64) -> Result<u64> {
        self.cursor.seek(from)
    }

    fn visit(&mut self, index: u64) -> Result<()> {
        (self.visit)(&mut self.state, index, self.cursor.evaluate(index)?)
    }
}
