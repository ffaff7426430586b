// SPDX-License-Identifier: BSD-3-Clause
//! Blurring. The control is the same kernel against `STRANGER`.

use crate::*;
use blindfold_abi::policy::MAX_BLUR;
use blindfold_abi::status::Status;
use blindfold_core::Reg;
use blindfold_model::image::{BLURRED, Image};

const fn page(index: u64) -> u64 {
    ARENA + index * PAGE
}

/// A process with six pages of data, which has read these of them: the machine, thread and root.
pub fn having_read(image: &'static Image, pages: &[u64]) -> (System, u64, u64) {
    having_read_on(Config::default(), image, pages)
}

fn having_read_on(config: Config, image: &'static Image, pages: &[u64]) -> (System, u64, u64) {
    let mut system = System::new(config);
    system.publish(&image.header);
    let thread = system.start(image).unwrap();
    mmap(&mut system, thread, ARENA, 6, DATA, ANONYMOUS);
    pages.iter().for_each(|&index| _ = system.load(thread, page(index)).unwrap());
    let root = system.root(thread);
    (system, thread, root)
}

fn take_away_all(system: &mut System, thread: u64) {
    system.pause(thread);
    let root = system.root(thread);
    (0..6).for_each(|index| system.unmap(root, page(index)).unwrap());
}

/// Resumes a thread, supplying what is asked for. Returns the requests to prefetch.
fn requests(system: &mut System, thread: u64) -> Vec<(Status, u64)> {
    let mut asked = Vec::new();
    while let Some((status, detail)) = need(system, thread, 0) {
        asked.extend(matches!(status, PrefetchRead | PrefetchWrite).then_some((status, detail)));
        system.serve(thread).unwrap();
    }
    asked
}

fn writable(pages: &[u64]) -> Vec<(Status, u64)> {
    pages.iter().map(|&index| (PrefetchWrite, page(index))).collect()
}

/// The faults that a kernel sees if it takes every page away before each access.
fn faults_seen(image: &'static Image, accesses: &[u64]) -> Vec<u64> {
    let (mut system, thread, _) = having_read(image, &[]);
    let faults = |&index: &u64| {
        take_away_all(&mut system, thread);
        let core = system.run(thread).unwrap();
        let faulted = system.access(core, page(index), Access::Read, 0).is_err();
        system.load(thread, page(index)).unwrap();
        faulted
    };
    accesses.iter().copied().filter(faults).collect()
}

#[test]
fn only_the_first_access_to_a_page_is_seen() {
    for accesses in [[0, 1, 0, 2, 1, 1, 2], [0, 1, 2, 2, 2, 0, 1]] {
        assert_eq!(faults_seen(&BLURRED, &accesses), [0, 1, 2]);
        assert_eq!(faults_seen(&STRANGER, &accesses), accesses);
    }
}

#[test]
fn the_oldest_fault_leaves_first_however_its_page_was_used() {
    assert_eq!(faults_seen(&BLURRED, &[2, 1, 0, 2, 3, 1, 0, 2]), [2, 1, 0, 3, 2]);
}

#[test]
fn missing_pages_are_asked_for_by_address_on_either_way_in() {
    for (trapped_return, order) in [(false, [4, 0, 2]), (false, [2, 4, 0]), (true, [0, 4, 2])] {
        let config = Config { trapped_return, ..Config::default() };
        let (mut system, thread, _) = having_read_on(config, &BLURRED, &order);
        take_away_all(&mut system, thread);
        assert_eq!(requests(&mut system, thread), writable(&[0, 2, 4]));
    }
}

#[test]
fn a_system_call_does_not_return_without_the_window() {
    for (image, expected) in [(&BLURRED, writable(&[1])), (&STRANGER, vec![])] {
        let (mut system, thread, _) = having_read(image, &[1]);
        system.begin(thread, GETPID, &[]);
        take_away_all(&mut system, thread);
        assert_eq!(requests(&mut system, thread), expected);
    }
}

#[test]
fn a_write_is_not_told_from_a_read() {
    for (image, is_seen) in [(&BLURRED, false), (&STRANGER, true)] {
        let (mut system, thread, root) = having_read(image, &[0]);
        system.pause(thread);
        let frame = system.frame_at(root, page(0)).unwrap();
        system.map(root, page(0), frame | USER_PAGE | READ_ONLY).unwrap();
        let core = system.run(thread).unwrap();
        assert_eq!(system.access(core, page(0), Access::Write, 1).is_err(), is_seen);
    }
}

