// SPDX-License-Identifier: BSD-3-Clause
//! What the kernel may do to futex words: operations, priority inheritance and robust lists.

use crate::*;

/// Thread ids.
const FIRST: u64 = 100;
const SECOND: u64 = 200;

fn operate(system: &mut System, thread: u64, word: u64) -> Result<u64> {
    system.call(Call::MoveUmem, &[thread, Move::FutexOp as u64, word])
}

/// A thread that has asked to exit, with `A` as the head of its robust list, and its sibling.
fn exiting(memory: Memory) -> (System, u64, u64) {
    let (mut system, thread) = holding(memory);
    let sibling = spawn(&mut system, thread);
    told(&mut system, thread, SET_ROBUST_LIST, &[A, 24], 0).unwrap();
    system.begin(thread, EXIT, &[0]);
    (system, thread, sibling)
}

fn end(system: &mut System, thread: u64, how: Exit) -> Result<u64> {
    system.insist(system.root(thread), Call::ThreadExit, &[thread, how as u64])
}

#[test]
fn the_guardian_computes_each_operation_as_linux_does() {
    const SHIFT: u64 = 8;
    let (mut system, thread) = stranger();
    for (operation, operand, new) in [
        (0, 6, 6),
        (1, 6, 18),
        (2, 6, 14),
        (3, 6, 8),
        (4, 6, 10),
        (1, 0xfff, 11),
        (SHIFT, 5, 32),
        (SHIFT | 2, 33, 14),
    ] {
        system.store(thread, A, &[JUNK | 12]).unwrap();
        let encoded = operation << 28 | 0xf << 24 | operand << 12 | 0xfff;
        system.begin(thread, FUTEX, &[B, FUTEX_WAKE_OP, 1, 1, A, encoded]);
        assert_eq!(operate(&mut system, thread, A), Ok(12));
        assert_eq!(system.finish(thread, 1), Ok(1));
        assert_eq!(system.load(thread, A), Ok(JUNK | new), "{operation} with {operand}");
    }
    system.begin(thread, FUTEX, &[B, FUTEX_WAKE_OP, 1, 1, A, 5 << 28]);
    assert_eq!(operate(&mut system, thread, A), Err(NotGranted));
}

#[test]
fn an_operation_that_races_with_a_thread_changes_nothing_and_can_be_tried_again() {
    const ADD_THREE: u64 = 1 << 28 | 3 << 12;
    let (mut system, thread) =
        calling(FUTEX, &[B, FUTEX_WAKE_OP, 1, 1, A, ADD_THREE], &[(A, &[9])]);
    let word = system.frame_at(system.root(thread), A);
    system.board().race.set(word);
    assert_eq!([(); 2].map(|()| operate(&mut system, thread, A)), [Err(Busy), Ok(9)]);
    assert_eq!(system.load(thread, A), Ok(12));
}

#[test]
fn a_futex_word_is_aligned_and_is_changed_only_in_the_way_that_was_asked_for() {
    let (mut system, thread) = holding(&[(A, &[0])]);
    system.begin(thread, FUTEX, &[B, FUTEX_WAKE_OP, 1, 1, A + 2, 0]);
    assert_eq!(operate(&mut system, thread, A + 2), Err(NotGranted));
    system.begin(thread, FUTEX, &[B, FUTEX_WAKE_OP, 1, 1, A, 0]);
    assert_eq!(operate(&mut system, thread, A + 4), Err(NotGranted));
    assert_eq!(exchange(&mut system, thread, A, 0, 1), Err(NotGranted));
    system.begin(thread, FUTEX, &six(&[A, FUTEX_LOCK_PI]));
    assert_eq!(operate(&mut system, thread, A), Err(NotGranted));
    assert_eq!(put(&mut system, thread, A, 4, 1), Err(NotGranted));
    system.begin(thread, READ, &[0, A, 4]);
    assert_eq!(exchange(&mut system, thread, A, 0, 1), Err(NotGranted));
}

#[test]
fn the_kernel_may_flag_waiters_on_a_held_lock_but_not_take_it() {
    let (mut system, thread) = calling(FUTEX, &[A, FUTEX_LOCK_PI], &[(A, &[FIRST])]);
    let flagged = FIRST | FUTEX_WAITERS;
    for new in [0, SECOND, FUTEX_WAITERS, FIRST | FUTEX_OWNER_DIED] {
        assert_eq!(exchange(&mut system, thread, A, FIRST, new), Err(NotGranted), "{new:#x}");
    }
    assert_eq!(exchange(&mut system, thread, A, FIRST, FIRST), Ok(FIRST));
    assert_eq!(exchange(&mut system, thread, A, FIRST, flagged), Ok(FIRST));
    assert_eq!(exchange(&mut system, thread, A, flagged, FIRST), Err(NotGranted));
    assert_eq!(exchange(&mut system, thread, A, 0, SECOND), Ok(flagged));
    assert_eq!(system.finish(thread, 0), Err(BadResult));
}

