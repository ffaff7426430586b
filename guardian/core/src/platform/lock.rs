// SPDX-License-Identifier: BSD-3-Clause
//! Spin locks, and the one order in which a core may take them.

use core::ops::{Deref, DerefMut};
use core::sync::atomic::Ordering;

use spin::mutex::{SpinMutex, SpinMutexGuard};

use super::{Cpu, Marker};

/// What a lock covers. A core waits only for a lock of a later rank than all that it holds.
///
/// Cryptography happens under no lock but a thread's and its own process's. Public-key operations
/// and writes to the flash happen under none that a core waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// The cores that have yet to lock down.
    Lockdown,
    /// One thread: its registers, its call and its grants.
    Thread,
    /// One process: its address space, its tables and its arena. A fork only tries its child's.
    Process,
    /// The tables of some ordinary processes.
    Tree,
    /// The kernel's tables, apart from the linear map. Machine-wide.
    KernelTree,
    /// The list of loaded images. Machine-wide.
    Images,
    /// The counters' values. Machine-wide.
    Counters,
    /// What some threads or processes share: descriptors, signal actions, watches, a birth.
    Shared,
    /// One bucket of a registry.
    Bucket,
    /// The objects of one instance.
    Objects,
    /// The spare frames. Machine-wide.
    Spares,
    /// The records of some frames, and their entries in the linear map.
    Frame,
}

impl Rank {
    const fn is_machine_wide(self) -> bool {
        matches!(self, Self::KernelTree | Self::Images | Self::Counters | Self::Spares)
    }

    const fn bit(self) -> u32 {
        1 << self as u32
    }
}

/// A value that one core at a time may use.
#[derive(Default)]
pub struct Lock<T>(SpinMutex<T>);

/// The use of such a value.
pub struct Locked<'a, T, C: Cpu> {
    value: SpinMutexGuard<'a, T>,
    cpu: &'a C,
    rank: Rank,
}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self(SpinMutex::new(value))
    }

    /// Waits for the lock.
    #[inline(always)]
    pub fn lock<'a, C: Cpu>(&'a self, cpu: &'a C, rank: Rank) -> Locked<'a, T, C> {
        if cfg!(debug_assertions)
            && let Some(held) = cpu.held_locks()
        {
            let before = held.fetch_or(rank.bit(), Ordering::Relaxed);
            assert!(before < rank.bit(), "a lock of rank {rank:?} is taken out of order");
        }
        let value = loop {
            match self.0.try_lock() {
                Some(value) => break value,
                None => cpu.pause(),
            }
        };
        if rank.is_machine_wide() {
            cpu.mark(Marker::WideLockTaken);
        }
        Locked { value, cpu, rank }
    }

    /// Takes the lock if it is free. Nobody waits, so the order does not matter.
    pub fn try_lock(&self) -> Option<impl DerefMut<Target = T> + use<'_, T>> {
        self.0.try_lock()
    }
}

impl<T, C: Cpu> Drop for Locked<'_, T, C> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.rank.is_machine_wide() {
            self.cpu.mark(Marker::WideLockReleased);
        }
        if cfg!(debug_assertions)
            && let Some(held) = self.cpu.held_locks()
        {
            held.fetch_and(!self.rank.bit(), Ordering::Relaxed);
        }
    }
}

impl<T, C: Cpu> Deref for Locked<'_, T, C> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T, C: Cpu> DerefMut for Locked<'_, T, C> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}
