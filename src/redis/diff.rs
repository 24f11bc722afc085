//! Comparing a view with a Redis: first the view's keys, then a scan for any others.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use crate::bitmap::{Bitmap, first_unequal_bit};
use crate::engine::unix_ms;
use crate::history::compare::{Diff, Difference, Found, Held, Listing, Walk, listing};
use crate::redis::nodes::Nodes;
use crate::redis::{Answer, Client, Remote, decimal};
use crate::{KeyInfo, Result, View};

/// How many keys, or spans of one value, go in a round trip.
const BATCH: usize = 256;
/// How much of each value comes with its length.
const HEAD_BYTES: u64 = 4096;
/// Redis is asked whether a longer stretch of zeros is clear, and does not send it.
const GAP_BYTES: u64 = 256;

pub struct AgainstRedis {
    view: View,
    keys: Listing,
    glob: Vec<u8>,
    nodes: Nodes,
    /// The place of the node that is being asked.
    node: usize,
    /// Whether the server gives deadlines, as Redis does from version 7, or only times to live.
    gives_deadlines: bool,
    /// The node and the cursor at which the scan goes on, until it has ended.
    cursor: Option<(usize, Vec<u8>)>,
}

/// What Redis first says of a string.
struct Head {
    len_bytes: u64,
    /// The deadline or the time to live, in milliseconds.
    expiry_ms: Option<u64>,
    bytes: Vec<u8>,
}

