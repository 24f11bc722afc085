//! `bitstrata log`

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, SystemTime};

use crate::cli::Exit;
use crate::cli::commands::export::binary_output;
use crate::cli::output::tell;
use crate::cli::piped::{LossReport, output_error};
use crate::cli::records::{write_json, write_text};
use crate::cli::source::open_reader;
use crate::cli::values::parse_time;
use crate::properties::Property;
use crate::redis::{Feed, Losses};
use crate::{Db, Error, Record};

const POLL: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct Args {
    /// The database directory
    db: PathBuf,
    /// Show only the keys that match this pattern of Redis's KEYS
    #[arg(long = "match", value_name = "GLOB")]
    glob: Option<OsString>,
    /// The first record to show [default: the oldest that is kept; for resp, 1]
    #[arg(long, value_name = "SEQ")]
    from: Option<u64>,
    /// The last record to show
    #[arg(long, value_name = "SEQ")]
    until_seq: Option<u64>,
    /// Start with the first record at or after this time, such as 2025-01-31T09:30:00Z
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    from_time: Option<SystemTime>,
    /// Stop before the first record after this time
    #[arg(long, value_name = "TIME", value_parser = parse_time, conflicts_with = "follow")]
    until_time: Option<SystemTime>,
    /// Go on showing records as they are written
    #[arg(short, long)]
    follow: bool,
    /// What to write
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// A line for each changed key
    Text,
    /// A line for each record, holding an object
    Json,
    /// Commands for `redis-cli --pipe`
    Resp,
}

enum Event<'a> {
    Record(&'a Record),
    /// There is nothing more to write, for now or for good.
    Pause,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let db = open_reader(&args.db)?;
    if args.format == Format::Resp {
        return resp(db, &args);
    }
    let mut out = BufWriter::new(io::stdout().lock());
    read(db, &args, args.from, |event| match event {
        Event::Record(record) if args.format == Format::Json => write_json(&mut out, record),
        Event::Record(record) => write_text(&mut out, record),
        Event::Pause => Ok(out.flush()?),
    })?;
    Ok(Exit::SUCCESS)
}

fn resp(db: Db, args: &Args) -> anyhow::Result<Exit> {
    let (mut feed, mut report) = (Feed::new(binary_output(None)?), LossReport::default());
    if let Some(glob) = &args.glob {
        feed = feed.matching(glob.as_encoded_bytes());
    }
    let properties = Property::names(&db.view())?.next().is_some();
    report.tell(Losses { properties, ..Losses::default() });
    // Unless the user names a start, part of a history must not pass for all of it.
    let from = args.from.or(args.from_time.is_none().then_some(1));
    let outcome = read(db, args, from, |event| {
        match event {
            Event::Record(record) => feed.write(record),
            Event::Pause => feed.finish().map(|losses| report.tell(losses)),
        }
        .map_err(output_error)
    });
    if let Err(error) = outcome {
        // What Redis has already got should not stay for ever.
        feed.finish().into_iter().for_each(|losses| report.tell(losses));
        return Err(match error.downcast_ref() {
            Some(Error::HistoryGap { .. }) => {
                error.context("use `export`, then `log --from` the record after it")
            }
            _ => error,
        });
    }
    Ok(report.status())
}

fn read(
    db: Db,
    args: &Args,
    from: Option<u64>,
    mut visit: impl FnMut(Event<'_>) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    // A live writer could stay ahead for ever.
    let end = db.view().sequence();
    let mut last = args.until_seq.unwrap_or(u64::MAX).min(if args.follow { u64::MAX } else { end });
    if let Some(until) = args.until_time {
        let cut = db.cut_at(from, until)?;
        if let Some(doubt) = cut.doubt {
            let stop =
                format!("stopping after record {}; --until-seq chooses another", cut.sequence);
            tell(&format!("warning: the clock jumped: {doubt}; {stop}"));
        }
        last = last.min(cut.sequence);
    }
    let mut log = db.log(from)?;
    // The handle would keep deleted segments on the disk for as long as this follows the log.
    drop(db);
    if let Some(glob) = &args.glob {
        log = log.matching(glob.as_encoded_bytes());
    }
    let (mut passed, mut from_time) = (from.map(|from| from.saturating_sub(1)), args.from_time);
    let mut started = None;
    while passed.is_none_or(|passed| passed < last) {
        let record = log.next().transpose()?;
        if passed.is_none() {
            let missing = record.as_ref().map_or(end, |record| record.sequence - 1);
            let is_wanted = record.as_ref().zip(from_time).is_none_or(|(r, from)| r.time >= from);
            if missing > 0 && is_wanted {
                tell(&format!(
                    "warning: records 1 to {missing} are not kept; see `config keep-logs`"
                ));
            }
            passed = Some(missing);
        }
        let Some(record) = record else {
            if !args.follow {
                break;
            }
            visit(Event::Pause)?;
            thread::sleep(POLL);
            continue;
        };
        if record.sequence > last {
            break;
        }
        passed = Some(record.sequence);
        // After a jump of the clock, what follows such a record may be stamped earlier.
        if from_time.take_if(|from| record.time >= *from).is_some() {
            started = args.from_time.map(|time| (record.sequence, time));
        } else if let Some((first, _)) = started.take_if(|(_, time)| record.time < *time) {
            tell(&format!(
                "warning: the clock jumped: record {first} is stamped after --from-time, and the later record {} before it",
                record.sequence
            ));
        }
        if from_time.is_none() {
            visit(Event::Record(&record))?;
        }
    }
    visit(Event::Pause)
}
