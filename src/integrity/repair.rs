//! Writing all that is readable into new segments.
//!
//! The old files stay as they are until a manifest does without them, and what is in doubt is on the
//! disk before that, so a repair that is interrupted hides nothing and can be run again.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::doubts::Doubts;
use super::ids::{as_damage, clear_strays, dictionary_flaw, find_strays};
use super::survey::Survey;
use super::{Damage, Doubt, dictionary};
use crate::bitmap::{Bitmap, Meta, join};
use crate::db::Options;
use crate::disk::codec::COUNTER_LIMIT;
use crate::disk::segment::{Segment, Walk};
use crate::disk::{Directory, Entry, FileKind, Key, Manifest, Position, Space, new_epoch};
use crate::engine::View;
use crate::engine::{Merge, Source, Tree};
use crate::engine::{NewValue, ValueFiles};
use crate::engine::{Output, discard_unlisted};
use crate::{Error, Result, kernel};

/// What [`repair`](crate::repair) did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[must_use]
pub struct Repair {
    /// How many keys are stored now.
    pub keys: u64,
    /// Each failed check. If there are none, nothing was changed.
    pub damage: Vec<Damage>,
    /// The keys that may not be as they were written. All others are.
    pub in_doubt: Vec<Doubt>,
    /// Copies of the damaged files, and a text file of these findings. Remove them when done.
    pub kept: Vec<PathBuf>,
}

#[doc(hidden)]
impl Options {
    pub fn repair(&self, path: impl AsRef<Path>) -> Result<Repair> {
        kernel::checked()?;
        let mut dir = Directory::new(self.config.fs.clone(), path.as_ref())?;
        let lock = dir.lock(false)?;
        let mut survey = Survey::open(dir)?;
        survey.check()?;
        let mut repair = Repair { keys: survey.tree.keys, ..Repair::default() };
        if !survey.findings.0.is_empty() {
            repair = self.rebuild(survey)?;
            survey = Survey::open(Directory::new(self.config.fs.clone(), path.as_ref())?)?;
        }
        let strays = find_strays(&survey, self)?;
        if strays.is_empty() {
            return Ok(repair);
        }
        let damage: Vec<_> = strays.iter().map(as_damage).collect();
        let note: String = damage.iter().map(|damage| format!("damage: {damage}\n")).collect();
        repair.kept.push(survey.dir.write_note("repair", &note)?);
        drop((survey, lock));
        clear_strays(self, path.as_ref(), &strays)?;
        repair.in_doubt.extend(strays.into_iter().map(|strays| Doubt::Key(strays.key)));
        repair.damage.extend(damage);
        Ok(repair)
    }

    fn rebuild(&self, survey: Survey) -> Result<Repair> {
        // Listed first, since a new file may take the name of one that is missing.
        let spoiled = damaged_files(&survey)?;
        let mut rebuild = Rebuild { survey: &survey, options: self, doubts: Doubts::of(&survey) };
        let mut manifest = Manifest { flushed: survey.tree.position, ..Manifest::default() };
        let damaged = |path: &Path| {
            let is_in =
                |error: &Error| matches!(error, Error::Damaged { path: p, .. } if p == path);
            survey.findings.0.iter().any(|damage| is_in(&damage.error))
        };
        manifest.kept.extend(survey.manifest.iter().flat_map(|old| old.kept.clone()));
        manifest
            .kept
            .retain(|kept| !kept.files().any(|(kind, n)| damaged(&survey.dir.path_of(kind, n))));
        let mut rebuilt = Tree::default();
        for space in Space::ALL {
            let (keys, segments) = rebuild.space(space)?;
            manifest.keys += if space == Space::User { keys } else { 0 };
            rebuilt.levels_mut(space).segments = segments.into();
        }
        // The survey does not check the dictionary once it has found any other damage.
        if !rebuild.doubts.reach_internal_keys()
            && dictionary_flaw(&View::new(Arc::new(rebuilt.clone()), 0, 1))?.is_some()
        {
            rebuild.doubts.add(Doubt::Internal);
        }
        if rebuild.doubts.reach_internal_keys() {
            rebuild.mend_dictionary(&mut rebuilt)?;
        }
        let segments = Space::ALL.iter().flat_map(|space| rebuilt.levels(*space).segments.iter());
        manifest.segments = segments.map(|segment| segment.info.clone()).collect();
        let in_doubt = rebuild.doubts.into_list();
        // Keys that have changed make this a record of its own, which no log has. Otherwise later
        // records would be applied to copies that still have the old keys, and give wrong counts.
        if in_doubt.iter().any(|doubt| !matches!(doubt, Doubt::AfterSequence(_))) {
            let sequence = (manifest.flushed.sequence + 1).min(COUNTER_LIMIT - 1);
            manifest.flushed = Position { epoch: new_epoch(survey.dir.path())?, sequence };
        }
        let kept = keep_evidence(&survey, &in_doubt)?;
        survey.dir.publish(&manifest)?;
        spoiled.into_iter().for_each(|(kind, number)| survey.dir.discard(kind, number));
        discard_unlisted(&survey.dir, &manifest, &[])?;
        tracing::warn!(target: "bitstrata::outcome", keys = manifest.keys, doubts = in_doubt.len(), "repaired");
        Ok(Repair { keys: manifest.keys, damage: survey.findings.0, in_doubt, kept })
    }
}

