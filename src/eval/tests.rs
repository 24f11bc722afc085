//! Queries against plain sets, over every encoding and over layered values.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;

use super::*;
use crate::Error;
use crate::bitmap::{
    CHUNK_BYTES, ChunkRef, Encoded, Layer, Meta, Patch, PatchCounts, PatchRef, Patches,
    StoredLayer, join,
};

type Set = BTreeSet<u64>;

/// Neighbours, so that threads share them, and then gaps that no loop could cross.
const INDEXES: [u64; 8] = [0, 1, 2, 3, 5, 70_000, 1 << 47, MAX_CHUNK_INDEX];

fn for_each_seed(cases: u64, check: impl Fn(&mut Rng)) {
    let first = std::env::var("BITSTRATA_SEED").map_or(0, |seed| seed.parse().unwrap());
    for seed in first..first + cases {
        println!("BITSTRATA_SEED={seed}");
        check(&mut Rng::with_seed(seed));
    }
}

/// Up to about `most` bits, crowded enough to meet those of other chunks.
fn random_positions(rng: &mut Rng, most: usize) -> BTreeSet<u16> {
    let (low, high) = [(0, 40), (0, 3000), (0, u16::MAX), (65_500, u16::MAX)][rng.usize(..4)];
    match rng.u8(..3) {
        0 => (0..rng.usize(1..8)).map(|_| rng.u16(low..=high)).collect(),
        1 => (0..rng.usize(1..most)).map(|_| rng.u16(low..=high)).collect(),
        _ => (0..3).flat_map(|_| (rng.u16(low..=high)..=high).take(most / 9 + 1)).collect(),
    }
}

/// Any encoding that can hold the bits, not just the smallest.
fn encode(rng: &mut Rng, positions: &BTreeSet<u16>) -> Chunk {
    let sparse = Chunk::from_positions(positions.iter().copied());
    let (count, bytes) = (sparse.count(), sparse.as_ref().to_dense());
    let runs: Vec<_> = sparse.as_ref().runs().collect();
    let used = positions.last().map_or(0, |last| usize::from(last / 8) + 1);
    let encoded = match rng.u8(..4) {
        0 => return sparse,
        1 => Encoded::Runs(&runs),
        2 => Encoded::Dense(&bytes[..used]),
        _ => Encoded::Dense(&bytes),
    };
    ChunkRef { count, encoded }.into()
}

fn random_value(rng: &mut Rng, most: usize) -> (Bitmap, Set) {
    let (mut base, mut edits, mut set) = (Patches::default(), Patches::default(), Set::new());
    let presence = rng.u8(..6);
    for index in INDEXES {
        if rng.u8(..4) >= presence {
            continue;
        }
        let mut positions = random_positions(rng, most);
        base.push(index, Patch::replace(encode(rng, &positions)));
        if rng.u8(..5) == 0 {
            let flipped = if rng.bool() { random_positions(rng, most) } else { positions.clone() };
            let (added, cleared) = (&flipped - &positions, &flipped & &positions);
            edits.push(index, Patch::edit(encode(rng, &added), encode(rng, &cleared)));
            positions = &positions ^ &flipped;
        }
        set.extend(positions.into_iter().map(|position| join(index, position)));
    }
    let len_bytes = set.last().map_or(0, |last| last / 8 + 1);
    let meta = Meta { len_bytes, count: set.len() as u64, ..Meta::default() };
    let layers = [edits, base].into_iter().filter(|layer| !layer.is_empty()).map(Layer::Memory);
    (Bitmap { meta, layers: layers.collect() }, set)
}

