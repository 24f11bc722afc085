//! Merging the chunk positions of many sources.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::END;
use crate::Result;

/// Which of many sources have a chunk at the next position where any has.
///
/// A step costs only what the sources that move cost. Those that keep pace never touch the heap.
pub struct Frontier {
    /// The position reached, after the first step.
    at: Option<u64>,
    present: Vec<usize>,
    /// The next position of each source that is ahead.
    waiting: BinaryHeap<Reverse<(u64, usize)>>,
    /// Where each of `present` has just moved to.
    reached: Vec<u64>,
}

impl Frontier {
    pub fn new(sources: usize) -> Self {
        let present = (0..sources).collect();
        Self { at: None, present, waiting: BinaryHeap::new(), reached: Vec::new() }
    }

    /// The sources at the position reached, ascending.
    pub fn present(&self) -> &[usize] {
        &self.present
    }

    /// The first position of any source that is not present.
    pub fn next_arrival(&self) -> u64 {
        self.waiting.peek().map_or(END, |Reverse((index, _))| *index)
    }

    /// The sources that a [`seek`](Self::seek) to `from`, which must follow, will move.
    pub fn moving(&mut self, from: u64) -> &[usize] {
        if self.at.is_some_and(|at| at >= from) {
            return &[];
        }
        self.wake_before(from);
        &self.present
    }

    /// Moves to the first position at or after `from`. `seek` does the same for one source.
    pub fn seek(&mut self, from: u64, mut seek: impl FnMut(usize) -> Result<u64>) -> Result<u64> {
        if let Some(at) = self.at.filter(|&at| at >= from) {
            return Ok(at);
        }
        self.wake_before(from);
        self.reached.resize(self.present.len(), 0);
        let (mut next, mut furthest) = (self.next_arrival(), 0);
        for (&source, index) in self.present.iter().zip(&mut self.reached) {
            *index = seek(source)?;
            (next, furthest) = (next.min(*index), furthest.max(*index));
        }
        if furthest != next || next == END {
            let mut reached = self.reached.iter();
            self.present.retain(|&source| match reached.next() {
                None | Some(&END) => false,
                Some(&index) if index == next => true,
                Some(&index) => {
                    self.waiting.push(Reverse((index, source)));
                    false
                }
            });
        }
        self.wake_before(next.saturating_add(1));
        self.present.sort_unstable();
        self.at = Some(next);
        Ok(next)
    }

    fn wake_before(&mut self, end: u64) {
        while let Some(&Reverse((index, source))) = self.waiting.peek()
            && index < end
        {
            self.waiting.pop();
            self.present.push(source);
        }
    }
}
