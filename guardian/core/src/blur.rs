// SPDX-License-Identifier: BSD-3-Clause
//! Hiding page accesses, and stopping a thread that is being single-stepped.
//!
//! While a thread runs, each page of its window is open with all that its region allows, and no
//! call closes one. So the kernel sees only faults on other pages. `docs/blurring.md` has the rest.
// extension: begin

use crate::prelude::*;

/// A thread may take at once the interrupts of one part in this many of a second.
const BURSTS_PER_SECOND: u64 = 10;

/// What is kept for a process whose policy has `blur` or `max_interrupt_rate`.
#[derive(Default)]
pub struct Blur {
    /// A thread has one from its first resume.
    windows: BTreeMap<Handle, Window>,
    /// With the space's tag, this changes whenever an entry may have closed.
    changes: u64,
}

#[derive(Default)]
struct Window {
    /// The last pages that the thread faulted on, by address, each with the number of its fault.
    pages: Vec<(u64, u64)>,
    faults: u64,
    /// The tag and the count of changes at which all of them were open.
    opened: Option<[u64; 2]>,
    /// The time at which the thread went on, if it is running.
    since: Option<u64>,
    /// How long it has yet to run, to earn the interrupts that it has had.
    debt: u64,
}

impl Blur {
    /// Comes before these pages are closed. A running thread must be interrupted first.
    fn release(&mut self, closes: impl Fn(u64) -> bool) -> Result {
        let running = self.windows.values().filter(|window| window.since.is_some());
        require!(!running.flat_map(|it| &it.pages).any(|it| closes(it.0)), Status::Retry);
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

    /// The same, for a fork.
    pub fn release_all(&mut self) -> Result {
        self.release(|_| true)
    }

    /// A program may survive a fault on a page that nobody can supply.
    pub fn forget_page(&mut self, thread: Handle, address: u64) {
        let window = self.windows.get_mut(&thread);
        window.into_iter().for_each(|it| it.pages.retain(|it| it.0 != page_of(address)));
    }

    pub fn forget_thread(&mut self, thread: Handle) {
        self.windows.remove(&thread);
    }
}

impl Process {
    /// Comes before a change to the address space lands. What is taken away is forgotten, so that
    /// nothing is opened in the next mapping at that address.
    pub fn release_changing(&mut self) -> Result {
        let mut blur = core::mem::take(&mut self.blur);
        let change = self.flight.as_ref().map(|(_, change)| change);
        let closes = |page| match (change, self.regions.find(page)) {
            (Some(&Change::Detach(start)), Some((_, region))) => {
                region.backing == Backing::Shared { attached: Some(start) }
            }
            _ => self.is_changing(page),
        };
        let released = blur.release(closes);
        if released.is_ok() && !matches!(change, Some(Change::Protect(..))) {
            blur.windows.values_mut().for_each(|it| it.pages.retain(|it| !closes(it.0)));
        }
        self.blur = blur;
        released
    }
}

impl<M: Machine> Task<'_, M> {
    fn window(&mut self) -> &mut Window {
        self.process.blur.windows.get_mut(&self.handle).expect("it has been resumed")
    }

    /// The last step before the kernel's resume succeeds. The process is not plain.
    pub fn start_watch(&mut self) -> Result {
        if !self.process.blur.windows.contains_key(&self.handle) {
            self.memory.need_room()?;
            self.process.blur.windows.insert(self.handle, Window::default());
        }
        self.open_window()?;
        self.window().since = Some(self.memory.machine.get(Reg::CntpctEl0));
        Ok(())
    }

    /// Surrounds the handling of an exception, in a process that is not plain.
    ///
    /// Only the time that a thread runs for earns it interrupts, so stepping slowly does not help.
    #[inline(never)]
    pub fn watch(&mut self, vector: u64, syndrome: Syndrome) -> Outcome {
        let [now, second] = [Reg::CntpctEl0, Reg::CntfrqEl0].map(|it| self.memory.machine.get(it));
        let rate = self.process.image.policy.max_interrupt_rate.get();
        let is_interrupt = (VECTOR_IRQ..=VECTOR_SERROR).contains(&vector);
        let price = second.checked_div(rate.into()).filter(|_| is_interrupt);
        // A thread that was running when its plain process stopped has no window.
        if let Some(Window { since, debt, .. }) = self.process.blur.windows.get_mut(&self.handle) {
            let owed = debt.saturating_sub(now.saturating_sub(since.take().unwrap_or(now)));
            *debt = owed + price.unwrap_or(0);
            if price.is_some() && owed > second / BURSTS_PER_SECOND {
                self.process.stop(Status::Stepped);
            }
        }
        self.thread.state = State::Interrupted;
        let outcome = match self.process.stopped {
            Some(reason) if vector == VECTOR_SYNCHRONOUS => self.report(reason.into()),
            _ => self.dispatch(vector, syndrome),
        };
        if let (Outcome::Return, Some(window)) =
            (outcome, self.process.blur.windows.get_mut(&self.handle))
        {
            window.since = Some(self.memory.machine.get(Reg::CntpctEl0));
        }
        outcome
    }

    /// Serves the thread's own fault. The page is remembered first, so that the thread does not
    /// run again without it, whoever opens it in the end.
    pub fn touch(&mut self, address: u64, access: Access) -> Result {
        let (size, page) = (self.process.image.policy.blur.get() as usize, page_of(address));
        let region = self.process.regions.find(address);
        if size != 0 && region.is_some_and(|(_, region)| region.allows(access)) {
            let Window { pages, faults, opened, .. } = self.window();
            if pages.len() < size {
                reserve(pages, 1)?;
            }
            pages.retain(|it| it.0 != page);
            let oldest = pages.iter().map(|it| it.1).min().filter(|_| pages.len() == size);
            pages.retain(|it| Some(it.1) != oldest);
            pages.insert(pages.partition_point(|it| it.0 < page), (page, *faults));
            (*faults, *opened) = (*faults + 1, None);
        }
        self.reach(address, access).and_then(|_| self.open_window())
    }

    /// Asks for the lowest missing page, so that the order shows neither age nor use.
    fn open_window(&mut self) -> Result {
        let state = Some([self.process.space.tag, self.process.blur.changes]);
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
        require!(!self.process.is_changing(page), Status::Busy);
        let writable = self.process.regions.find(page).is_some_and(|it| it.1.allows(Access::Write));
        let opened = self.reach(page, if writable { Access::Write } else { Access::Read });
        ignore_bad_address(opened.map(drop)).map_err(|error| match error.status {
            Status::NeedRead => Error::at(Status::PrefetchRead, page),
            Status::NeedWrite => Error::at(Status::PrefetchWrite, page),
            _ => error,
        })
    }
}
// extension: end
