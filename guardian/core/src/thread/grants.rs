// SPDX-License-Identifier: BSD-3-Clause
//! A thread's capabilities: the bytes that the kernel may read or write until it resumes (I6).

use alloc::vec::Vec;
use core::ops::Range;

use blindfold_guards::Guard;

use super::ranges::RangeSet;
use crate::arch::untagged;
use crate::frames::reserve;
use crate::platform::Result;
use crate::process::Kind;

/// Lists with room for this many are freed after the call that needed them. It is a power of two.
const LONG_LIST: usize = 32;

/// How much of an output the program will take as written. What the kernel has skipped of that
/// becomes zeros, so a program never takes its own old data for input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owed {
    /// None, or else it holds what the program put there for the call.
    Never,
    /// All of it, if the call succeeds.
    Whole,
    /// The same, but only for such a result.
    IfPositive,
    IfZero,
    /// The same, if `waitid` has found a child.
    IfChild,
    /// All of it, if the call is interrupted.
    IfInterrupted,
    /// Its share of the bytes that the result counts.
    Counted,
    /// The same, but none if they do not all fit.
    IfFits,
    /// As many items of this size as the result counts.
    Items(u8),
    /// As many items of this size as the field with this index says.
    ByLength {
        field: u8,
        each: u8,
    },
    /// As many bytes as its first word says and some more, and at least so many.
    Described {
        extra: u8,
        least: u8,
    },
}

/// What must be true of the part that is owed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    Anything,
    /// Its last byte ends a string.
    Strings,
    /// `struct linux_dirent64`s.
    Entries,
    /// `struct ifreq`s, each of which has a name.
    Interfaces,
    /// New descriptors of this kind.
    Descriptors(Kind),
    /// Control messages, which may bring new descriptors.
    Control,
}

/// A buffer that the kernel may fill with anything.
#[derive(Clone)]
pub struct Output {
    pub range: Range<u64>,
    pub owed: Owed,
    pub contents: Contents,
}

/// What happens to a length that is greater than it may be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overflow {
    Refused,
    /// Linux reports the full length of what did not fit, but programs pass that length on, with
    /// the same buffer.
    Cut,
    /// The same, unless the call fails with `ERANGE` or `E2BIG`.
    CutUnlessNeeded,
}

/// A word that sizes a buffer, and then says how much is in it. It is written when the call ends,
/// so that a restart finds what the program gave.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Length {
    pub given: u32,
    pub most: u32,
    pub overflow: Overflow,
    pub told: Option<u32>,
}

/// A value that the program will act on. None of these lets the kernel read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FieldKind {
    Length(Length),
    /// A `msg_len`, which ends its message.
    MessageLength {
        most: u32,
    },
    /// A thread's id, which must be written, once: `pthread_join` takes 0 to mean that it is gone.
    ThreadId,
    /// Clearing an ended thread's id. Its memory may then be reused, so this ends all its grants.
    ClearId,
    /// `struct epoll_event`s from a set, in order. The Guardian turns tokens back into data.
    Events {
        set: u64,
        written: u64,
    },
    /// Only `revents`, in each `struct pollfd`. This many have been written, from the first on.
    PollResults {
        written: u64,
    },
    /// The operation of `FUTEX_WAKE_OP`, once.
    FutexOp(u32),
    /// The steps of priority inheritance, on a private lock.
    PrivateLock,
    /// Any exchange, on a lock that is public anyway.
    PublicLock,
    /// Marking a robust lock's owner as dead, once. The lock, with this link, may then be freed.
    OwnerDied {
        link: u64,
    },
}

#[derive(Clone)]
pub struct Field {
    pub range: Range<u64>,
    pub kind: FieldKind,
}

/// Parts of an input that Linux does not use, and that programs leave as they find them. They read
/// as zeros. There are `count` of them, each `stride` bytes after the last.
pub struct Blank {
    pub first: Range<u64>,
    pub stride: u64,
    pub count: u64,
}

impl Blank {
    /// False if all of its parts lie before some bytes, or all after them.
    #[inline(always)]
    pub fn may_meet(&self, bytes: &Range<u64>) -> bool {
        self.first.start < bytes.end && bytes.start < self.first.start + self.count * self.stride
    }

