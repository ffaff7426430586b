// SPDX-License-Identifier: BSD-3-Clause
//! Changes to an address space, applied when the kernel's result has been checked.
//!
//! One is *in flight* at a time. Meanwhile no entry opens in the ranges that it may take away, so a
//! sibling thread never meets a page that only one of the kernel and the Guardian has dropped. When
//! it *lands*, the result is checked and turned into steps, which cannot be refused.

use core::ops::Range;

use blindfold_abi::PAGE_SIZE;
use blindfold_abi::call::Handle;
use blindfold_abi::process::OBJECT_NAMES;
use blindfold_abi::status::Status;
use blindfold_guards::Guard;

use super::steps::{Edit, Step};
use super::{Backing, LOWEST_CHOICE, Region, Space};
use crate::arch::{USER_END, page_end, page_of, user_pages};
use crate::frames::Memory;
use crate::platform::{Machine, Result, require};

/// Where the process asked for new memory to go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// Where there is none, and here if the kernel likes. With no such hint, this is 0.
    Near(u64),
    /// Here, if there is none.
    Free(u64),
    /// Here, in place of what there is.
    Over(u64),
    /// Where it is now.
    Unmoved,
}

/// Memory that the process asked for.
#[derive(Clone, Copy)]
pub struct Wish {
    pub place: Place,
    pub length: u64,
    pub region: Region,
}

impl Wish {
    /// The memory that it takes the place of.
    fn replaced(self) -> Range<u64> {
        match self.place {
            Place::Over(start) => start..start.saturating_add(self.length),
            _ => 0..0,
        }
    }
}

#[derive(Clone)]
pub enum Change {
    /// The origin of an image or an object is relative to the region's start.
    Map(Wish),
    /// The same for a System V segment, which may be longer unless that would replace more memory.
    Attach(Wish),
    /// Moves or grows one region. Without `is_possible`, it can only fail.
    Remap {
        wish: Wish,
        old: Range<u64>,
        keeps_old: bool,
        is_possible: bool,
    },
    /// Unmaps the end of a range, and gives its start as the result.
    Shrink {
        start: u64,
        end: Range<u64>,
    },
    /// Gives a shared range other pages of its file, or these of its object.
    Rearrange(Range<u64>, Option<Backing>),
    /// Removes, protects or marks a range.
    Edit(Range<u64>, Edit),
    Discard(Range<u64>),
    /// Discards the objects' pages in what is left of a range.
    Punch(Range<u64>),
    Break(u64),
    Detach(u64),
    Fork,
}

