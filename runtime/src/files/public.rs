// SPDX-License-Identifier: BSD-3-Clause
//! Paths that lead to the kernel's files.
//!
//! The kernel follows its own links, and never shows one. If it could, it might lead the program
//! back to a private file that the program takes for a public one.

use alloc::rc::Rc;
use alloc::vec::Vec;

use super::{Node, Signed};

pub struct Public {
    /// The public path of the image that it is, or lies under.
    pub mount: Signed,
    /// How many names further it is.
    pub depth: usize,
    /// Absolute, with no `.` or `..`, and ending in a NUL.
    path: Vec<u8>,
}

impl Public {
    pub(super) fn mounted(mount: Signed) -> Rc<Self> {
        Self::new(mount, 0, &Node::Signed(mount).path())
    }

    fn new(mount: Signed, depth: usize, path: &[u8]) -> Rc<Self> {
        Rc::new(Self { mount, depth, path: [path, b"\0"].concat() })
    }

    pub fn path(&self) -> &[u8] {
        &self.path[..self.path.len() - 1]
    }

    /// The path as the kernel takes it.
    pub fn string(&self) -> &[u8] {
        &self.path
    }

    pub fn names(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.path()[1..].split(|&byte| byte == b'/')
    }

    pub fn join(&self, name: &[u8]) -> Rc<Self> {
        Self::new(self.mount, self.depth + 1, &[self.path(), b"/", name].concat())
    }

    pub(super) fn parent(&self) -> Node {
        let Some(depth) = self.depth.checked_sub(1) else { return Node::of(self.mount.parent()) };
        let name = self.names().next_back().unwrap_or_default();
        let length = self.path().len() - name.len() - 1;
        Node::Public(Self::new(self.mount, depth, &self.path[..length]))
    }
}
