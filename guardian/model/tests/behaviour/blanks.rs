// SPDX-License-Identifier: BSD-3-Clause
//! Padding and unused fields, in which a program leaves whatever its stack held.

use crate::*;

const OLD: u64 = u64::MAX;

/// Checks what the kernel reads at `A`, by a move and in a preview. Each letter is for 4 bytes: `.`
/// if they are zeros, and `x` if they are the program's.
#[track_caller]
fn shows(number: u64, arguments: &[u64], start: &[u64], expected: &str) {
    let (mut system, thread) = holding(&[(A, &[OLD; 32]), (A, start)]);
    let buffer = system.allocate().unwrap();
    system.pause(thread);
    system.call(Call::Preview, &[thread, linear(buffer)]).unwrap();
    system.begin(thread, number, &six(arguments));
    let previewed = system.previewed().to_vec();
    let mut moved = Vec::new();
    while let Ok(bytes) = system.copy_from_user(thread, A + moved.len() as u64, 256) {
        moved.extend(bytes);
    }
    let letters =
        moved.chunks(4).map(|it| if it.iter().all(|&byte| byte == 0) { '.' } else { 'x' });
    assert_eq!(letters.collect::<String>(), expected);
    for (at, bytes) in previewed.iter().filter(|(at, _)| (A..B).contains(at)) {
        assert!(moved[(at - A) as usize..].starts_with(bytes), "the preview has {bytes:x?}");
    }
}

#[test]
fn unused_fields_of_a_structure_read_as_zeros() {
    const F_SETLK: u64 = 6;
    const IPC_SET: u64 = 1;
    shows(FCNTL, &[3, F_SETLK, A], &[], "x.xxxx..");
    shows(SHMCTL, &[3, IPC_SET, A], &[], ".xx..x......................");
    shows(RT_TGSIGQUEUEINFO, &[1, 1, SIGUSR1, A], &[], "xxx.xxxxxxxx....................");
}

#[test]
fn adjtimex_shows_only_the_fields_that_its_modes_name() {
    const ADJ_FREQUENCY: u64 = 2;
    shows(ADJTIMEX, &[A], &[OLD << 32], &".".repeat(52));
    shows(ADJTIMEX, &[A], &[OLD << 32 | ADJ_FREQUENCY], &format!("x...xx{}", ".".repeat(46)));
}

#[test]
fn a_sigevent_shows_a_thread_only_if_it_is_for_one() {
    const SIGEV_THREAD_ID: u64 = 4;
    shows(TIMER_CREATE, &[0, A, B], &[OLD, SIGUSR1], "xxx.............");
    shows(TIMER_CREATE, &[0, A, B], &[OLD, SIGEV_THREAD_ID << 32 | SIGUSR1], "xxxxx...........");
}

#[test]
fn an_address_ends_with_its_last_field_or_its_path() {
    let path = u64::from_le_bytes(*b"\x01\0/tmp\0?");
    shows(BIND, &[3, A, 16], &[OLD << 16 | AF_INET], "xx..");
    shows(BIND, &[3, A, 24], &[path], "xx....");
    shows(BIND, &[3, A, 24], &[OLD << 24 | AF_UNIX], "xxxxxx");
}

#[test]
fn poll_does_not_show_old_results() {
    shows(PPOLL, &[A, 2], &[0xffff << 48 | 3, 0xffff << 48 | 4], "x.x.");
}

#[test]
fn a_message_shows_no_padding_in_its_header_or_its_control_data() {
    shows(SENDMSG, &[3, A], &[0, OLD, B, 0, 0, 0], "....x.........");
    let (mut system, thread) = holding(&[(A, &[20, OLD, OLD]), (B, &[0, 0, 0, 0, A, 24, 0])]);
    system.begin(thread, SENDMSG, &[3, B, 0]);
    assert_eq!(system.copy_from_user(thread, A + 20, 4), Ok(vec![0; 4]));
    assert_eq!(system.copy_from_user(thread, A + 16, 4), Ok(vec![0xff; 4]));
}
