// SPDX-License-Identifier: BSD-3-Clause
//! Switching guards off, in a build for tests.

use core::sync::atomic::{AtomicBool, Ordering};

use crate::Guard;

static IS_OFF: [AtomicBool; Guard::ALL.len()] = [const { AtomicBool::new(false) }; _];

impl Guard {
    /// Whether the guard is in force.
    pub fn is_on(self) -> bool {
        !IS_OFF[self as usize].load(Ordering::SeqCst)
    }

    /// Switches the guard off, on every core.
    pub fn remove(self) {
        IS_OFF[self as usize].store(true, Ordering::SeqCst);
    }

    /// Switches every guard on again.
    pub fn restore_all() {
        IS_OFF.iter().for_each(|is_off| is_off.store(false, Ordering::SeqCst));
    }
}
