//! The table of one set's loops, and the safe calls over it.

use std::ops::Range;

use zerocopy::little_endian::U16;

use super::{Op, TILE};

/// One set of kernels. Only a check of the CPU's features hands one out.
#[derive(Debug)]
pub struct Kernels {
    pub(super) name: &'static str,
    pub(super) has_fast_ones: bool,
    pub(super) count: fn(&[u8]) -> u64,
    pub(super) count_runs: fn(&[u8]) -> usize,
    pub(super) count_combined: fn(Op, &[&[u8]]) -> u64,
    pub(super) count_pairs: CountPairs,
    pub(super) count_in_both: fn(&[U16], &[U16]) -> u32,
    pub(super) count_in_list_and_runs: fn(&[U16], &Runs) -> u32,
    pub(super) count_in_runs: fn(&Runs, &Runs) -> u32,
    pub(super) count_tiles: CountTiles,
    pub(super) fold: Fold,
    pub(super) not: fn(&mut [u8]),
    pub(super) first_other: fn(&[u8], u8) -> Option<usize>,
    pub(super) last_set: fn(&[u8]) -> Option<usize>,
    pub(super) positions: fn(&[u8], &mut [U16]) -> usize,
}

type CountPairs = fn(&[u8], &[&[u8]], &[u8], &mut [u64]);
type CountTiles = fn(&[&[u8]], &[&[u8]], &[&[u8]], &mut [[u64; TILE]]);
/// Each as its first and last position.
pub type Runs = [[U16; 2]];
type Fold = fn(Op, &mut [u8], Option<&[u8]>, &[&[u8]]);

