// SPDX-License-Identifier: BSD-3-Clause
//! Calls that copy or close descriptors, which the Guardian follows, and those that test a lock.

use blindfold_abi::status::Status;
use blindfold_guards::Guard;
use zerocopy::IntoBytes;

use super::rule::Kind::{Int, Parts};
use super::rule::Returns;
use super::structures::{FILE_LOCK, OPEN_FILE_LOCK};
use super::{Admission, arguments, expect, rule};
use crate::arch::Arguments;
use crate::platform::{Budget, Machine, Rank, Result};
use crate::process::{DescriptorCopy, Descriptors, File, Kind, Socket};
use crate::thread::{Caller, Contents, Owed, Pending};

/// Acts on the thread's table of descriptors.
#[inline(always)]
pub fn with_table<T>(caller: &Caller<impl Machine>, act: impl FnOnce(&mut Descriptors) -> T) -> T {
    act(&mut caller.thread.descriptors.lock(caller.memory.cpu(), Rank::Shared))
}

/// What a descriptor leads to, if the process made it as a socket.
pub fn socket(caller: &Caller<impl Machine>, number: u64) -> Option<Socket> {
    match with_table(caller, |table| table.kind(number as u32)) {
        Kind::Socket(socket) => Some(socket),
        _ => None,
    }
}

/// The open file that a descriptor leads to, which gets a name if it has none.
pub fn identify(caller: &mut Caller<impl Machine>, number: u64) -> Result<File> {
    let mut table = caller.thread.descriptors.lock(caller.memory.cpu(), Rank::Shared);
    let number = number as u32;
    if let Some(file) = table.get(number) {
        return Ok(file);
    }
    caller.memory.need_room()?;
    let file = File::new(caller.memory.fresh_id(), Kind::Other);
    table.set(number, file.clone());
    let guesses = &mut caller.thread.call.guesses;
    *guesses = [Some(number), guesses[0]];
    Ok(file)
}

/// Comes when a call has found a descriptor not to be open.
pub fn drop_guesses(caller: &Caller<impl Machine>) {
    for number in caller.thread.call.guesses.into_iter().flatten() {
        with_table(caller, |table| {
            if table.kind(number) == Kind::Other {
                table.close(number);
            }
        });
    }
}

/// A new open file, if it is of a kind that the Guardian follows.
pub fn new_file(caller: &Caller<impl Machine>, kind: Kind) -> Option<File> {
    (kind != Kind::Other).then(|| File::new(caller.memory.fresh_id(), kind))
}

/// Takes a descriptor that a call has written to memory. There is room for it.
pub fn receive(caller: &Caller<impl Machine>, number: i32, kind: Kind) -> Result {
    Guard::DescriptorRange.require(number >= 0, Status::BadResult)?;
    let file = new_file(caller, kind);
    with_table(caller, |table| table.issue(number as u32, file))
}

fn duplicate(
    caller: &mut Caller<impl Machine>,
    kinds: &[rule::Kind],
    given: Arguments,
) -> Admission {
    let file = identify(caller, given[0])?;
    expect(caller, Pending::Descriptor(Some(file)), kinds, Returns::Descriptor, given)
}

pub fn dup(caller: &mut Caller<impl Machine>, given: Arguments) -> Admission {
    duplicate(caller, &[Int], given)
}

/// `F_DUPFD`
pub fn dup_from(caller: &mut Caller<impl Machine>, given: Arguments) -> Admission {
    duplicate(caller, &[Int, Int, Int], given)
}

pub fn dup3(caller: &mut Caller<impl Machine>, given @ [old, new, ..]: Arguments) -> Admission {
    let file = identify(caller, old)?;
    expect(
        caller,
        Pending::Replace { number: new as u32, file },
        &[Int, Int, Int],
        Returns::Number,
        given,
    )
}

pub fn close(caller: &mut Caller<impl Machine>, [number, ..]: Arguments) -> Admission {
    with_table(caller, |table| table.close(number as u32));
    Ok([super::int(number), 0, 0, 0, 0, 0])
}

pub fn close_range(
    caller: &mut Caller<impl Machine>,
    given @ [first, last, flags, ..]: Arguments,
) -> Admission {
    const UNSHARE: u32 = 2;
    const ONLY_ON_EXEC: u32 = 4;
    let flags = flags as u32;
    let closes = (first as u32 <= last as u32 && flags & !UNSHARE == 0)
        .then_some(first as u32..=last as u32);
    if flags & !ONLY_ON_EXEC == UNSHARE {
        let copy = with_table(caller, |table| DescriptorCopy::begin(table));
        caller.thread.call.pending = Pending::Unshare { copy, closes };
    } else if let Some(numbers) = closes {
        with_table(caller, |table| table.close_all(numbers, &mut Budget::step()))?;
    }
    arguments::pass(caller, &[Int, Int, Int], Returns::Zero, given)
}

/// The kernel gets a command that no Linux has, and can only say whether the descriptor is bad too.
pub fn unknown_command(caller: &mut Caller<impl Machine>, [number, ..]: Arguments) -> Admission {
    caller.thread.call.pending = Pending::Refused;
    Ok([super::int(number), u32::MAX.into(), 0, 0, 0, 0])
}

/// `F_OFD_GETLK`
pub fn get_open_file_lock(
    caller: &mut Caller<impl Machine>,
    given @ [_, _, lock, ..]: Arguments,
) -> Admission {
    caller.thread.grants.may_fill(lock, OPEN_FILE_LOCK.size, Owed::Whole, Contents::Anything)?;
    arguments::pass(caller, &[Int, Int, Parts(&OPEN_FILE_LOCK)], Returns::Zero, given)
}

/// Where `l_pid` lies in a `struct flock`.
const LOCK_OWNER: u64 = 24;

/// `F_GETLK`
pub fn get_lock(
    caller: &mut Caller<impl Machine>,
    given @ [_, _, lock, ..]: Arguments,
) -> Admission {
    caller.thread.grants.may_fill(lock, FILE_LOCK.size, Owed::Whole, Contents::Anything)?;
    // A pointer that is bad fails in the kernel, after a bad descriptor would have.
    let owner = caller.user().get(lock.wrapping_add(LOCK_OWNER));
    let owner = owner.or_else(|failure| failure.unless_bad_address().map(|()| 0))?;
    expect(caller, Pending::LockOwner(owner), &[Int, Int, Parts(&FILE_LOCK)], Returns::Zero, given)
}

/// Puts back the `l_pid` of a query that has found no lock.
pub fn restore_lock_owner(caller: &mut Caller<impl Machine>, owner: u32) -> Result {
    const F_UNLCK: u16 = 2;
    let lock = caller.thread.argument(2);
    if caller.user().get::<u16>(lock)? == F_UNLCK {
        caller.user().put(lock.wrapping_add(LOCK_OWNER), owner.as_bytes())?;
    }
    Ok(())
}
