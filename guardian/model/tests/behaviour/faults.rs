// SPDX-License-Identifier: BSD-3-Clause
//! Signals that Linux raises for an access, or for a call that a seccomp filter has trapped.

use crate::handlers::{action, deliver, handle, mask};
use crate::*;

const SIGSYS: u64 = 31;
const SYS_SECCOMP: i32 = 1;
const SEGV_ACCERR: i32 = 2;

/// A thread that handles `SIGSEGV`, whose first touch of `ARENA` the kernel has yet to look at.
/// Also its sibling.
fn touching() -> (System, u64, u64) {
    let (mut system, thread) = stranger();
    handle(&mut system, thread, SIGSEGV, 0, 0);
    mmap(&mut system, thread, ARENA, 1, DATA, ANONYMOUS);
    let (sibling, core) = (spawn(&mut system, thread), system.run(thread).unwrap());
    assert_eq!(system.access(core, ARENA + 8, Access::Write, 5), Err(Trap::Fault(ARENA, true)));
    (system, thread, sibling)
}

#[test]
fn a_fault_is_judged_by_the_regions_as_a_sibling_has_left_them() {
    for (changes, expected) in [
        (&[][..], Err(NoFault)),
        (&[(MPROTECT, PROT_READ)], Ok(ARENA + 8)),
        (&[(MUNMAP, 0)], Ok(ARENA + 8)),
        (&[(MPROTECT, PROT_READ), (MPROTECT, DATA)], Err(Outdated)),
    ] {
        let (mut system, thread, sibling) = touching();
        for &(number, protection) in changes {
            system.syscall(sibling, number, &[ARENA, PAGE, protection]).unwrap();
        }
        let entry = deliver(&mut system, thread, SIGSEGV, SEGV_ACCERR);
        let address = entry.and_then(|it| system.load(thread, it.sp + FRAME_SI_ADDR));
        assert_eq!(address, expected, "{changes:?}");
        assert!(expected.is_ok() || system.store(thread, ARENA + 8, &[5]).is_ok());
    }
}

#[test]
fn a_fault_signal_waits_for_a_change_that_is_under_way() {
    let (mut system, thread, sibling) = touching();
    system.begin(sibling, MPROTECT, &[ARENA, PAGE, PROT_READ]);
    assert_eq!(system.signal(thread, SIGSEGV, SEGV_ACCERR, 0), Err(Busy));
    system.run(sibling).unwrap();
    assert!(system.signal(thread, SIGSEGV, SEGV_ACCERR, 0).is_ok());
}

#[test]
fn a_frame_has_the_syndrome_and_the_address_of_its_fault() {
    const RECORD: u64 = FRAME_SIMD + 528;
    const ESR_HEADER: u64 = 16 << 32 | 0x4553_5201;
    let (mut system, thread, _) = touching();
    assert_eq!(system.store(thread, ARENA + PAGE + 8, &[5]), Err(Unmapped));
    let frame = deliver(&mut system, thread, SIGSEGV, SEGV_ACCERR).unwrap().sp;
    let [header, syndrome, end] = words(&mut system, thread, frame + RECORD);
    assert_eq!((header, syndrome >> 26, syndrome >> 6 & 1, end), (ESR_HEADER, 0x24, 1, 0));
    assert_eq!(system.load(thread, frame + FRAME_FAULT_ADDRESS), Ok(ARENA + PAGE + 8));
}

/// A process that handles `SIGSYS`, and may have installed a filter.
fn filtered(has_filter: bool) -> (System, u64) {
    const SET_MODE_FILTER: u64 = 1;
    let (mut system, thread) = stranger();
    handle(&mut system, thread, SIGSYS, 0, 0);
    if has_filter {
        told(&mut system, thread, SECCOMP, &[SET_MODE_FILTER, 0, A], 0).unwrap();
    }
    (system, thread)
}

/// Traps a call as Linux does, which leaves the first argument for a result. Returns the frame.
fn trap(system: &mut System, thread: u64, number: u64, arguments: &[u64]) -> u64 {
    system.begin(thread, number, &six(arguments));
    system.answer(thread, arguments[0]);
    deliver(system, thread, SIGSYS, SYS_SECCOMP).unwrap().sp
}

#[test]
fn a_call_that_a_filter_traps_is_not_made() {
    let (mut system, thread) = filtered(true);
    system.store(thread, D, &[u64::MAX]).unwrap();
    system.store(thread, C, &[BASE, 0, 0, 0]).unwrap();
    for (number, arguments) in [
        (READ, &[4, D, 8][..]),
        (MUNMAP, &[SCRATCH + PAGE, PAGE]),
        (MMAP, &[0, PAGE, DATA, ANONYMOUS]),
        (CLONE, &[0]),
        (EXECVE, &[0]),
        (RT_SIGACTION, &[SIGUSR1, C, 0, 8]),
        (RT_SIGPROCMASK, &[SIG_BLOCK, D, 0, 8]),
    ] {
        let frame = trap(&mut system, thread, number, arguments);
        let [address, call] = words(&mut system, thread, frame + FRAME_SI_ADDR);
        let after = system.return_from_handler(thread).unwrap();
        assert_eq!((after.registers.x[0], after.pc), (arguments[0], address), "{number}");
        assert_eq!((call, system.load(thread, D)), (0xc000_00b7 << 32 | number, Ok(u64::MAX)));
    }
    assert_eq!((action(&mut system, thread, SIGUSR1), mask(&mut system, thread)), ([0; 4], 0));
}

#[test]
fn without_a_filter_of_the_programs_own_a_trapped_call_fails() {
    let (mut system, thread) = filtered(false);
    trap(&mut system, thread, READ, &[4, D, 2]);
    assert_eq!(system.return_from_handler(thread).unwrap().registers.x[0], ENOSYS);
}
