// SPDX-License-Identifier: BSD-3-Clause
//! What a sensitive process asks of the kernel and of the Guardian, beyond Linux's own calls.
//!
//! A process starts at its manifest's `entry`, with all registers zero but these:
//!
//! | Register | Value |
//! | --- | --- |
//! | `x0` | The address of image page 0. The start-up pages and the scratch pages follow. |
//! | `x1` | The kernel's initial stack pointer. What lies there is public and untrusted. |
//! | `x2` | The end of that stack, which is readable from `x1` up to here. |
//! | `x3` | The kernel's time page, also public and untrusted. |
//! | `x4` | 1 if the process is confined or learning, and so should use [`SVC_STARTED`]. |
//! | `sp` | `x1` rounded down to a page: the top of a private stack that grows down. |

/// `prctl(PR_BLINDFOLD_START, header offset, header length, address of image page 0, initial
/// stack pointer)` turns the caller into a sensitive process, and returns only if the system has
/// no Guardian. The header is read from the caller's executable file.
pub const PR_BLINDFOLD_START: u64 = 0x4246_4c44;

/// With `MAP_PRIVATE`, makes `mmap` map the process's own image. The descriptor is ignored, and
/// the offset is one in the adapted file.
pub const MAP_IMAGE: u64 = 0x80_0000;

/// `svc #SVC_DIVERT` sends every later system call made from the addresses `x0..x1` to the
/// handler at `x2`, in place of the kernel. The handler finds all registers as the call left them,
/// except that `x8` is `return address << RETURN_SHIFT | call number`.
pub const SVC_DIVERT: u64 = 1;

/// `svc #SVC_RETURN` ends such a handler: it unpacks `x8` and continues at the return address.
pub const SVC_RETURN: u64 = 2;

/// Where the return address starts in a diverted call's `x8`.
pub const RETURN_SHIFT: u32 = 16;

/// `svc #SVC_STARTED` says that a confined program's entry point is next. That ends, for good, the
/// exemption of the start-up calls.
pub const SVC_STARTED: u64 = 7;
