//! The table `redis`, but for its two calls, and the helpers that `sandbox.lua` builds on.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use mlua::chunk::ChunkMode;
use mlua::{BString, Function, Lua, Table, Value};
use sha1_smol::Sha1;

use super::arguments::{Arguments, Raised, define, raise, raise_reply};
use super::watch::Watch;
use super::{bit, json, packing, strings};
use crate::redis::args::quoted;
use crate::redis::host::{MAX_SCRIPT_BYTES, Stop};

/// Longer text is not compiled on a thread that others wait for.
pub const HURRIED_TEXT_BYTES: usize = 16 << 10;
/// The most steps of one of Lua's own loops, which cannot be interrupted.
const MAX_NATIVE_STEPS: f64 = (1 << 25) as f64;
const MAX_LOG_LINES: usize = 100;
const MAX_LOG_LINE_BYTES: usize = 1024;

/// What a run changes outside Lua.
#[derive(Default)]
pub struct RunState {
    pub is_resp3: Cell<bool>,
    /// `None` until it is needed.
    pub random: Cell<Option<u64>>,
    /// Levels and lines. They wait for the run's end, since it may have to start again.
    pub log: RefCell<Vec<(u8, String)>>,
}

impl RunState {
    /// The generator is POSIX's `lrand48`, so that a seed gives Redis's numbers.
    pub fn seed(&self, seed: u32) {
        self.random.set(Some(u64::from(seed) << 16 | 0x330e));
    }

    fn fraction(&self) -> f64 {
        let state = self.random.get().unwrap_or_else(|| getrandom::u64().unwrap_or_default());
        let state = state.wrapping_mul(0x5_deec_e66d).wrapping_add(11) & ((1 << 48) - 1);
        self.random.set(Some(state));
        ((state >> 17) % i32::MAX as u64) as f64 / f64::from(i32::MAX)
    }
}

