// SPDX-License-Identifier: BSD-3-Clause
//! The hardware, as a [`Machine`] that holds the policy to that trait's contract (I8).

use crate::flash::Nor;
use crate::kernel::linear;
use crate::mmu::{self, Access, Tlb};
use crate::{PAGE, RAM, Ram, heap, secret};
use blindfold_abi::Page;
use blindfold_core::{Flush, Frame, Machine, Phys, ROOM, Reg};
use std::cell::Cell;
use std::ops::{Index, IndexMut, Range};

/// How many cores there are.
pub const CORES: usize = 4;
/// A frame of RAM that holds the firmware and its secrets, as on a board with no secure memory.
pub const FIRMWARE: u64 = RAM;
/// The frames that devices can read and write.
pub const DMA_WINDOW: Range<u64> = RAM + PAGE..RAM + 3 * PAGE;
/// A page of registers that the kernel may map.
pub const LISTED_DEVICE: u64 = 0x0900_0000;
/// One that it may not.
pub const UNLISTED_DEVICE: u64 = 0x0902_0000;

/// More reads than this in one entry count as a hang.
const MAX_READS: u64 = 20_000_000;

pub(crate) struct Core {
    registers: [u64; 64],
    pub tlb: Tlb,
}

impl Index<Reg> for Core {
    type Output = u64;
    fn index(&self, register: Reg) -> &u64 {
        &self.registers[register as usize]
    }
}

impl IndexMut<Reg> for Core {
    fn index_mut(&mut self, register: Reg) -> &mut u64 {
        &mut self.registers[register as usize]
    }
}

/// Cores, TLBs, caches and RAM.
pub struct Board {
    /// Memory and its caches.
    pub ram: Ram,
    /// The counters' flash, which has no slots unless the machine was given one.
    pub flash: Nor,
    pub(crate) cores: [Core; CORES],
    /// The core that is in the Guardian.
    pub(crate) current: usize,
    pub(crate) reads: Cell<u64>,
    /// A byte that another core inverts, only for as long as the Guardian's next copy of it takes.
    pub race: Cell<Option<u64>>,
    pub(crate) heap_size: usize,
    /// What the Guardian cannot have of the heap in this entry, although it does not use it.
    pub(crate) heap_withheld: usize,
}

impl Board {
    pub(crate) fn new(frames: usize) -> Self {
        let mut ram = Ram::new(frames);
        ram.write(FIRMWARE, secret(0));
        let cores = std::array::from_fn(|_| Core { registers: [0; 64], tlb: Tlb::default() });
        let (reads, race, flash) = Default::default();
        Self { ram, flash, cores, current: 0, reads, race, heap_size: 0, heap_withheld: 0 }
    }

    /// One core's system register.
    pub fn register(&self, core: usize, register: Reg) -> u64 {
        self.cores[core][register]
    }

    /// Gives a register another value on every core, as if the hardware had been made so.
    pub fn wire(&mut self, register: Reg, value: u64) {
        self.cores.iter_mut().for_each(|core| core[register] = value);
    }

    /// Where an access goes, or its fault status code. This fills the core's TLB.
    pub(crate) fn translate(
        &mut self,
        core: usize,
        address: u64,
        access: Access,
        from_user: bool,
    ) -> Result<u64, u64> {
        const PERMISSION_FAULT: u64 = 12;
        let core = &mut self.cores[core];
        let bases = [core[Reg::Ttbr0El1], core[Reg::Ttbr1El1]];
        let leaf = core.tlb.translate(&self.ram, bases, address)?;
        if !leaf.allows(access, from_user) {
            return Err(PERMISSION_FAULT + u64::from(leaf.level));
        }
        Ok(leaf.output(address))
    }

    /// Where the kernel's tables put one of its addresses, whatever the permissions.
    pub(crate) fn kernel_address(&self, address: u64) -> Option<u64> {
        let leaf = mmu::walk(&self.ram, self.cores[0][Reg::Ttbr1El1], address)?;
        Some(leaf.output(address)).filter(|&at| address >= mmu::KERNEL_HALF && self.ram.holds(at))
    }

    /// The same for a buffer, which may also be a frame that the kernel took out of its own linear
    /// map. The entry of one that the Guardian has hidden is its bare address.
    pub(crate) fn buffer_address(&self, address: u64) -> Option<u64> {
        let at = address.wrapping_sub(linear(0));
        let root = mmu::Descriptor::root(self.cores[0][Reg::Ttbr1El1], address);
        let entry = || (0..3).fold(root, |link, _| link.next(&self.ram, address)).bits;
        let is_unmapped = || self.ram.holds(at) && entry() != crate::page_of(at);
        self.kernel_address(address).or_else(|| is_unmapped().then_some(at))
    }

