// SPDX-License-Identifier: BSD-3-Clause
//! Each process's heap: whose it is, that it does not grow without cause, and that it comes back.

use crate::*;

const BLOCK: u64 = RAM + 200 * PAGE;
/// More than any list of recent things holds.
const MANY: u64 = 1200;

fn give(system: &mut System, root: u64, first: u64, frames: u64) -> Result<u64> {
    system.call(Call::Donate, &[Gift::Heap as u64, first, frames, root])
}

/// Checks that a second long run of something takes no more heap than the first did.
#[track_caller]
fn assert_flat(system: &mut System, mut act: impl FnMut(&mut System, u64)) {
    let [first, second] = [0, MANY].map(|start| {
        (start..start + MANY).for_each(|round| act(system, round));
        system.board().heap_used()
    });
    assert_eq!(first, second);
}

#[test]
fn a_block_comes_back_whole_and_wiped_once_its_root_is_freed() {
    let (mut system, thread, root) = victim();
    system.reclaim_heap().unwrap();
    give(&mut system, root, BLOCK, 3).unwrap();
    mmap(&mut system, thread, ARENA, 1, DATA, ANONYMOUS);
    assert_eq!(system.call(Call::ReclaimHeap, &[]), Err(Nothing));
    system.pause(thread);
    system.call(Call::FreeVma, &[root]).unwrap();
    let reclaim = || system.call(Call::ReclaimHeap, &[]).ok().map(|first| (first, system.detail));
    let blocks: Vec<_> = std::iter::from_fn(reclaim).collect();
    assert!(blocks.contains(&(BLOCK, 3)), "{blocks:x?}");
    for frame in (0..3).map(|number| BLOCK + number * PAGE) {
        assert_eq!(system.contents(frame), Ok(Box::new([0; _])));
        assert_eq!(system.board().ram.uncached(frame), &[0; PAGE as usize]);
    }
}

#[test]
fn a_root_that_never_had_a_process_gives_its_heap_back_too() {
    let mut system = locked();
    let root = system.allocate().unwrap();
    give(&mut system, root, BLOCK, 1).unwrap();
    assert_eq!(system.call(Call::FreeVma, &[root]), Ok(0));
    assert_eq!((system.call(Call::ReclaimHeap, &[]), system.detail), (Ok(BLOCK), 1));
    assert_eq!(system.call(Call::ReclaimHeap, &[]), Err(Nothing));
}

#[test]
fn one_processs_heap_does_not_serve_another() {
    let (mut system, parent, root) = victim();
    give(&mut system, root, BLOCK, 32).unwrap();
    let other = system.allocate().unwrap();
    let request = system.pass_request(System::request(other, &VICTIM.header), &VICTIM.header);
    assert_eq!(system.call(Call::ProcCreate, &[request]), Err(NeedHeap));
    system.begin(parent, CLONE, &[0; 5]);
    assert_eq!(system.call(Call::Fork, &[parent, other]), Err(NeedHeap));
}

#[test]
fn an_idle_image_keeps_none_of_a_processs_later_blocks() {
    let mut system = locked();
    let bytes = system.count(Counter::GuardianBytes);
    let idle = [1, 400].map(|regions| {
        let thread = system.start(&VICTIM).unwrap();
        (0..regions)
            .for_each(|it| mmap(&mut system, thread, ARENA + 2 * it * PAGE, 1, DATA, ANONYMOUS));
        system.kill(system.root(thread)).unwrap();
        system.count(Counter::GuardianBytes)
    });
    assert!(idle[0] == idle[1] && idle[0] > bytes, "{idle:?}");
    system.reclaim_all().unwrap();
    assert_eq!(system.count(Counter::GuardianBytes), bytes);
}

#[test]
fn what_a_child_shares_with_its_parent_outlives_the_parent_and_then_comes_back() {
    let mut system = locked();
    let bytes = system.count(Counter::GuardianBytes);
    let parent = system.start(&STRANGER).unwrap();
    let token = epoll::watch(&mut system, parent, [4, 5], 77);
    let child = fork(&mut system, parent);
    system.kill(system.root(parent)).unwrap();
    assert_eq!(epoll::event(&mut system, child, 4, token), Ok(77));
    system.kill(system.root(child)).unwrap();
    system.reclaim_all().unwrap();
    assert_eq!(system.count(Counter::GuardianBytes), bytes);
}

#[test]
fn timers_that_fail_or_are_deleted_take_no_memory() {
    for result in [EINVAL, 0] {
        let (mut system, thread) = stranger();
        assert_flat(&mut system, |system, round| {
            system.store(thread, A, &[ARENA + 8 * round, SIGUSR1]).unwrap();
            system.begin(thread, TIMER_CREATE, &[0, A, B]);
            put(system, thread, B, 4, round).unwrap();
            assert_eq!(system.finish(thread, result), Ok(result));
            if result == 0 {
                told(system, thread, TIMER_DELETE, &[round], 0).unwrap();
            }
        });
    }
}

#[test]
fn objects_that_are_removed_take_no_memory() {
    for (get, control) in [(SHMGET, SHMCTL), (SEMGET, SEMCTL)] {
        let (mut system, thread) = stranger();
        assert_flat(&mut system, |system, id| {
            assert_eq!(told(system, thread, get, &[0, 8], id), Ok(id));
            // IPC_RMID is 0.
            assert_eq!(told(system, thread, control, &[id], 0), Ok(0));
        });
    }
}

#[test]
fn descriptors_that_are_closed_and_registrations_that_end_take_no_memory() {
    let (mut system, thread) = stranger();
    assert_flat(&mut system, |system, round| {
        let socket = 10 + round;
        assert_eq!(told(system, thread, SOCKET, &[2, 1], socket), Ok(socket));
        let token = epoll::watch(system, thread, [4, socket], round);
        told(system, thread, CLOSE, &[socket], 0).unwrap();
        system.call(Call::ForgetEvent, &[thread, token]).unwrap();
    });
}

#[test]
fn threads_that_end_take_no_memory() {
    let (mut system, thread) = stranger();
    assert_flat(&mut system, |system, _| {
        let child = spawn(system, thread);
        assert_eq!(system.syscall(child, EXIT, &[0]), Err(BadThread));
    });
}
