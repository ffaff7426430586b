// SPDX-License-Identifier: BSD-3-Clause
//! Exception syndromes, process state and instructions, as ARMv8.0-A defines them.

pub const INSTRUCTION: u64 = 4;

/// `mrs xzr, ctr_el0`
pub const READ_CTR: u32 = 0xd53b_003f;
/// `smc #1`, for the EL2 stub.
pub const STUB_CALL: u32 = 0xd400_0023;
/// `smc #2`, for the secure vector. TF-A answers some `smc #0` by itself, going by `x0`.
pub const VECTOR_CALL: u32 = 0xd400_0043;

pub const EC_UNKNOWN: u64 = 0x00;
pub const EC_WAIT: u64 = 0x01;
pub const EC_SVC: u64 = 0x15;
pub const EC_SMC: u64 = 0x17;
pub const EC_SYSTEM_REGISTER: u64 = 0x18;
pub const EC_INSTRUCTION_ABORT: u64 = 0x20;
pub const EC_PC_ALIGNMENT: u64 = 0x22;
pub const EC_DATA_ABORT: u64 = 0x24;
pub const EC_SP_ALIGNMENT: u64 = 0x26;
pub const EC_FLOATING_POINT: u64 = 0x2c;
pub const EC_BRK: u64 = 0x3c;

pub const ISS_WRITE: u64 = 1 << 6;
pub const ISS_CACHE_MAINTENANCE: u64 = 1 << 8;
pub const FSC_TRANSLATION: u64 = 0x07;
pub const FSC_ALIGNMENT: u64 = 0x21;

/// Vectors for an exception from a lower level in AArch64. The interrupts lie between these.
pub const VECTOR_SYNCHRONOUS: u64 = 0x400;
pub const VECTOR_IRQ: u64 = 0x480; // extension
pub const VECTOR_SERROR: u64 = 0x580;

pub const PSTATE_FLAGS: u64 = 0xf << 28;
pub const PSTATE_EL0: u64 = 0;
/// EL1 on its own stack, with every exception masked.
pub const PSTATE_EL1_ENTRY: u64 = 0x3c5;

pub const ASID_SHIFT: u32 = 48;

/// The value of an `ESR` register.
#[derive(Clone, Copy, PartialEq)]
pub struct Syndrome(pub u64);

impl Syndrome {
    pub fn new(class: u64, detail: u64) -> Self {
        const WIDE_INSTRUCTION: u64 = 1 << 25;
        Self(class << 26 | WIDE_INSTRUCTION | detail)
    }

    pub fn class(self) -> u64 {
        self.0 >> 26 & 0x3f
    }

    /// Whether it is an abort for a missing entry, its access flag or its permissions.
    pub fn is_page_fault(self) -> bool {
        matches!((self.class(), self.0 & 0x3f), (EC_INSTRUCTION_ABORT | EC_DATA_ABORT, 0x04..=0x0f))
    }
}

/// The exception level in a saved `PSTATE` of AArch64.
pub fn level(pstate: u64) -> u64 {
    pstate >> 2 & 3
}
