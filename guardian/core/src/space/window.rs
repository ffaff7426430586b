// SPDX-License-Identifier: BSD-3-Clause
//! Each blurred thread's window: the last pages that it faulted on. `docs/guide/blurring.md` has
//! the reasons.
//!
//! While a thread runs, each page of its window is open with all that its region allows, and no
//! call closes one. So the kernel sees only faults on other pages.

use alloc::{collections::BTreeMap, vec::Vec};

use blindfold_abi::call::Handle;
use blindfold_abi::status::Status;
use blindfold_guards::Guard;

use super::{Backing, Change, Edit, Place, Space, Wish};
use crate::arch::{Access, page_of};
use crate::frames::{Entry, Memory};
use crate::platform::{Failure, Machine, Result, require};

/// Those of a process. Each thread of a blurred one has a window from its first resume.
#[derive(Default)]
pub(super) struct Windows {
    by_thread: BTreeMap<Handle, Window>,
    /// With the tree's tag, this changes whenever an entry may have closed.
    releases: u64,
}

#[derive(Default)]
struct Window {
    /// By address. It has room for all from the start.
    pages: Vec<Visit>,
    faults: u64,
    /// When all of them were last open.
    opened: Option<Moment>,
    /// Its thread is running.
    is_pinned: bool,
    /// The address of the truncating call that its thread is in, or is about to make again.
    truncation: Option<u64>,
}

struct Visit {
    page: u64,
    /// How many faults came before the one on this page.
    fault: u64,
}

/// No entry has closed between two moments that are equal.
#[derive(Clone, Copy, PartialEq)]
struct Moment {
    tag: u64,
    releases: u64,
}

impl Windows {
    /// Comes before these pages are closed. A running thread must be interrupted first.
    pub fn release(&mut self, closes: impl Fn(u64) -> bool) -> Result {
        let pinned = self.by_thread.values().filter(|window| window.is_pinned);
        let mut pages = pinned.flat_map(|window| &window.pages);
        require(!pages.any(|visit| closes(visit.page)), Status::Retry)?;
        self.releases += 1;
        Ok(())
    }

    /// The same, for an entry that the kernel replaces. Windows are pinned only while threads run.
    #[inline(always)]
    pub fn release_entry(&mut self, old: Entry, is_running: bool) -> Result {
        let is_pinned = is_running && !self.by_thread.is_empty() && Guard::WindowPinned.is_on();
        if !is_pinned || !old.is_open() && old.table().is_none() {
            return Ok(());
        }
        self.release(|page| old.range().contains(&page))
    }
}

impl Space {
    fn window_size(&self) -> usize {
        self.image.policy.blur.get() as usize
    }

    fn window(&mut self, thread: Handle) -> &mut Window {
        let size = self.window_size();
        let new = || Window { pages: Vec::with_capacity(size), ..Window::default() };
        self.windows.by_thread.entry(thread).or_insert_with(new)
    }

    /// The thread goes on from this address.
    pub fn pin_window(&mut self, thread: Handle, pc: u64) {
        if let Some(window) = self.windows.by_thread.get_mut(&thread) {
            window.is_pinned = true;
            window.truncation.take_if(|call| *call != pc);
        }
    }

    /// The thread has taken an exception.
    pub fn unpin_window(&mut self, thread: Handle) {
        if let Some(window) = self.windows.by_thread.get_mut(&thread) {
            window.is_pinned = false;
        }
    }

    pub fn drop_window(&mut self, thread: Handle) {
        self.windows.by_thread.remove(&thread);
    }

    /// A program may survive a fault on a page that nobody can supply.
    pub fn drop_from_window(&mut self, thread: Handle, address: u64) {
        if let Some(window) = self.windows.by_thread.get_mut(&thread) {
            window.pages.retain(|visit| visit.page != page_of(address));
        }
    }

    /// A call that shortens a file may leave Linux without a mapped page to give back. Those are
    /// forgotten once, however often the kernel restarts the call.
    pub fn note_truncation(&mut self, thread: Handle, call: u64) {
        if let Some(window) = self.windows.by_thread.get_mut(&thread)
            && window.truncation.replace(call) != Some(call)
        {
            self.drop_from_windows(|space, page| {
                space.regions.find(page).is_some_and(|found| found.region.backing.is_the_kernels())
            });
        }
    }

