// SPDX-License-Identifier: BSD-3-Clause
//! A process's runtime: diverted calls, held signals, and recovery from faults.

use crate::*;
use blindfold_abi::policy::Policy;
use blindfold_abi::process::{SVC_LEAVE, SVC_PASS, SVC_RUNTIME, SVC_THREAD};
use blindfold_model::image::Image;
use blindfold_model::runtime::{RUNTIME, WORDS};

const HANDLER: u64 = BASE + 0x100;
const ERESTARTSYS: u64 = 512u64.wrapping_neg();
const ERESTARTNOHAND: u64 = 514u64.wrapping_neg();
const OWN_STACK: u64 = STACK - 8 * PAGE;
const THREAD: u64 = CLONE_VM | CLONE_SIGHAND;

fn install(system: &mut System, thread: u64) {
    system.store(thread, A, &WORDS).unwrap();
    assert_eq!(system.ask(thread, SVC_RUNTIME, &[A]), Ok(Some(0)));
}

/// Gives a process a handler for `SIGUSR1`, and a runtime.
fn equip(system: &mut System, thread: u64) {
    system.store(thread, B, &[HANDLER, 0, 0, 0]).unwrap();
    assert_eq!(system.syscall(thread, RT_SIGACTION, &[SIGUSR1, B, 0, 8]), Ok(0));
    install(system, thread);
}

/// The thread makes a call that is diverted. Returns its core.
fn enter(system: &mut System, thread: u64) -> usize {
    let core = system.run(thread).unwrap();
    assert_eq!(system.svc(core, WRITE, &[1, SCRATCH, 8]), Ok(1));
    assert_eq!(system.context(core).pc, RUNTIME.handler);
    core
}

/// A victim whose thread is in the runtime, on core 1.
fn visiting() -> (System, u64) {
    let (mut system, thread, _) = victim();
    equip(&mut system, thread);
    assert_eq!(enter(&mut system, thread), 1);
    (system, thread)
}

/// The same of a stranger, which the oracle does not protect.
fn visiting_stranger() -> (System, u64) {
    let (mut system, thread) = stranger();
    equip(&mut system, thread);
    assert_eq!(enter(&mut system, thread), 1);
    (system, thread)
}

fn hold(system: &mut System, thread: u64) {
    system.pause(thread);
    assert_eq!(system.call(Call::Hold, &[thread]), Ok(0));
}

#[test]
fn a_diverted_call_changes_only_its_result() {
    let (mut system, thread, _) = victim();
    install(&mut system, thread);
    system.compute(1, 5);
    system.edit_context(1, |it| it.registers.x[8] = GETPID);
    let mut before = system.context(1);
    assert_eq!(system.svc_with(1, 0, &[]), None);
    let entry = system.context(1);
    assert_eq!((entry.pc, entry.sp), (RUNTIME.handler, RUNTIME.stack));
    assert_eq!(entry.registers.x[..6], before.registers.x[..6]);
    assert_eq!(entry.registers.x[6..8], [GETPID, RUNTIME.stack]);

    system.edit_context(1, |it| (it.registers.x, it.sp, it.pstate) = ([7; _], 16, 0xf << 28));
    assert_eq!(system.svc_with(1, SVC_LEAVE, &[512, 0]), None);
    (before.registers.x[0], before.pc) = (512, before.pc + 4);
    assert_eq!(system.context(1), before);
}

#[test]
fn the_kernel_gets_passed_calls_the_runtimes_own_and_those_that_it_gives_up() {
    let (mut system, thread) = visiting();
    assert_eq!(system.svc(1, GETPID, &[]), Err(Trap::Call(GETPID, [0; 6])));
    assert_eq!(system.context(1).registers.x[RUNTIME_FLAG], 1);
    assert_eq!(system.finish(thread, 9), Ok(9));

    assert_eq!(system.svc_with(1, SVC_PASS, &[]), Some(Trap::Call(WRITE, six(&[1, SCRATCH, 8]))));
    assert_eq!(system.context(1).registers.x[RUNTIME_FLAG], 0);
    assert_eq!(system.copy_from_user(thread, SCRATCH, 8).unwrap(), secret(1).to_le_bytes());
    assert_eq!(system.finish(thread, 8), Ok(8));
    assert_eq!(system.svc(1, BRK, &[0]), Err(Trap::Call(BRK, [0; 6])));
}