#[test]
fn a_page_that_the_guardian_opens_by_itself_is_opened_fully() {
    let (mut system, _, root) = having_read(&BLURRED, &[]);
    let frame = system.allocate().unwrap();
    system.map(root, page(0), frame | USER_PAGE | READ_ONLY).unwrap();
    let trap = system.access(1, page(0), Access::Read, 0);
    assert_eq!(trap, Err(Trap::Guardian(PrefetchWrite, page(0), false)));
}

#[test]
fn code_is_opened_to_be_run() {
    let (mut system, thread, root) = having_read(&BLURRED, &[]);
    system.fetch(thread, BASE).unwrap();
    system.pause(thread);
    system.unmap(root, BASE).unwrap();
    assert_eq!(requests(&mut system, thread), [(PrefetchRead, BASE)]);
    let entries = system.statistics.entries;
    system.access(1, BASE, Access::Execute, 0).unwrap();
    assert_eq!(system.statistics.entries, entries);
}

#[test]
fn a_page_that_leaves_the_window_stays_open() {
    let (mut system, thread, _) = having_read(&BLURRED, &[0, 1, 2, 3, 4]);
    system.run_on(1, thread).unwrap();
    let entries = system.statistics.entries;
    (0..5).for_each(|index| _ = system.load(thread, page(index)).unwrap());
    assert_eq!(system.statistics.entries, entries);
}

#[test]
fn a_second_core_must_interrupt_the_thread_to_close_downgrade_or_unlink() {
    type Edit = fn(u64) -> u64;
    let edits: [(i8, Edit); 5] =
        [(3, |_| 0), (3, |it| it), (3, |it| it | READ_ONLY), (2, |_| 0), (1, |_| 0)];
    for (level, edit) in edits {
        for (image, expected) in [(&BLURRED, Err(Retry)), (&STRANGER, Ok(()))] {
            let (mut system, thread, root) = having_read(image, &[1]);
            let slot = system.slot_at(root, page(1), level).unwrap();
            let old = system.board().ram.read(slot);
            assert_eq!(system.set_entry(slot, edit(old)), expected);
            if expected.is_err() {
                assert_eq!(system.board().ram.read(slot), old);
                system.pause(thread);
                assert_eq!(system.set_entry(slot, edit(old)), Ok(()));
            }
        }
    }
}

#[test]
fn a_list_of_stores_cannot_close_a_running_threads_window_either() {
    for (image, stored) in [(&BLURRED, 0), (&STRANGER, 1)] {
        let (mut system, thread, root) = having_read(image, &[1]);
        let stores = [[system.slot_at(root, page(1), 3).unwrap(), 0]];
        assert_eq!(system.call_with_list(Call::SetPts, &stores), Ok(stored));
        system.pause(thread);
        assert_eq!(system.call_with_list(Call::SetPts, &stores), Ok(1));
    }
}

#[test]
fn a_link_cannot_take_permissions_from_the_pages_below_it() {
    for level in [1, 2] {
        let (mut system, thread, root) = having_read(&BLURRED, &[0]);
        system.pause(thread);
        let slot = system.slot_at(root, page(0), level).unwrap();
        let link = system.call(Call::SetPt, &[slot, 0]).unwrap();
        system.set_entry(slot, link | LINK_NO_EXECUTE | LINK_NO_USER | LINK_READ_ONLY).unwrap();
        assert_eq!(system.store(thread, page(0), &[1]), Ok(()));
        assert!(system.fetch(thread, BASE).is_ok());
    }
}

#[test]
fn a_block_is_not_closed_under_a_running_thread_for_another_of_its_pages() {
    let config = Config { frames: 1024, ..Config::default() };
    let (mut system, thread, root) = having_read_on(config, &BLURRED, &[]);
    let (sibling, start) = (spawn(&mut system, thread), BASE + 4 * HUGE_PAGE);
    mmap(&mut system, thread, start, 512, DATA, ANONYMOUS);
    let slot = system.slot_at(root, start, 2).unwrap();
    system.set_entry(slot, HUGE_FRAME | block(USER_PAGE)).unwrap();
    system.load(sibling, start).unwrap();
    system.begin(thread, MPROTECT, &[start + PAGE, PAGE, DATA]);
    assert_eq!(need(&mut system, thread, 0), Some((Retry, 0)));
    system.pause(sibling);
    assert_eq!(need(&mut system, sibling, 0), Some((Busy, 0)));
    assert_eq!(need(&mut system, thread, 0), None);
}

