//! Rewriting the archived objects and the catalogues that hold erased ids.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::remembered::{remember, unsettle};
use super::replaced::has_masks;
use crate::bitmap::{Bitmap, Layer};
use crate::cold::catalogue::PACKED_BYTES;
use crate::cold::object::{Hash, Shelf};
use crate::cold::parts::{self, MAX_PARTS_BYTES, Part, parts_of};
use crate::cold::remote::Remote;
use crate::cold::root::{Root, is_catalogue};
use crate::cold::session::{Session, list_objects};
use crate::cold::snapshot::upload_internal;
use crate::cold::tree_writer::TreeWriter;
use crate::cold::upload::{Uploads, uploading};
use crate::db::Setting;
use crate::disk::Space;
use crate::ids::ERASURES;
use crate::{Db, Result, Store, View};

const BATCH_KEYS: usize = 4096;

/// For each part that was rewritten, those that take its place.
type Rewritten = HashMap<Part, Vec<Part>>;

impl Store {
    /// Returns the bytes that it has uploaded. Nothing else may leave stubs meanwhile.
    pub(in crate::cold) fn scrub(&self, db: &Db) -> Result<u64> {
        let view = db.view().with_expired();
        if view.values(Space::Internal, ERASURES.0)?.next().is_none() || !self.exists()? {
            return Ok(0);
        }
        self.check_holds_stubs(&view)?;
        let session = Session::begin_for(self, db)?;
        let (remote, mut catalogues, mut is_needed) =
            (&session.remote, Vec::new(), has_masks(&view)?);
        remember(remote, &view)?;
        for root in Root::all(remote)?.into_iter().filter(|root| is_catalogue(&root.name)) {
            let (image, is_masked) = self.erased_copy(&root, remote)?;
            is_needed |= is_masked;
            catalogues.push((root, self.options().open_image(image)?.view().with_expired()));
        }
        if !is_needed {
            return Ok(0);
        }
        unsettle(remote)?;

        let (rewritten, uploaded_bytes) =
            uploading(remote, &mut list_objects(remote)?, |uploads| {
                let views = catalogues.iter().map(|it| &it.1).chain([&view]);
                let mut rewritten = Rewritten::new();
                let mut objects = suspects(views)?;
                // A lost object that no erasure is about must not hold one up.
                objects.retain(|hash, parts| {
                    uploads.has(Shelf::Archived, Hash(*hash))
                        || parts.iter().any(|part| !part.cleared.is_empty())
                });
                for (done, (hash, parts)) in (1..).zip(&objects) {
                    rewrite(remote, uploads, Hash(*hash), parts, &mut rewritten)?;
                    self.report("erasing", done, objects.len() as u64)?;
                }
                for (root, keys) in &mut catalogues {
                    let mut tree = TreeWriter::default();
                    for found in keys.values(Space::User, &[])? {
                        let (key, value) = found?;
                        tree.push_stub(
                            uploads,
                            &key,
                            &value.meta,
                            &translate(&value, &rewritten)?,
                        )?;
                    }
                    root.dictionary.1 = keys.dictionary_digest(root.dictionary.0)?;
                    root.trees = [
                        tree.finish(uploads)?.into_iter().collect(),
                        upload_internal(uploads, keys)?,
                    ];
                }
                Ok(rewritten)
            })?;
        // The stubs go first: the masked catalogues are what has an interrupted run start again.
        self.move_stubs(db, &view, &rewritten)?;
        catalogues.iter().try_for_each(|(root, _)| session.publish(root))?;
        Ok(uploaded_bytes)
    }

    fn move_stubs(&self, db: &Db, view: &View, rewritten: &Rewritten) -> Result<()> {
        let mut keys = view.keys([]).filter(|found| found.as_ref().map_or(true, |it| it.archived));
        loop {
            let batch = keys.by_ref().take(BATCH_KEYS).collect::<Result<Vec<_>>>()?;
            if batch.is_empty() {
                return db.sync();
            }
            db.transaction(|tx| {
                for key in batch.iter().map(|info| &info.key) {
                    let Some(now) = tx.view.stored(Space::User, key)? else { continue };
                    let locator = translate(&now, rewritten)?;
                    if now.locator().is_some_and(|old| *old != locator) {
                        tx.put_stub(key, now.meta.clone(), locator)?;
                    }
                }
                Setting::ArchiveStore.set(tx, self.location())
            })?;
        }
    }
}

/// By object, the parts that are masked, and those that may share it with an erased value's bits.
fn suspects<'a>(
    views: impl Iterator<Item = &'a View>,
) -> Result<BTreeMap<[u8; 32], HashSet<Part>>> {
    let mut objects = BTreeMap::<_, HashSet<_>>::new();
    for view in views {
        for found in view.values(Space::User, &[])? {
            let parts = parts_of(found?.1.locator().map_or(&[], |locator| locator))?;
            let is_packed = matches!(&parts[..], [only] if only.bytes.len() <= PACKED_BYTES);
            for part in parts.into_iter().filter(|part| is_packed || !part.cleared.is_empty()) {
                objects.entry(part.hash.0).or_default().insert(part);
            }
        }
    }
    Ok(objects)
}

/// Puts what is left of one object's parts in new ones. If that is all of it, the object stays as it is.
fn rewrite(
    remote: &Remote,
    uploads: &mut Uploads<'_>,
    hash: Hash,
    parts: &HashSet<Part>,
    rewritten: &mut Rewritten,
) -> Result<()> {
    let (content, mut parts) = (remote.fetch(Shelf::Archived, hash)?, Vec::from_iter(parts));
    parts.sort_by_key(|part| (part.bytes.start, part.cleared.clone()));
    let mut packs = vec![(Vec::new(), Vec::new())];
    for old in parts {
        let chunks = remote.at(Shelf::Archived, hash, old.decode(&content))?;
        let value = Bitmap { layers: [Layer::Memory(chunks)].into(), ..Bitmap::default() };
        parts::split(&value, |bytes, span, _| {
            if packs.last().is_some_and(|(pack, _)| pack.len() + bytes.len() > MAX_PARTS_BYTES) {
                packs.push(Default::default());
            }
            let (pack, places) = packs.last_mut().expect("there is one");
            places.push((old, pack.len()..pack.len() + bytes.len(), span));
            pack.extend(bytes);
            Ok(())
        })?;
    }
    for (pack, places) in packs {
        let hash = uploads.put(Shelf::Archived, pack, places.len() == 1)?;
        for (old, bytes, span) in places {
            rewritten.entry(old.clone()).or_default().push(Part::new(hash, bytes, span));
        }
    }
    Ok(())
}

fn translate(value: &Bitmap, rewritten: &Rewritten) -> Result<Arc<[u8]>> {
    let mut locator = Vec::new();
    for old in parts_of(value.locator().map_or(&[], |locator| locator))? {
        let new = rewritten.get(&old).map_or(std::slice::from_ref(&old), Vec::as_slice);
        new.iter().for_each(|part| part.put(&mut locator));
    }
    Ok(locator.into())
}
