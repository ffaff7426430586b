// SPDX-License-Identifier: BSD-3-Clause
//! The pages on which a blurred thread must not fault.
//!
//! The oracle forgets a window whenever the Guardian may forget a page of it, so it may know fewer
//! pages than the Guardian, and never more.

use super::Oracle;
use crate::linux::*;
use crate::{Trap, page_of};
use blindfold_abi::status::{Class, Status};

/// The calls that can take a page from a window, if only by failing.
const REMOVALS: [u64; 11] =
    [BRK, FTRUNCATE, MADVISE, MMAP, MPROTECT, MREMAP, MUNMAP, OPENAT, SHMAT, SHMDT, TRUNCATE];

impl Oracle {
    /// A thread's own access has faulted. The kernel got `trap`, if the Guardian needed it.
    pub fn faulted(&mut self, handle: u64, address: u64, trap: Option<Trap>) {
        let (size, page) = (self.space_of(handle).blur, page_of(address));
        let root = self.thread(handle).root;
        let mut siblings = self.threads.values().filter(|it| it.root == root);
        let is_racing = self.is_racing;
        let is_unsteady = siblings.any(|it| it.call().is_some_and(is_removal));
        let window = &mut self.thread(handle).window;
        match trap {
            Some(Trap::Guardian(Status::Unmapped | Status::Forbidden, ..)) => {}
            Some(Trap::Guardian(status, ..)) if status.class() == Class::Stop => {}
            _ if is_racing => window.clear(),
            _ if window.contains(&page) => panic!("a blurred thread faulted again on {page:#x}"),
            Some(Trap::Guardian(Status::Busy, ..)) => window.clear(),
            _ if is_unsteady => window.clear(),
            _ => {
                window.push(page);
                window.drain(..window.len().saturating_sub(size));
            }
        }
    }

    /// For a signal, or an exception that no access of the thread's caused.
    pub fn forget_window(&mut self, handle: u64) {
        self.threads.entry(handle).and_modify(|thread| thread.window.clear());
    }

    /// The kernel gets a system call.
    pub(super) fn forget_windows_for(&mut self, handle: u64, number: u64) {
        let root = self.thread(handle).root;
        let affected = self.threads.values_mut().filter(|it| it.root == root && is_removal(number));
        affected.for_each(|thread| thread.window.clear());
    }
}

fn is_removal(number: u64) -> bool {
    REMOVALS.contains(&u64::from(number as u32))
}
