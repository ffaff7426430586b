// SPDX-License-Identifier: BSD-3-Clause
//! What a process has at each address, once the kernel has answered a request.

use crate::*;
use blindfold_abi::process::MAP_IMAGE;

const MOVE_TO: u64 = MREMAP_MAYMOVE | MREMAP_FIXED;
const KEEP_OLD: u64 = MREMAP_MAYMOVE | MREMAP_DONTUNMAP;
const LOWEST: u64 = 64 << 10;
const STACK_GAP: u64 = 1 << 20;
const STOPPED: Result<&str> = Err(BadResult);

const fn page(number: u64) -> u64 {
    ARENA + number * PAGE
}

/// Starts with `..www.r.` at `ARENA`, and checks what is there after a call has this result.
#[track_caller]
fn leaves(number: u64, arguments: &[u64], result: u64, expected: Result<&str>) {
    let (mut system, thread) = stranger();
    mmap(&mut system, thread, page(2), 3, DATA, ANONYMOUS);
    mmap(&mut system, thread, page(6), 1, PROT_READ, ANONYMOUS);
    let found = told(&mut system, thread, number, arguments, result).map(|got| {
        assert_eq!(got, result);
        chart(&mut system, thread, ARENA, 8)
    });
    assert_eq!(found, expected.map(String::from));
}

#[test]
fn mmap_puts_memory_where_the_process_allowed() {
    let two = |at, flags| [at, PAGE + 1, PROT_READ | PROT_EXEC, ANONYMOUS | flags];
    leaves(MMAP, &two(0, 0), page(0), Ok("xxwww.r."));
    leaves(MMAP, &two(0, 0), page(7), Ok("..www.rx"));
    leaves(MMAP, &two(0, 0), page(1), STOPPED);
    leaves(MMAP, &two(0, 0), page(4), STOPPED);
    leaves(MMAP, &two(0, 0), ENOMEM, Ok("..www.r."));
    leaves(MMAP, &two(page(3), MAP_FIXED), page(3), Ok("..wxx.r."));
    leaves(MMAP, &two(page(0), MAP_FIXED_NOREPLACE), page(0), Ok("xxwww.r."));
    leaves(MMAP, &two(page(0), MAP_FIXED_NOREPLACE), page(7), STOPPED);
    leaves(MMAP, &two(page(3), MAP_FIXED_NOREPLACE | MAP_FIXED), page(3), STOPPED);
    leaves(MMAP, &two(page(0) + 8, MAP_FIXED), page(0) + 8, STOPPED);
    leaves(MMAP, &[0, 0, DATA, ANONYMOUS], page(0), STOPPED);
    leaves(MMAP, &[0, PAGE, 0, ANONYMOUS], page(5), Ok("..www-r."));
    leaves(MMAP, &[0, PAGE, 8, ANONYMOUS], page(5), Ok("..www-r."));
}

#[test]
fn the_kernel_may_choose_from_64_kib_to_128_mib_below_the_stack_and_above_it() {
    let highest = STACK - (128 << 20) - PAGE;
    for (result, is_allowed) in [
        (LOWEST - PAGE, false),
        (LOWEST, true),
        (highest, true),
        (highest + PAGE, false),
        (STACK - 2 * STACK_GAP, false),
        (STACK + PAGE, true),
        (USER_END - PAGE, true),
    ] {
        for is_child in [false, true] {
            let (mut system, parent) = stranger();
            let thread = if is_child { fork(&mut system, parent) } else { parent };
            let found = told(&mut system, thread, MMAP, &[0, PAGE, DATA, MAP_SHARED], result);
            assert_eq!(found.is_ok(), is_allowed, "{result:#x}");
        }
    }
}

#[test]
fn a_huge_mapping_is_a_whole_number_of_huge_pages() {
    let (mut system, thread) = calling(MMAP, &[0, 1, DATA, ANONYMOUS | MAP_HUGETLB], &[]);
    system.finish(thread, 4 * HUGE_PAGE).unwrap();
    assert_eq!(chart(&mut system, thread, 5 * HUGE_PAGE - PAGE, 2), "w.");
}

