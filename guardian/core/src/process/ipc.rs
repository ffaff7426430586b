// SPDX-License-Identifier: BSD-3-Clause
//! What a process has been told of System V objects, whose sizes only the kernel knows.

use alloc::collections::{BTreeMap, VecDeque};
use core::ops::Bound;

use blindfold_abi::status::Status;
use blindfold_guards::Guard;

use crate::frames::Memory;
use crate::platform::{Budget, Machine, Result};

/// More than Linux has segments, unless it is told otherwise. Others may remove objects unseen, so
/// beyond this the lowest ids are forgotten, which are the oldest.
const MAX_KNOWN: usize = 4096;
/// A removed segment can still be attached while it is in use, so the last few stay known.
const MAX_REMOVED: usize = 16;

const COPY_COST: u64 = 400;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum IpcId {
    Segment(u32),
    Semaphores(u32),
}

/// The kernel may give two objects one id, so each size is the one that is safe for both.
#[derive(Clone, Copy)]
struct Sizes {
    /// The most bytes that the process takes a segment to have.
    expected: u64,
    /// The fewest bytes that it has attached of it, or the fewest semaphores that it asked of a set.
    least: Option<u64>,
}

#[derive(Default)]
pub struct Ipc {
    known: BTreeMap<IpcId, Sizes>,
    removed: VecDeque<IpcId>,
}

impl Ipc {
    /// The sizes of an object, for whose addition there is room.
    fn sizes(&mut self, object: IpcId) -> &mut Sizes {
        if self.known.len() == MAX_KNOWN && !self.known.contains_key(&object) {
            self.known.pop_first();
        }
        self.known.entry(object).or_insert(Sizes { expected: 0, least: None })
    }

    /// How long an attachment of a segment must be.
    pub fn expected_size(&self, segment: u32) -> u64 {
        self.known.get(&IpcId::Segment(segment)).map_or(0, |sizes| sizes.expected)
    }

    /// How many semaphores of a set the process has room for.
    pub fn semaphores(&self, set: u32) -> u64 {
        self.known.get(&IpcId::Semaphores(set)).and_then(|sizes| sizes.least).unwrap_or(0)
    }

    /// The process has asked for a segment of at least this size.
    pub fn expect_size(&mut self, segment: u32, size: u64) {
        self.removed.retain(|&removed| removed != IpcId::Segment(segment));
        let sizes = self.sizes(IpcId::Segment(segment));
        sizes.expected = sizes.expected.max(size);
    }

    /// The kernel says that a segment has this size. The process will use that much of it, and
    /// beyond a shorter attachment may lie private memory.
    pub fn hear_size(&mut self, segment: u32, size: u64) -> Result {
        let sizes = self.sizes(IpcId::Segment(segment));
        Guard::SegmentSize
            .require(sizes.least.is_none_or(|least| size <= least), Status::BadResult)?;
        if Guard::SegmentSize.is_on() {
            sizes.expected = sizes.expected.max(size);
        }
        Ok(())
    }

    /// The process has attached this many bytes of a segment, or asked for this many semaphores.
    pub fn limit(&mut self, object: IpcId, size: u64) {
        let sizes = self.sizes(object);
        sizes.least = Some(sizes.least.map_or(size, |least| least.min(size)));
    }

    pub fn remove(&mut self, object: IpcId) {
        if matches!(object, IpcId::Semaphores(_)) {
            self.known.remove(&object);
        } else if self.known.contains_key(&object) && !self.removed.contains(&object) {
            self.removed.push_back(object);
            if self.removed.len() > MAX_REMOVED
                && let Some(oldest) = self.removed.pop_front()
            {
                self.known.remove(&oldest);
            }
        }
    }

    /// Takes a step toward knowing what a parent does.
    pub(super) fn copy_from(
        &mut self,
        memory: &Memory<impl Machine>,
        parent: &Self,
        budget: &mut Budget,
    ) -> Result {
        let after = self
            .known
            .last_key_value()
            .map_or(Bound::Unbounded, |(&last, _)| Bound::Excluded(last));
        for (&object, &sizes) in parent.known.range((after, Bound::Unbounded)) {
            budget.spend(COPY_COST)?;
            memory.need_room()?;
            *self.sizes(object) = sizes;
        }
        Ok(())
    }
}
