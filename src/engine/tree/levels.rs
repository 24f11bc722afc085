//! One key space's memtables and segments, newest first.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::{Memtable, Source};
use crate::bitmap::Bitmap;
use crate::disk::Entry;
use crate::disk::segment::{Cursor, Segment, key_hash};
use crate::{Error, Result};

/// Newest first.
pub type Segments = Arc<[Arc<Segment>]>;

/// How much of the segments' deadline indexes to read. Memtables are read whole.
#[derive(Clone, Copy)]
pub struct Reach {
    /// No further part is begun after this many deadlines, current or not.
    pub deadlines: u64,
    /// Picks the part to begin with.
    pub start: u64,
}

impl Reach {
    pub const ALL: Self = Self { deadlines: u64::MAX, start: 0 };
}

/// Whole values that are kept elsewhere, in order of their keys.
pub trait RemoteLevel: Send + Sync {
    /// Stands on the first entry at or after `key`, if there is one.
    fn seek(&self, key: &[u8]) -> Result<Option<Box<dyn Source>>>;
}

/// The newest entry of a key, as [`Levels::locate`] finds it.
pub enum Hit<'a> {
    Absent,
    /// As a segment's block holds it.
    Body(&'a [u8]),
    /// A memtable's long value or delta.
    Long(&'a Arc<Entry>),
}

#[derive(Clone, Default)]
pub struct Levels {
    pub active: Memtable,
    /// The memtable that is being flushed.
    pub frozen: Option<Arc<Memtable>>,
    /// Those that the manifest lists, even if a memtable hides them.
    pub segments: Segments,
    /// Only a snapshot that is opened in place has any. No two share a key.
    pub remote: Vec<Arc<dyn RemoteLevel>>,
}

impl Levels {
    /// Tells `found` of the newest entry of each key, which comes with its hash. It looks for all of
    /// them in one level before the next, so that their cache misses overlap. It does not see
    /// `remote` levels, and takes 256 keys at most.
    #[inline]
    pub fn locate(
        &self,
        keys: &[(&[u8], u64)],
        mut found: impl FnMut(usize, Hit<'_>),
    ) -> Result<()> {
        // No body is empty, so this marks a key that a memtable has.
        const TOLD: Option<&[u8]> = Some(&[]);
        let (mut bodies, mut missing): (SmallVec<[_; 16]>, _) =
            (smallvec![None; keys.len()], keys.len());
        let bodies = &mut bodies[..];
        for memtable in self.memtables() {
            let shorts = memtable.shorts.read();
            if let Some((arena, _)) = shorts.as_ref().filter(|_| keys.len() > 1) {
                keys.iter().for_each(|(_, hash)| arena.prefetch_key(*hash));
            }
            for (at, &(key, hash)) in keys.iter().enumerate() {
                if bodies[at].is_some() {
                    continue;
                }
                let short =
                    || shorts.as_ref().and_then(|(arena, instant)| arena.get(key, hash, *instant));
                if let Some(hit) =
                    memtable.longs.get(key, hash).map(Hit::Long).or_else(|| short().map(Hit::Body))
                {
                    found(at, hit);
                    (bodies[at], missing) = (TOLD, missing - 1);
                }
            }
            if missing == 0 {
                return Ok(());
            }
        }
        for segment in self.visible_segments() {
            segment.bodies(keys, bodies)?;
            if bodies.iter().all(Option::is_some) {
                break;
            }
        }
        for (at, body) in bodies.iter().enumerate().filter(|(_, body)| **body != TOLD) {
            found(at, body.map_or(Hit::Absent, Hit::Body));
        }
        Ok(())
    }

    /// Brings into the cache what looking up each of up to 256 keys will read.
    pub fn prefetch<'k>(&self, keys: impl Iterator<Item = &'k [u8]>) {
        let keys = Vec::from_iter(keys.map(|key| (key, key_hash(key))));
        // The lookups themselves report any damage.
        _ = self.locate(&keys, |_, _| {});
    }

    /// The stored value of `key`, whether or not it has expired.
    #[inline]
    pub fn get(&self, key: &[u8]) -> Result<Option<Bitmap>> {
        let hash = key_hash(key);
        let in_memory = self.memtables().map(|memtable| Ok(memtable.get(key, hash)));
        let stored = self.visible_segments().iter().map(|segment| segment.get(key, hash));
        Ok(match stack_up(in_memory.chain(stored).filter_map(Result::transpose), &self.segments)? {
            Entry::Whole(bitmap) => Some(bitmap),
            _ if self.remote.is_empty() => None,
            _ => self.get_remote(key)?,
        })
    }

    #[cold]
    fn get_remote(&self, key: &[u8]) -> Result<Option<Bitmap>> {
        for level in &self.remote {
            if let Some(found) = level.seek(key)?.filter(|found| found.key() == key) {
                return Ok(found.entry()?.bitmap().cloned());
            }
        }
        Ok(None)
    }

    /// Each level that may hold keys with `prefix`, standing on its first key from `start` on.
    pub fn sources(&self, prefix: &[u8], start: &[u8]) -> Result<Vec<Box<dyn Source>>> {
        let mut sources: Vec<Box<dyn Source>> = Vec::new();
        for memtable in self.memtables() {
            sources.extend(memtable.source(start));
        }
        for segment in self.visible_segments() {
            let (first, last) = (&segment.info.first_key[..], &segment.info.last_key[..]);
            if last >= start && (first < prefix || first.starts_with(prefix)) {
                sources.extend(Cursor::seek(segment, start)?.map(|cursor| Box::new(cursor) as _));
            }
        }
        for level in &self.remote {
            sources.extend(level.seek(start)?);
        }
        Ok(sources)
    }

    /// Visits, once each, the stored keys whose deadlines lie in `due_ms`.
    pub fn for_each_due(
        &self,
        due_ms: Range<u64>,
        reach: Reach,
        visit: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        // Every entry carries its key's deadline, so only the newest one counts.
        let in_memory = |newest: usize, key: &[u8]| {
            self.memtables().take(newest).any(|m| m.has(key, key_hash(key)))
        };
        for (age, memtable) in self.memtables().enumerate() {
            memtable.for_each_due(&due_ms, &mut |key| {
                if in_memory(age, key) { Ok(()) } else { visit(key) }
            })?;
        }
        let (segments, mut parts) = (self.visible_segments(), Vec::new());
        for (age, segment) in segments.iter().enumerate() {
            parts.extend(segment.parts_due(due_ms.end)?.map(|part| (age, part)));
        }
        let first = reach.start.checked_rem(parts.len() as u64).unwrap_or(0);
        parts.rotate_left(first as usize);
        let mut looked_at = 0;
        for (age, part) in parts {
            if looked_at >= reach.deadlines {
                break;
            }
            segments[age].for_each_due(part, &due_ms, &mut |key| {
                looked_at += 1;
                let hash = key_hash(key);
                let mut newer = segments[..age].iter().filter_map(|s| s.get(key, hash).transpose());
                let is_stale = in_memory(usize::MAX, key) || newer.next().transpose()?.is_some();
                if is_stale { Ok(()) } else { visit(key) }
            })?;
        }
        Ok(())
    }

    /// The segments that no memtable hides.
    pub fn visible_segments(&self) -> &[Arc<Segment>] {
        if self.memtables().any(|memtable| memtable.hides_older) { &[] } else { &self.segments }
    }

    fn memtables(&self) -> impl Iterator<Item = &Memtable> {
        iter::once(&self.active).chain(self.frozen.as_deref().filter(|_| !self.active.hides_older))
    }
}

/// Resolves one key's entries, newest first, to its whole value or its absence. It takes no more of
/// them than it needs. An error names the oldest of `segments`, where the search ended.
pub fn stack_up(
    mut entries: impl Iterator<Item = Result<Entry>>,
    segments: &[Arc<Segment>],
) -> Result<Entry> {
    let mut entry = entries.next().transpose()?.unwrap_or_default();
    while entry.is_delta() {
        let older = entries.next().transpose()?.unwrap_or_default();
        entry = entry.over(older).ok_or_else(|| {
            let path = segments.last().map_or_else(|| "the log".into(), |segment| segment.path());
            Error::damaged(&path, 0, "a delta has no value under it")
        })?;
    }
    Ok(entry)
}
