// SPDX-License-Identifier: BSD-3-Clause
//! A sensitive thread, while the kernel has it.

mod capabilities;
mod futex;
pub mod grants;
pub mod lifecycle;
mod preview;
pub mod signals;

use crate::prelude::*;

/// Names a thread to the kernel. None is used twice.
pub type Handle = u64;

/// A thread, with its process and its name.
pub type Member = Rc<(Rc<RefCell<Process>>, RefCell<Thread>, Handle)>;
pub type Threads = BTreeMap<Handle, Member>;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum State {
    Running,
    /// It will go on exactly as its registers say.
    #[default]
    Interrupted,
    /// The kernel may choose a result or a restart, once.
    InCall,
    Ended,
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

#[derive(Default)]
pub struct Thread {
    /// While it runs, its core has these, and these are the kernel's.
    pub registers: Box<Registers>,
    pub sp: u64,
    pub tls: u64,
    pub pc: u64,
    /// `PSTATE`, of which only `NZCV` is ever restored.
    pub flags: u64,
    pub state: State,
    pub call: OpenCall,
    pub grants: Grants,
    /// The kernel's buffer for a preview of what each call lets it read, or 0.
    pub preview: u64,
    pub signals: Signals,
    pub fault: Option<Fault>,
    /// The word that is cleared when it exits, and the head of its list of robust futexes.
    pub clear_tid: u64,
    pub robust_list: u64,
    /// The thread that made it, until it first runs.
    pub parent: Option<Handle>,
    pub pace: crate::blur::Pace, // extension
}

/// A thread, with all that acting for it takes.
pub struct Task<'a, M> {
    pub handle: Handle,
    pub memory: &'a mut Memory<M>,
    pub core: &'a mut Core,
    pub process: &'a mut Process,
    pub thread: &'a mut Thread,
    /// For reaching its parent or child.
    threads: &'a Threads,
}

impl<M> Task<'_, M> {
    /// A copy to leave a frequent path with, so that the compiler keeps this one in registers.
    pub fn aside(&mut self) -> Task<'_, M> {
        let Self { memory, core, process, thread, .. } = self;
        Task { memory, core, process, thread, handle: self.handle, threads: self.threads }
    }
}

impl Thread {
    /// Takes away all that a system call gave the kernel.
    #[inline(always)]
    pub fn leave_call(&mut self) {
        self.grants.clear();
        (self.state, self.call) = (State::Interrupted, OpenCall::default());
    }
}

impl<M: Machine> Guardian<M> {
    /// Acts for a thread that is not running, unless on this core. A fatal error stops its process.
    #[inline(always)]
    pub(crate) fn with_task<T, F>(&mut self, core: usize, handle: Handle, act: F) -> Result<T>
    where
        F: FnOnce(&mut Task<M>) -> Result<T>,
    {
        let is_own = self.cores[core].thread == Some(handle);
        let (memory, recent, threads) = (&mut self.memory, &mut self.recent[core], &self.threads);
        if recent.as_ref().is_none_or(|it| it.2 != handle) {
            core::hint::cold_path();
            *recent = threads.get(&handle).cloned();
        }
        let (process, thread, _) = &**recent.as_ref().ok_or(Status::BadThread)?;
        let core = &mut self.cores[core];
        let result = {
            let (process, thread) = (&mut *process.borrow_mut(), &mut *thread.borrow_mut());
            require!(is_own || thread.state != State::Running, Status::BadThread);
            let mut task = Task { handle, memory, core, process, thread, threads };
            act(&mut task).inspect_err(|&error| task.process.stop_if_fatal(error))
        };
        if !is_own && let Some(thread) = core.forget {
            (core.forget, self.recent) = Default::default();
            self.threads.remove(&thread);
        }
        result
    }
}
