// SPDX-License-Identifier: BSD-3-Clause
//! What a process finds in its pages, whatever the kernel maps there.

use crate::*;
use blindfold_abi::process::MAP_IMAGE;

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
        system.reclaim_all().unwrap();
        (system.free_frames(), system.count(Counter::GuardianBytes), system.count(Counter::Tables))
    };
    let first = cycle(&mut system);
    (0..10).for_each(|_| assert_eq!(cycle(&mut system), first));
    assert_eq!(system.count(Counter::ClearFrames), 0);
}

#[test]
fn an_open_entry_has_the_guardians_attributes_and_linuxs_own_bits() {
    const FIXED: u64 = USER_PAGE | 3 << 8 | 1 << 53;
    const DIRTY: u64 = 1 << 55;
    const LINUX: u64 = 1 << 51 | 0x1ff << 55;
    for (protection, given, expected) in [
        (DATA, LINK, USER_NO_EXECUTE | DIRTY),
        (DATA, !ADDRESS, USER_NO_EXECUTE | READ_ONLY | LINUX),
        (DATA, !(ADDRESS | READ_ONLY), USER_NO_EXECUTE | LINUX),
        (PROT_READ, LINK, USER_NO_EXECUTE | READ_ONLY | DIRTY),
        (PROT_EXEC, LINK | READ_ONLY, READ_ONLY),
    ] {
        let (mut system, thread, root) = victim();
        mmap(&mut system, thread, ARENA, 1, protection, ANONYMOUS);
        let (frame, slot) = (system.allocate().unwrap(), system.slot_at(root, ARENA, 3).unwrap());
        system.set_entry(slot, frame | given).unwrap();
        assert_eq!(system.load(thread, ARENA), Ok(0));
        assert_eq!(system.board().ram.read(slot), frame | FIXED | expected, "{given:#x}");
    }
}

#[test]
fn a_write_to_a_read_only_entry_goes_to_the_kernel_open_or_not() {
    let (mut system, thread, root) = victim();
    let frame = system.frame_at(root, SCRATCH).unwrap();
    system.map(root, SCRATCH, frame | USER_PAGE | READ_ONLY).unwrap();
    for _ in 0..2 {
        assert_eq!(system.access(1, SCRATCH, Access::Write, 0), Err(Trap::Fault(SCRATCH, true)));
        system.answer(thread, 0);
        assert_eq!(system.load(thread, SCRATCH), Ok(secret(1)));
    }
}

/// A process that has asked for a huge page, and the address at which the kernel has put a block.
fn with_block() -> (System, u64, u64) {
    let mut system = System::new(Config { frames: 1024, ..Config::default() });
    let (thread, start) = (system.start(&STRANGER).unwrap(), BASE + 4 * HUGE_PAGE);
    mmap(&mut system, thread, start, 512, PROT_READ | PROT_EXEC, ANONYMOUS);
    let slot = system.slot_at(system.root(thread), start, 2).unwrap();
    system.set_entry(slot, HUGE_FRAME | block(USER_PAGE)).unwrap();
    (system, thread, start)
}

#[test]
fn a_block_opens_only_if_all_its_pages_have_the_same_rights() {
    for (number, protection) in [(MUNMAP, 0), (MPROTECT, 0), (MPROTECT, PROT_EXEC | DATA)] {
        let (mut system, thread, start) = with_block();
        told(&mut system, thread, number, &[start + PAGE, PAGE, protection], 0).unwrap();
        assert_eq!(try_access(&mut system, thread, start, Access::Read), Err(WrongPage));
    }
}

#[test]
fn a_block_does_not_make_a_good_address_look_bad() {
    for (number, flags) in [(MUNMAP, 0), (MMAP, MAP_PRIVATE | MAP_FIXED | MAP_IMAGE)] {
        let (mut system, thread, start) = with_block();
        let past_the_image = [start, PAGE, PROT_READ | PROT_EXEC, flags, 3, 99 * PAGE];
        let result = if number == MMAP { start } else { 0 };
        told(&mut system, thread, number, &past_the_image, result).unwrap();
        let block_signals = [SIG_BLOCK, start + PAGE, 0, 8];
        assert_eq!(system.syscall(thread, RT_SIGPROCMASK, &block_signals), Err(WrongPage));
    }
}

