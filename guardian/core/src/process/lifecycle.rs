// SPDX-License-Identifier: BSD-3-Clause
//! Where processes come from, and where they go.

use crate::prelude::*;

/// Gives a new process its regions.
type Fill<'a, M> = &'a dyn Fn(&mut Process, &mut Memory<M>) -> Result;

impl Process {
    fn new(root: Frame, tag: u64, image: Rc<Image>) -> Self {
        let (regions, ledger, flight, settings, notes, stopped, windows) = Default::default();
        let is_plain = image.policy.blur == 0 && image.policy.max_interrupt_rate == 0; // extension
        let space = Space { root, running: 0, tag };
        Self { space, image, regions, ledger, flight, settings, notes, stopped, is_plain, windows }
    }

    /// The kernel chooses the addresses, so they must not overlap.
    fn lay_out(&mut self, &Create { base, stack, stack_end, time_page, .. }: &Create) -> Result {
        let manifest = self.image.manifest;
        let code = u64::from(manifest.startup_pages.get()) * PAGE_SIZE;
        let scratch = u64::from(manifest.scratch_pages.get()) * PAGE_SIZE;
        // Far above the fixed addresses that programs are linked at.
        require!((USER_END / 2..stack_end).contains(&stack), Status::BadArgument);
        let (stack, image) = (page_of(stack), Backing::Image { origin: base });
        // The trampolines step over this much of the private stack at once, for their copy.
        let (public, private) = (stack_end - stack, Region { grows_down: true, ..Region::DATA });
        for (start, length, region) in [
            (page_of(stack.wrapping_sub(public)), public, private),
            (base, code, Region::new(image, Region::READ | Region::EXECUTE)),
            (base.wrapping_add(code), scratch, Region::DATA),
            (stack, public, Region { backing: Backing::PUBLIC, ..Region::DATA }),
            (time_page, PAGE_SIZE, Region::new(Backing::PUBLIC, Region::READ)),
        ] {
            let range = user_pages(start, length).filter(|range| self.regions.may_choose(range));
            self.regions.insert(&range.ok_or(Status::BadArgument)?, region);
        }
        self.settings.signal_return = base + u64::from(manifest.signal_return.get());
        Ok(())
    }

    /// Once the parent's frames are frozen, both ledgers can name them.
    fn inherit(&mut self, memory: &mut Memory<impl Machine>, parent: &mut Self) -> Result {
        parent.windows.release(|_| true)?; // extension
        self.is_plain = parent.is_plain; // extension
        self.settings = parent.settings.clone();
        self.ledger.copy_from(memory, &parent.ledger)?;
        for (range, region) in parent.regions.within(&(0..USER_END)) {
            memory.need_room()?;
            if region.allows(Access::Write) {
                memory.close(&mut parent.space, &range, READ_ONLY);
            }
            if !region.skip_on_fork {
                self.regions.insert(&range, region);
            }
            if region.skip_on_fork || region.wipe_on_fork {
                self.ledger.reset(memory, range)?;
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
    /// `g_proc_create`. Returns the first thread, and the image's id.
    #[cold]
    pub(crate) fn create(&mut self, request: u64) -> Result<(u64, u64)> {
        require!(self.has_entropy, Status::NoEntropy);
        let create: Create = self.memory.get_kernel(request)?;
        let root = Frame::at(create.root)?;
        let image = self.images.get(&mut self.memory, &create)?;
        self.memory.device.check_version(&image)?; // extension
        let (entry, id) = (create.base.wrapping_add(image.manifest.entry.get().into()), image.id);
        let confinement = crate::confine::Confinement::of(&image, self.signers)?; // extension
        self.add_process(root, image, &|process, _| process.lay_out(&create))?;
        self.memory.counters[Counter::Starts as usize] += 1;
        // extension: begin
        let mut thread = Thread::first(entry, &create);
        thread.registers.x[4] = confinement.is_some().into();
        self.processes[&root].borrow_mut().confine(confinement);
        // extension: end
        Ok((self.add_thread(root, thread), id))
    }

    /// Copies a process whose fork is under way.
    pub(crate) fn fork_process(&mut self, parent: Frame, root: Frame) -> Result {
        let parent = self.processes[&parent].clone();
        let image = parent.borrow().image.clone();
        self.add_process(root, image, &|it, memory| it.inherit(memory, &mut parent.borrow_mut()))
    }

    /// Fills a process and takes over its tables, leaving room for its first thread.
    fn add_process(&mut self, root: Frame, image: Rc<Image>, fill: Fill<M>) -> Result {
        self.memory.need_room()?;
        let mut process = Process::new(root, self.memory.fresh_ids(1), image);
        let added = fill(&mut process, &mut self.memory).and_then(|()| {
            self.memory.need_room()?;
            if self.memory.record(root).usage == ORDINARY_ROOT {
                self.free_ordinary_root(root)?;
            }
            self.memory.adopt(root, Table::root(Owner(root.start().0)))
        });
        match added {
            Ok(()) => drop(self.processes.insert(root, Rc::new(process.into()))),
            Err(_) => process.ledger.reset(&mut self.memory, 0..USER_END)?,
        }
        added
    }

    /// Its frames stay clear and hidden until the kernel frees them. No core will use its tag
    /// again, so none will use its translations.
    pub(crate) fn destroy(&mut self, root: Frame) -> Result {
        require!(self.processes[&root].borrow().space.running == 0, Status::FrameInUse);
        self.processes[&root].borrow_mut().ledger.reset(&mut self.memory, 0..USER_END)?;
        if let Some(process) = self.processes.remove(&root).filter(|it| Rc::strong_count(it) > 1) {
            self.recent.fill(None);
            self.threads.retain(|_, thread| !Rc::ptr_eq(&thread.0, &process));
        }
        self.memory.disown(root, Table::root(Owner(root.start().0)), None);
        self.images.unload_idle(&mut self.memory, IDLE_IMAGES);
        Ok(())
    }
}
