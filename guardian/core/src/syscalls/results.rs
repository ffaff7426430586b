// SPDX-License-Identifier: BSD-3-Clause
//! How the kernel may end a system call, and what the program then gets.

use blindfold_abi::status::Status;
use blindfold_guards::Guard;

use super::{files, ipc, outputs, signals, threads, timers};
use crate::arch::INSTRUCTION;
use crate::arch::linux::{EBADF, EINTR, EINVAL, ENOMEM, ENOSYS, EOVERFLOW, Errno};
use crate::platform::{Machine, Result, require};
use crate::process::IpcId;
use crate::space::{Change, Edit};
use crate::thread::{Caller, Cause, Ending, Fault, Pending, State};

/// Takes the kernel's word on how the thread's system call ends, if it is in one. If this needs
/// something, it is repeated with the same word.
#[inline(always)]
pub fn end(caller: &mut Caller<impl Machine>, ending: Ending) -> Result {
    caller.process.check_running()?;
    let thread = &mut *caller.thread;
    let has_only_a_result =
        !thread.grants.is_used() && matches!(thread.call.pending, Pending::Nothing);
    match ending {
        _ if thread.state != State::InCall => {
            require(!thread.grants.awaits_id(), Status::BadResult)?
        }
        Ending::Success(result) if has_only_a_result && thread.call.ending.is_none() => {
            Guard::ResultRange.require(result <= thread.call.most, Status::BadResult)?;
            thread.context.registers.x[0] = result;
        }
        _ => settle(caller, ending).map_err(|failure| failure.blame_kernel(Status::BadResult))?,
    }
    caller.thread.leave_call();
    Ok(())
}

#[inline(always)]
fn settle(caller: &mut Caller<impl Machine>, told: Ending) -> Result {
    let call = &mut caller.thread.call;
    // Only a filter of the process's own can keep a thread from exiting.
    let may_end = !matches!(call.pending, Pending::Exit)
        || caller.process.settings.has_filter && !matches!(told, Ending::Success(_));
    let ending = *call.ending.get_or_insert(if may_end { told } else { Ending::Restart });
    if let Ending::Success(result) = ending {
        Guard::ResultRange.require(result <= call.most, Status::BadResult)?;
    }
    // Each message of a batch has been settled as it ended.
    if !matches!(call.pending, Pending::Batch(_)) && ending != Ending::Restart {
        outputs::settle(caller, ending)?;
    }
    let result = match (&caller.thread.call.pending, ending) {
        (Pending::Nothing, Ending::Success(result)) => result,
        _ => conclude(caller, ending)?,
    };

    let thread = &mut *caller.thread;
    match ending {
        Ending::Restart => thread.context.pc = thread.context.pc.wrapping_sub(INSTRUCTION),
        Ending::Filtered => {
            let cause = Cause::Filter { first_argument: thread.argument(0) };
            thread.fault = Some(Fault { cause, address: 0, record: None });
            thread.context.registers.x[0] = result;
        }
        Ending::Success(_) | Ending::Error(_) => thread.context.registers.x[0] = result,
    }
    if ending != Ending::Error(EINTR) {
        thread.signals.temporary = None;
    }
    Ok(())
}

/// Does what was pending, and returns what the program gets.
#[inline(never)]
fn conclude(caller: &mut Caller<impl Machine>, ending: Ending) -> Result<u64> {
    let mut pending = core::mem::take(&mut caller.thread.call.pending);
    let result = match ending {
        Ending::Success(result) => succeed(caller, &mut pending, result),
        Ending::Error(error) => fail(caller, &pending, error),
        Ending::Filtered => fail(caller, &pending, ENOSYS),
        Ending::Restart => {
            check_restart(caller, &pending).and_then(|()| fail(caller, &pending, EINTR))
        }
    };
    caller.thread.call.pending = pending;
    let result = result?;
    caller.process.space.end_flight(caller.memory, caller.handle)?;
    Ok(result)
}

/// A call that has had an effect cannot be made again.
fn check_restart(caller: &Caller<impl Machine>, pending: &Pending) -> Result {
    let has_had_effect = match pending {
        Pending::Done | Pending::Informed(_) => true,
        Pending::Batch(_) => caller.thread.call.most != 0,
        Pending::Layout | Pending::Attach(_) => caller.process.space.is_cut_short(),
        _ => false,
    };
    Ok(require(!has_had_effect, Status::BadResult)?)
}

