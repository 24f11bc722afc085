//! The rows of delimited text.

use super::ImportOptions;
use super::columns::{Likeness, likeness};
use super::rows::{Cell, Fault, ID, Reader, Row, TIME};
use super::zones::Zones;
use crate::Result;
use crate::exchange::delimited::{Fields, OPEN_QUOTE, OpenQuote, Quoting, Separator};
use crate::exchange::input::Input;

pub struct Csv {
    pub separator: Separator,
    /// How many fields a row has.
    pub width: usize,
    /// Where each of the options' columns is among them.
    pub indexes: Vec<usize>,
    /// A warning about the lines above the header, for when the rows are read.
    pub doubt: Option<String>,
}

const QUOTES_ARE_TEXT: &str = "if quotes are plain text in this file, give `Quoting::None`";

impl<F: FnMut(Row<'_>, &ImportOptions) -> Result<bool, Fault>> Reader<'_, F> {
    pub fn csv(&mut self, mut input: Input<'_>, layout: Csv) -> Result<()> {
        let (Csv { separator, width, indexes, doubt }, options) = (&layout, self.options);
        if let Some(doubt) = doubt {
            tracing::warn!("{doubt}");
        }
        let (mut fields, first_line) =
            (Fields::of(separator, options.quoting.unwrap_or(Quoting::Doubled)), input.next_line());
        while !input.is_finished()? {
            let extent = match input.peek(|text, is_last| fields.split(text, is_last))? {
                Some(Ok(extent)) => extent,
                Some(Err(OpenQuote)) => {
                    let cause = format!(
                        "{OPEN_QUOTE}; {QUOTES_ARE_TEXT}{}",
                        self.backslash_hint(input.unread())
                    );
                    return Err(input.error(input.next_line(), cause));
                }
                None => return Err(input.too_long()),
            };
            input.take(extent);
            let (row, place) = (input.row(), || input.name_line(input.line()));
            if extent.lines > 1 && options.quoting.is_none() && self.swallows_rows(row, &layout) {
                let cause = format!(
                    "a quote swallows what look like whole rows; {QUOTES_ARE_TEXT}, and otherwise `Quoting::Doubled`"
                );
                return Err(input.error(input.line(), cause));
            }
            let is_blank = || fields.iter(row).all(|field| field.is_empty());
            if input.line() == first_line && options.has_header && is_rule(&fields, row) {
                continue;
            }
            // With a field too many or too few, any column could hold its neighbour's value.
            if fields.len() != *width {
                if !is_blank() && !is_row_count(row) {
                    let (found, first) =
                        (fields.len(), if options.has_header { "header" } else { "first row" });
                    let cause = format!(
                        "the {first} has {width} fields, but this row has {found}{}",
                        self.backslash_hint(row)
                    );
                    self.refuse(place, Fault::in_row(cause))?;
                }
                continue;
            }
            let cell = |column: usize| fields.get(row, indexes[column]);
            if cell(ID).is_empty() && is_blank() {
                continue;
            }
            // Files that were joined end to end repeat their header.
            let is_header = || {
                options.has_header
                    && options
                        .columns
                        .iter()
                        .enumerate()
                        .all(|(column, name)| likeness(&cell(column), name) > Likeness::None)
            };
            // A user's id and properties may be any text, so there a header is no bad row.
            if options.event_columns() <= TIME && is_header() {
                continue;
            }
            match self.row(|column| Cell::Text(cell(column)), place) {
                Ok(true) => {}
                Ok(false) => break,
                Err(_) if is_header() => {}
                Err(fault) => self.refuse(place, fault)?,
            }
        }
        Ok(())
    }

    /// Whether, with quotes as plain text, it has two rows. One may seem to be in any field's lines.
    #[cold]
    fn swallows_rows(&self, row: &[u8], Csv { separator, width, indexes, .. }: &Csv) -> bool {
        let (mut fields, zones, options) =
            (Fields::of(separator, Quoting::None), Zones::utc(), self.options);
        let time = indexes[..options.event_columns()].get(TIME);
        let lines =
            row.split(|byte| b"\r\n".contains(byte)).enumerate().filter(|&(number, line)| {
                if fields.split(line, true).is_none() || fields.len() < *width {
                    return false;
                }
                let has_id = options.id_format.parse(&fields.get(line, indexes[ID])).is_ok();
                let has_time = time
                    .map(|&at| options.time_format.parse(&fields.get(line, at), &zones).is_ok());
                // A line with too many fields may have separators in quotes, but only a time shows that.
                match fields.len() == *width {
                    true => number == 0 || has_id && has_time != Some(false),
                    false => has_id && has_time == Some(true),
                }
            });
        lines.count() > 1
    }

    fn backslash_hint(&self, text: &[u8]) -> &'static str {
        let line = text.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default();
        let has_escape = line
            .windows(2)
            .any(|pair| matches!(pair, [b'\\', b'"' | b'\n' | b'\r' | b'\t' | b',']));
        if has_escape && self.options.quoting != Some(Quoting::Backslash) {
            "; if backslashes are escapes here, give `Quoting::Backslash`"
        } else {
            ""
        }
    }
}

/// What psql and sqlcmd print under the header.
fn is_rule(fields: &Fields, row: &[u8]) -> bool {
    fields
        .iter(row)
        .all(|field| field.starts_with(b"-") && field.iter().all(|byte| b"-+".contains(byte)))
}

/// What they print after the rows: `(5 rows)`, `(1 row affected)`.
fn is_row_count(row: &[u8]) -> bool {
    let Some(inside) = row.trim_ascii().strip_prefix(b"(") else { return false };
    let digits = inside.iter().take_while(|byte| byte.is_ascii_digit()).count();
    digits > 0
        && matches!(
            &inside[digits..],
            b" row)" | b" rows)" | b" row affected)" | b" rows affected)" | b" row(s) affected)"
        )
}
