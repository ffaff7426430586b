// SPDX-License-Identifier: BSD-3-Clause
//! Tells the Guardian when a confined program reaches its entry point.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use super::blindfold_started;
use crate::stack::at;

/// The program's entry point, and the address of `AT_ENTRY`'s value.
pub static DETOUR: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];

/// Puts `blindfold_started` in place of `entry` in the auxiliary vector, where the interpreter
/// looks. It undoes that on its way to the program. Returns its address.
///
/// # Safety
/// `stack` is the new stack pointer, and the auxiliary vector above it has this entry point.
pub unsafe fn detour(stack: u64, entry: u64) -> u64 {
    let (mut word, started) = (stack as *mut u64, blindfold_started.as_ptr() as u64);
    // SAFETY: the search ends in the auxiliary vector. No string lies at the entry point, so it
    // does not end among the pointers before that.
    unsafe {
        while [*word, *word.add(1)] != [at::ENTRY, entry] {
            word = word.add(1);
        }
        word = word.add(1);
        *word = started;
    }
    DETOUR[0].store(entry, Relaxed);
    DETOUR[1].store(word as u64, Relaxed);
    started
}
