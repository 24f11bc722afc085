//! Making a database of a snapshot.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use super::image::Image;
use super::remote::Remote;
use super::root::Root;
use super::shipped::FOLLOWED;
use super::{Deadlines, SnapshotInfo, Store, Until};
use crate::disk::{Entry, Space, new_epoch};
use crate::history::lifted_row;
use crate::{Bitmap, Result};

/// A snapshot that is dated further ahead than this was taken under a wrong clock.
const CLOCK_SLACK_MS: u64 = 60_000;

/// What [`Store::restore`] did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Restored {
    /// The snapshot that was restored.
    pub info: SnapshotInfo,
    /// The last record that the new database has: the snapshot's, or a shipped one after it.
    pub sequence: u64,
    /// The snapshot's time, or that record's.
    pub time: SystemTime,
    /// A later record that is stamped before the time that it stopped at. The clock has jumped, so
    /// choose by number.
    pub early_record: Option<u64>,
    /// Whether the logs ended before the time to stop at. The primary was idle, or had writes that it never shipped.
    pub ran_out: bool,
    /// How many keys the new database has.
    pub keys: u64,
    /// How many of its keys have passed their deadline since it was taken.
    pub expired_keys: u64,
    /// How many more it holds that are absent, since by its own clock they had expired already.
    pub expired_before: u64,
    /// How many of its keys are archived, and so are still read from the store.
    pub archived_keys: u64,
    /// If no name was given, the [unrelated snapshots](Store::unrelated_snapshots) that were passed
    /// over. One of them may be the one that was wanted.
    pub unrelated: Vec<SnapshotInfo>,
}

impl Store {
    /// Makes a new database of a snapshot, chosen as in [`Store::open`], in a missing or empty
    /// directory. It checks all that the snapshot holds, and the database opens only once it is
    /// whole and durable. With no name, it goes on to the last shipped record.
    ///
    /// Keys that are past their deadline by now are absent, unless `deadlines` lifts theirs. One
    /// that had expired before the snapshot keeps its deadline, unless the snapshot is dated in
    /// the future, so that this cannot be told.
    pub fn restore(
        &self,
        name: Option<&str>,
        path: impl AsRef<Path>,
        deadlines: Deadlines,
    ) -> Result<Restored> {
        if name.is_none() {
            return self.restore_until(None, path, deadlines, Until::End);
        }
        let remote = self.remote();
        let (root, unrelated) = Root::find(&remote, name)?;
        self.restore_root(&remote, &root, &unrelated, path.as_ref(), deadlines)
    }

    pub(super) fn restore_root(
        &self,
        remote: &Arc<Remote>,
        root: &Root,
        unrelated: &[Root],
        path: &Path,
        deadlines: Deadlines,
    ) -> Result<Restored> {
        let mut image =
            Image { restored_from: root.origin(remote), ..self.erased_copy(root, remote)?.0 };
        if deadlines == Deadlines::Lift && root.position.sequence > 0 {
            // Backups and standbys take databases at one position to be alike, and would miss the
            // saved keys. Its number stays, so that the original's records can be replayed into it.
            image.position.epoch = new_epoch(path)?;
            image.rows.push(lifted_row(image.position, root.position)?);
            image.rows.push((FOLLOWED.key(b""), Entry::Deleted));
        }
        let view = self.options().open_image(image)?.view().with_expired();
        let (mut done, mut tally) = (0, Tally::default());
        self.options().create_from(path, &view, false, &mut |space, value, now_ms| {
            if space == Space::User {
                tally.add(value, root.time_ms, now_ms, deadlines);
                done += 1;
                self.report("restoring", done, root.keys + root.expired_keys)?;
            }
            Ok(())
        })?;
        Ok(tally.into_restored(root, unrelated))
    }
}

/// The counts of [`Restored`].
#[derive(Default)]
pub(super) struct Tally {
    keys: u64,
    expired_keys: u64,
    expired_before: u64,
    archived_keys: u64,
}

impl Tally {
    /// Counts a value as of `time_ms`, and lifts its deadline if that is asked for and has passed since.
    pub fn add(&mut self, value: &mut Bitmap, time_ms: u64, now_ms: u64, deadlines: Deadlines) {
        let is_misdated = time_ms > now_ms.saturating_add(CLOCK_SLACK_MS);
        if value.meta.is_expired(now_ms) {
            if value.meta.is_expired(time_ms) && !is_misdated {
                self.expired_before += 1;
                return;
            }
            self.expired_keys += 1;
            value.meta.deadline_ms.take_if(|_| deadlines == Deadlines::Lift);
        }
        self.keys += u64::from(!value.meta.is_expired(now_ms));
        self.archived_keys += u64::from(value.locator().is_some());
    }

    pub fn into_restored(self, root: &Root, unrelated: &[Root]) -> Restored {
        let (Self { keys, expired_keys, expired_before, archived_keys }, info) =
            (self, root.info());
        Restored {
            sequence: info.sequence,
            time: info.time,
            early_record: None,
            ran_out: false,
            info,
            keys,
            expired_keys,
            expired_before,
            archived_keys,
            unrelated: unrelated.iter().map(Root::info).collect(),
        }
    }
}
