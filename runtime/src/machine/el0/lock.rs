// SPDX-License-Identifier: BSD-3-Clause
//! The one lock of an instance.
//!
//! An honest kernel lets no signal act on a thread that is in the runtime, so a holder always lets
//! go. If one dies all the same, what it was changing cannot be trusted, and the instance stops.

use core::hint::spin_loop;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicU64};

use blindfold_abi::call::Handle;

use super::{is_alive, stop};
use crate::linux::{EAGAIN, ETIMEDOUT, FUTEX_WAIT, FUTEX_WAKE, Time};

const FREE: u32 = 0;
const TAKEN: u32 = 1;
const AWAITED: u32 = 2;

/// A holder on another core is likely to be done within this many looks.
const SPINS: u32 = 100;
const LOOK_AT_HOLDER: Time = Time::milliseconds(500);

/// All zeros are a free one.
#[repr(C)]
pub struct Lock {
    state: AtomicU32,
    /// Or 0, just after it has been taken.
    holder: AtomicU64,
}

impl Lock {
    #[inline(always)]
    pub fn acquire(&self, thread: Handle) {
        if !self.try_acquire() {
            self.contend();
        }
        self.adopt(thread);
    }

    /// Makes a thread the holder of the lock that has been taken for it.
    pub fn adopt(&self, thread: Handle) {
        self.holder.store(thread, Relaxed);
    }

    pub fn holder(&self) -> Handle {
        self.holder.load(Relaxed)
    }

    /// Returns the thread that held it.
    #[inline(always)]
    pub fn release(&self) -> Handle {
        let thread = self.holder();
        self.holder.store(0, Relaxed);
        if self.state.swap(FREE, Release) == AWAITED {
            _ = call!(futex, &self.state, FUTEX_WAKE, 1);
        }
        thread
    }

    fn try_acquire(&self) -> bool {
        self.state.compare_exchange(FREE, TAKEN, Acquire, Relaxed).is_ok()
    }

    #[cold]
    fn contend(&self) {
        for _ in 0..SPINS {
            spin_loop();
            if self.state.load(Relaxed) == FREE && self.try_acquire() {
                return;
            }
        }
        while self.state.swap(AWAITED, Acquire) != FREE {
            match call!(futex, &self.state, FUTEX_WAIT, AWAITED, &LOOK_AT_HOLDER) {
                Ok(_) | Err(EAGAIN) => continue,
                Err(ETIMEDOUT) => {}
                // With a signal waiting, no call sleeps.
                Err(_) => _ = call!(sched_yield),
            }
            let holder = self.holder();
            if holder != 0 && !is_alive(holder) && self.holder() == holder {
                stop(b"another of its processes was stopped");
            }
        }
    }
}
