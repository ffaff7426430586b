// SPDX-License-Identifier: BSD-3-Clause
//! What sensitive programs do: the victim's ordinary work, and a stranger's wild calls.

use super::{Driver, MAX_PROCESSES};
use crate::image::{PAGES, PAGES_OFFSET};
use crate::kernel::*;
use crate::linux::*;
use crate::mmu::Access;
use crate::system::EC_SVC;
use crate::{PAGE, Trap, secret};
use blindfold_abi::attest::SVC_REPORT;
use blindfold_abi::process::{MAP_IMAGE, MAP_OBJECT, PR_BLINDFOLD_RELEASE, SVC_STARTED};
use blindfold_core::Reg;

const MAX_THREADS: usize = 6;
/// Each has room for three signal frames, and all fit under the kernel's limit.
const MAX_STACKS: u64 = 15;
pub const THREAD_STACK: u64 = 4 * PAGE;
/// The bytes of each page that programs use, so that they often read what they wrote.
const OFFSETS: [u64; 4] = [0, 8, 0x800, PAGE - 8];
/// The names of objects, and where their mappings start. The last runs into a second ledger node.
const NAMES: [u64; 5] = [0, 0, 0, 1, 2];
const OBJECT_OFFSETS: [u64; 4] = [0, 0, PAGE, 254 * PAGE];
/// Structures for system calls are built here, where nothing else is written.
const STRUCTURES: u64 = SCRATCH + 0x400;
/// The classes of exception that AArch64 code at EL0 can take.
const CLASSES: [u64; 14] =
    [0, 1, 7, 0xe, 0x15, 0x18, 0x20, 0x22, 0x24, 0x26, 0x2c, 0x30, 0x34, 0x3c];

