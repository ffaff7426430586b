// SPDX-License-Identifier: BSD-3-Clause
//! The real [`Machine`].
//!
//! BL31 maps non-secure RAM at its physical addresses. Each access below rests on the trait's
//! contract: the address is aligned RAM that [`Machine::is_ram`] accepted, and not the heap's.

use crate::{heap::*, platform::*};
use blindfold_abi::{PAGE_SIZE, Page};
use blindfold_core::{Flush, Frame, Machine, Phys, Reg};
use core::arch::{asm, global_asm};
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering, fence};

global_asm!(include_str!("memory.S"), options(raw));

unsafe extern "C" {
    fn guardian_move(to: *mut u8, from: *const u8, length: usize);
    fn guardian_fill(at: *mut u8, byte: u8, length: usize);
}

#[global_allocator]
pub static HEAP: Heap = talc::Talc::new(talc::ErrOnOom).lock();

/// The machine that this code runs on: `struct blindfold_layout`, from TF-A's `blindfold.h`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Hardware {
    ram: [[u64; 2]; 4],
    dma_window: [u64; 2],
    /// For [`has_room`]. TF-A leaves it 0.
    room_until: u64,
}

/// Whether a frame lies between two physical addresses.
fn holds([start, end]: [u64; 2], frame: Frame) -> bool {
    (start / PAGE_SIZE..end / PAGE_SIZE).contains(&frame.0)
}

/// Runs barriers and maintenance of caches or TLBs.
macro_rules! maintain {
    ($($instructions:tt)*) => {
        // SAFETY: these change only their operands, and no value that EL3 can read from memory.
        unsafe { asm!($($instructions)*, options(nostack, preserves_flags)) }
    };
}

/// Applies a `dc` operation to each cache line of a frame, and then runs more instructions.
macro_rules! each_line {
    ($frame:ident, $operation:literal, $($then:literal),*) => {
        maintain!(".rept {lines}", $operation, "add {0}, {0}, {line}", ".endr", $($then,)*
            inout(reg) $frame.start().0 => _, lines = const PAGE_SIZE / CACHE_LINE, line = const CACHE_LINE)
    };
}

macro_rules! read_register {
    ($name:literal) => {{
        let value: u64;
        // SAFETY: EL3 may read the register, and that has no effect.
        unsafe { asm!(concat!("mrs {}, ", $name), out(reg) value, options(nomem, nostack)) };
        value
    }};
}

/// Implements `get` and `set`. A register's line may name an instruction to follow its writes.
macro_rules! system_registers {
    ($($writable:ident = $name:literal $(then $after:literal)?,)*
     @read_only $($fixed:ident = $fixed_name:literal,)*) => {
        #[inline(always)]
        fn get(&self, register: Reg) -> u64 {
            match register {
                $(Reg::$writable => read_register!($name),)*
                $(Reg::$fixed => read_register!($fixed_name),)*
            }
        }

        #[inline(always)]
        fn set(&mut self, register: Reg, value: u64) {
            match register {
                // SAFETY: code at EL3 depends on none of these, as it runs on SP_EL3.
                $(Reg::$writable => unsafe {
                    asm!(concat!("msr ", $name, ", {}"), $($after,)? in(reg) value,
                        options(nostack, preserves_flags))
                },)*
                $(Reg::$fixed)|* => panic!("write to a read-only register"),
            }
        }
    };
}

fn pointer<T>(at: Phys) -> *mut T {
    core::ptr::with_exposed_provenance_mut(at.0 as usize)
}

impl Machine for Hardware {
    fn read(&self, at: Phys) -> u64 {
        // SAFETY: an aligned word of RAM, accessed atomically.
        unsafe { AtomicU64::from_ptr(pointer(at)) }.load(Ordering::Relaxed)
    }

    fn write(&mut self, at: Phys, value: u64) {
        // SAFETY: an aligned word of RAM, accessed atomically.
        unsafe { AtomicU64::from_ptr(pointer(at)) }.store(value, Ordering::Release);
    }

    fn read_bytes(&self, at: Phys, into: &mut [u8]) {
        // SAFETY: assembly reads the RAM, so a race can only change which bytes arrive.
        unsafe { guardian_move(into.as_mut_ptr(), pointer(at), into.len()) }
    }

    fn write_bytes(&mut self, at: Phys, from: &[u8]) {
        // SAFETY: assembly writes the RAM, to which no reference exists.
        unsafe { guardian_move(pointer(at), from.as_ptr(), from.len()) }
    }

    fn copy(&mut self, to: Phys, from: Phys, length: u64) {
        // SAFETY: assembly accesses the RAM, to which no reference exists.
        unsafe { guardian_move(pointer(to), pointer(from), length as usize) }
    }

