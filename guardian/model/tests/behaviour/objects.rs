// SPDX-License-Identifier: BSD-3-Clause
//! Private shared memory (I9).

use crate::*;
use blindfold_abi::process::{MAP_OBJECT, OBJECT_NAMES, PR_BLINDFOLD_RELEASE};

const SHARED: u64 = MAP_SHARED | MAP_ANONYMOUS;
const NAMED: u64 = MAP_SHARED | MAP_OBJECT;
/// What one node of an object's ledger covers.
const NODE: u64 = 256 * PAGE;

/// A parent and its child, which both have `secret(2)` open at `ARENA`, in an object of 3 pages.
pub fn relatives() -> (System, u64, u64) {
    let (mut system, parent, _) = victim();
    mmap(&mut system, parent, ARENA, 3, DATA, SHARED);
    system.store(parent, ARENA, &[secret(2)]).unwrap();
    let child = fork(&mut system, parent);
    assert_eq!(system.load(child, ARENA), Ok(secret(2)));
    (system, parent, child)
}

/// Unmaps the page at `ARENA` everywhere, and returns a copy of it.
pub fn copy_of(system: &mut System, thread: u64) -> u64 {
    let (root, copy) = (system.root(thread), system.allocate().unwrap());
    let frame = system.frame_at(root, ARENA).unwrap();
    system.unmap_everywhere(root, ARENA).unwrap();
    system.call(Call::CopyPage, &[copy, frame]).map(|_| copy).unwrap()
}

fn map_named(system: &mut System, thread: u64, at: u64, name: u64, offset: u64) -> Result<u64> {
    system.syscall(thread, MMAP, &[at, PAGE, DATA, NAMED | MAP_FIXED, name, offset])
}

/// What a thread reads at an address, with a frame of the kernel's choice there.
fn load_from(system: &mut System, thread: u64, address: u64, frame: u64) -> Result<u64> {
    system.map(system.root(thread), address, frame | USER_PAGE | READ_ONLY).unwrap();
    system.load(thread, address)
}

fn load_from_new_frame(system: &mut System, thread: u64, address: u64) -> Result<u64> {
    let frame = system.allocate().unwrap();
    load_from(system, thread, address, frame)
}

/// The memory that the Guardian holds for ledgers, among other things, and the clear frames.
fn held(system: &mut System) -> [u64; 2] {
    [Counter::GuardianBytes, Counter::ClearFrames].map(|counter| system.count(counter))
}

#[test]
fn members_write_one_frame_at_once_with_no_copy() {
    let (mut system, parent, child) = relatives();
    let copies = system.count(Counter::Copies);
    for (writer, reader, serial) in [(parent, child, 3), (child, parent, 4)] {
        for page in [ARENA, ARENA + PAGE] {
            system.store(writer, page, &[secret(serial)]).unwrap();
            assert_eq!(system.load(reader, page), Ok(secret(serial)));
        }
    }
    assert_eq!(system.count(Counter::Copies), copies);
}

#[test]
fn a_page_survives_swap_migration_and_every_change_to_its_mappings() {
    let (mut system, parent, child) = relatives();
    let (root, far) = (system.root(parent), ARENA + 16 * PAGE);
    system.store(child, ARENA + PAGE, &[secret(3)]).unwrap();
    assert!(system.swap_out(root, ARENA).unwrap().seal.is_some());
    system.migrate(root, ARENA + PAGE).unwrap();
    assert_eq!(system.syscall(child, MUNMAP, &[ARENA, 3 * PAGE]), Ok(0));
    assert_eq!(system.syscall(parent, MADVISE, &[ARENA, 3 * PAGE, MADV_DONTNEED]), Ok(0));
    assert_eq!(system.syscall(parent, MPROTECT, &[ARENA, 3 * PAGE, PROT_READ]), Ok(0));
    let remap = [ARENA + PAGE, PAGE, 4 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, far];
    assert_eq!(system.syscall(parent, MREMAP, &remap), Ok(far));
    let found = [ARENA, far, far + 3 * PAGE].map(|page| system.load(parent, page));
    assert_eq!(found, [Ok(secret(2)), Ok(secret(3)), Ok(0)]);
}

