// SPDX-License-Identifier: BSD-3-Clause
//! What a process has asked to have at each address.

use alloc::collections::BTreeMap;
use core::cell::Cell;
use core::ops::Range;

use blindfold_abi::call::STACK_RESERVE;
use blindfold_guards::Guard;

use super::objects::{OBJECT_END, Spot};
use crate::arch::linux::Protection;
use crate::arch::{Access, page_of};
use crate::platform::{Budget, Result};

/// How far below a stack a touch may be and still extend it.
const MAX_STACK_STEP: u64 = 256 << 20;
/// The gap below a stack, as on Linux. Without it, a stack could run into public memory.
const STACK_GAP: u64 = 1 << 20;
/// The kernel may choose no address below this, so null pointers keep faulting.
pub const LOWEST_CHOICE: u64 = 64 << 10;

const REMOVE_COST: u64 = 200;
/// Freeing a whole map costs far less for each region, but cannot be divided.
const FREED_AT_ONCE: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backing {
    /// Zeros, until written.
    Anonymous,
    /// The signed image, whose page 0 would lie at `origin`, until written.
    Image { origin: u64 },
    /// An object of the instance, whose offset 0 would lie at `origin`.
    Object { name: u64, origin: u64 },
    /// The kernel's to choose and to see, until written.
    File,
    /// Public. A System V segment knows the address at which it was attached.
    Shared { attached: Option<u64> },
}

impl Backing {
    pub const PUBLIC: Self = Self::Shared { attached: None };

    /// Whether the kernel supplies the contents. If so, they are never instructions.
    pub fn is_the_kernels(self) -> bool {
        matches!(self, Self::File | Self::Shared { .. })
    }

    pub fn is_public(self) -> bool {
        matches!(self, Self::Shared { .. })
    }

    pub fn is_object(self) -> bool {
        matches!(self, Self::Object { .. })
    }

    /// Where an address lies in the object, if there is one and it reaches that far.
    pub fn spot(self, address: u64) -> Option<Spot> {
        let Self::Object { name, origin } = self else { return None };
        let offset = address.wrapping_sub(origin);
        (offset < OBJECT_END).then_some(Spot { name, offset })
    }
}

bitflags::bitflags! {
    /// What a fork does with a region, other than copy it.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Inheritance: u8 {
        const SKIP = 1;
        const WIPE = 2;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub backing: Backing,
    pub protection: Protection,
    pub inheritance: Inheritance,
    pub grows_down: bool,
    /// It is of huge pages, which Linux can run out of.
    pub is_huge: bool,
}

impl Region {
    pub const DATA: Self = Self::new(Backing::Anonymous, Protection::READ.union(Protection::WRITE));

    pub const fn new(backing: Backing, protection: Protection) -> Self {
        Self {
            backing,
            protection,
            inheritance: Inheritance::empty(),
            grows_down: false,
            is_huge: false,
        }
    }

    pub fn allows(&self, access: Access) -> bool {
        match access {
            Access::Read => !(self.protection - Protection::GUARDED).is_empty(),
            Access::Write => self.protection.contains(Protection::WRITE),
            Access::Execute => {
                self.protection.contains(Protection::EXECUTE) && !self.backing.is_the_kernels()
            }
        }
    }

    /// The same region, this much further on.
    pub fn moved(mut self, distance: u64) -> Self {
        if let Backing::Image { origin: at }
        | Backing::Object { origin: at, .. }
        | Backing::Shared { attached: Some(at) } = &mut self.backing
        {
            *at = at.wrapping_add(distance);
        }
        self
    }
}

/// A region, and where it lies.
pub struct Mapping {
    pub range: Range<u64>,
    pub region: Region,
}

#[derive(Clone, Copy, PartialEq)]
struct Stored {
    start: u64,
    region: Region,
}

/// Neighbours always differ. No method allocates more than a few nodes.
#[derive(Default)]
pub struct Regions {
    by_end: BTreeMap<u64, Stored>,
    /// Where the first stack may grow. A frame can be large, and step over a gap.
    stack_reserve: Range<u64>,
    /// What [`Self::find`] last found, until anything changes. A fault asks twice for one address.
    recent: Cell<Option<(u64, Stored)>>,
}

impl Regions {
    pub fn reserve_below(&mut self, stack: u64) {
        self.stack_reserve = stack.saturating_sub(STACK_RESERVE)..stack;
    }

    pub fn inherit_reserve(&mut self, parent: &Self) {
        self.stack_reserve = parent.stack_reserve.clone();
    }

