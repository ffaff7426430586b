// SPDX-License-Identifier: BSD-3-Clause
//! The real [`Cpu`].

use core::arch::asm;
use core::sync::atomic::AtomicU32;

use blindfold_abi::PAGE_SIZE;
use blindfold_core::{Cpu, Flush, Marker, Reg};

use crate::hardware::{Hardware, maintain};

macro_rules! read_register {
    ($name:literal) => {{
        let value: u64;
        // SAFETY: EL3 may read the register, and that has no effect.
        unsafe { asm!(concat!("mrs {}, ", $name), out(reg) value, options(nomem, nostack)) };
        value
    }};
}

/// Implements `get` and `set`. A register's line may name an instruction to follow its writes.
macro_rules! system_registers {
    ($($writable:ident = $name:literal $(then $after:literal)?,)*
     @read_only $($fixed:ident = $fixed_name:literal,)*) => {
        #[inline(always)]
        fn get(&self, register: Reg) -> u64 {
            match register {
                $(Reg::$writable => read_register!($name),)*
                $(Reg::$fixed => read_register!($fixed_name),)*
            }
        }

        #[inline(always)]
        fn set(&self, register: Reg, value: u64) {
            match register {
                // SAFETY: code at EL3 depends on none of these, as it runs on SP_EL3.
                $(Reg::$writable => unsafe {
                    asm!(concat!("msr ", $name, ", {}"), $($after,)? in(reg) value,
                        options(nostack, preserves_flags))
                },)*
                $(Reg::$fixed)|* => panic!("write to a read-only register"),
            }
        }
    };
}

/// Runs an instruction from the architecture's space of hints.
macro_rules! hint {
    ($instruction:literal) => {
        // SAFETY: a hint changes no register and no memory.
        unsafe { asm!($instruction, options(nomem, nostack, preserves_flags)) }
    };
}

impl Cpu for Hardware {
    system_registers! {
        EsrEl3 = "esr_el3", ElrEl3 = "elr_el3", SpsrEl3 = "spsr_el3",
        EsrEl2 = "esr_el2", ElrEl2 = "elr_el2", SpsrEl2 = "spsr_el2",
        HcrEl2 = "hcr_el2", VbarEl2 = "vbar_el2", SctlrEl2 = "sctlr_el2",
        EsrEl1 = "esr_el1", ElrEl1 = "elr_el1", SpsrEl1 = "spsr_el1",
        FarEl1 = "far_el1", VbarEl1 = "vbar_el1", MdscrEl1 = "mdscr_el1",
        TcrEl1 = "tcr_el1", SctlrEl1 = "sctlr_el1", MairEl1 = "mair_el1",
        Ttbr0El1 = "ttbr0_el1" then "isb", Ttbr1El1 = "ttbr1_el1" then "isb",
        CsselrEl1 = "csselr_el1" then "isb",
        SpEl0 = "sp_el0", TpidrEl0 = "tpidr_el0", PmcrEl0 = "pmcr_el0",
        @read_only
        CtrEl0 = "ctr_el0", MidrEl1 = "midr_el1", ClidrEl1 = "clidr_el1", CcsidrEl1 = "ccsidr_el1",
        IdAa64isar0El1 = "id_aa64isar0_el1", IdAa64pfr0El1 = "id_aa64pfr0_el1",
        IdAa64mmfr0El1 = "id_aa64mmfr0_el1",
        CntpctEl0 = "cntpct_el0", CntfrqEl0 = "cntfrq_el0",
    }

    // No `isb`: EL3 does not use these translations, and its return synchronises.
    #[inline(always)]
    fn flush(&self, what: Flush) {
        const PAGE_NUMBER: u64 = (1 << 44) - 1;
        maintain!("dsb ishst");
        match what {
            Flush::All => maintain!("tlbi vmalle1is", "dsb ish"),
            Flush::Page(at) => {
                maintain!("tlbi vaale1is, {}", "dsb ish", in(reg) (at / PAGE_SIZE) & PAGE_NUMBER)
            }
            Flush::LocalAsid(asid) => maintain!("tlbi aside1, {}", "dsb nsh", in(reg) asid << 48),
        }
    }

    #[inline(always)]
    fn pause(&self) {
        hint!("yield");
    }

    fn held_locks(&self) -> Option<&AtomicU32> {
        None
    }

    // The architecture has given these hints no meaning, so they run as `nop` does.
    #[inline(always)]
    fn mark(&self, marker: Marker) {
        match marker {
            Marker::WideLockTaken => hint!("hint #120"),
            Marker::WideLockReleased => hint!("hint #121"),
            Marker::PublicKeyBegun => hint!("hint #122"),
            Marker::PublicKeyEnded => hint!("hint #123"),
        }
    }
}
