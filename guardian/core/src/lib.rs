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
mod attest; // extension
mod blur; // extension
mod calls;
mod confine; // extension
mod control;
mod cores;
mod linux;
mod machine;
mod memory;
mod process;
mod syscalls;
mod thread;
mod traps;

/// The words that every module uses.
mod prelude {
    pub use crate::memory::{entry::*, record::*, tables::*, *};
    pub use crate::process::{Note, Process, image::*, layout::*, regions::*};
    pub use crate::thread::{grants::*, lifecycle::Ticket, signals::*, *};
    pub use crate::{Guardian, Outcome, address::*, arm::*, cores::*, error::*, linux::*};
    pub use crate::{machine::*, syscalls::*};
    pub use alloc::{boxed::Box, collections::BTreeMap, rc::Rc, vec::Vec};
    pub use blindfold_abi::{PAGE_SIZE, Page, call::*, policy::*, process::*, status::*};
    pub use core::{cell::RefCell, ops::Range};
    pub use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};
}

pub use address::{Frame, Phys};
pub use attest::store::{Flash, Slot}; // extension
pub use machine::{Flush, MAX_CORES, Machine, ROOM, Reg, Registers};

use prelude::*;

/// Who finishes with an exception.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Load the registers, and return to where `ELR_EL3` and `SPSR_EL3` say.
    Return,
    /// The same, but load [`Guardian::scrubbed`]: the kernel is entered for a sensitive thread.
    Scrubbed,
    /// Nothing has changed, and the rest of the firmware may handle it.
    Firmware,
}

/// All of the Guardian's state.
pub struct Guardian<M> {
    memory: Memory<M>,
    has_entropy: bool,
    phase: Phase,
    cores: [Core; MAX_CORES],
    images: Images,
    processes: BTreeMap<Frame, Rc<RefCell<Process>>>,
    threads: Threads,
    /// The thread that each core last acted for, which saves a search. Each is in `threads`.
    recent: [Option<Member>; MAX_CORES],
    /// The owner's list, if there is one.
    signers: &'static [ListedSigner], // extension
}

impl<M: Machine> Guardian<M> {
    /// Allocates each core's registers. Without a seed, it refuses sensitive processes.
    pub fn new(machine: M, device_secret: &[u8; 32], seed: Option<[u8; 32]>) -> Self {
        Self {
            memory: Memory::new(machine, device_secret, seed.unwrap_or_default()),
            has_entropy: seed.is_some(),
            phase: Phase::Booting,
            cores: Default::default(),
            images: Images::new(device_secret),
            processes: BTreeMap::new(),
            threads: BTreeMap::new(),
            recent: Default::default(),
            signers: &[], // extension
        }
    }

    /// The machine that it runs on.
    pub fn machine(&mut self) -> &mut M {
        &mut self.memory.machine
    }

    /// Where a core saves its registers before it enters, and loads them from afterwards. This
    /// moves only while that core is in the Guardian, and nothing else touches it.
    pub fn registers(&mut self, core: usize) -> &mut Registers {
        &mut self.cores[core].registers
    }

    /// Zeros, but for a system call's number and arguments. Only this core's entries change them.
    pub fn scrubbed(&self, core: usize) -> &Registers {
        &self.cores[core].scrubbed
    }

    /// Handles a synchronous exception from the non-secure world.
    #[inline(always)]
    pub fn enter(&mut self, core: usize) -> Outcome {
        self.memory.counters[Counter::Entries as usize] += 1;
        let (machine, thread) = (&self.memory.machine, self.cores[core].thread);
        let is_smc = Syndrome(machine.get(Reg::EsrEl3)).class() == EC_SMC;
        if let Some(thread) = thread {
            // While a sensitive thread runs, only the Guardian's own vectors can execute an `smc`.
            assert!(is_smc, "a sensitive thread trapped to EL3");
            self.with_task(core, thread, |task| Ok(task.interrupt())).expect("the thread exists")
        } else if !is_smc {
            Outcome::Firmware
        } else if level(machine.get(Reg::SpsrEl3)) == 2 {
            self.vmc_trap(core)
        } else {
            self.call(core)
        }
    }
}