#[test]
fn a_block_of_code_does_not_reach_into_public_memory() {
    let (mut system, thread, start) = with_block();
    let last = start + HUGE_PAGE - PAGE;
    mmap(&mut system, thread, last, 1, PROT_READ, MAP_SHARED);
    assert_eq!(try_access(&mut system, thread, start, Access::Read), Err(WrongPage));
}

#[test]
fn a_block_waits_for_any_change_to_the_address_space() {
    let (mut system, thread, start) = with_block();
    let sibling = spawn(&mut system, thread);
    system.begin(sibling, MUNMAP, &[ARENA, PAGE]);
    assert_eq!(try_access(&mut system, thread, start, Access::Read), Err(Busy));
}

#[test]
fn closing_any_page_of_a_block_closes_it_and_goes_on_after_it() {
    let (mut system, thread, start) = with_block();
    let next = start + HUGE_PAGE;
    mmap(&mut system, thread, next, 1, DATA, ANONYMOUS);
    assert_eq!([start, next].map(|it| system.load(thread, it)), [Ok(0), Ok(0)]);
    told(&mut system, thread, MUNMAP, &[next - PAGE, 2 * PAGE], 0).unwrap();
    assert_eq!(chart(&mut system, thread, next - PAGE, 2), "..");
}

#[test]
fn a_block_in_the_root_stops_the_process_without_waiting_as_another_block_would() {
    let (mut system, thread) = stranger();
    let sibling = spawn(&mut system, thread);
    system.begin(sibling, MUNMAP, &[ARENA, PAGE]);
    system.set_entry(system.root(thread), RAM | block(USER_PAGE)).unwrap();
    assert_eq!(system.load(thread, SCRATCH), Err(WrongPage));
}

#[test]
fn a_copy_between_the_kernels_frames_is_plain_and_no_other_frame_is_copied() {
    let (mut system, _, root) = victim();
    let (clear, own) =
        (system.frame_at(root, SCRATCH).unwrap(), system.frame_with(&[0xba]).unwrap());
    system.unmap(root, SCRATCH).unwrap();
    for (to, from, status) in [
        (clear, clear, BadArgument),
        (own, root, ProtectedFrame),
        (own, GUARDIAN_MEMORY, ProtectedFrame),
        (root, own, ProtectedFrame),
        (GUARDIAN_MEMORY, clear, ProtectedFrame),
        (DMA_WINDOW.start, clear, FrameInUse),
    ] {
        assert_eq!(system.call(Call::CopyPage, &[to, from]), Err(status), "{to:#x}, {from:#x}");
    }
    assert_eq!(system.call(Call::CopyPage, &[clear, own]), Ok(0));
    assert_eq!(system.peek(linear(clear)), Some(0xba));
}

#[test]
fn a_written_file_page_cannot_be_swapped_for_the_file_or_for_zeros() {
    for is_clear in [false, true] {
        let (mut system, thread, root) = victim();
        mmap(&mut system, thread, ARENA, 2, DATA, MAP_PRIVATE);
        system.store(thread, ARENA, &[secret(2)]).unwrap();
        let frame = system.allocate().unwrap();
        if is_clear {
            system.map(root, SCRATCH + PAGE, frame | USER_PAGE | READ_ONLY).unwrap();
            system.load(thread, D).unwrap();
        }
        system.map(root, ARENA, frame | USER_PAGE | READ_ONLY).unwrap();
        assert_eq!(system.load(thread, ARENA), Err(WrongPage));
    }
}

#[test]
fn the_contiguous_hint_gives_a_process_no_hold_on_other_frames() {
    let (mut system, thread, root) = victim();
    let frame = RAM + 160 * PAGE;
    system.map(root, SCRATCH + PAGE, frame | USER_PAGE | CONTIGUOUS).unwrap();
    assert_eq!(system.load(thread, SCRATCH + PAGE), Ok(0));
    assert_eq!(system.call(Call::Donate, &[Gift::Frames as u64, frame + PAGE, 15]), Ok(0));
}
