// SPDX-License-Identifier: BSD-3-Clause
//! Signal actions, masks, alternate stacks and frames, which the Guardian keeps as Linux would.

use crate::*;
use zerocopy::IntoBytes;

pub const HANDLER: u64 = BASE + 0x100;
/// The size of `struct rt_sigframe`, and of the frame record above it.
const FRAME: u64 = 4688 + 16;
const ALTERNATE: u64 = ARENA;
const SIZE: u64 = 4 * PAGE;
const SI_TIMER: i32 = -2;

const fn bit(signal: u64) -> u64 {
    1 << (signal - 1)
}
const UNBLOCKABLE: u64 = bit(SIGKILL) | bit(SIGSTOP);

pub fn handle(system: &mut System, thread: u64, signal: u64, flags: u64, mask: u64) {
    system.store(thread, A, &[HANDLER, flags, BASE + 0x200, mask]).unwrap();
    assert_eq!(system.syscall(thread, RT_SIGACTION, &[signal, A, 0, 8]), Ok(0));
}

/// A process with a handler for `SIGUSR1`, and memory for an alternate stack.
fn handling(flags: u64, mask: u64) -> (System, u64) {
    let (mut system, thread) = stranger();
    mmap(&mut system, thread, ALTERNATE - 2 * PAGE, 8, DATA, ANONYMOUS);
    handle(&mut system, thread, SIGUSR1, flags, mask);
    (system, thread)
}

/// Delivers a signal, and returns the context in which its handler starts.
pub fn deliver(system: &mut System, thread: u64, signal: u64, code: i32) -> Result<Context> {
    system.signal(thread, signal, code, 0xbad)?;
    system.run(thread).map(|core| system.context(core))
}

pub fn action(system: &mut System, thread: u64, signal: u64) -> [u64; 4] {
    assert_eq!(attempt(system, thread, RT_SIGACTION, &[signal, 0, B, 8]), Answered(0));
    words(system, thread, B)
}

pub fn mask(system: &mut System, thread: u64) -> u64 {
    assert_eq!(attempt(system, thread, RT_SIGPROCMASK, &[99, 0, B, 8]), Answered(0));
    system.load(thread, B).unwrap()
}

pub fn stack(system: &mut System, thread: u64) -> [u64; 3] {
    assert_eq!(attempt(system, thread, SIGALTSTACK, &[0, B]), Answered(0));
    words(system, thread, B)
}

pub fn set_stack(system: &mut System, thread: u64, stack: [u64; 3]) -> u64 {
    system.store(thread, A, &stack).unwrap();
    system.syscall(thread, SIGALTSTACK, &[A, 0]).unwrap()
}

fn set_sp(system: &mut System, thread: u64, sp: u64) {
    let core = system.run(thread).unwrap();
    system.edit_context(core, |context| context.sp = sp);
}

#[test]
fn a_process_starts_with_the_mask_and_the_ignored_signals_of_its_caller() {
    let mut system = locked();
    let request = System::request(system.allocate().unwrap(), &STRANGER.header);
    let request = Create { blocked: !bit(2), ignored: bit(1) | bit(64), ..request };
    let thread = system.create(&STRANGER, request, &STRANGER.header).unwrap();
    assert_eq!(mask(&mut system, thread), !(bit(2) | UNBLOCKABLE));
    assert_eq!([1, 2, 63, 64].map(|it| action(&mut system, thread, it)[0]), [1, 0, 0, 1]);
    assert_eq!(system.signal(thread, 0, 0, 0), Err(BadArgument));
}

#[test]
fn sigaction_and_sigprocmask_refuse_what_linux_does() {
    let (mut system, thread) = holding(&[(A, &[HANDLER])]);
    for (number, arguments, result) in [
        (RT_SIGACTION, [SIGUSR1, A, 0, 16], EINVAL),
        (RT_SIGACTION, [0, A, 0, 8], EINVAL),
        (RT_SIGACTION, [65, A, 0, 8], EINVAL),
        (RT_SIGACTION, [SIGKILL, A, 0, 8], EINVAL),
        (RT_SIGACTION, [SIGSTOP, A, 0, 8], EINVAL),
        (RT_SIGACTION, [JUNK | SIGKILL, 0, B, 8], 0),
        (RT_SIGACTION, [SIGUSR1, ARENA, 0, 8], EFAULT),
        (RT_SIGPROCMASK, [SIG_SETMASK, A, 0, 16], EINVAL),
        (RT_SIGPROCMASK, [3, A, 0, 8], EINVAL),
    ] {
        let fate = attempt(&mut system, thread, number, &arguments);
        assert_eq!(fate, Answered(result), "{number}: {arguments:x?}");
    }
    assert_eq!((action(&mut system, thread, SIGUSR1), mask(&mut system, thread)), ([0; 4], 0));
}

