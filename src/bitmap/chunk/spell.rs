//! Setting a list's or runs' bits in a whole dense chunk: the inner loop of sparse unions.

use zerocopy::little_endian::U16;

use super::{CHUNK_BYTES, Run};

// These masks are of words as they lie in memory. A lookup spares a shift and a swap of bytes.

/// The bit at each place.
static AT: [u32; 32] = {
    let (mut masks, mut place) = ([0; 32], 0);
    while place < 32 {
        masks[place] = (1_u32 << 31 >> place).to_be();
        place += 1;
    }
    masks
};

/// The bits from each place on.
static FROM: [u64; 65] = {
    let (mut masks, mut place) = ([0; 65], 0);
    while place < 64 {
        masks[place] = (u64::MAX >> place).to_be();
        place += 1;
    }
    masks
};

pub fn set_list(list: &[U16], dense: &mut [u8; CHUNK_BYTES]) {
    let words = dense.as_chunks_mut::<4>().0;
    let mut set = |position: &U16| {
        let word = &mut words[usize::from(*position) / 32];
        *word = (u32::from_ne_bytes(*word) | AT[usize::from(*position) % 32]).to_ne_bytes();
    };
    // Setting some twice costs less than a second loop whose end is mispredicted.
    let Some(last) = list.last_chunk::<8>() else { return list.iter().for_each(set) };
    for eight in list.as_chunks::<8>().0 {
        eight.iter().for_each(&mut set);
    }
    last.iter().for_each(set);
}

pub fn set_runs(runs: &[Run], dense: &mut [u8; CHUNK_BYTES]) {
    let set = |word: &mut [u8; 8], bits: u64| {
        *word = (u64::from_ne_bytes(*word) | bits).to_ne_bytes();
    };
    let words = dense.as_chunks_mut().0;
    for run in runs {
        let (first, last) = (usize::from(run.first), usize::from(run.last));
        let (head, tail) = (FROM[first % 64], !FROM[last % 64 + 1]);
        if first / 64 == last / 64 {
            set(&mut words[first / 64], head & tail);
            continue;
        }
        set(&mut words[first / 64], head);
        set(&mut words[last / 64], tail);
        if first / 64 + 1 < last / 64 {
            words[first / 64 + 1..last / 64].fill([0xff; 8]);
        }
    }
}
