// SPDX-License-Identifier: BSD-3-Clause
//! Checking and counting what page tables reach.
//!
//! Every change goes in one order: admit the new entry, store it, flush, forget the old one.
//! A sensitive process's leaves are stored closed, with the access flag clear. No TLB holds such
//! an entry, so it is neither checked nor counted until the Guardian opens it.

use crate::prelude::*;

/// The linear map is the lower half of the kernel's addresses.
pub const LINEAR_END: u64 = USER_END / 2;

/// A sensitive process's tables, and what TLBs may hold of them.
pub struct Space {
    pub root: Frame,
    /// How many cores are running it.
    pub running: u32,
    /// A core that last saw another tag under the process's ASID flushes that before running it.
    pub tag: u64,
}

impl<M: Machine> Memory<M> {
    pub fn entry(&self, table: Table, slot: Phys) -> Entry {
        Entry { bits: self.machine.read(slot), slot, level: table.level }
    }

    /// A bit for each run of 16 words in a table, set unless all are zero.
    fn used_runs(&mut self, frame: Frame) -> u32 {
        self.machine.read_bytes(frame.start(), self.runs.as_mut_bytes());
        let is_used = |run: &[u64; 16]| run.iter().fold(0, |all, word| all | word) != 0;
        self.runs.iter().rfold(0, |used, run| used << 1 | u32::from(is_used(run)))
    }

    /// Visits the valid entries of a table in order, up to the first error.
    pub fn each_entry<F>(&mut self, frame: Frame, table: Table, mut visit: F) -> Result
    where
        F: FnMut(&mut Self, Entry) -> Result,
    {
        let mut used = self.used_runs(frame);
        while let run @ ..32 = u64::from(used.trailing_zeros()) {
            used &= used - 1;
            for index in run * 16..run * 16 + 16 {
                let entry = self.entry(table, frame.word(index));
                if entry.has(VALID) {
                    visit(self, entry)?;
                }
            }
        }
        Ok(())
    }

    /// Types a tree that is not linked yet. If that is refused, all of it stays the kernel's.
    pub fn adopt(&mut self, frame: Frame, table: Table) -> Result {
        self.take(frame, Use::Table(table))?;
        self.each_entry(frame, table, |memory, entry| {
            let end = Some(entry.slot);
            memory.admit(table, entry).inspect_err(|_| memory.disown(frame, table, end))
        })
    }

    /// Gives back a tree that no walk can reach any more, of which all was admitted up to `end`.
    pub fn disown(&mut self, frame: Frame, table: Table, end: Option<Phys>) {
        _ = self.each_entry(frame, table, |memory, entry| {
            require!(Some(entry.slot) != end, Status::Nothing);
            memory.forget(table, entry);
            Ok(())
        });
        self.release(frame);
    }

    /// Checks, counts and stores an entry.
    #[inline(always)]
    fn admit(&mut self, table: Table, mut entry: Entry) -> Result {
        if let Some(child) = entry.table() {
            self.adopt(child, table.child(entry))?;
            // A thread would stall on such a page for the kernel to see, though its entry is open.
            entry.bits &= if table.owner.root().is_some() { !LINK_LIMITS } else { !0 }; // extension
        } else if entry.is_leaf() && table.owner.root().is_some() {
            entry.bits &= !ACCESSED;
        } else if entry.is_leaf() {
            check_scope(table.owner, entry)?;
            for frame in entry.frames() {
                self.check_mappable(frame)?;
            }
            self.count(entry, 1, Use::Frozen);
        }
        self.machine.write(entry.slot, entry.bits);
        Ok(())
    }

    /// Undoes `admit`, or the opening of a leaf.
    #[inline(always)]
    fn forget(&mut self, table: Table, entry: Entry) {
        if let Some(child) = entry.table() {
            self.disown(child, table.child(entry), None);
        } else if entry.is_open() || entry.is_leaf() && table.owner.root().is_none() {
            self.count(entry, -1, Use::Frozen);
        }
    }