#[test]
fn locking_succeeds_once_the_kernel_has_taken_a_free_lock() {
    for free in [0, FUTEX_OWNER_DIED] {
        let (mut system, thread) = calling(FUTEX, &[A, FUTEX_LOCK_PI], &[(A, &[free])]);
        assert_eq!(exchange(&mut system, thread, A, free, FIRST), Ok(free));
        assert_eq!(system.finish(thread, 0), Ok(0));
        assert_eq!(system.load(thread, A), Ok(FIRST));
        assert_eq!(told(&mut system, thread, FUTEX, &[A, FUTEX_LOCK_PI], 0), Err(BadResult));
    }
}

#[test]
fn unlocking_lets_the_kernel_pass_a_lock_to_one_waiter() {
    let (mut system, owner) = holding(&[(A, &[FIRST])]);
    let waiters = [(); 2].map(|()| spawn(&mut system, owner));
    waiters.iter().for_each(|&it| _ = system.begin(it, FUTEX, &six(&[A, FUTEX_LOCK_PI])));
    system.begin(owner, FUTEX, &[A, FUTEX_UNLOCK_PI]);
    assert_eq!(exchange(&mut system, owner, A, FIRST, SECOND), Ok(FIRST));
    assert_eq!(system.finish(owner, 0), Ok(0));
    assert_eq!(waiters.map(|it| system.finish(it, 0)), [Ok(0), Err(BadResult)]);
}

#[test]
fn a_lock_that_was_not_passed_on_is_free_only_while_its_word_says_so() {
    for (new, result) in [(FUTEX_WAITERS, 0), (FIRST, EIO)] {
        let (mut system, thread) = calling(FUTEX, &[A, FUTEX_UNLOCK_PI], &[(A, &[FIRST])]);
        assert_eq!(exchange(&mut system, thread, A, FIRST, new), Ok(FIRST));
        system.finish(thread, result).unwrap();
        system.store(thread, A, &[FIRST]).unwrap();
        assert_eq!(told(&mut system, thread, FUTEX, &[A, FUTEX_LOCK_PI], 0), Err(BadResult));
    }
}

#[test]
fn a_requeue_may_take_a_free_lock_for_another_thread() {
    let requeue = [B, FUTEX_CMP_REQUEUE_PI, 1, 1, A, 0];
    let (mut system, thread) = calling(FUTEX, &requeue, &[(A, &[FIRST])]);
    assert_eq!(exchange(&mut system, thread, A, FIRST, SECOND), Err(NotGranted));
    assert_eq!(system.finish(thread, 0), Ok(0));
    system.store(thread, A, &[0]).unwrap();
    system.begin(thread, FUTEX, &requeue);
    assert_eq!(exchange(&mut system, thread, A, 0, SECOND), Ok(0));
    assert_eq!(system.finish(thread, 1), Ok(1));
    assert_eq!(told(&mut system, thread, FUTEX, &[A, FUTEX_LOCK_PI], 0), Ok(0));
}

#[test]
fn a_lock_in_public_memory_is_the_kernels_to_change() {
    let (mut system, thread) = calling(FUTEX, &[STACK, FUTEX_LOCK_PI], &[(STACK, &[FIRST])]);
    assert_eq!(exchange(&mut system, thread, STACK, FIRST, SECOND), Ok(FIRST));
    assert_eq!(system.finish(thread, 0), Ok(0));
    assert_eq!(system.load(thread, STACK), Ok(SECOND));
}

#[test]
fn the_guardian_keeps_the_head_of_the_robust_list() {
    let (mut system, thread) = stranger();
    assert_eq!(attempt(&mut system, thread, SET_ROBUST_LIST, &[C, 24]), Shown(six(&[C, 24])));
    assert_eq!(attempt(&mut system, thread, SET_ROBUST_LIST, &[D, 32]), Answered(EINVAL));
    assert_eq!(attempt(&mut system, thread, GET_ROBUST_LIST, &[0, A, A + 8]), Answered(0));
    assert_eq!(words(&mut system, thread, A), [C, 24]);
}

#[test]
fn exit_grants_the_robust_list_and_marking_its_locks() {
    let held = FIRST | FUTEX_WAITERS;
    let list: Memory =
        &[(A, &[B | 1, 16, D | 1]), (B, &[C, 0, held]), (C, &[A | 1, 0, FIRST]), (D, &[0, 0, 7])];
    let (mut system, thread, sibling) = exiting(list);
    assert_grants(&mut system, thread, &[]);
    end(&mut system, thread, Exit::Thread).unwrap();
    let locks = [B, C, D].map(|entry| Reads(entry + 16, 4));
    let links = [Reads(A, 24), Reads(B, 8), Reads(C, 8)];
    assert_grants(&mut system, thread, &[locks, links].concat());
    assert_eq!(exchange(&mut system, thread, A + 16, 0, 0), Err(NotGranted));
    for (lock, old, new) in [(B, held, FUTEX_WAITERS), (C, FIRST, 0), (D, 7, 0)] {
        assert_eq!(exchange(&mut system, thread, lock + 16, old, SECOND), Ok(old));
        assert_eq!(system.load(sibling, lock + 16), Ok(new | FUTEX_OWNER_DIED));
    }
}

