// SPDX-License-Identifier: BSD-3-Clause
//! Registrations with epoll. Programs keep pointers in `epoll_event.data`, so the kernel gets a
//! token in its place.
//!
//! A set outlives a fork, and either side may then add to it. So the processes that descend from
//! one start, a *family*, keep their registrations together.

use alloc::{collections::BTreeMap, sync::Arc};

use blindfold_guards::Guard;

use crate::frames::Memory;
use crate::platform::{Budget, Cpu, Lock, Machine, Rank, Result};
use crate::space::Objects;

const REMOVE_COST: u64 = 400;

/// What Linux tells registrations apart by: the set, the open file, and its number at the time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct WatchKey {
    pub set: u64,
    pub file: u64,
    pub number: u32,
}

struct Watch {
    key: WatchKey,
    data: u64,
}

#[derive(Default)]
struct Watches {
    by_token: BTreeMap<u64, Watch>,
    /// The token of the last addition or change that succeeded.
    by_key: BTreeMap<WatchKey, u64>,
    members: u64,
}

pub struct Family {
    pub id: u64,
    pub objects: Arc<Objects>,
    watches: Lock<Watches>,
}

impl Family {
    /// A family of one.
    pub(super) fn new(id: u64) -> Self {
        Self {
            id,
            objects: Arc::default(),
            watches: Lock::new(Watches { members: 1, ..Watches::default() }),
        }
    }

    pub(super) fn join(&self, cpu: &impl Cpu) {
        self.watches.lock(cpu, Rank::Shared).members += 1;
    }

    /// Returns whether that was the last member.
    pub(super) fn leave(&self, cpu: &impl Cpu) -> bool {
        let mut watches = self.watches.lock(cpu, Rank::Shared);
        watches.members -= 1;
        watches.members == 0
    }

    /// Takes a step toward having no object and no registration.
    pub(super) fn clear(&self, memory: &Memory<impl Machine>, budget: &mut Budget) -> Result {
        self.objects.clear(memory, budget)?;
        let mut watches = self.watches.lock(memory.cpu(), Rank::Shared);
        while let Some((_, watch)) = watches.by_token.pop_last() {
            watches.by_key.remove(&watch.key);
            budget.spend(REMOVE_COST)?;
        }
        Ok(())
    }

    /// Makes a token good before the kernel sees it, since an event may come before the call ends.
    pub fn offer(&self, cpu: &impl Cpu, token: u64, key: WatchKey, data: u64) {
        self.watches.lock(cpu, Rank::Shared).by_token.insert(token, Watch { key, data });
    }

    /// The call has succeeded, so this token takes the place of any other for its key.
    pub fn confirm(&self, cpu: &impl Cpu, token: u64) {
        let mut watches = self.watches.lock(cpu, Rank::Shared);
        if let Some(&Watch { key, .. }) = watches.by_token.get(&token)
            && let Some(old) = watches.by_key.insert(key, token).filter(|&old| old != token)
            && Guard::EpollRemoval.is_on()
        {
            watches.by_token.remove(&old);
        }
    }

    /// The program is removing a registration, and may then free its data whatever it is told.
    pub fn revoke(&self, cpu: &impl Cpu, key: WatchKey) {
        let mut watches = self.watches.lock(cpu, Rank::Shared);
        if let Some(token) = watches.by_key.remove(&key)
            && Guard::EpollRemoval.is_on()
        {
            watches.by_token.remove(&token);
        }
    }

    /// The kernel has no more use for a token.
    pub fn forget(&self, cpu: &impl Cpu, token: u64) {
        let mut watches = self.watches.lock(cpu, Rank::Shared);
        if let Some(watch) = watches.by_token.remove(&token)
            && watches.by_key.get(&watch.key) == Some(&token)
        {
            watches.by_key.remove(&watch.key);
        }
    }

    /// Turns the kernel's `struct epoll_event`s from a set into the program's, up to the first with
    /// an unknown token. Returns how many.
    pub fn give_data(&self, cpu: &impl Cpu, set: u64, events: &mut [[u64; 2]]) -> usize {
        let watches = self.watches.lock(cpu, Rank::Shared);
        for (index, [bits, word]) in events.iter_mut().enumerate() {
            *bits &= u64::from(u32::MAX);
            match watches.by_token.get(word) {
                Some(watch) if Guard::EpollSet.passes(watch.key.set == set) => *word = watch.data,
                None if !Guard::EpollToken.is_on() => {}
                _ => return index,
            }
        }
        events.len()
    }
}
