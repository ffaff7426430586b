// SPDX-License-Identifier: BSD-3-Clause
//! Taking over the tables of a kernel that has so far been honest.

use super::Memory;
use super::entry::*;
use super::frames::{HIDDEN, READABLE};
use super::record::{Owner, Table, Use};
use super::tables::{LINEAR_END, check_scope};
use crate::address::{Frame, Phys, USER_END};
use crate::arm::{READ_CTR, smc};
use crate::error::Result;
use crate::machine::{Machine, Reg};
use blindfold_abi::call::*;
use blindfold_abi::{PAGE_SIZE, status::Status};
use core::ops::Range;

/// The immediate of the EL2 stub's `smc`.
pub const FROM_EL2: u32 = 1;

/// What lockdown builds.
#[derive(Clone)]
pub struct Fixed {
    pub el2_stub: Frame,
    /// The root that maps the trampoline and nothing else.
    pub cloak: Frame,
    pub records: Range<Frame>,
}

type Visit<'a, M> = &'a mut dyn FnMut(&mut Memory<M>, Phys, Table, u64, Entry) -> Result;

impl<M: Machine> Memory<M> {
    pub fn lock_down(&mut self, layout: &Lockdown) -> Result<Fixed> {
        let own = Frame::at(layout.memory)?;
        let ram = Frame::at(layout.ram_start)?.0..Frame::at(layout.ram_end)?.0;
        let frames = ram.end.saturating_sub(ram.start);
        let own_frames = FIXED_FRAMES + (frames * RECORD_SIZE).div_ceil(PAGE_SIZE);
        require!(own.run(own_frames).all(|frame| self.machine.is_ram(frame)), Status::BadArgument);
        let records = own + FIXED_FRAMES..own + own_frames;
        own.run(own_frames).for_each(|frame| self.machine.zero(frame.start(), PAGE_SIZE));
        (self.ram, self.records) = (ram, records.start.start());
        self.linear_offset = layout.linear_offset;
        let ttbr1 = Entry { bits: self.machine.get(Reg::Ttbr1El1), level: 0 };
        self.kernel_root = ttbr1.target();

        self.visit_all(&mut Self::find_ram)?;
        self.type_boot_frame(self.kernel_root, Use::Table(Table::root(Owner::Kernel)), READABLE)?;
        self.visit_all(&mut |memory, _, table, index, entry| match entry.table() {
            Some(child) => memory.type_boot_frame(child, Use::Table(table.child(index)), READABLE),
            None => Ok(()),
        })?;
        for frame in own.run(own_frames) {
            let access = if records.contains(&frame) { READABLE } else { HIDDEN };
            self.type_boot_frame(frame, Use::Guardian, access)?;
        }
        self.visit_all(&mut Self::count_boot_leaf)?;

        let (vector, trampoline, cloak) = (own + 1, own + 4, own + 5);
        self.fill_code(own, smc(FROM_EL2), PAGE_SIZE);
        self.fill_code(vector, smc(0), PAGE_SIZE);
        self.fill_code(trampoline, READ_CTR, 12);
        let kernel_code = vector.start().0 | PAGE | READ_ONLY | USER_NO_EXECUTE;
        self.map_fixed([self.kernel_root, own + 2, own + 3], SECURE_VECTOR, kernel_code)?;
        let user_code = PAGE | READ_ONLY | USER | NOT_GLOBAL | KERNEL_NO_EXECUTE;
        self.map_fixed([cloak, own + 6, own + 7], TRAMPOLINE, trampoline.start().0 | user_code)?;
        self.flush_all();
        Ok(Fixed { el2_stub: own, cloak, records })
    }

    fn visit_all(&mut self, visit: Visit<M>) -> Result {
        self.visit(self.kernel_root, Table::root(Owner::Kernel), visit)
    }

    fn visit(&mut self, frame: Frame, table: Table, visit: Visit<M>) -> Result {
        require!(self.machine.is_ram(frame), Status::BadEntry);
        for index in 0..ENTRIES {
            let entry = self.entry(frame, table, index);
            visit(self, frame.word(index), table, index, entry)?;
            if let Some(child) = entry.table() {
                self.visit(child, table.child(index), visit)?;
            }
        }
        Ok(())
    }

    /// The kernel's RAM is what its linear map shows, which it must do page by page.
    fn find_ram(&mut self, slot: Phys, table: Table, index: u64, entry: Entry) -> Result {
        if entry.is_leaf() && table.address(index) < LINEAR_END {
            let frame = self.linear_frame(table.address(index));
            require!(entry.frames().eq([frame]), Status::BadEntry);
            check_scope(Owner::Kernel, entry)?;
            if self.ram.contains(&frame.0) && self.machine.is_ram(frame) {
                self.set_record(frame, Use::FREE, 0);
            } else {
                self.machine.write(slot, 0);
            }
        }
        Ok(())
    }

    fn type_boot_frame(&mut self, frame: Frame, usage: Use, access: u64) -> Result {
        require!(self.record(frame).usage.is_normal(), Status::ProtectedFrame);
        require!(!self.machine.is_dma_window(frame), Status::FrameInUse);
        self.set_record(frame, usage, 0);
        self.set_linear(frame, access);
        match usage {
            Use::Guardian => self.counters[Counter::GuardianBytes] += PAGE_SIZE,
            _ => self.counters[Counter::Tables] += 1,
        }
        Ok(())
    }

    /// Some tables lie in the kernel's image, and stay readable there. Other mappings that the
    /// kernel could not make from now on are revoked.
    fn count_boot_leaf(&mut self, slot: Phys, table: Table, index: u64, entry: Entry) -> Result {
        if !entry.is_leaf() || table.address(index) < LINEAR_END {
            return Ok(());
        }
        check_scope(Owner::Kernel, entry)?;
        if entry.frames().all(|frame| self.check_mappable(frame).is_ok()) {
            self.count(entry, false);
        } else if entry.frames().count() == 1 && self.is_table(entry.target()) {
            self.machine.write(slot, entry.bits & !LINUX_WRITE | READ_ONLY);
            self.count(entry, false);
        } else {
            self.machine.write(slot, 0);
        }
        Ok(())
    }

    fn is_table(&self, frame: Frame) -> bool {
        matches!(self.record(frame).usage, Use::Table(_))
    }

    fn fill_code(&mut self, frame: Frame, instruction: u32, length: u64) {
        for offset in (0..length).step_by(4) {
            self.machine.write_bytes(frame.start() + offset, &instruction.to_le_bytes());
        }
        self.machine.clean(frame);
        self.machine.sync_instructions(frame);
    }

    /// Maps one page through tables whose entries for it must be empty.
    fn map_fixed(&mut self, tables: [Frame; 3], address: u64, leaf: u64) -> Result {
        let links = [1, 2].map(|next| tables[next].start().0 | VALID | NOT_BLOCK);
        for (level, bits) in (ROOT_LEVEL..).zip([links[0], links[1], leaf]) {
            let index = address % USER_END / span(level) % ENTRIES;
            let slot = tables[usize::from(level - ROOT_LEVEL)].word(index);
            require!(self.machine.read(slot) == 0, Status::BadEntry);
            self.machine.write(slot, bits);
        }
        Ok(())
    }
}
