// SPDX-License-Identifier: BSD-3-Clause
//! System registers that a lower level may not touch by itself.

use crate::Guardian;
use crate::arm::{self, EC_SYSTEM_REGISTER, INSTRUCTION, Syndrome, SystemAccess};
use crate::machine::{Machine, Reg, Registers};
use blindfold_abi::call::{Counter, Resume, TRAMPOLINE};

const CCSIDR: [u64; 5] = [3, 1, 0, 0, 0];
const CLIDR: [u64; 5] = [3, 1, 0, 0, 1];
const CSSELR: [u64; 5] = [3, 2, 0, 0, 0];
const CTR: [u64; 5] = [3, 3, 0, 0, 1];

impl<M: Machine> Guardian<M> {
    /// `g_vmc_trap`. A write has no effect, so translation stays as it was at lockdown (I1).
    pub(crate) fn vmc_trap(&mut self, core: usize, registers: &mut Registers) {
        let machine = &mut self.memory.machine;
        let syndrome = Syndrome(machine.get(Reg::EsrEl2));

        let (pc, pstate) = (machine.get(Reg::ElrEl2), machine.get(Reg::SpsrEl2));
        machine.set(Reg::ElrEl3, pc.wrapping_add(INSTRUCTION));
        machine.set(Reg::SpsrEl3, pstate);

        if syndrome.class() != EC_SYSTEM_REGISTER {
            // A coprocessor access from AArch32, which no sensitive thread runs.
            self.memory.counters[Counter::Refusals] += 1;
            return;
        }

        let access = SystemAccess::trapped(syndrome);
        let cloaked = self.cores[core].thread.is_none() && self.cores[core].root.is_none();
        if cloaked && arm::level(pstate) == 0 {
            let how = match pc.cmp(&TRAMPOLINE) {
                core::cmp::Ordering::Less => Resume::Restart,
                core::cmp::Ordering::Equal => Resume::Return,
                core::cmp::Ordering::Greater => Resume::Continue,
            };
            if self.resume(core, registers.x[9], how, registers.x[0], registers).is_err() {
                self.memory.counters[Counter::Refusals] += 1;
            }
        } else if access.is_read {
            let register = match access.name {
                CCSIDR => Some(Reg::CcsidrEl1),
                CLIDR => Some(Reg::ClidrEl1),
                CSSELR => Some(Reg::CsselrEl1),
                CTR => Some(Reg::CtrEl0),
                _ => None,
            };
            access.answer(&mut registers.x, register.map_or(0, |it| machine.get(it)));
        } else if access.name == CSSELR {
            machine.set(Reg::CsselrEl1, *registers.x.get(access.general_register).unwrap_or(&0));
        } else {
            self.memory.counters[Counter::Refusals] += 1;
        }
    }
}

/// What a sensitive process reads from an identification register. Linux would emulate these, but
/// it can see neither the instruction nor the register. Only ARMv8.0's features are shown.
pub fn identification(machine: &impl Machine, access: &SystemAccess) -> Option<u64> {
    const FLOATING_POINT_AND_SIMD: u64 = 0xff << 16;
    const AARCH64_ONLY: u64 = 0x11;
    const CRYPTO_AND_CRC: u64 = 0xf_1ff0;
    Some(match access.name {
        _ if !access.is_read => return None,
        CTR => machine.get(Reg::CtrEl0),
        [3, 0, 0, 0, 0] => machine.get(Reg::MidrEl1),
        [3, 0, 0, 0, 5] => 1 << 31, // MPIDR_EL1, as Linux shows it
        [3, 0, 0, 4, 0] => machine.get(Reg::IdAa64pfr0El1) & FLOATING_POINT_AND_SIMD | AARCH64_ONLY,
        [3, 0, 0, 6, 0] => machine.get(Reg::IdAa64isar0El1) & CRYPTO_AND_CRC,
        [3, 0, 0, 0, 6] | [3, 0, 0, 2..=7, _] => 0,
        _ => return None,
    })
}
