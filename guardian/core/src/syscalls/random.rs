// SPDX-License-Identifier: BSD-3-Clause
//! `getrandom` and reads of the random devices, which the Guardian answers.

use blindfold_abi::PAGE_SIZE;

use super::{Admission, Instead, MAX_SIZE};
use crate::arch::linux::{EINVAL, UIO_MAXIOV};
use crate::arch::{Access, Arguments, rest_of_page, untagged};
use crate::platform::{Budget, Machine, Result, require};
use crate::thread::Caller;

/// What it takes to fill a page.
const PAGE_COST: u64 = 25_000;

/// Where a call wants its bytes.
#[derive(Clone, Copy)]
pub enum Buffers {
    One { at: u64, length: u64 },
    Vectors { at: u64, count: u64 },
}

pub fn getrandom(
    caller: &mut Caller<impl Machine>,
    [at, length, flags, ..]: Arguments,
) -> Admission {
    // Any of NONBLOCK, RANDOM and INSECURE, but not the last two together.
    require(flags as u32 <= 5, EINVAL)?;
    Err(answer(caller, Buffers::One { at, length }))
}

pub fn answer(caller: &mut Caller<impl Machine>, buffers: Buffers) -> Instead {
    let budget = &mut Budget::step();
    let filled = match buffers {
        Buffers::One { at, length } => fill(caller, at, 0, length, budget).map(drop),
        Buffers::Vectors { count, .. } if count > UIO_MAXIOV.into() => return EINVAL.into(),
        Buffers::Vectors { at, count } => scatter(caller, at, count, budget),
    };
    match filled {
        // The thread makes the call again, which goes on from where this one stopped.
        Err(failure) if !failure.is_bad_address() => Instead::Repeat(failure),
        Err(failure) if caller.thread.random_written == 0 => failure.into(),
        _ => Instead::Answer(core::mem::take(&mut caller.thread.random_written)),
    }
}

fn scatter(caller: &mut Caller<impl Machine>, at: u64, count: u64, budget: &mut Budget) -> Result {
    let mut before = 0;
    for index in 0..count {
        let [base, length]: [u64; 2] = caller.user().get(untagged(at) + index * 16)?;
        before = fill(caller, base, before, length, budget)?;
    }
    Ok(())
}

/// Fills a buffer that comes after `before` bytes of the call's. Returns how many that makes.
fn fill(
    caller: &mut Caller<impl Machine>,
    buffer: u64,
    before: u64,
    length: u64,
    budget: &mut Budget,
) -> Result<u64> {
    let end = before.saturating_add(length).min(MAX_SIZE);
    while caller.thread.random_written < end {
        budget.spend(PAGE_COST)?;
        let next = untagged(buffer) + (caller.thread.random_written - before);
        let at = caller.user().reach(next, Access::Write)?;
        let size = rest_of_page(next).min(end - caller.thread.random_written);
        let bytes = &mut [0; PAGE_SIZE as usize][..size as usize];
        caller.thread.random.fill(bytes);
        caller.memory.write_bytes(at, bytes);
        caller.thread.random_written += size;
    }
    Ok(end)
}
