// SPDX-License-Identifier: BSD-3-Clause
//! Each core's translation registers and vectors (I1 and I3).

use crate::prelude::*;

/// Sensitive processes share this many rows of as many ASIDs.
const ASIDS: u64 = ((1 << 16) - FIRST_SENSITIVE_ASID).isqrt();

/// Trap writes to the translation registers (TVM), set/way operations (TSW), `ACTLR_EL1` (TACR)
/// and implementation-defined registers (TIDCP).
const HCR_TRAPS: u64 = 1 << 26 | 1 << 22 | 1 << 21 | 1 << 20;
/// Trap reads of `CTR_EL0` (TID2).
const HCR_TRAP_CACHE_TYPE: u64 = 1 << 17;
/// The reserved ones, and the instruction cache. EL2 runs with its MMU off.
const SCTLR_EL2: u64 = 0x30c5_0830 | 1 << 12;
const PMCR_ENABLE: u64 = 1;
/// Keeps EL0 from the debug channel. Linux always sets it.
const MDSCR_TDCC: u64 = 1 << 12;

/// What the Guardian assumes of a core, each as a mask and a value.
const REQUIRED: [(Reg, u64, u64); 4] = [
    // MMU and data cache on, little-endian.
    (Reg::SctlrEl1, 0x0300_0005, 0x0000_0005),
    // 39 bits, 4 KiB pages and write-back shared walks in both halves; 16-bit ASIDs in TTBR1;
    // user pointers may be tagged; no hardware access or dirty flag, and no 52-bit entries.
    (Reg::TcrEl1, 0x0800_01b0_ffff_ffff, 0x0030_b559_3519),
    // Attribute 0 is write-back memory.
    (Reg::MairEl1, 0xff, 0xff),
    // It has 16-bit ASIDs.
    (Reg::IdAa64mmfr0El1, 0xf0, 0x20),
];

pub enum Phase {
    Booting,
    /// Lockdown was refused, so everything is.
    Failed,
    /// The kernel's request, which counts the cores that have yet to call.
    Locked(Lockdown),
}

#[derive(Default)]
#[repr(align(128))]
pub struct Core {
    /// Those of whatever it runs. They change places with a thread's, which saves copying them.
    pub registers: Box<Registers>,
    /// What the kernel gets in place of a sensitive thread's. Nothing is ever saved here.
    pub scrubbed: Box<Registers>,
    pub locked: bool,
    /// The sensitive thread that it is running.
    pub thread: Option<Handle>,
    /// The ordinary root that it has loaded. With neither, it has the cloak table.
    pub root: Option<Frame>,
    /// A thread to remove when the Guardian has finished acting for another, or for that one.
    pub forget: Option<Handle>,
    /// How long it has spent waiting for the Guardian, by the system counter.
    pub waited: u64, // extension
    /// The kernel's `TTBR1_EL1` and `VBAR_EL1`, while a sensitive thread runs.
    kernel: [u64; 2],
    /// Its `MDSCR_EL1` and `PMCR_EL0`, if those had to be switched off.
    watching: Option<[u64; 2]>,
    /// Whose translations this core may hold under each sensitive ASID.
    tags: Box<[[u64; ASIDS as usize]; ASIDS as usize]>,
}

/// Puts the ASID in `TTBR1_EL1`, and then the root in `TTBR0_EL1`, which has the cloak table.
fn load(machine: &mut impl Machine, ttbr1: u64, asid: u64, root: Frame) {
    machine.set(Reg::Ttbr1El1, (ttbr1 % (1 << ASID_SHIFT)) | asid << ASID_SHIFT);
    machine.set(Reg::Ttbr0El1, root.start().0);
}

