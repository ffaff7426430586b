// SPDX-License-Identifier: BSD-3-Clause
//! The bytes that a system call lets the kernel read and write.

use crate::*;
use zerocopy::IntoBytes;

const WAKE_OP: u64 = 5;
const ADD_THREE: u64 = 1 << 28 | 3 << 12;

#[test]
fn write_grants_reading_its_buffer_and_no_more() {
    let (mut system, thread, _) = victim();
    assert_eq!(system.begin(thread, WRITE, &[1, SCRATCH, 8]), [1, SCRATCH, 8, 0, 0, 0]);
    assert_eq!(system.copy_from_user(thread, SCRATCH, 9).unwrap(), secret(1).to_le_bytes());
    assert_eq!(system.copy_from_user(thread, SCRATCH + 8, 1), Err(NotGranted));
    assert_eq!(system.copy_from_user(thread, SCRATCH - 1, 2), Err(NotGranted));
    assert_eq!(system.copy_to_user(thread, SCRATCH, &[0]), Err(NotGranted));
}

#[test]
fn read_grants_writing_its_buffer_and_not_reading_it() {
    let (mut system, thread, _) = victim();
    let buffer = SCRATCH + PAGE - 8;
    system.begin(thread, READ, &[0, buffer, 16]);
    assert_eq!(system.copy_from_user(thread, buffer, 1), Err(NotGranted));
    assert_eq!(system.copy_to_user(thread, buffer, [5u64].as_bytes()), Ok(8));
    assert_eq!(system.copy_to_user(thread, buffer + 8, [6u64, 7].as_bytes()), Ok(8));
    assert_eq!(system.finish(thread, 16), Ok(16));
    assert_eq!([0, 8, 16].map(|at| system.load(thread, buffer + at)), [Ok(5), Ok(6), Ok(0)]);
}

#[test]
fn a_grant_is_one_threads_and_ends_with_its_call() {
    let (mut system, thread, _) = victim();
    let sibling = spawn(&mut system, thread);
    system.begin(thread, WRITE, &[1, SCRATCH, 8]);
    assert_eq!(system.copy_from_user(sibling, SCRATCH, 8), Err(NotGranted));
    system.finish(thread, 8).unwrap();
    assert_eq!(system.copy_from_user(thread, SCRATCH, 8), Err(BadThread));
    system.pause(thread);
    assert_eq!(system.copy_from_user(thread, SCRATCH, 8), Err(NotGranted));
}

#[test]
fn a_count_larger_than_the_buffer_stops_the_process() {
    let (mut system, thread, _) = victim();
    system.begin(thread, READ, &[0, SCRATCH, 8]);
    assert_eq!(system.finish(thread, 9), Err(BadResult));
}

#[test]
fn bytes_that_are_counted_but_not_written_become_zeros() {
    let (mut system, thread, _) = victim();
    system.begin(thread, READ, &[0, SCRATCH, 8]);
    assert_eq!(system.finish(thread, 8), Ok(8));
    assert_eq!(system.load(thread, SCRATCH), Ok(0));
}

#[test]
fn the_kernels_buffer_must_be_its_own() {
    let (mut system, thread, root) = victim();
    let clear = system.frame_at(root, SCRATCH).unwrap();
    system.begin(thread, WRITE, &[1, SCRATCH, 8]);
    for (buffer, refusal) in [
        (linear(root), ProtectedFrame),
        (linear(RECORDS), ProtectedFrame),
        (SECURE_VECTOR, ProtectedFrame),
        (linear(clear), ProtectedFrame),
        (linear(FIRMWARE), ProtectedFrame),
        (VMALLOC, BadArgument),
        (linear(BUFFER) - KERNEL_HALF, BadArgument),
    ] {
        let arguments = [thread, Move::Read as u64, SCRATCH, buffer, 8];
        assert_eq!(system.call(Call::MoveUmem, &arguments), Err(refusal), "{buffer:#x}");
    }
}

#[test]
fn a_string_is_granted_up_to_its_nul() {
    let (mut system, thread) = stranger();
    system.store(thread, SCRATCH, &[u64::from_le_bytes(*b"/tmp\0pin")]).unwrap();
    system.begin(thread, OPENAT, &[0, SCRATCH, 0, 0]);
    assert_eq!(system.copy_from_user(thread, SCRATCH, 64).unwrap(), b"/tmp\0");
}

