//! A database's keys as a store holds them: opening them in place, and making a directory of them.

use std::path::Path;
use std::sync::Arc;

use crate::bitmap::Bitmap;
use crate::db::{Db, Options, Setting};
use crate::disk::{DatabaseId, Directory, Entry, Key, Manifest, Position, Space};
use crate::engine::{
    Clock, Config, Core, Output, REPLAYED, RemoteLevel, Tree, View, replayed_run, value_of,
};
use crate::{Error, Result, kernel};

#[derive(Clone)]
pub struct Image<'a> {
    pub location: &'a str,
    pub time_ms: u64,
    pub position: Position,
    pub keys: u64,
    pub has_stubs: bool,
    /// The setting of that name, for a database that is made of the image.
    pub restored_from: Option<String>,
    /// Internal keys that lie over those of the levels.
    pub rows: Vec<(Key, Entry)>,
    /// For each space.
    pub levels: [Vec<Arc<dyn RemoteLevel>>; 2],
}

struct Stopped(u64);

impl Clock for Stopped {
    fn now_ms(&self) -> u64 {
        self.0
    }
}

impl Db {
    pub(crate) fn id(&self) -> DatabaseId {
        self.core().dir.id()
    }
}

impl Options {
    /// A read-only handle whose time stands at the image's.
    pub(crate) fn open_image(&self, image: Image<'_>) -> Result<Db> {
        kernel::checked()?;
        let mut tree = Tree::default();
        (tree.keys, tree.position) = (image.keys, image.position);
        for (space, levels) in Space::ALL.into_iter().zip(image.levels) {
            tree.levels_mut(space).remote = levels;
        }
        // Wherever the store was when it was written, its stubs' objects are here now.
        let settings = [
            (Setting::ArchiveStore, image.has_stubs.then_some(image.location)),
            (Setting::RestoredFrom, image.restored_from.as_deref()),
        ];
        for (setting, text) in settings {
            let Some(text) = text else { continue };
            tree.apply(Space::Internal, setting.key(), Entry::Whole(value_of(text.as_bytes())?));
        }
        image.rows.into_iter().for_each(|(key, entry)| tree.apply(Space::Internal, key, entry));
        let run = value_of(&replayed_run(image.position.sequence, image.position.sequence))?;
        tree.apply(Space::Internal, REPLAYED.key(&[]), Entry::Whole(run));
        let dir = Directory::new(self.config.fs.clone(), Path::new(image.location))?;
        let mut config = self.config.clone();
        config.clock = Arc::new(Stopped(image.time_ms));
        Ok(Db::of_snapshot(Core::new(Arc::new(dir), config, tree)))
    }

    /// Makes a new database at `path` of the keys in `view`. Nothing can open it until all of it is
    /// durable or, if it `awaits_records`, until [`Directory::end_replaying`].
    pub(crate) fn create_from(
        &self,
        path: &Path,
        view: &View,
        awaits_records: bool,
        adjust: Adjust<'_>,
    ) -> Result<()> {
        let mut dir = Directory::new(self.config.fs.clone(), path)?;
        let _lock = dir.begin_restore()?;
        let dir = Arc::new(dir);
        dir.end_restore(&write_segments(&dir, &self.config, view, adjust)?, awaits_records)
    }
}

/// Is given each value, and the time.
pub type Adjust<'a> = &'a mut dyn FnMut(Space, &mut Bitmap, u64) -> Result<()>;

/// Writes the keys of `view`, each as `adjust` leaves it, and returns a manifest of them alone.
pub fn write_segments(
    dir: &Arc<Directory>,
    config: &Config,
    view: &View,
    adjust: Adjust<'_>,
) -> Result<Manifest> {
    let now_ms = config.clock.now_ms();
    let mut manifest = Manifest { flushed: view.position(), ..Manifest::default() };
    for space in Space::ALL {
        let mut output = Output::of_merge(dir, config, space, manifest.flushed.sequence, 0);
        for found in view.values(space, &[])? {
            let (key, mut value) = found?;
            // Copying checks the chunks of the others.
            let is_sound = match value.locator() {
                Some(_) => value.is_consistent()?,
                None => value.fits_its_length()?,
            };
            if !is_sound {
                return Err(Error::damaged(
                    "the snapshot".as_ref(),
                    0,
                    "a value has bits past its length",
                ));
            }
            adjust(space, &mut value, now_ms)?;
            output.push(&key, Entry::Whole(value))?;
            manifest.keys += u64::from(space == Space::User);
        }
        manifest.segments.extend(output.finish()?.iter().map(|segment| segment.info.clone()));
    }
    Ok(manifest)
}
