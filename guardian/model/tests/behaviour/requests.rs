// SPDX-License-Identifier: BSD-3-Clause
//! Which requests to change an address space reach the kernel, and in what form.

use crate::*;
use blindfold_abi::process::MAP_IMAGE;

const MOVE_TO: u64 = MREMAP_MAYMOVE | MREMAP_FIXED;
const FILE: u64 = ARENA + 2 * PAGE;
const SHARED: u64 = ARENA + 4 * PAGE;
const HOLE: u64 = ARENA + 5 * PAGE;

/// Two anonymous pages at `ARENA`, and then `FILE`, `SHARED` and `HOLE`.
fn furnished() -> (System, u64) {
    let (mut system, thread) = stranger();
    for (at, pages, flags) in
        [(ARENA, 2, ANONYMOUS), (FILE, 2, MAP_PRIVATE), (SHARED, 1, MAP_SHARED)]
    {
        mmap(&mut system, thread, at, pages, DATA, flags);
    }
    (system, thread)
}

/// Checks that each request reaches the kernel as it is, or else fails with its error.
#[track_caller]
fn assert_requests(number: u64, requests: &[(&[u64], Option<u64>)]) {
    let (mut system, thread) = furnished();
    for &(arguments, error) in requests {
        let expected = error.map_or(Shown(six(arguments)), Answered);
        assert_eq!(attempt(&mut system, thread, number, arguments), expected, "{arguments:x?}");
    }
}

#[test]
fn mmap_refuses_what_could_not_be_checked() {
    let huge = |shift: u64| ANONYMOUS | MAP_HUGETLB | shift << 26;
    let requests: &[(&[u64], _)] = &[
        (&[0, PAGE, PROT_EXEC, MAP_PRIVATE | MAP_IMAGE], None),
        (&[0, PAGE, DATA, MAP_SHARED | MAP_IMAGE], Some(EINVAL)),
        (&[0, PAGE, DATA, ANONYMOUS | MAP_IMAGE], Some(EINVAL)),
        (&[0, PAGE, DATA, MAP_PRIVATE | MAP_HUGETLB | MAP_IMAGE], Some(EINVAL)),
        (&[0, PAGE, DATA, MAP_ANONYMOUS], Some(EINVAL)),
        (&[0, PAGE, DATA, MAP_ANONYMOUS | MAP_DROPPABLE], Some(EINVAL)),
        (&[0, PAGE, DATA, MAP_SHARED | MAP_PRIVATE], None),
        (&[0, PAGE, PROT_EXEC, ANONYMOUS], None),
        (&[0, PAGE, DATA, MAP_SHARED | ANONYMOUS], Some(EINVAL)),
        (&[0, PAGE, DATA, MAP_SHARED | MAP_ANONYMOUS | MAP_HUGETLB], Some(ENOMEM)),
        (&[0, PAGE, PROT_EXEC, MAP_SHARED], Some(EACCES)),
        (&[0, PAGE, PROT_READ, MAP_PRIVATE | MAP_DENYWRITE], Some(EACCES)),
        (&[0, PAGE, PROT_READ, MAP_PRIVATE | MAP_DENYWRITE | MAP_IMAGE], None),
        (&[0, PAGE, DATA, ANONYMOUS | MAP_GROWSDOWN], None),
        (&[0, PAGE, DATA, MAP_PRIVATE | MAP_GROWSDOWN], Some(EINVAL)),
        (&[0, PAGE, DATA, huge(0)], None),
        (&[0, PAGE, DATA, huge(21) | JUNK], None),
        (&[0, PAGE, DATA, huge(16)], Some(EINVAL)),
        (&[0, PAGE, DATA, huge(30)], Some(EINVAL)),
        (&[0, PAGE, DATA, huge(30) & !MAP_HUGETLB], None),
        (&[0, USER_END, DATA, ANONYMOUS], None),
        (&[0, USER_END + 1, DATA, ANONYMOUS], Some(ENOMEM)),
        (&[0, u64::MAX, DATA, ANONYMOUS], Some(ENOMEM)),
        (&[64 << 10, PAGE, DATA, ANONYMOUS], None),
        (&[ARENA, PAGE, DATA, ANONYMOUS], None),
        (&[PAGE, PAGE, DATA, ANONYMOUS | MAP_FIXED], None),
    ];
    assert_requests(MMAP, requests);
}

