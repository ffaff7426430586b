// SPDX-License-Identifier: BSD-3-Clause
//! System V shared memory. The kernel puts a segment's pages above the address that `shmat` returns.

use crate::*;

/// The process has asked for two pages of this segment, and has never named the other.
const KNOWN: u64 = 40;
const UNKNOWN: u64 = 41;

const fn page(number: u64) -> u64 {
    ARENA + number * PAGE
}

/// A process with `....r...` at `ARENA`.
fn with_segment() -> (System, u64) {
    let (mut system, thread) = stranger();
    mmap(&mut system, thread, page(4), 1, PROT_READ, ANONYMOUS);
    for size in [1, PAGE + 1, 0, PAGE] {
        assert_eq!(told(&mut system, thread, SHMGET, &[1, size], KNOWN), Ok(KNOWN));
    }
    (system, thread)
}

fn attach(system: &mut System, thread: u64, arguments: [u64; 3], at: u64, pages: u64) -> Result {
    let result = told(system, thread, SHMAT, &arguments, pages * USER_END + at)?;
    assert_eq!(result, at);
    Ok(())
}

#[test]
fn a_segment_is_at_least_as_large_as_asked_and_replaces_no_more_than_that() {
    for (arguments, at, pages, expected) in [
        ([KNOWN, 0, 0], 0, 1, Ok("ww..r...")),
        ([KNOWN, 0, 0], 0, 3, Ok("www.r...")),
        ([KNOWN, 0, SHM_RDONLY], 0, 2, Ok("rr..r...")),
        ([UNKNOWN, 0, 0], 5, 2, Ok("....rww.")),
        ([UNKNOWN, 0, 0], 5, 0, Err(BadResult)),
        ([KNOWN, 0, 0], 0, 5, Err(BadResult)),
        ([KNOWN, 0, 0], 3, 1, Err(BadResult)),
        ([KNOWN, page(1) + 8, 0], 1, 3, Ok(".wwwr...")),
        ([KNOWN, page(1), 0], 0, 2, Err(BadResult)),
        ([KNOWN, page(3), 0], 3, 2, Err(BadResult)),
        ([KNOWN, page(3), SHM_REMAP], 3, 4, Ok("...ww...")),
        ([UNKNOWN, page(0), SHM_REMAP], 0, 1, Ok("w...r...")),
        ([UNKNOWN, page(3), SHM_REMAP], 3, 2, Err(BadResult)),
    ] {
        let (mut system, thread) = with_segment();
        let found = attach(&mut system, thread, arguments, page(at), pages);
        let found = found.map(|()| chart(&mut system, thread, ARENA, 8));
        assert_eq!(found, expected.map(String::from), "{arguments:x?}: {pages} at {at}");
    }
}

#[test]
fn only_what_the_process_asked_for_may_come_near_its_stack() {
    let at = STACK - 16 * PAGE;
    for (pages, expected) in [(2, Ok(())), (3, Err(BadResult))] {
        let (mut system, thread) = with_segment();
        assert_eq!(attach(&mut system, thread, [KNOWN, at, 0], at, pages), expected);
    }
}

#[test]
fn shmdt_takes_away_all_of_one_attachment_and_nothing_else() {
    let (mut system, thread) = with_segment();
    attach(&mut system, thread, [KNOWN, 0, 0], page(0), 3).unwrap();
    attach(&mut system, thread, [KNOWN, 0, 0], page(5), 2).unwrap();
    for at in [page(2), page(5)] {
        let frame = system.allocate().unwrap();
        system.map(system.root(thread), at, frame | USER_PAGE).unwrap();
    }
    told(&mut system, thread, MPROTECT, &[page(1), PAGE, PROT_READ], 0).unwrap();
    for (address, expected) in [(page(1), "wrw.rww."), (u64::MAX, "wrw.rww."), (ARENA, "....rww.")]
    {
        assert_eq!(told(&mut system, thread, SHMDT, &[address], 0), Ok(0));
        assert_eq!(chart(&mut system, thread, ARENA, 8), expected);
    }
}

/// The kernel tells the process that the unknown segment has this size.
fn describe(system: &mut System, thread: u64, size: u64) -> Result<u64> {
    const IPC_STAT: u64 = 2;
    const SHM_SEGSZ: u64 = 48;
    system.begin(thread, SHMCTL, &[UNKNOWN, IPC_STAT, A]);
    put(system, thread, A + SHM_SEGSZ, 8, size)?;
    system.finish(thread, 0)
}

#[test]
fn a_segment_is_not_said_to_be_larger_than_its_attachment() {
    for (size, expected) in [(2 * PAGE, Ok(0)), (2 * PAGE + 1, Err(BadResult))] {
        let (mut system, thread) = with_segment();
        attach(&mut system, thread, [UNKNOWN, 0, 0], page(2), 2).unwrap();
        assert_eq!(describe(&mut system, thread, size), expected);
    }
}

#[test]
fn a_segment_is_attached_at_least_as_large_as_it_was_said_to_be() {
    for (at, expected) in [(0, Ok("www.r...")), (2, Err(BadResult))] {
        let (mut system, thread) = with_segment();
        describe(&mut system, thread, 2 * PAGE + 1).unwrap();
        let found = attach(&mut system, thread, [UNKNOWN, 0, 0], page(at), 1);
        assert_eq!(
            found.map(|()| chart(&mut system, thread, ARENA, 8)),
            expected.map(String::from)
        );
    }
}
