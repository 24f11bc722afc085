//! A database's directory: the names of its files, its lock, and how its manifest is published.

mod notes;
mod restoring;

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use super::codec::COUNTER_LIMIT;
use super::header::{DatabaseId, HEADER_BYTES, Header};
use super::{FileLock, FileSystem, Manifest, ReadFile, WriteFile};
use crate::{Error, Result};

const LOCK: &str = "LOCK";
const MANIFEST: &str = "MANIFEST";
/// Marks the files of a restore that has not published its manifest.
const RESTORING: &str = "RESTORING";
/// What every magic number starts with.
const MAGIC_STEM: &[u8] = b"bstrata";
/// What file systems and file managers put in a directory that the user left empty.
const CLUTTER: [&str; 3] = ["lost+found", ".DS_Store", ".gitkeep"];
/// Far above the manifest of a database with the longest keys and the most segments.
const MAX_MANIFEST_BYTES: u64 = 1 << 27;

/// The kinds of numbered file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FileKind {
    Log,
    Segment,
    /// A segment that holds one large value, and that a log record adopts.
    Value,
    /// A manifest that is not published yet.
    Draft,
}

impl FileKind {
    fn extension(self) -> &'static str {
        match self {
            Self::Log => "log",
            Self::Segment => "seg",
            Self::Value => "val",
            Self::Draft => "tmp",
        }
    }

    fn magic(self) -> [u8; 8] {
        match self {
            Self::Log => *b"bstrataL",
            Self::Segment | Self::Value => *b"bstrataS",
            Self::Draft => *b"bstrataM",
        }
    }

    fn name(self, number: u64) -> String {
        format!("{number:08}.{}", self.extension())
    }

    fn parse(name: &str) -> Option<(Self, u64)> {
        let number =
            name.split_once('.')?.0.parse().ok().filter(|number| *number < COUNTER_LIMIT)?;
        let kinds = [Self::Log, Self::Segment, Self::Value, Self::Draft];
        kinds.into_iter().find(|kind| kind.name(number) == name).map(|kind| (kind, number))
    }
}

/// Where a database's files are, and whose they must be.
pub struct Directory {
    fs: Arc<dyn FileSystem>,
    path: PathBuf,
    id: DatabaseId,
    next_number: AtomicU64,
    /// Takes the place of `next_number` where another process has the lock.
    numbering: OnceLock<Numbering>,
}

pub type Numbering = Box<dyn Fn() -> Result<u64> + Send + Sync>;

