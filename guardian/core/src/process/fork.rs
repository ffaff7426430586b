// SPDX-License-Identifier: BSD-3-Clause
//! `g_fork` of a process, up to the child's thread. Each call goes on from where the last stopped.

use blindfold_abi::status::Status;

use super::cell::Life;
use super::{Cell, Process, Stage};
use crate::arch::linux::CloneFlags;
use crate::frames::{Frame, Memory};
use crate::platform::{Budget, Machine, Result};
use crate::space::Space;
use crate::tables::Trees;

impl Process {
    /// Takes a step toward a copy of this process in another cell, whose arena this core is using.
    /// Returns the copy once it lacks only its thread.
    pub fn fork_into<'a>(
        &mut self,
        memory: &Memory<impl Machine>,
        trees: &Trees,
        cell: &'a mut Cell,
        root: Frame,
        flags: CloneFlags,
    ) -> Result<&'a mut Self> {
        if matches!(cell.life, Life::Vacant) {
            memory.need_room()?;
            let copying = self.space.begin_fork(memory)?;
            let space =
                Space::new(memory, root, self.space.image.clone(), self.family.objects.clone());
            self.family.join(memory.cpu());
            let mut child = Self::new(
                space,
                self.settings.clone(),
                self.family.clone(),
                Stage::Forking(copying),
            );
            child.values = self.values.for_child();
            cell.life = Life::Built(child);
        }
        let child = cell.built().ok_or(Status::ProtectedFrame)?;
        let Stage::Forking(copying) = &mut child.stage else {
            return Err(Status::ProtectedFrame.into());
        };
        let budget = &mut Budget::step();
        child.space.copy_from(memory, &mut self.space, copying, budget)?;
        if !flags.contains(CloneFlags::NEWIPC) {
            child.ipc.copy_from(memory, &self.ipc, budget)?;
        }
        // The tables have a step of their own, unless this one has been short.
        budget.spend(Budget::STEP / 2)?;
        trees.free(memory, root)?;
        child.space.tree.link(memory)?;
        Ok(child)
    }
}
