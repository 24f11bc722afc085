//! `bitstrata exec`

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, BufWriter, IsTerminal, Read, StdoutLock, Write};

use anyhow::{Context, ensure};
use encoding_rs_io::DecodeReaderBytes;

use crate::cli::Exit;
use crate::cli::is_closed_pipe;
use crate::cli::source::{Source, create_writer};
use crate::redis::{self, Reply};
use crate::{Db, ErrorKind};

const MAX_LINE_MIB: usize = 64;
const CANNOT_READ: &str = "cannot read standard input";
const CANNOT_WRITE: &str = "cannot write the output";

#[derive(clap::Args)]
#[command(after_help = "A run that may write makes DB if it is missing.")]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// Print replies as `redis-cli --csv` does
    #[arg(long)]
    csv: bool,
    /// Refuse writes, and work beside a running writer
    #[arg(long)]
    read_only: bool,
    /// A command and its arguments; with none, each line of standard input is a command
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let command: Vec<_> = args.command.into_iter().map(OsString::into_encoded_bytes).collect();
    let read_only = args.read_only || command.first().is_some_and(|name| !redis::writes(name));
    let db = match read_only {
        true => args.source.open()?,
        false if command.is_empty() => {
            create_writer(args.source.database().context("without --read-only, exec may write")?)?
        }
        false => create_writer(args.source.database()?)?,
    };

    let out = BufWriter::new(io::stdout().lock());
    let mut runner = Runner { db: &db, out, csv: args.csv, failed: false, must_finish: !read_only };
    let ran = if command.is_empty() { runner.run_input() } else { runner.run(&command) };
    let (ran, failed) = (ran.and(runner.flush()), runner.failed);
    drop(runner);

    // A closed pipe must hide neither a failed sync nor an error reply.
    let closed = db.close();
    ran.or_else(|error| if is_closed_pipe(&error) { Ok(()) } else { Err(error) })?;
    closed?;
    Ok(if failed { Exit::FAILURE } else { Exit::SUCCESS })
}

struct Runner<'a> {
    db: &'a Db,
    out: BufWriter<StdoutLock<'static>>,
    csv: bool,
    /// Whether any reply was an error.
    failed: bool,
    /// Whether the commands may write, and so must all run though nobody reads their replies.
    must_finish: bool,
}

impl Runner<'_> {
    fn run_input(&mut self) -> anyhow::Result<()> {
        let at_terminal = io::stdin().is_terminal();
        // Looking for a byte-order mark waits for input, which would hold back the first prompt.
        let input = if at_terminal { Box::new(io::stdin()) } else { decoded_input()? };
        let (mut input, mut line) = (BufReader::with_capacity(64 << 10, input), Vec::new());
        for number in 1u64.. {
            // The other end may be waiting for the replies so far before it sends more.
            let may_wait = !input.buffer().contains(&b'\n');
            if may_wait {
                self.flush()?;
            }
            if at_terminal {
                write!(io::stderr(), "bitstrata> ").context(CANNOT_WRITE)?;
            }
            let place = || format!("standard input, line {number}");
            if !read_line(&mut input, &mut line).with_context(place)? {
                if at_terminal {
                    writeln!(io::stderr()).context(CANNOT_WRITE)?;
                }
                break;
            }
            if may_wait {
                self.db.refresh()?;
            }
            // On any line, since files may have been joined.
            let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
            match redis::split_line(text).as_deref() {
                Ok([]) => {}
                Ok([word]) if is_farewell(word) => break,
                Ok(command) => self.run(command).with_context(place)?,
                Err(cause) => self.print(&error_reply(format!("ERR line {number}: {cause}")))?,
            }
        }
        Ok(())
    }

    fn run(&mut self, command: &[Vec<u8>]) -> anyhow::Result<()> {
        let reply = match redis::execute(self.db, command) {
            Err(error) if error.kind() == ErrorKind::ReadOnly => {
                error_reply(format!("READONLY {error}"))
            }
            reply => reply?,
        };
        self.print(&reply)
    }

    fn print(&mut self, reply: &Reply) -> anyhow::Result<()> {
        self.failed |= matches!(reply, Reply::Error(_));
        let out = &mut self.out;
        let written = if self.csv { reply.write_csv(out) } else { reply.write_text(out) };
        self.judge(written)
    }

    fn flush(&mut self) -> anyhow::Result<()> {
        let written = self.out.flush();
        self.judge(written)
    }

    fn judge(&self, written: io::Result<()>) -> anyhow::Result<()> {
        match written {
            Err(error) if self.must_finish && error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context(CANNOT_WRITE),
        }
    }
}

/// Standard input byte for byte, unless it starts with UTF-16's byte-order mark.
fn decoded_input() -> anyhow::Result<Box<dyn Read>> {
    let mut input = io::stdin().lock();
    // The decoder waits for three bytes, which is more than a peer's first line need have.
    let first = input.fill_buf().context(CANNOT_READ)?.first();
    Ok(match first {
        Some(0xfe | 0xff) => Box::new(DecodeReaderBytes::new(input)),
        _ => Box::new(input),
    })
}

/// Replaces `line` by the next one, and says whether there was one.
fn read_line(input: &mut impl BufRead, line: &mut Vec<u8>) -> anyhow::Result<bool> {
    let max_bytes = MAX_LINE_MIB << 20;
    line.clear();
    input.take(max_bytes as u64 + 1).read_until(b'\n', line).context(CANNOT_READ)?;
    ensure!(line.len() <= max_bytes, "the line is over the limit of {MAX_LINE_MIB} MiB");
    Ok(!line.is_empty())
}

fn is_farewell(word: &[u8]) -> bool {
    word.eq_ignore_ascii_case(b"quit") || word.eq_ignore_ascii_case(b"exit")
}

fn error_reply(message: String) -> Reply {
    Reply::Error(message.into_bytes())
}