#[test]
fn a_change_is_made_even_if_the_old_value_has_nowhere_to_go() {
    let (mut system, thread) = holding(&[(A, &[0b11])]);
    for (number, first) in [(RT_SIGACTION, SIGUSR1), (RT_SIGPROCMASK, SIG_SETMASK)] {
        assert_eq!(system.syscall(thread, number, &[first, A, ARENA, 8]), Ok(EFAULT));
    }
    assert_eq!([action(&mut system, thread, SIGUSR1)[0], mask(&mut system, thread)], [0b11; 2]);
}

#[test]
fn an_old_action_is_written_whole_or_not_at_all() {
    let last = SCRATCH + 2 * PAGE - 8;
    let (mut system, thread) = holding(&[(last, &[5])]);
    assert_eq!(attempt(&mut system, thread, RT_SIGACTION, &[1, 0, last, 8]), Answered(EFAULT));
    assert_eq!(system.load(thread, last), Ok(5));
}

#[test]
fn an_action_is_kept_and_shown_without_unknown_flags_or_unblockable_signals() {
    const KNOWN: u64 = 0xdc00_0807;
    for (handler, shown) in [(SIG_DFL, 0), (SIG_IGN, 1), (HANDLER, 2)] {
        let (mut system, thread) = holding(&[(A, &[handler, !0, 7, !0])]);
        assert_eq!(system.begin(thread, RT_SIGACTION, &[64, A, B, 8]), six(&[64, A, 0, 8]));
        let seen = system.copy_from_user(thread, A, 40).unwrap();
        assert_eq!(seen, [shown, KNOWN, 0, !UNBLOCKABLE].as_bytes());
        assert_eq!(system.finish(thread, EIO), Ok(0));
        assert_eq!(action(&mut system, thread, 64), [handler, KNOWN, 7, !UNBLOCKABLE]);
        assert_eq!(system.signal(thread, 64, 0, 0).is_ok(), handler == HANDLER);
    }
}

#[test]
fn the_kernel_hears_of_a_mask_only_when_it_changes() {
    let (mut system, thread) = stranger();
    let mut before = 0;
    for (how, set, after) in [
        (SIG_BLOCK, 0b0011, 0b0011),
        (SIG_BLOCK, 0b0110, 0b0111),
        (SIG_BLOCK, UNBLOCKABLE, 0b0111),
        (SIG_UNBLOCK, 0b1010, 0b0101),
        (JUNK | SIG_SETMASK, !0, !UNBLOCKABLE),
    ] {
        system.store(thread, A, &[set]).unwrap();
        let shown = system.admit(thread, RT_SIGPROCMASK, &[how, A, C, 8]).unwrap();
        assert_eq!(shown, (after != before).then_some(six(&[SIG_SETMASK, A, 0, 8])));
        if shown.is_some() {
            assert_eq!(system.copy_from_user(thread, A, 8).unwrap(), after.as_bytes());
        }
        assert_eq!((system.load(thread, C), mask(&mut system, thread)), (Ok(before), after));
        before = after;
    }
}

#[test]
fn a_handler_runs_with_its_own_mask_until_it_returns() {
    for (flags, action_mask, added) in [
        (0, bit(1) | bit(2), bit(2) | bit(SIGUSR1)),
        (0, bit(SIGUSR1), bit(SIGUSR1)),
        (SA_NODEFER, bit(2), bit(2)),
    ] {
        let (mut system, thread) = handling(flags, action_mask);
        system.store(thread, A, &[bit(1)]).unwrap();
        system.syscall(thread, RT_SIGPROCMASK, &[SIG_BLOCK, A, 0, 8]).unwrap();
        assert_eq!(system.signal(thread, SIGUSR1, 0, 0), Ok(bit(1) | added));
        assert_eq!(mask(&mut system, thread), bit(1) | added);
        assert_eq!(system.begin(thread, RT_SIGRETURN, &[7; 6]), six(&[bit(1)]));
        assert_eq!(mask(&mut system, thread), bit(1));
    }
}

