// SPDX-License-Identifier: BSD-3-Clause
//! The results that a system call may have, and the values that the kernel may write for it.

use crate::*;
use zerocopy::IntoBytes;

const ONES: u64 = u64::MAX;
/// A `struct msghdr` at `A`, with 20 bytes for a name, 24 for control data, and 5 + 7 for data.
const MESSAGE: Memory = &[(A, &[B, 20, A + 128, 2, C, 24, 0]), (A + 128, &[D, 5, D + 8, 7])];
/// The same, with no control data.
const BARE_MESSAGE: Memory = &[(A, &[B, 20, A + 128, 2, 0, 0, 0]), MESSAGE[1]];
/// Two `struct mmsghdr`s at `A`, for 8 bytes at `C` and 16 at `D`.
const MESSAGES: Memory = &[
    (A, &[0, 0, B, 1, 0, 0, 0, 0, 0, 0, B + 16, 1, 0, 0, 0, 0]),
    (B, &[C, 8, D, 16]),
    (C, &[ONES]),
    (D, &[ONES; 2]),
];

#[track_caller]
fn greatest_result(number: u64, arguments: &[u64], memory: Memory, most: u64) {
    let (mut system, thread) = calling(number, arguments, memory);
    assert_eq!(system.finish(thread, most), Ok(most));
    assert_eq!(told(&mut system, thread, number, arguments, most + 1), Err(BadResult));
}

/// Checks that the kernel must write a field whole, and with no more than `most`.
#[track_caller]
fn assert_field(system: &mut System, thread: u64, at: u64, size: usize, most: u64) {
    assert_eq!(put(system, thread, at, size, most + 1), Err(NotGranted));
    assert_eq!(put(system, thread, at, size / 2, 0), Err(NotGranted));
    assert_eq!(put(system, thread, at + 2, size, 0), Err(NotGranted));
    assert_eq!(put(system, thread, at, size, most), Ok(()));
}

#[test]
fn a_count_is_no_greater_than_what_was_asked_for() {
    greatest_result(WRITE, &[1, A, 9], &[], 9);
    greatest_result(READ, &[0, A, 0], &[], 0);
    greatest_result(READLINKAT, &[0, 0, A, JUNK | 9], &[], 9);
    greatest_result(GETXATTR, &[0, 0, A, 9], &[], 9);
    greatest_result(GETGROUPS, &[3, A], &[], 3);
    greatest_result(RECVFROM, &[3, A, 9], &[], 9);
    greatest_result(PPOLL, &[A, 3], &[], 3);
    greatest_result(MSGRCV, &[1, A, 9], &[], 9);
    greatest_result(WRITEV, &[1, A + 128, 2], MESSAGE, 12);
    greatest_result(READV, &[1, A + 128, 2], MESSAGE, 12);
    greatest_result(SENDMSG, &[3, A, 1], MESSAGE, 12);
    greatest_result(RECVMSG, &[3, A], BARE_MESSAGE, 12);
}

#[test]
fn a_call_whose_buffers_cannot_be_found_moves_nothing() {
    for number in [READV, WRITEV, SENDMSG, RECVMSG, SENDMMSG, RECVMMSG] {
        greatest_result(number, &[3, ARENA, 1], &[], 0);
        greatest_result(number, &[3, 0, 0], &[], 0);
    }
}

#[test]
fn a_result_that_only_reports_a_size_may_exceed_the_buffer() {
    let (mut system, thread) = holding(BARE_MESSAGE);
    for (number, arguments) in [
        (GETXATTR, [0, 0, C, 0]),
        (LISTXATTR, [0, ARENA, 0, 0]),
        (GETGROUPS, [0, C, 0, 0]),
        (RECVFROM, [3, C, 9, MSG_TRUNC]),
        (RECVMSG, [3, A, MSG_TRUNC | 1, 0]),
    ] {
        assert_eq!(told(&mut system, thread, number, &arguments, 5000), Ok(5000), "{number}");
    }
}

#[test]
fn only_the_last_4095_results_are_errors() {
    let (mut system, thread) = stranger();
    assert_eq!(told(&mut system, thread, READ, &[0, A, 8], FIRST_ERROR), Ok(FIRST_ERROR));
    assert_eq!(told(&mut system, thread, GETCWD, &[A, 8], FIRST_ERROR), Ok(FIRST_ERROR));
    assert_eq!(told(&mut system, thread, EXECVE, &[], FIRST_ERROR), Ok(FIRST_ERROR));
    assert_eq!(told(&mut system, thread, READ, &[0, A, 8], FIRST_ERROR - 1), Err(BadResult));
}

