// SPDX-License-Identifier: BSD-3-Clause
//! Taking frames from the kernel, and giving them back.

use super::Memory;
use super::entry::{LINUX_DIRTY, LINUX_WRITE, NO_EXECUTE, PAGE, READ_ONLY, walk};
use super::record::{Record, Use};
use crate::address::Frame;
use crate::error::{Error, Result};
use crate::machine::{Flush, Machine};
use blindfold_abi::{PAGE_SIZE, call::Counter, status::Status};

/// What the linear map lets the kernel do with a frame.
pub const HIDDEN: u64 = 0;
pub const READABLE: u64 = PAGE | NO_EXECUTE | READ_ONLY;
pub const WRITABLE: u64 = PAGE | NO_EXECUTE | LINUX_WRITE | LINUX_DIRTY;

/// The most frames in one donation.
const MAX_GIFT: u64 = 1024;

impl<M: Machine> Memory<M> {
    /// Sets a frame's entry in the linear map, and returns the flush that this calls for.
    pub(super) fn set_linear(&mut self, frame: Frame, access: u64) -> Flush {
        let address = self.linear_offset.wrapping_add(frame.start().0);
        let (slot, _) = walk(&self.machine, self.kernel_root, address);
        self.machine.write(slot, frame.start().0 | access);
        Flush::Page(address)
    }

    /// Checks that only the linear map reaches a frame, and says whether a TLB might too.
    fn check_free(&self, frame: Frame) -> Result<bool> {
        let Record { usage: Use::Normal { unmapped_in }, maps } = self.record(frame) else {
            return Err(Status::ProtectedFrame.into());
        };
        require!(maps == 0 && !self.machine.is_dma_window(frame), Status::FrameInUse);
        Ok(unmapped_in == self.epoch)
    }

    /// After this, the kernel cannot write the frame, nor read it unless it is a table.
    pub fn take(&mut self, frame: Frame, usage: Use) -> Result {
        let stale = self.check_free(frame)?;
        self.set_record(frame, usage, 0);
        let access = if matches!(usage, Use::Table(_)) { READABLE } else { HIDDEN };
        let linear_entry = self.set_linear(frame, access);
        if stale {
            self.flush_all();
        } else {
            self.machine.flush(linear_entry);
        }
        // The kernel may have had it mapped uncached, so that caches and memory disagree.
        self.machine.clean(frame);
        self.counters[Self::counter(usage)] += Self::weight(usage);
        Ok(())
    }

    /// Gives back a frame that nothing else reaches, with its contents.
    pub fn release(&mut self, frame: Frame) {
        let Record { usage, maps } = self.record(frame);
        self.machine.clean(frame);
        if matches!(usage, Use::Clear { .. }) {
            // The kernel could run what instruction caches still hold of it.
            self.machine.sync_instructions(frame);
        }
        let linear_entry = self.set_linear(frame, WRITABLE);
        if matches!(usage, Use::Table(_)) {
            self.machine.flush(linear_entry);
        }
        self.set_record(frame, Use::FREE, maps);
        self.counters[Self::counter(usage)] -= Self::weight(usage);
    }

    pub fn wipe_and_release(&mut self, frame: Frame) {
        self.machine.zero(frame.start(), PAGE_SIZE);
        self.release(frame);
    }

    fn counter(usage: Use) -> Counter {
        match usage {
            Use::Table(_) => Counter::Tables,
            Use::Clear { .. } => Counter::ClearFrames,
            _ => Counter::GuardianBytes,
        }
    }

    fn weight(usage: Use) -> u64 {
        if usage == Use::Guardian { PAGE_SIZE } else { 1 }
    }

    /// Takes a run of frames for the Guardian: all of them, or none.
    fn take_run(&mut self, first: Frame, count: u64) -> Result {
        require!((1..=MAX_GIFT).contains(&count), Status::BadArgument);
        first.run(count).try_for_each(|frame| self.check_free(frame).map(drop))?;
        first.run(count).try_for_each(|frame| self.take(frame, Use::Guardian))
    }

    pub fn donate_heap(&mut self, first: Frame, count: u64) -> Result {
        self.take_run(first, count)?;
        // The allocator reports how much of it is in use.
        self.counters[Counter::GuardianBytes] -= count * PAGE_SIZE;
        self.machine.grow_heap(first, count);
        Ok(())
    }

    pub fn donate_frames(&mut self, first: Frame, count: u64) -> Result {
        self.take_run(first, count)?;
        first.run(count).for_each(|frame| self.put_spare(frame));
        Ok(())
    }

    pub fn need_spares(&self, count: u64) -> Result {
        let missing = count.saturating_sub(self.counters[Counter::SpareFrames]);
        require!(missing == 0, Error::at(Status::NeedFrames, missing));
        Ok(())
    }

    /// A frame of the Guardian's, full of zeros.
    pub fn get_spare(&mut self) -> Result<Frame> {
        self.need_spares(1)?;
        let frame = self.spare;
        self.spare = Frame(self.machine.read(frame.start()));
        self.counters[Counter::SpareFrames] -= 1;
        self.machine.zero(frame.start(), PAGE_SIZE);
        Ok(frame)
    }

    pub fn put_spare(&mut self, frame: Frame) {
        self.machine.write(frame.start(), self.spare.0);
        self.spare = frame;
        self.counters[Counter::SpareFrames] += 1;
    }

    /// Erases every secret in RAM. The Guardian cannot work afterwards.
    pub fn wipe_all(&mut self, records: core::ops::Range<Frame>) {
        for frame in Frame(self.ram.start).run(self.ram.end - self.ram.start) {
            let secret = matches!(self.record(frame).usage, Use::Clear { .. } | Use::Guardian);
            if secret && !records.contains(&frame) {
                self.machine.zero(frame.start(), PAGE_SIZE);
                self.machine.clean(frame);
            }
        }
    }
}
