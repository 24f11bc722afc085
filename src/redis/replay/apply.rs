//! Applying one key or command, so that each kept string is either Redis's or named as in doubt.

use std::sync::Arc;

use smallvec::SmallVec;

use super::notes::{Note, Notes};
use crate::disk::MAX_KEY_BYTES;
use crate::engine::{ReplayClock, Transaction};
use crate::history::{ReplayOptions, Replayed};
use crate::redis::effect::Effect;
use crate::redis::files::{Batch, FileList, Kind, Origin, Step, shown};
use crate::redis::room::OwnRoom;
use crate::redis::table::{effect_of, resolve};
use crate::redis::{Args, Failure, canonical, is};
use crate::{Error, ErrorKind, Result};

pub const WRONG_TYPE: &str = "the key holds another type";
pub const UNSURE_TYPE: &str = "its outcome depends on a key that may have held another type";

pub enum Halt {
    /// The step cannot be applied, for this reason.
    Stop(ErrorKind, String),
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// An archived key, and its locator.
type Stub = (Vec<u8>, Arc<[u8]>);

pub type Applied<T = ()> = Result<T, Halt>;

/// A key, unless it is in another database or outside the pattern.
pub type Kept<'a> = Option<&'a [u8]>;

pub struct Command<'a> {
    pub args: Args<'a>,
    pub step: &'a Step,
    pub origin: Origin,
    pub is_in_transaction: bool,
}

impl Command<'_> {
    /// Whether Redis is known to have carried it out.
    pub fn succeeded(&self) -> bool {
        self.origin == Origin::Aof
    }
}

pub struct Applier<'a, 'db> {
    pub tx: &'a mut Transaction<'db>,
    pub notes: Notes,
    pub options: &'a ReplayOptions,
    pub now_ms: u64,
    has_archive: bool,
    stored_notes: Notes,
    list: &'a FileList,
    pub done: &'a mut Replayed,
}

impl<'a, 'db> Applier<'a, 'db> {
    pub fn new(
        tx: &'a mut Transaction<'db>,
        list: &'a FileList,
        options: &'a ReplayOptions,
        done: &'a mut Replayed,
    ) -> Result<Self> {
        let (notes, now_ms) = (Notes::load(&tx.view())?, tx.now_ms());
        let has_archive = tx.view.archive_store()?.is_some();
        Ok(Self { tx, notes, options, now_ms, has_archive, stored_notes: notes, list, done })
    }

    pub fn finish(self) -> Result<()> {
        if self.notes == self.stored_notes { Ok(()) } else { self.notes.save(self.tx) }
    }

    pub fn apply(&mut self, batch: &Batch, step: &Step, is_in_transaction: bool) -> Applied {
        let args: SmallVec<[&[u8]; 8]> = batch.words(step).collect();
        let archived = self.archived_at_risk(step, &args)?;
        match step.kind {
            Kind::String { deadline_ms } => {
                self.put(args[0], args[1], deadline_ms)?;
                self.done.applied += 1;
                let is_past = deadline_ms.is_some_and(|ms| ms < self.now_ms as i64);
                self.done.expired += u64::from(is_past && !self.options.lifts_deadlines);
            }
            Kind::Other { is_lasting, name } => {
                self.done.left_behind.add(&name.to_string(), args[0]);
                self.remove(args[0], if is_lasting { Note::Other } else { Note::MaybeOther })?;
                self.done.other_types += 1;
            }
            Kind::Early => return Ok(()),
            Kind::Unwanted => {}
            Kind::Command(origin) => {
                let effect = effect_in(&args);
                if effect == Effect::Nothing {
                    return self.remember_script(&args);
                }
                self.tx.set_replay_clock(match (origin, step.time_ms) {
                    (Origin::Monitor, Some(time_ms)) => ReplayClock::At(time_ms),
                    (Origin::Typed, _) if !self.options.lifts_deadlines => {
                        ReplayClock::At(self.now_ms)
                    }
                    _ => ReplayClock::ExpiryOff,
                });
                self.command(effect, &Command { args: &args, step, origin, is_in_transaction })?;
                self.lift_deadlines(step, &args)?;
                self.done.applied += u64::from(step.db == self.options.redis_db);
            }
        }
        if step.db != self.options.redis_db {
            self.done.note_database(step.db);
        }
        for (key, locator) in archived {
            if self.tx.get(&key)?.is_none_or(|now| now.locator() != Some(&locator)) {
                self.done.replaced_archived.add(&key);
            }
        }
        Ok(())
    }

