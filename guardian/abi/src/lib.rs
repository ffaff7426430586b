// SPDX-License-Identifier: BSD-3-Clause
//! What the Guardian, the kernel, the trampolines and the adapter agree on.

#![no_std]
#![forbid(unsafe_code)]

pub mod attest; // extension
pub mod call;
pub mod image;
pub mod policy; // extension
pub mod process;
pub mod status;

/// Bytes in a page, and in a frame.
pub const PAGE_SIZE: u64 = 4096;

/// The contents of one page.
pub type Page = [u8; PAGE_SIZE as usize];