fn random_node(rng: &mut Rng, inputs: usize, depth: u32) -> Node {
    let operands = |rng: &mut Rng| {
        let (count, depth) = if rng.u8(..6) == 0 { (25, 0) } else { (rng.usize(..4), depth - 1) };
        (0..count).map(|_| random_node(rng, inputs, depth)).collect()
    };
    match if depth == 0 { 0 } else { rng.u8(..19) } {
        0 => Node::Input(rng.usize(..inputs)),
        1 => {
            let first = join(INDEXES[rng.usize(..INDEXES.len())], rng.u16(..) >> rng.u8(..16));
            let last = first.saturating_add(rng.u64(..140_000) >> rng.u8(..18));
            Node::Span(first..=last.saturating_sub(1))
        }
        2 | 3 => Node::And(operands(rng)),
        4 | 5 => Node::Or(operands(rng)),
        6 | 7 => Node::Xor(operands(rng)),
        8 | 9 => Node::One(operands(rng)),
        10..13 => Node::AtLeast(rng.usize(..20) >> rng.u8(..4), operands(rng)),
        13..16 => Node::Streak(rng.usize(..12) >> rng.u8(..3), operands(rng)),
        16 => {
            let [a, b] = [(); 2].map(|()| join(INDEXES[rng.usize(..8)], rng.u16(..4000)));
            Node::Within(
                a.min(b)..=b.max(a.saturating_sub(1)),
                random_node(rng, inputs, depth - 1).into(),
            )
        }
        _ => without(random_node(rng, inputs, depth - 1), random_node(rng, inputs, depth - 1)),
    }
}

fn without(kept: Node, removed: Node) -> Node {
    Node::AndNot(kept.into(), removed.into())
}

fn model(node: &Node, sets: &[Set]) -> Set {
    let by_times = |nodes: &[Node], keep: &dyn Fn(usize) -> bool| {
        let mut all: Vec<_> = nodes.iter().flat_map(|node| model(node, sets)).collect();
        all.sort();
        all.chunk_by(|a, b| a == b).filter(|same| keep(same.len())).map(|same| same[0]).collect()
    };
    match node {
        Node::Input(input) => sets[*input].clone(),
        Node::And(nodes) => by_times(nodes, &|times| times == nodes.len()),
        Node::Or(nodes) => by_times(nodes, &|_| true),
        Node::Xor(nodes) => by_times(nodes, &|times| times % 2 == 1),
        Node::One(nodes) => by_times(nodes, &|times| times == 1),
        Node::AtLeast(least, nodes) => by_times(nodes, &|times| times >= *least),
        Node::Streak(len, nodes) => {
            let steps: Vec<_> = nodes.iter().map(|node| model(node, sets)).collect();
            let common = |row: &[Set]| row[1..].iter().fold(row[0].clone(), |all, set| &all & set);
            steps.windows(*len.max(&1)).flat_map(common).collect()
        }
        Node::Within(bits, node) => {
            model(node, sets).into_iter().filter(|bit| bits.contains(bit)).collect()
        }
        Node::AndNot(kept, removed) => &model(kept, sets) - &model(removed, sets),
        Node::Span(bits) => bits.clone().collect(),
    }
}

fn offsets(index: u64, chunk: &Chunk) -> Vec<u64> {
    let chunk = chunk.as_ref();
    assert!(chunk.count > 0 && chunk.is_well_formed());
    assert_eq!(chunk.payload().len(), chunk.smallest().as_ref().payload().len());
    chunk.positions().iter().map(|position| join(index, position.get())).collect()
}

#[test]
fn expressions_agree_with_plain_sets() {
    for_each_seed(150, |rng| {
        let most = [4, 300, 3000][rng.usize(..3)];
        let (values, sets): (Vec<_>, Vec<_>) = (0..6).map(|_| random_value(rng, most)).unzip();
        for depth in [1, 1, 2, 3] {
            let (node, threads) = (random_node(rng, values.len(), depth), rng.usize(..4));
            let expected = model(&node, &sets);
            assert_eq!(count(&node, &values, threads).unwrap(), expected.len() as u64, "{node:?}");
            let mut found = Vec::new();
            let mut sink = |index, chunk| {
                found.extend(offsets(index, &chunk));
                Ok(())
            };
            for_each_chunk(&node, &values, threads, &mut sink).unwrap();
            assert!(found.iter().eq(&expected), "{node:?}");
            let step = rng.usize(1..2000) >> rng.u8(..12) | 1;
            let listed = Offsets::new(&node, &values).step_by(step).map(Result::unwrap);
            assert!(listed.eq(found.into_iter().step_by(step)), "every {step} of {node:?}");
            for index in INDEXES.into_iter().chain([4]) {
                let chunk = chunk_at(&node, &values, index).unwrap();
                let found = chunk.map(|chunk| offsets(index, &chunk)).unwrap_or_default();
                let expected = expected.range(join(index, 0)..=join(index, u16::MAX));
                assert!(found.iter().eq(expected), "chunk {index} of {node:?}");
            }
        }
    });
}

