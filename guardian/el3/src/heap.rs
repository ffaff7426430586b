// SPDX-License-Identifier: BSD-3-Clause
//! The allocator, over arenas that the kernel donates.
//!
//! Each arena is a first-fit heap of its own, which keeps lists of holes short. A block ends with
//! a pointer to its arena. One spare block is held back to keep the promise of [`Heap::has_room`].

use blindfold_core::ROOM;
use core::alloc::{GlobalAlloc, Layout};
use core::ptr::{self, NonNull};
use spin::mutex::SpinMutex;

/// Every block is a multiple of this, so first fit loses nothing to alignment.
const GRAIN: usize = 16;

/// A block takes at most twice the size of an allocation of 8 bytes or more, in whole words.
const SPARE: Layout = Layout::new::<[u128; 2 * ROOM / GRAIN]>();

/// The start of an arena. Arenas form a ring, and are never freed.
#[repr(align(16))]
struct Arena {
    holes: linked_list_allocator::Heap,
    next: NonNull<Arena>,
}

struct State {
    /// Where the next search starts: the newest arena, or the last one that had room.
    current: Option<NonNull<Arena>>,
    spare: Option<NonNull<u8>>,
    used: usize,
}

// SAFETY: the pointers lead only to memory that this state owns.
unsafe impl Send for State {}

/// A block for `layout`, and the offset in it of the pointer to its arena.
fn block_for(layout: Layout) -> Option<(Layout, usize)> {
    let (block, tail) = layout.extend(Layout::new::<NonNull<Arena>>()).ok()?;
    Some((block.align_to(GRAIN).ok()?.pad_to_align(), tail))
}

impl State {
    fn take(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        let (block, tail) = block_for(layout)?;
        let mut at = self.current?;
        loop {
            // SAFETY: arenas last for ever, and only this state reaches them.
            let arena = unsafe { at.as_mut() };
            if let Ok(start) = arena.holes.allocate_first_fit(block) {
                // SAFETY: `block_for` left an aligned word there.
                unsafe { start.add(tail).cast().write(at) };
                self.current = Some(at);
                return Some(start);
            }
            at = arena.next;
            if Some(at) == self.current {
                return None;
            }
        }
    }

    /// # Safety
    /// `take(layout)` returned `start`, which is no longer in use.
    unsafe fn give_back(&mut self, start: NonNull<u8>, layout: Layout) {
        let (block, tail) = block_for(layout).expect("it was allocated");
        // SAFETY: `take` stored the arena that this block came from.
        unsafe {
            let mut arena: NonNull<Arena> = start.add(tail).cast().read();
            arena.as_mut().holes.deallocate(start, block);
        }
    }

    fn allocate(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        // An allocation beyond the promise may fail, and must not use what was held back for it.
        if layout.size() > ROOM {
            return self.hold_spare().then(|| self.take(layout))?;
        }
        self.take(layout).or_else(|| {
            let spare = self.spare.take()?;
            // SAFETY: `hold_spare` took it, and nothing uses it.
            unsafe { self.give_back(spare, SPARE) };
            self.take(layout)
        })
    }

    #[inline(always)]
    fn hold_spare(&mut self) -> bool {
        self.spare = self.spare.or_else(|| self.take(SPARE));
        self.spare.is_some()
    }
}

/// A heap that starts empty.
pub struct Heap(SpinMutex<State>);

impl Heap {
    pub const fn new() -> Self {
        Self(SpinMutex::new(State { current: None, spare: None, used: 0 }))
    }

    /// Adds an arena.
    ///
    /// # Safety
    /// The memory is one or more whole pages, and the heap's alone from now on.
    pub unsafe fn grow(&self, start: *mut u8, size: usize) {
        let header = size_of::<Arena>();
        let new = NonNull::new(start.cast::<Arena>()).expect("RAM at address 0 is the firmware's");
        let mut state = self.0.lock();
        // SAFETY: the caller gives the new arena, and the lock gives the current one.
        unsafe {
            let holes = linked_list_allocator::Heap::new(start.add(header), size - header);
            let next = state.current.map_or(new, |mut at| ptr::replace(&mut at.as_mut().next, new));
            new.write(Arena { holes, next });
        }
        state.current = Some(new);
    }

    /// Whether the next [`ROOM`] bytes of allocations are certain to succeed.
    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.0.lock().hold_spare()
    }

    /// Bytes allocated and not yet freed.
    pub fn used(&self) -> usize {
        self.0.lock().used
    }
}

// SAFETY: a block fits its layout, and is part of no other until it is given back.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let mut state = self.0.lock();
        let Some(start) = state.allocate(layout) else { return ptr::null_mut() };
        state.used += layout.size();
        start.as_ptr()
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        let mut state = self.0.lock();
        state.used -= layout.size();
        // SAFETY: the caller returns what `alloc` gave for this layout, which was not null.
        unsafe { state.give_back(NonNull::new_unchecked(start), layout) }
    }
}

#[cfg(test)]
mod tests;
