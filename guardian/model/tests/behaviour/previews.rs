// SPDX-License-Identifier: BSD-3-Clause
//! The small inputs that the kernel gets as a system call begins.

use crate::*;
use zerocopy::IntoBytes;

/// The last place in a page for a buffer.
const PREVIEW: u64 = linear(BUFFER) + PAGE - PREVIEW_SIZE;
const EDGE: u64 = SCRATCH + PAGE;

fn give_buffer(system: &mut System, thread: u64, buffer: u64) -> Result<u64> {
    system.pause(thread);
    system.call(Call::Preview, &[thread, buffer])
}

/// Checks the address and the length of each part of a call's preview.
#[track_caller]
fn previews(number: u64, arguments: &[u64], memory: Memory, expected: &[(u64, usize)]) {
    let (mut system, thread) = holding(memory);
    give_buffer(&mut system, thread, PREVIEW).unwrap();
    system.begin(thread, number, &six(arguments));
    let found = system.previewed().iter().map(|(at, bytes)| (*at, bytes.len()));
    assert_eq!(Vec::from_iter(found), expected);
}

#[test]
fn a_preview_holds_the_granted_bytes_and_none_after_them() {
    let (mut system, thread) = holding(&[(A, &[B, 3, C, 8]), (B, &[u64::MAX]), (C, &[7])]);
    give_buffer(&mut system, thread, PREVIEW).unwrap();
    system.begin(thread, WRITEV, &[1, A, 2]);
    let parts = [(A, [B, 3, C, 8].as_bytes()), (B, &[0xff; 3]), (C, 7u64.as_bytes())];
    assert_eq!(system.previewed(), parts.map(|(at, bytes)| (at, bytes.to_vec())));
    let (mut system, thread, _) = victim();
    give_buffer(&mut system, thread, PREVIEW).unwrap();
    system.begin(thread, WRITE, &[1, SCRATCH, 3]);
    assert_eq!(system.previewed(), [(SCRATCH, secret(1).as_bytes()[..3].to_vec())]);
}

#[test]
fn an_input_is_left_out_unless_it_fits_and_lies_in_one_open_page() {
    let both_pages: Memory = &[(A, &[0]), (D, &[0])];
    previews(READ, &[0, A, 8], both_pages, &[]);
    previews(WRITE, &[1, A, 496], both_pages, &[(A, 496)]);
    previews(WRITE, &[1, A, 497], both_pages, &[]);
    previews(WRITE, &[1, EDGE - 8, 8], both_pages, &[(EDGE - 8, 8)]);
    previews(WRITE, &[1, EDGE - 8, 9], both_pages, &[]);
    previews(WRITE, &[1, D, 8], &[(A, &[0])], &[]);
    previews(WRITE, &[1, USER_END + A, 8], both_pages, &[]);
    previews(WRITEV, &[1, A, 2], &[(A, &[B, 449, C, 448])], &[(A, 32), (C, 448)]);
}

#[test]
fn a_preview_has_at_most_eight_inputs() {
    let vectors: [_; 8] = std::array::from_fn(|index| [B + 8 * index as u64, 1]);
    let expected = [&[(A, 128)][..], &vectors.map(|[at, _]| (at, 1))[..7]].concat();
    previews(WRITEV, &[1, A, 8], &[(A, vectors.as_flattened())], &expected);
}

#[test]
fn a_preview_shows_a_substitute_and_not_what_it_stands_for() {
    let (mut system, thread) = holding(&[(A, &[BASE, 0, 7, 5, 7])]);
    give_buffer(&mut system, thread, PREVIEW).unwrap();
    let calls: [(u64, _, &[u8]); _] = [
        (RT_SIGACTION, [SIGUSR1, A, 0, 8], [2u64, 0, 0, 5].as_bytes()),
        (MSGRCV, [1, A, 3, 0], &[0; 3]),
        (MSGRCV, [1, A, 999, 0], &[0; 32]),
    ];
    for (number, arguments, shown) in calls {
        system.begin(thread, number, &arguments);
        assert_eq!(system.previewed(), [(A, shown.to_vec())], "{number}");
    }
    system.begin(thread, WRITE, &[1, A, 8]);
    assert_eq!(system.previewed(), [(A, BASE.as_bytes().to_vec())]);
}

#[test]
fn the_buffer_is_aligned_and_lies_within_one_page() {
    let (mut system, thread, _) = victim();
    for buffer in [PREVIEW - 4, PREVIEW + 8] {
        assert_eq!(give_buffer(&mut system, thread, buffer), Err(BadArgument));
    }
}

#[test]
fn there_is_no_preview_unless_the_buffer_is_the_kernels_own_as_the_call_begins() {
    let (mut system, thread, root) = victim();
    let (clear, given) = (system.frame_at(root, SCRATCH).unwrap(), system.allocate().unwrap());
    give_buffer(&mut system, thread, linear(given)).unwrap();
    system.call(Call::Donate, &[Gift::Frames as u64, given, 1]).unwrap();
    for next in [linear(clear), linear(root), VMALLOC, 0, PREVIEW] {
        system.begin(thread, WRITE, &[1, SCRATCH, 8]);
        assert_eq!(system.previewed(), []);
        give_buffer(&mut system, thread, next).unwrap();
    }
    let child = spawn(&mut system, thread);
    system.begin(child, WRITE, &[1, SCRATCH, 8]);
    assert_eq!(system.previewed(), []);
}
