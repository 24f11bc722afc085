//! Reading a server's replies, in bounded memory.

use std::io::{self, BufRead, ErrorKind, Read};

use super::read::read_header;

/// The most that one reply may hold. A page of `SCAN` with the longest keys fits.
const MAX_REPLY_BYTES: u64 = 64 << 20;
const MAX_LINE_BYTES: u64 = 4096;
/// `SCAN` has a list in a list.
const MAX_DEPTH: u32 = 2;

/// A reply in RESP2.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// No value.
    Nil,
    /// A number.
    Integer(i64),
    /// A status or a byte string.
    Bytes(Vec<u8>),
    /// A refusal.
    Error(Vec<u8>),
    /// A list.
    List(Vec<Answer>),
}

impl Answer {
    /// Reads one reply and nothing after it.
    pub fn read(input: &mut impl BufRead) -> io::Result<Self> {
        read(input, &mut { MAX_REPLY_BYTES }, 0)
    }
}

fn read(input: &mut impl BufRead, budget: &mut u64, depth: u32) -> io::Result<Answer> {
    let mut line = Vec::new();
    input.take(MAX_LINE_BYTES).read_until(b'\n', &mut line)?;
    if !line.ends_with(b"\n") && (line.len() as u64) < MAX_LINE_BYTES {
        return Err(closed());
    }
    spend(budget, line.len() as u64)?;
    let (&sign, text) =
        line.strip_suffix(b"\r\n").and_then(<[u8]>::split_first).ok_or_else(malformed)?;
    Ok(match (sign, read_header(&mut &line[..], sign).ok().flatten()) {
        (b'+', _) => Answer::Bytes(text.into()),
        (b'-', _) => Answer::Error(text.into()),
        (b':', Some(number)) => Answer::Integer(number),
        (b'$' | b'*', Some(-1)) => Answer::Nil,
        (b'$', Some(len @ 0..)) => {
            let (mut bytes, len) = (Vec::new(), len as u64 + 2);
            spend(budget, len)?;
            if (input.take(len).read_to_end(&mut bytes)? as u64) < len {
                return Err(closed());
            }
            bytes.truncate(bytes.strip_suffix(b"\r\n").ok_or_else(malformed)?.len());
            Answer::Bytes(bytes)
        }
        (b'*', Some(len @ 0..)) if depth < MAX_DEPTH => {
            spend(budget, (len as u64).saturating_mul(size_of::<Answer>() as u64))?;
            Answer::List(
                (0..len).map(|_| read(input, budget, depth + 1)).collect::<io::Result<_>>()?,
            )
        }
        _ => return Err(malformed()),
    })
}

fn spend(budget: &mut u64, bytes: u64) -> io::Result<()> {
    let too_large =
        || io::Error::other(format!("a reply is over the limit of {} MiB", MAX_REPLY_BYTES >> 20));
    *budget = budget.checked_sub(bytes).ok_or_else(too_large)?;
    Ok(())
}

fn closed() -> io::Error {
    io::Error::new(ErrorKind::UnexpectedEof, "the server closed the connection")
}

pub fn malformed() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "the reply is not one that Redis would give")
}