struct Rebuild<'a> {
    survey: &'a Survey,
    options: &'a Options,
    doubts: Doubts,
}

impl Rebuild<'_> {
    /// Without a manifest, the next repair takes whatever segments it finds. If this one is
    /// interrupted, its partial output must rank below the old files, and not stand for their logs.
    fn sequence(&self) -> u64 {
        if self.survey.manifest.is_some() { self.survey.tree.position.sequence } else { 0 }
    }

    fn mend_dictionary(&self, rebuilt: &mut Tree) -> Result<()> {
        let (dir, space) = (&self.survey.dir, Space::Internal);
        let mut output = Output::of_flush(dir, &self.options.config, space, self.sequence());
        // At time 0 nothing has expired.
        for (key, entry) in dictionary::mend(&View::new(Arc::new(rebuilt.clone()), 0, 1))? {
            output.push(&key, entry)?;
        }
        let segments = &mut rebuilt.levels_mut(space).segments;
        *segments = output.finish()?.iter().chain(segments.iter()).cloned().collect();
        Ok(())
    }

    /// Returns how many keys it wrote, and where.
    fn space(&mut self, space: Space) -> Result<(u64, Vec<Arc<Segment>>)> {
        let Survey { dir, tree, manifest, .. } = self.survey;
        let levels = tree.levels(space);
        let mut sources = Vec::from_iter(levels.active.source(&[]).map(|s| (0, s)));
        let segments = levels.visible_segments();
        let mut ranks = vec![0];
        for (at, segment) in segments.iter().enumerate() {
            // Only the manifest knew the order among segments of one sequence number.
            let peer = segments.iter().position(|s| s.info.sequence == segment.info.sequence);
            ranks.push(1 + peer.filter(|_| manifest.is_none()).unwrap_or(at));
            sources.extend(Readable::first(segment).map(|source| (at + 1, source)));
        }
        let total_bytes = segments.iter().map(|segment| segment.info.len_bytes).sum();
        let mut output =
            Output::of_merge(dir, &self.options.config, space, self.sequence(), total_bytes);
        let (mut merge, mut keys) = (Merge::new(sources), 0);
        while let [(_, first), ..] = merge.current() {
            let held = merge.current().iter().map(|(age, source)| Ok((*age, source.entry()?)));
            let mut held = held.collect::<Result<Vec<_>>>()?;
            held.sort_by_key(|(age, entry)| (ranks[*age], !entry.is_delta(), *age));
            if let Some(value) = self.value(space, first.key(), held)? {
                output.push(first.key(), Entry::Whole(value.bitmap))?;
                keys += 1;
            }
            merge.advance()?;
        }
        Ok((keys, output.finish()?))
    }

    /// The value that a key's entries make, newest first.
    fn value(
        &mut self,
        space: Space,
        key: &[u8],
        held: Vec<(usize, Entry)>,
    ) -> Result<Option<NewValue>> {
        let entries = held.into_iter().map(|(_, entry)| entry);
        let stacked = entries.reduce(|newer, older| match older {
            Entry::Deleted => newer.over(Entry::Whole(Bitmap::default())).unwrap_or_default(),
            older => newer.over(older).unwrap_or_default(),
        });
        let Some(Entry::Whole(mut bitmap) | Entry::Delta(mut bitmap)) = stacked else {
            return Ok(None);
        };
        if bitmap.locator().is_some() {
            if bitmap.drop_unreadable_layers() {
                self.doubts.add(Doubt::key(space, key));
            }
            return Ok(Some(NewValue { bitmap, file: None }));
        }
        let is_sound = bitmap.is_consistent().unwrap_or(false);
        // A lost delta can leave a patch naming a bit that it no longer changes, whatever the counts say.
        if is_sound && bitmap.layers.len() == 1 {
            return Ok(Some(NewValue { bitmap, file: None }));
        }
        if !is_sound {
            self.doubts.add(Doubt::key(space, key));
        }
        let files = ValueFiles::new(&self.survey.dir, &self.options.config);
        let (mut builder, mut len_bytes) = (files.builder(), bitmap.len_bytes());
        bitmap.salvage(|index, chunk| {
            let last = chunk.as_ref().last_set();
            len_bytes = len_bytes.max(last.map_or(0, |last| join(index, last) / 8 + 1));
            builder.push(index, chunk)
        })?;
        let mut value = builder.finish(len_bytes)?;
        value.bitmap.meta = Meta { len_bytes, count: value.bitmap.count(), ..bitmap.meta };
        Ok(Some(value))
    }
}

