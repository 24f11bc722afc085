//! Opening for writing. `FORMAT.md` has the table of states and actions.
//!
//! Nothing that a manifest has listed is removed until one that does without it is durable, so this
//! can be interrupted anywhere and run again.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use parking_lot::{Mutex, ReentrantMutex};

use super::Writer;
use super::flush::SMALL_LOG_BYTES;
use super::{Serial, Unflushed};
use crate::Result;
use crate::disk::codec::Input;
use crate::disk::log::{FIRST_FRAME, LogReader, LogWriter};
use crate::disk::{Directory, FileKind, Kept, LogInfo, Manifest, new_epoch};
use crate::engine::Core;
use crate::engine::Tree;
use crate::engine::ValueFiles;
use crate::engine::load::{Loaded, load, replay};
use crate::engine::time::JumpWatch;
use crate::engine::{Config, Role};

/// A database's files, in order again and with a new log.
pub(super) struct Recovered {
    pub tree: Tree,
    pub manifest: Manifest,
    pub log: Arc<LogWriter>,
    pub unflushed: Unflushed,
    /// The last time that the files knew of before.
    pub last_ms: u64,
}

/// What a writer that recovers without closing still has in memory.
#[derive(Default)]
pub(super) struct Survivor<'a> {
    pub tree: Tree,
    /// The bodies of the records that its log did not take.
    pub unwritten: Vec<Vec<u8>>,
    /// The only value files that may be removed. Another thread may be writing the others.
    pub adopted: Option<&'a [u64]>,
}

impl Writer {
    pub fn open(path: &Path, config: Config) -> Result<Self> {
        let mut dir = Directory::new(config.fs.clone(), path)?;
        let file_lock = dir.lock(config.create)?;
        dir.adopt_manifest()?;
        if config.role != Role::Restoring {
            dir.check_is_restored()?;
        }
        let dir = Arc::new(dir);
        let now_ms = config.clock.now_ms();
        let Recovered { tree, manifest, log, unflushed, last_ms } =
            recover(&dir, now_ms, &Survivor::default())?;
        tracing::debug!(path = %path.display(), sequence = tree.position.sequence, replayed_bytes = unflushed.log_bytes, "opened");

        let heap_bytes = tree.active_bytes();
        let serial = Serial { log: Some(log.clone()), unflushed, spare: None };
        let writer = Self {
            value_files: ValueFiles::new(&dir, &config),
            core: Core::new(dir, config, tree),
            file_lock: Mutex::new(Some(file_lock)),
            serial: ReentrantMutex::new(RefCell::new(serial)),
            log: Mutex::new(log),
            manifest: Mutex::new(manifest),
            flushing: Mutex::default(),
            compacting: Mutex::default(),
            sweeping: Mutex::default(),
            swept: Default::default(),
            jumps: Mutex::new(JumpWatch::new(if last_ms == 0 {
                0
            } else {
                now_ms.saturating_sub(last_ms)
            })),
            signals: Default::default(),
            failures: Default::default(),
            watches: Default::default(),
            tallies: Default::default(),
            had_stubs: Default::default(),
            has_stubs: Default::default(),
            stubbing: Default::default(),
        };
        writer.core.time.start_at(now_ms);
        if writer.core.config.role == Role::Standby {
            writer.bar_writes(Some("this is a standby; write to the primary".into()));
        } else if writer.core.config.background {
            writer.look_for_bar();
        }
        writer.note_pressure(&writer.serial.lock().borrow().unflushed, heap_bytes);
        if writer.has_many_logs() {
            // Writers that never get to close must not pile up logs either.
            writer.flush()?;
            writer.compact_if_crowded()?;
        }
        Ok(writer)
    }
}

