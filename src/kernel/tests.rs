//! Every set, the portable one too, against the same answers worked out bit by bit.

use std::collections::BTreeSet;

use fastrand::Rng;
use zerocopy::little_endian::U16;

use super::*;

const OPS: [Op; 4] = [Op::And, Op::Or, Op::Xor, Op::AndNot];

/// Bytes at a random alignment, between others that would change an answer if they were read.
struct Sample {
    buffer: Vec<u8>,
    start: usize,
    len: usize,
}

impl Sample {
    fn new(rng: &mut Rng, len: usize) -> Self {
        let start = rng.usize(..64);
        let mut buffer = vec![0xa5; start + len + 64];
        let bytes = &mut buffer[start..start + len];
        match rng.u8(..4) {
            0 => bytes.fill(0),
            1 => bytes.fill(0xff),
            _ => rng.fill(bytes),
        }
        for _ in 0..rng.usize(..4).min(len) {
            bytes[rng.usize(..len)] ^= 1 << rng.u8(..8);
        }
        Self { buffer, start, len }
    }

    fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..][..self.len]
    }

    /// Asserts that `change` turns the bytes into `expected` and touches nothing around them.
    fn assert_becomes(&self, expected: &[u8], what: &str, change: impl FnOnce(&mut [u8])) {
        let (mut actual, mut wanted) = (self.buffer.clone(), self.buffer.clone());
        change(&mut actual[self.start..][..self.len]);
        wanted[self.start..][..self.len].copy_from_slice(expected);
        assert!(actual == wanted, "{what} on {} bytes", self.len);
    }
}

/// Runs `check` with every tail after none, one and two of the widest blocks, and with whole chunks.
fn for_each_length(check: impl Fn(&mut Rng, usize)) {
    let seed = std::env::var("BITSTRATA_SEED")
        .map_or_else(|_| fastrand::u64(..), |seed| seed.parse().unwrap());
    println!("BITSTRATA_SEED={seed}");
    let mut rng = Rng::with_seed(seed);
    for len in (0..=1100).chain([8191, 8192, 8193, 20_000]).chain([8192; 8]) {
        check(&mut rng, len);
    }
}

fn bits(bytes: &[u8]) -> Vec<bool> {
    (0..bytes.len() * 8).map(|i| bytes[i / 8] & (0x80 >> (i % 8)) != 0).collect()
}

fn ones(bits: &[bool]) -> u64 {
    bits.iter().filter(|&&bit| bit).count() as u64
}

fn folded(op: Op, sources: &[&[u8]], len: usize) -> Vec<u8> {
    let operate = |a: u8, b: u8| match op {
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::AndNot => a & !b,
    };
    let byte = |i| sources.iter().map(|source| source.get(i).copied().unwrap_or(0)).reduce(operate);
    (0..len).map(|i| byte(i).unwrap_or(0)).collect()
}

#[test]
fn counts_are_right() {
    for_each_length(|rng, len| {
        let sample = Sample::new(rng, len);
        let (bytes, bits) = (sample.bytes(), bits(sample.bytes()));
        let runs = bits.chunk_by(|a, b| a == b).filter(|run| run[0]).count();
        let range = rng.usize(..len * 8 + 20)..rng.usize(..len * 8 + 20);
        let in_range = ones(bits.get(range.start..range.end.min(bits.len())).unwrap_or_default());
        for set in available() {
            let name = set.name();
            assert_eq!(set.count(bytes), ones(&bits), "{name}, {len} bytes");
            assert_eq!(set.count_range(bytes, 0..usize::MAX), ones(&bits), "{name}, {len} bytes");
            assert_eq!(
                set.count_range(bytes, range.clone()),
                in_range,
                "{name}, {range:?} of {len} bytes"
            );
            assert_eq!(set.count_runs(bytes), runs, "{name}, {len} bytes");
        }
    });
}

