// SPDX-License-Identifier: BSD-3-Clause
//! The kernel's buffers. Each must be memory that the kernel could reach by itself (I8).

use core::sync::atomic::{Ordering, fence};

use blindfold_abi::status::Status;
use blindfold_guards::Guard;
use zerocopy::{FromBytes, IntoBytes};

use super::record::Held;
use super::{Frame, LINEAR_END, Memory, Phys};
use crate::arch::{USER_END, rest_of_page};
use crate::platform::{Machine, Result, require};

/// The rest of one page of the kernel's, which stays the kernel's for as long as this lasts. No
/// other frame may be touched through its record meanwhile. Each access moves it on.
pub struct KernelBuffer<'a, M: Machine> {
    machine: &'a M,
    at: u64,
    _held: Held<'a, M>,
}

impl<M: Machine> KernelBuffer<'_, M> {
    fn advance(&mut self, length: u64) -> u64 {
        let at = self.at;
        self.at = at.wrapping_add(length);
        at
    }

    pub fn skip(&mut self, length: u64) {
        self.advance(length);
    }

    pub fn read(&mut self, into: &mut [u8]) {
        self.machine.read_bytes(self.advance(into.len() as u64), into);
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.machine.write_bytes(self.advance(bytes.len() as u64), bytes);
    }

    /// Writes a word, at a place that is aligned for it.
    pub fn write_word(&mut self, word: u64) {
        self.machine.write(self.advance(8), word);
    }

    pub fn zero(&mut self, length: u64) {
        self.machine.zero(self.advance(length), length);
    }

    pub fn copy_from(&mut self, from: Phys, length: u64) {
        self.machine.copy(self.advance(length), from.0, length);
    }

    pub fn copy_to(&mut self, to: Phys, length: u64) {
        self.machine.copy(to.0, self.advance(length), length);
    }
}

impl<M: Machine> Memory<M> {
    #[inline(always)]
    pub fn kernel_buffer(&self, address: u64) -> Result<KernelBuffer<'_, M>> {
        // The linear map is pinned, so most buffers need no walk.
        let at = match address.wrapping_add(USER_END) {
            ..LINEAR_END => address.wrapping_sub(self.layout().linear_offset),
            _ => self.translate_kernel(address)?,
        };
        let held = self.hold(Frame::holding(at));
        Guard::KernelBuffer.require(held.usage().is_normal(), Status::ProtectedFrame)?;
        Ok(KernelBuffer { machine: &self.machine, at, _held: held })
    }

    /// Walks the kernel's tree without its lock. A word that was read from a table counts only if
    /// no table has been given back since the walk began.
    #[inline(never)]
    fn translate_kernel(&self, address: u64) -> Result<u64> {
        let unlinks = self.kernel_unlinks.load(Ordering::SeqCst);
        let mut table = self.layout().kernel_root;
        let entry = loop {
            let entry = table.entry_for(self, address);
            fence(Ordering::Acquire);
            let is_current = self.kernel_unlinks.load(Ordering::Relaxed) == unlinks;
            Guard::KernelWalk.require(is_current, Status::Again)?;
            let Some(next) = entry.table() else { break entry };
            table = next;
        };
        let is_kernels = !address < USER_END && entry.is_leaf();
        require(Guard::KernelBuffer.passes(is_kernels), Status::BadArgument)?;
        Ok(entry.descriptor().translate(entry.level(), address))
    }

    pub fn read_kernel(&self, mut address: u64, mut into: &mut [u8]) -> Result {
        while !into.is_empty() {
            let (part, rest) = into.split_at_mut(into.len().min(rest_of_page(address) as usize));
            self.kernel_buffer(address)?.read(part);
            address = address.wrapping_add(part.len() as u64);
            into = rest;
        }
        Ok(())
    }

    pub fn write_kernel(&self, mut address: u64, mut bytes: &[u8]) -> Result {
        while !bytes.is_empty() {
            let (part, rest) = bytes.split_at(bytes.len().min(rest_of_page(address) as usize));
            self.kernel_buffer(address)?.write(part);
            address = address.wrapping_add(part.len() as u64);
            bytes = rest;
        }
        Ok(())
    }

    pub fn get_kernel<T: FromBytes + IntoBytes>(&self, address: u64) -> Result<T> {
        let mut value = T::new_zeroed();
        self.read_kernel(address, value.as_mut_bytes())?;
        Ok(value)
    }
}
