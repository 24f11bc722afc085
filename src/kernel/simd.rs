//! What the loops need from an instruction set.

/// How many vectors a loop takes at a time.
pub const UNROLL: usize = 8;

/// The vectors of one turn of a loop.
pub type Block<S> = [<S as Simd>::Vector; UNROLL];

/// An instruction set. A value proves that the CPU has it, which is what makes these methods safe.
///
/// The methods, and all that calls them, are `#[inline(always)]`: only inside a function that
/// enables the instruction set does an intrinsic become one instruction.
pub trait Simd: Copy {
    type Vector: Copy;

    /// The size of a vector; at most 64.
    const BYTES: usize;
    const BLOCK_BYTES: usize = UNROLL * Self::BYTES;
    /// Whether [`Simd::ones`] is cheaper than the four operations a vector that adders take.
    const FAST_ONES: bool;
    /// Whether it counts into 64-bit lanes.
    const WIDE_ONES: bool = false;

    /// Reads the first [`Simd::BYTES`] bytes. Panics if there are fewer.
    fn load(self, bytes: &[u8]) -> Self::Vector;
    /// Writes the first [`Simd::BYTES`] bytes. Panics if there are fewer.
    fn store(self, vector: Self::Vector, bytes: &mut [u8]);
    fn splat(self, byte: u8) -> Self::Vector;
    fn and(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn or(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn xor(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a & !b`.
    fn and_not(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// Shifts each 64-bit lane.
    fn shift_right_1(self, a: Self::Vector) -> Self::Vector;
    /// Shifts each 64-bit lane.
    fn shift_left_7(self, a: Self::Vector) -> Self::Vector;
    fn is_zero(self, a: Self::Vector) -> bool;
    /// Whether any little-endian 16-bit lane equals `position`.
    fn has_position(self, a: Self::Vector, position: u16) -> bool;
    /// Counts set bits, into lanes of any width. Up to 31 results can be added without a carry.
    fn ones(self, a: Self::Vector) -> Self::Vector;
    /// Turns a sum of [`Simd::ones`] into 64-bit lanes with the same total.
    fn widen(self, counts: Self::Vector) -> Self::Vector;
    /// Adds 64-bit lanes.
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// The total of the 64-bit lanes.
    fn sum(self, a: Self::Vector) -> u64;

    /// Hints that the cache line at `address` will be read soon.
    #[inline(always)]
    fn prefetch(self, _address: usize) {}

    /// `base` plus the place of each set bit of `word`, where the set has a quick way to find them.
    /// It is right about the first 16, and what follows the last means nothing.
    #[inline(always)]
    fn spell_word(self, _word: [u8; 8], _base: u16) -> Option<[u8; 32]> {
        None
    }

    /// The vector at byte `at`, with zeros for whatever lies past the end.
    #[inline(always)]
    fn load_padded(self, bytes: &[u8], at: usize) -> Self::Vector {
        let rest = bytes.get(at..).unwrap_or_default();
        if rest.len() >= Self::BYTES {
            return self.load(rest);
        }
        if rest.is_empty() {
            return self.splat(0);
        }
        let mut padded = [0; 64];
        padded[..rest.len()].copy_from_slice(rest);
        self.load(&padded)
    }

    /// Writes as much of the vector as fits.
    #[inline(always)]
    fn store_clipped(self, vector: Self::Vector, bytes: &mut [u8]) {
        if bytes.len() >= Self::BYTES {
            return self.store(vector, bytes);
        }
        let mut whole = [0; 64];
        self.store(vector, &mut whole);
        bytes.copy_from_slice(&whole[..bytes.len()]);
    }

    /// The block at byte `at`. Panics if it is not all there.
    #[inline(always)]
    fn load_block(self, bytes: &[u8], at: usize) -> Block<Self> {
        let bytes = &bytes[at..][..Self::BLOCK_BYTES];
        let mut block = [self.splat(0); UNROLL];
        for (i, vector) in block.iter_mut().enumerate() {
            *vector = self.load(&bytes[i * Self::BYTES..]);
        }
        block
    }
}

pub const fn has_fast_ones<S: Simd>(_: S) -> bool {
    S::FAST_ONES
}

/// Defines methods of [`Simd`] whose bodies are intrinsics that read and write no memory.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! intrinsics {
    ($(fn $name:ident($($arg:ident: $type:ty),*) -> $result:ty $body:block)*) => {$(
        #[inline(always)]
        fn $name(self, $($arg: $type),*) -> $result {
            // SAFETY: the body needs only the instruction set, which `self` proves.
            unsafe { $body }
        }
    )*};
}
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(super) use intrinsics;
