// SPDX-License-Identifier: BSD-3-Clause
//! The Guardian's policy, for any [`Machine`].
//!
//! Every entry comes through [`Guardian::enter`], one core at a time. The modules depend one way:
//! `calls` and `control` on `syscalls`, that on `thread`, that on `process`, and that on `memory`.
//! `docs/architecture.md` states the invariants I1 to I8 that the comments name.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

#[macro_use]
mod error;

mod address;
mod arm;
mod calls;
mod control;
mod cores;
mod machine;
mod memory;
mod process;
mod syscalls;
mod thread;
mod traps;

pub use address::{Frame, Phys};
pub use machine::{Flush, MAX_CORES, Machine, ROOM, Reg, Registers};

use alloc::{boxed::Box, collections::BTreeMap};
use arm::{EC_SMC, Syndrome};
use blindfold_crypto::{DeviceKey, Random};
use memory::{Memory, lockdown};
use process::{Process, image::Images};
use thread::{Handle, Thread};

/// Who finishes with an exception.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Load the registers, and return to where `ELR_EL3` and `SPSR_EL3` say.
    Return,
    /// Nothing has changed, and the rest of the firmware may handle it.
    Firmware,
}

/// All of the Guardian's state.
pub struct Guardian<M> {
    memory: Memory<M>,
    has_entropy: bool,
    phase: cores::Phase,
    cores: [cores::Core; MAX_CORES],
    images: Images,
    processes: BTreeMap<Frame, Box<Process>>,
    threads: BTreeMap<Handle, Box<Thread>>,
}

impl<M: Machine> Guardian<M> {
    /// Allocates nothing. Without a seed, it refuses sensitive processes.
    pub fn new(machine: M, device_secret: &[u8; 32], seed: Option<[u8; 32]>) -> Self {
        Self {
            memory: Memory::new(machine, Random::new(seed.unwrap_or_default())),
            has_entropy: seed.is_some(),
            phase: cores::Phase::Booting,
            cores: Default::default(),
            images: Images::new(DeviceKey::new(device_secret)),
            processes: BTreeMap::new(),
            threads: BTreeMap::new(),
        }
    }

    /// The machine that it runs on.
    pub fn machine(&mut self) -> &mut M {
        &mut self.memory.machine
    }

    /// Handles a synchronous exception from the non-secure world.
    pub fn enter(&mut self, core: usize, registers: &mut Registers) -> Outcome {
        assert!(!matches!(self.phase, cores::Phase::Wiped), "entered during a reset");
        let syndrome = Syndrome(self.memory.machine.get(Reg::EsrEl3));
        let from_el2 = syndrome.immediate() == lockdown::FROM_EL2.into()
            && arm::level(self.memory.machine.get(Reg::SpsrEl3)) == 2;
        if syndrome.class() == EC_SMC && from_el2 {
            self.vmc_trap(core, registers);
        } else if let Some(thread) = self.cores[core].thread {
            // While a sensitive thread runs, only the secure vector can execute an `smc`.
            assert!(syndrome.class() == EC_SMC, "a sensitive thread trapped to EL3");
            self.interrupt(core, thread, registers);
        } else if syndrome.class() == EC_SMC {
            return self.call(core, registers);
        } else {
            return Outcome::Firmware;
        }
        Outcome::Return
    }
}
