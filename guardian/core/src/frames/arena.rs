// SPDX-License-Identifier: BSD-3-Clause
//! The heap. Each process allocates from an arena of its own, which the kernel donates and charges
//! to it, and gets back wiped.
//!
//! No allocation may fail half way through a change. So each step that allocates comes after
//! [`Memory::need_room`], and each vector whose length others choose grows by [`reserve`].

use alloc::vec::Vec;

use blindfold_abi::status::Status;

use super::{Frame, HiddenFrame, Memory};
use crate::platform::{ArenaId, Failure, Machine, Result, require};

/// The right to allocate from some blocks, of which there are none at first.
#[derive(Default)]
pub struct Arena(Option<ArenaId>);

/// A run of frames that was one block of an arena.
pub struct Block {
    pub first: Frame,
    pub count: u64,
}

impl<M: Machine> Memory<M> {
    /// Adds a donated block to an arena.
    pub fn grow(&self, arena: &mut Arena, first: Frame, count: u64) -> Result {
        self.take_gift(first, count)?;
        arena.0 = Some(self.machine.add_block(arena.0, first.address(), count));
        Ok(())
    }

    /// Until [`Self::stop_allocating`], this core allocates from an arena that it has to itself.
    #[inline(always)]
    pub fn allocate_from(&self, arena: &Arena) {
        self.machine.allocate_from(arena.0);
    }

    #[inline(always)]
    pub fn stop_allocating(&self) {
        self.machine.allocate_from(None);
    }

    /// Allocates from another arena that this core has to itself, for a while.
    pub fn allocating_from<T>(&self, arena: &Arena, act: impl FnOnce() -> T) -> T {
        let usual = self.machine.own_arena();
        self.allocate_from(arena);
        let result = act();
        self.machine.allocate_from(usual);
        result
    }

    /// Makes sure that the next few allocations succeed.
    pub fn need_room(&self) -> Result {
        Ok(require(self.machine.has_room(), Status::NeedHeap)?)
    }

    /// Leaves an arena with no blocks. Each can be given back once nothing in it is in use.
    pub fn retire(&self, arena: &mut Arena) {
        self.stop_allocating();
        if let Some(id) = arena.0.take() {
            self.machine.retire(id);
        }
    }

    /// Wipes such a block, and gives it back to the kernel.
    pub fn release_block(&self) -> Result<Block> {
        let (first, count) = self.machine.take_empty_block().ok_or(Status::Nothing)?;
        let first = Frame::holding(first);
        for frame in first.run(count) {
            self.release(self.wipe(HiddenFrame(frame)));
        }
        Ok(Block { first, count })
    }
}

/// Makes room for more items in a vector.
#[inline(always)]
pub fn reserve<T>(vector: &mut Vec<T>, more: usize) -> Result {
    if vector.capacity().wrapping_sub(vector.len()) >= more { Ok(()) } else { grow(vector, more) }
}

#[cold]
#[inline(never)]
fn grow<T>(vector: &mut Vec<T>, more: usize) -> Result {
    vector.try_reserve(more).map_err(|_| {
        let items = (vector.len() + more).max(2 * vector.capacity());
        Failure::new(Status::NeedHeap, (items * size_of::<T>()) as u64)
    })
}
