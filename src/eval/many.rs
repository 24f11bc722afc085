//! Counts over many values that are in hand.

use super::operand::Scratch;
use super::walking::Walking;
use super::{Cohorts, Day, END, Node, Scope, Shape, check_cancel, cohort_counts};
use crate::bitmap::{Bitmap, Walk, all_mapped};
use crate::{Result, kernel};

/// How many chunk positions a union spells out side by side: few enough to stay in the cache.
const WINDOW_CHUNKS: u64 = 32;
/// Where values have fewer bits than this for each position, clearing a window costs more than they do.
const MIN_CHUNK_BITS: u64 = 256;

impl Bitmap {
    /// How many bits are set in any of the values. It runs on this thread.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = bitstrata::Db::open(&dir)?;
    /// use bitstrata::Bitmap;
    ///
    /// db.set_bits("a", [1, 7])?;
    /// db.set_bits("b", [7, 8])?;
    /// let values = [db.get("a")?, db.get("b")?, db.get("a")?].map(Option::unwrap_or_default);
    /// assert_eq!(Bitmap::union_count(&values)?, 3);
    /// assert_eq!(Bitmap::intersection_counts(&values)?, [vec![2, 1, 2], vec![2, 1], vec![2]]);
    /// # Ok::<(), bitstrata::Error>(())
    /// ```
    pub fn union_count(values: &[Self]) -> Result<u64> {
        check_kinds(values)?;
        let bits = values.iter().fold(0, |sum: u64, value| sum.saturating_add(value.count()));
        let len_bytes = values.iter().map(Self::len_bytes).max().unwrap_or(0);
        let chunks = len_bytes.div_ceil(size_of::<Scratch>() as u64);
        if chunks == 0 || bits / chunks < MIN_CHUNK_BITS {
            return super::count(
                &Node::Or((0..values.len()).map(Node::Input).collect()),
                values,
                1,
            );
        }
        let _walking = Walking::new(values);
        let mut window = Vec::from_iter((0..chunks.min(WINDOW_CHUNKS)).map(|_| Scratch::zeroed()));
        let (mut start, mut count) = (0, 0);
        while start != END {
            check_cancel()?;
            let mut next = END;
            for value in values {
                let mut walk = Walk::through_all(value);
                let mut index = walk.seek(start)?;
                while let Some(dense) = window.get_mut((index - start).min(WINDOW_CHUNKS) as usize)
                {
                    walk.set_in(&mut dense.0)?;
                    index = walk.seek(index + 1)?;
                }
                next = next.min(index);
            }
            for dense in &mut window {
                count += kernel::active().count(&dense.0);
                dense.0.fill(0);
            }
            start = next;
        }
        Ok(count)
    }

    /// For each value, how many bits it shares with itself and with each value after it. It runs on
    /// this thread and reads each value once, so it is far quicker than a call for each pair.
    /// There may be up to 4,471 values.
    pub fn intersection_counts(values: &[Self]) -> Result<Vec<Vec<u64>>> {
        check_kinds(values)?;
        let day = |(time, value)| Day { time, series: 0, value };
        let days = Vec::from_iter(values.iter().enumerate().map(day));
        let shape = Shape::new(0..values.len(), values.len(), values.len());
        let counts = cohort_counts(
            &days,
            Cohorts::Active,
            &shape,
            &Scope { mask: None, groups: None, threads: 1 },
        )?;
        Ok(shape.rows_of(&counts[0]).map(Vec::from).collect())
    }
}

fn check_kinds(values: &[Bitmap]) -> Result<()> {
    all_mapped(values.iter().map(|value| ("one of the values", value))).map(drop)
}