#[test]
fn scans_find_the_right_bits() {
    for_each_length(|rng, len| {
        let sample = Sample::new(rng, len);
        let (bytes, bits) = (sample.bytes(), bits(sample.bytes()));
        let all: Vec<_> =
            (0..=u16::MAX).zip(&bits).filter(|(_, bit)| **bit).map(|(i, _)| U16::new(i)).collect();
        let rooms = [all.len(), all.len() + 9, rng.usize(..=all.len())];
        for set in available() {
            let name = set.name();
            assert_eq!(
                set.first_set(bytes),
                bits.iter().position(|&bit| bit),
                "{name}, {len} bytes"
            );
            assert_eq!(
                set.first_clear(bytes),
                bits.iter().position(|&bit| !bit),
                "{name}, {len} bytes"
            );
            assert_eq!(
                set.last_set(bytes),
                bits.iter().rposition(|&bit| bit),
                "{name}, {len} bytes"
            );
            for room in rooms {
                let mut out = vec![U16::ZERO; room];
                let found = set.positions(bytes, &mut out);
                assert!(
                    out[..found] == all[..room.min(all.len())],
                    "{name}, {len} bytes, room for {room}"
                );
            }
        }
    });
}

#[test]
fn operations_treat_short_sources_as_padded_with_zeros() {
    for_each_length(|rng, len| {
        let ragged = rng.bool();
        let count = if rng.u8(..8) == 0 { rng.usize(..40) } else { rng.usize(..4) };
        let lengths: Vec<_> =
            (0..count).map(|_| if ragged { rng.usize(..=len * 2) } else { len }).collect();
        let samples: Vec<_> = lengths.into_iter().map(|len| Sample::new(rng, len)).collect();
        let sources: Vec<_> = samples.iter().map(Sample::bytes).collect();
        let dst = Sample::new(rng, len);
        for op in OPS {
            let combined = folded(op, &sources, len * 2);
            let count: u64 = combined.iter().map(|byte| u64::from(byte.count_ones())).sum();
            let applied = folded(op, &[&[dst.bytes()], &sources[..]].concat(), len);
            for set in available() {
                let what = format!("{}: {op:?} of {}", set.name(), sources.len());
                assert_eq!(set.count_combined(op, &sources), count, "{what} on {len} bytes");
                dst.assert_becomes(&combined[..len], &what, |dst| set.combine(op, dst, &sources));
                dst.assert_becomes(&applied, &what, |dst| set.apply(op, dst, &sources));
            }
        }
    });
}

#[test]
fn pairs_are_counted_apart() {
    for_each_length(|rng, len| {
        let shared = Sample::new(rng, len);
        let lengths = [len, len, rng.usize(..=len * 2), len, len];
        let samples = lengths.map(|len| Sample::new(rng, len));
        let others: Vec<_> = samples.iter().map(Sample::bytes).take(rng.usize(..=5)).collect();
        let both = |other: &&[u8]| ones(&bits(&folded(Op::And, &[shared.bytes(), other], len)));
        let expected: Vec<_> = others.iter().map(both).collect();
        for set in available() {
            let mut counts = vec![u64::MAX; others.len()];
            set.count_pairs(shared.bytes(), &others, samples[2].bytes(), &mut counts);
            assert_eq!(counts, expected, "{}, {len} bytes", set.name());
        }
    });
}

#[test]
fn tiles_count_as_pairs_do() {
    for_each_length(|rng, len| {
        let lengths = [0; 13].map(|_| if rng.u8(..5) == 0 { rng.usize(..=len * 2) } else { len });
        let samples = lengths.map(|len| Sample::new(rng, len));
        let all = samples.each_ref().map(Sample::bytes);
        let (shared, others) = all[..rng.usize(TILE..=13)].split_at(rng.usize(1..=TILE));
        let both = |a: &[u8], b: &[u8]| {
            a.iter().zip(b).map(|(a, b)| u64::from((a & b).count_ones())).sum::<u64>()
        };
        let row = |other: &&[u8]| Vec::from_iter(shared.iter().map(|it| both(it, other)));
        let expected = Vec::from_iter(others.iter().map(row));
        for set in available() {
            let mut counts = vec![[u64::MAX; TILE]; others.len()];
            set.count_tiles(shared, others, shared, &mut counts);
            let counts = Vec::from_iter(counts.iter().map(|row| &row[..shared.len()]));
            assert_eq!(counts, expected, "{}, {len} bytes", set.name());
        }
    });
}

