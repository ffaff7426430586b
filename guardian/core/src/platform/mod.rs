// SPDX-License-Identifier: BSD-3-Clause
//! All that the policy needs from the machine, and the locks that let its cores share the policy.

mod bits;
mod budget;
mod lock;
mod machine;
mod outcome;
mod registry;

pub use bits::SetBits;
pub use budget::Budget;
pub use lock::{Lock, Locked, Rank};
pub use machine::{
    ArenaId, Cpu, Flash, Flush, Heap, MAX_CORES, Machine, Marker, ROOM, RUN_SIZE, Ram, Slot,
};
pub use outcome::{Failure, Result, count_done, require};
pub use registry::Registry;

use alloc::boxed::Box;

/// An array that is too large to be built on the stack.
pub fn boxed_array<T, const LENGTH: usize>(item: impl FnMut() -> T) -> Box<[T; LENGTH]> {
    let items: Box<[T]> = core::iter::repeat_with(item).take(LENGTH).collect();
    items.try_into().ok().expect("it has that many items")
}
