// SPDX-License-Identifier: BSD-3-Clause
//! How `g_move_umem` moves the bytes that are granted.

use crate::*;
use zerocopy::IntoBytes;

const ONES: u64 = u64::MAX;
const EDGE: u64 = SCRATCH + PAGE;
const MOST: u64 = 64 << 10;

/// The kernel address at which one frame ends and another, which lies below it, begins.
fn seam(system: &mut System) -> u64 {
    let [second, first] = [(); 2].map(|()| system.allocate().unwrap());
    system.map(KERNEL_ROOT, VMALLOC, first | KERNEL_PAGE).unwrap();
    system.map(KERNEL_ROOT, VMALLOC + PAGE, second | KERNEL_PAGE).unwrap();
    VMALLOC + PAGE
}

/// A process that has written the last word of each of 40 pages, and reads into all of them.
fn reading_much() -> (System, u64) {
    let (mut system, thread) = stranger();
    mmap(&mut system, thread, ARENA, 40, DATA, ANONYMOUS);
    (1..=40).for_each(|page| system.store(thread, ARENA + page * PAGE - 8, &[ONES]).unwrap());
    system.begin(thread, READ, &[0, ARENA, 40 * PAGE]);
    (system, thread)
}

#[test]
fn a_read_crosses_pages_on_both_sides() {
    let memory: Memory = &[(EDGE, &[3, 4, 5]), (EDGE - 16, &[1, 2])];
    let (mut system, thread) = calling(WRITE, &[1, EDGE - 16, 40], memory);
    let buffer = seam(&mut system) - 8;
    let arguments = [thread, Move::Read as u64, TAG | (EDGE - 16), buffer, 32];
    assert_eq!(system.call(Call::MoveUmem, &arguments), Ok(32));
    assert_eq!(system.received(), [1u64, 2, 3, 4].as_bytes());
    assert_eq!(system.peek(buffer + 32), Some(0));
}

#[test]
fn a_write_crosses_pages_on_both_sides() {
    let (mut system, thread) = calling(READ, &[0, EDGE - 16, 40], &[(EDGE - 16, &[ONES; 5])]);
    let buffer = seam(&mut system) - 8;
    system.poke(buffer, 1u64.as_bytes());
    system.poke(buffer + 8, [2u64, 3, 4, 5].as_bytes());
    let arguments = [thread, Move::Write as u64, EDGE - 16, buffer, 32];
    assert_eq!(system.call(Call::MoveUmem, &arguments), Ok(32));
    system.finish(thread, 32).unwrap();
    assert_eq!(words(&mut system, thread, EDGE - 16), [1, 2, 3, 4, ONES]);
}

#[test]
fn a_field_may_come_from_two_of_the_kernels_pages() {
    let (mut system, thread) = calling(GETSOCKOPT, &[3, 1, 1, 0, A], &[(A, &[0x7000_0000])]);
    let buffer = seam(&mut system) - 1;
    system.poke(buffer, &[1]);
    system.poke(buffer + 1, &[2, 3, 4, 5]);
    assert_eq!(system.call(Call::MoveUmem, &[thread, Move::Write as u64, A, buffer, 4]), Ok(4));
    system.finish(thread, 0).unwrap();
    assert_eq!(system.load(thread, A), Ok(0x0403_0201));
}

#[test]
fn the_kernels_buffer_may_lie_in_a_block() {
    let (mut system, thread, _) = victim_on(Config { frames: 1024, ..Config::default() });
    let slot = system.slot_at(KERNEL_ROOT, VMALLOC + HUGE_PAGE, 2).unwrap();
    system.set_entry(slot, HUGE_FRAME | block(KERNEL_PAGE)).unwrap();
    system.begin(thread, WRITE, &[1, SCRATCH, 8]);
    let arguments = [thread, Move::Read as u64, SCRATCH, VMALLOC + HUGE_PAGE + 0x5128, 8];
    assert_eq!(system.call(Call::MoveUmem, &arguments), Ok(8));
    assert_eq!(system.received(), secret(1).as_bytes());
}

#[test]
fn the_kernels_buffer_may_be_a_frame_that_it_took_out_of_its_linear_map() {
    let (mut system, thread, _) = victim();
    system.map(KERNEL_ROOT, linear(BUFFER), 0).unwrap();
    system.begin(thread, WRITE, &[1, SCRATCH, 8]);
    assert_eq!(system.copy_from_user(thread, SCRATCH, 8).unwrap(), secret(1).as_bytes());
}

