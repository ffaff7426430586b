// SPDX-License-Identifier: BSD-3-Clause
//! What each kind of argument shows the kernel. The sizes are those of Linux's manual pages.

use crate::*;

const MAX_INT: u64 = i32::MAX as u64;
const MINUS_ONE: u64 = u32::MAX as u64;
const ABC: &[u64] = &[u64::from_le_bytes(*b"abc\0efgh")];
const LETTERS: u64 = u64::from_le_bytes(*b"abcdefgh");

#[track_caller]
fn grants(number: u64, arguments: &[u64], memory: Memory, expected: &[Grant]) {
    let (mut system, thread) = calling(number, arguments, memory);
    assert_grants(&mut system, thread, expected);
}

#[test]
fn the_kernel_sees_only_the_bits_that_a_call_uses() {
    let (mut system, thread) = stranger();
    for (number, given, shown) in [
        (GETPID, [7; 6], [0; 6]),
        (LSEEK, [JUNK | 3, JUNK | 4, JUNK | 1, 7, 7, 7], [3, JUNK | 4, 1, 0, 0, 0]),
        (GETDENTS64, [3, TAG | A, JUNK | 24, 7, 7, 7], [3, TAG | A, 24, 0, 0, 0]),
        (PREADV2, [3, 0, 0, 9, 7, 1], [3, 0, 0, 9, 0, 1]),
        (SET_TID_ADDRESS, [A, 7, 7, 7, 7, 7], [A, 0, 0, 0, 0, 0]),
        (SET_ROBUST_LIST, [A, 24, 7, 7, 7, 7], [A, 24, 0, 0, 0, 0]),
        (SEMGET, [JUNK | 1, 2, 3, 7, 7, 7], [1, 2, 3, 0, 0, 0]),
        (SHMGET, [JUNK | 1, JUNK, 3, 7, 7, 7], [1, JUNK, 3, 0, 0, 0]),
        (SENDMMSG, [3, A, 65, 0, 7, 7], [3, A, 65, 0, 0, 0]),
        (JUNK | LSEEK, [3, 4, 1, 7, 7, 7], [3, 4, 1, 0, 0, 0]),
    ] {
        assert_eq!(attempt(&mut system, thread, number, &given), Shown(shown), "call {number}");
    }
}

#[test]
fn an_unknown_command_never_reaches_the_kernel() {
    const SIGEV_THREAD: u64 = 2;
    let (mut system, thread) = holding(&[(A, &[0, SIGEV_THREAD << 32])]);
    for (number, arguments, error) in [
        (IOCTL, [3, 0x1234], ENOTTY),
        (PTRACE, [9999, 0], EIO),
        (PRCTL, [9999, 0], EINVAL),
        (SECCOMP, [9999, 0], EINVAL),
        (FUTEX, [A, 99], ENOSYS),
        (KEYCTL, [9999, 0], ENOSYS),
        (MQ_NOTIFY, [3, A], ENOSYS),
        (RESTART_SYSCALL, [0, 0], EINTR),
    ] {
        assert_eq!(attempt(&mut system, thread, number, &arguments), Answered(error), "{number}");
    }
}

#[test]
fn an_unknown_fcntl_reaches_the_kernel_without_its_command_and_can_only_fail() {
    let (mut system, thread) = stranger();
    assert_eq!(attempt(&mut system, thread, FCNTL, &[3, 9999, A]), Shown(six(&[3, MINUS_ONE])));
    assert_eq!(told(&mut system, thread, FCNTL, &[3, 9999, A], 0), Err(BadResult));
}

#[test]
fn a_structure_is_granted_whole_and_in_its_own_direction() {
    grants(FSTAT, &[3, A], &[], &[Writes(A, 128)]);
    grants(FSTAT, &[3, TAG | A], &[], &[Writes(A, 128)]);
    grants(UNAME, &[A], &[], &[Writes(A, 390)]);
    grants(PIPE2, &[A], &[], &[Writes(A, 8)]);
    grants(NANOSLEEP, &[A, B], &[], &[Reads(A, 16), Writes(B, 16)]);
    grants(WAIT4, &[1, A, 0, B], &[], &[Writes(A, 4), Writes(B, 144)]);
    grants(SENDFILE, &[3, 4, A, 1], &[], &[Reads(A, 8), Writes(A, 8)]);
    grants(TIMER_CREATE, &[0, A, B], &[], &[Reads(A, 64), Writes(B, 4)]);
    grants(MQ_NOTIFY, &[3, A], &[], &[Reads(A, 64)]);
    grants(RT_SIGSUSPEND, &[A, 8], &[], &[Reads(A, 8)]);
    grants(RT_SIGTIMEDWAIT, &[A, B, C, 8], &[], &[Reads(A, 8), Writes(B, 128), Reads(C, 16)]);
}

