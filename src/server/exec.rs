//! Running the commands that a `MULTI` has queued.

use super::call::{Call, Target};
use super::commands::Action;
use super::output::{Gap, reply_to};
use super::session::{Session, Watch};
use super::shared::Shared;
use crate::redis::command::Cost;
use crate::redis::is;
use crate::redis::reply::Failure;
use crate::{Error, Result, View};

/// Each keeps a view, and so a copy of whatever the transaction changes next.
const MAX_PUT_OFF: usize = 16;

pub struct Exec {
    pub calls: Vec<Call>,
    pub watches: Vec<Watch>,
    pub size_bytes: usize,
}

/// A read of any number of keys, which runs once the writers' lock is free.
struct PutOff<'a> {
    call: &'a Call,
    /// The keys as the commands before it left them.
    view: View,
    gap: Gap,
}

impl Exec {
    pub fn writes(&self) -> bool {
        self.calls.iter().any(Call::writes)
    }

    /// In a transaction of its own.
    pub fn run_alone(&self, session: &mut Session, shared: &Shared) -> Result<()> {
        if self.try_on_view(session, shared)? {
            return Ok(());
        }
        for call in &self.calls {
            if let Action::Data(command) = call.action {
                command.recall(&shared.db, &call.request.args())?;
            }
        }
        let put_off = shared.db.transaction(|tx| {
            self.run_but(MAX_PUT_OFF, &mut Target::Transaction(tx), session, shared)
        })?;
        // From the last, so that the gaps stay where they are.
        for PutOff { call, view, gap } in put_off.into_iter().rev() {
            // The writes stand, so a failure is this command's reply alone.
            let reply = call.run(&mut Target::View(&view), session, shared);
            session.output.fill(gap, reply.unwrap_or_else(reply_to));
        }
        Ok(())
    }

    /// Runs it with no lock if only its scripts might write, and none does. Returns whether it did.
    fn try_on_view(&self, session: &mut Session, shared: &Shared) -> Result<bool> {
        let may_only_read = |call: &Call| call.script().is_some() || !call.writes();
        if !self.watches.is_empty() || !self.calls.iter().all(may_only_read) {
            return Ok(false);
        }
        // If a script then wrote, what these did could not be taken back.
        let has_effect = |call: &Call| {
            let name = call.request.args()[0];
            ["script", "client", "config", "slowlog"].iter().any(|other| is(name, other))
        };
        let can_write = || shared.db.writes().is_ok() && shared.db.health().refusal.is_none();
        if self.writes() && self.calls.iter().any(has_effect) && can_write() {
            return Ok(false);
        }
        let (mark, errors) = (session.output.len_bytes(), session.output.errors);
        match self.run(&mut Target::View(&shared.db.view()), session, shared) {
            Err(Error::ReadOnly) => {
                session.output.rewind(mark);
                session.output.errors = errors;
                Ok(false)
            }
            outcome => outcome.map(|()| true),
        }
    }

    /// As in Redis, a command that is refused leaves the others to run. If the database fails,
    /// or the replies outgrow memory, the caller must undo them all.
    pub fn run(
        &self,
        target: &mut Target<'_, '_>,
        session: &mut Session,
        shared: &Shared,
    ) -> Result<()> {
        self.run_but(0, target, session, shared).map(drop)
    }

    fn run_but(
        &self,
        most_put_off: usize,
        target: &mut Target<'_, '_>,
        session: &mut Session,
        shared: &Shared,
    ) -> Result<Vec<PutOff<'_>>> {
        let mut put_off = Vec::new();
        if self.watches.iter().any(|watch| watch.is_broken(target.view())) {
            session.output.put_nil_array();
            return Ok(put_off);
        }
        session.output.start_array(self.calls.len());
        for call in &self.calls {
            if put_off.len() < most_put_off && is_open_read(call) {
                let view = target.view().clone();
                put_off.push(PutOff { call, view, gap: session.output.leave_gap() });
                continue;
            }
            let reply = call.run(target, session, shared).or_else(Failure::into_reply)?;
            session.output.put(reply);
            if !session.claim() {
                let limit = shared.options.max_client_memory_bytes as u64;
                return Err(Error::Limit { what: "what clients hold", limit, unit: "bytes" });
            }
        }
        Ok(put_off)
    }
}

fn is_open_read(call: &Call) -> bool {
    let Action::Data(command) = call.action else { return false };
    !command.writes() && matches!((command.cost)(&call.request.args()), Cost::Open)
}
