// SPDX-License-Identifier: BSD-3-Clause
//! The pages of scratch files. A run of them that is no longer used goes back to the kernel.

use core::ptr::{self, NonNull};

use super::shared::FIRST_PAGE;
use crate::linux::{MADV_REMOVE, PAGE};
use crate::machine::SCRATCH_SIZE;

const RUN: u64 = u64::BITS as u64 * PAGE;
const RUNS: usize = (SCRATCH_SIZE / RUN) as usize;

/// All zeros are pages of which none is in use.
#[repr(C)]
pub struct Pages {
    /// Every run before this one is full.
    first_with_room: usize,
    /// The last run to become empty. It is kept, in case it is about to be used again.
    emptied: usize,
    /// A bit for each page that is in use.
    runs: [u64; RUNS],
}

impl Pages {
    pub fn take(&mut self) -> Option<NonNull<u8>> {
        let run = (self.first_with_room..RUNS).find(|&run| self.runs[run] != u64::MAX)?;
        let page = self.runs[run].trailing_ones();
        self.runs[run] |= 1 << page;
        self.first_with_room = run;
        let address = FIRST_PAGE + run as u64 * RUN + u64::from(page) * PAGE;
        NonNull::new(ptr::with_exposed_provenance_mut(address as usize))
    }

    pub fn give_back(&mut self, page: *mut u8) {
        let offset = page as u64 - FIRST_PAGE;
        let run = (offset / RUN) as usize;
        self.runs[run] &= !(1 << (offset % RUN / PAGE));
        self.first_with_room = self.first_with_room.min(run);
        if self.runs[run] == 0 {
            let earlier = core::mem::replace(&mut self.emptied, run);
            if earlier != run && self.runs[earlier] == 0 {
                // If this fails, the pages only stay in memory. Each is cleared when it is next used.
                _ = call!(madvise, FIRST_PAGE + earlier as u64 * RUN, RUN, MADV_REMOVE);
            }
        }
    }
}
