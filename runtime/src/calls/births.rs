// SPDX-License-Identifier: BSD-3-Clause
//! Calls that make a thread or a process.

use alloc::vec::Vec;

use blindfold_abi::call::Handle;

use super::{DONE, Reply};
use crate::files::OpenFile;
use crate::instance::instance;
use crate::kernel::Argument;
use crate::linux::{
    Arguments, CLONE_FILES, CLONE_FS, CLONE_OWN_NAMESPACES, CLONE_PARENT, CLONE_PIDFD,
    CLONE_THREAD, E2BIG, EINVAL, ENOSYS, EPERM, Errno, Fd, PAGE, Pid, Result, SIGCHLD, require,
};
use crate::machine::{self, Birth};
use crate::memory;
use crate::tasks::Task;

const EXIT_SIGNAL: u64 = 0xff;

/// The instance stays locked while the kernel copies its descriptors, so that both copies agree.
pub fn clone(
    task: &Task,
    [flags, stack, parent_word, tls, child_word, _]: Arguments,
) -> Result<Reply> {
    let (flags, tasks) = (u64::from(flags as u32), &instance().tasks);
    require(flags & CLONE_OWN_NAMESPACES == 0, EPERM)?;
    let is_thread = flags & CLONE_THREAD != 0;
    let process =
        if is_thread { task.process.clone() } else { task.process.fork(flags & CLONE_PARENT != 0) };
    if !is_thread && flags & EXIT_SIGNAL != SIGCHLD.into() {
        process.may_vanish.set(true);
    }

    let child = task.child(process, flags)?;
    let mut pidfd: Fd = 0;
    let pointer = if flags & CLONE_PIDFD != 0 { (&mut pidfd).word() } else { parent_word };
    let birth = Birth { task: child.id, stack: child.stack.get(), program_stack: stack };
    let pid = Errno::decode(machine::clone(flags, [pointer, tls, child_word], birth))
        .inspect_err(|_| tasks.end(&child))?;
    if !is_thread {
        tasks.name(&child.process, pid as Pid);
    }
    if flags & CLONE_PIDFD != 0 {
        let file = OpenFile::public();
        file.process.set(Some(pid as Pid));
        task.table().add(pidfd as u64, file, true);
        memory::put(parent_word, &pidfd)?;
    }
    Ok(Reply::Value(pid))
}

/// It becomes a `clone`, so whatever only it can ask for is refused.
pub fn clone3(task: &Task, [address, size, ..]: Arguments) -> Result<Reply> {
    const CLONE_PARENT_SETTID: u64 = 0x10_0000;
    const SMALLEST: usize = 8;
    require(size <= PAGE, E2BIG)?;
    let words: Vec<u64> = memory::get_many(address, size as usize / size_of::<u64>())?;
    let (known, newer) = words.split_first_chunk::<SMALLEST>().ok_or(EINVAL)?;
    let [flags, pidfd, child_word, parent_word, signal, stack, length, tls] = *known;
    require(flags & EXIT_SIGNAL == 0 && signal <= 64 && (stack == 0) == (length == 0), EINVAL)?;
    let has_two_words = flags & CLONE_PIDFD != 0 && flags & CLONE_PARENT_SETTID != 0;
    // This error has the C library try `clone`.
    require(flags >> 32 == 0 && !has_two_words && newer.iter().all(|&word| word == 0), ENOSYS)?;
    let parent_word = if flags & CLONE_PIDFD != 0 { pidfd } else { parent_word };
    clone(task, [flags | signal, stack.wrapping_add(length), parent_word, tls, child_word, 0])
}

pub(super) fn arrive(task: &Task, thread: Handle) {
    task.thread.set(Some(thread));
    // After `vfork`, the parent hears the id only later.
    if task.process.pid() == 0 {
        let pid = call!(getpid).unwrap_or_else(|_| crate::kernel::caught_lying());
        instance().tasks.name(&task.process, pid as Pid);
    }
}

pub fn unshare(task: &Task, [flags, ..]: Arguments) -> Result<Reply> {
    require(flags & CLONE_OWN_NAMESPACES == 0, EPERM)?;
    call!(unshare, flags)?;
    task.unshare(flags & (CLONE_FILES | CLONE_FS));
    DONE
}
