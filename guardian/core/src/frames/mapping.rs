// SPDX-License-Identifier: BSD-3-Clause
//! Counting the leaves that reach each frame. A frame with any cannot change hands.

use blindfold_abi::status::Status;
use blindfold_guards::Guard;

use super::record::Code;
use super::{Entry, Frame, LINEAR_END, Memory, Phys, Use};
use crate::arch::{Access, Descriptor, LAST_LEVEL, USER_END};
use crate::platform::{Machine, Result, require};

/// What a sensitive process expects of a frame that it is about to reach.
#[derive(Clone, Copy)]
pub enum Opening {
    /// It is the kernel's.
    Public,
    /// It holds these contents.
    Read { id: u64 },
    /// It holds these, and nobody else reaches it. From then on they have the new id.
    Write { id: u64, new_id: u64 },
    /// The same, but whoever has opened it in this way may reach it too.
    Share { id: u64, new_id: u64 },
}

impl<M: Machine> Memory<M> {
    /// Counts a leaf of the kernel's making, which may reach only its own frames and devices.
    #[inline(always)]
    pub fn count_in(&self, frame: Frame, is_written: bool) -> Result {
        let mut held = self.hold(frame);
        let (usage, maps) = (held.usage(), held.maps());
        if usage == Use::Absent {
            let is_written = is_written && Guard::ReadOnlyDevice.is_on();
            let is_listed = self.machine.is_listed_device(frame.address(), is_written);
            return Ok(Guard::ListedDevice.require(is_listed, Status::BadDevice)?);
        }
        Guard::Mappable.require(usage.is_normal(), Status::ProtectedFrame)?;
        held.set_maps(maps + 1);
        Ok(())
    }

    /// The same for every frame of a leaf, or for none.
    #[inline(never)]
    pub fn count_all_in(&self, leaf: Descriptor, level: u8) -> Result {
        let frames = Frame::within(leaf.reach(level));
        for (counted, frame) in frames.clone().enumerate() {
            if let Err(refusal) = self.count_in(frame, leaf.allows(Access::Write))
                && (counted == 0 || Guard::EveryFrame.is_on())
            {
                self.count_all_out(frames.take(counted));
                return Err(refusal);
            }
        }
        Ok(())
    }

    /// Counts a leaf of a sensitive process's, if the frame is what that expects.
    pub fn count_in_open(&self, frame: Frame, opening: Opening) -> Result {
        let mut held = self.hold(frame);
        let (usage, maps) = (held.usage(), held.maps());
        require(usage != Use::Passing, Status::Again)?;
        require(usage != Use::Absent, Status::WrongPage)?;
        let usage = match opening {
            Opening::Public => {
                Guard::PublicFrame.require(usage.is_normal(), Status::WrongPage)?;
                usage
            }
            Opening::Read { id } => {
                Guard::PageId.require(usage == Use::Frozen(id), Status::WrongPage)?;
                usage
            }
            Opening::Write { id, new_id } => {
                Guard::PageId.require(usage == Use::Frozen(id), Status::WrongPage)?;
                Guard::SoleWriter.require(maps == 0, Status::WrongPage)?;
                Use::Dirty(new_id)
            }
            Opening::Share { id, new_id } => {
                let is_shared = usage == Use::Dirty(id);
                Guard::PageId.require(is_shared || usage == Use::Frozen(id), Status::WrongPage)?;
                Guard::SharedAlone.require(is_shared || maps == 0, Status::WrongPage)?;
                Use::Dirty(new_id)
            }
        };
        if matches!(usage, Use::Dirty(_)) && Guard::CodeOutdated.is_on() {
            held.set_code(held.code() - Code::CURRENT);
        }
        held.set(usage, maps + 1);
        Ok(())
    }

    /// Comes before a frame that has been counted in is opened for execution. A frozen one needs the
    /// work only once, however many processes run it.
    pub fn prepare_to_fetch(&self, frame: Frame) {
        let mut held = self.hold(frame);
        if !held.code().contains(Code::CURRENT) {
            self.sync_instructions(frame);
            held.set_code(match held.usage() {
                Use::Frozen(_) => Code::FETCHED | Code::CURRENT,
                Use::Dirty(_) => Code::FETCHED,
                _ => Code::empty(),
            });
        }
    }

    /// Undoes any of those, once the leaf has gone from its table. A sensitive one has been flushed too.
    #[inline(always)]
    pub fn count_out(&self, frame: Frame) {
        let mut held = self.hold(frame);
        let Some(left) = held.maps().checked_sub(1) else {
            // Devices are not counted, and nor is an entry that got past a removed guard.
            let is_uncounted = held.usage() == Use::Absent || cfg!(feature = "removable-guards");
            return assert!(is_uncounted, "a leaf was not counted");
        };
        if held.usage().is_normal() {
            held.set(Use::Normal { last_flush: self.last_flush() }, left);
        } else if let Use::Dirty(id) = held.usage()
            && Guard::LastClose.passes(left == 0)
        {
            held.set(Use::Frozen(id), left);
        } else {
            held.set_maps(left);
        }
    }

    /// The same for every frame of a leaf.
    #[inline(never)]
    pub fn count_all_out(&self, frames: impl Iterator<Item = Frame>) {
        frames.for_each(|frame| self.count_out(frame));
    }

    /// Makes every core fetch what a frame holds now.
    pub(super) fn sync_instructions(&self, frame: Frame) {
        if self.machine.is_ram(frame.address()) {
            self.machine.sync_instructions(frame.address());
            self.finish_broadcast();
        }
    }

    /// Cleans the frame that a process has at a place, and does the same.
    pub fn maintain_caches(&self, place: Phys) {
        let frame = Frame::holding(place.0);
        self.machine.clean(frame.address());
        self.sync_instructions(frame);
    }

    /// The frame that belongs at an address of the linear map.
    pub(super) fn linear_frame(&self, address: u64) -> Frame {
        Frame::holding((address | !(USER_END - 1)).wrapping_sub(self.layout().linear_offset))
    }

    /// The kernel may change how the linear map shows its own frames, and nothing else there.
    pub fn edit_linear(&self, entry: Entry, new: Descriptor) -> Result {
        let address = entry.range().start;
        require(address < LINEAR_END && entry.level() == LAST_LEVEL, Status::PinnedEntry)?;
        let frame = self.linear_frame(address);
        let held = self.hold(frame);
        Guard::LinearProtected.require(held.usage().is_normal(), Status::ProtectedFrame)?;
        if new.contains(Descriptor::VALID) {
            let keeps_frame = new.target() == frame.address();
            Guard::NoHint.require(!new.contains(Descriptor::CONTIGUOUS), Status::BadEntry)?;
            Guard::LinearFixed.require(keeps_frame, Status::PinnedEntry)?;
            Guard::NotForEl0.require(new.is_for_kernel_only(), Status::BadEntry)?;
        }
        entry.store(self, new);
        Ok(())
    }
}