#[test]
fn a_robust_list_that_breaks_off_or_loops_is_granted_as_far_as_it_goes() {
    for next in [0, B] {
        let (mut system, thread, _) = exiting(&[(A, &[B, 16, 0]), (B, &[next])]);
        system.donate_heap(system.root(thread), 128).unwrap();
        end(&mut system, thread, Exit::Thread).unwrap();
        assert_grants(&mut system, thread, &[Reads(A, 24), Reads(B, 8), Reads(B + 16, 4)]);
        assert_eq!(system.copy_from_user(thread, 16, 1), Err(NotGranted));
    }
}

#[test]
fn an_exit_that_must_wait_for_a_page_grants_nothing_meanwhile() {
    let (mut system, thread, _) = exiting(&[(A, &[D, 16, 0])]);
    assert_eq!(system.call(Call::ThreadExit, &[thread, Exit::Thread as u64]), Err(NeedRead));
    assert_grants(&mut system, thread, &[]);
}

#[test]
fn ending_a_process_waits_for_its_threads_and_grants_their_exit() {
    let (mut system, thread) = holding(&[(A, &[FIRST])]);
    let sibling = spawn(&mut system, thread);
    told(&mut system, thread, SET_TID_ADDRESS, &[A], FIRST).unwrap();
    system.begin(thread, WRITE, &[1, B, 8]);
    let core = system.run(sibling).unwrap();
    assert_eq!(end(&mut system, thread, Exit::Process), Err(Busy));
    assert_eq!(put(&mut system, thread, A, 4, 0), Err(NotGranted));
    assert_eq!(system.svc(core, GETPID, &[]), Err(Trap::Guardian(Ended, 0, false)));
    assert_eq!(end(&mut system, thread, Exit::Process), Ok(0));
    assert_eq!(put(&mut system, thread, A, 4, 0), Ok(()));
    assert_grants(&mut system, thread, &[]);
    assert_eq!(end(&mut system, thread, Exit::Process), Err(BadThread));
    assert_eq!(end(&mut system, thread, Exit::Forget), Ok(0));
    assert_eq!(end(&mut system, thread, Exit::Forget), Err(BadThread));
}

#[test]
fn a_dead_owner_is_marked_once_and_its_lock_is_then_out_of_reach() {
    let list: Memory = &[(A, &[TAG | B, 8, B]), (B, &[C, FIRST]), (C, &[A, FIRST])];
    let (mut system, thread, sibling) = exiting(list);
    end(&mut system, thread, Exit::Thread).unwrap();
    assert_eq!(exchange(&mut system, thread, B + 8, SECOND, 0), Ok(FIRST));
    assert_eq!(exchange(&mut system, thread, B + 8, FIRST, 0), Ok(FIRST));
    system.store(sibling, B + 8, &[SECOND]).unwrap();
    assert_eq!(exchange(&mut system, thread, B + 8, SECOND, 0), Err(NotGranted));
    assert_eq!(system.copy_from_user(thread, B + 8, 4), Err(NotGranted));
    assert_grants(&mut system, thread, &[Reads(A, 24), Reads(C, 12)]);
    assert_eq!(exchange(&mut system, thread, C + 8, FIRST, 0), Ok(FIRST));
}

#[test]
fn clearing_a_threads_id_ends_all_its_grants() {
    let (mut system, thread) = holding(&[(A, &[B, 8, 0]), (B, &[A, FIRST]), (C, &[FIRST])]);
    told(&mut system, thread, SET_TID_ADDRESS, &[C], FIRST).unwrap();
    told(&mut system, thread, SET_ROBUST_LIST, &[A, 24], 0).unwrap();
    system.begin(thread, EXIT, &[0]);
    end(&mut system, thread, Exit::Thread).unwrap();
    assert_eq!(put(&mut system, thread, C, 4, 0), Ok(()));
    assert_eq!(put(&mut system, thread, C, 4, 0), Err(NotGranted));
    assert_eq!(exchange(&mut system, thread, B + 8, FIRST, 0), Err(NotGranted));
    assert_grants(&mut system, thread, &[]);
}

#[test]
fn an_unlock_that_has_passed_the_lock_on_neither_fails_nor_restarts() {
    for (how, result) in [(Resume::Restart, 0), (Resume::Return, EIO)] {
        let (mut system, owner) = holding(&[(A, &[FIRST])]);
        let waiter = spawn(&mut system, owner);
        system.begin(waiter, FUTEX, &six(&[A, FUTEX_LOCK_PI]));
        system.begin(owner, FUTEX, &[A, FUTEX_UNLOCK_PI]);
        assert_eq!(system.finish(waiter, 0), Ok(0));
        let stopped = Trap::Guardian(BadResult, 0, false);
        assert_eq!(system.resume(1, owner, how, result), Ok(Some(stopped)));
    }
}
