// SPDX-License-Identifier: BSD-3-Clause
//! Cores that are in the Guardian at once. The oracle also checks in the middle of each entry.
//!
//! Each test lists every way in which its race ends, which shows that the cores did meet.

use crate::attestation::{ask, device, launch, release};
use crate::*;
use blindfold_abi::attest::{BIND_SIGNER, SVC_COUNTER};
use blindfold_core::Rank;
use blindfold_model::flash::Nor;
use blindfold_model::race::explore;
use zerocopy::IntoBytes;

const SCHEDULES: usize = 150;
const PSCI_SYSTEM_RESET: u64 = 0x8400_0009;
/// The slot that links `VMALLOC_TABLE`.
const VMALLOC_LINK: u64 = VMALLOC_TABLE - PAGE;
/// Exactly one of two has succeeded, and each has at times.
const EITHER: [[bool; 2]; 2] = [[false, true], [true, false]];

/// Runs closures of a `System` at once.
macro_rules! race {
    ($system:ident, $(|$own:ident| $body:expr),+ $(,)?) => {
        $system.race([$(racer(move |$own| $body)),+])
    };
}

fn racer<T>(act: impl FnOnce(&mut System) -> T + 'static) -> race::Racer<T> {
    Box::new(act)
}

fn donate(system: &mut System, frame: u64) -> bool {
    system.call(Call::Donate, &[Gift::Frames as u64, frame, 1]).is_ok()
}

fn set(system: &mut System, slot: u64, bits: u64) -> bool {
    system.call(Call::SetPt, &[slot, bits]).is_ok()
}

/// The root of an ordinary process, which no core has loaded, and its slot for `ARENA`.
fn ordinary(system: &mut System) -> (u64, u64) {
    let root = system.allocate().unwrap();
    let slot = system.slot_at(root, ARENA, 3).unwrap();
    [root, 0].iter().for_each(|&it| _ = system.call(Call::SwitchMm, &[it, 1]).unwrap());
    (root, slot)
}

/// A frame that the cores keep in their TLBs for as long as they can.
fn watched_frame(system: &mut System) -> u64 {
    let frame = system.allocate().unwrap();
    [VMALLOC, linear(frame)].into_iter().for_each(|it| system.speculate(it));
    frame
}

/// A victim whose next access to `SCRATCH + PAGE` finds a closed entry for this frame.
fn about_to_touch() -> (System, u64, u64) {
    let (mut system, thread, root) = victim();
    let frame = watched_frame(&mut system);
    system.map(root, SCRATCH + PAGE, frame | USER_PAGE).unwrap();
    (system, thread, frame)
}

fn touch(system: &mut System, thread: u64) -> bool {
    system.store(thread, SCRATCH + PAGE, &[secret(2)]).is_ok()
}

#[test]
fn a_frame_is_mapped_or_donated_but_not_both() {
    let ends = explore(SCHEDULES, || {
        let mut system = locked();
        let frame = watched_frame(&mut system);
        race!(system, |it| set(it, VMALLOC_TABLE, frame | KERNEL_PAGE), |it| donate(it, frame))
    });
    assert_eq!(ends, EITHER);
}

#[test]
fn a_frame_is_mapped_or_hidden_for_a_process_but_not_both() {
    let ends = explore(SCHEDULES, || {
        let (mut system, thread, frame) = about_to_touch();
        race!(system, |it| set(it, VMALLOC_TABLE, frame | KERNEL_PAGE), |it| touch(it, thread))
    });
    assert_eq!(ends, EITHER);
}

#[test]
fn of_two_frames_for_an_objects_page_only_one_is_opened() {
    let ends = explore(SCHEDULES, || {
        let (mut system, first, second) = objects::relatives();
        let copy = objects::copy_of(&mut system, first);
        system.fault_in(system.root(first), ARENA, true).unwrap();
        system.map(system.root(second), ARENA, copy | USER_PAGE | READ_ONLY).unwrap();
        race!(system, |it| it.store(first, ARENA, &[secret(3)]).is_ok(), |it| {
            it.load(second, ARENA).is_ok()
        })
    });
    assert_eq!(ends, EITHER);
}

