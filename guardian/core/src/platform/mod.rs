// SPDX-License-Identifier: BSD-3-Clause
//! All that the policy needs from the machine, and the locks that let its cores share the policy.

mod budget;
mod lock;
mod machine;
mod outcome;
mod registry;

pub use budget::Budget;
pub use lock::{Lock, Locked, Rank};
pub use machine::{ArenaId, Cpu, Flash, Flush, Heap, MAX_CORES, Machine, Marker, ROOM, Ram, Slot};
pub use outcome::{Failure, Result, require};
pub use registry::Registry;