impl Core {
    /// Gives the core to a sensitive thread, with debugging and counters off.
    #[inline(always)]
    pub fn enter(&mut self, memory: &mut Memory<impl Machine>, thread: Handle, space: &mut Space) {
        let slot = space.root.0 % (ASIDS * ASIDS);
        let tag = &mut self.tags.as_flattened_mut()[slot as usize];
        if core::mem::replace(tag, space.tag) != space.tag {
            memory.flush(Flush::LocalAsid(FIRST_SENSITIVE_ASID + slot));
        }
        let machine = &mut memory.machine;
        let ttbr1 = machine.get(Reg::Ttbr1El1);
        self.kernel = [ttbr1, machine.get(Reg::VbarEl1)];
        let [debug, counters] = [machine.get(Reg::MdscrEl1), machine.get(Reg::PmcrEl0)];
        if debug & !MDSCR_TDCC != 0 || counters & PMCR_ENABLE != 0 {
            self.watching = Some([debug, counters]);
            machine.set(Reg::MdscrEl1, 0);
            machine.set(Reg::PmcrEl0, counters & !PMCR_ENABLE);
        }
        if self.root.is_some() {
            self.root = None;
            machine.set(Reg::Ttbr0El1, memory.cloak.start().0);
        }
        load(machine, ttbr1, FIRST_SENSITIVE_ASID + slot, space.root);
        machine.set(Reg::VbarEl1, SECURE_VECTOR);
        self.thread = Some(thread);
        space.running += 1;
    }

    /// Gives the core back to the kernel, on the cloak table.
    #[inline(always)]
    pub fn leave(&mut self, memory: &mut Memory<impl Machine>, space: &mut Space) {
        let ([ttbr1, vector], machine) = (self.kernel, &mut memory.machine);
        machine.set(Reg::Ttbr0El1, memory.cloak.start().0);
        machine.set(Reg::Ttbr1El1, ttbr1);
        machine.set(Reg::VbarEl1, vector);
        if let Some([debug, counters]) = self.watching {
            self.watching = None;
            machine.set(Reg::MdscrEl1, debug);
            machine.set(Reg::PmcrEl0, counters);
        }
        self.thread = None;
        space.running -= 1;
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
            let mut layout = Lockdown::new_zeroed();
            let in_one_frame = rest_of_page(request) >= size_of::<Lockdown>() as u64;
            require!(machine.is_ram(Phys(request).frame()) && in_one_frame, Status::BadArgument);
            machine.read_bytes(Phys(request), layout.as_mut_bytes());
            self.phase = Phase::Failed;
            self.memory.lock_down(&layout)?;
            self.phase = Phase::Locked(layout);
        }
        let Phase::Locked(layout @ Lockdown { cores: 1.., .. }) = &mut self.phase else {
            return Err(Status::BadCall.into());
        };
        layout.cores -= 1;
        let traps = HCR_TRAPS | if layout.trapped_return != 0 { HCR_TRAP_CACHE_TYPE } else { 0 };
        let machine = &mut self.memory.machine;
        machine.set(Reg::SctlrEl2, SCTLR_EL2);
        machine.set(Reg::VbarEl2, layout.memory);
        machine.set(Reg::HcrEl2, machine.get(Reg::HcrEl2) | traps);
        self.cores[core].locked = true;
        self.switch_mm(core, 0, 0)?;
        self.memory.flush(Flush::All);
        Ok(())
    }

    /// Loads an ordinary root, or for 0 the cloak table.
    #[inline(always)]
    pub(crate) fn switch_mm(&mut self, core: usize, root: u64, asid: u64) -> Result {
        require!(asid < FIRST_SENSITIVE_ASID, Status::BadAsid);
        let (cloak, root) = (self.memory.cloak, Frame::optional(root)?);
        if let Some(new) = root.filter(|&root| self.memory.record(root).usage != ORDINARY_ROOT) {
            self.memory.adopt(new, Table::root(Owner::ORDINARY))?;
        }
        let machine = &mut self.memory.machine;
        machine.set(Reg::Ttbr0El1, cloak.start().0);
        load(machine, machine.get(Reg::Ttbr1El1), asid, root.unwrap_or(cloak));
        self.cores[core].root = root;
        Ok(())
    }

    pub(crate) fn free_ordinary_root(&mut self, root: Frame) -> Result {
        require!(self.cores.iter().all(|core| core.root != Some(root)), Status::Busy);
        self.memory.flush(Flush::All);
        self.memory.disown(root, Table::root(Owner::ORDINARY), None);
        Ok(())
    }
}
