// SPDX-License-Identifier: BSD-3-Clause
//! The hardware, as four traits. Every core calls them at once.

use core::sync::atomic::AtomicU32;

use blindfold_abi::Page;

use crate::arch::{IdRegisters, PointerKeys, Predicates, Reg};

/// The most cores that a machine can have.
pub const MAX_CORES: usize = 64;

/// What [`Heap::has_room`] promises, in bytes. No allocation is smaller than 16.
pub const ROOM: usize = 8 << 10;

/// How many bytes [`Ram::lowest_bits`] looks at.
pub const RUN_SIZE: u64 = 64 * 8;

/// A whole machine.
pub trait Machine: Cpu + Ram + Heap + Flash {}

impl<M: Cpu + Ram + Heap + Flash> Machine for M {}

/// Which EL1&0 translations to forget.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flush {
    /// All of them, walk caches included, on every core.
    All,
    /// The leaf entry for one virtual address under any ASID, on every core.
    Page(u64),
    /// All of one ASID, walk caches included, on this core.
    LocalAsid(u64),
    /// All of them, walk caches included, on this core.
    Local,
    /// None. Every core only finishes what an earlier broadcast should have waited for.
    Nothing,
}

/// A point in the code that a profiler can see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker {
    /// The core has taken a lock of which the machine has only one.
    WideLockTaken,
    /// It is about to release one.
    WideLockReleased,
    /// It begins a public-key operation.
    PublicKeyBegun,
    /// It has finished one.
    PublicKeyEnded,
}

/// The calling core.
pub trait Cpu {
    /// Reads a system register.
    fn get(&self, register: Reg) -> u64;
    /// Writes a system register. Writes of `TTBR0_EL1`, `TTBR1_EL1`, `CSSELR_EL1`, `PMCR_EL0` and
    /// `DIT` take effect at once; the rest by the time the Guardian returns.
    fn set(&self, register: Reg, value: u64);
    /// Reads the registers that say which features the core has.
    fn id_registers(&self) -> IdRegisters;
    /// Writes the keys for pointer authentication, which the core has.
    fn set_pointer_keys(&self, keys: &PointerKeys);
    /// Writes SVE's predicates, which the core has.
    fn set_predicates(&self, predicates: &Predicates);
    /// Reads them, which may change them.
    fn take_predicates(&self) -> Predicates;
    /// Completes earlier writes, invalidates, and waits until that is done.
    fn flush(&self, what: Flush);

    /// Called in each turn of a loop that waits for another core.
    fn pause(&self);
    /// A word of this core's own, in which a debug build notes the ranks of the locks that it
    /// holds. That build asks for it just before it takes or releases each lock.
    fn held_locks(&self) -> Option<&AtomicU32>;
    /// Shows a profiler where the core is. It has no other effect.
    fn mark(&self, marker: Marker);
}

/// Physical memory and its caches. Only the layer of frames calls these.
///
/// It passes only addresses of RAM that [`Ram::is_ram`] accepted, aligned for the access, and no
/// range crosses a frame. Others may be changing that memory at the same time. A frame is named by
/// the address of its first byte.
pub trait Ram {
    /// Reads a word, in one access.
    fn read(&self, at: u64) -> u64;
    /// Writes a word, in one access, after all earlier accesses as other cores see them.
    fn write(&self, at: u64, value: u64);
    /// Copies bytes out of RAM. An aligned 4 or 8 bytes are read in one access.
    fn read_bytes(&self, at: u64, into: &mut [u8]);
    /// Copies bytes into RAM. An aligned 4 or 8 bytes are written in one access.
    fn write_bytes(&self, at: u64, from: &[u8]);
    /// Copies within RAM. Ranges that overlap get any of their bytes. An aligned 4 or 8 bytes move
    /// in one access.
    fn copy(&self, to: u64, from: u64, length: u64);
    /// Gathers bit 0 of each of 64 words, the first word's lowest. They are aligned to [`RUN_SIZE`].
    fn lowest_bits(&self, at: u64) -> u64;
    /// Writes zeros.
    fn zero(&self, at: u64, length: u64);
    /// Atomically replaces a 32-bit word if it is `old`, as a full barrier. Returns what it was.
    fn compare_exchange(&self, at: u64, old: u32, new: u32) -> u32;
    /// Lends the contents of a frame that nobody else can reach.
    fn with_page<R>(&self, frame: u64, use_page: impl FnOnce(&mut Page) -> R) -> R;

    /// Cleans and invalidates a frame in all data caches, to the point of coherency.
    fn clean(&self, frame: u64);
    /// Makes every core fetch a frame's present contents as instructions.
    fn sync_instructions(&self, frame: u64);

    /// Whether the Guardian can reach this frame as non-secure RAM that is not the firmware's.
    fn is_ram(&self, frame: u64) -> bool;
    /// Whether this is a page of device registers that the kernel may map, to read or to write too.
    fn is_listed_device(&self, frame: u64, is_written: bool) -> bool;
    /// Whether devices are allowed to reach this frame.
    fn is_dma_window(&self, frame: u64) -> bool;
}

/// The heap's name for an arena, which is never 0.
pub type ArenaId = core::num::NonZeroU64;

/// The global allocator, over arenas of donated blocks. Only the layer of frames calls these.
///
/// One core at a time allocates from an arena, grows it or retires it, and none uses its id after
/// that. Any core may free an allocation at any time. Until the kernel first calls, allocations
/// come from the firmware's own memory.
pub trait Heap {
    /// Adds contiguous frames to an arena, or makes one of them. A single frame has room for a
    /// process's cell. Returns the arena's id from now on.
    fn add_block(&self, arena: Option<ArenaId>, first: u64, frames: u64) -> ArenaId;
    /// Sets where this core's allocations come from. With no arena, they fail.
    fn allocate_from(&self, arena: Option<ArenaId>);
    /// What this core last gave to [`Heap::allocate_from`].
    fn own_arena(&self) -> Option<ArenaId>;
    /// Whether this core's next [`ROOM`] bytes of allocations are certain to succeed.
    fn has_room(&self) -> bool;
    /// Ends an arena. Each of its blocks becomes empty once all that it holds has been freed.
    fn retire(&self, arena: ArenaId);
    /// Gives up an empty block of a retired arena: its first frame, and how many it has.
    fn take_empty_block(&self) -> Option<(u64, u64)>;
}

/// What one slot of flash holds.
pub type Slot = [u32; 16];

/// Two banks of flash that only the Guardian can reach. A write or an erase may fail silently. One
/// core at a time calls these.
pub trait Flash {
    /// How many slots each bank has: 0, or at least 512.
    fn slots(&self) -> usize;
    /// Reads a slot.
    fn read_slot(&self, bank: usize, index: usize) -> Slot;
    /// Clears the bits of a slot that are clear in `slot`.
    fn program(&self, bank: usize, index: usize, slot: &Slot);
    /// Sets every bit of a bank.
    fn erase(&self, bank: usize);
}