#[test]
fn execve_returns_only_to_fail_and_exit_group_never() {
    for number in [EXECVE, EXECVEAT] {
        let (mut system, thread) = calling(number, &[], &[]);
        assert_eq!(system.finish(thread, 0), Err(BadResult));
    }
    let (mut system, thread) = holding(&[(A, &[0])]);
    let pc = system.context(1).pc;
    assert_eq!(told(&mut system, thread, EXIT_GROUP, &[3], 0), Ok(3));
    assert_eq!(system.context(1).pc, pc);
}

#[test]
fn a_count_for_a_buffer_that_the_process_lacks_stops_it() {
    for buffer in [ARENA, TIME_PAGE] {
        let (mut system, thread) = calling(READ, &[0, buffer, 8], &[]);
        assert_eq!(system.finish(thread, 8), Err(BadResult));
    }
}

#[test]
fn the_kernel_cannot_change_a_result_while_the_guardian_waits_for_a_page() {
    for how in [Resume::Return, Resume::Restart, Resume::Continue] {
        let (mut system, thread) = calling(READ, &[0, A, 8], &[]);
        assert_eq!(need(&mut system, thread, 8), Some((NeedWrite, SCRATCH)));
        system.serve(thread).unwrap();
        system.fault_in(system.root(thread), SCRATCH, true).unwrap();
        if let Some(Trap::Guardian(status, detail, _)) = system.resume(1, thread, how, 3).unwrap() {
            system.supply(system.root(thread), status, detail).unwrap();
            assert_eq!(system.resume(1, thread, how, 3), Ok(None));
        }
        assert_eq!((system.running(1), system.context(1).registers.x[0]), (Some(thread), 8));
    }
}

#[test]
fn a_call_with_work_left_for_the_guardian_is_restarted_and_not_continued() {
    let (mut system, thread, _) = victim();
    let pc = system.context(1).pc;
    system.begin(thread, MUNMAP, &[SCRATCH, PAGE]);
    assert_eq!(system.resume(1, thread, Resume::Continue, 0), Ok(None));
    assert_eq!(system.context(1).pc, pc);
    assert_eq!(system.load(thread, SCRATCH), Ok(secret(1)));
}

#[test]
fn a_count_is_shared_out_over_the_buffers_in_order() {
    let vectors = [B, 8, C, 16, D, 8];
    let memory: Memory = &[(A, &vectors), (B, &[ONES; 2]), (C, &[ONES; 2]), (D, &[ONES])];
    let (mut system, thread) = calling(READV, &[0, A, 3], memory);
    put(&mut system, thread, C, 2, 0x1111).unwrap();
    assert_eq!(system.finish(thread, 12), Ok(12));
    assert_eq!(words(&mut system, thread, B), [0, ONES]);
    assert_eq!(words(&mut system, thread, C), [ONES << 32 | 0x1111, ONES]);
    assert_eq!(system.load(thread, D), Ok(ONES));
}

#[test]
fn a_message_keeps_nothing_old_in_its_name_its_type_or_what_is_counted() {
    let (mut system, thread) = holding(MESSAGE);
    [B, D].into_iter().for_each(|at| system.store(thread, at, &[ONES; 2]).unwrap());
    system.begin(thread, RECVMSG, &[3, A, 0]);
    put(&mut system, thread, A + 40, 8, 0).unwrap();
    put(&mut system, thread, B + 8, 8, 5).unwrap();
    assert_eq!(system.finish(thread, 6), Ok(6));
    assert_eq!(words(&mut system, thread, B), [0, 5]);
    assert_eq!(words(&mut system, thread, D), [ONES << 40, ONES << 8]);

    system.store(thread, B, &[ONES; 3]).unwrap();
    assert_eq!(told(&mut system, thread, MSGRCV, &[1, B, 16], 8), Ok(8));
    assert_eq!(words(&mut system, thread, B), [0, 0, ONES]);
}

