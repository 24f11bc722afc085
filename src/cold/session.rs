//! Holding a store's lock, as all that changes it must.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use super::Store;
use super::object::{Hash, Shelf};
use super::remote::{MARKER, Remote};
use super::root::{ROOTS, Root, object_name};
use super::shipped::seal;
use super::upload::{Uploads, uploading};
use crate::disk::{DatabaseId, HEADER_BYTES, Header};
use crate::objects::{LOCK, Lease};
use crate::{Db, Error, ErrorKind, Result};

const MAGIC: [u8; 8] = *b"bstrataO";
/// The lock is checked again after this many removals.
const REMOVALS: usize = 128;

pub struct Session {
    pub remote: Arc<Remote>,
    pub owner: DatabaseId,
    lease: Box<dyn Lease>,
}

impl Session {
    /// Locks a store that exists.
    pub fn begin(store: &Store) -> Result<Self> {
        let remote = store.remote();
        // Asked before the lock, which leaves a file, and again under it.
        owner_in(&remote, &remote.marker()?)?;
        let lease = lock(&remote)?;
        Ok(Self { owner: owner_in(&remote, &remote.marker()?)?, remote, lease })
    }

    /// Locks the store for `db`, making it if there is none.
    pub fn begin_for(store: &Store, db: &Db) -> Result<Self> {
        if db.is_snapshot() {
            return Err(Error::of(
                ErrorKind::Unsupported,
                "a snapshot in a store cannot be copied; restore it first",
            ));
        }
        let remote = store.remote();
        // Asked before the lock, which leaves a file, and again under it.
        needs_marker(&remote, store, db)?;
        let session = Self { lease: lock(&remote)?, remote, owner: db.id() };
        if needs_marker(&session.remote, store, db)? {
            // First, so that no former owner ships to a store that is marked as another's.
            seal(&session.remote, db.id(), false)?;
            session.put_durably("", MARKER, Header::encode(MAGIC, db.id(), 0))?;
        }
        Ok(session)
    }

    /// Uploads what `work` puts and fills `root` with, runs `before_publishing`, and publishes the
    /// root. Returns the bytes uploaded. A run that fills the store's disk takes its objects back.
    pub fn add(
        &self,
        root: &mut Root,
        work: impl FnOnce(&mut Uploads<'_>, &mut Root) -> Result<()>,
        before_publishing: impl FnOnce(&Root) -> Result<()>,
    ) -> Result<u64> {
        let before = list_objects(&self.remote)?;
        let mut present = before.clone();
        let added = uploading(&self.remote, &mut present, |uploads| work(uploads, root));
        let added = added.and_then(|((), bytes)| {
            before_publishing(root)?;
            self.publish(root).map(|()| bytes)
        });
        // After any other failure they stay, for the next run to use.
        if added.as_ref().is_err_and(is_out_of_space)
            && let Err(error) = self.take_back(root, present.difference(&before))
        {
            tracing::warn!(%error, "cannot remove the objects of a failed run");
        }
        added
    }

    /// Nothing else can point to `objects`, which came under this lock. So even archived ones may
    /// go, as they never can later.
    fn take_back<'a>(
        &self,
        root: &Root,
        objects: impl Iterator<Item = &'a (Shelf, Hash)>,
    ) -> Result<()> {
        // A write that failed may have taken effect.
        if Root::read(&self.remote, &root.name)?.as_ref() == Some(root) {
            return Ok(());
        }
        let objects: Vec<_> = objects.collect();
        Shelf::ALL.into_iter().try_for_each(|shelf| {
            let own = objects.iter().filter(|object| object.0 == shelf);
            self.remove(shelf.folder(), &own.map(|object| shelf.name(object.1)).collect::<Vec<_>>())
        })
    }

    /// Removes objects of one folder, durably.
    pub fn remove(&self, folder: &str, names: &[String]) -> Result<()> {
        for batch in names.chunks(REMOVALS) {
            self.check_lock()?;
            self.remote.call("remove from", folder, |objects| objects.remove(batch))?;
        }
        self.remote.call("sync", folder, |objects| objects.sync(folder))
    }

