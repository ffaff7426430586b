// SPDX-License-Identifier: BSD-3-Clause
//! The tokens that the kernel has in place of `epoll_event.data`.

use crate::*;
use zerocopy::IntoBytes;

const SET: u64 = 4;
const FILE: u64 = 5;

/// Begins to add or change a registration, and returns the token that the kernel sees.
fn offer(system: &mut System, thread: u64, how: u64, [set, file]: [u64; 2], data: u64) -> u64 {
    system.store(thread, A, &[1, data]).unwrap();
    system.begin(thread, EPOLL_CTL, &[set, how, file, A]);
    u64::from_le_bytes(system.copy_from_user(thread, A + 8, 8).unwrap().try_into().unwrap())
}

/// Adds a descriptor to a set.
pub fn watch(system: &mut System, thread: u64, descriptors: [u64; 2], data: u64) -> u64 {
    let token = offer(system, thread, EPOLL_CTL_ADD, descriptors, data);
    system.finish(thread, 0).map(|_| token).unwrap()
}

/// The data that the program gets for a token.
pub fn event(system: &mut System, thread: u64, set: u64, token: u64) -> Result<u64> {
    system.begin(thread, EPOLL_PWAIT, &six(&[set, B, 1]));
    let written = system.copy_to_user(thread, B, [1, token].as_bytes());
    system.finish(thread, written.is_ok().into()).unwrap();
    written.and_then(|_| system.load(thread, B + 8))
}

/// A process with one registration, whose data is 77, and its token.
fn watching() -> (System, u64, u64) {
    let (mut system, thread) = stranger();
    let token = watch(&mut system, thread, [SET, FILE], 77);
    (system, thread, token)
}

/// The same, waiting for up to three events at `B`.
fn waiting() -> (System, u64, u64) {
    let (mut system, thread, token) = watching();
    system.begin(thread, EPOLL_PWAIT, &six(&[SET, B, 3]));
    (system, thread, token)
}

#[test]
fn the_kernel_sees_the_events_and_a_token_that_is_new_each_time() {
    let (mut system, thread, first) = watching();
    system.store(thread, A, &[JUNK | 1, 77, 78]).unwrap();
    system.begin(thread, EPOLL_CTL, &[JUNK | SET, EPOLL_CTL_MOD, JUNK | FILE, A]);
    let seen = system.copy_from_user(thread, A, 24).unwrap();
    assert_eq!((seen.len(), &seen[..8]), (16, 1u64.as_bytes()));
    assert!([first, 77].iter().all(|it| it.as_bytes() != &seen[8..]));
    assert_grants(&mut system, thread, &[Reads(A, 16)]);
}

#[test]
fn a_token_that_was_never_given_is_no_event() {
    let (mut system, thread, token) = watching();
    for forged in [77, token + 1000, 0] {
        assert_eq!(event(&mut system, thread, SET, forged), Err(UnknownToken));
    }
}

#[test]
fn a_token_takes_the_place_of_the_last_only_if_its_call_succeeds() {
    for (how, result, expected) in [
        (EPOLL_CTL_MOD, 0, [Err(UnknownToken), Ok(78)]),
        (EPOLL_CTL_MOD, EIO, [Ok(77), Err(UnknownToken)]),
        (EPOLL_CTL_ADD, FIRST_ERROR, [Ok(77), Err(UnknownToken)]),
    ] {
        let (mut system, thread, old) = watching();
        let new = offer(&mut system, thread, how, [SET, FILE], 78);
        system.finish(thread, result).unwrap();
        assert_eq!([old, new].map(|it| event(&mut system, thread, SET, it)), expected);
    }
}

#[test]
fn a_sibling_gets_each_tokens_own_data_while_a_change_is_under_way() {
    let (mut system, thread, old) = watching();
    let sibling = clone(&mut system, thread, CLONE_VM | CLONE_FILES, STACK - 8 * PAGE);
    let new = offer(&mut system, thread, EPOLL_CTL_ADD, [SET, FILE], 78);
    assert_eq!([old, new].map(|it| event(&mut system, sibling, SET, it)), [Ok(77), Ok(78)]);
}

#[test]
fn a_registration_that_the_program_removes_gives_no_event_whatever_it_is_told() {
    for result in [0, EIO] {
        let (mut system, thread, token) = watching();
        told(&mut system, thread, EPOLL_CTL, &[SET, JUNK | EPOLL_CTL_DEL, FILE], result).unwrap();
        assert_eq!(event(&mut system, thread, SET, token), Err(UnknownToken));
    }
}