#[test]
fn a_name_gives_the_same_pages_at_any_address_but_only_in_its_instance() {
    let (mut system, parent, child) = relatives();
    let (here, there) = (ARENA + 4 * PAGE, ARENA + 9 * PAGE);
    assert_eq!(map_named(&mut system, child, there, 7, 1 << 61), Ok(there));
    system.store(child, there, &[secret(3)]).unwrap();
    assert_eq!(map_named(&mut system, parent, here, 7, 1 << 61), Ok(here));
    assert_eq!(system.load(parent, here), Ok(secret(3)));

    let frame = system.frame_at(system.root(parent), here).unwrap();
    let outsider = system.start(&VICTIM).unwrap();
    assert_eq!(map_named(&mut system, outsider, here, 7, 1 << 61), Ok(here));
    assert_eq!(system.load(outsider, here), Ok(0));
    assert_eq!(load_from(&mut system, outsider, here, frame), Err(WrongPage));
}

#[test]
fn a_malformed_request_for_an_object_never_reaches_the_kernel() {
    let (mut system, thread) = stranger();
    assert_eq!(map_named(&mut system, thread, ARENA, 5, 0), Ok(ARENA));
    for (flags, name, offset, error) in [
        (NAMED, 4, 0, EBADF),
        (NAMED, OBJECT_NAMES, 0, EBADF),
        (NAMED, 5, 8, EINVAL),
        (NAMED, 5, 1 << 62, EINVAL),
        (NAMED | MAP_ANONYMOUS, 5, 0, EINVAL),
        (NAMED | MAP_GROWSDOWN, 5, 0, EINVAL),
        (NAMED | MAP_HUGETLB, 5, 0, ENOMEM),
        (MAP_PRIVATE | MAP_OBJECT, 5, 0, EINVAL),
    ] {
        let fate = attempt(&mut system, thread, MMAP, &[0, PAGE, DATA, flags, name, offset]);
        assert_eq!(fate, Answered(error), "{flags:#x} with {name} at {offset:#x}");
    }
}

#[test]
fn a_mapping_that_runs_past_the_last_offset_faults_there() {
    let (mut system, thread) = stranger();
    let request = [ARENA, 2 * PAGE, DATA, NAMED | MAP_FIXED, 0, (1 << 62) - PAGE];
    assert_eq!(system.syscall(thread, MMAP, &request), Ok(ARENA));
    assert_eq!(system.store(thread, ARENA, &[1]), Ok(()));
    assert_eq!(system.syscall(thread, MADVISE, &[ARENA, 2 * PAGE, MADV_REMOVE]), Ok(0));
    assert_eq!(system.load(thread, ARENA), Ok(0));
    assert_eq!(system.load(thread, ARENA + PAGE), Err(Forbidden));
}

#[test]
fn remap_file_pages_gives_other_pages_of_one_object() {
    let (mut system, thread) = stranger();
    mmap(&mut system, thread, ARENA, 2, DATA, SHARED);
    mmap(&mut system, thread, ARENA + 2 * PAGE, 1, DATA, SHARED);
    system.store(thread, ARENA, &[1]).unwrap();
    let (call, second) = (REMAP_FILE_PAGES, ARENA + PAGE);
    assert_eq!(attempt(&mut system, thread, call, &[second, 2 * PAGE]), Answered(EINVAL));
    assert_eq!(told(&mut system, thread, call, &[second, PAGE, 0, 0], 0), Ok(0));
    let frame = system.frame_at(system.root(thread), ARENA).unwrap();
    assert_eq!(load_from(&mut system, thread, second, frame), Ok(1));
}

