// SPDX-License-Identifier: BSD-3-Clause
//! The steps that a change is made of. Each keeps what is left of its range, so that it can stop
//! for want of memory or of time, and go on from there. No entry opens in between.

use core::ops::Range;

use super::regions::Inheritance;
use super::{Backing, Region, Space};
use crate::arch::Access;
use crate::arch::linux::Protection;
use crate::frames::Memory;
use crate::platform::{Budget, Machine, Result};

/// What it takes to change a region, and to pass over one.
const EDIT_COST: u64 = 1_000;
const LOOK_COST: u64 = 40;

/// What becomes of each region in a range.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edit {
    Remove,
    Protect(Protection),
    Mark(Inheritance),
    Unmark(Inheritance),
    /// It becomes a new mapping of this.
    Back(Backing),
}

impl Edit {
    fn apply(self, region: Region) -> Option<Region> {
        match self {
            Self::Remove => None,
            Self::Protect(protection) => Some(Region { protection, ..region }),
            Self::Mark(mark) => Some(Region { inheritance: region.inheritance | mark, ..region }),
            Self::Unmark(mark) => Some(Region { inheritance: region.inheritance - mark, ..region }),
            Self::Back(backing) => Some(Region::new(backing, region.protection)),
        }
    }
}

pub(super) enum Step {
    /// Closes every entry.
    Close(Range<u64>),
    /// Forgets what was written.
    Reset(Range<u64>),
    /// Moves what was written.
    Shift {
        left: Range<u64>,
        distance: u64,
    },
    Edit(Range<u64>, Edit),
    Insert(Range<u64>, Region),
    /// Removes what is left of the segment that was attached at an address.
    Detach {
        start: u64,
        left: Range<u64>,
    },
}

impl Space {
    pub(super) fn take_steps(&mut self, memory: &Memory<impl Machine>) -> Result {
        let budget = &mut Budget::step();
        let Self { steps, tree, ledger, regions, .. } = self;
        while let Some(step) = steps.front_mut() {
            match step {
                Step::Close(left) => tree.close(memory, left, Access::Read, budget)?,
                Step::Reset(left) => ledger.reset(memory, left, budget)?,
                Step::Shift { left, distance } => ledger.shift(memory, left, *distance, budget)?,
                Step::Edit(left, edit) => {
                    while let Some(found) = regions.first(left) {
                        budget.spend(EDIT_COST)?;
                        memory.need_room()?;
                        regions.replace(&found, left, edit.apply(found.region));
                        left.start = found.range.end;
                    }
                }
                Step::Insert(range, region) => {
                    memory.need_room()?;
                    regions.insert(range, *region);
                }
                Step::Detach { start, left } => {
                    let backing = Backing::Shared { attached: Some(*start) };
                    let mut part = None;
                    for found in regions.within(left) {
                        budget.spend(LOOK_COST)?;
                        memory.need_room()?;
                        left.start = found.range.end;
                        if found.region.backing == backing {
                            part = Some(found.range);
                            break;
                        }
                    }
                    if let Some(range) = part {
                        steps.push_front(Step::Edit(range.clone(), Edit::Remove));
                        steps.push_front(Step::Close(range));
                        continue;
                    }
                }
            }
            steps.pop_front();
        }
        Ok(())
    }
}
