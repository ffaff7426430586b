// SPDX-License-Identifier: BSD-3-Clause
//! Holds the Guardian to the arenas that it was given.
//!
//! Its allocations really come from the host, but each is charged to a donated block. One beyond an
//! arena's size fails as it would in the firmware. If the policy was not ready for that, the test's
//! process aborts.

use crate::PAGE;
use blindfold_core::{ArenaId, ROOM};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// What an arena loses of its first block, which leaves no more than is promised.
const ARENA_OVERHEAD: usize = 2 << 10;
/// Every allocation is charged as a multiple of this.
const GRAIN: usize = 16;

struct Block {
    first: u64,
    frames: u64,
    used: AtomicUsize,
}

impl Block {
    fn free(&self) -> isize {
        (self.frames * PAGE) as isize - self.used.load(Relaxed) as isize
    }
}

/// Its blocks. They count as one piece, so a large allocation needs no large block.
type Arena = Rc<RefCell<Vec<Arc<Block>>>>;

/// Where one core's allocations come from.
#[derive(Clone, Default)]
pub struct Source {
    arena: Option<Arena>,
    /// The most that the present entry may still allocate, whatever its arena has.
    pub allowance: Option<usize>,
    /// Whether the allowance has been the cause of a refusal.
    pub was_squeezed: bool,
}

impl Source {
    fn has(&mut self, bytes: usize) -> bool {
        let Some(arena) = &self.arena else { return false };
        let free: isize = arena.borrow().iter().map(|block| block.free()).sum();
        let fits = free >= (ARENA_OVERHEAD + bytes) as isize;
        let is_allowed = self.allowance.is_none_or(|most| most >= bytes);
        self.was_squeezed |= fits && !is_allowed;
        fits && is_allowed
    }

    fn charge(&mut self, bytes: usize) -> Option<Arc<Block>> {
        self.has(bytes).then_some(())?;
        self.allowance = self.allowance.map(|most| most - bytes);
        let block = self.arena.as_ref()?.borrow().iter().max_by_key(|it| it.free())?.clone();
        block.used.fetch_add(bytes, Relaxed);
        Some(block)
    }

    pub fn has_room(&mut self) -> bool {
        self.has(ROOM)
    }
}

/// Every arena of one machine.
#[derive(Default)]
pub struct Arenas {
    live: BTreeMap<ArenaId, Arena>,
    retired: Vec<Arc<Block>>,
    made: u64,
}

impl Arenas {
    pub fn add_block(&mut self, arena: Option<ArenaId>, first: u64, frames: u64) -> ArenaId {
        let id = arena.unwrap_or_else(|| {
            let id = ArenaId::MIN.saturating_add(self.made);
            self.made += 1;
            self.live.insert(id, Arena::default());
            id
        });
        self.get(id).borrow_mut().push(Arc::new(Block { first, frames, used: 0.into() }));
        id
    }

    fn get(&self, id: ArenaId) -> &Arena {
        self.live.get(&id).expect("I8: an arena is used after it was retired")
    }

    pub fn select(&self, source: &mut Source, id: Option<ArenaId>) {
        source.arena = id.map(|id| self.get(id).clone());
    }

    pub fn retire(&mut self, id: ArenaId) {
        let blocks = self.get(id).take();
        self.retired.extend(blocks);
        self.live.remove(&id);
    }

    pub fn take_empty_block(&mut self) -> Option<(u64, u64)> {
        let position = self.retired.iter().position(|block| block.used.load(Relaxed) == 0)?;
        let block = self.retired.swap_remove(position);
        Some((block.first, block.frames))
    }

    /// The bytes that are allocated, in all of them.
    pub fn used(&self) -> usize {
        let sum = |all: &[Arc<Block>]| all.iter().map(|it| it.used.load(Relaxed)).sum::<usize>();
        self.live.values().map(|arena| sum(&arena.borrow())).chain([sum(&self.retired)]).sum()
    }
}

thread_local! {
    /// Present while the Guardian's own code runs on this thread.
    static METER: ManuallyDrop<Cell<Option<Source>>> = const { ManuallyDrop::new(Cell::new(None)) };
}

/// Charges this thread's allocations to a source from now on, or to none. Returns the last.
pub fn meter(source: Option<Source>) -> Option<Source> {
    METER.with(|meter| meter.replace(source))
}

/// Lies just before each allocation.
type Tag = Option<Arc<Block>>;

/// The layout with a tag in front, and where the allocation starts in that.
fn tagged(layout: Layout) -> Option<(Layout, usize)> {
    Layout::new::<Tag>().extend(layout).ok()
}

struct Metered;

#[global_allocator]
static ALLOCATOR: Metered = Metered;

// SAFETY: every allocation is the end of one of the system's, as `tagged` lays that out.
unsafe impl GlobalAlloc for Metered {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some((whole, offset)) = tagged(layout) else { return std::ptr::null_mut() };
        let mut source = meter(None);
        let charged = (source.as_mut().filter(|_| !std::thread::panicking()))
            .map(|source| source.charge(layout.size().next_multiple_of(GRAIN)));
        meter(source);
        if matches!(charged, Some(None)) {
            return std::ptr::null_mut();
        }
        // SAFETY: `whole` is not empty, starts with room for a tag, and reaches past `offset`.
        unsafe {
            let start = System.alloc(whole);
            if start.is_null() {
                return start;
            }
            start.cast::<Tag>().write(charged.flatten());
            start.add(offset)
        }
    }

    unsafe fn dealloc(&self, allocation: *mut u8, layout: Layout) {
        let Some((whole, offset)) = tagged(layout) else { return };
        // SAFETY: `alloc` made this with the same layout, and wrote the tag, which is read once.
        let tag = unsafe {
            let start = allocation.sub(offset);
            let tag = start.cast::<Tag>().read();
            System.dealloc(start, whole);
            tag
        };
        if let Some(block) = tag {
            block.used.fetch_sub(layout.size().next_multiple_of(GRAIN), Relaxed);
        }
    }
}
