//! Copying strings from a running Redis, with commands that any managed one allows.
//!
//! A key is deleted there only under a `WATCH` that began before the read which is durable here.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use super::merge::{Incoming, merge};
use super::nodes::Nodes;
use super::{Answer, Client, Remote, decimal};
use crate::bitmap::CHUNK_BYTES;
use crate::db::Glob;
use crate::engine::unix_ms;
use crate::history::{Listed, Merged, OtherTypes};
use crate::{Db, Deadlines, Error, ErrorKind, Result, Series};

/// A value up to this size is read whole, together with others.
const SMALL_BYTES: u64 = 16 << 10;
/// What one command asks for, and how many of those are under way.
const PIECE_BYTES: u64 = 256 << 10;
const PIECES_AHEAD: u64 = 16;
/// A key that changes so often between its read and its deletion stays in Redis.
const TRIES: usize = 3;
const NOT_REDIS: &str = "that server is a bitstrata, whose mapped ids and Bloom filters would arrive as meaningless bits; copy its database with a snapshot and a restore, or with a replay";

/// Which keys [`pull`] copies, and what becomes of them.
#[derive(Clone, Debug)]
#[must_use]
pub struct PullOptions {
    patterns: Vec<Vec<u8>>,
    old_days: Option<(Series, Duration)>,
    replace: bool,
    deadlines: Option<Deadlines>,
    delete: bool,
}

impl PullOptions {
    /// The keys that match any of these patterns of Redis's `KEYS`.
    pub fn matching(globs: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let patterns = globs.into_iter().map(|glob| glob.as_ref().into()).collect();
        Self { patterns, old_days: None, replace: false, deadlines: None, delete: false }
    }

    /// A series' days that ended at least `age` ago.
    pub fn older_than(series: Series, age: Duration) -> Self {
        Self { old_days: Some((series.clone(), age)), ..Self::matching([series.glob()]) }
    }

    /// Overwrites the keys that are here, in place of adding to their bits.
    pub fn replace(self, replace: bool) -> Self {
        Self { replace, ..self }
    }

    /// What becomes of Redis's deadlines. It is needed if any key has one.
    pub fn deadlines(self, deadlines: impl Into<Option<Deadlines>>) -> Self {
        Self { deadlines: deadlines.into(), ..self }
    }

    /// Removes each key from Redis once it is durable here, unless it has changed there.
    pub fn delete(self, delete: bool) -> Self {
        Self { delete, ..self }
    }
}

/// What [`pull`] did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pulled {
    /// How many strings it read. A scan can give one twice.
    pub keys: u64,
    /// The sum of their lengths.
    pub bytes: u64,
    /// What they did to the keys here.
    pub merged: Merged,
    /// How many it removed from Redis.
    pub deleted: u64,
    /// Those that it did not remove, since they kept changing. What it read of them is here.
    pub busy: Listed,
    /// The keys that it left alone, since they are not strings.
    pub other_types: OtherTypes,
}

/// Copies strings from a Redis, or from all of its cluster, and adds their bits to the keys that `db`
/// has, archived or not. It reads large values in pieces, and syncs. After an interruption, run it again.
///
/// A merged key lives as long as the longer-lived of the two. A mapped key or a Bloom filter takes no
/// bits from Redis: see [`Merged::refused`].
pub fn pull(db: &Db, from: &Remote, options: &PullOptions) -> Result<Pulled> {
    let days =
        options.old_days.as_ref().map(|(series, age)| series.keys_older_than(&db.view(), *age));
    let (days, globs) =
        (days.transpose()?, Vec::from_iter(options.patterns.iter().map(|it| Glob::new(it))));
    let mut done = Pulled::default();
    for client in &mut Nodes::connect(from)?.clients {
        if client.is_bitstrata()? {
            return Err(Error::of(ErrorKind::Unsupported, NOT_REDIS));
        }
        // A time to live would give a deadline that is late by the reply's journey.
        let has_deadlines = options.deadlines == Some(Deadlines::Keep) && {
            client.queue(&[b"PEXPIRETIME", b""]);
            !matches!(client.answer()?, Answer::Error(text) if !text.starts_with(b"MOVED"))
        };
        let mut run = Run { db, client, options, has_deadlines, done: &mut done };
        for (place, pattern) in options.patterns.iter().enumerate() {
            let mut cursor = Some(b"0".to_vec());
            while let Some(at) = cursor {
                let mut keys;
                (keys, cursor) = run.client.scan(&at, pattern)?;
                keys.retain(|key| {
                    days.as_ref().is_none_or(|days: &HashSet<Vec<u8>>| days.contains(key))
                        && !globs[..place].iter().any(|earlier| earlier.matches(key))
                });
                keys.sort_unstable();
                keys.dedup();
                run.take(keys)?;
            }
        }
    }
    db.sync().map(|()| done)
}

