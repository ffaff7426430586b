// SPDX-License-Identifier: BSD-3-Clause
//! Tells when loading is over, by a detour on the way to the program's entry point.

use core::ptr;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicPtr, AtomicU64};

use zerocopy::little_endian::U64;

use super::blindfold_started;
use crate::stack::at;

/// What `blindfold_started` reads.
#[repr(C)]
pub struct Detour {
    /// The program's entry point, or zero once it has been reached.
    entry: AtomicU64,
    /// Not zero if the Guardian must be told.
    is_confined: AtomicU64,
}

pub static DETOUR: Detour = Detour { entry: AtomicU64::new(0), is_confined: AtomicU64::new(0) };

/// The value of `AT_ENTRY`, while it is the detour's.
static BORROWED: AtomicPtr<U64> = AtomicPtr::new(ptr::null_mut());

/// Returns an address that ends loading, and leads on to `entry`.
pub fn to(entry: u64, is_confined: bool) -> u64 {
    DETOUR.entry.store(entry, Relaxed);
    DETOUR.is_confined.store(is_confined.into(), Relaxed);
    blindfold_started.as_ptr() as u64
}

/// Whether the program has yet to reach its entry point.
pub fn is_loading() -> bool {
    DETOUR.entry.load(Relaxed) != 0
}

/// Puts `detour` where the interpreter looks for the entry point, until [`restore`].
pub fn divert(auxiliary: &'static mut [[U64; 2]], detour: u64) {
    if let Some([_, value]) = auxiliary.iter_mut().find(|[key, _]| *key == at::ENTRY) {
        value.set(detour);
        BORROWED.store(value, Relaxed);
    }
}

/// Makes `AT_ENTRY` true again, before any constructor can ask for it. The interpreter has read
/// the auxiliary vector by the time it looks for a file, as it always does for `ld.so.preload`.
pub fn restore() {
    // SAFETY: the pointer is null, or the only one to a word of the initial stack. No other thread
    // exists at the first call.
    if let Some(value) = unsafe { BORROWED.swap(ptr::null_mut(), Relaxed).as_mut() } {
        value.set(DETOUR.entry.load(Relaxed));
    }
}
