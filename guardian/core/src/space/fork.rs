// SPDX-License-Identifier: BSD-3-Clause
//! Copying an address space, in steps.
//!
//! No entry of the parent's opens from the first step to the last. Its writable entries are closed
//! first, so both ledgers can then name the same frozen frames, and the child gets one moment's
//! memory however long the rest takes.

use core::ops::Range;

use blindfold_abi::status::Status;
use blindfold_guards::Guard;

use super::change::{Flight, Stage};
use super::{Inheritance, Space};
use crate::arch::{Access, USER_END};
use crate::frames::Memory;
use crate::platform::{Budget, Machine, Result, require};

/// What it takes to look at a region, and to copy one.
const LOOK_COST: u64 = 100;
const COPY_COST: u64 = 1_900;

/// How far a copy has come.
pub struct Copying {
    /// The fork that it is for.
    fork: u64,
    to_freeze: Range<u64>,
    has_ledger: bool,
    to_copy: Range<u64>,
}

impl Space {
    /// Begins to copy a space whose thread has asked for a fork.
    pub fn begin_fork(&mut self, memory: &Memory<impl Machine>) -> Result<Copying> {
        self.windows.release(|_| true)?;
        let fork = memory.fresh_id();
        self.set_stage(Stage::Forking(fork));
        Ok(Copying { fork, to_freeze: 0..USER_END, has_ledger: false, to_copy: 0..USER_END })
    }

    /// Takes a step toward being a copy of the parent.
    pub fn copy_from(
        &mut self,
        memory: &Memory<impl Machine>,
        parent: &mut Self,
        copying: &mut Copying,
        budget: &mut Budget,
    ) -> Result {
        let stage = parent.flight.as_ref().map(|&Flight { stage, .. }| stage);
        require(stage == Some(Stage::Forking(copying.fork)), Status::NoTicket)?;
        parent.freeze(memory, &mut copying.to_freeze, budget)?;
        if !copying.has_ledger {
            self.ledger.copy_from(memory, &parent.ledger, budget)?;
            copying.has_ledger = true;
        }

        self.is_forked = true;
        self.heap = parent.heap.clone();
        self.regions.inherit_reserve(&parent.regions);
        let left = &mut copying.to_copy;
        for found in parent.regions.within(left) {
            budget.spend(COPY_COST)?;
            if !found.region.inheritance.is_empty() {
                self.ledger.reset(memory, &mut found.range.clone(), budget)?;
            }
            if !found.region.inheritance.contains(Inheritance::SKIP) {
                memory.need_room()?;
                self.regions.inherit(&found);
            }
            left.start = found.range.end;
        }
        Ok(())
    }

    /// Closes every writable entry in a range but those of objects, moving its start as it goes.
    fn freeze(
        &mut self,
        memory: &Memory<impl Machine>,
        left: &mut Range<u64>,
        budget: &mut Budget,
    ) -> Result {
        for found in self.regions.within(left) {
            budget.spend(LOOK_COST)?;
            let is_copied = !found.region.backing.is_object();
            if is_copied && found.region.allows(Access::Write) && Guard::ForkFreeze.is_on() {
                let mut part = found.range.start.max(left.start)..found.range.end;
                let closed = self.tree.close(memory, &mut part, Access::Write, budget);
                left.start = part.start;
                closed?;
            }
            left.start = left.start.max(found.range.end);
        }
        left.start = left.end;
        Ok(())
    }
}