#[test]
fn names_end_with_a_nul() {
    for (number, arguments) in [(GETCWD, [A, 16, 0]), (LISTXATTR, [0, A, 16])] {
        for (result, outcome) in [(0, Ok(0)), (4, Ok(4)), (3, Err(BadResult)), (5, Err(BadResult))]
        {
            let (mut system, thread) = calling(number, &arguments, &[(A - 8, &[ONES])]);
            system.copy_to_user(thread, A, b"/ab\0cd").unwrap();
            assert_eq!(system.finish(thread, result), outcome, "{number}: {result}");
        }
    }
}

#[test]
fn directory_entries_fill_the_result_exactly_and_end_with_a_nul() {
    let entry = |size: u64, end: u64| [ONES, ONES, end << 56 | 0x6108 << 16 | size];
    for (entries, result, is_sound) in [
        ([entry(24, 0), entry(24, 0)], 48, true),
        ([entry(48, 1), entry(9, 0)], 48, true),
        ([entry(24, 0), entry(0, 1)], 24, true),
        ([entry(0, 1), entry(0, 1)], 0, true),
        ([entry(24, 0), entry(24, 1)], 48, false),
        ([entry(24, 0), entry(32, 0)], 48, false),
        ([entry(24, 0), entry(0, 0)], 48, false),
        ([entry(23, 0), entry(0, 0)], 23, false),
    ] {
        let (mut system, thread) = calling(GETDENTS64, &[3, A, 64], &[]);
        system.copy_to_user(thread, A, entries.as_bytes()).unwrap();
        let expected = if is_sound { Ok(result) } else { Err(BadResult) };
        assert_eq!(system.finish(thread, result), expected, "{entries:x?}");
    }
}

#[test]
fn a_word_that_sizes_a_buffer_grows_only_with_an_error_that_says_so() {
    for (size, result, outcome) in [
        (20, 0, Ok(0)),
        (8, 0, Ok(0)),
        (21, EOVERFLOW, Ok(EOVERFLOW)),
        (21, EINVAL, Ok(EINVAL)),
        (21, 0, Err(BadResult)),
        (21, EINTR, Err(BadResult)),
    ] {
        let (mut system, thread) = calling(NAME_TO_HANDLE_AT, &[3, 0, A], &[(A, &[20])]);
        put(&mut system, thread, A, 4, size).unwrap();
        assert_eq!(system.finish(thread, result), outcome, "{size}");
    }
}

#[test]
fn a_length_that_the_kernel_writes_back_is_no_greater_than_the_buffer() {
    const GETREGSET: u64 = 0x4204;
    const SIOCGIFCONF: u64 = 0x8912;
    for (number, arguments, memory, field, size, most) in [
        (RECVMSG, [3, A, 0, 0], MESSAGE, A + 40, 8, 24),
        (PTRACE, [GETREGSET, 5, 1, A], &[(A, &[B, 20])], A + 8, 8, 20),
        (IOCTL, [3, SIOCGIFCONF, A, 0], &[(A, &[80, B])], A, 4, 80),
        (IOCTL, [3, SIOCGIFCONF, A, 0], &[(A, &[80, 0])], A, 4, i32::MAX as u64),
        (SENDMMSG, [3, A, 2, 1], MESSAGES, A + 56, 4, 8),
        (RECVMMSG, [3, A + 64, 1, 0], MESSAGES, A + 120, 4, 16),
        (RECVMMSG, [3, A, 2, MSG_TRUNC], MESSAGES, A + 56, 4, i32::MAX as u64),
    ] {
        let (mut system, thread) = calling(number, &arguments, memory);
        assert_field(&mut system, thread, field, size, most);
        let result = match number {
            SENDMMSG | RECVMMSG => 1,
            RECVMSG => EIO,
            _ => 0,
        };
        system.finish(thread, result).unwrap();
        assert_eq!(system.load(thread, field), Ok(most), "{number}");
    }
}

#[test]
fn the_length_of_an_address_is_cut_to_its_buffer() {
    for (number, arguments) in [(RECVMSG, [3, A, 0]), (GETSOCKNAME, [3, B, A + 8])] {
        for (written, found) in [(16, 16), (110, 20)] {
            let (mut system, thread) = calling(number, &arguments, BARE_MESSAGE);
            assert_eq!(put(&mut system, thread, A + 8, 1, 0xff), Err(NotGranted));
            assert_eq!(put(&mut system, thread, A + 8, 8, 0), Err(NotGranted));
            put(&mut system, thread, A + 8, 4, written).unwrap();
            system.finish(thread, 0).unwrap();
            assert_eq!(system.load(thread, A + 8), Ok(found));
        }
    }
}

