// SPDX-License-Identifier: BSD-3-Clause
//! Getting, copying and closing descriptors.

use std::rc::Rc;

use super::Room;
use crate::world::numbers::*;
use crate::world::truth::{Open, table};
use crate::world::{among, below, one_in, pick};

/// A program can count on getting the lowest free number, if that is below this.
const LOW: u64 = 64;

/// Takes a descriptor that a call has made.
pub fn adopt(number: u64, least: u64, open: Rc<Open>, flags: u64) {
    let table = table();
    let lowest = (least..LOW).find(|number| !table.entries.borrow().contains_key(number));
    let is_expected = table.is_shared.get() || lowest.is_none_or(|lowest| lowest == number);
    receive(number, open, flags);
    ensure!(number >= least && is_expected, "I10: descriptor {number} came in place of {lowest:?}");
}

/// The same for one of which no number is expected.
pub fn receive(number: u64, open: Rc<Open>, flags: u64) {
    let earlier = table().entries.borrow_mut().insert(number, (open, flags & O_CLOEXEC != 0));
    ensure!(earlier.is_none(), "I10: descriptor {number} was given out twice");
}

/// One of the thread's descriptors for such a file.
pub fn choose(is_it: impl Fn(&Open) -> bool) -> Option<(u64, Rc<Open>)> {
    let table = table();
    let entries = table.entries.borrow();
    let fitting = entries.iter().filter(|(_, (open, _))| is_it(open));
    among(fitting).map(|(&number, (open, _))| (number, open.clone()))
}

/// Makes a call that may sleep, during which nobody closes its file.
pub fn using<T>(open: &Open, call: impl FnOnce() -> T) -> T {
    open.users.update(|users| users + 1);
    let result = call();
    open.users.update(|users| users - 1);
    result
}

pub fn some_flags() -> u64 {
    pick(&[0, O_CLOEXEC]) | pick(&[0, O_NONBLOCK])
}

fn idle() -> Option<u64> {
    choose(|open| open.users.get() == 0).map(|(number, _)| number)
}

pub fn forget(number: u64) {
    let closed = table().entries.borrow_mut().remove(&number);
    drop(closed);
    let result = sys!(close, number);
    ensure!(!matches!(result, Err(EINTR | ERESTARTSYS)), "I10: a close would be made twice");
}

pub fn close(_: &Room) {
    if table().entries.borrow().len() > 4 {
        idle().into_iter().for_each(forget);
    }
}

pub fn duplicate(_: &Room) {
    let (Some((old, open)), least) = (choose(|_| true), below(12)) else { return };
    if one_in(3) {
        if let Some(new) = idle().filter(|&new| sys!(dup3, old, new, 0).is_ok()) {
            table().entries.borrow_mut().insert(new, (open, false));
        }
    } else if let Some(new) = super::judge("I10: dup", sys!(fcntl, old, F_DUPFD, least), None) {
        adopt(new, least, open, 0);
    }
}
