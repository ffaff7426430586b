// SPDX-License-Identifier: BSD-3-Clause
//! Where threads go.

use blindfold_abi::call::{Exit, Handle};
use blindfold_abi::status::Status;
use blindfold_guards::Guard;

use super::{Caller, FieldKind, Grants, Pending, State, Thread};
use crate::arch::untagged;
use crate::frames::Memory;
use crate::platform::{Failure, Machine, Result, require};
use crate::process::Process;

/// As many as Linux releases.
const MAX_ROBUST_LOCKS: usize = 2048;

/// Ends a thread, in whatever call it is. The process cannot go on if that leaves a change to its
/// address space half applied, or a new thread without its id.
pub(super) fn abandon(
    memory: &Memory<impl Machine>,
    process: &mut Process,
    handle: Handle,
    thread: &mut Thread,
) {
    let has_steps_left = process.space.abandon_flight(handle);
    let is_half_done = match thread.call.pending {
        Pending::Child(_) => thread.grants.awaits_id(),
        Pending::Layout | Pending::Attach(_) => thread.call.ending.is_some(),
        _ => false,
    };
    if has_steps_left || is_half_done {
        process.stop(Status::Ended);
    }
    if let Pending::Watch(token) = thread.call.pending {
        process.family.forget(memory.cpu(), token);
    }
    process.space.drop_window(handle);
    thread.visit.sign_out(&mut process.visitors);
    thread.leave_call();
    thread.state = State::Ended;
}

/// A sibling takes a cleared thread id or a dead owner's lock as proof that the thread is done. So
/// those are granted only if it asked to exit, or if no sibling will run again.
pub fn exit(caller: &mut Caller<impl Machine>, how: Exit) -> Result {
    require(how == Exit::Forget || caller.thread.state != State::Ended, Status::BadThread)?;
    if how == Exit::Process {
        caller.thread.visit.excuse(&mut caller.process.visitors);
        let is_awaited = caller.process.visitors.awaited != 0;
        Guard::AwaitVisitors
            .require(!is_awaited || caller.process.check_running().is_err(), Status::Busy)?;
        caller.process.stop(Status::Ended);
        require(caller.process.space.tree.running == 0, Status::Busy)?;
        // Its own change would keep closed the pages that are read below.
        caller.process.space.end_flight(caller.memory, caller.handle)?;
    }
    let has_asked = matches!(caller.thread.call.pending, Pending::Exit | Pending::Exec { .. });
    let mut last_grants = Grants::default();
    if how != Exit::Forget && Guard::AskedToExit.passes(has_asked || how == Exit::Process) {
        grant_exit(caller, &mut last_grants).or_else(Failure::unless_bad_address)?;
    }
    abandon(caller.memory, caller.process, caller.handle, caller.thread);
    caller.thread.grants = last_grants;
    if how == Exit::Forget {
        caller.process.threads.remove(&caller.handle);
        caller.threads.forget(caller.memory, caller.handle);
    }
    Ok(())
}

fn grant_exit(caller: &mut Caller<impl Machine>, grants: &mut Grants) -> Result {
    grants.may_set(caller.thread.clear_tid, 4, FieldKind::ClearId)?;
    let head @ 1.. = caller.thread.robust_list else { return Ok(()) };
    let [mut link, offset, pending]: [u64; 3] = caller.user().get(head)?;
    grants.may_read(head, 24)?;
    // The lowest bit of a link marks a priority-inheriting lock.
    grant_robust_lock(grants, pending & !1, offset)?;
    for _ in 0..MAX_ROBUST_LOCKS {
        let entry = link & !1;
        if entry == head {
            break;
        }
        grants.may_read(entry, 8)?;
        grant_robust_lock(grants, entry, offset)?;
        link = caller.user().get(entry)?;
    }
    Ok(())
}

fn grant_robust_lock(grants: &mut Grants, entry: u64, offset: u64) -> Result {
    let word = if entry == 0 { 0 } else { entry.wrapping_add(offset) };
    grants.may_read(word, 4)?;
    grants.may_set(word, 4, FieldKind::OwnerDied { link: untagged(entry) })
}
