// SPDX-License-Identifier: BSD-3-Clause
//! Signals: the kernel names one, and the Guardian's records decide the rest.

use crate::*;

const HANDLER: u64 = BASE + 0x100;
const SEGV_MAPERR: i32 = 1;

fn handling(signal: u64) -> (System, u64, u64) {
    let (mut system, thread, root) = victim();
    system.store(thread, SCRATCH + 64, &[HANDLER, 0, 0, 0]).unwrap();
    assert_eq!(system.syscall(thread, RT_SIGACTION, &[signal, SCRATCH + 64, 0, 8]), Ok(0));
    (system, thread, root)
}

/// Delivers a signal, and returns the context in which its handler starts.
fn deliver(system: &mut System, thread: u64, signal: u64, code: i32) -> Context {
    system.signal(thread, signal, code, 0xbad).unwrap();
    system.run_on(1, thread).unwrap();
    system.context(1)
}

#[test]
fn a_handler_runs_and_returns_to_where_the_thread_was() {
    let (mut system, thread, _) = handling(SIGUSR1);
    system.compute(1, 5);
    let before = system.context(1);
    let entry = deliver(&mut system, thread, SIGUSR1, 0);
    assert_eq!((entry.pc, entry.registers.x[0]), (HANDLER, SIGUSR1));
    system.compute(1, 900);
    let after = system.return_from_handler(thread).unwrap();
    assert_eq!(Context { tls: before.tls, ..after }, before);
}

#[test]
fn a_signal_ends_the_call_that_it_interrupts() {
    let (mut system, thread, _) = handling(SIGUSR1);
    system.begin(thread, WRITE, &[1, SCRATCH, 8]);
    system.answer(thread, EINTR);
    system.signal(thread, SIGUSR1, 0, 0).unwrap();
    assert_eq!(system.copy_from_user(thread, SCRATCH, 8), Err(NotGranted));
    assert_eq!(system.return_from_handler(thread).unwrap().registers.x[0], EINTR);
}

#[test]
fn the_kernel_does_not_learn_where_a_handler_is() {
    let (mut system, thread, _) = victim();
    system.store(thread, SCRATCH, &[HANDLER, 0, secret(2), 0]).unwrap();
    system.begin(thread, RT_SIGACTION, &[SIGUSR1, SCRATCH, 0, 8]);
    let shown = system.copy_from_user(thread, SCRATCH, 32).unwrap();
    assert_eq!(shown, zerocopy::IntoBytes::as_bytes(&[2u64, 0, 0, 0]));
}

#[test]
fn a_signal_that_is_unhandled_or_blocked_is_not_delivered() {
    let (mut system, thread, _) = handling(SIGUSR1);
    assert_eq!(system.signal(thread, SIGUSR2, 0, 0), Err(NoHandler));
    assert_eq!(system.signal(thread, 65, 0, 0), Err(BadArgument));
    deliver(&mut system, thread, SIGUSR1, 0);
    assert_eq!(system.signal(thread, SIGUSR1, 0, 0), Err(NoHandler));
    system.return_from_handler(thread).unwrap();

    system.store(thread, SCRATCH, &[1 << (SIGUSR1 - 1)]).unwrap();
    system.begin(thread, RT_SIGPROCMASK, &[SIG_SETMASK, SCRATCH, 0, 8]);
    assert_eq!(system.finish(thread, ENOSYS), Ok(0));
    assert_eq!(system.signal(thread, SIGUSR1, 0, 0), Err(NoHandler));
}

#[test]
fn a_fault_signal_needs_a_fault_and_takes_its_address_from_that() {
    let (mut system, thread, _) = handling(SIGSEGV);
    assert_eq!(system.signal(thread, SIGSEGV, SEGV_MAPERR, 0xbad), Err(NoFault));
    let core = system.run(thread).unwrap();
    system.access(core, SCRATCH + PAGE, Access::Read, 0).unwrap_err();
    assert_eq!(system.signal(thread, SIGSEGV, SEGV_MAPERR, 0xbad), Err(NoFault));

    assert_eq!(system.load(thread, ARENA + 0x128), Err(Unmapped));
    let entry = deliver(&mut system, thread, SIGSEGV, SEGV_MAPERR);
    assert_eq!(system.load(thread, entry.registers.x[1] + FRAME_SI_ADDR), Ok(ARENA + 0x128));
}

#[test]
fn a_missing_stack_page_shows_the_kernel_only_its_page() {
    let (mut system, thread, _) = handling(SIGUSR1);
    system.pause(thread);
    let mut info = [0; 48];
    info[0] = SIGUSR1 as u8;
    let info = system.pass(&info);
    assert_eq!(system.call(Call::ProcSignal, &[thread, 0, 0, info]), Err(NeedWrite));
    assert_eq!(system.detail, STACK - PAGE);
}

#[test]
fn the_kernel_cannot_fail_sigreturn_by_withholding_the_frame() {
    let (mut system, thread, root) = handling(SIGUSR1);
    let entry = deliver(&mut system, thread, SIGUSR1, 0);
    system.unmap(root, entry.sp / PAGE * PAGE).unwrap();
    assert!(matches!(system.svc(1, RT_SIGRETURN, &[]), Err(Trap::Guardian(NeedRead, ..))));
    system.finish(thread, ENOSYS).unwrap();
    assert_eq!(system.context(1).pc, entry.pc);
}
