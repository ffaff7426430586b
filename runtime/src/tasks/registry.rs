// SPDX-License-Identifier: BSD-3-Clause
//! Every task and process of the instance, and finding out which have died.
//!
//! The kernel's word on that is never taken. Only the Guardian says that a thread cannot run again.

use alloc::collections::BTreeMap;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::cell::{Cell, RefCell};

use super::{Process, Task};
use crate::files::Owner;
use crate::guards::Guard;
use crate::instance::instance;
use crate::ipc;
use crate::kernel::{PATIENCE, caught_lying, pause};
use crate::linux::{Pid, SIGCHLD};
use crate::machine;

#[derive(Default)]
pub struct Tasks {
    by_id: RefCell<BTreeMap<u64, Rc<Task>>>,
    /// With those that have ended, until their parents have waited for them.
    processes: RefCell<BTreeMap<Pid, Rc<Process>>>,
    /// How many tasks there were after the last sweep.
    swept: Cell<usize>,
}

impl Tasks {
    pub fn get(&self, id: u64) -> Option<Rc<Task>> {
        self.by_id.borrow().get(&id).cloned()
    }

    pub fn all(&self) -> Vec<Rc<Task>> {
        self.by_id.borrow().values().cloned().collect()
    }

    fn of(&self, process: &Process) -> Vec<Rc<Task>> {
        process.tasks.borrow().iter().filter_map(|&id| self.get(id)).collect()
    }

    pub fn with_pid(&self, pid: Pid) -> Option<Rc<Process>> {
        self.processes.borrow().get(&pid).cloned()
    }

    pub fn processes(&self) -> Vec<Rc<Process>> {
        self.processes.borrow().values().cloned().collect()
    }

    pub(super) fn add(&self, task: &Rc<Task>) {
        // Nobody waits for an orphan, so this is what finds one that was killed.
        if self.by_id.borrow().len() > 2 * self.swept.get() + 16 {
            self.sweep();
        }
        task.process.tasks.borrow_mut().insert(task.id);
        self.by_id.borrow_mut().insert(task.id, task.clone());
    }

    /// Takes the kernel's id for a new process, of which both it and its parent hear.
    pub fn name(&self, process: &Rc<Process>, pid: Pid) {
        match process.pid.replace(pid) {
            _ if pid == 0 => caught_lying(),
            0 => {}
            known if known == pid => return,
            _ => caught_lying(),
        }
        if let Some(earlier) = self.with_pid(pid) {
            let is_awaited = earlier.parent().is_some() && !earlier.may_vanish.get();
            Guard::FreshPid.insist(!is_awaited && self.confirm_death(&earlier));
            self.forget(&earlier);
        }
        self.processes.borrow_mut().insert(pid, process.clone());
        if let Some(parent) = process.parent() {
            parent.children.borrow_mut().insert(pid);
        }
    }

    /// Comes when nobody can wait for a process any more.
    pub fn forget(&self, process: &Process) {
        self.processes.borrow_mut().remove(&process.pid());
        if let Some(parent) = process.parent() {
            parent.children.borrow_mut().remove(&process.pid());
        }
    }

    /// Ends each task whose thread has gone.
    pub fn sweep(&self) {
        for task in self.all() {
            if task.thread.get().is_none_or(machine::is_alive) {
                continue;
            }
            if task.launch.borrow().is_none() || task.process.is_doomed() {
                self.bury(&task);
            } else if !self.can_run(&task.process) {
                task.commit_exec();
            }
        }
        self.swept.set(self.by_id.borrow().len());
    }

    /// Whether something that the kernel has said turns out to be so. Others run meanwhile.
    pub fn bear_out(&self, is_so: impl Fn() -> bool) -> bool {
        for looks in 0..PATIENCE {
            if !is_so() {
                self.sweep();
            }
            if is_so() {
                return true;
            }
            pause(looks);
        }
        false
    }

    /// Whether any thread that a process has had can run again.
    pub fn can_run(&self, process: &Process) -> bool {
        self.of(process).iter().any(|task| task.thread.get().is_some_and(machine::is_alive))
    }

    /// Whether no thread of a process can run again. If so it is ended, and so is any birth or
    /// exec that it was in the middle of.
    pub fn confirm_death(&self, process: &Process) -> bool {
        let is_dead = !self.can_run(process);
        if is_dead {
            self.of(process).iter().for_each(|task| self.bury(task));
        }
        is_dead
    }

    /// Ends every other task of a process whose exec has begun its new program.
    pub fn end_siblings(&self, task: &Task) {
        self.of(&task.process)
            .iter()
            .filter(|other| other.id != task.id)
            .for_each(|it| self.end(it));
    }

    /// Ends a task that did not end itself.
    fn bury(&self, task: &Task) {
        let process = &task.process;
        let is_replacing =
            |other: &Rc<Task>| other.id != task.id && other.launch.borrow().is_some();
        let is_chosen = process.exit.get().is_some()
            || process.is_doomed()
            || self.of(process).iter().any(is_replacing);
        if !is_chosen {
            task.table().cut();
        }
        if task.thread.get().is_none() {
            // It could yet be born, so no other thread may have its stack.
            task.stack.take();
        }
        self.end(task);
    }

    /// From now on the task holds nothing, and stops if it enters the runtime.
    pub fn end(&self, task: &Task) {
        self.by_id.borrow_mut().remove(&task.id);
        task.process.tasks.borrow_mut().remove(&task.id);
        task.launch.take();
        task.table.take();
        task.leave_space();
        if task.process.has_ended() {
            self.end_process(&task.process);
        }
    }

    fn end_process(&self, process: &Process) {
        instance().locks.release_all(Owner::Process(process.id));
        ipc::undo_operations(process);
        let orphans = process.children.take().into_iter().filter_map(|pid| self.with_pid(pid));
        orphans.filter(|orphan| orphan.has_ended()).for_each(|orphan| self.forget(&orphan));
        if process.parent().is_none_or(|parent| parent.ignores(SIGCHLD)) {
            self.forget(process);
        }
    }
}
