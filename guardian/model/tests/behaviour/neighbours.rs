// SPDX-License-Identifier: BSD-3-Clause
//! Opening the pages of the image or of a file that the kernel maps around a fault.

use crate::*;
use blindfold_abi::process::MAP_IMAGE;
use blindfold_model::image::{BLURRED, Image};

/// Maps three pages of an image, puts the page with this index second, and has a thread read the
/// first: the one that `choose` gives. Returns whether the second and the third then have open entries.
fn opened_around(
    image: &'static Image,
    second: u64,
    choose: fn(&mut System, u64) -> u64,
) -> [bool; 2] {
    let mut system = locked();
    let first = system.start(image).unwrap();
    mmap(&mut system, first, ARENA, 3, PROT_READ, MAP_PRIVATE | MAP_IMAGE);
    let thread = choose(&mut system, first);
    let root = system.root(thread);
    system.pause(thread);
    for (page, index) in [(ARENA + PAGE, second), (ARENA + 2 * PAGE, 3)] {
        let frame = system.open_page(root, index).unwrap();
        system.map(root, page, frame | USER_PAGE | READ_ONLY).unwrap();
    }
    read_first(&mut system, thread)
}

fn read_first(system: &mut System, thread: u64) -> [bool; 2] {
    let root = system.root(thread);
    system.load(thread, ARENA).unwrap();
    [1, 2].map(|page| {
        let slot = system.slot_at(root, ARENA + page * PAGE, 3).unwrap();
        system.peek(linear(slot)).unwrap() & ACCESSED != 0
    })
}

fn itself(_: &mut System, thread: u64) -> u64 {
    thread
}

#[test]
fn a_fault_opens_the_pages_around_it_that_are_right() {
    assert_eq!(opened_around(&VICTIM, 2, itself), [true, true]);
    assert_eq!(opened_around(&VICTIM, 4, itself), [false, true]);
}

#[test]
fn a_blurred_or_forked_process_opens_only_what_it_touches() {
    assert_eq!(opened_around(&BLURRED, 2, itself), [false, false]);
    assert_eq!(opened_around(&VICTIM, 2, fork), [false, false]);
}

#[test]
fn no_page_around_opens_while_a_call_may_take_it_away() {
    let beside_munmap = |system: &mut System, thread| {
        let sibling = spawn(system, thread);
        system.begin(thread, MUNMAP, &[ARENA + PAGE, PAGE]);
        sibling
    };
    assert_eq!(opened_around(&VICTIM, 2, beside_munmap), [false, false]);
}

/// Maps three pages of a file, and the last two to frames: the second to the one that `second` gives.
fn opened_in_file(flags: u64, second: fn(&mut System, u64) -> u64) -> [bool; 2] {
    let (mut system, thread, root) = victim();
    mmap(&mut system, thread, ARENA, 3, DATA, flags);
    let frames = [second(&mut system, thread), system.allocate().unwrap()];
    for (page, frame) in [ARENA + PAGE, ARENA + 2 * PAGE].into_iter().zip(frames) {
        system.map(root, page, frame | USER_PAGE | READ_ONLY).unwrap();
    }
    read_first(&mut system, thread)
}

#[test]
fn a_page_of_a_file_opens_unless_it_is_clear_or_takes_the_place_of_a_written_one() {
    for flags in [MAP_SHARED, MAP_PRIVATE] {
        assert_eq!(opened_in_file(flags, |system, _| system.allocate().unwrap()), [true, true]);
        let clear = |system: &mut System, thread| {
            let root = system.root(thread);
            system.frame_at(root, SCRATCH).unwrap()
        };
        assert_eq!(opened_in_file(flags, clear), [false, true]);
    }
    let after_write = |system: &mut System, thread| {
        system.store(thread, ARENA + PAGE, &[secret(1)]).unwrap();
        system.allocate().unwrap()
    };
    assert_eq!(opened_in_file(MAP_PRIVATE, after_write), [false, true]);
}
