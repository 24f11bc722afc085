//! Running clients' quick steps: reads on one view, and writes in one transaction.

use std::time::Instant;

use super::call::{Archive, Pace, Target};
use super::conversation::Conversation;
use super::shared::Shared;
use crate::redis::single::Op;
use crate::{Result, Transaction, View};

/// No more clients' bits are added to a run of this many: enough to keep the prefetching busy.
const RUN_BITS: usize = 1024;

/// Runs the reads of single bits that the clients have next, ahead of each one's [`read`].
pub fn read_bits(
    clients: &mut [&mut Conversation],
    view: &View,
    archive: Archive<'_>,
    shared: &Shared,
) {
    let start = start_if_shared(clients);
    let (bits, counts) = gather(clients, archive, shared, |key, op| match op {
        Op::Get { offset } => Some((key, offset)),
        _ => None,
    });
    let mut answers = Vec::with_capacity(bits.len());
    // One that fails stays unanswered, and gets its error when it runs by itself.
    let _ = view.get_each(&bits, &mut answers);
    scatter(clients, &counts, &answers, start);
}

fn write_bits(
    clients: &mut [&mut Conversation],
    tx: &mut Transaction<'_>,
    archive: Archive<'_>,
    shared: &Shared,
) {
    let start = start_if_shared(clients);
    let (bits, counts) = gather(clients, archive, shared, |key, op| match op {
        Op::Set { offset, value } => Some((key, offset, value)),
        _ => None,
    });
    let mut answers = Vec::with_capacity(bits.len());
    // As above.
    let _ = tx.set_each(&bits, &mut answers);
    scatter(clients, &counts, &answers, start);
}

/// Each client's next singles for as long as `pick` takes them, and how many each one gave.
fn gather<'a, T>(
    clients: &'a [&mut Conversation],
    archive: Archive<'_>,
    shared: &Shared,
    pick: impl Fn(&'a [u8], Op) -> Option<T>,
) -> (Vec<T>, Vec<usize>) {
    let (mut bits, mut counts, mut local_key) = (Vec::new(), Vec::new(), None);
    for client in clients {
        let before = bits.len();
        if before >= RUN_BITS {
            break;
        }
        if client.may_go_on(shared) {
            bits.extend(client.singles().map_while(|(single, key)| {
                let bit = pick(key, single.op)?;
                // A run is often of one key, which is then looked for only once.
                if archive.is_in_use() && local_key.replace(key) != Some(key) && archive.has(key) {
                    local_key = None;
                    return None;
                }
                Some(bit)
            }));
        }
        counts.push(bits.len() - before);
    }
    (bits, counts)
}

/// A lone client's time is counted by [`run`].
fn start_if_shared(clients: &[&mut Conversation]) -> Option<Instant> {
    (clients.len() > 1).then(Instant::now)
}

fn scatter(
    clients: &mut [&mut Conversation],
    counts: &[usize],
    mut answers: &[bool],
    start: Option<Instant>,
) {
    let each = start.and_then(|start| start.elapsed().checked_div(answers.len() as u32));
    for (client, count) in clients.iter_mut().zip(counts) {
        let (own, rest) = answers.split_at(answers.len().min(*count));
        client.answer_singles(own);
        client.add_time(each.unwrap_or_default() * own.len() as u32);
        answers = rest;
    }
}

/// Runs a client's steps while their pace is one of `allowed`, and gives that of the next.
fn run(
    mut client: &mut Conversation,
    allowed: [Pace; 2],
    target: &mut Target<'_, '_>,
    archive: Archive<'_>,
    shared: &Shared,
) -> Option<Pace> {
    let (mark, mut next) = (client.session.output.len_bytes(), None);
    let start = client.may_run(mark, shared).then(Instant::now);
    while next.is_none() && client.may_run(mark, shared) {
        let mut ops = client.singles().map(|(single, _)| single.op);
        let next_two = ops.next().zip(ops.next());
        drop(ops);
        let alone = std::slice::from_mut(&mut client);
        match (next_two, &mut *target) {
            (Some((Op::Get { .. }, Op::Get { .. })), target) => {
                read_bits(alone, target.view(), archive, shared);
            }
            (Some((Op::Set { .. }, Op::Set { .. })), Target::Transaction(tx)) => {
                write_bits(alone, tx, archive, shared);
            }
            _ => {}
        }
        if client.may_run(mark, shared) {
            next = client.run_next(allowed, target, archive, shared);
        }
    }
    client.add_time(start.map(|start| start.elapsed()).unwrap_or_default());
    next
}

/// Runs the steps that need no transaction and are quick, and gives the pace of the next.
pub fn read(
    client: &mut Conversation,
    view: &View,
    archive: Archive<'_>,
    shared: &Shared,
) -> Option<Pace> {
    let next = run(client, [Pace::Read, Pace::Alone], &mut Target::View(view), archive, shared);
    client.finish(shared);
    next
}

/// Runs several clients' quick steps in one transaction: one log append, and one wait for the disk.
/// Their replies must not be sent before this returns.
pub fn write(clients: &mut [&mut Conversation], shared: &Shared) {
    write_with(clients, shared, |work| Some(shared.db.transaction(work)));
}

/// Does [`write`] and returns true, unless it would have to wait for another writer or for room.
pub fn try_write(clients: &mut [&mut Conversation], shared: &Shared) -> bool {
    write_with(clients, shared, |work| shared.db.try_transaction(work))
}

type Work<'a> = &'a mut dyn FnMut(&mut Transaction<'_>) -> Result<()>;

fn write_with(
    clients: &mut [&mut Conversation],
    shared: &Shared,
    transact: impl FnOnce(Work<'_>) -> Option<Result<()>>,
) -> bool {
    let marks: Vec<_> = clients.iter().map(|client| client.session.output.len_bytes()).collect();
    let Some(committed) = transact(&mut |tx| {
        // It ends with this closure, so the commit finds nothing pinned.
        let before = tx.view();
        let archive = Archive::of(&before);
        if clients.len() > 1 {
            write_bits(clients, tx, archive, shared);
        }
        for client in &mut *clients {
            run(client, [Pace::Read, Pace::Write], &mut Target::Transaction(tx), archive, shared);
        }
        Ok(())
    }) else {
        return false;
    };
    for (client, mark) in clients.iter_mut().zip(marks) {
        if let Err(error) = &committed {
            client.fail(mark, error, shared);
        }
        client.finish(shared);
    }
    true
}

/// All that a server would send to a client whose bytes arrive in these pieces.
#[cfg(feature = "internals")]
pub fn converse<'a>(
    db: &crate::Db,
    options: &super::ServerOptions,
    pieces: impl IntoIterator<Item = &'a [u8]>,
) -> Vec<u8> {
    let shared =
        Shared::new(db.clone(), options.clone(), 0, Vec::new(), super::commands::entries().count());
    let addresses = [([127, 0, 0, 1], 0).into(); 2];
    let (mut client, mut sent) = (Conversation::new(&shared, addresses), Vec::new());
    for piece in pieces {
        client.receive(piece);
        while !client.is_idle() {
            client.plan(&shared);
            let view = db.view();
            let next = read(&mut client, &view, Archive::of(&view), &shared);
            drop(view);
            match next {
                Some(Pace::Write) => write(&mut [&mut client], &shared),
                Some(_) => client.run_slow(&shared),
                None => {}
            }
            let output = &mut client.session.output;
            while output.unsent_bytes() > 0 {
                sent.extend_from_slice(output.next_unsent());
                output.note_sent(output.next_unsent().len());
            }
            client.settle();
        }
    }
    sent
}