impl Driver<'_> {
    /// The thread on a core executes an instruction or a few.
    pub(super) fn execute(&mut self, core: usize, thread: u64) {
        if self.system.oracle.repeats_getrandom(thread) {
            _ = self.system.svc(core, GETRANDOM, &[]);
            return;
        }
        let (page, offset) = (self.page(), self.dice.pick(&OFFSETS));
        let (tracked, serial) = (self.system.oracle.is_tracked(thread), self.dice.below(1 << 16));
        if !tracked && self.dice.one_in(2) {
            return self.misbehave(core);
        }
        if tracked && self.use_runtime(core, thread) {
            return;
        }
        let (access, value) = match self.dice.below(16) {
            0..=2 => return self.make_call(core, thread).map_or((), drop),
            3 if tracked => return self.system.compute(core, serial),
            4 => (Access::Execute, 0),
            5..=9 if page == STACK - PAGE => (Access::Read, 0),
            5..=9 => (Access::Write, secret(serial)),
            _ => (Access::Read, 0),
        };
        // As a program would, it goes back to an access that the kernel has dealt with.
        for _ in 0..2 {
            // A sibling may have shared the page since the first try.
            let value = if self.system.oracle.is_public(thread, page) { serial } else { value };
            let faulted = self.system.access(core, page + offset, access, value).is_err();
            if !faulted || self.dice.one_in(4) {
                return;
            }
            let resumed = self.system.run_on(core, thread);
            self.judge(resumed);
            if resumed.is_err() {
                return;
            }
        }
    }

    fn length(&mut self) -> u64 {
        (1 + self.dice.below(5)) * PAGE
    }

    pub(super) fn build(&mut self, core: usize, words: &[u64]) -> Result<u64, Trap> {
        for (address, &word) in (STRUCTURES..).step_by(8).zip(words) {
            self.system.access(core, address, Access::Write, word)?;
        }
        Ok(STRUCTURES)
    }

    fn make_call(&mut self, core: usize, thread: u64) -> Result<u64, Trap> {
        const DATA: u64 = PROT_READ | PROT_WRITE;
        let (page, other, length) = (self.arena_page(), self.arena_page(), self.length());
        let protection =
            self.dice.pick(&[0, PROT_READ, PROT_READ | PROT_EXEC, DATA, DATA, DATA, DATA]);
        let (buffer, count) = (page + self.dice.pick(&[0, 4, PAGE - 24]), 1 + self.dice.below(64));
        let kernel = &self.system.kernel;
        let (crowded, many) =
            (kernel.tasks.len() >= MAX_THREADS, kernel.spaces.len() >= MAX_PROCESSES);
        let alone = kernel.tasks.len() == 1;
        let in_handler = self.system.oracle.is_in_handler(thread);
        let (number, arguments) = match self.dice.below(48) {
            0..=9 if in_handler && !self.system.oracle.is_in_runtime(thread) => {
                (RT_SIGRETURN, vec![])
            }
            0..=2 => (READ, vec![0, buffer, count]),
            3..=5 => (WRITE, vec![1, buffer, count]),
            6 => (GETRANDOM, vec![buffer, count, 0]),
            7 => (BRK, vec![BREAK + self.dice.below(3 * PAGE)]),
            10 | 11 => (MUNMAP, vec![page, length]),
            12..=14 => (MPROTECT, vec![page, length, protection]),
            15..=17 => {
                let advice = [MADV_DONTNEED, MADV_DONTNEED, MADV_WIPEONFORK, MADV_DONTFORK];
                (MADVISE, vec![page, length, self.dice.pick(&advice)])
            }
            18..=20 => {
                let flags = self.dice.pick(&[0, MREMAP_MAYMOVE, MREMAP_MAYMOVE | MREMAP_FIXED]);
                (MREMAP, vec![page, (1 + self.dice.below(2)) * PAGE, length, flags, other])
            }
            21 if !crowded && !many => (CLONE, vec![0; 5]),
            22 if !crowded && self.focus.is_none() && self.stacks < MAX_STACKS => {
                self.stacks += 1;
                (CLONE, vec![CLONE_VM | CLONE_SIGHAND, STACK - self.stacks * THREAD_STACK, 0, 0, 0])
            }
            23 if !alone && self.dice.one_in(3) => (EXIT, vec![0]),
            24 | 25 => {
                let handler = self.dice.pick(&[0, 1, BASE + 0x100, BASE + 0x200, BASE + 0x300]);
                let action = self.build(core, &[handler, 0, 0, 0])?;
                (RT_SIGACTION, vec![self.dice.pick(&[SIGUSR1, SIGUSR2, SIGSEGV]), action, 0, 8])
            }
            26 if !in_handler => {
                let mask = self.dice.pick(&[0, 0, 1 << (SIGUSR1 - 1)]);
                (RT_SIGPROCMASK, vec![SIG_SETMASK, self.build(core, &[mask])?, 0, 8])
            }
            27 => (GETPID, vec![]),
            40..=44 => {
                let kind = self.dice.pick(&[MAP_OBJECT, MAP_OBJECT, MAP_ANONYMOUS]);
                let (name, offset) = (self.dice.pick(&NAMES), self.dice.pick(&OBJECT_OFFSETS));
                (MMAP, vec![page, length, protection, MAP_SHARED | MAP_FIXED | kind, name, offset])
            }
            45 | 46 => (MADVISE, vec![page, length, MADV_REMOVE]),
            47 if self.dice.one_in(4) => {
                (PRCTL, vec![PR_BLINDFOLD_RELEASE, self.dice.pick(&NAMES)])
            }
            _ => {
                let anonymous = MAP_PRIVATE | MAP_ANONYMOUS;
                let kinds = [MAP_SHARED, MAP_PRIVATE, MAP_PRIVATE | MAP_IMAGE];
                let kind = if self.dice.one_in(2) { anonymous } else { self.dice.pick(&kinds) };
                let flags = kind | if self.dice.one_in(8) { 0 } else { MAP_FIXED };
                let offset = PAGES_OFFSET + self.dice.below(PAGES - 2) * PAGE;
                (MMAP, vec![page, length, protection, flags, 3, offset])
            }
        };
        self.system.svc(core, number, &arguments)
    }

    fn wild(&mut self) -> u64 {
        match self.dice.below(8) {
            0 => self.dice.extreme(),
            1 => 0,
            2 | 3 => self.dice.below(20),
            4 => self.page() + self.dice.pick(&OFFSETS),
            _ => STRUCTURES + self.dice.below(4) * 8,
        }
    }

    /// Anyone can sign an image, so a program may attack the Guardian too (I8).
    fn misbehave(&mut self, core: usize) {
        let arguments: [u64; 6] = std::array::from_fn(|_| self.wild());
        match self.dice.below(16) {
            0..=3 => {
                let words: [u64; 10] = std::array::from_fn(|_| self.wild());
                _ = self.build(core, &words);
            }
            4 => {
                let syndrome = self.dice.pick(&CLASSES) << 26 | self.dice.below(1 << 9);
                self.system.raise(core, syndrome, arguments[0]);
            }
            5 => self.system.board().cores[core][Reg::SpEl0] = arguments[0],
            6 | 7 => {
                // The Guardian's own calls, from reports to the end of start-up.
                let immediate = SVC_REPORT + self.dice.below(SVC_STARTED - SVC_REPORT + 1);
                let small = [0, 1].map(|_| self.dice.below(3));
                let x = &mut self.system.board.registers[core].x;
                x[..6].copy_from_slice(&arguments);
                if self.dice.one_in(2) {
                    [x[0], x[1], x[3]] = [small[0] % 2, small[0], small[1]];
                }
                self.system.raise(core, EC_SVC << 26 | immediate, 0);
            }
            8 => self.misuse_runtime(core, arguments),
            _ => {
                let usual = [FUTEX, READV, WRITEV, EPOLL_CTL, EPOLL_PWAIT, MMAP, MREMAP, CLONE];
                let number = match self.dice.below(8) {
                    0 | 1 => self.dice.pick(&usual),
                    2 => 424 + self.dice.below(32),
                    _ => self.dice.below(296),
                };
                _ = self.system.svc(core, number, &arguments);
            }
        }
    }
}