#[test]
fn a_frame_is_not_copied_while_any_member_has_it_open() {
    let (mut system, parent, child) = relatives();
    let (frame, copy) = (system.frame_at(system.root(child), ARENA).unwrap(), system.allocate());
    system.unmap(system.root(child), ARENA).unwrap();
    assert_eq!(system.call(Call::CopyPage, &[copy.unwrap(), frame]), Err(FrameInUse));
    assert_eq!(system.seal(frame).err(), Some(FrameInUse));
    system.unmap(system.root(parent), ARENA).unwrap();
    assert_eq!(system.call(Call::CopyPage, &[copy.unwrap(), frame]), Ok(0));
}

#[test]
fn a_reader_cannot_be_left_on_a_stale_copy() {
    let (mut system, parent, child) = relatives();
    let copy = copy_of(&mut system, parent);
    assert_eq!(load_from(&mut system, child, ARENA, copy), Ok(secret(2)));
    assert_eq!(system.store(parent, ARENA, &[secret(3)]), Err(WrongPage));
}

#[test]
fn an_old_seal_or_a_new_frame_for_another_members_write_stops_the_process() {
    let (mut system, parent, child) = relatives();
    let other = fork(&mut system, parent);
    let old = system.swap_out(system.root(parent), ARENA).unwrap();
    system.store(parent, ARENA, &[secret(3)]).unwrap();
    system.unmap_everywhere(system.root(parent), ARENA).unwrap();
    let replayed = system.unseal(&old).unwrap();
    assert_eq!(load_from(&mut system, child, ARENA, replayed), Err(WrongPage));
    assert_eq!(load_from_new_frame(&mut system, other, ARENA), Err(WrongPage));
    assert_eq!(system.load(parent, ARENA), Ok(secret(3)));
}

#[test]
fn an_objects_frame_serves_no_other_page() {
    for page in [ARENA + PAGE, SCRATCH, SCRATCH + PAGE, STACK] {
        let (mut system, parent, child) = relatives();
        let frame = system.frame_at(system.root(parent), ARENA).unwrap();
        assert_eq!(load_from(&mut system, child, page, frame), Err(WrongPage), "{page:#x}");
    }
}

#[test]
fn a_frame_that_a_private_page_reads_does_not_become_an_objects() {
    let (mut system, parent, child) = relatives();
    let zeros = system.allocate().unwrap();
    assert_eq!(load_from(&mut system, child, SCRATCH + PAGE, zeros), Ok(0));
    assert_eq!(load_from(&mut system, parent, ARENA + PAGE, zeros), Err(WrongPage));
}

#[test]
fn a_block_is_never_an_objects() {
    let (mut system, thread, root) = victim_on(Config { frames: 1024, ..Config::default() });
    let start = BASE + 2 * HUGE_PAGE;
    mmap(&mut system, thread, start, 512, DATA, SHARED);
    let slot = system.slot_at(root, start, 2).unwrap();
    system.set_entry(slot, HUGE_FRAME | block(USER_PAGE)).unwrap();
    assert_eq!(system.load(thread, start), Err(WrongPage));
}

#[test]
fn a_removal_gives_every_member_zeros_and_frees_the_ledger() {
    let (mut system, parent, child) = relatives();
    system.store(child, ARENA + PAGE, &[secret(3)]).unwrap();
    assert_eq!(system.syscall(parent, MADVISE, &[ARENA, PAGE, MADV_REMOVE]), Ok(0));
    assert_eq!([ARENA, ARENA + PAGE].map(|it| system.load(child, it)), [Ok(0), Ok(secret(3))]);
    let [bytes, frames] = held(&mut system);
    assert_eq!(system.syscall(parent, MADVISE, &[ARENA, 3 * PAGE, MADV_REMOVE]), Ok(0));
    assert_eq!(held(&mut system), [bytes - PAGE, frames - 2]);
}

