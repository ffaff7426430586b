// SPDX-License-Identifier: BSD-3-Clause
//! Sets of user addresses.

use alloc::vec::Vec;
use core::ops::Range;

use crate::frames::reserve;
use crate::platform::Result;

/// Addresses mostly come in order, and are put in order once if they do not.
#[derive(Default)]
pub struct RangeSet {
    ranges: Vec<Range<u64>>,
    /// They may be out of order, or touch.
    is_untidy: bool,
}

impl RangeSet {
    pub fn ranges(&self) -> &[Range<u64>] {
        &self.ranges
    }

    pub fn capacity(&self) -> usize {
        self.ranges.capacity()
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.ranges.clear();
        self.is_untidy = false;
    }

    /// After this, the next few additions or removals cannot fail.
    #[inline(always)]
    pub fn reserve(&mut self, more: usize) -> Result {
        reserve(&mut self.ranges, more)
    }

    #[inline(always)]
    pub fn add(&mut self, range: Range<u64>) -> Result {
        // Most sets get one range, in the room that an earlier call left.
        if self.ranges.is_empty() && self.ranges.capacity() != 0 {
            self.ranges.push(range);
            return Ok(());
        }
        self.add_among(range)
    }

    #[inline(never)]
    fn add_among(&mut self, range: Range<u64>) -> Result {
        self.reserve(1)?;
        match self.ranges.last_mut() {
            Some(last) if (last.start..=last.end).contains(&range.start) => {
                last.end = last.end.max(range.end);
            }
            last => {
                self.is_untidy |= last.is_some_and(|last| range.start < last.start);
                self.ranges.push(range);
            }
        }
        Ok(())
    }

    pub fn remove(&mut self, range: Range<u64>) -> Result {
        self.reserve(1)?;
        let first = self.first_ending_after(range.start);
        let count = self.ranges[first..].iter().take_while(|found| found.start < range.end).count();
        if count != 0 {
            let before = self.ranges[first].start..range.start;
            let after = range.end..self.ranges[first + count - 1].end;
            self.ranges.drain(first..first + count);
            for kept in [after, before].into_iter().filter(|kept| !kept.is_empty()) {
                self.ranges.insert(first, kept);
            }
        }
        Ok(())
    }

    /// How many addresses from this one on are in the set.
    #[inline(always)]
    pub fn extent(&mut self, address: u64) -> u64 {
        let index = if self.ranges.len() == 1 { 0 } else { self.first_ending_after(address) };
        self.ranges
            .get(index)
            .filter(|found| found.contains(&address))
            .map_or(0, |found| found.end - address)
    }

    /// The first part of a range that is not in the set.
    #[inline(always)]
    pub fn first_gap(&mut self, range: &Range<u64>) -> Option<Range<u64>> {
        let start = range.start + self.extent(range.start);
        if start >= range.end {
            return None;
        }
        let next = self.first_ending_after(start);
        Some(start..self.ranges.get(next).map_or(range.end, |found| found.start.min(range.end)))
    }

    #[inline(never)]
    fn first_ending_after(&mut self, address: u64) -> usize {
        if self.is_untidy {
            self.tidy();
        }
        self.ranges.partition_point(|range| range.end <= address)
    }

    #[inline(never)]
    pub fn tidy(&mut self) {
        self.ranges.sort_unstable_by_key(|range| range.start);
        self.ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        self.is_untidy = false;
    }
}
