//! Telling the format, and finding the header and its columns.

use super::columns::{Likeness, likeness, list};
use super::csv::Csv;
use super::rows::{ID, TIME};
use super::zones::Zones;
use super::{ImportOptions, json};
use crate::Result;
use crate::exchange::delimited::{Fields, OPEN_QUOTE, Quoting, Separator};
use crate::exchange::input::Input;

const SEPARATORS: [u8; 4] = *b",;|\t";
/// How many lines that are not blank are tried as the header.
const SEARCHED_LINES: usize = 100;
const DATA_ABOVE: &str =
    "this row stands above the header, as after sorting a file; move the header to the top";

pub(super) enum Layout {
    Csv(Csv),
    Json { is_array: bool },
    Empty,
}

/// A row that may be the header.
#[derive(Default)]
struct Candidate {
    line: u64,
    /// How many of the wanted names it has, and how many fields that are not empty.
    rank: (usize, usize),
    list: String,
    problem: String,
    /// What may be wrong with the file's dialect.
    cure: &'static str,
    /// What each field could be, were this a row of data.
    cells: Vec<Looks>,
}

struct Looks {
    /// A title's label has no digit, or has a space.
    like_id: bool,
    may_be_id: bool,
    like_time: bool,
}

/// Refuses the lines above the header if they are rows of data, and gives a warning if they may be.
fn check_titles<'a>(
    lines: impl Iterator<Item = (u64, &'a [Looks])>,
    csv: &Csv,
    input: &Input<'_>,
    options: &ImportOptions,
) -> Result<Option<String>> {
    let mut doubtful = Vec::new();
    for (line, cells) in lines.filter(|(_, cells)| cells.len() == csv.width) {
        let id = &cells[csv.indexes[ID]];
        if options.event_columns() > TIME && !cells[csv.indexes[TIME]].like_time {
            continue;
        }
        if id.like_id {
            return Err(input.error(line, DATA_ABOVE));
        }
        doubtful.extend(id.may_be_id.then_some(line));
    }
    Ok(doubtful.first().map(|&first| {
        let cause = format!(
            "this and {} more above the header were skipped as titles, but would be sound rows; if they are, move the header to the top and import again",
            doubtful.len() - 1
        );
        input.error(first, cause).to_string()
    }))
}

/// Reads past the header: the first row that has all of the columns, under any separator.
pub(super) fn find_layout(input: &mut Input<'_>, options: &ImportOptions) -> Result<Layout> {
    match search(input, options, &options.columns)? {
        Ok(layout) => Ok(layout),
        Err(Candidate { line, list, problem, cure, .. }) => {
            Err(input.error(line, format_args!("{problem}; the header has {list}{cure}")))
        }
    }
}

/// The columns of what looks most like a header, for a message.
pub(super) fn list_columns(input: &mut Input<'_>, options: &ImportOptions) -> Result<String> {
    match search(input, &options.clone().header(true).allow_empty(false), &[])? {
        Err(likeliest) => Ok(likeliest.list + likeliest.cure),
        Ok(layout) => json::first_keys(input, matches!(layout, Layout::Json { is_array: true })),
    }
}

fn search(
    input: &mut Input<'_>,
    options: &ImportOptions,
    names: &[String],
) -> Result<Result<Layout, Candidate>> {
    if input.peek(json::starts_array)? == Some(true) {
        return Ok(Ok(Layout::Json { is_array: true }));
    }
    let usual = || SEPARATORS.map(|byte| Separator::Text(vec![byte])).into();
    let mut separators = options.separator.clone().map_or_else(usual, |separator| vec![separator]);
    let (mut likeliest, mut first_line, mut searched) = (None::<Candidate>, None, 0);
    let (mut has_objects, mut is_binary, mut is_utf8) = (false, false, true);
    // The lines that were no header, each with the number of the separator that was tried.
    let mut skipped = Vec::<(u64, usize, Vec<Looks>)>::new();
    while searched < SEARCHED_LINES && !input.is_finished()? {
        let line = input.peek_line()?;
        let text = input.unread()[..line.bytes].trim_ascii();
        match (text, first_line) {
            ([], _) => {}
            ([b'{', ..], None) if json::starts_object(text) => {
                return Ok(Ok(Layout::Json { is_array: false }));
            }
            ([b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator], None) => {
                separators = vec![Separator::Text(vec![*separator])]
            }
            _ if !options.has_header => {
                return by_number(input, options, &separators).map(|csv| Ok(Layout::Csv(csv)));
            }
            _ => {
                is_utf8 &= first_line.is_some() || str::from_utf8(text).is_ok();
                first_line.get_or_insert(input.next_line());
                searched += 1;
                has_objects |= json::starts_object(text.strip_prefix(b"[").unwrap_or(text));
                is_binary |= text.iter().any(|byte| matches!(byte, 0 | 2..=8));
                for (number, separator) in separators.iter().enumerate() {
                    match try_header(input, options, separator, names)? {
                        Some(Ok(csv)) => {
                            let above = skipped.iter().filter(|it| it.1 == number);
                            let above = above.map(|it| (it.0, &it.2[..]));
                            let doubt = check_titles(above, &csv, input, options)?;
                            return Ok(Ok(Layout::Csv(Csv { doubt, ..csv })));
                        }
                        Some(Err(mut row)) => {
                            skipped.push((row.line, number, std::mem::take(&mut row.cells)));
                            if likeliest.as_ref().is_none_or(|it| it.rank < row.rank) {
                                likeliest = Some(row);
                            }
                        }
                        None => {}
                    }
                }
            }
        }
        input.take(line);
    }
    let cause = match likeliest {
        Some(row) if row.rank.0 > 0 && is_utf8 => return Ok(Err(row)),
        _ if is_binary => {
            "this is not text in UTF-8, or in UTF-16 with a byte-order mark; unpack it, or save it as CSV in UTF-8"
        }
        _ if !is_utf8 => {
            "the header is not UTF-8; name the file's encoding, as in `ImportOptions::encoding` gbk or windows-1252"
        }
        _ if has_objects => {
            "JSON Lines has one object on each line and nothing else; jq -c '.[]' turns an array into that"
        }
        Some(row) => return Ok(Err(row)),
        _ if first_line.is_some() => OPEN_QUOTE,
        _ if options.may_be_empty => return Ok(Ok(Layout::Empty)),
        _ => "the file is empty; it needs a header row",
    };
    Err(input.error(first_line.unwrap_or(1), cause))
}

