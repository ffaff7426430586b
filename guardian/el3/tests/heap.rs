// SPDX-License-Identifier: BSD-3-Clause
//! The firmware's allocator, built for the host.

#[path = "../src/heap/mod.rs"]
mod heap;

use std::alloc::{Layout, alloc};
use std::collections::BTreeSet;
use std::ptr::NonNull;
use std::sync::mpsc;
use std::{iter, slice, thread};

use blindfold_core::ROOM;
use fastrand::Rng;
use heap::{Arena, EmptyBlocks};

const PAGE: usize = 4096;
/// What Linux usually donates, in frames.
const USUAL: usize = 8;

/// An arena, and what was given to it.
struct Heap {
    arena: NonNull<Arena>,
    blocks: BTreeSet<(usize, usize)>,
}

/// An allocation that is filled with one byte, so that any other use of its memory shows.
struct Filled {
    start: NonNull<u8>,
    layout: Layout,
    byte: u8,
}

// SAFETY: it owns its memory.
unsafe impl Send for Filled {}

fn span(memory: NonNull<[u8]>) -> (usize, usize) {
    (memory.addr().get(), memory.len())
}

fn new_memory(frames: usize) -> NonNull<[u8]> {
    // SAFETY: the size is not zero.
    let start = unsafe { alloc(Layout::from_size_align(frames * PAGE, PAGE).unwrap()) };
    NonNull::slice_from_raw_parts(NonNull::new(start).unwrap(), frames * PAGE)
}

fn bytes(size: usize) -> Layout {
    Layout::array::<u8>(size).unwrap()
}

/// Mostly small, and aligned as a type of that size could be.
fn any_layout(rng: &mut Rng) -> Layout {
    let limit = rng.choice([17, 42, 42, 300, 300, 2000, ROOM]).unwrap();
    let align = rng.choice([1, 1, 8, 8, 16, 32, 128]).unwrap();
    Layout::from_size_align(rng.usize(16..=limit), align).unwrap().pad_to_align()
}

impl Heap {
    fn new(frames: usize) -> Self {
        let memory = new_memory(frames);
        // SAFETY: the memory is new, and is never freed.
        Self { arena: unsafe { Arena::create(memory) }, blocks: [span(memory)].into() }
    }

    fn arena(&self) -> &Arena {
        // SAFETY: only `retire` ends it, and that takes `self`.
        unsafe { self.arena.as_ref() }
    }

    fn grow(&mut self, frames: usize) {
        let memory = new_memory(frames);
        self.blocks.insert(span(memory));
        // SAFETY: as in `new`.
        unsafe { self.arena().grow(memory) }
    }

    fn make_room(&mut self) {
        if !self.arena().has_room() {
            self.grow(USUAL);
            assert!(self.arena().has_room(), "one usual block makes room");
        }
    }

    fn allocate(&self, layout: Layout) -> Option<Filled> {
        let start = self.arena().allocate(layout)?;
        let address = start.addr().get();
        let (first, length) = self.blocks.range(..(address, 0)).next_back().unwrap();
        assert!(address + layout.size() <= first + length && address % layout.align() == 0);
        let byte = (address / 16 % 255 + 1) as u8;
        // SAFETY: it was just allocated.
        unsafe { start.write_bytes(byte, layout.size()) };
        Some(Filled { start, layout, byte })
    }

    fn retire(self, empty: &EmptyBlocks) -> BTreeSet<(usize, usize)> {
        // SAFETY: nothing else has the arena.
        unsafe { empty.retire(self.arena) };
        self.blocks
    }
}

impl Filled {
    fn free(self, empty: &EmptyBlocks) {
        // SAFETY: it owns these bytes, and `allocate` wrote them.
        let held = unsafe { slice::from_raw_parts(self.start.as_ptr(), self.layout.size()) };
        assert!(held == vec![self.byte; held.len()], "an allocation was overwritten");
        // SAFETY: an arena gave it for this layout.
        unsafe { empty.free(self.start, self.layout) }
    }
}

/// Takes every empty block, and wipes it as the Guardian does.
fn take_all(empty: &EmptyBlocks) -> Vec<(usize, usize)> {
    // SAFETY: a block that was taken is the caller's.
    let wipe = |memory: &NonNull<[u8]>| unsafe { memory.cast::<u8>().write_bytes(0, memory.len()) };
    iter::from_fn(|| empty.take()).inspect(wipe).map(span).collect()
}

#[test]
fn a_single_frame_holds_two_kibibytes_but_promises_nothing() {
    for size in 32..=2048 {
        let heap = Heap::new(1);
        assert!(!heap.arena().has_room());
        assert!((0..2048 / size).all(|_| heap.allocate(bytes(size)).is_some()), "{size}");
    }
}

#[test]
fn the_promise_holds_when_all_else_is_full() {
    let sizes = (16..=64).chain([1000, ROOM / 2 + 1, ROOM]).map(bytes);
    let aligned = [32, 64, 4096].map(|size| Layout::from_size_align(size, size).unwrap());
    for layout in sizes.chain(aligned) {
        let heap = Heap::new(USUAL);
        assert!(heap.arena().has_room());
        // This stops just after the reserve has been touched, which the promise covers too.
        while heap.arena().has_room() {
            heap.allocate(layout).unwrap();
        }
        let rest = ROOM / layout.size() - 1;
        assert!((0..rest).all(|_| heap.allocate(layout).is_some()), "{layout:?}");
    }
}

