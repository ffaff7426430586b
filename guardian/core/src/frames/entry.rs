// SPDX-License-Identifier: BSD-3-Clause
//! Tables that the Guardian has checked, and their entries.

use core::ops::Range;

use blindfold_abi::PAGE_SIZE;
use blindfold_abi::status::Status;
use blindfold_guards::Guard;
use zerocopy::IntoBytes;

use super::{Frame, Memory, Owner, Phys, Use};
use crate::arch::{Access, Descriptor, ENTRIES, LAST_LEVEL, ROOT_LEVEL, USER_END, span, span_bits};
use crate::platform::{Machine, RUN_SIZE, Result, SetBits};

/// The linear map is the lower half of the kernel's addresses.
pub const LINEAR_END: u64 = USER_END / 2;

/// A table is searched in runs of this many entries, since most entries are not valid.
const RUN: u64 = RUN_SIZE / 8;

/// A frame that only the Guardian writes, for as long as the lock of its tree is held.
#[derive(Clone, Copy)]
pub struct Table {
    start: Phys,
    level: u8,
    /// The first address that it translates, within its half of the address space.
    base: u64,
}

/// One word of such a table.
#[derive(Clone, Copy)]
pub struct Entry {
    descriptor: Descriptor,
    slot: Phys,
    level: u8,
    address: u64,
}

impl Table {
    pub(super) fn new(frame: Frame, level: u8, base: u64) -> Self {
        Self { start: Phys(frame.address()), level, base }
    }

    pub fn frame(self) -> Frame {
        Frame::holding(self.start.0)
    }

    /// Reads one of its entries.
    #[inline(always)]
    pub fn entry(self, memory: &Memory<impl Machine>, index: u64) -> Entry {
        let index = index % ENTRIES;
        let slot = Phys(self.start.0 | (index * 8));
        let descriptor = Descriptor::from_bits_retain(memory.read(slot));
        let address = self.base | index << span_bits(self.level);
        Entry { descriptor, slot, level: self.level, address }
    }

    /// Reads the entry for an address in either half, since both have the same shape.
    #[inline(always)]
    pub fn entry_for(self, memory: &Memory<impl Machine>, address: u64) -> Entry {
        self.entry(memory, address >> span_bits(self.level))
    }

    /// Where a walk from this root ends. The walk is in software, since the Cortex-A72 has an
    /// erratum in `AT`.
    #[inline(always)]
    pub fn walk(self, memory: &Memory<impl Machine>, address: u64) -> Entry {
        let mut table = Self { level: ROOT_LEVEL, base: 0, ..self };
        for _ in ROOT_LEVEL..LAST_LEVEL {
            let entry = table.entry_for(memory, address);
            let Some(next) = entry.table() else { return entry };
            table = next;
        }
        table.entry_for(memory, address)
    }

    /// Itself, if its entries are for pages. Code that follows is then compiled for that one level.
    #[inline(always)]
    pub fn of_pages(self) -> Option<Self> {
        (self.level == LAST_LEVEL).then_some(Self { level: LAST_LEVEL, ..self })
    }

    /// Its valid entries, each read when it is reached. No other may become valid or invalid meanwhile.
    pub fn entries(self, memory: &Memory<impl Machine>) -> impl Iterator<Item = Entry> {
        self.runs(memory).flatten()
    }

    /// The same, run by run. Two loops over these make shorter code than one over all.
    #[inline(always)]
    pub fn runs(
        self,
        memory: &Memory<impl Machine>,
    ) -> impl DoubleEndedIterator<Item = impl DoubleEndedIterator<Item = Entry>> {
        const { assert!(Descriptor::VALID.bits() == 1) };
        (0..ENTRIES / RUN).map(move |run| {
            let valid = memory.machine.lowest_bits(self.start.after(run * RUN_SIZE).0);
            SetBits(valid).map(move |index| self.entry(memory, (run * RUN) | index))
        })
    }
}

impl Entry {
    pub fn descriptor(self) -> Descriptor {
        self.descriptor
    }

