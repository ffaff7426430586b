// SPDX-License-Identifier: BSD-3-Clause
//! Hiding page accesses, and stopping a thread that is being single-stepped. `docs/blurring.md`
//! has the reasons.
//!
//! A process that is not plain comes through here at each exception and each resume.
// extension: begin

mod pace;
mod window;

pub use {pace::Pace, window::Windows};

use crate::prelude::*;

impl<M: Machine> Task<'_, M> {
    /// The last step before the kernel's resume succeeds.
    pub fn start_watch(&mut self) -> Result {
        self.open_window().map(|()| self.go_on())
    }

    /// Surrounds the handling of an exception.
    #[inline(never)]
    pub fn watch(&mut self, vector: u64, syndrome: Syndrome) -> Outcome {
        self.pin(false);
        self.check_pace(vector, syndrome);
        self.thread.state = State::Interrupted;
        let outcome = match self.process.stopped {
            Some(reason) if vector == VECTOR_SYNCHRONOUS => self.report(reason.into()),
            _ => self.dispatch(vector, syndrome),
        };
        if outcome == Outcome::Return {
            self.go_on();
        } else if self.thread.state == State::InCall {
            self.note_truncation();
        }
        outcome
    }

    fn go_on(&mut self) {
        self.pin(true);
        self.start_pace();
    }
}