fn succeed(caller: &mut Caller<impl Machine>, pending: &mut Pending, result: u64) -> Result<u64> {
    let (memory, cpu) = (caller.memory, caller.memory.cpu());
    match *pending {
        Pending::Nothing | Pending::Done | Pending::Batch(_) | Pending::Unlock { .. } => {}
        Pending::Refused | Pending::Interrupted | Pending::Exit => {
            return Err(Status::BadResult.into());
        }
        Pending::Exec { .. } => Guard::ExecFails.require(false, Status::BadResult)?,
        Pending::Informed(old) => return signals::put_setting(caller, old),

        Pending::Layout => {
            let landing = caller.process.space.land(memory, result)?;
            return Ok(caller.thread.call.instead.map_or(landing.result, Errno::result));
        }
        Pending::Attach(segment) => {
            let landing = caller.process.space.land(memory, result)?;
            memory.need_room()?;
            caller.process.ipc.limit(IpcId::Segment(segment), landing.length);
            return Ok(landing.result);
        }
        Pending::Clone(_) => Guard::ChildId.require(false, Status::BadResult)?,
        Pending::Child(ref child) => {
            child.take_stack_back(caller)?;
            Guard::ChildId
                .require(result != 0 && !caller.thread.grants.awaits_id(), Status::BadResult)?;
        }

        Pending::Descriptor(ref file) => {
            if let Some(file) = file {
                memory.need_room()?;
                caller.process.settings.marks.note(result as u32, file);
            }
            files::with_table(caller, |table| table.issue(result as u32, file.clone()))?;
        }
        Pending::Replace { number, ref file } => {
            Guard::ResultRange.require(result == number.into(), Status::BadResult)?;
            memory.need_room()?;
            caller.process.settings.marks.note(number, file);
            files::with_table(caller, |table| table.set(number, file.clone()));
        }
        Pending::Unshare { ref mut copy, ref closes } => {
            threads::finish_unshare(caller, copy, closes.clone())?
        }
        Pending::Watch(token) => {
            memory.need_room()?;
            caller.process.family.confirm(cpu, token);
        }

        Pending::Sizing { address, given } => check_size(caller, address, given)?,
        Pending::LockOwner(owner) => files::restore_lock_owner(caller, owner)?,
        Pending::Lock(lock) => caller.process.with_free_locks(cpu, lock, |free, key| {
            Ok(Guard::LockFree.require(free.remove(&key), Status::BadResult)?)
        })?,
        Pending::Await(awaited) => signals::finish_wait(caller, awaited, result)?,
        _ => {
            memory.need_room()?;
            take_note(caller, pending, result)?;
        }
    }
    Ok(result)
}

/// Remembers what a call has made or removed, for which there is room.
fn take_note(caller: &mut Caller<impl Machine>, pending: &Pending, result: u64) -> Result {
    let (process, id) = (&mut *caller.process, result as u32);
    match *pending {
        Pending::GetSegment(size @ 1..) => process.ipc.expect_size(id, size),
        Pending::GetSemaphores(count @ 1..) => process.ipc.limit(IpcId::Semaphores(id), count),
        Pending::SegmentStatus(segment) => ipc::hear_status(caller, segment.unwrap_or(id))?,
        Pending::Remove(object) => process.ipc.remove(object),
        Pending::Timer(value) => timers::finish_create(caller, value)?,
        Pending::Notify(source, Some(value)) => process.values.add(source, value),
        Pending::Notify(source, None) => process.values.remove(source),
        _ => {}
    }
    Ok(())
}

fn check_size(caller: &mut Caller<impl Machine>, address: u64, given: u32) -> Result {
    Ok(Guard::SameSize.require(caller.user().get::<u32>(address)? <= given, Status::BadResult)?)
}

fn fail(caller: &mut Caller<impl Machine>, pending: &Pending, error: Errno) -> Result<u64> {
    if error == EBADF {
        files::drop_guesses(caller);
    }
    match *pending {
        Pending::Child(ref child) => child.deny(caller)?,
        Pending::Interrupted => {
            Guard::OnlyInterrupted.require(error == EINTR, Status::BadResult)?
        }
        Pending::Exec { .. } => caller.thread.visit.sign_in(&mut caller.process.visitors),
        Pending::Informed(old) => signals::apply(caller, old),
        Pending::Watch(token) => caller.process.family.forget(caller.memory.cpu(), token),
        Pending::Sizing { address, given } if error != EOVERFLOW && error != EINVAL => {
            check_size(caller, address, given)?;
        }
        // If the lock has been passed on, a second try would free it again.
        Pending::Unlock { lock, was_free } => {
            caller.process.with_free_locks(caller.memory.cpu(), lock, |free, key| {
                let is_unused = if was_free { free.contains(&key) } else { free.remove(&key) };
                Ok(require(is_unused, Status::BadResult)?)
            })?;
        }
        Pending::Layout => return fail_layout(caller, error),
        _ => {}
    }
    Ok(error.result())
}

fn fail_layout(caller: &mut Caller<impl Machine>, error: Errno) -> Result<u64> {
    let space = &mut caller.process.space;
    match space.change() {
        // `brk` has no errors, and the C library would take one for a high address.
        Some(Change::Break(_)) if Guard::BreakError.is_on() => Ok(space.heap.end),
        // `madvise` reports a hole in its range after it has acted on the rest.
        Some(Change::Discard(_) | Change::Edit(_, Edit::Mark(_) | Edit::Unmark(_)))
            if error == ENOMEM =>
        {
            space.land(caller.memory, 0)?;
            Ok(caller.thread.call.instead.unwrap_or(error).result())
        }
        _ => Ok(error.result()),
    }
}
