// SPDX-License-Identifier: BSD-3-Clause
//! What QEMU cannot show: stale TLB entries, walk caches, data caches and instruction caches.

use crate::*;
use blindfold_abi::process::MAP_IMAGE;

#[test]
fn a_stale_alias_on_another_core_dies_when_its_frame_is_hidden() {
    let (mut system, thread, root) = victim();
    let frame = system.allocate().unwrap();
    system.map(KERNEL_ROOT, VMALLOC, frame | KERNEL_PAGE).unwrap();
    system.speculate(VMALLOC);
    system.map(KERNEL_ROOT, VMALLOC, 0).unwrap();
    system.kernel_core = 3;
    assert_eq!(system.probe(VMALLOC, Access::Write), Some(frame));

    system.map(root, SCRATCH + PAGE, frame | USER_PAGE).unwrap();
    system.store(thread, SCRATCH + PAGE, &[secret(2)]).unwrap();
    assert_eq!(system.peek(VMALLOC), None);
    assert_eq!(system.peek(linear(frame)), None);
}

#[test]
fn no_walk_cache_keeps_a_table_that_the_kernel_has_back() {
    let (mut system, _, root) = victim();
    let clear = system.frame_at(root, SCRATCH).unwrap();
    let link = system.slot_at(KERNEL_ROOT, VMALLOC, 2).unwrap();
    system.speculate(VMALLOC);
    system.set_entry(link, 0).unwrap();
    assert!(system.poke(linear(VMALLOC_TABLE), &(clear | KERNEL_PAGE).to_le_bytes()));
    system.kernel_core = 3;
    assert_eq!(system.peek(VMALLOC), None);
}

#[test]
fn a_process_does_not_walk_a_table_that_was_unlinked_while_it_slept() {
    let (mut system, thread, root) = victim();
    let table = system.slot_at(root, SCRATCH, 3).unwrap() / PAGE * PAGE;
    let link = system.slot_at(root, SCRATCH, 2).unwrap();
    system.pause(thread);
    system.set_entry(link, 0).unwrap();
    let bait = system.frame_with(&[0xba; 8]).unwrap();
    assert!(system.poke(linear(table) + 16, &(bait | USER_PAGE).to_le_bytes()));
    assert_eq!(system.load(thread, SCRATCH + PAGE), Ok(0));
    assert_eq!(system.load(thread, SCRATCH), Ok(secret(1)));
}

#[test]
fn a_running_thread_loses_a_page_as_soon_as_it_is_unmapped() {
    let (mut system, thread, root) = victim();
    let core = system.run(thread).unwrap();
    system.unmap(root, SCRATCH).unwrap();
    assert_eq!(system.access(core, SCRATCH, Access::Write, 1), Err(Trap::Fault(SCRATCH, true)));
}

#[test]
fn a_core_forgets_what_changed_while_the_process_was_on_no_core() {
    let (mut system, thread, root) = victim();
    system.pause(thread);
    system.migrate(root, SCRATCH).unwrap();
    system.run_on(2, thread).unwrap();
    system.store(thread, SCRATCH, &[secret(2)]).unwrap();
    system.run_on(1, thread).unwrap();
    assert_eq!(system.load(thread, SCRATCH), Ok(secret(2)));
}

#[test]
fn two_processes_with_one_asid_share_no_translation() {
    let (mut system, first, root) = victim();
    let asids = (1 << 16) - FIRST_SENSITIVE_ASID;
    let request = System::request(root + asids * PAGE, &STRANGER.header);
    let second = system.create(&STRANGER, request, &STRANGER.header).unwrap();
    let asid =
        |system: &mut System| system.board().register(1, blindfold_core::Reg::Ttbr1El1) >> 48;
    let first_asid = asid(&mut system);
    system.run_on(1, second).unwrap();
    assert_eq!(asid(&mut system), first_asid);
    assert_eq!(system.load(second, SCRATCH), Ok(0));
    system.run_on(1, first).unwrap();
    assert_eq!(system.load(first, SCRATCH), Ok(secret(1)));
}

#[test]
fn an_entry_written_behind_the_cache_is_checked_too() {
    let mut system = locked();
    let root = system.allocate().unwrap();
    system.board().ram.evict(root);
    assert!(system.poke_uncached(linear(root), GUARDIAN_MEMORY | LINK));
    assert_eq!(system.board().ram.read(root), 0);
    assert_eq!(system.call(Call::SwitchMm, &[root, 1]), Err(ProtectedFrame));
}

#[test]
fn an_uncached_read_of_a_freed_or_sealed_frame_shows_no_secret() {
    for call in [Call::FreeVma, Call::Seal] {
        let (mut system, _, root) = victim();
        let frame = system.frame_at(root, SCRATCH).unwrap();
        system.board().ram.evict(frame);
        system.unmap(root, SCRATCH).unwrap();
        assert_eq!(system.board().ram.uncached(frame)[..8], secret(1).to_le_bytes());
        system.call(call, &[frame, linear(BUFFER)]).unwrap();
        assert_ne!(system.board().ram.uncached(frame)[..8], secret(1).to_le_bytes());
    }
}

