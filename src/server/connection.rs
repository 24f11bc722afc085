//! A conversation over a socket.

use std::io::{ErrorKind, Read, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use mio::net::TcpStream;

use super::budget::GRACE;
use super::conversation::Conversation;
use super::shared::Shared;

/// The most that is sent in one turn.
const TURN_BYTES: usize = 1 << 20;

pub struct Connection {
    pub stream: TcpStream,
    pub conversation: Conversation,
    /// Its place in its reactor, once it has one.
    pub slot: Option<usize>,
    /// Readiness is reported only when it changes, so these remember it.
    pub may_read: bool,
    pub may_write: bool,
    /// The end of the input has been reported, and no event will follow a short read.
    pub has_hung_up: bool,
    has_read_all: bool,
    is_broken: bool,
    /// Whether any bytes have come or gone since [`Self::looks_overdue`] last looked.
    has_moved: bool,
    quiet_since: Instant,
    shared: Arc<Shared>,
}

impl Connection {
    pub fn new(stream: TcpStream, shared: &Arc<Shared>) -> Box<Self> {
        // One that has gone already has no address.
        let unknown = ([0; 4], 0).into();
        let addresses = [stream.peer_addr(), stream.local_addr()].map(|it| it.unwrap_or(unknown));
        let conversation = Conversation::new(shared, addresses);
        let card = &conversation.session.card;
        shared.cards.lock().insert(card.id, card.clone());
        shared.clients.fetch_add(1, Relaxed);
        Box::new(Self {
            stream,
            conversation,
            slot: None,
            may_read: false,
            may_write: true,
            has_hung_up: false,
            has_read_all: false,
            is_broken: false,
            has_moved: false,
            quiet_since: Instant::now(),
            shared: shared.clone(),
        })
    }

    /// Reads once, if all that came before is answered.
    pub fn receive(&mut self, scratch: &mut [u8]) {
        if !self.wants_input() {
            return;
        }
        match self.stream.read(scratch) {
            Ok(0) => self.has_read_all = true,
            Ok(len) => {
                self.conversation.receive(&scratch[..len]);
                // Sending more does not excuse a client from reading.
                self.has_moved |= self.may_write;
                // On Unix a short read has emptied the socket, which saves a call to find that out.
                self.may_read = len == scratch.len() || self.has_hung_up || !cfg!(unix);
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => self.may_read = false,
            Err(error) => self.is_broken |= error.kind() != ErrorKind::Interrupted,
        }
    }

    /// Writes a turn's worth, if there is anything to send.
    pub fn send(&mut self) {
        let (output, mut left_bytes) = (&mut self.conversation.session.output, TURN_BYTES);
        while self.may_write && !self.is_broken && left_bytes > 0 && output.unsent_bytes() > 0 {
            let unsent = output.next_unsent();
            match self.stream.write(&unsent[..unsent.len().min(left_bytes)]) {
                Ok(0) => self.is_broken = true,
                Ok(len) => {
                    output.note_sent(len);
                    left_bytes -= len;
                    self.has_moved = true;
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.may_write = false,
                Err(error) => self.is_broken |= error.kind() != ErrorKind::Interrupted,
            }
        }
    }

    /// Whether it can get on without waiting for the client.
    pub fn has_work(&self) -> bool {
        let can_run = !self.conversation.is_idle() && !self.conversation.is_blocked(&self.shared);
        can_run || self.wants_input() || self.may_write && self.has_unsent()
    }

    pub fn is_finished(&self) -> bool {
        self.is_broken
            || self.conversation.session.card.is_killed()
            || self.has_said_all() && !self.has_unsent()
    }

    /// Whether it has kept the server waiting for too long. An idle client costs little, and stays.
    /// `is_short` says that a client has just been denied memory.
    pub fn is_overdue(&mut self, is_short: bool) -> bool {
        if !self.looks_overdue(is_short) {
            return false;
        }
        // A slow reader makes room long before the socket is reported writable.
        self.may_write = true;
        self.send();
        self.looks_overdue(is_short)
    }

    fn looks_overdue(&mut self, is_short: bool) -> bool {
        if std::mem::take(&mut self.has_moved) {
            self.quiet_since = Instant::now();
        }
        let (shared, session) = (&self.shared, &self.conversation.session);
        let is_late = |since: Instant| since.elapsed() > shared.options.stall_timeout;
        if !session.is_authenticated && is_late(session.anonymous_since) {
            return true;
        }
        let holds_memory = !session.share.is_empty();
        if self.has_unsent() && !self.may_write {
            let must_read =
                holds_memory || self.conversation.is_blocked(shared) || self.has_said_all();
            must_read && is_late(self.quiet_since)
                || holds_memory && is_short && self.quiet_since.elapsed() > GRACE
        } else {
            // It has left a large request or transaction unfinished.
            holds_memory && is_short && !self.has_work() && is_late(self.quiet_since)
        }
    }

    fn wants_input(&self) -> bool {
        self.may_read
            && !self.conversation.session.card.is_killed()
            && self.conversation.is_idle()
            && !self.has_said_all()
    }

    fn has_said_all(&self) -> bool {
        self.has_read_all || self.conversation.is_over()
    }

    fn has_unsent(&self) -> bool {
        self.conversation.session.output.unsent_bytes() > 0
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.shared.cards.lock().remove(&self.conversation.session.card.id);
        self.shared.clients.fetch_sub(1, Relaxed);
    }
}

pub fn conversations(connections: &mut [Box<Connection>]) -> Vec<&mut Conversation> {
    connections.iter_mut().map(|connection| &mut connection.conversation).collect()
}