#[test]
fn runs_are_intersected() {
    for_each_length(|rng, len| {
        let (lengths, top) = ([len.min(600), rng.usize(..=len.min(200))], u16::MAX >> rng.u8(..8));
        let ends = lengths.map(|len| BTreeSet::from_iter((0..len).map(|_| !rng.u16(..=top))));
        let [a, b] = ends.map(|set| Vec::from_iter(set.into_iter().map(U16::new)));
        let (a_runs, b_runs) = (a.as_chunks::<2>().0, b.as_chunks::<2>().0);
        let overlap = |[first, last]: [U16; 2], runs: &[[U16; 2]]| -> u32 {
            let each = |run: &[U16; 2]| (first.max(run[0]).get()..=last.min(run[1]).get()).len();
            runs.iter().map(each).sum::<usize>() as u32
        };
        let in_both: u32 = a_runs.iter().map(|&run| overlap(run, b_runs)).sum();
        for set in available() {
            assert_eq!(set.count_in_runs(a_runs, b_runs), in_both, "{}", set.name());
        }
        for (list, runs) in [(&a, b_runs), (&b, a_runs)] {
            let expected: u32 = list.iter().map(|&at| overlap([at; 2], runs)).sum();
            for set in available() {
                assert_eq!(set.count_in_list_and_runs(list, runs), expected, "{}", set.name());
            }
        }
    });
}

#[test]
fn lists_are_intersected() {
    for_each_length(|rng, len| {
        let (lengths, top) = ([len.min(3000), rng.usize(..=len.min(200))], u16::MAX >> rng.u8(..8));
        let [a, b] = lengths.map(|len| BTreeSet::from_iter((0..len).map(|_| !rng.u16(..=top))));
        let expected = a.intersection(&b).count() as u32;
        let [a, b] = [a, b].map(|set| Vec::from_iter(set.into_iter().map(U16::new)));
        for set in available() {
            assert_eq!(set.count_in_both(&a, &b), expected, "{}, {len} positions", set.name());
        }
    });
}

#[test]
fn not_flips_every_bit() {
    for_each_length(|rng, len| {
        let sample = Sample::new(rng, len);
        let flipped: Vec<_> = sample.bytes().iter().map(|byte| !byte).collect();
        for set in available() {
            sample.assert_becomes(&flipped, set.name(), |bytes| set.not(bytes));
        }
    });
}

#[test]
fn a_set_can_be_forced_only_if_the_cpu_has_it() {
    let sets = available();
    for set in &sets {
        assert_eq!(choose(Some(set.name().as_ref()), &sets).unwrap().name(), set.name());
    }
    assert_eq!(choose(Some("".as_ref()), &sets).unwrap().name(), sets[sets.len() - 1].name());
    let refusal = |name: &str| choose(Some(name.as_ref()), &sets[..1]).unwrap_err().to_string();
    assert_eq!(
        refusal("neon"),
        r#"BITSTRATA_KERNEL is "neon", which this CPU lacks; unset it or use one of: portable"#
    );
    assert!(refusal("sse9").contains(r#""sse9", which is not a kernel set"#));
}

/// Runs under an emulator name the set that they expect, or they could pass on the portable one alone.
#[test]
fn the_expected_set_is_active() {
    let expected = std::env::var("BITSTRATA_EXPECTED_KERNEL").or_else(|_| std::env::var(VARIABLE));
    assert_eq!(active().name(), expected.as_deref().unwrap_or(available().pop().unwrap().name()));
}
