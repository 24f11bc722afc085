//! Finding where shipping goes on: after the store's last record, or else after a snapshot.

use std::sync::Arc;

use super::apply::Followed;
use super::listing::{Listing, Slots, Tenure, seal};
use super::slot::{self, LOGS};
use crate::cold::past::Past;
use crate::cold::remote::{MARKER, Remote};
use crate::cold::root::{ROOTS, Root, is_catalogue};
use crate::cold::session::{Session, owner_in};
use crate::disk::Position;
use crate::history::RawLog;
use crate::{Db, Error, ErrorKind, Result, SnapshotInfo, Store};

pub struct Start {
    pub remote: Arc<Remote>,
    /// It stands after `position`, which is as the store names it.
    pub log: RawLog,
    pub position: Position,
    pub next_slot: u64,
    pub snapshot: Option<SnapshotInfo>,
}

pub fn find(store: &Store, db: &Db) -> Result<Start> {
    let remote = store.remote();
    let mut listing = claim(store, db, &remote)?;
    if let Some((end, _)) = last_tenure(&listing).end(&remote)? {
        if let Some(log) = check_goes_on(store, db, end)? {
            let next_slot = listing.last_slot() + 1;
            return Ok(Start { remote, log, position: end, next_slot, snapshot: None });
        }
        tracing::warn!(
            after = end.sequence,
            "the logs do not go on from the store's; shipping starts again from a snapshot"
        );
        listing = start_tenure(store, db)?;
    }
    let (mut snapshot, next_slot) = (None, listing.last_slot() + 1);
    let known = known_start(&remote, &listing, db)?;
    let (position, log) = match known.map(|position| (position, open_at(db, position))) {
        Some((position, Ok(Some(log)))) => (position, log),
        // Another snapshot would be no better.
        Some((position, Ok(None))) if position == db.view().position() => {
            return Err(not_logged(db));
        }
        None | Some((_, Ok(None) | Err(Error::HistoryGap { .. }))) => {
            let info = store.clone().take_over(false).snapshot(db, None)?.info;
            let position = Root::find(&remote, Some(&info.name))?.0.position;
            snapshot = Some(info);
            (position, open_at(db, position)?.ok_or_else(|| not_logged(db))?)
        }
        Some((_, Err(error))) => return Err(error),
    };
    // An empty slot tells standbys where the logs go on, though nothing may be written for long.
    let (name, bytes) =
        (Slots::one(next_slot).name(), slot::encode(db.id(), next_slot, Some((position, &[]))));
    if !remote.call("write", &name, |objects| objects.create(&name, bytes))? {
        return Err(Error::StoreBusy { location: remote.location.clone() });
    }
    Ok(Start { remote, log, position, next_slot: next_slot + 1, snapshot })
}

/// Whether the newest snapshot has writes that the database then lost, as to a power cut. The logs
/// do not go on from it, and the older ones may be pruned.
pub fn is_snapshot_astray(remote: &Remote, db: &Db) -> Result<bool> {
    let newest = Root::all(remote)?.into_iter().rfind(|root| !is_catalogue(&root.name));
    let Some(root) = newest.filter(|root| root.owner == db.id()) else { return Ok(false) };
    db.refresh()?;
    Ok(Past::of(db, &db.view()).includes(root.position) == Some(false))
}

/// Gives up on the records that wait, so that [`find`] starts after a new snapshot.
pub fn skip_to_snapshot(store: &Store, db: &Db, cause: &Error) -> Result<SnapshotInfo> {
    // A store that is no longer mounted must not be made anew on the disk beneath.
    store.remote().marker()?;
    db.refresh()?;
    // First, since it fails if the database still needs what is missing.
    let info = store.snapshot(db, None)?.info;
    tracing::warn!(%cause, "a record cannot be shipped; shipping starts again from a snapshot");
    start_tenure(store, db)?;
    Ok(info)
}

/// The log from the store's last record on, if it is kept. An error if that record is not in the
/// database's history, unless it is to take the store over.
fn check_goes_on(store: &Store, db: &Db, end: Position) -> Result<Option<RawLog>> {
    let has_diverged = match open_at(db, end) {
        Ok(Some(log)) => return Ok(Some(log)),
        Ok(None) => true,
        Err(Error::HistoryGap { .. }) => Past::of(db, &db.view()).includes(end) == Some(false),
        Err(error) => return Err(error),
    };
    if has_diverged && !store.take_over { Err(stale(store, end)) } else { Ok(None) }
}

fn stale(store: &Store, end: Position) -> Error {
    let (location, last) = (store.location(), end.sequence);
    let cause = format!(
        "the store {location} has shipped records up to {last} that this database lacks, as a stale copy does; restore from the store, or use another"
    );
    Error::of(ErrorKind::Conflict, cause)
}

/// Keeps a stale copy's snapshot from hiding the records that were shipped, and pruning them.
pub fn check_not_stale(store: &Store, db: &Db, session: &Session) -> Result<()> {
    let listing = Listing::of(&session.remote)?;
    // A damaged log must not stop new backups.
    let end = match last_tenure(&listing).end(&session.remote) {
        Err(Error::Damaged { .. }) => None,
        end => end?,
    };
    let Some((end, slot)) = end else { return Ok(()) };
    // With no record yet, it only says where they will start.
    if slot.entries.is_empty() && last_tenure(&listing).objects.len() == 1 {
        return Ok(());
    }
    db.refresh()?;
    match Past::of(db, &db.view()).includes(end) {
        Some(false) if store.take_over => seal(&session.remote, db.id(), true),
        Some(false) => Err(stale(store, end)),
        _ => Ok(()),
    }
}

