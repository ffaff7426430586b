// SPDX-License-Identifier: BSD-3-Clause
//! The output that travels with a resume.

use crate::*;

const PREVIEW: u64 = linear(BUFFER) + PAGE - PREVIEW_SIZE;
const RESULT: u64 = 8;

/// A thread that reads one word to `A`, with two words of ones in its preview buffer.
fn reading() -> (System, u64) {
    let (mut system, thread) = holding(&[(A, &[1, 2])]);
    system.pause(thread);
    system.call(Call::Preview, &[thread, PREVIEW]).unwrap();
    system.begin(thread, READ, &[0, A, 8]);
    system.poke(PREVIEW, &[0xff; 16]);
    (system, thread)
}

/// Gives what the kernel gets back, if the delivery fails.
fn deliver(system: &mut System, thread: u64, user: u64, length: u64) -> Option<[u64; 4]> {
    system.answer(thread, RESULT);
    system.delivery = [user, length];
    let trap = system.resume(0, thread, Resume::Deliver, RESULT).unwrap()?;
    assert!(matches!(trap, Trap::Guardian(Undelivered, ..)), "{trap:?}");
    system.context(0).registers.x.first_chunk().copied()
}

#[test]
fn an_output_comes_with_its_result_in_one_entry() {
    let (mut system, thread) = reading();
    let before = system.count(Counter::Entries);
    assert_eq!(deliver(&mut system, thread, A, 8), None);
    // The other is the count's own.
    assert_eq!(system.count(Counter::Entries) - before, 2);
    assert_eq!(words(&mut system, thread, A), [u64::MAX, 2]);
}

#[test]
fn a_delivery_ends_with_its_grant() {
    let (mut system, thread) = reading();
    assert_eq!(deliver(&mut system, thread, A + 8, 8), Some([RESULT, A + 8, PREVIEW, 8]));
    assert_eq!(deliver(&mut system, thread, A, 16), Some([RESULT, A + 8, PREVIEW + 8, 8]));
    assert_eq!(system.finish(thread, RESULT), Ok(RESULT));
    assert_eq!(words(&mut system, thread, A), [u64::MAX, 2]);
}

#[test]
fn a_delivery_to_a_page_that_has_gone_leaves_the_call_open() {
    let (mut system, thread) = reading();
    let root = system.root(thread);
    system.swap_out(root, A - A % PAGE).unwrap();
    assert_eq!(deliver(&mut system, thread, A, 8), Some([RESULT, A, PREVIEW, 8]));
    assert_eq!(system.copy_to_user(thread, A, &7u64.to_le_bytes()), Ok(8));
    assert_eq!(system.finish(thread, RESULT), Ok(RESULT));
    assert_eq!(words(&mut system, thread, A), [7, 2]);
}

#[test]
fn a_delivery_to_a_page_that_was_replaced_stops_the_process() {
    let (mut system, thread) = reading();
    let (root, page) = (system.root(thread), A - A % PAGE);
    let (own, other) = (system.frame_at(root, page).unwrap(), system.allocate().unwrap());
    system.map(root, page, other | USER_PAGE).unwrap();
    assert_eq!(deliver(&mut system, thread, A, 8), Some([RESULT, A, PREVIEW, 8]));
    system.map(root, page, own | USER_PAGE).unwrap();
    assert_eq!(system.finish(thread, RESULT), Err(WrongPage));
}
