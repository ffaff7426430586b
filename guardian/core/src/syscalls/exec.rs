// SPDX-License-Identifier: BSD-3-Clause
//! `execve`. There may be megabytes of strings, so each is granted when its pointer is read.

use blindfold_abi::PAGE_SIZE;
use blindfold_abi::policy::Policy;

use super::rule::Kind::{Int, Long, Str};
use super::rule::{Kind, Returns};
use super::{Admission, arguments, structures};
use crate::arch::linux::EINVAL;
use crate::arch::{Arguments, untagged};
use crate::platform::{Failure, Machine, Result, require};
use crate::thread::{Caller, Pending, StringArray};

/// Linux's limit on one string.
const MAX_STRING: u64 = 32 * PAGE_SIZE;
const POINTER: u64 = 8;

fn exec(
    caller: &mut Caller<impl Machine>,
    kinds: &[Kind],
    given: Arguments,
    arrays: [u64; 2],
) -> Admission {
    let shown = arguments::pass(caller, kinds, Returns::Zero, given)?;
    let path = caller.thread.grants.readable.ranges().first().cloned().unwrap_or_default();
    let arrays =
        arrays.map(|start| StringArray { start: untagged(start), length: (start != 0).into() });
    caller.thread.call.pending = Pending::Exec { arrays, path };
    // Linux waits for the other threads to end, so they must not wait for this one.
    caller.thread.visit.excuse(&mut caller.process.visitors);
    Ok(shown)
}

/// `PR_BLINDFOLD_EXEC`
pub fn exec_in_instance(
    caller: &mut Caller<impl Machine>,
    given @ [_, word, ..]: Arguments,
) -> Admission {
    require(word != 0 && caller.process.space.image.policy.has(Policy::APPLICATION), EINVAL)?;
    exec(caller, &[Int, Long], given, [0; 2])
}

pub fn execve(
    caller: &mut Caller<impl Machine>,
    given @ [_, argv, envp, ..]: Arguments,
) -> Admission {
    exec(caller, &[Str, Long, Long], given, [argv, envp])
}

pub fn execveat(
    caller: &mut Caller<impl Machine>,
    given @ [_, _, argv, envp, ..]: Arguments,
) -> Admission {
    exec(caller, &[Int, Str, Long, Long, Int], given, [argv, envp])
}

impl StringArray {
    /// Which of the pointers that may be read is at an address.
    fn index_of(self, address: u64) -> Option<u64> {
        let offset =
            address.checked_sub(self.start).filter(|offset| offset.is_multiple_of(POINTER))?;
        Some(offset / POINTER).filter(|&index| index < self.length)
    }
}

/// Comes before each read. If that is of a pointer, it and its string take the place of the last.
#[cold]
pub fn follow_pointer(caller: &mut Caller<impl Machine>, address: u64) -> Result {
    let Pending::Exec { arrays, path } = &caller.thread.call.pending else { return Ok(()) };
    if arrays.iter().all(|array| array.index_of(address).is_none()) {
        return Ok(());
    }
    let path = path.clone();
    caller.thread.grants.clear();
    caller.thread.grants.may_read(path.start, path.end - path.start)?;
    let [string] = structures::share(caller, address)?;
    if string == 0 {
        return Ok(());
    }
    if let Pending::Exec { arrays, .. } = &mut caller.thread.call.pending {
        for array in arrays {
            if let Some(index) = array.index_of(address) {
                array.length = array.length.max(index + 2);
            }
        }
    }
    structures::string(caller, string, MAX_STRING).or_else(Failure::unless_bad_address)
}
