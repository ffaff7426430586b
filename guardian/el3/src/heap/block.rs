// SPDX-License-Identifier: BSD-3-Clause
//! A block: contiguous memory with an allocator and a lock of its own.

use core::alloc::Layout;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::Relaxed};

use linked_list_allocator::Heap;
use spin::mutex::SpinMutex;

/// Every allocation starts at a multiple of this, and takes one, so no hole is too small to use.
const GRAIN: usize = 16;

/// What lies at the start of a block. The rest is for allocations.
#[repr(align(16))]
struct Header {
    length: usize,
    /// The next in its arena's ring, or in the list of empty blocks.
    next: AtomicPtr<Header>,
    /// No hole is this large. It changes under the lock, and lets a search pass without that.
    too_large: AtomicUsize,
    state: SpinMutex<State>,
}

struct State {
    holes: Heap,
    is_retired: bool,
}

/// A block. It may be used until it is retired, and after that only by the one caller who is told
/// that it is empty.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Block(NonNull<Header>);

// SAFETY: all that changes in a header is atomic, or under its lock.
unsafe impl Send for Block {}

/// An allocation as its block sees it: followed by the block's address, and in whole grains.
#[derive(Clone, Copy)]
pub struct Slot(Layout);

impl Slot {
    /// It takes at most twice the size of `layout`, or of a grain, even with a gap to align it.
    pub fn of(layout: Layout) -> Option<Self> {
        let size = (layout.size() + size_of::<Block>()).next_multiple_of(GRAIN);
        Layout::from_size_align(size, layout.align().max(GRAIN)).ok().map(Self)
    }

    /// The size of a hole in which it is certain to fit.
    fn size_with_gap(self) -> usize {
        self.0.size() + self.0.align() - GRAIN
    }

    fn owner(self, start: NonNull<u8>) -> *mut Block {
        start.as_ptr().wrapping_add(self.0.size() - size_of::<Block>()).cast()
    }
}

impl Block {
    /// Makes a block that is a ring of one.
    ///
    /// # Safety
    /// The memory is at least a page, aligned to 16, and nothing else uses it until the block is empty.
    pub unsafe fn new(memory: NonNull<[u8]>) -> Self {
        let header = memory.cast::<Header>();
        // SAFETY: the memory is ours, and the header and the holes divide it between them.
        unsafe {
            let holes =
                Heap::new(header.add(1).as_ptr().cast(), memory.len() - size_of::<Header>());
            header.write(Header {
                length: memory.len(),
                next: AtomicPtr::new(header.as_ptr()),
                too_large: AtomicUsize::new(usize::MAX),
                state: SpinMutex::new(State { holes, is_retired: false }),
            });
        }
        Self(header)
    }

    fn header(&self) -> &Header {
        // SAFETY: `new` wrote it, and `retire` and `free` say when it may no longer be used.
        unsafe { self.0.as_ref() }
    }

    /// What was given to `new`.
    pub fn memory(self) -> NonNull<[u8]> {
        NonNull::slice_from_raw_parts(self.0.cast(), self.header().length)
    }

    pub fn next(self) -> Option<Self> {
        NonNull::new(self.header().next.load(Relaxed)).map(Self)
    }

    pub fn set_next(self, next: Option<Self>) {
        self.header().next.store(next.map_or_else(Default::default, |it| it.0.as_ptr()), Relaxed);
    }

    /// Whether an allocation is worth trying.
    pub fn may_hold(self, slot: Slot) -> bool {
        slot.0.size() < self.header().too_large.load(Relaxed)
    }

    pub fn allocate(self, slot: Slot) -> Option<NonNull<u8>> {
        let header = self.header();
        let mut state = header.state.lock();
        let Ok(start) = state.holes.allocate_first_fit(slot.0) else {
            header.too_large.store(slot.size_with_gap(), Relaxed);
            return None;
        };
        // SAFETY: that is the last word of the new slot, which is aligned.
        unsafe { slot.owner(start).write(self) };
        Some(start)
    }

    /// The block that holds an allocation.
    ///
    /// # Safety
    /// `allocate` gave `start` for this slot, and it has not been freed.
    pub unsafe fn holding(start: NonNull<u8>, slot: Slot) -> Self {
        // SAFETY: `allocate` wrote it, beyond the bytes that were asked for.
        unsafe { slot.owner(start).read() }
    }

    /// Frees an allocation. Returns whether that has left a retired block empty.
    ///
    /// # Safety
    /// This block is `holding` it. Unless the block's arena is still in use or the answer is yes,
    /// the caller does not use the block again.
    #[must_use]
    pub unsafe fn free(self, start: NonNull<u8>, slot: Slot) -> bool {
        let header = self.header();
        let mut state = header.state.lock();
        // SAFETY: these holes gave it, for this layout.
        unsafe { state.holes.deallocate(start, slot.0) };
        header.too_large.store(usize::MAX, Relaxed);
        state.is_retired && state.holes.used() == 0
    }

    /// Ends allocation from the block. Returns whether it is empty.
    ///
    /// # Safety
    /// Unless the answer is yes, the block is used again only to free what it holds.
    #[must_use]
    pub unsafe fn retire(self) -> bool {
        let mut state = self.header().state.lock();
        state.is_retired = true;
        state.holes.used() == 0
    }
}
