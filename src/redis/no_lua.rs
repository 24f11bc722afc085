//! In the place of the interpreter, in a build without the feature `lua`.

use super::host::{Host, Job, Script, Stop};
use super::reply::{Outcome, Reply, refusal};

const ABSENT: &str = "this build of bitstrata runs no scripts; it lacks the feature `lua`";

pub fn hash_of(_: &[u8]) -> Outcome<String> {
    Err(refusal(ABSENT))
}

pub fn check_syntax(_: &Script) -> Outcome<()> {
    Err(refusal(ABSENT))
}

pub fn run(_: &Job<'_>, _: &mut dyn Host) -> Result<Reply, Stop> {
    Err(refusal(ABSENT).into())
}
