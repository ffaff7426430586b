// SPDX-License-Identifier: BSD-3-Clause
//! The part of Linux's arm64 interface that the model uses, under Linux's names.

#![allow(missing_docs)]

pub const EPOLL_CTL: u64 = 21;
pub const EPOLL_PWAIT: u64 = 22;
pub const TRUNCATE: u64 = 45;
pub const FTRUNCATE: u64 = 46;
pub const OPENAT: u64 = 56;
pub const READ: u64 = 63;
pub const WRITE: u64 = 64;
pub const READV: u64 = 65;
pub const WRITEV: u64 = 66;
pub const EXIT: u64 = 93;
pub const SET_TID_ADDRESS: u64 = 96;
pub const FUTEX: u64 = 98;
pub const RESTART_SYSCALL: u64 = 128;
pub const RT_SIGACTION: u64 = 134;
pub const RT_SIGPROCMASK: u64 = 135;
pub const RT_SIGRETURN: u64 = 139;
pub const GETPID: u64 = 172;
pub const SHMAT: u64 = 196;
pub const SHMDT: u64 = 197;
pub const BRK: u64 = 214;
pub const MUNMAP: u64 = 215;
pub const MREMAP: u64 = 216;
pub const CLONE: u64 = 220;
pub const MMAP: u64 = 222;
pub const MPROTECT: u64 = 226;
pub const MADVISE: u64 = 233;
pub const GETRANDOM: u64 = 278;
pub const RSEQ: u64 = 293;

pub const EINTR: u64 = 4u64.wrapping_neg();
pub const ENOMEM: u64 = 12u64.wrapping_neg();
pub const EACCES: u64 = 13u64.wrapping_neg();
pub const EFAULT: u64 = 14u64.wrapping_neg();
pub const ENOSYS: u64 = 38u64.wrapping_neg();

pub const PROT_READ: u64 = 1;
pub const PROT_WRITE: u64 = 2;
pub const PROT_EXEC: u64 = 4;
pub const MAP_SHARED: u64 = 1;
pub const MAP_PRIVATE: u64 = 2;
pub const MAP_FIXED: u64 = 0x10;
pub const MAP_ANONYMOUS: u64 = 0x20;
pub const MREMAP_MAYMOVE: u64 = 1;
pub const MREMAP_FIXED: u64 = 2;
pub const MADV_DONTNEED: u64 = 4;
pub const MADV_DONTFORK: u64 = 10;
pub const MADV_WIPEONFORK: u64 = 18;

pub const CLONE_VM: u64 = 0x100;
pub const CLONE_SIGHAND: u64 = 0x800;
pub const CLONE_VFORK: u64 = 0x4000;
pub const CLONE_PARENT_SETTID: u64 = 0x10_0000;

pub const SIGUSR1: u64 = 10;
pub const SIGSEGV: u64 = 11;
pub const SIGUSR2: u64 = 12;
pub const SIG_SETMASK: u64 = 2;

/// Offsets in `struct rt_sigframe`.
pub const FRAME_SI_ADDR: u64 = 16;
pub const FRAME_CONTEXT: u64 = 128;
pub const FRAME_X0: u64 = 312;
pub const FRAME_PC: u64 = 568;

pub fn is_error(result: u64) -> bool {
    result >= 4095u64.wrapping_neg()
}