fn not_logged(db: &Db) -> Error {
    let cause = "the newest snapshot has writes that the log does not have yet; try again";
    db.health().refusal.unwrap_or_else(|| Error::of(ErrorKind::Busy, cause))
}

fn last_tenure(listing: &Listing) -> Tenure<'_> {
    listing.tenures().next_back().unwrap_or(Tenure { seal: 0, objects: &[] })
}

/// The store's listing, once its last tenure is this database's.
fn claim(store: &Store, db: &Db, remote: &Remote) -> Result<Listing> {
    let listing = Listing::of(remote)?;
    let last = listing.objects.last().map(|last| last.read_listed(remote)).transpose()?;
    let marked = remote.get(MARKER)?.and_then(|marker| owner_in(remote, &marker).ok());
    if let Some(last) = &last {
        // A run that was killed may have left a slot that is not durable.
        remote.call("sync", LOGS, |objects| objects.sync(LOGS))?;
        let is_sealed = last.parent.is_some() || listing.seals.contains_key(&listing.last_slot());
        if last.owner == db.id() && marked == Some(db.id()) && is_sealed {
            return Ok(listing);
        }
    }
    if last.is_some_and(|last| last.owner != db.id()) && !store.take_over {
        for tenure in listing.tenures().rev() {
            if tenure.owner(remote)? == db.id() {
                return Err(depose(db, remote, tenure.end(remote)?.map(|(end, _)| end.sequence)));
            }
        }
        return Err(Error::NotTheOwner { location: remote.location.clone() });
    }
    start_tenure(store, db)
}

fn start_tenure(store: &Store, db: &Db) -> Result<Listing> {
    let session = Session::begin_for(store, db)?;
    seal(&session.remote, db.id(), true)?;
    if db.core().dir.read_deposed().is_some() {
        db.core().dir.write_deposed(None)?;
        db.writer().iter().for_each(|writer| writer.bar_writes(None));
    }
    Listing::of(&session.remote)
}

/// Has the database refuse writes from now on, and says which ones only it has.
fn depose(db: &Db, remote: &Remote, shipped: Option<u64>) -> Error {
    let (dir, writer) = (&db.core().dir, db.writer().ok());
    let bar = |reason: String| {
        writer.iter().for_each(|writer| writer.bar_writes(Some(reason.clone())));
        Error::NotPrimary { reason }
    };
    if let Some(reason) = dir.read_deposed() {
        return bar(reason);
    }
    let lead = format!("another database has taken over the store {}", remote.location);
    // Writes stop first, so that the last one is known. A writer elsewhere stops when it sees the note.
    bar(lead.clone());
    let last = db.view().sequence();
    let lost = match shipped {
        Some(shipped) if shipped >= last && writer.is_some() => "every record reached it".into(),
        Some(shipped) if writer.is_none() => {
            format!("records from {} on never reached it", shipped + 1)
        }
        Some(shipped) => format!("records {} to {last} never reached it", shipped + 1),
        None => format!("records up to {last} may never have reached it"),
    };
    let reason = format!("{lead}, so this one takes no more writes; {lost}");
    if let Err(error) = dir.write_deposed(Some(&reason)) {
        tracing::error!(%error, "cannot leave a note that writes are refused");
    }
    tracing::error!(reason, "no longer the primary");
    bar(reason)
}

/// The position that a restore from the store reaches now, if a new tenure can go on from it.
fn known_start(remote: &Remote, listing: &Listing, db: &Db) -> Result<Option<Position>> {
    let newest = Root::all(remote)?.into_iter().rfind(|root| !is_catalogue(&root.name));
    // A snapshot of format version 1 lacks the expired keys, on which records may build.
    let Some(root) = newest.filter(|root| root.generation > 0) else { return Ok(None) };
    // A run that failed may have left it, and not durably.
    remote.call("sync", ROOTS, |objects| objects.sync(ROOTS))?;
    // A copy that format version 1 restored has its snapshot's position, even with lifted deadlines.
    if root.owner != db.id() && Followed::read(&db.view())?.is_none() {
        return Ok(None);
    }
    let taken_in = listing.tenure_of(&root).seal;
    for tenure in listing.tenures().rev().take_while(|tenure| tenure.seal >= taken_in) {
        if let Some((end, _)) = tenure.end(remote)? {
            let is_ahead = tenure.seal == taken_in && root.position.sequence > end.sequence;
            return Ok(Some(if is_ahead { root.position } else { end }));
        }
    }
    Ok(Some(root.position))
}

/// The database's log, standing after `position`. `None` if that is not in its history.
fn open_at(db: &Db, position: Position) -> Result<Option<RawLog>> {
    let followed = Followed::read(&db.view())?.map(|followed| followed.position);
    let log = RawLog::skimming_after(db, position.sequence)?;
    Ok(log.filter(|log| log.position == position || followed == Some(position)))
}
