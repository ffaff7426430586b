// SPDX-License-Identifier: BSD-3-Clause
//! Waiting for another thread of the instance to change something.

use core::cell::Cell;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use crate::kernel::Vetted;
use crate::linux::{EAGAIN, ETIMEDOUT, FUTEX_WAIT, FUTEX_WAKE, Result, Time};

/// A process that is killed wakes nobody, so a waiter looks again this often.
pub const LOOK_AGAIN: Time = Time::milliseconds(200);

#[derive(Default)]
pub struct Waiters {
    changes: AtomicU32,
    count: Cell<u32>,
}

impl Waiters {
    /// Sleeps until a change, or for no longer than a limit. Fails if a signal is waiting.
    pub fn wait(&self, limit: Time) -> Result {
        self.count.update(|count| count + 1);
        let woken = wait!(futex, &self.changes, FUTEX_WAIT, self.changes.load(Relaxed), &limit);
        self.count.update(|count| count - 1);
        match woken {
            Ok(_) | Err(EAGAIN | ETIMEDOUT) => Ok(()),
            Err(error) => Err(error).vetted(&[]),
        }
    }

    pub fn wake(&self) {
        if self.count.get() != 0 {
            self.changes.fetch_add(1, Relaxed);
            _ = call!(futex, &self.changes, FUTEX_WAKE, i32::MAX);
        }
    }
}
