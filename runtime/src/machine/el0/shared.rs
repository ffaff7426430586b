// SPDX-License-Identifier: BSD-3-Clause
//! Object 0, which every member maps at one address: the lock, the instance and the heap.

use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use core::ptr;

use blindfold_abi::process::MAP_OBJECT;

use super::heap::Heap;
use super::lock::Lock;
use super::pages::Pages;
use crate::instance::Instance;
use crate::linux::{MAP_FIXED_NOREPLACE, MAP_NORESERVE, MAP_SHARED, Result};
use crate::machine::SCRATCH_SIZE;
use crate::object::Placement;

/// Clear of where Linux, Go and the JVM put things, and of the round addresses that programs choose.
const START: u64 = 0x2b_1000_0000;
/// Small allocations come before this, and scratch files' pages after.
pub const FIRST_PAGE: u64 = START + (4 << 30);

/// It starts as zeros. Only the lock's holder touches anything but the lock.
#[repr(C)]
struct Shared {
    lock: Lock,
    is_ready: UnsafeCell<bool>,
    instance: UnsafeCell<MaybeUninit<Instance>>,
    heap: UnsafeCell<MaybeUninit<Heap>>,
    pages: UnsafeCell<Pages>,
}

fn shared() -> &'static Shared {
    // SAFETY: `map` is the first thing to run, and zeros are a `Shared`.
    unsafe { &*ptr::with_exposed_provenance(START as usize) }
}

pub fn map() -> Result {
    let anywhere = Placement::anywhere(FIRST_PAGE + SCRATCH_SIZE - START);
    let placement =
        Placement { address: START, flags: MAP_FIXED_NOREPLACE | MAP_NORESERVE, ..anywhere };
    placement.map(MAP_SHARED | MAP_OBJECT, 0, 0).map(drop)
}

/// Makes the instance if this process begins it. Returns whether there is one.
///
/// # Safety
/// The caller holds the lock. Only one process begins an instance, and only once.
pub unsafe fn prepare(is_first: bool) -> bool {
    let Shared { is_ready, instance, heap, .. } = shared();
    // SAFETY: nothing uses these before `is_ready`, and the heap's memory is nobody else's.
    unsafe {
        if is_first {
            (*heap.get()).write(Heap::new(START + size_of::<Shared>() as u64..FIRST_PAGE));
            (*instance.get()).write(Instance::default());
            *is_ready.get() = true;
        }
        *is_ready.get()
    }
}

pub fn lock() -> &'static Lock {
    &shared().lock
}

pub fn instance() -> &'static Instance {
    // SAFETY: the code that calls this runs only after `prepare`, and only with the lock. So its
    // cells are used by one thread at a time, and the lock orders their uses.
    unsafe { (*shared().instance.get()).assume_init_ref() }
}

/// # Safety
/// As for [`instance`], and the result is dropped before this is called again.
pub unsafe fn allocators() -> (&'static mut Heap, &'static mut Pages) {
    // SAFETY: the caller's promise makes these the only references.
    unsafe { ((*shared().heap.get()).assume_init_mut(), &mut *shared().pages.get()) }
}
