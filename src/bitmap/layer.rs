//! One of the layers that a value is made of.

use std::ops::Bound;
use std::sync::Arc;

use super::{Ahead, ChunkRef, Flat, PatchCounts, PatchRef, Patches};
use crate::{Error, Result};

/// Patches that lie in a file, and so can turn out to be damaged.
pub trait StoredLayer: Send + Sync {
    /// The patch of chunk `index`.
    fn patch(&self, index: u64) -> Result<Option<PatchRef<'_>>>;
    /// The first patch at or after chunk `from`. Reads no bits.
    fn first_from(&self, from: u64) -> Result<Option<PatchCounts>>;
    /// The index of the last patch at or before chunk `index`. Reads no bits.
    fn last_up_to(&self, index: u64) -> Result<Option<u64>>;
    /// See [`Layer::list_checked`].
    fn list_checked<'a>(&'a self, _from: u64, _most: usize, _out: &mut Ahead<'a>) {}
    /// The bytes that the layer takes in its file.
    fn stored_bytes(&self) -> u64;
}

/// An object that is not at hand.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Missing {
    /// Values may share an object.
    pub name: [u8; 32],
    /// Whether the wait is for a network, and not for a core.
    pub is_far: bool,
}

/// A whole value in a store, fetched a part at a time. A part is some consecutive chunks.
pub trait RemoteLayer: Send + Sync {
    /// The part with the first chunk at or after `index`.
    fn part_from(&self, index: u64) -> Result<Option<Patches>>;
    /// The part with the last chunk at or before `index`.
    fn part_up_to(&self, index: u64) -> Result<Option<Patches>>;
    /// What [`part_from`](Self::part_from) would have to fetch, unless another thread is at it.
    fn missing_from(&self, _index: u64) -> Option<Missing> {
        None
    }
    /// Says that a query will go forward through it beside other values, until
    /// [`end_walk`](Self::end_walk), so that the part it has reached must stay at hand.
    fn begin_walk(&self) {}
    /// How many threads may share a walk that has begun. Each has its own part of every value at hand.
    fn most_walkers(&self) -> usize {
        1
    }
    /// Frees what was kept for one walk.
    fn end_walk(&self) {}
    /// The bytes that it would take in a segment.
    fn stored_bytes(&self) -> u64;
    /// Where its parts are, in the form of a locator.
    fn parts(&self) -> &[u8];
    /// What a stub says of it, if it is archived and not just part of a snapshot.
    fn locator(&self) -> Option<&Arc<[u8]>>;
}

/// Patches by chunk index. A value is a stack of layers.
#[derive(Clone)]
pub enum Layer {
    /// On the heap.
    Memory(Patches),
    /// On the heap, over the patches of a value that is being written.
    Flat(Arc<Flat>),
    /// In a file.
    Stored(Arc<dyn StoredLayer>),
    /// In a store. It is always the bottom layer, and nothing is patched over it.
    Remote(Arc<dyn RemoteLayer>),
}

impl Layer {
    /// The patch of chunk `index`. A remote layer cannot lend one, since its cache may drop it.
    #[inline]
    pub fn patch(&self, index: u64) -> Result<Option<PatchRef<'_>>> {
        match self {
            Self::Memory(patches) => Ok(patches.by_index.get(&index).map(|patch| patch.as_ref())),
            Self::Flat(flat) => Ok(flat.patch(index)),
            Self::Stored(layer) => layer.patch(index),
            Self::Remote(_) => Err(Error::invalid("an archived value cannot be patched")),
        }
    }

    /// The first patch at or after chunk `from`.
    #[inline]
    pub fn first_from(&self, from: u64) -> Result<Option<PatchCounts>> {
        match self {
            Self::Memory(patches) => {
                Ok(patches.by_index.first_from(Bound::Included(&from)).map(|(&index, patch)| {
                    let patch = patch.as_ref();
                    PatchCounts { index, replaces: patch.replaces, gain: patch.gain() }
                }))
            }
            Self::Flat(flat) => Ok(flat.first_from(from)),
            Self::Stored(layer) => layer.first_from(from),
            Self::Remote(layer) => {
                layer.part_from(from)?.map_or(Ok(None), |part| Self::Memory(part).first_from(from))
            }
        }
    }

    /// For a value's only layer: lists at most `most` of its next chunks. It stops, perhaps with
    /// none, at any that is empty or would have to be checked or fetched.
    #[inline]
    pub fn list_checked<'a>(&'a self, from: u64, most: usize, out: &mut Ahead<'a>) {
        match self {
            Self::Memory(patches) => {
                if let Some((&index, patch)) = patches.by_index.first_from(Bound::Included(&from))
                    && let chunk @ ChunkRef { count: 1.., .. } = patch.as_ref().set
                {
                    out.push((index, chunk));
                }
            }
            Self::Stored(layer) => layer.list_checked(from, most, out),
            Self::Flat(_) | Self::Remote(_) => {}
        }
    }

    /// The index of the last patch at or before chunk `index`.
    pub fn last_up_to(&self, index: u64) -> Result<Option<u64>> {
        match self {
            Self::Memory(patches) => {
                Ok(patches.by_index.last_up_to(&index).map(|(found, _)| *found))
            }
            Self::Flat(flat) => Ok(flat.last_up_to(index)),
            Self::Stored(layer) => layer.last_up_to(index),
            Self::Remote(layer) => layer
                .part_up_to(index)?
                .map_or(Ok(None), |part| Self::Memory(part).last_up_to(index)),
        }
    }

    /// An estimate of the heap held.
    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::Memory(patches) => patches.heap_bytes(),
            Self::Flat(flat) => flat.heap_bytes(),
            Self::Stored(_) | Self::Remote(_) => 0,
        }
    }

    /// The bytes that the layer takes in a file.
    pub fn stored_bytes(&self) -> u64 {
        match self {
            Self::Memory(_) | Self::Flat(_) => 0,
            Self::Stored(layer) => layer.stored_bytes(),
            Self::Remote(layer) => layer.stored_bytes(),
        }
    }
}
