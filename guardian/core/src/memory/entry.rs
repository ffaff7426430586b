// SPDX-License-Identifier: BSD-3-Clause
//! Entries of page tables with three levels and 4 KiB pages.

use crate::prelude::*;

pub const ENTRIES: u64 = 512;
pub const ROOT_LEVEL: u8 = 1;
pub const LAST_LEVEL: u8 = 3;

pub const VALID: u64 = 1 << 0;
/// A table, or at the last level a page. Otherwise a block.
pub const NOT_BLOCK: u64 = 1 << 1;
pub const USER: u64 = 1 << 6;
pub const READ_ONLY: u64 = 1 << 7;
pub const ACCESSED: u64 = 1 << 10;
pub const NOT_GLOBAL: u64 = 1 << 11;
pub const CONTIGUOUS: u64 = 1 << 52;
pub const KERNEL_NO_EXECUTE: u64 = 1 << 53;
pub const USER_NO_EXECUTE: u64 = 1 << 54;
pub const NO_EXECUTE: u64 = KERNEL_NO_EXECUTE | USER_NO_EXECUTE;
/// In a link, these take permissions from every leaf below: `UXNTable` and `APTable`.
pub const LINK_LIMITS: u64 = 7 << 60; // extension

/// The hardware ignores these. They are Linux's.
pub const LINUX_WRITE: u64 = 1 << 51;
pub const LINUX_DIRTY: u64 = 1 << 55;
pub const LINUX_BITS: u64 = LINUX_WRITE | 0x1ff << 55;

/// An accessible page: inner shareable, with attribute 0, which lockdown checks is write-back.
pub const PAGE: u64 = VALID | NOT_BLOCK | ACCESSED | 3 << 8;
pub const USER_PAGE: u64 = PAGE | USER | NOT_GLOBAL | KERNEL_NO_EXECUTE;

const ADDRESS: u64 = 0xffff_ffff_f000;
const CONTIGUOUS_ENTRIES: u64 = 16;

/// The bytes that one entry at this level translates.
pub fn span(level: u8) -> u64 {
    PAGE_SIZE << (9 * (LAST_LEVEL - level))
}

/// An entry, where it is, and the level of that table.
#[derive(Clone, Copy)]
pub struct Entry {
    pub bits: u64,
    pub slot: Phys,
    pub level: u8,
}

impl Entry {
    pub fn has(self, bits: u64) -> bool {
        self.bits & bits == bits
    }

    /// The table that it links, if it does.
    pub fn table(self) -> Option<Frame> {
        (self.level < LAST_LEVEL && self.has(VALID | NOT_BLOCK)).then(|| self.target())
    }

    pub fn is_leaf(self) -> bool {
        self.has(VALID) && self.table().is_none()
    }

    /// Whether a TLB can hold this leaf.
    pub fn is_open(self) -> bool {
        self.is_leaf() && self.has(ACCESSED)
    }

    pub fn target(self) -> Frame {
        Phys(self.bits & ADDRESS).frame()
    }

    /// The physical address that this leaf gives a virtual one.
    pub fn translate(self, address: u64) -> Phys {
        let offset = span(self.level) - 1;
        Phys(self.bits & ADDRESS & !offset | address & offset)
    }

    /// Every frame that a TLB may reach through this leaf.
    pub fn frames(self) -> impl Iterator<Item = Frame> + Clone {
        let group = if self.has(CONTIGUOUS) { CONTIGUOUS_ENTRIES } else { 1 };
        let count = group * span(self.level) / PAGE_SIZE;
        Frame(self.target().0 & !(count - 1)).run(count)
    }
}

/// Where a walk for this address ends. Both halves of the address space have the same shape. The
/// walk is in software, since the Cortex-A72 has an erratum in `AT`.
#[inline(always)]
pub fn walk(machine: &impl Machine, root: Frame, address: u64) -> Entry {
    let (mut table, mut level) = (root, ROOT_LEVEL);
    loop {
        let slot = table.word(address / span(level) % ENTRIES);
        let entry = Entry { bits: machine.read(slot), slot, level };
        let Some(next) = entry.table() else { return entry };
        (table, level) = (next, level + 1);
    }
}
