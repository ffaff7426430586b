// SPDX-License-Identifier: BSD-3-Clause
//! I10: a private path gives what was signed or last written.

use std::rc::Rc;

use blindfold_abi::syscall::Syscall;

use super::descriptors::{adopt, choose, forget, some_flags, using};
use super::{Room, is_excused, judge, some_length, some_secret};
use crate::world::image::{KEY, PUBLIC, SEEDED, signed_contents};
use crate::world::numbers::*;
use crate::world::truth::{File, Open, truth};
use crate::world::{among, below, memory, note, one_in, pick};

const SCRATCH: [&[u8]; 3] = [SEEDED, b"/tmp/\xd0\xd1\xd2", b"/tmp/\xd3\xd4\xd5"];

pub fn note_image() {
    for path in [KEY, SEEDED] {
        let file = File { bytes: signed_contents().into(), ..File::default() };
        truth(|truth| truth.files.insert(path.to_vec(), Rc::new(file)));
    }
}

fn find(path: &[u8]) -> Option<Rc<File>> {
    truth(|truth| truth.files.get(path).cloned())
}

fn choose_file(to_write: bool) -> Option<(u64, Rc<File>)> {
    let (number, open) = choose(|open| open.file.as_ref().is_some_and(|it| it.1 || !to_write))?;
    open.file.clone().map(|(file, _)| (number, file))
}

fn some_offset() -> u64 {
    pick(&[0, below(100), below(3 * PAGE)])
}

pub fn open(room: &Room) {
    let path = if one_in(6) { KEY } else { pick(&SCRATCH) };
    let how = pick(&[0, O_RDWR, O_RDWR | O_CREAT, O_RDWR | O_CREAT | O_EXCL, O_RDWR | O_TRUNC]);
    let (flags, file) = (how | some_flags(), find(path));
    let expected = match file {
        None if how & O_CREAT == 0 => Some(ENOENT),
        Some(_) if how & O_EXCL != 0 => Some(EEXIST),
        _ => (path == KEY && how != 0).then_some(EROFS),
    };
    let result = sys!(openat, AT_FDCWD, room.string(path), flags, 0o600);
    let Some(number) = judge("I10: open", result, expected) else { return };
    let file = file.unwrap_or_default();
    if how & O_TRUNC != 0 {
        file.bytes.take();
    }
    truth(|truth| truth.files.insert(path.to_vec(), file.clone()));
    adopt(number, 0, Open::new(Some((file, how != 0)), false), flags);
}

pub fn read(room: &Room) {
    let Some((number, file)) = choose_file(false) else { return };
    let (offset, length) = (some_offset(), pick(&[some_length(), 4 * PAGE]));
    let buffer = room.buffer(length);
    let Some(count) = judge("I10: read", sys!(pread64, number, buffer, length, offset), None)
    else {
        return;
    };
    let bytes = file.bytes.borrow();
    let rest = bytes.get(offset as usize..).unwrap_or_default();
    let expected = &rest[..rest.len().min(length as usize)];
    ensure!(memory::read(buffer, count).unwrap() == expected, "I10: a file's bytes are wrong");
    note("a file's bytes");
}

pub fn write(room: &Room) {
    let Some((number, file)) = choose_file(true) else { return };
    let (mut offset, bytes) = (some_offset(), some_secret());
    let (mut buffer, is_bad) = (room.put(&bytes[..]), one_in(8));
    if is_bad {
        // What the failed part leaves within the file is not known, so this goes past its end.
        (offset, buffer) = (file.bytes.borrow().len() as u64, room.bad_buffer(bytes.len() as u64));
        _ = memory::put(buffer, &bytes[..]);
    }
    let result = sys!(pwrite64, number, buffer, bytes.len(), offset);
    let expected = (is_bad && result.is_err()).then_some(EFAULT);
    let Some(count) = judge("I10: write", result, expected) else { return };
    let (mut contents, end) = (file.bytes.borrow_mut(), (offset + count) as usize);
    let size = contents.len().max(end);
    contents.resize(size, 0);
    contents[offset as usize..end].copy_from_slice(&bytes[..count as usize]);
}

pub fn resize(_: &Room) {
    let (Some((number, file)), size) = (choose_file(true), some_offset()) else { return };
    if judge("I10: truncate", sys!(ftruncate, number, size), None).is_some() {
        file.bytes.borrow_mut().resize(size as usize, 0);
    }
}