#[test]
fn a_removed_page_does_not_come_back() {
    let (mut system, parent, child) = relatives();
    let copy = copy_of(&mut system, parent);
    assert_eq!(system.syscall(parent, MADVISE, &[ARENA, PAGE, MADV_REMOVE]), Ok(0));
    assert_eq!(load_from(&mut system, child, ARENA, copy), Err(WrongPage));
}

#[test]
fn only_the_pages_that_a_member_asked_for_are_discarded() {
    let (mut system, parent, child) = relatives();
    system.store(child, ARENA + 2 * PAGE, &[secret(3)]).unwrap();
    let root = system.root(parent);
    [ARENA, ARENA + 2 * PAGE].iter().for_each(|&it| system.unmap_everywhere(root, it).unwrap());
    system.begin(parent, MADVISE, &[ARENA, PAGE, MADV_DONTNEED]);
    assert_eq!(system.call(Call::Punch, &[parent, ARENA + PAGE]), Err(BadCall));
    system.begin(parent, MADVISE, &[ARENA + PAGE, PAGE, MADV_REMOVE]);
    assert_eq!(system.call(Call::Punch, &[parent, ARENA + 3 * PAGE]), Err(BadArgument));
    assert_eq!(system.call(Call::Punch, &[parent, ARENA + 2 * PAGE]), Ok(0));
    let found = [ARENA, ARENA + 2 * PAGE].map(|page| system.load(child, page));
    assert_eq!(found, [Ok(secret(2)), Ok(secret(3))]);
}

#[test]
fn a_removal_discards_each_page_once() {
    let (mut system, parent, child) = relatives();
    system.begin(parent, MADVISE, &[ARENA, PAGE, MADV_REMOVE]);
    system.serve(parent).unwrap();
    system.store(child, ARENA, &[secret(3)]).unwrap();
    system.unmap(system.root(child), ARENA).unwrap();
    assert_eq!(system.call(Call::Punch, &[parent, ARENA + PAGE]), Ok(0));
    assert_eq!(system.load(child, ARENA), Ok(secret(3)));
}

#[test]
fn a_page_is_not_discarded_while_a_member_has_it_open() {
    let (mut system, parent, child) = relatives();
    system.begin(parent, MADVISE, &[ARENA, PAGE, MADV_REMOVE]);
    system.unmap(system.root(parent), ARENA).unwrap();
    assert_eq!(system.call(Call::Punch, &[parent, ARENA + PAGE]), Err(FrameInUse));
    system.unmap(system.root(child), ARENA).unwrap();
    assert_eq!(system.call(Call::Punch, &[parent, ARENA + PAGE]), Ok(0));
}

#[test]
fn a_removal_succeeds_only_if_it_was_done() {
    let (mut system, parent, _) = relatives();
    system.unmap_everywhere(system.root(parent), ARENA).unwrap();
    system.begin(parent, MADVISE, &[ARENA, 2 * PAGE, MADV_REMOVE]);
    assert_eq!(system.call(Call::Punch, &[parent, ARENA + PAGE]), Ok(0));
    assert_eq!(system.finish(parent, 0), Err(BadResult));
}

/// A victim whose object 0 has `secret(2)` in each of this many nodes, and the first at `ARENA`.
fn spread_over(nodes: u64) -> (System, u64) {
    let (mut system, thread, _) = victim();
    for node in (0..nodes).rev() {
        map_named(&mut system, thread, ARENA, 0, node * NODE).unwrap();
        system.store(thread, ARENA, &[secret(2)]).unwrap();
    }
    (system, thread)
}

#[test]
fn a_long_removal_takes_steps() {
    let (mut system, thread) = stranger();
    for node in 0..10 {
        map_named(&mut system, thread, ARENA, 0, node * NODE).unwrap();
        system.store(thread, ARENA, &[1]).unwrap();
    }
    system.unmap(system.root(thread), ARENA).unwrap();
    let (start, length) = (1 << 36, 1 << 36);
    told(&mut system, thread, MMAP, &[start, length, DATA, NAMED | MAP_FIXED], start).unwrap();
    system.begin(thread, MADVISE, &[start, length, MADV_REMOVE]);
    let [bytes, _] = held(&mut system);
    let steps = [(); 3].map(|()| system.step(Call::Punch, &[thread, start + length]));
    assert_eq!(steps, [Err(Again), Err(Again), Ok(0)]);
    assert_eq!(held(&mut system)[0], bytes - 10 * PAGE);
    assert_eq!(system.finish(thread, 0), Ok(0));
}