#[test]
fn nested_pointers_are_read_once() {
    let (mut system, thread) = stranger();
    let (sibling, vector) = (spawn(&mut system, thread), SCRATCH + PAGE);
    system.store(thread, vector, &[SCRATCH, 4]).unwrap();
    system.begin(thread, WRITEV, &[1, vector, 1]);
    system.store(sibling, vector, &[SCRATCH + 64, 64]).unwrap();
    assert_eq!(system.copy_from_user(thread, SCRATCH, 64).unwrap().len(), 4);
    assert_eq!(system.copy_from_user(thread, SCRATCH + 64, 1), Err(NotGranted));
}

#[test]
fn the_guardian_computes_a_futex_operation_and_only_once() {
    let (mut system, thread) = stranger();
    system.store(thread, SCRATCH, &[10]).unwrap();
    system.begin(thread, FUTEX, &[SCRATCH + 8, WAKE_OP, 1, 1, SCRATCH, ADD_THREE]);
    assert_eq!(system.copy_to_user(thread, SCRATCH, &[0; 4]), Err(NotGranted));
    let arguments = [thread, Move::FutexOp as u64, SCRATCH, 10, 99];
    assert_eq!(system.call(Call::MoveUmem, &arguments), Ok(10));
    assert_eq!(system.call(Call::MoveUmem, &arguments), Err(NotGranted));
    assert_eq!(system.load(thread, SCRATCH), Ok(13));
}

#[test]
fn random_bytes_and_refused_calls_never_reach_the_kernel() {
    let (mut system, thread, _) = victim();
    let core = system.run(thread).unwrap();
    assert_eq!(system.svc(core, GETRANDOM, &[SCRATCH + 8, 8, 0]), Ok(8));
    assert_ne!(system.load(thread, SCRATCH + 8), Ok(0));
    assert_eq!(system.svc(core, GETRANDOM, &[ARENA, 8, 0]), Ok(EFAULT));
    assert_eq!(system.svc(core, RSEQ, &[]), Ok(ENOSYS));
    assert_eq!(system.svc(core, 9999, &[]), Ok(ENOSYS));
}

#[test]
fn the_kernel_cannot_fail_getrandom_by_withholding_its_buffer() {
    let (mut system, thread, root) = victim();
    system.unmap(root, SCRATCH).unwrap();
    let core = system.run(thread).unwrap();
    let pc = system.context(core).pc;
    assert!(system.svc(core, GETRANDOM, &[SCRATCH, 8, 0]).is_err());
    assert_eq!(system.finish(thread, ENOSYS), Ok(SCRATCH));
    assert_eq!(system.context(core).pc, pc);
}

#[test]
fn a_length_that_the_kernel_wrote_does_not_widen_the_grant_of_a_restart() {
    let (mut system, thread) = stranger();
    let (name, length) = (SCRATCH + 64, SCRATCH);
    system.store(thread, length, &[16]).unwrap();
    system.begin(thread, GETSOCKNAME, &[3, name, length]);
    assert_eq!(system.copy_to_user(thread, length, 128u32.as_bytes()), Ok(4));
    assert_eq!(system.resume(1, thread, Resume::Restart, 0), Ok(None));
    system.begin(thread, GETSOCKNAME, &[3, name, length]);
    assert_eq!(system.copy_to_user(thread, name + 16, &[0]), Err(NotGranted));
}

#[test]
fn a_futex_operation_is_not_repeated_by_a_restart() {
    let (mut system, thread) = stranger();
    system.store(thread, SCRATCH, &[10]).unwrap();
    system.begin(thread, FUTEX, &[SCRATCH + 8, WAKE_OP, 1, 1, SCRATCH, ADD_THREE]);
    assert_eq!(system.call(Call::MoveUmem, &[thread, Move::FutexOp as u64, SCRATCH]), Ok(10));
    let stopped = Trap::Guardian(BadResult, 0, false);
    assert_eq!(system.resume(1, thread, Resume::Restart, 0), Ok(Some(stopped)));
}