#[test]
fn a_move_stops_at_a_missing_page_and_says_how_far_it_got() {
    let (mut system, thread) = calling(WRITE, &[1, EDGE - 8, 16], &[(A, &[0])]);
    let mut read = |at, length| {
        system.call(Call::MoveUmem, &[thread, Move::Read as u64, at, linear(BUFFER), length])
    };
    assert_eq!(read(EDGE - 8, 0), Err(BadArgument));
    assert_eq!(read(EDGE - 8, 16), Ok(8));
    assert_eq!(read(EDGE, 8), Err(NeedRead));
}

#[test]
fn a_grant_does_not_exceed_the_processs_own_rights() {
    let (mut system, thread) = calling(READ, &[0, BASE, 8], &[]);
    assert_eq!(system.copy_to_user(thread, BASE, &[0]), Err(Forbidden));
    system.finish(thread, EFAULT).unwrap();
    system.fetch(thread, BASE).unwrap();
    system.begin(thread, READ, &[0, BASE, 8]);
    assert_eq!(system.copy_to_user(thread, BASE, &[0]), Err(Forbidden));

    // The tables would take this address for one in the scratch page.
    let (mut system, thread) = calling(WRITE, &[1, USER_END + A, 8], &[(A, &[5])]);
    assert_eq!(system.copy_from_user(thread, USER_END + A, 8), Err(Unmapped));
}

#[test]
fn the_lowest_page_is_like_any_other_and_has_no_alias() {
    let (mut system, thread) = stranger();
    mmap(&mut system, thread, 0, 1, DATA, ANONYMOUS);
    system.store(thread, 0, &[ONES]).unwrap();
    system.begin(thread, WRITE, &[1, USER_END, 8]);
    assert_eq!(system.copy_from_user(thread, USER_END, 8), Err(Unmapped));
    assert_eq!(told(&mut system, thread, READ, &[0, 1, 4], 2), Ok(2));
    assert_eq!(system.load(thread, 0), Ok(ONES << 24 | 0xff));
    system.begin(thread, READ, &[0, 1, 4]);
    assert_eq!(system.copy_to_user(thread, 1, &[0; 8]), Ok(4));
    system.begin(thread, MSGRCV, &[1, 1, 4]);
    assert_eq!(system.copy_from_user(thread, 1, 8), Ok(vec![0; 4]));
    assert_eq!(system.syscall(thread, MUNMAP, &[0, PAGE]), Ok(0));
    assert_eq!(chart(&mut system, thread, 0, 1), ".");
}

#[test]
fn what_the_kernel_skips_of_a_counted_buffer_becomes_zeros() {
    let (mut system, thread) = calling(READ, &[0, A, 48], &[(A, &[ONES; 7])]);
    put(&mut system, thread, A + 1, 7, ONES).unwrap();
    put(&mut system, thread, A + 24, 8, 4).unwrap();
    put(&mut system, thread, A + 8, 8, 2).unwrap();
    system.finish(thread, 40).unwrap();
    assert_eq!(words(&mut system, thread, A), [ONES << 8, 2, 0, 4, 0, ONES, ONES]);
}

#[test]
fn a_write_to_one_buffer_leaves_the_others_alone() {
    let memory: Memory = &[(A, &[C, 16, B, 16, D, 16]), (B, &[ONES; 3]), (D, &[ONES; 2])];
    let (mut system, thread) = calling(READV, &[0, A, 3], memory);
    put(&mut system, thread, C + 8, 8, 1).unwrap();
    system.finish(thread, EIO).unwrap();
    assert_eq!(words(&mut system, thread, B), [ONES; 3]);
    assert_eq!(words(&mut system, thread, D), [ONES; 2]);
}

#[test]
fn one_call_moves_at_most_64_kib() {
    let (mut system, thread) = reading_much();
    let arguments = [thread, Move::Zero as u64, ARENA, 0, 40 * PAGE];
    assert_eq!(system.call(Call::MoveUmem, &arguments), Ok(MOST));
    system.finish(thread, MOST).unwrap();
    assert_eq!([0, PAGE].map(|it| system.load(thread, ARENA + MOST + it - 8)), [Ok(0), Ok(ONES)]);
}

#[test]
fn a_long_gap_is_filled_in_steps() {
    let (mut system, thread) = reading_much();
    let again = Ok(Some(Trap::Guardian(Again, 0, false)));
    assert_eq!(system.resume_once(1, thread, Resume::Return, 2 * MOST + 8), again);
    assert_eq!(need(&mut system, thread, 0), None);
    let last_words = [0, PAGE].map(|it| system.load(thread, ARENA + 2 * MOST + it - 8));
    assert_eq!(last_words, [Ok(0), Ok(ONES)]);
}
