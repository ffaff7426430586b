// SPDX-License-Identifier: BSD-3-Clause
//! Advisory locks on private files.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::cell::RefCell;
use core::ops::Range;

use super::FileId;
use crate::instance::instance;
use crate::linux::{EAGAIN, EDEADLK, Result, require};
use crate::waiters::{LOOK_AGAIN, Waiters};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    /// The process with this id of the runtime's, by `F_SETLK`.
    Process(u64),
    /// The open file with this id, by `F_OFD_SETLK`.
    Open(u64),
    /// The same by `flock`, whose locks meet only each other.
    Whole(u64),
}

#[derive(Clone)]
pub struct FileLock {
    pub owner: Owner,
    pub bytes: Range<u64>,
    pub is_exclusive: bool,
}

impl FileLock {
    fn overlaps(&self, bytes: &Range<u64>) -> bool {
        self.bytes.start < bytes.end && bytes.start < self.bytes.end
    }

    fn excludes(&self, other: &Self) -> bool {
        let is_whole = |lock: &Self| matches!(lock.owner, Owner::Whole(_));
        self.owner != other.owner
            && is_whole(self) == is_whole(other)
            && (self.is_exclusive || other.is_exclusive)
            && self.overlaps(&other.bytes)
    }
}

/// A process that is asleep until another lets go of a lock.
#[derive(Clone, Copy, PartialEq)]
struct Blocked {
    waiter: Owner,
    holder: Owner,
}

#[derive(Default)]
pub struct Locks {
    /// Each file's, in the order of their starts.
    held: RefCell<BTreeMap<FileId, Vec<FileLock>>>,
    blocked: RefCell<Vec<Blocked>>,
    waiters: Waiters,
}

impl Locks {
    pub fn is_empty(&self) -> bool {
        self.held.borrow().is_empty()
    }

    /// The first lock that stands in the way of another, and whose holder is still there.
    pub fn obstacle(&self, file: FileId, wanted: &FileLock) -> Option<FileLock> {
        let find = || self.held.borrow().get(&file)?.iter().find(|it| it.excludes(wanted)).cloned();
        find()?;
        instance().tasks.sweep();
        find()
    }

    pub fn take(&self, file: FileId, mut wanted: FileLock, waits: bool) -> Result {
        while let Some(obstacle) = self.obstacle(file, &wanted) {
            require(waits, EAGAIN)?;
            self.wait(Blocked { waiter: wanted.owner, holder: obstacle.owner })?;
        }
        self.unlock(file, wanted.owner, &wanted.bytes);
        self.edit(file, |locks| {
            locks.retain(|other| {
                let adjoins =
                    other.bytes.end == wanted.bytes.start || other.bytes.start == wanted.bytes.end;
                let joins = adjoins
                    && (other.owner, other.is_exclusive) == (wanted.owner, wanted.is_exclusive);
                if joins {
                    wanted.bytes.start = wanted.bytes.start.min(other.bytes.start);
                    wanted.bytes.end = wanted.bytes.end.max(other.bytes.end);
                }
                !joins
            });
            insert(locks, wanted);
        });
        Ok(())
    }

    pub fn unlock(&self, file: FileId, owner: Owner, bytes: &Range<u64>) {
        self.edit(file, |locks| {
            let is_met = |lock: &mut FileLock| lock.owner == owner && lock.overlaps(bytes);
            for lock in locks.extract_if(.., is_met).collect::<Vec<_>>() {
                let rest = [lock.bytes.start..bytes.start, bytes.end..lock.bytes.end];
                for bytes in rest.into_iter().filter(|bytes| !bytes.is_empty()) {
                    insert(locks, FileLock { bytes, ..lock });
                }
            }
        });
    }

    /// Lets go of all that some owners hold on a file.
    pub fn release(&self, file: FileId, is_it: impl Fn(Owner) -> bool) {
        if self.held.borrow().contains_key(&file) {
            self.edit(file, |locks| locks.retain(|lock| !is_it(lock.owner)));
        }
    }

    pub fn release_all(&self, owner: Owner) {
        self.held.borrow_mut().retain(|_, locks| {
            locks.retain(|lock| lock.owner != owner);
            !locks.is_empty()
        });
        self.waiters.wake();
    }

    fn edit(&self, file: FileId, edit: impl FnOnce(&mut Vec<FileLock>)) {
        let mut held = self.held.borrow_mut();
        let locks = held.entry(file).or_default();
        edit(locks);
        if locks.is_empty() {
            held.remove(&file);
        }
        self.waiters.wake();
    }

    fn wait(&self, blocked: Blocked) -> Result {
        require(!self.would_deadlock(blocked), EDEADLK)?;
        self.blocked.borrow_mut().push(blocked);
        let woken = self.waiters.wait(LOOK_AGAIN);
        self.blocked.borrow_mut().extract_if(.., |other| *other == blocked).next();
        woken
    }

    /// As on Linux, only processes' own locks are looked at.
    fn would_deadlock(&self, Blocked { waiter, holder }: Blocked) -> bool {
        let all = self.blocked.borrow();
        let awaited_by =
            |owner: &Owner| all.iter().find(|it| it.waiter == *owner).map(|it| it.holder);
        let mut chain = core::iter::successors(Some(holder), awaited_by).take(all.len() + 1);
        matches!(waiter, Owner::Process(_)) && chain.any(|owner| owner == waiter)
    }
}

fn insert(locks: &mut Vec<FileLock>, lock: FileLock) {
    locks.insert(locks.partition_point(|other| other.bytes.start <= lock.bytes.start), lock);
}
