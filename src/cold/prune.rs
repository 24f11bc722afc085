//! Removing old snapshots, and the objects that only they needed.

use std::collections::HashSet;
use std::sync::Arc;

use super::Store;
use super::erasure::Replaced;
use super::lineage::is_related;
use super::object::{Hash, Shelf};
use super::remote::Remote;
use super::root::{ROOTS, Root, is_catalogue, object_name};
use super::session::{Session, list_objects};
use super::shipped::{LOGS, SPILLS, unneeded_logs};
use super::snapshot::has_its_objects;
use super::tree_reader::Node;
use crate::disk::Space;
use crate::{Db, Error, ErrorKind, Result, View};

/// What [`Store::prune`] did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pruned {
    /// The names of the snapshots that it removed.
    pub snapshots: Vec<String>,
    /// How many objects it removed.
    pub objects: u64,
    /// The names of the snapshots that it neither counted nor removed, oldest first: those that
    /// the owner's history does not go on from.
    pub unrelated: Vec<String>,
}

impl Store {
    /// Keeps the newest `keep` snapshots, at least one, and removes the others with whatever only
    /// they need, shipped logs included, and whatever failed runs left. The catalogue and archived keys always stay,
    /// but for objects that an [erasure](Db::forget) has replaced. If a
    /// snapshot to be kept lacks any object, or one to be removed has a key that a catalogue has lost,
    /// nothing is removed.
    ///
    /// A former owner's snapshots count only if the present owner was restored from one of them in
    /// this store, at any remove, or with [`Store::prune_unrelated`]. Otherwise they all stay. So do
    /// those with writes that the owner lacks, as it does if it is a stale copy of the directory.
    pub fn prune(&self, keep: usize) -> Result<Pruned> {
        self.prune_as(None, keep)
    }

    /// The same, but only while the store is `db`'s. A job can call it after a failed snapshot
    /// without harm to a store that turns out to be another's.
    pub fn prune_for(&self, db: &Db, keep: usize) -> Result<Pruned> {
        self.prune_as(Some(db), keep)
    }

    fn prune_as(&self, db: Option<&Db>, keep: usize) -> Result<Pruned> {
        if keep == 0 {
            return Err(Error::invalid("pruning must keep at least one snapshot"));
        }
        let session = Session::begin(self)?;
        if db.is_some_and(|db| db.id() != session.owner) {
            return Err(Error::NotTheOwner { location: self.location().into() });
        }
        let remote = &session.remote;
        let roots = Root::all(remote)?;
        let is_related = is_related(&roots, roots.iter().rfind(|root| root.owner == session.owner));
        let (mut kept, mut old, mut unrelated) = (Vec::new(), Vec::new(), Vec::new());
        for root in roots {
            if is_catalogue(&root.name) {
                kept.push(root);
            } else if self.prune_unrelated || is_related(&root) {
                old.push(root);
            } else {
                unrelated.push(root.name.clone());
                kept.push(root);
            }
        }
        let newest = old.split_off(old.len().saturating_sub(keep));
        let replaced = Replaced::up_to(remote, newest.first().map_or(0, |root| root.generation))?;
        kept.extend(newest);
        let (needed, present) = (needed_by(remote, &kept)?, list_objects(remote)?);
        if !needed.is_subset(&present) {
            self.check_can_spare(remote, &kept, &old, &needed, &present)?;
        }
        let unneeded = present.difference(&needed).filter(|(shelf, _)| *shelf == Shelf::Objects);
        let objects: Vec<_> = unneeded.map(|(shelf, hash)| shelf.name(*hash)).collect();
        let roots = old.iter().map(|root| object_name(&root.name)).collect::<Result<Vec<_>>>()?;
        let [slots, spills] = unneeded_logs(remote, &kept)?;
        // A run that was killed may have left a root that is kept here, but not yet durable.
        remote.call("sync", ROOTS, |objects| objects.sync(ROOTS))?;
        // The roots go first, and durably, so that none is listed without its objects.
        session.remove(ROOTS, &roots)?;
        session.remove(Shelf::Objects.folder(), &objects)?;
        for (folder, names) in [(LOGS, &slots), (SPILLS, &spills)] {
            if !names.is_empty() {
                session.remove(folder, names)?;
            }
        }
        let archived = replaced.remove(&session, present.difference(&needed))?;
        let snapshots = old.into_iter().map(|root| root.name).collect();
        Ok(Pruned {
            snapshots,
            objects: (objects.len() + slots.len() + spills.len()) as u64 + archived,
            unrelated,
        })
    }

