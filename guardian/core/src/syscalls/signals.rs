// SPDX-License-Identifier: BSD-3-Clause
//! Calls about signals, in which the Guardian takes part.

use blindfold_abi::status::Status;
use blindfold_guards::Guard;
use zerocopy::IntoBytes;

use super::rule::Kind::{In, Int, Long, Out, Parts};
use super::rule::{self, LONG, Returns, SIGINFO, TIME};
use super::structures::QUEUED_INFO;
use super::{Admission, Instead, arguments, expect, files};
use crate::arch::Arguments;
use crate::arch::linux::{EFAULT, EINVAL, SIG_BLOCK, SIG_SETMASK, SIG_UNBLOCK, Signal, SignalInfo};
use crate::platform::{Failure, Machine, Result, require};
use crate::process::{File, Kind};
use crate::thread::{Action, Caller, Pending, Setting, Stack, leave_handler, vet};

const SIGSET_SIZE: u64 = 8;

/// Writes what was there before a change, and returns the call's result. On Linux a bad pointer
/// fails the call, but does not undo the change.
fn put_old(caller: &mut Caller<impl Machine>, at: u64, old: &[u8]) -> Result<u64> {
    match caller.user().put_optional(at, old) {
        Ok(()) => Ok(0),
        Err(failure) => failure.unless_bad_address().map(|()| EFAULT.result()),
    }
}

/// The same for `rt_sigaction` and `rt_sigprocmask`, which both take that pointer third.
pub fn put_setting(caller: &mut Caller<impl Machine>, old: Setting) -> Result<u64> {
    let at = caller.thread.argument(2);
    match old {
        Setting::Action(_, action) => put_old(caller, at, action.as_bytes()),
        Setting::Mask(mask) => put_old(caller, at, mask.as_bytes()),
    }
}

pub fn apply(caller: &mut Caller<impl Machine>, setting: Setting) {
    let signals = &mut caller.thread.signals;
    match setting {
        Setting::Action(signal, action) => signals.set_action(caller.memory.cpu(), signal, action),
        Setting::Mask(mask) => signals.blocked = mask,
    }
}

/// Makes a change, which the kernel only hears of. It can fail the call only for a process that has
/// asked for that, with a filter.
fn change(caller: &mut Caller<impl Machine>, old: Setting, new: Setting) -> Admission {
    let pointer = caller.thread.argument(1);
    if caller.process.settings.has_filter {
        caller.thread.call.pending = Pending::Informed(old);
    } else {
        let result = put_setting(caller, old)?;
        caller.thread.leave_call();
        caller.thread.context.registers.x[0] = result;
    }
    apply(caller, new);
    let (first, words) = match new {
        Setting::Action(signal, action) => (signal.number().into(), action.for_kernel()),
        Setting::Mask(mask) => (SIG_SETMASK.into(), [mask, 0, 0, 0]),
    };
    caller.thread.grants.substitute(pointer, size_of_val(&words) as u64, words);
    Ok([first, pointer, 0, SIGSET_SIZE, 0, 0])
}

pub fn sigaction(
    caller: &mut Caller<impl Machine>,
    [signal, new, _, size, ..]: Arguments,
) -> Admission {
    require(size == SIGSET_SIZE, EINVAL)?;
    let action = caller.user().get_optional::<Action>(new)?;
    let signal = Signal::new(signal as u32).ok_or(EINVAL)?;
    require(action.is_none() || signal.bit() & Signal::UNBLOCKABLE == 0, EINVAL)?;
    let old = Setting::Action(signal, caller.thread.signals.action(caller.memory.cpu(), signal));
    match action {
        Some(action) => change(caller, old, Setting::Action(signal, action.sanitised())),
        None => Err(Instead::Answer(put_setting(caller, old)?)),
    }
}

pub fn sigprocmask(
    caller: &mut Caller<impl Machine>,
    [how, new, _, size, ..]: Arguments,
) -> Admission {
    require(size == SIGSET_SIZE, EINVAL)?;
    let before = caller.thread.signals.blocked;
    let after = match (caller.user().get_optional::<u64>(new)?, how as u32) {
        (None, _) => before,
        (Some(set), SIG_BLOCK) => before | set,
        (Some(set), SIG_UNBLOCK) => before & !set,
        (Some(set), SIG_SETMASK) => set,
        _ => return Err(EINVAL.into()),
    } & !Signal::UNBLOCKABLE;
    if after == before {
        return Err(Instead::Answer(put_setting(caller, Setting::Mask(before))?));
    }
    change(caller, Setting::Mask(before), Setting::Mask(after))
}

