// SPDX-License-Identifier: BSD-3-Clause
//! Where threads come from, and where they go.

use super::grants::Write;
use super::signals::Signals;
use super::{Context, Handle, State, Task, Thread};
use crate::Guardian;
use crate::address::{Frame, page_of};
use crate::error::Result;
use crate::machine::Machine;
use crate::process::Process;
use crate::syscalls::linux::*;
use crate::syscalls::{Pending, ignore_bad_address};
use alloc::boxed::Box;
use blindfold_abi::call::{Create, Exit};
use blindfold_abi::status::Status;

/// As many as Linux releases.
const MAX_ROBUST_LOCKS: usize = 2048;

/// The right to make one child, which ends when the parent's call does.
#[derive(Clone, Copy)]
pub struct Ticket {
    pub flags: u64,
    pub stack: u64,
    pub tls: u64,
    pub child_tid: u64,
    pub child: Option<Handle>,
    pub started: bool,
}

impl Ticket {
    pub fn lends_stack(self) -> bool {
        self.flags & (CLONE_VM | CLONE_VFORK) == CLONE_VM | CLONE_VFORK
    }
}

impl Thread {
    fn new(root: Frame, context: Context, signals: Signals) -> Self {
        Self {
            root,
            context,
            state: State::Interrupted,
            grants: Default::default(),
            signals,
            fault: None,
            clear_tid: 0,
            robust_list: 0,
            parent: None,
        }
    }

    pub fn first(root: Frame, pc: u64, create: &Create) -> Self {
        let mut context = Context { pc, sp: page_of(create.stack), ..Context::default() };
        context.registers.x[..4].copy_from_slice(&[
            create.base,
            create.stack,
            create.stack_end,
            create.time_page,
        ]);
        Self::new(root, context, Signals::new(create.blocked, create.ignored))
    }

    fn ticket(&mut self) -> Option<&mut Ticket> {
        match &mut self.state {
            State::InCall { pending: Pending::Clone(ticket), ending: None, .. } => Some(ticket),
            _ => None,
        }
    }
}

/// Gives up a thread's call. The process cannot go on if that leaves a change to its address
/// space half applied, or a new thread without its id.
fn abandon(process: &mut Process, handle: Handle, thread: &Thread) {
    let flight = process.flight.take_if(|flight| flight.thread == handle);
    let half_done = match thread.state {
        State::InCall { pending: Pending::Clone(ticket), .. } => {
            ticket.child.is_some() && thread.grants.awaits_id()
        }
        State::InCall { ending, .. } => flight.is_some() && ending.is_some(),
        _ => false,
    };
    if half_done {
        process.stopped.get_or_insert(Status::Ended);
    }
}

