//! Tells a source's format by its content, and reads it unit by unit.

use std::collections::HashSet;

use super::batch::{Batch, Kind, Location, Mark, Origin, Step, Unit};
use super::commands;
use super::input::{Flaw, Input, Parsed, bad, shown};
use super::lines::{self, Monitored, SCRIPT};
use super::list::FileList;
use super::rdb::{self, Dump};
use crate::redis::effect::Effect;
use crate::redis::table::effect_of;
use crate::{Error, ErrorKind, Result};

/// Enough for MONITOR's greeting and the start of a line.
const SNIFFED_BYTES: usize = 256;
/// Clients that leave in the middle of a transaction are never seen again.
const MAX_OPEN_TRANSACTIONS: usize = 100_000;

/// Whether a dump's key, in this database, is to be read.
type Wants<'a> = &'a dyn Fn(u32, &[u8]) -> bool;

pub struct Reader<'a> {
    files: &'a FileList,
    input: Input<'a>,
    /// Of the step being read.
    location: Location,
    earlier_files_bytes: u64,
    checks_crc: bool,
    dump: Option<Dump>,
    origin: Origin,
    db: u32,
    time_ms: Option<u64>,
    line: Vec<u8>,
    /// The clients that MONITOR has shown to be inside a transaction.
    in_multi: HashSet<Vec<u8>>,
    /// Where the unfinished command or transaction at the end starts.
    pub torn_end: Option<String>,
}

impl<'a> Reader<'a> {
    pub fn new(files: &'a FileList) -> Result<Self> {
        Self::start(files, false)
    }

    /// Reads as far as any checksum reaches, and one command more. A checksum comes last, and
    /// nothing may be applied before it is known to match.
    pub fn check(files: &'a FileList) -> Result<()> {
        let (mut reader, mut batch) = (Self::start(files, true)?, Batch::default());
        let mut is_first = true;
        while reader.next_unit(&mut batch, &|_, _| false)? {
            if let Some(step @ Step { kind: Kind::Command(origin), .. }) = batch.steps.first() {
                let name = batch.words(step).next().unwrap_or_default();
                if is_first && *origin == Origin::Typed && effect_of(name) == Effect::Unknown {
                    return Err(Error::of(
                        ErrorKind::BadData,
                        format!(
                            "{}: \"{}\" is not a command, nor the start of a dump, an append-only file or a MONITOR capture",
                            files.describe(step.location),
                            shown(name)
                        ),
                    ));
                }
                if !files.has_gzip() {
                    break;
                }
                is_first = false;
            }
            batch.clear();
        }
        Ok(())
    }

    fn start(files: &'a FileList, checks_crc: bool) -> Result<Self> {
        let mut reader = Self {
            files,
            input: Input::new(files.content(0)?),
            location: Location::default(),
            earlier_files_bytes: 0,
            checks_crc,
            dump: None,
            origin: Origin::Aof,
            db: 0,
            time_ms: None,
            line: Vec::new(),
            in_multi: HashSet::new(),
            torn_end: None,
        };
        reader.sniff().map_err(|flaw| reader.error(flaw))?;
        Ok(reader)
    }

    fn sniff(&mut self) -> Parsed<()> {
        let start = self.input.peek(SNIFFED_BYTES)?;
        if rdb::version(start).is_some() {
            if self.checks_crc {
                self.input.start_crc();
            }
            self.dump = Some(Dump::start(&mut self.input)?);
        } else if self.files.has_manifest || start.starts_with(b"#TS:") {
            self.origin = Origin::Aof;
        } else if start.starts_with(b"*") {
            self.origin = Origin::Pipe;
        } else {
            self.location.line = 1 + lines::skip_blank(&mut self.input)?;
            let start = self.input.peek(SNIFFED_BYTES)?;
            let line = start.split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
            let is_capture = lines::is_greeting(line) || Monitored::parse(line).is_some();
            self.origin = if is_capture { Origin::Monitor } else { Origin::Typed };
        }
        Ok(())
    }

