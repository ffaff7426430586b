// SPDX-License-Identifier: BSD-3-Clause
//! The kernel's changes to futex words, which the Guardian computes or checks.

use alloc::collections::BTreeSet;

use blindfold_abi::status::Status;
use blindfold_guards::Guard;

use super::rule::Kind;
use super::structures;
use crate::arch::linux::{FUTEX_OWNER_DIED, FUTEX_TID_MASK, FUTEX_WAITERS};
use crate::arch::{Access, untagged};
use crate::platform::{Machine, Result, require};
use crate::thread::{Caller, FieldKind, Pending};

const WORD: u64 = 4;
/// `FUTEX_WAITV_MAX`, and `sizeof(struct futex_waitv)`
const MAX_WAITERS: u64 = 128;
const WAITER_SIZE: u64 = 24;

/// What the kernel asks to be done to a word.
#[derive(Clone, Copy)]
pub enum FutexUpdate {
    /// The operation that the thread gave `FUTEX_WAKE_OP`.
    Operate,
    Exchange {
        expected: u32,
        new: u32,
    },
}

pub fn waiters(caller: &mut Caller<impl Machine>, at: u64, count: u64) -> Result {
    for index in 0..count.min(MAX_WAITERS) {
        let [_, word, _] = structures::share(caller, at + index * WAITER_SIZE)?;
        caller.thread.grants.may_read(word, WORD)?;
    }
    Ok(())
}

/// Grants a priority-inheriting lock. A private one that is being released is free from now on.
pub fn lock(caller: &mut Caller<impl Machine>, kind: Kind, word: u64) -> Result {
    let (lock, grants) = (caller.process.lock_at(untagged(word)), &mut caller.thread.grants);
    let field = if lock.is_some() { FieldKind::PrivateLock } else { FieldKind::PublicLock };
    grants.may_read(word, WORD)?;
    grants.may_set(word, WORD, field)?;
    caller.thread.call.pending = match (kind, lock) {
        (Kind::Lock, Some(lock)) => Pending::Lock(lock),
        (Kind::Unlock, Some(lock)) => {
            caller.memory.need_room()?;
            let release = |free: &mut BTreeSet<u64>, key| Ok(!free.insert(key));
            let was_free = caller.process.with_free_locks(caller.memory.cpu(), lock, release)?;
            Pending::Unlock { lock, was_free }
        }
        _ => Pending::Nothing,
    };
    Ok(())
}

/// Returns what the word was.
#[inline(never)]
pub fn update_futex(
    caller: &mut Caller<impl Machine>,
    word: u64,
    update: FutexUpdate,
) -> Result<u32> {
    let (word, grants) = (untagged(word), &caller.thread.grants);
    require(word.is_multiple_of(WORD), Status::NotGranted)?;
    let index = grants.fields.iter().position(|field| field.range == (word..word + WORD));
    match (update, index.map(|index| grants.fields[index].kind)) {
        (FutexUpdate::Operate, Some(FieldKind::FutexOp(operation))) => {
            operate(caller, word, operation)
        }
        (FutexUpdate::Exchange { expected, new }, Some(FieldKind::PrivateLock)) => {
            pass_on(caller, word, expected, new)
        }
        (FutexUpdate::Exchange { expected, .. }, Some(FieldKind::OwnerDied { link })) => {
            mark_dead(caller, word, link, expected)
        }
        (FutexUpdate::Exchange { expected, new }, kind)
            if Guard::FutexGrant.passes(kind == Some(FieldKind::PublicLock)) =>
        {
            exchange(caller, word, expected, new)
        }
        _ => Err(Status::NotGranted.into()),
    }
}

fn exchange(caller: &mut Caller<impl Machine>, word: u64, expected: u32, new: u32) -> Result<u32> {
    let at = caller.user().reach(word, Access::Write)?;
    Ok(caller.memory.compare_exchange(at, expected, new))
}

fn end_grant(caller: &mut Caller<impl Machine>, word: u64) {
    caller.thread.grants.fields.retain(|field| field.range != (word..word + WORD));
}

/// `FUTEX_WAKE_OP` encodes one of: set, add, or, and-not, and exclusive or.
fn operate(caller: &mut Caller<impl Machine>, word: u64, operation: u32) -> Result<u32> {
    let old: u32 = caller.user().get(word)?;
    let operand = ((operation << 8).cast_signed() >> 20).cast_unsigned();
    let operand = if operation >> 31 == 1 { 1 << (operand % 32) } else { operand };
    let results =
        [operand, old.wrapping_add(operand), old | operand, old & !operand, old ^ operand];
    let new = *results.get(operation as usize >> 28 & 7).ok_or(Status::NotGranted)?;
    require(exchange(caller, word, old, new)? == old, Status::Busy)?;
    end_grant(caller, word);
    caller.thread.call.pending = Pending::Done;
    Ok(old)
}

/// The kernel may flag waiters at any time, but may only pass on a lock that is free.
fn pass_on(caller: &mut Caller<impl Machine>, word: u64, expected: u32, new: u32) -> Result<u32> {
    let (memory, at) = (caller.memory, caller.user().reach(word, Access::Write)?);
    let lock = caller.process.lock_at(word).ok_or(Status::NotGranted)?;
    memory.need_room()?;
    caller.process.with_free_locks(memory.cpu(), lock, |free, key| {
        let has_owner = expected & FUTEX_TID_MASK != 0;
        let is_free = !has_owner || free.contains(&key);
        let only_flags = new == expected | FUTEX_WAITERS || new == expected;
        Guard::FutexGrant.require(is_free || only_flags, Status::NotGranted)?;
        let old = memory.compare_exchange(at, expected, new);
        if old == expected && new & FUTEX_TID_MASK == 0 {
            free.remove(&key);
        } else if old == expected && !has_owner {
            free.insert(key);
        }
        Ok(old)
    })
}

/// Once a robust lock is marked, a sibling may free it and its link.
fn mark_dead(
    caller: &mut Caller<impl Machine>,
    word: u64,
    link: u64,
    expected: u32,
) -> Result<u32> {
    caller.thread.grants.readable.reserve(3)?;
    let old = exchange(caller, word, expected, expected & FUTEX_WAITERS | FUTEX_OWNER_DIED)?;
    if old == expected {
        end_grant(caller, word);
        caller.thread.grants.readable.remove(word..word + WORD)?;
        caller.thread.grants.readable.remove(link..link + 8)?;
    }
    Ok(old)
}
