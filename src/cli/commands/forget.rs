//! `bitstrata forget`

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Context;

use crate::KeepLogs;
use crate::cli::output::{say, tell};
use crate::cli::source::{finish, open_writer};
use crate::cli::text::counted;
use crate::cli::{Exit, input, progress, usage_error};

#[derive(clap::Args)]
pub struct Args {
    /// The database directory
    db: PathBuf,
    /// The ids, as they were imported
    #[arg(value_name = "ID", required_unless_present = "ids_from")]
    ids: Vec<String>,
    /// A file with an id on each line, or - for standard input
    #[arg(long, value_name = "FILE")]
    ids_from: Option<PathBuf>,
    /// The keys in which a bit is a user, for ids that are not mapped; may be repeated
    #[arg(long = "match", value_name = "GLOB")]
    patterns: Vec<OsString>,
}

pub fn run(Args { db, mut ids, ids_from, patterns }: Args) -> anyhow::Result<Exit> {
    if let Some(path) = ids_from {
        let (name, file) = input::open(&path)?;
        let (listed, loaded) = crate::read_ids(file).with_context(|| name.display().to_string())?;
        for heading in loaded.headings {
            tell(&format!("Skipped the line {heading:?} as a header."));
        }
        ids.extend(listed);
    }
    let (db, patterns) =
        (open_writer(&db)?, Vec::from_iter(patterns.iter().map(|it| it.as_encoded_bytes())));
    if patterns.is_empty() && db.view().mapped_count()? == 0 {
        return Err(usage_error(
            "no id is mapped here, so give --match for the keys in which a bit is a user",
        ));
    }
    let done = progress::during("erasing", || db.forget(&ids, &patterns))?;
    let view = db.view();
    let idle_patterns =
        Vec::from_iter(patterns.iter().filter(|it| view.keys_matching(it).next().is_none()));
    let (store, keeps_logs) = (view.archive_store()?, view.keep_logs()? != KeepLogs::Off);
    finish(db)?;

    if done.unknown_ids > 0 {
        let hint = if done.unknown_numbers > 0 {
            "; numbers that are not mapped need --match, and mapped ones must be as `query --ids` prints them"
        } else {
            ""
        };
        tell(&format!(
            "warning: {} not known, or forgotten already{hint}",
            counted(done.unknown_ids, "id")
        ));
    }
    if done.resumed > 0 {
        say(&format!("Finished {}.", counted(done.resumed, "interrupted erasure")))?;
    }
    let (bits, keys) = (counted(done.bits, "bit"), counted(done.keys, "key"));
    let ids = counted(ids.len() as u64 - done.unknown_ids, "id");
    say(&format!("Forgot {ids}: {bits} in {keys}, {} of them archived.", done.archived_keys))?;
    say(
        "Their properties are gone too. If Redis or a dump has the ids, `pull` or `replay` brings them back.",
    )?;
    say("These still hold the bytes. To remove them, in this order:")?;
    if let Some(store) = store {
        say(&format!("  Archived keys in {store}: any run of `archive`."))?;
    }
    say(
        "  Older snapshots and shipped logs: a new `snapshot`, and `prune` until it is the oldest.",
    )?;
    if keeps_logs {
        say("  Kept logs: `config DB keep-logs off`, or wait until they are dropped.")?;
    }
    say("  The database's own files, and each standby's: `compact`.")?;
    // A slip in a pattern leaves the ids where they were, which a script must not take for an erasure.
    for pattern in &idle_patterns {
        let pattern = String::from_utf8_lossy(pattern);
        tell(&format!("error: no key matches {pattern:?}, so nothing was erased by it"));
    }
    Ok(if idle_patterns.is_empty() { Exit::SUCCESS } else { Exit::FAILURE })
}
