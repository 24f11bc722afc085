//! Recording how far an import has covered its series, which all share its end.

use std::collections::BTreeMap;

use jiff::civil::Date;

use crate::exchange::events::Noted;
use crate::series::{Coverage, Series};
use crate::{Db, Result};

/// Series past so many get no record, and end with their last day.
const MAX_SERIES: usize = 1 << 16;
const TRANSACTION_SERIES: usize = 512;

#[derive(Default)]
pub struct Covered {
    /// By [`Series::row`].
    series: BTreeMap<String, Seen>,
    /// For each year, the last day of any series, with that series.
    lasts: BTreeMap<i16, (Date, String)>,
}

struct Seen {
    name: String,
    last: (Date, String),
}

impl Covered {
    pub fn note(&mut self, series: &Series, day: Date, key: &str) -> Result<()> {
        if self.lasts.get(&day.year()).is_none_or(|last| last.0 < day) {
            self.lasts.insert(day.year(), (day, series.spelling()));
        }
        let (row, has_room) = (series.row()?, self.series.len() < MAX_SERIES);
        match self.series.get_mut(&row) {
            Some(seen) if seen.last.0 < day => seen.last = (day, key.into()),
            None if has_room => {
                _ = self
                    .series
                    .insert(row, Seen { name: series.spelling(), last: (day, key.into()) })
            }
            _ => {}
        }
        Ok(())
    }

    /// A few rows that lie years after the rest do not make zeros of all the days between.
    pub fn store(&self, db: &Db, noted: &Noted) -> Result<()> {
        let strays = noted.years.strays();
        let Some((last, furthest)) =
            self.lasts.values().rfind(|last| !strays.contains(&last.0.year()))
        else {
            return Ok(());
        };
        // A row that lies years ahead is more likely of a wrong clock.
        let goes_on = noted.day_after.is_some_and(|after| after.year() - last.year() <= 1);
        let is_partial = noted.has_times_of_day && !goes_on;
        for batch in Vec::from_iter(&self.series).chunks(TRANSACTION_SERIES) {
            db.transaction(|tx| {
                batch.iter().try_for_each(|(row, seen)| {
                    let (name, furthest, witness) =
                        (seen.name.clone(), furthest.clone(), seen.last.1.clone());
                    Coverage { name, last: *last, is_partial, furthest, witness }.add(tx, row)
                })
            })?;
        }
        Ok(())
    }
}