#[test]
fn an_objects_page_is_discarded_or_opened_but_not_both() {
    let ends = explore(SCHEDULES, || {
        let (mut system, first, second) = objects::relatives();
        system.unmap_everywhere(system.root(first), ARENA).unwrap();
        system.fault_in(system.root(second), ARENA, true).unwrap();
        system.begin(first, MADVISE, &[ARENA, PAGE, MADV_REMOVE]);
        race!(system, |it| it.call(Call::Punch, &[first, ARENA + PAGE]).is_ok(), |it| {
            it.store(second, ARENA, &[secret(3)]).is_ok()
        })
    });
    assert_eq!(ends, EITHER);
}

#[test]
fn two_members_that_first_touch_a_page_at_once_keep_both_their_writes() {
    let ends = explore(SCHEDULES, || {
        let (mut system, first, second) = objects::relatives();
        let page = ARENA + PAGE;
        let stored = race!(system, |it| it.store(first, page, &[secret(3)]), |it| {
            it.store(second, page + 8, &[secret(4)])
        });
        assert_eq!(stored, [Ok(()); 2]);
        words(&mut system, first, page)
    });
    assert_eq!(ends, [[secret(3), secret(4)]]);
}

#[test]
fn a_frame_has_one_taker() {
    let ends = explore(SCHEDULES, || {
        let (mut system, thread, frame) = about_to_touch();
        race!(system, |it| donate(it, frame), |it| touch(it, thread), |it| {
            set(it, KERNEL_ROOT + 300 * 8, frame | LINK)
        })
    });
    assert_eq!(ends, [[false, false, true], [false, true, false], [true, false, false]]);
}

#[test]
fn a_plain_copy_does_not_read_a_frame_that_has_become_private() {
    let ends = explore(SCHEDULES, || {
        let (mut system, thread, frame) = about_to_touch();
        let copy = system.allocate().unwrap();
        race!(system, |it| it.call(Call::CopyPage, &[copy, frame]).is_ok(), |it| touch(it, thread))
    });
    assert_eq!(ends, [[false, true], [true, true]]);
}

#[test]
fn a_plain_copy_does_not_write_a_frame_that_has_become_private() {
    let ends = explore(SCHEDULES, || {
        let (mut system, thread, frame) = about_to_touch();
        let bait = system.frame_with(&[0xba; 64]).unwrap();
        race!(system, |it| it.call(Call::CopyPage, &[frame, bait]).is_ok(), |it| touch(it, thread))
    });
    assert_eq!(ends, [[false, true], [true, false], [true, true]]);
}

#[test]
fn a_copy_made_as_a_page_is_opened_for_writing_never_passes_for_the_new_contents() {
    let ends = explore(SCHEDULES, || {
        let (mut system, thread, root) = victim();
        let (frame, copy) = (system.frame_at(root, SCRATCH).unwrap(), system.allocate().unwrap());
        system.map(root, SCRATCH, frame | USER_PAGE).unwrap();
        let [copied, stored] =
            race!(system, |it| it.call(Call::CopyPage, &[copy, frame]).is_ok(), |it| {
                it.store(thread, SCRATCH, &[secret(2)]).is_ok()
            });
        system.map(root, SCRATCH, copy | USER_PAGE).unwrap();
        assert_eq!((stored, system.load(thread, SCRATCH)), (true, Err(WrongPage)));
        copied
    });
    assert_eq!(ends, [false, true]);
}

#[test]
fn a_closed_frame_is_given_up_or_opened_but_not_both() {
    for call in [Call::Seal, Call::FreeVma] {
        let ends = explore(SCHEDULES, move || {
            let (mut system, thread, root) = victim();
            let frame = system.frame_at(root, SCRATCH).unwrap();
            system.map(root, SCRATCH, frame | USER_PAGE).unwrap();
            race!(system, |it| it.call(call, &[frame, linear(BUFFER)]).is_ok(), |it| {
                it.store(thread, SCRATCH, &[secret(2)]).is_ok()
            })
        });
        assert_eq!(ends, EITHER, "{call:?}");
    }
}

