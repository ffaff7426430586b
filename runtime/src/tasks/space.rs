// SPDX-License-Identifier: BSD-3-Clause
//! What the runtime knows of an address space.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::cell::RefCell;
use core::ops::Range;

use blindfold_abi::call::Handle;

use crate::ipc::Attachment;
use crate::linux::Result;
use crate::machine;

/// What `CLONE_VM` shares.
#[derive(Default)]
pub struct Space {
    pub attachments: RefCell<Vec<Attachment>>,
    /// The start of each private mapping of a scratch file, by its end. To Linux they are anonymous.
    copies: RefCell<BTreeMap<u64, u64>>,
    spare_stacks: RefCell<Vec<SpareStack>>,
}

/// It is in use until the thread that had it has gone.
struct SpareStack {
    top: u64,
    user: Option<Handle>,
}

impl Space {
    pub(super) fn for_child(&self) -> Self {
        Self {
            attachments: self.attachments.clone(),
            copies: self.copies.clone(),
            ..Self::default()
        }
    }

    /// The top of a stack for the runtime.
    pub(super) fn take_stack(&self) -> Result<u64> {
        let is_free = |spare: &mut SpareStack| !spare.user.is_some_and(machine::is_alive);
        let spare = self.spare_stacks.borrow_mut().extract_if(.., is_free).next();
        spare.map_or_else(machine::new_stack, |spare| Ok(spare.top))
    }

    pub(super) fn give_back_stack(&self, top: u64, user: Option<Handle>) {
        self.spare_stacks.borrow_mut().push(SpareStack { top, user });
    }

    pub fn note_copy(&self, pages: Range<u64>) {
        if !pages.is_empty() {
            self.copies.borrow_mut().insert(pages.end, pages.start);
        }
    }

    fn first_copy_in(&self, pages: &Range<u64>) -> Option<Range<u64>> {
        let copies = self.copies.borrow();
        let (&end, &start) = copies.range(pages.start.checked_add(1)?..).next()?;
        (start < pages.end && !pages.is_empty()).then_some(start..end)
    }

    pub fn has_copy_in(&self, pages: Range<u64>) -> bool {
        self.first_copy_in(&pages).is_some()
    }

    pub fn forget_copies(&self, pages: Range<u64>) {
        while let Some(copy) = self.first_copy_in(&pages) {
            self.copies.borrow_mut().remove(&copy.end);
            self.note_copy(copy.start..pages.start);
            self.note_copy(pages.end..copy.end);
        }
    }
}
