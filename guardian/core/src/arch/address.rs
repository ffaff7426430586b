// SPDX-License-Identifier: BSD-3-Clause
//! Arithmetic on virtual addresses.

use core::ops::Range;

use blindfold_abi::{ADDRESS_BITS, PAGE_SIZE};

/// The end of a process's addresses. The kernel's half is of the same size.
pub const USER_END: u64 = 1 << ADDRESS_BITS;

/// The start of the page that holds an address.
pub fn page_of(address: u64) -> u64 {
    address & !(PAGE_SIZE - 1)
}

/// The end of the page that holds the byte before a user address.
pub fn page_end(address: u64) -> u64 {
    address.min(USER_END).next_multiple_of(PAGE_SIZE)
}

/// The bytes from an address to the end of its page.
pub fn rest_of_page(address: u64) -> u64 {
    PAGE_SIZE - address % PAGE_SIZE
}

/// A user pointer without its top byte, which the hardware ignores.
pub fn untagged(address: u64) -> u64 {
    address & (u64::MAX >> 8)
}

/// The address of a fault as Linux reports it. Only in the lower half is the top byte a tag.
pub fn as_reported(address: u64) -> u64 {
    if address >> 55 & 1 == 0 { untagged(address) } else { address }
}

/// The whole pages that hold `length` bytes, if `start` is aligned and they are user addresses.
pub fn user_pages(start: u64, length: u64) -> Option<Range<u64>> {
    let end = start.checked_add(length.checked_next_multiple_of(PAGE_SIZE)?)?;
    (start == page_of(start) && end <= USER_END).then_some(start..end)
}