#[test]
fn a_handler_returns_through_its_restorer_and_may_be_for_one_use() {
    for (flags, restorer, next) in [
        (0, BASE + image::SIGNAL_RETURN, HANDLER),
        (SA_RESTORER, BASE + 0x200, HANDLER),
        (SA_RESETHAND, BASE + image::SIGNAL_RETURN, SIG_DFL),
    ] {
        let (mut system, thread) = handling(flags, 0);
        assert_eq!(deliver(&mut system, thread, SIGUSR1, 0).unwrap().registers.x[30], restorer);
        assert_eq!(action(&mut system, thread, SIGUSR1)[0], next);
    }
}

#[test]
fn a_calls_own_mask_lasts_until_the_signal_that_interrupts_it() {
    for (result, expected) in [(EINTR, Ok(!UNBLOCKABLE)), (0, Err(NoHandler))] {
        let (mut system, thread) = handling(0, 0);
        system.store(thread, A, &[bit(SIGUSR1), !bit(SIGUSR1)]).unwrap();
        system.syscall(thread, RT_SIGPROCMASK, &[SIG_BLOCK, A, 0, 8]).unwrap();
        system.begin(thread, PPOLL, &[0, 0, 0, A + 8, 8]);
        system.answer(thread, result);
        assert_eq!(system.signal(thread, SIGUSR1, 0, 0), expected);
        if expected.is_ok() {
            system.return_from_handler(thread).unwrap();
        }
        assert_eq!(mask(&mut system, thread), bit(SIGUSR1));
        assert_eq!(told(&mut system, thread, RT_SIGSUSPEND, &[A + 8, 8], EINTR), Ok(EINTR));
        assert_eq!(system.signal(thread, SIGUSR1, 0, 0), Err(NoHandler));
    }
}

#[test]
fn a_signal_ends_a_call_with_a_result_a_restart_or_eintr() {
    for (how, x0, moved) in
        [(Resume::Return, 5, 4), (Resume::Restart, 1, 0), (Resume::Continue, EINTR, 4)]
    {
        let (mut system, thread) = handling(0, 0);
        let pc = system.context(1).pc;
        system.begin(thread, WRITE, &[1, A, 8]);
        let info = linear(system.frame_with(&[SIGUSR1 as u8]).unwrap());
        system
            .insist(system.root(thread), Call::ProcSignal, &[thread, how as u64, 5, info])
            .unwrap();
        system.answer(thread, 0);
        let after = system.return_from_handler(thread).unwrap();
        assert_eq!((after.registers.x[0], after.pc), (x0, pc + moved), "{how:?}");
    }
}

#[test]
fn a_frame_is_aligned_and_links_to_the_interrupted_one() {
    let (mut system, thread) = handling(0, 0);
    system
        .edit_context(1, |it| (it.sp, it.registers.x[29], it.registers.x[30]) = (STACK - 8, 5, 6));
    let entry = deliver(&mut system, thread, SIGUSR1, 0).unwrap();
    assert_eq!((entry.sp, entry.registers.x[29]), (STACK - 16 - FRAME, STACK - 32));
    assert_eq!(words(&mut system, thread, STACK - 32), [5, 6]);
}

#[test]
fn a_handler_may_edit_its_frame_but_gains_no_privilege() {
    let (mut system, thread) = handling(0, 0);
    let frame = deliver(&mut system, thread, SIGUSR1, 0).unwrap().sp;
    for (offset, word) in [(FRAME_X0, 5), (FRAME_PC, BASE), (FRAME_PSTATE, !0), (FRAME_MASK, !0)] {
        system.store(thread, frame + offset, &[word]).unwrap();
    }
    let after = system.return_from_handler(thread).unwrap();
    assert_eq!((after.registers.x[0], after.pc, after.pstate), (5, BASE, 0xf << 28));
    assert_eq!(mask(&mut system, thread), !UNBLOCKABLE);
}

#[test]
fn sigreturn_without_a_frame_is_a_fault() {
    const HEADER: u64 = 528 << 32 | 0x4650_8001;
    for (sp, header, status) in
        [(A, 0, Forbidden), (A + 8, HEADER, Forbidden), (ARENA, 0, Unmapped)]
    {
        let (mut system, thread) = holding(&[(A + 8 + FRAME_SIMD, &[header])]);
        set_sp(&mut system, thread, sp);
        let fault = Trap::Guardian(status, sp / PAGE * PAGE, false);
        assert_eq!(system.svc(1, RT_SIGRETURN, &[]), Err(fault));
    }
}