impl Directory {
    /// Touches nothing yet.
    pub fn new(fs: Arc<dyn FileSystem>, path: &Path) -> Result<Self> {
        // A later change of the working directory must not move the database.
        let path = std::path::absolute(path).map_err(Error::io("find", path))?;
        let (id, numbering) = Default::default();
        Ok(Self { fs, path, id, next_number: AtomicU64::new(1), numbering })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn path_of(&self, kind: FileKind, number: u64) -> PathBuf {
        self.path.join(kind.name(number))
    }

    pub fn manifest_path(&self) -> PathBuf {
        self.path.join(MANIFEST)
    }

    /// Takes the writer's lock. With `create`, a missing or empty directory becomes a database;
    /// any other that is not one is left as it is.
    pub fn lock(&mut self, create: bool) -> Result<FileLock> {
        if create {
            self.create_dirs(&self.path)?;
        }
        if self.is_vacant()? && !create {
            return Err(self.not_a_database("the directory is empty"));
        }
        let lock = self.take_lock()?;
        let highest = self.files()?.iter().map(|(_, number)| *number).max();
        *self.next_number.get_mut() = highest.unwrap_or(0) + 1;
        // Asked again, since another writer may have come and gone before we had the lock.
        if self.is_vacant()? {
            self.id = random(&self.path)?;
            self.sync_ancestors()?;
            self.publish(&Manifest::default())?;
        }
        Ok(lock)
    }

    pub fn id(&self) -> DatabaseId {
        self.id
    }

    /// Reads the manifest, and takes the database's id from it.
    pub fn adopt_manifest(&mut self) -> Result<Manifest> {
        let (header, manifest) = self.read_manifest_file()?;
        self.id = header.id;
        self.next_number.fetch_max(header.number.get().saturating_add(1), Ordering::Relaxed);
        Ok(manifest)
    }

    /// Takes the database's id from its newest file that gives one, for when the manifest is lost.
    pub fn adopt_id(&mut self) -> Result<()> {
        let mut files = self.files()?;
        files.sort_unstable_by_key(|(_, number)| *number);
        let id = files.into_iter().rev().find_map(|(kind, number)| {
            let mut bytes = [0; HEADER_BYTES];
            self.open(kind, number).ok()?.read_at(0, &mut bytes).ok()?;
            Some(Header::decode(kind.magic(), &bytes, &self.path).ok()?.id)
        });
        self.id = id.ok_or_else(|| self.not_a_database("none of its files can be read as ours"))?;
        Ok(())
    }

    /// Whether the manifest's header would be sound if it gave our version. A later release's is not.
    pub fn is_manifest_version_damaged(&self) -> bool {
        let mut bytes = [0; HEADER_BYTES];
        let read = self.fs.open(&self.manifest_path()).and_then(|file| file.read_at(0, &mut bytes));
        read.is_ok() && Header::is_sound_as_our_version(bytes)
    }

    /// Reads the manifest again.
    pub fn read_manifest(&self) -> Result<Manifest> {
        Ok(self.read_numbered_manifest()?.1)
    }

    /// The same, after its own number. No manifest has listed a file with a higher one.
    pub fn read_numbered_manifest(&self) -> Result<(u64, Manifest)> {
        let (header, manifest) = self.read_manifest_file()?;
        if header.id != self.id {
            return Err(self.not_a_database("another database has taken its place"));
        }
        Ok((header.number.get(), manifest))
    }

    /// Whether some process has the database open for writing.
    pub fn has_writer(&self) -> bool {
        self.fs.is_locked(&self.path.join(LOCK))
    }

    /// Whether the disk takes so many bytes, and syncs them. It leaves nothing behind.
    pub fn probe(&self, len_bytes: usize) -> Result<()> {
        let (number, file, mut bytes) = self.create(FileKind::Draft)?;
        bytes.resize(len_bytes, 0);
        let outcome = file.append(&bytes).and_then(|()| file.sync());
        self.discard(FileKind::Draft, number);
        outcome.map_err(Error::io("write", &self.path_of(FileKind::Draft, number)))
    }

    /// Makes `manifest` the one that counts. The files that it lists must be synced.
    pub fn publish(&self, manifest: &Manifest) -> Result<()> {
        let (number, file, mut bytes) = self.create(FileKind::Draft)?;
        let draft = self.path_of(FileKind::Draft, number);
        manifest.encode(&mut bytes);
        file.append(&bytes).map_err(Error::io("write", &draft))?;
        file.sync().map_err(Error::io("sync", &draft))?;
        // Otherwise the rename could outlive the names of the new files that it lists.
        self.sync()?;
        self.fs.rename(&draft, &self.manifest_path()).map_err(Error::io("rename", &draft))?;
        self.sync()
    }

    pub fn take_numbers_from(&self, numbering: Numbering) {
        let _ = self.numbering.set(numbering);
    }

    /// A number that no file has had.
    pub fn next_number(&self) -> Result<u64> {
        match self.numbering.get() {
            Some(numbering) => numbering(),
            None => match self.next_number.fetch_add(1, Ordering::Relaxed) {
                number @ ..COUNTER_LIMIT => Ok(number),
                // No reader would accept a manifest that lists it.
                _ => {
                    Err(Error::Limit { what: "the numbering", limit: COUNTER_LIMIT, unit: "files" })
                }
            },
        }
    }

    /// Makes a file with a new number. Returns the header to start it with.
    pub fn create(&self, kind: FileKind) -> Result<(u64, Box<dyn WriteFile>, Vec<u8>)> {
        let number = self.next_number()?;
        let path = self.path_of(kind, number);
        let file = self.fs.create(&path).map_err(Error::io("create", &path))?;
        Ok((number, file, Header::encode(kind.magic(), self.id, number)))
    }

    /// Opens a file that the manifest or the log names.
    pub fn open(&self, kind: FileKind, number: u64) -> Result<Box<dyn ReadFile>> {
        let path = self.path_of(kind, number);
        self.fs.open(&path).map_err(|error| match error.kind() {
            ErrorKind::NotFound => Error::damaged(&path, 0, "the file is missing"),
            _ => Error::io("open", &path)(error),
        })
    }

    /// Checks that `bytes` start as this file of this database should.
    pub(super) fn check_header(&self, kind: FileKind, number: u64, bytes: &[u8]) -> Result<()> {
        let path = self.path_of(kind, number);
        let header = Header::decode(kind.magic(), bytes, &path)?;
        if header.id != self.id {
            return Err(Error::damaged(&path, 12, "the file belongs to another database"));
        }
        if header.number != number {
            return Err(Error::damaged(&path, 28, "the file was written under another name"));
        }
        Ok(())
    }

    /// Removes a file that nothing lists. If that fails, the next writer to open tries again.
    pub fn discard(&self, kind: FileKind, number: u64) {
        let path = self.path_of(kind, number);
        if let Err(error) = self.fs.remove(&path) {
            tracing::warn!(path = %path.display(), %error, "cannot remove an unused file");
        }
    }

    /// The same for a value file that may never have been made.
    pub fn discard_if_there(&self, number: u64) {
        let _ = self.fs.remove(&self.path_of(FileKind::Value, number));
    }

    /// Whether a file starts as none of ours does, even one that a crash left short or zeroed.
    /// `None` if it cannot be read.
    pub fn is_foreign(&self, path: &Path) -> Option<bool> {
        let start = self.fs.open(path).and_then(|file| {
            let mut start = vec![0; file.len_bytes()?.min(MAGIC_STEM.len() as u64) as usize];
            file.read_at(0, &mut start).map(|()| start)
        });
        Some(start.ok()?.iter().zip(MAGIC_STEM).any(|(a, b)| a != b && *a != 0))
    }

    /// Makes a synced copy of a file, which nothing reads or removes. `None` if there is no such file.
    pub fn copy_aside(&self, path: &Path) -> Result<Option<PathBuf>> {
        const STEP_BYTES: usize = 1 << 20;
        let source = match self.fs.open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            source => source.map_err(Error::io("open", path))?,
        };
        let copy = self.write_aside(path, "damaged", |file| {
            let len = source.len_bytes()?;
            (0..len).step_by(STEP_BYTES).try_for_each(|offset| {
                let mut bytes = vec![0; (len - offset).min(STEP_BYTES as u64) as usize];
                source.read_at(offset, &mut bytes).and_then(|()| file.append(&bytes))
            })
        });
        copy.map(Some)
    }

