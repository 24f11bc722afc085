//! `bitstrata compact`

use std::io::{self, Write};
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use crate::KeepLogs;
use crate::cli::Exit;
use crate::cli::output::tell;
use crate::cli::progress;
use crate::cli::source::open_writer;
use crate::cli::text::counted;

/// Twice the usual interval of shipping.
const SHIPMENT_WAIT: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// The database directory
    db: PathBuf,
}

pub fn run(Args { db }: Args) -> anyhow::Result<Exit> {
    let db = open_writer(&db)?;
    let before = db.stats()?.stored_bytes;
    progress::during("compacting", || db.compact())?;
    let (mut after, keep) = (db.stats()?, db.view().keep_logs()?);
    // The log that has just been closed stays until a shipper has passed it.
    if keep == KeepLogs::Off && after.kept_log_bytes > 0 {
        thread::sleep(SHIPMENT_WAIT);
        db.compact()?;
        after = db.stats()?;
    }
    let view = db.view();
    let expired = view.with_expired().key_count()? - view.key_count()?;
    if expired > 0 && view.is_as_replayed()? {
        tell(&format!(
            "note: it keeps {} until the first write, since a replay may yet lift a deadline",
            counted(expired, "expired key")
        ));
    }
    drop(view);
    db.close()?;
    writeln!(io::stdout(), "Compacted from {before} to {} bytes.", after.stored_bytes)?;
    if after.kept_log_bytes > 0 {
        let why = if keep == KeepLogs::Off { "until they are shipped" } else { "by `keep-logs`" };
        tell(&format!(
            "note: {} bytes of logs, with whatever was deleted or erased, are kept {why}",
            after.kept_log_bytes
        ));
    }
    Ok(Exit::SUCCESS)
}
