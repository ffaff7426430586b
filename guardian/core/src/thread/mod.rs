// SPDX-License-Identifier: BSD-3-Clause
//! A sensitive thread, while the kernel has it.

mod capabilities;
pub mod grants;
mod lifecycle;
pub mod signals;

pub use lifecycle::Ticket;

use crate::Guardian;
use crate::address::Frame;
use crate::error::{Error, Result};
use crate::machine::{Machine, Registers};
use crate::memory::Memory;
use crate::process::{Process, regions::Access};
use crate::syscalls::{Ending, Pending};
use alloc::{boxed::Box, collections::BTreeMap};
use blindfold_abi::status::{Class, Status};

/// Names a thread to the kernel. None is used twice.
pub type Handle = u64;

#[derive(Clone, Default)]
pub struct Context {
    pub registers: Registers,
    pub sp: u64,
    pub pc: u64,
    pub tls: u64,
    /// `NZCV`
    pub flags: u64,
}

pub enum State {
    Running,
    /// It will go on exactly as its context says.
    Interrupted,
    /// The kernel may choose a result up to `limit`, or a restart, once.
    InCall {
        pending: Pending,
        limit: u64,
        ending: Option<Ending>,
    },
    Ended,
}

impl State {
    pub fn calling(pending: Pending, limit: u64) -> Self {
        Self::InCall { pending, limit, ending: None }
    }
}

/// The exception that a thread has just taken.
#[derive(Clone, Copy)]
pub struct Fault {
    /// The signals that the kernel may raise for it.
    pub signals: u64,
    pub address: u64,
    /// For a page that the kernel has been asked for.
    pub access: Option<Access>,
}

pub struct Thread {
    /// Names its process.
    pub root: Frame,
    pub context: Context,
    pub state: State,
    pub grants: grants::Grants,
    pub signals: signals::Signals,
    pub fault: Option<Fault>,
    /// The word that is cleared when it exits, and the head of its list of robust futexes.
    pub clear_tid: u64,
    pub robust_list: u64,
    /// The thread that made it, until it first runs.
    pub parent: Option<Handle>,
}

/// A thread, with all that acting for it takes.
pub struct Task<'a, M> {
    pub handle: Handle,
    pub memory: &'a mut Memory<M>,
    pub process: &'a mut Process,
    pub thread: &'a mut Thread,
}

impl<'a, M: Machine> Task<'a, M> {
    #[inline]
    pub fn find(
        memory: &'a mut Memory<M>,
        processes: &'a mut BTreeMap<Frame, Box<Process>>,
        threads: &'a mut BTreeMap<Handle, Box<Thread>>,
        handle: Handle,
    ) -> Result<Self> {
        let thread = threads.get_mut(&handle).ok_or(Status::BadThread)?;
        let process = processes.get_mut(&thread.root).expect("a thread has a process");
        Ok(Self { handle, memory, process, thread })
    }

    pub fn check_alive(&self) -> Result {
        self.process.stopped.map_or(Ok(()), |reason| Err(reason.into()))
    }

    pub fn stop_if_fatal(&mut self, error: Error) -> Error {
        if error.status.class() == Class::Stop {
            self.process.stopped.get_or_insert(error.status);
        }
        error
    }
}

impl<M: Machine> Guardian<M> {
    /// Acts for a thread that is not running. An error that is fatal stops its process.
    #[inline]
    pub(crate) fn with_task<T>(
        &mut self,
        handle: Handle,
        act: impl FnOnce(&mut Task<M>) -> Result<T>,
    ) -> Result<T> {
        let mut task =
            Task::find(&mut self.memory, &mut self.processes, &mut self.threads, handle)?;
        require!(!matches!(task.thread.state, State::Running), Status::BadThread);
        act(&mut task).map_err(|error| task.stop_if_fatal(error))
    }
}