/// Position `p` is in input `i` if bit `i` of `p` is set, so every combination of inputs occurs.
#[test]
fn every_threshold_and_streak_is_right_for_every_combination_of_inputs() {
    let rng = &mut Rng::with_seed(0);
    for (inputs, every) in [(13, 1), (13, 37), (7, 1)] {
        let all = || (0..1u16 << inputs).step_by(every);
        let value = |input| {
            let chunk = encode(rng, &all().filter(|p| p >> input & 1 == 1).collect());
            let meta = Meta { len_bytes: 1024, count: chunk.count().into(), ..Meta::default() };
            let mut patches = Patches::default();
            patches.push(0, Patch::replace(chunk));
            Bitmap { meta, layers: [Layer::Memory(patches)].into() }
        };
        let values: Vec<_> = (0..inputs).map(value).collect();
        let check = |node: Node, keep: &dyn Fn(u16) -> bool| {
            let expected = all().filter(|p| keep(*p)).map(u64::from);
            assert!(Offsets::new(&node, &values).map(Result::unwrap).eq(expected), "{node:?}");
        };
        for n in 1..=inputs + 1 {
            let nodes = || (0..inputs).map(Node::Input).collect();
            check(Node::AtLeast(n, nodes()), &|p| p.count_ones() as usize >= n);
            let has_streak = |p: u16| (0..inputs).any(|i| (p >> i).trailing_ones() as usize >= n);
            check(Node::Streak(n, nodes()), &has_streak);
        }
    }
}

fn days_of(periods: &[Vec<Bitmap>]) -> Vec<Day<'_>> {
    let days = periods.iter().enumerate();
    days.flat_map(|(time, days)| days.iter().map(move |value| Day { time, series: 0, value }))
        .collect()
}

fn group_counts(periods: &[Vec<Bitmap>], threads: usize) -> Result<Vec<u64>> {
    Ok(period_counts(&days_of(periods), 0..periods.len(), &Scope { threads, ..Scope::default() })?
        .remove(0))
}

fn table(
    periods: &[Vec<Bitmap>],
    cohorts: Cohorts,
    rows: std::ops::Range<usize>,
    later: usize,
    threads: usize,
) -> Result<Vec<Vec<u64>>> {
    let shape = Shape::new(rows.start..rows.end.min(periods.len()), later, periods.len());
    let counts =
        cohort_counts(&days_of(periods), cohorts, &shape, &Scope { threads, ..Scope::default() })?;
    Ok(shape.rows_of(&counts[0]).map(<[u64]>::to_vec).collect())
}

#[test]
fn actives_and_retention_agree_with_plain_sets() {
    for_each_seed(100, |rng| {
        let (most, count) = [(30, 70), (600, 9), (9000, 5)][rng.usize(..3)];
        let (mut periods, mut sets) = (Vec::new(), Vec::<Set>::new());
        for _ in 0..rng.usize(..=count) {
            let days = [0, 1, 1, 1, 3][rng.usize(..5)];
            let (values, days): (Vec<_>, Vec<_>) =
                (0..days).map(|_| random_value(rng, most)).unzip();
            periods.push(values);
            sets.push(days.into_iter().flatten().collect());
        }
        let sizes: Vec<_> = sets.iter().map(|set| set.len() as u64).collect();
        assert_eq!(group_counts(&periods, 2).unwrap(), sizes);

        let mut first_seen = BTreeMap::new();
        for (period, set) in sets.iter().enumerate().rev() {
            first_seen.extend(set.iter().map(|bit| (*bit, period)));
        }
        let some = (rng.usize(..=sets.len() / 2)..rng.usize(..sets.len() + 2), rng.usize(..4));
        for (rows, later) in [(0..sets.len(), usize::MAX), some] {
            for cohorts in [Cohorts::Active, Cohorts::New] {
                let row = |period: usize| -> Vec<u64> {
                    let mut cohort = sets[period].clone();
                    cohort.retain(|bit| cohorts == Cohorts::Active || first_seen[bit] == period);
                    let shown = sets[period..].iter().take(later.saturating_add(1));
                    shown.map(|set| cohort.intersection(set).count() as u64).collect()
                };
                let expected: Vec<_> = rows.clone().filter(|&p| p < sets.len()).map(row).collect();
                let found = table(&periods, cohorts, rows.clone(), later, rng.usize(..4));
                assert_eq!(found.unwrap(), expected, "{cohorts:?}, rows {rows:?}, later {later}");
            }
        }
    });
}

