// SPDX-License-Identifier: BSD-3-Clause
//! `g_proc_create`, up to the first thread. Each call goes on from where the last one stopped.

use alloc::{boxed::Box, sync::Arc};

use blindfold_abi::call::{Counter, Create};
use blindfold_abi::policy::Policy;
use blindfold_abi::status::Status;
use blindfold_guards::Guard;

use super::cell::Life;
use super::{Cell, Confinement, Family, Process, Processes, Settings, Stage, occupy};
use crate::frames::{Frame, Memory};
use crate::identity::Device;
use crate::image::{Header, Image};
use crate::platform::{Lock, Machine, Result, require};
use crate::space::Space;
use crate::tables::Trees;

/// What starting a process takes, besides its cell.
pub struct Start<'a, M> {
    pub memory: &'a Memory<M>,
    pub trees: &'a Trees,
    pub processes: &'a Processes,
    pub device: &'a Device,
    pub root: Frame,
    pub create: Create,
}

impl<M: Machine> Start<'_, M> {
    /// Verifies the header, unless that has been done. No lock is held while its signature is checked.
    pub fn verify(&self, cell: &Lock<Cell>) -> Result {
        let header = {
            let cell = occupy(self.memory, cell);
            if !matches!(cell.life, Life::Vacant) || self.create.joins != 0 {
                return Ok(());
            }
            self.memory.need_room()?;
            let header = Header::read(self.memory, &self.create)?;
            self.memory.need_room()?;
            header
        };
        self.device.listing(&header.manifest.signer)?;
        let loading = self.processes.images.verify(self.memory, header)?;
        if Guard::RetiredStart.is_on() {
            self.device.check_version(self.memory, loading.image())?;
        }
        let mut cell = occupy(self.memory, cell);
        if matches!(cell.life, Life::Vacant) {
            self.memory.need_room()?;
            cell.life = Life::Loading(Box::new(loading));
        }
        Ok(())
    }

    /// Takes a step toward a process that lacks only its first thread, for which there is room.
    /// Returns the request that it was laid out by.
    pub fn build(&self, cell: &mut Cell) -> Result<Create> {
        let built = self.advance(cell);
        if built.is_err_and(|failure| !failure.is_need()) {
            self.processes.vacate(self.memory, cell);
        }
        built
    }

    fn advance(&self, cell: &mut Cell) -> Result<Create> {
        self.load(cell)?;
        self.begin_family(cell)?;
        self.join_family(cell)?;
        self.link(cell)
    }

    fn load(&self, cell: &mut Cell) -> Result {
        let Life::Loading(loading) = &mut cell.life else { return Ok(()) };
        loading.read_digests(self.memory, self.create.header)?;
        self.memory.need_room()?;
        if let Life::Loading(loading) = core::mem::take(&mut cell.life) {
            let is_new = loading.is_new();
            cell.life = Life::Loaded(loading.finish(self.memory, &self.processes.images)?);
            if is_new {
                // The image may outlive the process, and must not keep its secrets' memory too.
                self.memory.retire(&mut cell.arena);
            }
        }
        Ok(())
    }

    fn begin_family(&self, cell: &mut Cell) -> Result {
        let Life::Loaded(image) = &cell.life else { return Ok(()) };
        require(self.create.joins == 0, Status::BadArgument)?;
        Guard::JoinWord.require(self.create.word == 0, Status::BadArgument)?;
        self.memory.need_room()?;
        let family = Arc::new(Family::new(self.memory.fresh_id()));
        let (space, settings) = self.lay_out(image, &family)?;
        self.processes.families.insert(self.memory.cpu(), family.id, family.clone());
        cell.life =
            Life::Built(Process::new(space, settings, family, Stage::Starting(self.create)));
        Ok(())
    }

    /// The member is locked and alive meanwhile, so its family cannot have begun to end.
    fn join_family(&self, cell: &mut Cell) -> Result {
        if !matches!(cell.life, Life::Vacant) || self.create.joins == 0 {
            return Ok(());
        }
        let root = Frame::at(self.create.joins)?;
        require(root != self.root, Status::BadArgument)?;
        Guard::JoinWord.require(self.create.word != 0, Status::BadArgument)?;
        let other = self.processes.cell(self.memory, root).ok_or(Status::BadArgument)?;
        // This core has a lock of the same rank, so it must not wait.
        let mut other = other.try_lock().ok_or(Status::Again)?;
        let member = other.alive().ok_or(Status::BadArgument)?;
        let image = &member.space.image;
        Guard::JoinApplication
            .require(image.policy.has(Policy::APPLICATION), Status::BadArgument)?;
        let (space, settings) = self.lay_out(image, &member.family)?;
        member.family.join(self.memory.cpu());
        let stage = Stage::Starting(self.create);
        cell.life = Life::Built(Process::new(space, settings, member.family.clone(), stage));
        Ok(())
    }

    fn lay_out(&self, image: &Arc<Image>, family: &Family) -> Result<(Space, Settings)> {
        self.memory.need_room()?;
        let mut space = Space::new(self.memory, self.root, image.clone(), family.objects.clone());
        space.lay_out(&self.create)?;
        Ok((space, self.settings(image)?))
    }

    fn settings(&self, image: &Image) -> Result<Settings> {
        let listing = self.device.listing(&image.manifest.signer)?;
        Ok(Settings {
            signal_return: self.create.base + u64::from(image.manifest.signal_return.get()),
            confinement: Confinement::of(&image.policy, listing).map(Box::new),
            ..Settings::default()
        })
    }

    fn link(&self, cell: &mut Cell) -> Result<Create> {
        let Some(Process { stage: Stage::Starting(create), space, .. }) = cell.built() else {
            return Err(Status::ProtectedFrame.into());
        };
        self.trees.free(self.memory, self.root)?;
        space.tree.link(self.memory)?;
        self.memory.need_room()?;
        Ok(*create)
    }
}

impl Process {
    /// Comes with its first thread.
    pub fn come_alive(&mut self, memory: &Memory<impl Machine>) {
        if let Stage::Starting(_) = self.stage {
            memory.count_up(Counter::Starts, 1);
        }
        memory.count_up(Counter::Processes, 1);
        self.stage = Stage::Alive;
    }
}