#[test]
fn a_buffer_does_not_become_a_table_while_it_is_written() {
    let ends = explore(SCHEDULES, || {
        let (mut system, thread) = calling(WRITE, &[1, A, 8], &[(A, &[0])]);
        let frame = watched_frame(&mut system);
        let read = [thread, Move::Read as u64, A, linear(frame), 8];
        race!(system, |it| it.call(Call::MoveUmem, &read).is_ok(), |it| {
            set(it, VMALLOC_LINK + 8, frame | LINK)
        })
    });
    assert_eq!(ends, [[false, true], [true, true]]);
}

#[test]
fn a_buffer_does_not_become_private_while_it_is_read() {
    let ends = explore(SCHEDULES, || {
        let (mut system, thread, frame) = about_to_touch();
        let thief = system.start(&STRANGER).unwrap();
        system.store(thief, A, &[0]).unwrap();
        system.begin(thief, READ, &[0, A, 8]);
        let write = [thief, Move::Write as u64, A, linear(frame), 8];
        let ends =
            race!(system, |it| it.call(Call::MoveUmem, &write).is_ok(), |it| { touch(it, thread) });
        assert_eq!(system.load(thief, A), Ok(0));
        ends
    });
    assert_eq!(ends, [[false, true], [true, true]]);
}

#[test]
fn a_walk_for_a_buffer_does_not_follow_a_table_that_has_become_private() {
    let ends = explore(SCHEDULES, || {
        let (mut system, thread, root) = victim();
        let [good, named] = [(); 2].map(|()| system.frame_with(&[0xba]).unwrap());
        system.map(KERNEL_ROOT, VMALLOC, good | KERNEL_PAGE).unwrap();
        system.map(root, SCRATCH + PAGE, VMALLOC_TABLE | USER_PAGE).unwrap();
        let spy = system.start(&STRANGER).unwrap();
        system.store(spy, A, &[5]).unwrap();
        system.begin(spy, WRITE, &[1, A, 8]);
        let read = [spy, Move::Read as u64, A, VMALLOC, 8];
        let [moved, _] = race!(system, |it| it.call(Call::MoveUmem, &read).is_ok(), |it| {
            set(it, VMALLOC_LINK, 0)
                && it.store(thread, SCRATCH + PAGE, &[named | KERNEL_PAGE]).is_ok()
        });
        assert_eq!(system.peek(linear(named)), Some(0xba), "a private word chose the buffer");
        moved
    });
    assert_eq!(ends, [false, true]);
}

#[test]
fn no_entry_is_stored_in_a_table_that_is_being_unlinked() {
    let ends = explore(SCHEDULES, || {
        let mut system = locked();
        let ((root, slot), frame) = (ordinary(&mut system), watched_frame(&mut system));
        let link = system.slot_at(root, ARENA, 2).unwrap();
        let ends = race!(system, |it| set(it, slot, frame | USER_PAGE), |it| set(it, link, 0));
        assert!(donate(&mut system, frame), "the frame still counts as mapped");
        ends
    });
    assert_eq!(ends, [[false, true], [true, true]]);
}

#[test]
fn two_stores_to_one_entry_count_its_old_frame_down_once() {
    let ends = explore(SCHEDULES, || {
        let mut system = locked();
        let ((_, slot), frame) = (ordinary(&mut system), watched_frame(&mut system));
        system.map(KERNEL_ROOT, VMALLOC, frame | KERNEL_PAGE).unwrap();
        assert!(set(&mut system, slot, frame | USER_PAGE));
        let olds = race!(system, |it| it.call(Call::SetPt, &[slot, 0]), |it| {
            it.call(Call::SetPt, &[slot, 0])
        });
        assert!(!donate(&mut system, frame));
        olds.map(|old| old != Ok(0))
    });
    assert_eq!(ends, EITHER);
}

#[test]
fn a_table_that_the_kernel_writes_as_it_is_linked_is_checked_as_it_ends_up() {
    let ends = explore(SCHEDULES, || {
        let mut system = locked();
        let table = watched_frame(&mut system);
        race!(system, |it| set(it, VMALLOC_LINK + 8, table | LINK), |it| {
            it.dawdle();
            it.poke(linear(table), (RECORDS | KERNEL_PAGE).as_bytes())
        })
    });
    assert_eq!(ends, EITHER);
}

