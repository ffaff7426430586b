// SPDX-License-Identifier: BSD-3-Clause
//! The addresses of Unix sockets. An abstract name is the instance's own, as a private path is.

use alloc::rc::Rc;
use alloc::vec::Vec;

use super::paths::{WORKING_FOLDER, follow};
use crate::channels::Socket;
use crate::files::{Body, Found, Kind, Last, Node, OpenFile, Public};
use crate::instance::instance;
use crate::linux::{AF_UNIX, Access, EACCES, ECONNREFUSED, EINVAL, ENAMETOOLONG, Result, require};
use crate::memory;
use crate::tasks::Task;

const FAMILY: [u8; 2] = AF_UNIX.to_le_bytes();
const MAX_NAME: usize = 108;

/// A `sun_path`: a path, or an abstract name after a NUL, or nothing.
pub struct Name(pub Vec<u8>);

/// What a name leads to.
pub enum Destination {
    Member(Rc<Socket>),
    /// The `sockaddr_un` for the kernel.
    Public(Vec<u8>),
}

impl Name {
    /// The name in an address, unless that is of another family.
    pub fn read(address: u64, length: u64) -> Result<Option<Self>> {
        let length = length as u32 as usize;
        if address == 0 || length < FAMILY.len() || memory::get::<[u8; 2]>(address)? != FAMILY {
            return Ok(None);
        }
        require(length <= FAMILY.len() + MAX_NAME, EINVAL)?;
        let mut name: Vec<u8> =
            memory::get_many(address + FAMILY.len() as u64, length - FAMILY.len())?;
        if let Some(end @ 1..) = name.iter().position(|&byte| byte == 0) {
            name.truncate(end);
        }
        Ok(Some(Self(name)))
    }

    pub fn is_path(&self) -> bool {
        self.0.first().is_some_and(|&first| first != 0)
    }

    pub fn find(&self, task: &Task, last: Last) -> Result<Found> {
        follow(task, &task.credentials(), WORKING_FOLDER, &self.0, last)
    }

    /// Where it leads for a socket, which is private or public from then on as that is.
    pub fn destination(&self, task: &Task, file: &OpenFile) -> Result<Destination> {
        require(!self.0.is_empty(), EINVAL)?;
        let socket = if self.is_path() {
            let node = self.find(task, Last::Follow)?.place()?.node;
            node.permit(&task.credentials(), Access::WRITE)?;
            match &node {
                Node::Public(public) => {
                    return public_address(file, public).map(Destination::Public);
                }
                Node::Scratch(inode) if let Body::Socket(socket) = &inode.body => socket.upgrade(),
                _ => None,
            }
        } else {
            let Kind::Socket(own) = &file.kind else { return Err(EACCES) };
            instance().abstract_names.find(own.style, &self.0)
        };
        let socket = socket.ok_or(ECONNREFUSED)?;
        require(file.private().is_some(), EACCES).and(Ok(Destination::Member(socket)))
    }

    /// Writes it as `getsockname` does, and returns its whole length.
    pub fn write(&self, buffer: u64, room: u32) -> Result<u32> {
        require(room.cast_signed() >= 0, EINVAL)?;
        let address = [&FAMILY[..], &self.0, if self.is_path() { b"\0" } else { b"" }].concat();
        memory::write(buffer, &address[..address.len().min(room as usize)])?;
        Ok(address.len() as u32)
    }

    /// The same, with a pointer to the room, which gets the length.
    pub fn report(&self, buffer: u64, length: u64) -> Result {
        memory::put(length, &self.write(buffer, memory::get(length)?)?)
    }
}

/// The address of a public path, for a socket that has had no private use.
pub fn public_address(file: &OpenFile, path: &Public) -> Result<Vec<u8>> {
    require(path.path().len() <= MAX_NAME, ENAMETOOLONG)?;
    if let Kind::Socket(socket) = &file.kind {
        require(socket.is_unused() || socket.is_public(), EACCES)?;
        socket.make_public();
    }
    Ok([&FAMILY, path.path()].concat())
}