#[test]
fn retention_of_few_long_runs_agrees_with_plain_sets() {
    for_each_seed(30, |rng| {
        let mut period = || {
            let mut positions = random_positions(rng, 30);
            if rng.u8(..4) > 0 {
                let first = rng.u16(..);
                positions.extend(first..=first.saturating_add(rng.u16(..9000)));
            }
            let chunk = Chunk::from_positions(positions.iter().copied());
            let meta = Meta { len_bytes: 8192, count: chunk.count().into(), ..Meta::default() };
            let mut patches = Patches::default();
            patches.push(0, Patch::replace(chunk.as_ref().smallest().into_owned()));
            (vec![Bitmap { meta, layers: [Layer::Memory(patches)].into() }], positions)
        };
        let (periods, sets): (Vec<_>, Vec<_>) = (0..9).map(|_| period()).unzip();
        let (rows, later) = (rng.usize(..3)..rng.usize(3..=9), rng.usize(..10));
        let row = |cohort: usize| {
            let shown = sets[cohort..].iter().take(later + 1);
            Vec::from_iter(shown.map(|set| sets[cohort].intersection(set).count() as u64))
        };
        let expected = Vec::from_iter(rows.clone().map(row));
        assert_eq!(table(&periods, Cohorts::Active, rows, later, 1).unwrap(), expected);
    });
}

#[test]
fn a_span_too_long_to_fill_is_refused_unless_something_bounds_it() {
    let (value, set) = random_value(&mut Rng::with_seed(1), 100);
    assert!(!set.is_empty());
    let (inputs, all) = ([value], || Node::Span(0..=u64::MAX));
    let bounded = Node::And(vec![all(), Node::Input(0)]);
    assert_eq!(count(&bounded, &inputs, 2).unwrap(), set.len() as u64);
    assert_eq!(count(&without(Node::Input(0), all()), &inputs, 2).unwrap(), 0);
    let not = without(all(), Node::Input(0));
    assert!(matches!(count(&not, &inputs, 2), Err(Error::Limit { .. })));
    let stored = for_each_chunk(&not, &inputs, 2, &mut |_, _| Ok(()));
    assert!(matches!(stored, Err(Error::Limit { .. })));
}

/// Forty dense chunks from `first` on, whose counts can be read, and the bits of all but one.
struct Damaged {
    first: u64,
}

impl Damaged {
    const CHUNK_COUNT: u32 = CHUNK_BYTES as u32 * 4;
    const COUNT: u64 = Self::CHUNK_COUNT as u64 * 40;

    fn value(first: u64) -> Bitmap {
        let len_bytes = (first + 40) * CHUNK_BYTES as u64;
        let meta = Meta { len_bytes, count: Self::COUNT, ..Meta::default() };
        Bitmap { meta, layers: vec![Layer::Stored(Arc::new(Self { first }))].into() }
    }
}

impl StoredLayer for Damaged {
    fn patch(&self, index: u64) -> Result<Option<PatchRef<'_>>> {
        if index == self.first + 30 {
            return Err(Error::damaged("segment".as_ref(), index, "chunk checksum"));
        }
        let encoded = Encoded::Dense(&[0x55; CHUNK_BYTES]);
        let set = ChunkRef { count: Self::CHUNK_COUNT, encoded };
        Ok(Some(PatchRef { replaces: true, set, cleared: ChunkRef::EMPTY }))
    }

    fn first_from(&self, from: u64) -> Result<Option<PatchCounts>> {
        let (index, gain) = (from.max(self.first), Self::CHUNK_COUNT.into());
        Ok((index < self.first + 40).then_some(PatchCounts { index, replaces: true, gain }))
    }

    fn last_up_to(&self, index: u64) -> Result<Option<u64>> {
        Ok((index >= self.first).then_some(index.min(self.first + 39)))
    }

    fn stored_bytes(&self) -> u64 {
        40 * CHUNK_BYTES as u64
    }
}