impl Walk for AgainstRedis {
    fn step(&mut self, found: &mut Found) -> Result<bool> {
        let batch = self.keys.by_ref().take(BATCH).collect::<Result<Vec<_>>>()?;
        if !batch.is_empty() {
            let first = found.differences.len();
            for node in 0..self.nodes.clients.len() {
                self.node = node;
                let own = batch.iter().filter(|info| self.nodes.owner(&info.key) == node);
                self.compare(own.cloned().collect(), found)?;
            }
            found.differences.make_contiguous()[first..].sort_by(|a, b| a.key.cmp(&b.key));
        } else if let Some((node, cursor)) = self.cursor.take() {
            self.node = node;
            self.scan(&cursor, found)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}

impl AgainstRedis {
    pub fn new(view: &View, mut nodes: Nodes, glob: &[u8]) -> Result<Self> {
        let owner = nodes.owner(b"");
        nodes.clients[owner].queue(&[b"PEXPIRETIME", b""]);
        let gives_deadlines = matches!(nodes.clients[owner].answer()?, Answer::Integer(_));
        let (keys, cursor) = (listing(view, glob), Some((0, b"0".into())));
        Ok(Self {
            view: view.clone(),
            keys,
            glob: glob.into(),
            nodes,
            node: 0,
            gives_deadlines,
            cursor,
        })
    }

    fn client(&mut self) -> &mut Client {
        &mut self.nodes.clients[self.node]
    }

    fn compare(&mut self, batch: Vec<KeyInfo>, found: &mut Found) -> Result<()> {
        let (heads, clock_ms) = self.heads(batch.iter().map(|info| &info.key[..]), HEAD_BYTES)?;
        for (info, head) in batch.into_iter().zip(heads) {
            let ours = Held::of(&info);
            let Ok(head) = head else {
                // The view stands still, while Redis's keys go on expiring.
                if info.deadline.is_none_or(|deadline| deadline > SystemTime::now()) {
                    found.note(info.key, Some(ours), None, None);
                }
                continue;
            };
            let value = self.view.get(&info.key)?.unwrap_or_default();
            let first_bit = self.first_difference(&info.key, &value, &head)?;
            let attributes = Vec::from_iter(self.has_lost_filter(&info.key)?.then_some("bloom"));
            let (a, b) = (Some(ours), Some(head.held(&clock_ms, ours.deadline)));
            found.add(Difference {
                key: info.key,
                a,
                b,
                first_bit,
                attributes,
                is_property: false,
            });
        }
        Ok(())
    }

    /// Whether the key is a filter here, and the server is a bitstrata on which it is not the same one.
    fn has_lost_filter(&mut self, key: &[u8]) -> Result<bool> {
        let Ok(Some(filter)) = self.view.bloom(key) else { return Ok(false) };
        if !self.client().is_bitstrata()? {
            return Ok(false);
        }
        self.client().queue(&[b"BF.INFO", key, b"CAPACITY"]);
        let is_same = |items: &[Answer]| matches!(items, [Answer::Integer(it)] if *it as u64 == filter.capacity());
        Ok(!matches!(self.client().answer()?, Answer::List(items) if is_same(&items)))
    }

    fn scan(&mut self, cursor: &[u8], found: &mut Found) -> Result<()> {
        let (keys, cursor) = self.nodes.clients[self.node].scan(cursor, &self.glob)?;
        let next_node =
            Some((self.node + 1, b"0".into())).filter(|it| it.0 < self.nodes.clients.len());
        self.cursor = cursor.map(|cursor| (self.node, cursor)).or(next_node);
        let mut others = Vec::new();
        for key in &keys {
            if self.view.get(key)?.is_none() {
                others.push(&key[..]);
            }
        }
        for batch in others.chunks(BATCH) {
            let (heads, clock_ms) = self.heads(batch.iter().copied(), 1)?;
            for (key, head) in batch.iter().zip(heads) {
                match head {
                    Ok(head) => {
                        found.note(key.to_vec(), None, Some(head.held(&clock_ms, None)), None)
                    }
                    Err(NoString::OtherType) => found.skipped += 1,
                    Err(NoString::Missing) => {}
                }
            }
        }
        Ok(())
    }

    /// Also gives the times between which an expiry counts from: 0 for deadlines.
    fn heads<'a>(
        &mut self,
        keys: impl ExactSizeIterator<Item = &'a [u8]>,
        bytes: u64,
    ) -> Result<(Vec<Lookup>, Range<u64>)> {
        let (count, start_ms) = (keys.len(), self.clock_ms()?);
        for key in keys {
            self.client().queue(&[b"STRLEN", key]);
            self.client().queue(&[b"GETRANGE", key, b"0", &decimal(bytes - 1)]);
            let name: &[u8] = if self.gives_deadlines { b"PEXPIRETIME" } else { b"PTTL" };
            self.client().queue(&[name, key]);
        }
        let heads = (0..count).map(|_| self.head(bytes)).collect::<Result<_>>()?;
        Ok((heads, start_ms..self.clock_ms()? + 1))
    }

    fn head(&mut self, most_bytes: u64) -> Result<Lookup> {
        let (len, bytes) = (self.client().answer()?, self.client().answer()?);
        let (len_bytes, bytes) = match (len, bytes) {
            (Answer::Error(text), _) | (_, Answer::Error(text)) => {
                return match text.starts_with(b"WRONGTYPE") {
                    true => self.client().integer().map(|_| Err(NoString::OtherType)),
                    false => Err(self.client().unexpected(Answer::Error(text))),
                };
            }
            (Answer::Integer(len @ 0..0x1000_0000_0000), Answer::Bytes(bytes))
                if bytes.len() as u64 <= most_bytes =>
            {
                (len as u64, bytes)
            }
            (len, _) => return Err(self.client().unexpected(len)),
        };
        Ok(match self.client().integer()? {
            -2 => Err(NoString::Missing),
            expiry_ms => Ok(Head { len_bytes, expiry_ms: expiry_ms.try_into().ok(), bytes }),
        })
    }

    /// The server's time, where times to live need it.
    fn clock_ms(&mut self) -> Result<u64> {
        if self.gives_deadlines {
            return Ok(0);
        }
        self.client().queue(&[b"TIME"]);
        let time = self.client().answer()?;
        let number = |bytes| str::from_utf8(bytes).ok()?.parse::<u32>().ok().map(u64::from);
        if let Answer::List(parts) = &time
            && let [Answer::Bytes(seconds), Answer::Bytes(micros)] = &parts[..]
            && let Some((seconds, micros)) = number(seconds).zip(number(micros))
        {
            return Ok(seconds * 1000 + micros / 1000);
        }
        Err(self.client().unexpected(time))
    }

    fn first_difference(&mut self, key: &[u8], ours: &Bitmap, head: &Head) -> Result<Option<u64>> {
        let (mut done, end) = (head.bytes.len() as u64, head.len_bytes);
        let mut first = unequal_bit(ours, 0..done, head.bytes.clone())?;
        let mut spans = ours.spans(GAP_BYTES);
        while first.is_none() && done < end {
            // Each is a stretch that is zeros in ours, and the bytes after it.
            let mut asked = Vec::new();
            while asked.len() < BATCH && done < end {
                let span = spans.next().transpose()?.unwrap_or(end..end);
                let span = span.start.clamp(done, end)..span.end.clamp(done, end);
                if done < span.start {
                    let last = decimal(span.start - 1);
                    self.client().queue(&[b"BITPOS", key, b"1", &decimal(done), &last]);
                }
                if !span.is_empty() {
                    let last = decimal(span.end - 1);
                    self.client().queue(&[b"GETRANGE", key, &decimal(span.start), &last]);
                }
                asked.push((done < span.start, span.clone()));
                done = span.end;
            }
            for (has_gap, span) in asked {
                if has_gap {
                    first = first.or(self.client().integer()?.try_into().ok());
                }
                if !span.is_empty() {
                    first = first.or(unequal_bit(ours, span, self.client().bytes()?)?);
                }
            }
        }
        if first.is_some() { Ok(first) } else { ours.first_set(done * 8..) }
    }
}

type Lookup = Result<Head, NoString>;

enum NoString {
    Missing,
    OtherType,
}

impl Head {
    /// A time to live gives the deadline only within `clock_ms`, so `ours` counts if it lies there.
    fn held(&self, clock_ms: &Range<u64>, ours: Option<SystemTime>) -> Held {
        let deadline = self.expiry_ms.and_then(|expiry_ms| {
            let possible = clock_ms.start + expiry_ms..clock_ms.end + expiry_ms;
            let earliest =
                SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(possible.start));
            ours.filter(|ours| possible.contains(&unix_ms(*ours))).or(earliest)
        });
        Held { len_bytes: self.len_bytes, deadline }
    }
}

/// The first bit of the bytes `span` where `theirs`, which start there, are not ours.
fn unequal_bit(ours: &Bitmap, span: Range<u64>, mut theirs: Vec<u8>) -> Result<Option<u64>> {
    let mut bytes = vec![0; (span.end - span.start) as usize];
    ours.read_into(span.start, &mut bytes)?;
    theirs.resize(bytes.len(), 0);
    Ok(first_unequal_bit(&bytes, &theirs).map(|bit| span.start * 8 + bit))
}

/// As [`diff`](crate::diff), with the strings of a Redis as the second side, in bounded memory. It only reads.
///
/// The view's keys come first, then those that only Redis has. Redis is not read at one instant, so
/// keys that are written meanwhile may differ, and one that only Redis has may then come twice.
pub fn diff_redis(a: &View, b: &Remote, glob: impl AsRef<[u8]>) -> Result<Diff> {
    let walk = AgainstRedis::new(a, Nodes::connect(b)?, glob.as_ref())?;
    Ok(Diff::of(walk))
}
