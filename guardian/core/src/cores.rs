// SPDX-License-Identifier: BSD-3-Clause
//! Each core's translation registers and vectors (I1 and I3).

use crate::Guardian;
use crate::address::{Frame, Phys, rest_of_page};
use crate::arm::ASID_SHIFT;
use crate::error::Result;
use crate::machine::{Flush, Machine, Reg};
use crate::memory::lockdown::Fixed;
use crate::memory::record::{Owner, Table, Use};
use crate::process::Process;
use crate::thread::Handle;
use blindfold_abi::call::{FIRST_SENSITIVE_ASID, Lockdown, SECURE_VECTOR};
use blindfold_abi::status::Status;
use zerocopy::{FromZeros, IntoBytes};

pub const SENSITIVE_ASIDS: usize = (1 << 16) - FIRST_SENSITIVE_ASID as usize;

/// Trap writes to the translation registers (TVM), set/way operations (TSW), `ACTLR_EL1` (TACR)
/// and implementation-defined registers (TIDCP).
const HCR_TRAPS: u64 = 1 << 26 | 1 << 22 | 1 << 21 | 1 << 20;
/// Trap reads of `CTR_EL0` (TID2).
const HCR_TRAP_CACHE_TYPE: u64 = 1 << 17;
/// The reserved ones, and the instruction cache. EL2 runs with its MMU off.
const SCTLR_EL2: u64 = 0x30c5_0830 | 1 << 12;

/// The settings that the Guardian's walks assume, each as a mask and a value.
const REQUIRED: [(Reg, u64, u64); 3] = [
    // MMU and data cache on, little-endian.
    (Reg::SctlrEl1, 0x0300_0005, 0x0000_0005),
    // 39 bits, 4 KiB pages and write-back shared walks in both halves; 16-bit ASIDs in TTBR1;
    // the hardware sets no access or dirty flag.
    (Reg::TcrEl1, 0x0190_ffff_ffff, 0x0010_b559_3519),
    // Attribute 0 is write-back memory.
    (Reg::MairEl1, 0xff, 0xff),
];

const PMCR_ENABLE: u64 = 1;

pub enum Phase {
    Booting,
    /// Lockdown was refused, so everything is.
    Failed,
    Locked {
        fixed: Fixed,
        cores_to_come: u64,
        traps: u64,
    },
    /// The machine is about to reset, and the heap is gone.
    Wiped,
}

pub struct Core {
    pub locked: bool,
    /// The sensitive thread that it is running.
    pub thread: Option<Handle>,
    /// The ordinary root that it has loaded. With neither, it has the cloak table.
    pub root: Option<Frame>,
    /// What the kernel had, while a sensitive thread runs.
    kernel: [u64; 4],
    /// Whose translations this core may hold under each sensitive ASID.
    tags: [u64; SENSITIVE_ASIDS],
}

impl Default for Core {
    fn default() -> Self {
        Self { locked: false, thread: None, root: None, kernel: [0; 4], tags: [0; SENSITIVE_ASIDS] }
    }
}

fn set_asid(machine: &mut impl Machine, asid: u64) {
    let base = machine.get(Reg::Ttbr1El1) % (1 << ASID_SHIFT);
    machine.set(Reg::Ttbr1El1, base | asid << ASID_SHIFT);
}

impl Core {
    /// Gives the core to a sensitive thread, with debugging and counters off.
    pub fn enter(
        &mut self,
        machine: &mut impl Machine,
        cloak: Frame,
        thread: Handle,
        process: &mut Process,
    ) {
        self.kernel =
            [Reg::Ttbr1El1, Reg::VbarEl1, Reg::MdscrEl1, Reg::PmcrEl0].map(|it| machine.get(it));
        let [_, _, debug, counters] = self.kernel;
        if debug != 0 {
            machine.set(Reg::MdscrEl1, 0);
        }
        if counters & PMCR_ENABLE != 0 {
            machine.set(Reg::PmcrEl0, counters & !PMCR_ENABLE);
        }
        if self.root.take().is_some() {
            machine.set(Reg::Ttbr0El1, cloak.start().0);
        }
        let tag = &mut self.tags[(process.asid - FIRST_SENSITIVE_ASID) as usize];
        if core::mem::replace(tag, process.tlb.tag) != process.tlb.tag {
            machine.flush(Flush::LocalAsid(process.asid));
        }
        set_asid(machine, process.asid);
        machine.set(Reg::Ttbr0El1, process.root.start().0);
        machine.set(Reg::VbarEl1, SECURE_VECTOR);
        self.thread = Some(thread);
        process.tlb.running += 1;
    }

