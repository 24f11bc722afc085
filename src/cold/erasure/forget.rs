//! Erasing ids from a database's own keys and stubs.

use std::collections::HashSet;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_128;

use super::mask::locator_without;
use crate::bitmap::{Bitmap, Edit, Meta};
use crate::cold::parts::parts_of;
use crate::disk::{Key, Space};
use crate::ids::{ERASURES, Erasure, Targets, UNFINISHED, number, set_among};
use crate::properties::drop_unused_values;
use crate::{Db, Error, Result, Transaction};

const MAX_IDS: usize = 10_000_000;
/// What one transaction takes on, while other writers wait.
const BATCH_IDS: usize = 4096;
const BATCH_KEYS: usize = 1024;
const BATCH_BITS: usize = 1 << 16;
/// A write can copy a bit to a key that a pass has left behind, so passes go on until one finds
/// nothing. A client that keeps setting the bit again must not keep them going for ever.
const MAX_PASSES: usize = 8;

/// What [`Db::forget`] did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Forgotten {
    /// How many ids it took out of the dictionary.
    pub mapped_ids: u64,
    /// How many it took as numbers, for the keys that match.
    pub numeric_ids: u64,
    /// How many were neither: they were never seen, or are forgotten already.
    pub unknown_ids: u64,
    /// How many of those are numbers, which need a pattern unless they are mapped.
    pub unknown_numbers: u64,
    /// How many keys had any of their bits.
    pub keys: u64,
    /// How many of those are archived.
    pub archived_keys: u64,
    /// How many bits it cleared in them.
    pub bits: u64,
    /// How many interrupted erasures it finished.
    pub resumed: u64,
}

impl Db {
    /// Erases up to ten million ids, durably. Mapped ones go from the dictionary, every mapped
    /// key and the properties. Numbers also go from the properties and the unmapped keys that match any of `patterns`, since a bit is not
    /// a user in every key. An id that comes again later starts afresh.
    ///
    /// Archived keys stay archived, and only their parts that hold these offsets are read. Other
    /// writes go on meanwhile. After an interruption, the next call finishes the work.
    ///
    /// The bytes stay in files until [`Db::compact`], and in kept logs. A store applies the erasure
    /// to its older snapshots from the next snapshot, archive run or shipment on.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = bitstrata::Db::open(dir.path())?;
    /// db.set_mapped("beta", &["ada@example.com", "bob@example.com"])?;
    /// db.set_bits("active:20250131", [7, 42])?;
    /// db.forget(&["ada@example.com", "42"], &["active:*"])?;
    /// assert_eq!([db.count("beta")?, db.count("active:20250131")?], [1, 1]);
    /// # Ok::<(), bitstrata::Error>(())
    /// ```
    pub fn forget(
        &self,
        ids: &[impl AsRef<str>],
        patterns: &[impl AsRef<[u8]>],
    ) -> Result<Forgotten> {
        if ids.len() > MAX_IDS {
            return Err(Error::Limit { what: "an erasure", limit: MAX_IDS as u64, unit: "ids" });
        }
        self.writes()?.with_stubbing(|| {
            let (view, mut erasure, mut done) =
                (self.view(), Erasure::default(), Forgotten::default());
            getrandom::fill(&mut erasure.name)
                .map_err(|cause| Error::invalid(cause.to_string()))?;
            erasure.patterns = patterns.iter().map(|pattern| pattern.as_ref().to_vec()).collect();
            for id in ids.iter().map(|id| id.as_ref().trim()) {
                let (offset, number) = (view.offset_of(id)?, number(id.as_bytes()));
                let plain = number.filter(|_| !patterns.is_empty());
                erasure.mapped.extend(offset.map(|offset| (offset, erasure.check(id))));
                erasure.plain.extend(plain);
                let is_unknown = offset.is_none() && plain.is_none();
                done.unknown_ids += u64::from(is_unknown);
                done.unknown_numbers += u64::from(is_unknown && number.is_some());
            }
            erasure.mapped.sort_unstable();
            erasure.mapped.dedup();
            erasure.plain.sort_unstable();
            erasure.plain.dedup();
            (done.mapped_ids, done.numeric_ids) =
                (erasure.mapped.len() as u64, erasure.plain.len() as u64);

            let mut erasures = Erasure::unfinished(&view)?;
            done.resumed = erasures.len() as u64;
            erasures.extend((done.mapped_ids + done.numeric_ids > 0).then_some(erasure));
            drop(view);
            erase(self, &erasures, false, &mut done).map(|()| done)
        })
    }
}

/// What to do to one key, unless it has been replaced meanwhile.
struct Clearing {
    space: Space,
    key: Key,
    offsets: Vec<u64>,
    /// A stub's locator, and the one that takes its place.
    locators: Option<[Arc<[u8]>; 2]>,
}