#[test]
fn a_root_is_not_loaded_while_it_is_freed() {
    let ends = explore(SCHEDULES, || {
        let mut system = locked();
        let (root, _) = ordinary(&mut system);
        system.speculate(ARENA);
        race!(system, |it| it.call(Call::FreeVma, &[root]).is_ok(), |it| {
            it.call(Call::SwitchMm, &[root, 1]).is_ok()
        })
    });
    assert!(ends.contains(&[false, true]) && ends.iter().any(|it| it[0]), "{ends:?}");
}

#[test]
fn a_root_is_loaded_or_made_sensitive_but_not_both() {
    let ends = explore(SCHEDULES, || {
        let mut system = locked();
        let (root, _) = ordinary(&mut system);
        system.donate_heap(root, 5).unwrap();
        let [created, _] = race!(system, |it| it.start_on(root, &VICTIM).is_ok(), |it| {
            (0..8).for_each(|_| _ = it.call(Call::SwitchMm, &[0, 1]));
            it.call(Call::SwitchMm, &[root, 1]).is_ok()
        });
        created
    });
    assert_eq!(ends, [false, true]);
}

#[test]
fn a_process_is_freed_or_resumed_but_not_both() {
    let ends = explore(SCHEDULES, || {
        let (mut system, thread, root) = victim();
        system.pause(thread);
        race!(system, |it| it.call(Call::FreeVma, &[root]).is_ok(), |it| {
            it.resume(1, thread, Resume::Return, 0) == Ok(None)
        })
    });
    assert_eq!(ends, EITHER);
}

#[test]
fn a_thread_is_resumed_on_one_core() {
    let ends = explore(SCHEDULES, || {
        let (mut system, thread, _) = victim();
        system.begin(thread, GETPID, &[]);
        race!(system, |it| it.resume(1, thread, Resume::Return, 1) == Ok(None), |it| {
            it.resume(2, thread, Resume::Return, 2) == Ok(None)
        })
    });
    assert_eq!(ends, EITHER);
}

#[test]
fn a_grant_ends_before_its_thread_runs() {
    let ends = explore(SCHEDULES, || {
        let (mut system, thread, _) = victim();
        system.begin(thread, READ, &[0, SCRATCH, 8]);
        let [written, _] = race!(system, |it| put(it, thread, SCRATCH, 8, 5).is_ok(), |it| {
            it.resume(1, thread, Resume::Return, 0) == Ok(None)
                && it.store(thread, SCRATCH, &[secret(2)]).is_ok()
        });
        assert_eq!(system.load(thread, SCRATCH), Ok(secret(2)));
        written
    });
    assert_eq!(ends, [false, true]);
}

#[test]
fn a_thread_that_is_being_resumed_keeps_no_page_that_is_unmapped_meanwhile() {
    let ends = explore(SCHEDULES, || {
        let (mut system, thread, root) = victim();
        let frame = system.frame_at(root, SCRATCH).unwrap();
        system.speculate(SCRATCH);
        system.pause(thread);
        race!(system, |it| it.resume(1, thread, Resume::Return, 0) == Ok(None), |it| {
            it.unmap(root, SCRATCH).and_then(|()| it.call(Call::FreeVma, &[frame])).is_ok()
        })
    });
    assert_eq!(ends, [[true, true]]);
}

#[test]
fn a_child_has_a_siblings_write_only_if_that_came_before_the_fork() {
    let ends = explore(SCHEDULES, || {
        let (mut system, parent, _) = victim();
        let sibling = spawn(&mut system, parent);
        system.store(sibling, SCRATCH, &[secret(1)]).unwrap();
        system.begin(parent, CLONE, &[0; 5]);
        let served = race!(system, |it| it.serve(parent).map(|()| 0), |it| {
            it.dawdle();
            it.store(sibling, SCRATCH, &[secret(2)]).map(|()| 0)
        });
        assert_eq!(system.load(sibling, SCRATCH), Ok(secret(2)));
        assert_eq!(served, [Ok(0); 2]);
        system.load(system.newest_thread(), SCRATCH).unwrap()
    });
    assert_eq!(ends, [secret(1), secret(2)]);
}

