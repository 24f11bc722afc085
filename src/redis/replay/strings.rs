//! Commands that write strings.

use super::apply::{Applied, Applier, Command, UNSURE_TYPE, WRONG_TYPE};
use super::notes::Note;
use crate::redis::effect::Effect;
use crate::redis::files::Origin;
use crate::redis::is;
use crate::redis::table::resolve;

const MAX_NAMED_KEYS: usize = 20;

impl Applier<'_, '_> {
    pub fn edit(&mut self, effect: Effect, command: &Command<'_>) -> Applied {
        let args = command.args;
        let Some(key) = self.kept(command.step.db, args[1]) else { return Ok(()) };
        match self.note(Some(key))? {
            Note::Other => return self.fail(command, Some(key), WRONG_TYPE),
            Note::MaybeOther if effect == Effect::EditExisting => return Ok(()),
            Note::MaybeOther if command.succeeded() => self.set_note(key, Note::Known)?,
            Note::MaybeOther => return self.doubt(command, Some(key), UNSURE_TYPE),
            Note::Known | Note::Unknown => {}
        }
        // A key in doubt stays so: it may hold another type, on which this fails.
        self.run(command, key, args).map(drop)
    }

    pub fn set(&mut self, command: &Command<'_>) -> Applied {
        const COMPARISONS: [&str; 4] = ["ifeq", "ifne", "ifdeq", "ifdne"];
        let args = command.args;
        let Some(key) = self.kept(command.step.db, args[1]) else { return Ok(()) };
        let note = self.note(Some(key))?;
        if note == Note::Known {
            return self.run(command, key, args).map(drop);
        }
        let is_setnx = is(args[0], "setnx");
        let options = if is(args[0], "set") { args.get(3..).unwrap_or_default() } else { &[] };
        let is_any = |word: &[u8], names: &[&str]| names.iter().any(|name| is(word, name));
        let has = |names: &[&str]| options.iter().any(|word| is_any(word, names));
        if note == Note::Other && (is_setnx || has(&["nx", "get"])) {
            return if command.succeeded() {
                self.fail(command, Some(key), WRONG_TYPE)
            } else {
                Ok(())
            };
        }
        let is_conditional = is_setnx || has(&["nx", "xx", "get"]);
        if has(&["keepttl"]) || has(&COMPARISONS) || (is_conditional && !command.succeeded()) {
            return self.doubt(command, Some(key), UNSURE_TYPE);
        }
        // Whatever it asked of the old value held.
        let mut plain = args[..args.len() - options.len()].to_vec();
        plain.extend(options.iter().filter(|word| !is_any(word, &["nx", "xx", "get"])));
        if is_setnx {
            plain[0] = b"set";
        }
        if self.run(command, key, &plain)? { self.set_note(key, Note::Known) } else { Ok(()) }
    }

    pub fn mset(&mut self, effect: Effect, command: &Command<'_>) -> Applied {
        let (pairs, []) = command.args[1..].as_chunks() else { return self.fail_arity(command) };
        let mut is_sure = true;
        if effect == Effect::MSetNx && !command.succeeded() {
            for [key, _] in pairs {
                match self.exists(self.kept(command.step.db, key))? {
                    Some(true) => return Ok(()),
                    exists => is_sure &= exists.is_some(),
                }
            }
        }
        pairs.iter().try_for_each(|[key, value]| match self.kept(command.step.db, key) {
            Some(key) if is_sure => self.put(key, value, None),
            key => self.doubt(command, key, "it depends on whether a key that is not kept existed"),
        })
    }

    pub fn msetex(&mut self, command: &Command<'_>) -> Applied {
        let Ok(found) = resolve(command.args) else { return self.fail_arity(command) };
        let (mut keys, mut is_sure) = (Vec::new(), true);
        for key in found.keys(command.args) {
            is_sure &= self.note(self.kept(command.step.db, key))? == Note::Known;
            keys.push(key);
        }
        match is_sure {
            true => self.run(command, command.args[2], command.args).map(drop),
            false => self.doubt_each(command, keys),
        }
    }

    pub fn bitop(&mut self, command: &Command<'_>) -> Applied {
        let [_, operator, target, sources @ ..] = command.args else {
            return self.fail_arity(command);
        };
        let Some(target) = self.kept(command.step.db, target) else { return Ok(()) };
        let is_new = ["diff", "diff1", "andor", "one"].iter().any(|name| is(operator, name));
        if is_new && command.origin == Origin::Monitor {
            if self.options.old_bitop {
                return self.fail(command, Some(target), "the server lacks this operator");
            }
            let named = &mut self.done.new_bitop_keys;
            if named.len() < MAX_NAMED_KEYS && !named.iter().any(|key| key == target) {
                named.push(target.into());
            }
        }
        let mut doubt = None;
        for source in sources {
            match self.note(self.kept(command.step.db, source))? {
                Note::Other => return self.fail(command, Some(target), WRONG_TYPE),
                Note::MaybeOther if !command.succeeded() => doubt = Some(UNSURE_TYPE),
                Note::Unknown => {
                    doubt = Some("it reads a key that is outside the pattern, or in doubt")
                }
                Note::Known | Note::MaybeOther => {}
            }
        }
        match doubt {
            Some(why) => self.doubt(command, Some(target), why),
            None if self.run(command, target, command.args)? => self.set_note(target, Note::Known),
            None => Ok(()),
        }
    }

    pub fn deadline(&mut self, command: &Command<'_>) -> Applied {
        let args = command.args;
        let Some(key) = self.kept(command.step.db, args[1]) else { return Ok(()) };
        self.unsettle(key)?;
        self.run(command, key, args).map(drop)
    }
}