    /// The stubs that a step may replace or delete.
    fn archived_at_risk(&self, step: &Step, args: Args<'_>) -> Result<Vec<Stub>> {
        use Effect::*;
        let view = &self.tx.view;
        let keys = match (step.kind, self.has_archive.then(|| effect_in(args))) {
            (_, None) | (Kind::Unwanted | Kind::Early, _) => Vec::new(),
            (Kind::String { .. } | Kind::Other { .. }, _) => vec![args[0].to_vec()],
            (_, Some(FlushDb | FlushAll | FlushSlots)) => {
                let stubs =
                    view.keys([]).filter(|found| found.as_ref().map_or(true, |it| it.archived));
                stubs.map(|found| Ok(found?.key)).collect::<Result<_>>()?
            }
            (_, Some(Nothing | Edit | Deadline | Filter)) => Vec::new(),
            (_, Some(Rename | RenameNx | Copy | BitOp)) => {
                args.get(2).map(|it| it.to_vec()).into_iter().collect()
            }
            _ => args[1..]
                .iter()
                .filter(|it| it.len() <= MAX_KEY_BYTES)
                .map(|it| it.to_vec())
                .collect(),
        };
        let mut stubs = Vec::new();
        for key in keys {
            stubs.extend(
                view.get(&key)?.and_then(|value| value.locator().cloned()).map(|it| (key, it)),
            );
        }
        Ok(stubs)
    }

    fn lift_deadlines(&mut self, step: &Step, args: Args<'_>) -> Applied {
        if self.options.lifts_deadlines
            && let Ok(command) = resolve(args)
        {
            let options = self.options;
            for key in
                command.keys(args).filter(|key| step.db == options.redis_db && options.wants(key))
            {
                self.tx.lift_deadline(key)?;
            }
        }
        Ok(())
    }

    fn command(&mut self, effect: Effect, command: &Command<'_>) -> Applied {
        use Effect::*;
        let args = command.args;
        match effect {
            FlushDb | FlushAll => self.flush(effect, command),
            FlushSlots => self.flush_slots(command),
            Rename | RenameNx | Copy | Move => self.transfer(effect, command),
            SwapDb => {
                let ours = Some(self.options.redis_db.into());
                let is_ours = |at| args.get(at).and_then(|db: &&[u8]| canonical(db)) == ours;
                match is_ours(1) != is_ours(2) {
                    true => self.doubt_all(command, "it brings in another database's keys"),
                    false => Ok(()),
                }
            }
            // MONITOR shows the commands that a script runs.
            Script if command.origin == Origin::Monitor => Ok(()),
            Script => self.script(command),
            Wide if is(args[0], "bs.mark") => self.mark(command),
            Wide => self.doubt_all(command, "it does not name its keys"),
            Unknown => self.unknown(command),
            _ if command.step.db != self.options.redis_db => Ok(()),
            _ if args.len() < 2 => self.fail_arity(command),
            Edit | EditExisting => self.edit(effect, command),
            Filter if command.origin == Origin::Typed => self.edit(Edit, command),
            Filter => self.other_type(Alters, command),
            Set => self.set(command),
            MSet | MSetNx => self.mset(effect, command),
            BitOp => self.bitop(command),
            Deadline => self.deadline(command),
            Restore => self.restore(command),
            Delete => {
                self.kept_of(command, &args[1..]).try_for_each(|key| self.remove(key, Note::Known))
            }
            Opaque => self.doubt_each(command, [args[1]]),
            MSetEx => self.msetex(command),
            OpaqueOnExisting => self.kept_of(command, &args[1..]).try_for_each(|key| {
                match self.has_string(key)? {
                    true => self.doubt_each(command, [key]),
                    false => self.unsettle(key),
                }
            }),
            Fills | Alters | AltersTwo | Drains | Stores | MayStore => {
                self.other_type(effect, command)
            }
            Nothing => Ok(()),
        }
    }

    /// Which key it writes depends on the series' other days, so all must be here.
    fn mark(&mut self, command: &Command<'_>) -> Applied {
        match command.step.db == self.options.redis_db {
            true if self.options.wants_all() => self.run(command, b"", command.args).map(drop),
            true => self.doubt_all(command, "it does not name its keys"),
            false => Ok(()),
        }
    }

    /// Most likely a module's, which would name the key that it writes, and first.
    fn unknown(&mut self, command: &Command<'_>) -> Applied {
        const WHY: &str = "the command is unknown";
        if command.origin == Origin::Typed && !self.options.keep_going {
            return Err(Halt::Stop(
                ErrorKind::Unsupported,
                format!(
                    "{} is unknown, or cannot be replayed. All before it is applied; correct it and run again, or pass over it with `ReplayOptions::keep_going`",
                    shown(command.args[0])
                ),
            ));
        }
        for (index, arg) in command.args.iter().enumerate().skip(1) {
            let key = self.kept(command.step.db, arg);
            if key.is_some() && (index == 1 || self.has_string(arg)?) {
                self.doubt(command, key, WHY)?;
            }
        }
        Ok(())
    }

