// SPDX-License-Identifier: BSD-3-Clause
//! The frame table: one record for each frame of RAM.

use super::Memory;
use crate::address::{Frame, Phys};
use crate::machine::Machine;
use blindfold_abi::call::{FrameKind, RECORD_SIZE};

/// Whose addresses a table translates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Kernel,
    Ordinary,
    /// The process with this root.
    Sensitive(Frame),
}

/// The one place where a table is linked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Table {
    pub owner: Owner,
    pub level: u8,
    /// The first address that it translates, within its half of the address space.
    pub base: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Absent,
    /// If it was unmapped in the present epoch, a TLB may still reach it.
    Normal {
        unmapped_in: u64,
    },
    Table(Table),
    /// The id names the contents. They can change only while the frame is dirty, which it is while
    /// its one open entry is writable.
    Clear {
        id: u64,
        dirty: bool,
    },
    Guardian,
}

#[derive(Clone, Copy, Debug)]
pub struct Record {
    pub usage: Use,
    /// The leaves that reach it, not counting the linear map's or closed ones.
    pub maps: u64,
}

impl Use {
    pub const FREE: Self = Self::Normal { unmapped_in: 0 };

    pub fn is_normal(self) -> bool {
        matches!(self, Self::Normal { .. })
    }
}

// A record is two words: kind, a small detail and the count; then a large detail. A table's large
// detail is its owner above its base, in units of what a table of the last level translates.
const BASE_UNIT: u32 = 21;
const BASE_BITS: u32 = 18;

impl Record {
    fn pack(self) -> [u64; 2] {
        let (kind, small, large) = match self.usage {
            Use::Absent => (FrameKind::Absent, 0, 0),
            Use::Normal { unmapped_in } => (FrameKind::Normal, 0, unmapped_in),
            Use::Clear { id, dirty } => (FrameKind::Clear, dirty.into(), id),
            Use::Guardian => (FrameKind::Guardian, 0, 0),
            Use::Table(Table { owner, level, base }) => {
                let owner = match owner {
                    Owner::Kernel => 0,
                    Owner::Ordinary => 1,
                    Owner::Sensitive(root) => root.0 + 2,
                };
                (FrameKind::Table, level, owner << BASE_BITS | base >> BASE_UNIT)
            }
        };
        [kind as u64 | u64::from(small) << 8 | self.maps << 16, large]
    }

    fn unpack([first, large]: [u64; 2]) -> Self {
        let small = (first >> 8) as u8;
        let usage = match FrameKind::from_number(first & 0xff) {
            None | Some(FrameKind::Absent) => Use::Absent,
            Some(FrameKind::Normal) => Use::Normal { unmapped_in: large },
            Some(FrameKind::Clear) => Use::Clear { id: large, dirty: small != 0 },
            Some(FrameKind::Guardian) => Use::Guardian,
            Some(FrameKind::Table) => {
                let owner = match large >> BASE_BITS {
                    0 => Owner::Kernel,
                    1 => Owner::Ordinary,
                    root => Owner::Sensitive(Frame(root - 2)),
                };
                let base = (large % (1 << BASE_BITS)) << BASE_UNIT;
                Use::Table(Table { owner, level: small, base })
            }
        };
        Self { usage, maps: first >> 16 }
    }
}

impl<M: Machine> Memory<M> {
    fn record_address(&self, frame: Frame) -> Option<Phys> {
        self.ram.contains(&frame.0).then(|| self.records + (frame.0 - self.ram.start) * RECORD_SIZE)
    }

    #[inline]
    pub fn record(&self, frame: Frame) -> Record {
        let words = |at| [self.machine.read(at), self.machine.read(at + 8)];
        Record::unpack(self.record_address(frame).map_or([0; 2], words))
    }

    #[inline]
    pub fn set_record(&mut self, frame: Frame, usage: Use, maps: u64) {
        let at = self.record_address(frame).expect("only RAM changes its use");
        let [first, large] = Record { usage, maps }.pack();
        self.machine.write(at + 8, large);
        self.machine.write(at, first);
    }
}
