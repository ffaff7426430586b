// SPDX-License-Identifier: BSD-3-Clause
//! The little that the Guardian knows of a table of descriptors.
//!
//! It follows each [`Kind`] of file from the call that opens it, since what the kernel may say of a
//! descriptor depends on which it is. It also gives any other open file a name when that is
//! duplicated or watched. Threads share this as they share the kernel's table.

use alloc::{collections::BTreeMap, sync::Arc};
use core::ops::RangeInclusive;
use core::sync::atomic::AtomicU64;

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
    /// `/dev/random` or `/dev/urandom`
    Random,
    /// The process's runtime has its contents.
    Claimed,
}

/// Which descriptors have ever been of a kind that matters to a read, by their lowest bits. Others
/// need not be looked up.
#[derive(Clone, Copy, Default)]
pub struct Marks(u64);

impl Marks {
    pub fn note(&mut self, number: u32, file: &File) {
        let matters = matches!(file.kind, Kind::Signals | Kind::Random | Kind::Claimed);
        self.0 |= u64::from(matters) << (number % u64::BITS);
    }

    #[inline(always)]
    pub fn may_have(self, number: u32) -> bool {
        self.0 >> (number % u64::BITS) & 1 != 0
    }
}

/// An open file, which several descriptors may lead to.
#[derive(Clone)]
pub struct File {
    pub id: u64,
    pub kind: Kind,
    /// A claimed file has one.
    pub position: Option<Arc<AtomicU64>>,
}

impl File {
    pub fn new(id: u64, kind: Kind) -> Self {
        Self { id, kind, position: None }
    }
}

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
        self.known.get(&number).map(|known| known.file.clone())
    }

    pub fn kind(&self, number: u32) -> Kind {
        self.known.get(&number).map_or(Kind::Other, |known| known.file.kind)
    }

    /// Makes a number lead to a file, whatever it led to before.
    pub fn set(&mut self, number: u32, file: File) {
        self.known.insert(number, Known { file, age: self.added });
        self.added += 1;
    }

    /// Takes the kernel's word for a new descriptor. It may not be one whose kind matters, or the
    /// kernel could pass one file off as another.
    pub fn issue(&mut self, number: u32, file: Option<File>) -> Result {
        Guard::NewDescriptor.require(self.kind(number) == Kind::Other, Status::BadResult)?;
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
                self.table.set(number, known.file.clone());
            }
        }
        Ok(())
    }

    pub fn take(&mut self) -> Descriptors {
        core::mem::take(&mut self.table)
    }
}
