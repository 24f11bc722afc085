//! Adding Redis's strings to what a database has, for `pull` and for a replay that merges.

use crate::bitmap::{Attribute, Bitmap, Meta};
use crate::engine::NewValue;
use crate::history::Merged;
use crate::{Db, Result, Transaction};

/// A value with more bits is merged by itself, outside the writers' lock.
const FEW_BITS: u64 = 1 << 12;
/// So much of a value tells whether it is text.
const HEAD_BYTES: u64 = 256;

pub struct Incoming {
    pub key: Vec<u8>,
    pub value: NewValue,
    pub deadline_ms: Option<u64>,
}

/// Stores the values, and tells for each whether all of its bits are here now.
pub fn merge(
    db: &Db,
    batch: Vec<Incoming>,
    replaces: bool,
    done: &mut Merged,
) -> Result<Vec<bool>> {
    db.refresh()?;
    let mut has_news = Vec::<Option<bool>>::new();
    for Incoming { key, value, deadline_ms } in &batch {
        let (new, Some(old)) = (&value.bitmap, db.get(key)?) else {
            has_news.push(Some(true));
            continue;
        };
        if !replaces && would_be_ruined(&old, new)? {
            done.refused.add(key);
            has_news.push(None);
            continue;
        }
        let mut is_news = replaces || is_foreign(&old.meta) || !covers(&old, new)?;
        if replaces && (is_foreign(&old.meta) || !new.includes(&old)?) {
            done.replaced.add(key);
        } else if is_news && !replaces && !is_foreign(&old.meta) {
            db.recall_key(key)?;
            if new.count() > FEW_BITS {
                // First, so that the key cannot expire with the new bits in it.
                db.transaction(|tx| prolong(tx, key, *deadline_ms))?;
                db.merge_value(key, new)?;
                done.changed += 1;
                is_news = false;
            }
        }
        has_news.push(Some(is_news));
    }
    db.transaction(|tx| {
        let each = batch.into_iter().zip(has_news);
        each.map(|(incoming, is_news)| {
            is_news.map_or(Ok(false), |is_news| store(tx, incoming, is_news, replaces, done))
        })
        .collect()
    })
}

fn store(
    tx: &mut Transaction<'_>,
    incoming: Incoming,
    is_news: bool,
    replaces: bool,
    done: &mut Merged,
) -> Result<bool> {
    let Incoming { key, mut value, deadline_ms } = incoming;
    match tx.view.meta(&key)?.filter(|_| !replaces) {
        Some(old) if is_foreign(&old) => {
            done.refused.add(&key);
            return Ok(false);
        }
        Some(_) => {
            prolong(tx, &key, deadline_ms)?;
            if !is_news {
                return Ok(true);
            }
            tx.grow(&key, value.bitmap.len_bytes())?;
            tx.set_bits(&key, value.bitmap.iter().collect::<Result<Vec<_>>>()?)?;
        }
        None => {
            value.bitmap.meta.deadline_ms = deadline_ms;
            tx.put_new(&key, value)?;
        }
    }
    done.changed += 1;
    Ok(true)
}

/// Whether its bits mean something that Redis's do not.
fn is_foreign(meta: &Meta) -> bool {
    [Attribute::Mapped, Attribute::Bloom].into_iter().any(|it| meta.attributes.get(it).is_some())
}

/// Whether these are HyperLogLogs, counters or text, of which the bits of both would make nonsense.
fn would_be_ruined(old: &Bitmap, new: &Bitmap) -> Result<bool> {
    if is_sketch(old)? || is_sketch(new)? {
        return Ok(old.first_difference(new)?.is_some());
    }
    // A short bitmap can look like text, but one that has only gained bits comes to no harm.
    Ok(is_text(new)? && is_text(old)? && !covers(new, old)?)
}

/// A late event's lone bit can be a space or an `@`, but no letter or digit.
fn is_text(value: &Bitmap) -> Result<bool> {
    let head = value.read_bytes(..value.len_bytes().min(HEAD_BYTES))?;
    let text = match str::from_utf8(&head) {
        // The head may end within a character.
        Err(flaw) if flaw.error_len().is_some() || value.len_bytes() <= HEAD_BYTES => {
            return Ok(false);
        }
        _ => String::from_utf8_lossy(&head),
    };
    Ok(text.contains(char::is_alphanumeric)
        && text.chars().all(|it| !it.is_control() || it.is_ascii_whitespace()))
}

fn is_sketch(value: &Bitmap) -> Result<bool> {
    Ok(value.len_bytes() >= 16 && value.read_bytes(..4)? == b"HYLL")
}

fn covers(old: &Bitmap, new: &Bitmap) -> Result<bool> {
    Ok(old.len_bytes() >= new.len_bytes() && old.includes(new)?)
}

/// A merged key lives as long as the longer-lived of the two.
fn prolong(tx: &mut Transaction<'_>, key: &[u8], deadline_ms: Option<u64>) -> Result<()> {
    let Some(old_ms) = tx.view.meta(key)?.and_then(|meta| meta.deadline_ms) else { return Ok(()) };
    tx.swap_deadline(key, deadline_ms.map(|new_ms| new_ms.max(old_ms))).map(drop)
}
