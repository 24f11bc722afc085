//! The EXPIRE and TTL families.

use crate::engine::{Transaction, View};
use crate::redis::args::{Args, TimeForm, keyword, quoted};
use crate::redis::reply::{Outcome, Reply, refusal};

/// Of an option that an error repeats.
const MAX_SHOWN_BYTES: usize = 4096;

pub fn expire(tx: &mut Transaction<'_>, args: Args<'_>, form: TimeForm) -> Outcome {
    let mut given = [false; 4];
    for option in &args[3..] {
        let index = keyword(option, &[("nx", 0), ("xx", 1), ("gt", 2), ("lt", 3)]);
        let shown = &option[..option.len().min(MAX_SHOWN_BYTES)];
        given[index.ok_or_else(|| refusal([b"Unsupported option ", quoted(shown)].concat()))?] =
            true;
    }
    let [nx, xx, gt, lt] = given;
    if nx && (xx || gt || lt) {
        return Err(refusal("NX and XX, GT or LT options at the same time are not compatible"));
    }
    if gt && lt {
        return Err(refusal("GT and LT options at the same time are not compatible"));
    }
    let new_ms = form.deadline_ms(args[0], args[2], i64::MIN, tx.now_ms())?;
    let Some(value) = tx.get(args[1])? else { return Reply::flag(false) };
    let is_ruled_out = match value.meta.deadline_ms.map(|old_ms| old_ms as i64) {
        Some(old_ms) => nx || (gt && new_ms <= old_ms) || (lt && new_ms >= old_ms),
        None => xx || gt,
    };
    // No time to live means a deletion, even in a replay with expiry off.
    let is_over = form.is_relative && new_ms <= tx.now_ms() as i64;
    let new_ms = if is_over { 0 } else { new_ms.max(0) as u64 };
    Reply::flag(!is_ruled_out && tx.set_deadline_ms(args[1], new_ms)?)
}

pub fn persist(tx: &mut Transaction<'_>, args: Args<'_>) -> Outcome {
    Reply::flag(tx.lift_deadline(args[1])?)
}

pub fn ttl(view: &View, args: Args<'_>, form: TimeForm) -> Outcome {
    let Some(value) = view.get(args[1])? else { return Ok(Reply::Integer(-2)) };
    let Some(deadline_ms) = value.meta.deadline_ms else { return Ok(Reply::Integer(-1)) };
    let ms = deadline_ms.saturating_sub(if form.is_relative { view.now_ms() } else { 0 });
    let unit_ms = form.unit_ms as u64;
    Reply::unsigned(ms.saturating_add(unit_ms / 2) / unit_ms)
}