pub(super) struct Flight {
    pub owner: Handle,
    pub change: Change,
    pub stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Airborne,
    /// The kernel has said that the call fails, after doing a part of its work.
    CutShort,
    /// The result has been checked, and this is what the program gets.
    Landed(Landing),
    /// The space is being copied, for the fork that this number names.
    Forking(u64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Landing {
    pub result: u64,
    /// How much memory was attached.
    pub length: u64,
}

fn covers(outer: &Range<u64>, inner: &Range<u64>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

impl Space {
    /// A request is judged by the regions, so those must not be about to change.
    pub fn check_steady(&self) -> Result {
        Ok(require(self.flight.is_none(), Status::Busy)?)
    }

    pub fn take_off(&mut self, owner: Handle, change: Change) -> Result {
        self.check_steady()?;
        self.flight = Some(Flight { owner, change, stage: Stage::Airborne });
        Ok(())
    }

    pub fn change(&self) -> Option<&Change> {
        self.flight.as_ref().map(|flight| &flight.change)
    }

    /// Whether no entry may open for now: a change or a fork is between two of its steps.
    pub(super) fn is_settling(&self) -> bool {
        !self.steps.is_empty()
            || matches!(self.flight, Some(Flight { stage: Stage::Forking(_), .. }))
    }

    /// Whether the call in flight may take away a page, or its contents or permissions.
    pub fn is_changing(&self, address: u64) -> bool {
        self.change().is_some_and(|change| match change {
            Change::Map(wish) | Change::Attach(wish) => wish.replaced().contains(&address),
            Change::Remap { wish, old, .. } => {
                old.contains(&address) || wish.replaced().contains(&address)
            }
            Change::Edit(_, Edit::Mark(_) | Edit::Unmark(_)) => false,
            Change::Shrink { end: range, .. }
            | Change::Rearrange(range, _)
            | Change::Edit(range, _)
            | Change::Discard(range) => range.contains(&address),
            &Change::Break(end) => {
                end >= self.heap.start
                    && (page_end(end)..page_end(self.heap.end)).contains(&address)
            }
            Change::Punch(_) | Change::Detach(_) | Change::Fork => false,
        })
    }

    fn stage(&self) -> Stage {
        self.flight.as_ref().expect("it took off with the call").stage
    }

    pub(super) fn set_stage(&mut self, stage: Stage) {
        self.flight.as_mut().expect("it took off with the call").stage = stage;
    }

    /// Whether the call in flight has had an effect, and so cannot be made again.
    pub fn is_cut_short(&self) -> bool {
        self.stage() == Stage::CutShort
    }

    /// Applies the change that the kernel says it made. If this needs something, it is repeated.
    pub fn land(&mut self, memory: &Memory<impl Machine>, result: u64) -> Result<Landing> {
        let landing = match self.stage() {
            Stage::Landed(landing) => landing,
            Stage::Airborne => {
                let change = self.prepare_steps(memory)?;
                let landing =
                    self.plan(memory, change, result).inspect_err(|_| self.steps.clear())?;
                self.set_stage(Stage::Landed(landing));
                landing
            }
            Stage::CutShort | Stage::Forking(_) => return Err(Status::BadResult.into()),
        };
        self.take_steps(memory)?;
        Ok(landing)
    }

    /// Applies the part of a failing change that the kernel says it made. This too is repeated.
    pub fn cut_short(&mut self, memory: &Memory<impl Machine>, done: Range<u64>) -> Result {
        if self.steps.is_empty() {
            let is_pages =
                user_pages(done.start, done.end.wrapping_sub(done.start)) == Some(done.clone());
            require(is_pages && !done.is_empty(), Status::BadArgument)?;
            let partial = self.partial_change(done)?;
            self.prepare_steps(memory)?;
            self.plan(memory, partial, 0)?;
            self.set_stage(Stage::CutShort);
        }
        self.take_steps(memory)
    }

    /// Ends a thread's flight, once every step of it has been taken.
    pub fn end_flight(&mut self, memory: &Memory<impl Machine>, thread: Handle) -> Result {
        if self.flight.as_ref().is_some_and(|flight| flight.owner == thread) {
            self.take_steps(memory)?;
            self.flight = None;
        }
        Ok(())
    }

    /// Linux protects and advises in the order of addresses, and unmaps before it maps.
    fn partial_change(&self, done: Range<u64>) -> Result<Change> {
        let starts = |range: &Range<u64>| range.start == done.start && covers(range, &done);
        let removal = Change::Edit(done.clone(), Edit::Remove);
        let (is_asked, partial) = match self.change().ok_or(Status::BadCall)? {
            Change::Edit(range, edit) if *edit != Edit::Remove => {
                (starts(range), Change::Edit(done.clone(), *edit))
            }
            Change::Discard(range) => (starts(range), Change::Discard(done.clone())),
            Change::Map(wish) | Change::Attach(wish) => (covers(&wish.replaced(), &done), removal),
            Change::Rearrange(range, _) => (covers(range, &done), removal),
            Change::Remap { wish, old, .. } => {
                let end = old.start.saturating_add(wish.length)..old.end;
                (covers(&wish.replaced(), &done) || covers(&end, &done), removal)
            }
            _ => (false, removal),
        };
        Guard::CutWithin.require(is_asked, Status::BadArgument)?;
        Ok(partial)
    }

    /// Does all that can be refused for want of something, and returns the change.
    fn prepare_steps(&mut self, memory: &Memory<impl Machine>) -> Result<Change> {
        memory.need_room()?;
        self.release_changing(memory)?;
        self.version += 1;
        Ok(self.change().expect("it took off with the call").clone())
    }

    /// Checks a result, and lists the steps that it calls for.
    fn plan(
        &mut self,
        memory: &Memory<impl Machine>,
        change: Change,
        result: u64,
    ) -> Result<Landing> {
        let mut landing = Landing { result, length: 0 };
        match change {
            Change::Map(wish) => {
                self.plan_map(wish, result)?;
                if let Backing::Object { name: name @ OBJECT_NAMES.., .. } = wish.region.backing {
                    self.objects.add_anonymous(memory, name)?;
                }
            }
            Change::Attach(wish) => {
                let (start, told) = (result % USER_END, result / USER_END * PAGE_SIZE);
                let may_grow = !matches!(wish.place, Place::Over(_));
                let length = if may_grow { wish.length.max(told) } else { wish.length };
                if length > wish.length {
                    self.check_place(Place::Near(0), start, length)?;
                }
                self.plan_map(Wish { length, ..wish }, start)?;
                landing = Landing { result: start, length };
            }
            Change::Remap { wish, old, keeps_old, is_possible } => {
                require(is_possible, Status::BadResult)?;
                self.plan_remap(wish, old, keeps_old, result)?;
            }
            Change::Shrink { start, end } => {
                Guard::Placement.require(result == start, Status::BadResult)?;
                self.plan_edit(end, Edit::Remove);
            }
            Change::Break(asked) => self.plan_break(asked, result)?,
            Change::Edit(range, edit) => self.plan_edit(range, edit),
            Change::Discard(range) => self.plan_discard(range),
            Change::Punch(left) => {
                Guard::PunchWhole.require(!self.has_object_in(&left), Status::BadResult)?;
            }
            Change::Rearrange(range, None) => self.steps.push_back(Step::Close(range)),
            Change::Rearrange(range, Some(backing)) => self.plan_edit(range, Edit::Back(backing)),
            Change::Detach(start) => {
                self.steps.push_back(Step::Detach { start, left: start.min(USER_END)..USER_END });
            }
            Change::Fork => {}
        }
        Ok(landing)
    }

    fn check_place(&self, place: Place, start: u64, length: u64) -> Result<Range<u64>> {
        let start = if Guard::Aligned.is_on() { start } else { page_of(start) };
        let range = user_pages(start, length).ok_or(Status::BadResult)?;
        let is_as_asked = match place {
            Place::Near(hint) if hint == start => self.regions.has_room_for(&range),
            Place::Near(_) => self.regions.may_choose(&range),
            Place::Free(asked) => start == asked && self.regions.first(&range).is_none(),
            Place::Over(asked) => start == asked,
            Place::Unmoved => false,
        };
        Guard::Placement.require(is_as_asked && !range.is_empty(), Status::BadResult)?;
        Ok(range)
    }

    fn plan_discard(&mut self, range: Range<u64>) {
        self.steps.extend([Step::Close(range.clone()), Step::Reset(range)]);
    }

    fn plan_edit(&mut self, range: Range<u64>, edit: Edit) {
        match edit {
            Edit::Remove => self.plan_discard(range.clone()),
            Edit::Protect(_) | Edit::Back(_) => self.steps.push_back(Step::Close(range.clone())),
            Edit::Mark(_) | Edit::Unmark(_) => {}
        }
        self.steps.push_back(Step::Edit(range, edit));
    }

    fn plan_map(&mut self, wish: Wish, start: u64) -> Result {
        let range = self.check_place(wish.place, start, wish.length)?;
        if let Place::Over(_) = wish.place {
            self.plan_edit(range.clone(), Edit::Remove);
        }
        self.steps.push_back(Step::Insert(range, wish.region.moved(start)));
        Ok(())
    }

    fn plan_remap(&mut self, wish: Wish, old: Range<u64>, keeps_old: bool, start: u64) -> Result {
        if start == old.start && !keeps_old && !matches!(wish.place, Place::Over(_)) {
            return self.plan_resize(old.end, start + wish.length, wish.region);
        }
        let new = self.check_place(wish.place, start, wish.length)?;
        require(new.end <= old.start || old.end <= new.start, Status::BadResult)?;
        let distance = new.start.wrapping_sub(old.start);
        let kept = old.start..old.end.min(old.start + wish.length);
        self.plan_edit(new.clone(), Edit::Remove);
        self.steps.extend([Step::Close(old.clone()), Step::Shift { left: kept, distance }]);
        self.steps.push_back(Step::Reset(old.clone()));
        if !keeps_old {
            self.steps.push_back(Step::Edit(old, Edit::Remove));
        }
        self.steps.push_back(Step::Insert(new, wish.region.moved(distance)));
        Ok(())
    }

    /// Moves the end of a region.
    fn plan_resize(&mut self, from: u64, to: u64, region: Region) -> Result {
        if to < from {
            self.plan_edit(to..from, Edit::Remove);
        } else if from < to {
            let range = self.check_place(Place::Near(0), from, to - from)?;
            self.steps.push_back(Step::Insert(range, region));
        }
        Ok(())
    }

    /// `brk` returns the new break, or the old one if it fails. The first call finds the heap.
    fn plan_break(&mut self, asked: u64, result: u64) -> Result {
        require((LOWEST_CHOICE..USER_END).contains(&result), Status::BadResult)?;
        let is_first = self.heap.end == 0;
        require(!is_first || result.is_multiple_of(PAGE_SIZE), Status::BadResult)?;
        let heap = if is_first { result..result } else { self.heap.clone() };
        let is_as_asked = result == heap.end || result == asked && asked >= heap.start;
        Guard::BreakAsAsked.require(is_as_asked, Status::BadResult)?;
        self.plan_resize(page_end(heap.end), page_end(result), Region::DATA)?;
        self.heap = heap.start..result;
        Ok(())
    }
}
