//! Replaying Redis's files: batches of whole units, each stored with its bookmark in the source.

mod apply;
mod batches;
mod bookmark;
mod merging;
mod notes;
mod scripts;
mod strings;
mod whole_keys;

use std::mem;
use std::path::{Path, PathBuf};

use apply::{Applier, Halt};
use batches::{Batches, Ready, dumped_key, is_late};
use bookmark::{Bookmark, Resumption};
use notes::Notes;

use crate::disk::Space;
use crate::eval::beside;
use crate::history::{self, ReplayOptions, Replayed, time_of};
use crate::redis::files::{Batch, FileList, Kind, Reader};
use crate::redis::reply::is_mistake;
use crate::{Db, Error, ErrorKind, Result};

/// Beside a batch that is larger than this, no other is held.
const OVERLAPPED_BYTES: usize = 32 << 20;
/// So many of a dump's keys wait for memory together.
const PREFETCHED_KEYS: usize = 64;

/// A source whose checksums have been checked.
pub struct Files {
    path: PathBuf,
    list: FileList,
}

impl Files {
    /// `None` for a folder that is not Redis's.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let Some(list) = FileList::open(path)? else { return Ok(None) };
        Reader::check(&list)?;
        let path = path.canonicalize().map_err(Error::io("read", path))?;
        Ok(Some(Self { path, list }))
    }

    pub fn replay(&self, db: &Db, options: &ReplayOptions) -> Result<Replayed> {
        if options.until_sequence.is_some() {
            return Err(Error::invalid("Redis's files have no sequence numbers to stop at"));
        }
        if options.merge {
            return merging::merge_dump(db, &self.list, options);
        }
        let resumption = Resumption::find(&db.view(), self, options)?;
        let mut reader = Reader::new(&self.list)?;
        resumption.skip_applied(&mut reader, options)?;
        let mut run = Run { db, files: self, options, resumption, done: Replayed::default() };
        // Otherwise commands without times may have followed it.
        run.done.time = options.until_time.and(run.resumption.bookmark.time_ms.map(time_of));
        run.done.continues = run.resumption.earlier_path.clone();
        if is_late(options, run.resumption.bookmark.time_ms) {
            return Err(Error::of(
                ErrorKind::Conflict,
                "the target is past that time already; use a new one",
            ));
        }
        if run.resumption.is_new() {
            run.done.earlier_keys = db.view().key_count()?;
        }
        let mut batches = Batches { reader, list: &self.list, options };
        run.apply_all(&mut batches)?;
        let torn_end = batches.reader.torn_end.take();
        let time_doubt = options.until_time.and_then(|_| batches.find_early());
        let mut done = Replayed { torn_end, time_doubt, ..run.done };
        (done.in_doubt, done.is_all_in_doubt) = Notes::doubts(&db.view())?;
        Ok(done)
    }
}

struct Run<'a> {
    db: &'a Db,
    files: &'a Files,
    options: &'a ReplayOptions,
    resumption: Resumption,
    done: Replayed,
}

impl Run<'_> {
    /// Reads each batch while the one before it is applied.
    fn apply_all(&mut self, batches: &mut Batches<'_>) -> Result<()> {
        let (mut ready, mut next) = (Ready::default(), Ready::default());
        let mut has_more = batches.read(&mut ready);
        loop {
            let (done, total) = batches.reader.progress();
            let mut apply = || {
                self.note_overlap(&ready.batch);
                self.apply(&ready, ready.batch.units.len())
                    .inspect(|()| self.options.report(done, total))
            };
            if !matches!(has_more, Ok(true)) {
                // What was read before a flaw is applied, so that a corrected file goes on from there.
                return apply().and(has_more.map(drop));
            }
            if ready.batch.heap_bytes() > OVERLAPPED_BYTES {
                apply()?;
                ready = Ready::default();
                has_more = batches.read(&mut ready);
            } else {
                let applied;
                (applied, has_more) = beside(apply, || batches.read(&mut next));
                applied?;
                mem::swap(&mut ready, &mut next);
            }
        }
    }

    fn note_overlap(&mut self, batch: &Batch) {
        let Some(first) = batch.steps.iter().find(|step| !matches!(step.kind, Kind::Early)) else {
            return;
        };
        if let Some(((reached_ms, path), time_ms)) =
            self.resumption.reached.take().zip(first.time_ms)
        {
            // A dump's time is cut to the second.
            self.done.overlaps = (time_ms / 1000 < reached_ms / 1000).then_some(path);
        }
    }

    /// Applies the first `count` units as one transaction. If one of them stops the replay, the
    /// transaction is dropped and made again of those before it.
    fn apply(&mut self, ready: &Ready, count: usize) -> Result<()> {
        let (batch, units) = (&ready.batch, &ready.batch.units[..count]);
        let Some(last) = units.last().filter(|last| last.steps.end > 0) else { return Ok(()) };
        let times = batch.steps[..last.steps.end].iter().rev().find_map(|step| step.time_ms);
        let before = &self.resumption.bookmark;
        let bookmark =
            Bookmark { end: last.end, time_ms: times.or(before.time_ms), ..before.clone() };
        let time = batch.steps[last.steps.end - 1].time_ms.map(time_of);
        let mut done = Replayed { time, ..self.done.clone() };
        let mut reached = None;
        let outcome = self.db.writes()?.transact_replayed(|tx| {
            // The transaction's own view already shows it as a replay's.
            done.was_shared |= self.resumption.check_target(&self.db.view(), self.db.is_guest())?;
            let sequence = tx.view().sequence() + 1;
            let mut applier = Applier::new(tx, &self.files.list, self.options, &mut done)?;
            let order = Vec::from_iter(ready.order.iter().copied().filter(|unit| *unit < count));
            for (place, &index) in order.iter().enumerate() {
                if place % PREFETCHED_KEYS == 0 {
                    let units = order[place..].iter().take(PREFETCHED_KEYS);
                    let keys = units.filter_map(|&unit| dumped_key(batch, unit));
                    applier.tx.view.tree.levels(Space::User).prefetch(keys);
                }
                let steps = &batch.steps[units[index].steps.clone()];
                for step in steps {
                    reached = Some((index, step));
                    applier.apply(batch, step, steps.len() > 1)?;
                }
            }
            reached = None;
            applier.finish()?;
            history::Bookmark::set(tx, &self.resumption.name, &bookmark.encode())?;
            Ok(sequence)
        });
        let (kind, why) = match outcome {
            Ok(sequence) => {
                self.done = done;
                self.resumption.advance(bookmark, sequence);
                return Ok(());
            }
            Err(Halt::Failed(error))
                if is_mistake(&error)
                    && (reached.is_some() || matches!(error, Error::Limit { .. })) =>
            {
                (error.kind(), error.to_string())
            }
            Err(Halt::Failed(error)) => return Err(error),
            Err(Halt::Stop(kind, why)) => (kind, why),
        };
        let Some((index, step)) = reached else { return Err(Error::of(kind, why)) };
        self.apply(ready, index)?;
        Err(Error::of(kind, format!("{}: {why}", self.files.list.describe(step.location))))
    }
}
