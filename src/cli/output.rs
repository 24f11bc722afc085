//! Prints rows as a table, CSV or JSON, without holding them all.

use std::io::{self, BufWriter, Write};

use anstream::{AutoStream, ColorChoice};
use unicode_width::UnicodeWidthStr;

use crate::cli::flags::with_flags;
use crate::cli::text::{csv_field, printable};
use crate::cli::{Cell, caller};

/// A table's columns are sized by this many cells. A wider cell after them pushes its row out.
const MEASURED_CELLS: usize = 100_000;
/// One very long key must not pad every row.
const MAX_PADDED_WIDTH: usize = 80;

/// The flags that choose the form of the output.
#[derive(clap::Args)]
pub struct Format {
    /// Print CSV with a header row
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Print a JSON array of objects
    #[arg(long)]
    json: bool,
}

type Row = crate::Result<Vec<Cell>>;

impl Format {
    pub fn is_table(&self) -> bool {
        !self.csv && !self.json && !caller::is_waiting()
    }

    /// Whether to draw bars and shades: for a table on a terminal, unless `NO_COLOR` is set.
    pub fn is_drawn(&self) -> bool {
        self.is_table() && AutoStream::choice(&io::stdout()) != ColorChoice::Never
    }

    /// Prints to standard output. Each row has a cell for each column.
    pub fn print(
        &self,
        columns: &[impl AsRef<str>],
        rows: impl IntoIterator<Item = Row>,
    ) -> anyhow::Result<()> {
        let columns: Vec<_> = columns.iter().map(AsRef::as_ref).collect();
        if caller::is_waiting() {
            return Ok(caller::give_table(&columns, rows)?);
        }
        let (mut out, rows) = (BufWriter::new(io::stdout().lock()), rows.into_iter());
        let written = if self.csv {
            write_csv(&mut out, &columns, rows)
        } else if self.json {
            write_json(&mut out, &columns, rows)
        } else {
            write_table(&mut out, &columns, rows)
        };
        match written.and_then(|()| Ok(out.flush()?)) {
            Err(error) if error.is::<io::Error>() => Err(error.context("cannot write the output")),
            other => other,
        }
    }
}

/// Prints a line of the result. If its reader has left, the command still reaches its own verdict.
pub fn say(line: &str) -> io::Result<()> {
    if caller::give_message(line) {
        return Ok(());
    }
    match writeln!(io::stdout(), "{}", printable(line.as_bytes())) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// Tells the user something on standard error, with flags in place of the library's options.
pub fn tell(message: &str) {
    tell_as_is(&with_flags(message));
}

/// For a line with users' text outside quotes. If standard error is closed, nobody is left to tell.
pub fn tell_as_is(message: &str) {
    if !caller::give_message(message) {
        crate::cli::events::write(message);
    }
}

fn write_csv(
    out: &mut impl Write,
    columns: &[&str],
    rows: impl Iterator<Item = Row>,
) -> anyhow::Result<()> {
    writeln!(out, "{}", Vec::from_iter(columns.iter().map(|name| csv_field(name))).join(","))?;
    for row in rows {
        // A negative number is no formula.
        let field = |cell: Cell| match cell {
            Cell::Text(_) => csv_field(&cell.shown()),
            _ => cell.shown(),
        };
        let fields: Vec<_> = row?.into_iter().map(field).collect();
        writeln!(out, "{}", fields.join(","))?;
    }
    Ok(())
}

fn write_json(
    out: &mut impl Write,
    columns: &[&str],
    rows: impl Iterator<Item = Row>,
) -> anyhow::Result<()> {
    use serde_json::Value;

    write!(out, "[")?;
    for (index, row) in rows.enumerate() {
        let members = columns.iter().zip(row?).map(|(&column, cell)| {
            let value = match cell {
                Cell::Empty => "null".into(),
                Cell::Text(_) => Value::from(cell.shown()).to_string(),
                number => number.shown(),
            };
            format!("{}:{value}", Value::from(column))
        });
        let comma = if index == 0 { "" } else { "," };
        write!(out, "{comma}\n{{{}}}", members.collect::<Vec<_>>().join(","))?;
    }
    Ok(writeln!(out, "\n]")?)
}

/// The first column names the row and is aligned left; the others are aligned right.
fn write_table(
    out: &mut impl Write,
    columns: &[&str],
    rows: impl Iterator<Item = Row>,
) -> anyhow::Result<()> {
    let mut rows = rows.map(|row| row.map(|row| row.iter().map(Cell::shown).collect()));
    let mut measured: Vec<Vec<String>> = vec![columns.iter().map(|&name| name.into()).collect()];
    for row in rows.by_ref().take(MEASURED_CELLS / columns.len()) {
        measured.push(row?);
    }
    let width_of = |column: usize| {
        let widths = measured.iter().map(|row| row[column].width());
        widths.filter(|&width| width <= MAX_PADDED_WIDTH).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..columns.len()).map(width_of).collect();
    for row in measured.into_iter().map(Ok).chain(rows) {
        let mut line = String::new();
        for (column, (cell, width)) in row?.iter().zip(&widths).enumerate() {
            let padding = " ".repeat(width.saturating_sub(cell.width()));
            line.extend(if column == 0 { [cell, &*padding, ""] } else { ["  ", &padding, cell] });
        }
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}
