// SPDX-License-Identifier: BSD-3-Clause
//! The allocator, over arenas of blocks that the kernel donates and gets back.

mod block;

use core::alloc::Layout;
use core::cell::Cell;
use core::ptr::NonNull;

use blindfold_core::ROOM;
use spin::mutex::SpinMutex;

use block::{Block, Slot};

/// A hole that holds any [`ROOM`] bytes of allocations: see [`Slot::of`].
const RESERVE: Layout = Layout::new::<[u8; 2 * ROOM]>();

/// A ring of blocks. It lies in the first of them, and one core at a time uses it.
pub struct Arena {
    /// The block that a search tries first: the newest, or the last in which one succeeded.
    current: Cell<Block>,
    /// An allocation of [`RESERVE`], which is freed when nothing else has room.
    reserve: Cell<Option<NonNull<u8>>>,
}

/// The blocks of retired arenas that hold nothing, in a list.
pub struct EmptyBlocks(SpinMutex<Option<Block>>);

/// The slot of an allocation that has succeeded, or of a small one.
fn slot_of(layout: Layout) -> Slot {
    Slot::of(layout).expect("the size is possible")
}

impl Arena {
    /// Makes an arena of one block. It lasts until [`EmptyBlocks::retire`].
    ///
    /// # Safety
    /// The memory is at least a page, aligned to 16, and nothing else uses it until
    /// [`EmptyBlocks::take`] gives it back.
    pub unsafe fn create(memory: NonNull<[u8]>) -> NonNull<Self> {
        // SAFETY: the caller promises that.
        let block = unsafe { Block::new(memory) };
        let arena = block.allocate(slot_of(Layout::new::<Self>())).expect("a page holds it").cast();
        // SAFETY: it was just allocated, for this type.
        unsafe { arena.write(Self { current: Cell::new(block), reserve: Cell::new(None) }) };
        arena
    }

    /// Adds a block.
    ///
    /// # Safety
    /// As for [`Self::create`].
    pub unsafe fn grow(&self, memory: NonNull<[u8]>) {
        // SAFETY: the caller promises that.
        let block = unsafe { Block::new(memory) };
        let previous = self.current.replace(block);
        block.set_next(previous.next());
        previous.set_next(Some(block));
    }

    /// Whether the next [`ROOM`] bytes of allocations are certain to succeed.
    #[inline]
    pub fn has_room(&self) -> bool {
        self.reserve.get().is_some() || self.renew_reserve()
    }

    #[cold]
    fn renew_reserve(&self) -> bool {
        self.reserve.set(self.search(slot_of(RESERVE)));
        self.reserve.get().is_some()
    }

    /// Fails only if no block has a hole for it. One that is larger than [`ROOM`] leaves the reserve.
    pub fn allocate(&self, layout: Layout) -> Option<NonNull<u8>> {
        let slot = Slot::of(layout)?;
        self.search(slot).or_else(|| {
            if layout.size() > ROOM {
                return None;
            }
            self.release_reserve();
            self.search(slot)
        })
    }

    /// Goes once round the ring. Passing a full block costs a few instructions.
    fn search(&self, slot: Slot) -> Option<NonNull<u8>> {
        let first = self.current.get();
        let mut block = first;
        loop {
            if block.may_hold(slot)
                && let Some(start) = block.allocate(slot)
            {
                self.current.set(block);
                return Some(start);
            }
            block = block.next().filter(|&next| next != first)?;
        }
    }

    fn release_reserve(&self) {
        if let Some(start) = self.reserve.take() {
            let slot = slot_of(RESERVE);
            // SAFETY: `renew_reserve` allocated it. The arena is in use, so its block is not retired.
            _ = unsafe { Block::holding(start, slot).free(start, slot) };
        }
    }
}

impl EmptyBlocks {
    pub const fn new() -> Self {
        Self(SpinMutex::new(None))
    }

    /// Frees an allocation of any arena, on any core.
    ///
    /// # Safety
    /// [`Arena::allocate`] gave `start` for this layout, and nothing uses it again.
    pub unsafe fn free(&self, start: NonNull<u8>, layout: Layout) {
        let slot = slot_of(layout);
        // SAFETY: the caller promises that, and the block is used again only if it is empty.
        unsafe {
            let block = Block::holding(start, slot);
            if block.free(start, slot) {
                self.add(block);
            }
        }
    }

    /// Ends an arena. Each block comes here once all that it holds has been freed.
    ///
    /// # Safety
    /// [`Arena::create`] gave the arena, and nothing uses it again.
    pub unsafe fn retire(&self, place: NonNull<Arena>) {
        // SAFETY: the arena is ours, and moves out of its place before that is freed.
        let arena = unsafe { place.read() };
        // SAFETY: `create` allocated it so.
        unsafe { self.free(place.cast(), Layout::new::<Arena>()) };
        arena.release_reserve();

        // The ring becomes a list, which ends with the current block.
        let last = arena.current.get();
        let mut rest = last.next();
        last.set_next(None);
        while let Some(block) = rest {
            rest = block.next();
            // SAFETY: the arena is gone, and the block is used again here only if it is empty.
            if unsafe { block.retire() } {
                self.add(block);
            }
        }
    }

    fn add(&self, block: Block) {
        let mut first = self.0.lock();
        block.set_next(first.replace(block));
    }

    /// Gives up a block's memory, as it was given.
    pub fn take(&self) -> Option<NonNull<[u8]>> {
        let mut first = self.0.lock();
        let block = (*first)?;
        *first = block.next();
        Some(block.memory())
    }
}
