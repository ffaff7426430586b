// SPDX-License-Identifier: BSD-3-Clause
//! The random devices, and the files that a runtime claims.

use crate::*;
use blindfold_abi::process::{Claims, PathEnd, SVC_CLAIM, SVC_PASS, SVC_SEEK};
use blindfold_model::runtime::RUNTIME;
use zerocopy::transmute;

const FILE: u64 = 5;
const O_WRONLY: u64 = 1;
const EBADF: u64 = 9u64.wrapping_neg();
const CLAIMED: &[u8] = b"/a/path/of/more/than/sixteen/bytes";

/// Stores a path, and returns the arguments that open it.
fn naming(system: &mut System, thread: u64, path: &[u8]) -> [u64; 3] {
    let mut bytes = [0u8; 40];
    bytes[..path.len()].copy_from_slice(path);
    let words: [u64; 5] = transmute!(bytes);
    system.store(thread, D, &words).unwrap();
    [0, D, 0]
}

fn having_opened(path: &[u8], flags: u64) -> (System, u64) {
    let (mut system, thread) = holding(&[(A, &[0])]);
    naming(&mut system, thread, path);
    assert_eq!(told(&mut system, thread, OPENAT, &[0, D, flags], FILE), Ok(FILE));
    (system, thread)
}

#[test]
fn the_guardian_answers_reads_of_a_random_device_and_of_its_copies() {
    for path in [&b"/dev/random"[..], b"/dev/urandom"] {
        let (mut system, thread) = having_opened(path, 0);
        assert_eq!(told(&mut system, thread, DUP, &[FILE], 70), Ok(70));
        assert_eq!(attempt(&mut system, thread, READ, &[FILE, A, 16]), Answered(16));
        system.store(thread, B, &[C, 8, 0, 0, C + 16, 8]).unwrap();
        let child = fork(&mut system, thread);
        assert_eq!(attempt(&mut system, child, READV, &[70, B, 3]), Answered(16));
        let ([a, b, after], [c, between, d]) =
            (words(&mut system, thread, A), words(&mut system, child, C));
        assert!(![a, b, c, d].contains(&0) && a != c);
        assert_eq!([after, between], [0, 0]);
        assert_eq!(attempt(&mut system, thread, READ, &[FILE, ARENA, 8]), Answered(EFAULT));
        assert_eq!(told(&mut system, thread, OPENAT, &[0, A], 70), Err(BadResult));
    }
}

#[test]
fn other_descriptors_are_the_kernels_to_serve() {
    let is_shown = |system: &mut System, thread, file| {
        attempt(system, thread, READ, &[file, A, 8]) == Shown(six(&[file, A, 8]))
    };
    for (path, flags) in
        [(&b"/dev/urandoM"[..], 0), (b"/dev/urandom/", 0), (b"/dev/random", O_WRONLY)]
    {
        let (mut system, thread) = having_opened(path, flags);
        assert!(is_shown(&mut system, thread, FILE));
    }
    let (mut system, thread) = having_opened(b"/dev/random", 0);
    assert!(is_shown(&mut system, thread, FILE + 64));
    assert_eq!(told(&mut system, thread, CLOSE, &[FILE], 0), Ok(0));
    assert!(is_shown(&mut system, thread, FILE));
}

#[test]
fn the_kernel_cannot_fail_a_random_read_that_has_begun() {
    let (mut system, thread) = having_opened(b"/dev/urandom", 0);
    mmap(&mut system, thread, ARENA, 2, DATA, ANONYMOUS);
    system.store(thread, ARENA, &[0]).unwrap();
    let (pc, read) = (system.context(1).pc, [FILE, ARENA + PAGE - 8, 16]);
    assert_eq!(system.svc(1, READ, &read), Err(Trap::Guardian(NeedWrite, ARENA + PAGE, false)));
    system.finish(thread, EIO).unwrap();
    assert_eq!(system.context(1).pc, pc);
    assert_eq!(attempt(&mut system, thread, READ, &read), Answered(16));
    assert!(!words::<2>(&mut system, thread, ARENA + PAGE - 8).contains(&0));
}

/// A process whose runtime has claimed a path, and has opened it as `FILE`.
fn claiming() -> (System, u64) {
    let (handler, recovery, stack) = (RUNTIME.handler, RUNTIME.recovery, RUNTIME.stack);
    let paths = [&b""[..], CLAIMED, b""].map(PathEnd::of);
    let claims: [u64; 12] = transmute!(Claims { handler, recovery, stack, paths });
    let (mut system, thread) = holding(&[(A, &claims)]);
    assert_eq!(system.ask(thread, SVC_CLAIM, &[A]), Ok(Some(0)));
    let open = naming(&mut system, thread, CLAIMED);
    assert!(is_diverted(&mut system, thread, OPENAT, &open));
    assert_eq!(told(&mut system, thread, OPENAT, &open, FILE), Ok(FILE));
    system.leave(1, FILE);
    (system, thread)
}

fn is_diverted(system: &mut System, thread: u64, number: u64, arguments: &[u64]) -> bool {
    system.edit_context(1, |it| it.pc = BASE);
    attempt(system, thread, number, arguments);
    system.context(1).pc == RUNTIME.handler
}

#[test]
fn a_runtime_gets_the_calls_on_what_it_has_claimed_and_no_others() {
    let (mut system, thread) = claiming();
    for (number, arguments) in [
        (READ, &[FILE, A, 8][..]),
        (LSEEK, &[FILE, 0, 0]),
        (FSTAT, &[FILE, A]),
        (MMAP, &[0, PAGE, PROT_READ, MAP_PRIVATE, FILE, 0]),
        (SENDFILE, &[1, FILE, 0, 8]),
        (READLINKAT, &[0, D, A, 8]),
    ] {
        assert!(is_diverted(&mut system, thread, number, arguments), "call {number}");
        assert!(
            matches!(system.svc_with(1, SVC_PASS, &[]), Some(Trap::Call(it, _)) if it == number)
        );
        system.finish(thread, EIO).unwrap();
    }
    let other = naming(&mut system, thread, b"/a/path/of/more/than/sixteen/bytez");
    assert!(!is_diverted(&mut system, thread, OPENAT, &other));
    assert!(!is_diverted(&mut system, thread, READ, &[FILE + 64, A, 8]));
    assert!(!is_diverted(&mut system, thread, MMAP, &[0, PAGE, PROT_READ, ANONYMOUS, FILE, 0]));
    assert!(!is_diverted(&mut system, thread, 1000, &[]));
}

#[test]
fn copies_of_a_claimed_descriptor_have_one_position() {
    let (mut system, thread) = claiming();
    assert_eq!(told(&mut system, thread, DUP3, &[FILE, 9, 0], 9), Ok(9));
    let child = fork(&mut system, thread);
    assert_eq!(system.ask(thread, SVC_SEEK, &[FILE, 100]), Ok(Some(100)));
    assert_eq!(told(&mut system, child, CLOSE, &[FILE], 0), Ok(0));
    assert_eq!(system.ask(child, SVC_SEEK, &[FILE, 0]), Ok(Some(EBADF)));
    assert_eq!(system.ask(child, SVC_SEEK, &[9, 30u64.wrapping_neg()]), Ok(Some(70)));
    assert_eq!(system.ask(thread, SVC_SEEK, &[FILE, 0]), Ok(Some(70)));
}