    #[inline]
    fn checked(&self, Phys(at): Phys, length: u64, alignment: u64) -> u64 {
        let allowed = self.is_ram(Phys(at).frame()) && at % PAGE + length <= PAGE;
        assert!(allowed && at.is_multiple_of(alignment), "I8: access of {length} at {at:#x}");
        at
    }
}

impl Machine for Board {
    #[inline]
    fn read(&self, at: Phys) -> u64 {
        self.reads.set(self.reads.get() + 1);
        assert!(self.reads.get() < MAX_READS, "I8: the Guardian hangs");
        self.ram.read(self.checked(at, 8, 8))
    }

    fn write(&mut self, at: Phys, value: u64) {
        self.ram.write(self.checked(at, 8, 8), value);
    }

    fn read_bytes(&self, at: Phys, into: &mut [u8]) {
        into.copy_from_slice(self.ram.bytes(self.checked(at, into.len() as u64, 1), into.len()));
        if let Some(byte) =
            self.race.get().and_then(|it| into.get_mut(it.wrapping_sub(at.0) as usize))
        {
            *byte = !*byte;
            self.race.set(None);
        }
    }

    fn write_bytes(&mut self, at: Phys, from: &[u8]) {
        let at = self.checked(at, from.len() as u64, 1);
        self.ram.bytes_mut(at, from.len()).copy_from_slice(from);
    }

    fn copy(&mut self, to: Phys, from: Phys, length: u64) {
        let buffer = &mut [0; PAGE as usize][..length as usize];
        self.read_bytes(from, buffer);
        self.write_bytes(to, buffer);
    }

    fn zero(&mut self, at: Phys, length: u64) {
        self.ram.bytes_mut(self.checked(at, length, 1), length as usize).fill(0);
    }

    fn compare_exchange(&mut self, at: Phys, old: u32, new: u32) -> u32 {
        let mut found = [0; 4];
        self.read_bytes(Phys(self.checked(at, 4, 4)), &mut found);
        if found == old.to_le_bytes() {
            self.write_bytes(at, &new.to_le_bytes());
        }
        u32::from_le_bytes(found)
    }

    /// Other cores run during a call, so the frame must be hidden by now and not just by its end.
    fn with_page<R>(&mut self, frame: Frame, use_page: impl FnOnce(&mut Page) -> R) -> R {
        let at = self.checked(frame.start(), PAGE, PAGE);
        let cached = self.cores.iter().flat_map(|core| &core.tlb.entries).any(|(_, entry)| {
            entry.base >= mmu::KERNEL_HALF && entry.is_leaf() && entry.output(at) == at
        });
        let mapped = self.kernel_address(linear(at)).is_some();
        assert!(!cached && !mapped, "I4: cryptography on {at:#x}, which the kernel reaches");
        use_page(self.ram.bytes_mut(at, PAGE as usize).try_into().expect("it is a page"))
    }

    fn clean(&mut self, frame: Frame) {
        self.ram.evict(self.checked(frame.start(), PAGE, PAGE));
    }

    fn sync_instructions(&mut self, frame: Frame) {
        self.ram.drop_instructions(self.checked(frame.start(), PAGE, PAGE));
    }

    fn flush(&mut self, what: Flush) {
        match what {
            Flush::All => self.cores.iter_mut().for_each(|core| core.tlb.entries.clear()),
            Flush::Page(at) => self.cores.iter_mut().for_each(|core| core.tlb.flush_leaf(at)),
            Flush::LocalAsid(asid) => self.cores[self.current].tlb.flush_asid(asid),
        }
    }

    fn get(&self, register: Reg) -> u64 {
        self.cores[self.current][register]
    }

    fn set(&mut self, register: Reg, value: u64) {
        assert!(register < Reg::CtrEl0, "I8: a write to {register:?}");
        self.cores[self.current][register] = value;
    }

    #[inline]
    fn is_ram(&self, frame: Frame) -> bool {
        (FIRMWARE / PAGE + 1..RAM / PAGE + self.ram.frames()).contains(&frame.0)
    }

    fn is_listed_device(&self, frame: Frame) -> bool {
        frame.0 == LISTED_DEVICE / PAGE
    }

    fn is_dma_window(&self, frame: Frame) -> bool {
        (DMA_WINDOW.start / PAGE..DMA_WINDOW.end / PAGE).contains(&frame.0)
    }

    fn grow_heap(&mut self, _first: Frame, frames: u64) {
        self.heap_size += (frames * PAGE) as usize;
        heap::add((frames * PAGE) as usize);
    }

    fn has_room(&mut self) -> bool {
        heap::left() >= ROOM
    }

    fn heap_used(&self) -> u64 {
        (self.heap_size - self.heap_withheld - heap::left()) as u64
    }
}
