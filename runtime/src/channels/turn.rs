// SPDX-License-Identifier: BSD-3-Clause
//! Letting threads into a real call one at a time, so that the kernel and a queue keep one order.

use core::cell::Cell;

use crate::linux::{EAGAIN, Result, Time};
use crate::waiters::{LOOK_AGAIN, Waiters};

/// A thread that has been woken is likely to be done within this.
const MOMENT: Time = Time::milliseconds(10);

#[derive(Default)]
pub struct Turn {
    /// While a thread has it: whether that one may block.
    holder_blocks: Cell<Option<bool>>,
    next: Waiters,
}

impl Turn {
    pub fn is_taken(&self) -> bool {
        self.holder_blocks.get().is_some()
    }

    /// Acts once no other thread does. One that may not block gives up behind one that has.
    pub fn take<T>(&self, blocks: bool, act: impl FnOnce() -> T) -> Result<T> {
        while let Some(other_blocks) = self.holder_blocks.get() {
            let is_hurried = other_blocks && !blocks;
            self.next.wait(if is_hurried { MOMENT } else { LOOK_AGAIN })?;
            if is_hurried && self.holder_blocks.get() == Some(true) {
                return Err(EAGAIN);
            }
        }
        self.holder_blocks.set(Some(blocks));
        let result = act();
        self.holder_blocks.set(None);
        self.next.wake();
        Ok(result)
    }
}
