//! Retention at one chunk position, by counting what each pair of periods shares.

use std::collections::VecDeque;
use std::ops::Range;
use std::{array, mem};

use smallvec::SmallVec;

use super::{Cohorts, Grid, Present};
use crate::Result;
use crate::eval::daily::union;
use crate::eval::operand::{Dense, Scratch};
use crate::kernel::{self, Op, TILE};

const MAX_WAITING: usize = if cfg!(test) { 8 } else { 480 };

/// The union of one period's days.
struct Period<'a> {
    number: usize,
    bits: Dense<'a>,
    /// Where the period is one day.
    stored_count: Option<u32>,
}

impl<'a> Period<'a> {
    fn read(days: &[Present<'a>]) -> Result<Self> {
        let (bits, stored_count) = match days {
            [day] => (Dense::from(day.chunk()?), Some(day.count)),
            _ => (union(days)?.into_dense(), None),
        };
        Ok(Self { number: days[0].time, bits, stored_count })
    }
}

/// Adds the chunks that `days` have reached to the table.
pub fn count(days: &[Present<'_>], cohorts: Cohorts, table: &mut Grid<'_>) -> Result<()> {
    let mut periods = days.chunk_by(|a, b| a.time == b.time).map(Period::read);
    let seen = (cohorts == Cohorts::New).then(Scratch::zeroed);
    let followed = VecDeque::with_capacity(days.len().min(table.shape.later + TILE));
    let (cells, counts) = (Vec::with_capacity(MAX_WAITING), Vec::with_capacity(MAX_WAITING));
    let mut counter = Counter { table, followed, seen, passed: Vec::new(), cells, counts };
    // Tests go both ways on any CPU.
    let is_tiled =
        if cfg!(test) { days.len().is_multiple_of(2) } else { kernel::active().gains_by_tiles() };
    if is_tiled {
        let mut read = || periods.by_ref().take(TILE).collect::<Result<Vec<_>>>();
        let mut next = read()?;
        while !next.is_empty() {
            let group = mem::replace(&mut next, read()?);
            let upcoming = bits_of(&next);
            let counted = counter.count_together(&group);
            for (period, upcoming) in group.into_iter().zip(upcoming) {
                counter.count_alone(&period, &counted, upcoming);
                counter.follow(period);
            }
        }
    } else {
        let mut next = periods.next().transpose()?;
        while let Some(period) = next {
            next = periods.next().transpose()?;
            counter.count_alone(&period, &(0..0), next.as_ref().map_or(&[], |next| &next.bits));
            counter.follow(period);
        }
    }
    counter.add_waiting();
    Ok(())
}

/// A short group repeats itself.
fn bits_of<'a>(group: &'a [Period<'_>]) -> [&'a [u8]; TILE] {
    array::from_fn(|i| group.get(i).or(group.first()).map_or(&[][..], |period| &period.bits))
}

struct Counter<'a, 't, 'g> {
    table: &'t mut Grid<'g>,
    followed: VecDeque<Period<'a>>,
    /// Stored chunks whose successors have not been asked for yet.
    passed: Vec<&'a [u8]>,
    /// Cohorts and periods, and what each pair shares. They wait to be added to the table together,
    /// since counting pushes the table out of the cache.
    cells: Vec<(usize, usize)>,
    counts: Vec<u64>,
    /// Everyone so far, if cohorts are of the new.
    seen: Option<Box<Scratch>>,
}

impl<'a> Counter<'a, '_, '_> {
    /// Counts the cohorts that are followed through the whole group, and returns their numbers.
    fn count_together(&mut self, group: &[Period<'a>]) -> Range<usize> {
        let stored = |period: &Period<'a>| {
            if let Dense::Stored(bytes) = period.bits { Some(bytes) } else { None }
        };
        self.passed.extend(group.iter().filter_map(stored));
        let [first, .., last] = group else { return 0..0 };
        let numbers = last.number.saturating_sub(self.table.shape.later)..first.number;
        let places = self.places(&numbers);
        let cohorts = || self.followed.range(places.clone());
        let others = Vec::from_iter(cohorts().map(|cohort| &*cohort.bits));
        let mut counts = vec![[0; TILE]; others.len()];
        kernel::active().count_tiles(
            &bits_of(group)[..group.len()],
            &others,
            &self.passed,
            &mut counts,
        );
        self.passed.drain(..others.len().div_ceil(TILE).min(self.passed.len()));
        for (cohort, counts) in cohorts().zip(&counts) {
            let row = self.table.row(cohort.number);
            for (period, &count) in group.iter().zip(counts) {
                row[period.number - cohort.number] += count;
            }
        }
        numbers
    }

    fn count_alone(&mut self, period: &Period<'_>, counted: &Range<usize>, upcoming: &[u8]) {
        let later = self.table.shape.later;
        while self.followed.pop_front_if(|cohort| cohort.number + later < period.number).is_some() {
        }
        let Range { start, end } = self.places(counted);
        let mut others = SmallVec::<[&[u8]; 32]>::new();
        for cohort in self.followed.range(..start).chain(self.followed.range(end..)) {
            others.push(&cohort.bits);
            self.cells.push((cohort.number, period.number));
        }
        let earlier = self.counts.len();
        self.counts.resize(self.cells.len(), 0);
        kernel::active().count_pairs(&period.bits, &others, upcoming, &mut self.counts[earlier..]);
        drop(others);
        if self.cells.len() > MAX_WAITING {
            self.add_waiting();
        }
    }

    fn add_waiting(&mut self) {
        for ((cohort, period), count) in self.cells.drain(..).zip(self.counts.drain(..)) {
            self.table.add(cohort, period, count);
        }
    }

    /// Where the cohorts of these numbers are among those that are followed.
    fn places(&self, numbers: &Range<usize>) -> Range<usize> {
        let place = |number| self.followed.partition_point(|cohort| cohort.number < number);
        place(numbers.start)..place(numbers.end.max(numbers.start))
    }

    fn follow(&mut self, mut period: Period<'a>) {
        let (kernels, rows) = (kernel::active(), &self.table.shape.rows);
        if let Some(seen) = self.seen.as_mut().filter(|_| period.number < rows.end) {
            let mut new = Scratch::zeroed();
            kernels.combine(Op::AndNot, &mut new.0, &[&period.bits, &seen.0]);
            kernels.apply(Op::Or, &mut seen.0, &[&new.0]);
            period = Period { bits: Dense::Scratch(new), stored_count: None, ..period };
        }
        if rows.contains(&period.number) {
            let size = period.stored_count.map_or_else(|| kernels.count(&period.bits), u64::from);
            self.table.add(period.number, period.number, size);
            if size > 0 {
                self.followed.push_back(period);
            }
        }
    }
}
