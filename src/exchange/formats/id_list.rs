//! What the values of a list mean: a heading, or ids. A table must not pass for a list.

use std::io::Read;

use super::Loaded;
use super::id_values::{Value, error_at, for_each_value};
use crate::ids::{Id, IdFormat};
use crate::{Error, ErrorKind, Result};

/// Room for a `sep=` line, a title and the column's name.
const MAX_HEADING_LINES: usize = 8;
const LISTED_DOUBTS: usize = 5;

/// Gives `add` each id of a list, and tells what else it had.
pub fn read(
    input: &mut dyn Read,
    format: IdFormat,
    header: Option<bool>,
    mut add: impl FnMut(Id<'_>) -> Result<()>,
) -> Result<Loaded> {
    match format {
        IdFormat::Number | IdFormat::MappedNumber => read_numbers(input, format, header, add),
        IdFormat::Mapped | IdFormat::MappedText => {
            read_texts(input, [b','], format, header, |id, _| add(id))
        }
    }
}

/// The same for ids of any text, where a line may have only one.
pub fn read_lines(input: &mut dyn Read, mut add: impl FnMut(Id<'_>)) -> Result<Loaded> {
    let mut last_line = 0;
    read_texts(input, *b",;\t", IdFormat::MappedText, None, |id, line| {
        if std::mem::replace(&mut last_line, line) == line {
            return Err(error_at(
                line,
                "it has several values; keep only the column of ids, one on each line, and put an id that has a comma, a semicolon or a tab in double quotes",
            ));
        }
        add(id);
        Ok(())
    })
}

/// With no word on a `header`, text above the first number is one.
fn read_numbers(
    input: &mut dyn Read,
    format: IdFormat,
    header: Option<bool>,
    mut add: impl FnMut(Id<'_>) -> Result<()>,
) -> Result<Loaded> {
    let (mut lines, mut grouping) = (Lines::default(), Grouping::default());
    let (mut first_heading, mut missing, mut has_ids) = (None, 0, false);
    // With the brackets of a printed list.
    for_each_value(input, *b",;\t[]{}", |value| {
        let id = format.parse(value.text);
        if lines.count == 0 && is_heading(&value, id.is_ok(), &lines, header) {
            first_heading.get_or_insert(id.err().map(|cause| error_at(value.line, cause)));
            lines.skip(&value);
            return Ok(());
        }
        let Some(id) = id.map_err(|cause| error_at(value.line, cause))? else {
            missing += 1;
            return lines.note(&value);
        };
        has_ids = true;
        grouping.note(&value, value.line != lines.current);
        lines.note(&value).and_then(|()| add(id))
    })?;
    // Otherwise a list of names, or its first few, would be taken for a heading.
    let is_sure = match &lines.headings[..] {
        [.., last] if header == Some(true) || is_column_name(last.as_bytes()) => true,
        [only] => lines.count > 0 && !only.contains(|c: char| c.is_ascii_digit()),
        _ => false,
    };
    if let Some(error) = first_heading.flatten().filter(|_| !is_sure) {
        return Err(error);
    }
    if missing > 0 && !has_ids {
        let cause = "none of the values is an id: each is NULL or its like";
        return Err(Error::of(ErrorKind::BadData, cause));
    }
    if let Some(line) = grouping.first_line.filter(|_| !grouping.is_ruled_out && lines.count > 1) {
        return Err(error_at(
            line,
            "the commas could be thousands separators, as in 12,345; remove them or, if they separate ids, put a space after them",
        ));
    }
    Ok(Loaded { values_without_id: missing, ..lines.finish() })
}

fn is_heading(value: &Value<'_>, is_valid: bool, lines: &Lines, header: Option<bool>) -> bool {
    match header {
        _ if value.line == lines.current => true,
        Some(header) => header && lines.headings.is_empty(),
        None => {
            let is_numeric = matches!(value.text[0], b'0'..=b'9' | b'-' | b'+' | b'.');
            !is_valid && !is_numeric && lines.headings.len() < MAX_HEADING_LINES
        }
    }
}

/// Any text can be an id, so with no word on a `header`, only a usual column name starts one.
/// `add` is told each id's line.
fn read_texts<const N: usize>(
    input: &mut dyn Read,
    separators: [u8; N],
    format: IdFormat,
    header: Option<bool>,
    mut add: impl FnMut(Id<'_>, u64) -> Result<()>,
) -> Result<Loaded> {
    let (mut lines, mut doubtful, mut first_doubtful) = (Lines::default(), 0, Vec::new());
    for_each_value(input, separators, |value| {
        let starts_heading = || lines.current == 0 && header.unwrap_or(is_column_name(value.text));
        if lines.count == 0 && (value.line == lines.current || starts_heading()) {
            lines.skip(&value);
            return Ok(());
        }
        // Any text that was exported must load again, so looks alone refuse nothing here.
        let id = IdFormat::MappedText.parse(value.text);
        let Some(id) = id.map_err(|cause| error_at(value.line, cause))? else { return Ok(()) };
        if let Id::Mapped(text) = &id
            && let Some(doubt) = format.doubt(text)
        {
            doubtful += 1;
            if first_doubtful.len() < LISTED_DOUBTS {
                first_doubtful.push(error_at(value.line, doubt()).to_string());
            }
        }
        lines.note(&value).and_then(|()| add(id, value.line))
    })?;
    if lines.count == 0 && lines.heading_width > 1 && header.is_none() {
        return Err(Error::of(
            ErrorKind::BadData,
            "the only line starts like a header; if it is a list of ids, say so (`LoadOptions::header(false)`)",
        ));
    }
    Ok(Loaded {
        doubtful_values: doubtful,
        first_doubtful_values: first_doubtful,
        ..lines.finish()
    })
}

fn is_column_name(text: &[u8]) -> bool {
    let name = String::from_utf8_lossy(text).to_ascii_lowercase().replace([' ', '-'], "_");
    let name = name.strip_suffix('s').unwrap_or(&name);
    matches!(name, "id" | "uid" | "uuid" | "userid" | "user" | "username" | "email" | "e_mail")
        || name.ends_with("_id")
        || matches!(text, [.., b'a'..=b'z', b'I', b'd' | b'D'] if text.iter().all(u8::is_ascii_alphabetic))
}

/// The shape of the lines so far.
#[derive(Default)]
struct Lines {
    headings: Vec<String>,
    heading_width: u64,
    /// The number of the last value's line.
    current: u64,
    /// How many lines had ids, and how many the last one and the first one had.
    count: u64,
    width: u64,
    first_width: u64,
    is_ragged: bool,
}

impl Lines {
    fn skip(&mut self, value: &Value<'_>) {
        if std::mem::replace(&mut self.current, value.line) != value.line {
            self.headings.push(String::from_utf8_lossy(value.text).into());
            self.heading_width = 0;
        }
        self.heading_width += 1;
    }

    fn note(&mut self, value: &Value<'_>) -> Result<()> {
        if std::mem::replace(&mut self.current, value.line) != value.line {
            self.is_ragged |= self.width != self.first_width;
            (self.count, self.width) = (self.count + 1, 0);
        }
        self.width += 1;
        self.first_width += u64::from(self.count == 1);
        if self.heading_width > 1 || (self.heading_width == 1 && self.width > 1) {
            return Err(error_at(
                value.line,
                "this is a table with a header and several columns; keep only the column of ids",
            ));
        }
        Ok(())
    }

    fn finish(self) -> Loaded {
        let is_table = self.count > 2 && self.width == self.first_width && !self.is_ragged;
        let columns = Some(self.width).filter(|width| is_table && *width > 1);
        Loaded { headings: self.headings, columns, ..Loaded::default() }
    }
}

/// Whether every line so far could be one number, written like `1,234,567`.
#[derive(Default)]
struct Grouping {
    /// The first line with a comma.
    first_line: Option<u64>,
    groups: u32,
    is_ruled_out: bool,
}

impl Grouping {
    /// Those of the largest id.
    const MAX_GROUPS: u32 = 7;

    fn note(&mut self, value: &Value<'_>, starts_line: bool) {
        if self.is_ruled_out {
            return;
        }
        self.groups = if starts_line { 1 } else { self.groups + 1 };
        let (len, is_digits) = (value.text.len(), !value.text.contains(&b'.'));
        self.is_ruled_out = if starts_line {
            len > 3 && is_digits
        } else {
            self.first_line.get_or_insert(value.line);
            let len = value.text.split(|byte| *byte == b'.').next().map_or(0, <[u8]>::len);
            len != 3 || !value.follows_bare_comma || self.groups > Self::MAX_GROUPS
        };
    }
}