    /// Gives the core back to the kernel, on the cloak table.
    pub fn leave(&mut self, machine: &mut impl Machine, cloak: Frame, process: &mut Process) {
        let [ttbr1, vector, debug, counters] = self.kernel;
        machine.set(Reg::Ttbr0El1, cloak.start().0);
        machine.set(Reg::Ttbr1El1, ttbr1);
        machine.set(Reg::VbarEl1, vector);
        if debug != 0 {
            machine.set(Reg::MdscrEl1, debug);
        }
        if counters & PMCR_ENABLE != 0 {
            machine.set(Reg::PmcrEl0, counters);
        }
        self.thread = None;
        process.tlb.running -= 1;
    }
}

impl Phase {
    pub fn cloak(&self) -> Frame {
        let Self::Locked { fixed, .. } = self else {
            unreachable!("only a locked core has a cloak")
        };
        fixed.cloak
    }

    pub fn is_complete(&self) -> bool {
        matches!(self, Self::Locked { cores_to_come: 0, .. })
    }
}

impl<M: Machine> Guardian<M> {
    /// The first core describes the machine. Each core then freezes its own registers.
    pub(crate) fn lock_down(&mut self, core: usize, request: u64) -> Result {
        let machine = &self.memory.machine;
        require!(!self.cores[core].locked, Status::BadCall);
        let expected = REQUIRED.iter().all(|&(it, mask, value)| machine.get(it) & mask == value);
        require!(expected, Status::BadArgument);
        if matches!(self.phase, Phase::Booting) {
            let (mut layout, at) = (Lockdown::new_zeroed(), Phys(request));
            let in_one_frame = rest_of_page(request) >= size_of::<Lockdown>() as u64;
            require!(machine.is_ram(at.frame()) && in_one_frame, Status::BadArgument);
            machine.read_bytes(at, layout.as_mut_bytes());
            self.phase = Phase::Failed;
            let fixed = self.memory.lock_down(&layout)?;
            let traps =
                HCR_TRAPS | if layout.trapped_return != 0 { HCR_TRAP_CACHE_TYPE } else { 0 };
            self.phase = Phase::Locked { fixed, cores_to_come: layout.cores, traps };
        }
        let Phase::Locked { fixed, cores_to_come: to_come @ 1.., traps } = &mut self.phase else {
            return Err(Status::BadCall.into());
        };
        *to_come -= 1;
        let machine = &mut self.memory.machine;
        machine.set(Reg::SctlrEl2, SCTLR_EL2);
        machine.set(Reg::VbarEl2, fixed.el2_stub.start().0);
        machine.set(Reg::HcrEl2, machine.get(Reg::HcrEl2) | *traps);
        self.cores[core].locked = true;
        self.switch_mm(core, None, 0)?;
        self.memory.flush_all();
        Ok(())
    }

    /// Loads an ordinary root, or the cloak table.
    pub(crate) fn switch_mm(&mut self, core: usize, root: Option<Frame>, asid: u64) -> Result {
        require!(asid < FIRST_SENSITIVE_ASID, Status::BadAsid);
        let ordinary = Table::root(Owner::Ordinary);
        if let Some(root) = root
            && self.memory.record(root).usage != Use::Table(ordinary)
        {
            self.memory.adopt(root, ordinary)?;
        }
        let machine = &mut self.memory.machine;
        let cloak = self.phase.cloak();
        machine.set(Reg::Ttbr0El1, cloak.start().0);
        set_asid(machine, asid);
        machine.set(Reg::Ttbr0El1, root.unwrap_or(cloak).start().0);
        self.cores[core].root = root;
        Ok(())
    }

    pub(crate) fn free_ordinary_root(&mut self, root: Frame) -> Result {
        require!(self.cores.iter().all(|core| core.root != Some(root)), Status::Busy);
        self.memory.flush_all();
        self.memory.disown(root, Table::root(Owner::Ordinary));
        Ok(())
    }
}