#[test]
fn stored_counts_answer_without_reading_bits() {
    let apart = vec![Damaged::value(0), Damaged::value(100)];
    assert_eq!(count(&without(Node::Input(0), Node::Input(1)), &apart, 2).unwrap(), Damaged::COUNT);
    let counts = group_counts(&[vec![Damaged::value(0)], apart], 2).unwrap();
    assert_eq!(counts, [Damaged::COUNT, 2 * Damaged::COUNT]);
}

#[test]
fn damage_fails_the_query_whichever_thread_meets_it() {
    let (values, union) = (vec![Damaged::value(0); 2], Node::union(0..2));
    let periods = [values.clone(), values.clone()];
    for threads in [1, 4].repeat(20) {
        assert!(matches!(count(&union, &values, threads), Err(Error::Damaged { .. })));
        let stored = for_each_chunk(&union, &values, threads, &mut |_, _| Ok(()));
        assert!(matches!(stored, Err(Error::Damaged { .. })));
        let table = table(&periods, Cohorts::Active, 0..2, 1, threads);
        assert!(matches!(table, Err(Error::Damaged { .. })));
    }
}

#[test]
fn a_list_reads_only_what_is_asked_for_and_never_passes_damage() {
    let (values, union) = (vec![Damaged::value(0); 2], Node::union(0..2));
    assert_eq!(Offsets::new(&union, &values).next().unwrap().unwrap(), 1);
    let after = Node::Within(join(31, 0)..=u64::MAX, union.clone().into());
    assert_eq!(count(&after, &values, 2).unwrap(), 9 * u64::from(Damaged::CHUNK_COUNT));
    let mut offsets = Offsets::new(&union, &values);
    assert!(matches!(offsets.nth(Damaged::COUNT as usize - 1), Some(Err(Error::Damaged { .. }))));
    assert!(matches!(offsets.next(), Some(Err(Error::Damaged { .. }))));
}

#[test]
fn chunks_are_handed_over_as_they_come_and_the_sink_can_stop_them() {
    let mut calls = 0;
    let stopped = for_each_chunk(&Node::Input(0), &[Damaged::value(0)], 3, &mut |_, _| {
        calls += 1;
        Err(Error::ReadOnly)
    });
    assert!(matches!(stopped, Err(Error::ReadOnly)));
    assert_eq!(calls, 1);
}

#[test]
fn two_values_count_what_they_share() {
    for_each_seed(300, |rng| {
        let [(a, in_a), (b, in_b)] = [(); 2].map(|()| random_value(rng, 1000));
        assert_eq!(a.intersection_count(&b).unwrap(), in_a.intersection(&in_b).count() as u64);
    });
}

#[test]
fn many_values_count_what_they_share_and_their_union() {
    for_each_seed(100, |rng| {
        let (values, sets): (Vec<_>, Vec<_>) =
            (0..rng.usize(..12)).map(|_| random_value(rng, 1000)).unzip();
        let row = |a: usize| {
            Vec::from_iter(sets[a..].iter().map(|b| sets[a].intersection(b).count() as u64))
        };
        assert_eq!(
            Bitmap::intersection_counts(&values).unwrap(),
            Vec::from_iter((0..sets.len()).map(row))
        );
        let union = std::collections::BTreeSet::from_iter(sets.iter().flatten());
        assert_eq!(Bitmap::union_count(&values).unwrap(), union.len() as u64);
    });
}

#[test]
fn a_union_goes_on_past_its_window() {
    let every = |step: usize| {
        let offsets = Vec::from_iter((0..100 << 16).step_by(step).filter(|at| at >> 16 != 32));
        let mut value = Bitmap::default();
        let edit = crate::bitmap::Edit::set_bits(&value, &offsets, true).unwrap();
        value.meta = edit.meta;
        value.absorb(edit.patches);
        value
    };
    assert_eq!(Bitmap::union_count(&[every(128), every(256)]).unwrap(), 99 * 512);
}
