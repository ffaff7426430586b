// SPDX-License-Identifier: BSD-3-Clause
//! The calls for System V shared memory and semaphores.

use alloc::vec::Vec;

use super::{DONE, Reply};
use crate::instance::instance;
use crate::ipc::{Attachment, Segment, SemaphoreSet};
use crate::kernel::now;
use crate::linux::{
    Access, Arguments, E2BIG, EEXIST, EFBIG, EINVAL, MAP_FIXED, MAP_FIXED_NOREPLACE, PAGE,
    PROT_EXEC, PROT_READ, PROT_WRITE, Result, SemaphoreOperation, SemaphoreStatus, Time, require,
};
use crate::machine::SCRATCH_SIZE;
use crate::memory;
use crate::object::Placement;
use crate::tasks::Task;

const IPC_RMID: u32 = 0;
const IPC_SET: u32 = 1;
const IPC_STAT: u32 = 2;
const IPC_64: u32 = 0x100;
const SHM_LOCK: u32 = 11;
const SHM_UNLOCK: u32 = 12;
const GETPID: u32 = 11;
const GETVAL: u32 = 12;
const GETALL: u32 = 13;
const GETNCNT: u32 = 14;
const GETZCNT: u32 = 15;
const SETVAL: u32 = 16;
const SETALL: u32 = 17;

/// Linux's usual `SEMMSL` and `SEMOPM`.
const MAX_SEMAPHORES: usize = 32_000;
const MAX_OPERATIONS: usize = 500;

pub fn shmget(task: &Task, [key, size, flags, ..]: Arguments) -> Result<Reply> {
    let make = || {
        require((1..=SCRATCH_SIZE).contains(&size), EINVAL)
            .map(|()| Segment::new(size, task.process.pid()))
    };
    let segment =
        instance().segments.find_or_make(&task.credentials(), key as i32, flags as u32, make)?;
    require(size <= segment.item.size, EINVAL).and(Ok(Reply::Value(segment.id as u64)))
}

pub fn shmat(task: &Task, [id, address, flags, ..]: Arguments) -> Result<Reply> {
    const SHM_RDONLY: u64 = 0o10000;
    const SHM_RND: u64 = 0o20000;
    const SHM_REMAP: u64 = 0o40000;
    const SHM_EXEC: u64 = 0o100000;
    let (segment, has) = (instance().segments.get(id)?, |flag| flags & flag != 0);
    require(has(SHM_RND) || address.is_multiple_of(PAGE), EINVAL)?;
    let address = address / PAGE * PAGE;
    require(address != 0 || !has(SHM_REMAP), EINVAL)?;
    let (wanted, protection) = match has(SHM_RDONLY) {
        true => (Access::READ, PROT_READ),
        false => (Access::READ | Access::WRITE, PROT_READ | PROT_WRITE),
    };
    segment.permit(&task.credentials(), wanted)?;
    let placement = Placement {
        address,
        length: segment.item.size,
        protection: protection | if has(SHM_EXEC) { PROT_EXEC } else { 0 },
        flags: match address {
            0 => 0,
            _ if has(SHM_REMAP) => MAP_FIXED,
            _ => MAP_FIXED_NOREPLACE,
        },
    };
    let address = segment
        .item
        .object
        .map(placement, 0)
        .map_err(|error| if error == EEXIST { EINVAL } else { error })?;
    segment.item.note_user(task.process.pid());
    let space = task.space();
    let mut attachments = space.attachments.borrow_mut();
    let attachment = Attachment::new(address, segment);
    attachments.retain(|older| older.address != address);
    attachments.push(attachment);
    Ok(Reply::Value(address))
}

pub fn shmdt(task: &Task, [address, ..]: Arguments) -> Result<Reply> {
    let found =
        task.space().attachments.borrow_mut().extract_if(.., |it| it.address == address).next();
    let segment = &found.ok_or(EINVAL)?.segment;
    segment.item.note_user(task.process.pid());
    call!(munmap, address, segment.item.size).and(DONE)
}