#[test]
fn other_pages_can_be_closed_while_it_runs() {
    let (mut system, _, root) = having_read(&BLURRED, &[1, 0, 2, 3]);
    let closed = [0, 1, 2, 3].map(|index| system.unmap(root, page(index)));
    assert_eq!(closed, [Err(Retry), Ok(()), Err(Retry), Err(Retry)]);
}

#[test]
fn a_page_stays_pinned_after_an_exception_that_the_kernel_does_not_see() {
    let (mut system, thread, root) = having_read(&BLURRED, &[0]);
    assert_eq!(system.admit(thread, RSEQ, &[]), Ok(None));
    assert_eq!(system.unmap(root, page(0)), Err(Retry));
}

#[test]
fn each_thread_has_a_window_of_its_own() {
    let (mut system, thread, root) = having_read(&BLURRED, &[0]);
    let sibling = spawn(&mut system, thread);
    system.load(sibling, page(1)).unwrap();
    system.pause(thread);
    assert_eq!([0, 1].map(|index| system.unmap(root, page(index))), [Ok(()), Err(Retry)]);
    system.pause(sibling);
    system.run_on(3, sibling).unwrap();
    assert_eq!(requests(&mut system, thread), writable(&[0]));
}

#[test]
fn a_fork_waits_for_a_running_sibling() {
    for (image, waits) in [(&BLURRED, true), (&STRANGER, false)] {
        let (mut system, thread, _) = having_read(image, &[]);
        let sibling = spawn(&mut system, thread);
        system.store(sibling, page(0), &[1]).unwrap();
        system.begin(thread, CLONE, &[0; 5]);
        let root = system.allocate().unwrap();
        system.donate_heap(root, 8).unwrap();
        assert_eq!(system.call(Call::Fork, &[thread, root]) == Err(Retry), waits);
    }
}

#[test]
fn a_child_is_blurred_too_and_keeps_its_own_copy() {
    let (mut system, thread, _) = having_read(&BLURRED, &[]);
    system.store(thread, page(0), &[1]).unwrap();
    let child = fork(&mut system, thread);
    system.store(thread, page(0), &[2]).unwrap();
    assert_eq!(system.load(child, page(0)), Ok(1));
    assert_eq!(system.unmap(system.root(child), page(0)), Err(Retry));
}

#[test]
fn a_siblings_change_lands_only_while_the_thread_waits() {
    let (mut system, thread, root) = having_read(&BLURRED, &[]);
    let sibling = spawn(&mut system, thread);
    system.load(sibling, page(0)).unwrap();
    system.begin(thread, MPROTECT, &[page(0), PAGE, PROT_READ]);
    assert_eq!(need(&mut system, thread, 0), Some((Retry, 0)));
    system.pause(sibling);
    assert_eq!(need(&mut system, sibling, 0), Some((Busy, 0)));
    assert_eq!(need(&mut system, thread, 0), None);
    system.unmap(root, page(0)).unwrap();
    assert_eq!(requests(&mut system, sibling), [(PrefetchRead, page(0))]);
}

/// A thread with a shared page 0 and a private page 1 in its window.
fn sharing() -> (System, u64, u64) {
    let (mut system, thread, root) = having_read(&BLURRED, &[1]);
    mmap(&mut system, thread, page(0), 1, DATA, MAP_SHARED);
    system.load(thread, page(0)).unwrap();
    (system, thread, root)
}

#[test]
fn pages_of_files_are_forgotten_when_the_program_truncates_one() {
    const O_TRUNC: u64 = 0o1000;
    for (number, flags, kept) in [
        (TRUNCATE, 0, &[1][..]),
        (FTRUNCATE, 0, &[1]),
        (OPENAT, O_TRUNC, &[1]),
        (OPENAT, !O_TRUNC, &[0, 1]),
        (GETPID, O_TRUNC, &[0, 1]),
    ] {
        let (mut system, thread, _) = sharing();
        system.begin(thread, number, &[0, 0, flags]);
        system.answer(thread, 0);
        take_away_all(&mut system, thread);
        assert_eq!(requests(&mut system, thread), writable(kept));
    }
}

