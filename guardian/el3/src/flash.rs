// SPDX-License-Identifier: BSD-3-Clause
//! The counters' two sectors of secure NOR flash: a pair of 16-bit chips with Intel's commands.

use blindfold_core::{Flash, Slot};

use crate::hardware::Hardware;
use crate::platform::COUNTER_SECTORS;

const SECTOR_SIZE: usize = 256 << 10;

/// Each command and status goes to or comes from both chips.
const BOTH: u32 = 0x1_0001;
const ERASE: u32 = 0x20 * BOTH;
const PROGRAM: u32 = 0x40 * BOTH;
const CLEAR_STATUS: u32 = 0x50 * BOTH;
const CONFIRM: u32 = 0xd0 * BOTH;
const READ_ARRAY: u32 = 0xff * BOTH;
const READY: u32 = 0x80 * BOTH;
/// Seconds, at a bus access each. A chip that takes longer has failed (I8).
const POLLS: u32 = 100_000_000;

/// A word of the two sectors.
struct Word(*mut u32);

impl Word {
    fn at(bank: usize, index: usize, word: usize) -> Self {
        let offset = index * size_of::<Slot>() + word * size_of::<u32>();
        assert!(offset < SECTOR_SIZE);
        Self(core::ptr::with_exposed_provenance_mut(COUNTER_SECTORS[bank] + offset))
    }

    fn read(&self) -> u32 {
        // SAFETY: BL31 maps the sectors as device memory, and only this module uses them.
        unsafe { self.0.read_volatile() }
    }

    fn send(&self, words: [u32; 2]) {
        // SAFETY: as for `read`.
        words.into_iter().for_each(|word| unsafe { self.0.write_volatile(word) });
    }

    /// Starts an operation and waits for it. The policy reads back what it wrote.
    fn run(&self, command: u32, operand: u32) {
        self.send([command, operand]);
        _ = (0..POLLS).any(|_| self.read() & READY == READY);
    }
}

impl Flash for Hardware {
    fn slots(&self) -> usize {
        if COUNTER_SECTORS.is_empty() { 0 } else { SECTOR_SIZE / size_of::<Slot>() }
    }

    fn read_slot(&self, bank: usize, index: usize) -> Slot {
        core::array::from_fn(|word| Word::at(bank, index, word).read())
    }

    fn program(&self, bank: usize, index: usize, slot: &Slot) {
        (0..).zip(slot).for_each(|(word, &bits)| Word::at(bank, index, word).run(PROGRAM, bits));
        Word::at(bank, 0, 0).send([CLEAR_STATUS, READ_ARRAY]);
    }

    fn erase(&self, bank: usize) {
        Word::at(bank, 0, 0).run(ERASE, CONFIRM);
        Word::at(bank, 0, 0).send([CLEAR_STATUS, READ_ARRAY]);
    }
}
