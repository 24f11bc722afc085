//! Retention: how many of each period's cohort are in each of the periods after it.
//!
//! Each chunk position is counted by [`dense`], [`sparse`] or [`runs`], whichever suits it.

mod dense;
mod runs;
mod sparse;

use super::Scope;
use super::daily::{Day, Present, Slice, add_up};
use super::grid::{Grid, Shape};
use crate::Result;

/// Who makes up a period's cohort.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cohorts {
    /// All who are in the period.
    Active,
    /// Those who are in the period and in no earlier one.
    New,
}

/// For each row, its cohort's size and then how many of the cohort are in each later period. A
/// period is the union of its days, which are in order of period.
///
/// Reads each chunk once. Besides a table of counts, a thread holds at most a chunk for each of
/// the later periods and eight more, or a few kilobytes a day where they are sparse.
pub fn cohort_counts(
    days: &[Day<'_>],
    cohorts: Cohorts,
    shape: &Shape,
    scope: &Scope,
) -> Result<Vec<Vec<u64>>> {
    // Who is new depends on every earlier period, shown or not.
    let first = if cohorts == Cohorts::New { 0 } else { shape.rows.start };
    let needed = first..shape.rows.end + shape.later;
    let days: Vec<_> = days.iter().copied().filter(|day| needed.contains(&day.time)).collect();
    add_up(&days, shape.counts(), scope, || {
        // Large, so made when first needed.
        let mut history = None;
        move |slice: &Slice<'_>, counts: &mut [u64]| {
            let table = &mut Grid { shape, counts };
            if slice.is_sparse {
                let history = history.get_or_insert_with(sparse::History::new);
                return history.count(slice.days, cohorts, table);
            }
            if cohorts == Cohorts::Active
                && let Some(chunks) = runs::read(slice.days)?
            {
                runs::count(slice.days, &chunks, table);
                return Ok(());
            }
            dense::count(slice.days, cohorts, table)
        }
    })
}
