// SPDX-License-Identifier: BSD-3-Clause
//! Holds the Guardian to the heap that it was given.
//!
//! While it runs, an allocation beyond the budget fails as it would in the firmware. If the policy
//! was not ready for that, the process aborts.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    /// The bytes that are left, while the Guardian runs on this thread.
    static BUDGET: Cell<Option<usize>> = const { Cell::new(None) };
}

struct Metered;

#[global_allocator]
static ALLOCATOR: Metered = Metered;

// SAFETY: every block comes from the system's allocator, and goes back to it.
unsafe impl GlobalAlloc for Metered {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if let Some(left) = BUDGET.get().filter(|_| !std::thread::panicking()) {
            let Some(left) = left.checked_sub(layout.size()) else { return std::ptr::null_mut() };
            BUDGET.set(Some(left));
        }
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        add(layout.size());
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(block, layout) }
    }
}

pub fn add(bytes: usize) {
    BUDGET.set(BUDGET.get().map(|left| left + bytes));
}

pub fn left() -> usize {
    BUDGET.get().expect("the Guardian is running")
}

/// Runs the Guardian with a budget, and returns what is left of that too.
pub fn meter<T>(budget: usize, run: impl FnOnce() -> T) -> (T, usize) {
    struct Lift;
    impl Drop for Lift {
        fn drop(&mut self) {
            BUDGET.set(None);
        }
    }
    let _even_after_a_panic = Lift;
    BUDGET.set(Some(budget));
    (run(), left())
}
