// SPDX-License-Identifier: BSD-3-Clause
//! System V semaphores.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::cell::{Cell, RefCell};

use super::Resource;
use crate::instance::instance;
use crate::kernel::{elapsed, now};
use crate::linux::{
    EAGAIN, EIDRM, ERANGE, ERESTARTNOHAND, Pid, Result, SemaphoreOperation, Time, require,
};
use crate::tasks::Process;
use crate::waiters::{LOOK_AGAIN, Waiters};

const MAX_VALUE: i32 = 32767;
const IPC_NOWAIT: u16 = 0o4000;
const SEM_UNDO: u16 = 0x1000;

#[derive(Clone, Copy, Default)]
pub struct Semaphore {
    pub value: i32,
    /// Who last changed it.
    pub pid: Pid,
    /// How many wait for it to rise, and how many for it to be zero.
    pub takers: u32,
    pub watchers: u32,
}

impl Semaphore {
    fn waiting_for(&mut self, operation: SemaphoreOperation) -> &mut u32 {
        if operation.change == 0 { &mut self.watchers } else { &mut self.takers }
    }
}

pub struct SemaphoreSet {
    pub semaphores: RefCell<Vec<Semaphore>>,
    /// When it was last operated on, in seconds.
    pub operated: Cell<i64>,
    /// What a process's end adds to a semaphore, by the process's id and the semaphore's index.
    adjustments: RefCell<BTreeMap<(u64, u16), i32>>,
    pub waiters: Waiters,
}

impl SemaphoreSet {
    pub fn new(count: usize) -> Self {
        Self {
            semaphores: RefCell::new(alloc::vec![Semaphore::default(); count]),
            operated: Cell::new(0),
            adjustments: RefCell::default(),
            waiters: Waiters::default(),
        }
    }

    pub fn count(&self) -> usize {
        self.semaphores.borrow().len()
    }

    /// Sets the values from an index on.
    pub fn set_values(&self, first: usize, values: &[i32], pid: Pid) -> Result {
        require(values.iter().all(|value| (0..=MAX_VALUE).contains(value)), ERANGE)?;
        for (semaphore, &value) in self.semaphores.borrow_mut()[first..].iter_mut().zip(values) {
            *semaphore = Semaphore { value, pid, ..*semaphore };
        }
        let changed = first..first + values.len();
        self.adjustments.borrow_mut().retain(|&(_, index), _| !changed.contains(&index.into()));
        self.waiters.wake();
        Ok(())
    }

    /// The first of some operations that would have to wait.
    fn obstacle(&self, operations: &[SemaphoreOperation]) -> Result<Option<SemaphoreOperation>> {
        let (semaphores, mut values) = (self.semaphores.borrow(), BTreeMap::new());
        for &operation in operations {
            let index = operation.index;
            let value = values.entry(index).or_insert(semaphores[usize::from(index)].value);
            let is_awaited = operation.change == 0 && *value != 0;
            *value += i32::from(operation.change);
            if is_awaited || *value < 0 {
                return Ok(Some(operation));
            }
            require(*value <= MAX_VALUE, ERANGE)?;
        }
        Ok(None)
    }

    fn apply(&self, operations: &[SemaphoreOperation], process: &Process) {
        for &SemaphoreOperation { index, change, flags } in operations {
            let semaphore = &mut self.semaphores.borrow_mut()[usize::from(index)];
            semaphore.value += i32::from(change);
            semaphore.pid = process.pid();
            if flags & SEM_UNDO != 0 {
                let mut adjustments = self.adjustments.borrow_mut();
                let adjustment = adjustments.entry((process.id, index)).or_default();
                *adjustment = adjustment.saturating_sub(change.into());
            }
        }
        self.operated.set(now().seconds);
        self.waiters.wake();
    }

    fn wait(&self, blocked: SemaphoreOperation, limit: Time) -> Result {
        let index = usize::from(blocked.index);
        *self.semaphores.borrow_mut()[index].waiting_for(blocked) += 1;
        let woken = self.waiters.wait(limit);
        *self.semaphores.borrow_mut()[index].waiting_for(blocked) -= 1;
        // These calls never restart after a handler.
        woken.map_err(|_| ERESTARTNOHAND)
    }
}

impl Resource<SemaphoreSet> {
    /// Does all of some operations at once, whose indices are in the set.
    pub fn operate(
        &self,
        operations: &[SemaphoreOperation],
        process: &Process,
        limit: Option<Time>,
    ) -> Result {
        let set = &self.item;
        let deadline = limit.map(|limit| elapsed().saturating_add(limit.in_nanoseconds()));
        loop {
            require(!self.is_removed.get(), EIDRM)?;
            if !set.adjustments.borrow().is_empty() && set.obstacle(operations)?.is_some() {
                instance().tasks.sweep();
            }
            let Some(blocked) = set.obstacle(operations)? else {
                set.apply(operations, process);
                return Ok(());
            };
            let left = deadline.map_or(i64::MAX, |deadline| deadline.saturating_sub(elapsed()));
            require(blocked.flags & IPC_NOWAIT == 0 && left > 0, EAGAIN)?;
            set.wait(blocked, Time::of_nanoseconds(left.min(LOOK_AGAIN.in_nanoseconds())))?;
        }
    }
}

/// Comes when a process has ended.
pub fn undo_operations(process: &Process) {
    for resource in instance().semaphores.all() {
        let (set, own) = (&resource.item, (process.id, 0)..=(process.id, u16::MAX));
        for ((_, index), change) in set.adjustments.borrow_mut().extract_if(own, |_, _| true) {
            let semaphore = &mut set.semaphores.borrow_mut()[usize::from(index)];
            semaphore.value = semaphore.value.saturating_add(change).clamp(0, MAX_VALUE);
            set.waiters.wake();
        }
    }
}
