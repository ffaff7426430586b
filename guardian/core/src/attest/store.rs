// SPDX-License-Identifier: BSD-3-Clause
//! Monotonic counters in two banks of NOR flash, safe against a power cut at any moment.
//!
//! A bank is a header and a log of values. When it is full, the latest values go to the other
//! bank, whose header is written last. Each slot holds an entry and then its complement: a write
//! or an erase moves bits only one way, so one that is cut short cannot leave another valid entry.
// extension: begin

use crate::prelude::*;

/// The most counters that a device keeps.
const MAX_COUNTERS: usize = 256;

/// The name in a header. Its last four bytes are the format, which is 1.
const HEADER: Name = *b"Blindfold counters\0\0\x01\0\0\0";

pub type Name = [u8; 24];

/// A name and its value. A header's value counts the changes of bank.
type Entry = (Name, u64);

/// What one slot of flash holds.
pub type Slot = [u32; 16];

/// Two banks of flash that only the Guardian can reach. A write or an erase may fail silently.
pub trait Flash {
    /// How many slots each bank has: 0, or more than 257.
    fn slots(&self) -> usize;
    /// Reads a slot.
    fn read_slot(&self, bank: usize, index: usize) -> Slot;
    /// Clears the bits of a slot that are clear in `slot`.
    fn program(&mut self, bank: usize, index: usize, slot: &Slot);
    /// Sets every bit of a bank.
    fn erase(&mut self, bank: usize);
}

pub enum Store {
    /// The board has no flash, or nobody has formatted it.
    Absent,
    /// It has no header that this Guardian knows, so any version may have been retired.
    Damaged,
    Open(Log),
}

pub struct Log {
    bank: usize,
    generation: u64,
    /// The slot after the last that is not erased.
    next: usize,
    /// The latest values. It never grows beyond its capacity.
    entries: Vec<Entry>,
}

fn read(flash: &impl Flash, bank: usize, index: usize) -> Option<Entry> {
    let [entry, check]: [[u64; 4]; 2] = zerocopy::transmute!(flash.read_slot(bank, index));
    let [name @ .., value] = entry;
    (entry.map(|word| !word) == check).then(|| (zerocopy::transmute!(name), value))
}

fn write(flash: &mut impl Flash, bank: usize, index: usize, entry: Entry) -> Result<(), u64> {
    let [a, b, c]: [u64; 3] = zerocopy::transmute!(entry.0);
    let words = [a, b, c, entry.1];
    flash.program(bank, index, &zerocopy::transmute!([words, words.map(|word| !word)]));
    require!(read(flash, bank, index) == Some(entry), EIO);
    Ok(())
}

impl Store {
    pub fn load(flash: &impl Flash) -> Self {
        if flash.slots() == 0 || [0, 1].map(|bank| flash.read_slot(bank, 0)) == [[0; _]; 2] {
            return Self::Absent;
        }
        let headers = (0..2).filter_map(|bank| Some((read(flash, bank, 0)?, bank)));
        let Some(((HEADER, generation), bank)) = headers.max_by_key(|(header, _)| header.1) else {
            return Self::Damaged;
        };
        let used = (1..flash.slots()).rfind(|&index| flash.read_slot(bank, index) != [!0; _]);
        let (next, entries) = (used.unwrap_or(0) + 1, Vec::with_capacity(MAX_COUNTERS));
        let mut log = Log { bank, generation, next, entries };
        for (name, value) in (1..next).filter_map(|index| read(flash, bank, index)) {
            let Ok(at) = log.place(&name) else { return Self::Damaged };
            log.entries[at].1 = value.max(log.entries[at].1);
        }
        Self::Open(log)
    }

    pub fn log(&mut self) -> Result<&mut Log, u64> {
        if let Self::Open(log) = self { Ok(log) } else { Err(ENODEV) }
    }
}

impl Log {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// A counter that was never raised is 0.
    pub fn get(&self, name: &Name) -> u64 {
        self.entries.iter().find(|entry| entry.0 == *name).map_or(0, |entry| entry.1)
    }

    /// Where a counter is among the entries, to which it is added if it is new.
    fn place(&mut self, name: &Name) -> Result<usize, u64> {
        let found = self.entries.iter().position(|entry| entry.0 == *name);
        if found.is_none() {
            require!(self.entries.len() < MAX_COUNTERS, ENOSPC);
            self.entries.push((*name, 0));
        }
        Ok(found.unwrap_or(self.entries.len() - 1))
    }

    /// Makes a counter at least `value`. Returns what it then is, once that is in the flash.
    pub fn raise(&mut self, flash: &mut impl Flash, name: Name, value: u64) -> Result<u64, u64> {
        if value > self.get(&name) {
            let at = self.place(&name)?;
            if self.next == flash.slots() {
                self.change_bank(flash)?;
            }
            self.next += 1;
            write(flash, self.bank, self.next - 1, (name, value))?;
            self.entries[at].1 = value;
        }
        Ok(self.get(&name))
    }

    fn change_bank(&mut self, flash: &mut impl Flash) -> Result<(), u64> {
        let (old, new) = (self.bank, 1 - self.bank);
        flash.erase(new);
        (1..).zip(&self.entries).try_for_each(|(index, &entry)| write(flash, new, index, entry))?;
        write(flash, new, 0, (HEADER, self.generation + 1))?;
        (self.bank, self.generation) = (new, self.generation + 1);
        self.next = self.entries.len() + 1;
        // If the new header is ever lost, the store must not fall back on old values.
        flash.program(old, 0, &[0; _]);
        Ok(())
    }
}
