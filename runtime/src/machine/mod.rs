// SPDX-License-Identifier: BSD-3-Clause
//! What the rest of the runtime stands on. `el0` is the real thing, and `host` lets a test stand in
//! for it.

#[cfg(target_os = "none")]
#[allow(unsafe_code)]
mod el0;
#[cfg(not(target_os = "none"))]
pub mod host;

#[cfg(target_os = "none")]
pub(crate) use el0::*;
#[cfg(not(target_os = "none"))]
pub(crate) use host::*;

/// The bytes at [`blank`].
pub const BLANK_SIZE: usize = 256 << 10;

/// The most that an instance's scratch files can hold.
pub const SCRATCH_SIZE: u64 = 60 << 30;

/// The status of a process that the runtime has stopped.
pub(crate) const STOPPED: u64 = 125;

/// How a child starts. It never returns through the calls that its parent is in.
pub struct Birth {
    /// The id of its task.
    pub task: u64,
    /// The top of its stack for the runtime.
    pub stack: u64,
    /// The stack pointer that the program gave it, or 0 for its parent's.
    pub program_stack: u64,
}
