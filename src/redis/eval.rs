//! EVAL and its family: running a script on a view or in a transaction.
//!
//! A script does nothing but through its commands, so it can be stopped and run again. It first
//! runs on a view, with no lock, and only one that comes to a write starts again in a transaction.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, SystemTime};

use parking_lot::{Condvar, Mutex};

use super::args::{Args, check_arity, integer, is};
use super::command::{Command, Cost, Run, nested};
use super::commands::scripts::Scripts;
use super::effect::{self, Effect};
use super::host::{Host, Job, MAX_MEMORY_BYTES, Script, Stop, TIME_LIMIT};
use super::reply::{Failure, Outcome, Reply, refusal};
use super::room::Room;
use super::single::Op;
use super::{lua, table};
use crate::history::time_of;
use crate::{Bitmap, Db, Transaction, View};

/// How many scripts may run on views at once, each with its own limit of memory.
const MAX_READING: usize = 8;

/// Has a say before each of a script's commands. The script can catch a refusal.
pub type Admit<'a> = &'a dyn Fn(&Command, Args<'_>, &View) -> Result<Outcome<()>, Stop>;

/// What the caller allows a script.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    /// As in [`Job`].
    pub time_limit: Option<Duration>,
    pub admit: Admit<'a>,
}

impl Default for Terms<'_> {
    fn default() -> Self {
        Self { time_limit: Some(TIME_LIMIT), admit: &|_, _, _| Ok(Ok(())) }
    }
}

/// A script with its keys and arguments.
pub struct Eval<'a> {
    scripts: Arc<Scripts>,
    pub script: Arc<Script>,
    keys: Args<'a>,
    arguments: Args<'a>,
    may_write: bool,
}

impl<'a> Eval<'a> {
    /// `command` must be one that runs a script.
    pub fn parse(command: &Command, args: Args<'a>, view: &View) -> Outcome<Self> {
        let Run::Script { is_by_hash, may_write } = command.run else {
            unreachable!("only scripts are sent here")
        };
        let unknown = || Failure::Refused(b"NOSCRIPT No matching script. Please use EVAL.".into());
        if is_by_hash && args[1].len() != 40 {
            return Err(unknown());
        }
        let count = usize::try_from(integer(args[2])?);
        let count = count.map_err(|_| refusal("Number of keys can't be negative"))?;
        let (keys, arguments) = args[3..]
            .split_at_checked(count)
            .ok_or_else(|| refusal("Number of keys can't be greater than number of args"))?;
        let scripts = view.attached::<Scripts>();
        let script = match is_by_hash {
            true => scripts.find(args[1]).ok_or_else(unknown)?,
            false => scripts.add(args[1], false)?,
        };
        if !may_write && script.may_write == Some(true) {
            return Err(refusal("Can not execute a script with write flag using *_ro command."));
        }
        let may_write = may_write && script.may_write != Some(false);
        Ok(Self { scripts, script, keys, arguments, may_write })
    }

    /// With a view of its own and then, if it needs one, a transaction. `room` takes the reply.
    pub fn run_alone(&self, db: &Db, terms: Terms<'_>, room: &mut dyn Room) -> Outcome {
        // What the first write would fetch under the writers' lock is fetched before it.
        let admit = |command: &Command, args: Args<'_>, view: &View| {
            let verdict = (terms.admit)(command, args, view)?;
            Ok(verdict.and_then(|()| Ok(command.recall(db, args)?)))
        };
        let turn = Turn::wait(db.view().attached());
        let read = self.on_view(&db.view(), Terms { admit: &admit, ..terms }, room);
        drop(turn);
        let outcome = match read {
            Err(Stop::Writes) => {
                db.transaction(|tx| self.run_with(Keyspace::Transaction(tx), terms, room))
            }
            outcome => outcome,
        };
        outcome.map_err(Stop::into_failure)
    }

    pub fn on_view(&self, view: &View, terms: Terms<'_>, room: &mut dyn Room) -> Stopped {
        self.run_with(Keyspace::View(view), terms, room)
    }

    /// If it is stopped, the transaction is as it was.
    pub fn run_in(
        &self,
        tx: &mut Transaction<'_>,
        terms: Terms<'_>,
        room: &mut dyn Room,
    ) -> Stopped {
        tx.all_or_nothing(|tx| self.run_with(Keyspace::Transaction(tx), terms, room))
    }

    fn run_with(&self, keys: Keyspace<'_, '_>, terms: Terms<'_>, room: &mut dyn Room) -> Stopped {
        let mut host = self.host(keys, terms.admit);
        let reply = self.run_on(&mut host, terms.time_limit, None)?;
        room.take(reply.size_bytes())?;
        Ok(reply)
    }

    pub fn host<'h, 'db>(&self, keys: Keyspace<'h, 'db>, admit: Admit<'h>) -> Commands<'h, 'db> {
        Commands { keys, admit, may_write: self.may_write, last_read: None }
    }

    pub fn run_on(
        &self,
        host: &mut dyn Host,
        time_limit: Option<Duration>,
        seed: Option<u32>,
    ) -> Stopped {
        let Self { scripts, script, keys, arguments, .. } = self;
        let job = Job { script, keys, arguments, time_limit, kills: scripts.kills.clone(), seed };
        let can_be_killed = usize::from(time_limit.is_some());
        scripts.running.fetch_add(can_be_killed, SeqCst);
        let outcome = lua::run(&job, host);
        scripts.running.fetch_sub(can_be_killed, SeqCst);
        outcome
    }
}