#[test]
fn an_object_that_has_half_ended_gives_no_zeros() {
    let (mut system, thread) = spread_over(50);
    assert_eq!(system.step(Call::EndObject, &[thread, 0]), Err(Again));
    assert_eq!(load_from_new_frame(&mut system, thread, ARENA), Err(WrongPage));
}

#[test]
fn a_name_does_not_come_back_after_its_object() {
    let (mut system, thread) = spread_over(1);
    assert_eq!(system.call(Call::EndObject, &[thread, 0]), Ok(0));
    assert_eq!(map_named(&mut system, thread, ARENA + PAGE, 0, 0), Ok(EBADF));
    assert_eq!(load_from_new_frame(&mut system, thread, ARENA), Err(WrongPage));
}

#[test]
fn a_released_object_ends_with_its_last_mapping() {
    let (mut system, thread) = spread_over(2);
    assert_eq!(system.syscall(thread, PRCTL, &[PR_BLINDFOLD_RELEASE, 0]), Ok(0));
    assert_eq!(system.load(thread, ARENA), Ok(secret(2)));
    let [bytes, frames] = held(&mut system);
    assert_eq!(system.syscall(thread, MUNMAP, &[ARENA, PAGE]), Ok(0));
    assert_eq!(held(&mut system), [bytes - 2 * PAGE, frames - 2]);
}

#[test]
fn the_last_member_takes_the_ledgers_that_the_kernel_has_left() {
    let mut empty = locked();
    let (mut system, thread) = spread_over(50);
    system.pause(thread);
    system.call(Call::FreeVma, &[system.root(thread)]).unwrap();
    system.reclaim_all().unwrap();
    assert_eq!(held(&mut system)[0], held(&mut empty)[0]);
}

#[test]
fn an_object_keeps_none_of_its_makers_heap() {
    let (mut system, thread) = spread_over(1);
    let [bytes, _] = held(&mut system);
    for name in 1..=3 {
        let child = fork(&mut system, thread);
        map_named(&mut system, child, ARENA, name, 0).unwrap();
        system.store(child, ARENA, &[secret(3)]).unwrap();
        system.kill(system.root(child)).unwrap();
    }
    // A node for each, and at most one more block of the objects' own heap.
    assert!((3 * PAGE..=5 * PAGE).contains(&(held(&mut system)[0] - bytes)));
}

#[test]
fn a_shared_lock_passes_between_members_only_when_it_is_free() {
    const OWNER: u64 = 100;
    const WAITER: u64 = 200;
    let (mut system, owner) = stranger();
    let alias = ARENA + PAGE;
    map_named(&mut system, owner, ARENA, 0, 0).unwrap();
    system.store(owner, ARENA, &[OWNER]).unwrap();
    let waiters = [(); 2].map(|()| fork(&mut system, owner));
    for waiter in waiters {
        map_named(&mut system, waiter, alias, 0, 0).unwrap();
        system.begin(waiter, FUTEX, &six(&[alias, FUTEX_LOCK_PI]));
    }
    assert_eq!(exchange(&mut system, waiters[0], alias, OWNER, WAITER), Err(NotGranted));
    system.begin(owner, FUTEX, &[ARENA, FUTEX_UNLOCK_PI]);
    assert_eq!(exchange(&mut system, owner, ARENA, OWNER, WAITER), Ok(OWNER));
    assert_eq!(waiters.map(|waiter| system.finish(waiter, 0)), [Ok(0), Err(BadResult)]);
}
