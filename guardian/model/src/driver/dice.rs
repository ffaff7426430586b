// SPDX-License-Identifier: BSD-3-Clause
//! Repeatable random choices, from SplitMix64.

pub struct Dice(u64);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(Self(seed).any())
    }

    pub fn any(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, end: u64) -> u64 {
        ((u128::from(self.any()) * u128::from(end)) >> 64) as u64
    }

    pub fn one_in(&mut self, count: u64) -> bool {
        self.below(count) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }

    pub fn among<T>(&mut self, mut choices: impl ExactSizeIterator<Item = T>) -> Option<T> {
        choices.nth(self.below(choices.len() as u64) as usize)
    }

    /// A value at which arithmetic tends to go wrong.
    pub fn extreme(&mut self) -> u64 {
        let near =
            self.pick(&[0, 1 << 12, 1 << 31, 1 << 32, 1 << 39, 1 << 48, 1 << 56, 1u64 << 63]);
        match self.below(4) {
            0 => self.any(),
            1 => near.wrapping_sub(self.pick(&[1, 8, 4096])),
            _ => near,
        }
    }
}