#[test]
fn a_command_decides_what_is_granted() {
    const TCSETS: u64 = 0x5402;
    const F_GETLK: u64 = 5;
    const F_SETFL: u64 = 4;
    const Q_GETFMT: u64 = 0x80_0004 << 8;
    grants(IOCTL, &[3, TCGETS, A], &[], &[Writes(A, 36)]);
    grants(IOCTL, &[3, JUNK | TCSETS, A], &[], &[Reads(A, 36)]);
    grants(FCNTL, &[3, F_GETLK, A], &[], &[Reads(A, 32), Writes(A, 32)]);
    grants(FCNTL, &[3, F_SETFL, A], &[], &[]);
    grants(FUTEX, &[A, FUTEX_WAIT | FUTEX_PRIVATE_FLAG, 0, B], &[], &[Reads(A, 4), Reads(B, 16)]);
    grants(FUTEX, &[A, FUTEX_WAKE, 1, B], &[], &[]);
    grants(FUTEX, &[A, FUTEX_LOCK_PI], &[], &[Reads(A, 4)]);
    grants(QUOTACTL, &[Q_GETFMT | 1, A, 0, B], &[(A, ABC)], &[Reads(A, 4), Writes(B, 4)]);
    grants(GET_ROBUST_LIST, &[5, A, B], &[], &[Writes(A, 8), Writes(B, 8)]);
}

#[test]
fn a_size_comes_from_another_argument() {
    grants(WRITE, &[1, A, 0], &[], &[]);
    grants(WRITE, &[1, A, u64::MAX], &[], &[Reads(A, MAX_INT)]);
    grants(BIND, &[3, A, JUNK | 20], &[], &[Reads(A, 20)]);
    grants(BIND, &[3, A, MINUS_ONE], &[], &[]);
    grants(SETGROUPS, &[3, A], &[], &[Reads(A, 12)]);
    grants(SEMOP, &[1, A, 5], &[], &[Reads(A, 30)]);
    grants(MSGSND, &[1, A, 5], &[], &[Reads(A, 13)]);
    grants(MINCORE, &[ARENA, 2 * PAGE + 1, A], &[], &[Writes(A, 3)]);
    grants(SET_MEMPOLICY, &[0, A, 129], &[], &[Reads(A, 16)]);
    grants(SET_MEMPOLICY, &[0, A, 130], &[], &[Reads(A, 24)]);
    grants(PSELECT6, &[129, A], &[], &[Reads(A, 24), Writes(A, 24)]);
    grants(PPOLL, &[A, 3], &[], &[Reads(A, 24)]);
}

#[test]
fn a_size_comes_from_the_buffer_itself() {
    const ONE_SET: &[u64] = &[0x1998_0330];
    const TWO_SETS: &[u64] = &[0x2008_0522];
    grants(SCHED_SETATTR, &[0, A], &[(A, &[56])], &[Reads(A, 56)]);
    grants(SCHED_SETATTR, &[0, A], &[(A, &[0])], &[Reads(A, 48)]);
    grants(PERF_EVENT_OPEN, &[A], &[(A, &[120 << 32])], &[Reads(A, 120)]);
    grants(PERF_EVENT_OPEN, &[A], &[(A, &[MINUS_ONE << 32])], &[Reads(A, PAGE)]);
    grants(OPEN_BY_HANDLE_AT, &[3, A], &[(A, &[20])], &[Reads(A, 28)]);
    grants(OPEN_BY_HANDLE_AT, &[3, A], &[(A, &[MINUS_ONE])], &[Reads(A, PAGE)]);
    grants(NAME_TO_HANDLE_AT, &[3, 0, A], &[(A, &[20])], &[Reads(A, 8), Writes(A, 28)]);
    grants(CAPGET, &[A, B], &[(A, ONE_SET)], &[Reads(A, 8), Writes(A, 8), Writes(B, 12)]);
    grants(CAPSET, &[A, B], &[(A, TWO_SETS)], &[Reads(A, 8), Writes(A, 8), Reads(B, 24)]);
    grants(GETSOCKNAME, &[3, A, B], &[(B, &[JUNK | 20])], &[Writes(A, 20), Reads(B, 4)]);
    grants(GETSOCKNAME, &[3, A, B], &[(B, &[MINUS_ONE])], &[Reads(B, 4)]);
}

