// SPDX-License-Identifier: BSD-3-Clause
//! `MADV_REMOVE` of objects' pages.
//!
//! Other members map those too, so this change cannot wait to land. The kernel has it applied a
//! mapping at a time, while it keeps their faults away, and the flight keeps what is left.

use core::ops::Range;

use blindfold_abi::PAGE_SIZE;
use blindfold_abi::status::Status;
use blindfold_guards::Guard;

use super::change::Flight;
use super::objects::OBJECT_END;
use super::{Change, Space};
use crate::arch::USER_END;
use crate::frames::Memory;
use crate::platform::{Budget, Machine, Result, require};

/// What it takes to look at a region, and at its object.
const LOOK_COST: u64 = 400;

impl Space {
    pub fn has_object_in(&self, range: &Range<u64>) -> bool {
        self.regions.within(range).any(|found| found.region.backing.is_object())
    }

    /// Takes a step toward having discarded what the call in flight asked to, up to an address.
    pub fn punch(&mut self, memory: &Memory<impl Machine>, end: u64) -> Result {
        let Some(Flight { change: Change::Punch(left), .. }) = &mut self.flight else {
            return Err(Status::BadCall.into());
        };
        require(end.is_multiple_of(PAGE_SIZE) && end <= USER_END, Status::BadArgument)?;
        Guard::PunchAsked.require(end <= left.end, Status::BadArgument)?;
        let budget = &mut Budget::step();
        for found in self.regions.within(&(left.start..end)) {
            budget.spend(LOOK_COST)?;
            let part = left.start.max(found.range.start)..end.min(found.range.end);
            if let Some(first) = found.region.backing.spot(part.start) {
                let mut offsets =
                    first.offset..OBJECT_END.min(first.offset + (part.end - part.start));
                let punched = self.objects.punch(memory, first.name, &mut offsets, budget);
                left.start = part.start + (offsets.start - first.offset);
                punched?;
            }
            left.start = part.end;
        }
        Ok(())
    }
}
