//! One client's bytes in and bytes out, with no socket.

use std::net::SocketAddr;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::budget::FREE_BYTES;
use super::call::{Archive, Pace, Target};
use super::output::reply_to;
use super::plan::Planner;
use super::request::{Bounds, Fault, Parser};
use super::room::no_room;
use super::session::{BEFORE_AUTH, Session};
use super::shared::Shared;
use super::step::Step;
use crate::redis::reply::refusal;
use crate::redis::resp::ShortWords;
use crate::redis::single::Single;
use crate::redis::table;

/// A client's turn ends after this many steps, or this much output, so that others get theirs.
const TURN_STEPS: usize = 1024;
const TURN_BYTES: usize = 256 << 10;
const TURN_SCRIPT_TIME: Duration = Duration::from_millis(1);
/// The same while memory is tight.
const TIGHT_STEPS: usize = 128;
/// However tight memory is, a client may leave this much unread.
const MIN_UNREAD_BYTES: usize = 32 << 10;

pub struct Conversation {
    pub session: Session,
    /// What has arrived. Steps point into the start of it, which is parsed.
    input: Vec<u8>,
    parsed_bytes: usize,
    /// Whether `input` holds no whole request.
    is_drained: bool,
    parser: Parser,
    planner: Planner,
    steps: Vec<Step>,
    /// How many of them have run, in a transaction that may yet fail.
    done: usize,
    /// Nothing more will be parsed.
    has_ended: bool,
}

impl Conversation {
    pub fn new(shared: &Shared, addresses: [SocketAddr; 2]) -> Self {
        Self {
            session: Session::new(shared, addresses),
            input: Vec::new(),
            parsed_bytes: 0,
            is_drained: true,
            parser: Parser::default(),
            planner: Planner::default(),
            steps: Vec::new(),
            done: 0,
            has_ended: false,
        }
    }

    /// It must be idle.
    pub fn receive(&mut self, bytes: &[u8]) {
        self.input.drain(..std::mem::take(&mut self.parsed_bytes));
        self.input.extend_from_slice(bytes);
        self.is_drained = false;
    }

    /// Whether all that has arrived is answered.
    pub fn is_idle(&self) -> bool {
        self.steps.is_empty() && (self.is_drained || self.is_over())
    }

    /// Whether it will answer nothing more.
    pub fn is_over(&self) -> bool {
        self.session.is_closing || self.has_ended && self.steps.is_empty()
    }

    /// Whether the client has to read before any more of its commands run.
    pub fn is_blocked(&self, shared: &Shared) -> bool {
        let unread_bytes = self.session.output.unsent_bytes();
        let most = match self.session.is_authenticated {
            true => shared.options.max_unread_bytes,
            false => BEFORE_AUTH.bytes,
        };
        unread_bytes > most
            || unread_bytes > MIN_UNREAD_BYTES
                && shared.budget.is_tight()
                && unread_bytes > shared.budget.ration_bytes(shared.clients.load(Relaxed))
    }

    /// Turns what has arrived into steps, if the last ones are done. Returns how many there are.
    pub fn plan(&mut self, shared: &Shared) -> usize {
        if !self.steps.is_empty() || self.is_idle() {
            return self.steps.len();
        }
        let (mut input, bounds) = (&self.input[self.parsed_bytes..], self.session.bounds(shared));
        let most_steps = if shared.budget.is_tight() { TIGHT_STEPS } else { TURN_STEPS };
        while self.steps.len() < most_steps && !self.steps.last().is_some_and(Step::is_barrier) {
            if self.planner.is_direct(&self.session) {
                while self.steps.len() + 1 < most_steps
                    && let Some((single, command, key)) =
                        self.take_single(&mut input, bounds, shared)
                {
                    let start = key.as_ptr().addr() - self.input.as_ptr().addr();
                    self.steps.push(Step::Single(single, start..start + key.len(), command));
                }
            }
            match self.parser.next(&mut input, bounds) {
                Ok(Some(request)) => {
                    self.steps.push(self.planner.plan(request, &mut self.session, shared))
                }
                Ok(None) => {
                    self.is_drained = true;
                    break;
                }
                Err(fault) => {
                    self.steps.extend(last_word(fault));
                    self.has_ended = true;
                    break;
                }
            }
        }
        self.parsed_bytes = self.input.len() - input.len();
        self.steps.len()
    }

    /// Counts the memory that it holds. If its requests outgrow the room, it says so and ends.
    pub fn settle(&mut self) {
        self.count_input();
        if self.session.claim() {
            return;
        }
        if self.parser.partial.size_bytes() + self.session.queued_bytes() > FREE_BYTES {
            tracing::warn!(
                client = self.session.card.id,
                "closing a client that is over the memory limit"
            );
            (self.input, self.parsed_bytes, self.parser, self.steps) = Default::default();
            self.planner.discard(&mut self.session);
            (self.session.input_bytes, self.session.is_closing) = (0, true);
            self.session.output.put(reply_to(no_room()));
        }
        // Replies are never dropped, since they may tell of writes. Only a small one can be over
        // the limit, and the client's commands then pause.
        self.session.share.set(self.session.held_bytes());
    }

    fn count_input(&mut self) {
        let steps_bytes: usize = self.steps.iter().map(Step::size_bytes).sum();
        self.session.input_bytes =
            self.input.len() - self.parsed_bytes + self.parser.partial.size_bytes() + steps_bytes;
    }

