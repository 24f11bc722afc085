//! What a replay keeps in its target: how far each source has been applied, and notes on its keys.

use crate::db::Db;
use crate::disk::codec::{Input, put_bytes};
use crate::disk::{Entry, Key, Position};
use crate::engine::{Table, Transaction, View, value_of};
use crate::{Error, ErrorKind, Result};

const BOOKMARKS: Table = Table(b"r:");
const LIFTED: Table = Table(b"rl");
pub const NOTES: Table = Table(b"rn");

/// How far one source has been applied.
#[derive(Debug)]
pub struct Bookmark {
    pub source: Vec<u8>,
    pub bytes: Vec<u8>,
    /// Whether only replays have written since. If not, the database has diverged from the source.
    pub is_current: bool,
    /// Whether nothing at all has been written since.
    pub is_last: bool,
}

impl Bookmark {
    /// Stores, with the transaction's writes, how far they take `source`.
    pub fn set(tx: &mut Transaction<'_>, source: &[u8], bytes: &[u8]) -> Result<()> {
        let mut value = (tx.view.position().sequence + 1).to_le_bytes().to_vec();
        put_bytes(&mut value, bytes);
        BOOKMARKS.put(tx, source, &value)
    }

    /// That of every source that was ever replayed into the database.
    pub fn all(view: &View) -> Result<Vec<Self>> {
        let since = view.replayed_since()?;
        let unreadable = || {
            Error::of(ErrorKind::BadData, "the stored place of an earlier replay cannot be read")
        };
        let bookmarks = BOOKMARKS.scan(view)?.map(|found| {
            let (source, value) = found?;
            let (sequence, rest) = value.split_first_chunk().ok_or_else(unreadable)?;
            let sequence = u64::from_le_bytes(*sequence);
            Ok(Self {
                source: source.to_vec(),
                bytes: Input(rest).bytes().map_err(|_| unreadable())?.into(),
                is_current: since.is_some_and(|since| since <= sequence),
                is_last: sequence == view.sequence(),
            })
        });
        bookmarks.collect()
    }
}

/// The note of a restore that stands at `own`, and is `original` but for lifted deadlines.
pub fn lifted_row(own: Position, original: Position) -> Result<(Key, Entry)> {
    let epochs = [own.epoch, original.epoch].map(u64::to_le_bytes).concat();
    Ok((LIFTED.key(b""), Entry::Whole(value_of(&epochs)?)))
}

/// That `original`, if nothing has been written since.
pub fn before_lifting(view: &View) -> Result<Option<Position>> {
    let (row, now) = (LIFTED.get(view, b"")?.unwrap_or_default(), view.position());
    let ([own, original], _) = row.as_chunks() else { return Ok(None) };
    let original = Position { epoch: u64::from_le_bytes(*original), ..now };
    Ok((u64::from_le_bytes(*own) == now.epoch).then_some(original))
}

/// Whether both are handles on one directory.
pub fn is_same_directory(a: &Db, b: &Db) -> bool {
    a.core().dir.path() == b.core().dir.path()
}
