// SPDX-License-Identifier: BSD-3-Clause
//! The counters' values in two banks of NOR flash, safe against a power cut at any moment.
//!
//! A bank is a header and a log of values. When it is full, the latest values go to the other
//! bank, whose header is written last. Each slot holds a value and then its complement: a write or
//! an erase moves bits only one way, so one that is cut short cannot leave another valid value.

use crate::arch::linux::{EIO, Errno};
use crate::platform::{Flash, Result, require};

pub type Name = [u8; 24];

/// The name in a header. Its last four bytes are the format, which is 1.
const HEADER: Name = *b"Blindfold counters\0\0\x01\0\0\0";

/// A counter's value. A header's counts the changes of bank.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Value {
    pub name: Name,
    pub number: u64,
}

/// Where the next value goes.
pub struct Journal {
    bank: usize,
    generation: u64,
    /// The slot after the last that is not erased.
    next: usize,
}

fn read(flash: &impl Flash, bank: usize, index: usize) -> Option<Value> {
    let [words, check]: [[u64; 4]; 2] = zerocopy::transmute!(flash.read_slot(bank, index));
    let [name @ .., number] = words;
    (words.map(|word| !word) == check).then(|| Value { name: zerocopy::transmute!(name), number })
}

fn write(flash: &impl Flash, bank: usize, index: usize, value: Value) -> Result<(), Errno> {
    let name: [u64; 3] = zerocopy::transmute!(value.name);
    let words = [name[0], name[1], name[2], value.number];
    flash.program(bank, index, &zerocopy::transmute!([words, words.map(|word| !word)]));
    require(read(flash, bank, index) == Some(value), EIO)
}

/// Whether the board has flash, and somebody has formatted it.
pub fn is_formatted(flash: &impl Flash) -> bool {
    flash.slots() != 0 && [0, 1].map(|bank| flash.read_slot(bank, 0)) != [[0; _]; 2]
}

impl Journal {
    /// Finds the bank in use, unless its header is not one that this Guardian knows.
    pub fn open(flash: &impl Flash) -> Option<Self> {
        let headers = (0..2).filter_map(|bank| Some((read(flash, bank, 0)?, bank)));
        let (header, bank) = headers.max_by_key(|(header, _)| header.number)?;
        let used = (1..flash.slots()).rfind(|&index| flash.read_slot(bank, index) != [!0; _]);
        let journal = Self { bank, generation: header.number, next: used.unwrap_or(0) + 1 };
        (header.name == HEADER).then_some(journal)
    }

    /// All that the bank holds, the oldest first.
    pub fn values(&self, flash: &impl Flash) -> impl Iterator<Item = Value> {
        (1..self.next).filter_map(|index| read(flash, self.bank, index))
    }

    /// Adds a value. If the bank is full, the latest ones go to the other first.
    pub fn append(
        &mut self,
        flash: &impl Flash,
        value: Value,
        latest: impl Iterator<Item = Value>,
    ) -> Result<(), Errno> {
        if self.next == flash.slots() {
            self.change_bank(flash, latest)?;
        }
        self.next += 1;
        write(flash, self.bank, self.next - 1, value)
    }

    fn change_bank(
        &mut self,
        flash: &impl Flash,
        latest: impl Iterator<Item = Value>,
    ) -> Result<(), Errno> {
        let mut new = Self { bank: 1 - self.bank, generation: self.generation + 1, next: 1 };
        flash.erase(new.bank);
        for value in latest {
            write(flash, new.bank, new.next, value)?;
            new.next += 1;
        }
        write(flash, new.bank, 0, Value { name: HEADER, number: new.generation })?;
        // If the new header is ever lost, the store must not fall back on old values.
        flash.program(self.bank, 0, &[0; _]);
        *self = new;
        Ok(())
    }
}
