// SPDX-License-Identifier: BSD-3-Clause
//! Lists of small requests, which share one entry. Each is checked as it would be alone.
//!
//! A call stops at the first that fails, and says how many came before it. The kernel then makes
//! that one alone, to learn why.

use blindfold_abi::call::{MAX_BATCH, PageStore};
use blindfold_abi::status::Status;
use zerocopy::{FromBytes, FromZeros, IntoBytes};

use super::Guardian;
use crate::frames::{Frame, Owner};
use crate::platform::{Machine, Result, count_done, require};
use crate::tables::Store;

/// Where the kernel has a list.
#[derive(Clone, Copy)]
pub struct List {
    pub buffer: u64,
    pub count: u64,
}

type Room<T> = [T; MAX_BATCH as usize];

impl<M: Machine> Guardian<M> {
    /// Copies a list, so that it cannot change after a check.
    fn read_list<'a, T>(&self, list: List, room: &'a mut Room<T>) -> Result<&'a [T]>
    where
        T: FromBytes + IntoBytes,
    {
        require((1..=MAX_BATCH).contains(&list.count), Status::BadArgument)?;
        let items = &mut room[..list.count as usize];
        self.memory.read_kernel(list.buffer, items.as_mut_bytes())?;
        Ok(items)
    }

    /// Stores pages' entries in the tree that the first of them lies in.
    #[inline(never)]
    pub(super) fn set_entries(&self, list: List) -> Result<u64> {
        let (memory, mut room) = (&self.memory, Room::new_zeroed());
        let stores: &[PageStore] = self.read_list(list, &mut room)?;
        match Store::from(stores[0]).owner(memory)? {
            Owner::Kernel => Ok(0),
            Owner::Ordinary(root) => Ok(self.trees.hold(memory, root).store_pages(stores)),
            Owner::Sensitive(root) => {
                self.with_tables(root, |space| Ok(space.store_pages(memory, stores)))
            }
        }
    }

    /// Wipes clear frames, and gives them back.
    #[inline(never)]
    pub(super) fn free_frames(&self, list: List) -> Result<u64> {
        let mut room = Room::new_zeroed();
        let frames = self.read_list(list, &mut room)?;
        Ok(count_done(frames, |address| self.memory.free_clear(Frame::at(address)?)))
    }
}
