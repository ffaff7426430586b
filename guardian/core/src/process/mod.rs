// SPDX-License-Identifier: BSD-3-Clause
//! A sensitive process: its memory, and what its threads share.

pub mod image;
pub mod layout;
mod ledger;
mod lifecycle;
mod open;
pub mod regions;
pub mod user;

use crate::prelude::*;

pub struct Process {
    /// The kernel's own tables for it. Their root also names it.
    pub space: Space,
    pub image: Rc<Image>,
    pub regions: Regions,
    pub ledger: ledger::Ledger,
    /// The one address-space call that is under way, and whose it is.
    pub flight: Option<(Handle, Change)>,
    pub settings: Settings,
    pub notes: BTreeMap<Note, u64>,
    /// Why it will never run again. Only `stop` sets this.
    pub stopped: Option<Status>,
    /// It has not stopped, and is neither blurred nor confined. The frequent paths test only this.
    pub is_plain: bool, // extension
    pub windows: crate::blur::Windows, // extension
}

/// What a child inherits as it is.
#[derive(Clone, Default)]
pub struct Settings {
    /// From the start of the heap to the program break. Both are 0 until the process has asked.
    pub heap: Range<u64>,
    pub signal_return: u64,
    /// System calls from these addresses go to the handler.
    pub diverted: Range<u64>,
    pub handler: u64,
    pub confinement: Option<Box<crate::confine::Confinement>>, // extension
}

/// Something that the kernel will hand back to the program, and so must not be able to forge.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Note {
    /// The `epoll_event.data` for which the kernel has this token.
    Epoll(u64),
    /// The program gave this `sigev_value`.
    EventValue(u64),
    /// The size that the program asked of this System V segment.
    Segment(u32),
    /// How many semaphores it asked of this System V set.
    Semaphores(u32),
    /// No thread holds the priority-inheriting lock at this address.
    FreeLock(u64),
}

impl Process {
    pub fn check_alive(&self) -> Result {
        self.stopped.map_or(Ok(()), |reason| Err(reason.into()))
    }

    pub fn stop_if_fatal(&mut self, error: Error) {
        if error.status.class() == Class::Stop {
            self.stop(error.status);
        }
    }

    // extension: begin
    pub fn stop(&mut self, reason: Status) {
        self.stopped.get_or_insert(reason);
        self.is_plain = false;
    }
    // extension: end
}
