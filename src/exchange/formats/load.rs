//! A file into one key.

use std::collections::BTreeMap;
use std::io::{BufReader, Read};

use super::bytes::{self, FirstBit};
use super::{Format, Loaded, id_list, roaring};
use crate::bitmap::{Attribute, Chunk, split};
use crate::engine::ValueBuilder;
use crate::ids::{Id, IdFormat};
use crate::{Db, Error, Result};

/// How many ids are sorted at a time.
const BATCH_IDS: usize = 1 << 21;
/// How many ids one transaction looks up in the dictionary, while other writers wait.
const MAPPED_BATCH_IDS: usize = 4096;

/// How [`Db::load`] reads its input, and what becomes of the key's old value.
#[derive(Clone, Debug)]
#[must_use]
pub struct LoadOptions {
    format: Format,
    merge: bool,
    id_format: IdFormat,
    header: Option<bool>,
}

impl LoadOptions {
    /// Replaces the key, its deadline included, with a file in this format.
    pub fn new(format: Format) -> Self {
        Self { format, merge: false, id_format: IdFormat::Number, header: None }
    }

    /// Adds to the key, which keeps its ids and its deadline.
    pub fn merge(self, merge: bool) -> Self {
        Self { merge, ..self }
    }

    /// Takes [`Format::Ids`] of any text, as [`Db::set_mapped`] does.
    pub fn map_ids(self, map_ids: bool) -> Self {
        self.id_format(if map_ids { IdFormat::Mapped } else { IdFormat::Number })
    }

    /// Says what the ids of [`Format::Ids`] are, as for an import. It replaces
    /// [`map_ids`](Self::map_ids), which stands for [`IdFormat::Mapped`].
    pub fn id_format(self, id_format: IdFormat) -> Self {
        Self { id_format, ..self }
    }

    /// Says whether the first line of [`Format::Ids`] is a header. By default, text above numbers
    /// is one, and so is a usual column name, like `user_id` or `email`, above mapped ids.
    pub fn header(self, header: bool) -> Self {
        Self { header: Some(header), ..self }
    }
}

impl Db {
    /// Reads all of `input`, then stores it in `key` as one write, as durable as any other.
    /// Other writers go on meanwhile. After an error the key is as it was, though mapped ids that
    /// were read keep their place in the dictionary.
    ///
    /// ```
    /// use bitstrata::{Format, LoadOptions};
    ///
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = bitstrata::Db::open(dir.path())?;
    /// db.load("beta", "user_id\n9\n0\n".as_bytes(), &LoadOptions::new(Format::Ids))?;
    /// let mut bytes = Vec::new();
    /// db.view().export("beta", Format::Java)?.write_to(&mut bytes)?;
    /// assert_eq!(bytes, [0x01, 0x02]);
    /// # Ok::<(), bitstrata::Error>(())
    /// ```
    pub fn load(
        &self,
        key: impl AsRef<[u8]>,
        input: impl Read,
        options: &LoadOptions,
    ) -> Result<Loaded> {
        self.load_from(key.as_ref(), &mut BufReader::with_capacity(64 << 10, input), options)
    }

    fn load_from(&self, key: &[u8], input: &mut dyn Read, options: &LoadOptions) -> Result<Loaded> {
        let is_mapped = options.id_format != IdFormat::Number;
        if options.format != Format::Ids && (is_mapped || options.header.is_some()) {
            return Err(Error::invalid("only the format ids has a header or ids to map"));
        }
        let (mut value, mut loaded) = (self.value_builder(key)?, Loaded::default());
        if options.merge {
            self.view().merge_target(key, is_mapped)?;
        }
        let len_bytes = match options.format {
            Format::Ids => {
                let mut ids = IdSet::default();
                loaded = self.read_list(input, options, &mut ids)?;
                ids.push_into(&mut value)?
            }
            Format::Raw => bytes::read(input, FirstBit::High, &mut value)?,
            Format::Java => bytes::read(input, FirstBit::Low, &mut value)?,
            Format::Roaring => roaring::read(input, &mut value)?,
            Format::Roaring64 => roaring::read64(input, false, &mut value)?,
            Format::Roaring64Java => roaring::read64(input, true, &mut value)?,
        };
        let mut value = value.finish(len_bytes)?;
        if is_mapped {
            value.bitmap.meta.attributes.insert(Attribute::Mapped as u8, &[]);
        }
        let ids = value.bitmap.count();
        match options.merge {
            true => self.merge_value(key, &value.bitmap)?,
            false => self.put_value(key, value)?,
        }
        Ok(Loaded { ids, ..loaded })
    }

    fn read_list(
        &self,
        input: &mut dyn Read,
        options: &LoadOptions,
        offsets: &mut IdSet,
    ) -> Result<Loaded> {
        let mut unmapped = Vec::new();
        let loaded = id_list::read(input, options.id_format, options.header, |id| {
            match id {
                Id::Plain(id) => offsets.add(id),
                Id::Mapped(id) => unmapped.push(id.into_owned()),
            }
            if unmapped.len() == MAPPED_BATCH_IDS {
                self.map_into(&mut unmapped, offsets)?;
            }
            Ok(())
        })?;
        if !unmapped.is_empty() {
            self.map_into(&mut unmapped, offsets)?;
        }
        Ok(loaded)
    }

    fn map_into(&self, ids: &mut Vec<String>, offsets: &mut IdSet) -> Result<()> {
        self.transaction(|tx| tx.map_ids(ids))?.into_iter().for_each(|offset| offsets.add(offset));
        ids.clear();
        Ok(())
    }
}

/// Gathers ids that come in any order, in about the memory that their chunks take.
#[derive(Default)]
struct IdSet {
    chunks: BTreeMap<u64, Chunk>,
    batch: Vec<u64>,
    len_bytes: u64,
}

impl IdSet {
    fn add(&mut self, id: u64) {
        self.batch.push(id);
        if self.batch.len() == BATCH_IDS {
            self.absorb_batch();
        }
    }

    fn absorb_batch(&mut self) {
        self.batch.sort_unstable();
        self.batch.dedup();
        self.len_bytes = self.len_bytes.max(self.batch.last().map_or(0, |last| last / 8 + 1));
        for group in self.batch.chunk_by(|a, b| split(*a).0 == split(*b).0) {
            let added = Chunk::from_positions(group.iter().map(|id| split(*id).1));
            let chunk = self.chunks.entry(split(group[0]).0).or_default();
            chunk.add(added.as_ref());
            *chunk = chunk.as_ref().smallest().into_owned();
        }
        self.batch.clear();
    }

    /// Returns the length that the ids need.
    fn push_into(mut self, value: &mut ValueBuilder<'_>) -> Result<u64> {
        self.absorb_batch();
        for (index, chunk) in self.chunks {
            value.push(index, chunk)?;
        }
        Ok(self.len_bytes)
    }
}

/// The ids of a list, read as [`Db::load`] reads [`Format::Ids`] of any text, for
/// [`Db::forget`]. A line with several values is an error, since the others may not be users.
pub fn read_ids(mut input: impl Read) -> Result<(Vec<String>, Loaded)> {
    let mut ids = Vec::new();
    let loaded = id_list::read_lines(&mut input, |id| {
        ids.push(match id {
            Id::Plain(id) => id.to_string(),
            Id::Mapped(id) => id.into_owned(),
        });
    })?;
    Ok((ids, loaded))
}
