// SPDX-License-Identifier: BSD-3-Clause
//! Monotonic counters: their values in memory, and one writer at a time for the flash.

use alloc::vec::Vec;
use core::ops::DerefMut;

use blindfold_guards::Guard;

use super::journal::{self, Journal, Name, Value};
use crate::arch::linux::{ENOSPC, Errno};
use crate::frames::Memory;
use crate::platform::{Cpu, Flash, Lock, Machine, Rank, Result, require};

/// A bank keeps a counter for every two of its slots, which leaves room for their steps.
const SLOTS_PER_COUNTER: usize = 2;
/// A signer may make one in this many of those.
const SHARES: usize = 8;

/// Why a program does not get what it asked for.
#[derive(derive_more::From)]
pub enum Denial {
    Error(Errno),
    /// Another is writing the flash.
    Busy,
}

pub enum Store {
    /// The board has no flash, or nobody has formatted it.
    Absent,
    /// It is not as this Guardian would have left it, so any version may have been retired.
    Damaged,
    Open(Counters),
}

pub struct Counters {
    values: Lock<Values>,
    /// No core waits for this, since a write can take seconds.
    journal: Lock<Journal>,
}

/// In the order of their names. There is room for all from the start.
struct Values {
    latest: Vec<Value>,
    capacity: usize,
}

impl Values {
    fn find(&self, name: &Name) -> Result<usize, usize> {
        self.latest.binary_search_by(|value| value.name.cmp(name))
    }

    /// A counter, which is added at 0 if it is new.
    fn place(&mut self, name: Name) -> Result<&mut u64, Errno> {
        let index = self.find(&name).or_else(|index| {
            require(self.latest.len() < self.capacity, ENOSPC)?;
            self.latest.insert(index, Value { name, number: 0 });
            Ok(index)
        })?;
        Ok(&mut self.latest[index].number)
    }
}

impl Store {
    pub fn load(flash: &impl Flash) -> Self {
        if !journal::is_formatted(flash) {
            return Self::Absent;
        }
        let Some(journal) = Journal::open(flash) else { return Self::Damaged };
        let capacity = flash.slots() / SLOTS_PER_COUNTER;
        let mut values = Values { latest: Vec::with_capacity(capacity), capacity };
        for value in journal.values(flash) {
            let Ok(number) = values.place(value.name) else { return Self::Damaged };
            *number = value.number.max(*number);
        }
        Self::Open(Counters { values: Lock::new(values), journal: Lock::new(journal) })
    }
}

impl Counters {
    pub fn is_empty(&self, cpu: &impl Cpu) -> bool {
        self.values.lock(cpu, Rank::Counters).latest.is_empty()
    }

    /// A counter that was never raised is 0.
    pub fn get(&self, cpu: &impl Cpu, name: &Name) -> u64 {
        let values = self.values.lock(cpu, Rank::Counters);
        values.find(name).map_or(0, |index| values.latest[index].number)
    }

    /// For as long as the result lasts, no counter changes but through it.
    pub fn writer<'a, M: Machine>(
        &'a self,
        memory: &'a Memory<M>,
    ) -> Result<Writer<'a, M, impl DerefMut<Target = Journal>>, Denial> {
        Ok(Writer { counters: self, memory, journal: self.journal.try_lock().ok_or(Denial::Busy)? })
    }
}

pub struct Writer<'a, M, J> {
    counters: &'a Counters,
    memory: &'a Memory<M>,
    journal: J,
}

impl<M: Machine, J: DerefMut<Target = Journal>> Writer<'_, M, J> {
    /// Counts a counter that is about to be made in its signer's share, which is a counter too.
    pub fn charge(&mut self, share: Name, new: &Name) -> Result<(), Errno> {
        let cpu = self.memory.cpu();
        let made = self.counters.get(cpu, &share);
        {
            let values = self.counters.values.lock(cpu, Rank::Counters);
            let missing =
                [&share, new].into_iter().filter(|name| values.find(name).is_err()).count();
            require(values.latest.len() + missing <= values.capacity, ENOSPC)?;
            Guard::CounterShare.require(made < (values.capacity / SHARES) as u64, ENOSPC)?;
        }
        self.raise(share, made + 1).map(drop)
    }

    /// Makes a counter at least this number. Returns what it then is, once that is in the flash.
    pub fn raise(&mut self, name: Name, number: u64) -> Result<u64, Errno> {
        let values = || self.counters.values.lock(self.memory.cpu(), Rank::Counters);
        let old = *values().place(name)?;
        if number <= old {
            return Ok(old);
        }
        let latest = (0..).map_while(|index| values().latest.get(index).copied());
        self.journal.append(self.memory.flash(), Value { name, number }, latest)?;
        *values().place(name)? = number;
        Ok(number)
    }
}
