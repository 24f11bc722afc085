//! Named objects in a folder or on S3. A name is `NAME` or `FOLDER/NAME`.

mod folder;
#[cfg(feature = "s3")]
pub mod s3;

use std::io;
use std::sync::Arc;

use crate::disk::FileSystem;
use crate::{Error, Result};

pub const S3: &str = "s3://";

/// What the archive asks of a store.
pub trait Objects: Send + Sync {
    /// A whole object. A missing one is [`io::ErrorKind::NotFound`], and one of more than
    /// `max_bytes` is [`io::ErrorKind::FileTooLarge`].
    fn get(&self, name: &str, max_bytes: u64) -> io::Result<Vec<u8>>;
    /// Makes or replaces an object, which readers see whole or not at all. Needs the lock.
    fn put(&self, name: &str, bytes: Vec<u8>) -> io::Result<()>;
    /// Makes an object in a folder, durably, unless there is one of that name. Returns whether it
    /// did. Of two that try at once, one fails. Needs no lock.
    fn create(&self, name: &str, bytes: Vec<u8>) -> io::Result<bool>;
    /// The names directly in `folder`, without it. A missing folder has none. At the top, `""`,
    /// folders are listed too.
    fn list(&self, folder: &str) -> io::Result<Vec<String>>;
    /// Removes objects, whether or not they exist.
    fn remove(&self, names: &[String]) -> io::Result<()>;
    /// Makes every object that is in `folder` now, and every removal from it, survive a power cut.
    fn sync(&self, folder: &str) -> io::Result<()>;
    /// Takes the store's one lock, which a killed holder loses. `None` if somebody else has it.
    /// Its own objects are under the name `LOCK`.
    fn lock(&self) -> io::Result<Option<Box<dyn Lease>>>;
}

/// A held lock, which is given up when this is dropped.
pub trait Lease {
    /// An error if the lock may have passed to somebody else.
    fn check(&self) -> io::Result<()>;
}

/// A file in a folder, and a folder of leases on S3.
pub const LOCK: &str = "LOCK";

/// A location in the one spelling that is stored and shown, whatever the working directory.
pub fn normalise(location: &str) -> Result<String> {
    if let Some(path) = location.strip_prefix(S3) {
        let bucket = path.split('/').next().unwrap_or_default();
        // The text is not repeated, since it may hold a key.
        if bucket.is_empty() || bucket.contains(['@', ':']) || path.contains(['?', '#']) {
            return Err(Error::invalid(
                "an S3 store is s3://BUCKET/PREFIX; credentials come from the AWS_* variables",
            ));
        }
        return Ok(location.trim_end_matches('/').into());
    }
    if let Some((scheme, _)) = location.split_once("://") {
        return Err(Error::invalid(format!(
            "a store is a folder or s3://BUCKET/PREFIX, not {scheme}://"
        )));
    }
    let path = std::path::absolute(location).map_err(Error::io("find", location.as_ref()))?;
    let path: std::path::PathBuf = path.components().collect();
    path.into_os_string().into_string().map_err(|_| Error::invalid("a store's path must be UTF-8"))
}

/// The objects at a normalised location. Touches nothing yet.
pub fn connect(location: &str, fs: Arc<dyn FileSystem>) -> Result<Arc<dyn Objects>> {
    #[cfg(feature = "s3")]
    if let Some(path) = location.strip_prefix(S3) {
        return Ok(Arc::new(s3::S3::connect(path)?));
    }
    #[cfg(not(feature = "s3"))]
    if location.starts_with(S3) {
        return Err(Error::of(
            crate::ErrorKind::Unsupported,
            "this build cannot reach S3; install it with: cargo install bitstrata --features s3",
        ));
    }
    Ok(Arc::new(folder::Folder::new(fs, location.into())))
}
