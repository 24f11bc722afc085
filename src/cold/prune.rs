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
use super::tree_reader::Node;
use crate::{Db, Error, Result};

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
    /// snapshot to be kept lacks any object, nothing is removed.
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
            check_lacks_little(remote, &kept, &needed, &present)?;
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
}

/// An error unless the missing objects are of keys that only catalogues still have. Those stay for
/// good, and so would stop all pruning.
fn check_lacks_little(
    remote: &Arc<Remote>,
    kept: &[Root],
    needed: &HashSet<(Shelf, Hash)>,
    present: &HashSet<(Shelf, Hash)>,
) -> Result<()> {
    let snapshots = Vec::from_iter(kept.iter().filter(|it| !is_catalogue(&it.name)).cloned());
    let vital = needed_by(remote, &snapshots)?;
    let missing = Vec::from_iter(needed.difference(present));
    let is_vital = |it: &&&(Shelf, Hash)| {
        snapshots.is_empty() || it.0 != Shelf::Archived || vital.contains(*it)
    };
    if let Some(&&(shelf, hash)) = missing.iter().find(is_vital) {
        return remote.at(shelf, hash, Err("the object is missing"));
    }
    tracing::warn!(
        objects = missing.len(),
        "a catalogue lacks archived objects, which no kept snapshot needs; `verify` names them"
    );
    Ok(())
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
