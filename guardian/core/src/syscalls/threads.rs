// SPDX-License-Identifier: BSD-3-Clause
//! Calls that make and end threads, or change what a thread shares.

use alloc::sync::Arc;
use core::ops::RangeInclusive;

use blindfold_abi::PAGE_SIZE;
use zerocopy::IntoBytes;

use super::rule::Kind::{Int, Long};
use super::rule::Returns;
use super::{Admission, Instead, arguments, expect, files, int, int_size, structures};
use crate::arch::Arguments;
use crate::arch::linux::{CloneFlags, EINVAL, FUTEX_TID_MASK};
use crate::platform::{Budget, Lock, Machine, Result, require};
use crate::process::{DescriptorCopy, Ipc, Kind};
use crate::space::Change;
use crate::thread::{Caller, Contents, FieldKind, Owed, Pending, Ticket};

const ROBUST_HEAD_SIZE: u64 = 24;

/// `exit` and `exit_group`
pub fn exit(caller: &mut Caller<impl Machine>, given: Arguments) -> Admission {
    expect(caller, Pending::Exit, &[Int], Returns::Zero, given)
}

pub fn set_tid_address(
    caller: &mut Caller<impl Machine>,
    given @ [word, ..]: Arguments,
) -> Admission {
    caller.thread.clear_tid = word;
    arguments::pass(caller, &[Long], Returns::Number, given)
}

pub fn set_robust_list(
    caller: &mut Caller<impl Machine>,
    given @ [head, size, ..]: Arguments,
) -> Admission {
    require(size == ROBUST_HEAD_SIZE, EINVAL)?;
    caller.thread.robust_list = head;
    arguments::pass(caller, &[Long, Long], Returns::Zero, given)
}

pub fn get_own_robust_list(
    caller: &mut Caller<impl Machine>,
    [_, head, size, ..]: Arguments,
) -> Admission {
    let list = caller.thread.robust_list;
    caller.user().put(size, ROBUST_HEAD_SIZE.as_bytes())?;
    caller.user().put(head, list.as_bytes())?;
    Err(Instead::Answer(0))
}

/// What `clone` and `clone3` both ask for.
struct Request {
    flags: CloneFlags,
    stack: u64,
    tls: u64,
    pidfd: u64,
    parent_tid: u64,
    child_tid: u64,
}

pub fn clone(
    caller: &mut Caller<impl Machine>,
    [flags, stack, parent, tls, child, _]: Arguments,
) -> Admission {
    let flags = CloneFlags::from_bits_retain(int(flags));
    let only_with = |wanted, value| if flags.intersects(wanted) { value } else { 0 };
    let parent_tid = only_with(CloneFlags::PARENT_SETTID | CloneFlags::PIDFD, parent);
    let child_tid = only_with(CloneFlags::CHILD_SETTID | CloneFlags::CHILD_CLEARTID, child);
    issue(caller, Request { flags, stack, tls, pidfd: parent_tid, parent_tid, child_tid })?;
    Ok([flags.bits(), 0, parent_tid, 0, child_tid, 0])
}

pub fn clone3(caller: &mut Caller<impl Machine>, [address, size, ..]: Arguments) -> Admission {
    const SMALLEST: u64 = 64;
    const WITH_SET_TID: u64 = 80;
    const MAX_NAMESPACES: u64 = 32;
    require(size >= SMALLEST, EINVAL)?;
    let [flags, pidfd, child_tid, parent_tid, _, stack, length, tls]: [u64; 8] =
        caller.user().get(address)?;
    caller.thread.grants.may_read(address, size.min(PAGE_SIZE))?;
    if size >= WITH_SET_TID {
        let [ids, count]: [u64; 2] = caller.user().get(address.wrapping_add(SMALLEST))?;
        caller.thread.grants.may_read(ids, count.min(MAX_NAMESPACES) * 4)?;
    }
    let (flags, stack) = (CloneFlags::from_bits_retain(flags), stack.wrapping_add(length));
    issue(caller, Request { flags, stack, tls, pidfd, parent_tid, child_tid })?;
    Ok([address, size, 0, 0, 0, 0])
}

fn issue(caller: &mut Caller<impl Machine>, request: Request) -> Result {
    let Request { flags, stack, tls, pidfd, parent_tid, child_tid } = request;
    if flags.contains(CloneFlags::PIDFD) {
        caller.thread.grants.may_fill(pidfd, 4, Owed::Whole, Contents::Descriptors(Kind::Other))?;
    }
    if flags.contains(CloneFlags::PARENT_SETTID) {
        caller.thread.grants.may_set(parent_tid, 4, FieldKind::ThreadId)?;
    }
    if !flags.contains(CloneFlags::VM) {
        caller.process.space.take_off(caller.handle, Change::Fork)?;
    }
    let descriptors = files::with_table(caller, |table| DescriptorCopy::begin(table));
    caller.thread.call.pending =
        Pending::Clone(Ticket { flags, stack, tls, child_tid, descriptors });
    caller.thread.call.most = FUTEX_TID_MASK.into();
    Ok(())
}

pub fn unshare(caller: &mut Caller<impl Machine>, given @ [flags, ..]: Arguments) -> Admission {
    let flags = CloneFlags::from_bits_retain(flags);
    if flags.contains(CloneFlags::FILES) {
        let copy = files::with_table(caller, |table| DescriptorCopy::begin(table));
        caller.thread.call.pending = Pending::Unshare { copy, closes: None };
    }
    leave_namespace(caller, flags);
    arguments::pass(caller, &[Long], Returns::Zero, given)
}

pub fn setns(caller: &mut Caller<impl Machine>, given @ [_, kinds, ..]: Arguments) -> Admission {
    // With no kind, the descriptor may be of any namespace.
    let kinds =
        if int(kinds) == 0 { CloneFlags::all() } else { CloneFlags::from_bits_retain(int(kinds)) };
    leave_namespace(caller, kinds);
    arguments::pass(caller, &[Int, Int], Returns::Zero, given)
}

/// In another namespace, the ids of System V name other objects.
fn leave_namespace(caller: &mut Caller<impl Machine>, kinds: CloneFlags) {
    if kinds.contains(CloneFlags::NEWIPC) {
        caller.process.ipc = Ipc::default();
    }
}

/// Takes a step toward giving the thread a table of descriptors of its own.
pub fn finish_unshare(
    caller: &mut Caller<impl Machine>,
    copy: &mut DescriptorCopy,
    closes: Option<RangeInclusive<u32>>,
) -> Result {
    if Arc::strong_count(&caller.thread.descriptors) > 1 {
        files::with_table(caller, |table| copy.finish(caller.memory, table))?;
        caller.memory.need_room()?;
        caller.thread.descriptors = Arc::new(Lock::new(copy.take()));
    }
    closes.map_or(Ok(()), |numbers| {
        files::with_table(caller, |table| table.close_all(numbers, &mut Budget::step()))
    })
}

/// `PTRACE_PEEKSIGINFO`
pub fn peek_signals(
    caller: &mut Caller<impl Machine>,
    given @ [_, _, range, buffer, ..]: Arguments,
) -> Admission {
    const INFO_SIZE: u8 = 128;
    let [_, flags_and_count] = structures::share(caller, range)?;
    let count = int_size(flags_and_count >> 32);
    let size = count * u64::from(INFO_SIZE);
    caller.thread.grants.may_fill(buffer, size, Owed::Items(INFO_SIZE), Contents::Anything)?;
    let shown = arguments::pass(caller, &[Long, Long, Long, Long], Returns::Number, given)?;
    arguments::limit_result(caller, count);
    Ok(shown)
}
