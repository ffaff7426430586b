// SPDX-License-Identifier: BSD-3-Clause
//! Taking over the memory and the tables of a kernel that has so far been honest.

use core::sync::atomic::Ordering;

use blindfold_abi::call::{FIXED_FRAMES, Lockdown, RECORD_SIZE, SECURE_VECTOR, TRAMPOLINE};
use blindfold_abi::status::Status;
use blindfold_abi::{LEVELS, PAGE_SIZE};
use zerocopy::{FromZeros, IntoBytes};

use super::record::FRAME_LIMIT;
use super::tokens::READABLE;
use super::{Entry, Frame, LINEAR_END, Memory, Owner, Table, Use};
use crate::arch::{Descriptor, Features, LAST_LEVEL, ROOT_LEVEL, Reg, TTBR_ROOT};
use crate::arch::{USER_END, rest_of_page};
use crate::platform::{Machine, Result, require};

/// `mrs xzr, ctr_el0`
const READ_CTR: u32 = 0xd53b_003f;
/// `smc #1`, for the stub.
const STUB_CALL: u32 = 0xd400_0023;
/// `smc #2`, for the secure vector. TF-A answers some `smc #0` by itself, going by `x0`.
const VECTOR_CALL: u32 = 0xd400_0043;
const INSTRUCTIONS_IN_PAGE: usize = PAGE_SIZE as usize / size_of::<u32>();

// The fixed frames, by index. The tables below the kernel's root follow the secure vector, and
// those below the cloak table follow that.
const STUB: u64 = 0;
const VECTOR: u64 = 1;
const TRAMPOLINE_PAGE: u64 = VECTOR + LEVELS;
const CLOAK: u64 = TRAMPOLINE_PAGE + 1;
const _: () = assert!(CLOAK + LEVELS == FIXED_FRAMES);

/// What lockdown fixes for good.
pub struct Layout {
    pub linear_offset: u64,
    pub kernel_root: Table,
    /// The first of the fixed frames.
    own: Frame,
}

impl Layout {
    fn fixed(&self, index: u64) -> Frame {
        Frame::holding(self.own.address() + index * PAGE_SIZE)
    }
}

/// Whether a leaf is one that the kernel could make after lockdown, wherever it leads.
fn is_plain_leaf(leaf: Entry) -> bool {
    let descriptor = leaf.descriptor();
    descriptor.is_for_kernel_only()
        && !descriptor.contains(Descriptor::CONTIGUOUS)
        && leaf.level() != ROOT_LEVEL
}

impl<M: Machine> Memory<M> {
    /// Reads the kernel's description of the machine, from a physical address.
    pub fn read_lockdown(&self, address: u64) -> Result<Lockdown> {
        let mut request = Lockdown::new_zeroed();
        let is_in_one_frame = rest_of_page(address) >= size_of::<Lockdown>() as u64;
        let is_ram = self.machine.is_ram(Frame::holding(address).address());
        require(is_ram && is_in_one_frame, Status::BadArgument)?;
        self.machine.read_bytes(address, request.as_mut_bytes());
        Ok(request)
    }

    /// Gives each frame a record, makes the kernel's tables read-only, and builds the Guardian's
    /// three pages of code. It is called once.
    pub fn lock_down(&self, request: &Lockdown, features: Features) -> Result {
        self.features.store(features.bits(), Ordering::Relaxed);
        let (own, first_frame) = (Frame::at(request.memory)?, Frame::at(request.ram_start)?);
        let end = Frame::at(request.ram_end)?.number();
        require(end <= FRAME_LIMIT, Status::BadArgument)?;
        let frames = end.saturating_sub(first_frame.number());
        let own_frames = own.run(FIXED_FRAMES + (frames * RECORD_SIZE).div_ceil(PAGE_SIZE));
        let is_ram = |frame: Frame| self.machine.is_ram(frame.address());
        require(own_frames.clone().all(is_ram), Status::BadArgument)?;
        own_frames.clone().for_each(|frame| self.machine.zero(frame.address(), PAGE_SIZE));

        let root = Frame::holding(self.machine.get(Reg::Ttbr1El1) & TTBR_ROOT);
        self.records.place(first_frame, frames, own.address() + FIXED_FRAMES * PAGE_SIZE);
        let layout = self.layout.call_once(|| Layout {
            linear_offset: request.linear_offset,
            kernel_root: Table::new(root, ROOT_LEVEL, 0),
            own,
        });
        let root = layout.kernel_root;
        self.visit(root, &|entry| self.find_ram(entry))?;
        self.take_root(root.frame(), Owner::Kernel)?;
        self.set_frontier(Owner::Kernel, root, USER_END);
        self.visit(root, &|entry| self.take_boot_table(entry))?;
        for frame in own_frames {
            self.keep(&self.hide(frame)?);
            if self.records.lie_in(frame) {
                self.set_linear(frame, READABLE);
            }
        }
        self.visit(root, &|entry| self.count_boot_leaf(entry))?;

        self.fill_code(layout.fixed(STUB), &[STUB_CALL; INSTRUCTIONS_IN_PAGE]);
        self.fill_code(layout.fixed(VECTOR), &[VECTOR_CALL; INSTRUCTIONS_IN_PAGE]);
        self.fill_code(layout.fixed(TRAMPOLINE_PAGE), &[READ_CTR; 3]);
        let vector = Descriptor::PAGE | Descriptor::USER_NO_EXECUTE;
        self.map_code(root, VECTOR + 1, SECURE_VECTOR, vector.at(layout.fixed(VECTOR).address()))?;
        if request.trapped_return == 0 {
            return Ok(());
        }
        let cloak = Table::new(layout.fixed(CLOAK), ROOT_LEVEL, 0);
        let trampoline = Descriptor::USER_PAGE.at(layout.fixed(TRAMPOLINE_PAGE).address());
        self.map_code(cloak, CLOAK + 1, TRAMPOLINE, trampoline)
    }

