// SPDX-License-Identifier: BSD-3-Clause
//! The limit on interrupts. A thread earns them only by the time that it runs for, so stepping it
//! slowly does not help.
// extension: begin

use crate::prelude::*;

/// A thread may take at once the interrupts of one part in this many of a second.
const BURSTS_PER_SECOND: u64 = 10;

#[derive(Default)]
pub struct Pace {
    /// When the thread last went on, and the mark of its registers then.
    since: u64,
    mark: u64,
    /// How long it has yet to run, to earn the interrupts that it has had.
    debt: u64,
}

impl<M: Machine> Task<'_, M> {
    /// A core's time stands still while it waits for the Guardian, which the kernel can keep busy.
    fn now(&self) -> u64 {
        self.memory.machine.get(Reg::CntpctEl0).wrapping_sub(self.core.waited)
    }

    /// A run that changes this has executed something.
    fn mark(&self, registers: &Registers) -> u64 {
        registers.x.iter().fold(self.thread.pc, |mark, x| mark.rotate_left(1) ^ x)
    }

    /// The thread is about to run. Its core has its registers only if the Guardian let it go on.
    pub(super) fn start_pace(&mut self) {
        if self.process.image.policy.max_interrupt_rate != 0 {
            let is_loaded = self.thread.state == State::Running;
            let mark =
                self.mark(if is_loaded { &self.core.registers } else { &self.thread.registers });
            (self.thread.pace.since, self.thread.pace.mark) = (self.now(), mark);
        }
    }

    /// The thread has taken an exception.
    pub(super) fn check_pace(&mut self, vector: u64, syndrome: Syndrome) {
        let rate @ 1.. = self.process.image.policy.max_interrupt_rate.get() else { return };
        let (second, pace) = (self.memory.machine.get(Reg::CntfrqEl0), &self.thread.pace);
        let is_interrupt = (VECTOR_IRQ..=VECTOR_SERROR).contains(&vector);
        // The kernel can have one instruction fault or trap for ever, which must earn nothing.
        let is_call = vector == VECTOR_SYNCHRONOUS && syndrome.class() == EC_SVC;
        let has_run = is_interrupt || is_call || self.mark(&self.thread.registers) != pace.mark;
        let earned = if has_run { self.now().saturating_sub(pace.since) } else { 0 };
        let owed = pace.debt.saturating_sub(earned);
        self.thread.pace.debt = owed + if is_interrupt { second / u64::from(rate) } else { 0 };
        if is_interrupt && owed > second / BURSTS_PER_SECOND {
            self.process.stop(Status::Stepped);
        }
    }
}

impl<M: Machine> Guardian<M> {
    /// A core has waited for its turn, since the system counter had this value.
    pub fn note_wait(&mut self, core: usize, since: u64) {
        self.cores[core].waited += self.memory.machine.get(Reg::CntpctEl0).saturating_sub(since);
    }
}
