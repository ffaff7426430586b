// SPDX-License-Identifier: BSD-3-Clause
//! What programs and kernels do with runtimes and instances.

use super::Driver;
use crate::kernel::STACK;
use crate::linux::GETPID;
use crate::mmu::Access;
use crate::runtime::WORDS;
use crate::{PAGE, Result, System, secret};
use blindfold_abi::call::{Call, Create};
use blindfold_abi::process::{INTERRUPTED, SVC_LEAVE, SVC_PASS, SVC_RUNTIME, SVC_THREAD};

impl Driver<'_> {
    /// Perhaps has a followed thread install its runtime, or leave it. Returns whether it did.
    pub(super) fn use_runtime(&mut self, core: usize, thread: u64) -> bool {
        if !self.system.oracle.is_in_runtime(thread) {
            // In a race, the oracle could not tell which calls come after it.
            let installs = self.focus.is_none() && self.dice.one_in(400);
            if installs {
                self.install(core);
            }
            return installs;
        }
        let is_newborn = self.system.oracle.stack_for_leaving(thread) != 0;
        let code = INTERRUPTED.start() + self.dice.below(3);
        match self.dice.below(32) {
            0..=5 if !is_newborn => drop(self.system.svc_with(core, SVC_PASS, &[])),
            0..=7 => drop(self.system.leave(core, secret(code))),
            8 => drop(self.system.leave(core, code.wrapping_neg())),
            // This lies past the kernel's limit on the stack.
            9 => drop(self.system.access(core, STACK - 100 * PAGE, Access::Read, 0)),
            _ => return false,
        }
        true
    }

    fn install(&mut self, core: usize) {
        if let Ok(at) = self.build(core, &WORDS) {
            self.system.board.registers[core].x[8] = GETPID;
            self.system.svc_with(core, SVC_RUNTIME, &[at]);
        }
    }

    /// A stranger makes any of a runtime's requests, wherever it is.
    pub(super) fn misuse_runtime(&mut self, core: usize, [first, second, ..]: [u64; 6]) {
        let first = self.dice.pick(&[first, first, INTERRUPTED.start().wrapping_neg()]);
        match self.dice.pick(&[SVC_RUNTIME, SVC_LEAVE, SVC_LEAVE, SVC_PASS, SVC_PASS, SVC_THREAD]) {
            SVC_RUNTIME if self.dice.one_in(2) => self.install(core),
            immediate => drop(self.system.svc_with(core, immediate, &[first, second])),
        }
    }

    /// The kernel holds a signal, or denies a page, for a thread that may be anywhere.
    pub(super) fn meddle_with_runtime(&mut self, thread: u64) -> Result {
        self.system.call(self.dice.pick(&[Call::Hold, Call::Recover]), &[thread]).map(drop)
    }

    /// The kernel has a process join any other, mostly as it may.
    pub(super) fn force_join(&mut self) -> Result {
        let member = self.root()?;
        let joins = self.dice.pick(&[member, member, member, member + PAGE]);
        let (word, root) = (self.dice.below(4), self.system.allocate()?);
        let (image, request) = (self.system.space(member)?.image, System::request(root, &[]));
        let joined = self.system.create(image, Create { joins, word, ..request }, &[]);
        if joined.is_err() {
            self.system.call(Call::FreeVma, &[root])?;
        }
        joined.map(drop)
    }
}