pub type Stopped = Result<Reply, Stop>;

pub enum Keyspace<'a, 'db> {
    View(&'a View),
    Transaction(&'a mut Transaction<'db>),
}

/// Runs a script's commands.
pub struct Commands<'a, 'db> {
    keys: Keyspace<'a, 'db>,
    admit: Admit<'a>,
    may_write: bool,
    last_read: Option<LastRead>,
}

/// The key of which the last command read a bit. A streak reads many, and needs to find it only once.
struct LastRead {
    command: &'static str,
    key: Vec<u8>,
    value: Option<Bitmap>,
}

impl Host for Commands<'_, '_> {
    fn call(&mut self, args: Args<'_>) -> Stopped {
        let outcome = match self.resolve(args) {
            // Locks announce their release so. Nobody can have subscribed.
            Err(_) if args.len() == 3 && is(args[0], "publish") => Ok(Reply::Integer(0)),
            Ok(command) => self.run(command, args)?,
            Err(failure) => Err(failure),
        };
        Ok(outcome.or_else(Failure::into_reply)?)
    }

    fn now(&self) -> SystemTime {
        time_of(match &self.keys {
            Keyspace::View(view) => view.now_ms(),
            Keyspace::Transaction(tx) => tx.now_ms(),
        })
    }
}

impl Commands<'_, '_> {
    fn resolve(&self, args: Args<'_>) -> Outcome<&'static Command> {
        let command = match table::find(args[0]) {
            Some(command) if !command.is_script() && !is(args[0], "script") => command,
            None if effect::is_of_other_type(args[0]) => return table::resolve(args),
            None if table::effect_of(args[0]) == Effect::Unknown => {
                return Err(refusal("Unknown Redis command called from script"));
            }
            _ => return Err(nested()),
        };
        check_arity(command.name, command.arity, args)
            .map_err(|_| refusal("Wrong number of args calling Redis command from script"))?;
        if command.writes() && !self.may_write {
            return Err(refusal("Write commands are not allowed from read-only scripts."));
        }
        Ok(table::narrowed(command, args))
    }

    fn run(&mut self, command: &Command, args: Args<'_>) -> Result<Outcome, Stop> {
        let view = match &self.keys {
            Keyspace::View(view) => view,
            Keyspace::Transaction(tx) => &tx.view,
        };
        let read = (command.single)(args).and_then(|single| match single.op {
            Op::Get { offset } => Some((single, offset)),
            _ => None,
        });
        if let Some(((single, offset), last)) = read.zip(self.last_read.as_mut())
            && last.command == command.name
            && last.key == args[1]
        {
            let value = match &last.value {
                Some(value) => value,
                None => last.value.insert(view.get(args[1])?.unwrap_or_default()),
            };
            return Ok(Ok(single.reply(value.get_bit(offset)?)));
        }
        self.last_read = None;
        if let Err(failure) = (self.admit)(command, args, view)? {
            return Ok(Err(failure));
        }
        if let Some((single, offset)) = read {
            self.last_read =
                Some(LastRead { command: command.name, key: args[1].into(), value: None });
            return Ok(Ok(single.reply(view.get_bit(args[1], offset)?)));
        }
        let mut room = ScriptRoom(0);
        match (command.cost)(args) {
            Cost::Copy(span) => room.0 = command.span_bytes(view, args, span)?,
            Cost::Unpack(bytes) => room.0 = bytes,
            _ => {}
        }
        let outcome = room.take(0).map(|()| match &mut self.keys {
            Keyspace::View(view) => command.read(view, args, &mut room),
            Keyspace::Transaction(tx) => Some(command.run_in(tx, args, &mut room)),
        });
        match outcome {
            Ok(outcome) if room.take(0).is_ok() => outcome.ok_or(Stop::Writes),
            _ => Err(Stop::out_of_memory()),
        }
    }
}

/// The bytes of a reply to a script.
struct ScriptRoom(u64);

impl Room for ScriptRoom {
    fn take(&mut self, bytes: u64) -> Outcome<()> {
        self.0 = self.0.saturating_add(bytes);
        if self.0 > MAX_MEMORY_BYTES as u64 {
            return Err(Stop::out_of_memory().into_failure());
        }
        Ok(())
    }
}

#[derive(Default)]
struct Turns {
    taken: Mutex<usize>,
    freed: Condvar,
}

/// One of the [`MAX_READING`].
struct Turn(Arc<Turns>);

impl Turn {
    fn wait(turns: Arc<Turns>) -> Self {
        let mut taken = turns.taken.lock();
        turns.freed.wait_while(&mut taken, |taken| *taken == MAX_READING);
        *taken += 1;
        drop(taken);
        Self(turns)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        *self.0.taken.lock() -= 1;
        self.0.freed.notify_one();
    }
}
