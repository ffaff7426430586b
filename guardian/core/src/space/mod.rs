// SPDX-License-Identifier: BSD-3-Clause
//! A sensitive process's address space: what it has asked to have at each address, what it last
//! wrote there, and how it comes to reach that (I4, I5 and I9).

mod change;
mod fork;
mod ledger;
mod objects;
mod open;
mod punch;
mod regions;
mod steps;
mod user;
mod window;

use alloc::{collections::VecDeque, sync::Arc};
use core::ops::Range;

use blindfold_abi::PAGE_SIZE;
use blindfold_abi::call::{Create, Handle, PageStore};
use blindfold_abi::status::Status;
use blindfold_guards::Guard;

pub use change::{Change, Place, Wish};
pub use fork::Copying;
pub use objects::{OBJECT_END, Objects, Spot};
pub use regions::{Backing, Inheritance, LOWEST_CHOICE, Mapping, Region};
pub use steps::Edit;
pub use user::UserMemory;

use crate::arch::linux::Protection;
use crate::arch::{Descriptor, USER_END, page_of, user_pages};
use crate::frames::{Frame, Memory};
use crate::image::Image;
use crate::platform::{Budget, Machine, Result};
use crate::tables::{SensitiveTree, Store};
use change::Flight;
use ledger::Ledger;
use regions::Regions;
use steps::Step;
use window::Windows;

pub struct Space {
    /// The kernel's own tables for it.
    pub tree: SensitiveTree,
    pub image: Arc<Image>,
    pub regions: Regions,
    pub ledger: Ledger,
    /// Those of its instance.
    pub objects: Arc<Objects>,
    /// From the start of the heap to the program break. Both are 0 until the process has asked.
    pub heap: Range<u64>,
    /// Grows with each change to the regions that a call makes.
    pub version: u64,
    /// The one call that may change the regions, while it is under way.
    flight: Option<Flight>,
    /// What is left to do of its change.
    steps: VecDeque<Step>,
    windows: Windows,
    /// It comes from a fork, and so may well exec or exit before it has run much of its code.
    is_forked: bool,
}

impl Space {
    /// A space with no memory, whose tables are still the kernel's.
    pub fn new(
        memory: &Memory<impl Machine>,
        root: Frame,
        image: Arc<Image>,
        objects: Arc<Objects>,
    ) -> Self {
        Self {
            tree: SensitiveTree::new(memory, root),
            image,
            regions: Regions::default(),
            ledger: Ledger::default(),
            objects,
            heap: 0..0,
            version: 0,
            flight: None,
            steps: VecDeque::new(),
            windows: Windows::default(),
            is_forked: false,
        }
    }

    /// Gives a new process its regions. The kernel chooses the addresses, so they must not overlap.
    pub fn lay_out(&mut self, create: &Create) -> Result {
        let manifest = &self.image.manifest;
        let code = u64::from(manifest.startup_pages.get()) * PAGE_SIZE;
        let scratch = u64::from(manifest.scratch_pages.get()) * PAGE_SIZE;
        // Far above the fixed addresses that programs are linked at.
        let is_high = (USER_END / 2..create.stack_end).contains(&create.stack);
        Guard::HighStack.require(is_high, Status::BadArgument)?;
        let top = page_of(create.stack);
        let public = create.stack_end.wrapping_sub(top);

        let image = Backing::Image { origin: create.base };
        let parts = [
            // The trampolines step over this much of the private stack at once, for their copy.
            (
                page_of(top.wrapping_sub(public)),
                public,
                Region { grows_down: true, ..Region::DATA },
            ),
            (create.base, code, Region::new(image, Protection::READ | Protection::EXECUTE)),
            (create.base.wrapping_add(code), scratch, Region::DATA),
            (top, public, Region { backing: Backing::PUBLIC, ..Region::DATA }),
            (create.time_page, PAGE_SIZE, Region::new(Backing::PUBLIC, Protection::READ)),
        ];
        for (index, (start, length, region)) in parts.into_iter().enumerate() {
            let range = user_pages(start, length).ok_or(Status::BadArgument)?;
            Guard::FirstLayout.require(self.regions.may_choose(&range), Status::BadArgument)?;
            self.regions.insert(&range, region);
            if index == 0 {
                self.regions.reserve_below(top);
            }
        }
        Ok(())
    }

    /// `g_set_pt`, for one of its tables. Returns what the entry was.
    #[inline(always)]
    pub fn store(&mut self, memory: &Memory<impl Machine>, store: Store) -> Result<Descriptor> {
        let is_running = self.tree.running != 0;
        self.tree.store(memory, store, |old| self.windows.release_entry(old, is_running))
    }

    /// The same for pages' entries. Returns how many it changed.
    #[inline(always)]
    pub fn store_pages(&mut self, memory: &Memory<impl Machine>, stores: &[PageStore]) -> u64 {
        let is_running = self.tree.running != 0;
        self.tree.store_pages(memory, stores, |old| self.windows.release_entry(old, is_running))
    }

    /// Gives up a thread's call, if it is the one that is under way. Returns whether that leaves
    /// a change half applied.
    pub fn abandon_flight(&mut self, thread: Handle) -> bool {
        let flight = self.flight.take_if(|flight| flight.owner == thread);
        flight.is_some() && !self.steps.is_empty()
    }

    /// Takes a step toward giving everything back. Its frames stay clear and hidden until the
    /// kernel frees them.
    pub fn dismantle(&mut self, memory: &Memory<impl Machine>, budget: &mut Budget) -> Result {
        self.ledger.reset(memory, &mut (0..USER_END), budget)?;
        self.regions.clear(budget)?;
        // The tables have a step of their own, unless this one has been short.
        budget.spend(Budget::STEP * 3 / 4)?;
        self.tree.unlink(memory)
    }
}