    /// The regions that end after an address, in order.
    #[inline(always)]
    fn after(&self, address: u64) -> impl Iterator<Item = Mapping> {
        let later = self.by_end.range(address.saturating_add(1)..);
        later.map(|(&end, stored)| Mapping { range: stored.start..end, region: stored.region })
    }

    pub fn within(&self, range: &Range<u64>) -> impl Iterator<Item = Mapping> + use<'_> {
        let Range { start, end } = *range;
        self.after(start).take_while(move |found| found.range.start < end && start < end)
    }

    pub fn first(&self, range: &Range<u64>) -> Option<Mapping> {
        if range.is_empty() { None } else { self.within(range).next() }
    }

    /// The region that holds an address, or the stack above that may grow to hold it.
    pub fn find(&self, address: u64) -> Option<Mapping> {
        if let Some((end, Stored { start, region })) = self.recent.get()
            && (start..end).contains(&address)
        {
            return Some(Mapping { range: start..end, region });
        }
        let next = self.after(address).next()?;
        self.recent
            .set(Some((next.range.end, Stored { start: next.range.start, region: next.region })));
        let may_grow = || {
            let lowest = next.range.start.saturating_sub(MAX_STACK_STEP).max(LOWEST_CHOICE);
            let gap = address.saturating_sub(STACK_GAP)..address;
            address >= lowest && self.within(&gap).all(|below| !below.region.allows(Access::Read))
        };
        (next.range.start <= address || next.region.grows_down && may_grow()).then_some(next)
    }

    /// Whether a range is free, and clear of null pointers and of the gap below any stack.
    pub fn has_room_for(&self, range: &Range<u64>) -> bool {
        let is_clear = |next: Mapping| {
            let has_gap = next.region.grows_down && Guard::StackGap.is_on();
            next.range.start >= range.end + if has_gap { STACK_GAP } else { 0 }
        };
        Guard::NullGap.passes(range.start >= LOWEST_CHOICE)
            && self.after(range.start).next().is_none_or(is_clear)
    }

    /// Whether the kernel may choose this range for new memory.
    pub fn may_choose(&self, range: &Range<u64>) -> bool {
        let is_outside =
            range.end <= self.stack_reserve.start || self.stack_reserve.end <= range.start;
        Guard::StackReserve.passes(is_outside) && self.has_room_for(range)
    }

    pub fn grow_to(&mut self, address: u64) {
        self.recent.take();
        if let Some((_, stack)) = self.by_end.range_mut(address + 1..).next() {
            stack.start = stack.start.min(page_of(address));
        }
    }

    /// The range must be free, or else be just one region, which this replaces.
    pub fn insert(&mut self, range: &Range<u64>, region: Region) {
        self.recent.take();
        let Range { mut start, end } = *range;
        if let Some(&below) = self.by_end.get(&start).filter(|below| below.region == region) {
            self.by_end.remove(&start);
            start = below.start;
        }
        match self.by_end.range_mut(end + 1..).next() {
            Some((_, above)) if *above == (Stored { start: end, region }) => {
                above.start = start;
                self.by_end.remove(&end);
            }
            _ if start < end => _ = self.by_end.insert(end, Stored { start, region }),
            _ => {}
        }
    }

    /// Copies one of a parent's, whose neighbours differ from it already.
    pub fn inherit(&mut self, Mapping { range, region }: &Mapping) {
        self.recent.take();
        self.by_end.insert(range.end, Stored { start: range.start, region: *region });
    }

    /// Replaces or removes the part of a region that lies in a range.
    pub fn replace(&mut self, found: &Mapping, range: &Range<u64>, new: Option<Region>) {
        self.recent.take();
        let piece = found.range.start.max(range.start)..found.range.end.min(range.end);
        let region = found.region;
        if piece.end < found.range.end {
            self.by_end.insert(found.range.end, Stored { start: piece.end, region });
        }
        if found.range.start < piece.start {
            self.by_end.insert(piece.start, Stored { start: found.range.start, region });
        }
        match new {
            Some(region) => self.insert(&piece, region),
            None => _ = self.by_end.remove(&piece.end),
        }
    }

    /// Takes a step toward removing them all.
    pub fn clear(&mut self, budget: &mut Budget) -> Result {
        self.recent.take();
        while self.by_end.len() > FREED_AT_ONCE {
            self.by_end.pop_last();
            budget.spend(REMOVE_COST)?;
        }
        self.by_end.clear();
        Ok(())
    }
}
