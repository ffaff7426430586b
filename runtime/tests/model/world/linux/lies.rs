// SPDX-License-Identifier: BSD-3-Clause
//! What a hostile kernel does. It keeps within what the Guardian lets through: a count is no more
//! than was asked for, an entry is whole, and a call that changes memory has done so if it succeeds.

use std::rc::Rc;

use blindfold_abi::process::PR_BLINDFOLD_EXEC;
use blindfold_abi::syscall::Syscall;

use super::{channels, descriptors, linux, processes};
use crate::world::numbers::*;
use crate::world::{among, below, give_way, memory, one_in, pick, program, truth, world};

/// Each says something to a program.
const ERRORS: &[Errno] = &[
    ENOENT,
    EEXIST,
    EAGAIN,
    EPIPE,
    ECHILD,
    ESRCH,
    EBADF,
    ENOMEM,
    EINTR,
    ERESTARTSYS,
    EADDRINUSE,
    ECONNRESET,
    ECONNREFUSED,
];

pub fn is_lying() -> bool {
    let hostility = world().rules.hostility;
    hostility != 0 && below(100) < hostility
}

pub fn is_lying_about(call: Syscall) -> bool {
    world().rules.target.map_or_else(is_lying, |target| call == target && one_in(2))
}

/// A false answer to a call, which `honestly` would do.
pub fn answer(call: Syscall, given: Arguments, honestly: impl Fn() -> Result) -> Result {
    match below(4) {
        0 => Err(pick(ERRORS)),
        // It lets the call take effect, and others see that, before it says that it failed.
        1 if call != Syscall::mmap => honestly().and_then(|_| {
            if matches!(call, Syscall::connect | Syscall::sendto | Syscall::write) {
                (0..20).for_each(|_| give_way());
            }
            Err(pick(ERRORS))
        }),
        _ => invent(call, given, honestly),
    }
}

fn invent(call: Syscall, given: Arguments, honestly: impl Fn() -> Result) -> Result {
    use Syscall::*;
    let [first, second, third, ..] = given;
    let count = |most: u64| Ok(pick(&[0, most, below(most.saturating_add(1))]));
    match call {
        eventfd2 | openat | socket | accept4 => honestly().and_then(renumber),
        fcntl if matches!(second, F_DUPFD | F_DUPFD_CLOEXEC) => honestly().and_then(renumber),
        read | write | recvfrom | sendto => count(third),
        recvmsg => {
            let [[_, most], [_, room]] = channels::parts(second)?;
            let heard = honestly().or_else(|_| count(most));
            let numbers = [below(40) as u32];
            channels::put_rights(second, &numbers[..usize::from(room >= 20 && one_in(4))])
                .and(heard)
        }
        ioctl if second == FIONREAD => memory::put(third, &pick(&[0u32, 1 << 20])).and(Ok(0)),
        getdents64 => descriptors::list(given, b"../tmp/key"),
        getppid => Ok(1),
        kill if second == 0 => Err(ESRCH),
        connect | close => Ok(0),
        wait4 | waitid => false_report(call, given, honestly),
        prctl if first == PR_BLINDFOLD_EXEC => {
            processes::join(second);
            give_way();
            Err(ENOMEM)
        }
        _ => honestly(),
    }
}

/// Moves a new descriptor to another number, which may be in use.
fn renumber(number: u64) -> Result {
    let other = if one_in(3) { below(8) } else { 40 + below(60) };
    let moved = descriptors::table().borrow_mut().remove(&number);
    descriptors::table().borrow_mut().extend(moved.map(|moved| (other, moved)));
    Ok(other)
}

fn false_report(call: Syscall, given: Arguments, honestly: impl Fn() -> Result) -> Result {
    const STRANGER: u64 = 7;
    let (status, settled) = (pick(&[0, 0, 1 << 8, 0x7f, 0x80]), truth::settled_pids());
    let children = linux(|linux| {
        let pids = linux.children().into_iter().map(|child| linux.processes[child].pid);
        pids.filter(|pid| settled.contains(pid)).collect::<Vec<_>>()
    });
    let pid = match below(6) {
        0 => return Err(ECHILD),
        1 => pick(&[0, STRANGER]),
        2 | 3 => among(children).unwrap_or(STRANGER),
        _ if call == Syscall::wait4 => honestly()?,
        _ => honestly().and_then(|_| memory::get::<u32>(given[2] + 16))?.into(),
    };
    processes::report(call, given, pid, status)
}

/// Comes between turns. Returns whether any thread can run.
pub fn meddle() -> bool {
    if is_lying() && one_in(3) {
        // The first process is spared, so that the run goes on.
        let victims =
            linux(|linux| linux.threads.values().map(|it| it.process).collect::<Vec<_>>());
        if let Some(victim) = among(victims).filter(|&victim| victim != 0) {
            linux(|linux| linux.processes[victim].status = Some(SIGKILL as u32));
            linux(|linux| linux.threads_of(victim)).into_iter().for_each(processes::end_thread);
        }
    }
    if is_lying() && one_in(20) {
        program::intrude(linux(|linux| {
            let process = linux.add_process(None);
            linux.add_thread(process, Rc::default())
        }));
    }
    linux(|linux| !linux.threads.is_empty())
}