#[test]
fn munmap_and_mprotect_cut_regions_at_the_ends_of_their_range() {
    leaves(MUNMAP, &[page(3), 1], 0, Ok("..w.w.r."));
    leaves(MUNMAP, &[TAG | page(4), 3 * PAGE], 0, Ok("..ww...."));
    leaves(MUNMAP, &[page(3), 0], 0, Ok("..www.r."));
    leaves(MUNMAP, &[page(3), PAGE], ENOMEM, Ok("..www.r."));
    leaves(MPROTECT, &[page(3), PAGE, 0], 0, Ok("..w-w.r."));
    leaves(MPROTECT, &[page(3), PAGE, 8], 0, Ok("..w-w.r."));
    leaves(MPROTECT, &[page(0), 3 * PAGE, PROT_EXEC], 0, Ok("..xww.r."));
    leaves(MPROTECT, &[page(4), 4 * PAGE, PROT_READ], 0, Ok("..wwr.r."));
    leaves(MPROTECT, &[page(3), PAGE, PROT_READ | PROT_GROWSDOWN], 0, Ok("..rrw.r."));
    leaves(MPROTECT, &[page(3), 0, PROT_READ | PROT_GROWSDOWN], 0, Ok("..www.r."));
}

#[test]
fn a_change_at_the_start_of_a_region_leaves_the_one_below_alone() {
    let (mut system, thread) = stranger();
    told(&mut system, thread, MUNMAP, &[SCRATCH, PAGE], 0).unwrap();
    assert_eq!(chart(&mut system, thread, BASE, 3), "x.w");
}

#[test]
fn mremap_resizes_in_place_only_over_free_pages() {
    let resize = |pages: u64, flags| [page(2), 3 * PAGE, pages * PAGE, flags];
    leaves(MREMAP, &resize(1, 0), page(2), Ok("..w...r."));
    leaves(MREMAP, &resize(3, 0), page(2), Ok("..www.r."));
    leaves(MREMAP, &resize(4, 0), page(2), Ok("..wwwwr."));
    leaves(MREMAP, &resize(4, MREMAP_MAYMOVE), page(2), Ok("..wwwwr."));
    leaves(MREMAP, &resize(5, 0), page(2), STOPPED);
    leaves(MREMAP, &resize(2, 0), page(0), STOPPED);
    leaves(MREMAP, &[page(2), PAGE, 2 * PAGE, 0], page(2), STOPPED);
}

#[test]
fn mremap_moves_memory_where_the_process_allowed() {
    let two = |flags, to| [page(3), 2 * PAGE, 2 * PAGE, flags, to];
    let grow = [page(3), PAGE, 2 * PAGE, MREMAP_MAYMOVE];
    leaves(MREMAP, &grow, page(0), Ok("www.w.r."));
    leaves(MREMAP, &grow, page(5), STOPPED);
    leaves(MREMAP, &two(MREMAP_MAYMOVE, 0), page(0), STOPPED);
    leaves(MREMAP, &two(KEEP_OLD, 0), page(0), Ok("wwwww.r."));
    leaves(MREMAP, &two(KEEP_OLD, 0), page(3), STOPPED);
    leaves(MREMAP, &two(MOVE_TO, page(5)), page(5), Ok("..w..ww."));
    leaves(MREMAP, &two(MOVE_TO, page(1)), page(1), Ok(".ww...r."));
    leaves(MREMAP, &two(MOVE_TO, page(0)), page(3), STOPPED);
    for overlapping in [page(2), page(3), page(4)] {
        leaves(MREMAP, &two(MOVE_TO, overlapping), overlapping, STOPPED);
    }
}

#[test]
fn neighbours_that_are_alike_become_one_region() {
    for (protections, is_one) in
        [(&[][..], true), (&[PROT_READ], false), (&[PROT_READ, DATA, DATA], true)]
    {
        let (mut system, thread) = stranger();
        [0, 2, 1].iter().for_each(|&it| mmap(&mut system, thread, page(it), 1, DATA, ANONYMOUS));
        for &protection in protections {
            system.syscall(thread, MPROTECT, &[page(1), PAGE, protection]).unwrap();
        }
        let grown = told(&mut system, thread, MREMAP, &[page(0), 3 * PAGE, 4 * PAGE], page(0));
        assert_eq!(grown.is_ok(), is_one, "{protections:?}");
    }
}

