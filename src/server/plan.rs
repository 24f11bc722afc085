//! The step that each of a client's requests becomes.

use super::call::Call;
use super::commands::{self, Action};
use super::exec::Exec;
use super::output::reply_to;
use super::request::Request;
use super::session::Session;
use super::shared::Shared;
use super::step::Step;
use crate::redis::Reply;
use crate::redis::reply::{Failure, Outcome, refusal};

const MAX_QUEUED_COMMANDS: usize = 1 << 20;

#[derive(Default)]
pub enum Planner {
    /// Each command runs by itself.
    #[default]
    Direct,
    /// After `MULTI`.
    Queueing(Vec<Call>),
    /// A command was refused since `MULTI`, so `EXEC` will be.
    Spoiled,
}

impl Planner {
    /// Settles all that does not depend on the data, so that the step can be run more than once.
    pub fn plan(&mut self, request: Request, session: &mut Session, shared: &Shared) -> Step {
        let step = self.try_plan(request, session, shared).unwrap_or_else(|failure| {
            if !matches!(self, Self::Direct) {
                (*self, session.multi_bytes) = (Self::Spoiled, 0);
            }
            Step::Reply(reply_to(failure))
        });
        let sets_replies = |step: &Step| match step {
            Step::Call(call) if matches!(call.action, Action::Setting(_)) => {
                call.request.args().get(1).is_some_and(|verb| crate::redis::is(verb, "reply"))
            }
            _ => false,
        };
        match std::mem::take(&mut session.skips_reply) && !sets_replies(&step) {
            true => Step::Muted(Box::new(step)),
            false => step,
        }
    }

    /// Whether a command on keys would now run, and not be queued or refused.
    pub fn is_direct(&self, session: &Session) -> bool {
        session.is_authenticated && !session.skips_reply && matches!(self, Self::Direct)
    }

    /// How many commands are queued, if it is in a transaction.
    pub fn queued(&self) -> Option<usize> {
        match self {
            Self::Direct => None,
            Self::Queueing(calls) => Some(calls.len()),
            Self::Spoiled => Some(0),
        }
    }

    /// Forgets any transaction and all watches.
    pub fn discard(&mut self, session: &mut Session) {
        (*self, session.multi_bytes) = (Self::Direct, 0);
        session.take_watches();
    }

    fn try_plan(
        &mut self,
        request: Request,
        session: &mut Session,
        shared: &Shared,
    ) -> Outcome<Step> {
        let found = commands::resolve(&request.args());
        let is_open = matches!(found, Ok((Action::Greeting(_) | Action::Leaving(_), _)));
        if !session.is_authenticated && !is_open {
            return Err(Failure::Refused(b"NOAUTH Authentication required.".into()));
        }
        let (action, number) = found?;
        // A script's commands are judged one by one.
        let writes = matches!(action, Action::Data(it) if it.writes() && !it.is_script());
        shared.options.denied.check(&request.args(), writes, session.is_reader)?;
        let is_in_multi = !matches!(self, Self::Direct);
        if matches!(action, Action::Multi | Action::Exec | Action::Discard)
            || matches!(action, Action::Unwatch) && !is_in_multi
        {
            // Only the commands inside take time.
            shared.tally.add(number, 1, 0);
            session.last_command = commands::name_of(number);
        }
        // These mistakes leave a transaction as it is.
        let mistake = |text: &str| Step::Reply(reply_to(refusal(text)));
        Ok(match (action, is_in_multi) {
            (Action::Multi, true) => mistake("MULTI calls can not be nested"),
            (Action::Multi, false) => {
                *self = Self::Queueing(Vec::new());
                Step::Reply(Reply::OK)
            }
            (Action::Exec, false) => mistake("EXEC without MULTI"),
            (Action::Exec, true) => self.exec(session),
            (Action::Discard, false) => mistake("DISCARD without MULTI"),
            (Action::Discard, true) | (Action::Unwatch, false) => {
                self.discard(session);
                Step::Reply(Reply::OK)
            }
            (Action::Watch, true) => mistake("WATCH inside MULTI is not allowed"),
            (Action::Greeting(_) | Action::Setting(_) | Action::Slow(_), true) => {
                return Err(refusal("Command not allowed inside a transaction"));
            }
            (action @ Action::Leaving(_), _) => {
                self.discard(session);
                Step::Call(Box::new(Call::new(action, number, request)))
            }
            (action, false) => Step::Call(Box::new(Call::new(action, number, request))),
            (action, true) => self.queue(Call::new(action, number, request), session, shared)?,
        })
    }

    fn queue(&mut self, call: Call, session: &mut Session, shared: &Shared) -> Outcome<Step> {
        let most_bytes = shared.options.max_request_bytes;
        if let Self::Queueing(calls) = self {
            session.multi_bytes += call.size_bytes();
            if session.multi_bytes > most_bytes || calls.len() == MAX_QUEUED_COMMANDS {
                return Err(refusal(format!(
                    "the transaction is over the limit of {MAX_QUEUED_COMMANDS} commands or {most_bytes} bytes"
                )));
            }
            calls.push(call);
        }
        Ok(Step::Reply(Reply::Status("QUEUED")))
    }

    fn exec(&mut self, session: &mut Session) -> Step {
        let (watches, watched_bytes) = session.take_watches();
        let size_bytes = std::mem::take(&mut session.multi_bytes) + watched_bytes;
        match std::mem::take(self) {
            Self::Queueing(calls) => Step::Exec(Box::new(Exec { calls, watches, size_bytes })),
            _ => Step::Reply(Reply::Error(
                b"EXECABORT Transaction discarded because of previous errors.".into(),
            )),
        }
    }
}
