// SPDX-License-Identifier: BSD-3-Clause
//! Files whose contents must not be the kernel's word: the random devices, and what the process's
//! runtime has claimed. Each is known by the path that opened it, and then by its descriptor.

use alloc::sync::Arc;

use blindfold_abi::process::PathEnd;
use blindfold_guards::Guard;

use super::random::{self, Buffers};
use super::{Instead, files};
use crate::platform::{Machine, Result};
use crate::process::{File, Kind};
use crate::thread::{Caller, Pending};

const RANDOM_DEVICES: [PathEnd; 2] = [PathEnd::of(b"/dev/random"), PathEnd::of(b"/dev/urandom")];

/// What a call does with a path.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Looks,
    Opens,
}

/// Comes once a path that is not empty has been granted.
#[inline(always)]
pub fn note_path(
    caller: &mut Caller<impl Machine>,
    at: u64,
    length: u64,
    how: Use,
) -> Result<(), Instead> {
    let devices: &[PathEnd] = if how == Use::Opens { &RANDOM_DEVICES } else { &[] };
    let mut watched = caller.process.settings.claimed_paths.iter().chain(devices);
    if watched.any(|path| path.length == length) {
        compare_path(caller, at, length, how)?;
    }
    Ok(())
}

#[inline(never)]
fn compare_path(
    caller: &mut Caller<impl Machine>,
    at: u64,
    length: u64,
    how: Use,
) -> Result<(), Instead> {
    let mut path = PathEnd { length, ..PathEnd::default() };
    let kept = length.min(path.tail.len() as u64);
    caller.user().read(at + length - kept, &mut path.tail[..kept as usize])?;
    let is_claimed = caller.process.settings.claimed_paths.contains(&path);
    let kind = match how {
        _ if is_claimed && caller.thread.visit.is_program() => return Err(Instead::Claimed),
        Use::Opens if is_claimed && caller.thread.visit.is_inside => Kind::Claimed,
        Use::Opens if RANDOM_DEVICES.contains(&path) => Kind::Random,
        _ => return Ok(()),
    };
    caller.memory.need_room()?;
    let position = (kind == Kind::Claimed).then(Arc::default);
    let file = File { id: caller.memory.fresh_id(), kind, position };
    caller.thread.call.pending = Pending::Descriptor(Some(file));
    Ok(())
}

/// Comes for a descriptor that a call reads into these buffers, or else seeks, describes or maps.
#[inline(always)]
pub fn note_descriptor(
    caller: &mut Caller<impl Machine>,
    number: u64,
    buffers: impl FnOnce() -> Option<Buffers>,
) -> Result<(), Instead> {
    if caller.process.settings.marks.may_have(number as u32) {
        look_up(caller, number as u32, buffers())?;
    }
    Ok(())
}

#[inline(never)]
fn look_up(
    caller: &mut Caller<impl Machine>,
    number: u32,
    buffers: Option<Buffers>,
) -> Result<(), Instead> {
    let kind = match caller.thread.random_written {
        0 => files::with_table(caller, |table| table.kind(number)),
        // A read that has begun goes on, even if a sibling has closed its descriptor.
        _ => Kind::Random,
    };
    // The table may be shared with a process that has a runtime, although this one has none.
    let may_divert = caller.process.settings.runtime.is_some() && caller.thread.visit.is_program();
    match (kind, buffers) {
        (Kind::Signals, Some(_)) if Guard::SignalRecord.is_on() => {
            caller.thread.grants.expect_signals();
        }
        (Kind::Random, Some(buffers)) if Guard::OwnRandom.is_on() => {
            return Err(random::answer(caller, buffers));
        }
        (Kind::Claimed, _) if may_divert && Guard::ClaimedFile.is_on() => {
            return Err(Instead::Claimed);
        }
        _ => {}
    }
    Ok(())
}
