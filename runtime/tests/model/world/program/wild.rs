// SPDX-License-Identifier: BSD-3-Clause
//! Any call, with any arguments.

use blindfold_abi::syscall::Syscall::{self, *};

use super::Room;
use crate::world::image::{KEY, PROGRAM, PUBLIC, SEEDED};
use crate::world::numbers::*;
use crate::world::{below, one_in, pick, roll};

#[rustfmt::skip]
const PATHS: &[&[u8]] = &[
    KEY, PROGRAM, PUBLIC, SEEDED, b"", b"/", b".", b"..", b"/zero", b"a", b"a/", b"a/b", b"a/../b",
    b"b", b"/tmp/a/a", b"/proc/self/fd", b"/proc/self/fd/3", b"/proc/self/cwd/a", b"/proc/101/exe",
    b"/proc/self/environ", b"/public/a/..", b"\x01\0a", b"\x01\0\0a",
];

/// The arguments of the calls that have the most to go wrong, so that they often get far: a
/// descriptor, a folder, a path, a structure or a number.
#[rustfmt::skip]
const SHAPES: &[(&[Syscall], &str)] = &[
    (&[openat, mkdirat, mknodat, unlinkat, fchmodat, fchownat, faccessat2], "fpnnn"),
    (&[newfstatat, readlinkat, utimensat, execveat], "fpsnn"),
    (&[linkat, renameat, renameat2], "fpfpn"),
    (&[symlinkat], "pfp"),
    (&[chdir, truncate, memfd_create], "pn"),
    (&[read, write, pread64, pwrite64, readv, writev, preadv2, pwritev2, getdents64], "dsnnnn"),
    (&[sendmsg, recvmsg, sendmmsg, recvmmsg, accept4, vmsplice, fstat], "dsnns"),
    (&[sendto, recvfrom], "dsnnpn"),
    (&[bind, connect], "dpn"),
    (&[lseek, ftruncate, fallocate, flock, listen, shutdown, fchdir, close_range], "dnnn"),
    (&[fcntl, ioctl], "dns"),
    (&[sendfile], "ddsn"),
    (&[splice, copy_file_range], "dsdsnn"),
    (&[mmap], "nnnndn"),
    (&[socket, socketpair, shmget, shmat, semget, semctl], "nnns"),
    (&[semop, semtimedop, shmctl, wait4], "nsns"),
];

fn number() -> u64 {
    match below(8) {
        0 | 1 => 0,
        2..=4 => below(9),
        5 => pick(&[
            PAGE,
            17,
            37,
            0o102,
            0o10644,
            0o1666,
            0o20040002,
            1033,
            FIONREAD,
            i64::MAX as u64,
        ]),
        6 => 1 << below(24),
        // None passes for an address of the runtime's own.
        _ => roll(|dice| dice.extreme()) & !(1 << 60) | pick(&[0, 0, 0xff << 56]),
    }
}

fn argument(room: &Room, shape: u8, depth: u32) -> u64 {
    match if one_in(12) { pick(b"dpsn") } else { shape } {
        b'f' if !one_in(4) => AT_FDCWD,
        b'd' | b'f' => below(12),
        b'p' => room.string(pick(PATHS)),
        b's' if one_in(8) => room.bad_buffer(32),
        b's' if depth < 2 => {
            let shapes = pick(&[b"nnnnnnn", b"snsnsnn", b"nnsnsnn"]);
            room.put(&shapes.map(|shape| argument(room, shape, depth + 1)))
        }
        _ => number(),
    }
}

pub fn call(room: &Room) {
    let (calls, shapes) = if one_in(4) { (Syscall::ALL, "") } else { pick(SHAPES) };
    let shapes = shapes.bytes().chain(std::iter::repeat_with(|| pick(b"dpsn")));
    let given: Vec<u64> = shapes.take(6).map(|shape| argument(room, shape, 0)).collect();
    match pick(calls) {
        // The other steps see to these.
        exit | exit_group => {}
        call => _ = super::call(call, &given),
    }
}
