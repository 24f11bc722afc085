//! Applying shipped records to a database that is as their writer's was.

use super::chain::Chain;
use super::slot::{BODY_PART, Entry, SPILLS, Slot, VALUE_PART};
use crate::bitmap::Bitmap;
use crate::cold::parts::decode_chunks;
use crate::cold::remote::Remote;
use crate::db::Setting;
use crate::disk::codec::{Decoded, Input, put_number};
use crate::disk::log::{Change, Record};
use crate::disk::{DatabaseId, Key, Origin, Position, Space, archived_layer};
use crate::engine::{NewValue, REPLAYED, Table, Transaction, ValueFiles, View};
use crate::{Db, Error, Result};

pub const FOLLOWED: Table = Table(b"rp");

/// The last shipped record that a database has applied. Its own has that number, but another epoch.
#[derive(Clone, Copy)]
pub struct Followed {
    pub position: Position,
    pub owner: DatabaseId,
    /// Where to go on reading.
    pub slot: u64,
}

impl Followed {
    pub fn of(chain: &Chain) -> Self {
        Self { position: chain.position, owner: chain.owner, slot: chain.slot }
    }

    pub fn read(view: &View) -> Result<Option<Self>> {
        let decode = |bytes: &[u8]| {
            let (owner, rest) = bytes.split_first_chunk()?;
            let mut input = Input(rest);
            let position =
                Position { epoch: input.number().ok()?, sequence: input.counter().ok()? };
            Some(Self { position, owner: *owner, slot: input.counter().ok()? })
        };
        Ok(FOLLOWED.get(view, b"")?.as_deref().and_then(decode))
    }

    /// Its internal key and value.
    pub fn row(self) -> (Key, Vec<u8>) {
        let mut bytes = self.owner.to_vec();
        for number in [self.position.epoch, self.position.sequence, self.slot] {
            put_number(&mut bytes, number);
        }
        (FOLLOWED.key(b""), bytes)
    }
}

/// Applies the record that `chain` has found, and moves past it. After an error, the chain must go.
pub fn apply_next(db: &Db, chain: &mut Chain) -> Result<()> {
    let (writer, remote) = (db.writer()?, chain.remote.clone());
    let (slot, entry) = chain.record();
    let (record, values) = match entry.is_spilled {
        true => read_spilled(&remote, slot, entry, &writer.value_files)?,
        false => (sound(&remote, Record::decode(&slot.content[entry.bytes.clone()]))?, Vec::new()),
    };
    chain.pass();
    writer.transact_as_standby(|tx| {
        tx.begin_replayed()?;
        stage(tx, &remote, record, values)?;
        FOLLOWED.put(tx, b"", &Followed::of(chain).row().1)
    })
}

fn stage(
    tx: &mut Transaction<'_>,
    remote: &Remote,
    mut record: Record,
    values: Vec<(Key, NewValue)>,
) -> Result<()> {
    // These tell where a database is and what it follows, so each has its own.
    let own = [REPLAYED.key(b""), FOLLOWED.key(b"")];
    let own =
        own.into_iter().chain([Setting::ArchiveStore, Setting::RestoredFrom].map(Setting::key));
    for key in own {
        record.changes.retain(|change| change.space == Space::User || change.key != key);
    }
    let (before, keys, mut has_stubs) = (tx.view(), record.head.keys, false);
    tx.take_in(record, |space, key, origin| {
        let source = match origin {
            Origin::Nothing => return Ok(Bitmap::default()),
            Origin::Archived(locator) => {
                has_stubs = true;
                let layers = [archived_layer(locator.clone())].into();
                return Ok(Bitmap { layers, ..Bitmap::default() });
            }
            Origin::Previous => before.stored(space, key)?,
            Origin::Key(source) => before.stored(space, source)?,
            Origin::File { .. } => None,
        };
        sound(remote, source.ok_or("a record builds on a value that is not there"))
    })?;
    values.into_iter().try_for_each(|(key, value)| tx.replace(&key, value))?;
    if has_stubs && before.archive_store()?.as_ref() != Some(&remote.location) {
        Setting::ArchiveStore.set(tx, &remote.location)?;
    }
    let is_alike = tx.view.overlay.keys == keys;
    sound(
        remote,
        is_alike.then_some(()).ok_or("a record leaves another number of keys than it says"),
    )
}

/// The record without the changes whose values were in files, and those values.
fn read_spilled(
    remote: &Remote,
    slot: &Slot,
    entry: &Entry,
    files: &ValueFiles,
) -> Result<(Record, Vec<(Key, NewValue)>)> {
    let (mut parts, mut body) = (slot.parts(remote, entry), Vec::new());
    let mut part = parts.next().transpose()?;
    while let Some([BODY_PART, bytes @ ..]) = part.as_deref() {
        body.extend_from_slice(bytes);
        part = parts.next().transpose()?;
    }
    let (mut record, mut values) = (sound(remote, Record::decode(&body))?, Vec::new());
    let is_in_file = |change: &mut Change| matches!(change.value, Some((Origin::File { .. }, ..)));
    for (place, change) in (0..).zip(record.changes.extract_if(.., is_in_file)) {
        let (mut builder, mut head, mut next_index) = (files.builder(), vec![VALUE_PART], 0);
        put_number(&mut head, place);
        while let Some(bytes) = part.as_deref().and_then(|part| part.strip_prefix(&head[..])) {
            let (chunks, span) = sound(remote, decode_chunks(bytes))?;
            let span = span.filter(|span| span.first >= next_index);
            next_index = sound(remote, span.ok_or("a value's parts are out of order"))?.last + 1;
            let mut pushed = Ok(());
            chunks.for_each(|index, patch| {
                pushed = pushed.clone().and_then(|()| builder.push(index, patch.set.into()));
            });
            pushed?;
            part = parts.next().transpose()?;
        }
        let meta = change.value.map(|(_, meta, _)| meta).unwrap_or_default();
        let mut value = builder.finish(meta.len_bytes)?;
        let is_whole = value.bitmap.count() == meta.count && value.bitmap.fits_its_length()?;
        sound(remote, is_whole.then_some(()).ok_or("a value's parts are not all of it"))?;
        value.bitmap.meta = meta;
        values.push((change.key, value));
    }
    match part {
        None => Ok((record, values)),
        Some(_) => Err(Error::damaged(&remote.path(SPILLS), 0, "a part is of no value")),
    }
}

fn sound<T>(remote: &Remote, decoded: Decoded<T>) -> Result<T> {
    decoded.map_err(|check| Error::damaged(&remote.path(super::slot::LOGS), 0, check))
}