    fn zero(&mut self, at: Phys, length: u64) {
        // SAFETY: assembly writes the RAM, to which no reference exists.
        unsafe { guardian_fill(pointer(at), 0, length as usize) }
    }

    fn compare_exchange(&mut self, at: Phys, old: u32, new: u32) -> u32 {
        // SAFETY: an aligned word of RAM, accessed atomically.
        let word = unsafe { AtomicU32::from_ptr(pointer(at)) };
        fence(Ordering::SeqCst);
        let result = word.compare_exchange(old, new, Ordering::Relaxed, Ordering::Relaxed);
        fence(Ordering::SeqCst);
        result.unwrap_or_else(|found| found)
    }

    fn with_page<R>(&mut self, frame: Frame, use_page: impl FnOnce(&mut Page) -> R) -> R {
        // SAFETY: nobody else can reach the frame, and `self` stays borrowed while it is lent.
        use_page(unsafe { &mut *pointer(frame.start()) })
    }

    fn clean(&mut self, frame: Frame) {
        each_line!(frame, "dc civac, {0}", "dsb sy");
    }

    fn sync_instructions(&mut self, frame: Frame) {
        // All of it, because an instruction cache may be indexed by the process's addresses.
        each_line!(frame, "dc cvau, {0}", "dsb ish", "ic ialluis", "dsb ish");
    }

    // No `isb`: EL3 does not use these translations, and its return synchronises.
    #[inline(always)]
    fn flush(&mut self, what: Flush) {
        const PAGE_NUMBER: u64 = (1 << 44) - 1;
        maintain!("dsb ishst");
        match what {
            Flush::All => maintain!("tlbi vmalle1is", "dsb ish"),
            Flush::Page(at) => {
                maintain!("tlbi vaale1is, {}", "dsb ish", in(reg) (at / PAGE_SIZE) & PAGE_NUMBER)
            }
            Flush::LocalAsid(asid) => maintain!("tlbi aside1, {}", "dsb nsh", in(reg) asid << 48),
        }
    }

    system_registers! {
        EsrEl3 = "esr_el3", ElrEl3 = "elr_el3", SpsrEl3 = "spsr_el3",
        EsrEl2 = "esr_el2", ElrEl2 = "elr_el2", SpsrEl2 = "spsr_el2",
        HcrEl2 = "hcr_el2", VbarEl2 = "vbar_el2", SctlrEl2 = "sctlr_el2",
        EsrEl1 = "esr_el1", ElrEl1 = "elr_el1", SpsrEl1 = "spsr_el1",
        FarEl1 = "far_el1", VbarEl1 = "vbar_el1", MdscrEl1 = "mdscr_el1",
        TcrEl1 = "tcr_el1", SctlrEl1 = "sctlr_el1", MairEl1 = "mair_el1",
        Ttbr0El1 = "ttbr0_el1" then "isb", Ttbr1El1 = "ttbr1_el1" then "isb",
        CsselrEl1 = "csselr_el1" then "isb",
        SpEl0 = "sp_el0", TpidrEl0 = "tpidr_el0", PmcrEl0 = "pmcr_el0",
        @read_only
        CtrEl0 = "ctr_el0", MidrEl1 = "midr_el1", ClidrEl1 = "clidr_el1", CcsidrEl1 = "ccsidr_el1",
        IdAa64isar0El1 = "id_aa64isar0_el1", IdAa64pfr0El1 = "id_aa64pfr0_el1",
        IdAa64mmfr0El1 = "id_aa64mmfr0_el1",
        CntpctEl0 = "cntpct_el0", CntfrqEl0 = "cntfrq_el0", // extension
    }

    fn is_ram(&self, frame: Frame) -> bool {
        self.ram.iter().any(|&bank| holds(bank, frame))
    }

    fn is_listed_device(&self, frame: Frame) -> bool {
        DEVICES.iter().any(|at| holds([at.start, at.end], frame))
    }

    fn is_dma_window(&self, frame: Frame) -> bool {
        holds(self.dma_window, frame)
    }

    fn grow_heap(&mut self, first: Frame, frames: u64) {
        let span = pointer::<u8>(first.start())..pointer(Frame(first.0 + frames).start());
        // SAFETY: the policy gives whole frames that nothing else will use again.
        unsafe { HEAP.lock().claim(span.into()) }.expect("a frame is large enough");
    }

    fn has_room(&mut self) -> bool {
        has_room(&HEAP, &mut self.room_until)
    }

    fn heap_used(&self) -> u64 {
        HEAP.lock().get_counters().allocated_bytes as u64
    }
}
