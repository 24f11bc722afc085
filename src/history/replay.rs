//! Replaying another database's own logs.

use std::path::Path;

use super::bookmarks::{Bookmark, before_lifting, is_same_directory};
use super::logged::apply_logged;
use super::options::time_of;
use super::{ReplayOptions, Replayed};
use crate::disk::Position;
use crate::disk::codec::{Decoded, Input, put_bytes, put_number};
use crate::history::RawLog;
use crate::{Db, Error, ErrorKind, Result};

const SOURCE: &[u8] = b"log";

/// Where the target stands in the source's history.
struct Start {
    position: Position,
    time_ms: Option<u64>,
    /// The pattern that it was replayed with, as stored; `None` if it was not replayed.
    pattern: Option<Vec<u8>>,
}

pub fn replay_database(
    db: &Db,
    source: &Db,
    path: &Path,
    options: &ReplayOptions,
) -> Result<Replayed> {
    if is_same_directory(source, db) {
        return Err(Error::invalid("a database cannot be replayed into itself; name a new one"));
    }
    // A live source could stay ahead for ever.
    let end = source.view().sequence();
    let mut last = options.until_sequence.unwrap_or(end);
    if last > end {
        return Err(Error::of(
            ErrorKind::NotFound,
            format!("the history ends with record {end}, before {last}"),
        ));
    }
    if options.merge || options.lifts_deadlines || options.from_time.is_some() {
        return Err(Error::invalid(
            "only Redis's files can be merged, lose their deadlines or start at a time",
        ));
    }
    let pattern = match &options.patterns[..] {
        [] => Vec::new(),
        [(text, _)] => [&[1], &text[..]].concat(),
        patterns => patterns.iter().fold(vec![2], |mut out, (text, _)| {
            put_bytes(&mut out, text);
            out
        }),
    };
    let mut written = db.view().sequence();
    let mut log = find_start(db, source, path, &pattern)?;
    let first = log.position.sequence;
    let mut done =
        Replayed { sequence: Some(first), time: log.time_ms.map(time_of), ..Replayed::default() };
    let mut is_past = false;
    if let Some(until) = options.until_time {
        let cut = source.cut_at(Some(first + 1), until)?;
        is_past = cut.sequence == first && done.time.is_some_and(|time| time > until);
        (last, done.time_doubt) = (last.min(cut.sequence), cut.doubt);
    }
    if first > last || is_past {
        return Err(already_past(first));
    }
    while log.position.sequence < last {
        let Some(record) = log.next_record()? else { break };
        let (Position { epoch, sequence }, time_ms) = (log.position, record.head.time_ms);
        let mut place = Vec::new();
        [epoch, sequence, time_ms].into_iter().for_each(|number| put_number(&mut place, number));
        place.extend(&pattern);
        db.writes()?.transact_replayed(|tx| {
            if tx.view().sequence() != written {
                return Err(diverged(path));
            }
            apply_logged(tx, &log, record, |key| options.wants(key))?;
            Bookmark::set(tx, SOURCE, &place)
        })?;
        written += 1;
        done.applied += 1;
        (done.sequence, done.time) = (Some(sequence), Some(time_of(time_ms)));
        options.report(done.applied, last - first);
    }
    if options.until_time.is_some() && first > 0 && done.time.is_none() {
        return Err(Error::of(
            ErrorKind::Conflict,
            format!(
                "the target is at record {first}, which is not kept, so it may be past that time already; start from an earlier snapshot"
            ),
        ));
    }
    Ok(done)
}

/// The source's log, standing where the target does.
fn find_start(db: &Db, source: &Db, path: &Path, pattern: &[u8]) -> Result<RawLog> {
    let view = db.view();
    let place =
        Bookmark::all(&view)?.into_iter().find(|place| place.source == SOURCE && place.is_last);
    let replayed = place.and_then(|place| decode(&place.bytes).ok());
    // A new database, a restored one and a plain copy are themselves points in the history.
    let own = [view.position()].into_iter().chain(before_lifting(&view)?);
    let own = own.map(|position| Start { position, time_ms: None, pattern: None });
    let mut failure = diverged(path);
    for start in replayed.into_iter().chain(own) {
        match RawLog::after(source, Some(start.position.sequence)) {
            Ok(Some(mut log)) if log.position == start.position => {
                if start.pattern.is_some_and(|earlier| earlier != pattern) {
                    return Err(Error::of(
                        ErrorKind::Conflict,
                        "the target was replayed with another pattern; give that one, or use a new target",
                    ));
                }
                log.time_ms = log.time_ms.or(start.time_ms);
                return Ok(log);
            }
            Err(gap @ Error::HistoryGap { .. }) if !matches!(failure, Error::HistoryGap { .. }) => {
                failure = gap
            }
            Ok(_) | Err(Error::HistoryGap { .. }) => {}
            Err(error) => return Err(error),
        }
    }
    Err(failure)
}

fn decode(place: &[u8]) -> Decoded<Start> {
    let mut input = Input(place);
    let position = Position { epoch: input.number()?, sequence: input.counter()? };
    Ok(Start { position, time_ms: Some(input.number()?), pattern: Some(input.0.into()) })
}

fn diverged(source: &Path) -> Error {
    Error::of(
        ErrorKind::Conflict,
        format!(
            "the target has diverged from {}: it has writes that are not in that history; replay into a new directory, or into a fresh restore of one of its snapshots",
            source.display()
        ),
    )
}

fn already_past(sequence: u64) -> Error {
    Error::of(
        ErrorKind::Conflict,
        format!(
            "the target is at record {sequence}, past where the replay should stop; use a new directory or an earlier snapshot"
        ),
    )
}