#[test]
fn numbers_past_the_bitmap_are_diverted_and_so_is_a_leave_from_outside() {
    let (mut system, thread) = stranger();
    assert_eq!(system.ask(thread, SVC_RUNTIME, &[ARENA]), Ok(Some(EFAULT)));
    install(&mut system, thread);
    for (immediate, number) in [(0, 512), (0, JUNK | 70_000), (SVC_LEAVE, READ), (SVC_PASS, READ)] {
        system.edit_context(1, |it| it.registers.x[8] = number);
        assert_eq!(system.svc_with(1, immediate, &[]), None);
        let entry = system.context(1);
        assert_eq!((entry.pc, entry.registers.x[6]), (RUNTIME.handler, number & !JUNK));
        assert_eq!(system.leave(1, 0), None);
    }
}

#[test]
fn a_policy_binds_both_the_program_and_its_runtime() {
    let image = Box::leak(Box::new(Image::with_policy(3, |policy| {
        policy.flags.set(Policy::CONFINE);
        policy.calls[WRITE as usize / 8] = 1 << (WRITE % 8);
    })));
    let mut system = locked();
    system.publish(&image.header);
    let thread = system.start(image).unwrap();
    install(&mut system, thread);
    assert_eq!(system.svc(1, READ, &[0, SCRATCH, 8]), Ok(EPERM));
    enter(&mut system, thread);
    assert_eq!(system.svc(1, READ, &[0, SCRATCH, 8]), Ok(EPERM));
}

#[test]
fn no_handler_is_entered_from_the_runtime() {
    let (mut system, thread) = visiting();
    assert_eq!(system.signal(thread, SIGUSR1, 0, 0), Err(InRuntime));
    let core = system.run(thread).unwrap();
    assert_eq!(system.leave(core, 0), None);
    assert!(system.signal(thread, SIGUSR1, 0, 0).is_ok());
}

#[test]
fn the_kernel_is_entered_as_a_thread_leaves_only_if_a_signal_waits() {
    let (mut system, thread) = visiting();
    hold(&mut system, thread);
    system.run_on(1, thread).unwrap();
    assert_eq!(system.leave(1, 5), Some(Trap::Guardian(Again, 0, false)));
    assert_eq!(system.call(Call::Hold, &[thread]), Err(Nothing));
    assert_eq!(system.finish(thread, EIO), Ok(5));
    enter(&mut system, thread);
    assert_eq!(system.leave(1, 5), None);
}

#[test]
fn so_it_is_for_a_call_that_is_passed_and_that_the_guardian_answers() {
    let (mut system, thread) = stranger();
    install(&mut system, thread);
    system.svc(1, 1000, &[]).unwrap();
    hold(&mut system, thread);
    system.run_on(1, thread).unwrap();
    assert_eq!(system.svc_with(1, SVC_PASS, &[]), Some(Trap::Guardian(Again, 0, false)));
    assert_eq!(system.finish(thread, 0), Ok(ENOSYS));
}

