//! Sending a database's durable records to a store.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::listing::{Listing, Slots};
use super::packer::{Pack, Packer};
use super::slot::{self, BODY_PART, VALUE_PART, put_entry, spill_name};
use super::start::{self, Start};
use crate::cold::erasure::remember;
use crate::cold::object::{self, Hash, Shelf};
use crate::cold::parts::split;
use crate::cold::remote::Remote;
use crate::cold::snapshot::objects_of;
use crate::disk::codec::put_number;
use crate::disk::log::Record;
use crate::disk::{Origin, Position, Space};
use crate::ids::UNFINISHED;
use crate::{Db, Error, Result, SnapshotInfo, Store};

/// A slot ends with the record that takes it past this.
const SLOT_BYTES: usize = 4 << 20;
/// The parts of a large value go out this many at a time.
const PARTS_AT_ONCE: usize = 16;
/// S3 goes on taking slots after the store was deleted, so it is looked for this often.
const SLOTS_PER_LOOK: u64 = 64;
/// After this long, the next slot may have been written by another, merged and removed.
const SLOT_TRUST: Duration = Duration::from_secs(20);

/// What one [`Shipper::ship`] did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shipped {
    /// The last record that a restore from the store now reaches.
    pub sequence: u64,
    /// How many records it sent.
    pub records: u64,
    /// The size of the objects that it wrote, without those of a snapshot.
    pub uploaded_bytes: u64,
    /// The snapshot that it had to take first, if it did.
    pub snapshot: Option<SnapshotInfo>,
}

/// Ships one database's log to one store. See [`Store::shipper`].
pub struct Shipper {
    store: Store,
    db: Db,
    link: Option<Link>,
    has_connected: bool,
    /// The log from which on the writer has been asked to keep them.
    held: Option<u64>,
}

impl fmt::Debug for Shipper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Shipper").field(&self.store).finish()
    }
}

impl Store {
    /// A shipper of `db`'s log, which may be a read-only handle beside any writer. It touches nothing
    /// yet. Call [`Shipper::ship`] every second or so, on a thread of its own.
    ///
    /// ```
    /// use bitstrata::{Db, Deadlines, Store};
    ///
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let (path, copy) = (dir.path().join("db"), dir.path().join("copy"));
    /// # let location = format!("{}/store", dir.path().display());
    /// let (db, store) = (Db::open(path)?, Store::new(&location)?);
    /// let mut shipper = store.shipper(&db);
    /// shipper.ship()?;
    /// db.set_bit("seen", 7, true)?;
    /// assert_eq!(shipper.ship()?.records, 1);
    ///
    /// store.restore(None, &copy, Deadlines::Keep)?;
    /// assert!(Db::open(copy)?.get_bit("seen", 7)?);
    /// # Ok::<(), bitstrata::Error>(())
    /// ```
    pub fn shipper(&self, db: &Db) -> Shipper {
        db.note_shipping(None);
        Shipper {
            store: self.clone(),
            db: db.clone(),
            link: None,
            has_connected: false,
            held: None,
        }
    }
}

impl Shipper {
    /// Sends the records that are durable here, after a snapshot if the store has none that they
    /// follow. With a writer's handle that is all so far. If there are none, it sends nothing.
    ///
    /// No write waits for it. After a failure, call it again: the writer keeps the logs that are not
    /// shipped, up to 16 times [`memtable_bytes`](crate::Options::memtable_bytes).
    /// [`Error::NotPrimary`] is for good: another database has taken the store over, and this one
    /// now refuses writes.
    pub fn ship(&mut self) -> Result<Shipped> {
        let (began, mut done) = (Instant::now(), Shipped::default());
        if let Ok(writer) = self.db.writer() {
            // What was durable before a failing disk is shipped all the same.
            let _ = writer.sync_quietly();
        }
        let had_link = self.link.is_some();
        let outcome = match self.send_all(&mut done) {
            Err(Error::StoreBusy { .. } | Error::HistoryGap { .. }) if had_link => {
                self.send_all(&mut done)
            }
            outcome => outcome,
        };
        self.db.note_shipping(Some(outcome.clone().map(|()| (done.sequence, began))));
        outcome.map(|()| done)
    }