    /// Leaves a synced text file for the user.
    pub fn write_note(&self, name: &str, text: &str) -> Result<PathBuf> {
        self.write_aside(&self.path.join(name), "txt", |file| file.append(text.as_bytes()))
    }

    /// The numbered files, live or not.
    pub fn files(&self) -> Result<Vec<(FileKind, u64)>> {
        Ok(self.list()?.iter().filter_map(|name| FileKind::parse(name)).collect())
    }

    /// Makes the names of new files durable.
    pub fn sync(&self) -> Result<()> {
        self.fs.sync_dir(&self.path).map_err(Error::io("sync", &self.path))
    }

    /// Makes `STEM.N.EXTENSION` with the first number that is free.
    fn write_aside(
        &self,
        stem: &Path,
        extension: &str,
        fill: impl FnOnce(&dyn WriteFile) -> io::Result<()>,
    ) -> Result<PathBuf> {
        let mut number = 1;
        loop {
            let path = stem.with_added_extension(format!("{number}.{extension}"));
            match self.fs.create(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
                file => {
                    let written = file.and_then(|file| fill(&*file).and_then(|()| file.sync()));
                    return written.map_err(Error::io("write", &path)).map(|()| path);
                }
            }
        }
    }

    /// Makes the whole path durable: a writer that was killed may have made any part of it.
    fn sync_ancestors(&self) -> Result<()> {
        use ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem};
        self.path.ancestors().skip(1).try_for_each(|dir| match self.fs.sync_dir(dir) {
            // Somebody else's directory, or a read-only file system above the mount point.
            Err(e) if matches!(e.kind(), PermissionDenied | InvalidInput | ReadOnlyFilesystem) => {
                Ok(())
            }
            result => result.map_err(Error::io("sync", dir)),
        })
    }

    fn take_lock(&self) -> Result<FileLock> {
        let path = self.path.join(LOCK);
        let lock = self.fs.lock(&path).map_err(Error::io("lock", &path))?;
        lock.ok_or_else(|| Error::Locked { path: self.path.clone(), holder: self.fs.holder(&path) })
    }

    fn create_dirs(&self, path: &Path) -> Result<()> {
        let mut result = self.fs.create_dir(path);
        if let (Err(error), Some(parent)) = (&result, path.parent())
            && error.kind() == ErrorKind::NotFound
        {
            self.create_dirs(parent)?;
            result = self.fs.create_dir(path);
        }
        match result {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            result => result.map_err(Error::io("create", path)),
        }
    }

    fn list(&self) -> Result<Vec<String>> {
        self.fs.list(&self.path).map_err(|error| match error.kind() {
            ErrorKind::NotFound => self.not_a_database("there is no such directory"),
            ErrorKind::NotADirectory => self.not_a_database("it is a file, not a directory"),
            _ => Error::io("list", &self.path)(error),
        })
    }

    /// Whether a database can be made here. An error if somebody else's files are here.
    fn is_vacant(&self) -> Result<bool> {
        let names = self.list()?;
        let kind = |name: &String| FileKind::parse(name).map(|(kind, _)| kind);
        let has = |wanted: &str| names.iter().any(|name| name == wanted);
        if has(RESTORING) && !has(MANIFEST) {
            return Err(self.not_a_database("a restore into it has not finished; run that again"));
        }
        let has_data = names.iter().filter_map(kind).any(|kind| kind != FileKind::Draft);
        if has(MANIFEST) || has_data {
            // Other programs have a MANIFEST too, and name their logs by date.
            let mut ours = names.iter().filter(|name| *name == MANIFEST || kind(name).is_some());
            if !has(LOCK) && ours.all(|name| self.is_foreign(&self.path.join(name)) == Some(true)) {
                return Err(self.not_a_database("the directory holds another program's files"));
            }
            return Ok(false);
        }
        let foreign =
            |name: &String| name != LOCK && !CLUTTER.contains(&&**name) && kind(name).is_none();
        if names.iter().any(foreign) {
            return Err(self.not_a_database("the directory holds other files and no MANIFEST"));
        }
        Ok(true)
    }

    fn read_manifest_file(&self) -> Result<(Header, Manifest)> {
        let path = self.manifest_path();
        let file = match self.fs.open(&path) {
            Ok(file) => file,
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                if self.is_vacant()? {
                    return Err(self.not_a_database("the directory is empty"));
                }
                // A writer may have made the database just now.
                self.fs.open(&path).map_err(|_| Error::damaged(&path, 0, "the file is missing"))?
            }
            Err(error) => return Err(Error::io("open", &path)(error)),
        };
        let len = file.len_bytes().map_err(Error::io("read", &path))?;
        let mut bytes = vec![0; len.min(MAX_MANIFEST_BYTES) as usize];
        file.read_at(0, &mut bytes).map_err(Error::io("read", &path))?;
        // A bad header may mean that this is no database at all, which is the better message.
        let header = Header::decode(FileKind::Draft.magic(), &bytes, &path)
            .or_else(|error| self.is_vacant().and(Err(error)))?;
        let manifest = Manifest::decode(&bytes, header.version());
        Ok((header, manifest.map_err(|check| Error::damaged(&path, HEADER_BYTES as u64, check))?))
    }

    fn not_a_database(&self, reason: &'static str) -> Error {
        Error::NotADatabase { path: self.path.clone(), reason }
    }
}

/// A random number for a new writer's history, in the database at `path`.
pub fn new_epoch(path: &Path) -> Result<u64> {
    random(path).map(u64::from_le_bytes)
}

fn random<const N: usize>(path: &Path) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    // A fuzzer's saved inputs must fit the database that its next run makes.
    if cfg!(fuzzing) {
        return Ok(bytes);
    }
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::io("get random bytes for", path)(io::Error::other(error)))?;
    Ok(bytes)
}
