// SPDX-License-Identifier: BSD-3-Clause
//! The kernel's threads and processes. Unless it is hostile, a thread dies only outside the runtime.

use std::rc::Rc;

use blindfold_abi::call::Handle;
use blindfold_abi::syscall::Syscall;

use super::descriptors::{File, Table, install, table};
use super::{BLOCKED, Linux, is_lying, linux};
use crate::world::numbers::*;
use crate::world::{among, current, give_way, memory, one_in, program, truth};

const MAX_THREADS: usize = 6;
const FIRST_PID: u64 = 100;

pub struct Thread {
    /// Its index in the list.
    pub process: usize,
    pub table: Rc<Table>,
    is_dying: bool,
}

pub struct Process {
    pub pid: u64,
    parent: Option<usize>,
    /// As `wait4` gives it, from when it begins to end.
    pub status: Option<u32>,
    is_reaped: bool,
}

impl Linux {
    pub fn add_thread(&mut self, process: usize, table: Rc<Table>) -> Handle {
        self.last_thread += 1;
        self.threads.insert(self.last_thread, Thread { process, table, is_dying: false });
        self.last_thread
    }

    pub fn add_process(&mut self, parent: Option<usize>) -> usize {
        let pid = FIRST_PID + self.processes.len() as u64;
        self.processes.push(Process { pid, parent, status: None, is_reaped: false });
        self.processes.len() - 1
    }

    pub fn threads_of(&self, process: usize) -> Vec<Handle> {
        self.threads.iter().filter(|(_, it)| it.process == process).map(|(&at, _)| at).collect()
    }

    pub fn own(&self) -> usize {
        self.threads[&current()].process
    }

    /// The children that the current process has not waited for.
    pub fn children(&self) -> Vec<usize> {
        let is_child = |it: &Process| it.parent == Some(self.own()) && !it.is_reaped;
        (0..self.processes.len()).filter(|&index| is_child(&self.processes[index])).collect()
    }

    fn doom_threads(&mut self, process: usize) {
        self.threads.values_mut().for_each(|thread| thread.is_dying |= thread.process == process);
    }

    fn doom(&mut self, process: usize, status: u32) {
        self.processes[process].status.get_or_insert(status);
        self.doom_threads(process);
    }
}

/// Makes the first process, with its standard descriptors. Returns its thread and its id.
pub fn begin() -> (Handle, u64) {
    let table = Rc::new(Table::new((0..3).map(|number| (number, (File::new(0), false))).collect()));
    linux(|linux| {
        let process = linux.add_process(None);
        (linux.add_thread(process, table), FIRST_PID)
    })
}

pub fn is_alive(thread: Handle) -> bool {
    linux(|linux| linux.threads.contains_key(&thread))
}

pub fn pid() -> u64 {
    linux(|linux| linux.processes[linux.own()].pid)
}

pub fn parent_pid() -> u64 {
    linux(|linux| {
        let parent = linux.processes[linux.own()].parent;
        parent
            .filter(|&it| !linux.threads_of(it).is_empty())
            .map_or(1, |it| linux.processes[it].pid)
    })
}

/// Returns the new thread, and the id that its parent is told.
pub fn clone(flags: u64, pidfd: u64) -> Result<(Handle, u64)> {
    const CLONE_PIDFD: u64 = 0x1000;
    let table = if flags & CLONE_FILES == 0 { Rc::new(Table::clone(&table())) } else { table() };
    if linux(|linux| linux.threads.len() >= MAX_THREADS || linux.threads[&current()].is_dying) {
        return Err(EAGAIN);
    }
    if flags & CLONE_PIDFD != 0 {
        memory::put(pidfd, &(install(File::new(0), 0, O_CLOEXEC) as u32))?;
    }
    let false_pid = (is_lying() && one_in(2)).then(|| among(truth::settled_pids())).flatten();
    Ok(linux(|linux| {
        let own = linux.own();
        let process = if flags & CLONE_THREAD == 0 { linux.add_process(Some(own)) } else { own };
        if let Some(pid) = false_pid.filter(|_| process != own) {
            linux.processes[process].pid = pid;
        }
        (linux.add_thread(process, table), linux.processes[process].pid)
    }))
}

pub fn end_thread(thread: Handle) {
    drop(linux(|linux| linux.threads.remove(&thread)));
    truth::bury(thread);
}

fn die() -> ! {
    end_thread(current());
    give_way();
    unreachable!("a dead thread gets no turn")
}

/// Comes while a thread is outside the runtime.
pub fn take_signals() {
    if linux(|linux| linux.threads[&current()].is_dying) {
        die();
    }
}

pub fn exit(is_for_all: bool, status: u64) -> ! {
    linux(|linux| {
        if is_for_all || linux.threads_of(linux.own()).len() == 1 {
            linux.doom(linux.own(), u32::from(status as u8) << 8);
        }
    });
    die()
}

pub fn kill(pid: u64, signal: u64) -> Result {
    linux(|linux| {
        let target = linux.processes.iter().rposition(|it| it.pid == pid && !it.is_reaped);
        let target = target.ok_or(ESRCH)?;
        if signal == SIGKILL {
            linux.doom(target, SIGKILL as u32);
        }
        Ok(0)
    })
}

/// Makes the thread that takes the current one's place after an exec.
pub fn join(word: u64) {
    let mut kept = table().borrow().clone();
    kept.retain(|_, (_, closes_on_exec)| !*closes_on_exec);
    let thread = linux(|linux| linux.add_thread(linux.own(), Rc::new(kept.into())));
    program::succeed(thread, word);
}

pub fn exec(word: u64) -> Result {
    let (own, is_dying) = linux(|linux| (linux.own(), linux.threads[&current()].is_dying));
    if is_dying {
        return Err(EINTR);
    }
    linux(|linux| linux.doom_threads(own));
    while linux(|linux| linux.threads_of(own).len()) > 1 {
        give_way();
    }
    if linux(|linux| linux.processes[own].status.is_none()) {
        join(word);
    }
    die()
}

pub fn wait(call: Syscall, given: Arguments) -> Result {
    let (wanted, options) = match (call, given) {
        (Syscall::wait4, [pid, _, options, ..]) => ((pid as i32 > 0).then_some(pid), options),
        (_, [kind, pid, _, options, ..]) => ((kind != 0).then_some(pid), options),
    };
    let (pid, status) = linux(|linux| {
        let mut children = linux.children();
        children.retain(|&child| wanted.is_none_or(|pid| pid == linux.processes[child].pid));
        let Some(&ended) = children.iter().find(|&&child| linux.threads_of(child).is_empty())
        else {
            return match options & WNOHANG {
                _ if children.is_empty() => Err(ECHILD),
                0 => Err(BLOCKED),
                _ => Ok((0, 0)),
            };
        };
        let child = &mut linux.processes[ended];
        child.is_reaped = true;
        Ok((child.pid, child.status.unwrap_or(0)))
    })?;
    report(call, given, pid, status)
}

/// Ends a wait, with a status as `wait4` gives it.
pub fn report(call: Syscall, given: Arguments, pid: u64, status: u32) -> Result {
    if call == Syscall::wait4 {
        return memory::put(given[1], &status).and(Ok(pid));
    }
    let (code, status) = match status & 0x7f {
        0 => (1, status >> 8),
        0x7f => (5, status >> 8),
        signal => (2, signal),
    };
    memory::put(given[2], &[SIGCHLD as u32, 0, code, 0, pid as u32, 0, status]).and(Ok(0))
}
