// SPDX-License-Identifier: BSD-3-Clause
//! Calls about threads, signals and secrets, in which the Guardian takes part.

use super::Admission::{Answer, Forward};
use super::linux::*;
use super::rule::Kind::{In, Int, Long, Out, Unused};
use super::rule::{Size::Fixed, Special};
use super::{Admission, Arguments, Pending};
use crate::error::Result;
use crate::machine::Machine;
use crate::process::{Note, layout::Change, regions::Access};
use crate::thread::grants::Write;
use crate::thread::signals::{Action, UNBLOCKABLE, bit};
use crate::thread::{State, Task, Ticket};
use blindfold_abi::PAGE_SIZE;

/// The most random bytes that one call gives.
const MAX_RANDOM: u64 = 256 << 10;
const SIGSET_SIZE: u64 = 8;
const ROBUST_HEAD_SIZE: u64 = 24;

impl<M: Machine> Task<'_, M> {
    pub(super) fn special(&mut self, call: Special, arguments: Arguments) -> Result<Admission> {
        let [a, b, c, ..] = arguments;
        match call {
            Special::Brk => self.change_layout(Self::brk, arguments),
            Special::Mmap => self.change_layout(Self::mmap, arguments),
            Special::Munmap => self.change_layout(Self::munmap, arguments),
            Special::Mremap => self.change_layout(Self::mremap, arguments),
            Special::Mprotect => self.change_layout(Self::mprotect, arguments),
            Special::Madvise => self.change_layout(Self::madvise, arguments),
            Special::Shmat => self.change_layout(Self::shmat, arguments),
            Special::Shmdt => self.change_layout(Self::shmdt, arguments),
            Special::Semget => {
                self.expect(Pending::Object(Note::Semaphores, u64::from(b as u16)));
                self.pass(&[Int, Int, Int], &arguments)
            }
            Special::Shmget => {
                self.expect(Pending::Object(Note::Segment, b));
                self.pass(&[Int, Long, Int], &arguments)
            }
            Special::Clone => self.clone(arguments),
            Special::Clone3 => self.clone3(a, b),
            Special::Exit => {
                self.expect(Pending::Exit);
                self.pass(&[Int], &arguments)
            }
            Special::Exec(kinds) => {
                self.expect(Pending::Exec);
                self.pass(kinds, &arguments)
            }
            Special::SetTidAddress => {
                self.thread.clear_tid = a;
                self.pass(&[Long], &arguments)
            }
            Special::SetRobustList if b != ROBUST_HEAD_SIZE => Ok(Answer(EINVAL)),
            Special::SetRobustList => {
                self.thread.robust_list = a;
                self.pass(&[Long, Long], &arguments)
            }
            Special::GetOwnRobustList => {
                let head = self.thread.robust_list;
                self.put(c, &ROBUST_HEAD_SIZE)?;
                self.put(b, &head).map(|()| Answer(0))
            }
            Special::Sigaction => self.sigaction(arguments),
            Special::Sigprocmask => self.sigprocmask(arguments),
            Special::Sigaltstack => self.sigaltstack(a, b),
            Special::Sigtimedwait => {
                let signals = self.get(a)?;
                self.expect(Pending::Await { signals, info: b });
                self.pass(&[In(Fixed(8)), Out(Fixed(128)), In(Fixed(16)), Long], &arguments)
            }
            Special::EpollCtl => self.epoll_ctl(arguments),
            Special::Getrandom => self.getrandom(a, b, c as u32),
        }
    }

    fn clone(
        &mut self,
        [flags, stack, parent_tid, tls, child_tid, _]: Arguments,
    ) -> Result<Admission> {
        let flags = u64::from(flags as u32);
        let only_with = |flag, value| if flags & flag != 0 { value } else { 0 };
        let parent_tid = only_with(CLONE_PARENT_SETTID | CLONE_PIDFD, parent_tid);
        let child_tid = only_with(CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID, child_tid);
        self.issue_ticket(flags, stack, tls, [parent_tid, parent_tid, child_tid])?;
        Ok(Forward([flags, 0, parent_tid, 0, child_tid, 0]))
    }

    fn clone3(&mut self, address: u64, size: u64) -> Result<Admission> {
        const SMALLEST: u64 = 64;
        const WITH_SET_TID: u64 = 80;
        if size < SMALLEST {
            return Ok(Answer(EINVAL));
        }
        let [flags, pidfd, child_tid, parent_tid, _, stack, stack_size, tls] =
            self.get::<[u64; 8]>(address)?;
        self.thread.grants.read(address, size.min(PAGE_SIZE))?;
        if size >= WITH_SET_TID {
            let [ids, count]: [u64; 2] = self.get(address.wrapping_add(SMALLEST))?;
            self.thread.grants.read(ids, count.min(32) * 4)?;
        }
        self.issue_ticket(
            flags,
            stack.wrapping_add(stack_size),
            tls,
            [pidfd, parent_tid, child_tid],
        )?;
        Ok(Forward([address, size, 0, 0, 0, 0]))
    }

    fn issue_ticket(
        &mut self,
        flags: u64,
        stack: u64,
        tls: u64,
        [pidfd, parent_tid, child_tid]: [u64; 3],
    ) -> Result {
        for (flag, word, write) in [
            (CLONE_PIDFD, pidfd, Write::Anything),
            (CLONE_PARENT_SETTID, parent_tid, Write::ThreadId),
        ] {
            self.thread.grants.write(if flags & flag != 0 { word } else { 0 }, 4, write)?;
        }
        if flags & CLONE_VM == 0 {
            self.take_off(Change::Fork)?;
        }
        self.expect(Pending::Clone(Ticket {
            flags,
            stack,
            tls,
            child_tid,
            child: None,
            started: false,
        }));
        Ok(())
    }

    /// The call is done, and the kernel only hears of it, with `words` in place of argument 1.
    fn inform(&mut self, first: u64, pointer: u64, words: &[u64]) -> Admission {
        self.thread.context.registers.x[0] = 0;
        self.thread.state = State::Interrupted;
        self.thread.grants.substitute(pointer, words);
        Forward([first, pointer, 0, SIGSET_SIZE, 0, 0])
    }

    fn sigaction(&mut self, [signal, new, old, size, ..]: Arguments) -> Result<Admission> {
        let signal = u64::from(signal as u32);
        if size != SIGSET_SIZE {
            return Ok(Answer(EINVAL));
        }
        let action = self.get_optional::<Action>(new)?;
        if !(1..=SIGNALS).contains(&signal) || action.is_some() && bit(signal) & UNBLOCKABLE != 0 {
            return Ok(Answer(EINVAL));
        }
        let previous = self.thread.signals.actions.borrow()[signal as usize - 1];
        self.put_optional(old, &previous)?;
        let Some(action) = action else { return Ok(Answer(0)) };
        let action =
            Action { flags: action.flags & SA_KNOWN, mask: action.mask & !UNBLOCKABLE, ..action };
        self.thread.signals.actions.borrow_mut()[signal as usize - 1] = action;
        // The kernel learns that there is a handler, but not where.
        Ok(self.inform(
            signal,
            new,
            &[action.handler.min(SIG_IGN + 1), action.flags, 0, action.mask],
        ))
    }

    fn sigprocmask(&mut self, [how, new, old, size, ..]: Arguments) -> Result<Admission> {
        let before = self.thread.signals.blocked;
        if size != SIGSET_SIZE {
            return Ok(Answer(EINVAL));
        }
        let after = match (self.get_optional::<u64>(new)?, how as u32) {
            (None, _) => before,
            (Some(set), SIG_BLOCK) => before | set,
            (Some(set), SIG_UNBLOCK) => before & !set,
            (Some(set), SIG_SETMASK) => set,
            _ => return Ok(Answer(EINVAL)),
        } & !UNBLOCKABLE;
        self.put_optional(old, &before)?;
        self.thread.signals.blocked = after;
        Ok(if after == before { Answer(0) } else { self.inform(SIG_SETMASK.into(), new, &[after]) })
    }

    fn sigaltstack(&mut self, new: u64, old: u64) -> Result<Admission> {
        let sp = self.thread.context.sp;
        let (stack, previous) = (self.get_optional(new)?, self.thread.signals.stack(sp));
        self.put_optional(old, &previous)?;
        Ok(Answer(stack.map_or(0, |stack| self.thread.signals.set_stack(sp, stack))))
    }

    /// Programs keep pointers in `epoll_event.data`, so the kernel gets a token instead.
    fn epoll_ctl(
        &mut self,
        arguments @ [epoll, operation, file, event, ..]: Arguments,
    ) -> Result<Admission> {
        let token = epoll << 32 | u64::from(file as u32);
        let note = Note::Epoll(token);
        if u64::from(operation as u32) == EPOLL_CTL_DEL {
            self.expect(Pending::Drop(note));
            return self.pass(&[Int, Int, Int, Unused], &arguments);
        }
        let [events, data]: [u64; 2] = self.get(event)?;
        let old = self.note(note, data)?;
        self.expect(Pending::Undo(note, old));
        self.thread.grants.substitute(event, &[u64::from(events as u32), token]);
        self.pass(&[Int, Int, Int, Long], &arguments)
    }

    fn getrandom(&mut self, buffer: u64, length: u64, flags: u32) -> Result<Admission> {
        // Any of NONBLOCK, RANDOM and INSECURE, but not the last two together.
        if flags > 5 {
            return Ok(Answer(EINVAL));
        }
        let length = length.min(MAX_RANDOM);
        self.each_page(buffer, length as usize, Access::Write, |_, _, _| {})?;
        self.each_page(buffer, length as usize, Access::Write, |task, at, part| {
            let bytes = &mut [0; PAGE_SIZE as usize][..part.len()];
            task.memory.random.fill(bytes);
            task.memory.machine.write_bytes(at, bytes);
        })?;
        Ok(Answer(length))
    }
}