#[test]
fn munmap_and_mprotect_take_whole_pages_of_the_process() {
    for (number, too_far) in [(MUNMAP, EINVAL), (MPROTECT, ENOMEM), (MADVISE, EINVAL)] {
        let requests: &[(&[u64], _)] = &[
            (&[TAG | ARENA, 1], None),
            (&[ARENA + 8, PAGE], Some(EINVAL)),
            (&[USER_END - PAGE, PAGE], None),
            (&[USER_END - PAGE, PAGE + 1], Some(too_far)),
            (&[ARENA, u64::MAX], Some(too_far)),
        ];
        assert_requests(number, requests);
    }
}

#[test]
fn mprotect_makes_code_only_of_private_memory() {
    let requests: &[(&[u64], _)] = &[
        (&[ARENA, 2 * PAGE, PROT_EXEC], None),
        (&[ARENA, 3 * PAGE, PROT_EXEC | PROT_READ], Some(EACCES)),
        (&[ARENA, 3 * PAGE, DATA], None),
        (&[FILE + PAGE, 0, PROT_EXEC], None),
        (&[SHARED, PAGE, PROT_EXEC], Some(EACCES)),
        (&[HOLE, PAGE, PROT_EXEC], None),
        (&[HOLE, PAGE, DATA | PROT_GROWSDOWN], Some(ENOMEM)),
    ];
    assert_requests(MPROTECT, requests);
}

#[test]
fn mremap_is_refused_where_linux_would_not_have_changed_anything() {
    let requests: &[(&[u64], _)] = &[
        (&[ARENA, 2 * PAGE, 9 * PAGE, 0], None),
        (&[ARENA, PAGE, 0, 0], Some(EINVAL)),
        (&[ARENA, PAGE, USER_END + 1, 0], None),
        (&[ARENA, USER_END, PAGE, 0], Some(EINVAL)),
        (&[ARENA, PAGE, PAGE, MOVE_TO | MREMAP_DONTUNMAP, HOLE], None),
        (&[ARENA, PAGE, PAGE, MOVE_TO, HOLE], None),
        (&[ARENA, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, HOLE], None),
        (&[ARENA, PAGE, PAGE, MREMAP_FIXED, HOLE], Some(EINVAL)),
        (&[ARENA, PAGE, PAGE, MREMAP_MAYMOVE | 8], Some(EINVAL)),
        (&[ARENA, 3 * PAGE, 3 * PAGE, 0], None),
        (&[ARENA, 3 * PAGE, 2 * PAGE, 0], None),
        (&[HOLE, PAGE, PAGE, 0], Some(EFAULT)),
        (&[STACK - 2 * PAGE, PAGE, PAGE, 0], None),
        (&[ARENA, 0, PAGE, MREMAP_MAYMOVE], None),
        (&[SHARED, 0, PAGE, MREMAP_MAYMOVE], None),
    ];
    assert_requests(MREMAP, requests);
}

#[test]
fn madvise_refuses_advice_that_leaves_contents_to_the_kernel() {
    let requests: &[(&[u64], _)] = &[
        (&[ARENA, 2 * PAGE, MADV_WIPEONFORK], None),
        (&[FILE, PAGE, MADV_WIPEONFORK], Some(EINVAL)),
        (&[SHARED, PAGE, MADV_FREE], Some(EINVAL)),
        (&[FILE, PAGE, MADV_DONTNEED], None),
        (&[ARENA, PAGE, MADV_MERGEABLE], Some(EINVAL)),
        (&[ARENA, PAGE, MADV_UNMERGEABLE], Some(EINVAL)),
        (&[ARENA, PAGE, MADV_COLLAPSE], None),
        (&[ARENA, PAGE, MADV_COLLAPSE + 1], Some(EINVAL)),
        (&[ARENA, PAGE, MADV_HWPOISON], Some(EINVAL)),
    ];
    assert_requests(MADVISE, requests);
}

#[test]
fn shared_memory_is_not_attached_as_code() {
    assert_requests(SHMAT, &[(&[1, 0, SHM_EXEC], Some(EACCES)), (&[1, HOLE, SHM_RDONLY], None)]);
}

