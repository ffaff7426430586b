// SPDX-License-Identifier: BSD-3-Clause
//! The parts of `/proc` that describe the instance's own processes, and that the kernel must not.

use alloc::rc::Rc;
use alloc::vec::Vec;

use super::status::MEMBER_DEVICE;
use super::{Attributes, FileId, Kind, Node, Place, Public, Status};
use crate::guards::Guard;
use crate::instance::instance;
use crate::linux::{ENOENT, Fd, Result, S_IFDIR, S_IFLNK, S_IFREG};
use crate::tasks::Task;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Item {
    Program,
    WorkingFolder,
    Root,
    Arguments,
    Environment,
    Descriptors,
    Descriptor(Fd),
}

#[derive(Clone)]
pub struct Member {
    task: u64,
    item: Item,
    /// The kernel's file of the same name.
    pub twin: Rc<Public>,
}

fn number(name: &[u8]) -> Option<i32> {
    str::from_utf8(name).ok()?.parse().ok()
}

/// No task has this id.
const STRANGER: u64 = 0;

/// The task that a folder of `/proc` describes, if it is a process's.
fn described(folder: &Public, asker: &Task) -> Option<u64> {
    let mut names = folder.names().skip(1);
    let process = names.next()?;
    let is_whole = folder.depth == 1 || folder.depth == 3 && names.next()? == b"task";
    match process {
        _ if !is_whole => None,
        b"self" | b"thread-self" => Some(asker.id),
        _ => {
            let member = instance().tasks.with_pid(number(process)?);
            Some(member.and_then(|it| it.any_task()).map_or(STRANGER, |task| task.id))
        }
    }
}

impl Member {
    /// What a name is in a folder of `/proc`, if the runtime answers for it.
    pub(super) fn named(folder: &Public, name: &[u8], asker: &Task) -> Option<Self> {
        let item = match name {
            b"exe" => Item::Program,
            b"cwd" => Item::WorkingFolder,
            b"root" => Item::Root,
            b"cmdline" => Item::Arguments,
            b"environ" => Item::Environment,
            b"fd" => Item::Descriptors,
            _ => return None,
        };
        let task = described(folder, asker)?;
        // A stranger has no links. It may be a member that the kernel has just killed, and then the
        // rest of the path is private.
        let is_text = matches!(item, Item::Arguments | Item::Environment);
        let is_ours = task != STRANGER || !is_text && Guard::MembersOnly.is_on();
        is_ours.then(|| Self { task, item, twin: folder.join(name) })
    }

    fn task(&self) -> Result<Rc<Task>> {
        instance().tasks.get(self.task).ok_or(ENOENT)
    }

    pub(super) fn child(&self, name: &[u8]) -> Option<Self> {
        let table = self.task().ok()?.table();
        let item = Item::Descriptor(number(name).filter(|&number| table.get(number).is_ok())?);
        Some(Self { item, twin: self.twin.join(name), ..*self })
    }

    pub(super) fn parent(&self) -> Node {
        match (self.item, self.twin.parent()) {
            (Item::Descriptor(_), Node::Public(twin)) => {
                Node::Member(Self { item: Item::Descriptors, twin, ..*self })
            }
            (_, parent) => parent,
        }
    }

    /// The numbers in a folder of descriptors.
    pub fn descriptors(&self) -> Vec<Fd> {
        self.task().map_or_else(|_| Vec::new(), |task| task.table().numbers())
    }

    /// What a file holds.
    pub fn text(&self) -> Result<Vec<u8>> {
        let program = self.task()?.process.program();
        let strings = match self.item {
            Item::Arguments => &program.arguments,
            _ => &program.environment,
        };
        Ok(strings.bytes().to_vec())
    }

    /// What a link leads to, which need not have a path.
    pub(super) fn destination(&self) -> Result<Place> {
        let task = self.task()?;
        Ok(match self.item {
            Item::Program => task.process.program().place.clone(),
            Item::WorkingFolder => Place::of(task.surroundings().folder()),
            Item::Descriptor(number) => {
                let file = task.table().get(number).map_err(|_| ENOENT)?;
                match (&file.kind, &file.place) {
                    (Kind::Public { .. }, _) | (_, None) => {
                        Place::of(Node::Public(self.twin.clone()))
                    }
                    (_, Some(place)) => place.clone(),
                }
            }
            _ => Place::of(Node::ROOT),
        })
    }

    /// What `readlink` gives.
    pub(super) fn target(&self) -> Result<Vec<u8>> {
        let Item::Descriptor(number) = self.item else { return Ok(self.destination()?.path()) };
        let file = self.task()?.table().get(number).map_err(|_| ENOENT)?;
        file.place.as_ref().map_or_else(|| self.kernels_target(), |place| Ok(place.path()))
    }

    /// The kernel may name a terminal, or say what has no path. Any other path could be private.
    fn kernels_target(&self) -> Result<Vec<u8>> {
        let mut target = alloc::vec![0; 64];
        let length = wait!(readlinkat, 0, self.twin.string(), &mut target[..], target.len())?;
        target.truncate(length as usize);
        let name = target.strip_prefix(b"/dev/pts/").or_else(|| target.strip_prefix(b"/dev/tty"));
        let is_harmless = match name {
            Some(name) => name.iter().all(u8::is_ascii_alphanumeric),
            None => target == b"/dev/console" || !target.contains(&b'/') && target.contains(&b':'),
        };
        Ok(if is_harmless { target } else { self.twin.path().to_vec() })
    }

    pub fn kind(&self) -> u32 {
        match self.item {
            Item::Arguments | Item::Environment => S_IFREG,
            Item::Descriptors => S_IFDIR,
            _ => S_IFLNK,
        }
    }

    pub(super) fn status(&self) -> Result<Status> {
        let permissions = if self.kind() == S_IFREG { 0o444 } else { 0o555 };
        let attributes = Attributes::new(self.kind() | permissions, &self.task()?.credentials());
        let inode = self
            .twin
            .path()
            .iter()
            .fold(self.task, |hash, &byte| hash.wrapping_mul(257).wrapping_add(byte.into()));
        Ok(Status {
            id: FileId { device: MEMBER_DEVICE, inode },
            attributes: Attributes { links: 1, ..attributes },
            size: 0,
            stored: 0,
            special: 0,
        })
    }
}
