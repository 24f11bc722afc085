//! Counting what one chunk shares with each of many: the inner loop of retention.

use std::array;
use std::ops::Range;

use super::count::Tally;
use super::simd::Simd;

const LINE_BYTES: usize = 64;
/// How many chunks are taken from each side at once. Their 16 sums and 8 vectors fit the registers.
pub const TILE: usize = 4;
/// How many vectors' counts are added before they are widened.
const STRETCH: usize = 16;

type Tile<T> = [[T; TILE]; TILE];

/// The addresses of bytes to fetch into the cache. Asking cannot fault, wherever they are.
type Upcoming = Range<usize>;

/// Where counting is one instruction, loads are the limit, so a tile uses each vector four times.
#[inline(always)]
pub fn count_tiles<S: Simd>(
    s: S,
    shared: &[&[u8]],
    others: &[&[u8]],
    passed: &[&[u8]],
    counts: &mut [[u64; TILE]],
) {
    let after = |bytes: &&[u8]| {
        bytes.as_ptr_range().end.addr()..bytes.as_ptr_range().end.addr() + bytes.len()
    };
    for (number, (others, counts)) in others.chunks(TILE).zip(counts.chunks_mut(TILE)).enumerate() {
        let mut upcoming = passed.get(number).map(after);
        if S::FAST_ONES && others.len() > 1 {
            let upcoming = upcoming.map_or(shared[0].as_ptr().addr(), |it| it.start);
            let tile = count_tile(s, repeated(shared), repeated(others), upcoming);
            counts.copy_from_slice(&tile[..counts.len()]);
        } else {
            for (other, counts) in others.iter().zip(counts) {
                count_row(s, other, shared, upcoming.take().unwrap_or(0..0), counts);
            }
        }
    }
}

/// A side that is short of a tile repeats itself.
#[inline(always)]
fn repeated<'a>(side: &[&'a [u8]]) -> [&'a [u8]; TILE] {
    array::from_fn(|i| side[i % side.len()])
}

#[inline(always)]
fn count_tile<S: Simd>(
    s: S,
    shared: [&[u8]; TILE],
    others: [&[u8]; TILE],
    upcoming: usize,
) -> Tile<u64> {
    let lengths = || shared.iter().chain(&others).map(|bytes| bytes.len());
    let (whole, end) =
        (lengths().min().unwrap_or(0) / S::BYTES * S::BYTES, lengths().max().unwrap_or(0));
    let zero = s.splat(0);
    let (mut totals, mut a, mut b) = ([[zero; TILE]; TILE], [zero; TILE], [zero; TILE]);
    // Counts that are as wide as they get need no stretches.
    let stretch = if S::WIDE_ONES { end.max(1) } else { STRETCH * S::BYTES };
    for start in (0..end).step_by(stretch) {
        let (mut sums, stop) = ([[zero; TILE]; TILE], end.min(start + stretch));
        let (from, to) = (start.min(whole), stop.min(whole));
        // Of one length, so that the loop checks no bounds.
        let (mut rows, mut columns) = (others, shared);
        for i in 0..TILE {
            (rows[i], columns[i]) =
                (&others[i][from..][..to - from], &shared[i][from..][..to - from]);
        }
        let mut at = 0;
        while S::BYTES <= to - from - at {
            s.prefetch(upcoming + from + at);
            for i in 0..TILE {
                (a[i], b[i]) = (s.load(rows[i]), s.load(columns[i]));
                (rows[i], columns[i]) = (&rows[i][S::BYTES..], &columns[i][S::BYTES..]);
            }
            add_pairs(s, &mut sums, a, b);
            at += S::BYTES;
        }
        for at in (start.max(whole)..stop).step_by(S::BYTES) {
            for i in 0..TILE {
                (a[i], b[i]) = (s.load_padded(others[i], at), s.load_padded(shared[i], at));
            }
            add_pairs(s, &mut sums, a, b);
        }
        for i in 0..TILE {
            for j in 0..TILE {
                totals[i][j] = s.add(totals[i][j], s.widen(sums[i][j]));
            }
        }
    }
    let mut counts = [[0; TILE]; TILE];
    for i in 0..TILE {
        for j in 0..TILE {
            counts[i][j] = s.sum(totals[i][j]);
        }
    }
    counts
}

#[inline(always)]
fn add_pairs<S: Simd>(
    s: S,
    sums: &mut Tile<S::Vector>,
    a: [S::Vector; TILE],
    b: [S::Vector; TILE],
) {
    for i in 0..TILE {
        for j in 0..TILE {
            sums[i][j] = s.add(sums[i][j], s.ones(s.and(a[i], b[j])));
        }
    }
}

#[inline(always)]
pub fn count_pairs<S: Simd>(
    s: S,
    shared: &[u8],
    others: &[&[u8]],
    upcoming: &[u8],
    counts: &mut [u64],
) {
    let Range { start, end } = upcoming.as_ptr_range();
    count_row(s, shared, others, start.addr()..end.addr(), counts);
}

#[inline(always)]
fn count_row<S: Simd>(
    s: S,
    shared: &[u8],
    others: &[&[u8]],
    mut upcoming: Upcoming,
    counts: &mut [u64],
) {
    let stretch = Tally::<S>::MOST_TWOS * 2 * S::BLOCK_BYTES;
    for (other, count) in others.iter().zip(counts) {
        *count = 0;
        for (ours, theirs) in shared.chunks(stretch).zip(other.chunks(stretch)) {
            *count += count_stretch(s, ours, theirs, &mut upcoming);
        }
    }
}

#[inline(always)]
fn count_stretch<S: Simd>(s: S, a: &[u8], b: &[u8], upcoming: &mut Upcoming) -> u64 {
    let (len, step) = (a.len().min(b.len()), 2 * S::BLOCK_BYTES);
    let mut tally = Tally::new(s);
    for (a, b) in a[..len].chunks_exact(step).zip(b[..len].chunks_exact(step)) {
        if upcoming.start < upcoming.end {
            s.prefetch(upcoming.start);
            s.prefetch(upcoming.start + LINE_BYTES);
            upcoming.start += 2 * LINE_BYTES;
        }
        tally.add_two_blocks(
            #[inline(always)]
            |i| s.and(s.load(&a[i * S::BYTES..]), s.load(&b[i * S::BYTES..])),
        );
    }
    // A tally that outlived the loop would be kept in memory, since padding makes a call.
    let mut count = tally.total();
    for at in (len - len % step..len).step_by(S::BYTES) {
        count += s.sum(s.widen(s.ones(s.and(s.load_padded(a, at), s.load_padded(b, at)))));
    }
    count
}
