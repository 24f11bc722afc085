//! SCRIPT, and the scripts that an open database remembers.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};

use lru::LruCache;
use parking_lot::Mutex;

use crate::engine::View;
use crate::redis::args::{Args, is, keyword, quoted, wrong_arity};
use crate::redis::host::{MAX_SCRIPT_BYTES, Script};
use crate::redis::lua;
use crate::redis::reply::{Failure, Outcome, Reply, refusal};

const SHELF_BYTES: usize = 16 << 20;
/// What a script costs beside its text.
const ENTRY_BYTES: usize = 1 << 10;
const FLAGS: [&[u8]; 5] =
    [b"no-writes", b"allow-oom", b"allow-stale", b"no-cluster", b"allow-cross-slot-keys"];

#[derive(Default)]
pub struct Scripts {
    /// Those of `SCRIPT LOAD`, then those of `EVAL`, whose churn must not push out the former.
    shelves: Mutex<[Shelf; 2]>,
    /// How many `SCRIPT KILL` would stop.
    pub running: AtomicUsize,
    pub kills: Arc<AtomicU64>,
}

struct Shelf {
    scripts: LruCache<String, Arc<Script>>,
    bytes: usize,
}

impl Default for Shelf {
    fn default() -> Self {
        Self { scripts: LruCache::unbounded(), bytes: 0 }
    }
}

impl Scripts {
    pub fn find(&self, hash: &[u8]) -> Option<Arc<Script>> {
        let mut lower: [u8; 40] = hash.try_into().ok()?;
        lower.make_ascii_lowercase();
        let hash = str::from_utf8(&lower).ok()?;
        self.shelves.lock().iter_mut().find_map(|shelf| shelf.scripts.get(hash).cloned())
    }

    /// Checks a script, unless it is known, and remembers it.
    pub fn add(&self, text: &[u8], is_loaded: bool) -> Outcome<Arc<Script>> {
        if text.len() > MAX_SCRIPT_BYTES {
            return Err(refusal(format!(
                "the script is over the limit of {MAX_SCRIPT_BYTES} bytes"
            )));
        }
        let hash = lua::hash_of(text)?;
        let script = match self.find(hash.as_bytes()) {
            Some(script) if !is_loaded => return Ok(script),
            Some(script) => script,
            None => {
                let script = Script { hash, may_write: read_shebang(text)?, text: text.into() };
                lua::check_syntax(&script).map(|()| Arc::new(script))?
            }
        };
        let shelf = &mut self.shelves.lock()[usize::from(!is_loaded)];
        if shelf.scripts.put(script.hash.clone(), script.clone()).is_none() {
            shelf.bytes += ENTRY_BYTES + text.len();
        }
        while shelf.bytes > SHELF_BYTES
            && let Some((_, oldest)) = shelf.scripts.pop_lru()
        {
            shelf.bytes -= ENTRY_BYTES + oldest.text.len();
        }
        Ok(script)
    }
}

/// Whether the script may write, if it has a shebang line.
fn read_shebang(text: &[u8]) -> Outcome<Option<bool>> {
    if !text.starts_with(b"#!") {
        return Ok(None);
    }
    let end = text.iter().position(|byte| *byte == b'\n');
    let line = &text[..end.ok_or_else(|| refusal("Invalid script shebang"))?];
    let unexpected = |lead: &str, word: &[u8]| refusal([lead.as_bytes(), quoted(word)].concat());
    let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    if let Some(engine) = words.next().filter(|engine| engine != b"#!lua") {
        return Err(unexpected("Unexpected engine in script shebang: ", engine));
    }
    let mut may_write = true;
    for option in words {
        let flags = option.strip_prefix(b"flags=");
        let flags = flags.ok_or_else(|| unexpected("Unknown lua shebang option: ", option))?;
        for flag in flags.split(|byte| *byte == b',').filter(|_| !flags.is_empty()) {
            if !FLAGS.contains(&flag) {
                return Err(unexpected("Unexpected flag in script shebang: ", flag));
            }
            may_write &= flag != b"no-writes";
        }
    }
    Ok(Some(may_write))
}

pub fn script(view: &View, args: Args<'_>) -> Outcome {
    let scripts = view.attached::<Scripts>();
    let names = ["load", "exists", "flush", "kill"].map(|name| (name, name));
    match (keyword(args[1], &names), &args[2..]) {
        (Some("load"), [text]) => Ok(Reply::text(&*scripts.add(text, true)?.hash)),
        (Some("exists"), hashes @ [_, ..]) => {
            let flags = hashes.iter().map(|hash| Reply::flag(scripts.find(hash).is_some()));
            flags.collect::<Outcome<_>>().map(Reply::Array)
        }
        (Some("flush"), modes) => {
            if modes.len() > 1 || !modes.iter().all(|it| is(it, "sync") || is(it, "async")) {
                return Err(refusal("SCRIPT FLUSH only support SYNC|ASYNC option"));
            }
            *scripts.shelves.lock() = Default::default();
            Ok(Reply::OK)
        }
        (Some("kill"), []) if scripts.running.load(SeqCst) == 0 => {
            Err(Failure::Refused(b"NOTBUSY No scripts in execution right now.".into()))
        }
        (Some("kill"), []) => {
            scripts.kills.fetch_add(1, SeqCst);
            Ok(Reply::OK)
        }
        (Some(name), _) => Err(wrong_arity(&format!("script|{name}"))),
        (None, _) => {
            let word = quoted(&args[1][..args[1].len().min(128)]).escape_ascii();
            Err(refusal(format!(
                "unknown subcommand '{word}'. bitstrata has SCRIPT LOAD, EXISTS, FLUSH, KILL"
            )))
        }
    }
}
