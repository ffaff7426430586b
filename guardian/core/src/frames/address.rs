// SPDX-License-Identifier: BSD-3-Clause
//! Physical addresses: those that the kernel claims, and those that the Guardian may use.

use core::ops::Range;

use blindfold_abi::PAGE_SIZE;
use blindfold_abi::status::Status;

use super::Memory;
use crate::arch::page_of;
use crate::platform::{Machine, Result, require};

/// A page of physical addresses that the kernel has named. It need not be RAM.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame(u64);

impl Frame {
    /// The frame that starts at an address.
    pub fn at(address: u64) -> Result<Self> {
        require(address.is_multiple_of(PAGE_SIZE), Status::BadArgument)?;
        Ok(Self::holding(address))
    }

    /// The same, where 0 means none.
    pub fn optional(address: u64) -> Result<Option<Self>> {
        (address != 0).then(|| Self::at(address)).transpose()
    }

    pub fn holding(address: u64) -> Self {
        Self(page_of(address))
    }

    /// The frames of a range of whole pages.
    pub fn within(range: Range<u64>) -> impl Iterator<Item = Self> + Clone {
        (range.start / PAGE_SIZE..range.end / PAGE_SIZE).map(|number| Self(number * PAGE_SIZE))
    }

    /// This frame and those after it. Past the last address they wrap, where there is no RAM.
    pub fn run(self, count: u64) -> impl Iterator<Item = Self> + Clone {
        (0..count).map(move |index| Self(self.0.wrapping_add(index * PAGE_SIZE)))
    }

    pub fn address(self) -> u64 {
        self.0
    }

    pub fn number(self) -> u64 {
        self.0 / PAGE_SIZE
    }
}

/// A place in RAM that the Guardian may use, up to the end of its frame.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Phys(pub(super) u64);

impl Phys {
    /// A later place in the same frame.
    pub fn after(self, bytes: u64) -> Self {
        Self(page_of(self.0) | self.0.wrapping_add(bytes) & (PAGE_SIZE - 1))
    }
}

impl<M: Machine> Memory<M> {
    pub fn read(&self, at: Phys) -> u64 {
        self.machine.read(at.0)
    }

    pub fn write(&self, at: Phys, value: u64) {
        self.machine.write(at.0, value);
    }

    pub fn read_bytes(&self, at: Phys, into: &mut [u8]) {
        self.machine.read_bytes(at.0, into);
    }

    pub fn write_bytes(&self, at: Phys, from: &[u8]) {
        self.machine.write_bytes(at.0, from);
    }

    /// Whether these bytes lie at a place. They are no secret.
    pub fn starts_with(&self, at: Phys, bytes: &[u8]) -> bool {
        const PIECE: usize = 512;
        let mut room = [0; PIECE];
        (0..).step_by(PIECE).zip(bytes.chunks(PIECE)).all(|(offset, piece)| {
            let found = &mut room[..piece.len()];
            self.read_bytes(at.after(offset), found);
            // With no early end, this becomes SIMD.
            found.iter().zip(piece).fold(0, |differs, (a, b)| differs | (a ^ b)) == 0
        })
    }

    pub fn copy(&self, to: Phys, from: Phys, length: u64) {
        self.machine.copy(to.0, from.0, length);
    }

    pub fn zero(&self, at: Phys, length: u64) {
        self.machine.zero(at.0, length);
    }

    pub fn compare_exchange(&self, at: Phys, old: u32, new: u32) -> u32 {
        self.machine.compare_exchange(at.0, old, new)
    }
}