/// The kernel runs a frame that holds `0xba`, and then maps the image's page in it. The thread must fetch that page.
fn run_and_then_offer(system: &mut System, thread: u64, root: u64, frame: u64) {
    assert_eq!(system.execute(linear(frame)), Some(0xba));
    system.poke(linear(frame), &VICTIM.stored[1]);
    system.map(root, ARENA, frame | USER_PAGE | READ_ONLY).unwrap();
    assert_eq!(system.fetch(thread, ARENA), Ok(secret(0)));
}

#[test]
fn a_process_does_not_run_instructions_that_the_kernel_left_in_the_cache() {
    let (mut system, thread, root) = victim();
    mmap(&mut system, thread, ARENA, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_IMAGE);
    let frame = system.frame_with(&[0xba]).unwrap();
    run_and_then_offer(&mut system, thread, root, frame);
}

#[test]
fn the_kernel_does_not_run_instructions_that_a_process_left_in_the_cache() {
    let (mut system, thread, root) = victim();
    mmap(&mut system, thread, ARENA, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_IMAGE);
    assert_eq!(system.fetch(thread, ARENA), Ok(secret(0)));
    let frame = system.frame_at(root, ARENA).unwrap();
    system.kill(root).unwrap();
    assert_eq!(system.execute(linear(frame)), Some(0));
}

#[test]
fn no_walk_cache_keeps_the_tables_of_a_root_that_was_freed() {
    let (mut system, _, sensitive) = victim();
    let clear = system.frame_at(sensitive, SCRATCH).unwrap();
    let root = system.allocate().unwrap();
    let slot = system.slot_at(root, ARENA, 3).unwrap();
    system.call(Call::SwitchMm, &[root, 1]).unwrap();
    system.speculate(ARENA);
    system.call(Call::FreeVma, &[root]).unwrap();
    assert!(system.poke(linear(slot), &(clear | USER_PAGE).to_le_bytes()));
    assert_eq!(system.peek(ARENA), None);
}

#[test]
fn processes_whose_roots_lie_close_have_asids_of_their_own() {
    let (mut system, _, root) = victim();
    let asid = |it: &mut System| it.board().register(1, blindfold_core::Reg::Ttbr1El1) >> 48;
    let (first, request) = (asid(&mut system), System::request(root + 32 * PAGE, &VICTIM.header));
    let second = system.create(&VICTIM, request, &VICTIM.header).unwrap();
    system.run_on(1, second).unwrap();
    assert_ne!(asid(&mut system), first);
}

#[test]
fn a_process_runs_the_instructions_that_it_wrote_last() {
    let (mut system, thread, _) = victim();
    mmap(&mut system, thread, ARENA, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS);
    for word in [secret(1), secret(2)] {
        system.syscall(thread, MPROTECT, &[ARENA, PAGE, PROT_READ | PROT_WRITE]).unwrap();
        system.store(thread, ARENA, &[word]).unwrap();
        system.syscall(thread, MPROTECT, &[ARENA, PAGE, PROT_READ | PROT_EXEC]).unwrap();
        assert_eq!(system.fetch(thread, ARENA), Ok(word));
    }
}

#[test]
fn the_kernel_does_not_run_instructions_that_a_process_has_since_overwritten() {
    let (mut system, thread, root) = victim();
    mmap(&mut system, thread, ARENA, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
    system.store(thread, ARENA, &[secret(1)]).unwrap();
    system.syscall(thread, MPROTECT, &[ARENA, PAGE, PROT_READ | PROT_EXEC]).unwrap();
    assert_eq!(system.fetch(thread, ARENA), Ok(secret(1)));
    system.syscall(thread, MPROTECT, &[ARENA, PAGE, PROT_READ | PROT_WRITE]).unwrap();
    system.store(thread, ARENA, &[0]).unwrap();
    let frame = system.frame_at(root, ARENA).unwrap();
    system.kill(root).unwrap();
    assert_eq!(system.execute(linear(frame)), Some(0));
}

#[test]
fn a_frame_that_held_code_before_the_kernel_had_it_is_fetched_anew() {
    let (mut system, thread, root) = victim();
    mmap(&mut system, thread, ARENA, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_IMAGE);
    assert_eq!(system.fetch(thread, ARENA), Ok(secret(0)));
    let frame = system.frame_at(root, ARENA).unwrap();
    system.map(root, ARENA, 0).unwrap();
    system.call(Call::FreeVma, &[frame]).unwrap();

    system.poke(linear(frame), &[0xba]);
    run_and_then_offer(&mut system, thread, root, frame);
}
