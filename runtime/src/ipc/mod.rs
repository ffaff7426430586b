// SPDX-License-Identifier: BSD-3-Clause
//! System V shared memory and semaphores, in a namespace of the instance's own.

mod segments;
mod semaphores;

use alloc::collections::BTreeMap;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::cell::{Cell, RefCell};

pub use segments::{Attachment, Segment};
pub use semaphores::{SemaphoreSet, undo_operations};

use crate::files::Attributes;
use crate::kernel::now;
use crate::linux::{
    Access, EEXIST, EINVAL, ENOENT, ENOSPC, EPERM, IpcPermissions, Result, require,
};
use crate::tasks::Credentials;

const IPC_PRIVATE: i32 = 0;
const IPC_CREAT: u32 = 0o1000;
const IPC_EXCL: u32 = 0o2000;

/// A segment or a set, with its name and its owner.
pub struct Resource<T> {
    pub id: i32,
    pub permissions: Cell<IpcPermissions>,
    /// When it was made or last set, in seconds.
    pub changed: Cell<i64>,
    pub is_removed: Cell<bool>,
    pub item: T,
}

impl<T> Resource<T> {
    pub fn permit(&self, who: &Credentials, wanted: Access) -> Result {
        let IpcPermissions { user, group, creator, creator_group, mode, .. } =
            self.permissions.get();
        let user = if who.user.files == creator { creator } else { user };
        let group = if who.is_in(creator_group) { creator_group } else { group };
        Attributes { user, group, ..Attributes::new(mode, who) }.permit(who, wanted)
    }

    pub fn require_owner(&self, who: &Credentials) -> Result {
        let IpcPermissions { user, creator, .. } = self.permissions.get();
        require(who.is_root() || [user, creator].contains(&who.user.effective), EPERM)
    }

    /// `IPC_SET`
    pub fn set(
        &self,
        who: &Credentials,
        IpcPermissions { user, group, mode, .. }: IpcPermissions,
    ) -> Result {
        self.require_owner(who)?;
        self.permissions.update(|old| IpcPermissions {
            user,
            group,
            mode: old.mode & !0o777 | mode & 0o777,
            ..old
        });
        self.changed.set(now().seconds);
        Ok(())
    }
}

/// All of one kind.
pub struct Registry<T> {
    by_id: RefCell<BTreeMap<i32, Rc<Resource<T>>>>,
    by_key: RefCell<BTreeMap<i32, i32>>,
    next_id: Cell<i32>,
}

impl<T> Default for Registry<T> {
    fn default() -> Self {
        Self { by_id: RefCell::default(), by_key: RefCell::default(), next_id: Cell::new(0) }
    }
}

impl<T> Registry<T> {
    pub fn get(&self, id: u64) -> Result<Rc<Resource<T>>> {
        self.by_id.borrow().get(&(id as i32)).cloned().ok_or(EINVAL)
    }

    pub fn all(&self) -> Vec<Rc<Resource<T>>> {
        self.by_id.borrow().values().cloned().collect()
    }

    /// `shmget` and `semget`
    pub fn find_or_make(
        &self,
        who: &Credentials,
        key: i32,
        flags: u32,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<Rc<Resource<T>>> {
        if let Some(&id) = self.by_key.borrow().get(&key) {
            require(flags & (IPC_CREAT | IPC_EXCL) != IPC_CREAT | IPC_EXCL, EEXIST)?;
            let (found, wanted) = (self.get(id as u64)?, flags >> 6 | flags >> 3 | flags);
            found.permit(who, Access::from_bits_truncate(wanted) - Access::EXECUTE)?;
            return Ok(found);
        }
        require(key == IPC_PRIVATE || flags & IPC_CREAT != 0, ENOENT)?;
        let (id, user, group) = (self.next_id.get(), who.user.effective, who.group.effective);
        self.next_id.set(id.checked_add(1).ok_or(ENOSPC)?);
        let (creator, creator_group, mode) = (user, group, flags & 0o777);
        let permissions =
            IpcPermissions { key, user, group, creator, creator_group, mode, ..Default::default() };
        let made = Rc::new(Resource {
            id,
            permissions: Cell::new(permissions),
            changed: Cell::new(now().seconds),
            is_removed: Cell::new(false),
            item: make()?,
        });
        self.by_id.borrow_mut().insert(id, made.clone());
        if key != IPC_PRIVATE {
            self.by_key.borrow_mut().insert(key, id);
        }
        Ok(made)
    }

    /// `IPC_RMID`. Its key is free at once, and its id is good until it is forgotten.
    pub fn remove(&self, who: &Credentials, resource: &Resource<T>) -> Result {
        resource.require_owner(who)?;
        self.by_key.borrow_mut().remove(&resource.permissions.get().key);
        resource.permissions.update(|old| IpcPermissions { key: IPC_PRIVATE, ..old });
        resource.is_removed.set(true);
        Ok(())
    }

    pub fn forget(&self, resource: &Resource<T>) {
        self.by_id.borrow_mut().remove(&resource.id);
    }
}