#[test]
fn sigaltstack_answers_as_linux_does() {
    let (mut system, thread) = stranger();
    let (none, least) = ([0, SS_DISABLE, 0], [ALTERNATE, 0, 5120]);
    let disarming = [ALTERNATE, SS_AUTODISARM, SIZE];
    for (new, result, now) in [
        ([ALTERNATE, 0, 5119], ENOMEM, none),
        ([ALTERNATE, JUNK | SS_ONSTACK, 5120], 0, least),
        ([ALTERNATE, 4, SIZE], EINVAL, least),
        (disarming, 0, disarming),
        ([ALTERNATE, SS_DISABLE | SS_AUTODISARM, SIZE], 0, [0, SS_DISABLE | SS_AUTODISARM, 0]),
        ([ALTERNATE, SS_DISABLE, SIZE], 0, none),
    ] {
        assert_eq!(set_stack(&mut system, thread, new), result, "{new:x?}");
        assert_eq!(stack(&mut system, thread), now, "{new:x?}");
    }
}

#[test]
fn the_alternate_stack_cannot_be_changed_from_on_it() {
    for (offset, is_on) in [(0, false), (1, true), (SIZE, true), (SIZE + 1, false)] {
        let (mut system, thread) = stranger();
        set_stack(&mut system, thread, [ALTERNATE, 0, SIZE]);
        set_sp(&mut system, thread, ALTERNATE + offset);
        assert_eq!(stack(&mut system, thread)[1], u64::from(is_on));
        assert_eq!(set_stack(&mut system, thread, [0, SS_DISABLE, 0]) == EPERM, is_on);
    }
}

#[test]
fn a_frame_goes_on_the_alternate_stack_if_asked_and_never_below_it() {
    let (top, low) = (ALTERNATE + SIZE, ALTERNATE + FRAME);
    for (flags, size, sp, expected) in [
        (SA_ONSTACK, SIZE, STACK, Ok(top - FRAME)),
        (SA_ONSTACK, 0, STACK, Ok(STACK - FRAME)),
        (0, SIZE, STACK, Ok(STACK - FRAME)),
        (0, SIZE, ALTERNATE, Ok(ALTERNATE - FRAME)),
        (SA_ONSTACK, SIZE, low, Ok(ALTERNATE)),
        (SA_ONSTACK, SIZE, low - 16, Err(Forbidden)),
        (0, SIZE, low - 16, Err(Forbidden)),
    ] {
        let (mut system, thread) = handling(flags, 0);
        set_stack(&mut system, thread, [ALTERNATE, 0, size]);
        set_sp(&mut system, thread, sp);
        let entry = deliver(&mut system, thread, SIGUSR1, 0);
        assert_eq!(entry.map(|it| it.sp), expected, "{flags:#x}, {size}, {sp:#x}");
    }
}

#[test]
fn a_stack_that_disarms_itself_comes_back_with_the_handlers_return() {
    for (flags, during) in [(SS_AUTODISARM, [0, SS_DISABLE, 0]), (0, [ALTERNATE, SS_ONSTACK, SIZE])]
    {
        let (mut system, thread) = handling(SA_ONSTACK, 0);
        set_stack(&mut system, thread, [ALTERNATE, flags, SIZE]);
        let frame = deliver(&mut system, thread, SIGUSR1, 0).unwrap().sp;
        assert_eq!(words(&mut system, thread, frame + FRAME_STACK), [ALTERNATE, flags, SIZE]);
        assert_eq!(stack(&mut system, thread), during);
        system.return_from_handler(thread).unwrap();
        assert_eq!(stack(&mut system, thread), [ALTERNATE, flags, SIZE]);
    }
}

#[test]
fn sigtimedwait_returns_a_signal_of_its_set_with_a_vetted_description() {
    let set = bit(SIGUSR1) | bit(64);
    for (result, is_sound) in
        [(SIGUSR1, true), (64, true), (SIGUSR2, false), (0, false), (65, false)]
    {
        let (mut system, thread) = calling(RT_SIGTIMEDWAIT, &[A, B, 0, 8], &[(A, &[set])]);
        let code = u64::from(SI_TIMER as u32);
        system.copy_to_user(thread, B, [SIGSEGV, code, 7, D].as_bytes()).unwrap();
        let found = system.finish(thread, result).map(|_| words(&mut system, thread, B));
        assert_eq!(found, if is_sound { Ok([result, code, 7, 0]) } else { Err(BadResult) });
    }
}
