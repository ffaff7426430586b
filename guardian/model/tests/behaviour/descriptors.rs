// SPDX-License-Identifier: BSD-3-Clause
//! The descriptors that the kernel may hand out, and those that the Guardian follows.

use crate::*;
use zerocopy::IntoBytes;

const MINUS_TWO: u64 = (-2i32) as u32 as u64;

/// A process that has made descriptor 5, as a socket.
fn with_socket() -> (System, u64) {
    let (mut system, thread) = stranger();
    assert_eq!(told(&mut system, thread, SOCKET, &[AF_INET, SOCK_STREAM], 5), Ok(5));
    (system, thread)
}

/// Whether the kernel may give a file this number. If not, the process is stopped.
fn is_free(system: &mut System, thread: u64, number: u64) -> bool {
    told(system, thread, OPENAT, &[], number).is_ok()
}

#[test]
fn a_pair_of_descriptors_has_none_that_is_negative_or_followed() {
    for (number, arguments) in [(PIPE2, [A, 0, 0, 0]), (SOCKETPAIR, [AF_UNIX, 1, 0, A])] {
        for (second, expected) in [(7, Ok(0)), (MINUS_TWO, Err(BadResult)), (5, Err(BadResult))] {
            let (mut system, thread) = with_socket();
            system.begin(thread, number, &arguments);
            put(&mut system, thread, A, 8, second << 32 | 6).unwrap();
            assert_eq!(system.finish(thread, 0), expected, "{number}: {second:#x}");
        }
    }
}

#[test]
fn control_messages_are_whole_and_bring_only_possible_descriptors() {
    const RIGHTS: u64 = 1 << 32 | 1;
    const OTHER: u64 = 2 << 32 | 1;
    for (message, length, expected) in [
        ([24, RIGHTS, 7 << 32 | 6], 24, Ok(0)),
        ([20, RIGHTS, MINUS_TWO << 32 | 6], 24, Ok(0)),
        ([24, OTHER, MINUS_TWO], 24, Ok(0)),
        ([24, RIGHTS, MINUS_TWO << 32 | 6], 24, Err(BadResult)),
        ([20, RIGHTS, 5], 24, Err(BadResult)),
        ([32, OTHER, 0], 24, Err(BadResult)),
        ([8, OTHER, 0], 24, Err(BadResult)),
    ] {
        let (mut system, thread) = with_socket();
        system.store(thread, A, &[0, 0, 0, 0, C, 64, 0]).unwrap();
        system.begin(thread, RECVMSG, &[5, A, 0]);
        system.copy_to_user(thread, C, message.as_bytes()).unwrap();
        put(&mut system, thread, A + 40, 8, length).unwrap();
        assert_eq!(system.finish(thread, 0), expected, "{message:x?}");
    }
}

#[test]
fn a_new_descriptor_is_no_socket_set_or_signalfd_that_is_still_open() {
    for (number, arguments) in
        [(SOCKET, [AF_INET, 1, 0]), (EPOLL_CREATE1, [0; 3]), (SIGNALFD4, [u64::MAX, A, 8])]
    {
        for is_closed in [false, true] {
            let (mut system, thread) = stranger();
            assert_eq!(told(&mut system, thread, number, &arguments, 5), Ok(5));
            if is_closed {
                told(&mut system, thread, CLOSE, &[5], EIO).unwrap();
            }
            assert_eq!(is_free(&mut system, thread, 5), is_closed, "{number}");
        }
    }
}

#[test]
fn a_socket_is_followed_through_copies_and_closes() {
    const F_DUPFD: u64 = 0;
    for (number, arguments, result, probe, expected) in [
        (DUP, [5, 0, 0], 6, 6, false),
        (DUP, [5, 0, 0], EIO, 6, true),
        (FCNTL, [5, F_DUPFD, 6], 6, 6, false),
        (ACCEPT4, [5, 0, 0], 6, 6, false),
        (DUP3, [5, 6, 0], 6, 6, false),
        (DUP3, [3, 5, 0], 5, 5, true),
        (DUP3, [3, 5, 0], EIO, 5, false),
        (CLOSE_RANGE, [4, 5, 0], 0, 5, true),
        (CLOSE_RANGE, [6, 9, 0], 0, 5, false),
    ] {
        let (mut system, thread) = with_socket();
        assert_eq!(told(&mut system, thread, number, &arguments, result), Ok(result));
        assert_eq!(is_free(&mut system, thread, probe), expected, "{number}: {arguments:?}");
    }
}

#[test]
fn a_child_shares_the_table_or_has_a_copy_of_its_own() {
    for (flags, expected) in [(0, false), (CLONE_FILES, true)] {
        let (mut system, parent) = with_socket();
        let child = clone(&mut system, parent, flags, 0);
        told(&mut system, parent, CLOSE, &[5], 0).unwrap();
        assert!(is_free(&mut system, parent, 5));
        assert_eq!(is_free(&mut system, child, 5), expected);
    }
}

#[test]
fn a_sibling_may_get_a_number_before_the_call_that_closes_it_has_returned() {
    let (mut system, thread) = with_socket();
    let sibling = clone(&mut system, thread, CLONE_VM | CLONE_FILES, STACK - 8 * PAGE);
    system.begin(thread, CLOSE, &[5]);
    assert!(is_free(&mut system, sibling, 5));
}

#[test]
fn a_pair_of_sockets_is_taken_once_however_short_the_heap_is() {
    for spare in (0..1200).step_by(100) {
        let (mut system, thread) = calling(SOCKETPAIR, &[AF_UNIX, 1, 0, A], &[]);
        put(&mut system, thread, A, 8, 7 << 32 | 6).unwrap();
        system.squeeze = Some(blindfold_core::ROOM - 100 + spare);
        assert_eq!(system.finish(thread, 0), Ok(0), "{spare}");
    }
}
