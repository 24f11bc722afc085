//! Restoring a snapshot and the records that follow it.

use std::path::Path;
use std::time::SystemTime;

use super::apply::apply_next;
use super::chain::{Chain, Next};
use crate::cold::erasure::{Forgotten, erase, later_than};
use crate::cold::restore::Tally;
use crate::cold::root::{Root, is_catalogue};
use crate::disk::Space;
use crate::engine::{Durability, Role, unix_ms};
use crate::history::time_of;
use crate::{Db, Deadlines, Error, ErrorKind, Restored, Result, Store};

/// How many records past a time are looked at for one that is stamped before it.
const LOOK_AHEAD: usize = 100_000;
/// How many deadlines one transaction lifts.
const LIFTED_KEYS: usize = 4096;

/// How far a restore follows the shipped logs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Until {
    /// To the last record.
    End,
    /// To the last record before the first that is later than this.
    Time(SystemTime),
    /// To the record with this number.
    Sequence(u64),
}

impl Until {
    fn includes(self, sequence: u64, time_ms: u64) -> bool {
        match self {
            Self::End => true,
            Self::Time(time) => time_ms <= unix_ms(time),
            Self::Sequence(last) => sequence <= last,
        }
    }
}

impl Store {
    /// As [`Store::restore`], but it follows the shipped logs as far as `until` says. With no name, it
    /// starts from the newest snapshot before that point. It fails if the logs do not reach it.
    pub fn restore_until(
        &self,
        name: Option<&str>,
        path: impl AsRef<Path>,
        deadlines: Deadlines,
        until: Until,
    ) -> Result<Restored> {
        let (remote, path) = (self.remote(), path.as_ref());
        let (named, unrelated) = Root::find(&remote, name)?;
        let is_wanted = |root: &Root| {
            name.is_none_or(|name| name == root.name)
                && until.includes(root.position.sequence, root.time_ms)
        };
        let (root, mut chain) = match Chain::from_newest(&remote, is_wanted)? {
            Some(found) => found,
            None if until == Until::End => {
                return self.restore_root(&remote, &named, &unrelated, path, deadlines);
            }
            None => {
                let cause = format!(
                    "the store {} has no such snapshot from before then; if a clock was wrong, choose a record (`Until::Sequence`)",
                    self.location()
                );
                return Err(Error::of(ErrorKind::NotFound, cause));
            }
        };
        let mut done = if self.is_next_wanted(&mut chain, until)? {
            self.options().create_from(
                path,
                &self.view_of(&root, &chain)?,
                true,
                &mut |_, _, _| crate::eval::check_cancel(),
            )?;
            let db = self
                .options()
                .clone()
                .role(Role::Restoring)
                .durability(Durability::Buffered)
                .open(path)?;
            let mut time_ms = root.time_ms;
            while self.is_next_wanted(&mut chain, until)? {
                time_ms = chain.record().1.time_ms;
                apply_next(&db, &mut chain)?;
                self.report("applying", chain.position.sequence - root.position.sequence, 0)?;
            }
            let tally = settle_deadlines(&db, time_ms, deadlines)?;
            let erasures = later_than(&remote, root.generation, &db.view())?;
            if !erasures.is_empty() {
                erase(&db, &erasures, true, &mut Forgotten::default())?;
                db.compact()?;
            }
            db.sync()?;
            db.core().dir.end_replaying()?;
            db.close()?;
            let restored = tally.into_restored(&root, &unrelated);
            Restored { sequence: chain.position.sequence, time: time_of(time_ms), ..restored }
        } else {
            self.restore_root(&remote, &root, &unrelated, path, deadlines)?
        };
        if let Until::Time(_) = until {
            done.ran_out = matches!(chain.peek(), Ok(Next::End | Next::Other));
            done.early_record = find_early(&mut chain, until);
        }
        Ok(done)
    }

    /// An error if the logs stop short of what was asked for.
    fn is_next_wanted(&self, chain: &mut Chain, until: Until) -> Result<bool> {
        let reached = chain.position.sequence;
        if until == Until::Sequence(reached) {
            return Ok(false);
        }
        let is_short = match (chain.peek()?, until) {
            (Next::Record, _) => return Ok(until.includes(reached + 1, chain.record().1.time_ms)),
            (Next::End, Until::End) => false,
            // Writes went on that were never shipped, and some may be from before that time.
            (Next::End | Next::Other, Until::Time(_)) => {
                Root::all(&chain.remote)?.iter().any(|root| {
                    !is_catalogue(&root.name)
                        && root.owner == chain.owner
                        && root.position.sequence > reached
                })
            }
            _ => true,
        };
        if !is_short {
            return Ok(false);
        }
        Err(Error::of(
            ErrorKind::NotFound,
            format!(
                "the logs in {} break off after record {reached}; restore up to that record (`Until::Sequence`), or name another snapshot to start from",
                self.location()
            ),
        ))
    }
}

/// Those records were not asked for, so a flaw in them is no error.
fn find_early(chain: &mut Chain, until: Until) -> Option<u64> {
    for _ in 0..LOOK_AHEAD {
        (chain.peek().ok()? == Next::Record).then_some(())?;
        let entry = chain.record().1;
        if until.includes(entry.position.sequence, entry.time_ms) {
            return Some(entry.position.sequence);
        }
        chain.pass();
    }
    None
}

/// Counts the keys, and lifts the deadlines that have passed since `time_ms` if it is told to.
fn settle_deadlines(db: &Db, time_ms: u64, deadlines: Deadlines) -> Result<Tally> {
    let (view, mut tally, mut lifted) = (db.view(), Tally::default(), Vec::new());
    let lift = |keys: &mut Vec<_>| {
        db.writes()?.transact_replayed(|tx| {
            keys.drain(..).try_for_each(|key| tx.lift_deadline(key).map(drop))
        })
    };
    for found in view.with_expired().values(Space::User, &[])? {
        let (key, mut value) = found?;
        let had_deadline = value.deadline().is_some();
        tally.add(&mut value, time_ms, view.now_ms(), deadlines);
        lifted.extend((had_deadline && value.deadline().is_none()).then_some(key));
        if lifted.len() >= LIFTED_KEYS {
            lift(&mut lifted)?;
        }
    }
    if lifted.is_empty() { Ok(tally) } else { lift(&mut lifted).map(|()| tally) }
}
