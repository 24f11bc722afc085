//! Counting set bits and runs.

use super::simd::{Block, Simd, UNROLL};

/// Two vectors of equal worth, as the first and the exclusive or of both: adders need fewer
/// operations on that form.
type Pair<S> = (<S as Simd>::Vector, <S as Simd>::Vector);

/// A running count of set bits.
///
/// Where counting a vector is slow, a block first goes through carry-save adders (the Harley-Seal
/// method), which leave one vector in eight to count, or one in sixteen.
pub struct Tally<S: Simd> {
    simd: S,
    /// Bits not yet counted, each worth 1, 2, 4 and 8.
    pending: [S::Vector; 4],
    /// Bits worth 16. They are counted a turn late, when nothing has to wait for them.
    carried: S::Vector,
    /// Counts as [`Simd::ones`] gives them, each worth 16.
    sixteens: S::Vector,
    /// Counts in 64-bit lanes, each worth 8.
    eights: S::Vector,
    /// Counts in 64-bit lanes.
    units: S::Vector,
}

impl<S: Simd> Tally<S> {
    /// How often [`Tally::add_two_blocks`] may be called, before its narrow counts could overflow.
    pub const MOST_TWOS: usize = 16;

    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let zero = simd.splat(0);
        Self { simd, pending: [zero; 4], carried: zero, sixteens: zero, eights: zero, units: zero }
    }

    #[inline(always)]
    pub fn add(&mut self, vector: S::Vector) {
        let s = self.simd;
        self.units = s.add(self.units, s.widen(s.ones(vector)));
    }

    #[inline(always)]
    pub fn add_block(&mut self, block: Block<S>) {
        let s = self.simd;
        if S::FAST_ONES {
            let mut counts = s.splat(0);
            for vector in block {
                counts = s.add(counts, s.ones(vector));
            }
            self.units = s.add(self.units, s.widen(counts));
        } else {
            let fours = self.carry_block(&|i| block[i], 0);
            let (eights, _) = self.carry(2, fours);
            self.eights = s.add(self.eights, s.widen(s.ones(eights)));
        }
    }

    /// Takes fewer operations than adding each. The vectors are asked for as they are needed, since
    /// all of them would not fit the registers.
    #[inline(always)]
    pub fn add_two_blocks(&mut self, vector: impl Fn(usize) -> S::Vector) {
        let s = self.simd;
        if S::FAST_ONES {
            let mut counts = s.splat(0);
            for i in 0..2 * UNROLL {
                counts = s.add(counts, s.ones(vector(i)));
            }
            self.units = s.add(self.units, s.widen(counts));
        } else {
            let low = self.carry_block(&vector, 0);
            self.sixteens = s.add(self.sixteens, s.ones(self.carried));
            let high = self.carry_block(&vector, UNROLL);
            let eights = self.carry_two(2, low, high);
            (self.carried, _) = self.carry(3, eights);
        }
    }

    /// Adds a block to the two lowest levels, and returns the carries that are worth 4.
    #[inline(always)]
    fn carry_block(&mut self, vector: &impl Fn(usize) -> S::Vector, at: usize) -> Pair<S> {
        let low = self.carry_two(0, self.pair(vector, at), self.pair(vector, at + 2));
        let high = self.carry_two(0, self.pair(vector, at + 4), self.pair(vector, at + 6));
        self.carry_two(1, low, high)
    }

    #[inline(always)]
    fn pair(&self, vector: &impl Fn(usize) -> S::Vector, at: usize) -> Pair<S> {
        let first = vector(at);
        (first, self.simd.xor(first, vector(at + 1)))
    }

    /// Adds a pair to the pending bits of one level. Returns the carries, and where they differ
    /// from the new pending bits.
    #[inline(always)]
    fn carry(&mut self, level: usize, (first, odd): Pair<S>) -> (S::Vector, S::Vector) {
        let s = self.simd;
        let differs = s.or(odd, s.xor(self.pending[level], first));
        self.pending[level] = s.xor(self.pending[level], odd);
        (s.xor(self.pending[level], differs), differs)
    }

    /// Adds two pairs and returns the pair of their carries, in eight operations rather than ten.
    #[inline(always)]
    fn carry_two(&mut self, level: usize, earlier: Pair<S>, (first, odd): Pair<S>) -> Pair<S> {
        let s = self.simd;
        let (carries, earlier_differs) = self.carry(level, earlier);
        let later_differs = s.and_not(s.xor(self.pending[level], first), odd);
        self.pending[level] = s.xor(self.pending[level], odd);
        (carries, s.xor(earlier_differs, later_differs))
    }

    #[inline(always)]
    pub fn total(self) -> u64 {
        let s = self.simd;
        if S::FAST_ONES {
            return s.sum(self.units);
        }
        // A byte's counts come to at most 8 * (8 + 4 + 2 + 1), so they are widened together.
        let mut pending = s.splat(0);
        for level in (0..4).rev() {
            pending = s.add(s.add(pending, pending), s.ones(self.pending[level]));
        }
        let sixteens = s.widen(s.add(self.sixteens, s.ones(self.carried)));
        let mut lanes = s.add(s.add(sixteens, sixteens), self.eights);
        for _ in 0..3 {
            lanes = s.add(lanes, lanes);
        }
        s.sum(s.add(s.add(lanes, s.widen(pending)), self.units))
    }
}

