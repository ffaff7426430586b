// SPDX-License-Identifier: BSD-3-Clause
//! System calls: what each shows the kernel, and what it may return (I6).
//!
//! `table` and `commands` describe every call as data. `arguments` turns a description into
//! grants. Calls that change what the Guardian itself tracks are in `mapping` and `special`.

mod arguments;
mod commands;
pub mod linux;
mod mapping;
mod rule;
mod special;
mod table;

use crate::Guardian;
use crate::arm::INSTRUCTION;
use crate::error::{Error, Result};
use crate::machine::Machine;
use crate::process::Note;
use crate::process::layout::{Change, Flight};
use crate::thread::signals::{Info, bit};
use crate::thread::{Handle, State, Task, Ticket};
use blindfold_abi::{call::Resume, status::Status};
use linux::*;
use rule::{Rule, Special};

/// `x0` to `x5`.
pub type Arguments = [u64; 6];

/// A limit that lets any result through.
const UNLIMITED: u64 = u64::MAX;

pub enum Admission {
    /// The kernel is not needed.
    Answer(u64),
    /// The kernel gets these arguments, and the thread's grants.
    Forward(Arguments),
}

/// What is left to do when the kernel ends a call.
#[derive(Clone, Copy)]
pub enum Pending {
    Nothing,
    /// The call could not begin, so it can only fail.
    Unadmitted,
    /// The process's flight is this thread's.
    Layout,
    Clone(Ticket),
    /// The call has had its effect, and cannot be made again.
    Done,
    /// The call cannot return.
    Exit,
    /// The call can return only to fail.
    Exec,
    /// A note that is void once the call ends.
    Drop(Note),
    /// A note was changed for the call, and has this value again if the call fails.
    Undo(Note, Option<u64>),
    /// The word that sizes a buffer. It may grow only with an error that asks for a larger one.
    Sizing {
        address: u64,
        given: u32,
    },
    /// A priority-inheriting lock, which must be free if the call succeeds.
    Lock(u64),
    /// The result is a System V object of at least this size.
    Object(fn(u32) -> Note, u64),
    /// The result is one of these signals, described at the address.
    Await {
        signals: u64,
        info: u64,
    },
}

/// How the kernel ended a call. It is kept while the Guardian waits for something to finish it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Return(u64),
    Restart,
}

/// Whether a call that cannot begin may be failed. Programs do not check the others, or would
/// turn to the kernel for what the Guardian should answer.
pub fn may_fail(number: u64) -> bool {
    match table::rule(number) {
        Rule::Special(call) => matches!(
            call,
            Special::Mmap
                | Special::Clone
                | Special::Clone3
                | Special::Exec(_)
                | Special::Sigtimedwait
                | Special::EpollCtl
        ),
        rule => !matches!(rule, Rule::SignalReturn),
    }
}

/// The kernel claims to have used a buffer that the process does not have.
fn lost_buffer(error: Error) -> Error {
    if error.is_bad_address() { Status::BadResult.into() } else { error }
}

/// A bad pointer is simply not granted, so the kernel fails the call just where Linux would.
pub fn ignore_bad_address(result: Result) -> Result {
    result.or_else(|error| if error.is_bad_address() { Ok(()) } else { Err(error) })
}

