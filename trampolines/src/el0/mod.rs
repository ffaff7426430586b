// SPDX-License-Identifier: BSD-3-Clause
//! The parts that run only inside an adapted program. An application's runtime shares the public ones.

#![allow(missing_docs, reason = "most of what lacks them are Linux's own names")]

mod detour;
mod image;
mod installed;
mod interpreter;
pub mod linux;
pub mod load;
mod own;
pub mod start;
pub mod vdso;

use core::arch::global_asm;

use blindfold_abi::process::{PR_BLINDFOLD_START, SVC_LEAVE, SVC_RETURN, SVC_STARTED};

global_asm!(
    include_str!("stub.S"),
    PR_BLINDFOLD_START = const PR_BLINDFOLD_START,
    PRCTL = const linux::PRCTL,
    WRITE = const linux::WRITE,
    EXIT_GROUP = const linux::EXIT_GROUP,
);

global_asm!(
    include_str!("entry.S"),
    stack_size = sym start::stack_size,
    start = sym start::start,
    answer = sym interpreter::answer,
    answer_claimed = sym own::answer,
    EFAULT = const linux::EFAULT.0,
    SVC_LEAVE = const SVC_LEAVE,
    SVC_RETURN = const SVC_RETURN,
    SVC_STARTED = const SVC_STARTED,
    DETOUR = sym detour::DETOUR,
);

global_asm!(
    include_str!("vdso.S"),
    clock_gettime = sym vdso::clock_gettime,
    gettimeofday = sym vdso::gettimeofday,
    clock_getres = sym vdso::clock_getres,
    RT_SIGRETURN = const linux::RT_SIGRETURN,
);

global_asm!(include_str!("memset.S"));

unsafe extern "C" {
    /// The vDSO's ELF header: the trampolines' first byte.
    safe static blindfold_vdso: [u8; 0];
    /// Where the Guardian sends the interpreter's system calls.
    safe static blindfold_diverted: [u8; 0];
    /// Where it sends the calls on the program's own file, and where a fault in those goes.
    safe static blindfold_claimed: [u8; 0];
    safe static blindfold_recovery: [u8; 0];
    /// Where loading ends.
    safe static blindfold_started: [u8; 0];
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    linux::fail(b"the trampolines failed")
}
