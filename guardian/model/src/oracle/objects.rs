// SPDX-License-Identifier: BSD-3-Clause
//! What each page of an object holds, by the writes and the calls of all its members (I9).

use super::memory::{Contents, zeros};
use crate::PAGE;
use std::cell::{RefCell, RefMut};
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

struct State {
    contents: Rc<Contents>,
    /// How many calls to remove it are under way. Each may take effect at any moment.
    removers: u32,
    /// One has ended since it was last seen, and may or may not have left zeros.
    is_in_doubt: bool,
}

/// The pages of an object, by offset.
#[derive(Clone, Default)]
pub struct Object(Rc<RefCell<BTreeMap<u64, State>>>);

/// A page of an object.
#[derive(Clone)]
pub struct Spot {
    pub object: Object,
    pub offset: u64,
}

/// A page that a call is to remove, and the serial number of what it held as the call began.
#[derive(Clone)]
pub struct Removal(Spot, u64);

impl PartialEq for Spot {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.object.0, &other.object.0) && self.offset == other.offset
    }
}

impl Spot {
    fn state(&self) -> RefMut<'_, State> {
        let fresh = || State { contents: zeros(), removers: 0, is_in_doubt: false };
        RefMut::map(self.object.0.borrow_mut(), |it| it.entry(self.offset).or_insert_with(fresh))
    }

    pub fn contents(&self) -> Rc<Contents> {
        self.state().contents.clone()
    }

    /// Whether it may hold zeros instead.
    pub fn is_in_doubt(&self) -> bool {
        let state = self.state();
        state.is_in_doubt || state.removers != 0
    }

    /// A member has it open in a frame, some bytes of which the Guardian may just have written.
    pub fn see(&self, frame: &blindfold_abi::Page, written: Range<usize>) {
        let mut rest = frame[..written.start].iter().chain(&frame[written.end..]);
        if self.is_in_doubt() && rest.all(|&byte| byte == 0) {
            self.state().contents = zeros();
        }
        self.state().is_in_doubt = false;
    }

    pub fn write(&self, address: u64, bytes: &[u8]) {
        Rc::make_mut(&mut self.state().contents).write(address % PAGE, bytes);
    }

    pub fn begin_removal(&self) -> Removal {
        let mut state = self.state();
        state.removers += 1;
        Removal(self.clone(), state.contents.serial)
    }
}

impl Removal {
    /// The call has ended. A write that was made meanwhile may have come before it, or after.
    pub fn end(self, has_succeeded: bool) {
        let mut state = self.0.state();
        state.removers -= 1;
        if has_succeeded && state.contents.serial == self.1 {
            state.contents = zeros();
        } else {
            state.is_in_doubt = true;
        }
    }
}
