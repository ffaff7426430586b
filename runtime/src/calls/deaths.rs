// SPDX-License-Identifier: BSD-3-Clause
//! Calls that end a process, or tell how one has ended.

use blindfold_abi::syscall::Syscall;

use super::{DONE, PASS, Reply, failures};
use crate::instance::instance;
use crate::kernel::caught_lying;
use crate::linux::*;
use crate::memory::{self, Buffers};
use crate::tasks::{Process, Task};

const CLD_EXITED: u32 = 1;
const CLD_KILLED: u32 = 2;
const CLD_DUMPED: u32 = 3;

/// `__WNOTHREAD` and `__WCLONE`, with which a wait passes over ordinary children.
const PICKY: u64 = 0xa000_0000;

/// Other threads keep what they hold until they are found to have gone.
pub fn exit(task: &Task, [status, ..]: Arguments, is_for_all: bool) -> Result<Reply> {
    let process = &task.process;
    if (is_for_all || process.has_one_task()) && process.exit.get().is_none() {
        if status as u8 != 0 {
            failures::hint(process.id);
        }
        process.exit.set(Some(status as u8));
    }
    instance().tasks.end(task);
    Ok(Reply::Exit)
}

pub fn sigaction(task: &Task, [signal, action, ..]: Arguments) -> Result<Reply> {
    if let Some(action) = memory::get_optional(action)?.filter(|_| signal as u32 != SIGKILL) {
        task.process.note_action(signal as u32, action);
    }
    PASS
}

/// Notes which members a signal will end, so that their pipes then end as usual.
pub fn kill(task: &Task, target: Pid, signal: u64) -> Result<Reply> {
    let tasks = &instance().tasks;
    let group_of = |process: &Process| call!(getpgid, process.pid());
    let is_meant = |process: &Process| match target {
        0 => group_of(process) == group_of(&task.process),
        -1 => process.id != task.process.id,
        _ => group_of(process) == Ok(target.unsigned_abs().into()),
    };
    match target {
        _ if signal as u32 == 0 => {}
        1.. => tasks.with_pid(target).iter().for_each(|process| process.note_signal(signal as u32)),
        _ => tasks
            .processes()
            .iter()
            .filter(|it| is_meant(it))
            .for_each(|it| it.note_signal(signal as u32)),
    }
    PASS
}

/// Comes after a write to a channel. If that stopped because its reader has truly gone, the
/// `SIGPIPE` is a member's doing.
pub(super) fn note_broken_pipe(
    task: &Task,
    written: Result<u64>,
    from: &Buffers,
    is_unheard: impl Fn() -> bool,
) {
    if written == Err(EPIPE) && !is_unheard() {
        instance().tasks.sweep();
    }
    if written.is_ok_and(|count| count < from.used()) && is_unheard()
        || written == Err(EPIPE) && is_unheard()
    {
        task.process.note_signal(SIGPIPE);
    }
}

/// Makes a call that waits for a child, which is one or any. Programs take `ECHILD` for a child's
/// success, so the kernel may not say that of one that it has.
fn await_child(
    task: &Task,
    call: Syscall,
    given: Arguments,
    child: Option<Pid>,
    is_plain: bool,
) -> Result<u64> {
    let process = &task.process;
    let had_child = process.has_child(child);
    let result = crate::kernel::wait(call, given);
    let is_alone = process.has_one_task() && !process.may_lose_children.get();
    if result == Err(ECHILD) && is_plain && had_child && is_alone {
        caught_lying();
    }
    result
}

/// What a member that the kernel says has ended asked to exit with. One that did not was killed.
fn true_exit(task: &Task, pid: Pid, keeps: bool) -> Option<Option<u8>> {
    let tasks = &instance().tasks;
    let child = tasks.with_pid(pid).filter(|_| task.process.has_child(Some(pid)))?;
    if !tasks.confirm_death(&child) {
        caught_lying();
    }
    if !keeps {
        tasks.forget(&child);
    }
    Some(child.exit.get())
}

pub fn wait4(task: &Task, [pid, result, options, usage, ..]: Arguments) -> Result<Reply> {
    use crate::kernel::Argument;
    const SIGNAL: u32 = 0x7f;
    let (wanted, mut status) = (pid as Pid, 0u32);
    let given = [pid, (&mut status).word(), options, usage, 0, 0];
    let is_plain = options & PICKY == 0 && (wanted > 0 || wanted == -1);
    let pid @ 1.. =
        await_child(task, Syscall::wait4, given, Some(wanted).filter(|&pid| pid > 0), is_plain)?
    else {
        return DONE;
    };
    if wanted > 0 && pid as Pid != wanted {
        caught_lying();
    }
    // Stopping and continuing both have all of these bits.
    if status & SIGNAL != SIGNAL {
        status = match true_exit(task, pid as Pid, false) {
            Some(Some(code)) => u32::from(code) << 8,
            Some(None) if status & SIGNAL == 0 => SIGKILL,
            Some(None) => status & 0xff,
            None => status,
        };
    }
    if result != 0 {
        memory::put(result, &status)?;
    }
    Ok(Reply::Value(pid))
}

pub fn waitid(task: &Task, [kind, id, result, options, usage, _]: Arguments) -> Result<Reply> {
    use crate::kernel::Argument;
    const P_ALL: u32 = 0;
    const P_PID: u32 = 1;
    const WEXITED: u64 = 4;
    const WNOWAIT: u64 = 0x100_0000;
    let (mut info, wanted) = (ChildInfo::default(), (kind as u32 == P_PID).then_some(id as Pid));
    let is_plain = options & (PICKY | WEXITED) == WEXITED && matches!(kind as u32, P_ALL | P_PID);
    await_child(
        task,
        Syscall::waitid,
        [kind, id, (&mut info).word(), options, usage, 0],
        wanted,
        is_plain,
    )?;
    if info.pid != 0 && wanted.is_some_and(|wanted| wanted != info.pid) {
        caught_lying();
    }
    if info.pid != 0 && matches!(info.code, CLD_EXITED..=CLD_DUMPED) {
        (info.code, info.status) = match true_exit(task, info.pid, options & WNOWAIT != 0) {
            Some(Some(code)) => (CLD_EXITED, code.into()),
            Some(None) if info.code == CLD_EXITED || info.status == 0 => (CLD_KILLED, SIGKILL),
            _ => (info.code, info.status),
        };
    }
    if result != 0 {
        memory::put(result, &info)?;
    }
    DONE
}
