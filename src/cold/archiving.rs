//! Archiving: upload keys and publish the catalogue, read them back, and only then leave stubs.

use super::catalogue::{
    CatalogueWriter, archived_meta, carry_over, dropped_keys, has_other_ids, set_aside,
};
use super::root::{CATALOGUE, Root};
use super::selection::Selected;
use super::session::{Session, list_objects};
use super::snapshot::has_its_objects;
use super::upload::Uploads;
use super::{Selection, Store};
use crate::db::Setting;
use crate::disk::{Key, Space};
use crate::{Bitmap, Db, Error, ErrorKind, Result, View};

/// The most stubs that one transaction leaves.
const BATCH_KEYS: usize = 4096;
/// A transaction also ends after this much was read back, so that few keys change meanwhile.
const BATCH_BYTES: u64 = 64 << 20;

/// What becomes of keys' deadlines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Deadlines {
    /// The keys expire as they would have.
    Keep,
    /// The keys lose their deadlines, and stay. A late event does not give an archived day one again.
    Lift,
}

/// What [`Store::archive`] did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Archived {
    /// How many keys it archived.
    pub keys: u64,
    /// How many were archived already.
    pub already_archived: u64,
    /// How many were written, deleted or expired meanwhile, and were left as they are.
    pub changed_meanwhile: u64,
    /// How many of the uploaded keys are so small that their stubs save next to nothing.
    pub too_small: u64,
    /// The size of the objects that the store did not have already.
    pub uploaded_bytes: u64,
    /// The name that the store's former catalogue now has, if it answers anything that the new one
    /// does not: there are [`dropped`](Self::dropped) keys, or this database's dictionary does not
    /// go on from that one's, as after a take-over. [`Store::open`] reads it under that name.
    pub set_aside: Option<String>,
    /// The keys that had bits in the former catalogue which the new one lacks, in order.
    pub dropped: Vec<Vec<u8>>,
}

impl Store {
    /// Moves the bits of some keys to the store. They still answer every read, and a write brings
    /// a key back. Their disk space returns as segments are compacted, or with [`Db::compact`].
    ///
    /// Other writes go on meanwhile. If any of the keys has a deadline, `deadlines` must say what
    /// becomes of it. A database has one store for all its archived keys.
    ///
    /// It first rewrites the archived objects that hold bits of [forgotten](Db::forget) ids.
    pub fn archive(
        &self,
        db: &Db,
        selection: &Selection,
        deadlines: Option<Deadlines>,
    ) -> Result<Archived> {
        db.writes()?.with_stubbing(|| {
            let scrubbed_bytes = self.scrub(db)?;
            let done = self.archive_alone(db, selection, deadlines)?;
            Ok(Archived { uploaded_bytes: done.uploaded_bytes + scrubbed_bytes, ..done })
        })
    }

    fn archive_alone(
        &self,
        db: &Db,
        selection: &Selection,
        deadlines: Option<Deadlines>,
    ) -> Result<Archived> {
        self.drop_expired_stubs_of_others(db)?;
        let view = db.view();
        let selected = selection.resolve(&view)?;
        let (hot, already_archived) = count_selected(&view, &selected, deadlines)?;
        if hot + already_archived == 0 {
            return Ok(Archived::default());
        }
        self.check_holds_stubs(&view)?;
        // A crash must not take back ids that the catalogue has given offsets to.
        db.sync()?;
        let session = Session::begin_for(self, db)?;
        let lifts = deadlines == Some(Deadlines::Lift);
        let total = hot + already_archived;
        let mut root = Root::next(&session, db, &view, CATALOGUE.into())?;
        let report = |done| self.report("uploading", done, total);
        let mut summary =
            self.write_catalogue(&session, &mut root, view, &selected, lifts, report)?;
        summary.already_archived = already_archived;

        let catalogue = self.options().open_image(root.image(&self.remote()))?.view();
        summary.keys = self.leave_stubs(db, selected.values(&catalogue)?, lifts, hot)?;
        summary.changed_meanwhile = hot.saturating_sub(summary.keys);
        db.sync()?;
        tracing::info!(keys = summary.keys, uploaded_bytes = summary.uploaded_bytes, "archived");
        Ok(summary)
    }

    /// They would tie the database to their store until they are swept, and cannot be recalled.
    fn drop_expired_stubs_of_others(&self, db: &Db) -> Result<()> {
        let view = db.view();
        if view.archive_store()?.is_none_or(|theirs| theirs == self.location()) {
            return Ok(());
        }
        for found in view.with_expired().values(Space::User, &[])? {
            let (key, value) = found?;
            if value.locator().is_some() && value.meta.is_expired(view.now_ms()) {
                db.transaction(|tx| {
                    let now_ms = tx.now_ms();
                    tx.delete_if(&key, |old| old.meta.is_expired(now_ms))
                })?;
            }
        }
        Ok(())
    }

    /// Tells the database that its archived keys are in this store, after the store was moved or
    /// copied here. It is refused if any of their objects is missing.
    pub fn attach(&self, db: &Db) -> Result<()> {
        db.writes()?.with_stubbing(|| {
            self.remote().marker()?;
            self.check_holds_stubs(&db.view())?;
            db.transaction(|tx| Setting::ArchiveStore.set(tx, self.location()))?;
            db.sync()
        })
    }

