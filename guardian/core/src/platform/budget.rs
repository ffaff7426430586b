// SPDX-License-Identifier: BSD-3-Clause
//! Keeps long work in steps, since a core takes no interrupt while it is in the Guardian.

use blindfold_abi::status::Status;

use super::Result;

/// What is left of one step, in roughly instructions.
///
/// Work that takes a budget keeps its own progress, so that the next call goes on from there.
pub struct Budget(u64);

impl Budget {
    pub const STEP: u64 = 125_000;

    pub fn step() -> Self {
        Self(Self::STEP)
    }

    /// Comes before a piece of work. If too little is left, the kernel must call again.
    pub fn spend(&mut self, cost: u64) -> Result {
        debug_assert!(cost <= Self::STEP, "the work would never be done");
        self.0 = self.0.checked_sub(cost).ok_or(Status::Again)?;
        Ok(())
    }
}