    /// Stored bytes read, and their total.
    pub fn progress(&self) -> (u64, u64) {
        self.files.progress(self.location.file)
    }

    /// Adds a key, a command or a whole transaction to `batch`. False at the end.
    pub fn next_unit(&mut self, batch: &mut Batch, wants: Wants<'_>) -> Result<bool> {
        loop {
            let (first, mut start) = (batch.steps.len(), None);
            let is_last_file = self.location.file + 1 == self.files.count();
            match self.read_unit(batch, wants, &mut start) {
                Ok(true) => {
                    let offset = self.earlier_files_bytes + self.input.offset();
                    // The check keeps no units, and a hash costs as much as reading a small key.
                    let hash = if self.checks_crc { 0 } else { self.input.hash() };
                    let end = Mark { offset, hash };
                    batch.units.push(Unit { steps: first..batch.steps.len(), end });
                    return Ok(true);
                }
                Ok(false) if is_last_file => return Ok(false),
                Ok(false) => {
                    self.earlier_files_bytes += self.input.offset();
                    self.location = Location { file: self.location.file + 1, offset: 0, line: 0 };
                    self.input.continue_with(self.files.content(self.location.file)?);
                    self.db = 0;
                }
                Err(Flaw::Ended) if is_last_file && self.dump.is_none() => {
                    self.torn_end = Some(self.files.describe(start.unwrap_or(self.location)));
                    return Ok(false);
                }
                Err(flaw) => return Err(self.error(flaw)),
            }
        }
    }

    fn error(&self, flaw: Flaw) -> Error {
        let what = match flaw {
            Flaw::Ended => format!(
                "the file ends at offset {}, within what starts here: it is cut short or damaged",
                self.input.offset()
            ),
            Flaw::Bad(what) => what,
            Flaw::Io(error) => format!("cannot read on: {error}"),
        };
        Error::of(ErrorKind::BadData, format!("{}: {what}", self.files.describe(self.location)))
    }

    /// Sets `start` once it knows that the unit has more than one command.
    fn read_unit(
        &mut self,
        batch: &mut Batch,
        wants: Wants<'_>,
        start: &mut Option<Location>,
    ) -> Parsed<bool> {
        if let Some(dump) = &mut self.dump {
            let first = batch.words.len();
            let kind = dump.next_key(&mut self.input, batch, wants);
            self.location.offset = dump.record_offset;
            if let Some(kind) = kind? {
                let (Dump { db, time_ms, .. }, words) = (&*dump, first..batch.words.len());
                let location = self.location;
                batch.steps.push(Step { kind, db: *db, time_ms: *time_ms, location, words });
                return Ok(true);
            }
            self.dump = None;
        }
        match self.origin {
            Origin::Monitor => self.read_monitored(batch, start),
            _ => self.read_commands(batch, start),
        }
    }

    fn read_commands(&mut self, batch: &mut Batch, start: &mut Option<Location>) -> Parsed<bool> {
        let (first_step, first_db) = (batch.steps.len(), self.db);
        loop {
            let first = batch.words.len();
            if !self.read_command(batch)? {
                return if start.is_some() { Err(Flaw::Ended) } else { Ok(false) };
            }
            let is = |name: &[u8]| batch.word(first).eq_ignore_ascii_case(name);
            if is(b"multi") {
                start.get_or_insert(self.location);
            } else if is(b"exec") {
                *start = None;
            } else if is(b"discard") && start.take().is_some() {
                batch.steps.truncate(first_step);
                self.db = first_db;
            } else if is(b"select") {
                let db = commands::number(batch.word(first + 1)).and_then(|db| db.try_into().ok());
                let Some(db) = db.filter(|_| batch.words.len() == first + 2) else {
                    return bad("SELECT takes the number of a database");
                };
                self.db = db;
                // Redis selects before its first write. Files made for `redis-cli --pipe` seldom do.
                if self.origin == Origin::Pipe {
                    self.origin = Origin::Aof;
                }
            } else {
                self.push_step(batch, first);
            }
            if start.is_none() {
                return Ok(true);
            }
        }
    }