#[test]
fn the_kernel_gets_a_request_without_what_it_does_not_need() {
    let (mut system, thread) = furnished();
    let low = (64 << 10) - 1;
    for (number, given, shown) in [
        (MMAP, [low, 1, 0, MAP_SHARED, JUNK | 3, PAGE], [0, 1, 0, MAP_SHARED, 3, PAGE]),
        (MUNMAP, [ARENA, PAGE, 7, 7, 7, 7], [ARENA, PAGE, 0, 0, 0, 0]),
        (MREMAP, [ARENA, 1, 1, MREMAP_MAYMOVE, 7, 7], [ARENA, 1, 1, MREMAP_MAYMOVE, 0, 0]),
        (MADVISE, [ARENA, 1, JUNK | MADV_FREE, 7, 7, 7], [ARENA, 1, MADV_DONTNEED, 0, 0, 0]),
        (SHMAT, [JUNK | 1, HOLE, JUNK, 7, 7, 7], [1, HOLE, 0, 0, 0, 0]),
        (SHMDT, [HOLE, 7, 7, 7, 7, 7], [HOLE, 0, 0, 0, 0, 0]),
        (BRK, [BREAK + PAGE, 7, 7, 7, 7, 7], [0; 6]),
    ] {
        assert_eq!(attempt(&mut system, thread, number, &given), Shown(shown), "call {number}");
    }
}

#[test]
fn a_sibling_waits_only_for_the_pages_that_may_be_taken_away() {
    let [second, fourth] = [ARENA + PAGE, ARENA + 3 * PAGE];
    let requests: [(u64, &[u64], _); _] = [
        (MUNMAP, &[second, 2 * PAGE], "w??ww"),
        (MADVISE, &[second, PAGE, MADV_DONTNEED], "w?www"),
        (MADVISE, &[second, PAGE, MADV_DONTFORK], "wwwww"),
        (MMAP, &[second, 2 * PAGE, DATA, ANONYMOUS | MAP_FIXED], "w??ww"),
        (MMAP, &[second, 2 * PAGE, DATA, ANONYMOUS], "wwwww"),
        (MREMAP, &[second, PAGE, PAGE, MOVE_TO, fourth], "w?w?w"),
        (CLONE, &[0], "wwwww"),
    ];
    for (number, arguments, expected) in requests {
        let (mut system, thread) = furnished();
        let sibling = spawn(&mut system, thread);
        system.begin(thread, number, &six(arguments));
        assert_eq!(chart(&mut system, sibling, ARENA, 5), expected, "{number}: {arguments:x?}");
        let past = try_access(&mut system, sibling, fourth + PAGE, Access::Read);
        assert_eq!(past, Ok(()));
    }
}

#[test]
fn a_sibling_waits_for_the_part_of_the_heap_that_is_being_given_up() {
    for (asked, expected) in
        [(BREAK + 1, "w??."), (BREAK, "???."), (BREAK - 1, "www."), (u64::MAX, "www.")]
    {
        let (mut system, thread) = stranger();
        let sibling = spawn(&mut system, thread);
        [0, BREAK + 2 * PAGE + 1].iter().for_each(|&end| _ = system.syscall(thread, BRK, &[end]));
        system.begin(thread, BRK, &[asked]);
        assert_eq!(chart(&mut system, sibling, BREAK, 4), expected, "{asked:#x}");
    }
}

#[test]
fn one_change_is_under_way_at_a_time() {
    for (first, second) in [(MUNMAP, MPROTECT), (MUNMAP, CLONE), (CLONE, MUNMAP), (SHMDT, BRK)] {
        let (mut system, thread) = stranger();
        let [sibling, other] = [(); 2].map(|()| spawn(&mut system, thread));
        system.begin(thread, first, &[0; 6]);
        // Nor does the end of another thread's call, or of that thread, end the change.
        told(&mut system, other, EXECVE, &[], EIO).unwrap();
        spawn(&mut system, other);
        system.pause(other);
        system.call(Call::ThreadExit, &[other, Exit::Forget as u64]).unwrap();
        assert_eq!(system.admit(sibling, second, &[0; 6]), Err(Busy), "{first}, {second}");
        system.finish(thread, EIO).unwrap();
        system.begin(sibling, second, &[0; 6]);
    }
}

#[test]
fn a_change_that_the_kernel_never_answered_ends_with_its_thread() {
    let (mut system, thread) = furnished();
    let sibling = spawn(&mut system, thread);
    system.begin(thread, MUNMAP, &[ARENA, PAGE]);
    system.call(Call::ThreadExit, &[thread, Exit::Thread as u64]).unwrap();
    assert_eq!(chart(&mut system, sibling, ARENA, 1), "w");
}

#[test]
fn no_change_makes_a_sibling_wait_for_an_address_that_no_process_has() {
    let (mut system, thread) = stranger();
    let sibling = spawn(&mut system, thread);
    system.begin(thread, MMAP, &[USER_END, PAGE, DATA, ANONYMOUS | MAP_FIXED]);
    assert_eq!(try_access(&mut system, sibling, USER_END, Access::Read), Err(Unmapped));
}
