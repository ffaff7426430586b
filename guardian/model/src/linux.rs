// SPDX-License-Identifier: BSD-3-Clause
//! The part of Linux's arm64 interface that the model uses, under Linux's names.

#![allow(missing_docs)]

/// Declares the numbers of system calls, as `x8` holds them.
#[macro_export]
macro_rules! system_calls {
    ($($name:ident = $call:ident),* $(,)?) => {
        $(pub const $name: u64 = blindfold_abi::syscall::Syscall::$call.number();)*
    };
}

system_calls! {
    EPOLL_CTL = epoll_ctl, EPOLL_PWAIT = epoll_pwait, TRUNCATE = truncate,
    FTRUNCATE = ftruncate, OPENAT = openat, READ = read, WRITE = write, READV = readv,
    WRITEV = writev, EXIT = exit, SET_TID_ADDRESS = set_tid_address, FUTEX = futex,
    RESTART_SYSCALL = restart_syscall, RT_SIGACTION = rt_sigaction,
    RT_SIGPROCMASK = rt_sigprocmask, RT_SIGRETURN = rt_sigreturn, GETPID = getpid,
    SHMAT = shmat, SHMDT = shmdt, BRK = brk, MUNMAP = munmap, MREMAP = mremap, CLONE = clone,
    MMAP = mmap, MPROTECT = mprotect, MADVISE = madvise, GETRANDOM = getrandom, RSEQ = rseq,
    PRCTL = prctl,
}

pub const EINTR: u64 = 4u64.wrapping_neg();
pub const EBADF: u64 = 9u64.wrapping_neg();
pub const ENOMEM: u64 = 12u64.wrapping_neg();
pub const EACCES: u64 = 13u64.wrapping_neg();
pub const EFAULT: u64 = 14u64.wrapping_neg();
pub const EINVAL: u64 = 22u64.wrapping_neg();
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
pub const MADV_REMOVE: u64 = 9;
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
