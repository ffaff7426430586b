// SPDX-License-Identifier: BSD-3-Clause
//! Calls that wait for a child. The kernel says when to look, and the runtime says what is found.
//!
//! Programs take much for a child's success: `ECHILD`, a status that was left as it was, a stop with
//! a status of 0, and a stranger's exit. So the kernel may not say any of those falsely.

use super::{DONE, Reply};
use crate::guards::Guard;
use crate::instance::instance;
use crate::kernel::{self, PATIENCE};
use crate::linux::{
    Arguments, ChildInfo, EBADF, ECHILD, EINVAL, Pid, Result, SIGCHLD, SIGKILL, require,
};
use crate::memory;
use crate::tasks::{Process, Task};

const WNOHANG: u64 = 1;
const WSTOPPED: u64 = 2;
const WEXITED: u64 = 4;
const WCONTINUED: u64 = 8;
const WNOWAIT: u64 = 0x100_0000;
/// `__WNOTHREAD` and `__WCLONE`, with which a wait passes over ordinary children.
const PICKY: u64 = 0xa000_0000;

const P_PID: u32 = 1;
const P_PGID: u32 = 2;
const P_PIDFD: u32 = 3;

const SIGCONT: u32 = 18;
const SIGSTOP: u32 = 19;

/// Which children a wait is for.
#[derive(Clone, Copy)]
enum Wanted {
    Any,
    One(Pid),
    Group(Pid),
}

impl Wanted {
    fn group(task: &Task, group: Pid) -> Self {
        Self::Group(if group == 0 { task.process.group.get() } else { group })
    }

    fn admits(self, child: &Process) -> bool {
        match self {
            Self::Any => true,
            Self::One(pid) => child.pid() == pid,
            Self::Group(group) => child.group.get() == group,
        }
    }
}

/// What has happened to a child, with its status or the signal.
#[derive(Clone, Copy)]
enum Event {
    Exited(u8),
    Killed(u32),
    Dumped(u32),
    Stopped(u32),
    Continued,
}

impl Event {
    /// Any number becomes a signal, since a 0 there would read as an exit.
    fn new(code: u32, status: u32) -> Self {
        let signal = |other| if (1..=64).contains(&status) { status } else { other };
        match code {
            1 => Self::Exited(status as u8),
            2 => Self::Killed(signal(SIGKILL)),
            3 => Self::Dumped(signal(SIGKILL)),
            6 => Self::Continued,
            _ => Self::Stopped(signal(SIGSTOP)),
        }
    }

    /// `si_code` and `si_status`
    fn info(self) -> (u32, u32) {
        match self {
            Self::Exited(status) => (1, status.into()),
            Self::Killed(signal) => (2, signal),
            Self::Dumped(signal) => (3, signal),
            Self::Stopped(signal) => (5, signal),
            Self::Continued => (6, SIGCONT),
        }
    }

    fn of_status(status: u32) -> Self {
        match status & 0xff {
            0 => Self::new(1, status >> 8),
            0x7f => Self::new(5, status >> 8),
            0xff => Self::Continued,
            low => Self::new(2 + (low >> 7), low & 0x7f),
        }
    }

    /// What `wait4` writes.
    fn status(self) -> u32 {
        match self {
            Self::Exited(status) => u32::from(status) << 8,
            Self::Killed(signal) => signal,
            Self::Dumped(signal) => signal | 0x80,
            Self::Stopped(signal) => signal << 8 | 0x7f,
            Self::Continued => 0xffff,
        }
    }

    /// The option that asks for it.
    fn option(self) -> u64 {
        match self {
            Self::Stopped(_) => WSTOPPED,
            Self::Continued => WCONTINUED,
            _ => WEXITED,
        }
    }
}