#[test]
fn an_interrupted_call_fails_with_eintr_or_is_made_again() {
    for (how, result, outcome) in [
        (Resume::Return, EINTR, Ok((EINTR, 4))),
        (Resume::Restart, 0, Ok((1, 0))),
        (Resume::Continue, 0, Ok((1, 0))),
        (Resume::Return, EIO, Err(BadResult)),
        (Resume::Return, 0, Err(BadResult)),
    ] {
        let (mut system, thread, _) = victim();
        install(&mut system, thread);
        let pc = system.context(1).pc;
        enter(&mut system, thread);
        assert_eq!(system.leave(1, ERESTARTSYS), Some(Trap::Guardian(Interrupted, 0, false)));
        assert_eq!(system.context(1).registers.x[..3], [ERESTARTSYS, 0, 0]);
        assert_eq!(system.copy_from_user(thread, SCRATCH, 8), Err(NotGranted));
        let found = match system.resume(1, thread, how, result).unwrap() {
            Some(Trap::Guardian(status, ..)) => Err(status),
            _ => Ok((system.context(1).registers.x[0], system.context(1).pc - pc)),
        };
        assert_eq!(found, outcome);
    }
}

#[test]
fn the_mask_of_an_interrupted_wait_holds_again_as_the_thread_leaves() {
    let (mut system, thread) = visiting_stranger();
    system.store(thread, C, &[u64::MAX, 1]).unwrap();
    assert_eq!(system.syscall(thread, RT_SIGPROCMASK, &[SIG_SETMASK, C, 0, 8]), Ok(0));
    system.begin(thread, PPOLL, &[0, 0, 0, C + 8, 8]);
    hold(&mut system, thread);
    assert_eq!(system.finish(thread, ERESTARTNOHAND), Ok(ERESTARTNOHAND));
    system.leave(1, ERESTARTNOHAND);
    assert_eq!(system.context(1).registers.x[..3], [ERESTARTNOHAND, 1, 1]);
    system.answer(thread, EINTR);
    assert_eq!(system.signal(thread, SIGUSR1, 0, 0), Ok(1 | 1 << (SIGUSR1 - 1)));
}

#[test]
fn a_child_is_born_in_the_runtime_and_keeps_its_stack_for_that() {
    for (flags, stack, later) in [(0, 0, RUNTIME.stack), (THREAD, OWN_STACK, OWN_STACK)] {
        let (mut system, thread) = visiting();
        let child = clone(&mut system, thread, flags, stack);
        assert_eq!(system.signal(child, SIGUSR1, 0, 0), Err(InRuntime));
        let core = system.run(child).unwrap();
        assert_eq!(system.svc_with(core, SVC_LEAVE, &[0, STACK - 20 * PAGE]), None);
        let program = system.context(core);
        assert_eq!(program.registers.x[..3], [0, SCRATCH, 8]);
        assert_eq!(program.sp, STACK - 20 * PAGE);
        enter(&mut system, child);
        assert_eq!(system.context(core).sp, later);
    }
}

#[test]
fn one_thread_at_a_time_borrows_the_installed_stack() {
    let (mut system, thread, _) = victim();
    let sibling = spawn(&mut system, thread);
    install(&mut system, thread);
    let first = enter(&mut system, thread);
    let core = system.run(sibling).unwrap();
    let pc = system.context(core).pc;
    assert_eq!(system.svc(core, GETPID, &[]), Err(Trap::Guardian(Busy, 0, false)));
    system.answer(sibling, EIO);
    system.run_on(core, sibling).unwrap();
    assert_eq!(system.context(core).pc, pc);
    system.leave(first, 0);
    enter(&mut system, sibling);
    system.pause(sibling);
    system.end_thread(sibling, Exit::Thread).unwrap();
    enter(&mut system, thread);
}

#[test]
fn a_parent_waits_for_its_stack_while_the_child_is_in_the_runtime() {
    let (mut system, thread) = stranger();
    system.begin(thread, CLONE, &[CLONE_VM | CLONE_VFORK, 0, 0, 0, 0]);
    let child = system.make_child(thread, true).unwrap();
    install(&mut system, child);
    enter(&mut system, child);
    system.pause(child);
    assert_eq!(need(&mut system, thread, 77), Some((Busy, 0)));
    let core = system.run(child).unwrap();
    system.leave(core, 0);
    system.pause(child);
    assert_eq!(system.finish(thread, 77), Ok(77));
}

