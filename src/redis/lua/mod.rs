//! Lua 5.1 as Redis's scripts know it, in a sandbox. Commands reach the keys through a [`Host`].
//!
//! A function of ours raises a [`Raised`](arguments::Raised), which `sandbox.lua` turns into a plain
//! value wherever a script can catch it. Any other error of ours stops the script for good.

mod arguments;
mod bit;
mod interpreter;
mod json;
mod library;
mod packing;
mod pattern;
mod strings;
mod values;
mod watch;

pub use interpreter::{check_syntax, run};

use super::reply::Outcome;

/// The name by which `EVALSHA` knows a script. Only a build without scripts refuses.
pub fn hash_of(text: &[u8]) -> Outcome<String> {
    Ok(library::sha1_hex(text))
}
