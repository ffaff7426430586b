// SPDX-License-Identifier: BSD-3-Clause
//! Following a path, as Linux would. The kernel has no part in it.

use alloc::vec::Vec;

use super::Node;
use crate::linux::{Access, ELOOP, ENAMETOOLONG, ENOENT, NAME_MAX, Result, require};
use crate::tasks::{Credentials, Task};

/// How many links one path may go through.
const MAX_LINKS: u32 = 40;

/// What becomes of a link at a path's end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Last {
    Follow,
    /// It is followed only before a slash.
    Keep,
    /// It is followed unless a slash comes after it, as a file is to be made there.
    Create,
    /// It is never followed, as the call is about the name.
    Name,
}

/// Where a path ends.
pub struct Found {
    pub folder: Node,
    /// Empty if the path ends in no name of its own: it is `/`, or ends in `.` or `..`.
    pub name: Vec<u8>,
    pub node: Option<Node>,
    /// The path ends in a slash, so it can only be a folder.
    pub has_slash: bool,
}

/// A file, and the name by which it was reached.
#[derive(Clone)]
pub struct Place {
    pub node: Node,
    folder: Option<Node>,
    name: Vec<u8>,
}

impl Place {
    /// That of what knows its own path.
    pub fn of(node: Node) -> Self {
        Self::described(node, Vec::new())
    }

    /// That of what is in no folder.
    pub fn described(node: Node, description: Vec<u8>) -> Self {
        Self { node, folder: None, name: description }
    }

    /// Whether a name in a folder led to it.
    pub fn is_named(&self) -> bool {
        self.folder.is_some()
    }

    /// As `/proc` shows it.
    pub fn path(&self) -> Vec<u8> {
        let mut path = match &self.folder {
            Some(folder) if !self.node.is_folder() => {
                [&folder.path()[..], b"/", &self.name].concat()
            }
            None if !self.name.is_empty() => return self.name.clone(),
            _ => self.node.path(),
        };
        if path.is_empty() {
            path.push(b'/');
        }
        if self.node.writable().is_ok_and(|inode| inode.attributes().links == 0) {
            path.extend_from_slice(b" (deleted)");
        }
        path
    }
}

impl Found {
    /// What is there, which must be something.
    pub fn place(self) -> Result<Place> {
        let node = self.node.ok_or(ENOENT)?;
        if self.has_slash {
            node.expect_folder()?;
        }
        Ok(Place { node, folder: (!self.name.is_empty()).then_some(self.folder), name: self.name })
    }

    fn at(Place { node, folder, name }: Place) -> Self {
        let name = if folder.is_some() { name } else { Vec::new() };
        Self { folder: folder.unwrap_or(Node::ROOT), name, node: Some(node), has_slash: false }
    }
}

/// Follows a path for a task, with some credentials. One that is relative starts at `start`.
pub fn walk(task: &Task, who: &Credentials, start: Node, path: &[u8], last: Last) -> Result<Found> {
    Walk { task, who, links: 0 }.path(start, path, last)
}

struct Walk<'a> {
    task: &'a Task,
    who: &'a Credentials,
    links: u32,
}

impl Walk<'_> {
    fn path(&mut self, start: Node, path: &[u8], last: Last) -> Result<Found> {
        let mut folder = if *path.first().ok_or(ENOENT)? == b'/' { Node::ROOT } else { start };
        let mut names = path.split(|&byte| byte == b'/').filter(|name| !name.is_empty());
        let Some(last_name) = names.next_back() else { return Ok(Found::at(Place::of(folder))) };
        for name in names {
            let node = self.step(&folder, name)?.ok_or(ENOENT)?;
            folder = if node.is_link() {
                self.link(folder, &node, Last::Follow)?.place()?.node
            } else {
                node
            };
        }

        let has_slash = path.ends_with(b"/");
        let follows =
            last == Last::Follow || last == if has_slash { Last::Keep } else { Last::Create };
        match self.step(&folder, last_name)? {
            Some(link) if follows && link.is_link() => {
                let found = self.link(
                    folder,
                    &link,
                    if last == Last::Create { last } else { Last::Follow },
                )?;
                Ok(Found { has_slash: has_slash || found.has_slash, ..found })
            }
            node => {
                let name = if matches!(last_name, b"." | b"..") { &[] } else { last_name };
                Ok(Found { folder, name: name.to_vec(), node, has_slash })
            }
        }
    }

    fn step(&self, folder: &Node, name: &[u8]) -> Result<Option<Node>> {
        folder.expect_folder()?;
        folder.permit(self.who, Access::EXECUTE)?;
        require(name.len() <= NAME_MAX, ENAMETOOLONG)?;
        match name {
            b"." => Ok(Some(folder.clone())),
            b".." => Ok(Some(folder.parent())),
            _ => folder.child(name, self.task),
        }
    }

    fn link(&mut self, folder: Node, link: &Node, last: Last) -> Result<Found> {
        self.links += 1;
        require(self.links <= MAX_LINKS, ELOOP)?;
        match link {
            Node::Member(member) => member.destination().map(Found::at),
            _ => self.path(folder, &link.target()?, last),
        }
    }
}
