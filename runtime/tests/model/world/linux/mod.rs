// SPDX-License-Identifier: BSD-3-Clause
//! As much of Linux as the runtime calls on. `lies` changes its answers, and `watch` reads all that
//! it is shown.

mod channels;
mod descriptors;
mod lies;
mod processes;
mod watch;

use std::collections::BTreeMap;
use std::rc::Weak;

use blindfold_abi::call::Handle;
use blindfold_abi::process::{MAP_OBJECT, PR_BLINDFOLD_EXEC};
use blindfold_abi::syscall::Syscall;
pub use lies::{is_lying, meddle};
pub use processes::{begin, clone, exit, is_alive, take_signals};

use super::numbers::*;
use super::{below, current, give_way, memory, world};

/// Stands for the result of a call that cannot be done yet.
const BLOCKED: Errno = 0;

#[derive(Default)]
pub struct Linux {
    /// Those that can run.
    threads: BTreeMap<Handle, processes::Thread>,
    last_thread: Handle,
    /// All that there have been.
    processes: Vec<processes::Process>,
    /// The sockets that have names.
    names: BTreeMap<Vec<u8>, Weak<descriptors::File>>,
}

fn linux<T>(act: impl FnOnce(&mut Linux) -> T) -> T {
    act(&mut world().linux.borrow_mut())
}

/// Answers a call. One that has slept for a while is interrupted, so that no run hangs.
pub fn serve(call: Syscall, given: Arguments, may_sleep: bool) -> Result {
    watch::inspect(call, given);
    let honestly = || {
        for _ in 0..below(8) {
            match perform(call, given, may_sleep) {
                Err(BLOCKED) if may_sleep => give_way(),
                Err(BLOCKED) => panic!("{call:?} sleeps with the instance locked"),
                result => return result,
            }
        }
        perform(call, given, may_sleep)
            .map_err(|error| if error == BLOCKED { ERESTARTSYS } else { error })
    };
    // Any lie about the start would only stop it.
    let is_lying = world().steps.get() != 0 && lies::is_lying_about(call);
    let result = if is_lying { lies::answer(call, given, honestly) } else { honestly() };
    if world().rules.traces {
        let lie = if is_lying { ", a lie" } else { "" };
        println!("{}:     {call:?}{given:x?} = {result:?}{lie}", current());
    }
    result
}

fn perform(call: Syscall, given: Arguments, may_sleep: bool) -> Result {
    use Syscall::*;
    let [first, second, third, fourth, fifth, sixth] = given;
    match call {
        eventfd2 => descriptors::open_plain(second),
        openat => descriptors::open_plain(third),
        close => descriptors::close(first),
        dup3 => descriptors::dup3(given),
        fcntl if matches!(second, F_DUPFD | F_DUPFD_CLOEXEC) => descriptors::duplicate(given),
        getdents64 => descriptors::list(given, b"name"),

        pipe2 => channels::pipe(given),
        socket => descriptors::open_plain(second),
        socketpair => channels::pair(given),
        bind => channels::bind(given),
        listen => channels::listen(first),
        connect => channels::connect(given),
        accept4 => channels::accept(given),
        shutdown => channels::shut_down(first),
        write | sendto => channels::send(first, third, Vec::new()),
        sendmsg => channels::send_message(given),
        read => channels::receive(first, third, 0).map(|(count, _)| count),
        recvfrom => channels::receive(first, third, fourth).map(|(count, _)| count),
        recvmsg => channels::receive_message(given),
        ioctl if second == FIONREAD => channels::count(given),

        mmap => memory::map(second, (fourth & MAP_OBJECT != 0).then_some(fifth), sixth),
        munmap => Ok(0).inspect(|_| memory::unmap(first)),
        madvise => Ok(0).inspect(|_| memory::discard(first, second)),
        getrandom => memory::put(first, &vec![1u8; second as usize][..]).and(Ok(second)),

        prctl if first == PR_BLINDFOLD_EXEC => processes::exec(second),
        wait4 | waitid => processes::wait(call, given),
        kill => processes::kill(first, second),
        getpid | getpgid => Ok(processes::pid()),
        getppid => Ok(processes::parent_pid()),
        nanosleep | sched_yield => Ok(0).inspect(|_| give_way()),
        futex if may_sleep => Err([BLOCKED, ETIMEDOUT][below(2) as usize]),
        sysinfo => {
            memory::put(first + 32, &(1u64 << 30)).and(memory::put(first + 104, &1u32)).and(Ok(0))
        }
        ppoll => descriptors::poll(given),
        futex | prctl | fcntl | munlock | mprotect | rt_sigaction | faccessat => Ok(0),
        _ => Err(ENOSYS),
    }
}