impl<M: Machine> Task<'_, M> {
    fn child(&mut self, ticket: Ticket) -> Result<Thread> {
        self.memory.need_room()?;
        let has = |flag| ticket.flags & flag != 0;
        let mut context = self.thread.context.clone();
        context.registers.x[0] = 0;
        context.sp = if ticket.stack != 0 { ticket.stack } else { context.sp };
        context.tls = if has(CLONE_SETTLS) { ticket.tls } else { context.tls };
        let mut child =
            Thread::new(self.thread.root, context, self.thread.signals.for_child(ticket.flags));
        child.parent = Some(self.handle);
        child.clear_tid = if has(CLONE_CHILD_CLEARTID) { ticket.child_tid } else { 0 };
        if has(CLONE_CHILD_SETTID) {
            child.grants.write(ticket.child_tid, 4, Write::ThreadId)?;
        }
        self.memory.need_room()?;
        Ok(child)
    }

    /// A sibling takes a cleared thread id or a dead owner's lock as proof that the thread is
    /// done. So those are granted only if it asked to exit, or if no sibling will run again.
    fn end(&mut self, how: Exit) -> Result {
        let asked = matches!(
            self.thread.state,
            State::InCall { pending: Pending::Exit | Pending::Exec, .. }
        );
        require!(!matches!(self.thread.state, State::Ended), Status::BadThread);
        if how == Exit::Process {
            self.process.stopped.get_or_insert(Status::Ended);
            require!(self.process.tlb.running == 0, Status::Busy);
        }
        abandon(self.process, self.handle, self.thread);
        self.thread.grants.clear();
        if asked || how == Exit::Process {
            self.grant_exit().inspect_err(|_| self.thread.grants.clear())?;
            self.thread.grants.finish();
        }
        self.thread.state = State::Ended;
        Ok(())
    }

    fn grant_exit(&mut self) -> Result {
        self.thread.grants.write(self.thread.clear_tid, 4, Write::AtMost(0))?;
        ignore_bad_address(self.grant_robust_list(self.thread.robust_list))
    }

    fn grant_robust_list(&mut self, head: u64) -> Result {
        let Some([first, offset, pending]) = self.get_optional::<[u64; 3]>(head)? else {
            return Ok(());
        };
        self.thread.grants.read(head, 24)?;
        // The lowest bit of a link marks a priority-inheriting lock.
        self.grant_robust_lock(pending & !1, offset)?;
        let mut entry = first & !1;
        for _ in 0..MAX_ROBUST_LOCKS {
            if entry == head {
                break;
            }
            self.thread.grants.read(entry, 8)?;
            self.grant_robust_lock(entry, offset)?;
            entry = self.get::<u64>(entry)? & !1;
        }
        Ok(())
    }

    fn grant_robust_lock(&mut self, entry: u64, offset: u64) -> Result {
        let word = if entry == 0 { 0 } else { entry.wrapping_add(offset) };
        self.thread.grants.read(word, 4)?;
        self.thread.grants.write(word, 4, Write::OwnerDied)
    }
}

impl<M: Machine> Guardian<M> {
    pub(crate) fn add_thread(&mut self, thread: Thread) -> Handle {
        let handle = self.memory.fresh_ids(1);
        self.processes.get_mut(&thread.root).expect("a thread has a process").threads += 1;
        self.threads.insert(handle, Box::new(thread));
        handle
    }

    pub(crate) fn remove_thread(&mut self, handle: Handle) {
        if let Some(thread) = self.threads.remove(&handle) {
            let process = self.processes.get_mut(&thread.root).expect("a thread has a process");
            process.threads -= 1;
            abandon(process, handle, &thread);
        }
    }

    /// `g_fork`, for a new process or a new thread.
    pub(crate) fn fork(&mut self, parent: Handle, root: Option<Frame>) -> Result<Handle> {
        let mut child = self.with_task(parent, |task| {
            task.check_alive()?;
            let ticket = *task.thread.ticket().ok_or(Status::NoTicket)?;
            let shares_memory = ticket.flags & CLONE_VM != 0;
            require!(ticket.child.is_none() && shares_memory == root.is_none(), Status::NoTicket);
            task.child(ticket)
        })?;
        if let Some(root) = root {
            self.fork_process(child.root, root)?;
            child.root = root;
        }
        let child = self.add_thread(child);
        let ticket = self.threads.get_mut(&parent).and_then(|parent| parent.ticket());
        ticket.expect("it was there above").child = Some(child);
        Ok(child)
    }

    /// Checks that a thread can be resumed. Its parent can no longer be told that it failed.
    pub(crate) fn note_start(&mut self, handle: Handle) -> Result {
        let thread = self.threads.get_mut(&handle).ok_or(Status::BadThread)?;
        require!(!matches!(thread.state, State::Running | State::Ended), Status::BadThread);
        if let Some(parent) = thread.parent.and_then(|parent| self.threads.get_mut(&parent)) {
            let has_id = !parent.grants.awaits_id();
            if let State::InCall { pending: Pending::Clone(ticket), .. } = &mut parent.state
                && ticket.child == Some(handle)
            {
                require!(has_id, Status::BadThread);
                ticket.started = true;
            }
        }
        Ok(())
    }

    pub(crate) fn thread_exit(&mut self, handle: Handle, how: Exit) -> Result {
        if how != Exit::Forget {
            return self.with_task(handle, |task| task.end(how));
        }
        self.with_task(handle, |_| Ok(()))?;
        self.remove_thread(handle);
        Ok(())
    }
}