    /// Adds the words of the next command, if there is one.
    fn read_command(&mut self, batch: &mut Batch) -> Parsed<bool> {
        if self.origin == Origin::Typed {
            let first = batch.words.len();
            while batch.words.len() == first && self.read_line()?.is_some() {
                if !self.line.starts_with(b"#") {
                    lines::push_words(&self.line, batch)?;
                }
            }
            return Ok(batch.words.len() > first);
        }
        loop {
            self.location.offset = self.input.offset();
            match self.input.peek(1)?.first() {
                None => return Ok(false),
                Some(b'#') => self.read_annotation()?,
                Some(b'\r' | b'\n') => self.input.consume(1),
                Some(_) => return commands::read_command(&mut self.input, batch).map(|()| true),
            }
        }
    }

    fn read_annotation(&mut self) -> Parsed<()> {
        if !lines::read_line(&mut self.input, &mut self.line)? {
            return Err(Flaw::Ended);
        }
        // A command's first byte, damaged into this one, is caught at its next line.
        if let Some(seconds) = self.line.strip_prefix(b"#TS:").and_then(commands::number) {
            self.time_ms = Some(seconds.saturating_mul(1000));
        }
        Ok(())
    }

    /// Reads the next line that is not blank, if any, and tells whether it has an end.
    fn read_line(&mut self) -> Parsed<Option<bool>> {
        self.location.line += lines::skip_blank(&mut self.input)?;
        self.location.offset = self.input.offset();
        let is_whole = lines::read_line(&mut self.input, &mut self.line)?;
        Ok((!self.line.is_empty()).then_some(is_whole))
    }

    /// MONITOR shows MULTI as it arrives, among other clients' commands. The transaction's own
    /// follow only as they run, together and with EXEC last; a discarded one shows none.
    fn read_monitored(&mut self, batch: &mut Batch, start: &mut Option<Location>) -> Parsed<bool> {
        let mut in_transaction = false;
        loop {
            match self.read_line()? {
                None if start.is_none() => return Ok(false),
                None | Some(false) => return Err(Flaw::Ended),
                Some(true) if lines::is_greeting(&self.line) => continue,
                Some(true) => {}
            }
            let Some(Monitored { time_ms, db, client, command }) = Monitored::parse(&self.line)
            else {
                return bad("this is not a line of MONITOR's");
            };
            let first = batch.words.len();
            lines::push_words(command, batch)?;
            let is = |name: &[u8]| batch.word(first).eq_ignore_ascii_case(name);
            if is(b"multi") {
                if self.in_multi.len() == MAX_OPEN_TRANSACTIONS {
                    self.in_multi.clear();
                }
                self.in_multi.insert(client.into());
                in_transaction = false;
            } else if is(b"exec") || is(b"discard") || is(b"reset") {
                self.in_multi.remove(client);
                in_transaction = false;
            } else if client != SCRIPT {
                in_transaction = self.in_multi.contains(client);
            }
            (self.db, self.time_ms) = (db, Some(time_ms));
            self.push_step(batch, first);
            let next = Monitored::parse(self.input.peek(SNIFFED_BYTES).map(next_line_start)?);
            if !in_transaction && next.is_none_or(|next| next.client != SCRIPT) {
                return Ok(true);
            }
            start.get_or_insert(self.location);
        }
    }

    fn push_step(&self, batch: &mut Batch, first_word: usize) {
        let (kind, words) = (Kind::Command(self.origin), first_word..batch.words.len());
        let Self { db, time_ms, location, .. } = *self;
        batch.steps.push(Step { kind, db, time_ms, location, words });
    }
}

fn next_line_start(ahead: &[u8]) -> &[u8] {
    ahead[..ahead.len().min(SNIFFED_BYTES)].trim_ascii_start()
}
