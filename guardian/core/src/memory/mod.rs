// SPDX-License-Identifier: BSD-3-Clause
//! Physical memory and page tables: who may reach which frame (I2 and I4).

pub mod entry;
pub mod frames;
mod kernel;
pub mod lockdown;
pub mod record;
mod seal;
pub mod tables;

use crate::address::{Frame, Phys};
use crate::error::{Error, Result};
use crate::machine::{Flush, Machine};
use alloc::vec::Vec;
use blindfold_abi::{call::Counter, status::Status};
use blindfold_crypto::{Random, Sealer};
use core::ops::{Index, IndexMut, Range};

/// The machine, and all that the Guardian knows of its memory.
pub struct Memory<M> {
    pub machine: M,
    pub counters: Counters,
    pub random: Random,
    pub sealer: Sealer,
    /// The frames that have records. Empty until lockdown.
    ram: Range<u64>,
    records: Phys,
    linear_offset: u64,
    kernel_root: Frame,
    /// Counts the flushes of every translation.
    epoch: u64,
    /// Donated frames, each holding the number of the next.
    spare: Frame,
    next_id: u64,
}

#[derive(Default)]
pub struct Counters([u64; Counter::ALL.len()]);

impl Index<Counter> for Counters {
    type Output = u64;
    fn index(&self, counter: Counter) -> &u64 {
        &self.0[counter as usize]
    }
}

impl IndexMut<Counter> for Counters {
    fn index_mut(&mut self, counter: Counter) -> &mut u64 {
        &mut self.0[counter as usize]
    }
}

/// The id of a page of zeros.
pub const ZEROS: u64 = 1;

impl<M: Machine> Memory<M> {
    pub fn new(machine: M, mut random: Random) -> Self {
        Self {
            machine,
            counters: Counters::default(),
            sealer: Sealer::new(&mut random),
            random,
            ram: 0..0,
            records: Phys(0),
            linear_offset: 0,
            kernel_root: Frame(0),
            epoch: 1,
            spare: Frame(0),
            next_id: ZEROS + 1,
        }
    }

    /// The first of `count` consecutive numbers that have never been used.
    pub fn fresh_ids(&mut self, count: u64) -> u64 {
        self.next_id += count;
        self.next_id - count
    }

    pub fn flush_all(&mut self) {
        self.machine.flush(Flush::All);
        self.epoch += 1;
    }

    /// Comes before each step that allocates, so that no allocation fails half way.
    pub fn need_room(&mut self) -> Result {
        require!(self.machine.has_room(), Status::NeedHeap);
        Ok(())
    }
}

/// Makes room in a vector whose length the kernel or a program chose.
pub fn reserve<T>(vector: &mut Vec<T>, more: usize) -> Result {
    let bytes = 2 * (vector.len() + more) * size_of::<T>();
    vector.try_reserve(more).map_err(|_| Error::at(Status::NeedHeap, bytes as u64))
}
