// SPDX-License-Identifier: BSD-3-Clause
//! Where processes come from, and where they go.

use super::image::Image;
use super::layout::{Change, Flight};
use super::regions::{Backing, Region};
use super::{Process, Settings};
use crate::Guardian;
use crate::address::{Frame, USER_END, page_of, user_pages};
use crate::cores::SENSITIVE_ASIDS;
use crate::error::Result;
use crate::machine::Machine;
use crate::memory::Memory;
use crate::memory::record::{Owner, Table, Use};
use crate::memory::tables::Tlb;
use crate::thread::{Handle, Thread};
use alloc::{boxed::Box, rc::Rc};
use blindfold_abi::call::{Counter, Create, FIRST_SENSITIVE_ASID};
use blindfold_abi::{PAGE_SIZE, status::Status};

const EVERYTHING: core::ops::Range<u64> = 0..USER_END;

impl Process {
    fn new(memory: &mut Memory<impl Machine>, root: Frame, image: Rc<Image>) -> Self {
        let tag = memory.fresh_ids(1);
        Self {
            root,
            asid: FIRST_SENSITIVE_ASID + root.0 % SENSITIVE_ASIDS as u64,
            tlb: Tlb { running: 0, tag },
            image,
            regions: Default::default(),
            ledger: Default::default(),
            flight: None,
            settings: Settings::default(),
            notes: Default::default(),
            threads: 0,
            stopped: None,
        }
    }

    /// The kernel chooses the addresses, so they must not overlap.
    fn lay_out(&mut self, create: &Create) -> Result {
        let manifest = self.image.manifest;
        let code = u64::from(manifest.startup_pages.get()) * PAGE_SIZE;
        let scratch = u64::from(manifest.scratch_pages.get()) * PAGE_SIZE;
        // Far above the fixed addresses that programs are linked at.
        require!((USER_END / 2..create.stack_end).contains(&create.stack), Status::BadArgument);
        let stack = page_of(create.stack);
        let startup =
            Region::new(Backing::Image { origin: create.base }, Region::READ | Region::EXECUTE);
        for (start, length, region) in [
            (stack.wrapping_sub(PAGE_SIZE), PAGE_SIZE, Region { grows_down: true, ..Region::DATA }),
            (create.base, code, startup),
            (create.base.wrapping_add(code), scratch, Region::DATA),
            (
                stack,
                create.stack_end.wrapping_sub(stack),
                Region { backing: Backing::PUBLIC, ..Region::DATA },
            ),
            (create.time_page, PAGE_SIZE, Region::new(Backing::PUBLIC, Region::READ)),
        ] {
            let range = user_pages(start, length).filter(|range| self.regions.may_choose(range));
            self.regions.insert(&range.ok_or(Status::BadArgument)?, region);
        }
        self.settings.signal_return = create.base + u64::from(manifest.signal_return.get());
        Ok(())
    }

    /// Once the parent's frames are frozen, both ledgers can name them.
    fn inherit(&mut self, memory: &mut Memory<impl Machine>, parent: &mut Self) -> Result {
        memory.close(parent.root, &mut parent.tlb, &EVERYTHING, true);
        self.settings = parent.settings.clone();
        self.ledger.copy_from(memory, &parent.ledger)?;
        self.regions.copy_from(&parent.regions, || memory.need_room())?;
        for (range, region) in parent.regions.within(&EVERYTHING) {
            if region.skip_on_fork || region.wipe_on_fork {
                self.ledger.reset(memory, &range)?;
            }
        }
        for (&note, &value) in &parent.notes {
            memory.need_room()?;
            self.notes.insert(note, value);
        }
        Ok(())
    }
}

impl<M: Machine> Guardian<M> {
    /// `g_proc_create`
    pub(crate) fn create(&mut self, request: u64) -> Result<Handle> {
        require!(self.has_entropy, Status::NoEntropy);
        let create: Create = self.memory.get_kernel(request)?;
        let root = Frame::at(create.root)?;
        let image = self.images.get(&mut self.memory, create.header, create.header_length)?;
        let entry = create.base.wrapping_add(image.manifest.entry.get().into());
        let mut process = Process::new(&mut self.memory, root, image);
        let ready = self.memory.need_room().and_then(|()| process.lay_out(&create));
        self.install(process, ready)?;
        self.memory.counters[Counter::Starts] += 1;
        Ok(self.add_thread(Thread::first(root, entry, &create)))
    }

    /// Copies a process whose fork is under way.
    pub(crate) fn fork_process(&mut self, parent: Frame, root: Frame) -> Result {
        let parent = self.processes.get_mut(&parent).expect("a thread has a process");
        let mut child = Process::new(&mut self.memory, root, parent.image.clone());
        let ready = child.inherit(&mut self.memory, parent);
        let parent = parent.root;
        self.install(child, ready)?;
        let parent = self.processes.get_mut(&parent).expect("a thread has a process");
        parent.flight.take_if(|Flight { change, .. }| matches!(change, Change::Fork));
        Ok(())
    }

    /// Takes over the process's tables, leaving room for its first thread, or else drops it.
    fn install(&mut self, process: Process, ready: Result) -> Result {
        let root = process.root;
        let installed = ready.and_then(|()| {
            self.memory.need_room()?;
            if self.memory.record(root).usage == Use::Table(Table::root(Owner::Ordinary)) {
                self.free_ordinary_root(root)?;
            }
            self.memory.adopt(root, Table::root(Owner::Sensitive(root)))
        });
        match installed {
            Ok(()) => drop(self.processes.insert(root, Box::new(process))),
            Err(_) => self.dismantle(process),
        }
        installed
    }

    fn dismantle(&mut self, mut process: Process) {
        process.ledger.reset(&mut self.memory, &EVERYTHING).expect("whole nodes need nothing");
        self.images.put(&mut self.memory, process.image);
    }

    /// Its frames stay clear and hidden until the kernel frees them. No core will use its tag
    /// again, so none will use its translations.
    pub(crate) fn destroy(&mut self, root: Frame) -> Result {
        require!(self.processes[&root].tlb.running == 0, Status::FrameInUse);
        let process = self.processes.remove(&root).expect("a sensitive root has a process");
        if process.threads != 0 {
            self.threads.retain(|_, thread| thread.root != root);
        }
        self.memory.disown(root, Table::root(Owner::Sensitive(root)));
        self.dismantle(*process);
        Ok(())
    }
}
