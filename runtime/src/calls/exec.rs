// SPDX-License-Identifier: BSD-3-Clause
//! `execve`. The kernel only starts the image again. What the new process is to run waits for it in
//! the shared heap, and is taken once.

use alloc::vec::Vec;

use blindfold_abi::process::PR_BLINDFOLD_EXEC;

use super::paths::{Target, WORKING_FOLDER, target_for};
use super::{Reply, outlived};
use crate::instance::instance;
use crate::linux::{AT_FDCWD, Arguments, At, EACCES, EIO, ELOOP, Errno, Fd, Result, require};
use crate::memory;
use crate::tasks::{Launch, Program, Strings, Task};

pub fn execve(task: &Task, [path, arguments, environment, ..]: Arguments) -> Result<Reply> {
    execveat(task, [WORKING_FOLDER, path, arguments, environment, 0, 0])
}

pub fn execveat(
    task: &Task,
    [folder, path, arguments, environment, flags, _]: Arguments,
) -> Result<Reply> {
    let (path, flags) =
        (memory::path(path)?, At::among(flags, At::EMPTY_PATH | At::SYMLINK_NOFOLLOW)?);
    let Target::Place(place) = target_for(task, &task.credentials(), folder, &path, flags)? else {
        return Err(EACCES);
    };
    require(!place.node.is_link(), ELOOP)?;
    let anywhere = &(0..u64::MAX);
    let (mut arguments, environment) =
        (Strings::read(arguments, anywhere)?, Strings::read(environment, anywhere)?);
    if arguments.count() == 0 {
        arguments.push(b"");
    }
    let launch =
        Launch::new(task, name(folder as Fd, path), Program { place, arguments, environment })?;
    task.launch.replace(Some(launch));
    Ok(Reply::Exec)
}

/// The path by which a script's interpreter can open it.
fn name(folder: Fd, path: Vec<u8>) -> Vec<u8> {
    if folder == AT_FDCWD || path.starts_with(b"/") {
        return path;
    }
    let (mut digits, slash) = (itoa::Buffer::new(), if path.is_empty() { "" } else { "/" });
    [b"/dev/fd/", digits.format(folder).as_bytes(), slash.as_bytes(), &path].concat()
}

/// Returns only if the kernel fails, and no new process has taken this one's place.
pub(super) fn replace(task_id: u64) -> Errno {
    let error = wait!(prctl, PR_BLINDFOLD_EXEC, task_id).err().unwrap_or(EIO);
    match instance().tasks.get(task_id).and_then(|task| task.launch.take()) {
        Some(_) => error,
        None => outlived(),
    }
}