    pub fn level(self) -> u8 {
        self.level
    }

    /// The addresses that it translates.
    pub fn range(self) -> Range<u64> {
        // Within a half of the address space, nothing wraps.
        self.address..self.address.wrapping_add(span(self.level))
    }

    /// The table that it links, if it does.
    #[inline(always)]
    pub fn table(self) -> Option<Table> {
        let frame = Frame::holding(self.descriptor.target());
        self.descriptor.is_link(self.level).then(|| Table::new(frame, self.level + 1, self.address))
    }

    pub fn is_leaf(self) -> bool {
        self.descriptor.is_leaf(self.level)
    }

    pub fn is_block(self) -> bool {
        self.is_leaf() && self.level < LAST_LEVEL
    }

    /// Whether a TLB can hold this leaf.
    pub fn is_open(self) -> bool {
        self.is_leaf() && self.descriptor.contains(Descriptor::ACCESSED)
    }

    /// The frame that this leaf gives an address.
    pub fn frame_for(self, address: u64) -> Frame {
        Frame::holding(self.descriptor.translate(self.level, address))
    }

    /// Where an access by a sensitive process goes, if its entry is open for that.
    #[inline(always)]
    pub fn place_for(self, address: u64, access: Access) -> Option<Phys> {
        let is_usable = self.is_open() && self.descriptor.allows(access);
        is_usable.then(|| Phys(self.descriptor.translate(self.level, address)))
    }

    /// The table that it lies in.
    pub fn table_of_slot(self) -> Table {
        let base = self.address & !(span(self.level) * ENTRIES - 1);
        Table::new(Frame::holding(self.slot.0), self.level, base)
    }

    /// This entry, and those after it in its table.
    pub fn and_following(self, memory: &Memory<impl Machine>) -> impl Iterator<Item = Self> {
        let table = self.table_of_slot();
        (self.slot.0 % PAGE_SIZE / 8..ENTRIES).map(move |index| table.entry(memory, index))
    }

    /// Stores a descriptor that has been checked.
    #[inline(always)]
    pub fn store(self, memory: &Memory<impl Machine>, descriptor: Descriptor) -> Self {
        memory.write(self.slot, descriptor.bits());
        Self { descriptor, ..self }
    }

    /// Stores a word that is not aligned, as only a Guardian without its guard would.
    pub fn store_across(self, memory: &Memory<impl Machine>, offset: u64, word: Descriptor) {
        assert!(!Guard::AlignedSlot.is_on());
        memory.write_bytes(self.slot.after(offset), word.bits().as_bytes());
    }
}

impl<M: Machine> Memory<M> {
    /// The table in a frame, which must be one of the tree whose lock is held.
    #[inline(always)]
    pub fn table_of(&self, owner: Owner, frame: Frame) -> Result<Table> {
        match self.usage(frame) {
            Use::Table { owner: found, level, base } if found == owner => {
                Ok(Table::new(frame, level, base))
            }
            Use::Root { owner: found, .. } if found == owner => {
                Ok(Table::new(frame, ROOT_LEVEL, 0))
            }
            _ if !Guard::EntryInTable.is_on() => Ok(Table::new(frame, LAST_LEVEL, 0)),
            // It has changed hands while this core waited for that lock.
            _ => Err(Status::Again.into()),
        }
    }

    /// Whether a table's record puts it at that very place in this tree.
    pub fn is_table_of(&self, owner: Owner, table: Table) -> bool {
        self.usage(table.frame()) == Use::Table { owner, level: table.level, base: table.base }
    }

    /// How far a tree has been checked, if its root is one. The lock of that tree is held.
    #[inline(always)]
    pub fn frontier(&self, owner: Owner, root: Frame) -> Option<u64> {
        match self.usage(root) {
            Use::Root { owner: found, frontier } if found == owner => Some(frontier),
            _ => None,
        }
    }

    pub fn set_frontier(&self, owner: Owner, root: Table, frontier: u64) {
        let mut held = self.hold(root.frame());
        held.set(Use::Root { owner, frontier }, held.maps());
    }
}
