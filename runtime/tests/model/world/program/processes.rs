// SPDX-License-Identifier: BSD-3-Clause
//! I11: a process runs what a member asked for, and what is told of its life and its end is true.

use std::rc::Rc;

use blindfold_abi::call::Handle;
use blindfold_runtime::machine::host::{Arrival, note_birth, start};

use super::descriptors::forget;
use super::{Room, files, judge, run, some_secret};
use crate::world::image::{PROGRAM, secret};
use crate::world::numbers::*;
use crate::world::truth::{Member, Open, Process, Table, process, table, truth};
use crate::world::{among, below, current, linux, memory, note, one_in, pick, spawn};

/// `CLONE_VM`, `CLONE_FS` and `CLONE_SIGHAND` too
const THREAD: u64 = CLONE_THREAD | CLONE_FILES | 0xb00;

fn enrol(thread: Handle, process: Rc<Process>, table: Rc<Table>) {
    truth(|truth| truth.members.insert(thread, Member { process, table, task: None }));
}

fn new_process(pid: u64, parent: Option<&Rc<Process>>) -> Rc<Process> {
    let parent = parent.map(Rc::downgrade).unwrap_or_default();
    let process = Rc::new(Process { pid, parent, ..Process::default() });
    truth(|truth| truth.processes.push(process.clone()));
    process
}

fn note_task(task: u64) {
    truth(|truth| truth.members.get_mut(&current()).unwrap().task = Some(task));
}

fn any_process() -> Rc<Process> {
    among(truth(|truth| truth.processes.clone())).unwrap()
}

fn check_arguments(room: &Room, expected: &[u8]) {
    let Ok(number) = sys!(openat, AT_FDCWD, room.string(b"/proc/self/cmdline"), 0) else { return };
    let buffer = room.buffer(2 * PAGE);
    let found = sys!(read, number, buffer, 2 * PAGE).and_then(|count| memory::read(buffer, count));
    let expected = [PROGRAM, b"\0", expected, b"\0"].concat();
    ensure!(found == Ok(expected), "I11: a program got arguments that nobody gave it");
    forget(number);
}

/// Starts the instance. A hostile kernel points the argument at private memory.
pub fn begin() {
    let ((thread, pid), standard) =
        (linux::begin(), (0..3).map(|it| (it, (Open::new(None, false), false))));
    let table = Table { entries: std::cell::RefCell::new(standard.collect()), ..Table::default() };
    enrol(thread, new_process(pid, None), Rc::new(table));
    files::note_image();
    spawn(thread, move || {
        let (room, stack) = (Room::new(), memory::map(PAGE, None, 0).unwrap());
        let (public, private) = (stack + 128, room.string(&secret(0, 8)));
        memory::put(public, b"word\0").unwrap();
        memory::put(stack, &[2, public, if linux::is_lying() { private } else { public }]).unwrap();
        note_task(start(Arrival::First(stack..stack + PAGE), thread, 1).task);
        check_arguments(&room, b"word");
        _ = sys!(rt_sigaction, SIGPIPE, room.put(&[1u64, 0, 0, 0]), 0, 8);
        run(&room)
    });
}

/// Comes when the kernel has made a thread for a `clone`.
pub fn bear(thread: Handle, task: u64, flags: u64, pid: u64) {
    let (parent, mut table) = (process(), table());
    if flags & CLONE_FILES == 0 {
        table = Rc::new(Table { entries: table.entries.clone(), ..Table::default() });
    } else {
        table.is_shared.set(true);
    }
    let process = if flags & CLONE_THREAD == 0 { new_process(pid, Some(&parent)) } else { parent };
    enrol(thread, process, table);
    spawn(thread, move || {
        note_birth(task, thread);
        note_task(task);
        run(&Room::new())
    });
}

/// Comes when it has made one for an exec.
pub fn succeed(thread: Handle, word: u64) {
    let (process, mut kept) = (process(), table().entries.borrow().clone());
    kept.retain(|_, (_, closes_on_exec)| !*closes_on_exec);
    let argument = process.arguments.borrow().get(&word).cloned().unwrap_or_default();
    enrol(thread, process.clone(), Rc::new(Table { entries: kept.into(), ..Table::default() }));
    spawn(thread, move || {
        linux::take_signals();
        note_task(start(Arrival::Exec(word), thread, 1).task);
        ensure!(process.threads().len() == 1, "I11: a program ran on after its exec");
        process.execs.set(0);
        let room = Room::new();
        check_arguments(&room, &argument);
        note("an exec");
        run(&room)
    });
}

