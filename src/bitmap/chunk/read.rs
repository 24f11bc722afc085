//! Questions about one chunk.

use zerocopy::IntoBytes;
use zerocopy::little_endian::U16;

use super::{CHUNK_BYTES, ChunkRef, Encoded, Run, count_below, locate, spell};
use crate::kernel::{self, Op};

impl Run {
    /// The run's first and last positions.
    #[inline]
    pub fn ends(self) -> (u16, u16) {
        (self.first.get(), self.last.get())
    }

    pub(super) fn count_within(self, first: u16, last: u16) -> u32 {
        let (first, last) = (self.first.get().max(first), self.last.get().min(last));
        (u32::from(last) + 1).saturating_sub(first.into())
    }
}

impl<'a> ChunkRef<'a> {
    /// No bits.
    pub const EMPTY: Self = Self { count: 0, encoded: Encoded::Sparse(&[]) };

    /// The chunk's bytes in its encoding.
    pub fn payload(self) -> &'a [u8] {
        match self.encoded {
            Encoded::Dense(bytes) => bytes,
            Encoded::Sparse(positions) => positions.as_bytes(),
            Encoded::Runs(runs) => runs.as_bytes(),
        }
    }

    /// Whether the bit at `position` is set.
    #[inline]
    pub fn contains(self, position: u16) -> bool {
        match self.encoded {
            Encoded::Dense(bytes) => {
                let (byte, mask) = locate(position);
                bytes.get(byte).is_some_and(|byte| byte & mask != 0)
            }
            Encoded::Sparse(list) => {
                list.get(count_below(list, position)).is_some_and(|p| *p == position)
            }
            Encoded::Runs(runs) => {
                run_reaching(runs, position).is_some_and(|run| run.first.get() <= position)
            }
        }
    }

    /// Inverts each flag whose position is set. With no branch on a bit, the cache misses overlap.
    #[inline]
    pub fn flip_where_set(self, positions: &[U16], flags: &mut [bool]) {
        let each = flags.iter_mut().zip(positions.iter().map(|position| position.get()));
        match self.encoded {
            _ if self.count == 0 => {}
            Encoded::Dense(bytes) => each.for_each(|(flag, position)| {
                let (byte, mask) = locate(position);
                *flag ^= bytes.get(byte).unwrap_or(&0) & mask != 0;
            }),
            _ => each.for_each(|(flag, position)| *flag ^= self.contains(position)),
        }
    }

    /// How many of the bits `first..=last` are set.
    pub fn count_range(self, first: u16, last: u16) -> u32 {
        match self.encoded {
            Encoded::Dense(bytes) => {
                kernel::active().count_range(bytes, first.into()..usize::from(last) + 1) as u32
            }
            Encoded::Sparse(list) => {
                let list = &list[list.partition_point(|p| p.get() < first)..];
                list.partition_point(|p| p.get() <= last) as u32
            }
            Encoded::Runs(runs) => runs.iter().map(|run| run.count_within(first, last)).sum(),
        }
    }

    /// The first set bit at or after `from`.
    pub fn next_set(self, from: u16) -> Option<u16> {
        match self.encoded {
            Encoded::Dense(bytes) => next_dense(bytes, from, true).map(|bit| bit as u16),
            Encoded::Sparse(list) => {
                list.get(list.partition_point(|p| p.get() < from)).map(|p| p.get())
            }
            Encoded::Runs(runs) => run_reaching(runs, from).map(|run| run.first.get().max(from)),
        }
    }

    /// The first clear bit at or after `from`.
    pub fn next_clear(self, from: u16) -> Option<u16> {
        let from_bit = usize::from(from);
        let bit = match self.encoded {
            Encoded::Dense(bytes) => {
                next_dense(bytes, from, false).unwrap_or((bytes.len() * 8).max(from_bit))
            }
            Encoded::Sparse(list) => {
                let rest = &list[list.partition_point(|p| p.get() < from)..];
                let set = rest.iter().zip(from_bit..).take_while(|(p, n)| usize::from(**p) == *n);
                from_bit + set.count()
            }
            Encoded::Runs(runs) => match run_reaching(runs, from) {
                Some(run) if run.first.get() <= from => usize::from(run.last) + 1,
                _ => from_bit,
            },
        };
        bit.try_into().ok()
    }

    /// The last set bit.
    pub fn last_set(self) -> Option<u16> {
        match self.encoded {
            Encoded::Dense(bytes) => kernel::active().last_set(bytes).map(|bit| bit as u16),
            Encoded::Sparse(list) => list.last().map(|p| p.get()),
            Encoded::Runs(runs) => runs.last().map(|run| run.last.get()),
        }
    }

    /// Sets this chunk's bits in `dense`, leaving out any that lie past its end.
    pub fn set_in(self, dense: &mut [u8]) {
        match self.encoded {
            Encoded::Dense(bytes) => apply(Op::Or, dense, bytes),
            _ => self.for_each_byte(dense, |byte, mask| *byte |= mask),
        }
    }

    /// [`Self::set_in`] where no position can be out of bounds, so none is checked.
    #[inline]
    pub fn set_in_whole(self, dense: &mut [u8; CHUNK_BYTES]) {
        match self.encoded {
            Encoded::Sparse(list) => spell::set_list(list, dense),
            Encoded::Runs(runs) => spell::set_runs(runs, dense),
            Encoded::Dense(_) => self.set_in(dense),
        }
    }

    /// Clears this chunk's bits in `dense`.
    pub fn clear_in(self, dense: &mut [u8]) {
        match self.encoded {
            Encoded::Dense(bytes) => apply(Op::AndNot, dense, bytes),
            _ => self.for_each_byte(dense, |byte, mask| *byte &= !mask),
        }
    }

    /// The chunk as Redis's bytes.
    pub fn to_dense(self) -> [u8; CHUNK_BYTES] {
        let mut dense = [0; CHUNK_BYTES];
        self.set_in(&mut dense);
        dense
    }

    /// Spells the bytes from `start` on into `zeroed`, which must end within the chunk.
    pub fn read_bytes(self, start: usize, zeroed: &mut [u8]) {
        match self.encoded {
            Encoded::Dense(bytes) => apply(Op::Or, zeroed, bytes.get(start..).unwrap_or_default()),
            _ if start == 0 => self.set_in(zeroed),
            Encoded::Sparse(list) => {
                let from = list.partition_point(|p| usize::from(*p) < start * 8);
                for (byte, mask) in list[from..].iter().map(|p| locate(p.get())) {
                    let Some(byte) = zeroed.get_mut(byte.wrapping_sub(start)) else { break };
                    *byte |= mask;
                }
            }
            Encoded::Runs(_) => zeroed.copy_from_slice(&self.to_dense()[start..][..zeroed.len()]),
        }
    }

    /// Whether the encoding's rules hold and the count is right.
    pub fn is_well_formed(self) -> bool {
        let count = match self.encoded {
            Encoded::Dense(bytes) if bytes.len() <= CHUNK_BYTES => kernel::active().count(bytes),
            Encoded::Sparse(list) if list.is_sorted_by(|a, b| a < b) => list.len() as u64,
            Encoded::Runs(runs)
                if runs.iter().all(|run| run.first <= run.last)
                    && runs.is_sorted_by(|a, b| u32::from(a.last) + 1 < u32::from(b.first)) =>
            {
                runs.iter().map(|run| u64::from(run.count_within(0, u16::MAX))).sum()
            }
            _ => return false,
        };
        count == u64::from(self.count)
    }

    /// Calls `visit` with each byte of `dense` that a sparse or run chunk has bits in.
    #[inline]
    fn for_each_byte(self, dense: &mut [u8], visit: impl Fn(&mut u8, u8)) {
        match self.encoded {
            Encoded::Dense(_) => {}
            Encoded::Sparse(list) => {
                for (byte, mask) in list.iter().map(|p| locate(p.get())) {
                    if let Some(byte) = dense.get_mut(byte) {
                        visit(byte, mask);
                    }
                }
            }
            Encoded::Runs(runs) => {
                for (first, last) in runs.iter().map(|run| run.ends()) {
                    let (head, tail) = (0xff >> (first & 7), 0xff << (7 - (last & 7)));
                    let (start, end) = (locate(first).0, locate(last).0);
                    let reach = dense.len().min(end + 1);
                    let tail = if reach > end { tail } else { 0xff };
                    match dense.get_mut(start..reach) {
                        None | Some([]) => {}
                        Some([only]) => visit(only, head & tail),
                        Some([first, middle @ .., last]) => {
                            visit(first, head);
                            middle.iter_mut().for_each(|byte| visit(byte, 0xff));
                            visit(last, tail);
                        }
                    }
                }
            }
        }
    }
}

fn apply(op: Op, dense: &mut [u8], bytes: &[u8]) {
    let len = dense.len().min(bytes.len());
    kernel::active().apply(op, &mut dense[..len], &[&bytes[..len]]);
}

/// The first run that ends at or after `position`.
fn run_reaching(runs: &[Run], position: u16) -> Option<&Run> {
    runs.get(runs.partition_point(|run| run.last.get() < position))
}

fn next_dense(bytes: &[u8], from: u16, value: bool) -> Option<usize> {
    let start = locate(from).0;
    let (&head, rest) = bytes.get(start..)?.split_first()?;
    let head = (if value { head } else { !head }) & (0xff >> (from & 7));
    if head != 0 {
        return Some(start * 8 + head.leading_zeros() as usize);
    }
    let kernels = kernel::active();
    let found = if value { kernels.first_set(rest) } else { kernels.first_clear(rest) };
    found.map(|bit| (start + 1) * 8 + bit)
}