struct Run<'a> {
    db: &'a Db,
    client: &'a mut Client,
    options: &'a PullOptions,
    /// Whether it is asked for deadlines, as from Redis 7 on, or for times to live.
    has_deadlines: bool,
    done: &'a mut Pulled,
}

/// A string's first bytes, and its deadline here.
struct Head {
    bytes: Vec<u8>,
    len_bytes: u64,
    deadline_ms: Option<u64>,
}

impl Run<'_> {
    fn take(&mut self, keys: Vec<Vec<u8>>) -> Result<()> {
        let (mut batch, mut copies, mut one_by_one) = (Vec::new(), Vec::new(), Vec::new());
        keys.iter().for_each(|key| self.ask_head(key));
        for key in keys {
            let Some(head) = self.head(&key)? else { continue };
            self.done.keys += 1;
            self.done.bytes += head.len_bytes;
            if head.len_bytes != head.bytes.len() as u64 {
                one_by_one.push(key);
                continue;
            }
            let mut value = self.db.writes()?.value_files().builder();
            value.push_bytes(0, &head.bytes)?;
            batch.push(Incoming {
                key: key.clone(),
                value: value.finish(head.len_bytes)?,
                deadline_ms: head.deadline_ms,
            });
            copies.push((key, head));
        }
        let are_here = merge(self.db, batch, self.options.replace, &mut self.done.merged)?;
        if self.options.delete && !copies.is_empty() {
            self.db.sync()?;
            for ((key, copy), _) in copies.into_iter().zip(are_here).filter(|it| it.1) {
                self.watch(&key)?;
                if !self.is_as_read(&key, copy)? || !self.delete(&key)? {
                    one_by_one.push(key);
                }
            }
        }
        one_by_one.iter().try_for_each(|key| self.take_one(key))
    }

    /// Whether a short value is known to have the bytes and the deadline that it had.
    fn is_as_read(&mut self, key: &[u8], read: Head) -> Result<bool> {
        self.client.queue(&[b"GETRANGE", key, b"0", &decimal(read.len_bytes)]);
        if self.has_deadlines {
            self.client.queue(&[b"PEXPIRETIME", key]);
        }
        let has_bytes = self.client.answer()? == Answer::Bytes(read.bytes);
        // Times to live cannot be compared.
        let deadline_ms =
            if self.has_deadlines { u64::try_from(self.client.integer()?).ok() } else { None };
        Ok(has_bytes && deadline_ms == read.deadline_ms)
    }

    fn take_one(&mut self, key: &[u8]) -> Result<()> {
        for _ in 0..TRIES {
            if self.options.delete {
                self.watch(key)?;
            }
            self.ask_head(key);
            let Some(head) = self.head(key)? else { return Ok(()) };
            let Some(incoming) = self.read_whole(key, head)? else { continue };
            let is_here =
                merge(self.db, vec![incoming], self.options.replace, &mut self.done.merged)?[0];
            if !is_here || !self.options.delete || self.db.sync().and_then(|()| self.delete(key))? {
                return Ok(());
            }
        }
        self.done.busy.add(key);
        Ok(())
    }

    fn ask_head(&mut self, key: &[u8]) {
        self.client.queue(&[b"TYPE", key]);
        self.client.queue(&[b"GETRANGE", key, b"0", &decimal(SMALL_BYTES - 1)]);
        self.client.queue(&[b"STRLEN", key]);
        self.client.queue(&[if self.has_deadlines { b"PEXPIRETIME" } else { b"PTTL" }, key]);
    }

    /// `None` if the key is gone, or no string.
    fn head(&mut self, key: &[u8]) -> Result<Option<Head>> {
        let (kind, bytes, len) =
            (self.client.bytes()?, self.client.answer()?, self.client.answer()?);
        let (bytes, len_bytes, ttl_ms) = match (bytes, len, self.client.integer()?) {
            (.., -2) => return Ok(None),
            (Answer::Bytes(bytes), Answer::Integer(len @ 0..), ttl_ms) => {
                (bytes, len as u64, ttl_ms)
            }
            (Answer::Error(text), ..) | (_, Answer::Error(text), _)
                if text.starts_with(b"WRONGTYPE") =>
            {
                self.done.other_types.add(&String::from_utf8_lossy(&kind), key);
                return Ok(None);
            }
            (error @ Answer::Error(_), ..) | (_, error, _) => {
                return Err(self.client.unexpected(error));
            }
        };
        let deadline_ms = match (u64::try_from(ttl_ms), self.options.deadlines) {
            (Err(_), _) | (_, Some(Deadlines::Lift)) => None,
            (Ok(deadline_ms), Some(_)) if self.has_deadlines => Some(deadline_ms),
            (Ok(ttl_ms), Some(_)) => {
                Some(unix_ms(SystemTime::now()).saturating_add(ttl_ms).min(i64::MAX as u64))
            }
            (Ok(_), None) => {
                let key = String::from_utf8_lossy(key);
                let cause = format!(
                    "the key {key:?} has a deadline; say whether pulled keys keep theirs or have them lifted (`Deadlines`)"
                );
                return Err(Error::of(ErrorKind::Conflict, cause));
            }
        };
        Ok(Some(Head { bytes, len_bytes, deadline_ms }))
    }

    /// `None` if the value was replaced by a shorter one meanwhile, or is gone.
    fn read_whole(
        &mut self,
        key: &[u8],
        Head { len_bytes, deadline_ms, .. }: Head,
    ) -> Result<Option<Incoming>> {
        let (mut value, pieces) =
            (self.db.writes()?.value_files().file_builder(), len_bytes.div_ceil(PIECE_BYTES));
        let end_of = |piece: u64| len_bytes.min((piece + 1) * PIECE_BYTES);
        let (mut asked, mut is_whole) = (0, true);
        for piece in 0..pieces {
            while asked < pieces.min(piece + PIECES_AHEAD) {
                self.client.queue(&[
                    b"GETRANGE",
                    key,
                    &decimal(asked * PIECE_BYTES),
                    &decimal(end_of(asked) - 1),
                ]);
                asked += 1;
            }
            let (start, bytes) = (piece * PIECE_BYTES, self.client.bytes()?);
            is_whole &= start + bytes.len() as u64 == end_of(piece);
            if is_whole {
                value.push_bytes(start / CHUNK_BYTES as u64, &bytes)?;
            }
        }
        let value = is_whole.then(|| value.finish(len_bytes)).transpose()?;
        Ok(value.map(|value| Incoming { key: key.into(), value, deadline_ms }))
    }

    /// Watches this key alone, since a cluster takes no transaction over two slots.
    fn watch(&mut self, key: &[u8]) -> Result<()> {
        self.client.queue(&[b"UNWATCH"]);
        self.client.queue(&[b"WATCH", key]);
        self.client.bytes().and_then(|_| self.client.bytes()).map(drop)
    }

    /// Returns false if the key has changed since its watch began.
    fn delete(&mut self, key: &[u8]) -> Result<bool> {
        // Alone, or a user who may not send MULTI would have the next command run unguarded.
        self.client.queue(&[b"MULTI"]);
        self.client.bytes()?;
        self.client.queue(&[b"UNLINK", key]);
        self.client.queue(&[b"EXEC"]);
        self.client.bytes()?;
        match self.client.answer()? {
            Answer::Nil => Ok(false),
            Answer::List(replies) if matches!(replies[..], [Answer::Integer(_)]) => {
                self.done.deleted += u64::from(replies[0] == Answer::Integer(1));
                Ok(true)
            }
            Answer::List(mut replies) => {
                Err(self.client.unexpected(replies.pop().unwrap_or(Answer::Nil)))
            }
            other => Err(self.client.unexpected(other)),
        }
    }
}
