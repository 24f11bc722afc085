//! Buffered reading that knows its offset, and hashes what it has passed.

use std::io::{self, Read};

use crc::{CRC_64_REDIS, Crc, Digest, Table};
use xxhash_rust::xxh3::Xxh3;

use crate::redis::args::MAX_VALUE_BYTES;

const BUFFER_BYTES: usize = 128 << 10;

pub static CRC: Crc<u64, Table<16>> = Crc::<u64, Table<16>>::new(&CRC_64_REDIS);

/// Why reading cannot go on. The caller adds where.
pub enum Flaw {
    /// The file ends in the middle of something.
    Ended,
    Bad(String),
    Io(io::Error),
}

pub type Parsed<T> = Result<T, Flaw>;

pub fn bad<T>(what: impl Into<String>) -> Parsed<T> {
    Err(Flaw::Bad(what.into()))
}

/// The start of a file's own bytes, for a message.
pub fn shown(text: &[u8]) -> String {
    const SHOWN_BYTES: usize = 100;
    let more = if text.len() > SHOWN_BYTES { "..." } else { "" };
    let start = String::from_utf8_lossy(&text[..text.len().min(SHOWN_BYTES)]);
    format!("{}{more}", start.escape_debug())
}

pub fn check_len(len: u64) -> Parsed<usize> {
    if len > MAX_VALUE_BYTES {
        return bad(format!("a length of {len} bytes is over the limit of 512 MiB"));
    }
    Ok(len as usize)
}

pub struct Input<'a> {
    source: Box<dyn Read + Send + 'a>,
    buffer: Box<[u8]>,
    /// `hashed <= at <= filled`, all in the buffer.
    hashed: usize,
    at: usize,
    filled: usize,
    /// The offset of the buffer's start.
    passed: u64,
    hash: Xxh3,
    crc: Option<Digest<'static, u64, Table<16>>>,
}

impl<'a> Input<'a> {
    pub fn new(source: Box<dyn Read + Send + 'a>) -> Self {
        Self::with_capacity(source, BUFFER_BYTES)
    }

    pub fn with_capacity(source: Box<dyn Read + Send + 'a>, bytes: usize) -> Self {
        let (buffer, hash) = (vec![0; bytes].into(), Xxh3::new());
        Self { source, buffer, hashed: 0, at: 0, filled: 0, passed: 0, hash, crc: None }
    }

    /// Goes on with another file, from offset 0 but with the same hash.
    pub fn continue_with(&mut self, source: Box<dyn Read + Send + 'a>) {
        self.catch_up();
        (self.source, self.hashed, self.at, self.filled, self.passed) = (source, 0, 0, 0, 0);
    }

    pub fn offset(&self) -> u64 {
        self.passed + self.at as u64
    }

    pub fn hash(&mut self) -> u64 {
        self.catch_up();
        self.hash.digest()
    }

    pub fn start_crc(&mut self) {
        self.catch_up();
        self.crc = Some(CRC.digest());
    }

    pub fn finish_crc(&mut self) -> Option<u64> {
        self.catch_up();
        self.crc.take().map(|crc| crc.finalize())
    }

    fn catch_up(&mut self) {
        let fresh = &self.buffer[self.hashed..self.at];
        self.hash.update(fresh);
        self.crc.iter_mut().for_each(|crc| crc.update(fresh));
        self.hashed = self.at;
    }

    /// The bytes ahead: at least `least`, unless the file ends first.
    #[inline]
    pub fn peek(&mut self, least: usize) -> Parsed<&[u8]> {
        if self.filled - self.at < least {
            self.refill(least)?;
        }
        Ok(&self.buffer[self.at..self.filled])
    }

    #[cold]
    fn refill(&mut self, least: usize) -> Parsed<()> {
        self.catch_up();
        self.buffer.copy_within(self.at..self.filled, 0);
        self.passed += self.at as u64;
        (self.filled, self.at, self.hashed) = (self.filled - self.at, 0, 0);
        while self.filled < least {
            match self.source.read(&mut self.buffer[self.filled..]) {
                Ok(0) => break,
                Ok(len) => self.filled += len,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(Flaw::Io(error)),
            }
        }
        Ok(())
    }

    /// Passes bytes that [`Self::peek`] has shown.
    pub fn consume(&mut self, len: usize) {
        self.at += len;
    }

    pub fn array<const N: usize>(&mut self) -> Parsed<[u8; N]> {
        let bytes = *self.peek(N)?.first_chunk().ok_or(Flaw::Ended)?;
        self.at += N;
        Ok(bytes)
    }

    pub fn byte(&mut self) -> Parsed<u8> {
        self.array().map(|[byte]| byte)
    }

    /// Hands over `len` bytes as they arrive, so that a false length allocates nothing.
    pub fn take(&mut self, mut len: usize, mut visit: impl FnMut(&[u8])) -> Parsed<()> {
        while len > 0 {
            let ahead = self.peek(1)?;
            let piece @ 1.. = ahead.len().min(len) else { return Err(Flaw::Ended) };
            visit(&ahead[..piece]);
            self.at += piece;
            len -= piece;
        }
        Ok(())
    }

    pub fn skip(&mut self, len: usize) -> Parsed<()> {
        self.take(len, |_| {})
    }
}