#[test]
fn memory_that_moves_keeps_its_contents_and_leaves_none_behind() {
    let (mut system, thread, _) = victim();
    let to = ARENA + 2 * HUGE_PAGE;
    mmap(&mut system, thread, page(6), 4, DATA, ANONYMOUS);
    (6..10).for_each(|it| system.store(thread, page(it), &[secret(it)]).unwrap());
    let shrink = [page(6), 4 * PAGE, 3 * PAGE, MOVE_TO, to];
    assert_eq!(system.syscall(thread, MREMAP, &shrink), Ok(to));
    assert_eq!(system.syscall(thread, MREMAP, &[to, 3 * PAGE, 4 * PAGE, 0]), Ok(to));
    mmap(&mut system, thread, page(6), 4, DATA, ANONYMOUS);
    for (start, expected) in [(to, [secret(6), secret(7), secret(8), 0]), (page(6), [0; 4])] {
        assert_eq!(
            [0, 1, 2, 3].map(|it| system.load(thread, start + it * PAGE).unwrap()),
            expected
        );
    }
}

#[test]
fn memory_that_moves_and_stays_mapped_loses_its_old_pages() {
    let (mut system, thread) = holding(&[(SCRATCH, &[5])]);
    told(&mut system, thread, MREMAP, &[SCRATCH, PAGE, PAGE, KEEP_OLD], ARENA).unwrap();
    assert_eq!(system.load(thread, SCRATCH), Err(WrongPage));
}

#[test]
fn part_of_an_image_that_moves_keeps_its_pages() {
    let (mut system, thread, _) = victim();
    mmap(&mut system, thread, page(4), 3, PROT_READ, MAP_PRIVATE | MAP_IMAGE);
    assert_eq!(system.syscall(thread, MREMAP, &[page(5), PAGE, PAGE, MOVE_TO, ARENA]), Ok(ARENA));
    assert_eq!(system.load(thread, ARENA), Ok(secret(512)));
}

#[test]
fn advice_to_discard_holds_if_it_succeeds_or_only_meets_a_hole() {
    for (advice, result, expected) in [
        (MADV_DONTNEED_LOCKED, 0, Err(WrongPage)),
        (MADV_FREE, 0, Err(WrongPage)),
        (MADV_DONTNEED, ENOMEM, Err(WrongPage)),
        (MADV_DONTNEED, EINVAL, Ok(5)),
        (MADV_COLLAPSE, 0, Ok(5)),
    ] {
        let (mut system, thread) = holding(&[(SCRATCH, &[5])]);
        told(&mut system, thread, MADVISE, &[SCRATCH, PAGE, advice], result).unwrap();
        assert_eq!(system.load(thread, SCRATCH), expected, "{advice}: {result}");
    }
}

#[test]
fn a_child_has_no_memory_where_its_parent_said_so_whatever_the_kernel_does() {
    let (mut system, parent) = stranger();
    told(&mut system, parent, MADVISE, &[SCRATCH, PAGE, MADV_DONTFORK], 0).unwrap();
    let child = fork(&mut system, parent);
    assert_eq!([parent, child].map(|it| chart(&mut system, it, SCRATCH, 2)), ["ww", ".w"]);
}

#[test]
fn advice_about_forks_can_be_taken_back() {
    for (advice, undo) in [(MADV_DONTFORK, MADV_DOFORK), (MADV_WIPEONFORK, MADV_KEEPONFORK)] {
        let (mut system, parent) = holding(&[(SCRATCH, &[5])]);
        for advice in [advice, undo] {
            told(&mut system, parent, MADVISE, &[SCRATCH, PAGE, advice], 0).unwrap();
        }
        let child = fork(&mut system, parent);
        assert_eq!(system.load(child, SCRATCH), Ok(5));
    }
}

#[test]
fn the_heap_starts_on_a_page_of_the_process() {
    for (start, is_allowed) in
        [(LOWEST, true), (LOWEST - PAGE, false), (BREAK + 8, false), (USER_END, false)]
    {
        let (mut system, thread) = calling(BRK, &[0], &[]);
        assert_eq!(system.finish(thread, start).is_ok(), is_allowed, "{start:#x}");
    }
}

