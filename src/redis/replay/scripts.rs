//! Scripts, which are run for as long as they touch only keys whose values we are sure of.

use std::cell::RefCell;
use std::collections::HashSet;
use std::time::SystemTime;

use super::apply::{Applied, Applier, Command};
use super::notes::Note;
use crate::engine::{Table, View};
use crate::redis::command::{Command as Row, Keys};
use crate::redis::commands::scripts::Scripts;
use crate::redis::eval::{Commands, Eval, Keyspace, Stopped};
use crate::redis::files::shown;
use crate::redis::host::{Host, Stop, TIME_LIMIT};
use crate::redis::{Args, Failure, Reply, is, table};

/// Texts by their hashes, since a later run may go on from the middle of the file.
const SCRIPTS: Table = Table(b"rs");

impl Applier<'_, '_> {
    /// For a command that changes no key.
    pub fn remember_script(&mut self, args: Args<'_>) -> Applied {
        let text = match args {
            [name, verb, text] if is(name, "script") && is(verb, "load") => text,
            [name, text, ..] if is(name, "eval") || is(name, "eval_ro") => text,
            _ => return Ok(()),
        };
        if let Ok(script) = self.tx.view.attached::<Scripts>().add(text, false)
            && SCRIPTS.get(&self.tx.view, script.hash.as_bytes())?.is_none()
        {
            SCRIPTS.put(self.tx, script.hash.as_bytes(), text)?;
        }
        Ok(())
    }

    pub fn script(&mut self, command: &Command<'_>) -> Applied {
        let args = command.args;
        let row = match table::resolve(args) {
            Ok(row) => row,
            Err(_) if is(args[0], "fcall") => {
                return self.give_up(command, "functions are not run");
            }
            Err(_) => return self.fail_arity(command),
        };
        if command.step.db != self.options.redis_db {
            return self.give_up(command, "it runs in another database, and may select this one");
        }
        self.remember_script(args)?;
        if is(args[0], "evalsha") {
            let Some(text) = SCRIPTS.get(&self.tx.view, &args[1].to_ascii_lowercase())? else {
                return self.give_up(command, "the script's text is not in the file");
            };
            // One that this build cannot compile is not found below.
            let _ = self.tx.view.attached::<Scripts>().add(&text, false);
        }
        let outcome = match Eval::parse(row, args, &self.tx.view) {
            Ok(eval) => self.run_script(&eval),
            Err(failure) => Err(failure),
        };
        match outcome {
            Ok(Reply::Error(text)) if !command.succeeded() => self.fail(
                command,
                None,
                &format!("{} (the script's earlier writes stay)", shown(&text)),
            ),
            // Redis logged a script that failed after a write, and ours may fail where it did not.
            Ok(Reply::Error(text)) | Err(Failure::Refused(text)) => {
                self.give_up(command, &shown(&text))
            }
            Ok(_) => Ok(()),
            Err(Failure::Database(error)) => Err(error.into()),
        }
    }

    fn run_script(&mut self, eval: &Eval<'_>) -> Result<Reply, Failure> {
        let (notes, options) = (self.notes, self.options);
        let written = RefCell::new(HashSet::<Vec<u8>>::new());
        let admit = |row: &Row, args: Args<'_>, view: &View| {
            if row.keys == Keys(0, 0, 0) && !(options.wants_all() && notes.is_empty()) {
                return Err(unsure("it reads or writes keys that it does not name"));
            }
            for key in row.keys(args) {
                if !options.wants(key) || notes.get(view, key)? != Note::Known {
                    return Err(unsure("it uses a key that is not kept, or is in doubt"));
                }
            }
            if options.lifts_deadlines && row.writes() {
                written.borrow_mut().extend(row.keys(args).map(Vec::from));
            }
            Ok(Ok(()))
        };
        let outcome = self.tx.all_or_nothing(|tx| {
            let commands = eval.host(Keyspace::Transaction(tx), &admit);
            // Redis gave every script the same random numbers while it logged scripts as text.
            eval.run_on(&mut Replayed { commands }, Some(TIME_LIMIT), Some(0))
        });
        let reply = outcome.map_err(Stop::into_failure)?;
        // A script need not name the keys that it gives deadlines.
        written.take().iter().try_for_each(|key| self.tx.lift_deadline(key).map(drop))?;
        Ok(reply)
    }

    fn give_up(&mut self, command: &Command<'_>, why: &str) -> Applied {
        self.doubt_all(command, why)?;
        let count = command.args.get(2).and_then(|count| crate::redis::canonical(count));
        self.doubt_each(
            command,
            command.args.iter().skip(3).take(count.unwrap_or(0) as usize).copied(),
        )
    }
}

struct Replayed<'a, 'db> {
    commands: Commands<'a, 'db>,
}

impl Host for Replayed<'_, '_> {
    fn call(&mut self, args: Args<'_>) -> Stopped {
        // Redis would have run it, so the script must not see an error and go on.
        if table::find(args[0]).is_none() {
            return Err(unsure(&format!("it calls {}", shown(args[0]))));
        }
        self.commands.call(args)
    }

    fn now(&self) -> SystemTime {
        self.commands.now()
    }
}

fn unsure(why: &str) -> Stop {
    Failure::Refused(why.into()).into()
}
