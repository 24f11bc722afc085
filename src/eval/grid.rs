//! The counts of a retention table, while they are added up.

use std::ops::Range;

/// The most counts that a report may have, and that all of its threads have between them.
pub const MAX_TABLE_COUNTS: usize = 10_000_000;

/// Which counts a table has: for each cohort, its size and its count in each later period.
pub struct Shape {
    /// The periods whose cohorts are asked for.
    pub rows: Range<usize>,
    /// How many periods each cohort is followed for.
    pub later: usize,
    /// Where each row starts among the counts, and where the last ends.
    starts: Vec<usize>,
}

impl Shape {
    /// A row stops at the last of `periods`.
    pub fn new(rows: Range<usize>, later: usize, periods: usize) -> Self {
        let mut starts = vec![0];
        for cohort in rows.clone() {
            starts.push(starts[starts.len() - 1] + later.saturating_add(1).min(periods - cohort));
        }
        Self { rows, later: later.min(periods), starts }
    }

    pub fn counts(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    pub fn rows_of<'a>(&'a self, counts: &'a [u64]) -> impl Iterator<Item = &'a [u64]> {
        self.starts.windows(2).map(|ends| &counts[ends[0]..ends[1]])
    }
}

pub struct Grid<'a> {
    pub shape: &'a Shape,
    pub counts: &'a mut [u64],
}

impl Grid<'_> {
    /// The counts of `cohort`, which the table must have, in its own period and each later one.
    #[inline]
    pub fn row(&mut self, cohort: usize) -> &mut [u64] {
        let row = cohort - self.shape.rows.start;
        &mut self.counts[self.shape.starts[row]..self.shape.starts[row + 1]]
    }

    /// Adds to those of `cohort` who are in `period`, if the table has that cell.
    #[inline]
    pub fn add(&mut self, cohort: usize, period: usize, count: u64) {
        let row = cohort.wrapping_sub(self.shape.rows.start);
        if let Some(&[start, end, ..]) = self.shape.starts.get(row..)
            && start + (period - cohort) < end
        {
            self.counts[start + (period - cohort)] += count;
        }
    }
}
