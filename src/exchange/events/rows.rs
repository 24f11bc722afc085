//! From a row's cells, in whatever format, to its id, day and properties.

use std::borrow::Cow;
use std::fmt::Display;

use jiff::civil::Date;
use unicode_normalization::UnicodeNormalization;

use super::ImportOptions;
use super::years::Years;
use super::zones::Zones;
use crate::ids::{Id, IdFormat, is_missing, parse_text};
use crate::properties::checked_text;
use crate::{Decimal, Error, ErrorKind, PropertyValue, Result, Series};

/// The places among the options' columns.
pub const ID: usize = 0;
pub const TIME: usize = 1;
const EVENT: usize = 2;
const LISTED_BAD_ROWS: usize = 5;

/// Only tables have types.
pub enum Cell<'a> {
    Text(Cow<'a, [u8]>),
    Whole(u64),
    Day(Date),
    Instant(jiff::Timestamp),
    Local(jiff::civil::DateTime),
}

impl<'a> Cell<'a> {
    #[inline]
    fn into_text(self) -> Cow<'a, [u8]> {
        let text = match self {
            Self::Text(text) => return text,
            Self::Whole(number) => number.to_string(),
            Self::Day(day) => day.to_string(),
            Self::Instant(time) => time.to_string(),
            Self::Local(time) => time.to_string(),
        };
        text.into_bytes().into()
    }
}

/// One row. Its values are those of the options' properties.
pub struct Row<'a> {
    pub id: Id<'a>,
    /// Its day and label, unless the rows are users.
    pub event: Option<(Date, &'a [u8])>,
    pub values: Vec<Option<PropertyValue>>,
}

/// What a row says of a series.
pub struct Event<'a> {
    /// What tells the row's series from the file's others; empty if it has only one.
    pub label: &'a [u8],
    pub day: Date,
    pub id: &'a Id<'a>,
}

/// What is wrong with a row.
pub struct Fault {
    pub(super) column: Option<usize>,
    cause: String,
}

impl Fault {
    pub(super) fn in_row(cause: String) -> Self {
        Self { column: None, cause }
    }

    pub(super) fn in_column(column: usize, cause: impl Display) -> Self {
        Self { column: Some(column), cause: cause.to_string() }
    }
}

/// What reading has shown, beside the rows that it took.
#[derive(Default)]
pub struct Noted {
    pub without_id: u64,
    pub outside: u64,
    /// The first day with a row, after those that were asked for.
    pub day_after: Option<Date>,
    pub bad: u64,
    pub first_bad: Vec<String>,
    pub has_times_of_day: bool,
    pub has_local_times: bool,
    pub years: Years,
}

impl ImportOptions {
    /// The series of an [`Event`], if it can hold the day, and its name if that came from the row.
    pub(in crate::exchange) fn series_of(
        &self,
        event: &Event<'_>,
    ) -> Result<(Series, Option<String>), Fault> {
        let mut found = (self.series.clone(), None);
        if self.event_columns() > EVENT {
            let name = parse_text(event.label).map_err(|cause| Fault::in_column(EVENT, cause))?;
            let name: String = name.trim().nfc().collect();
            let series = self.series.renamed(&name);
            found = (series.map_err(|cause| Fault::in_column(EVENT, cause))?, Some(name));
        }
        check_day(&found.0, event.day)?;
        Ok(found)
    }
}

/// Refuses a day that the series cannot hold.
pub fn check_day(series: &Series, day: Date) -> Result<(), Fault> {
    series.key(day).map(drop).map_err(|cause| Fault::in_column(TIME, cause))
}

pub(super) struct Reader<'a, F> {
    pub options: &'a ImportOptions,
    noted: &'a mut Noted,
    zones: Zones,
    take: F,
}