#[test]
fn a_restarted_truncation_forgets_nothing_more() {
    for (how, expected) in [(Resume::Restart, Err(Retry)), (Resume::Return, Ok(()))] {
        let (mut system, thread, root) = sharing();
        let sibling = spawn(&mut system, thread);
        system.begin(thread, FTRUNCATE, &[0, 0]);
        assert_eq!(system.resume(2, thread, Resume::Restart, 0), Ok(None));
        let call = system.context(2).pc;
        assert!(system.svc(2, FTRUNCATE, &[0, 0]).is_err());
        assert_eq!(system.resume(2, thread, how, 0), Ok(None));
        // Either way, it comes to the same instruction again.
        system.board().wire(Reg::ElrEl3, call);
        system.unmap(root, page(0)).unwrap();
        system.load(sibling, page(0)).unwrap();
        assert!(system.svc(2, FTRUNCATE, &[0, 0]).is_err());
        assert_eq!(system.unmap(root, page(0)), expected);
    }
}

#[test]
fn a_change_that_is_restarted_takes_nothing_from_the_window() {
    let (mut system, thread, _) = having_read(&BLURRED, &[0]);
    system.begin(thread, MPROTECT, &[page(0), PAGE, PROT_READ]);
    take_away_all(&mut system, thread);
    let trap = system.resume(1, thread, Resume::Restart, 0);
    assert_eq!(trap, Ok(Some(Trap::Guardian(PrefetchWrite, page(0), false))));
}

#[test]
fn only_a_change_to_its_own_pages_waits_for_a_running_thread() {
    for (number, address, expected) in
        [(SHMDT, page(6), Some((Retry, 0))), (SHMDT, page(0), None), (MUNMAP, page(1), None)]
    {
        let (mut system, thread, root) = having_read(&BLURRED, &[]);
        system.begin(thread, SHMAT, &[1, 0, 0]);
        assert_eq!(system.finish(thread, page(6) | 1 << 48), Ok(page(6)));
        let (sibling, frame) = (spawn(&mut system, thread), system.allocate().unwrap());
        system.map(root, page(6), frame | USER_PAGE).unwrap();
        [0, 6].into_iter().for_each(|index| _ = system.load(sibling, page(index)).unwrap());
        system.begin(thread, number, &[address, PAGE]);
        assert_eq!(need(&mut system, thread, 0), expected);
    }
}

#[test]
fn a_forbidden_access_takes_no_place_in_the_window() {
    let (mut system, thread, _) = having_read(&BLURRED, &[0, 1, 2]);
    assert!(system.access(1, page(3), Access::Execute, 0).is_err());
    system.answer(thread, 0);
    take_away_all(&mut system, thread);
    assert_eq!(requests(&mut system, thread), writable(&[0, 1, 2]));
}

#[test]
fn a_window_needs_heap_only_to_begin() {
    let mut system = locked();
    let thread = system.start(&BLURRED).unwrap();
    system.squeeze = Some(0);
    assert_eq!(need(&mut system, thread, 0), Some((NeedHeap, 0)));
    system.run_on(1, thread).unwrap();
    system.squeeze = Some(0);
    let trap = system.access(1, SCRATCH, Access::Read, 0);
    assert_eq!(trap, Err(Trap::Fault(SCRATCH, false)));
}

#[test]
fn lazy_freeing_is_refused() {
    for (image, expected) in [(&BLURRED, EINVAL), (&STRANGER, 0)] {
        let (mut system, thread, _) = having_read(image, &[0]);
        assert_eq!(system.syscall(thread, MADVISE, &[page(0), PAGE, MADV_FREE]), Ok(expected));
    }
}

#[test]
fn what_is_unmapped_is_forgotten() {
    let (mut system, thread, _) = having_read(&BLURRED, &[0, 1]);
    mmap(&mut system, thread, page(0), 1, DATA, ANONYMOUS);
    take_away_all(&mut system, thread);
    assert_eq!(requests(&mut system, thread), writable(&[1]));
}

const BUS_ADRERR: i32 = 2;
const BUS_ERROR: u64 = 7;

