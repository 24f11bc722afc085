//! Small files by which other processes tell the writer something. A lost one loses no data.

use super::Directory;
use crate::{Error, Result};

/// Then a holder's number, a dot, and the number of the first log that it needs.
const HOLD: &str = "SHIPPING.";
/// Holds the reason for which writes are refused.
const DEPOSED: &str = "DEPOSED";
const MAX_REASON_BYTES: u64 = 8 << 10;

/// What the names of one holder's files start with.
fn holds_of(holder: u64) -> String {
    format!("{HOLD}{holder:016x}.")
}

impl Directory {
    /// Asks the writer to keep the logs from number `first` on, in place of what `holder` last asked.
    pub fn hold_logs(&self, holder: u64, first: u64) -> Result<()> {
        let (prefix, names) = (holds_of(holder), self.list()?);
        let new = format!("{prefix}{first}");
        if !names.contains(&new) {
            let path = self.path.join(&new);
            self.fs.create(&path).map_err(Error::io("create", &path))?;
        }
        for old in names.iter().filter(|name| name.starts_with(&prefix) && **name != new) {
            let path = self.path.join(old);
            self.fs.remove(&path).map_err(Error::io("remove", &path))?;
        }
        Ok(())
    }

    /// The first log that anybody has asked to have kept.
    pub fn first_held_log(&self) -> Result<Option<u64>> {
        self.first_held(HOLD)
    }

    /// What `holder` last asked.
    pub fn log_held_by(&self, holder: u64) -> Result<Option<u64>> {
        self.first_held(&holds_of(holder))
    }

    fn first_held(&self, prefix: &str) -> Result<Option<u64>> {
        let first = |name: &String| name.strip_prefix(HOLD)?.split_once('.')?.1.parse().ok();
        Ok(self.list()?.iter().filter(|name| name.starts_with(prefix)).filter_map(first).min())
    }

    pub fn read_deposed(&self) -> Option<String> {
        let file = self.fs.open(&self.path.join(DEPOSED)).ok()?;
        let mut bytes = vec![0; file.len_bytes().unwrap_or(0).min(MAX_REASON_BYTES) as usize];
        let text = file.read_at(0, &mut bytes).ok().and_then(|()| String::from_utf8(bytes).ok());
        let reason = text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
        Some(reason.unwrap_or(format!("the file {DEPOSED} says that another has taken its place")))
    }

    /// With no reason, it takes the note back.
    pub fn write_deposed(&self, reason: Option<&str>) -> Result<()> {
        let path = self.path.join(DEPOSED);
        let written = match reason {
            None => self.fs.remove(&path),
            Some(reason) => self.fs.create(&path).and_then(|file| {
                file.append(format!("{reason}\n").as_bytes()).and_then(|()| file.sync())
            }),
        };
        written.map_err(Error::io("write", &path)).and_then(|()| self.sync())
    }
}
