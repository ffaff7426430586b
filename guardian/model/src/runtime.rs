// SPDX-License-Identifier: BSD-3-Clause
//! The runtime that the model's programs install.

use crate::kernel::{BASE, STACK};
use crate::linux::*;
use crate::system::{EC_SVC, WIDE_INSTRUCTION};
use crate::{PAGE, System, Trap, secret};
use blindfold_abi::process::{Runtime, SVC_LEAVE};
use zerocopy::transmute;

/// The calls that it takes.
pub const DIVERTED: [u64; 6] = [READ, WRITE, GETPID, CLONE, MUNMAP, MPROTECT];

/// What is installed.
pub const RUNTIME: Runtime = {
    let (mut passed, mut index) = ([u8::MAX; _], 0);
    while index < DIVERTED.len() {
        passed[DIVERTED[index] as usize / 8] ^= 1 << (DIVERTED[index] % 8);
        index += 1;
    }
    Runtime { handler: BASE + 0x800, recovery: BASE + 0xc00, stack: STACK - 63 * PAGE, passed }
};

/// The same, as a program stores it.
pub const WORDS: [u64; 11] = transmute!(RUNTIME);

impl System {
    /// Executes `svc #immediate` once. Returns the kernel's exception, if it gets one.
    pub fn svc_with(&mut self, core: usize, immediate: u64, arguments: &[u64]) -> Option<Trap> {
        self.board.registers[core].x[..arguments.len()].copy_from_slice(arguments);
        self.raise(core, EC_SVC << 26 | WIDE_INSTRUCTION | immediate, secret(3))
    }

    /// Leaves the runtime. A thread that was born there takes the stack that it was born with.
    pub fn leave(&mut self, core: usize, result: u64) -> Option<Trap> {
        let stack = self.oracle.stack_for_leaving(self.running(core).expect("a thread runs"));
        self.svc_with(core, SVC_LEAVE, &[result, stack])
    }
}
