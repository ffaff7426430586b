// SPDX-License-Identifier: BSD-3-Clause
//! How the kernel may end a system call, and what the program then gets.

use crate::prelude::*;

/// What is known of the call that a thread is in. Outside a call it is the default.
#[derive(Default)]
pub struct OpenCall {
    pub pending: Pending,
    /// The greatest result.
    pub limit: Option<u64>,
    /// The result or the restart that the kernel chose, kept while the Guardian needs something.
    pub ending: Option<Option<u64>>,
}

/// What is left to do when the kernel ends a call.
#[derive(Clone, Copy, Default)]
pub enum Pending {
    #[default]
    Nothing,
    /// The call could not begin, so it can only fail.
    Refused,
    /// The process's flight is this thread's.
    Layout,
    Clone(Ticket),
    /// The ticket was spent on this thread. Whether it has started, and whether it borrows the stack.
    Child(Handle, bool, bool),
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
    /// The word that sizes a buffer, and its value. It may grow only with an error that says so.
    Sizing(u64, u32),
    /// A priority-inheriting lock, which must be free if the call succeeds.
    Lock(u64),
    /// The result is a System V object. The kernel may give two of them one id, so the last
    /// function picks the size that is safe for both.
    Object(fn(u32) -> Note, u64, fn(u64, u64) -> u64),
    /// The result is one of these signals, described at the address.
    Await(u64, u64),
    /// The result counts bytes here that the program will read as strings.
    Strings(u64),
    /// The same, for this many bytes.
    Text(u64, u64),
    /// The result counts bytes of `struct linux_dirent64`s here.
    Entries(u64),
}

