// SPDX-License-Identifier: BSD-3-Clause
//! Physical memory and page tables: who may reach which frame (I2 and I4).

pub mod entry;
mod frames;
mod kernel;
mod lockdown;
pub mod record;
mod seal;
pub mod tables;

use crate::prelude::*;
use blindfold_crypto::{Random, Sealer};

/// The id of a page of zeros.
pub const ZEROS: u64 = 1;

/// The machine, and all that the Guardian knows of its memory.
pub struct Memory<M> {
    pub machine: M,
    pub counters: [u64; Counter::ALL.len()],
    pub random: Random,
    pub device: Box<crate::attest::Device>, // extension
    sealer: Sealer,
    /// The frames that have records, of which there are none until lockdown, and where those lie.
    first_frame: Frame,
    frames: u64,
    records: Phys,
    linear_offset: u64,
    kernel_root: Frame,
    /// The root that maps the trampoline and nothing else.
    pub cloak: Frame,
    /// Counts the flushes of every translation.
    epoch: u64,
    /// Donated frames, each holding the number of the next.
    spare: Frame,
    next_id: u64,
    /// Room for a copy of a table, to look through.
    runs: Box<[[u64; 16]; 32]>,
}

impl<M: Machine> Memory<M> {
    pub fn new(machine: M, device_secret: &[u8; 32], seed: [u8; 32]) -> Self {
        let mut random = Random::new(seed);
        Self {
            device: crate::attest::Device::new(device_secret, &machine), // extension
            machine,
            counters: Default::default(),
            sealer: Sealer::new(&mut random),
            random,
            first_frame: Frame(0),
            frames: 0,
            records: Phys(0),
            linear_offset: 0,
            kernel_root: Frame(0),
            cloak: Frame(0),
            epoch: 1,
            spare: Frame(0),
            next_id: ZEROS + 1,
            runs: Box::default(),
        }
    }

    /// The first of `count` consecutive numbers that have never been used.
    pub fn fresh_ids(&mut self, count: u64) -> u64 {
        self.next_id += count;
        self.next_id - count
    }

    pub fn flush(&mut self, what: Flush) {
        self.machine.flush(what);
        self.counters[Counter::Flushes as usize] += 1;
        self.epoch += u64::from(what == Flush::All);
    }

    /// Comes before each step that allocates, so that no allocation fails half way.
    pub fn need_room(&mut self) -> Result {
        self.machine.has_room().then_some(()).ok_or(Status::NeedHeap.into())
    }
}

/// Makes room in a vector whose length the kernel or a program chose.
pub fn reserve<T>(vector: &mut Vec<T>, more: usize) -> Result {
    let bytes = 2 * (vector.len() + more) * size_of::<T>();
    vector.try_reserve(more).map_err(|_| Error::at(Status::NeedHeap, bytes as u64))
}
