//! The snapshots and archiving that `bitstrata serve` does while it holds the writer's lock.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use crate::cli::commands::archive::warn_of_former_catalogue;
use crate::cli::commands::prune::warn_of_unrelated;
use crate::cli::output::tell;
use crate::cli::rounds::TAKE_OVER_ONCE;
use crate::cli::signals::Signals;
use crate::cli::source::described;
use crate::cli::text::counted;
use crate::cli::usage_error;
use crate::cli::values::{Deadlines, parse_duration, parse_interval};
use crate::{Db, Error, Pruned, Selection, Series, Server, Store};

#[derive(clap::Args)]
#[command(next_help_heading = "Snapshots, shipping and archiving")]
#[command(group(clap::ArgGroup::new("periods").args(["every", "ship"]).multiple(true)))]
pub struct Schedule {
    /// Take snapshots into this folder or s3://BUCKET/PREFIX, and ship the log there
    #[arg(long, requires = "periods", group = "stores")]
    store: Option<String>,
    /// Be a standby of the database that ships to this store, until REPLICAOF NO ONE
    #[arg(long, value_name = "STORE", group = "stores", conflicts_with = "take_over")]
    follow: Option<String>,
    /// How often to take a snapshot, such as 12h
    #[arg(long, value_name = "DURATION", value_parser = parse_interval, requires = "stores")]
    every: Option<Duration>,
    /// How often to ship the log's new records, such as 1s [default for a promoted standby: 1s]
    #[arg(long, value_name = "DURATION", value_parser = parse_interval, requires = "stores")]
    ship: Option<Duration>,
    /// In each round, remove all but this many snapshots [default: keep all]
    #[arg(long, value_name = "N", requires = "every")]
    keep: Option<NonZeroUsize>,
    /// Count and remove even the snapshots that this database does not go on from, which may be
    /// the last copies of their data
    #[arg(long, requires = "keep")]
    prune_unrelated: bool,
    /// Before each snapshot, archive this series' old days to the store; may be repeated
    #[arg(long, value_name = "SERIES", value_parser = Series::new, requires_all = ["every", "older_than"])]
    archive: Vec<Series>,
    /// Archive the days that ended at least this long ago, such as 90d
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, requires = "archive")]
    older_than: Option<Duration>,
    /// What becomes of archived keys' deadlines; needed if any has one
    #[arg(long, value_enum, requires = "archive")]
    deadlines: Option<Deadlines>,
    /// Make the store this database's, though it is another's
    #[arg(long, requires = "store")]
    take_over: bool,
}

impl Schedule {
    pub fn store(&self) -> anyhow::Result<Option<Store>> {
        let store = self.store.as_deref().or(self.follow.as_deref()).map(Store::new).transpose()?;
        let has_logs = |store: &Store| store.shipped().is_ok_and(|spans| !spans.is_empty());
        if self.take_over && (self.ship.is_some() || store.as_ref().is_some_and(has_logs)) {
            return Err(usage_error(TAKE_OVER_ONCE));
        }
        Ok(store.map(|store| store.take_over(self.take_over).prune_unrelated(self.prune_unrelated)))
    }

    pub fn follows(&self) -> bool {
        self.follow.is_some()
    }

    pub fn shipping_period(&self) -> Option<Duration> {
        self.ship.or(self.follow.as_ref().map(|_| Duration::from_secs(1)))
    }

    /// Counts from the store's newest snapshot, so that restarts neither skip nor add any.
    pub fn run(&self, db: &Db, store: &Store, server: &Server, signals: &Signals) {
        let (every, mut store) = (self.every.unwrap_or(Duration::MAX), store.clone());
        // From here on the wall clock has no say, so its jumps neither hold up nor add a round.
        let (mut since, mut wait) = (Instant::now(), first_wait(db, &store, every));
        let mut was_there = store.exists().unwrap_or(false);
        while signals.tick() {
            let is_due = self.every.is_some() && since.elapsed() >= wait;
            if !server.take_snapshot_request() && !is_due {
                continue;
            }
            (since, wait) = (Instant::now(), every);
            // A store that is no longer mounted must not be made anew on the disk beneath.
            if was_there && matches!(store.exists(), Ok(false)) {
                let (location, reason) =
                    (store.location().into(), "it has gone; is its disk mounted?");
                let error = Error::NotAStore { location, reason };
                server.note_snapshot(Err(&error));
                report("the snapshot", Err(error));
            } else if self.round(db, &store, server) {
                was_there = true;
                // Whoever takes the store over from now on means to have it.
                store = store.take_over(false);
            }
        }
    }

    /// Returns whether it took a snapshot.
    fn round(&self, db: &Db, store: &Store, server: &Server) -> bool {
        let mut archived = Ok(());
        for series in &self.archive {
            let outcome = self.archive_series(db, store, series);
            archived = archived.and(outcome.clone());
            report("archiving", outcome);
        }
        let mut taken = snapshot(db, store);
        if taken.is_err() {
            // The store may be full of what failed runs left. If this fails too, the snapshot's
            // error is the one that says why.
            let pruned = self.prune(db, store);
            if pruned.is_ok_and(|pruned| pruned.objects > 0) {
                taken = snapshot(db, store);
            }
        }
        let is_taken = taken.is_ok();
        server.note_snapshot(taken.as_ref().and(archived.as_ref()).copied());
        report("the snapshot", taken);
        if is_taken && self.keep.is_some() {
            report("pruning", self.prune(db, store).map(|pruned| warn_of_unrelated(&pruned)));
        }
        is_taken
    }

    fn archive_series(&self, db: &Db, store: &Store, series: &Series) -> crate::Result<()> {
        let age = self.older_than.expect("the parser requires it with a series");
        let selection = Selection::older_than(series.clone(), age);
        let archived = store.archive(db, &selection, self.deadlines.map(Into::into))?;
        warn_of_former_catalogue(&archived);
        if archived.keys > 0 {
            tell(&format!("Archived {} of {}.", counted(archived.keys, "key"), series.name()));
        }
        Ok(())
    }

    fn prune(&self, db: &Db, store: &Store) -> crate::Result<Pruned> {
        store.prune_for(db, self.keep.map_or(usize::MAX, NonZeroUsize::get))
    }
}

fn snapshot(db: &Db, store: &Store) -> crate::Result<()> {
    let taken = store.snapshot(db, None)?;
    tell(&format!("Took {}: {}.", described(&taken.info), counted(taken.info.keys, "key")));
    Ok(())
}

/// None if the newest snapshot is dated in the future, so that its age is unknown. A store that
/// cannot be listed gets a try at once too, which says what is wrong with it. So does a database
/// that is behind the newest snapshot, before its own writes hide that it is a stale copy.
fn first_wait(db: &Db, store: &Store, every: Duration) -> Duration {
    let snapshots = store.snapshots().unwrap_or_default();
    let newest = snapshots.iter().rfind(|snapshot| !snapshot.is_catalogue());
    let newest = newest.filter(|newest| newest.sequence <= db.view().sequence());
    newest.inspect(|newest| db.note_snapshot(newest.time));
    let age = newest.and_then(|newest| newest.time.elapsed().ok());
    age.map_or(Duration::ZERO, |age| every.saturating_sub(age))
}

/// A store that fails is no reason to stop serving.
fn report(what: &str, result: crate::Result<()>) {
    if let Err(error) = result {
        tell(&format!("error: {what} failed, and will be tried again next time: {error}"));
    }
}
