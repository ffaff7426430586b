// SPDX-License-Identifier: BSD-3-Clause
//! What system calls read and write in memory.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::Pid;

/// Declares structures that lie in memory just as they are written here.
macro_rules! structures {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, FromBytes, IntoBytes, Immutable, KnownLayout)]
        #[repr(C)]
        pub struct $name { $(pub $field: $type,)* }
    )*};
}

structures! {
    /// `struct timespec`
    Time { seconds: i64, nanoseconds: i64, }

    /// `struct stat`
    Stat {
        device: u64, inode: u64, mode: u32, links: u32, user: u32, group: u32, special: u64,
        padding: u64, size: u64, block_size: u64, blocks: u64,
        accessed: Time, modified: Time, changed: Time, unused: u64,
    }

    /// `struct statx`. Its times are like `Time` in all that they use.
    Statx {
        mask: u32, block_size: u32, attributes: u64, links: u32, user: u32, group: u32, mode: u32,
        inode: u64, size: u64, blocks: u64, known_attributes: u64,
        accessed: Time, born: Time, changed: Time, modified: Time,
        special: [u32; 2], device: [u32; 2], unused: [u64; 14],
    }

    /// `struct statfs`
    Statfs {
        kind: u64, block_size: u64, blocks: u64, free_blocks: u64, available_blocks: u64,
        files: u64, free_files: u64, id: u64, name_length: u64, fragment_size: u64, flags: u64,
        unused: [u64; 4],
    }

    /// `struct sysinfo`
    SystemInfo {
        before: [u64; 4], memory: u64, between: [u64; 3], swap: u64, after: [u64; 4], unit: u32,
        padding: u32,
    }

    /// `struct flock`
    Flock { kind: u16, whence: u16, padding: u32, start: i64, length: i64, pid: Pid, unused: u32, }

    /// `struct iovec`
    Span { start: u64, length: u64, }

    /// `struct msghdr`
    MessageHeader {
        name: u64, name_length: u32, padding: u32, spans: u64, span_count: u64,
        control: u64, control_length: u64, flags: u32, unused: u32,
    }

    /// `struct cmsghdr`
    ControlHeader { length: u64, level: i32, kind: i32, }

    /// `struct ucred`
    Peer { pid: Pid, user: u32, group: u32, }

    /// `struct pollfd`
    Poll { descriptor: i32, events: u16, returned: u16, }

    /// `struct sigaction`, as the system call takes it
    SignalAction { handler: u64, flags: u64, restorer: u64, mask: u64, }

    /// The `siginfo_t` of `waitid`
    ChildInfo {
        signal: u32, error: u32, code: u32, padding: u32, pid: Pid, user: u32, status: u32,
        unused: [u32; 25],
    }

    /// `struct ipc64_perm`
    IpcPermissions {
        key: i32, user: u32, group: u32, creator: u32, creator_group: u32, mode: u32,
        sequence: u32, padding: u32, unused: [u64; 2],
    }

    /// `struct shmid64_ds`
    SegmentStatus {
        permissions: IpcPermissions, size: u64, attached: i64, detached: i64, changed: i64,
        creator: Pid, last: Pid, attachments: u64, unused: [u64; 2],
    }

    /// `struct semid64_ds`
    SemaphoreStatus {
        permissions: IpcPermissions, operated: i64, changed: i64, count: u64, unused: [u64; 2],
    }

    /// `struct sembuf`
    SemaphoreOperation { index: u16, change: i16, flags: u16, }
}

impl Time {
    const SECOND: i64 = 1_000_000_000;

    pub const fn milliseconds(count: i64) -> Self {
        Self { seconds: count / 1000, nanoseconds: count % 1000 * 1_000_000 }
    }

    pub fn is_valid(self) -> bool {
        (0..Self::SECOND).contains(&self.nanoseconds)
    }

    pub fn in_nanoseconds(self) -> i64 {
        self.seconds.saturating_mul(Self::SECOND).saturating_add(self.nanoseconds)
    }

    pub fn of_nanoseconds(count: i64) -> Self {
        Self { seconds: count / Self::SECOND, nanoseconds: count % Self::SECOND }
    }
}