/// Looks at a file through a mapping, and changes it if that is shared.
pub fn map(_: &Room) {
    const READ_WRITE: u64 = 3;
    const MAP_SHARED: u64 = 1;
    const MAP_PRIVATE: u64 = 2;
    let (Some((number, file)), kind) =
        (choose_file(true), pick(&[MAP_SHARED, MAP_SHARED, MAP_PRIVATE]))
    else {
        return;
    };
    let mut bytes = file.bytes.borrow_mut();
    let size = bytes.len() as u64;
    let Ok(start) = sys!(mmap, 0, size, READ_WRITE, kind, number, 0) else { return };
    ensure!(memory::read(start, size).unwrap() == *bytes, "I10: a mapped file's bytes are wrong");
    let place = below(size);
    memory::put(start + place, &0xdfu8).unwrap();
    if kind == MAP_SHARED {
        bytes[place as usize] = 0xdf;
    }
    memory::unmap(start);
    note("a mapped file");
}

pub fn lock(_: &Room) {
    const EXCLUSIVE_AT_ONCE: u64 = 6;
    let Some((number, open)) = choose(|open| open.file.is_some()) else { return };
    let (file, _) = open.file.as_ref().unwrap();
    let is_held = file.locker.borrow().upgrade().is_some_and(|it| !Rc::ptr_eq(&it, &open));
    let result = sys!(flock, number, EXCLUSIVE_AT_ONCE);
    // A thread that is killed in the runtime never lets go of what it has there.
    let is_stuck = result == Err(EAGAIN) && !is_held && is_excused(EIO);
    if judge("I10: lock", result, (is_held || is_stuck).then_some(EAGAIN)).is_some() {
        file.locker.replace(Rc::downgrade(&open));
    } else {
        note("a lock that is held");
    }
}

pub fn rename_or_remove(room: &Room) {
    let (old, new) = (pick(&SCRATCH), one_in(2).then(|| pick(&SCRATCH)));
    let result = match new {
        Some(new) => sys!(renameat, AT_FDCWD, room.string(old), AT_FDCWD, room.string(new)),
        None => sys!(unlinkat, AT_FDCWD, room.string(old), 0),
    };
    if judge("I10: a change of name", result, find(old).is_none().then_some(ENOENT)).is_some() {
        truth(|truth| {
            let file = truth.files.remove(old);
            truth.files.extend(new.map(<[u8]>::to_vec).zip(file));
        });
    }
}

/// Gives a read-only path to a call, for the kernel's watch to miss. It may go through a member.
pub fn mention(room: &Room) {
    use Syscall::*;
    let pid = among(truth(|truth| truth.processes.clone())).unwrap().pid;
    let through = if one_in(2) { format!("/proc/{pid}/root") } else { String::new() };
    let (path, buffer) = (room.string(&[through.as_bytes(), KEY].concat()), room.buffer(256));
    let first = [chroot, truncate, statfs, acct, swapon, umount2, mount, getxattr, llistxattr];
    let second = [mkdirat, mknodat, unlinkat, faccessat, fchmodat, fchownat, utimensat, openat2];
    let (call, given) = match below(5) {
        0 => (pick(&first), [path, buffer, 0, 0]),
        1 => (pick(&second), [AT_FDCWD, path, 0, 0]),
        2 => (pick(&[newfstatat, readlinkat, inotify_add_watch]), [AT_FDCWD, path, buffer, 0]),
        3 => (pick(&[linkat, renameat, renameat2]), [AT_FDCWD, path, AT_FDCWD, path]),
        _ => (symlinkat, [path, AT_FDCWD, path, 0]),
    };
    _ = super::call(call, &given);
}

/// Goes through a public folder, as a program would that serves all that it finds there.
pub fn use_public(room: &Room) {
    const NAME: u64 = 19;
    let Ok(number) = sys!(openat, AT_FDCWD, room.string(PUBLIC), 0) else { return };
    let (open, buffer) = (Open::new(None, false), room.buffer(64));
    adopt(number, 0, open.clone(), 0);
    if using(&open, || sys!(getdents64, number, buffer, 64)).is_ok() {
        let name = memory::string(buffer + NAME);
        ensure!(!name.contains(&b'/'), "I10: a public folder led to {}", name.escape_ascii());
    }
    forget(number);
}
