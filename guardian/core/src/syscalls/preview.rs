// SPDX-License-Identifier: BSD-3-Clause
//! Gives the kernel a call's small inputs as the call begins, which saves it an entry for each.

use core::ops::Range;

use blindfold_abi::call::PREVIEW_SIZE;
use blindfold_abi::status::Status;
use blindfold_guards::Guard;

use super::transfer::{show, show_substitute};
use crate::arch::{Access, rest_of_page};
use crate::platform::{Machine, Result, require};
use crate::thread::{Caller, Thread};

/// An address and a length.
const HEADER: u64 = 16;

/// The most grants that are looked at.
const MAX_INPUTS: usize = 8;

pub fn set_preview(thread: &mut Thread, buffer: u64) -> Result {
    let fits = Guard::BufferEnd.passes(rest_of_page(buffer) >= PREVIEW_SIZE);
    require(buffer.is_multiple_of(8) && fits, Status::BadArgument)?;
    thread.preview = buffer;
    Ok(())
}

/// Returns how many bytes of the thread's buffer it filled. It opens no entry.
#[inline(always)]
pub fn fill(caller: &Caller<impl Machine>) -> u64 {
    let (grants, buffer) = (&caller.thread.grants, caller.thread.preview);
    let substituted = &grants.substitute.range;
    if buffer == 0 || grants.readable.ranges().is_empty() && substituted.is_empty() {
        return 0;
    }
    let Ok(mut to) = caller.memory.kernel_buffer(buffer) else { return 0 };
    if !substituted.is_empty() {
        let length =
            (substituted.end - substituted.start).min(size_of_val(&grants.substitute.words) as u64);
        to.write_word(substituted.start);
        to.write_word(length);
        show_substitute(grants, &mut to, substituted.start..substituted.start + length);
        return HEADER + length.next_multiple_of(8);
    }
    let mut left = PREVIEW_SIZE;
    for &Range { start, end } in grants.readable.ranges().iter().take(MAX_INPUTS) {
        let length = end - start;
        if length > rest_of_page(start) {
            continue;
        }
        let padded = length.next_multiple_of(8);
        if let Some(rest) = left.checked_sub(HEADER + padded)
            && let Some(from) = caller.process.space.open_place(caller.memory, start, Access::Read)
        {
            to.write_word(start);
            to.write_word(length);
            show(caller, &mut to, start..end, from);
            to.skip(padded - length);
            left = rest;
        }
    }
    PREVIEW_SIZE - left
}
