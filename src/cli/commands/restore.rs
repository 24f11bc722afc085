//! `bitstrata restore`

use std::path::PathBuf;
use std::time::SystemTime;

use crate::cli::Exit;
use crate::cli::output::{say, tell};
use crate::cli::progress;
use crate::cli::source::{database, described, warn_of_future, warn_of_passed_over};
use crate::cli::text::counted;
use crate::cli::values::{Deadlines, format_time, parse_time};
use crate::{Restored, Store, Until};

#[derive(clap::Args)]
pub struct Args {
    /// A folder or s3://BUCKET/PREFIX
    store: String,
    /// The new database's directory, which must be missing or empty
    db: PathBuf,
    /// The snapshot to restore, or `archive` for the archived keys [default: the newest, and the logs after it]
    #[arg(long, value_name = "NAME")]
    snapshot: Option<String>,
    /// Follow the shipped logs only up to this time, which needs its offset: 2025-01-31T09:30:00Z
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until_time: Option<SystemTime>,
    /// Follow them only up to this record
    #[arg(long, value_name = "N", conflicts_with = "until_time")]
    until_seq: Option<u64>,
    /// What becomes of the deadlines that have passed since the snapshot
    #[arg(long, value_enum, default_value_t = Deadlines::Keep)]
    deadlines: Deadlines,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let (store, db) = (Store::new(&args.store)?, database(&args.db)?);
    let (name, deadlines) = (args.snapshot.as_deref(), args.deadlines.into());
    let until = args.until_time.map(Until::Time).or(args.until_seq.map(Until::Sequence));
    if let Some(record) = args.until_seq.filter(|_| name.is_none()) {
        // The restore itself reports a store that cannot be read.
        let spans = store.shipped().unwrap_or_default();
        if spans.iter().filter(|span| span.first < record && record <= span.last).count() > 1 {
            tell(&format!(
                "warning: the store was taken over, and several histories have a record {record}; this is the newest, and --snapshot chooses another"
            ));
        }
    }
    let restored = progress::following(&store, |store| match until {
        Some(until) => store.restore_until(name, db, deadlines, until),
        None => store.restore(name, db, deadlines),
    })?;
    let Restored { sequence, time, early_record, ran_out, .. } = restored;
    if ran_out {
        tell(&format!(
            "warning: the store ends before that time, at {}; any later writes never reached it",
            format_time(time)
        ));
    }
    let Restored { info, keys, expired_keys, expired_before, archived_keys, unrelated, .. } =
        restored;
    if let Some(record) = early_record {
        tell(&format!(
            "warning: the clock jumped: record {record} is stamped before that time, but follows a later one; choose the record with --until-seq"
        ));
    }
    warn_of_passed_over(&unrelated);
    warn_of_future(&info, "deadlines are judged by this machine's clock");
    if expired_before > 0 {
        tell(&format!(
            "warning: left out {} that had expired before the snapshot, by the clock that it was taken with",
            counted(expired_before, "key")
        ));
    }
    let expired = counted(expired_keys, "key");
    if expired_keys > 0 && args.deadlines == Deadlines::Keep {
        tell(&format!(
            "warning: {expired} expired since the snapshot; to keep them, restore with --deadlines lift"
        ));
    }
    let records = match sequence - info.sequence {
        0 => String::new(),
        count => format!(
            " and {} after it, up to number {sequence} as of {}",
            counted(count, "shipped record"),
            format_time(time)
        ),
    };
    say(&format!("Restored {}{records}: {}.", described(&info), counted(keys, "key")))?;
    if expired_keys > 0 && args.deadlines == Deadlines::Lift {
        say(&format!("Lifted the past deadlines of {expired}."))?;
    }
    if archived_keys > 0 {
        let keys = counted(archived_keys, "archived key");
        say(&format!("The database reads {keys} from {}.", store.location()))?;
    }
    Ok(Exit::SUCCESS)
}
