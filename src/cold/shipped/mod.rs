//! The log's records in a store, for restores to any moment and for standbys.
//!
//! They lie in numbered slots, each of which can be written only once. That orders them, and settles
//! who owns the store: a new owner writes a seal in the next slot, and the old one's next write fails.
//! The slots from one seal to the next are a tenure, whose records follow each other without a break.

mod apply;
mod chain;
mod listing;
mod packer;
mod restore;
mod shipper;
mod slot;
mod standby;
mod start;
mod upkeep;

pub use apply::FOLLOWED;
pub use listing::seal;
pub use restore::Until;
pub use shipper::{Shipped, Shipper};
pub use slot::{LOGS, SPILLS};
pub use standby::Standby;
pub use start::check_not_stale;
pub use upkeep::{ShippedSpan, check_logs, unneeded_logs};
