// SPDX-License-Identifier: BSD-3-Clause
//! NOR flash that can lose its power in the middle of any write or erase.

use blindfold_core::Slot;

/// Slots in each bank: few, so that tests fill them.
pub const SLOTS: usize = 512;

/// Two banks of flash. The default is a board that has none.
#[derive(Clone, Default)]
pub struct Nor {
    /// What it holds.
    pub banks: [Vec<Slot>; 2],
    /// How many writes and erases there have been.
    pub operations: u64,
    /// The operation that changes only some bits. None after it changes any.
    pub cut_at: Option<u64>,
    /// Picks those bits.
    pub noise: u32,
}

impl Nor {
    /// Flash that reads as zeros, as QEMU's does with no file behind it.
    pub fn blank() -> Self {
        Self { banks: [vec![[0; _]; SLOTS], vec![[0; _]; SLOTS]], ..Self::default() }
    }

    /// Flash with a header of this format and no counters, as `scripts/qemu-run` makes it.
    pub fn formatted(format: u32) -> Self {
        let entry = [&b"Blindfold counters\0\0"[..], &format.to_le_bytes(), &[0; 8]].concat();
        let mut flash = Self::blank();
        for (at, &bytes) in entry.as_chunks().0.iter().enumerate() {
            let word = u32::from_le_bytes(bytes);
            (flash.banks[0][0][at], flash.banks[0][0][at + 8]) = (word, !word);
        }
        flash
    }

    /// Its contents, once the power is back.
    pub fn restored(&self) -> Self {
        Self { banks: self.banks.clone(), ..Self::default() }
    }

    /// Starts an operation. The result gives, word by word, the bits that it gets to change.
    fn reach(&mut self) -> impl FnMut() -> u32 + use<> {
        let (now, cut_at, mut noise) =
            (self.operations, self.cut_at.unwrap_or(u64::MAX), self.noise);
        self.operations += 1;
        move || {
            // All zeros and all ones stay so: a cut just before the operation, or just after it.
            if noise != u32::MAX {
                noise = noise.wrapping_mul(0x9e37_79b1).rotate_left(13);
            }
            match now.cmp(&cut_at) {
                std::cmp::Ordering::Less => u32::MAX,
                std::cmp::Ordering::Equal => noise,
                std::cmp::Ordering::Greater => 0,
            }
        }
    }

    pub(crate) fn program(&mut self, bank: usize, index: usize, slot: &Slot) {
        let mut reach = self.reach();
        let words = self.banks[bank][index].iter_mut().zip(slot);
        words.for_each(|(word, bits)| *word &= bits | !reach());
    }

    pub(crate) fn erase(&mut self, bank: usize) {
        let mut reach = self.reach();
        self.banks[bank].as_flattened_mut().iter_mut().for_each(|word| *word |= reach());
    }
}
