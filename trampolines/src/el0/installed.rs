// SPDX-License-Identifier: BSD-3-Clause
//! Finds the image's libraries by the paths that a program makes from its own.
//!
//! The program learns its path from the kernel, and so must this. A lie can only lead to another
//! library of the image, by a name that the program asked for.

use core::ffi::CStr;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use super::image::catalogue;
use super::linux::{self, AT_FDCWD, PATH_MAX, READLINKAT};

pub const OWN_LINK: &CStr = c"/proc/self/exe";

/// The addresses of `argv[0]`, which `dladdr` gives, and of `AT_EXECFN`'s string.
static NAMES: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];

pub fn remember(names: [u64; 2]) {
    NAMES.iter().zip(names).for_each(|(slot, name)| slot.store(name, Relaxed));
}

/// The file that `path` names, if the image's folders lie around the adapted file.
pub fn open(path: &[u8]) -> Option<u32> {
    if !catalogue().may_be_installed(path) {
        return None;
    }
    let by_name = NAMES.iter().find_map(|name| {
        // SAFETY: it is a string on the initial stack, which ends in a NUL.
        let name = unsafe { CStr::from_ptr(name.load(Relaxed) as *const _) };
        catalogue().open_installed(path, name.to_bytes())
    });
    by_name.or_else(|| open_by_link(path))
}

/// Out of line, so that only this rare step takes so much of a thread's stack.
#[inline(never)]
fn open_by_link(path: &[u8]) -> Option<u32> {
    let mut target = [0; PATH_MAX];
    let (link, buffer) = (OWN_LINK.as_ptr() as u64, target.as_mut_ptr() as u64);
    // SAFETY: the call writes only to `target`.
    let length =
        unsafe { linux::call(READLINKAT, [AT_FDCWD, link, buffer, PATH_MAX as u64, 0, 0]) };
    catalogue().open_installed(path, target.get(..length.ok()? as usize)?)
}