#[test]
fn a_process_ends_only_once_its_other_threads_have_left_the_runtime() {
    let (mut system, thread) = visiting();
    let child = clone(&mut system, thread, THREAD, OWN_STACK);
    system.pause(thread);
    let end = [thread, Exit::Process as u64];
    assert_eq!(system.call(Call::ThreadExit, &end), Err(Busy));
    let core = system.run(child).unwrap();
    system.leave(core, 0);
    system.pause(child);
    assert_eq!(system.call(Call::ThreadExit, &end), Ok(0));
}

#[test]
fn it_waits_for_no_child_that_was_denied_nor_for_a_thread_in_execve() {
    let (mut system, thread) = visiting_stranger();
    system.begin(thread, CLONE, &[THREAD, OWN_STACK, 0, 0, 0]);
    system.make_child(thread, true).unwrap();
    assert_eq!(system.finish(thread, ENOMEM), Ok(ENOMEM));
    let sibling = clone(&mut system, thread, THREAD, OWN_STACK);
    let end = [sibling, Exit::Process as u64];
    assert_eq!(told(&mut system, thread, EXECVE, &[], EIO), Ok(EIO));
    system.pause(thread);
    assert_eq!(system.call(Call::ThreadExit, &end), Err(Busy));
    system.begin(thread, EXECVE, &[0; 3]);
    assert_eq!(system.call(Call::ThreadExit, &end), Ok(0));
}

#[test]
fn a_fault_in_the_runtime_goes_to_its_recovery_without_the_kernel() {
    const BRK_INSTRUCTION: u64 = 0x3c << 26;
    let (mut system, _) = visiting();
    for (address, access) in [(ARENA, Access::Read), (BASE, Access::Write)] {
        system.compute(1, 5);
        let pc = system.context(1).pc;
        assert_eq!(system.access(1, address, access, 0), Err(Trap::Recovered));
        assert_eq!(
            (system.context(1).pc, system.context(1).registers.x[16]),
            (RUNTIME.recovery, pc)
        );
    }
    system.compute(1, 6);
    assert_eq!(system.raise(1, BRK_INSTRUCTION, 0), None);
    assert_eq!(system.context(1).pc, RUNTIME.recovery);
}

#[test]
fn the_kernel_can_deny_the_runtime_only_a_page_that_may_be_missing() {
    let (mut system, thread) = visiting();
    mmap(&mut system, thread, ARENA, 1, PROT_READ, MAP_PRIVATE);
    system.pause(thread);
    assert_eq!(system.call(Call::Recover, &[thread]), Err(NoFault));
    for (page, outcome) in
        [(SCRATCH + PAGE, Err(NoFault)), (ARENA, Ok(0)), (STACK - 100 * PAGE, Ok(0))]
    {
        system.run_on(1, thread).unwrap();
        system.compute(1, 5);
        let trap = system.access(1, page + 8, Access::Read, 0);
        assert!(matches!(trap, Err(Trap::Guardian(NeedRead | NeedWrite, at, false)) if at == page));
        assert_eq!(system.call(Call::Recover, &[thread]), outcome);
        system.finish(thread, 0).unwrap();
        assert_eq!(system.context(1).pc == RUNTIME.recovery, outcome.is_ok());
    }
}

#[test]
fn a_handle_is_known_only_in_its_instance_and_only_while_it_can_run() {
    let (mut system, thread) = stranger();
    let (child, other) = (fork(&mut system, thread), system.start(&STRANGER).unwrap());
    let mut ask = |handle| system.ask(thread, SVC_THREAD, &[handle]).unwrap().unwrap();
    assert_eq!([0, thread, child, other, other + 1000].map(&mut ask), [thread, 1, 1, 0, 0]);
    system.end_thread(child, Exit::Process).unwrap();
    assert_eq!(system.ask(thread, SVC_THREAD, &[child]), Ok(Some(0)));
}