/// Compiles every loop for one [`Simd`](super::simd::Simd). With `if`, gives the table only where
/// the CPU has the features, so that those checked are exactly those enabled.
macro_rules! kernels {
    ($name:literal, $simd:ident, if $detected:ident: $($feature:tt),+) => {
        ($($detected!($feature))&&+).then_some(kernels!($name, $simd $(, $feature)+))
    };
    ($name:literal, $simd:ident $(, $feature:tt)*) => {
        kernels!(@table $name, $simd, [$($feature)*],
            count::count(bytes: &[u8]) -> u64;
            count::count_runs(bytes: &[u8]) -> usize;
            fold::count_combined(op: super::Op, sources: &[&[u8]]) -> u64;
            fold::fold(op: super::Op, dst: &mut [u8], first: Option<&[u8]>, rest: &[&[u8]]) -> ();
            fold::not(bytes: &mut [u8]) -> ();
            lists::count_in_both(a: &[zerocopy::little_endian::U16], b: &[zerocopy::little_endian::U16]) -> u32;
            pairs::count_pairs(a: &[u8], b: &[&[u8]], upcoming: &[u8], counts: &mut [u64]) -> ();
            lists::count_in_list_and_runs(a: &[zerocopy::little_endian::U16], b: &super::table::Runs) -> u32;
            lists::count_in_runs(a: &super::table::Runs, b: &super::table::Runs) -> u32;
            pairs::count_tiles(a: &[&[u8]], b: &[&[u8]], passed: &[&[u8]], counts: &mut [[u64; super::TILE]]) -> ();
            scan::first_other(bytes: &[u8], skipped: u8) -> Option<usize>;
            scan::last_set(bytes: &[u8]) -> Option<usize>;
            scan::positions(bytes: &[u8], out: &mut [zerocopy::little_endian::U16]) -> usize;
        )
    };
    (@table $name:literal, $simd:ident, $features:tt, $($file:ident::$loop:ident $args:tt -> $result:ty;)+) => {{
        static TABLE: Kernels = Kernels {
            name: $name,
            has_fast_ones: super::simd::has_fast_ones($simd),
            $($loop: kernels!(@entry $simd, $features, $file::$loop $args -> $result),)+
        };
        &TABLE
    }};
    (@entry $simd:ident, [$($feature:tt)*], $file:ident::$loop:ident($($arg:ident: $type:ty),+) -> $result:ty) => {{
        $(#[target_feature(enable = $feature)])*
        unsafe fn $loop($($arg: $type),+) -> $result {
            super::$file::$loop($simd, $($arg),+)
        }
        // SAFETY: the table is reachable only once these features have been detected.
        |$($arg),+| unsafe { $loop($($arg),+) }
    }};
}
pub(super) use kernels;

impl Kernels {
    /// The name that `BITSTRATA_KERNEL` takes.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Whether [`count_tiles`](Self::count_tiles) is quicker than [`count_pairs`](Self::count_pairs).
    pub fn gains_by_tiles(&self) -> bool {
        self.has_fast_ones
    }

    /// The number of set bits.
    pub fn count(&self, bytes: &[u8]) -> u64 {
        (self.count)(bytes)
    }

    /// The number of set bits among `bits`, which may reach past the end.
    pub fn count_range(&self, bytes: &[u8], bits: Range<usize>) -> u64 {
        let end = bits.end.min(bytes.len().saturating_mul(8));
        if bits.start >= end {
            return 0;
        }
        let (first, last) = (bits.start / 8, (end - 1) / 8);
        let before = bytes[first] & !(0xff >> (bits.start % 8));
        let after = bytes[last] & (0x7f >> ((end - 1) % 8));
        self.count(&bytes[first..=last]) - u64::from(before.count_ones() + after.count_ones())
    }

    /// The number of maximal runs of set bits.
    pub fn count_runs(&self, bytes: &[u8]) -> usize {
        (self.count_runs)(bytes)
    }

    /// The number of bits that [`Kernels::combine`] would set, given room. Stores nothing.
    pub fn count_combined(&self, op: Op, sources: &[&[u8]]) -> u64 {
        (self.count_combined)(op, sources)
    }

    /// Sets `counts[i]` to the number of bits in both `shared` and `others[i]`.
    ///
    /// That is bound by computing, so meanwhile it fetches `upcoming` into the cache.
    pub fn count_pairs(
        &self,
        shared: &[u8],
        others: &[&[u8]],
        upcoming: &[u8],
        counts: &mut [u64],
    ) {
        (self.count_pairs)(shared, others, upcoming, counts);
    }

    /// [`count_pairs`](Self::count_pairs) for several: `counts[i][j]` is of `others[i]` and `shared[j]`.
    /// There must be from one to [`TILE`] shared, and the counts past them mean nothing.
    ///
    /// For each [`TILE`] others, it fetches into the cache what lies after one of `passed`. In a file,
    /// that is the value's next chunk.
    pub fn count_tiles(
        &self,
        shared: &[&[u8]],
        others: &[&[u8]],
        passed: &[&[u8]],
        counts: &mut [[u64; TILE]],
    ) {
        (self.count_tiles)(shared, others, passed, counts);
    }

    /// How many of an ascending list's positions are in ascending runs.
    pub fn count_in_list_and_runs(&self, list: &[U16], runs: &Runs) -> u32 {
        (self.count_in_list_and_runs)(list, runs)
    }

    /// How many positions two lists of ascending runs share.
    pub fn count_in_runs(&self, a: &Runs, b: &Runs) -> u32 {
        let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
        (self.count_in_runs)(short, long)
    }

    /// How many positions two ascending lists share.
    pub fn count_in_both(&self, a: &[U16], b: &[U16]) -> u32 {
        let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
        (self.count_in_both)(short, long)
    }

    /// Sets `dst` to `dst op sources[0] op sources[1] ...`.
    pub fn apply(&self, op: Op, dst: &mut [u8], sources: &[&[u8]]) {
        (self.fold)(op, dst, None, sources);
    }

    /// Sets `dst` to `sources[0] op sources[1] ...`, or to zeros if there are no sources.
    pub fn combine(&self, op: Op, dst: &mut [u8], sources: &[&[u8]]) {
        match sources {
            [] => dst.fill(0),
            [first, rest @ ..] => (self.fold)(op, dst, Some(first), rest),
        }
    }

    /// Flips every bit.
    pub fn not(&self, bytes: &mut [u8]) {
        (self.not)(bytes);
    }

    /// The position of the first set bit.
    pub fn first_set(&self, bytes: &[u8]) -> Option<usize> {
        (self.first_other)(bytes, 0)
    }

    /// The position of the first clear bit inside the slice.
    pub fn first_clear(&self, bytes: &[u8]) -> Option<usize> {
        (self.first_other)(bytes, 0xff)
    }

    /// The position of the last set bit.
    pub fn last_set(&self, bytes: &[u8]) -> Option<usize> {
        (self.last_set)(bytes)
    }

    /// Writes the positions of the set bits of the first 8,192 bytes in ascending order, as many as
    /// fit, and returns how many. What follows them in `out` may be overwritten too.
    pub fn positions(&self, bytes: &[u8], out: &mut [U16]) -> usize {
        (self.positions)(&bytes[..bytes.len().min(8192)], out)
    }
}
