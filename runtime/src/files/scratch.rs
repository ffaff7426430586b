// SPDX-License-Identifier: BSD-3-Clause
//! Files that last as long as the instance. Pipes, sockets and memfds are such files with no name.

use alloc::collections::BTreeMap;
use alloc::rc::{Rc, Weak};
use alloc::vec::Vec;
use core::cell::{Cell, RefCell, RefMut};

use super::status::SCRATCH_DEVICE;
use super::{Attributes, Contents, FileId, Folder, Node, Signed, Status};
use crate::channels::{Pipe, Socket};
use crate::instance::instance;
use crate::kernel::now;
use crate::linux::{ENOTDIR, Result, S_IFDIR, S_IFLNK, S_IFREG};
use crate::tasks::Credentials;

pub struct Inode {
    number: u64,
    attributes: Cell<Attributes>,
    pub body: Body,
}

pub enum Body {
    File(RefCell<Contents>),
    Folder(RefCell<Folder>),
    Link(Vec<u8>),
    Fifo(Rc<Pipe>),
    /// The name of a socket, which may since have been closed.
    Socket(Weak<Socket>),
    /// A device with this number.
    Special(u64),
}

impl Body {
    pub fn file(contents: Contents) -> Self {
        Self::File(RefCell::new(contents))
    }

    pub fn folder(folder: Folder) -> Self {
        Self::Folder(RefCell::new(folder))
    }
}

impl Inode {
    pub fn new(attributes: Attributes, body: Body) -> Rc<Self> {
        Rc::new(Self { number: instance().ids.next(), attributes: Cell::new(attributes), body })
    }

    /// One that starts as the image has it, in a folder.
    fn like(original: Signed, parent: Node) -> Rc<Self> {
        let mut attributes = original.attributes();
        let body = match attributes.kind() {
            S_IFREG => Body::file(Contents::like(original)),
            S_IFDIR => Body::folder(Folder::like(original, parent)),
            S_IFLNK => Body::Link(original.target().to_vec()),
            _ => Body::Special(original.status().special),
        };
        if attributes.kind() != S_IFDIR {
            // Each of its names gets a copy of its own.
            attributes.links = 1;
        }
        Self::new(attributes, body)
    }

    pub fn id(&self) -> FileId {
        FileId { device: SCRATCH_DEVICE, inode: self.number }
    }

    pub fn attributes(&self) -> Attributes {
        self.attributes.get()
    }

    /// Edits its attributes, and notes when.
    pub fn change(&self, edit: impl FnOnce(&mut Attributes)) {
        let mut attributes = Attributes { changed: now(), ..self.attributes() };
        edit(&mut attributes);
        self.attributes.set(attributes);
    }

    /// Notes that someone has changed what it holds.
    pub fn note_write(&self, who: &Credentials) {
        self.change(|attributes| {
            attributes.modified = attributes.changed;
            if !who.is_root() {
                attributes.drop_privileges(who);
            }
        });
    }

    pub fn is_folder(&self) -> bool {
        matches!(self.body, Body::Folder(_))
    }

    /// Its entries, which are taken from the image when they are first needed.
    pub fn folder(self: &Rc<Self>) -> Result<RefMut<'_, Folder>> {
        let Body::Folder(folder) = &self.body else { return Err(ENOTDIR) };
        let mut folder = folder.borrow_mut();
        if let Some(original) = folder.original.take() {
            for (name, child) in original.entries(0) {
                folder.insert(name, Self::like(child, Node::Scratch(self.clone())));
            }
        }
        Ok(folder)
    }

    pub fn status(&self) -> Status {
        let (size, stored, special) = match &self.body {
            Body::File(contents) => (contents.borrow().size(), contents.borrow().stored(), 0),
            Body::Folder(folder) => (folder.borrow().size(), 0, 0),
            Body::Link(target) => (target.len() as u64, 0, 0),
            Body::Special(number) => (0, 0, *number),
            Body::Fifo(_) | Body::Socket(_) => (0, 0, 0),
        };
        Status { id: self.id(), attributes: self.attributes(), size, stored, special }
    }

    /// Gives it a name in a folder that has none such.
    pub fn link(self: &Rc<Self>, parent: &Rc<Self>, name: &[u8]) -> Result {
        parent.folder()?.insert(name, self.clone());
        if let Body::Folder(folder) = &self.body {
            folder.borrow_mut().move_to(Node::Scratch(parent.clone()), name);
        }
        self.count_links(parent, 1);
        Ok(())
    }

    /// Takes away a name that it has in a folder.
    pub fn unlink(&self, parent: &Rc<Self>, name: &[u8]) -> Result {
        parent.folder()?.remove(name);
        self.count_links(parent, -1);
        Ok(())
    }

    /// A folder's name comes with its own `.`, and with its `..` in the parent.
    fn count_links(&self, parent: &Self, change: i32) {
        let more = if self.is_folder() { change } else { 0 };
        self.change(|own| own.links = own.links.saturating_add_signed(change + more));
        parent.change(|parent| {
            parent.links = parent.links.saturating_add_signed(more);
            parent.modified = parent.changed;
        });
    }
}

/// The scratch folders that have been visited.
#[derive(Default)]
pub struct Mounts(RefCell<BTreeMap<Signed, Rc<Inode>>>);

impl Mounts {
    #[cfg(not(target_os = "none"))]
    pub fn all(&self) -> Vec<Rc<Inode>> {
        self.0.borrow().values().cloned().collect()
    }

    pub fn at(&self, place: Signed) -> Rc<Inode> {
        if let Some(folder) = self.0.borrow().get(&place) {
            return folder.clone();
        }
        let folder = Inode::like(place, Node::of(place.parent()));
        self.0.borrow_mut().insert(place, folder.clone());
        folder
    }
}