pub fn sigaltstack(caller: &mut Caller<impl Machine>, [new, old, ..]: Arguments) -> Admission {
    let (sp, before) = (caller.thread.context.sp, caller.thread.signals.stack);
    let after = match caller.user().get_optional::<Stack>(new)? {
        Some(new) => before.replaced_by(new, sp)?,
        None => before,
    };
    let result = put_old(caller, old, before.reported(sp).as_bytes())?;
    caller.thread.signals.stack = after;
    Err(Instead::Answer(result))
}

/// The kernel hears only of the mask that is restored.
pub fn sigreturn(caller: &mut Caller<impl Machine>, _: Arguments) -> Admission {
    caller.thread.leave_call();
    leave_handler(caller)?;
    Ok([caller.thread.signals.blocked, 0, 0, 0, 0, 0])
}

/// Takes the mask, if any, that a call such as `ppoll` waits with.
pub fn wait_with_mask(caller: &mut Caller<impl Machine>, at: u64) -> Result {
    let mask = caller.user().get_optional::<u64>(at)?;
    caller.thread.signals.temporary = mask.map(|mask| mask & !Signal::UNBLOCKABLE);
    caller.thread.grants.may_read(at, SIGSET_SIZE)
}

pub fn sigtimedwait(
    caller: &mut Caller<impl Machine>,
    given @ [set, _, _, size, ..]: Arguments,
) -> Admission {
    require(size == SIGSET_SIZE, EINVAL)?;
    let awaited = Pending::Await(caller.user().get(set)?);
    expect(caller, awaited, &[In(LONG), Out(SIGINFO), In(TIME), Long], Returns::Number, given)
}

/// Checks the signal that `sigtimedwait` has given, and what it says of that.
pub fn finish_wait(caller: &mut Caller<impl Machine>, awaited: u64, result: u64) -> Result {
    let signal = Signal::new(result as u32).ok_or(Status::BadResult)?;
    Guard::AwaitedSignal.require(awaited & signal.bit() != 0, Status::BadResult)?;
    let at = caller.thread.argument(1);
    if let Some(told) = caller.user().get_optional::<SignalInfo>(at)? {
        let told = SignalInfo { signal: signal.number(), ..told };
        let info = vet(caller.process, signal, told);
        caller.user().put(at, info.as_bytes())?;
        caller.process.values.forget_raised(&told);
    }
    Ok(())
}

pub fn signalfd(caller: &mut Caller<impl Machine>, given @ [number, ..]: Arguments) -> Admission {
    let known = files::with_table(caller, |table| table.get(number as u32));
    let file = File::new(known.map_or_else(|| caller.memory.fresh_id(), |it| it.id), Kind::Signals);
    let then = match number as i32 {
        -1 => Pending::Descriptor(Some(file)),
        _ => Pending::Replace { number: number as u32, file },
    };
    expect(caller, then, &[Int, In(LONG), Long, Int], Returns::Number, given)
}

/// Sends a signal with a `siginfo`, which follows its number among the arguments.
fn queue(
    caller: &mut Caller<impl Machine>,
    kinds: &[rule::Kind],
    given: Arguments,
    [signal, info]: [u64; 2],
) -> Admission {
    let shown = arguments::pass(caller, kinds, Returns::Zero, given)?;
    note_queued(caller, signal, info).or_else(Failure::unless_bad_address)?;
    Ok(shown)
}

fn note_queued(caller: &mut Caller<impl Machine>, signal: u64, info: u64) -> Result {
    if let (Some(signal), Some(info)) =
        (Signal::new(signal as u32), caller.user().get_optional(info)?)
    {
        caller.memory.need_room()?;
        caller.process.values.note_queued(signal, info);
    }
    Ok(())
}

pub fn sigqueueinfo(
    caller: &mut Caller<impl Machine>,
    given @ [_, signal, info, ..]: Arguments,
) -> Admission {
    queue(caller, &[Int, Int, Parts(&QUEUED_INFO)], given, [signal, info])
}

pub fn tgsigqueueinfo(
    caller: &mut Caller<impl Machine>,
    given @ [_, _, signal, info, ..]: Arguments,
) -> Admission {
    queue(caller, &[Int, Int, Int, Parts(&QUEUED_INFO)], given, [signal, info])
}

pub fn pidfd_send_signal(
    caller: &mut Caller<impl Machine>,
    given @ [_, signal, info, ..]: Arguments,
) -> Admission {
    queue(caller, &[Int, Int, Parts(&QUEUED_INFO), Int], given, [signal, info])
}