/// Nothing else may leave stubs meanwhile. If it `is_restoring`, no key counts as expired.
pub fn erase(
    db: &Db,
    erasures: &[Erasure],
    is_restoring: bool,
    done: &mut Forgotten,
) -> Result<()> {
    if erasures.is_empty() {
        return Ok(());
    }
    let writes = db.writes()?;
    let transact = |work: &dyn Fn(&mut Transaction<'_>) -> Result<()>| match is_restoring {
        true => writes.transact_replayed(work),
        false => writes.transact(work),
    };
    transact(&|tx| {
        erasures.iter().try_for_each(|it| {
            ERASURES.put(tx, &it.name, &it.encode())?;
            UNFINISHED.put(tx, &it.name, &[])
        })
    })?;
    db.sync()?;

    // First, so that from here on an event of such an id gets a new offset.
    let targets = Targets::new(erasures, &db.view())?;
    targets.mapped.chunks(BATCH_IDS).try_for_each(|batch| transact(&|tx| tx.unmap(batch)))?;

    let mut clean_locators = HashSet::new();
    for _ in 0..MAX_PASSES {
        db.refresh()?;
        let (view, mut is_clean) = (db.view().with_expired(), true);
        let (mut batch, mut bits) = (Vec::new(), 0);
        for space in Space::ALL {
            for found in view.values(space, &[])? {
                let (key, value) = found?;
                let Some(clearing) = plan(space, key, &value, &targets, &mut clean_locators)?
                else {
                    continue;
                };
                done.keys += u64::from(space == Space::User);
                done.archived_keys += u64::from(clearing.locators.is_some());
                done.bits += if space == Space::User { clearing.offsets.len() as u64 } else { 0 };
                is_clean = false;
                bits += clearing.offsets.len();
                batch.push(clearing);
                if batch.len() >= BATCH_KEYS || bits >= BATCH_BITS {
                    transact(&|tx| batch.iter().try_for_each(|it| clear(tx, it, &targets)))?;
                    (batch, bits) = (Vec::new(), 0);
                }
            }
        }
        if is_clean {
            break;
        }
        transact(&|tx| batch.iter().try_for_each(|it| clear(tx, it, &targets)))?;
    }
    db.refresh()?;
    drop_unused_values(&db.view(), transact)?;
    transact(&|tx| erasures.iter().try_for_each(|it| UNFINISHED.delete(tx, &it.name)))?;
    db.sync()
}

/// `clean` has the locators that are known to have none of these bits, and spares fetching them again.
fn plan(
    space: Space,
    key: Key,
    value: &Bitmap,
    targets: &Targets,
    clean: &mut HashSet<(u128, Key)>,
) -> Result<Option<Clearing>> {
    let lists = targets.of(space, &key, &value.meta);
    let Some(old) = value.locator().filter(|_| !lists.is_empty()) else {
        let offsets = set_among(value, &lists)?;
        return Ok((!offsets.is_empty()).then_some(Clearing {
            space,
            key,
            offsets,
            locators: None,
        }));
    };
    if !clean.insert((xxh3_128(old), key.clone())) {
        return Ok(None);
    }
    let offsets = set_among(value, &lists)?;
    if offsets.is_empty() {
        return Ok(None);
    }
    let new = locator_without(value, parts_of(old)?, &offsets)?;
    clean.remove(&(xxh3_128(old), key.clone()));
    clean.insert((xxh3_128(&new), key.clone()));
    Ok(Some(Clearing { space, key, offsets, locators: Some([old.clone(), new]) }))
}

fn clear(tx: &mut Transaction<'_>, clearing: &Clearing, targets: &Targets) -> Result<()> {
    let Clearing { space, key, offsets, locators } = clearing;
    let Some(now) = tx.view.stored(*space, key)? else { return Ok(()) };
    let lists = targets.of(*space, key, &now.meta);
    let is_target = |offset: &u64| lists.iter().any(|list| list.binary_search(offset).is_ok());
    match (now.locator(), locators) {
        _ if now.meta.is_expired(tx.view.now_ms()) => tx.delete(key).map(drop),
        _ if !offsets.iter().all(is_target) => Ok(()),
        (Some(locator), Some([old, new])) if locator == old => {
            let meta = Meta { count: now.count() - offsets.len() as u64, ..now.meta.clone() };
            tx.put_stub(key, meta, new.clone())
        }
        (Some(_), _) => Ok(()),
        (None, _) => {
            drop(now);
            tx.edit_in(*space, key, |old| {
                let within = offsets.partition_point(|offset| offset / 8 < old.len_bytes());
                Ok((Some(Edit::set_bits(old, &offsets[..within], false)?), ()))
            })
        }
    }
}