    /// Makes a snapshot visible. All that it needs must be durable.
    pub fn publish(&self, root: &Root) -> Result<()> {
        self.put_durably(ROOTS, &object_name(&root.name)?, root.encode())
    }

    fn check_lock(&self) -> Result<()> {
        self.remote.call("keep", LOCK, |_| self.lease.check())
    }

    fn put_durably(&self, folder: &str, name: &str, bytes: Vec<u8>) -> Result<()> {
        self.check_lock()?;
        self.remote.call("write", name, |objects| {
            objects.put(name, bytes).and_then(|()| objects.sync(folder))
        })
    }
}

/// Every object that the store has.
pub fn list_objects(remote: &Remote) -> Result<HashSet<(Shelf, Hash)>> {
    let mut present = HashSet::new();
    for shelf in Shelf::ALL {
        let names = remote.call("list", shelf.folder(), |objects| objects.list(shelf.folder()))?;
        present.extend(names.iter().filter_map(|name| Some((shelf, Hash::parse(name)?))));
    }
    Ok(present)
}

pub fn owner_in(remote: &Remote, marker: &[u8]) -> Result<DatabaseId> {
    let path = remote.path(MARKER);
    let header = Header::decode(MAGIC, marker, &path)?;
    if marker.len() > HEADER_BYTES {
        return Err(Error::damaged(&path, HEADER_BYTES as u64, "bytes are left over"));
    }
    Ok(header.id)
}

fn is_out_of_space(error: &Error) -> bool {
    matches!(error, Error::Io { cause, .. }
        if matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded))
}

fn lock(remote: &Remote) -> Result<Box<dyn Lease>> {
    let lease = remote.call("take", LOCK, |objects| objects.lock())?;
    lease.ok_or_else(|| Error::StoreBusy { location: remote.location.clone() })
}

/// For a store that is missing. One that has logs or archived keys must not be made anew, and empty.
fn check_not_awaited(remote: &Remote, store: &Store, db: &Db) -> Result<()> {
    // Until its first shipment, a shipper holds all logs.
    if !store.take_over && !db.is_snapshot() && db.core().dir.log_held_by(store.holder())? > Some(0)
    {
        return Err(remote.not_a_store(
            "it is missing, though logs were shipped to it; is its disk mounted? If it is lost for good, use `Store::take_over`",
        ));
    }
    let view = db.view();
    if view.archive_store()?.is_some_and(|location| location == remote.location) {
        for found in view.keys([]) {
            if found?.archived {
                return Err(remote.not_a_store(
                    "it is missing, though keys are archived in it; is its disk mounted?",
                ));
            }
        }
    }
    Ok(())
}

/// Whether the store has yet to be marked as `db`'s. An error if it may not be.
fn needs_marker(remote: &Remote, store: &Store, db: &Db) -> Result<bool> {
    let Some(marker) = remote.get(MARKER)? else {
        let names = remote.call("list", "", |objects| objects.list(""))?;
        let is_ours = |name: &str| name == LOCK || name == "lost+found" || name.starts_with('.');
        let has_lost_marker = store.take_over && names.iter().any(|name| name == ROOTS);
        if !has_lost_marker {
            check_not_awaited(remote, store, db)?;
        }
        return match has_lost_marker || names.iter().all(|name| is_ours(name)) {
            true => Ok(true),
            false => Err(remote.not_a_store("it holds other files, and no STORE file")),
        };
    };
    match owner_in(remote, &marker) {
        // A marker of version 1 is renewed. That shuts out programs which cannot rank their roots
        // after ours.
        Ok(owner) if owner == db.id() => Ok(marker != Header::encode(MAGIC, owner, 0)),
        Ok(_) | Err(Error::Damaged { .. }) if store.take_over => Ok(true),
        Ok(_) => Err(Error::NotTheOwner { location: remote.location.clone() }),
        Err(error) => Err(error),
    }
}
