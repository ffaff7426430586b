// SPDX-License-Identifier: BSD-3-Clause
//! The real machine. `cpu`, `ram`, `allocator` and `flash` each implement one of its traits.

/// The machine that this code runs on: `struct blindfold_layout`, from TF-A's `blindfold.h`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Hardware {
    pub ram: [Span; 4],
    pub dma_window: Span,
}

/// Physical addresses from `start` up to `end`, in whole pages.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Span {
    start: u64,
    end: u64,
}

impl Span {
    pub fn contains(self, address: u64) -> bool {
        (self.start..self.end).contains(&address)
    }
}

/// Runs barriers and maintenance of caches or TLBs.
macro_rules! maintain {
    ($($instructions:tt)*) => {
        // SAFETY: these change only their operands, and no value that EL3 can read from memory.
        unsafe { core::arch::asm!($($instructions)*, options(nostack, preserves_flags)) }
    };
}
pub(crate) use maintain;
