// SPDX-License-Identifier: BSD-3-Clause
//! Checking and counting what page tables reach.
//!
//! Every change goes in one order: admit the new entry, store it, flush, forget the old one.
//! A sensitive process's leaves are stored closed, with the access flag clear. No TLB holds such
//! an entry, so it is neither checked nor counted until the Guardian opens it.

use super::Memory;
use super::entry::*;
use super::record::{Owner, Record, Table, Use};
use crate::address::{Frame, Phys, USER_END};
use crate::error::Result;
use crate::machine::{Flush, Machine};
use blindfold_abi::{call::SECURE_VECTOR, status::Status};
use core::ops::Range;

/// The linear map is the lower half of the kernel's addresses.
pub const LINEAR_END: u64 = USER_END / 2;

/// What TLBs may hold of a sensitive process.
pub struct Tlb {
    /// How many cores are running it.
    pub running: u32,
    /// A core that last saw another tag under the process's ASID flushes that before running it.
    pub tag: u64,
}

impl Table {
    pub fn root(owner: Owner) -> Self {
        Self { owner, level: ROOT_LEVEL, base: 0 }
    }

    pub fn address(self, index: u64) -> u64 {
        self.base + index * span(self.level)
    }

    pub fn child(self, index: u64) -> Self {
        Self { level: self.level + 1, base: self.address(index), ..self }
    }

    fn is_sensitive(self) -> bool {
        matches!(self.owner, Owner::Sensitive(_))
    }
}

impl<M: Machine> Memory<M> {
    pub fn entry(&self, frame: Frame, table: Table, index: u64) -> Entry {
        Entry { bits: self.machine.read(frame.word(index)), level: table.level }
    }

    /// Types a tree that is not linked yet. If that is refused, all of it stays the kernel's.
    pub fn adopt(&mut self, frame: Frame, table: Table) -> Result {
        self.take(frame, Use::Table(table))?;
        for index in 0..ENTRIES {
            let entry = self.entry(frame, table, index);
            if !entry.has(VALID) {
                continue;
            }
            match self.admit(table, index, entry) {
                Ok(bits) if bits == entry.bits => {}
                Ok(bits) => self.machine.write(frame.word(index), bits),
                Err(refusal) => {
                    self.disown_first(frame, table, index);
                    return Err(refusal);
                }
            }
        }
        Ok(())
    }

    /// Gives back a tree that no walk can reach any more.
    pub fn disown(&mut self, frame: Frame, table: Table) {
        self.disown_first(frame, table, ENTRIES);
    }

    fn disown_first(&mut self, frame: Frame, table: Table, entries: u64) {
        for index in 0..entries {
            let entry = self.entry(frame, table, index);
            if entry.has(VALID) {
                self.forget(table, index, entry);
            }
        }
        self.release(frame);
    }

    /// Checks and counts an entry, and returns what to store for it.
    fn admit(&mut self, table: Table, index: u64, entry: Entry) -> Result<u64> {
        if let Some(child) = entry.table() {
            self.adopt(child, table.child(index))?;
        } else if entry.is_leaf() && table.is_sensitive() {
            return Ok(entry.bits & !ACCESSED);
        } else if entry.is_leaf() {
            check_scope(table.owner, entry)?;
            entry.frames().try_for_each(|frame| self.check_mappable(frame))?;
            self.count(entry, false);
        }
        Ok(entry.bits)
    }

    pub(super) fn check_mappable(&self, frame: Frame) -> Result {
        match self.record(frame).usage {
            Use::Normal { .. } => Ok(()),
            Use::Absent if self.machine.is_listed_device(frame) => Ok(()),
            Use::Absent => Err(Status::BadDevice.into()),
            _ => Err(Status::ProtectedFrame.into()),
        }
    }

    /// Counts a leaf in each frame that it reaches.
    pub fn count(&mut self, leaf: Entry, dirty: bool) {
        for frame in leaf.frames() {
            match self.record(frame) {
                Record { usage: Use::Absent, .. } => {}
                Record { usage: Use::Clear { id, .. }, maps } => {
                    self.set_record(frame, Use::Clear { id, dirty }, maps + 1);
                }
                Record { usage, maps } => self.set_record(frame, usage, maps + 1),
            }
        }
    }

