//! Checking all of a store.

use std::collections::HashSet;
use std::sync::Arc;

use super::Store;
use super::erasure::later_than;
use super::object::{Hash, Shelf};
use super::prune::needed_by;
use super::remote::Remote;
use super::root::{Root, object_name};
use super::session::{list_objects, owner_in};
use super::shipped::check_logs;
use crate::disk::Space;
use crate::{Error, Result};

/// What [`Store::verify`] found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[must_use]
pub struct StoreVerification {
    /// How many snapshots were checked, the catalogue included.
    pub snapshots: u64,
    /// How many objects were read.
    pub objects: u64,
    /// Each failed check. If there are none, the store is sound.
    pub damage: Vec<Error>,
    /// The names of the snapshots that cannot be read whole.
    pub broken: Vec<String>,
}

impl StoreVerification {
    /// Records damage, and returns any other error: a store that is out of reach is not damaged.
    fn note<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(
                error @ (Error::Damaged { .. }
                | Error::NewerFormat { .. }
                | Error::ShippedGap { .. }),
            ) => {
                if !self
                    .damage
                    .iter()
                    .rev()
                    .take(1000)
                    .any(|seen| seen.to_string() == error.to_string())
                {
                    self.damage.push(error);
                }
                Ok(None)
            }
            result => result.map(Some),
        }
    }
}

impl Store {
    /// Reads every object and checks it against its checksum and its name, and checks that every
    /// snapshot is in order and has all that it needs, and that the shipped logs have no gap. A prune meanwhile can look like damage.
    pub fn verify(&self) -> Result<StoreVerification> {
        let (remote, mut found) = (self.remote(), StoreVerification::default());
        found.note(owner_in(&remote, &remote.marker()?))?;
        // Roots first: one that comes after the listing of objects would seem to lack some.
        let mut roots = Vec::new();
        for name in Root::names(&remote)? {
            found.snapshots += 1;
            match found.note(Root::read(&remote, &name))? {
                Some(root) => roots.extend(root),
                None => found.broken.push(name),
            }
        }
        let (present, mut sound) = (list_objects(&remote)?, HashSet::new());
        for &(shelf, hash) in &present {
            sound.extend(found.note(remote.fetch(shelf, hash))?.map(|_| (shelf, hash)));
            found.objects += 1;
            self.report("checking", found.objects, present.len() as u64)?;
        }
        roots.sort_by_key(|root| root.generation);
        let logs = check_logs(&remote, &roots, &mut |outcome| found.note(outcome).map(drop));
        found.objects += found.note(logs)?.unwrap_or(0);
        roots.sort_by(|a, b| a.name.cmp(&b.name));
        for root in roots {
            if found.note(self.check_root(&remote, &root, &sound))?.is_none() {
                found.broken.push(root.name);
            }
        }
        Ok(found)
    }

    fn check_root(
        &self,
        remote: &Arc<Remote>,
        root: &Root,
        sound: &HashSet<(Shelf, Hash)>,
    ) -> Result<()> {
        for &(shelf, hash) in needed_by(remote, std::slice::from_ref(root))?.difference(sound) {
            remote.fetch(shelf, hash)?;
        }
        let view = self.options().open_image(root.image(remote))?.view();
        later_than(remote, root.generation, &view)?;
        view.values(Space::Internal, &[])?.try_for_each(|found| found.map(drop))?;
        let mut counted = Root { keys: 0, archived_keys: 0, logical_bytes: 0, ..root.clone() };
        (counted.expired_keys, counted.expired_stubs) = (0, 0);
        for found in view.with_expired().values(Space::User, &[])? {
            let (_, value) = found?;
            counted.count(&value.meta, value.locator().is_some());
        }
        if counted != *root {
            let path = remote.path(&object_name(&root.name)?);
            return Err(Error::damaged(
                &path,
                0,
                "the snapshot's totals are not those of its keys",
            ));
        }
        Ok(())
    }
}
