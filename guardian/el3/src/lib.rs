// SPDX-License-Identifier: BSD-3-Clause
//! The Guardian on real hardware: the library that BL31 links. On a host it is empty.

#![cfg(target_os = "none")]
#![no_std]

extern crate alloc;

mod allocator;
mod cpu;
mod entry;
mod flash;
mod hardware;
mod heap;
#[cfg(feature = "removable-guards")]
mod overflow;
mod panic;
#[cfg_attr(feature = "qemu", path = "platform/qemu.rs")]
#[cfg_attr(feature = "rpi4", path = "platform/rpi4.rs")]
mod platform;
mod ram;
mod signers;