#[test]
fn a_null_or_bad_pointer_is_not_granted_and_the_call_goes_on() {
    for pointer in [0, TAG, ARENA, USER_END] {
        let (mut system, thread) = calling(NAME_TO_HANDLE_AT, &[3, pointer, pointer, B], &[]);
        assert_grants(&mut system, thread, &[Writes(B, 4)]);
        assert_eq!(system.copy_from_user(thread, pointer, 1), Err(NotGranted));
    }
    let (mut system, thread) = calling(MSGRCV, &[1, 0, 64], &[]);
    assert_eq!(system.copy_to_user(thread, 8, &[0]), Err(NotGranted));
    let (mut system, thread) = calling(WRITEV, &[1, A, 1], &[(A, &[0, 64])]);
    assert_eq!(system.copy_from_user(thread, 8, 1), Err(NotGranted));
}

#[test]
fn a_string_ends_at_its_nul_or_its_limit() {
    let (edge, end) = (SCRATCH + PAGE - 8, SCRATCH + 2 * PAGE - 8);
    grants(OPENAT, &[0, A], &[(A, &[LETTERS; 17])], &[Reads(A, 137)]);
    grants(OPENAT, &[0, edge + 3], &[(edge, &[LETTERS; 2])], &[Reads(edge + 3, 14)]);
    grants(OPENAT, &[0, end], &[(end, ABC)], &[Reads(end, 4)]);
    grants(OPENAT, &[0, end], &[(end, &[LETTERS])], &[]);
    grants(OPENAT, &[0, D - 64], &[(D - 64, &[LETTERS; 512])], &[Reads(D - 64, PAGE)]);
    grants(PRCTL, &[PR_SET_NAME, A], &[(A, &[LETTERS; 3])], &[Reads(A, 15)]);
    grants(PRCTL, &[PR_SET_NAME, A], &[(A, ABC)], &[Reads(A, 4)]);
}

#[test]
fn execve_shows_its_arrays_in_order_and_each_string_after_its_pointer() {
    let memory: Memory = &[(A, &[C, D, 0, B]), (B, ABC), (C, &[LETTERS]), (D, ABC)];
    for (number, arguments) in [(EXECVE, [B, A, 0, 0]), (EXECVEAT, [3, B, 0, A])] {
        let (mut system, thread) = calling(number, &arguments, memory);
        let mut read = |at| system.copy_from_user(thread, at, 64).map_or(0, |bytes| bytes.len());
        assert_eq!([B, C, A + 8].map(&mut read), [4, 0, 0]);
        assert_eq!([A, C, D].map(&mut read), [8, 9, 0]);
        assert_eq!([A + 8, C, D, B].map(&mut read), [8, 0, 4, 4]);
        assert_eq!([A + 16, A + 24, A, C].map(&mut read), [8, 0, 8, 9]);
    }
}

#[test]
fn execve_shows_no_longer_a_string_than_linux_would_take() {
    const LONGEST: u64 = 32 * PAGE;
    let (mut system, thread) = stranger();
    mmap(&mut system, thread, ARENA, 33, PROT_READ, MAP_PRIVATE);
    (0..33).for_each(|page| _ = system.load(thread, ARENA + page * PAGE).unwrap());
    system.store(thread, C + 8, &[ARENA]).unwrap();
    system.begin(thread, EXECVE, &[0, C + 8, 0]);
    system.copy_from_user(thread, C + 8, 8).unwrap();
    let ends =
        [LONGEST - 1, LONGEST].map(|it| system.copy_from_user(thread, ARENA + it, 1).map(drop));
    assert_eq!(ends, [Ok(()), Err(NotGranted)]);
}

