// SPDX-License-Identifier: BSD-3-Clause
//! New processes and new threads.

use crate::*;

#[test]
fn parent_and_child_start_alike_and_then_differ() {
    let (mut system, parent, root) = victim();
    let child = fork(&mut system, parent);
    let core = system.run(child).unwrap();
    assert_eq!(system.context(core).registers.x[0], 0);
    assert_eq!(system.load(child, SCRATCH), Ok(secret(1)));
    assert_eq!(system.frame_at(system.root(child), SCRATCH), system.frame_at(root, SCRATCH));
    system.store(parent, SCRATCH, &[secret(2)]).unwrap();
    assert_eq!(system.load(child, SCRATCH), Ok(secret(1)));
    assert_eq!(system.load(parent, SCRATCH), Ok(secret(2)));
}

#[test]
fn a_parent_cannot_write_a_frame_that_its_child_reads() {
    let (mut system, parent, root) = victim();
    let child = fork(&mut system, parent);
    system.load(child, SCRATCH).unwrap();
    let frame = system.frame_at(root, SCRATCH).unwrap();
    system.map(root, SCRATCH, frame | USER_PAGE).unwrap();
    assert_eq!(system.store(parent, SCRATCH, &[secret(2)]), Err(WrongPage));
}

#[test]
fn a_child_never_sees_a_later_write_even_if_the_kernel_protects_nothing() {
    let (mut system, parent, root) = victim();
    let (frame, child_root) = (system.frame_at(root, SCRATCH).unwrap(), system.allocate().unwrap());
    system.map(child_root, SCRATCH, frame | USER_PAGE | READ_ONLY).unwrap();
    system.begin(parent, CLONE, &[0; 5]);
    let child = system.fork_to(parent, child_root).unwrap();
    system.finish(parent, 77).unwrap();
    system.store(parent, SCRATCH, &[secret(2)]).unwrap();
    system.unmap(root, SCRATCH).unwrap();
    assert_eq!(system.resume(2, child, Resume::Return, 0), Ok(None));
    let stopped = Trap::Guardian(WrongPage, 0, false);
    assert_eq!(system.access(2, SCRATCH, Access::Read, 0), Err(stopped));
}

#[test]
fn wipe_on_fork_and_dont_fork_are_honoured() {
    for (advice, outcome) in [(MADV_WIPEONFORK, Ok(0)), (MADV_DONTFORK, Err(Unmapped))] {
        let (mut system, parent, _) = victim();
        system.syscall(parent, MADVISE, &[SCRATCH, PAGE, advice]).unwrap();
        let child = fork(&mut system, parent);
        assert_eq!(system.load(child, SCRATCH), outcome);
        assert_eq!(system.load(parent, SCRATCH), Ok(secret(1)));
    }
}

#[test]
fn a_call_of_clone_buys_one_child_of_the_kind_that_it_asked_for() {
    let (mut system, parent, _) = victim();
    system.begin(parent, GETPID, &[]);
    assert_eq!(system.make_child(parent, false), Err(NoTicket));
    system.begin(parent, CLONE, &[0; 5]);
    assert_eq!(system.make_child(parent, true), Err(NoTicket));
    assert!(system.make_child(parent, false).is_ok());
    assert_eq!(system.make_child(parent, false), Err(NoTicket));
}

#[test]
fn a_parent_is_not_told_zero_nor_of_a_child_that_was_not_made() {
    for (is_made, result) in [(true, 0), (false, 77)] {
        let (mut system, parent, _) = victim();
        system.begin(parent, CLONE, &[0; 5]);
        if is_made {
            system.make_child(parent, false).unwrap();
        }
        assert_eq!(system.finish(parent, result), Err(BadResult));
    }
}

#[test]
fn a_fork_either_fails_or_has_a_child_that_runs() {
    let (mut system, parent, _) = victim();
    system.begin(parent, CLONE, &[0; 5]);
    let unborn = system.make_child(parent, false).unwrap();
    assert_eq!(system.finish(parent, ENOMEM), Ok(ENOMEM));
    assert_eq!(system.run(unborn), Err(BadThread));

    system.begin(parent, CLONE, &[0; 5]);
    let child = system.make_child(parent, false).unwrap();
    system.run(child).unwrap();
    system.pause(child);
    assert_eq!(system.finish(parent, ENOMEM), Err(BadResult));
}

#[test]
fn a_vfork_child_never_runs_beside_its_parent() {
    let (mut system, parent, _) = victim();
    let child = clone(&mut system, parent, CLONE_VM | CLONE_VFORK, 0);
    assert_eq!(system.run(child), Err(BadThread));

    system.begin(parent, CLONE, &[CLONE_VM | CLONE_VFORK, 0, 0, 0, 0]);
    let child = system.make_child(parent, true).unwrap();
    system.run(child).unwrap();
    assert_eq!(system.finish(parent, 77), Err(BadResult));
}

#[test]
fn a_thread_does_not_start_while_its_id_says_that_it_is_gone() {
    let (mut system, parent, _) = victim();
    let (flags, id) = (CLONE_VM | CLONE_SIGHAND | CLONE_PARENT_SETTID, SCRATCH + 8);
    system.begin(parent, CLONE, &[flags, STACK - 8 * PAGE, id, 0, 0]);
    let child = system.make_child(parent, true).unwrap();
    assert_eq!(system.run(child), Err(BadThread));
    assert_eq!(system.copy_to_user(parent, id, &[0; 4]), Err(NotGranted));
    assert_eq!(system.copy_to_user(parent, id, &[77, 0, 0, 0]), Ok(4));
    assert_eq!(system.load(child, id), Ok(77));
}

#[test]
fn a_fork_that_is_short_of_heap_at_any_point_goes_on_once_it_has_some() {
    for spare in (0..6000).step_by(500) {
        let (mut system, parent, root) = victim();
        system.begin(parent, CLONE, &[0; 5]);
        let (frame, other) = (system.frame_at(root, SCRATCH).unwrap(), system.allocate().unwrap());
        system.map(other, SCRATCH, frame | USER_PAGE | READ_ONLY).unwrap();
        system.donate_heap(other, 8).and_then(|()| system.supply(root, NeedFrames, 1)).unwrap();
        system.squeeze = Some(blindfold_core::ROOM + spare);
        let child = system.fork_to(parent, other).unwrap();
        assert_eq!(system.load(child, SCRATCH), Ok(secret(1)));
        assert_eq!(system.count(Counter::Processes), 2);
    }
}

#[test]
fn ending_the_parent_does_not_let_a_thread_start_without_its_id() {
    for how in [Exit::Thread, Exit::Forget] {
        let (mut system, parent, _) = victim();
        let flags = CLONE_VM | CLONE_SIGHAND | CLONE_PARENT_SETTID;
        system.begin(parent, CLONE, &[flags, STACK - 8 * PAGE, SCRATCH + 8, 0, 0]);
        let child = system.make_child(parent, true).unwrap();
        system.call(Call::ThreadExit, &[parent, how as u64]).unwrap();
        assert!(system.run(child).is_err(), "{how:?}");
    }
}
