// SPDX-License-Identifier: BSD-3-Clause
//! Taking a process apart, in steps, and giving its arena back.

use blindfold_abi::call::{Counter, Create, Handle};
use blindfold_abi::status::Status;

use super::cell::Life;
use super::{Cell, Process, Processes, Stage};
use crate::frames::{Frame, Memory};
use crate::platform::{Budget, Machine, Result, require};

/// What it takes to drop a thread.
const THREAD_COST: u64 = 2_000;

impl Processes {
    /// Takes a step toward freeing a root's cell, whatever is in it. Each thread that the kernel has
    /// not forgotten is passed to `forget`.
    pub fn end(
        &self,
        memory: &Memory<impl Machine>,
        root: Frame,
        cell: &mut Cell,
        forget: impl FnMut(Handle),
    ) -> Result {
        if let Life::Built(process) = &mut cell.life {
            self.dismantle(memory, process, forget)?;
        }
        match core::mem::replace(&mut cell.life, Life::Gone) {
            Life::Gone => return Ok(()),
            Life::Loading(loading) => loading.abandon(memory),
            other => drop(other),
        }
        self.cells.remove(memory.cpu(), root.number());
        memory.retire(&mut cell.arena);
        self.images.trim(memory);
        Ok(())
    }

    /// Empties a cell whose start has been refused, unless it still holds some of a tree or has
    /// joined a family.
    pub(super) fn vacate(&self, memory: &Memory<impl Machine>, cell: &mut Cell) {
        match core::mem::take(&mut cell.life) {
            Life::Loading(loading) => loading.abandon(memory),
            Life::Loaded(_) | Life::Vacant => {}
            Life::Built(process)
                if matches!(process.stage, Stage::Starting(Create { joins: 0, .. }))
                    && !process.space.tree.is_taken(memory) =>
            {
                self.families.remove(memory.cpu(), process.family.id);
            }
            other => cell.life = other,
        }
    }

    fn dismantle(
        &self,
        memory: &Memory<impl Machine>,
        process: &mut Process,
        mut forget: impl FnMut(Handle),
    ) -> Result {
        let was_last = match process.stage {
            Stage::Ending { was_last } => was_last,
            _ => self.begin_end(memory, process)?,
        };
        let budget = &mut Budget::step();
        while let Some(thread) = process.threads.pop_first() {
            forget(thread);
            budget.spend(THREAD_COST)?;
        }
        if was_last {
            process.family.clear(memory, budget)?;
        }
        process.space.dismantle(memory, budget)
    }

    /// Returns whether the process was the last of its family.
    fn begin_end(&self, memory: &Memory<impl Machine>, process: &mut Process) -> Result<bool> {
        require(process.space.tree.running == 0, Status::FrameInUse)?;
        if let Stage::Alive = process.stage {
            memory.count_down(Counter::Processes, 1);
        }
        let was_last = process.family.leave(memory.cpu());
        if was_last {
            self.families.remove(memory.cpu(), process.family.id);
        }
        process.stop(Status::Ended);
        process.stage = Stage::Ending { was_last };
        Ok(was_last)
    }
}