#[test]
fn vectors_grant_their_buffers() {
    let vectors: Memory = &[(A, &[B, 5, 0, 0, TAG | C, 7, D, 9])];
    grants(WRITEV, &[1, A, 3], vectors, &[Reads(A, 48), Reads(B, 5), Reads(C, 7)]);
    grants(READV, &[1, TAG | A, 3], vectors, &[Reads(A, 48), Writes(B, 5), Writes(C, 7)]);
    grants(WRITEV, &[1, A, 1025], vectors, &[]);
    grants(WRITEV, &[1, A, 1], &[(A, &[B, u64::MAX])], &[Reads(A, 16), Reads(B, MAX_INT)]);
}

#[test]
fn vectors_may_touch_overlap_and_come_in_any_order() {
    let vectors: Memory = &[(A, &[B + 21, 4, B + 12, 8, B + 2, 3, B, 12])];
    let (mut system, thread) = calling(WRITEV, &[1, A, 4], vectors);
    let first_move = [thread, Move::Read as u64, B + 6, linear(BUFFER), 64];
    assert_eq!(system.call(Call::MoveUmem, &first_move), Ok(14));
    assert_grants(&mut system, thread, &[Reads(A, 64), Reads(B, 20), Reads(B + 21, 4)]);
}

#[test]
fn a_message_grants_its_name_its_vectors_and_its_control_data() {
    let message: Memory = &[(A, &[B, JUNK | 20, A + 128, 1, C, 24, 0]), (A + 128, &[D, 9])];
    let (header, vector) = (Reads(A, 56), Reads(A + 128, 16));
    grants(SENDMSG, &[3, A], message, &[header, vector, Reads(B, 20), Reads(C, 24), Reads(D, 9)]);
    let filled = [header, vector, Writes(A + 48, 4), Writes(B, 20), Writes(C, 24), Writes(D, 9)];
    grants(RECVMSG, &[3, A], message, &filled);
    grants(SENDMSG, &[3, A], &[(A, &[B, 500])], &[header, Reads(B, 128)]);
}

#[test]
fn several_messages_are_granted_one_by_one() {
    let headers = [[0, 0, B, 1, 0, 0, 0, 0], [0; 8], [0, 0, B + 16, 1, 0, 0, 0, 0]];
    let memory: Memory = &[(A, headers.as_flattened()), (B, &[C, 5, D, 7])];
    let (mut system, thread) = calling(SENDMMSG, &[3, A, 3], memory);
    for (header, buffers) in [
        (A, &[Reads(B, 16), Reads(C, 5)][..]),
        (A + 64, &[]),
        (A + 128, &[Reads(B + 16, 16), Reads(D, 7)]),
    ] {
        assert_grants(&mut system, thread, &[&[Reads(header, 56)], buffers].concat());
        put(&mut system, thread, header + 56, 4, 0).unwrap();
    }
    assert_grants(&mut system, thread, &[]);
    let filled = [Reads(A, 56), Reads(B, 16), Writes(A + 48, 4), Writes(C, 5)];
    grants(RECVMMSG, &[3, A, 1], memory, &filled);
}

#[test]
fn a_batch_may_have_more_than_64_messages() {
    let (mut system, thread) = calling(SENDMMSG, &[3, SCRATCH, 100], &[(A, &[0]), (D, &[0])]);
    (0..100).for_each(|it| put(&mut system, thread, SCRATCH + it * 64 + 56, 4, 0).unwrap());
    assert_eq!(system.finish(thread, 100), Ok(100));
}