    /// An error unless the missing objects are of keys that only catalogues still have, and no `old`
    /// snapshot has their best copy. Catalogues stay for good, and so would stop all pruning.
    fn check_can_spare(
        &self,
        remote: &Arc<Remote>,
        kept: &[Root],
        old: &[Root],
        needed: &HashSet<(Shelf, Hash)>,
        present: &HashSet<(Shelf, Hash)>,
    ) -> Result<()> {
        let snapshots = Vec::from_iter(kept.iter().filter(|it| !is_catalogue(&it.name)).cloned());
        let vital = needed_by(remote, &snapshots)?;
        for &(shelf, hash) in needed.difference(present) {
            if snapshots.is_empty() || shelf != Shelf::Archived || vital.contains(&(shelf, hash)) {
                return remote.at(shelf, hash, Err("the object is missing"));
            }
        }
        let open = |roots: &[Root]| -> Result<Vec<View>> {
            let each = roots.iter().map(|root| self.options().open_image(root.image(remote)));
            each.map(|db| Ok(db?.view().with_expired())).collect()
        };
        let bits_in = |view: &View, key: &[u8]| -> Result<_> {
            let value = view.get(key)?.unwrap_or_default();
            Ok(if has_its_objects(&value, present)? { value.count() } else { 0 })
        };
        let (kept_views, old_views) = (open(kept)?, open(old)?);
        for (_, catalogue) in kept.iter().zip(&kept_views).filter(|it| is_catalogue(&it.0.name)) {
            for found in catalogue.values(Space::User, &[])? {
                let (key, value) = found?;
                if has_its_objects(&value, present)? {
                    continue;
                }
                let (name, mut most) = (&*String::from_utf8_lossy(&key), 0);
                for view in &kept_views {
                    most = most.max(bits_in(view, &key)?);
                }
                for (root, view) in old.iter().zip(&old_views).rev() {
                    if bits_in(view, &key)? > most {
                        let cause = format!(
                            "the snapshot {:?} has the key {name:?}, whose archived objects are missing; copy the key from it into the database, and take a snapshot, before pruning",
                            root.name
                        );
                        return Err(Error::of(ErrorKind::Conflict, cause));
                    }
                }
                tracing::warn!(key = name, "a catalogue lacks objects of an archived key");
            }
        }
        Ok(())
    }
}

/// Every object that these roots reach. It reads their nodes, each once, and none of their parts.
pub(super) fn needed_by(remote: &Arc<Remote>, roots: &[Root]) -> Result<HashSet<(Shelf, Hash)>> {
    let (mut needed, mut seen) = (HashSet::new(), HashSet::new());
    let mut nodes: Vec<_> = roots.iter().flat_map(|root| root.trees.concat()).collect();
    while let Some(hash) = nodes.pop() {
        if !seen.insert(hash) {
            continue;
        }
        needed.insert((Shelf::Objects, hash));
        let (mut node, mut has_entry) = (Node::open(remote, hash)?, true);
        while has_entry {
            if node.level() > 0 {
                nodes.push(node.child(remote)?);
            } else {
                let (_, shelf, parts) = node.value(remote)?;
                needed.extend(parts.iter().map(|part| (shelf, part.hash)));
            }
            has_entry = node.advance(remote)?;
        }
    }
    Ok(needed)
}
