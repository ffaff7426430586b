// SPDX-License-Identifier: BSD-3-Clause
//! All that the policy needs from the hardware.

use crate::prelude::*;

/// The most cores that a machine can have.
pub const MAX_CORES: usize = 8;

/// What [`Machine::has_room`] promises, in bytes. No allocation is smaller than 32.
pub const ROOM: usize = 16 << 10;

/// The registers that are saved on entry to the Guardian, and loaded on exit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, align(16))]
pub struct Registers {
    /// `x0` to `x30`.
    pub x: [u64; 31],
    /// `FPSR`
    pub fpsr: u32,
    /// `FPCR`
    pub fpcr: u32,
    /// `q0` to `q31`.
    pub q: [u128; 32],
}

/// System registers, under their architectural names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
#[rustfmt::skip]
pub enum Reg {
    EsrEl3, ElrEl3, SpsrEl3,
    EsrEl2, ElrEl2, SpsrEl2, HcrEl2, VbarEl2, SctlrEl2,
    EsrEl1, ElrEl1, SpsrEl1, FarEl1, VbarEl1,
    Ttbr0El1, Ttbr1El1, TcrEl1, SctlrEl1, MairEl1, MdscrEl1, CsselrEl1,
    SpEl0, TpidrEl0, PmcrEl0,
    // These can only be read.
    CtrEl0, MidrEl1, ClidrEl1, CcsidrEl1, IdAa64isar0El1, IdAa64pfr0El1, IdAa64mmfr0El1,
    CntpctEl0, CntfrqEl0, // extension
}

/// Which EL1&0 translations to forget.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flush {
    /// All of them, walk caches included, on every core.
    All,
    /// The leaf entry for one virtual address under any ASID, on every core.
    Page(u64),
    /// All of one ASID, walk caches included, on this core.
    LocalAsid(u64),
}

/// Memory, caches and the calling core's registers.
///
/// The policy passes only addresses of RAM that [`Machine::is_ram`] accepted, aligned for the
/// access, and no range crosses a frame. Others may be changing that memory at the same time.
pub trait Machine: crate::Flash {
    /// Reads a word, in one access.
    fn read(&self, at: Phys) -> u64;
    /// Writes a word, in one access, after all earlier writes as other cores see them.
    fn write(&mut self, at: Phys, value: u64);
    /// Copies bytes out of RAM. An aligned 4 or 8 bytes are read in one access.
    fn read_bytes(&self, at: Phys, into: &mut [u8]);
    /// Copies bytes into RAM. An aligned 4 or 8 bytes are written in one access.
    fn write_bytes(&mut self, at: Phys, from: &[u8]);
    /// Copies within RAM. Ranges that overlap get any of their bytes. An aligned 4 or 8 bytes move in one access.
    fn copy(&mut self, to: Phys, from: Phys, length: u64);
    /// Writes zeros.
    fn zero(&mut self, at: Phys, length: u64);
    /// Atomically replaces a 32-bit word if it is `old`, as a full barrier. Returns what it was.
    fn compare_exchange(&mut self, at: Phys, old: u32, new: u32) -> u32;
    /// Lends the contents of a frame that nobody else can reach.
    fn with_page<R>(&mut self, frame: Frame, use_page: impl FnOnce(&mut Page) -> R) -> R;

    /// Cleans and invalidates a frame in all data caches, to the point of coherency.
    fn clean(&mut self, frame: Frame);
    /// Makes every core fetch a frame's present contents as instructions.
    fn sync_instructions(&mut self, frame: Frame);
    /// Completes earlier writes, invalidates, and waits until that is done.
    fn flush(&mut self, what: Flush);

    /// Reads a system register.
    fn get(&self, register: Reg) -> u64;
    /// Writes a system register. Writes of `TTBR0_EL1`, `TTBR1_EL1` and `CSSELR_EL1` take effect
    /// at once; the rest by the time the Guardian returns.
    fn set(&mut self, register: Reg, value: u64);

    /// Whether the Guardian can reach this frame as non-secure RAM that is not the firmware's.
    fn is_ram(&self, frame: Frame) -> bool;
    /// Whether this is a page of device registers that the kernel may map.
    fn is_listed_device(&self, frame: Frame) -> bool;
    /// Whether devices are allowed to reach this frame.
    fn is_dma_window(&self, frame: Frame) -> bool;

    /// Adds contiguous frames to the heap, for good.
    fn grow_heap(&mut self, first: Frame, frames: u64);
    /// Whether the next [`ROOM`] bytes of allocations are certain to succeed.
    fn has_room(&mut self) -> bool;
    /// Bytes of the heap that are in use.
    fn heap_used(&self) -> u64;
}
