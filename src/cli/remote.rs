//! What the subcommands that take keys from Redis share.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use crate::cli::output::tell;
use crate::cli::text::counted;
use crate::cli::usage_error;
use crate::cli::values::parse_duration;
use crate::redis::Remote;
use crate::{Listed, Merged, OtherTypes};

#[derive(clap::Args)]
pub struct Connection {
    /// How long Redis may stay silent
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "30s")]
    timeout: Duration,
    /// For rediss://, a PEM file of the authorities to trust [default: the system's]
    #[arg(long, value_name = "FILE")]
    cacert: Option<PathBuf>,
}

impl Connection {
    pub fn check(&self) -> anyhow::Result<()> {
        if self.timeout.is_zero() {
            Err(usage_error("--timeout must be at least 1s"))
        } else {
            Ok(())
        }
    }

    pub fn to(&self, url: &str) -> anyhow::Result<Remote> {
        self.check()?;
        let mut remote = Remote::new(url)?.timeout(self.timeout);
        if let Some(path) = &self.cacert {
            remote = remote.ca_file(path);
        }
        Ok(match env::var_os("REDISCLI_AUTH").filter(|text| !text.is_empty()) {
            Some(password) => remote.password(password.as_encoded_bytes()),
            None => remote,
        })
    }
}

/// Such as `"a", "b" and 3 more`.
pub fn named(listed: &Listed) -> String {
    let keys: Vec<_> =
        listed.keys.iter().map(|key| format!("{:?}", String::from_utf8_lossy(key))).collect();
    match listed.count - keys.len() as u64 {
        0 => keys.join(", "),
        more => format!("{} and {more} more", keys.join(", ")),
    }
}

pub fn tell_of_other_types(left: &OtherTypes) {
    for (kind, listed) in &left.by_type {
        tell(&format!(
            "Left behind {} of the type {kind}: {}.",
            counted(listed.count, "key"),
            named(listed)
        ));
    }
}

/// Returns whether every string was taken.
pub fn tell_of_merging(merged: &Merged) -> bool {
    if merged.replaced.count > 0 {
        tell(&format!(
            "warning: these had bits that Redis's values lack, and were replaced: {}",
            named(&merged.replaced)
        ));
    }
    if merged.refused.count > 0 {
        tell(&format!(
            "error: these have mapped ids or are Bloom filters, HyperLogLogs, counters or text, so they took no bits from Redis: {}",
            named(&merged.refused)
        ));
    }
    merged.refused.count == 0
}
