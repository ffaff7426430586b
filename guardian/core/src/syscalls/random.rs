// SPDX-License-Identifier: BSD-3-Clause
//! `getrandom`, which the Guardian answers.

use blindfold_abi::PAGE_SIZE;

use super::{Admission, Instead, MAX_SIZE};
use crate::arch::linux::EINVAL;
use crate::arch::{Access, Arguments, rest_of_page, untagged};
use crate::platform::{Budget, Machine, Result, require};
use crate::thread::Caller;

/// What it takes to fill a page.
const PAGE_COST: u64 = 25_000;

pub fn getrandom(
    caller: &mut Caller<impl Machine>,
    [buffer, length, flags, ..]: Arguments,
) -> Admission {
    // Any of NONBLOCK, RANDOM and INSECURE, but not the last two together.
    require(flags as u32 <= 5, EINVAL)?;
    match fill(caller, untagged(buffer), length.min(MAX_SIZE)) {
        // The thread makes the call again, which goes on from where this one stopped.
        Err(failure) if !failure.is_bad_address() || caller.thread.random_written == 0 => {
            Err(failure.into())
        }
        _ => Err(Instead::Answer(core::mem::take(&mut caller.thread.random_written))),
    }
}

fn fill(caller: &mut Caller<impl Machine>, buffer: u64, length: u64) -> Result {
    let (mut budget, mut page) = (Budget::step(), [0; PAGE_SIZE as usize]);
    while caller.thread.random_written < length {
        budget.spend(PAGE_COST)?;
        let next = buffer + caller.thread.random_written;
        let at = caller.user().reach(next, Access::Write)?;
        let size = rest_of_page(next).min(length - caller.thread.random_written);
        let bytes = &mut page[..size as usize];
        caller.thread.random.fill(bytes);
        caller.memory.write_bytes(at, bytes);
        caller.thread.random_written += size;
    }
    Ok(())
}