/// Has `ask` get the kernel's reports, until one is of a member.
fn await_child(
    task: &Task,
    wanted: Wanted,
    options: u64,
    mut ask: impl FnMut() -> Result<Option<(Pid, Event)>>,
) -> Result<Option<(Pid, Event)>> {
    let is_due = |child: &Process| wanted.admits(child) && !child.may_vanish.get();
    let (is_plain, mut denials) = (options & (PICKY | WEXITED) == WEXITED, 0);
    loop {
        let (pid, event) = match ask() {
            // Another thread may just have been given the last one.
            Err(ECHILD) if is_plain && Guard::TrueAbsence.is_on() && task.has_child(is_due) => {
                Guard::TrueAbsence.insist(denials < PATIENCE);
                kernel::pause(denials);
                denials += 1;
                continue;
            }
            Err(error) => return Err(error),
            Ok(None) => {
                Guard::WantedEvent.insist(options & WNOHANG != 0);
                return Ok(None);
            }
            Ok(Some(report)) => report,
        };
        Guard::WantedChild.insist(!matches!(wanted, Wanted::One(one) if one != pid));
        Guard::WantedEvent.insist(options & event.option() != 0);
        match task.child_with(pid) {
            Some(child) => return Ok(Some((pid, judge(&child, event, options & WNOWAIT != 0)))),
            None if !Guard::WantedChild.is_on() => return Ok(Some((pid, event))),
            // The process had it before it started, or has adopted it.
            None if options & WNOWAIT != 0 => {
                _ = wait!(waitid, P_PID, pid, 0, options & !WNOWAIT | WNOHANG);
            }
            None => {}
        }
    }
}

/// A child that has ended has the status that it asked for. One that asked for none was killed.
fn judge(child: &Process, told: Event, keeps: bool) -> Event {
    if told.option() != WEXITED {
        return told;
    }
    Guard::TrueDeath.insist(instance().tasks.confirm_death(child));
    if !keeps {
        instance().tasks.forget(child);
    }
    match (child.exit.get(), told) {
        _ if !Guard::TrueStatus.is_on() => told,
        (Some(status), _) => Event::Exited(status),
        (None, Event::Exited(_)) => Event::Killed(SIGKILL),
        (None, killed) => killed,
    }
}

pub fn wait4(task: &Task, [pid, result, options, usage, ..]: Arguments) -> Result<Reply> {
    let wanted = match pid as Pid {
        -1 => Wanted::Any,
        one @ 1.. => Wanted::One(one),
        group => Wanted::group(task, group.wrapping_neg()),
    };
    require(options & (WEXITED | WNOWAIT) == 0, EINVAL)?;
    let ask = || {
        let mut status = 0u32;
        let child = wait!(wait4, pid, &mut status, options, usage)?;
        Ok((child != 0).then(|| (child as Pid, Event::of_status(status))))
    };
    let Some((child, event)) = await_child(task, wanted, options | WEXITED, ask)? else {
        return DONE;
    };
    if result != 0 {
        memory::put(result, &event.status())?;
    }
    Ok(Reply::Value(child as u64))
}

pub fn waitid(task: &Task, [kind, id, result, options, usage, _]: Arguments) -> Result<Reply> {
    let wanted = match kind as u32 {
        P_PID => Wanted::One(id as Pid),
        P_PGID => Wanted::group(task, id as Pid),
        P_PIDFD => Wanted::One(task.file(id)?.process.get().ok_or(EBADF)?),
        _ => Wanted::Any,
    };
    let mut user = 0;
    let ask = || {
        let mut info = ChildInfo::default();
        wait!(waitid, kind, id, &mut info, options, usage)?;
        user = info.user;
        Ok((info.pid != 0).then(|| (info.pid, Event::new(info.code, info.status))))
    };
    let info = await_child(task, wanted, options, ask)?.map(|(pid, event)| {
        let (code, status) = event.info();
        ChildInfo { signal: SIGCHLD, code, pid, user, status, ..ChildInfo::default() }
    });
    if result != 0 {
        memory::put(result, &info.unwrap_or_default())?;
    }
    DONE
}
