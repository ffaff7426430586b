// SPDX-License-Identifier: BSD-3-Clause
//! What a process has given the kernel to come back with a signal.
//!
//! A handler may follow the pointer that it gave a timer, or the address of a fault that it has
//! raised again. So it gets back only what it gave.

use alloc::collections::{BTreeMap, VecDeque};

use blindfold_guards::Guard;

use crate::arch::linux::{SI_MESGQ, SI_TIMER, Signal, SignalInfo};
use crate::space::LOWEST_CHOICE;

/// A signal may still be pending when its source has gone, so this many values outlive theirs.
const MAX_RECENT: usize = 256;
/// How many faults can have been raised again, and not yet have been handled.
const MAX_RAISED: usize = 16;

/// A `sigev_value` or an `si_value`, and the signal that it is for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Value {
    pub signal: Signal,
    pub word: u64,
}

/// What may send a value for as long as it lasts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Timer(u32),
    /// A message queue, by its descriptor.
    Queue(u32),
}

#[derive(Default)]
pub struct Values {
    /// The mask of the signals that a `sigevent` has named.
    named: u64,
    by_source: BTreeMap<Source, Value>,
    /// How many sources have each value.
    live: BTreeMap<Value, u64>,
    recent: VecDeque<Value>,
    raised: VecDeque<SignalInfo>,
}

impl Values {
    /// A child has its parent's handlers, but none of its timers or pending signals.
    pub(super) fn for_child(&self) -> Self {
        Self { named: self.named, ..Self::default() }
    }

    pub fn add(&mut self, source: Source, value: Value) {
        self.named |= value.signal.bit();
        *self.live.entry(value).or_default() += 1;
        let old = self.by_source.insert(source, value);
        self.retire(old);
    }

    pub fn remove(&mut self, source: Source) {
        let old = self.by_source.remove(&source);
        self.retire(old);
    }

    fn retire(&mut self, value: Option<Value>) {
        let Some(value) = value else { return };
        match self.live.get_mut(&value) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = self.live.remove(&value),
        }
        self.note_sent(value);
    }

    /// A value may arrive from now on, once or a few times.
    pub fn note_sent(&mut self, value: Value) {
        if value.word >= LOWEST_CHOICE && self.recent.back() != Some(&value) {
            if self.recent.len() == MAX_RECENT {
                self.recent.pop_front();
            }
            self.recent.push_back(value);
        }
    }

    /// The process is sending a signal with this `siginfo`, perhaps to itself.
    pub fn note_queued(&mut self, signal: Signal, info: SignalInfo) {
        if self.named & signal.bit() != 0 || matches!(info.code, SI_TIMER | SI_MESGQ) {
            self.note_sent(Value { signal, word: info.value });
        }
        if signal.is_for_faults() || signal == Signal::SYS {
            if self.raised.len() == MAX_RAISED {
                self.raised.pop_front();
            }
            self.raised.push_back(SignalInfo { signal: signal.number(), ..info });
        }
    }

    /// What the process itself sent, if this signal is that.
    pub fn raised(&self, info: &SignalInfo) -> Option<SignalInfo> {
        self.raised.iter().find(|raised| is_same(raised, info)).copied()
    }

    /// That signal has arrived.
    pub fn forget_raised(&mut self, info: &SignalInfo) {
        if let Some(index) = self.raised.iter().position(|raised| is_same(raised, info)) {
            self.raised.remove(index);
        }
    }

    /// The value that a signal may carry. The code is the kernel's to choose, and a handler need not
    /// look at it. Small values are no pointers, since no process has memory there.
    pub fn vet(&self, value: Value, code: i32) -> u64 {
        let may_be_followed =
            self.named & value.signal.bit() != 0 || matches!(code, SI_TIMER | SI_MESGQ);
        let is_harmless = !may_be_followed
            || value.word < LOWEST_CHOICE
            || self.live.contains_key(&value)
            || self.recent.contains(&value);
        if Guard::EventValue.passes(is_harmless) { value.word } else { 0 }
    }
}

fn is_same(first: &SignalInfo, second: &SignalInfo) -> bool {
    first.signal == second.signal && first.code == second.code && first.address == second.address
}
