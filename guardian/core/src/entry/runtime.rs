// SPDX-License-Identifier: BSD-3-Clause
//! What a process's runtime asks of the Guardian, and what the kernel may do to a thread in it.

use alloc::boxed::Box;
use core::sync::atomic::Ordering::Relaxed;

use blindfold_abi::policy::contains;
use blindfold_abi::process::{Claims, INTERRUPTED, MAX_CLAIMS, PathEnd, Runtime};
use blindfold_abi::status::Status;
use blindfold_guards::Guard;
use zerocopy::{FromBytes, IntoBytes};

use super::exceptions::{Next, after_call};
use super::switch::Trap;
use crate::arch::linux::{EBADF, EINTR, Signal};
use crate::platform::{Failure, Machine, Result, require};
use crate::syscalls::{self, Instead};
use crate::thread::{Caller, Cause, Pending, State, reported_fault};

/// Whether the thread's system call is for the runtime, by its number.
#[inline(always)]
pub fn takes_call(caller: &Caller<impl Machine>) -> bool {
    let (settings, thread) = (&caller.process.settings, &*caller.thread);
    let takes = |it: &Runtime| !contains(&it.passed, thread.context.registers.call_number().into());
    settings.diverts_by_number
        && !thread.visit.is_inside
        && settings.runtime.as_deref().is_some_and(takes)
}

/// `SVC_RUNTIME`
pub fn install(caller: &mut Caller<impl Machine>) -> Next {
    let installed = description(caller).map(|runtime| set_up(caller, runtime, None));
    reply(caller, installed.map_or_else(Instead::Wait, |()| Instead::Answer(0)))
}

/// `SVC_CLAIM`
pub fn claim(caller: &mut Caller<impl Machine>) -> Next {
    let installed = description(caller).map(|Claims { handler, recovery, stack, paths }| {
        set_up(caller, Runtime { handler, recovery, stack, passed: [0; _] }, Some(paths));
    });
    reply(caller, installed.map_or_else(Instead::Wait, |()| Instead::Answer(0)))
}

/// What `x0` points to, once there is room to keep it.
fn description<T: FromBytes + IntoBytes>(caller: &mut Caller<impl Machine>) -> Result<T> {
    let address = caller.thread.argument(0);
    caller.memory.need_room()?;
    caller.user().get(address)
}

fn set_up(
    caller: &mut Caller<impl Machine>,
    runtime: Runtime,
    paths: Option<[PathEnd; MAX_CLAIMS]>,
) {
    let settings = &mut caller.process.settings;
    settings.runtime = Some(Box::new(runtime));
    settings.diverts_by_number = paths.is_none();
    settings.claimed_paths = paths.unwrap_or_default();
    caller.thread.visit.stack = 0;
}

/// Answers an `svc`, or has it made again.
fn reply(caller: &mut Caller<impl Machine>, outcome: Instead) -> Next {
    let begun = syscalls::hold_back(caller, outcome, false);
    after_call(caller, begun)
}

/// `SVC_SEEK`
pub fn seek(caller: &mut Caller<impl Machine>) -> Next {
    let (number, distance) = (caller.thread.argument(0) as u32, caller.thread.argument(1));
    let position = syscalls::with_table(caller, |table| table.get(number)?.position);
    let sum = position.map(|it| it.fetch_add(distance, Relaxed).wrapping_add(distance));
    reply(caller, sum.map_or(EBADF.into(), Instead::Answer))
}

/// Diverts a call, unless the process's policy forbids it.
pub fn divert(caller: &mut Caller<impl Machine>) -> Next {
    match syscalls::confine(caller) {
        Some(begun) => after_call(caller, begun),
        None => enter(caller),
    }
}

/// Diverts a call that the policy has allowed.
#[inline(never)]
pub fn enter(caller: &mut Caller<impl Machine>) -> Next {
    let process = &mut *caller.process;
    let runtime = process.settings.runtime.as_ref().expect("it has taken the call");
    match caller.thread.enter_runtime(runtime, &mut process.visitors) {
        Ok(()) => Next::Run,
        Err(busy) => reply(caller, Instead::Wait(busy)),
    }
}

