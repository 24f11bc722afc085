//! Counts that follow ids from day to day. Each reads a chunk position across all of its days once,
//! and gives a list of counts for each group of its scope.

mod follow;
mod frequency;
mod funnel;
mod lifecycle;
mod segments;
mod slice;
mod spans;
mod stamps;
mod window;

pub use follow::follow_counts;
pub use frequency::frequency_counts;
pub use funnel::{FunnelRules, funnel_counts};
pub use lifecycle::{lifecycle_counts, period_counts};
pub(super) use slice::{Present, Slice, union};
pub use spans::{Spans, span_counts};
pub use window::window_counts;

use super::frontier::Frontier;
use super::spread::{self, Positions, Worker};
use super::walking::{Walking, fetch_together};
use super::{END, MAX_TABLE_COUNTS, Scope, check_cancel};
use crate::bitmap::{Bitmap, CHUNK_BYTES, Walk};
use crate::{Error, ErrorKind, Result};
use segments::Segments;

/// What all threads may hold of their chunk positions, which is at most two chunks a day for each.
const HELD_BYTES: usize = 128 << 20;

/// One daily value.
#[derive(Clone, Copy)]
pub struct Day<'a> {
    /// The number of its day, or of its period.
    pub time: usize,
    /// Which of the report's series it belongs to.
    pub series: usize,
    pub value: &'a Bitmap,
}

/// For each group, the wrapping sums of `len` counts over all chunk positions. Each thread makes its
/// own counter with `new`, which adds one group's share of one position to them.
pub(super) fn add_up<C>(
    days: &[Day<'_>],
    len: usize,
    scope: &Scope,
    new: impl Fn() -> C,
) -> Result<Vec<Vec<u64>>>
where
    C: FnMut(&Slice<'_>, &mut [u64]) -> Result<()> + Send,
{
    let groups = scope.group_count();
    let counts = len.saturating_mul(groups);
    if counts > MAX_TABLE_COUNTS {
        return Err(Error::of(
            ErrorKind::Limit,
            format!(
                "the report would have {counts} counts, over the limit of {MAX_TABLE_COUNTS}; ask for fewer dates, columns or groups"
            ),
        ));
    }
    let values = || days.iter().map(|day| day.value).chain(scope.values());
    let mut walking = Walking::new(values());
    let threads = scope.threads.min(MAX_TABLE_COUNTS / counts.max(1));
    let threads = threads.min((HELD_BYTES / (2 * CHUNK_BYTES * days.len().max(1))).max(2));
    let mut workers =
        walking.workers(threads, spread::data_bytes(values()).saturating_mul(2), || Adder {
            days,
            scope,
            walks: days.iter().map(|day| Walk::new(day.value)).collect(),
            frontier: Frontier::new(days.len()),
            has_archived: days.iter().any(|day| day.value.remote().is_some()),
            segments: Segments::default(),
            counter: new(),
            totals: (0..groups).map(|_| vec![0; len]).collect(),
        });
    Positions::default().visit(&mut workers)?;
    let sums = workers.into_iter().map(|worker| worker.totals).reduce(|mut sums, more| {
        let pairs = sums.iter_mut().flatten().zip(more.into_iter().flatten());
        pairs.for_each(|(sum, more)| *sum = sum.wrapping_add(more));
        sums
    });
    Ok(sums.unwrap_or_default())
}

struct Adder<'a, C> {
    days: &'a [Day<'a>],
    scope: &'a Scope,
    /// One for each day.
    walks: Vec<Walk<'a>>,
    frontier: Frontier,
    has_archived: bool,
    segments: Segments,
    counter: C,
    totals: Vec<Vec<u64>>,
}

impl<C: FnMut(&Slice<'_>, &mut [u64]) -> Result<()> + Send> Worker for Adder<'_, C> {
    fn seek(&mut self, mut from: u64) -> Result<u64> {
        if let Some(mask) = self.scope.mask.as_ref().filter(|mask| !mask.is_complement) {
            let Some((index, _)) = mask.bits.next_chunk(from)? else { return Ok(END) };
            from = index;
        }
        if self.has_archived {
            let moving = self.frontier.moving(from).iter();
            fetch_together(moving.filter_map(|&day| self.days[day].value.remote()), from)?;
        }
        self.frontier.seek(from, |day| {
            if self.days[day].value.remote().is_some() {
                check_cancel()?;
            }
            self.walks[day].seek(from)
        })
    }

    fn visit(&mut self, index: u64) -> Result<()> {
        let stored = |&day: &usize| Present::stored(&self.days[day], &self.walks[day]);
        let present: Vec<_> = self.frontier.present().iter().map(stored).collect();
        let slice = Slice::new(&present, CHUNK_BYTES);
        let mut count =
            |group: usize, slice: &Slice<'_>| (self.counter)(slice, &mut self.totals[group]);
        match self.scope.is_everyone() {
            true => count(0, &slice),
            false => self.segments.for_each(&slice, self.scope, index, &mut count),
        }
    }
}