/// The entries of a segment's sound blocks.
struct Readable {
    walk: Walk,
    /// Never empty.
    entries: VecDeque<(Key, Entry)>,
}

impl Readable {
    fn first(segment: &Arc<Segment>) -> Option<Box<dyn Source>> {
        let mut source = Self { walk: Walk::new(segment.clone()), entries: VecDeque::new() };
        source.refill().then(|| Box::new(source) as _)
    }

    fn refill(&mut self) -> bool {
        let block = self.walk.by_ref().flatten().find(|entries| !entries.is_empty());
        block.map(|entries| self.entries = entries.into()).is_some()
    }
}

impl Source for Readable {
    fn key(&self) -> &[u8] {
        &self.entries[0].0
    }

    fn entry(&self) -> Result<Entry> {
        Ok(self.entries[0].1.clone())
    }

    fn advance(&mut self) -> Result<bool> {
        Ok(if self.entries.len() > 1 { self.entries.pop_front().is_some() } else { self.refill() })
    }
}

fn damaged_paths(survey: &Survey) -> BTreeSet<PathBuf> {
    let paths = survey.findings.0.iter().filter_map(|damage| match &damage.error {
        Error::Damaged { path, .. } if path != survey.dir.path() => Some(path.clone()),
        _ => None,
    });
    paths.collect()
}

/// Those to discard. A file whose start is garbled would otherwise pass for another program's, and
/// stay for good. Only a manifest can say that it is not.
fn damaged_files(survey: &Survey) -> Result<Vec<(FileKind, u64)>> {
    let (dir, damaged) = (&survey.dir, damaged_paths(survey));
    let mut files = dir.files()?;
    files.retain(|&(kind, number)| {
        survey.manifest.is_some() && damaged.contains(&dir.path_of(kind, number))
    });
    Ok(files)
}

/// Copies the damaged files, and writes the findings beside them.
fn keep_evidence(survey: &Survey, in_doubt: &[Doubt]) -> Result<Vec<PathBuf>> {
    let (dir, damage) = (&survey.dir, &survey.findings.0);
    let mut paths = damaged_paths(survey);
    // What follows a damaged record is sound, and has nowhere else to go.
    if in_doubt.iter().any(|doubt| matches!(doubt, Doubt::AfterSequence(_) | Doubt::All)) {
        let logs = dir
            .files()?
            .into_iter()
            .filter(|(kind, _)| matches!(kind, FileKind::Log | FileKind::Value));
        paths.extend(logs.map(|(kind, number)| dir.path_of(kind, number)));
    }
    let copies = paths.iter().filter_map(|path| dir.copy_aside(path).transpose());
    let mut kept = copies.collect::<Result<Vec<_>>>()?;
    let lines = damage.iter().map(|damage| format!("damage: {damage}\n"));
    let text: String =
        lines.chain(in_doubt.iter().map(|keys| format!("in doubt: {keys}\n"))).collect();
    kept.push(dir.write_note("repair", &text)?);
    Ok(kept)
}