impl<M: Machine> Task<'_, M> {
    /// Whether the thread is in a call that can return this result as it is, as most can.
    pub fn is_plain_result(&self, result: u64) -> bool {
        let Thread { state, call, grants: Grants { writes, .. }, .. } = &*self.thread;
        let fits = || result < FIRST_ERROR && call.limit.is_none_or(|limit| result <= limit);
        let is_settled = || writes.is_empty() || writes.iter().all(|it| it.is_settled(result));
        matches!((state, call.ending, self.process.is_plain), (State::InCall, None, true))
            && match call.pending {
                Pending::Nothing if result >= FIRST_ERROR => true,
                Pending::Nothing | Pending::Undo(..) => fits() && is_settled(),
                _ => false,
            }
    }

    /// Takes the kernel's word on how the thread's system call ends, if it is in one.
    pub fn end_call(&mut self, how: Resume, result: u64) -> Result {
        self.process.check_alive()?;
        let Thread { state, call, grants, .. } = &mut *self.thread;
        match (*state, how, call.pending, call.ending) {
            (State::InCall, Resume::Continue, Pending::Nothing, None) => return Ok(()),
            (State::InCall, _, pending, _) => {
                let returns = how == Resume::Return && !matches!(pending, Pending::Exit);
                let ending = *call.ending.get_or_insert(returns.then_some(result));
                self.settle(ending).map_err(|error| error.blame_kernel(Status::BadResult))?;
            }
            _ => require!(!grants.awaits_id(), Status::BadResult),
        }
        self.thread.leave_call();
        Ok(())
    }

    /// With no result, the call is restarted.
    fn settle(&mut self, ending: Option<u64>) -> Result {
        let (result, pending) = (ending.unwrap_or(EINTR), self.thread.call.pending);
        require!(ending.is_some() || !matches!(pending, Pending::Done), Status::BadResult);
        if let Pending::Sizing(address, given) = pending {
            let may_grow = matches!(result, EOVERFLOW | EINVAL);
            require!(may_grow || self.get::<u32>(address)? <= given, Status::BadResult);
        }
        let result = if result < FIRST_ERROR {
            require!(result <= self.thread.call.limit.unwrap_or(result), Status::BadResult);
            self.check_count(result).and_then(|()| self.succeed(pending, result))?
        } else {
            self.fail(pending, result)?
        };
        self.process.flight.take_if(|(owner, _)| *owner == self.handle);
        match ending {
            Some(_) => self.thread.registers.x[0] = result,
            None => self.thread.pc -= INSTRUCTION,
        }
        self.thread.signals.temporary.take_if(|_| ending != Some(EINTR));
        Ok(())
    }

    /// Returns what the program gets, as does `fail`.
    fn succeed(&mut self, pending: Pending, result: u64) -> Result<u64> {
        let possible = match pending {
            Pending::Nothing | Pending::Done | Pending::Undo(..) | Pending::Sizing(..) => true,
            Pending::Refused | Pending::Exit | Pending::Exec | Pending::Clone(_) => false,
            Pending::Layout => return self.land(result),
            Pending::Child(handle, _, borrows_stack) => {
                borrows_stack.then(|| self.remove_child(handle)).transpose()?;
                (1..=FUTEX_TID_MASK.into()).contains(&result) && !self.thread.grants.awaits_id()
            }
            Pending::Drop(note) => self.note(note, None).map(|_| true)?,
            Pending::Lock(word) => self.note(Note::FreeLock(word), None)?.is_some(),
            Pending::Object(_, 0, _) => true,
            Pending::Object(note, size, safer) => {
                let known = *self.process.notes.get(&note(result as u32)).unwrap_or(&size);
                self.note(note(result as u32), Some(safer(size, known))).map(|_| true)?
            }
            Pending::Await(signals, address) => {
                require!((1..=SIGNALS).contains(&result), Status::BadResult);
                if let Some(mut info) = self.get_optional::<Info>(address)? {
                    info.signal = result as u32;
                    self.put(address, self.vet(info).as_bytes())?;
                }
                signals & bit(result) != 0
            }
            Pending::Strings(buffer) => self.ends_string(buffer, result)?,
            Pending::Text(at, size) => self.check_count(size).and(self.ends_string(at, size))?,
            Pending::Entries(buffer) => self.holds_entries(buffer, result)?,
        };
        require!(possible, Status::BadResult);
        Ok(result)
    }

    /// Without a NUL, the program would take what follows for the string, and might pass it on.
    fn ends_string(&mut self, buffer: u64, length: u64) -> Result<bool> {
        Ok(length == 0 || self.get::<u8>(buffer + length - 1)? == 0)
    }

    fn holds_entries(&mut self, buffer: u64, length: u64) -> Result<bool> {
        const SHORTEST: u16 = 24;
        let mut next = 0;
        while next < length {
            let size @ SHORTEST.. = self.get(buffer + next + 16)? else { return Ok(false) };
            next += u64::from(size);
        }
        Ok(next == length && self.ends_string(buffer, length)?)
    }

    fn fail(&mut self, pending: Pending, error: u64) -> Result<u64> {
        match (pending, self.process.flight.as_ref().map(|(_, change)| change)) {
            (Pending::Child(_, true, _), _) => return Err(Status::BadResult.into()),
            (Pending::Child(handle, ..), _) => self.remove_child(handle)?,
            (Pending::Drop(note), _) => _ = self.note(note, None)?,
            // The lock has been passed on, and a second try would free it again.
            (Pending::Undo(note @ Note::FreeLock(_), old), _) => {
                self.note(note, old)?.ok_or(Status::BadResult)?;
            }
            (Pending::Undo(note, old), _) => _ = self.note(note, old)?,
            // `brk` has no errors, and the C library would take one for a high address.
            (Pending::Layout, Some(Change::Break(_))) => return Ok(self.process.settings.heap.end),
            // `madvise` reports a hole in its range after it has acted on the rest.
            (Pending::Layout, Some(Change::Discard(_) | Change::Mark(..))) if error == ENOMEM => {
                self.land(0)?;
            }
            (Pending::Layout, _) if error != EINTR => self.process.forget_changing(), // extension
            _ => {}
        }
        Ok(error)
    }

    /// Sets or removes a note, and returns what it was before.
    pub(super) fn note(&mut self, note: Note, value: Option<u64>) -> Result<Option<u64>> {
        let Some(value) = value else { return Ok(self.process.notes.remove(&note)) };
        self.memory.need_room().map(|()| self.process.notes.insert(note, value))
    }
}