pub fn shmctl(task: &Task, [id, command, buffer, ..]: Arguments) -> Result<Reply> {
    // A process that has been killed is attached no more.
    instance().tasks.sweep();
    let (segment, who) = (instance().segments.get(id)?, task.credentials());
    match command as u32 & !IPC_64 {
        IPC_STAT => {
            segment.permit(&who, Access::READ).and_then(|()| memory::put(buffer, &segment.status()))
        }
        IPC_SET => segment.set(&who, memory::get(buffer)?),
        IPC_RMID => instance().segments.remove(&who, &segment).map(|()| segment.forget_if_unused()),
        SHM_LOCK | SHM_UNLOCK => segment.lock(&who, command as u32 & !IPC_64 == SHM_LOCK),
        _ => Err(EINVAL),
    }
    .and(DONE)
}

pub fn semget(task: &Task, [key, count, flags, ..]: Arguments) -> Result<Reply> {
    let count = count as u32 as usize;
    require(count <= MAX_SEMAPHORES, EINVAL)?;
    let make = || require(count != 0, EINVAL).map(|()| SemaphoreSet::new(count));
    let set =
        instance().semaphores.find_or_make(&task.credentials(), key as i32, flags as u32, make)?;
    require(count <= set.item.count(), EINVAL).and(Ok(Reply::Value(set.id as u64)))
}

pub fn semop(task: &Task, [id, list, count, ..]: Arguments, timeout: u64) -> Result<Reply> {
    let (count, limit) = (count as u32 as usize, memory::get_optional::<Time>(timeout)?);
    require(
        count != 0 && limit.is_none_or(|limit| limit.is_valid() && limit.seconds >= 0),
        EINVAL,
    )?;
    require(count <= MAX_OPERATIONS, E2BIG)?;
    let operations: Vec<SemaphoreOperation> = memory::get_many(list, count)?;
    let set = instance().semaphores.get(id)?;
    require(
        operations.iter().all(|operation| usize::from(operation.index) < set.item.count()),
        EFBIG,
    )?;
    let alters = operations.iter().any(|operation| operation.change != 0);
    set.permit(&task.credentials(), if alters { Access::WRITE } else { Access::READ })?;
    set.operate(&operations, &task.process, limit).and(DONE)
}

pub fn semctl(task: &Task, [id, index, command, argument, ..]: Arguments) -> Result<Reply> {
    instance().tasks.sweep();
    let (resource, who, pid) =
        (instance().semaphores.get(id)?, task.credentials(), task.process.pid());
    let (set, index, command) = (&resource.item, index as u32 as usize, command as u32 & !IPC_64);
    match command {
        IPC_RMID | IPC_SET => {}
        SETVAL | SETALL => resource.permit(&who, Access::WRITE)?,
        _ => resource.permit(&who, Access::READ)?,
    }
    let one = || set.semaphores.borrow().get(index).copied().ok_or(EINVAL);
    match command {
        GETVAL => return Ok(Reply::Value(one()?.value as u64)),
        GETPID => return Ok(Reply::Value(one()?.pid as u64)),
        GETNCNT => return Ok(Reply::Value(one()?.takers.into())),
        GETZCNT => return Ok(Reply::Value(one()?.watchers.into())),
        GETALL => {
            let values: Vec<u16> =
                set.semaphores.borrow().iter().map(|it| it.value as u16).collect();
            return memory::put(argument, &values[..]).and(DONE);
        }
        IPC_STAT => {
            let (permissions, operated, changed) =
                (resource.permissions.get(), set.operated.get(), resource.changed.get());
            let status = SemaphoreStatus {
                permissions,
                operated,
                changed,
                count: set.count() as u64,
                unused: [0; 2],
            };
            return memory::put(argument, &status).and(DONE);
        }
        SETVAL => one().and_then(|_| set.set_values(index, &[argument as i32], pid))?,
        SETALL => {
            let values: Vec<i32> = memory::get_many::<u16>(argument, set.count())?
                .into_iter()
                .map(i32::from)
                .collect();
            set.set_values(0, &values, pid)?;
        }
        IPC_SET => resource.set(&who, memory::get(argument)?)?,
        IPC_RMID => {
            instance().semaphores.remove(&who, &resource)?;
            instance().semaphores.forget(&resource);
            set.waiters.wake();
        }
        _ => return Err(EINVAL),
    }
    resource.changed.set(now().seconds);
    DONE
}
