// SPDX-License-Identifier: BSD-3-Clause
//! The program's memory. A bad address gives `EFAULT`.

use alloc::vec::Vec;
use core::ffi::CStr;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::kernel::Argument;
use crate::linux::{EFAULT, EINVAL, ENAMETOOLONG, Errno, PAGE, PATH_MAX, Result, Span, require};
use crate::machine;

/// Linux moves no more in one call.
const MAX_TRANSFER: u64 = i32::MAX as u64 & !(PAGE - 1);
const MAX_SPANS: u64 = 1024;

/// A string is searched for its end in pieces of this size, which never cross a page.
const SEARCH: usize = 128;

pub fn read(address: u64, bytes: &mut [u8]) -> Result {
    let length = bytes.len();
    require(machine::copy(bytes.word(), address, length), EFAULT)
}

pub fn write(address: u64, bytes: &[u8]) -> Result {
    require(machine::copy(address, bytes.word(), bytes.len()), EFAULT)
}

pub fn get<T: FromBytes + IntoBytes>(address: u64) -> Result<T> {
    let mut value = T::new_zeroed();
    read(address, value.as_mut_bytes())?;
    Ok(value)
}

/// Reads what a pointer that may be null points to.
pub fn get_optional<T: FromBytes + IntoBytes>(address: u64) -> Result<Option<T>> {
    (address != 0).then(|| get(address)).transpose()
}

/// Reads an array, whose length the caller has bounded.
pub fn get_many<T: FromBytes + IntoBytes + Clone>(address: u64, count: usize) -> Result<Vec<T>> {
    let mut items = alloc::vec![T::new_zeroed(); count];
    read(address, items.as_mut_bytes())?;
    Ok(items)
}

pub fn put<T: IntoBytes + Immutable + ?Sized>(address: u64, value: &T) -> Result {
    write(address, value.as_bytes())
}

/// Makes sure that a value can be written, and leaves what is there.
pub fn probe<T: FromBytes + IntoBytes + Immutable>(address: u64) -> Result {
    put(address, &get::<T>(address)?)
}

/// Reads a string without its NUL. With that, it must fit in `limit` bytes.
pub fn string(mut address: u64, limit: usize, too_long: Errno) -> Result<Vec<u8>> {
    let (mut text, mut buffer) = (Vec::new(), [0; SEARCH]);
    while text.len() < limit {
        let piece = &mut buffer[address as usize % SEARCH..];
        read(address, piece)?;
        if let Ok(end) = CStr::from_bytes_until_nul(piece) {
            text.extend_from_slice(end.to_bytes());
            break;
        }
        text.extend_from_slice(piece);
        address += piece.len() as u64;
    }
    require(text.len() < limit, too_long)?;
    Ok(text)
}

pub fn path(address: u64) -> Result<Vec<u8>> {
    string(address, PATH_MAX, ENAMETOOLONG)
}

/// The buffers of one call, which are used up from their start.
#[derive(Default)]
pub struct Buffers {
    current: Span,
    /// The rest, last first.
    later: Vec<Span>,
    left: u64,
    used: u64,
}

impl Buffers {
    pub fn one(start: u64, length: u64) -> Result<Self> {
        require(length.cast_signed() >= 0, EFAULT)?;
        let left = length.min(MAX_TRANSFER);
        Ok(Self { current: Span { start, length }, left, ..Self::default() })
    }

    /// Those that an array of `struct iovec` lists.
    pub fn listed(address: u64, count: u64) -> Result<Self> {
        require(count <= MAX_SPANS, EINVAL)?;
        let mut later: Vec<Span> = get_many(address, count as usize)?;
        require(later.iter().all(|span| span.length.cast_signed() >= 0), EINVAL)?;
        let left = later.iter().fold(0, |sum, span| MAX_TRANSFER.min(sum + span.length));
        later.reverse();
        Ok(Self { later, left, ..Self::default() })
    }

    pub fn left(&self) -> usize {
        self.left as usize
    }

    pub fn used(&self) -> u64 {
        self.used
    }

    /// Uses up to `most` bytes that lie together, if `act` succeeds on them.
    pub fn use_next(&mut self, most: usize, act: impl FnOnce(u64, usize) -> Result) -> Result {
        while self.current.length == 0
            && let Some(next) = self.later.pop()
        {
            self.current = next;
        }
        let length = self.current.length.min(self.left).min(most as u64);
        act(self.current.start, length as usize)?;
        self.current.start = self.current.start.wrapping_add(length);
        self.current.length -= length;
        self.left -= length;
        self.used += length;
        Ok(())
    }

    /// Puts there as many of some bytes as fit, and says how many that was.
    pub fn fill(&mut self, bytes: &[u8]) -> Result<usize> {
        let count = bytes.len().min(self.left());
        self.fill_from(bytes.word(), count as u64).map(|()| count)
    }

    /// Takes from there enough to fill some bytes, which are no more than are left.
    pub fn drain(&mut self, bytes: &mut [u8]) -> Result {
        let count = bytes.len() as u64;
        self.drain_to(bytes.word(), count)
    }

    /// Puts there some bytes from an address, which are no more than are left.
    pub fn fill_from(&mut self, address: u64, count: u64) -> Result {
        self.exchange(count, |piece, done, length| machine::copy(piece, address + done, length))
    }

    /// The same the other way.
    pub fn drain_to(&mut self, address: u64, count: u64) -> Result {
        self.exchange(count, |piece, done, length| machine::copy(address + done, piece, length))
    }

    fn exchange(&mut self, count: u64, copy: impl Fn(u64, u64, usize) -> bool) -> Result {
        assert!(count <= self.left);
        let first = self.used;
        while let done = self.used - first
            && done < count
        {
            let rest = (count - done) as usize;
            self.use_next(rest, |piece, length| require(copy(piece, done, length), EFAULT))?;
        }
        Ok(())
    }

    /// Takes up to `most` bytes from there.
    pub fn take(&mut self, most: usize) -> Result<Vec<u8>> {
        let mut bytes = alloc::vec![0; most.min(self.left())];
        self.drain(&mut bytes)?;
        Ok(bytes)
    }

    /// What a call returns after this much work: an error only if it did none.
    pub fn outcome(&self, ending: Result) -> Result<u64> {
        if self.used == 0 { ending.map(|()| 0) } else { Ok(self.used) }
    }
}
