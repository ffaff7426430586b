// SPDX-License-Identifier: BSD-3-Clause
//! Constants of Linux's arm64 interface, in the width of a register.

use linux_raw_sys::{errno, general};

/// Takes values from Linux's headers, with a sign. Each is the same on arm64 and on the hosts that run tests.
macro_rules! import {
    ($header:ident $sign:tt $($name:ident)*) => {
        $(pub const $name: u64 = (0 $sign $header::$name as i64) as u64;)*
    };
}

import!(errno - EPERM EINTR ENOMEM EACCES EFAULT EINVAL ENOTTY ENOSYS EOVERFLOW);
import!(errno - EIO ENODEV ENOSPC ERANGE ESTALE EKEYREVOKED); // extension
import!(general + O_TRUNC); // extension
import!(general + PATH_MAX UIO_MAXIOV EPOLL_CTL_DEL PROT_GROWSDOWN);
import!(general + SIGILL SIGTRAP SIGBUS SIGFPE SIGKILL SIGSEGV SIGSTOP);
import!(general + SA_RESTORER SA_ONSTACK SA_NODEFER SA_RESETHAND);
import!(general + CLONE_VM CLONE_SIGHAND CLONE_PIDFD CLONE_VFORK CLONE_SETTLS);
import!(general + CLONE_PARENT_SETTID CLONE_CHILD_CLEARTID CLONE_CHILD_SETTID);
import!(general + MAP_TYPE MAP_PRIVATE MAP_FIXED MAP_FIXED_NOREPLACE MAP_ANONYMOUS);
import!(general + MAP_GROWSDOWN MAP_DENYWRITE MAP_HUGETLB MAP_HUGE_SHIFT MAP_SHARED);
import!(general + MAP_SHARED_VALIDATE MREMAP_MAYMOVE MREMAP_FIXED MREMAP_DONTUNMAP);
import!(general + MADV_DONTNEED MADV_DONTNEED_LOCKED MADV_FREE MADV_DONTFORK MADV_DOFORK);
import!(general + MADV_MERGEABLE MADV_UNMERGEABLE MADV_WIPEONFORK MADV_KEEPONFORK MADV_COLLAPSE);

pub use general::{CLONE_CLEAR_SIGHAND, FUTEX_OWNER_DIED, FUTEX_TID_MASK, FUTEX_WAITERS};
pub use general::{SI_KERNEL, SI_MESGQ, SI_TIMER, SIG_BLOCK, SIG_SETMASK, SIG_UNBLOCK};
pub use general::{SIGEV_THREAD, SS_AUTODISARM, SS_DISABLE, SS_ONSTACK};

/// Results from here up are errors.
pub const FIRST_ERROR: u64 = 4095u64.wrapping_neg();
pub const RESTART_SYSCALL: u64 = 128;
pub const RT_SIGRETURN: u64 = 139;
pub const EXIT: u64 = 93; // extension
pub const SIGNALS: u64 = 64;
pub const SIG_DFL: u64 = 0;
pub const SIG_IGN: u64 = 1;
pub const SA_KNOWN: u64 = 0xdc00_0807;
pub const MINSIGSTKSZ: u64 = 5120;
pub const SHM_RDONLY: u64 = 0o10000;
pub const SHM_REMAP: u64 = 0o40000;
pub const SHM_EXEC: u64 = 0o100000;
pub const MSG_TRUNC: u64 = 0x20;