    /// Undoes `admit`, or the opening of a leaf.
    fn forget(&mut self, table: Table, index: u64, entry: Entry) {
        if let Some(child) = entry.table() {
            return self.disown(child, table.child(index));
        }
        if !entry.is_leaf() || table.is_sensitive() && !entry.is_open() {
            return;
        }
        for frame in entry.frames() {
            let Record { usage, maps } = self.record(frame);
            let usage = match usage {
                Use::Absent => continue,
                Use::Normal { .. } => Use::Normal { unmapped_in: self.epoch },
                Use::Clear { id, .. } => Use::Clear { id, dirty: false },
                other => other,
            };
            self.set_record(frame, usage, maps - 1);
        }
    }

    /// `g_set_pt`. A sensitive table comes with its process's `tlb`.
    pub fn set_entry(
        &mut self,
        slot: Phys,
        table: Table,
        new: u64,
        tlb: Option<&mut Tlb>,
    ) -> Result {
        let index = (slot.0 - slot.frame().start().0) / 8;
        let address = table.address(index);
        let old = self.entry(slot.frame(), table, index);
        let new = Entry { bits: new, ..old };
        if table.owner == Owner::Kernel {
            require!(address < SECURE_VECTOR % USER_END, Status::PinnedEntry);
            if address < LINEAR_END {
                return self.edit_linear(slot, address, new);
            }
        }
        let bits = self.admit(table, index, new)?;
        self.machine.write(slot, bits);
        match tlb {
            Some(tlb) if old.is_open() => self.invalidate(tlb, Flush::Page(address)),
            Some(tlb) if old.table().is_some() => self.invalidate(tlb, Flush::All),
            None if old.table().is_some() => self.flush_all(),
            // An ordinary leaf is flushed by the epoch, if its frame is ever taken.
            _ => {}
        }
        self.forget(table, index, old);
        Ok(())
    }

    /// The frame that belongs at an address of the linear map.
    pub(super) fn linear_frame(&self, address: u64) -> Frame {
        Phys((address | !(USER_END - 1)).wrapping_sub(self.linear_offset)).frame()
    }

    /// The kernel may change how the linear map shows its own frames, and nothing else there.
    fn edit_linear(&mut self, slot: Phys, address: u64, new: Entry) -> Result {
        let frame = self.linear_frame(address);
        require!(new.level == LAST_LEVEL, Status::PinnedEntry);
        require!(self.record(frame).usage.is_normal(), Status::ProtectedFrame);
        if new.has(VALID) {
            require!(new.frames().eq([frame]), Status::PinnedEntry);
            check_scope(Owner::Kernel, new)?;
        }
        self.machine.write(slot, new.bits);
        Ok(())
    }

    /// A process that is not running cannot use a stale translation, so its flush can wait (I3).
    pub fn invalidate(&mut self, tlb: &mut Tlb, what: Flush) {
        if tlb.running == 0 {
            tlb.tag = self.fresh_ids(1);
        } else {
            self.machine.flush(what);
        }
    }

    /// Closes a sensitive process's leaves in a range, or only those that can write.
    pub fn close(&mut self, root: Frame, tlb: &mut Tlb, range: &Range<u64>, only_writable: bool) {
        self.close_in(root, Table::root(Owner::Sensitive(root)), tlb, range, only_writable);
    }

    fn close_in(
        &mut self,
        frame: Frame,
        table: Table,
        tlb: &mut Tlb,
        range: &Range<u64>,
        only_writable: bool,
    ) {
        let first = range.start.saturating_sub(table.base) / span(table.level);
        let end = range.end.saturating_sub(table.base).div_ceil(span(table.level));
        for index in first..end.min(ENTRIES) {
            let entry = self.entry(frame, table, index);
            if let Some(child) = entry.table() {
                self.close_in(child, table.child(index), tlb, range, only_writable);
            } else if entry.is_open() && !(only_writable && entry.has(READ_ONLY)) {
                self.machine.write(frame.word(index), entry.bits & !ACCESSED);
                self.invalidate(tlb, Flush::Page(table.address(index)));
                self.forget(table, index, entry);
            }
        }
    }
}

/// No leaf of the kernel's making may be usable while a sensitive process runs.
pub(super) fn check_scope(owner: Owner, leaf: Entry) -> Result {
    let confined = match owner {
        Owner::Kernel => !leaf.has(USER) && leaf.has(USER_NO_EXECUTE),
        _ => leaf.has(NOT_GLOBAL),
    };
    // A contiguous group in the root could reach over the entries that are pinned there.
    require!(confined && !(leaf.level == ROOT_LEVEL && leaf.has(CONTIGUOUS)), Status::BadEntry);
    Ok(())
}