impl<M: Machine> Task<'_, M> {
    /// If this needs something, the call has had no effect and can be made again.
    pub fn admit(&mut self, number: u64) -> Result<Admission> {
        let arguments: Arguments =
            core::array::from_fn(|index| self.thread.context.registers.x[index]);
        let mut rule = table::rule(number);
        self.thread.state = State::calling(Pending::Nothing, UNLIMITED);
        let admission = loop {
            break match rule {
                Rule::Pass(kinds) => self.pass(kinds, &arguments),
                Rule::Refuse(error) => Ok(Admission::Answer(error)),
                Rule::Special(call) => self.special(call, arguments),
                Rule::SignalReturn => return self.signal_return(),
                Rule::Choose(choose) => {
                    rule = choose(&arguments);
                    continue;
                }
            };
        };
        self.thread.grants.finish();
        admission.or_else(|error| {
            if error.is_bad_address() { Ok(Admission::Answer(EFAULT)) } else { Err(error) }
        })
    }

    fn signal_return(&mut self) -> Result<Admission> {
        self.thread.state = State::Interrupted;
        self.leave_handler()?;
        Ok(Admission::Forward([self.thread.signals.blocked, 0, 0, 0, 0, 0]))
    }

    pub fn expect(&mut self, what: Pending) {
        if let State::InCall { pending, .. } = &mut self.thread.state {
            *pending = what;
        }
    }

    fn limit_result(&mut self, most: u64) {
        if let State::InCall { limit, .. } = &mut self.thread.state {
            *limit = most;
        }
    }

    fn take_off(&mut self, change: Change) -> Result {
        require!(self.process.flight.is_none(), Status::Busy);
        self.process.flight = Some(Flight { thread: self.handle, change });
        Ok(())
    }

    /// Returns a child that must not run from now on: its parent is being told that it failed, or
    /// is taking back the stack that it lent for `vfork`.
    fn end_call(&mut self, how: Resume, result: u64) -> Result<Option<Handle>> {
        self.check_alive()?;
        let State::InCall { pending, limit, ending } = &mut self.thread.state else {
            require!(!self.thread.grants.awaits_id(), Status::BadResult);
            return Ok(None);
        };
        let (pending, limit) = (*pending, *limit);
        let ending = *match (how, pending) {
            (Resume::Continue, Pending::Nothing) if ending.is_none() => return Ok(None),
            (Resume::Return, Pending::Exit) | (Resume::Restart | Resume::Continue, _) => {
                ending.get_or_insert(Ending::Restart)
            }
            (Resume::Return, _) => ending.get_or_insert(Ending::Return(result)),
        };
        if let Pending::Sizing { address, given } = pending
            && !matches!(ending, Ending::Return(EOVERFLOW | EINVAL))
        {
            require!(self.get::<u32>(address).map_err(lost_buffer)? <= given, Status::BadResult);
        }
        let succeeded = matches!(ending, Ending::Return(..FIRST_ERROR));
        match ending {
            Ending::Return(result) if succeeded => {
                require!(result <= limit, Status::BadResult);
                self.thread.context.registers.x[0] =
                    self.succeed(pending, result).map_err(lost_buffer)?;
            }
            Ending::Return(error) => {
                self.thread.context.registers.x[0] = self.fail(pending, error)?
            }
            Ending::Restart => {
                require!(!matches!(pending, Pending::Done), Status::BadResult);
                self.fail(pending, EINTR)?;
                self.thread.context.pc -= INSTRUCTION;
            }
        }
        if ending != Ending::Return(EINTR) {
            self.thread.signals.temporary = None;
        }
        self.process.flight.take_if(|flight| flight.thread == self.handle);
        self.thread.grants.clear();
        self.thread.state = State::Interrupted;
        Ok(match pending {
            Pending::Clone(ticket) if !succeeded || ticket.lends_stack() => ticket.child,
            _ => None,
        })
    }

    fn succeed(&mut self, pending: Pending, result: u64) -> Result<u64> {
        self.check_count(result)?;
        match pending {
            Pending::Nothing | Pending::Done | Pending::Undo(..) | Pending::Sizing { .. } => {}
            Pending::Drop(note) => drop(self.process.notes.remove(&note)),
            Pending::Unadmitted | Pending::Exit | Pending::Exec => {
                return Err(Status::BadResult.into());
            }
            Pending::Layout => return self.land(result),
            Pending::Clone(ticket) => {
                let is_id = (1..=FUTEX_TID_MASK.into()).contains(&result);
                let made = ticket.child.is_some() && !self.thread.grants.awaits_id();
                require!(is_id && made, Status::BadResult);
            }
            Pending::Lock(address) => {
                self.process.notes.remove(&Note::FreeLock(address)).ok_or(Status::BadResult)?;
            }
            Pending::Object(_, 0) => {}
            Pending::Object(note, size) => {
                self.memory.need_room()?;
                // The kernel may give two objects one id, so keep the size that is safe for both.
                let note = note(result as u32);
                let known = self.process.notes.entry(note).or_insert(size);
                *known = if matches!(note, Note::Segment(_)) {
                    size.max(*known)
                } else {
                    size.min(*known)
                };
            }
            Pending::Await { signals, info: address } => {
                require!(
                    (1..=SIGNALS).contains(&result) && signals & bit(result) != 0,
                    Status::BadResult
                );
                if let Some(mut info) = self.get_optional::<Info>(address)? {
                    info.signal = result as u32;
                    self.vet(&mut info);
                    self.put(address, &info)?;
                }
            }
        }
        Ok(result)
    }

    /// Returns what the program gets.
    fn fail(&mut self, pending: Pending, error: u64) -> Result<u64> {
        match pending {
            Pending::Clone(Ticket { started: true, .. }) => return Err(Status::BadResult.into()),
            Pending::Undo(note, None) | Pending::Drop(note) => _ = self.process.notes.remove(&note),
            Pending::Undo(note, Some(old)) => _ = self.note(note, old)?,
            Pending::Layout => match self.process.flight.as_ref().map(|flight| &flight.change) {
                // `brk` has no errors, and the C library would take one for a high address.
                Some(Change::Break(_)) => {
                    return Ok(self.process.settings.heap.as_ref().map_or(0, |heap| heap.end));
                }
                // `madvise` reports a hole in its range after it has acted on the rest.
                Some(Change::Discard(_) | Change::Mark(..)) if error == ENOMEM => {
                    _ = self.land(0)?
                }
                _ => {}
            },
            _ => {}
        }
        Ok(error)
    }

    fn land(&mut self, result: u64) -> Result<u64> {
        let flight = self.process.flight.as_ref().expect("it took off with the call");
        self.process.apply(self.memory, flight.change.clone(), result)
    }
}

impl<M: Machine> Guardian<M> {
    /// Takes the kernel's word on how a thread's system call ends, if it is in one.
    #[inline]
    pub(crate) fn settle(&mut self, handle: Handle, how: Resume, result: u64) -> Result {
        let Some(child) = self.with_task(handle, |task| task.end_call(how, result))? else {
            return Ok(());
        };
        if self.threads.get(&child).is_some_and(|child| matches!(child.state, State::Running)) {
            return self.with_task(handle, |_| Err(Status::BadResult.into()));
        }
        self.remove_thread(child);
        Ok(())
    }
}
