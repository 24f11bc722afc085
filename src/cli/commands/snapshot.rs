//! `bitstrata snapshot`

use std::path::PathBuf;

use crate::Store;
use crate::cli::Exit;
use crate::cli::output::say;
use crate::cli::progress;
use crate::cli::source::{described, open_reader};
use crate::cli::text::counted;

#[derive(clap::Args)]
pub struct Args {
    /// The database directory
    db: PathBuf,
    #[command(flatten)]
    destination: Destination,
    /// What to call the snapshot [default: its time]
    #[arg(long)]
    name: Option<String>,
}

/// A store that a database writes to.
#[derive(clap::Args)]
pub struct Destination {
    /// A folder or s3://BUCKET/PREFIX; a store is made if it is missing or empty
    store: String,
    /// Make the store this database's, though it is another's
    #[arg(long)]
    pub take_over: bool,
}

impl Destination {
    pub fn store(&self) -> anyhow::Result<Store> {
        Ok(Store::new(&self.store)?.take_over(self.take_over))
    }
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let (db, store) = (open_reader(&args.db)?, args.destination.store()?);
    let taken = progress::following(&store, |store| store.snapshot(&db, args.name.as_deref()))?;
    let (keys, bytes) = (counted(taken.info.keys, "key"), counted(taken.uploaded_bytes, "byte"));
    say(&format!("Took {}: {keys}, {bytes} uploaded.", described(&taken.info)))?;
    Ok(Exit::SUCCESS)
}
