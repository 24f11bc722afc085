//! `bitstrata ship`

use std::path::PathBuf;
use std::time::Duration;

use super::snapshot::Destination;
use crate::cli::Exit;
use crate::cli::events::Logging;
use crate::cli::output::say;
use crate::cli::rounds::{TAKE_OVER_ONCE, keep_shipping, tell_of_snapshot};
use crate::cli::signals::{Signals, notify};
use crate::cli::source::open_reader;
use crate::cli::text::counted;
use crate::cli::usage_error;
use crate::cli::values::parse_interval;

#[derive(clap::Args)]
pub struct Args {
    /// The database directory; another process may be writing it
    db: PathBuf,
    #[command(flatten)]
    destination: Destination,
    /// Go on until SIGTERM or Ctrl-C
    #[arg(long)]
    follow: bool,
    /// How often to ship then
    #[arg(long, value_name = "DURATION", value_parser = parse_interval, default_value = "1s", requires = "follow")]
    every: Duration,
    #[command(flatten)]
    pub logging: Logging,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    if args.follow && args.destination.take_over {
        return Err(usage_error(TAKE_OVER_ONCE));
    }
    let db = open_reader(&args.db)?;
    let mut shipper = args.destination.store()?.shipper(&db);
    if args.follow {
        let signals = Signals::listen()?;
        notify(true);
        keep_shipping(&mut shipper, args.every, &signals)?;
    }
    let shipped = shipper.ship()?;
    tell_of_snapshot(&shipped);
    let (records, bytes) =
        (counted(shipped.records, "record"), counted(shipped.uploaded_bytes, "byte"));
    say(&format!(
        "Shipped {records}, {bytes} uploaded. The store reaches record {}.",
        shipped.sequence
    ))?;
    db.refresh()?;
    if let Some(waiting @ 1..) = db.view().sequence().checked_sub(shipped.sequence) {
        say(&format!(
            "Not yet synced by the writer, and so not shipped: {}.",
            counted(waiting, "record")
        ))?;
    }
    Ok(Exit::SUCCESS)
}
