//! Cutting a source into batches, as far as the options ask.

use crate::history::{ReplayOptions, time_of};
use crate::redis::files::{Batch, FileList, Kind, Reader};
use crate::{Error, ErrorKind, Result};

/// A batch ends with the unit that takes it past either.
pub const BATCH_STEPS: usize = 4096;
pub const BATCH_BYTES: usize = 4 << 20;
/// The same for a dump's keys. So few stay in the CPU's cache until they are stored.
const BATCH_KEYS: usize = 1024;

/// It is aligned, as [`Ready`] is, so that the thread that fills one shares no cache line with another.
#[repr(align(128))]
pub struct Batches<'a> {
    pub reader: Reader<'a>,
    pub list: &'a FileList,
    pub options: &'a ReplayOptions,
}

/// A batch that is ready to be applied.
#[derive(Default)]
#[repr(align(128))]
pub struct Ready {
    pub batch: Batch,
    /// The numbers of its units, in the order in which to apply them.
    pub order: Vec<usize>,
}

impl Batches<'_> {
    /// Reads the next batch, and returns whether another may follow. After an error, it has what
    /// came before the flaw.
    pub fn read(&mut self, ready: &mut Ready) -> Result<bool> {
        ready.batch.clear();
        let has_more = self.fill(&mut ready.batch);
        ready.order = order(&ready.batch);
        has_more
    }

    /// Looks through what lies past the time to stop at for a command from before that time.
    pub fn find_early(&mut self) -> Option<String> {
        let mut batch = Batch::default();
        // That part was not asked for, so a flaw in it is no error.
        while self.reader.next_unit(&mut batch, &|_, _| false).ok()? {
            if let Some(step) =
                batch.steps.last().filter(|step| !is_late(self.options, step.time_ms))
            {
                let at = self.list.describe(step.location);
                return Some(format!(
                    "{at} is stamped before that time, but follows a later command"
                ));
            }
            batch.clear();
        }
        None
    }

    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        let wants = |db, key: &[u8]| db == self.options.redis_db && self.options.wants(key);
        let most = |batch: &Batch| match batch.steps.last().map(|step| step.kind) {
            Some(Kind::String { .. } | Kind::Other { .. }) => BATCH_KEYS,
            _ => BATCH_STEPS,
        };
        while batch.units.len().max(batch.steps.len()) < most(batch)
            && batch.heap_bytes() < BATCH_BYTES
        {
            let first = batch.steps.len();
            if !self.reader.next_unit(batch, &wants)? {
                return Ok(false);
            }
            let Some(last) = batch.steps[first..].last() else { continue };
            if last
                .time_ms
                .map(time_of)
                .zip(self.options.from_time)
                .is_some_and(|(time, from)| time < from)
            {
                batch.steps[first..].iter_mut().for_each(|step| step.kind = Kind::Early);
                continue;
            }
            let needs_time = self.options.until_time.or(self.options.from_time).is_some();
            let refusal = match (is_late(self.options, last.time_ms), last.kind) {
                (true, Kind::Command(_)) => None,
                (true, _) => Some("the dump was saved after that time"),
                _ if needs_time && last.time_ms.is_none() => Some(
                    "this has no time to stop by; an append-only file has times only with aof-timestamp-enabled",
                ),
                _ => continue,
            };
            batch.units.pop();
            let at = self.list.describe(last.location);
            return refusal.map_or(Ok(false), |why| {
                Err(Error::of(ErrorKind::Conflict, format!("{at}: {why}")))
            });
        }
        Ok(true)
    }
}

pub fn is_late(options: &ReplayOptions, time_ms: Option<u64>) -> bool {
    options.until_time.zip(time_ms).is_some_and(|(until, ms)| time_of(ms) > until)
}

/// A dump's keys do not depend on each other, and sorted they miss the cache far less.
fn order(batch: &Batch) -> Vec<usize> {
    let count = batch.units.len();
    if batch.steps.iter().any(|step| matches!(step.kind, Kind::Command(_))) {
        return (0..count).collect();
    }
    let mut keyed: Vec<_> = (0..count).map(|unit| (dumped_key(batch, unit), unit)).collect();
    keyed.sort_unstable();
    keyed.into_iter().map(|(_, unit)| unit).collect()
}

/// The key of a unit that is no command.
pub fn dumped_key(batch: &Batch, unit: usize) -> Option<&[u8]> {
    let step = batch.steps[batch.units[unit].steps.clone()].first()?;
    batch.words(step).next().filter(|_| !matches!(step.kind, Kind::Command(_)))
}
