//! The handle that users hold on a store.

use std::fmt;
use std::sync::Arc;

use super::SnapshotInfo;
use super::lineage::unrelated_to_newest;
use super::remote::{MARKER, Remote};
use super::root::Root;
use crate::db::DEFAULT_CACHE_BYTES;
use crate::disk::{FileSystem, OsFileSystem};
use crate::{Db, Options, Progress, Result, objects};

/// A folder or an S3 prefix that holds one database's snapshots and archived keys.
///
/// Snapshots, archiving and pruning exclude each other on one store, across processes too. Each
/// is safe to interrupt and to run again. Reading needs no lock.
///
/// ```
/// use bitstrata::{Db, Selection, Store};
///
/// # let dir = tempfile::tempdir().unwrap();
/// # let (path, location) = (dir.path().join("db"), format!("{}/store", dir.path().display()));
/// let (db, store) = (Db::open(path)?, Store::new(&location)?);
/// db.set_bits("active:20240131", [7, 42])?;
/// store.snapshot(&db, Some("before"))?;
///
/// store.archive(&db, &Selection::matching("active:2024*"), None)?;
/// assert!(db.get_bit("active:20240131", 42)?);
///
/// db.delete_all()?;
/// let (before, _) = store.open(Some("before"))?;
/// assert_eq!(before.count("active:20240131")?, 2);
/// # Ok::<(), bitstrata::Error>(())
/// ```
#[derive(Clone)]
pub struct Store {
    location: String,
    fs: Arc<dyn FileSystem>,
    options: Options,
    pub(super) take_over: bool,
    pub(super) prune_unrelated: bool,
    on_progress: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Store").field(&self.location).finish()
    }
}

impl Store {
    /// The store at a folder's path or, with the feature `s3`, at `s3://BUCKET/PREFIX`. It touches
    /// nothing yet: the first snapshot or archive makes a store in a missing or empty place.
    pub fn new(location: &str) -> Result<Self> {
        let (location, fs) = (objects::normalise(location)?, Arc::new(OsFileSystem));
        let options = Options::with_resolver(super::resolver);
        Ok(Self {
            location,
            fs,
            options,
            take_over: false,
            prune_unrelated: false,
            on_progress: None,
        })
    }

    /// Lets a database write to this store though it is another's, which it then no longer is.
    /// A restored copy is another database.
    #[must_use]
    pub fn take_over(self, take_over: bool) -> Self {
        Self { take_over, ..self }
    }

    /// Lets pruning count and remove the snapshots of every former owner, even of one that the
    /// present owner was not restored from, and those with writes that it lacks. They may be the
    /// last copy of that data.
    #[must_use]
    pub fn prune_unrelated(self, prune_unrelated: bool) -> Self {
        Self { prune_unrelated, ..self }
    }

    /// Has long calls report to `callback`, on their own thread, after each key or object.
    #[must_use]
    pub fn on_progress(self, callback: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { on_progress: Some(Arc::new(callback)), ..self }
    }

    /// The folder's absolute path, or the URL.
    pub fn location(&self) -> &str {
        &self.location
    }

    /// Whether there is a store at the location.
    pub fn exists(&self) -> Result<bool> {
        Ok(self.remote().get(MARKER)?.is_some())
    }

    /// Its name in a database's notes of which logs to keep.
    pub(super) fn holder(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(self.location().as_bytes())
    }

    /// The snapshots, and among them the catalogue if any key was archived. They come in the order
    /// in which they were taken, whatever their times say.
    pub fn snapshots(&self) -> Result<Vec<SnapshotInfo>> {
        Ok(Root::all(&self.remote())?.iter().map(Root::info).collect())
    }

    /// The snapshots that the newest does not go on from, oldest first: those of former owners that
    /// its database was not restored from, and those with writes that it lacks as a stale copy.
    /// If there are any, the newest may not be the one that is wanted.
    pub fn unrelated_snapshots(&self) -> Result<Vec<SnapshotInfo>> {
        Ok(unrelated_to_newest(Root::all(&self.remote())?).iter().map(Root::info).collect())
    }

    /// Opens a snapshot read-only where it is, and fetches keys as they are read. Deadlines are
    /// judged as of its time.
    ///
    /// With no name it is the newest snapshot or, if there is none, the catalogue. The catalogue,
    /// named `archive`, has every key as it was last archived.
    pub fn open(&self, name: Option<&str>) -> Result<(Db, SnapshotInfo)> {
        let remote = self.remote();
        let (root, _) = Root::find(&remote, name)?;
        Ok((self.options().open_image(self.erased_image(&root, &remote)?.0)?, root.info()))
    }

    /// A connection with nothing in its cache.
    pub(super) fn remote(&self) -> Arc<Remote> {
        self.remote_at(&self.location)
    }

    pub(super) fn remote_at(&self, location: &str) -> Arc<Remote> {
        Remote::new(location, self.fs.clone(), DEFAULT_CACHE_BYTES)
    }

    pub(super) fn options(&self) -> &Options {
        &self.options
    }

    /// Fails if the call is cancelled.
    pub(super) fn report(&self, step: &'static str, done: u64, total: u64) -> Result<()> {
        self.on_progress.iter().for_each(|callback| callback(Progress { step, done, total }));
        crate::eval::check_cancel()
    }
}

#[cfg(feature = "internals")]
#[doc(hidden)]
impl Store {
    pub fn file_system(self, fs: Arc<dyn FileSystem>) -> Self {
        Self { options: self.options.file_system(fs.clone()), fs, ..self }
    }

    /// The clock that a restore judges deadlines by.
    pub fn clock(self, clock: Arc<dyn crate::engine::Clock>) -> Self {
        Self { options: self.options.clock(clock), ..self }
    }
}
