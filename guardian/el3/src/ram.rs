// SPDX-License-Identifier: BSD-3-Clause
//! The real [`Ram`].
//!
//! BL31 maps non-secure RAM at its physical addresses. Each access below rests on the trait's
//! contract: the address is aligned RAM that [`Ram::is_ram`] accepted, and not the heap's.

use core::arch::{asm, global_asm};
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering, fence};

use blindfold_abi::{PAGE_SIZE, Page};
use blindfold_core::{RUN_SIZE, Ram};

use crate::hardware::{Hardware, maintain};
use crate::platform::{CACHE_LINE, may_map};

global_asm!(include_str!("memory.S"), options(raw));

unsafe extern "C" {
    fn guardian_move(to: *mut u8, from: *const u8, length: usize);
    fn guardian_fill(at: *mut u8, byte: u8, length: usize);
}

/// Applies a `dc` operation to each cache line of a frame, and then runs more instructions.
macro_rules! each_line {
    ($frame:ident, $operation:literal, $($then:literal),*) => {
        maintain!(".rept {lines}", $operation, "add {0}, {0}, {line}", ".endr", $($then,)*
            inout(reg) $frame => _, lines = const PAGE_SIZE / CACHE_LINE, line = const CACHE_LINE)
    };
}

fn pointer<T>(at: u64) -> *mut T {
    core::ptr::with_exposed_provenance_mut(at as usize)
}

impl Ram for Hardware {
    fn read(&self, at: u64) -> u64 {
        // SAFETY: an aligned word of RAM, accessed atomically.
        unsafe { AtomicU64::from_ptr(pointer(at)) }.load(Ordering::Relaxed)
    }

    fn write(&self, at: u64, value: u64) {
        // SAFETY: an aligned word of RAM, accessed atomically.
        unsafe { AtomicU64::from_ptr(pointer(at)) }.store(value, Ordering::Release);
    }

    fn read_bytes(&self, at: u64, into: &mut [u8]) {
        // SAFETY: assembly reads the RAM, so a race can only change which bytes arrive.
        unsafe { guardian_move(into.as_mut_ptr(), pointer(at), into.len()) }
    }

    fn write_bytes(&self, at: u64, from: &[u8]) {
        // SAFETY: assembly writes the RAM, to which no reference exists.
        unsafe { guardian_move(pointer(at), from.as_ptr(), from.len()) }
    }

    fn copy(&self, to: u64, from: u64, length: u64) {
        // SAFETY: assembly accesses the RAM, to which no reference exists.
        unsafe { guardian_move(pointer(to), pointer(from), length as usize) }
    }

    #[inline(always)]
    fn lowest_bits(&self, at: u64) -> u64 {
        const { assert!(RUN_SIZE == 4 * 2 * 64) };
        const PLACES: u64 = u64::from_le_bytes([1, 2, 4, 8, 16, 32, 64, 128]);
        let bits: u64;
        // SAFETY: assembly reads the RAM, so a race can only change the answer.
        unsafe {
            asm!(
                "movi v20.16b, #1",
                "dup v21.2d, {places}",
                // Each gets the lowest bytes of 16 words, and then those bits in their places.
                ".irp vector, v16, v17, v18, v19",
                "ld4 {{v0.8h-v3.8h}}, [{at}], #64",
                "ld4 {{v4.8h-v7.8h}}, [{at}], #64",
                "uzp1 v0.16b, v0.16b, v4.16b",
                "and v0.16b, v0.16b, v20.16b",
                r"mul \vector\().16b, v0.16b, v21.16b",
                ".endr",
                "addp v16.16b, v16.16b, v17.16b",
                "addp v18.16b, v18.16b, v19.16b",
                "addp v0.16b, v16.16b, v18.16b",
                "addp v0.16b, v0.16b, v0.16b",
                "fmov {at}, d0",
                at = inout(reg) at => bits, places = in(reg) PLACES,
                out("v0") _, out("v1") _, out("v2") _, out("v3") _,
                out("v4") _, out("v5") _, out("v6") _, out("v7") _,
                out("v16") _, out("v17") _, out("v18") _, out("v19") _, out("v20") _, out("v21") _,
                options(nostack, readonly, preserves_flags)
            )
        };
        bits
    }

    fn zero(&self, at: u64, length: u64) {
        // SAFETY: assembly writes the RAM, to which no reference exists.
        unsafe { guardian_fill(pointer(at), 0, length as usize) }
    }

    fn compare_exchange(&self, at: u64, old: u32, new: u32) -> u32 {
        // SAFETY: an aligned word of RAM, accessed atomically.
        let word = unsafe { AtomicU32::from_ptr(pointer(at)) };
        fence(Ordering::SeqCst);
        let result = word.compare_exchange(old, new, Ordering::Relaxed, Ordering::Relaxed);
        fence(Ordering::SeqCst);
        result.unwrap_or_else(|found| found)
    }

    fn with_page<R>(&self, frame: u64, use_page: impl FnOnce(&mut Page) -> R) -> R {
        // SAFETY: nobody else can reach the frame while it is lent.
        use_page(unsafe { &mut *pointer(frame) })
    }

    fn clean(&self, frame: u64) {
        each_line!(frame, "dc civac, {0}", "dsb sy");
    }

    fn sync_instructions(&self, frame: u64) {
        // All of it, because an instruction cache may be indexed by the process's addresses.
        each_line!(frame, "dc cvau, {0}", "dsb ish", "ic ialluis", "dsb ish");
    }

    fn is_ram(&self, frame: u64) -> bool {
        self.ram.iter().any(|bank| bank.contains(frame))
    }

    fn is_listed_device(&self, frame: u64, is_written: bool) -> bool {
        may_map(frame, is_written)
    }

    fn is_dma_window(&self, frame: u64) -> bool {
        self.dma_window.contains(frame)
    }
}