#[test]
fn the_promise_holds_in_a_fragmented_arena() {
    for seed in 0..40 {
        let (mut rng, empty) = (Rng::with_seed(seed), EmptyBlocks::new());
        let (mut heap, mut live) = (Heap::new(rng.usize(1..=USUAL)), Vec::<Filled>::new());
        for _ in 0..100 {
            heap.make_room();
            let mut room = ROOM;
            loop {
                let layout = any_layout(&mut rng);
                let Some(rest) = room.checked_sub(layout.size()) else { break };
                room = rest;
                live.push(heap.allocate(layout).unwrap_or_else(|| panic!("seed {seed}")));
            }
            for _ in 0..rng.usize(..=live.len() / 4) {
                live.swap_remove(rng.usize(..live.len())).free(&empty);
            }
        }
        live.into_iter().for_each(|it| it.free(&empty));
    }
}

#[test]
fn a_large_allocation_needs_a_large_block_and_leaves_the_promise() {
    let mut heap = Heap::new(2 * ROOM / PAGE + 1);
    assert!(heap.arena().has_room());
    assert!(heap.allocate(bytes(ROOM + 1)).is_none());
    assert!(heap.allocate(bytes(isize::MAX as usize)).is_none());
    heap.grow(64);
    assert!(heap.allocate(bytes(64 * PAGE - 256)).is_some());
    assert!(heap.allocate(bytes(ROOM)).is_some());
}

#[test]
fn an_arena_grows_only_when_its_blocks_are_full() {
    let (mut heap, empty) = (Heap::new(USUAL), EmptyBlocks::new());
    let fill = |heap: &mut Heap, count| -> Vec<Filled> {
        let mut one = || {
            heap.make_room();
            heap.allocate(bytes(248)).unwrap()
        };
        (0..count).map(|_| one()).collect()
    };
    // Each takes 256 bytes, so a block holds 127, and the reserve needs one more.
    let mut live = fill(&mut heap, 127 * 300);
    assert_eq!(heap.blocks.len(), 301);
    for seed in 0..5 {
        Rng::with_seed(seed).shuffle(&mut live);
        live.drain(..5000).for_each(|it| it.free(&empty));
        live.extend(fill(&mut heap, 5000));
        assert_eq!(heap.blocks.len(), 301);
    }
}

#[test]
fn a_block_comes_back_with_its_last_allocation_once_its_arena_is_retired() {
    let (mut heap, empty) = (Heap::new(USUAL), EmptyBlocks::new());
    assert!(heap.arena().has_room());
    heap.grow(1);
    heap.allocate(bytes(100)).unwrap().free(&empty);
    assert_eq!(take_all(&empty), []);

    let [first, last] = [100, 200].map(|size| heap.allocate(bytes(size)).unwrap());
    let (small, usual): (Vec<_>, _) = heap.retire(&empty).iter().partition(|it| it.1 == PAGE);
    assert_eq!(take_all(&empty), usual);
    first.free(&empty);
    assert_eq!(take_all(&empty), []);
    last.free(&empty);
    assert_eq!(take_all(&empty), small);
}

/// Fills arenas and retires them, while another thread frees what they hold. Returns their blocks.
fn own_arenas(
    seed: u64,
    empty: &EmptyBlocks,
    freer: mpsc::SyncSender<Filled>,
) -> Vec<(usize, usize)> {
    let mut rng = Rng::with_seed(seed);
    let one_arena = |_| {
        let mut heap = Heap::new(rng.usize(1..=USUAL));
        for _ in 0..rng.usize(..200) {
            heap.make_room();
            freer.send(heap.allocate(any_layout(&mut rng)).unwrap()).unwrap();
        }
        heap.retire(empty)
    };
    (0..200).flat_map(one_arena).collect()
}

#[test]
fn each_block_comes_back_once_and_never_in_use_while_threads_race() {
    let empty = &EmptyBlocks::new();
    let (mut given, mut taken) = (Vec::new(), Vec::new());
    thread::scope(|scope| {
        let pairs = [1, 2].map(|seed| {
            let (sender, receiver) = mpsc::sync_channel::<Filled>(64);
            let free_and_take = |it: Filled| {
                it.free(empty);
                take_all(empty)
            };
            let owner = scope.spawn(move || own_arenas(seed, empty, sender));
            (
                owner,
                scope.spawn(move || receiver.iter().flat_map(free_and_take).collect::<Vec<_>>()),
            )
        });
        for (owner, freer) in pairs {
            given.extend(owner.join().unwrap());
            taken.extend(freer.join().unwrap());
        }
    });
    taken.extend(take_all(empty));
    given.sort_unstable();
    taken.sort_unstable();
    assert!(given == taken, "{} blocks given, and {} taken", given.len(), taken.len());
}
