//! The archived objects that may go after an erasure.
//!
//! Otherwise none ever goes, since a stub that no root has seen may point to it. A snapshot sees all
//! of its database's stubs, so what it does not need is free once it is the oldest.

use std::collections::HashSet;

use super::remembered::{FOLDER, UNSETTLED, read};
use crate::cold::object::{Hash, Shelf};
use crate::cold::parts::parts_of;
use crate::cold::prune::needed_by;
use crate::cold::remote::Remote;
use crate::cold::root::{Root, is_catalogue};
use crate::cold::session::{Session, list_objects};
use crate::disk::Space;
use crate::ids::UNFINISHED;
use crate::{Result, View};

const LIST: &str = "replaced.";
/// The most hashes in one object.
const LIST_HASHES: usize = 1 << 20;

/// The store's objects, if a snapshot that starts now must list those that it does not need.
pub fn unsettled_objects(remote: &Remote) -> Result<Option<HashSet<(Shelf, Hash)>>> {
    remote.get(UNSETTLED)?.map(|_| list_objects(remote)).transpose()
}

/// `root` is that snapshot, of `view`.
pub fn note_replaced(
    session: &Session,
    before: &HashSet<(Shelf, Hash)>,
    root: &Root,
    view: &View,
) -> Result<()> {
    let remote = &session.remote;
    let mut roots = Root::all(remote)?;
    roots.retain(|other| is_catalogue(&other.name) || other.name == root.name);
    let needed = needed_by(remote, &roots)?;
    let unneeded = before.difference(&needed).filter(|object| object.0 == Shelf::Archived);
    let hashes: Vec<_> = unneeded.map(|object| object.1.0).collect();
    for (number, hashes) in hashes.chunks(LIST_HASHES).enumerate() {
        remote.create_all([(
            format!("{FOLDER}/{LIST}{}.{number}", root.generation),
            hashes.concat(),
        )])?;
    }
    if !has_masks(view)? && UNFINISHED.scan(view)?.next().is_none() {
        session.remove(FOLDER, &[UNSETTLED.into()])?;
    }
    Ok(())
}

pub fn has_masks(view: &View) -> Result<bool> {
    for found in view.with_expired().values(Space::User, &[])? {
        let parts = parts_of(found?.1.locator().map_or(&[], |locator| locator))?;
        if parts.iter().any(|part| !part.cleared.is_empty()) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The lists of the snapshots up to some generation, and the objects on them.
#[derive(Default)]
pub struct Replaced {
    lists: Vec<String>,
    objects: HashSet<(Shelf, Hash)>,
}

impl Replaced {
    pub fn up_to(remote: &Remote, generation: u64) -> Result<Self> {
        let mut replaced = Self::default();
        let generation_of =
            |name: &str| name.strip_prefix(LIST)?.split('.').next()?.parse::<u64>().ok();
        for name in remote.call("list", FOLDER, |objects| objects.list(FOLDER))? {
            if generation_of(&name).is_some_and(|own| own <= generation) {
                let name = format!("{FOLDER}/{name}");
                let hashes = read(remote, &name)?;
                replaced
                    .objects
                    .extend(hashes.as_chunks().0.iter().map(|hash| (Shelf::Archived, Hash(*hash))));
                replaced.lists.push(name);
            }
        }
        Ok(replaced)
    }

    /// Removes those of the objects that are `unneeded`, and returns how many they were.
    pub fn remove<'a>(
        self,
        session: &Session,
        unneeded: impl Iterator<Item = &'a (Shelf, Hash)>,
    ) -> Result<u64> {
        if self.lists.is_empty() {
            return Ok(0);
        }
        let gone = unneeded.filter(|object| self.objects.contains(object));
        let names: Vec<_> = gone.map(|(shelf, hash)| shelf.name(*hash)).collect();
        session.remove(Shelf::Archived.folder(), &names)?;
        session.remove(FOLDER, &self.lists).map(|()| names.len() as u64)
    }
}
