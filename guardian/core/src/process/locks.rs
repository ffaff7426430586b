// SPDX-License-Identifier: BSD-3-Clause
//! Which priority-inheriting locks are free. The kernel may pass on only those.

use alloc::collections::BTreeSet;

use super::Process;
use crate::platform::{Cpu, Result};
use crate::space::Spot;

/// A lock in private memory, by the name that all its users know.
#[derive(Clone, Copy)]
pub enum LockWord {
    Own(u64),
    Shared(Spot),
}

impl Process {
    /// The lock at an address, unless that is public.
    pub fn lock_at(&self, word: u64) -> Option<LockWord> {
        match self.space.regions.find(word).map(|found| found.region.backing) {
            Some(backing) if backing.is_public() => None,
            backing => {
                let spot = backing.and_then(|backing| backing.spot(word));
                Some(spot.map_or(LockWord::Own(word), LockWord::Shared))
            }
        }
    }

    /// Acts on the set that has a lock's key while it is free. Nobody else does meanwhile.
    pub fn with_free_locks<T>(
        &mut self,
        cpu: &impl Cpu,
        lock: LockWord,
        act: impl FnOnce(&mut BTreeSet<u64>, u64) -> Result<T>,
    ) -> Result<T> {
        match lock {
            LockWord::Own(word) => act(&mut self.free_locks, word),
            LockWord::Shared(Spot { name, offset }) => {
                self.space.objects.with_free_locks(cpu, name, |free| act(free, offset))
            }
        }
    }
}
