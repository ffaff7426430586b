// SPDX-License-Identifier: BSD-3-Clause
//! Calls about users and groups.
//!
//! The kernel gets each change too, and may refuse it. So a server that was started as root gives
//! up that privilege over public files, as it means to.

use blindfold_abi::syscall::Syscall;

use super::{DONE, Reply};
use crate::kernel;
use crate::linux::{Arguments, EINVAL, EPERM, Result, require};
use crate::memory;
use crate::tasks::{Credentials, Ids, Task};

const MAX_GROUPS: u32 = 65_536;

#[derive(Clone, Copy)]
pub enum Whose {
    User,
    Group,
}

/// An id, unless it is the -1 that changes nothing.
pub(super) fn optional_id(argument: u64) -> Option<u32> {
    Some(argument as u32).filter(|&id| id != u32::MAX)
}

pub fn report(ids: Ids, [real, effective, saved, ..]: Arguments) -> Result {
    memory::put(real, &ids.real)
        .and(memory::put(effective, &ids.effective))
        .and(memory::put(saved, &ids.saved))
}

pub fn change(task: &Task, whose: Whose, call: Syscall, given: Arguments) -> Result<Reply> {
    use Syscall::*;
    let mut who = Credentials::clone(&task.credentials());
    let (is_root, [first, second, third, ..]) = (who.is_root(), given.map(optional_id));
    let ids = match whose {
        Whose::User => &mut who.user,
        Whose::Group => &mut who.group,
    };
    let result = if matches!(call, setfsuid | setfsgid) { ids.files } else { 0 };
    *ids = match call {
        setuid | setgid => ids.set(first.ok_or(EINVAL)?, is_root)?,
        setreuid | setregid => ids.set_two(first, second, is_root)?,
        setresuid | setresgid => ids.set_three([first, second, third], is_root)?,
        _ => first.map_or(*ids, |id| ids.set_files(id, is_root)),
    };
    task.set_credentials(who);
    _ = kernel::call(call, given);
    Ok(Reply::Value(result.into()))
}

pub fn getgroups(task: &Task, [room, list, ..]: Arguments) -> Result<Reply> {
    let groups = &task.credentials().groups;
    if room as i32 != 0 {
        require(room as i32 >= groups.len() as i32, EINVAL)?;
        memory::put(list, &groups[..])?;
    }
    Ok(Reply::Value(groups.len() as u64))
}

pub fn setgroups(task: &Task, [count, list, ..]: Arguments) -> Result<Reply> {
    let who = task.credentials();
    require(who.is_root(), EPERM)?;
    require(count as u32 <= MAX_GROUPS, EINVAL)?;
    task.set_credentials(Credentials {
        groups: memory::get_many(list, count as u32 as usize)?,
        ..*who
    });
    _ = call!(setgroups, count, list);
    DONE
}
