//! A snapshot's root: the small object that names its trees, and whose arrival makes it visible.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::image::Image;
use super::object::Hash;
use super::remote::Remote;
use super::tree_reader::Tree;
use crate::bitmap::Meta;
use crate::disk::codec::{Decoded, Input, ensure, put_crc, put_number, strip_crc};
use crate::disk::{DatabaseId, HEADER_BYTES, Header, Position, Space};
use crate::engine::RemoteLevel;
use crate::{Error, Result, View};

pub const ROOTS: &str = "snapshots";
/// The name of the catalogue of archived keys.
pub const CATALOGUE: &str = "archive";
/// The most trees of each space. The dictionary has one for each binary digit of its size.
const MAX_TREES: [u8; 2] = [1, 64];
const MAGIC: [u8; 8] = *b"bstrataR";
const MAX_NAME_BYTES: usize = 100;
/// The last millisecond of the year 9998, so that any time prints.
const MAX_TIME_MS: u64 = 253_370_764_799_999;

/// A snapshot, or the catalogue of archived keys.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SnapshotInfo {
    /// Its name. The catalogue's is `archive`, and that of one which was set aside starts with
    /// `archive.`.
    pub name: String,
    /// The instant that it shows, by the database's clock. Snapshots are not ordered by it.
    pub time: SystemTime,
    /// The sequence number of the last write that it shows.
    pub sequence: u64,
    /// How many keys it has that had not expired by its time.
    pub keys: u64,
    /// The sum of their lengths.
    pub logical_bytes: u64,
}

