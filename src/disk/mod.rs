//! Files: the log, segments and the manifest. `FORMAT.md` gives every byte.
#![warn(clippy::disallowed_methods)]

pub mod codec;
mod directory;
mod entry;
mod fs;
mod header;
pub mod log;
mod manifest;
mod piece;
pub mod segment;

pub use directory::{Directory, FileKind, new_epoch};
pub use entry::{Entry, Key, MAX_KEY_BYTES, Origin, Space, archived_layer, put_head, read_head};
pub use fs::{FileLock, FileMap, FileSystem, OsFileSystem, ReadFile, WriteFile};
pub use header::{DatabaseId, HEADER_BYTES, Header};
pub use manifest::{Kept, LogInfo, Manifest, Position};
pub use piece::{InlineWriter, Role, read_first_chunk, read_inline};
