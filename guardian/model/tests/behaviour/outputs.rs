// SPDX-License-Identifier: BSD-3-Clause
//! What a program finds in an output that the kernel has not written, and in a length.

use crate::*;

const ONES: u64 = u64::MAX;
const ERANGE: u64 = 34u64.wrapping_neg();

#[test]
fn a_structure_that_a_result_vouches_for_keeps_nothing_old() {
    for (number, arguments, result, zeros) in [
        (FSTAT, [3, A], 0, 16),
        (FSTAT, [3, A], EIO, 0),
        (NANOSLEEP, [B, A], EINTR, 2),
        (NANOSLEEP, [B, A], 0, 0),
        (GETGROUPS, [8, A], 4, 2),
    ] {
        let (mut system, thread) = calling(number, &arguments, &[(A, &[ONES; 17])]);
        assert_eq!(system.finish(thread, result), Ok(result));
        let expected = std::array::from_fn(|index| if index < zeros { 0 } else { ONES });
        assert_eq!(words::<17>(&mut system, thread, A), expected, "{number}: {result}");
    }
}

#[test]
fn a_status_is_owed_only_for_a_child_that_was_found() {
    for (result, expected) in [(0, ONES), (7, ONES << 32)] {
        let (mut system, thread) = calling(WAIT4, &[ONES, A, 1], &[(A, &[ONES])]);
        assert_eq!(system.finish(thread, result), Ok(result));
        assert_eq!(system.load(thread, A), Ok(expected));
    }
}

#[test]
fn what_the_kernel_skips_changes_only_as_the_call_ends() {
    let (mut system, thread) = holding(&[(A, &[ONES; 16])]);
    let sibling = spawn(&mut system, thread);
    system.begin(thread, FSTAT, &[3, A]);
    put(&mut system, thread, A + 8, 8, 5).unwrap();
    assert_eq!(words(&mut system, sibling, A), [ONES, 5, ONES]);
    system.finish(thread, 0).unwrap();
    assert_eq!(words(&mut system, sibling, A), [0, 5, 0]);
}

#[test]
fn a_length_is_written_as_the_call_ends_and_says_how_much_is_owed() {
    let (mut system, thread) = holding(&[(A, &[24]), (B, &[ONES; 3])]);
    let sibling = spawn(&mut system, thread);
    system.begin(thread, GETSOCKNAME, &[3, B, A]);
    put(&mut system, thread, A, 4, 16).unwrap();
    assert_eq!(system.load(sibling, A), Ok(24));
    system.finish(thread, 0).unwrap();
    assert_eq!(system.load(sibling, A), Ok(16));
    assert_eq!(words(&mut system, thread, B), [0, 0, ONES]);
}

#[test]
fn an_address_is_longer_than_its_buffer_only_as_far_as_its_family_allows() {
    for (family, buffer, written, found) in [
        (Some(AF_INET), 8, 16, 16),
        (Some(AF_INET), 8, 110, 16),
        (Some(AF_INET), 20, 110, 20),
        (Some(AF_UNIX), 20, 110, 110),
        (Some(AF_UNIX), 20, 4000, 111),
        (Some(AF_UNIX), 16, 110, 16),
        (Some(17), 20, 128, 20),
        (None, 16, 110, 16),
    ] {
        let (mut system, thread) = holding(&[(A, &[buffer]), (B, &[ONES; 4])]);
        family.inspect(|&it| _ = told(&mut system, thread, SOCKET, &[it, 1], 3).unwrap());
        system.begin(thread, GETSOCKNAME, &[3, B, A]);
        put(&mut system, thread, A, 4, written).unwrap();
        system.finish(thread, 0).unwrap();
        assert_eq!(system.load(thread, A), Ok(found), "{family:?}: {written} for {buffer}");
        assert_eq!(system.load(thread, B + 24), Ok(ONES));
    }
}

#[test]
fn an_option_is_longer_than_its_buffer_only_if_the_program_asks_or_is_told_so() {
    for (buffer, given, result, found) in [(B, 8, 0, 8), (B, 8, ERANGE, 64), (0, 0, 0, 64)] {
        let (mut system, thread) = calling(GETSOCKOPT, &[3, 1, 59, buffer, A], &[(A, &[given])]);
        put(&mut system, thread, A, 4, 64).unwrap();
        assert_eq!(system.finish(thread, result), Ok(result));
        assert_eq!(system.load(thread, A), Ok(found), "{given}: {result}");
    }
}

#[test]
fn what_tcp_discards_leaves_the_buffer_alone() {
    for (kind, expected) in [(SOCK_STREAM, ONES), (SOCK_DGRAM, 0)] {
        let (mut system, thread) = holding(&[(A, &[ONES])]);
        told(&mut system, thread, SOCKET, &[AF_INET, kind], 3).unwrap();
        assert_eq!(told(&mut system, thread, RECVFROM, &[3, A, 8, MSG_TRUNC], 8), Ok(8));
        assert_eq!(system.load(thread, A), Ok(expected));
    }
}