    /// Runs the next step, however slow it is.
    pub fn run_slow(&mut self, shared: &Shared) {
        // A transaction's queue has become a step since the last count.
        self.count_input();
        let start = Instant::now();
        self.steps[0].run_alone(&self.input, &mut self.session, shared);
        self.add_time(start.elapsed());
        self.done = 1;
        self.finish(shared);
    }

    /// Counts time that went into its steps.
    pub fn add_time(&mut self, time: Duration) {
        self.session.untimed_ns += time.as_nanos() as i64;
    }

    /// Runs the next step if its pace is one of `allowed`, and else gives that pace.
    #[inline]
    pub fn run_next(
        &mut self,
        allowed: [Pace; 2],
        target: &mut Target<'_, '_>,
        archive: Archive<'_>,
        shared: &Shared,
    ) -> Option<Pace> {
        let step = &self.steps[self.done];
        let pace = step.pace(&self.input, target, archive);
        if !allowed.contains(&pace) {
            return Some(pace);
        }
        let needed = step.run(&self.input, target, archive, &mut self.session, shared).err();
        self.done += usize::from(needed.is_none());
        needed
    }

    /// Whether it has a step to run in the turn that began with `mark` bytes of output.
    #[inline]
    pub fn may_run(&self, mark: usize, shared: &Shared) -> bool {
        self.done < self.steps.len()
            && self.session.output.len_bytes() <= mark + TURN_BYTES
            && self.session.script_time < TURN_SCRIPT_TIME
            && self.may_go_on(shared)
    }

    /// It may have been killed while it waited for the writers' lock.
    #[inline]
    pub fn may_go_on(&self, shared: &Shared) -> bool {
        !self.is_blocked(shared) && !self.session.card.is_killed()
    }

    /// The steps to come, for as long as they are singles, with their keys.
    #[inline]
    pub fn singles(&self) -> impl Iterator<Item = (Single, &[u8])> {
        self.steps[self.done..].iter().map_while(|step| match step {
            Step::Single(single, key, _) => Some((*single, &self.input[key.clone()])),
            _ => None,
        })
    }

    /// Answers the first of [`Self::singles`], which were run elsewhere.
    pub fn answer_singles(&mut self, answers: &[bool]) {
        for (step, answer) in self.steps[self.done..].iter().zip(answers) {
            let Step::Single(single, ..) = step else { unreachable!("only singles are given out") };
            self.session.output.put_single(*single, *answer);
        }
        self.done += answers.len();
    }

    /// Answers again from `mark` on, since the transaction of the steps so far has failed. If it
    /// could not begin, that is the answer to the first write.
    pub fn fail(&mut self, mark: usize, error: &crate::Error, shared: &Shared) {
        self.session.output.rewind(mark);
        self.done = self.done.max(1);
        let view = shared.db.view();
        for step in &self.steps[..self.done] {
            let (target, archive) = (&mut Target::Failed(&view, error), Archive::of(&view));
            let ran = step.run(&self.input, target, archive, &mut self.session, shared);
            assert!(ran.is_ok(), "a script that cannot run here gets the error");
        }
    }

    /// Forgets the steps that have run.
    pub fn finish(&mut self, shared: &Shared) {
        let done = std::mem::take(&mut self.done);
        self.session.script_time = Duration::ZERO;
        let untimed_ns = std::mem::take(&mut self.session.untimed_ns).max(0) as u64;
        if done == 0 {
            return;
        }
        // Singles run together, so each is given an equal share of their time.
        let mut singles = SmallVec::<[(u8, u64); 4]>::new();
        for step in self.steps.drain(..done) {
            let Step::Single(_, _, command) = step else { continue };
            match singles.iter_mut().find(|(other, _)| *other == command) {
                Some((_, calls)) => *calls += 1,
                None => singles.push((command, 1)),
            }
        }
        let each_ns = untimed_ns.checked_div(singles.iter().map(|it| it.1).sum()).unwrap_or(0);
        for (command, calls) in singles {
            shared.tally.add(command.into(), calls, each_ns);
            self.session.last_command = table::COMMANDS[usize::from(command)].name;
        }
        shared.counters.commands.fetch_add(done as u64, Relaxed);
        let errors = std::mem::take(&mut self.session.output.errors);
        if errors > 0 {
            shared.tally.error_replies.fetch_add(errors, Relaxed);
        }
        self.session.publish(self.planner.queued());
    }

    /// Takes the next request if it is a [`Single`], and gives its command's number and its key,
    /// which lies in `input`.
    #[inline]
    fn take_single<'a>(
        &self,
        input: &mut &'a [u8],
        bounds: Bounds,
        shared: &Shared,
    ) -> Option<(Single, u8, &'a [u8])> {
        let (mut rest, mut words) = (*input, ShortWords::default());
        let args = self.parser.next_short(&mut rest, bounds, &mut words)?;
        let command = table::find(args[0])?;
        let (single, denied) = ((command.single)(args)?, &shared.options.denied);
        if self.session.is_reader && command.writes()
            || !denied.is_empty() && denied.check(args, false, false).is_err()
        {
            return None;
        }
        *input = rest;
        Some((single, table::number_of(command) as u8, args[1]))
    }
}

fn last_word(fault: Fault) -> Option<Step> {
    let Fault::Protocol(cause) = fault else {
        tracing::warn!("closing a connection that sent an HTTP request");
        return None;
    };
    Some(Step::Reply(reply_to(refusal(format!("Protocol error: {cause}")))))
}