pub fn helpers(lua: &Lua, watch: &Rc<Watch>, state: &Rc<RunState>) -> mlua::Result<Table> {
    let helpers = lua.create_table()?;
    helpers.raw_set("redis", redis(lua, state)?)?;
    helpers.raw_set("bit", bit::library(lua)?)?;
    helpers.raw_set("cjson", json::library(lua, watch)?)?;
    helpers.raw_set("struct", packing::library(lua, watch)?)?;
    strings::add_to(lua, &helpers, watch)?;
    type Watched = fn(&Arguments<'_>, &Watch) -> mlua::Result<Value>;
    let watched: [(_, Watched); 4] = [
        ("clock", |_, watch| Ok(Value::Number(watch.elapsed().as_secs_f64()))),
        ("is_stopped", |_, watch| Ok(Value::Boolean(watch.is_stopped()))),
        ("caught", |args, watch| caught(args.lua, args.get(0).clone(), watch)),
        ("before_steps", before_steps),
    ];
    for (name, function) in watched {
        let watch = watch.clone();
        define(lua, &helpers, name, move |args| function(&args, &watch))?;
    }
    let held = watch.clone();
    define(lua, &helpers, "loadstring", move |args| load_string(&args, &held))?;
    let held = state.clone();
    define(lua, &helpers, "random", move |args| random(&args, &held))?;
    let held = state.clone();
    define(lua, &helpers, "randomseed", move |args| {
        args.number(0).map(|seed| held.seed(seed as i64 as u32))
    })?;
    Ok(helpers)
}

/// An error as the script may see it. One that it must not catch is raised again.
pub fn caught(lua: &Lua, error: Value, watch: &Watch) -> mlua::Result<Value> {
    watch.check()?;
    match &error {
        Value::String(text) if text.as_bytes().ends_with(b"not enough memory") => {
            Err(watch.out_of_memory())
        }
        Value::Error(error) => match error.downcast_ref() {
            Some(Raised::Text(text)) => lua.create_string(text).map(Value::String),
            Some(Raised::Reply(text)) => error_table(lua, text).map(Value::Table),
            None => Err(watch.out_of_memory()),
        },
        _ => Ok(error),
    }
}

/// Comes before one of Lua's own loops, if that is long.
fn before_steps(args: &Arguments<'_>, watch: &Watch) -> mlua::Result<Value> {
    match args.number(0)? {
        _ if watch.is_hurried() => Err(watch.stop(Stop::Slow)),
        ..=MAX_NATIVE_STEPS => watch.check().map(|()| Value::Nil),
        _ => Err(watch.stop(Stop::because(&format!(
            "one call passed the limit of {MAX_NATIVE_STEPS} steps, which bounds its time and memory"
        )))),
    }
}

/// Never bytecode, which Lua does not verify.
pub fn compile(lua: &Lua, text: &[u8], name: &str) -> mlua::Result<Result<Function, String>> {
    match lua.load(text).set_name(name).set_mode(ChunkMode::Text).into_function() {
        Err(mlua::Error::SyntaxError { message, .. }) => Ok(Err(message)),
        compiled => compiled.map(Ok),
    }
}

fn load_string(
    args: &Arguments<'_>,
    watch: &Watch,
) -> mlua::Result<(Option<Function>, Option<String>)> {
    let text = args.string(0)?.as_bytes();
    if text.len() > MAX_SCRIPT_BYTES {
        return Ok((None, Some(format!("the text is over the limit of {MAX_SCRIPT_BYTES} bytes"))));
    }
    if watch.is_hurried() && text.len() > HURRIED_TEXT_BYTES {
        return Err(watch.stop(Stop::Slow));
    }
    watch.check()?;
    let name = args.string(usize::from(args.is_true(1)))?.as_bytes();
    let name = String::from_utf8_lossy(quoted(&name[..name.len().min(200)]));
    let compiled = compile(args.lua, &text, &name)?;
    Ok((compiled.clone().ok(), compiled.err()))
}

fn random(args: &Arguments<'_>, state: &RunState) -> mlua::Result<f64> {
    let fraction = state.fraction();
    let (first, last) = match args.len() {
        0 => return Ok(fraction),
        1 => (1.0, args.number(0)?.trunc()),
        2 => (args.number(0)?.trunc(), args.number(1)?.trunc()),
        _ => return Err(raise(args.lua, "wrong number of arguments")),
    };
    if first > last {
        return Err(args.bad(args.len() - 1, "interval is empty"));
    }
    Ok((fraction * (last - first + 1.0)).floor() + first)
}

fn redis(lua: &Lua, state: &Rc<RunState>) -> mlua::Result<Table> {
    let redis = lua.create_table()?;
    define(lua, &redis, "error_reply", |args| reply_table(&args, true))?;
    define(lua, &redis, "status_reply", |args| reply_table(&args, false))?;
    define(lua, &redis, "sha1hex", |args| {
        if args.len() != 1 {
            return Err(raise_reply("wrong number of arguments"));
        }
        let text = args.lua.coerce_string(args.get(0).clone())?.map(|text| text.as_bytes());
        Ok(sha1_hex(text.as_deref().unwrap_or_default()))
    })?;
    let held = state.clone();
    define(lua, &redis, "log", move |args| log(&args, &held))?;
    let held = state.clone();
    define(lua, &redis, "setresp", move |args| match (args.len(), args.number(0)) {
        (1, Ok(version @ 2.0..4.0)) => Ok(_ = held.is_resp3.replace(version >= 3.0)),
        (1, _) => Err(raise_reply("RESP version must be 2 or 3.")),
        _ => Err(raise_reply("redis.setresp() requires one argument.")),
    })?;
    Ok(redis)
}

fn error_table(lua: &Lua, text: &[u8]) -> mlua::Result<Table> {
    lua.create_table_from([("err", BString::from(text))])
}

fn reply_table(args: &Arguments<'_>, is_error: bool) -> mlua::Result<Table> {
    let (1, Value::String(text)) = (args.len(), args.get(0)) else {
        return error_table(args.lua, b"ERR wrong number or type of arguments");
    };
    if !is_error {
        return args.lua.create_table_from([("ok", text)]);
    }
    let text = text.as_bytes();
    let text = quoted(text.strip_prefix(b"-").unwrap_or(&text));
    // The first of several words is the error's code.
    let (code, mut message) = match text.iter().position(|byte| *byte == b' ') {
        Some(at) => (&text[..at], &text[at + 1..]),
        None => (&b"ERR"[..], text),
    };
    while let [b'\r' | b'\n', rest @ ..] | [rest @ .., b'\r' | b'\n'] = message {
        message = rest;
    }
    error_table(args.lua, &[code, b" ", message].concat())
}

fn log(args: &Arguments<'_>, state: &RunState) -> mlua::Result<()> {
    let level = match args.number(0) {
        _ if args.len() < 2 => Err("redis.log() requires two arguments or more."),
        Ok(level @ 0.0..4.0) => Ok(level as u8),
        Ok(_) => Err("Invalid log level."),
        Err(_) => Err("First argument must be a number (log level)."),
    };
    let (level, mut line) = (level.map_err(raise_reply)?, Vec::new());
    for value in args.values.iter().skip(1) {
        if let Some(text) = args.lua.coerce_string(value.clone())? {
            line.extend((!line.is_empty()).then_some(b' '));
            line.extend(text.as_bytes().iter().take(MAX_LOG_LINE_BYTES));
            line.truncate(MAX_LOG_LINE_BYTES);
        }
    }
    let mut log = state.log.borrow_mut();
    if log.len() < MAX_LOG_LINES {
        log.push((level, String::from_utf8_lossy(&line).into()));
    }
    Ok(())
}

pub fn sha1_hex(bytes: &[u8]) -> String {
    Sha1::from(bytes).digest().to_string()
}