    /// After any failure, the store is asked where it stands, since a write may have got through.
    fn send_all(&mut self, done: &mut Shipped) -> Result<()> {
        let mut link = match self.link.take() {
            Some(link) => link,
            None => self.connect(done)?,
        };
        loop {
            match link.send_slot(&self.store, &self.db, done) {
                Ok(true) => self.hold(link.start.log.log_number())?,
                Ok(false) => break,
                // A repair leaves a hole after logs that are still kept.
                Err(cause) if link.is_stuck || matches!(cause, Error::HistoryGap { .. }) => {
                    done.snapshot = Some(start::skip_to_snapshot(&self.store, &self.db, &cause)?);
                    link = self.connect(done)?;
                }
                Err(error) => return Err(error),
            }
        }
        if std::mem::take(&mut link.has_new_epoch)
            && start::is_snapshot_astray(&link.start.remote, &self.db)?
        {
            done.snapshot = Some(self.store.snapshot(&self.db, None)?.info);
        }
        done.sequence = link.start.position.sequence;
        self.hold(link.start.log.log_number())?;
        self.link = Some(link);
        Ok(())
    }

    fn connect(&mut self, done: &mut Shipped) -> Result<Link> {
        self.db.refresh()?;
        if self.held.is_none() && !self.db.is_snapshot() {
            self.hold(self.db.core().dir.log_held_by(self.store.holder())?.unwrap_or(0))?;
        }
        if self.has_connected {
            // A store that is no longer mounted must not be made anew on the disk beneath.
            self.store.remote().marker()?;
        }
        let mut start = start::find(&self.store, &self.db)?;
        self.has_connected = true;
        remember(&start.remote, &self.db.view())?;
        // Whoever takes the store over from now on means to have it.
        self.store = self.store.clone().take_over(false);
        done.snapshot = start.snapshot.take().or(done.snapshot.take());
        let (packer, checked) = (Packer::default(), Instant::now());
        Ok(Link { start, packer, checked, is_stuck: false, has_new_epoch: true })
    }

    fn hold(&mut self, log: u64) -> Result<()> {
        if self.held != Some(log) {
            let held = self.db.core().dir.hold_logs(self.store.holder(), log);
            // A full disk is when the last records matter most. At worst, a snapshot is needed later.
            match held {
                Err(error) if error.kind() == crate::ErrorKind::Io && self.held.is_some() => {}
                Err(error) if self.db.writer().is_err() => return Err(error),
                _ => self.held = Some(log),
            }
        }
        Ok(())
    }
}

struct Link {
    start: Start,
    packer: Packer,
    /// When the next slot was last known to be free.
    checked: Instant,
    /// Whether the next record can never be sent, as when what it archived was recalled and pruned.
    is_stuck: bool,
    /// Whether a writer may have started, and so lost writes, since the snapshots were looked at.
    has_new_epoch: bool,
}

impl Link {
    /// Returns whether more records may wait.
    fn send_slot(&mut self, store: &Store, db: &Db, done: &mut Shipped) -> Result<bool> {
        let (parent, mut entries) = (self.start.position, Vec::new());
        let (mut last, mut is_of_erasure) = (parent, false);
        while entries.len() < SLOT_BYTES
            && !is_of_erasure
            && let Some(record) = self.start.log.next_synced()?
        {
            let position = self.start.log.position;
            let new_epoch = (position.epoch != last.epoch).then_some(position.epoch);
            self.has_new_epoch |= new_epoch.is_some();
            let time_ms = record.head.time_ms;
            is_of_erasure = record
                .changes
                .iter()
                .any(|it| it.space == Space::Internal && it.key.starts_with(UNFINISHED.0));
            match self.spill(store, record, done)? {
                Some(hashes) => put_entry(&mut entries, new_epoch, Some(time_ms), &hashes),
                None => put_entry(&mut entries, new_epoch, None, self.start.log.last_body()?),
            }
            last = position;
        }
        if entries.is_empty() {
            return Ok(false);
        }
        if is_of_erasure {
            db.refresh()?;
            remember(&self.start.remote, &db.view())?;
        }
        let is_full = entries.len() >= SLOT_BYTES;
        self.put_slot(db, entries, last, done)?;
        if is_of_erasure {
            // No object may hold both what came before and what follows, or pruning would keep it.
            self.packer = Packer::default();
            self.put_slot(db, Vec::new(), last, done)?;
            self.packer = Packer::default();
        }
        Ok(is_full || is_of_erasure)
    }

