// SPDX-License-Identifier: BSD-3-Clause
//! Each thread's window: the last pages that it faulted on.
//!
//! While a thread runs, each page of its window is open with all that its region allows, and no
//! call closes one. So the kernel sees only faults on other pages.
// extension: begin

use crate::prelude::*;

/// The system calls that may shorten a file.
const TRUNCATE: u32 = 45;
const FTRUNCATE: u32 = 46;
const OPENAT: u32 = 56;

/// Those of a process. Each thread of a blurred one has a window from its first resume.
#[derive(Default)]
pub struct Windows {
    by_thread: BTreeMap<Handle, Window>,
    /// With the space's tag, this changes whenever an entry may have closed.
    changes: u64,
}

#[derive(Default)]
struct Window {
    /// By address, each with the number of its fault. It has room for all from the start.
    pages: Vec<(u64, u64)>,
    faults: u64,
    /// The tag and the count of changes at which all of them were open.
    opened: Option<[u64; 2]>,
    /// Its thread is running.
    is_pinned: bool,
    /// The address of the truncating call that its thread is in, or is about to make again.
    truncation: Option<u64>,
}

impl Windows {
    /// Comes before these pages are closed. A running thread must be interrupted first.
    pub fn release(&mut self, closes: impl Fn(u64) -> bool) -> Result {
        let pinned = self.by_thread.values().filter(|window| window.is_pinned);
        require!(!pinned.flat_map(|it| &it.pages).any(|it| closes(it.0)), Status::Retry);
        self.changes += 1;
        Ok(())
    }

    /// The same, for an entry that the kernel replaces.
    #[cold]
    pub fn release_entry(&mut self, table: Table, old: Entry) -> Result {
        let range = table.address(old)..table.address(old) + span(old.level);
        let is_live = old.is_open() || old.table().is_some();
        if is_live { self.release(|page| range.contains(&page)) } else { Ok(()) }
    }

    /// A program may survive a fault on a page that nobody can supply.
    pub fn forget_page(&mut self, thread: Handle, address: u64) {
        let window = self.by_thread.get_mut(&thread);
        window.into_iter().for_each(|it| it.pages.retain(|it| it.0 != page_of(address)));
    }

    pub fn forget_thread(&mut self, thread: Handle) {
        self.by_thread.remove(&thread);
    }
}

impl Process {
    /// Whether the change that is under way is to this page.
    fn is_affected(&self, page: u64) -> bool {
        let Some((_, Change::Detach(start))) = self.flight else { return self.is_changing(page) };
        let backing = Backing::Shared { attached: Some(start) };
        self.regions.find(page).is_some_and(|(_, region)| region.backing == backing)
    }

    /// Whether that change may close it. A block closes whole, whichever of its pages is meant.
    fn is_at_stake(&self, machine: &impl Machine, page: u64) -> bool {
        let is_block = |entry: Entry| entry.is_leaf() && entry.level < LAST_LEVEL;
        self.flight.is_some()
            && (self.is_affected(page) || is_block(walk(machine, self.space.root, page)))
    }

    /// Comes before the change lands. What it takes away is forgotten, so that nothing is opened in
    /// the next mapping at that address.
    pub fn release_changing(&mut self, machine: &impl Machine) -> Result {
        // Most changes only add memory.
        if let Some((_, Change::Map(Wish { place: Place::Anywhere, .. }))) = self.flight {
            return Ok(());
        }
        let mut windows = core::mem::take(&mut self.windows);
        let released = windows.release(|page| self.is_at_stake(machine, page));
        self.windows = windows;
        if released.is_ok() && !matches!(self.flight, Some((_, Change::Protect(..)))) {
            self.forget_changing();
        }
        released
    }

    /// Also for a change that fails, after which Linux may be unable to give the pages back.
    pub fn forget_changing(&mut self) {
        self.forget(Self::is_affected);
    }

    fn is_of_a_file(&self, page: u64) -> bool {
        self.regions.find(page).is_some_and(|it| !it.1.backing.may_execute())
    }