/// A thread that handles a signal, and has just faulted on a shared page.
fn faulting_with_handler(signal: u64) -> (System, u64, u64) {
    let (mut system, thread, root) = having_read(&BLURRED, &[]);
    mmap(&mut system, thread, page(0), 1, PROT_READ, MAP_SHARED);
    system.store(thread, SCRATCH, &[BASE + 0x100, 0, 0, 0]).unwrap();
    assert_eq!(system.syscall(thread, RT_SIGACTION, &[signal, SCRATCH, 0, 8]), Ok(0));
    assert_eq!(system.access(1, page(0), Access::Read, 0), Err(Trap::Fault(page(0), false)));
    (system, thread, root)
}

#[test]
fn a_page_that_cannot_be_had_is_forgotten_only_with_its_signal() {
    for (signal, code, is_kept) in [(BUS_ERROR, BUS_ADRERR, false), (SIGUSR1, 0, true)] {
        let (mut system, thread, _) = faulting_with_handler(signal);
        system.signal(thread, signal, code, page(0)).unwrap();
        assert_eq!(requests(&mut system, thread).contains(&(PrefetchRead, page(0))), is_kept);
    }
}

#[test]
fn a_signal_that_is_not_delivered_takes_nothing_from_the_window() {
    let (mut system, thread, root) = faulting_with_handler(BUS_ERROR);
    let info = [BUS_ERROR, BUS_ADRERR as u64, page(0), 0, 0, 0];
    let info = system.pass(zerocopy::IntoBytes::as_bytes(&info));
    system.unmap(root, STACK - PAGE).unwrap();
    assert_eq!(system.call(Call::ProcSignal, &[thread, 0, 0, info]), Err(NeedWrite));
    assert!(requests(&mut system, thread).contains(&(PrefetchRead, page(0))));
}

#[test]
fn an_exit_that_is_refused_takes_nothing_from_the_window() {
    const SET_ROBUST_LIST: u64 = 99;
    const EXECVE: u64 = 221;
    let (mut system, thread, _) = having_read(&BLURRED, &[0]);
    system.admit(thread, SET_ROBUST_LIST, &[page(5), 24]).unwrap();
    system.begin(thread, EXECVE, &[0, 0, 0]);
    assert_eq!(system.call(Call::ThreadExit, &[thread, Exit::Thread as u64]), Err(NeedRead));
    take_away_all(&mut system, thread);
    assert_eq!(need(&mut system, thread, ENOMEM), Some((PrefetchWrite, page(0))));
}

#[test]
fn a_change_that_fails_takes_nothing_from_the_window() {
    let (mut system, thread, _) = having_read(&BLURRED, &[0, 1]);
    system.begin(thread, MPROTECT, &[page(0), PAGE, PROT_READ]);
    assert_eq!(system.finish(thread, ENOMEM), Ok(ENOMEM));
    take_away_all(&mut system, thread);
    assert_eq!(requests(&mut system, thread), writable(&[0, 1]));
}

#[test]
fn a_window_that_was_swapped_out_comes_back() {
    let (mut system, thread, root) = having_read(&BLURRED, &[]);
    system.store(thread, page(0), &[7]).unwrap();
    system.pause(thread);
    system.swap_out(root, page(0)).unwrap();
    system.evict_node(root).unwrap();
    system.run_on(1, thread).unwrap();
    assert_eq!(system.access(1, page(0), Access::Read, 0), Ok(7));
}

#[test]
fn a_thread_that_ends_takes_its_window_with_it() {
    let (mut system, thread, _) = having_read(&BLURRED, &[0]);
    let mut after_a_thread = || {
        let sibling = spawn(&mut system, thread);
        system.pause(thread);
        take_away_all(&mut system, sibling);
        system.load(sibling, page(0)).unwrap();
        system.pause(sibling);
        system.end_thread(sibling, Exit::Thread).unwrap();
        system.board().heap_used()
    };
    assert_eq!(after_a_thread(), after_a_thread());
}

#[test]
fn too_large_a_window_is_refused() {
    for (pages, expected) in [(MAX_BLUR, Ok(())), (MAX_BLUR + 1, Err(UnknownFormat))] {
        let image = Box::leak(Box::new(Image::with_policy(5, |it| it.blur.set(pages))));
        let mut system = locked();
        system.publish(&image.header);
        assert_eq!(system.start(image).map(drop), expected);
    }
}
