// SPDX-License-Identifier: BSD-3-Clause
//! Calls that lock a file.

use core::ops::Range;

use super::{DONE, PASS, Reply, io};
use crate::files::{FileLock, Kind, MAX_SIZE, OpenFile, Owner};
use crate::instance::instance;
use crate::linux::{Arguments, EBADF, EINVAL, EOVERFLOW, Flock, Result, require};
use crate::memory;
use crate::tasks::Task;

const F_RDLCK: u16 = 0;
const F_WRLCK: u16 = 1;
const F_UNLCK: u16 = 2;

/// The end of a lock that reaches as far as the file ever will.
const NO_END: u64 = MAX_SIZE + 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Command {
    Get,
    Set,
    SetWaiting,
}

pub fn flock(task: &Task, [number, operation, ..]: Arguments) -> Result<Reply> {
    const LOCK_SH: u32 = 1;
    const LOCK_EX: u32 = 2;
    const LOCK_NB: u32 = 4;
    const LOCK_UN: u32 = 8;
    let (file, kind) = (task.file(number)?, operation as u32 & !LOCK_NB);
    let Some(id) = file.file_id() else { return PASS };
    require(!matches!(file.kind, Kind::Path), EBADF)?;
    require(matches!(kind, LOCK_SH | LOCK_EX | LOCK_UN), EINVAL)?;
    // As on Linux, a lock that changes its kind is let go first.
    let (locks, owner) = (&instance().locks, Owner::Whole(file.id));
    locks.release(id, |other| other == owner);
    if kind != LOCK_UN {
        let lock = FileLock { owner, bytes: 0..NO_END, is_exclusive: kind == LOCK_EX };
        locks.take(id, lock, operation as u32 & LOCK_NB == 0)?;
    }
    DONE
}

fn bytes_of(file: &OpenFile, request: &Flock) -> Result<Range<u64>> {
    let start = io::offset_from(file, request.whence.into(), request.start)?;
    let other = start.checked_add_signed(request.length).ok_or(EINVAL)?;
    require(other <= NO_END, EOVERFLOW)?;
    Ok(if request.length == 0 { start..NO_END } else { start.min(other)..start.max(other) })
}

/// `fcntl`'s commands for the record at an address, on a private file.
pub(super) fn lock_record(
    file: &OpenFile,
    owner: Owner,
    command: Command,
    address: u64,
) -> Result<Reply> {
    let (id, locks, request) =
        (file.file_id().ok_or(EBADF)?, &instance().locks, memory::get::<Flock>(address)?);
    let lock =
        FileLock { owner, bytes: bytes_of(file, &request)?, is_exclusive: request.kind == F_WRLCK };
    require(matches!(owner, Owner::Process(_)) || request.pid == 0, EINVAL)?;
    match (command, request.kind) {
        (Command::Get, F_RDLCK | F_WRLCK) => {
            let unlocked = Flock { kind: F_UNLCK, ..request };
            memory::put(address, &locks.obstacle(id, &lock).map_or(unlocked, describe))?;
        }
        (Command::Set | Command::SetWaiting, F_UNLCK) => locks.unlock(id, owner, &lock.bytes),
        (Command::Set | Command::SetWaiting, F_RDLCK | F_WRLCK) => {
            let flags = file.flags.get();
            require(if lock.is_exclusive { flags.writes() } else { flags.reads() }, EBADF)?;
            locks.take(id, lock, command == Command::SetWaiting)?;
        }
        _ => return Err(EINVAL),
    }
    DONE
}

fn describe(FileLock { owner, bytes, is_exclusive }: FileLock) -> Flock {
    let processes = instance().tasks.processes();
    let holder = processes.iter().find(|process| owner == Owner::Process(process.id));
    Flock {
        kind: if is_exclusive { F_WRLCK } else { F_RDLCK },
        start: bytes.start as i64,
        length: if bytes.end == NO_END { 0 } else { (bytes.end - bytes.start) as i64 },
        pid: holder.map_or(-1, |process| process.pid()),
        ..Flock::default()
    }
}
