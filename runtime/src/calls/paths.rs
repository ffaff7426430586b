// SPDX-License-Identifier: BSD-3-Clause
//! From a call's folder and path to what they name.

use blindfold_abi::syscall::Syscall;

use super::Reply;
use crate::files::{Found, Last, Node, Place, Public, walk};
use crate::kernel::{self, Argument};
use crate::linux::{AT_FDCWD, Arguments, At, ENOTDIR, Fd, Result};
use crate::memory;
use crate::tasks::{Credentials, Task};

pub const WORKING_FOLDER: u64 = AT_FDCWD as u64;

/// What a call with `AT_EMPTY_PATH` is about.
pub enum Target {
    Place(Place),
    /// A descriptor of the kernel's, which can have the call as it is.
    PublicDescriptor,
}

pub fn find(task: &Task, folder: u64, path: u64, last: Last) -> Result<Found> {
    follow(task, &task.credentials(), folder, &memory::path(path)?, last)
}

pub fn follow(
    task: &Task,
    who: &Credentials,
    folder: u64,
    path: &[u8],
    last: Last,
) -> Result<Found> {
    let start = match path.first() {
        None | Some(b'/') => Node::ROOT,
        _ if folder as Fd == AT_FDCWD => task.surroundings().folder(),
        _ => task.file(folder)?.place.as_ref().ok_or(ENOTDIR)?.node.clone(),
    };
    walk(task, who, start, path, last)
}

/// What exists at a path, through a link at its end.
pub fn node_at(task: &Task, folder: u64, path: u64) -> Result<Node> {
    Ok(find(task, folder, path, Last::Follow)?.place()?.node)
}

pub fn target(task: &Task, folder: u64, path: u64, flags: At) -> Result<Target> {
    target_for(task, &task.credentials(), folder, &memory::path(path)?, flags)
}

pub fn target_for(
    task: &Task,
    who: &Credentials,
    folder: u64,
    path: &[u8],
    flags: At,
) -> Result<Target> {
    if !path.is_empty() || !flags.contains(At::EMPTY_PATH) {
        let last = if flags.contains(At::SYMLINK_NOFOLLOW) { Last::Keep } else { Last::Follow };
        return follow(task, who, folder, path, last)?.place().map(Target::Place);
    }
    if folder as Fd == AT_FDCWD {
        return Ok(Target::Place(Place::of(task.surroundings().folder())));
    }
    let file = task.file(folder)?;
    let place = file.private().and(file.place.clone());
    Ok(place.map_or(Target::PublicDescriptor, Target::Place))
}

/// Gives the kernel a call, with a public path in the place of one argument. That path is absolute,
/// so the folder that comes before it does not matter.
pub fn forward(call: Syscall, mut given: Arguments, index: usize, path: &Public) -> Result<Reply> {
    given[index] = path.string().word();
    kernel::wait(call, given).map(Reply::Value)
}

/// The flags for such a call, which never sees a link.
pub fn following(flags: At) -> u64 {
    (flags - At::SYMLINK_NOFOLLOW - At::EMPTY_PATH).bits().into()
}