#[test]
fn a_fork_freezes_a_page_under_a_running_sibling_whatever_the_kernel_leaves_writable() {
    let ends = explore(SCHEDULES, || {
        let (mut system, parent, root) = victim();
        let sibling = spawn(&mut system, parent);
        let (frame, other) = (system.frame_at(root, SCRATCH).unwrap(), system.allocate().unwrap());
        system.map(other, SCRATCH, frame | USER_PAGE | READ_ONLY).unwrap();
        system.store(sibling, SCRATCH, &[secret(1)]).unwrap();
        system.begin(parent, CLONE, &[0; 5]);
        let [child, _] = race!(system, |it| it.fork_to(parent, other), |it| {
            it.dawdle();
            it.store(sibling, SCRATCH, &[secret(2)]).map(|()| 0)
        });
        system.unmap(root, SCRATCH).unwrap();
        system.load(child.unwrap(), SCRATCH).ok()
    });
    assert_eq!(ends, [None, Some(secret(2))]);
}

#[test]
fn one_clone_buys_one_child() {
    let ends = explore(SCHEDULES, || {
        let (mut system, parent, _) = victim();
        let [first, second] = [(); 2].map(|()| system.allocate().unwrap());
        system.begin(parent, CLONE, &[0; 5]);
        race!(system, |it| it.fork_to(parent, first).is_ok(), |it| {
            it.fork_to(parent, second).is_ok()
        })
    });
    assert_eq!(ends, EITHER);
}

#[test]
fn one_root_gets_one_process() {
    let ends = explore(SCHEDULES, || {
        let mut system = locked();
        let root = system.allocate().unwrap();
        let threads =
            race!(system, |it| it.start_on(root, &VICTIM), |it| it.start_on(root, &STRANGER));
        for thread in threads.into_iter().flatten() {
            assert_eq!(system.fetch(thread, BASE), Ok(0x1f1f_1f1f_1f1f_1f1f));
        }
        threads.map(|it| it.is_ok())
    });
    // One may also spoil the other's image, and be refused itself.
    assert!(ends.ends_with(&EITHER), "{ends:?}");
}

#[test]
fn two_processes_may_load_one_image_at_once() {
    let ends = explore(SCHEDULES, || {
        let mut system = locked();
        let bytes = system.count(Counter::GuardianBytes);
        let threads = race!(system, |it| it.start(&VICTIM), |it| it.start(&VICTIM));
        let words = threads.map(|it| system.fetch(it.unwrap(), BASE).ok());
        threads.into_iter().flatten().for_each(|it| system.kill(system.root(it)).unwrap());
        system.reclaim_all().unwrap();
        assert_eq!(system.count(Counter::GuardianBytes), bytes);
        words
    });
    assert_eq!(ends, [[Some(0x1f1f_1f1f_1f1f_1f1f); 2]]);
}

#[test]
fn siblings_that_first_touch_one_page_share_it() {
    let ends = explore(SCHEDULES, || {
        let (mut system, thread, _) = about_to_touch();
        let sibling = spawn(&mut system, thread);
        let stored = race!(system, |it| it.store(thread, D, &[secret(2)]), |it| {
            it.store(sibling, D + 8, &[secret(3)])
        });
        assert_eq!(stored, [Ok(()); 2]);
        words(&mut system, thread, D)
    });
    assert_eq!(ends, [[secret(2), secret(3)]]);
}

#[test]
fn a_siblings_access_comes_wholly_before_or_after_an_munmap() {
    let ends = explore(SCHEDULES, || {
        let (mut system, thread, _) = victim();
        let sibling = spawn(&mut system, thread);
        let [unmapped, loaded] =
            race!(system, |it| it.syscall(thread, MUNMAP, &[SCRATCH, PAGE]), |it| {
                (0..4).for_each(|_| _ = it.syscall(sibling, GETPID, &[]));
                it.load(sibling, SCRATCH)
            });
        assert_eq!(unmapped, Ok(0));
        assert!([Ok(secret(1)), Err(Unmapped), Err(Busy)].contains(&loaded), "{loaded:?}");
        loaded.is_ok()
    });
    assert_eq!(ends, [false, true]);
}

#[test]
fn a_reset_comes_wholly_before_or_after_a_resume() {
    let ends = explore(SCHEDULES, || {
        let (mut system, thread, _) = victim();
        system.pause(thread);
        race!(system, |it| it.call_firmware(PSCI_SYSTEM_RESET).is_none(), |it| {
            it.resume(1, thread, Resume::Return, 0) == Ok(None)
        })
    });
    assert!(EITHER.iter().all(|it| ends.contains(it)) && !ends.contains(&[true; 2]), "{ends:?}");
}

