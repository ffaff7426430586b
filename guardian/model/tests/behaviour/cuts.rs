// SPDX-License-Identifier: BSD-3-Clause
//! Calls that fail after they have changed some memory.

use crate::*;

const MOVE_TO: u64 = MREMAP_MAYMOVE | MREMAP_FIXED;

const fn page(number: u64) -> u64 {
    ARENA + number * PAGE
}

/// A victim with `wwww.ww.` at `ARENA`, and `secret(n)` in page n.
fn with_hole() -> (System, u64) {
    let (mut system, thread, _) = victim();
    for number in [0, 1, 2, 3, 5, 6] {
        mmap(&mut system, thread, page(number), 1, DATA, ANONYMOUS);
        system.store(thread, page(number), &[secret(number)]).unwrap();
    }
    (system, thread)
}

#[test]
fn mprotect_over_a_hole_changes_what_lies_before_it() {
    let (mut system, thread) = with_hole();
    assert_eq!(system.syscall(thread, MPROTECT, &[page(2), 4 * PAGE, PROT_READ]), Ok(ENOMEM));
    assert_eq!(chart(&mut system, thread, ARENA, 8), "wwrr.ww.");
    assert_eq!(system.load(thread, page(2)), Ok(secret(2)));
}

#[test]
fn a_cut_applies_only_to_what_the_call_asked_to_change() {
    let protect = (MPROTECT, [page(1), 2 * PAGE, PROT_READ, 0, 0]);
    let fixed = (MMAP, [page(1), 2 * PAGE, DATA, ANONYMOUS | MAP_FIXED, 0]);
    let hinted = (MMAP, [page(1), 2 * PAGE, DATA, ANONYMOUS, 0]);
    let moving = (MREMAP, [page(0), 3 * PAGE, 2 * PAGE, MOVE_TO, page(5)]);
    let unmap = (MUNMAP, [page(1), 2 * PAGE, 0, 0, 0]);
    for ((number, arguments), pages, expected) in [
        (protect, 1..2, Some("wrww.ww.")),
        (protect, 2..3, None),
        (protect, 0..2, None),
        (protect, 1..4, None),
        (protect, 1..1, None),
        (fixed, 1..3, Some("w..w.ww.")),
        (fixed, 2..3, Some("ww.w.ww.")),
        (fixed, 2..4, None),
        (hinted, 1..3, None),
        (moving, 5..7, Some("wwww....")),
        (moving, 2..3, Some("ww.w.ww.")),
        (moving, 1..3, None),
        (unmap, 1..2, None),
    ] {
        let (mut system, thread) = with_hole();
        system.begin(thread, number, &six(&arguments));
        let cut = system.cut_short(thread, page(pages.start), page(pages.end));
        assert_eq!(cut, expected.map(drop).ok_or(BadArgument), "{number}: {pages:?}");
        assert_eq!(system.finish(thread, ENOMEM), Ok(ENOMEM));
        assert_eq!(chart(&mut system, thread, ARENA, 8), expected.unwrap_or("wwww.ww."));
    }
}

#[test]
fn the_hole_that_a_failed_mapping_leaves_can_be_used_again_and_is_empty() {
    let (mut system, thread) = with_hole();
    system.begin(thread, MMAP, &[page(1), PAGE, DATA, ANONYMOUS | MAP_FIXED, 0, 0]);
    system.unmap(system.root(thread), page(1)).unwrap();
    system.cut_short(thread, page(1), page(2)).unwrap();
    assert_eq!(system.finish(thread, ENOMEM), Ok(ENOMEM));
    assert_eq!(told(&mut system, thread, MMAP, &[0, PAGE, DATA, ANONYMOUS], page(1)), Ok(page(1)));
    let frame = system.allocate().unwrap();
    system.map(system.root(thread), page(1), frame | USER_PAGE).unwrap();
    assert_eq!(system.load(thread, page(1)), Ok(0));
}

#[test]
fn a_call_that_was_cut_short_neither_succeeds_nor_restarts() {
    for how in [Resume::Return, Resume::Restart, Resume::Continue] {
        let (mut system, thread) = with_hole();
        system.begin(thread, MPROTECT, &[page(1), 2 * PAGE, PROT_READ]);
        system.cut_short(thread, page(1), page(2)).unwrap();
        let stopped = Trap::Guardian(BadResult, 0, false);
        assert_eq!(system.resume(1, thread, how, 0), Ok(Some(stopped)), "{how:?}");
    }
}

#[test]
fn only_the_thread_whose_call_changes_memory_can_be_cut_short() {
    let (mut system, thread) = with_hole();
    let sibling = spawn(&mut system, thread);
    assert_eq!(system.cut_short(thread, page(1), page(2)), Err(BadThread));
    system.begin(sibling, GETPID, &[]);
    system.begin(thread, MPROTECT, &[page(1), 2 * PAGE, PROT_READ]);
    assert_eq!(system.cut_short(sibling, page(1), page(2)), Err(BadCall));
    for (start, end) in [(page(1) + 8, page(2)), (page(1), page(2) - 8), (page(1), 0)] {
        assert_eq!(system.cut_short(thread, start, end), Err(BadArgument));
    }
    assert_eq!(system.finish(thread, 0), Ok(0));
}