#[test]
fn other_nested_pointers_are_followed() {
    const GETREGSET: u64 = 0x4204;
    const SETREGSET: u64 = 0x4205;
    const SIOCGIFCONF: u64 = 0x8912;
    const ATTACH_FILTER: u64 = 26;
    grants(PTRACE, &[GETREGSET, 5, 1, A], &[(A, &[B, 20])], &[Reads(A, 16), Writes(B, 20)]);
    grants(PTRACE, &[SETREGSET, 5, 1, A], &[(A, &[B, 20])], &[Reads(A, 16), Reads(B, 20)]);
    grants(IOCTL, &[3, SIOCGIFCONF, A], &[(A, &[JUNK | 80, B])], &[Reads(A, 16), Writes(B, 80)]);
    let filter: Memory = &[(A, &[0x7777_0003, B])];
    grants(SETSOCKOPT, &[3, 1, ATTACH_FILTER, A, 16], filter, &[Reads(A, 16), Reads(B, 24)]);
    grants(SETSOCKOPT, &[3, 6, ATTACH_FILTER, A, 16], filter, &[Reads(A, 16)]);
    grants(PSELECT6, &[0, 0, 0, 0, 0, A], &[(A, &[B, 8])], &[Reads(A, 16), Reads(B, 8)]);
    let waiters: Memory = &[(A, &[0, B, 2, 0, 0, 2, 0, C, 2, 0, D, 2])];
    grants(FUTEX_WAITV, &[A, 3], waiters, &[Reads(A, 72), Reads(B, 4), Reads(C, 4)]);
    grants(FUTEX_WAITV, &[A, 129], &[], &[Reads(A, 128 * 24)]);
}

#[test]
fn what_linux_reads_for_nothing_is_shown_as_zeros() {
    const SIOCATMARK: u64 = 0x8905;
    for (number, arguments, reads, writes) in
        [(IOCTL, [3, SIOCATMARK, A], 40, 4), (MSGRCV, [1, A, 48], 48, 56)]
    {
        let (mut system, thread) = calling(number, &arguments, &[(A, &[LETTERS; 8])]);
        assert_eq!(system.copy_from_user(thread, A, 64), Ok(vec![0; reads]));
        assert_grants(&mut system, thread, &[Reads(A, reads as u64), Writes(A, writes)]);
        system.finish(thread, EIO).unwrap();
        system.pause(thread);
        assert_grants(&mut system, thread, &[]);
    }
}

#[test]
fn a_semaphore_set_is_as_large_as_the_least_that_was_asked_for() {
    const GETALL: u64 = 13;
    const SETALL: u64 = 17;
    let (mut system, thread) = stranger();
    for (count, set) in [(7, 40), (5, 40), (9, 40), (0, 40), (3, 41)] {
        assert_eq!(told(&mut system, thread, SEMGET, &[1, count], set), Ok(set));
    }
    for (set, command, expected) in
        [(40, SETALL, &[Reads(A, 10)][..]), (41, GETALL, &[Writes(A, 6)]), (42, SETALL, &[])]
    {
        system.begin(thread, SEMCTL, &[set, 0, command, A]);
        assert_grants(&mut system, thread, expected);
    }
}

#[test]
fn a_call_that_cannot_begin_has_no_grant_and_can_only_fail_or_restart() {
    for (result, outcome) in [(ENOMEM, Ok(ENOMEM)), (0, Err(BadResult))] {
        let (mut system, thread) = holding(&[(A, ABC)]);
        let trap = system.svc(1, GETXATTR, &[A, D, B, 8]);
        assert_eq!(trap, Err(Trap::Guardian(NeedRead, SCRATCH + PAGE, true)));
        assert_grants(&mut system, thread, &[]);
        assert_eq!(system.finish(thread, result), outcome);
    }
}

#[test]
fn getrandom_fills_its_buffer_as_far_as_that_goes() {
    const MOST: u64 = 320 << 10;
    let (mut system, thread) = stranger();
    let (edge, end) = (SCRATCH + PAGE - 8, SCRATCH + 2 * PAGE - 8);
    assert_eq!(attempt(&mut system, thread, GETRANDOM, &[edge, 16, 6]), Answered(EINVAL));
    assert_eq!(attempt(&mut system, thread, GETRANDOM, &[end, 9, 0]), Answered(8));
    assert_ne!(system.load(thread, end), Ok(0));
    assert_eq!(attempt(&mut system, thread, GETRANDOM, &[edge, 16, JUNK | 5]), Answered(16));
    let [before, first, second, after] = words(&mut system, thread, edge - 8);
    assert!((before, after) == (0, 0) && first != 0 && second != 0 && first != second);

    mmap(&mut system, thread, ARENA, MOST / PAGE, DATA, MAP_SHARED);
    (0..MOST / PAGE).for_each(|page| system.store(thread, ARENA + page * PAGE, &[0]).unwrap());
    assert_eq!(attempt(&mut system, thread, GETRANDOM, &[ARENA, u64::MAX]), Answered(MOST));
    assert_ne!(system.load(thread, ARENA + MOST - 8), Ok(0));
}
