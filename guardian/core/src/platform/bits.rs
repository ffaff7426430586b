// SPDX-License-Identifier: BSD-3-Clause
//! A word as a set of small numbers.

/// The places of a word's set bits, from the lowest.
pub struct SetBits(pub u64);

impl SetBits {
    #[inline(always)]
    fn remove(&mut self, place: u32) -> u64 {
        self.0 ^= 1 << place;
        place.into()
    }
}

impl Iterator for SetBits {
    type Item = u64;

    #[inline(always)]
    fn next(&mut self) -> Option<u64> {
        (self.0 != 0).then(|| self.remove(self.0.trailing_zeros()))
    }
}

impl DoubleEndedIterator for SetBits {
    #[inline(always)]
    fn next_back(&mut self) -> Option<u64> {
        (self.0 != 0).then(|| self.remove(self.0.ilog2()))
    }
}