pub(super) fn recover(
    dir: &Arc<Directory>,
    now_ms: u64,
    survivor: &Survivor<'_>,
) -> Result<Recovered> {
    let (number, mut manifest) = dir.read_numbered_manifest()?;
    let Loaded { mut tree, mut unflushed, last_log } = load(dir, &manifest, &survivor.tree)?;
    // Before anything is written, since on a full disk the remains of a failed flush or a failed
    // recovery may be what takes the room.
    let spared = |unflushed: &Unflushed, number| {
        unflushed.value_files.contains(&number)
            || survivor.adopted.is_some_and(|adopted| !adopted.contains(&number))
    };
    // An unwritten record may name a value file.
    discard_from(dir, number, &manifest, |it| {
        survivor.adopted.is_some() || spared(&unflushed, it)
    })?;
    if let Some(log) = last_log.filter(|log| log.info.closed_len.is_none()) {
        tracing::info!(
            log = log.info.number,
            sequence = log.position.sequence,
            "recovering after an unclean stop"
        );
        manifest.logs.pop();
        manifest.logs.extend(close_abandoned(dir, &log)?);
        // What these records released is not known; a flush will find out.
        unflushed.released_bytes = SMALL_LOG_BYTES;
    }
    if let Some(info) = write_missing(dir, &tree, survivor)? {
        replay(dir, &mut tree, &mut LogReader::open(dir, info)?, &mut unflushed)?;
        manifest.logs.push(info);
    }
    let log = Arc::new(LogWriter::create(dir, new_epoch(dir.path())?, tree.position)?);
    manifest.logs.push(LogInfo { number: log.number, closed_len: None });
    let last_ms = manifest.kept.iter().map(|kept| kept.time_ms).fold(tree.time_ms, u64::max);
    let last_ms = last_ms.max(std::mem::replace(&mut manifest.time_ms, now_ms));
    dir.publish(&manifest)?;
    discard_from(dir, 0, &manifest, |number| spared(&unflushed, number))?;
    Ok(Recovered { tree, manifest, log, unflushed, last_ms })
}

/// Gives a log of their own to the acknowledged records that follow on from `tree`.
fn write_missing(dir: &Directory, tree: &Tree, survivor: &Survivor<'_>) -> Result<Option<LogInfo>> {
    let (first, last) = (tree.position.sequence + 1, survivor.tree.position);
    let numbered = survivor.unwritten.iter().map(|body| (Input(body).number().unwrap_or(0), body));
    let missing: BTreeMap<_, _> =
        numbered.filter(|it| (first..=last.sequence).contains(&it.0)).collect();
    if !missing.contains_key(&first) {
        return Ok(None);
    }
    let log = LogWriter::create(dir, last.epoch, tree.position)?;
    for (_, (_, body)) in (first..).zip(missing).take_while(|(next, it)| *next == it.0) {
        log.append_body(true, body)?;
    }
    Ok(Some(LogInfo { number: log.number, closed_len: Some(log.seal()?) }))
}

/// Closes a log that `replayed` has read to its end. Records past its last known sync may be only
/// in the page cache, where a failed sync can leave them for good, so they move to a new file.
fn close_abandoned(dir: &Directory, replayed: &LogReader) -> Result<Vec<LogInfo>> {
    let mut log = LogReader::open(dir, replayed.info)?;
    let (mut confirmed_len, mut copy) = (FIRST_FRAME, None);
    while log.position != replayed.position {
        let parent = log.position;
        if log.next_record()?.is_none() {
            return Err(log.damaged("the log changed while it was being recovered"));
        }
        if log.offset <= replayed.durable {
            confirmed_len = log.offset;
            continue;
        }
        let copy = match &mut copy {
            Some(copy) => copy,
            none => none.insert(LogWriter::create(dir, log.epoch, parent)?),
        };
        let body = log.last_body()?;
        copy.append_body(true, body)?;
    }
    let mut closed = Vec::new();
    if confirmed_len > FIRST_FRAME {
        closed.push(LogInfo { number: log.info.number, closed_len: Some(confirmed_len) });
    }
    if let Some(copy) = copy {
        closed.push(LogInfo { number: copy.number, closed_len: Some(copy.seal()?) });
    }
    Ok(closed)
}

/// Removes the numbered files that neither `manifest` nor its logs need.
pub fn discard_unlisted(dir: &Directory, manifest: &Manifest, value_files: &[u64]) -> Result<()> {
    discard_from(dir, 0, manifest, |number| value_files.contains(&number))
}

/// The same from the number `lowest` on, but for the value files that `spares` names.
pub(super) fn discard_from(
    dir: &Directory,
    lowest: u64,
    manifest: &Manifest,
    spares: impl Fn(u64) -> bool,
) -> Result<()> {
    let kept: HashSet<_> = manifest.kept.iter().flat_map(Kept::files).collect();
    for (kind, number) in dir.files()?.into_iter().filter(|(_, number)| *number >= lowest) {
        let is_live = kept.contains(&(kind, number))
            || match kind {
                FileKind::Log => manifest.logs.iter().any(|log| log.number == number),
                FileKind::Segment => {
                    manifest.segments.iter().any(|segment| segment.number == number)
                }
                FileKind::Value => spares(number),
                FileKind::Draft => false,
            };
        // A user's `20250131.log` has a name like ours.
        if !is_live && dir.is_foreign(&dir.path_of(kind, number)) == Some(false) {
            dir.discard(kind, number);
        }
    }
    Ok(())
}
