// SPDX-License-Identifier: BSD-3-Clause
//! New processes of an application, which join an instance.

use crate::*;
use blindfold_abi::process::{MAP_OBJECT, PR_BLINDFOLD_EXEC, SVC_THREAD};
use blindfold_model::image::APPLICATION;

const WORD: u64 = 0x77;

fn application() -> (System, u64, u64) {
    let mut system = locked();
    let thread = system.start(&APPLICATION).unwrap();
    let root = system.root(thread);
    (system, thread, root)
}

fn join(system: &mut System, joins: u64, word: u64) -> Result<u64> {
    let request = System::request(system.allocate()?, &[]);
    system.create(&APPLICATION, Create { joins, word, ..request }, &[])
}

fn word_of(system: &mut System, thread: u64) -> u64 {
    let core = system.run(thread).unwrap();
    system.context(core).registers.x[5]
}

#[test]
fn a_process_joins_with_no_header_and_with_none_of_the_members_memory() {
    let (mut system, member, root) = application();
    assert_eq!(word_of(&mut system, member), 0);
    system.store(member, SCRATCH, &[5]).unwrap();
    let thread = join(&mut system, root, WORD).unwrap();
    assert_eq!(word_of(&mut system, thread), WORD);
    assert_eq!(system.load(thread, SCRATCH), Ok(0));
    assert_eq!(system.fetch(thread, BASE), system.fetch(member, BASE));
    assert_eq!(system.ask(thread, SVC_THREAD, &[member]), Ok(Some(1)));
}

#[test]
fn a_process_that_joins_finds_the_instances_objects_after_their_maker_has_gone() {
    let (mut system, member, root) = application();
    mmap(&mut system, member, ARENA, 1, DATA, MAP_SHARED | MAP_OBJECT);
    system.store(member, ARENA, &[5]).unwrap();
    let thread = join(&mut system, root, WORD).unwrap();
    system.kill(root).unwrap();
    mmap(&mut system, thread, ARENA, 1, DATA, MAP_SHARED | MAP_OBJECT);
    assert_eq!(system.load(thread, ARENA), Ok(5));
}

#[test]
fn an_instance_outlives_the_process_that_began_it_and_then_leaves_nothing() {
    let (mut system, _, root) = application();
    let first = join(&mut system, root, WORD).unwrap();
    system.kill(root).unwrap();
    assert_eq!(join(&mut system, root, WORD), Err(BadArgument));
    let root = system.root(first);
    let second = join(&mut system, root, WORD).unwrap();
    assert_eq!(system.ask(second, SVC_THREAD, &[first]), Ok(Some(1)));
    for thread in [first, second] {
        system.kill(system.root(thread)).unwrap();
    }
    assert_eq!(system.count(Counter::Processes), 0);
}

#[test]
fn only_an_applications_instance_is_joined() {
    let (mut system, _, root) = victim();
    assert_eq!(join(&mut system, root, WORD), Err(BadArgument));
}

#[test]
fn a_process_has_a_word_if_it_joins_and_only_then() {
    let (mut system, _, root) = application();
    assert_eq!(join(&mut system, root, 0), Err(BadArgument));
    let request = System::request(system.allocate().unwrap(), &APPLICATION.header);
    let begun = system.create(&APPLICATION, Create { word: WORD, ..request }, &APPLICATION.header);
    assert_eq!(begun, Err(BadArgument));
}

#[test]
fn a_process_cannot_join_itself() {
    let (mut system, ..) = application();
    let request = System::request(system.allocate().unwrap(), &[]);
    let request = Create { joins: request.root, word: WORD, ..request };
    assert_eq!(system.create(&APPLICATION, request, &[]), Err(BadArgument));
}

#[test]
fn the_exec_that_joins_is_for_applications_and_returns_only_to_fail() {
    let (mut system, thread) = stranger();
    assert_eq!(attempt(&mut system, thread, PRCTL, &[PR_BLINDFOLD_EXEC, WORD]), Answered(EINVAL));
    let (mut system, thread, _) = application();
    assert_eq!(attempt(&mut system, thread, PRCTL, &[PR_BLINDFOLD_EXEC, 0]), Answered(EINVAL));
    let call = [PR_BLINDFOLD_EXEC, WORD, A, B];
    assert_eq!(attempt(&mut system, thread, PRCTL, &call), Shown(six(&call[..2])));
    system.begin(thread, PRCTL, &call);
    assert_grants(&mut system, thread, &[]);
    assert_eq!(system.finish(thread, 0), Err(BadResult));
}

#[test]
fn that_exec_lets_the_kernel_clear_the_threads_id() {
    let (mut system, thread, _) = application();
    system.syscall(thread, SET_TID_ADDRESS, &[SCRATCH]).unwrap();
    system.begin(thread, PRCTL, &[PR_BLINDFOLD_EXEC, WORD]);
    system.call(Call::ThreadExit, &[thread, Exit::Thread as u64]).unwrap();
    assert_eq!(system.copy_to_user(thread, SCRATCH, &[0; 4]), Ok(4));
}
