// SPDX-License-Identifier: BSD-3-Clause
//! The little that the Guardian knows of a table of descriptors.
//!
//! It follows sockets, epoll sets and signalfds from the call that makes them, since what the
//! kernel may say of a descriptor depends on which it is. It also gives any other open file a name
//! when that is duplicated or watched. Threads share this as they share the kernel's table.

use alloc::collections::BTreeMap;
use core::ops::RangeInclusive;

use blindfold_abi::status::Status;
use blindfold_guards::Guard;

use crate::frames::Memory;
use crate::platform::{Budget, Machine, Result};

const COPY_COST: u64 = 400;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Socket {
    pub family: u16,
    /// Whether `MSG_TRUNC` discards data, as on TCP, and does not ask for a datagram's length.
    pub discards: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Anything else, or what the process did not make itself.
    Other,
    Socket(Socket),
    EpollSet,
    Signals,
}

/// An open file, which several descriptors may lead to.
#[derive(Clone, Copy)]
pub struct File {
    pub id: u64,
    pub kind: Kind,
}

#[derive(Clone, Copy)]
struct Known {
    file: File,
    /// How many had been added to the table before it.
    age: u64,
}

#[derive(Default)]
pub struct Descriptors {
    known: BTreeMap<u32, Known>,
    added: u64,
}

impl Descriptors {
    pub fn get(&self, number: u32) -> Option<File> {
        self.known.get(&number).map(|known| known.file)
    }

    /// Makes a number lead to a file, whatever it led to before.
    pub fn set(&mut self, number: u32, file: File) {
        self.known.insert(number, Known { file, age: self.added });
        self.added += 1;
    }

    /// Takes the kernel's word for a new descriptor. It may not be one whose kind matters, or the
    /// kernel could pass one file off as another.
    pub fn issue(&mut self, number: u32, file: Option<File>) -> Result {
        let is_free = self.get(number).is_none_or(|old| old.kind == Kind::Other);
        Guard::NewDescriptor.require(is_free, Status::BadResult)?;
        match file {
            Some(file) => self.set(number, file),
            None => self.close(number),
        }
        Ok(())
    }

    /// Comes before the kernel hears of it, since another thread may be given the number at once.
    pub fn close(&mut self, number: u32) {
        self.known.remove(&number);
    }

    /// Takes a step toward the same, for many.
    pub fn close_all(&mut self, numbers: RangeInclusive<u32>, budget: &mut Budget) -> Result {
        while let Some((&number, _)) = self.known.range(numbers.clone()).next() {
            budget.spend(COPY_COST)?;
            self.close(number);
        }
        Ok(())
    }
}

/// A copy of a table, in the making.
///
/// The kernel copies its own at some moment of a call, while other threads open and close files. So
/// this has only what was there when the call began, and is still there after that moment.
pub struct DescriptorCopy {
    began: u64,
    next: u32,
    table: Descriptors,
}

impl DescriptorCopy {
    pub fn begin(original: &Descriptors) -> Self {
        Self { began: original.added, next: 0, table: Descriptors::default() }
    }

    /// Takes a step toward a whole copy.
    pub fn finish(&mut self, memory: &Memory<impl Machine>, original: &Descriptors) -> Result {
        let budget = &mut Budget::step();
        for (&number, known) in original.known.range(self.next..) {
            self.next = number;
            budget.spend(COPY_COST)?;
            if known.age < self.began {
                memory.need_room()?;
                self.table.set(number, known.file);
            }
        }
        Ok(())
    }

    pub fn take(&mut self) -> Descriptors {
        core::mem::take(&mut self.table)
    }
}
