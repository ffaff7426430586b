// SPDX-License-Identifier: BSD-3-Clause
//! The interpreter's open files. The kernel knows nothing of them.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicU64};

/// The first descriptor, above any that Linux gives.
const FIRST: u32 = 0x7fff_ffc0;

/// How many can be open. The interpreter closes each file before it opens the next.
const COUNT: usize = 32;

/// A table that needs no lock, so that threads, signal handlers and forks cannot block on it.
pub struct Descriptors([Descriptor; COUNT]);

/// An open file.
pub struct Descriptor {
    /// The file's index plus one, or zero if the slot is free.
    file: AtomicU32,
    /// Where the next `read` starts.
    pub position: AtomicU64,
}

impl Descriptor {
    /// The file's index in the catalogue.
    pub fn file(&self) -> u32 {
        self.file.load(Relaxed).wrapping_sub(1)
    }

    /// Frees the slot.
    pub fn close(&self) {
        self.position.store(0, Relaxed);
        self.file.store(0, Release);
    }
}

impl Descriptors {
    /// A table with nothing open, which is all zeros.
    pub const fn empty() -> Self {
        Self([const { Descriptor { file: AtomicU32::new(0), position: AtomicU64::new(0) } }; COUNT])
    }

    /// A new descriptor for the file with this index, unless the table is full.
    pub fn open(&self, file: u32) -> Option<u32> {
        let claim = |slot: &Descriptor| slot.file.compare_exchange(0, file + 1, Acquire, Relaxed);
        self.0.iter().position(|slot| claim(slot).is_ok()).map(|index| FIRST + index as u32)
    }

    /// The open file with this number.
    pub fn get(&self, number: u32) -> Option<&Descriptor> {
        let slot = self.0.get(number.checked_sub(FIRST)? as usize)?;
        (slot.file.load(Relaxed) != 0).then_some(slot)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_closed_descriptor_is_gone_and_its_slot_starts_afresh() {
        let table = Descriptors::empty();
        let numbers: [u32; COUNT] = core::array::from_fn(|file| table.open(file as u32).unwrap());
        assert_eq!(table.open(0), None);
        let third = table.get(numbers[2]).unwrap();
        assert_eq!(third.file(), 2);
        third.position.store(832, Relaxed);
        third.close();
        assert!(table.get(numbers[2]).is_none());
        assert_eq!(table.open(7), Some(numbers[2]));
        assert_eq!((third.file(), third.position.load(Relaxed)), (7, 0));
    }

    #[test]
    fn the_kernels_descriptors_are_never_ours() {
        let table = Descriptors::empty();
        table.open(0);
        assert!([0, 3, u32::MAX].iter().all(|&number| table.get(number).is_none()));
    }
}