#[test]
fn a_token_is_good_on_its_own_set_under_any_number() {
    let (mut system, thread, token) = watching();
    told(&mut system, thread, DUP, &[SET], 8).unwrap();
    told(&mut system, thread, CLOSE, &[SET], 0).unwrap();
    told(&mut system, thread, EPOLL_CREATE1, &[], SET).unwrap();
    let found = [8, SET, 9].map(|set| event(&mut system, thread, set, token));
    assert_eq!(found, [Ok(77), Err(UnknownToken), Err(UnknownToken)]);
}

#[test]
fn a_registration_belongs_to_its_open_file_and_not_to_the_number() {
    let (mut system, thread, old) = watching();
    told(&mut system, thread, CLOSE, &[FILE], 0).unwrap();
    told(&mut system, thread, OPENAT, &[], FILE).unwrap();
    let new = watch(&mut system, thread, [SET, FILE], 78);
    told(&mut system, thread, EPOLL_CTL, &[SET, EPOLL_CTL_DEL, FILE], 0).unwrap();
    let found = [old, new].map(|it| event(&mut system, thread, SET, it));
    assert_eq!(found, [Ok(77), Err(UnknownToken)]);
}

#[test]
fn a_family_shares_its_tokens_and_another_process_does_not() {
    let (mut system, parent, first) = watching();
    let child = fork(&mut system, parent);
    let second = watch(&mut system, child, [SET, 6], 78);
    assert_eq!(event(&mut system, child, SET, first), Ok(77));
    assert_eq!(event(&mut system, parent, SET, second), Ok(78));
    let other = system.start(&STRANGER).unwrap();
    assert_eq!(event(&mut system, other, SET, first), Err(UnknownToken));
}

#[test]
fn the_kernel_may_forget_a_token_of_the_family_that_it_names() {
    let (mut system, thread, token) = watching();
    let other = system.start(&STRANGER).unwrap();
    for (family, expected) in [(other, Ok(77)), (thread, Err(UnknownToken))] {
        system.call(Call::ForgetEvent, &[family, token]).unwrap();
        assert_eq!(event(&mut system, thread, SET, token), expected);
    }
}

#[test]
fn an_event_that_was_not_written_is_not_counted() {
    for written in 0..3 {
        let (mut system, thread, token) = waiting();
        for at in (B..).step_by(16).take(written) {
            system.copy_to_user(thread, at, [1, token].as_bytes()).unwrap();
        }
        assert_eq!(system.finish(thread, written as u64 + 1), Err(BadResult));
    }
}

#[test]
fn events_are_written_whole_and_in_order() {
    let (mut system, thread, token) = waiting();
    for (offset, size) in [(0, 4), (0, 8), (8, 8)] {
        assert_eq!(put(&mut system, thread, B + offset, size, token), Err(NotGranted), "{offset}");
    }
    let mut write =
        |offset, events| system.copy_to_user(thread, B + offset, [events, token].as_bytes());
    assert_eq!(write(16, 1), Err(NotGranted));
    assert_eq!([write(0, 1), write(0, 1)], [Ok(16), Err(NotGranted)]);
    assert_eq!([write(16, 2), write(32, 4), write(48, 1)], [Ok(16), Ok(16), Err(NotGranted)]);
    assert_eq!(system.finish(thread, 3), Ok(3));
    assert_eq!(words(&mut system, thread, B), [1, 77, 2, 77, 4, 77, 0]);
}

#[test]
fn several_events_move_at_once_up_to_an_unknown_token_or_the_end_of_the_grant() {
    let (mut system, thread, token) = waiting();
    let mut write = |offset, events: &[[u64; 2]]| {
        system.poke(linear(BUFFER), events.as_bytes());
        let length = size_of_val(events) as u64;
        system
            .call(Call::MoveUmem, &[thread, Move::Write as u64, B + offset, linear(BUFFER), length])
    };
    assert_eq!(write(0, &[[u64::MAX, token], [2, token + 1], [4, token]]), Ok(16));
    assert_eq!(write(16, &[[2, token + 1], [4, token]]), Err(UnknownToken));
    assert_eq!(write(16, &[[2, token], [4, token], [8, token]]), Ok(32));
    assert_eq!(system.finish(thread, 3), Ok(3));
    assert_eq!(words(&mut system, thread, B), [u32::MAX.into(), 77, 2, 77, 4, 77, 0]);
}
