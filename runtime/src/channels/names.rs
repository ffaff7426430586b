// SPDX-License-Identifier: BSD-3-Clause
//! The abstract names of sockets: the instance's own, and those that the kernel knows them by.

use alloc::collections::BTreeMap;
use alloc::rc::{Rc, Weak};
use alloc::vec::Vec;
use core::cell::{Cell, RefCell};

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{Socket, Style};
use crate::linux::{AF_UNIX, EADDRINUSE, Result, require};

/// The `sockaddr_un` of a real socket. It says nothing of the name that the program gave.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct RealAddress {
    family: u16,
    prefix: [u8; 14],
    instance: u64,
    pub socket: u64,
}

#[derive(Default)]
pub struct AbstractNames {
    /// Each style of socket has names of its own.
    bound: [RefCell<BTreeMap<Vec<u8>, Weak<Socket>>>; 3],
    /// Keeps this instance's real names apart from others'.
    tag: Cell<u64>,
}

impl AbstractNames {
    pub fn find(&self, style: Style, name: &[u8]) -> Option<Rc<Socket>> {
        self.bound[style as usize].borrow().get(name)?.upgrade()
    }

    pub fn claim(&self, name: &[u8], socket: &Rc<Socket>) -> Result {
        require(self.find(socket.style, name).is_none(), EADDRINUSE)?;
        self.bound[socket.style as usize].borrow_mut().insert(name.to_vec(), Rc::downgrade(socket));
        Ok(())
    }

    /// Comes when a socket of this name has been closed.
    pub(super) fn forget(&self, style: Style, name: &[u8]) {
        if self.find(style, name).is_none() {
            self.bound[style as usize].borrow_mut().remove(name);
        }
    }

    pub(super) fn real_address(&self, socket: u64) -> Result<RealAddress> {
        let mut instance = self.tag.get();
        if instance == 0 {
            call!(getrandom, &mut instance, size_of::<u64>())?;
            self.tag.set(instance);
        }
        Ok(RealAddress { family: AF_UNIX, prefix: *b"\0blindfold:   ", instance, socket })
    }
}
