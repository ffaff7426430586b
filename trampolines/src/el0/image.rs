// SPDX-License-Identifier: BSD-3-Clause
//! This process's catalogue.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicPtr, AtomicUsize};
use core::{ptr, slice};

use super::linux::{self, NO_MEMORY, PROT_READ, fail};
use crate::catalogue::{Catalogue, Cover};

static START: AtomicPtr<u8> = AtomicPtr::new(ptr::null_mut());
static LENGTH: AtomicUsize = AtomicUsize::new(0);

/// Maps the catalogue, which the Guardian decrypts as it does any other page of the image.
pub fn map_catalogue(cover: &Cover) {
    let (offset, length) = (cover.offset.get(), cover.length.get());
    // SAFETY: the mapping replaces nothing.
    let start = unsafe { linux::map(0, length, PROT_READ, 0, Some(offset)) };
    START.store(start.unwrap_or_else(|_| fail(NO_MEMORY)) as *mut u8, Relaxed);
    LENGTH.store(length as usize, Relaxed);
}

pub fn catalogue() -> Catalogue<'static> {
    // SAFETY: `map_catalogue` is the first thing to run, and its pages are never written.
    let bytes = unsafe { slice::from_raw_parts(START.load(Relaxed), LENGTH.load(Relaxed)) };
    Catalogue::new(bytes, 0).unwrap_or_else(|| fail(b"it has no catalogue"))
}