    /// Publishes `root` as a catalogue of the selected keys and the former catalogue's others.
    fn write_catalogue(
        &self,
        session: &Session,
        root: &mut Root,
        view: View,
        selected: &Selected,
        lifts: bool,
        report: impl Fn(u64) -> Result<()>,
    ) -> Result<Archived> {
        let mut summary = Archived::default();
        let open = |root: &Root| self.options().open_image(root.image(&session.remote));
        let old_root = Root::read(&session.remote, CATALOGUE)?.unwrap_or_default();
        let (old, is_foreign) = (open(&old_root)?.view(), has_other_ids(&old_root, &view)?);
        let upload = |uploads: &mut Uploads<'_>, root: &mut Root| {
            let carried = old.with_expired().values(Space::User, &[])?.filter_map(|found| {
                found.and_then(|(key, value)| carry_over(&view, key, value, is_foreign)).transpose()
            });
            let mut writer = CatalogueWriter::new(root, lifts);
            writer.merge(uploads, carried, selected.values(&view)?, report)?;
            summary.too_small = writer.too_small;
            writer.finish(uploads, &view)
        };
        let keep_former = |root: &Root| {
            summary.dropped = dropped_keys(&old, &open(root)?.view(), is_foreign)?;
            if is_foreign || !summary.dropped.is_empty() {
                let name = set_aside(session, &old_root)?;
                let dropped_keys = summary.dropped.len();
                tracing::warn!(target: "bitstrata::outcome", name, dropped_keys, "set the former catalogue aside");
                summary.set_aside = Some(name);
            }
            Ok(())
        };
        summary.uploaded_bytes = session.add(root, upload, keep_former)?;
        Ok(summary)
    }

    pub(super) fn check_holds_stubs(&self, view: &View) -> Result<()> {
        // Even the database's own store can lack them, as when its disk is not mounted.
        let present = list_objects(&self.remote())?;
        for found in view.with_expired().values(Space::User, &[])? {
            let (key, value) = found?;
            if !has_its_objects(&value, &present)? {
                let (key, here) = (String::from_utf8_lossy(&key), self.location());
                let theirs = view.archive_store()?.filter(|theirs| theirs != here);
                return Err(Error::of(
                    ErrorKind::Conflict,
                    match theirs {
                        Some(theirs) => format!(
                            "the key {key:?} is archived in {theirs} and not in {here}; use that store, copy it whole, or recall its keys first"
                        ),
                        None => format!(
                            "the key {key:?} is archived, but its objects are missing from {here}; is its disk mounted? If they are lost for good, delete the key"
                        ),
                    },
                ));
            }
        }
        Ok(())
    }

    /// Turns into stubs the keys whose values are still what the store gives back.
    fn leave_stubs(
        &self,
        db: &Db,
        mut stored: impl Iterator<Item = Result<(Key, Bitmap)>>,
        lifts: bool,
        total: u64,
    ) -> Result<u64> {
        let (mut archived, mut checked) = (0, 0);
        loop {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            while batch.len() < BATCH_KEYS
                && bytes < BATCH_BYTES
                && let Some((key, value)) = stored.next().transpose()?
            {
                bytes += value.len_bytes().min(value.count().saturating_mul(2));
                batch.push((key, value));
            }
            if batch.is_empty() {
                return Ok(archived);
            }
            let (view, watched) =
                db.writes()?.watch(batch.iter().map(|(key, _)| key.to_vec()).collect())?;
            let mut same = Vec::new();
            for (key, stored) in batch {
                let Some((now, locator)) = view.get(&key)?.zip(stored.locator()) else { continue };
                let is_hot = now.locator().is_none();
                // All that can be left to do for a stub is to lift its deadline.
                let is_lifted = now.locator() == Some(locator) && now.meta != stored.meta;
                if archived_meta(&now, lifts) == stored.meta
                    && (is_lifted || is_hot && stored.same_bits(&now)?)
                {
                    same.push((key, stored.meta.clone(), locator.clone(), is_hot));
                    checked += u64::from(is_hot);
                    self.report("checking", checked.min(total), total)?;
                }
            }
            // The transaction changes the memtable in place only if no view shares it.
            drop(view);
            archived += db.transaction(|tx| {
                let (mut left, written) = (0, watched.written()?);
                for (key, meta, locator, is_hot) in same {
                    // Expiry is not a write.
                    if written.as_ref().is_some_and(|it| !it.contains(&key[..]))
                        && tx.get(&key)?.is_some()
                    {
                        tx.put_stub(&key, meta, locator)?;
                        left += u64::from(is_hot);
                    }
                }
                Setting::ArchiveStore.set(tx, self.location()).map(|()| left)
            })?;
        }
    }
}

/// How many of the keys are hot, and how many archived.
fn count_selected(
    view: &View,
    selected: &Selected,
    deadlines: Option<Deadlines>,
) -> Result<(u64, u64)> {
    let (mut hot, mut archived) = (0, 0);
    for found in selected.values(view)? {
        let (key, value) = found?;
        if value.locator().is_some() {
            archived += 1;
        } else if value.deadline().is_some() && deadlines.is_none() {
            return Err(Error::of(
                ErrorKind::Conflict,
                format!(
                    "the key {:?} has a deadline; say whether archived keys keep theirs or have them lifted (`Deadlines`)",
                    String::from_utf8_lossy(&key)
                ),
            ));
        } else {
            hot += 1;
        }
    }
    Ok((hot, archived))
}
