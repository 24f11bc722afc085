//! Reading what a store holds as if some ids had never been in it.

use std::sync::Arc;

use super::remembered::later_than;
use crate::bitmap::{Bitmap, Edit, Layer, Meta, split};
use crate::cold::image::Image;
use crate::cold::object::Shelf;
use crate::cold::parts::{Part, Span, parts_of};
use crate::cold::remote::Remote;
use crate::cold::root::Root;
use crate::disk::{Entry, Space};
use crate::engine::{GAPS_KEY, RemoteLevel, Source, value_of};
use crate::ids::{ERASURES, Targets, UNFINISHED, offset_in, page_bytes, page_without, set_among};
use crate::properties::unused_rows;
use crate::{Result, Store};

/// The locator of `value` without the bits at `offsets`, which ascend and are all set.
pub fn locator_without(value: &Bitmap, parts: Vec<Part>, offsets: &[u64]) -> Result<Arc<[u8]>> {
    let before = |index: u64| offsets.partition_point(|offset| split(*offset).0 < index);
    let mut locator = Vec::new();
    for part in parts {
        let Span { first, last, count } = part.span;
        let own = &offsets[before(first)..before(last + 1)];
        if own.is_empty() {
            part.put(&mut locator);
            continue;
        }
        let mut left = Vec::new();
        let mut from = first;
        // Asked chunk by chunk, since a look past the last would fetch the next part.
        while from <= last
            && let Some((index, bits)) = value.next_chunk(from)?
        {
            left.extend((bits as usize > before(index + 1) - before(index)).then_some(index));
            from = index + 1;
        }
        if let Some((&first, &last)) = left.first().zip(left.last()) {
            let mut cleared = [&part.cleared[..], own].concat();
            cleared.sort_unstable();
            let span = Span { first, last, count: count - own.len() as u64 };
            Part { span, cleared: cleared.into(), ..part }.put(&mut locator);
        }
    }
    Ok(locator.into())
}

impl Store {
    /// A root's keys, without the ids that were erased after it, and whether there are any such.
    pub(in crate::cold) fn erased_image<'a>(
        &self,
        root: &Root,
        remote: &'a Arc<Remote>,
    ) -> Result<(Image<'a>, bool)> {
        let (view, mut image) =
            (self.options().open_image(root.image(remote))?.view(), root.image(remote));
        let erasures = later_than(remote, root.generation, &view)?;
        if erasures.is_empty() {
            return Ok((image, false));
        }
        let targets = Arc::new(Targets::new(&erasures, &view)?);
        for (space, levels) in Space::ALL.into_iter().zip(&mut image.levels) {
            let mask = Mask { targets: targets.clone(), remote: remote.clone(), space };
            levels
                .iter_mut()
                .for_each(|level| *level = Arc::new(Masked(mask.clone(), level.clone())));
        }
        for erasure in &erasures {
            image
                .rows
                .push((ERASURES.key(&erasure.name), Entry::Whole(value_of(&erasure.encode())?)));
            image.rows.push((UNFINISHED.key(&erasure.name), Entry::Deleted));
        }
        let mut gaps = view.gaps()?.iter().collect::<Result<Vec<_>>>()?;
        gaps.extend(&targets.mapped);
        gaps.sort_unstable();
        gaps.dedup();
        let Edit { meta, patches } = Edit::set_bits(&Bitmap::default(), &gaps, true)?;
        image.rows.push((
            GAPS_KEY.into(),
            Entry::Whole(Bitmap { meta, layers: [Layer::Memory(patches)].into() }),
        ));
        // It is no longer a point in any history, so no replay may build on it.
        image.position.epoch = 0;
        Ok((image, true))
    }

    /// The same for a lasting copy, which must also lose the property text that only those ids had.
    /// Finding that reads every property.
    pub(in crate::cold) fn erased_copy<'a>(
        &self,
        root: &Root,
        remote: &'a Arc<Remote>,
    ) -> Result<(Image<'a>, bool)> {
        let (mut image, is_masked) = self.erased_image(root, remote)?;
        if is_masked {
            let unused = unused_rows(&self.options().open_image(image.clone())?.view())?;
            image.rows.extend(unused.into_iter().map(|key| (key, Entry::Deleted)));
        }
        Ok((image, is_masked))
    }
}

#[derive(Clone)]
struct Mask {
    targets: Arc<Targets>,
    remote: Arc<Remote>,
    space: Space,
}

impl Mask {
    fn apply(&self, key: &[u8], mut value: Bitmap) -> Result<Entry> {
        let erased = &self.targets.mapped;
        if self.space == Space::Internal {
            if offset_in(key, &value).is_some_and(|offset| erased.binary_search(&offset).is_ok()) {
                return Ok(Entry::Deleted);
            }
            if let Some(Ok(number)) = key.strip_prefix(b"o").map(TryInto::try_into) {
                let page = page_without(&page_bytes(&value)?, u64::from_be_bytes(number), erased);
                return value_of(&page).map(Entry::Whole);
            }
        }
        let offsets = set_among(&value, &self.targets.of(self.space, key, &value.meta))?;
        if offsets.is_empty() {
            return Ok(Entry::Whole(value));
        }
        let meta = Meta { count: value.count() - offsets.len() as u64, ..value.meta.clone() };
        match value.remote() {
            Some(layer) => {
                let shelf =
                    if layer.locator().is_some() { Shelf::Archived } else { Shelf::Objects };
                let locator = locator_without(&value, parts_of(layer.parts())?, &offsets)?;
                let layer =
                    self.remote.layer(shelf, locator).expect("the locator was just written");
                value.layers = [Layer::Remote(layer)].into();
            }
            None => value.absorb(Edit::set_bits(&value, &offsets, false)?.patches),
        }
        Ok(Entry::Whole(Bitmap { meta, ..value }))
    }
}

/// A level, or a cursor in one, under a mask.
struct Masked<T>(Mask, T);

impl RemoteLevel for Masked<Arc<dyn RemoteLevel>> {
    fn seek(&self, key: &[u8]) -> Result<Option<Box<dyn Source>>> {
        Ok(self.1.seek(key)?.map(|cursor| Box::new(Masked(self.0.clone(), cursor)) as _))
    }
}

impl Source for Masked<Box<dyn Source>> {
    fn key(&self) -> &[u8] {
        self.1.key()
    }

    fn entry(&self) -> Result<Entry> {
        match self.1.entry()? {
            Entry::Whole(value) => self.0.apply(self.key(), value),
            entry => Ok(entry),
        }
    }

    fn advance(&mut self) -> Result<bool> {
        self.1.advance()
    }
}
