// SPDX-License-Identifier: BSD-3-Clause
//! The limit on interrupts, which stops a thread that is being single-stepped. A thread earns them
//! only by the time that it runs for, so stepping it slowly does not help.

use super::Context;
use crate::arch::{Reg, Syndrome, class, vector};
use crate::platform::Cpu;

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

/// A run that changes this has executed something.
fn mark(context: &Context) -> u64 {
    context.registers.x.iter().fold(context.pc, |mark, x| mark.rotate_left(1) ^ x)
}

impl Pace {
    /// The thread is about to run, and its core will wait for no more locks.
    pub fn start(&mut self, cpu: &impl Cpu, context: &Context) {
        self.mark = mark(context);
        self.since = cpu.get(Reg::CntpctEl0);
    }

    /// The thread has taken an exception, at a time that was read before its core waited for any
    /// lock, since the kernel can keep those busy. Returns whether it is within its rate.
    pub fn keeps_to(&mut self, cpu: &impl Cpu, rate: u32, context: &Context, taken: Taken) -> bool {
        let is_interrupt = matches!(taken.vector, vector::IRQ | vector::FIQ | vector::SERROR);
        // The kernel can have one instruction fault or trap for ever, which must earn nothing.
        let is_call = taken.vector == vector::SYNCHRONOUS && taken.syndrome.class() == class::SVC;
        let has_run = is_interrupt || is_call || mark(context) != self.mark;
        let earned = if has_run { taken.time.saturating_sub(self.since) } else { 0 };
        let owed = self.debt.saturating_sub(earned);
        let second = cpu.get(Reg::CntfrqEl0);
        self.debt = owed.saturating_add(if is_interrupt { second / u64::from(rate) } else { 0 });
        !is_interrupt || owed <= second / BURSTS_PER_SECOND
    }
}

/// An exception of a sensitive thread.
#[derive(Clone, Copy)]
pub struct Taken {
    /// The offset of its vector. Anything else means that it came through EL2.
    pub vector: u64,
    pub syndrome: Syndrome,
    /// The system counter, if the thread is paced.
    pub time: u64,
}
