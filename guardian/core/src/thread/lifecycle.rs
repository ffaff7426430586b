// SPDX-License-Identifier: BSD-3-Clause
//! Where threads come from, and where they go.

use crate::prelude::*;

/// As many as Linux releases.
const MAX_ROBUST_LOCKS: usize = 2048;

/// The right to make one child, which ends when the parent's call does.
#[derive(Clone, Copy)]
pub struct Ticket {
    pub flags: u64,
    pub stack: u64,
    pub tls: u64,
    pub child_tid: u64,
}

impl Thread {
    pub fn first(pc: u64, create: &Create) -> Self {
        let &Create { base, stack, stack_end, time_page, blocked, ignored, .. } = create;
        let signals = Signals::new(blocked, ignored);
        let mut thread = Self { pc, sp: page_of(stack), signals, ..Self::default() };
        thread.registers.x[..4].copy_from_slice(&[base, stack, stack_end, time_page]);
        thread
    }

    fn child(&self, parent: Handle, ticket: Ticket) -> Result<Self> {
        let only_with = |flag, value| (ticket.flags & flag != 0).then_some(value);
        let mut child = Self {
            registers: self.registers.clone(),
            sp: if ticket.stack != 0 { ticket.stack } else { self.sp },
            tls: only_with(CLONE_SETTLS, ticket.tls).unwrap_or(self.tls),
            signals: self.signals.for_child(ticket.flags),
            clear_tid: only_with(CLONE_CHILD_CLEARTID, ticket.child_tid).unwrap_or(0),
            ..Self::default()
        };
        (child.registers.x[0], child.pc, child.flags) = (0, self.pc, self.flags);
        child.parent = Some(parent);
        let word = only_with(CLONE_CHILD_SETTID, ticket.child_tid).unwrap_or(0);
        child.may_write(word, 4, Write::ThreadId).map(|()| child)
    }
}

/// Gives up a thread's call. The process cannot go on if that leaves a change to its address
/// space half applied, or a new thread without its id.
fn abandon(process: &mut Process, handle: Handle, thread: &Thread) {
    let flight = process.flight.take_if(|(owner, _)| *owner == handle);
    let half_done = match thread.call.pending {
        Pending::Child(..) => thread.grants.awaits_id(),
        Pending::Layout => flight.is_some() && thread.call.ending.is_some(),
        _ => false,
    };
    if half_done {
        process.stop(Status::Ended);
    }
}

impl<M: Machine> Task<'_, M> {
    /// Checks that the thread can be resumed. Its parent can no longer be told that it failed.
    pub fn note_start(&mut self) -> Result {
        require!(self.thread.state != State::Ended, Status::BadThread);
        let Some(parent) = self.thread.parent else { return Ok(()) };
        if let Some(parent) = self.threads.get(&parent)
            && let Thread { call, grants, .. } = &mut *parent.1.borrow_mut()
            && let Pending::Child(handle, started, _) = &mut call.pending
            && *handle == self.handle
        {
            require!(!grants.awaits_id(), Status::BadThread);
            *started = true;
        }
        self.thread.parent = None;
        Ok(())
    }

    /// Removes a child that must not run from now on: its parent is being told that it failed, or
    /// is taking back the stack that it lent for `vfork`. Only the latter can have been in a call.
    pub fn remove_child(&mut self, handle: Handle) -> Result {
        if let Some(child) = self.threads.get(&handle) {
            require!(child.1.borrow().state != State::Running, Status::BadResult);
            abandon(self.process, handle, &child.1.borrow());
        }
        self.core.forget = Some(handle);
        self.process.windows.forget_thread(handle); // extension
        self.process.check_alive()
    }

    /// A sibling takes a cleared thread id or a dead owner's lock as proof that the thread is
    /// done. So those are granted only if it asked to exit, or if no sibling will run again.
    pub fn exit(&mut self, how: Exit) -> Result {
        let asked = matches!(self.thread.call.pending, Pending::Exit | Pending::Exec);
        require!(how == Exit::Forget || self.thread.state != State::Ended, Status::BadThread);
        if how == Exit::Process {
            self.process.stop(Status::Ended);
            require!(self.process.space.running == 0, Status::Busy);
        }
        abandon(self.process, self.handle, self.thread);
        self.thread.grants.clear();
        if how == Exit::Forget {
            self.core.forget = Some(self.handle);
        } else if asked || how == Exit::Process {
            ignore_bad_address(self.grant_exit()).inspect_err(|_| self.thread.grants.clear())?;
            // They stay apart, so that each can end alone.
            self.thread.grants.reads.sort_unstable_by_key(|range| range.start);
            self.thread.grants.is_sorted = true;
        }
        self.process.windows.forget_thread(self.handle); // extension
        (self.thread.state, self.thread.call) = (State::Ended, Default::default());
        Ok(())
    }

    fn grant_exit(&mut self) -> Result {
        self.thread.may_write(self.thread.clear_tid, 4, Write::ClearId)?;
        let head @ 1.. = self.thread.robust_list else { return Ok(()) };
        let [mut link, offset, pending]: [u64; 3] = self.get(head)?;
        self.thread.may_read(head, 24)?;
        // The lowest bit of a link marks a priority-inheriting lock.
        self.grant_robust_lock(pending & !1, offset)?;
        for _ in 0..MAX_ROBUST_LOCKS {
            let Some(entry) = Some(link & !1).filter(|&entry| entry != head) else { break };
            self.thread.may_read(entry, 8)?;
            self.grant_robust_lock(entry, offset)?;
            link = self.get::<u64>(entry)?;
        }
        Ok(())
    }

    fn grant_robust_lock(&mut self, entry: u64, offset: u64) -> Result {
        let word = if entry == 0 { 0 } else { entry.wrapping_add(offset) };
        self.thread.may_read(word, 4)?;
        self.thread.may_write(word, 4, Write::OwnerDied(untagged(entry)))
    }
}

impl<M: Machine> Guardian<M> {
    pub(crate) fn add_thread(&mut self, root: Frame, thread: Thread) -> Handle {
        let (handle, process) = (self.memory.fresh_ids(1), self.processes[&root].clone());
        self.threads.insert(handle, Rc::new((process, thread.into(), handle)));
        handle
    }

    /// `g_fork`, for a new process or a new thread.
    #[cold]
    pub(crate) fn fork(&mut self, core: usize, parent: Handle, root: Option<Frame>) -> Result<u64> {
        let (own_root, flags, child) = self.with_task(core, parent, |task| {
            task.process.check_alive()?;
            let OpenCall { pending: Pending::Clone(ticket), ending: None, .. } = task.thread.call
            else {
                return Err(Status::NoTicket.into());
            };
            require!((ticket.flags & CLONE_VM != 0) == root.is_none(), Status::NoTicket);
            task.memory.need_room()?;
            Ok((task.process.space.root, ticket.flags, task.thread.child(parent, ticket)?))
        })?;
        self.memory.need_room()?;
        root.map(|root| self.fork_process(own_root, root)).transpose()?;
        let handle = self.add_thread(root.unwrap_or(own_root), child);
        let borrows_stack = flags & (CLONE_VM | CLONE_VFORK) == CLONE_VM | CLONE_VFORK;
        self.with_task(core, parent, |task| {
            task.process.flight.take_if(|(owner, _)| *owner == parent);
            task.thread.call.pending = Pending::Child(handle, false, borrows_stack);
            Ok(handle)
        })
    }
}
