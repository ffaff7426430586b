// SPDX-License-Identifier: BSD-3-Clause
//! What a sensitive process may learn of the processor.

use super::Reg;
use super::registers::{CTR, RegisterName};

const MIDR: RegisterName = [3, 0, 0, 0, 0];
const MPIDR: RegisterName = [3, 0, 0, 0, 5];
const REVIDR: RegisterName = [3, 0, 0, 0, 6];
const ID_AA64PFR0: RegisterName = [3, 0, 0, 4, 0];
const ID_AA64ISAR0: RegisterName = [3, 0, 0, 6, 0];

const FLOATING_POINT_AND_SIMD: u64 = 0xff << 16;
const AARCH64_ONLY: u64 = 0x11;
const CRYPTO_AND_CRC: u64 = 0xf_1ff0;
/// `MPIDR_EL1` as Linux shows it, whichever core asks.
const ANY_CORE: u64 = 1 << 31;

/// What a sensitive process reads from an identification register. Linux would emulate the read,
/// but it can see neither the instruction nor the result. Only ARMv8.0's features are shown.
pub fn identification(name: RegisterName, read: impl Fn(Reg) -> u64) -> Option<u64> {
    match name {
        CTR => Some(read(Reg::CtrEl0)),
        MIDR => Some(read(Reg::MidrEl1)),
        MPIDR => Some(ANY_CORE),
        ID_AA64PFR0 => Some(read(Reg::IdAa64pfr0El1) & FLOATING_POINT_AND_SIMD | AARCH64_ONLY),
        ID_AA64ISAR0 => Some(read(Reg::IdAa64isar0El1) & CRYPTO_AND_CRC),
        REVIDR | [3, 0, 0, 2..=7, _] => Some(0),
        _ => None,
    }
}