    fn put_slot(
        &mut self,
        db: &Db,
        entries: Vec<u8>,
        last: Position,
        done: &mut Shipped,
    ) -> Result<()> {
        let Start { remote, next_slot, position: parent, .. } = &self.start;
        let (slots, began, parent) = (Slots::one(*next_slot), Instant::now(), *parent);
        if next_slot.is_multiple_of(SLOTS_PER_LOOK) {
            remote.marker()?;
        }
        let is_taken =
            self.checked.elapsed() > SLOT_TRUST && Listing::of(remote)?.last_slot() >= *next_slot;
        let bytes = slot::encode(db.id(), *next_slot, Some((parent, &entries)));
        let uploaded_bytes = bytes.len() as u64;
        if is_taken || !remote.call("write", &slots.name(), |it| it.create(&slots.name(), bytes))? {
            return Err(Error::StoreBusy { location: remote.location.clone() });
        }
        (self.start.position, self.checked) = (last, began);
        self.start.next_slot += 1;
        done.records += last.sequence - parent.sequence;
        let merged_bytes =
            self.packer.add(&self.start.remote, db.id(), Pack { slots, parent, entries })?;
        done.uploaded_bytes += uploaded_bytes + merged_bytes;
        Ok(())
    }

    /// Uploads what the last record needs beside itself. If it cannot go in a slot, uploads it too,
    /// and returns the hashes of its parts.
    fn spill(
        &mut self,
        store: &Store,
        record: Record,
        done: &mut Shipped,
    ) -> Result<Option<Vec<u8>>> {
        let mut values = Vec::new();
        for (origin, meta, patches) in record.changes.into_iter().filter_map(|change| change.value)
        {
            match &origin {
                Origin::File { .. } => {
                    values.push(self.start.log.whole_value(&origin, meta, patches)?)
                }
                Origin::Archived(locator) => {
                    done.uploaded_bytes += self.copy_archived(store, locator)?
                }
                _ => {}
            }
        }
        let Start { remote, log, .. } = &mut self.start;
        let body = log.last_body()?;
        if values.is_empty() && body.len() <= SLOT_BYTES {
            return Ok(None);
        }
        let (mut hashes, mut waiting) = (Vec::new(), Vec::new());
        let mut add = |content: Vec<u8>| {
            let hash = Hash::of(&content);
            hashes.extend(hash.0);
            waiting.push((spill_name(record.head.sequence, hash), content));
            if waiting.len() >= PARTS_AT_ONCE {
                done.uploaded_bytes += remote.create_all(waiting.drain(..))?;
            }
            Ok(())
        };
        body.chunks(SLOT_BYTES / 4).try_for_each(|bytes| add([&[BODY_PART], bytes].concat()))?;
        for (place, value) in (0..).zip(values) {
            let mut head = vec![VALUE_PART];
            put_number(&mut head, place);
            split(&value, |bytes, _, _| add([&head[..], &bytes].concat()))?;
        }
        done.uploaded_bytes += remote.create_all(waiting)?;
        Ok(Some(hashes))
    }

    /// A stub may point into another store, which whoever restores from this one need not have.
    /// It trusts no listing, since a failed run may have left an object that is not durable.
    fn copy_archived(&mut self, store: &Store, locator: &Arc<[u8]>) -> Result<u64> {
        let Start { remote, log, .. } = &self.start;
        // A store that seems to have moved may only have failed to answer, so both are asked.
        let locations = [log.stores.logged(), log.stores.value_at(locator)?.0];
        let mut locations = Vec::from_iter(locations.into_iter().flatten());
        locations.dedup();
        if locations.iter().all(|location| *location == remote.location) {
            return Ok(0);
        }
        let sources = Vec::from_iter(locations.iter().map(|location| store.remote_at(location)));
        let mut bytes = 0;
        for hash in objects_of(locator)? {
            let content = fetch_from_any(&sources, hash);
            self.is_stuck = content.as_ref().is_err_and(is_gone);
            let object = object::encode(&content?, true);
            let name = Shelf::Archived.name(hash);
            bytes += object.len() as u64;
            remote.call("write", &name, |objects| objects.create(&name, object))?;
        }
        Ok(bytes)
    }
}

fn is_gone(error: &Error) -> bool {
    matches!(error, Error::Damaged { .. } | Error::NotAStore { .. })
}

/// The error says that the object is gone only if every store does.
fn fetch_from_any(sources: &[Arc<Remote>], hash: Hash) -> Result<Vec<u8>> {
    let mut errors = Vec::new();
    for source in sources {
        match source.fetch(Shelf::Archived, hash) {
            Ok(content) => return Ok(content),
            Err(error) => errors.push(error),
        }
    }
    Err(errors.into_iter().min_by_key(is_gone).expect("there is a source"))
}
