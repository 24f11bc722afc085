//! CLIENT LIST and CLIENT KILL, which are about other connections.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::{Context, shown};
use crate::redis::Reply;
use crate::redis::args::{Args, integer, is, keyword};
use crate::redis::reply::{Outcome, refusal, syntax_error};
use crate::server::card::Card;
use crate::server::shared::Shared;

pub fn list(Context { shared, session, .. }: Context<'_>, args: Args<'_>) -> Outcome {
    session.last_command = "client";
    session.publish(None);
    let mut cards = cards(shared);
    match &args[2..] {
        [] => {}
        [option, kind] if is(option, "type") => {
            cards.truncate(usize::from(is_normal(kind)?) * cards.len())
        }
        [option, ids @ ..] if is(option, "id") && !ids.is_empty() => {
            let mut ids = ids.iter().map(|id| integer(id)).collect::<Outcome<Vec<_>>>()?;
            ids.sort_unstable();
            cards.retain(|card| ids.binary_search(&(card.id as i64)).is_ok());
        }
        _ => return Err(syntax_error()),
    }
    Ok(Reply::Verbatim(*b"txt", cards.iter().map(|card| card.line()).collect::<String>().into()))
}

pub fn kill(Context { shared, session, .. }: Context<'_>, args: Args<'_>) -> Outcome {
    let is_at =
        |card: &Card, side: usize, text: &[u8]| card.addresses[side].to_string().as_bytes() == text;
    let (mut cards, mut skips_self) = (cards(shared), args.len() > 3);
    match args[2..].as_chunks() {
        ([], [address]) => cards.retain(|card| is_at(card, 0, address)),
        (filters @ [_, ..], []) => {
            for [name, value] in filters {
                match &name.to_ascii_lowercase()[..] {
                    b"id" => integer(value).map(|id| cards.retain(|card| card.id as i64 == id))?,
                    b"addr" => cards.retain(|card| is_at(card, 0, value)),
                    b"laddr" => cards.retain(|card| is_at(card, 1, value)),
                    b"type" => is_normal(value).map(|is_normal| cards.retain(|_| is_normal))?,
                    b"user" if *value == b"default" => {}
                    b"user" => return Err(refusal(format!("No such user '{}'", shown(value)))),
                    b"maxage" => {
                        let age = integer(value)?;
                        if age <= 0 {
                            return Err(refusal("maxage should be greater than 0"));
                        }
                        cards.retain(|it| it.age_seconds() as i64 >= age);
                    }
                    b"skipme" => {
                        let choice = keyword(value, &[("yes", true), ("no", false)]);
                        skips_self = choice.ok_or_else(syntax_error)?;
                    }
                    _ => return Err(syntax_error()),
                }
            }
        }
        _ => return Err(syntax_error()),
    }
    cards.retain(|card| !skips_self || card.id != session.card.id);
    for card in &cards {
        match card.id == session.card.id {
            true => session.is_closing = true,
            false => card.is_killed.store(true, SeqCst),
        }
    }
    shared.kills.fetch_add(1, SeqCst);
    shared.wake_all();
    match (args.len(), cards.len()) {
        (3, 0) => Err(refusal("No such client")),
        (3, _) => Ok(Reply::OK),
        (_, killed) => Reply::unsigned(killed as u64),
    }
}

fn cards(shared: &Shared) -> Vec<Arc<Card>> {
    shared.cards.lock().values().filter(|card| !card.is_killed()).cloned().collect()
}

/// Every client here is of that type.
fn is_normal(kind: &[u8]) -> Outcome<bool> {
    let kinds = ["normal", "master", "replica", "slave", "pubsub"].map(|it| (it, it == "normal"));
    keyword(kind, &kinds).ok_or_else(|| refusal(format!("Unknown client type '{}'", shown(kind))))
}
