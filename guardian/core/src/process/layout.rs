// SPDX-License-Identifier: BSD-3-Clause
//! Changes to an address space, applied when the kernel's result has been checked.
//!
//! One is under way at a time. Meanwhile no entry opens in the ranges that it may take away, so a
//! sibling thread never meets a page that only one of the kernel and the Guardian has dropped.

use crate::prelude::*;

/// Where the process asked for new memory to go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// Where there is none.
    Anywhere,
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

#[derive(Clone)]
pub enum Change {
    /// An image region's origin is relative to its start.
    Map(Wish),
    /// The kernel may give a greater length, unless that would replace more memory.
    Attach(Wish),
    /// With the old range, and whether that stays mapped.
    Remap(Wish, Range<u64>, bool),
    Unmap(Range<u64>),
    Protect(Range<u64>, u8),
    Discard(Range<u64>),
    Mark(Range<u64>, fn(Region) -> Region),
    Break(u64),
    Detach(u64),
    Fork,
}

impl Wish {
    fn replaces(self, address: u64) -> bool {
        matches!(self.place, Place::Over(start) if address.wrapping_sub(start) < self.length)
    }
}

impl Process {
    pub fn is_changing(&self, address: u64) -> bool {
        use Change::*;
        let heap = &self.settings.heap;
        let given_up = |end| page_end(end)..page_end(heap.end);
        self.flight.as_ref().is_some_and(|(_, change)| match change {
            Map(wish) | Attach(wish) => wish.replaces(address),
            Remap(wish, old, _) => old.contains(&address) || wish.replaces(address),
            Unmap(range) | Protect(range, _) | Discard(range) => range.contains(&address),
            &Break(end) => end >= heap.start && given_up(end).contains(&address),
            Mark(..) | Detach(_) | Fork => false,
        })
    }

    fn check_place(&self, place: Place, start: u64, length: u64) -> Result<Range<u64>> {
        let range = user_pages(start, length).ok_or(Status::BadResult)?;
        let as_asked = match place {
            Place::Anywhere => self.regions.may_choose(&range),
            Place::Free(asked) => start == asked && self.regions.first(&range).is_none(),
            Place::Over(asked) => start == asked,
            Place::Unmoved => false,
        };
        require!(as_asked && !range.is_empty(), Status::BadResult);
        Ok(range)
    }
}

impl<M: Machine> Task<'_, M> {
    /// Applies the change that the kernel says it made, and returns the call's result. If this
    /// needs something, it can be repeated.
    pub fn land(&mut self, result: u64) -> Result<u64> {
        self.memory.need_room()?;
        let (process, memory) = (&mut *self.process, &mut *self.memory);
        (!process.is_plain).then(|| process.release_changing(&memory.machine)).transpose()?; // extension
        let (_, change) = process.flight.clone().expect("it took off with the call");
        let gives_address = matches!(change, Change::Remap(..) | Change::Break(_));
        match change {
            Change::Map(wish) => return self.map(wish, result),
            Change::Attach(wish) => {
                let (start, told) = (result % USER_END, result / USER_END * PAGE_SIZE);
                let length =
                    wish.length.max(if let Place::Over(_) = wish.place { 0 } else { told });
                if length > wish.length {
                    process.check_place(Place::Anywhere, start, length)?;
                }
                return self.map(Wish { length, ..wish }, start);
            }
            Change::Remap(wish, old, keep) => self.remap(wish, old, keep, result)?,
            Change::Break(end) => self.set_break(end, result)?,
            Change::Unmap(range) => self.unmap(&range)?,
            Change::Discard(range) => self.discard(&range)?,
            Change::Protect(range, protection) => {
                memory.close(&mut process.space, &range, 0);
                process.regions.edit(&range, |region| Some(Region { protection, ..region }));
            }
            Change::Mark(range, mark) => process.regions.edit(&range, |region| Some(mark(region))),
            Change::Detach(start) => {
                let all = start.min(USER_END)..USER_END;
                let backing = Backing::Shared { attached: Some(start) };
                let parts = process.regions.within(&all).filter(|(_, it)| it.backing == backing);
                parts.for_each(|(range, _)| memory.close(&mut process.space, &range, 0));
                process.regions.edit(&all, |region| (region.backing != backing).then_some(region));
            }
            Change::Fork => {}
        }
        Ok(if gives_address { result } else { 0 })
    }

    fn map(&mut self, wish: Wish, start: u64) -> Result<u64> {
        let range = self.process.check_place(wish.place, start, wish.length)?;
        if let Place::Over(_) = wish.place {
            self.unmap(&range)?;
        }
        self.process.regions.insert(&range, moved(wish.region, start));
        Ok(start)
    }

    fn discard(&mut self, range: &Range<u64>) -> Result {
        self.memory.close(&mut self.process.space, range, 0);
        self.process.ledger.reset(self.memory, range.clone())
    }

    fn unmap(&mut self, range: &Range<u64>) -> Result {
        self.discard(range).map(|()| self.process.regions.edit(range, |_| None))
    }

    fn remap(&mut self, wish: Wish, old: Range<u64>, keep_old: bool, start: u64) -> Result {
        if start == old.start && !keep_old && !matches!(wish.place, Place::Over(_)) {
            return self.resize(old.end, start + wish.length, wish.region);
        }
        let new = self.process.check_place(wish.place, start, wish.length)?;
        require!(new.end <= old.start || old.end <= new.start, Status::BadResult);
        self.process.ledger.check_reset(&old)?;
        self.discard(&new)?;
        let kept = old.start..old.end.min(old.start + wish.length);
        let copied = self.process.ledger.copy(self.memory, kept, start);
        if let Err(need) = copied.and_then(|()| self.memory.need_room()) {
            return self.discard(&new).and(Err(need));
        }
        if keep_old { self.discard(&old) } else { self.unmap(&old) }?;
        self.process.regions.edit(&new, |_| None);
        self.process.regions.insert(&new, moved(wish.region, start.wrapping_sub(old.start)));
        Ok(())
    }

    /// Moves the end of a region.
    fn resize(&mut self, from: u64, to: u64, region: Region) -> Result {
        if to <= from {
            return self.unmap(&(to..from));
        }
        let range = self.process.check_place(Place::Anywhere, from, to - from)?;
        self.process.regions.insert(&range, region);
        Ok(())
    }

    /// `brk` returns the new break, or the old one if it fails. The first call finds the heap.
    fn set_break(&mut self, asked: u64, result: u64) -> Result {
        require!((LOWEST_CHOICE..USER_END).contains(&result), Status::BadResult);
        let unknown = self.process.settings.heap.end == 0;
        require!(!unknown || result.is_multiple_of(PAGE_SIZE), Status::BadResult);
        let heap = if unknown { result..result } else { self.process.settings.heap.clone() };
        require!(result == heap.end || result == asked && asked >= heap.start, Status::BadResult);
        self.resize(page_end(heap.end), page_end(result), Region::DATA)?;
        self.process.settings.heap = heap.start..result;
        Ok(())
    }
}

fn page_end(address: u64) -> u64 {
    address.min(USER_END).next_multiple_of(PAGE_SIZE)
}

fn moved(mut region: Region, distance: u64) -> Region {
    let backing = &mut region.backing;
    if let Backing::Image { origin: at } | Backing::Shared { attached: Some(at) } = backing {
        *at = at.wrapping_add(distance);
    }
    region
}
