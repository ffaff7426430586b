// SPDX-License-Identifier: BSD-3-Clause
//! Changes to an address space, applied when the kernel's result has been checked.
//!
//! One is under way at a time. Meanwhile no entry opens in the ranges that it may take away, so a
//! sibling thread never meets a page that only one of the kernel and the Guardian has dropped.

use super::Process;
use super::regions::{Backing, LOWEST_CHOICE, Region};
use crate::address::{USER_END, user_pages};
use crate::error::Result;
use crate::machine::Machine;
use crate::memory::Memory;
use blindfold_abi::{PAGE_SIZE, status::Status};
use core::ops::Range;

/// Where the process asked for new memory to go.
#[derive(Clone, Copy)]
pub enum Place {
    /// Where there is none.
    Anywhere,
    /// Here, if there is none.
    Free(u64),
    /// Here, in place of what there is.
    Over(u64),
}

#[derive(Clone)]
pub enum Change {
    /// An image region's origin is relative to its start.
    Map {
        place: Place,
        length: u64,
        region: Region,
    },
    Unmap(Range<u64>),
    Protect(Range<u64>, u8),
    /// `place` is `None` if the range must stay where it is.
    Remap {
        old: Range<u64>,
        length: u64,
        place: Option<Place>,
        keep_old: bool,
        region: Region,
    },
    Discard(Range<u64>),
    Mark(Range<u64>, fn(Region) -> Region),
    Break(u64),
    /// The kernel may give a greater length, unless that would replace more memory.
    Attach {
        place: Place,
        length: u64,
        protection: u8,
    },
    Detach(u64),
    Fork,
}

pub struct Flight {
    pub thread: u64,
    pub change: Change,
}

impl Place {
    fn covers(self, length: u64, address: u64) -> bool {
        matches!(self, Self::Over(start) if address.wrapping_sub(start) < length)
    }
}

impl Process {
    pub fn is_changing(&self, address: u64) -> bool {
        let Some(Flight { change, .. }) = &self.flight else { return false };
        match change {
            Change::Map { place, length, .. } | Change::Attach { place, length, .. } => {
                place.covers(*length, address)
            }
            Change::Unmap(range) | Change::Protect(range, _) | Change::Discard(range) => {
                range.contains(&address)
            }
            Change::Remap { old, length, place, .. } => {
                old.contains(&address) || place.is_some_and(|place| place.covers(*length, address))
            }
            Change::Break(end) => self.settings.heap.as_ref().is_some_and(|heap| {
                *end >= heap.start && (page_end(*end)..page_end(heap.end)).contains(&address)
            }),
            Change::Mark(..) | Change::Detach(_) | Change::Fork => false,
        }
    }

    /// Applies a change that the kernel says it made, and returns the call's result. If this needs
    /// something, it can be repeated.
    pub fn apply(
        &mut self,
        memory: &mut Memory<impl Machine>,
        change: Change,
        result: u64,
    ) -> Result<u64> {
        memory.need_room()?;
        match change {
            Change::Map { place, length, region } => {
                let range = self.check_place(place, result, length)?;
                self.unmap(memory, &range)?;
                self.regions.insert(&range, moved(region, range.start));
                return Ok(result);
            }
            Change::Attach { place, length, protection } => {
                let start = result % USER_END;
                let told = if matches!(place, Place::Over(_)) { 0 } else { result / USER_END };
                let range = self.check_place(place, start, length.max(told * PAGE_SIZE))?;
                require!(
                    told * PAGE_SIZE <= length || self.regions.may_choose(&range),
                    Status::BadResult
                );
                self.unmap(memory, &range)?;
                let backing = Backing::Shared { attached: Some(start) };
                self.regions.insert(&range, Region::new(backing, protection));
                return Ok(start);
            }
            Change::Remap { old, length, place, keep_old, region } => {
                self.remap(memory, old, (place, result, length), keep_old, region)?;
                return Ok(result);
            }
            Change::Break(end) => return self.set_break(memory, end, result),
            Change::Unmap(range) => self.unmap(memory, &range)?,
            Change::Discard(range) => self.discard(memory, &range)?,
            Change::Protect(range, protection) => {
                memory.close(self.root, &mut self.tlb, &range, false);
                self.regions.edit(&range, |region| Some(Region { protection, ..region }));
            }
            Change::Mark(range, mark) => self.regions.edit(&range, |region| Some(mark(region))),
            Change::Detach(start) => {
                let backing = Backing::Shared { attached: Some(start) };
                let all = start.min(USER_END)..USER_END;
                memory.close(self.root, &mut self.tlb, &all, false);
                self.regions.edit(&all, |region| (region.backing != backing).then_some(region));
            }
            Change::Fork => {}
        }
        Ok(0)
    }