    fn drop_from_windows(&mut self, is_gone: impl Fn(&Self, u64) -> bool) {
        let mut windows = core::mem::take(&mut self.windows.by_thread);
        for window in windows.values_mut() {
            window.pages.retain(|visit| !is_gone(self, visit.page));
        }
        self.windows.by_thread = windows;
    }

    /// Whether the change in flight is to this page.
    fn is_affected(&self, page: u64) -> bool {
        let Some(&Change::Detach(start)) = self.change() else { return self.is_changing(page) };
        let backing = Backing::Shared { attached: Some(start) };
        self.regions.find(page).is_some_and(|found| found.region.backing == backing)
    }

    /// Whether that change may close it. A block closes whole, whichever of its pages is meant.
    fn is_at_stake(&self, memory: &Memory<impl Machine>, page: u64) -> bool {
        self.flight.is_some() && (self.is_affected(page) || self.tree.walk(memory, page).is_block())
    }

    /// Comes before the change lands. What it takes away is forgotten, so that nothing is opened in
    /// the next mapping at that address.
    pub(super) fn release_changing(&mut self, memory: &Memory<impl Machine>) -> Result {
        let only_adds =
            matches!(self.change(), Some(Change::Map(Wish { place: Place::Near(_), .. })));
        if self.windows.by_thread.is_empty() || only_adds {
            return Ok(());
        }
        let mut windows = core::mem::take(&mut self.windows);
        let released = windows.release(|page| self.is_at_stake(memory, page));
        self.windows = windows;
        if released.is_ok() && !matches!(self.change(), Some(Change::Edit(_, Edit::Protect(_)))) {
            self.drop_from_windows(Self::is_affected);
        }
        released
    }

    /// Serves a blurred thread's own fault. The page is remembered first, so that the thread does
    /// not run again without it, whoever opens it in the end.
    pub fn touch(
        &mut self,
        memory: &Memory<impl Machine>,
        thread: Handle,
        address: u64,
        access: Access,
    ) -> Result {
        let (size, page) = (self.window_size(), page_of(address));
        if size != 0 && self.regions.find(address).is_some_and(|found| found.region.allows(access))
        {
            let Window { pages, faults, opened, .. } = self.window(thread);
            pages.retain(|visit| visit.page != page);
            if pages.len() == size {
                let oldest = pages.iter().map(|visit| visit.fault).min();
                pages.retain(|visit| Some(visit.fault) != oldest);
            }
            let place = pages.partition_point(|visit| visit.page < page);
            pages.insert(place, Visit { page, fault: *faults });
            *faults += 1;
            *opened = None;
        }
        self.reach(memory, address, access)?;
        self.open_window(memory, thread)
    }

    /// Asks for the lowest missing page, so that the order shows neither age nor use.
    pub fn open_window(&mut self, memory: &Memory<impl Machine>, thread: Handle) -> Result {
        if self.window_size() == 0 {
            return Ok(());
        }
        if !self.windows.by_thread.contains_key(&thread) {
            memory.need_room()?;
        }
        let now = Moment { tag: self.tree.tag(), releases: self.windows.releases };
        let is_steady = self.flight.is_none();
        let window = self.window(thread);
        if Guard::WindowOpen.passes(is_steady && window.opened == Some(now)) {
            return Ok(());
        }
        let pages = core::mem::take(&mut window.pages);
        let opened = pages.iter().try_for_each(|visit| self.open_fully(memory, visit.page));
        let window = self.window(thread);
        window.pages = pages;
        window.opened = opened.is_ok().then_some(now);
        opened
    }

    fn open_fully(&mut self, memory: &Memory<impl Machine>, page: u64) -> Result {
        // The thread waits out a sibling's call, which could not land while the page was in use.
        require(!self.is_settling() && !self.is_at_stake(memory, page), Status::Busy)?;
        if self.open_place(memory, page, Access::Write).is_some() {
            return Ok(());
        }
        let is_writable =
            self.regions.find(page).is_some_and(|found| found.region.allows(Access::Write));
        match self.reach(memory, page, if is_writable { Access::Write } else { Access::Read }) {
            Ok(_) => Ok(()),
            Err(Failure { status: Status::NeedRead, .. }) => {
                Err(Failure::new(Status::PrefetchRead, page))
            }
            Err(Failure { status: Status::NeedWrite, .. }) => {
                Err(Failure::new(Status::PrefetchWrite, page))
            }
            Err(failure) => failure.unless_bad_address(),
        }
    }
}
