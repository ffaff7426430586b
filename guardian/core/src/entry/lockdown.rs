// SPDX-License-Identifier: BSD-3-Clause
//! Lockdown: the first core describes the machine, and each core then freezes its registers (I1).

use blindfold_abi::ADDRESS_BITS;
use blindfold_abi::status::Status;

use super::{Core, Guardian};
use crate::arch::Reg;
use crate::platform::{Cpu, Flush, Machine, Rank, Result, require};

/// Trap writes to the translation registers (TVM), set/way operations (TSW), `ACTLR_EL1` (TACR)
/// and implementation-defined registers (TIDCP).
const HCR_TRAPS: u64 = 1 << 26 | 1 << 22 | 1 << 21 | 1 << 20;
/// Trap reads of `CTR_EL0` (TID2).
const HCR_TRAP_CACHE_TYPE: u64 = 1 << 17;
/// The reserved ones, and the instruction cache. EL2 runs with its MMU off.
const SCTLR_EL2: u64 = 0x30c5_0830 | 1 << 12;

/// Some bits of a register, and what they must be.
struct Requirement {
    register: Reg,
    mask: u64,
    value: u64,
}

/// `T0SZ`, and `T1SZ` above it.
const TCR_SIZES: u64 = (64 - ADDRESS_BITS as u64) * 0x1_0001;

/// What the Guardian assumes of a core.
const REQUIRED: [Requirement; 4] = [
    // MMU and data cache on, little-endian.
    Requirement { register: Reg::SctlrEl1, mask: 0x0300_0005, value: 0x0000_0005 },
    // 4 KiB pages and write-back shared walks in both halves; 16-bit ASIDs in TTBR1; user pointers
    // may be tagged; no hardware access or dirty flag, and no 52-bit entries.
    Requirement {
        register: Reg::TcrEl1,
        mask: 0x0800_01b0_ffff_ffff,
        value: 0x0030_b540_3500 | TCR_SIZES,
    },
    // Attribute 0 is write-back memory.
    Requirement { register: Reg::MairEl1, mask: 0xff, value: 0xff },
    // It has 16-bit ASIDs.
    Requirement { register: Reg::IdAa64mmfr0El1, mask: 0xf0, value: 0x20 },
];

#[derive(Clone, Copy)]
pub enum Phase {
    Booting,
    /// Lockdown was refused, so everything is.
    Failed,
    Locked {
        cores_left: u64,
        has_trapped_return: bool,
    },
}

impl<M: Machine> Guardian<M> {
    #[cold]
    pub(super) fn lock_down(&self, core: &mut Core, description: u64) -> Result {
        let cpu = self.memory.cpu();
        require(!core.is_locked, Status::BadCall)?;
        let is_met = |needed: &Requirement| cpu.get(needed.register) & needed.mask == needed.value;
        require(REQUIRED.iter().all(is_met), Status::BadArgument)?;

        let mut phase = self.phase.lock(cpu, Rank::Lockdown);
        if let Phase::Booting = *phase {
            let request = self.memory.read_lockdown(description)?;
            *phase = Phase::Failed;
            self.memory.lock_down(&request)?;
            *phase = Phase::Locked {
                cores_left: request.cores,
                has_trapped_return: request.trapped_return != 0,
            };
        }
        let Phase::Locked { cores_left: cores_left @ 1.., has_trapped_return } = &mut *phase else {
            return Err(Status::BadCall.into());
        };
        *cores_left -= 1;
        let traps = HCR_TRAPS | if *has_trapped_return { HCR_TRAP_CACHE_TYPE } else { 0 };
        cpu.set(Reg::SctlrEl2, SCTLR_EL2);
        cpu.set(Reg::VbarEl2, self.memory.stub().address());
        cpu.set(Reg::HcrEl2, cpu.get(Reg::HcrEl2) | traps);
        core.is_locked = true;
        core.cloak = self.memory.cloak();
        self.switch_root(core, None, 0)?;
        self.memory.flush(Flush::All);
        Ok(())
    }

    pub(super) fn phase(&self) -> Phase {
        *self.phase.lock(self.memory.cpu(), Rank::Lockdown)
    }

    /// No secret comes into the machine until then.
    pub(super) fn is_all_locked(&self) -> bool {
        matches!(self.phase(), Phase::Locked { cores_left: 0, .. })
    }
}
