//! Figures for operators.

use std::cmp::Reverse;

use super::Db;
use crate::disk::{FileKind, Space};
use crate::engine::KeyInfo;
use crate::{Result, kernel};

const LARGEST_KEYS: usize = 10;

/// A database's sizes. See [`Db::stats`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stats {
    /// How many keys exist.
    pub keys: u64,
    /// The sum of their lengths, which is what Redis would hold in memory.
    pub logical_bytes: u64,
    /// What the segments and the log take on disk.
    pub stored_bytes: u64,
    /// How many segments there are.
    pub segments: u64,
    /// What the log takes on disk.
    pub log_bytes: u64,
    /// How many of those are of logs that are kept, by a setting or until they are shipped.
    pub kept_log_bytes: u64,
    /// The ten longest values, longest first.
    pub largest_keys: Vec<KeyInfo>,
    /// The kernel set in use: `portable`, `avx2`, `avx512bw`, `avx512` or `neon`.
    pub kernel: &'static str,
}

impl Db {
    #[cfg(feature = "server")]
    pub(crate) fn durability(&self) -> crate::engine::Durability {
        self.core().config.durability
    }

    /// Measures the database. It walks the list of keys, and reads none of their bits.
    pub fn stats(&self) -> Result<Stats> {
        let (view, dir) = (self.view(), &self.core().dir);
        let mut stats = Stats {
            keys: 0,
            logical_bytes: 0,
            stored_bytes: 0,
            segments: 0,
            log_bytes: 0,
            kept_log_bytes: 0,
            largest_keys: Vec::new(),
            kernel: kernel::active().name(),
        };
        for (kind, number) in if self.is_snapshot() { Vec::new() } else { dir.files()? } {
            if matches!(kind, FileKind::Log | FileKind::Value) {
                // A flush may have removed it since the listing.
                let len_bytes = dir.open(kind, number).ok().and_then(|file| file.len_bytes().ok());
                stats.log_bytes += len_bytes.unwrap_or(0);
            }
        }
        if !self.is_snapshot() {
            stats.kept_log_bytes = dir.read_manifest()?.kept.iter().map(|kept| kept.bytes).sum();
        }
        stats.stored_bytes = stats.log_bytes;
        for segment in Space::ALL.iter().flat_map(|space| view.tree.levels(*space).segments.iter())
        {
            stats.segments += 1;
            stats.stored_bytes += segment.info.len_bytes;
        }
        for key in view.keys([]) {
            let key = key?;
            stats.keys += 1;
            stats.logical_bytes = stats.logical_bytes.saturating_add(key.len_bytes);
            let size = |key: &KeyInfo| Reverse((key.len_bytes, key.count));
            let place = stats.largest_keys.partition_point(|larger| size(larger) <= size(&key));
            stats.largest_keys.insert(place, key);
            stats.largest_keys.truncate(LARGEST_KEYS);
        }
        Ok(stats)
    }
}
