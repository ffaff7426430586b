// SPDX-License-Identifier: BSD-3-Clause
//! The Guardian on real hardware: the library that BL31 links.
//!
//! On a host only the heap is built, for its tests.

#![cfg_attr(not(test), no_std)]

#[cfg(target_os = "none")]
mod entry;
#[cfg(target_os = "none")]
mod hardware;
#[cfg(any(target_os = "none", test))]
mod heap;
#[cfg(target_os = "none")]
mod panic;
#[cfg(all(target_os = "none", feature = "qemu"))]
#[path = "platform/qemu.rs"]
mod platform;