#[test]
fn each_message_that_is_counted_has_had_its_length_written() {
    for (lengths, result, is_sound) in
        [(0, 0, true), (0, 1, false), (1, 1, true), (1, 2, false), (2, 2, true), (2, 3, false)]
    {
        for number in [SENDMMSG, RECVMMSG] {
            let (mut system, thread) = calling(number, &[3, A, 2], MESSAGES);
            (0..lengths).for_each(|it| put(&mut system, thread, A + it * 64 + 56, 4, 1).unwrap());
            let expected = if is_sound { Ok(result) } else { Err(BadResult) };
            assert_eq!(system.finish(thread, result), expected, "{number}: {lengths} lengths");
        }
    }
}

#[test]
fn the_length_of_a_message_counts_only_its_own_buffers() {
    let (mut system, thread) = calling(RECVMMSG, &[3, A, 2], MESSAGES);
    put(&mut system, thread, A + 56, 4, 2).unwrap();
    put(&mut system, thread, A + 120, 4, 9).unwrap();
    system.finish(thread, 2).unwrap();
    assert_eq!(system.load(thread, C), Ok(ONES << 16));
    assert_eq!(words(&mut system, thread, D), [0, ONES << 8]);
}

#[test]
fn poll_lets_the_kernel_write_only_revents() {
    let array = A + 2;
    let (mut system, thread) = calling(PPOLL, &[array, 3], &[(array, &[3, 4, 5, 6])]);
    for offset in 0..32 {
        for size in [1, 2, 4, 8] {
            let is_revents = offset % 8 == 6 && size == 2 && offset < 24;
            let expected = if is_revents { Ok(()) } else { Err(NotGranted) };
            assert_eq!(put(&mut system, thread, array + offset, size, 1), expected, "{offset}");
        }
    }
    system.finish(thread, 3).unwrap();
    assert_eq!(words(&mut system, thread, array), [1 << 48 | 3, 1 << 48 | 4, 1 << 48 | 5, 6]);
}

#[test]
fn no_count_exceeds_what_linux_moves_in_one_call() {
    greatest_result(WRITE, &[1, A, ONES], &[], i32::MAX as u64);
}

#[test]
fn a_name_of_fixed_size_ends_with_a_nul_and_keeps_nothing_old() {
    const PR_GET_NAME: u64 = 16;
    for (number, arguments, size) in [(UNAME, [A, 0], 390), (PRCTL, [PR_GET_NAME, A], 16)] {
        for (written, expected) in [(1, Ok(0x61)), (size, Err(BadResult))] {
            let (mut system, thread) = calling(number, &arguments, &[(A, &[ONES; 50])]);
            system.copy_to_user(thread, A, &vec![0x61; written]).unwrap();
            assert_eq!(system.finish(thread, 0).and_then(|_| system.load(thread, A)), expected);
        }
    }
}

#[test]
fn capget_with_no_buffer_may_report_its_version() {
    const VERSION_3: u64 = 0x2008_0522;
    for (buffer, expected) in [(0, Ok(0)), (B, Err(BadResult))] {
        let (mut system, thread) = calling(CAPGET, &[A, buffer], &[]);
        put(&mut system, thread, A, 4, VERSION_3).unwrap();
        assert_eq!(system.finish(thread, 0), expected);
    }
}

#[test]
fn a_call_does_not_return_in_a_process_that_was_stopped_meanwhile() {
    let (mut system, thread) = stranger();
    let sibling = spawn(&mut system, thread);
    system.begin(thread, GETPID, &[]);
    assert_eq!(told(&mut system, sibling, WRITE, &[1, A, 1], 2), Err(BadResult));
    assert_eq!(system.finish(thread, 1), Err(BadResult));
}

#[test]
fn a_count_that_goes_beyond_what_was_written_is_filled_up() {
    for written in 0..4 {
        let (mut system, thread) = calling(READ, &[0, A, 8], &[(A, &[ONES])]);
        (0..written).for_each(|it| put(&mut system, thread, A + it, 1, 0xff).unwrap());
        assert_eq!(system.finish(thread, written + 1), Ok(written + 1));
        assert_eq!(system.load(thread, A), Ok(!(0xff << (8 * written))));
    }
}
