// SPDX-License-Identifier: BSD-3-Clause
//! What a process finds in its pages, whatever the kernel maps there.

use crate::*;

#[test]
fn a_new_page_is_zeros_whatever_the_frame_held() {
    let (mut system, thread, root) = victim();
    let frame = system.frame_with(&[0xba; 4096]).unwrap();
    system.map(root, SCRATCH + PAGE, frame | USER_PAGE).unwrap();
    assert_eq!(system.load(thread, SCRATCH + 2 * PAGE - 8), Ok(0));
    assert_eq!(system.kind(frame), FrameKind::Clear);
}

#[test]
fn a_fresh_frame_for_a_written_page_stops_the_process() {
    let (mut system, thread, root) = victim();
    let frame = system.allocate().unwrap();
    system.map(root, SCRATCH, frame | USER_PAGE).unwrap();
    assert_eq!(system.load(thread, SCRATCH), Err(WrongPage));
    assert_eq!(system.run(thread), Err(WrongPage));
}

#[test]
fn a_frame_from_another_address_stops_the_process() {
    let (mut system, thread, root) = victim();
    let frame = system.frame_at(root, SCRATCH).unwrap();
    system.unmap(root, SCRATCH).unwrap();
    system.map(root, SCRATCH + PAGE, frame | USER_PAGE).unwrap();
    assert_eq!(system.load(thread, SCRATCH + PAGE), Err(WrongPage));
}

#[test]
fn another_process_cannot_use_the_frame_privately_or_as_shared_memory() {
    for page in [SCRATCH, STACK] {
        let (mut system, thread, root) = victim();
        let (frame, thief) =
            (system.frame_at(root, SCRATCH).unwrap(), system.start(&STRANGER).unwrap());
        system.unmap(root, SCRATCH).unwrap();
        system.map(system.root(thief), page, frame | USER_PAGE | READ_ONLY).unwrap();
        assert_eq!(system.load(thief, page), Err(WrongPage));
        assert_eq!(system.load(thread, SCRATCH), Ok(secret(1)));
    }
}

#[test]
fn a_frame_that_the_kernel_still_maps_is_not_used() {
    let (mut system, thread, root) = victim();
    let frame = system.allocate().unwrap();
    system.map(KERNEL_ROOT, VMALLOC, frame | KERNEL_PAGE).unwrap();
    system.map(root, SCRATCH + PAGE, frame | USER_PAGE).unwrap();
    assert_eq!(system.load(thread, SCRATCH + PAGE), Err(WrongPage));
}

#[test]
fn one_frame_of_zeros_serves_two_pages_until_one_is_written() {
    let (mut system, thread, root) = victim();
    mmap(&mut system, thread, ARENA, 2, DATA, ANONYMOUS);
    let frame = system.allocate().unwrap();
    for page in [ARENA, ARENA + PAGE] {
        system.map(root, page, frame | USER_PAGE | READ_ONLY).unwrap();
        assert_eq!(system.load(thread, page), Ok(0));
    }
    system.map(root, ARENA, frame | USER_PAGE).unwrap();
    assert_eq!(system.store(thread, ARENA, &[secret(2)]), Err(WrongPage));
}

#[test]
fn a_page_survives_migration_without_cryptography() {
    let (mut system, thread, root) = victim();
    let old = system.frame_at(root, SCRATCH).unwrap();
    assert_ne!(system.migrate(root, SCRATCH), Ok(old));
    assert_eq!(system.load(thread, SCRATCH), Ok(secret(1)));
    assert_eq!(system.peek(linear(old)), Some(0));
    assert_eq!(system.count(Counter::Seals), 0);
}

#[test]
fn a_copy_is_out_of_date_once_the_page_is_written() {
    let (mut system, thread, root) = victim();
    let (frame, copy) = (system.frame_at(root, SCRATCH).unwrap(), system.allocate().unwrap());
    system.unmap(root, SCRATCH).unwrap();
    system.call(Call::CopyPage, &[copy, frame]).unwrap();
    system.store(thread, SCRATCH, &[secret(2)]).unwrap();
    system.map(root, SCRATCH, copy | USER_PAGE).unwrap();
    assert_eq!(system.load(thread, SCRATCH), Err(WrongPage));
}

