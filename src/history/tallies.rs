//! Keys that a run must tell its user about.

use std::collections::BTreeMap;

const NAMED_KEYS: usize = 20;
const MAX_TYPES: usize = 64;

/// How many keys something happened to, and the first twenty of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Listed {
    /// How many there were.
    pub count: u64,
    /// The first ones.
    pub keys: Vec<Vec<u8>>,
}

impl Listed {
    pub(crate) fn add(&mut self, key: &[u8]) {
        if !self.keys.iter().any(|known| known == key) {
            self.count += 1;
            self.keys.extend((self.keys.len() < NAMED_KEYS).then(|| key.to_vec()));
        }
    }
}

/// Redis's keys that were left behind since they are not strings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct OtherTypes {
    /// By the name of the type, such as `hash` or `Bloom filter`.
    pub by_type: BTreeMap<String, Listed>,
}

impl OtherTypes {
    pub(crate) fn add(&mut self, kind: &str, key: &[u8]) {
        let kind = match kind {
            "MBbloom--" => "Bloom filter",
            _ if self.by_type.len() >= MAX_TYPES && !self.by_type.contains_key(kind) => "other",
            kind => kind,
        };
        match self.by_type.get_mut(kind) {
            Some(listed) => listed.add(key),
            None => self.by_type.entry(kind.into()).or_default().add(key),
        }
    }
}

/// What came of adding Redis's strings to a database's keys.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Merged {
    /// How many keys were made, overwritten or given more bits.
    pub changed: u64,
    /// The mapped keys, Bloom filters, HyperLogLogs, counters and text that were left as they are, since
    /// Redis's bits mean nothing in them.
    pub refused: Listed,
    /// The keys that lost bits by being overwritten.
    pub replaced: Listed,
}