impl<'a, F: FnMut(Row<'_>, &ImportOptions) -> Result<bool, Fault>> Reader<'a, F> {
    pub fn new(options: &'a ImportOptions, noted: &'a mut Noted, take: F) -> Self {
        Self {
            options,
            noted,
            zones: Zones::new(options.series.time_zone().clone(), options.source_zone.clone()),
            take,
        }
    }

    pub fn finish(self) {
        self.noted.has_times_of_day |= self.zones.has_times_of_day.get();
        self.noted.has_local_times |= self.zones.has_local_times.get();
    }

    /// Returns whether to go on. `place` names the file and the row.
    #[inline]
    pub fn row<'c>(
        &mut self,
        cell: impl Fn(usize) -> Cell<'c>,
        place: impl Fn() -> String,
    ) -> Result<bool, Fault> {
        let ImportOptions { id_format, properties, encoding, .. } = self.options;
        let (first_property, text) =
            (self.options.event_columns(), |column| cell(column).into_text());
        if let Some(encoding) = encoding
            && let Some(column) = (0..self.options.columns.len())
                .find(|&it| memchr::memmem::find(&text(it), "\u{fffd}".as_bytes()).is_some())
        {
            return Err(Fault::in_column(column, format!("it is not text in {}", encoding.name())));
        }
        let spelled;
        let id = match (cell(ID), id_format) {
            (Cell::Whole(id), IdFormat::Number) => Some(Id::Plain(id)),
            (cell, _) => {
                spelled = cell.into_text();
                id_format.parse(&spelled).map_err(|cause| Fault::in_column(ID, cause))?
            }
        };
        let Some(id) = id else {
            self.noted.without_id += 1;
            return Ok(true);
        };
        let day = (first_property > TIME).then(|| self.day(cell(TIME))).transpose()?;
        if day.is_some_and(|day| !self.options.days.contains(&day)) {
            self.noted.outside += 1;
            let after = day.filter(|day| day > self.options.days.end());
            self.noted.day_after = self.noted.day_after.into_iter().chain(after).min();
            return Ok(true);
        }
        let (label, mut values) =
            (if first_property > EVENT { text(EVENT) } else { Cow::default() }, Vec::new());
        for (column, (_, decimals)) in (first_property..).zip(properties) {
            values.push(
                value_of(&text(column), *decimals)
                    .map_err(|cause| Fault::in_column(column, cause))?,
            );
        }
        let goes_on =
            (self.take)(Row { id, event: day.map(|day| (day, &*label)), values }, self.options)?;
        if let Some(day) = day {
            self.noted.years.add(day.year(), || format!("{}: {day}", place()));
        }
        Ok(goes_on)
    }

    #[inline]
    fn day(&self, cell: Cell<'_>) -> Result<Date, Fault> {
        let day = match cell {
            Cell::Day(day) => Ok(day),
            Cell::Instant(time) => Ok(self.zones.instant(time)),
            Cell::Local(time) => {
                self.zones.local(time).ok_or_else(|| format!("{time} is out of range"))
            }
            other => self.options.time_format.parse(&other.into_text(), &self.zones),
        };
        day.map_err(|cause| Fault::in_column(TIME, cause))
    }

    #[cold]
    pub fn refuse(
        &mut self,
        place: impl Fn() -> String,
        Fault { column, cause }: Fault,
    ) -> Result<()> {
        let message = || {
            let column =
                column.map(|column| format!(", column {:?}", self.options.columns[column]));
            let cure = if cause.ends_with("as UTF-8") {
                ", or give `ImportOptions::encoding`"
            } else {
                ""
            };
            format!("{}{}: {cause}{cure}", place(), column.unwrap_or_default())
        };
        if !self.options.skip_bad_rows {
            return Err(Error::of(ErrorKind::BadData, message()));
        }
        self.noted.bad += 1;
        if self.noted.first_bad.len() < LISTED_BAD_ROWS {
            self.noted.first_bad.push(message());
        }
        Ok(())
    }
}

/// `NA` and `None` may well be text, such as a country or a plan.
fn value_of(cell: &[u8], decimals: Option<u8>) -> Result<Option<PropertyValue>, String> {
    let value = match (parse_text(cell)?.trim(), decimals) {
        ("" | "\\N", _) => return Ok(None),
        (text, Some(_)) if is_missing(text.as_bytes()) => return Ok(None),
        (text, Some(decimals)) => {
            text.parse().and_then(|number: Decimal| number.with_decimals(decimals)).map(Into::into)
        }
        (text, None) => checked_text(text).map(Into::into),
    };
    value.map(Some).map_err(|cause| cause.to_string())
}