/// The layout of a file with no header, from the separator that gives its first row the most fields.
fn by_number(
    input: &mut Input<'_>,
    options: &ImportOptions,
    separators: &[Separator],
) -> Result<Csv> {
    let (line, mut widths) = (input.next_line(), Vec::new());
    for separator in separators {
        let mut fields = Fields::of(separator, options.quoting.unwrap_or(Quoting::Doubled));
        let is_split =
            matches!(input.peek(|text, is_last| fields.split(text, is_last))?, Some(Ok(_)));
        widths.extend(is_split.then_some((fields.len(), separator)));
    }
    widths.sort_by_key(|found| std::cmp::Reverse(found.0));
    let (width, separator) = match widths[..] {
        [] => return Err(input.error(line, OPEN_QUOTE)),
        [(most @ 2.., _), (next, _), ..] if next == most => {
            return Err(
                input.error(line, "two separators fit this row; give `ImportOptions::separator`")
            );
        }
        [best, ..] => best,
    };
    let index = |name: &String| {
        let number = name.parse::<usize>().ok().filter(|number| (1..=width).contains(number));
        let cure = if width == 1 {
            "; for another separator, give `ImportOptions::separator`"
        } else {
            ""
        };
        let refusal = || {
            input.error(
                line,
                format_args!(
                    "with no header, the columns are 1 to {width}, and not {name:?}{cure}"
                ),
            )
        };
        number.map(|number| number - 1).ok_or_else(refusal)
    };
    Ok(Csv {
        separator: separator.clone(),
        width,
        indexes: options.columns.iter().map(index).collect::<Result<_>>()?,
        doubt: None,
    })
}

/// Takes the next row if it is the header. `None` if it cannot be split with `separator`.
fn try_header(
    input: &mut Input<'_>,
    options: &ImportOptions,
    separator: &Separator,
    names: &[String],
) -> Result<Option<Result<Csv, Candidate>>> {
    let mut fields = Fields::of(separator, options.quoting.unwrap_or(Quoting::Doubled));
    let Some(Ok(extent)) = input.peek(|text, is_last| fields.split(text, is_last))? else {
        return Ok(None);
    };
    let (line, row) = (input.next_line(), input.unread());
    let is_time = |field: &[u8]| options.time_format.parse(field, &Zones::utc()).is_ok();
    let looks = |field: &[u8]| Looks {
        like_id: !field.trim_ascii().contains(&b' ')
            && field.iter().any(|byte| byte.is_ascii_digit() || *byte == b'@'),
        may_be_id: matches!(options.id_format.parse(field), Ok(Some(_))),
        like_time: is_time(field),
    };
    let has_time = || fields.iter(row).any(|field| is_time(&field));
    let found: Vec<_> = names.iter().map(|name| best_matches(&fields, row, name)).collect();
    let missing = names.iter().zip(&found).find(|(_, indexes)| indexes.is_empty());
    // Columns that are named by number may well be values of a row.
    let are_numbers = names.iter().all(|name| name.parse::<u8>().is_ok());
    if missing.is_some() || names.is_empty() || (are_numbers && has_time()) {
        let named = found.iter().filter(|indexes| !indexes.is_empty() && !are_numbers).count();
        let rank = (named, fields.iter(row).filter(|field| !field.is_empty()).count());
        let problem = missing
            .map(|missing| missing.0)
            .or(names.first())
            .map(|name| format!("no column is named {name:?}"));
        let cure = match fields.len() {
            _ if has_time() => {
                ". If the file has no header, give `ImportOptions::header(false)`, and the columns' numbers"
            }
            1 => ". For another separator, give `ImportOptions::separator`",
            _ => "",
        };
        return Ok(Some(Err(Candidate {
            line,
            rank,
            list: list(fields.iter(row)),
            problem: problem.unwrap_or_default(),
            cure,
            cells: fields.iter(row).map(|field| looks(&field)).collect(),
        })));
    }
    if let Some((name, _)) = names.iter().zip(&found).find(|(_, indexes)| indexes.len() > 1) {
        let list = list(fields.iter(row));
        let cause = format!("more than one column is named {name:?}; the header has {list}");
        return Err(input.error(line, cause));
    }
    input.take(extent);
    let (separator, width) = (separator.clone(), fields.len());
    Ok(Some(Ok(Csv { separator, width, indexes: found.concat(), doubt: None })))
}

fn best_matches(fields: &Fields, row: &[u8], name: &str) -> Vec<usize> {
    let all: Vec<_> = fields.iter(row).map(|field| likeness(&field, name)).collect();
    let best = all.iter().copied().fold(Likeness::OtherCase, Likeness::max);
    (0..all.len()).filter(|&index| all[index] == best).collect()
}