    pub fn kept<'k>(&self, db: u32, key: &'k [u8]) -> Kept<'k> {
        (db == self.options.redis_db && self.options.wants(key)).then_some(key)
    }

    pub fn kept_of<'k>(
        &self,
        command: &Command<'_>,
        keys: Args<'k>,
    ) -> impl Iterator<Item = &'k [u8]> + use<'k, 'a> {
        let (options, is_ours) = (self.options, command.step.db == self.options.redis_db);
        keys.iter().copied().filter(move |key| is_ours && options.wants(key))
    }

    pub fn has_string(&self, key: &[u8]) -> Result<bool> {
        Ok(self.tx.get(key)?.is_some())
    }

    pub fn note(&self, key: Kept<'_>) -> Result<Note> {
        let Some(key) = key else { return Ok(Note::Unknown) };
        match self.notes.get(&self.tx.view, key)? {
            // Something other than a replay has written it since.
            Note::Other | Note::MaybeOther if self.has_string(key)? => Ok(Note::Known),
            note => Ok(note),
        }
    }

    pub fn set_note(&mut self, key: &[u8], note: Note) -> Applied {
        Ok(self.notes.set(self.tx, key, note)?)
    }

    /// Whether Redis has the key, if we can tell.
    pub fn exists(&self, key: Kept<'_>) -> Result<Option<bool>> {
        Ok(match (self.note(key)?, key) {
            (Note::Known, Some(key)) => Some(self.has_string(key)?),
            (Note::Other, _) => Some(true),
            _ => None,
        })
    }

    /// A key of another type may have gone.
    pub fn unsettle(&mut self, key: &[u8]) -> Applied {
        match self.note(Some(key))? {
            Note::Other => self.set_note(key, Note::MaybeOther),
            _ => Ok(()),
        }
    }

    pub fn put(&mut self, key: &[u8], value: &[u8], deadline_ms: Option<i64>) -> Applied {
        self.tx.put(key, value)?;
        if let Some(deadline_ms) = deadline_ms.filter(|_| !self.options.lifts_deadlines) {
            self.tx.set_deadline_ms(key, deadline_ms.max(0) as u64)?;
        }
        self.set_note(key, Note::Known)
    }

    /// The key holds no string now.
    pub fn remove(&mut self, key: &[u8], note: Note) -> Applied {
        self.tx.delete(key)?;
        self.set_note(key, note)
    }

    /// Runs `args` for the command, which writes `key`, and returns whether they were accepted.
    pub fn run(&mut self, command: &Command<'_>, key: &[u8], args: Args<'_>) -> Applied<bool> {
        let room = &mut OwnRoom::default();
        match resolve(args).and_then(|found| found.run_or_spoil(self.tx, args, room)) {
            Ok(_) => Ok(true),
            Err(Failure::Database(error)) => Err(error.into()),
            Err(Failure::Refused(text)) if text.starts_with(b"ERR wrong number") => {
                self.fail_arity(command).map(|()| false)
            }
            Err(Failure::Refused(text)) => {
                self.fail(command, Some(key), &shown(&text)).map(|()| false)
            }
        }
    }

    /// Counts a command that Redis would have refused too, unless we know that it did not.
    pub fn fail(&mut self, command: &Command<'_>, key: Kept<'_>, why: &str) -> Applied {
        if command.succeeded() {
            return self.doubt(command, key, &format!("Redis accepted it, but here: {why}"));
        }
        // A capture is expected to hold clients' mistakes.
        if command.origin != Origin::Monitor && self.done.first_mistake.is_none() {
            let at = self.list.describe(command.step.location);
            self.done.first_mistake = Some(format!("{at}: {why}"));
        }
        self.done.failed += 1;
        Ok(())
    }

    pub fn fail_arity(&mut self, command: &Command<'_>) -> Applied {
        let why = format!("wrong number of arguments for {}", shown(command.args[0]));
        // Redis would drop the whole transaction, and would have logged none of it.
        if command.origin != Origin::Monitor && (command.is_in_transaction || command.succeeded()) {
            return Err(Halt::Stop(ErrorKind::BadData, why));
        }
        self.fail(command, None, &why)
    }

    pub fn doubt(&mut self, command: &Command<'_>, key: Kept<'_>, why: &str) -> Applied {
        let Some(key) = key else { return Ok(()) };
        if !self.options.keep_going && self.note(Some(key))? != Note::Unknown {
            return Err(stop(command, &format!("the key \"{}\"", shown(key)), why));
        }
        self.set_note(key, Note::Unknown)
    }

    pub fn doubt_each<'k>(
        &mut self,
        command: &Command<'_>,
        keys: impl IntoIterator<Item = &'k [u8]>,
    ) -> Applied {
        keys.into_iter().try_for_each(|key| {
            self.doubt(command, self.kept(command.step.db, key), "the command is not supported")
        })
    }

    pub fn doubt_all(&mut self, command: &Command<'_>, why: &str) -> Applied {
        if !self.options.keep_going {
            return Err(stop(command, "any key", why));
        }
        self.notes.is_all_in_doubt = true;
        Ok(())
    }
}

fn effect_in(args: Args<'_>) -> Effect {
    match args {
        [name, verb, ..] if is(name, "cluster") && is(verb, "flushslot") => Effect::FlushSlots,
        // With no condition, it takes a key of any type.
        [name, _] if is(name, "delex") => Effect::Delete,
        _ => effect_of(args[0]),
    }
}

fn stop(command: &Command<'_>, keys: &str, why: &str) -> Halt {
    Halt::Stop(
        ErrorKind::Unsupported,
        format!(
            "{} may have changed {keys} in a way that cannot be reproduced: {why}. All before it is applied; go on with `ReplayOptions::keep_going`, which lists the keys in doubt",
            shown(command.args[0])
        ),
    )
}