    fn forget(&mut self, is_gone: fn(&Self, u64) -> bool) {
        let mut windows = core::mem::take(&mut self.windows.by_thread);
        windows.values_mut().for_each(|it| it.pages.retain(|it| !is_gone(self, it.0)));
        self.windows.by_thread = windows;
    }
}

impl<M: Machine> Task<'_, M> {
    fn window(&mut self) -> &mut Window {
        let size = self.process.image.policy.blur.get() as usize;
        let new = || Window { pages: Vec::with_capacity(size), ..Window::default() };
        self.process.windows.by_thread.entry(self.handle).or_insert_with(new)
    }

    /// The thread goes on, or has taken an exception.
    pub(super) fn pin(&mut self, is_pinned: bool) {
        if let Some(window) = self.process.windows.by_thread.get_mut(&self.handle) {
            window.is_pinned = is_pinned;
            window.truncation.take_if(|call| is_pinned && *call != self.thread.pc);
        }
    }

    /// A call that shortens a file may leave Linux without a mapped page to give back. Those are
    /// forgotten once, however often the kernel restarts the call.
    pub(super) fn note_truncation(&mut self) {
        let (x, call) = (&self.thread.registers.x, self.thread.pc - INSTRUCTION);
        let number = x[8] as u32;
        if (matches!(number, TRUNCATE | FTRUNCATE) || number == OPENAT && x[2] & O_TRUNC != 0)
            && let Some(window) = self.process.windows.by_thread.get_mut(&self.handle)
            && window.truncation.replace(call) != Some(call)
        {
            self.process.forget(Process::is_of_a_file);
        }
    }

    /// Serves the thread's own fault. The page is remembered first, so that the thread does not
    /// run again without it, whoever opens it in the end.
    pub fn touch(&mut self, address: u64, access: Access) -> Result {
        let (size, page) = (self.process.image.policy.blur.get() as usize, page_of(address));
        let region = self.process.regions.find(address);
        if size != 0 && region.is_some_and(|(_, region)| region.allows(access)) {
            let Window { pages, faults, opened, .. } = self.window();
            pages.retain(|it| it.0 != page);
            let oldest = pages.iter().map(|it| it.1).min().filter(|_| pages.len() == size);
            pages.retain(|it| Some(it.1) != oldest);
            pages.insert(pages.partition_point(|it| it.0 < page), (page, *faults));
            (*faults, *opened) = (*faults + 1, None);
        }
        self.reach(address, access).and_then(|_| self.open_window())
    }

    /// Asks for the lowest missing page, so that the order shows neither age nor use.
    pub(super) fn open_window(&mut self) -> Result {
        if self.process.image.policy.blur == 0 {
            return Ok(());
        } else if !self.process.windows.by_thread.contains_key(&self.handle) {
            self.memory.need_room()?;
        }
        let state = Some([self.process.space.tag, self.process.windows.changes]);
        let is_steady = self.process.flight.is_none();
        let window = self.window();
        if is_steady && window.opened == state {
            return Ok(());
        }
        let pages = core::mem::take(&mut window.pages);
        let opened = pages.iter().try_for_each(|&(page, _)| self.open_fully(page));
        let window = self.window();
        (window.pages, window.opened) = (pages, state.filter(|_| opened.is_ok()));
        opened
    }

    fn open_fully(&mut self, page: u64) -> Result {
        // The thread waits out a sibling's call, which could not land while the page was in use.
        require!(!self.process.is_at_stake(&self.memory.machine, page), Status::Busy);
        if self.open_at(page, Access::Write).is_some() {
            return Ok(());
        }
        let writable = self.process.regions.find(page).is_some_and(|it| it.1.allows(Access::Write));
        let opened = self.reach(page, if writable { Access::Write } else { Access::Read });
        ignore_bad_address(opened.map(drop)).map_err(|error| match error.status {
            Status::NeedRead => Error::at(Status::PrefetchRead, page),
            Status::NeedWrite => Error::at(Status::PrefetchWrite, page),
            _ => error,
        })
    }
}
