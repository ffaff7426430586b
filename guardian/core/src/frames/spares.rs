// SPDX-License-Identifier: BSD-3-Clause
//! Donated frames that wait to become ledger nodes, or to hold an image's digests.

use blindfold_abi::PAGE_SIZE;
use blindfold_abi::call::Counter;
use blindfold_abi::status::Status;
use blindfold_guards::Guard;

use super::tokens::HarmlessFrame;
use super::{Frame, HiddenFrame, Memory};
use crate::platform::{Failure, Machine, Rank, Result};

/// A list, each frame of which holds the address of the next, or 0.
#[derive(Default)]
pub struct Spares {
    first: u64,
}

impl<M: Machine> Memory<M> {
    pub fn donate_spares(&self, first: Frame, count: u64) -> Result {
        self.take_gift(first, count)?;
        first.run(count).for_each(|frame| self.put_spare(HiddenFrame(frame)));
        Ok(())
    }

    /// A frame of the Guardian's, full of zeros. If there is none, the kernel is asked for as many
    /// as the caller expects to need.
    pub fn get_spare(&self, wanted: u64) -> Result<HiddenFrame> {
        let frame = {
            let mut spares = self.spares.lock(&self.machine, Rank::Spares);
            let Some(first) = Frame::optional(spares.first)? else {
                return Err(Failure::new(Status::NeedFrames, wanted));
            };
            spares.first = self.machine.read(first.address());
            HiddenFrame(first)
        };
        self.count_down(Counter::SpareFrames, 1);
        if Guard::SpareWipe.is_on() {
            self.zero(frame.start(), PAGE_SIZE);
        }
        Ok(frame)
    }

    /// Takes a frame that is the Guardian's own.
    pub fn put_spare(&self, frame: HiddenFrame) {
        self.count_up(Counter::SpareFrames, 1);
        let mut spares = self.spares.lock(&self.machine, Rank::Spares);
        self.write(frame.start(), spares.first);
        spares.first = frame.0.address();
    }

    /// Gives a spare frame back to the kernel.
    pub fn release_spare(&self) -> Result<Frame> {
        let zeros = self.get_spare(1).or(Err(Status::Nothing))?;
        Ok(self.release(HarmlessFrame(zeros.0)))
    }
}