    /// The root that maps nothing but the trampoline, and that only for the trapped return.
    pub fn cloak(&self) -> Frame {
        self.layout().fixed(CLOAK)
    }

    /// The vectors for EL2, and where a core wakes.
    pub fn stub(&self) -> Frame {
        self.layout().fixed(STUB)
    }

    /// Visits each valid entry of a tree, before those of the table that it links.
    fn visit(&self, table: Table, act: &dyn Fn(Entry) -> Result) -> Result {
        require(self.machine.is_ram(table.frame().address()), Status::BadEntry)?;
        for entry in table.entries(self) {
            act(entry)?;
            if let Some(child) = entry.table() {
                self.visit(child, act)?;
            }
        }
        Ok(())
    }

    /// The kernel's RAM is what its linear map shows, which it must do page by page.
    fn find_ram(&self, entry: Entry) -> Result {
        if entry.is_leaf() && entry.range().start < LINEAR_END {
            let (frame, descriptor) = (self.linear_frame(entry.range().start), entry.descriptor());
            let is_its_page = entry.level() == LAST_LEVEL && descriptor.target() == frame.address();
            require(is_its_page && is_plain_leaf(entry), Status::BadEntry)?;
            if self.records.of(frame).is_some() && self.machine.is_ram(frame.address()) {
                self.hold(frame).set(Use::FREE, 0);
            } else {
                entry.store(self, Descriptor::empty());
            }
        }
        Ok(())
    }

    fn take_boot_table(&self, entry: Entry) -> Result {
        if let Some(table) = entry.table() {
            self.take_table(table.frame(), Owner::Kernel, entry.level() + 1, entry.range().start)?;
        }
        Ok(())
    }

    /// Some tables lie in the kernel's image, and stay readable there, as do some devices. Other
    /// mappings that the kernel could not make from now on are revoked.
    fn count_boot_leaf(&self, entry: Entry) -> Result {
        if !entry.is_leaf() || entry.range().start < LINEAR_END {
            return Ok(());
        }
        require(is_plain_leaf(entry), Status::BadEntry)?;
        let (descriptor, level) = (entry.descriptor(), entry.level());
        let first = Frame::holding(descriptor.target());
        let read_only = (descriptor - Descriptor::LINUX_WRITE) | Descriptor::READ_ONLY;
        if level == LAST_LEVEL && self.usage(first).owner().is_some() {
            entry.store(self, read_only);
            let mut held = self.hold(first);
            held.set_maps(held.maps() + 1);
        } else if self.count_all_in(descriptor, level).is_err() {
            let is_readable = self.count_all_in(read_only, level).is_ok();
            entry.store(self, if is_readable { read_only } else { Descriptor::empty() });
        }
        Ok(())
    }

    fn fill_code(&self, frame: Frame, code: &[u32]) {
        self.machine.write_bytes(frame.address(), code.as_bytes());
        self.machine.clean(frame.address());
        self.sync_instructions(frame);
    }

    /// Maps a page of code through fixed frames, from this index on. The root's entry for it must
    /// be empty.
    fn map_code(&self, root: Table, first_table: u64, address: u64, page: Descriptor) -> Result {
        let mut entry = root.entry_for(self, address);
        require(entry.descriptor().is_empty(), Status::BadEntry)?;
        for index in first_table..first_table + u64::from(LAST_LEVEL - ROOT_LEVEL) {
            let link = entry.store(self, Descriptor::LINK.at(self.layout().fixed(index).address()));
            entry = link.table().expect("it is a link").entry_for(self, address);
        }
        entry.store(self, page | Descriptor::READ_ONLY);
        Ok(())
    }
}