#[inline(always)]
pub fn count<S: Simd>(s: S, bytes: &[u8]) -> u64 {
    let (whole, rest) = bytes.split_at(bytes.len() - bytes.len() % S::BLOCK_BYTES);
    let mut count = 0;
    if !whole.is_empty() {
        let mut tally = Tally::new(s);
        for block in whole.chunks_exact(S::BLOCK_BYTES) {
            tally.add_block(s.load_block(block, 0));
        }
        count = tally.total();
    }
    for_each_word(rest, |word| count += u64::from(word.count_ones()));
    count
}

/// For what is short of a block, where a tally would cost more than it saves. Bit 0 is a word's
/// top bit, and zeros fill the last one.
#[inline(always)]
fn for_each_word(bytes: &[u8], mut visit: impl FnMut(u64)) {
    let (words, rest) = bytes.as_chunks();
    words.iter().for_each(|word| visit(u64::from_be_bytes(*word)));
    visit(rest.iter().rev().fold(0, |word, byte| word >> 8 | u64::from(*byte) << 56));
}

#[inline(always)]
pub fn count_runs<S: Simd>(s: S, bytes: &[u8]) -> usize {
    let Some((&first, rest)) = bytes.split_first() else { return 0 };
    let mut runs = (first & !(first >> 1)).count_ones() as usize;
    let whole = rest.len() - rest.len() % S::BLOCK_BYTES;
    if whole > 0 {
        let mut tally = Tally::new(s);
        for at in (0..whole).step_by(S::BLOCK_BYTES) {
            let (mut block, before) = (s.load_block(rest, at), s.load_block(bytes, at));
            for i in 0..UNROLL {
                block[i] = run_starts(s, block[i], before[i]);
            }
            tally.add_block(block);
        }
        runs += tally.total() as usize;
    }
    let mut before = u64::from(bytes[whole]);
    for_each_word(&rest[whole..], |word| {
        runs += (word & !(word >> 1 | before << 63)).count_ones() as usize;
        before = word;
    });
    runs
}

/// The set bits that follow a clear one. `before` is the vector that starts one byte earlier.
#[inline(always)]
fn run_starts<S: Simd>(s: S, vector: S::Vector, before: S::Vector) -> S::Vector {
    let top = s.splat(0x80);
    let previous =
        s.or(s.and_not(s.shift_right_1(vector), top), s.and(s.shift_left_7(before), top));
    s.and_not(vector, previous)
}