/// `SVC_LEAVE`
pub fn leave(caller: &mut Caller<impl Machine>) -> Next {
    let thread = &mut *caller.thread;
    let (result, stack) = (thread.argument(0), thread.argument(1));
    let mask = thread.visit.waited_with.take();
    thread.leave_runtime(caller.process);
    if stack != 0 {
        thread.context.sp = stack;
    }
    // The signal that `epoll_pwait` has failed for may be one that only its mask lets through.
    if INTERRUPTED.contains(&result.wrapping_neg()) || result == EINTR.result() && mask.is_some() {
        thread.visit.is_signal_waiting = false;
        thread.state = State::InCall;
        thread.call.pending = Pending::Interrupted;
        thread.signals.temporary = mask;
        return Next::Interrupted([result, mask.is_some().into(), mask.unwrap_or(0), 0, 0, 0]);
    }
    thread.context.registers.x[0] = result;
    release_signals(caller, Next::Run)
}

/// `SVC_PASS`
pub fn pass(caller: &mut Caller<impl Machine>) -> Next {
    caller.thread.visit.waited_with = None;
    caller.thread.leave_runtime(caller.process);
    caller.thread.visit.is_passing = true;
    let begun = syscalls::begin_if_allowed(caller);
    caller.thread.visit.is_passing = false;
    let next = after_call(caller, begun);
    release_signals(caller, next)
}

/// Enters the kernel, if that has a signal for a thread which would otherwise run on.
fn release_signals(caller: &mut Caller<impl Machine>, next: Next) -> Next {
    match (core::mem::take(&mut caller.thread.visit.is_signal_waiting), next) {
        (true, Next::Run) => Next::Trap(Trap::reporting(Status::Again.into())),
        (_, next) => next,
    }
}

/// `SVC_THREAD`
pub fn find_thread(caller: &mut Caller<impl Machine>) -> Next {
    let is_kin = |family| Guard::OwnInstance.passes(family == caller.process.family.id);
    caller.thread.context.registers.x[0] = match caller.thread.argument(0) {
        0 => caller.handle,
        other => {
            caller.threads.find(caller.memory, other).is_some_and(|it| is_kin(it.family)).into()
        }
    };
    Next::Run
}

/// Takes the place of the signal for a fault in the runtime.
pub fn go_to_recovery(caller: &mut Caller<impl Machine>) -> Next {
    let runtime = caller.process.settings.runtime.as_ref().expect("a thread is in it");
    let context = &mut caller.thread.context;
    context.registers.x[16] = core::mem::replace(&mut context.pc, runtime.recovery);
    Next::Run
}

/// `Call::Hold`
pub fn hold(caller: &mut Caller<impl Machine>) -> Result {
    caller.process.check_running()?;
    let thread = &mut *caller.thread;
    require(thread.visit.is_inside, Status::Nothing)?;
    thread.visit.is_signal_waiting = true;
    thread.visit.waited_with = thread.signals.temporary.or(thread.visit.waited_with);
    Ok(())
}

/// `Call::Recover`. The runtime takes this for its caller's bad pointer, so it is allowed only for a
/// page that Linux could raise a signal for.
pub fn recover(caller: &mut Caller<impl Machine>) -> Result {
    caller.process.check_running()?;
    let (thread, space) = (&*caller.thread, &caller.process.space);
    let wants_page = thread.fault.is_some_and(|fault| matches!(fault.cause, Cause::Page { .. }));
    require(thread.visit.is_inside && wants_page, Status::NoFault)?;
    let fits = |signal| Ok::<_, Failure>(reported_fault(thread, space, signal)?.is_some());
    let is_earned = match fits(Signal::BUS) {
        Ok(true) => true,
        _ => fits(Signal::SEGV)?,
    };
    Guard::RealRecovery.require(is_earned, Status::NoFault)?;
    caller.thread.fault = None;
    go_to_recovery(caller);
    Ok(())
}
