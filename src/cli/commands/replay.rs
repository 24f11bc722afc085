//! `bitstrata replay`

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use crate::cli::output::{say, tell};
use crate::cli::progress::{self, Bar};
use crate::cli::remote::{named, tell_of_merging, tell_of_other_types};
use crate::cli::source::{create_writer, database};
use crate::cli::text::{counted, printable};
use crate::cli::values::{Deadlines, format_time, parse_time};
use crate::cli::{Exit, usage_error};
use crate::{ReplayOptions, ReplaySource, Replayed};

#[derive(clap::Args)]
pub struct Args {
    /// The database directory to write to, made if it is missing
    db: PathBuf,
    /// Another database; Redis's dump, appendonlydir, AOF or MONITOR capture; or a file of commands
    source: PathBuf,
    /// Stop before the first transaction after this time, which needs its offset: 2025-01-31T09:30:00Z
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until_time: Option<SystemTime>,
    /// Stop after this record of another database's history
    #[arg(long, value_name = "N", conflicts_with = "until_time")]
    until_seq: Option<u64>,
    /// Leave out what Redis's files have from before this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    from_time: Option<SystemTime>,
    /// Keep only the keys that match this pattern; may be repeated
    #[arg(long = "match", value_name = "GLOB")]
    patterns: Vec<OsString>,
    /// Add a dump's bits to the keys that are there, and delete none
    #[arg(long, conflicts_with_all = ["from_time", "until_time"])]
    merge: bool,
    /// What becomes of the deadlines in Redis's files
    #[arg(long, value_enum, default_value_t = Deadlines::Keep)]
    deadlines: Deadlines,
    /// Which of Redis's databases to take [default: 0]
    #[arg(long, value_name = "N")]
    redis_db: Option<u32>,
    /// Go on past commands that cannot be reproduced, and list the keys in doubt
    #[arg(long)]
    keep_going: bool,
    /// The capture is of Valkey or of Redis before 8.2, where BITOP DIFF, DIFF1, ANDOR and ONE fail
    #[arg(long)]
    old_bitop: bool,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let (path, source) = (database(&args.db)?, database(&args.source)?);
    let source = progress::during("checking", || ReplaySource::open(source))?;
    match source.is_database() {
        true if args.redis_db.is_some() => {
            return Err(usage_error("--redis-db is for Redis's files, and this is a database"));
        }
        false if args.until_seq.is_some() => {
            return Err(usage_error(
                "--until-seq is for a database: Redis's files have no sequence",
            ));
        }
        _ => {}
    }
    let mut options = ReplayOptions::new()
        .until_time(args.until_time)
        .until_sequence(args.until_seq)
        .redis_db(args.redis_db.unwrap_or(0))
        .keep_going(args.keep_going)
        .old_bitop(args.old_bitop)
        .from_time(args.from_time)
        .merge(args.merge)
        .lift_deadlines(args.deadlines == Deadlines::Lift);
    for pattern in &args.patterns {
        options = options.also_matching(pattern.as_encoded_bytes());
    }
    let db = create_writer(path)?;
    let bar = Bar::start("replaying");
    let report = bar.reporter();
    let options = options.on_progress(move |now| report(now.step, now.done, now.total));
    let done = source.replay(&db, &options)?;
    let keys = db.view().key_count()?;
    db.close()?;
    drop(bar);
    if args.source.to_string_lossy().ends_with(".incr.aof") {
        tell("warning: this file lacks the keys of its base file; replay their folder to get both");
    }
    warn(&done);
    summarize(&done, keys)?;
    let is_whole = tell_of_merging(&done.merged) && done.first_mistake.is_none();
    Ok(if is_whole { Exit::SUCCESS } else { Exit::FAILURE })
}

fn warn(done: &Replayed) {
    if let Some(path) = &done.continues {
        tell(&format!(
            "warning: this starts with all that was replayed from {path}, so that part was skipped; to have all of a file of commands applied, put a # comment at its top"
        ));
    }
    if let Some(doubt) = &done.time_doubt {
        let cure = match done.sequence {
            Some(_) => "check with `log`, and choose the record with --until-seq",
            None => "it stopped at the later one, so check the source",
        };
        tell(&format!("warning: the clock jumped: {doubt}; {cure}"));
    }
    if done.earlier_keys > 0 && done.applied > 0 {
        let keys = counted(done.earlier_keys, "key");
        tell(&format!("warning: the database held {keys} already, and the source went on top"));
    }
    if done.replaced_archived.count > 0 {
        tell(&format!(
            "warning: the source replaced or deleted archived keys, which the store's catalogue still has: {}; --merge adds a dump's bits instead",
            named(&done.replaced_archived)
        ));
    }
    if let Some(path) = &done.overlaps {
        tell(&format!(
            "warning: this starts before the time that {path} had reached, so it may undo or repeat writes; --from-time leaves that part out"
        ));
    }
    tell_of_other_types(&done.left_behind);
    if done.was_shared {
        tell(
            "warning: other clients wrote meanwhile; a key that they wrote, or that the source renews after its deadline, may differ from the source's",
        );
    }
    if !done.other_databases.is_empty() {
        let numbers: Vec<_> = done.other_databases.iter().map(u32::to_string).collect();
        let numbers = numbers.join(", ");
        tell(&format!(
            "warning: other databases had keys too: {numbers}; choose one of those numbers with --redis-db"
        ));
    }
    if done.expired > 0 {
        tell(&format!(
            "warning: {} of the dump expired by now; --deadlines lift keeps them",
            counted(done.expired, "key")
        ));
    }
    if let Some(at) = &done.torn_end {
        tell(&format!("warning: {at}: the last command or transaction is torn, and was left out"));
    }
    if !done.new_bitop_keys.is_empty() {
        let keys: Vec<_> =
            done.new_bitop_keys.iter().map(|key| String::from_utf8_lossy(key)).collect();
        tell(&format!(
            "warning: BITOP operators of Redis 8.2 wrote keys such as {}; if the server was older, or Valkey, they are wrong: replay into a new database with --old-bitop",
            keys.join(", ")
        ));
    }
    if done.is_all_in_doubt {
        tell("warning: a command that names no keys was passed over, so every key is in doubt");
    }
    if !done.in_doubt.is_empty() {
        let keys = counted(done.in_doubt.len() as u64, "key");
        tell(&format!("warning: {keys} may differ from Redis's"));
    }
    if let Some(mistake) = &done.first_mistake {
        tell(&format!("error: {mistake}"));
    }
}

fn summarize(done: &Replayed, keys: u64) -> anyhow::Result<()> {
    let mut line = format!("Replayed {}", counted(done.applied, "record"));
    line.extend(done.sequence.map(|sequence| format!(", up to number {sequence}")));
    line.extend(done.time.map(|time| format!(", as of {}", format_time(time))));
    say(&format!("{line}. The database has {}.", counted(keys, "key")))?;
    if done.other_types > 0 {
        say(&format!("Skipped {} of other types.", counted(done.other_types, "key")))?;
    }
    if done.failed > 0 {
        say(&format!("Skipped {} that Redis refuses too.", counted(done.failed, "command")))?;
    }
    for key in &done.in_doubt {
        writeln!(io::stdout(), "in doubt: {}", printable(key))?;
    }
    Ok(())
}