    pub(super) fn check_mappable(&self, frame: Frame) -> Result {
        match self.record(frame).usage {
            Use::Normal(_) => Ok(()),
            Use::Absent if self.machine.is_listed_device(frame) => Ok(()),
            Use::Absent => Err(Status::BadDevice.into()),
            _ => Err(Status::ProtectedFrame.into()),
        }
    }

    /// Counts a leaf in or out of each frame that it reaches. Clear frames become as `clear` says.
    #[inline(always)]
    pub fn count(&mut self, leaf: Entry, change: i64, clear: fn(u64) -> Use) {
        for frame in leaf.frames() {
            let Record { usage, maps } = self.record(frame);
            let usage = match usage {
                Use::Absent => continue,
                Use::Normal(_) => Use::Normal(self.epoch),
                Use::Frozen(id) | Use::Dirty(id) => clear(id),
                other => other,
            };
            self.set_record(frame, usage, maps.strict_add_signed(change));
        }
    }

    /// `g_set_pt`. A sensitive table comes with its process's `space`.
    pub fn store(&mut self, of: Table, old: Entry, bits: u64, space: Option<&mut Space>) -> Result {
        let (address, new) = (of.address(old), Entry { bits, ..old });
        if of.owner == Owner::KERNEL {
            require!(address < SECURE_VECTOR % USER_END, Status::PinnedEntry);
            if address < LINEAR_END {
                return self.edit_linear(address, new);
            }
        }
        self.admit(of, new)?;
        match space {
            Some(space) if old.is_open() => self.invalidate(space, Flush::Page(address)),
            Some(space) if old.table().is_some() => self.invalidate(space, Flush::All),
            None if old.table().is_some() => self.flush(Flush::All),
            // An ordinary leaf is flushed by the epoch, if its frame is ever taken.
            _ => {}
        }
        self.forget(of, old);
        Ok(())
    }

    /// The frame that belongs at an address of the linear map.
    pub(super) fn linear_frame(&self, address: u64) -> Frame {
        Phys((address | !(USER_END - 1)).wrapping_sub(self.linear_offset)).frame()
    }

    /// The kernel may change how the linear map shows its own frames, and nothing else there.
    fn edit_linear(&mut self, address: u64, new: Entry) -> Result {
        let frame = self.linear_frame(address);
        require!(new.level == LAST_LEVEL, Status::PinnedEntry);
        require!(self.record(frame).usage.is_normal(), Status::ProtectedFrame);
        if new.has(VALID) {
            require!(new.frames().eq([frame]), Status::PinnedEntry);
            check_scope(Owner::KERNEL, new)?;
        }
        self.machine.write(new.slot, new.bits);
        Ok(())
    }

    /// A process that is not running cannot use a stale translation, so its flush can wait (I3).
    fn invalidate(&mut self, space: &mut Space, what: Flush) {
        if space.running == 0 { space.tag = self.fresh_ids(1) } else { self.flush(what) }
    }

    /// Closes a sensitive process's leaves in a range, except those with a bit of `unless`.
    pub fn close(&mut self, space: &mut Space, range: &Range<u64>, unless: u64) {
        let mut address = range.start;
        while address < range.end {
            let entry = walk(&self.machine, space.root, address);
            if entry.is_open() && entry.bits & unless == 0 {
                self.machine.write(entry.slot, entry.bits & !ACCESSED);
                self.invalidate(space, Flush::Page(address));
                self.count(entry, -1, Use::Frozen);
            }
            address = (address | (span(entry.level) - 1)) + 1;
        }
    }
}

/// No leaf of the kernel's making may be usable while a sensitive process runs.
#[inline(always)]
pub fn check_scope(owner: Owner, leaf: Entry) -> Result {
    let confined = match owner {
        Owner::KERNEL => !leaf.has(USER) && leaf.has(USER_NO_EXECUTE),
        _ => leaf.has(NOT_GLOBAL),
    };
    // A contiguous group in the root could reach over the entries that are pinned there.
    require!(confined && !(leaf.level == ROOT_LEVEL && leaf.has(CONTIGUOUS)), Status::BadEntry);
    Ok(())
}
