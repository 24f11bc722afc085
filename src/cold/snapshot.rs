//! Taking a snapshot.

use std::collections::{BTreeMap, HashSet};

use super::erasure::{note_replaced, remember, unsettled_objects};
use super::object::{Hash, Shelf};
use super::parts::parts_of;
use super::remote::Remote;
use super::root::{Root, is_catalogue, object_name};
use super::session::Session;
use super::shipped::check_not_stale;
use super::tree_writer::TreeWriter;
use super::upload::Uploads;
use super::{SnapshotInfo, Store};
use crate::db::Setting;
use crate::disk::Space;
use crate::ids::offset_in;
use crate::{Bitmap, Db, Error, ErrorKind, Result, View};

/// Up to this power of two, the dictionary's newest ids share one tree.
const NEWEST_IDS_LOG: u32 = 12;

/// What [`Store::snapshot`] did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SnapshotTaken {
    /// The new snapshot.
    pub info: SnapshotInfo,
    /// The size of the objects that the store did not have already.
    pub uploaded_bytes: u64,
}

impl Store {
    /// Copies the database as of now into the store, with its deadlines, dictionary and archived
    /// keys. It reads all of the database, and uploads only what the store lacks.
    ///
    /// Writers are not held up, and a read-only handle will do. The snapshot is listed only once
    /// it is whole and durable. With no `name`, it is named by its time. It never replaces another.
    ///
    /// Keys that are past their deadline but still stored are copied too, in case the clock is wrong.
    pub fn snapshot(&self, db: &Db, name: Option<&str>) -> Result<SnapshotTaken> {
        name.map(object_name).transpose()?;
        if name.is_some_and(is_catalogue) {
            return Err(Error::invalid(
                "the name \"archive\", alone or before a '.', is the catalogue's; choose another",
            ));
        }
        let session = Session::begin_for(self, db)?;
        check_not_stale(self, db, &session)?;
        db.refresh()?;
        remember(&session.remote, &db.view())?;
        let unsettled = unsettled_objects(&session.remote)?;
        db.refresh()?;
        let (remote, view) = (&*session.remote, db.view());
        // A crash must not take back what the snapshot shows, or no later record would follow on
        // from it. But a database whose disk is failing needs its backup most of all.
        if let Err(error) = db.sync() {
            tracing::warn!(%error, "the snapshot may show writes that the database will lose");
        }
        let name = free_name(remote, name, view.now_ms())?;
        let mut root = Root::next(&session, db, &view, name)?;
        let upload = |uploads: &mut Uploads<'_>, root: &mut Root| {
            self.upload_keys(uploads, &view, root)?;
            upload_internal(uploads, &view).map(|tops| root.trees[Space::Internal as usize] = tops)
        };
        let uploaded_bytes = session.add(&mut root, upload, |_| Ok(()))?;
        unsettled.map_or(Ok(()), |before| note_replaced(&session, &before, &root, &view))?;
        tracing::info!(name = root.name, keys = root.keys, uploaded_bytes, "took a snapshot");
        db.note_snapshot(root.info().time);
        Ok(SnapshotTaken { info: root.info(), uploaded_bytes })
    }

    fn upload_keys(&self, uploads: &mut Uploads<'_>, view: &View, root: &mut Root) -> Result<()> {
        let (mut tree, total) = (TreeWriter::default(), view.key_count()?);
        let archive = view.archive_store()?.map(|location| self.remote_at(&location));
        for found in view.with_expired().values(Space::User, &[])? {
            let (key, value) = found?;
            match value.locator() {
                None => tree.push(uploads, &key, &value)?,
                Some(locator) => {
                    for hash in objects_of(locator)? {
                        if !uploads.has(Shelf::Archived, hash) {
                            let archive = archive.as_deref().ok_or_else(no_archive)?;
                            uploads.put(
                                Shelf::Archived,
                                archive.fetch(Shelf::Archived, hash)?,
                                true,
                            )?;
                        }
                    }
                    tree.push_stub(uploads, &key, &value.meta, locator)?;
                }
            }
            root.count(&value.meta, value.locator().is_some());
            self.report("uploading", root.keys, total)?;
        }
        root.trees[Space::User as usize].extend(tree.finish(uploads)?);
        Ok(())
    }
}

/// Uploads the dictionary and the settings, and returns their trees.
///
/// New ids fall all over the order of ids, and would change every leaf of a single tree. So the
/// offsets are cut into ranges whose sizes are the binary digits of their number, with a tree for
/// each. An id is then uploaded again only when its range doubles.
pub(super) fn upload_internal(uploads: &mut Uploads<'_>, view: &View) -> Result<Vec<Hash>> {
    let (ids, mut trees) = (view.mapped_count()?, BTreeMap::<u32, TreeWriter>::new());
    for found in view.values(Space::Internal, &[])? {
        let (key, value) = found?;
        let digit = |offset: u64| ((ids ^ offset) | 1 << NEWEST_IDS_LOG).ilog2();
        // These name places, which nothing in a store may.
        if ![Setting::ArchiveStore.key(), Setting::RestoredFrom.key()].contains(&key) {
            trees
                .entry(offset_in(&key, &value).map_or(0, digit))
                .or_default()
                .push(uploads, &key, &value)?;
        }
    }
    trees.into_values().filter_map(|tree| tree.finish(uploads).transpose()).collect()
}

/// The objects that a stub points to.
pub(super) fn objects_of(locator: &[u8]) -> Result<impl Iterator<Item = Hash> + use<>> {
    Ok(parts_of(locator)?.into_iter().map(|part| part.hash))
}

/// Whether all of a stub's objects are `present`. Any other value needs none of them.
pub(super) fn has_its_objects(value: &Bitmap, present: &HashSet<(Shelf, Hash)>) -> Result<bool> {
    let mut hashes = objects_of(value.locator().map_or(&[], |locator| locator))?;
    Ok(hashes.all(|hash| present.contains(&(Shelf::Archived, hash))))
}

fn no_archive() -> Error {
    Error::of(ErrorKind::BadData, "a key is archived, and the database does not say in which store")
}

fn free_name(remote: &Remote, wanted: Option<&str>, now_ms: u64) -> Result<String> {
    let names = Root::names(remote)?;
    // Some file systems would take two spellings for one file.
    let is_free = |name: &str| !names.iter().any(|taken| taken.eq_ignore_ascii_case(name));
    if let Some(name) = wanted {
        let taken = || {
            Error::of(
                ErrorKind::AlreadyExists,
                format!("the store already has a snapshot named {name:?}"),
            )
        };
        return is_free(name).then(|| name.into()).ok_or_else(taken);
    }
    let time = jiff::Timestamp::from_millisecond(now_ms as i64).unwrap_or_default();
    let stem = time.strftime("%Y%m%dT%H%M%SZ").to_string();
    let numbered = (2..).map(|number| format!("{stem}-{number}"));
    Ok([stem.clone()].into_iter().chain(numbered).find(|name| is_free(name)).unwrap_or_default())
}