    fn check_place(&self, place: Place, start: u64, length: u64) -> Result<Range<u64>> {
        let range = user_pages(start, length).ok_or(Status::BadResult)?;
        let as_asked = match place {
            Place::Anywhere => self.regions.may_choose(&range),
            Place::Free(asked) => start == asked && self.regions.is_free(&range),
            Place::Over(asked) => start == asked,
        };
        require!(as_asked && !range.is_empty(), Status::BadResult);
        Ok(range)
    }

    fn discard(&mut self, memory: &mut Memory<impl Machine>, range: &Range<u64>) -> Result {
        memory.close(self.root, &mut self.tlb, range, false);
        self.ledger.reset(memory, range)
    }

    fn unmap(&mut self, memory: &mut Memory<impl Machine>, range: &Range<u64>) -> Result {
        self.discard(memory, range)?;
        self.regions.remove(range);
        Ok(())
    }

    fn remap(
        &mut self,
        memory: &mut Memory<impl Machine>,
        old: Range<u64>,
        (place, start, length): (Option<Place>, u64, u64),
        keep_old: bool,
        region: Region,
    ) -> Result {
        if start == old.start && !keep_old && !matches!(place, Some(Place::Over(_))) {
            return self.resize(memory, old.end, start + length, region);
        }
        let new = self.check_place(place.ok_or(Status::BadResult)?, start, length)?;
        require!(new.end <= old.start || old.end <= new.start, Status::BadResult);
        self.ledger.check_reset(&old)?;
        memory.close(self.root, &mut self.tlb, &old, false);
        self.discard(memory, &new)?;
        let kept = old.start..old.end.min(old.start + length);
        let copied = self.ledger.copy(memory, &kept, new.start).and_then(|()| memory.need_room());
        if let Err(need) = copied {
            self.ledger.reset(memory, &new)?;
            return Err(need);
        }
        self.ledger.reset(memory, &old)?;
        if !keep_old {
            self.regions.remove(&old);
        }
        self.regions.remove(&new);
        self.regions.insert(&new, moved(region, new.start.wrapping_sub(old.start)));
        Ok(())
    }

    /// Moves the end of a region.
    fn resize(
        &mut self,
        memory: &mut Memory<impl Machine>,
        from: u64,
        to: u64,
        region: Region,
    ) -> Result {
        if to < from {
            return self.unmap(memory, &(to..from));
        }
        if to > from {
            let range = self.check_place(Place::Anywhere, from, to - from)?;
            self.regions.insert(&range, region);
        }
        Ok(())
    }

    /// `brk` returns the new break, or the old one if it fails.
    fn set_break(
        &mut self,
        memory: &mut Memory<impl Machine>,
        asked: u64,
        result: u64,
    ) -> Result<u64> {
        require!((LOWEST_CHOICE..USER_END).contains(&result), Status::BadResult);
        let Some(heap) = self.settings.heap.clone() else {
            require!(result.is_multiple_of(PAGE_SIZE), Status::BadResult);
            self.settings.heap = Some(result..result);
            return Ok(result);
        };
        require!(result == heap.end || result == asked && asked >= heap.start, Status::BadResult);
        self.resize(memory, page_end(heap.end), page_end(result), Region::DATA)?;
        self.settings.heap = Some(heap.start..result);
        Ok(result)
    }
}

fn page_end(address: u64) -> u64 {
    address.min(USER_END).next_multiple_of(PAGE_SIZE)
}

fn moved(region: Region, distance: u64) -> Region {
    let backing = match region.backing {
        Backing::Image { origin } => Backing::Image { origin: origin.wrapping_add(distance) },
        Backing::Shared { attached } => {
            Backing::Shared { attached: attached.map(|at| at.wrapping_add(distance)) }
        }
        other => other,
    };
    Region { backing, ..region }
}
