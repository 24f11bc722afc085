//! Which store the stubs of a record point into: a database can change its store over time.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::Result;
use crate::bitmap::{Bitmap, Layer};
use crate::db::Setting;
use crate::disk::log::Record;
use crate::disk::{Origin, Space, archived_layer};
use crate::engine::View;
use crate::engine::{Resolver, text_of};

pub struct Stores {
    resolver: Option<Arc<dyn Resolver>>,
    /// The database's store when the reading began, and its last record then.
    latest: Option<String>,
    latest_sequence: u64,
    /// The setting as the records so far have left it, if they tell.
    logged: Option<Bitmap>,
    /// A former store, and whether it was found to be still there.
    probed: Mutex<Option<(String, bool)>>,
    sequence: u64,
}

impl Stores {
    pub fn new(view: &View) -> Result<Self> {
        Ok(Self {
            resolver: view.tree.resolver.clone(),
            latest: view.archive_store()?,
            latest_sequence: view.sequence(),
            logged: None,
            probed: Mutex::default(),
            sequence: 0,
        })
    }

    pub fn note(&mut self, record: &Record) {
        self.sequence = record.head.sequence;
        let key = Setting::ArchiveStore.key();
        let mut changes = record.changes.iter().rev().take_while(|it| it.space == Space::Internal);
        let Some(change) = changes.find(|change| *change.key == *key) else { return };
        let before = self.logged.take();
        self.logged = change.value.as_ref().and_then(|(origin, meta, patches)| {
            // Format version 1 logged only the bits that changed.
            let mut value = if *origin == Origin::Previous { before? } else { Bitmap::default() };
            value.meta = meta.clone();
            value.absorb(patches.clone());
            Some(value)
        });
    }

    /// The store that the last record named, if it is known.
    pub fn logged(&self) -> Option<String> {
        let bytes = self.logged.as_ref()?.to_bytes().ok()?;
        Some(text_of(&bytes))
    }

    /// The value of a stub of the last record, after the store that has it. That is the store of
    /// that time, unless it has been moved since.
    pub fn value_at(&self, locator: &Arc<[u8]>) -> Result<(Option<String>, Bitmap)> {
        let is_former = |then: &String| {
            self.sequence <= self.latest_sequence && self.latest.as_ref() != Some(then)
        };
        let then = self.logged().filter(|then| !is_former(then) || self.still_has(then, locator));
        let location = then.or_else(|| self.latest.clone());
        let value = self.connect(location.as_deref(), locator)?;
        Ok((location, value))
    }

    fn still_has(&self, location: &str, locator: &Arc<[u8]>) -> bool {
        let probed = &mut *self.probed.lock();
        probed.take_if(|(other, _)| other != location);
        if locator.is_empty() && probed.is_none() {
            return true;
        }
        if let Some((_, is_there)) = probed {
            return *is_there;
        }
        let has = |location| {
            self.connect(location, locator).and_then(|value| value.next_chunk(0)).is_ok()
        };
        let is_there = has(Some(location));
        // It may only have failed to answer. It has moved if the latest has its objects.
        if !is_there && !has(self.latest.as_deref()) {
            return true;
        }
        *probed = Some((location.into(), is_there));
        is_there
    }

    fn connect(&self, location: Option<&str>, locator: &Arc<[u8]>) -> Result<Bitmap> {
        let layer = match self.resolver.as_ref().zip(location) {
            Some((resolver, location)) => Layer::Remote(resolver.layer(location, locator)?),
            None => archived_layer(locator.clone()),
        };
        Ok(Bitmap { layers: [layer].into(), ..Bitmap::default() })
    }
}