#[test]
fn the_break_moves_as_asked_or_not_at_all() {
    let old = BREAK + PAGE + 8;
    for (asked, result, expected) in [
        (old + PAGE, old + PAGE, Ok("www.")),
        (old + 8, old + 8, Ok("ww..")),
        (old + PAGE, old, Ok("ww..")),
        (BREAK + 1, BREAK + 1, Ok("w...")),
        (BREAK, BREAK, Ok("....")),
        (old + PAGE, old + 8, STOPPED),
        (BREAK - 8, BREAK - 8, STOPPED),
    ] {
        let (mut system, thread) = stranger();
        [0, old].iter().for_each(|&end| _ = system.syscall(thread, BRK, &[end]));
        let found = told(&mut system, thread, BRK, &[asked], result);
        let found = found.map(|_| chart(&mut system, thread, BREAK, 4));
        assert_eq!(found, expected.map(String::from), "{asked:#x}: {result:#x}");
    }
}

#[test]
fn a_stack_grows_by_at_most_256_mib_at_once() {
    let (mut system, thread) = stranger();
    let deepest = STACK - PAGE - (256 << 20);
    assert_eq!(try_access(&mut system, thread, deepest, Access::Write), Ok(()));
    assert_eq!(try_access(&mut system, thread, deepest - 8, Access::Write), Err(Unmapped));
}

#[test]
fn a_stack_keeps_its_distance_from_null_and_from_memory_that_can_be_read() {
    let (mut system, thread) = stranger();
    mmap(&mut system, thread, 2 * LOWEST, 1, DATA, ANONYMOUS | MAP_GROWSDOWN);
    assert_eq!(chart(&mut system, thread, LOWEST - PAGE, 2), ".w");
    let below = STACK - 2 * HUGE_PAGE;
    mmap(&mut system, thread, below, 1, PROT_READ, ANONYMOUS);
    assert_eq!(chart(&mut system, thread, below + STACK_GAP, 2), ".w");
    mmap(&mut system, thread, below, 1, 0, ANONYMOUS);
    assert_eq!(chart(&mut system, thread, below, 2), "-w");
}

#[test]
fn the_gap_moves_down_as_the_stack_grows() {
    let lowest = STACK - 9 * PAGE;
    for (below, is_allowed) in [(PAGE, true), (0, false)] {
        let (mut system, thread) = holding(&[(lowest + 8, &[5]), (lowest + PAGE, &[6])]);
        let hint = lowest - STACK_GAP - below;
        let result = told(&mut system, thread, MMAP, &[hint, 1, 0, 1], hint);
        assert_eq!(result.is_ok(), is_allowed);
    }
}

#[test]
fn a_stack_grows_right_down_to_a_guard_page() {
    let (mut system, thread) = stranger();
    let lowest = STACK - 9 * PAGE;
    mmap(&mut system, thread, lowest - PAGE, 1, 0, ANONYMOUS);
    system.store(thread, lowest, &[5]).unwrap();
    let request = [lowest, PAGE, DATA, MAP_SHARED | MAP_FIXED_NOREPLACE];
    assert_eq!(told(&mut system, thread, MMAP, &request, lowest), Err(BadResult));
}

#[test]
fn an_mremap_that_linux_must_fail_does_not_succeed() {
    leaves(MREMAP, &[page(4), 3 * PAGE, 4 * PAGE, 0], page(4), STOPPED);
    leaves(MREMAP, &[page(2), 0, PAGE, MREMAP_MAYMOVE], page(0), STOPPED);
    leaves(MREMAP, &[page(4), 2 * PAGE, 2 * PAGE, MOVE_TO, page(0)], page(0), STOPPED);
}

#[test]
fn advice_for_anonymous_memory_holds_up_to_the_first_region_of_another_kind() {
    let (mut system, parent, _) = victim();
    mmap(&mut system, parent, SCRATCH + PAGE, 1, DATA, MAP_PRIVATE);
    assert_eq!(system.syscall(parent, MADVISE, &[SCRATCH, 2 * PAGE, MADV_WIPEONFORK]), Ok(EINVAL));
    let child = fork(&mut system, parent);
    assert_eq!(system.load(child, SCRATCH), Ok(0));
}