impl SnapshotInfo {
    /// Whether it is the catalogue of archived keys, or a former one, and so no backup of the rest.
    pub fn is_catalogue(&self) -> bool {
        is_catalogue(&self.name)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Root {
    pub name: String,
    /// The database that wrote it.
    pub owner: DatabaseId,
    /// Above that of every root that the store had when it was written. 0 in version 1.
    pub generation: u64,
    /// The former owners that its database was restored from, at any remove.
    pub ancestors: BTreeSet<DatabaseId>,
    /// The positions of its own and its ancestors' snapshots that its history does not include,
    /// as when it is of a stale copy of the directory.
    pub bypassed: Vec<Position>,
    pub time_ms: u64,
    pub position: Position,
    pub keys: u64,
    pub archived_keys: u64,
    pub logical_bytes: u64,
    /// The keys that are stored though past their deadline at `time_ms`, and how many of them are
    /// stubs. The totals above leave them out.
    pub expired_keys: u64,
    pub expired_stubs: u64,
    /// In a catalogue, how many ids its dictionary has, and their digest.
    pub dictionary: (u64, u64),
    /// The top nodes of each space's trees.
    pub trees: [Vec<Hash>; 2],
}

impl Root {
    /// A root with no keys yet, and no rank among the others.
    pub fn of(view: &View, name: String) -> Self {
        let time_ms = view.now_ms().min(MAX_TIME_MS);
        Self { name, time_ms, position: view.position(), ..Self::default() }
    }

    pub fn count(&mut self, meta: &Meta, is_archived: bool) {
        if meta.is_expired(self.time_ms) {
            self.expired_keys += 1;
            self.expired_stubs += u64::from(is_archived);
        } else {
            self.keys += 1;
            self.archived_keys += u64::from(is_archived);
            self.logical_bytes = self.logical_bytes.saturating_add(meta.len_bytes);
        }
    }

    pub fn info(&self) -> SnapshotInfo {
        SnapshotInfo {
            name: self.name.clone(),
            time: SystemTime::UNIX_EPOCH + Duration::from_millis(self.time_ms),
            sequence: self.position.sequence,
            keys: self.keys,
            logical_bytes: self.logical_bytes,
        }
    }

    pub fn image<'a>(&self, remote: &'a Arc<Remote>) -> Image<'a> {
        let has_stubs = self.archived_keys + self.expired_stubs > 0;
        let levels = |space: Space| {
            let tree = |&top| Arc::new(Tree { remote: remote.clone(), top, space, has_stubs }) as _;
            self.trees[space as usize].iter().map(tree).collect::<Vec<Arc<dyn RemoteLevel>>>()
        };
        Image {
            location: &remote.location,
            time_ms: self.time_ms,
            position: self.position,
            keys: self.keys,
            has_stubs,
            restored_from: None,
            rows: Vec::new(),
            levels: Space::ALL.map(levels),
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Header::encode(MAGIC, self.owner, 0);
        let Position { epoch, sequence } = self.position;
        for number in
            [self.time_ms, epoch, sequence, self.keys, self.archived_keys, self.logical_bytes]
        {
            put_number(&mut out, number);
        }
        put_number(&mut out, self.dictionary.0);
        put_number(&mut out, self.dictionary.1);
        for tops in &self.trees {
            out.push(tops.len() as u8);
            out.extend(tops.iter().flat_map(|top| top.0));
        }
        let ancestors = self.ancestors.len() as u64;
        for number in [self.generation, self.expired_keys, self.expired_stubs, ancestors] {
            put_number(&mut out, number);
        }
        out.extend(self.ancestors.iter().flatten());
        put_number(&mut out, self.bypassed.len() as u64);
        for position in &self.bypassed {
            put_number(&mut out, position.epoch);
            put_number(&mut out, position.sequence);
        }
        put_crc(&mut out);
        out
    }

    /// The root of this name, if there is one.
    pub fn read(remote: &Remote, name: &str) -> Result<Option<Self>> {
        let object = object_name(name)?;
        let Some(bytes) = remote.get(&object)? else { return Ok(None) };
        let path = remote.path(&object);
        let root = Self::decode(name, &Header::decode(MAGIC, &bytes, &path)?, &bytes);
        root.map(Some).map_err(|check| Error::damaged(&path, HEADER_BYTES as u64, check))
    }

    /// The names of all roots.
    pub fn names(remote: &Remote) -> Result<Vec<String>> {
        let mut names = remote.call("list", ROOTS, |objects| objects.list(ROOTS))?;
        names.retain(|name| object_name(name).is_ok());
        names.sort();
        Ok(names)
    }

    fn decode(name: &str, header: &Header, bytes: &[u8]) -> Decoded<Self> {
        let mut input = Input(strip_crc(bytes).ok_or("the checksum does not match")?);
        input.take(HEADER_BYTES as u64)?;
        let mut root = Self {
            name: name.into(),
            owner: header.id,
            time_ms: input.number()?,
            position: Position { epoch: input.number()?, sequence: input.counter()? },
            keys: input.counter()?,
            archived_keys: input.counter()?,
            logical_bytes: input.number()?,
            dictionary: (input.counter()?, input.number()?),
            ..Self::default()
        };
        ensure(root.time_ms <= MAX_TIME_MS, "the time is out of range")?;
        for (tops, most) in root.trees.iter_mut().zip(MAX_TREES) {
            let count = input.byte()?;
            ensure(count <= most, "there are too many trees")?;
            for _ in 0..count {
                tops.push(Hash::read(&mut input)?);
            }
        }
        if header.version() >= 2 {
            root.generation = input.counter()?;
            (root.expired_keys, root.expired_stubs) = (input.counter()?, input.counter()?);
            for _ in 0..input.counter()? {
                let id = input.take(size_of::<DatabaseId>() as u64)?;
                root.ancestors.insert(id.try_into().map_err(|_| "an id is cut short")?);
            }
            for _ in 0..input.counter()? {
                root.bypassed.push(Position { epoch: input.number()?, sequence: input.counter()? });
            }
        }
        input.finish().map(|()| root)
    }
}

/// Whether the name is the catalogue's, or that of one which was set aside.
pub fn is_catalogue(name: &str) -> bool {
    name.split('.').next().is_some_and(|stem| stem.eq_ignore_ascii_case(CATALOGUE))
}

/// Where the root of this name is kept. The name becomes a file's, so it is held to plain letters.
pub fn object_name(name: &str) -> Result<String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    if !(1..=MAX_NAME_BYTES).contains(&name.len())
        || name.starts_with('.')
        || !name.chars().all(is_plain)
    {
        return Err(Error::invalid(format!(
            "a snapshot's name is 1 to {MAX_NAME_BYTES} letters, digits, '-', '_' and '.', with no '.' first"
        )));
    }
    Ok(format!("{ROOTS}/{name}"))
}