/// Comes when it has made a process join for no reason.
pub fn intrude(thread: Handle) {
    spawn(thread, move || {
        let members = truth(|truth| truth.members.values().cloned().collect::<Vec<_>>());
        let idle = members.into_iter().filter(|member| member.process.execs.get() == 0);
        let word = among(idle.filter_map(|member| member.task)).unwrap_or(u64::MAX);
        start(Arrival::Exec(word), thread, 1);
        ensure!(false, "I11: a process ran that no member had asked for");
        linux::exit(true, 0)
    });
}

pub fn clone(_: &Room) {
    if one_in(4) {
        _ = sys!(clone, THREAD, PAGE);
    } else if let Ok(pid) = sys!(clone, SIGCHLD) {
        let namesakes =
            truth(|truth| truth.processes.clone()).into_iter().filter(|it| it.pid == pid);
        ensure!(namesakes.filter(Process::is_alive).count() == 1, "I11: two members have one id");
    }
}

pub fn exit(_: &Room) {
    let (process, status) = (process(), below(3) as u8);
    if process.parent.strong_count() != 0 {
        process.exit.update(|earlier| earlier.or(Some(status)));
        _ = sys!(exit_group, status);
    }
}

pub fn kill(_: &Room) {
    let victim = any_process();
    if victim.is_alive() && victim.parent.strong_count() != 0 {
        victim.is_doomed.set(true);
        _ = sys!(kill, victim.pid, SIGKILL);
    }
}

pub fn exec(room: &Room) {
    let (process, argument) = (process(), some_secret());
    let task = truth(|truth| truth.members[&current()].task).unwrap();
    let arguments = room.put(&[room.string(PROGRAM), room.string(&argument), 0]);
    process.arguments.borrow_mut().insert(task, argument);
    process.execs.update(|execs| execs + 1);
    _ = sys!(execve, room.string(PROGRAM), arguments, arguments);
    process.execs.update(|execs| execs.saturating_sub(1));
}

fn children() -> Vec<Rc<Process>> {
    let (own, mut all) = (Rc::downgrade(&process()), truth(|truth| truth.processes.clone()));
    all.retain(|it| it.parent.ptr_eq(&own) && !it.is_reaped.get());
    all
}

/// Returns a child's id, and its status as `wait4` gives it.
fn wait_for(room: &Room, wanted: Option<u64>, options: u64) -> Result<(u64, u32)> {
    let result = room.buffer(128);
    if one_in(2) {
        let pid = sys!(wait4, wanted.unwrap_or(u64::MAX), result, options)?;
        return Ok((pid, memory::get(result)?));
    }
    sys!(waitid, wanted.is_some(), wanted.unwrap_or(0), result, options | WEXITED)?;
    let [_, _, code, _, pid, _, status]: [u32; 7] = memory::get(result)?;
    Ok((
        pid.into(),
        if code == 1 {
            status << 8
        } else if code == 5 {
            status << 8 | 0x7f
        } else {
            status
        },
    ))
}

pub fn wait(room: &Room) {
    let wanted = among(children()).filter(|_| one_in(2)).map(|child| child.pid);
    let options = pick(&[0, 0, WNOHANG, WSTOPPED]);
    let result = wait_for(room, wanted, options);
    let mut children = children();
    children.retain(|child| wanted.is_none_or(|pid| pid == child.pid));
    let (pid, status) = match result {
        Err(ECHILD) => return ensure!(children.is_empty(), "I11: a wait denied a child"),
        Err(_) => return,
        Ok((0, _)) => return ensure!(options == WNOHANG, "I11: a wait ended with nothing"),
        Ok(report) => report,
    };
    let Some(child) = children.iter().rfind(|child| child.pid == pid) else {
        return ensure!(false, "I11: a wait gave a process that it was not for");
    };
    if status & 0x7f == 0x7f {
        return ensure!(options == WSTOPPED, "I11: a wait gave a stop that it was not for");
    }
    ensure!(!child.is_alive(), "I11: a child that can run was said to have ended");
    child.is_reaped.set(true);
    let told = (status & 0x7f == 0).then_some((status >> 8) as u8);
    ensure!(
        told == child.exit.get(),
        "I11: the status {:?} was told as {status:#x}",
        child.exit.get()
    );
    note(if told.is_some() { "an exit status" } else { "a killed child" });
}

/// Asks whether its parent, or any other member, is still there.
pub fn look_around(_: &Room) {
    let other = any_process();
    if other.is_alive() {
        judge("I11: a look for a live member", sys!(kill, other.pid, 0), None);
    }
    if let Some(parent) = process().parent.upgrade().filter(Process::is_alive) {
        ensure!(sys!(getppid) == Ok(parent.pid), "I11: a parent was said to have gone");
    }
}