#[test]
fn a_frame_in_use_is_not_freed_sealed_copied_or_overwritten() {
    let (mut system, thread, root) = victim();
    let (frame, other) = (system.frame_at(root, SCRATCH).unwrap(), system.allocate().unwrap());
    assert_eq!(system.call(Call::FreeVma, &[frame]), Err(FrameInUse));
    assert_eq!(system.call(Call::Seal, &[frame, linear(BUFFER)]), Err(FrameInUse));
    assert_eq!(system.call(Call::CopyPage, &[other, frame]), Err(FrameInUse));
    assert_eq!(system.call(Call::CopyPage, &[frame, other]), Err(FrameInUse));
    assert_eq!(system.load(thread, SCRATCH), Ok(secret(1)));
}

#[test]
fn a_private_file_page_is_public_until_it_is_written() {
    let (mut system, thread, root) = victim();
    mmap(&mut system, thread, ARENA, 1, DATA, MAP_PRIVATE);
    let word = system.load(thread, ARENA + 8).unwrap();
    let frame = system.frame_at(root, ARENA).unwrap();
    assert_eq!(system.peek(linear(frame) + 8), Some(word));
    system.store(thread, ARENA, &[secret(2)]).unwrap();
    assert_eq!(system.peek(linear(frame)), None);
    assert_eq!(system.load(thread, ARENA + 8), Ok(word));
}

#[test]
fn no_entry_exceeds_what_the_process_asked_for() {
    let (mut system, thread, root) = victim();
    mmap(&mut system, thread, ARENA, 1, PROT_READ, ANONYMOUS);
    for page in [ARENA, ARENA + PAGE] {
        let frame = system.allocate().unwrap();
        system.map(root, page, frame | USER_PAGE).unwrap();
    }
    assert_eq!(system.load(thread, ARENA), Ok(0));
    assert_eq!(system.store(thread, ARENA, &[1]), Err(Forbidden));
    assert_eq!(system.fetch(thread, ARENA), Err(Forbidden));
    assert_eq!(system.load(thread, ARENA + PAGE), Err(Unmapped));
}

#[test]
fn a_huge_page_is_hidden_whole_and_can_be_split() {
    let (mut system, thread, root) = victim_on(Config { frames: 1024, ..Config::default() });
    let (start, last) = (BASE + 4 * HUGE_PAGE, HUGE_PAGE - PAGE);
    mmap(&mut system, thread, start, 512, DATA, ANONYMOUS);
    let slot = system.slot_at(root, start, 2).unwrap();
    system.set_entry(slot, HUGE_FRAME | block(USER_PAGE)).unwrap();
    system.store(thread, start + last, &[secret(2)]).unwrap();
    assert_eq!(system.count(Counter::ClearFrames), 513);
    system.set_entry(slot, 0).unwrap();
    system.map(root, start + last, (HUGE_FRAME + last) | USER_PAGE).unwrap();
    assert_eq!(system.load(thread, start + last), Ok(secret(2)));
}

#[test]
fn a_table_that_is_moved_has_its_leaves_checked_again() {
    let (mut system, thread, root) = victim();
    mmap(&mut system, thread, SCRATCH + 2 * HUGE_PAGE, 1, DATA, ANONYMOUS);
    let slot = system.slot_at(root, SCRATCH, 2).unwrap();
    let link = system.call(Call::SetPt, &[slot, 0]).unwrap();
    system.set_entry(slot + 16, link).unwrap();
    assert_eq!(system.load(thread, SCRATCH + 2 * HUGE_PAGE), Err(WrongPage));
}

#[test]
fn starts_and_exits_leak_no_frame_and_no_heap() {
    let mut system = locked();
    let cycle = |system: &mut System| {
        let thread = system.start(&VICTIM).unwrap();
        system.store(thread, SCRATCH, &[secret(1)]).unwrap();
        let child = fork(system, thread);
        system.store(child, SCRATCH, &[secret(2)]).unwrap();
        [thread, child].into_iter().for_each(|it| system.kill(system.root(it)).unwrap());
        system.reclaim_spares().unwrap();
        (system.free_frames(), system.count(Counter::GuardianBytes), system.count(Counter::Tables))
    };
    let first = cycle(&mut system);
    (0..10).for_each(|_| assert_eq!(cycle(&mut system), first));
    assert_eq!(system.count(Counter::ClearFrames), 0);
}
