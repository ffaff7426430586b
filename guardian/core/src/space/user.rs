// SPDX-License-Identifier: BSD-3-Clause
//! The Guardian's own accesses to a process's memory, with the process's own rights.

use core::ffi::CStr;
use core::ops::Range;

use zerocopy::{FromBytes, IntoBytes};

use super::Space;
use crate::arch::{Access, rest_of_page, untagged};
use crate::frames::{Memory, Phys};
use crate::platform::{Machine, Result};

/// A string is searched for its end in pieces of this size.
const SEARCH: u64 = 64;

pub struct UserMemory<'a, M> {
    pub memory: &'a Memory<M>,
    pub space: &'a mut Space,
}

impl<M: Machine> UserMemory<'_, M> {
    #[inline(always)]
    pub fn reach(&mut self, address: u64, access: Access) -> Result<Phys> {
        self.space.reach(self.memory, address, access)
    }

    /// Reaches a buffer page by page. Each piece is at a place, and is these bytes of the buffer.
    #[inline(always)]
    fn each_piece(
        &mut self,
        buffer: u64,
        size: usize,
        access: Access,
        mut act: impl FnMut(Phys, Range<usize>),
    ) -> Result {
        let mut done = 0;
        while done < size {
            let address = untagged(buffer) + done as u64;
            let end = size.min(done + rest_of_page(address) as usize);
            act(self.reach(address, access)?, done..end);
            done = end;
        }
        Ok(())
    }

    pub fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result {
        let memory = self.memory;
        self.each_piece(address, bytes.len(), Access::Read, |at, part| {
            memory.read_bytes(at, &mut bytes[part]);
        })
    }

    pub fn get<T: FromBytes + IntoBytes>(&mut self, address: u64) -> Result<T> {
        let mut value = T::new_zeroed();
        self.read(address, value.as_mut_bytes())?;
        Ok(value)
    }

    /// Reads what a pointer that may be null points to.
    pub fn get_optional<T: FromBytes + IntoBytes>(&mut self, address: u64) -> Result<Option<T>> {
        (address != 0).then(|| self.get(address)).transpose()
    }

    /// Opens a buffer for writing, so that a write cannot fail half way.
    pub fn probe(&mut self, address: u64, length: usize) -> Result {
        self.each_piece(address, length, Access::Write, |_, _| {})
    }

    /// Writes all of a value or none of it, so that a call can be made again.
    pub fn put(&mut self, address: u64, bytes: &[u8]) -> Result {
        if bytes.len() as u64 > rest_of_page(address) {
            self.probe(address, bytes.len())?;
        }
        let memory = self.memory;
        self.each_piece(address, bytes.len(), Access::Write, |at, part| {
            memory.write_bytes(at, &bytes[part]);
        })
    }

    pub fn put_optional(&mut self, address: u64, bytes: &[u8]) -> Result {
        if address == 0 { Ok(()) } else { self.put(address, bytes) }
    }

    /// The length of a string with its NUL, or of as much of it as `limit` allows.
    pub fn string_length(&mut self, address: u64, limit: u64) -> Result<u64> {
        let (mut length, mut buffer) = (0, [0; SEARCH as usize]);
        while length < limit {
            let next = untagged(address) + length;
            let piece = &mut buffer[..rest_of_page(next).min(SEARCH) as usize];
            self.read(next, piece)?;
            match CStr::from_bytes_until_nul(piece) {
                Ok(end) => return Ok(limit.min(length + end.count_bytes() as u64 + 1)),
                Err(_) => length += piece.len() as u64,
            }
        }
        Ok(limit)
    }
}