#[test]
fn no_call_leaves_a_secret_behind_a_reset() {
    let ends = explore(SCHEDULES, || {
        let (mut system, thread, root) = victim();
        system.pause(thread);
        let sealed = system.swap_out(root, SCRATCH).unwrap();
        let [is_reset, unsealed] =
            race!(system, |it| it.call_firmware(PSCI_SYSTEM_RESET).is_none(), |it| {
                it.unseal(&sealed).is_ok()
            });
        assert!(is_reset && !holds_secrets(&mut system));
        unsealed
    });
    assert_eq!(ends, [false, true]);
}

#[test]
fn two_takers_both_wait_for_the_flush_that_their_frames_need() {
    let ends = explore(SCHEDULES, || {
        let mut system = locked();
        let [first, second] = [0, PAGE].map(|offset| {
            let frame = system.allocate().unwrap();
            system.map(KERNEL_ROOT, VMALLOC + offset, frame | KERNEL_PAGE).unwrap();
            system.speculate(VMALLOC + offset);
            frame
        });
        let take = |it: &mut System, slot, frame| set(it, slot, 0) && donate(it, frame);
        race!(system, |it| take(it, VMALLOC_TABLE, first), |it| take(it, VMALLOC_TABLE + 8, second))
    });
    assert_eq!(ends, [[true, true]]);
}

#[test]
fn a_flush_under_way_does_not_count_for_a_frame_that_is_mapped_after_it() {
    let ends = explore(SCHEDULES, || {
        let mut system = locked();
        let ((_, slot), first) = (ordinary(&mut system), system.allocate().unwrap());
        assert!(set(&mut system, slot, first | USER_PAGE) && set(&mut system, slot, 0));
        let second = watched_frame(&mut system);
        race!(system, |it| donate(it, first), |it| {
            assert!(set(it, VMALLOC_TABLE, second | KERNEL_PAGE));
            set(it, VMALLOC_TABLE, 0) && donate(it, second)
        })
    });
    assert_eq!(ends, [[true, true]]);
}

#[test]
fn one_of_two_writers_moves_a_counter_and_another_counter_moves_beside_it() {
    let image = release(3, 1);
    let ends = explore(SCHEDULES / 2, move || {
        let mut system = device(Nor::formatted(1));
        let threads = [0, 0, 1].map(|label| {
            let thread = launch(&mut system, image).unwrap();
            system.store(thread, A, &[label]).map(|()| thread).unwrap()
        });
        let count =
            |it: &mut System, thread, next| it.ask(thread, SVC_COUNTER, &[BIND_SIGNER, 1, A, next]);
        let [a, b, c] = threads;
        let moved = race!(system, |it| count(it, a, 1), |it| count(it, b, 1), |it| count(it, c, 1));
        let mut system = device(system.board().flash.restored());
        let thread = launch(&mut system, image).unwrap();
        for label in [0, 1] {
            system.store(thread, A, &[label]).unwrap();
            assert_eq!(ask(&mut system, thread, SVC_COUNTER, &[BIND_SIGNER, 1, A, 0]), 1);
        }
        moved.map(|it| it == Ok(Some(1)))
    });
    assert_eq!(ends, [[false, true, true], [true, false, true]]);
}

#[test]
#[should_panic(expected = "is taken out of order")]
fn a_lock_that_is_taken_out_of_order_is_caught() {
    let mut system = locked();
    system.pretend_to_hold(0, Rank::Frame);
    _ = system.call(Call::SetPt, &[VMALLOC_TABLE, 0]);
}

#[test]
fn random_races_break_no_invariant() {
    let seeds = std::sync::Arc::new(std::sync::atomic::AtomicU64::new(0));
    let entries = explore(SCHEDULES / 6, move || {
        let seed = seeds.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        println!("seed {seed}");
        driver::race(seed, std::env::var_os("TRACE").is_some()).entries
    });
    assert!(entries[entries.len() / 2] > 200, "the races got nowhere: {entries:?}");
}
