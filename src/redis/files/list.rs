//! The files of one source: a single one, or those that an `appendonlydir`'s manifest lists.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use super::batch::Location;
use crate::redis::split_line;
use crate::{Error, ErrorKind, Result};

const MAX_MANIFEST_BYTES: u64 = 1 << 20;

/// Open files, so that a server which replaces them meanwhile changes nothing for us.
pub struct FileList {
    files: Vec<Listed>,
    pub(super) has_manifest: bool,
}

struct Listed {
    path: PathBuf,
    file: File,
    len_bytes: u64,
    is_gzip: bool,
}

impl FileList {
    /// `None` for a folder that has no manifest of Redis's.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let manifest = match path.is_dir() {
            true => find_manifest(path)?,
            false if is_manifest(path) => Some(path.into()),
            false => {
                return Ok(Some(Self { files: vec![Listed::open(path)?], has_manifest: false }));
            }
        };
        let Some(manifest) = manifest else { return Ok(None) };
        let files = listed(&manifest)?.into_iter().map(|path| Listed::open(&path));
        Ok(Some(Self { files: files.collect::<Result<_>>()?, has_manifest: true }))
    }

    /// How many of the stored bytes have been read once `current` is reached, and of how many.
    pub(super) fn progress(&self, current: usize) -> (u64, u64) {
        let len = |files: &[Listed]| files.iter().map(|file| file.len_bytes).sum::<u64>();
        let within = (&self.files[current].file).stream_position().unwrap_or(0);
        let total = len(&self.files);
        ((len(&self.files[..current]) + within).min(total), total)
    }

    /// The first bytes of the content.
    pub fn head(&self, len: u64) -> Result<Vec<u8>> {
        let mut head = Vec::new();
        for file in &self.files {
            let mut content = file.content()?.take(len - head.len() as u64);
            content.read_to_end(&mut head).map_err(Error::io("read", &file.path))?;
        }
        Ok(head)
    }

    pub fn describe(&self, Location { file, offset, line }: Location) -> String {
        let Listed { path, is_gzip, .. } = &self.files[file];
        let line = if line > 0 { format!("line {line}, ") } else { String::new() };
        let unpacked = if *is_gzip { " once unpacked" } else { "" };
        format!("{}, {line}offset {offset}{unpacked}", path.display())
    }

    pub(super) fn count(&self) -> usize {
        self.files.len()
    }

    pub(super) fn has_gzip(&self) -> bool {
        self.files.iter().any(|file| file.is_gzip)
    }

    /// Reads a file from its start. Only one such reader of it may be in use.
    pub(super) fn content(&self, file: usize) -> Result<Box<dyn Read + Send + '_>> {
        self.files[file].content()
    }
}

impl Listed {
    fn open(path: &Path) -> Result<Self> {
        let metadata = fs::metadata(path).map_err(Error::io("read", path))?;
        if !metadata.is_file() {
            let path = path.display();
            return Err(Error::invalid(format!("{path} is not a file; save it to one first")));
        }
        let file = File::open(path).map_err(Error::io("read", path))?;
        let is_gzip = start_of(&file).map_err(Error::io("read", path))? == [0x1f, 0x8b];
        Ok(Self { path: path.into(), file, len_bytes: metadata.len(), is_gzip })
    }

    fn content(&self) -> Result<Box<dyn Read + Send + '_>> {
        (&self.file).rewind().map_err(Error::io("read", &self.path))?;
        let content: Box<dyn Read + Send> = match self.is_gzip {
            false => Box::new(&self.file),
            #[cfg(feature = "gzip")]
            true => Box::new(flate2::read::MultiGzDecoder::new(&self.file)),
            #[cfg(not(feature = "gzip"))]
            true => {
                let path = self.path.display();
                return Err(Error::of(
                    ErrorKind::Unsupported,
                    format!("reading {path} needs the feature gzip"),
                ));
            }
        };
        // Only what starts with UTF-16's byte order mark is changed.
        #[cfg(feature = "csv")]
        let content = Box::new(
            encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).build(content),
        );
        Ok(content)
    }
}

fn start_of(file: &File) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    file.take(2).read_to_end(&mut start).map(|_| start)
}

fn is_manifest(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "manifest")
}

fn find_manifest(dir: &Path) -> Result<Option<PathBuf>> {
    let paths = fs::read_dir(dir).and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.map_err(Error::io("read", dir))?;
    // Redis writes the next manifest under this prefix, and macOS adds files with the other.
    let is_spare = |name: &[u8]| name.starts_with(b"temp-") || name.starts_with(b"._");
    paths.retain(|path| {
        is_manifest(path) && !path.file_name().is_some_and(|name| is_spare(name.as_encoded_bytes()))
    });
    if paths.len() > 1 {
        let dir = dir.display();
        return Err(Error::invalid(format!("{dir} has several manifests; name one of them")));
    }
    Ok(paths.pop())
}

/// The base, then the increments. Lines look like `file NAME seq 2 type i`.
fn listed(manifest: &Path) -> Result<Vec<PathBuf>> {
    let flawed =
        |what: &str| Error::of(ErrorKind::BadData, format!("{}{what}", manifest.display()));
    let mut text = Vec::new();
    let read = Listed::open(manifest)?.content()?.take(MAX_MANIFEST_BYTES).read_to_end(&mut text);
    if read.map_err(Error::io("read", manifest))? as u64 == MAX_MANIFEST_BYTES {
        return Err(flawed(" is over a manifest's limit of 1 MiB"));
    }
    let (mut base, mut increments) = (None, Vec::new());
    for (number, line) in (1..).zip(text.split(|byte| *byte == b'\n')) {
        if matches!(line.trim_ascii(), [] | [b'#', ..]) {
            continue;
        }
        let words = split_line(line).unwrap_or_default();
        let field = |name: &[u8]| {
            let [_, value] = words.as_chunks().0.iter().find(|[found, _]| found == name)?;
            str::from_utf8(value).ok()
        };
        let name = field(b"file").filter(|name| Path::new(name).file_name() == Some(name.as_ref()));
        match (name.map(|name| manifest.with_file_name(name)), field(b"type")) {
            (Some(path), Some("b")) if base.is_none() => base = Some(path),
            (Some(path), Some("i")) if !increments.contains(&path) => increments.push(path),
            (Some(_), Some("h")) => {}
            _ => return Err(flawed(&format!(", line {number}: not a line of a manifest"))),
        }
    }
    let paths: Vec<_> = base.into_iter().chain(increments).collect();
    if paths.is_empty() { Err(flawed(" lists no file")) } else { Ok(paths) }
}
