//! Applying another database's record, in a database that is as that one was before it.

use crate::bitmap::Bitmap;
use crate::db::Setting;
use crate::disk::log::{Change, Record};
use crate::disk::{Origin, Space, archived_layer};
use crate::engine::Transaction;
use crate::history::RawLog;
use crate::{Error, ErrorKind, Result};

/// Applies the changes to the `wanted` keys and to the shared tables. `log` has just given `record`.
pub fn apply_logged(
    tx: &mut Transaction<'_>,
    log: &RawLog,
    mut record: Record,
    wanted: impl Fn(&[u8]) -> bool,
) -> Result<()> {
    record.changes.retain(|change| match change.space {
        Space::User => wanted(&change.key),
        // Settings and what replays keep are each database's own.
        Space::Internal => !matches!(*change.key, [b'r' | b's', ..]),
    });
    let in_file = |change: &mut Change| matches!(change.value, Some((Origin::File { .. }, ..)));
    let in_files: Vec<_> = record.changes.extract_if(.., in_file).collect();
    let (before, sequence, mut store) = (tx.view(), record.head.sequence, None);
    tx.take_in(record, |space, key, origin| {
        let source = match origin {
            Origin::Nothing | Origin::File { .. } => return Ok(Bitmap::default()),
            Origin::Previous => key,
            Origin::Key(source) => source,
            Origin::Archived(locator) => {
                // A stub whose deadline alone changes stays in the store that it is in.
                if before.stored(space, key)?.as_ref().and_then(Bitmap::locator) != Some(locator) {
                    store = log.stores.value_at(locator)?.0;
                }
                return Ok(Bitmap {
                    layers: [archived_layer(locator.clone())].into(),
                    ..Bitmap::default()
                });
            }
        };
        if space == Space::User && !wanted(source) {
            return Err(refusal(sequence, source, "which the pattern leaves out"));
        }
        before
            .stored(space, source)?
            .ok_or_else(|| refusal(sequence, source, "which the target lacks"))
    })?;
    for (key, (origin, meta, patches)) in
        in_files.into_iter().filter_map(|it| Some((it.key, it.value?)))
    {
        let value = tx.value_files.copy_of(&log.whole_value(&origin, meta, patches)?)?;
        tx.replace(&key, value)?;
    }
    let Some(store) = store else { return Ok(()) };
    // The source recalled all of its keys before it changed stores, but we saw only the wanted ones.
    if before.archive_store()?.is_some_and(|old| old != store) {
        for found in before.keys([]) {
            let info = found?;
            if info.archived && !wanted(&info.key) {
                let key = String::from_utf8_lossy(&info.key);
                let cause = format!(
                    "record {sequence} archives in {store}, and the key {key:?}, which the pattern leaves out, is in another store; recall it before the first replay"
                );
                return Err(Error::of(ErrorKind::Conflict, cause));
            }
        }
    }
    Setting::ArchiveStore.set(tx, &store)
}

fn refusal(sequence: u64, key: &[u8], cause: &str) -> Error {
    let key = String::from_utf8_lossy(key);
    Error::of(ErrorKind::Conflict, format!("record {sequence} builds on the key {key:?}, {cause}"))
}
