//! Shipping and following, over and over until the program stops.

use std::time::{Duration, Instant};

use crate::cli::output::tell;
use crate::cli::signals::Signals;
use crate::cli::source::described;
use crate::cli::text::counted;
use crate::{Error, Shipped, Shipper, Standby};

pub const TAKE_OVER_ONCE: &str = "a program that goes on running cannot have --take-over where logs are shipped, or its restart would take the store back from a promoted standby; run `bitstrata ship DB STORE --take-over` once, and leave the flag out here";

const FOLLOW_PERIOD: Duration = Duration::from_millis(500);
/// A failure that lasts is told again this often.
const REMINDER: Duration = Duration::from_secs(60);

/// Ships until the program stops, unless another database takes the store over first.
pub fn keep_shipping(
    shipper: &mut Shipper,
    period: Duration,
    signals: &Signals,
) -> Result<(), Error> {
    let mut failing = None;
    loop {
        let began = Instant::now();
        match shipper.ship() {
            Err(error @ Error::NotPrimary { .. }) => return Err(error),
            outcome => note("shipping", outcome.map(|it| tell_of_snapshot(&it)), &mut failing),
        }
        if !signals.wait(began, period) {
            return Ok(());
        }
    }
}

pub fn tell_of_snapshot(shipped: &Shipped) {
    if let Some(info) = &shipped.snapshot {
        tell(&format!("Took {}: {}.", described(info), counted(info.keys, "key")));
    }
}

/// Follows until the standby is promoted, and returns whether it was.
pub fn keep_following(standby: &Standby, signals: &Signals) -> bool {
    let mut failing = None;
    while !standby.is_promoted() {
        let (began, outcome) = (Instant::now(), standby.catch_up());
        // A moment's rest lets a promotion in.
        let rest = if matches!(outcome, Ok(false)) {
            began.elapsed() + Duration::from_millis(1)
        } else {
            FOLLOW_PERIOD
        };
        note("following", outcome.map(drop), &mut failing);
        if !signals.wait(began, rest) {
            break;
        }
    }
    standby.is_promoted()
}

/// `failing` is when a failure that has not ended was last told.
fn note(work: &str, outcome: Result<(), Error>, failing: &mut Option<Instant>) {
    match outcome {
        Ok(()) if failing.take().is_some() => tell(&format!("warning: {work} goes on")),
        Err(error) if failing.is_none_or(|told| told.elapsed() >= REMINDER) => {
            *failing = Some(Instant::now());
            tell(&format!("error: {work} failed, and will be tried again: {error}"));
        }
        _ => {}
    }
}
