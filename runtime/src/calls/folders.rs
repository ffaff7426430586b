// SPDX-License-Identifier: BSD-3-Clause
//! Calls that enter, list or watch a folder.

use alloc::vec::Vec;
use core::ffi::CStr;

use blindfold_abi::syscall::Syscall;

use super::paths::{WORKING_FOLDER, forward, node_at};
use super::{DONE, PASS, Reply};
use crate::files::{Kind, Listed, Node, Place};
use crate::guards::Guard;
use crate::instance::instance;
use crate::linux::{
    AT_FDCWD, Access, Arguments, EBADF, EINVAL, ENOENT, ENOSPC, ENOTDIR, ERANGE, Result, S_IFDIR,
    S_IFLNK, require,
};
use crate::memory;
use crate::tasks::Task;

/// Where `d_reclen`, `d_type` and `d_name` lie in a `struct linux_dirent64`.
const LENGTH: usize = 16;
const TYPE: usize = 18;
const NAME: usize = 19;
const TYPE_SHIFT: u32 = 12;

/// The most bytes of a public folder's entries that one call gives.
const MAX_PUBLIC_LISTING: usize = 32 << 10;

/// The positions that `.` and `..` take.
const DOTS: u64 = 2;

/// Watches that the runtime makes up have numbers from this one on.
const FIRST_SILENT_WATCH: u64 = 1 << 30;

pub fn getcwd(task: &Task, [buffer, size, ..]: Arguments) -> Result<Reply> {
    let folder = task.surroundings().folder();
    require(folder.writable().ok().is_none_or(|inode| inode.attributes().links != 0), ENOENT)?;
    let path = [&Place::of(folder).path()[..], b"\0"].concat();
    require(path.len() as u64 <= size, ERANGE)?;
    memory::write(buffer, &path).and(Ok(Reply::Value(path.len() as u64)))
}

pub fn chdir(task: &Task, [path, ..]: Arguments) -> Result<Reply> {
    enter(task, node_at(task, WORKING_FOLDER, path)?)
}

pub fn fchdir(task: &Task, [number, ..]: Arguments) -> Result<Reply> {
    enter(task, task.file(number)?.place.as_ref().ok_or(ENOTDIR)?.node.clone())
}

pub(super) fn enter(task: &Task, folder: Node) -> Result<Reply> {
    folder.expect_folder()?;
    folder.permit(&task.credentials(), Access::EXECUTE)?;
    if let Node::Public(public) = &folder {
        wait!(faccessat, AT_FDCWD, public.join(b".").string(), 0)?;
    }
    task.surroundings().enter(folder);
    DONE
}

/// The entries of one `getdents64`.
struct Listing {
    bytes: Vec<u8>,
    room: usize,
    position: u64,
}

impl Listing {
    /// Fails if the entry does not fit.
    fn add(&mut self, Listed { name, inode, kind, next }: Listed) -> Result {
        let (start, length) = (self.bytes.len(), (NAME + name.len() + 1).next_multiple_of(8));
        require(start + length <= self.room, EINVAL)?;
        let kind = [(kind >> TYPE_SHIFT) as u8];
        for field in [
            &inode.to_le_bytes(),
            &next.to_le_bytes(),
            &(length as u16).to_le_bytes()[..],
            &kind,
            name,
        ] {
            self.bytes.extend_from_slice(field);
        }
        self.bytes.resize(start + length, 0);
        self.position = next;
        Ok(())
    }

    fn add_all(&mut self, folder: &Node) -> Result {
        for (name, node) in [(&b"."[..], folder.clone()), (b"..", folder.parent())] {
            let (inode, next) =
                (node.status().map_or(1, |status| status.id.inode), name.len() as u64);
            if self.position < next {
                self.add(Listed { name, inode, kind: S_IFDIR, next })?;
            }
        }
        let position = self.position - DOTS;
        let mut add = |listed: Listed| self.add(Listed { next: listed.next + DOTS, ..listed });
        match folder {
            Node::Scratch(inode) => inode.folder()?.list(position).try_for_each(add),
            Node::Signed(folder) => {
                let mut entries = folder.entries(position as usize).zip(position + 1..);
                entries.try_for_each(|((name, it), next)| {
                    add(Listed { name, inode: it.id().inode, kind: it.listed_kind(), next })
                })
            }
            Node::Member(member) => {
                let numbers = member.descriptors().into_iter().map(|number| number as u64);
                numbers.filter(|&number| number >= position).try_for_each(|number| {
                    let (mut digits, next) = (itoa::Buffer::new(), number + 1);
                    add(Listed {
                        name: digits.format(number).as_bytes(),
                        inode: next,
                        kind: S_IFLNK,
                        next,
                    })
                })
            }
            Node::Public(_) => Err(ENOTDIR),
        }
    }
}

pub fn getdents64(task: &Task, [number, buffer, size, ..]: Arguments) -> Result<Reply> {
    let file = task.file(number)?;
    let Some(folder) = file.private() else { return list_public(number, buffer, size) };
    require(!matches!(file.kind, Kind::Path), EBADF)?;
    folder.expect_folder()?;
    require(folder.status()?.attributes.links != 0, ENOENT)?;
    let mut listing =
        Listing { bytes: Vec::new(), room: size as u32 as usize, position: file.position.get() };
    let ending = listing.add_all(folder);
    if listing.bytes.is_empty() {
        ending?;
    }
    memory::write(buffer, &listing.bytes)?;
    file.position.set(listing.position);
    Ok(Reply::Value(listing.bytes.len() as u64))
}

/// The kernel's entries, in which a link is of no known type. A name such as `../tmp/key` would lead
/// a program that goes through the folder to a private file.
fn list_public(number: u64, buffer: u64, size: u64) -> Result<Reply> {
    let mut bytes = alloc::vec![0u8; MAX_PUBLIC_LISTING.min(size as u32 as usize)];
    let length = wait!(getdents64, number, &mut bytes[..], bytes.len())? as usize;
    let mut rest = &mut bytes[..length];
    // The Guardian has checked the lengths.
    while let Some(&[low, high]) = rest.get(LENGTH..TYPE) {
        let (entry, after) = rest.split_at_mut(u16::from_le_bytes([low, high]).into());
        let name = CStr::from_bytes_until_nul(&entry[NAME..]).unwrap_or_default().to_bytes();
        Guard::EntryName.insist(!name.is_empty() && !name.contains(&b'/'));
        if u32::from(entry[TYPE]) == S_IFLNK >> TYPE_SHIFT {
            entry[TYPE] = 0;
        }
        rest = after;
    }
    memory::write(buffer, &bytes[..length]).and(Ok(Reply::Value(length as u64)))
}

/// The image never changes, so a watch on it is silent. One on scratch is refused, which makes
/// programs look for themselves.
pub fn add_watch(task: &Task, given @ [_, path, ..]: Arguments) -> Result<Reply> {
    match node_at(task, WORKING_FOLDER, path)? {
        Node::Public(public) => forward(Syscall::inotify_add_watch, given, 1, &public),
        Node::Signed(_) => {
            Ok(Reply::Value(FIRST_SILENT_WATCH + instance().ids.next() % FIRST_SILENT_WATCH))
        }
        _ => Err(ENOSPC),
    }
}

pub fn remove_watch([_, watch, ..]: Arguments) -> Result<Reply> {
    if (FIRST_SILENT_WATCH..2 * FIRST_SILENT_WATCH).contains(&watch) { DONE } else { PASS }
}
