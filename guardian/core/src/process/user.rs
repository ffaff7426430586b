// SPDX-License-Identifier: BSD-3-Clause
//! The Guardian's own accesses to a process's memory, with the process's own rights.

use super::regions::Access;
use crate::address::{Phys, rest_of_page, untagged};
use crate::error::Result;
use crate::machine::Machine;
use crate::thread::Task;
use blindfold_abi::PAGE_SIZE;
use core::ops::Range;
use zerocopy::{FromBytes, Immutable, IntoBytes};

impl<M: Machine> Task<'_, M> {
    pub fn reach(&mut self, address: u64, access: Access) -> Result<Phys> {
        self.process.reach(self.memory, untagged(address), access)
    }

    /// Visits a buffer page by page, with the part of the buffer that is in each.
    pub fn each_page(
        &mut self,
        address: u64,
        length: usize,
        access: Access,
        mut visit: impl FnMut(&mut Self, Phys, Range<usize>),
    ) -> Result {
        let mut done = 0;
        while done < length {
            let next = untagged(address) + done as u64;
            let end = length.min(done + rest_of_page(next) as usize);
            let at = self.reach(next, access)?;
            visit(self, at, done..end);
            done = end;
        }
        Ok(())
    }

    pub fn get<T: FromBytes + IntoBytes>(&mut self, address: u64) -> Result<T> {
        let mut value = T::new_zeroed();
        let bytes = value.as_mut_bytes();
        self.each_page(address, bytes.len(), Access::Read, |task, at, part| {
            task.memory.machine.read_bytes(at, &mut bytes[part]);
        })?;
        Ok(value)
    }

    /// Reads what a pointer that may be null points to.
    pub fn get_optional<T: FromBytes + IntoBytes>(&mut self, address: u64) -> Result<Option<T>> {
        (address != 0).then(|| self.get(address)).transpose()
    }

    /// Writes all of a value or none of it, so that a call can be made again.
    pub fn put<T: IntoBytes + Immutable + ?Sized>(&mut self, address: u64, value: &T) -> Result {
        let bytes = value.as_bytes();
        self.each_page(address, bytes.len(), Access::Write, |_, _, _| {})?;
        self.each_page(address, bytes.len(), Access::Write, |task, at, part| {
            task.memory.machine.write_bytes(at, &bytes[part]);
        })
    }

    pub fn put_optional<T: IntoBytes + Immutable>(&mut self, address: u64, value: &T) -> Result {
        if address == 0 { Ok(()) } else { self.put(address, value) }
    }

    /// The length of a string with its NUL, or of as much of it as `limit` allows.
    pub fn string_length(&mut self, address: u64, limit: u64) -> Result<u64> {
        const CHUNK: u64 = 64;
        const _: () = assert!(PAGE_SIZE.is_multiple_of(CHUNK));
        let mut length = 0;
        while length < limit {
            let next = untagged(address) + length;
            let chunk = &mut [0; CHUNK as usize][(next % CHUNK) as usize..];
            let at = self.reach(next, Access::Read)?;
            self.memory.machine.read_bytes(at, chunk);
            if let Some(nul) = chunk.iter().position(|&byte| byte == 0) {
                return Ok(limit.min(length + nul as u64 + 1));
            }
            length += chunk.len() as u64;
        }
        Ok(limit)
    }
}