    /// Clears its parts in a copy of the bytes at an address.
    #[inline(always)]
    pub fn clear(&self, address: u64, bytes: &mut [u8]) {
        let end = address + bytes.len() as u64;
        for index in address.saturating_sub(self.first.start) / self.stride..self.count {
            let [from, to] = [self.first.start, self.first.end].map(|at| at + index * self.stride);
            if from >= end {
                break;
            }
            let [from, to] = [from, to].map(|at| (at.clamp(address, end) - address) as usize);
            bytes[from..to].fill(0);
        }
    }
}

/// What the kernel reads in place of the process's memory: these words, and then zeros.
#[derive(Default)]
pub struct Substitute {
    pub range: Range<u64>,
    pub words: [u64; 4],
}

#[derive(Default)]
pub struct Grants {
    pub readable: RangeSet,
    pub blanks: Vec<Blank>,
    pub substitute: Substitute,
    /// In the order in which a count is shared out.
    pub outputs: Vec<Output>,
    /// All of the outputs, and what the kernel has written of them.
    pub writable: RangeSet,
    pub written: RangeSet,
    /// The outputs are for the records of a signalfd.
    holds_signals: bool,
    pub fields: Vec<Field>,
    /// Anything has been granted.
    is_used: bool,
}

/// A null pointer grants nothing, so the kernel fails the call just where Linux would.
#[inline(always)]
fn range(address: u64, length: u64) -> Option<Range<u64>> {
    let start = untagged(address);
    (start != 0 && length != 0).then(|| start..start.saturating_add(length))
}

impl Grants {
    pub fn is_used(&self) -> bool {
        self.is_used
    }

    #[inline(always)]
    pub fn may_read(&mut self, address: u64, length: u64) -> Result {
        self.is_used = true;
        range(address, length).map_or(Ok(()), |range| self.readable.add(range))
    }

    /// Hides these offsets of an input.
    pub fn blank(&mut self, address: u64, part: Range<u64>) -> Result {
        self.blank_each(address, part.clone(), part.end.max(1), 1)
    }

    /// The same, in each of an array of structures.
    pub fn blank_each(
        &mut self,
        address: u64,
        part: Range<u64>,
        stride: u64,
        count: u64,
    ) -> Result {
        if !part.is_empty() && Guard::Blank.is_on() {
            self.is_used = true;
            reserve(&mut self.blanks, 1)?;
            let first = untagged(address) + part.start..untagged(address) + part.end;
            self.blanks.push(Blank { first, stride, count });
        }
        Ok(())
    }

    /// Shows the kernel these words, and then zeros, where it has no business reading.
    pub fn substitute(&mut self, address: u64, length: u64, words: [u64; 4]) {
        self.is_used = true;
        self.substitute = Substitute { range: range(address, length).unwrap_or_default(), words };
    }

    #[inline(always)]
    pub fn may_fill(
        &mut self,
        address: u64,
        length: u64,
        owed: Owed,
        contents: Contents,
    ) -> Result {
        let Some(range) = range(address, length) else { return Ok(()) };
        self.is_used = true;
        reserve(&mut self.outputs, 1)?;
        self.writable.add(range.clone())?;
        self.outputs.push(Output { range, owed, contents });
        Ok(())
    }

    pub fn may_set(&mut self, address: u64, length: u64, kind: FieldKind) -> Result {
        let Some(range) = range(address, length) else { return Ok(()) };
        self.is_used = true;
        reserve(&mut self.fields, 1)?;
        self.fields.push(Field { range, kind });
        Ok(())
    }

    pub fn expect_signals(&mut self) {
        self.is_used = true;
        self.holds_signals = true;
    }

    pub fn holds_signals(&self) -> bool {
        self.holds_signals
    }

    pub fn awaits_id(&self) -> bool {
        self.fields.iter().any(|field| field.kind == FieldKind::ThreadId)
    }

    /// Ends them all.
    #[inline(always)]
    pub fn clear(&mut self) {
        if !self.is_used {
            return;
        }
        let longest = self.readable.capacity()
            | self.outputs.capacity()
            | self.written.capacity()
            | self.fields.capacity();
        if longest >= LONG_LIST {
            *self = Self::default();
        }
        if Guard::Revoke.is_on() {
            self.readable.clear();
        }
        self.blanks.clear();
        self.substitute.range.end = 0;
        self.outputs.clear();
        self.writable.clear();
        self.written.clear();
        self.holds_signals = false;
        self.fields.clear();
        self.is_used = false;
    }
}
