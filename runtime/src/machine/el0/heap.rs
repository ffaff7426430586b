// SPDX-License-Identifier: BSD-3-Clause
//! The shared heap, from which the runtime makes every allocation.

use core::alloc::{GlobalAlloc, Layout};
use core::ops::Range;
use core::ptr::{self, NonNull};

use blindfold_abi::Page;
use talc::DefaultBinning;
use talc::base::Talc;
use talc::source::Manual;

use super::shared::allocators;

pub struct Heap(Talc<Manual, DefaultBinning>);

impl Heap {
    /// # Safety
    /// The memory is mapped, and nothing else will use it.
    pub unsafe fn new(memory: Range<u64>) -> Self {
        let (mut talc, start) =
            (Talc::new(Manual), ptr::with_exposed_provenance_mut(memory.start as usize));
        // SAFETY: the caller's promise is the same.
        unsafe { talc.claim(start, (memory.end - memory.start) as usize) };
        Self(talc)
    }
}

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

/// Whole pages are kept apart, so that their memory can go back to the kernel.
fn is_page(layout: Layout) -> bool {
    layout == Layout::new::<Page>()
}

// SAFETY: each block comes from one of two allocators of disjoint memory, and its layout leads back
// to the same one. The runtime allocates only with the lock, and neither allocator allocates.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: see above. The caller promises a size that is not zero.
        let block = unsafe {
            let (heap, pages) = allocators();
            if is_page(layout) { pages.take() } else { heap.0.allocate(layout) }
        };
        block.map_or(ptr::null_mut(), NonNull::as_ptr)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: see above. The caller promises that the block was allocated with this layout.
        unsafe {
            let (heap, pages) = allocators();
            if is_page(layout) { pages.give_back(block) } else { heap.0.deallocate(block, layout) }
        }
    }
}
