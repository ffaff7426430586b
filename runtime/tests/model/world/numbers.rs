// SPDX-License-Identifier: BSD-3-Clause
//! Linux's numbers. The model has its own, so that it shares no slip with the runtime.

pub type Errno = u16;
pub type Result<T = u64> = std::result::Result<T, Errno>;
pub type Arguments = [u64; 6];

pub const ENOENT: Errno = 2;
pub const ESRCH: Errno = 3;
pub const EINTR: Errno = 4;
pub const EIO: Errno = 5;
pub const EBADF: Errno = 9;
pub const ECHILD: Errno = 10;
pub const EAGAIN: Errno = 11;
pub const ENOMEM: Errno = 12;
pub const EFAULT: Errno = 14;
pub const EEXIST: Errno = 17;
pub const EINVAL: Errno = 22;
pub const ENOSPC: Errno = 28;
pub const EROFS: Errno = 30;
pub const EPIPE: Errno = 32;
pub const ENOSYS: Errno = 38;
pub const EADDRINUSE: Errno = 98;
pub const ECONNRESET: Errno = 104;
pub const ETIMEDOUT: Errno = 110;
pub const ECONNREFUSED: Errno = 111;
pub const ERESTARTSYS: Errno = 512;

pub const PAGE: u64 = 4096;
pub const AT_FDCWD: u64 = -100i64 as u64;
pub const O_RDWR: u64 = 2;
pub const O_CREAT: u64 = 0o100;
pub const O_EXCL: u64 = 0o200;
pub const O_TRUNC: u64 = 0o1000;
pub const O_NONBLOCK: u64 = 0o4000;
pub const O_CLOEXEC: u64 = 0o2000000;
pub const F_DUPFD: u64 = 0;
pub const F_DUPFD_CLOEXEC: u64 = 1030;
pub const FIONREAD: u64 = 0x541b;

pub const AF_UNIX: u64 = 1;
pub const SOCK_STREAM: u64 = 1;
pub const SOCK_SEQPACKET: u64 = 5;
pub const SHUT_WR: u64 = 1;
pub const MSG_PEEK: u64 = 2;
/// `SOL_SOCKET`, and `SCM_RIGHTS` above it.
pub const RIGHTS: u64 = 1 << 32 | 1;

pub const SIGKILL: u64 = 9;
pub const SIGPIPE: u64 = 13;
pub const SIGCHLD: u64 = 17;
pub const CLONE_FILES: u64 = 0x400;
pub const CLONE_THREAD: u64 = 0x1_0000;
pub const WNOHANG: u64 = 1;
pub const WSTOPPED: u64 = 2;
pub const WEXITED: u64 = 4;

pub fn encode(result: Result) -> u64 {
    result.unwrap_or_else(|error| u64::from(error).wrapping_neg())
}

pub fn decode(word: u64) -> Result {
    if (1..4096).contains(&word.wrapping_neg()) {
        Err(word.wrapping_neg() as u16)
    } else {
        Ok(word)
    }
}
