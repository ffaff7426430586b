// SPDX-License-Identifier: BSD-3-Clause
//! A program's arguments, or its environment.

use alloc::vec::Vec;
use core::ops::Range;

use crate::linux::{E2BIG, EFAULT, PAGE, Result, require};
use crate::memory;

/// Linux's limit on one string, and the most that it ever allows of them all.
const MAX_STRING: usize = 32 * PAGE as usize;
pub(super) const MAX_TOTAL: usize = 6 << 20;
const POINTER: usize = size_of::<u64>();

/// They lie end to end, each with its NUL.
#[derive(Default)]
pub struct Strings {
    bytes: Vec<u8>,
    count: usize,
}

impl Strings {
    /// Reads an array of pointers that ends in a null one. All of it must lie in some memory.
    pub fn read(mut array: u64, within: &Range<u64>) -> Result<Self> {
        let check = |start: u64, length: usize| {
            require(
                start >= within.start && within.end.saturating_sub(start) >= length as u64,
                EFAULT,
            )
        };
        let mut strings = Self::default();
        while array != 0 {
            check(array, POINTER)?;
            let start @ 1.. = memory::get(array)? else { break };
            check(start, 1)?;
            let room = MAX_STRING.min((within.end - start) as usize);
            strings.push(&memory::string(start, room, E2BIG)?);
            require(strings.size() <= MAX_TOTAL, E2BIG)?;
            array += POINTER as u64;
        }
        Ok(strings)
    }

    pub fn push(&mut self, string: &[u8]) {
        self.bytes.extend_from_slice(string);
        self.bytes.push(0);
        self.count += 1;
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// What they take on a stack, with their pointers.
    pub fn size(&self) -> usize {
        self.bytes.len() + self.count * POINTER
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.bytes.split(|&byte| byte == 0).take(self.count)
    }
}

impl<'a> FromIterator<&'a [u8]> for Strings {
    fn from_iter<I: IntoIterator<Item = &'a [u8]>>(items: I) -> Self {
        let mut strings = Self::default();
        items.into_iter().for_each(|string| strings.push(string));
        strings
    }
}
