//! A database's past: the feed of its changes, replaying it into another, and comparing two.

mod bookmarks;
pub mod compare;
mod log;
mod logged;
mod options;
mod replay;
mod tallies;

pub use bookmarks::{Bookmark, NOTES, lifted_row};
pub use compare::{Diff, Difference, Held, diff};
pub use log::{Base, Change, Cut, Log, RawLog, Record};
pub use options::{ReplayOptions, Replayed, time_of};
pub use replay::replay_database;
pub use tallies::{Listed, Merged, OtherTypes};
