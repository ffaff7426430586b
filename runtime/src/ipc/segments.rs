// SPDX-License-Identifier: BSD-3-Clause
//! System V shared memory.

use alloc::rc::Rc;
use core::cell::Cell;

use super::Resource;
use crate::instance::instance;
use crate::kernel::now;
use crate::linux::{IpcPermissions, Pid, Result, SegmentStatus};
use crate::object::Object;
use crate::tasks::Credentials;

pub struct Segment {
    pub object: Object,
    pub size: u64,
    /// Its times, its processes and its count of attachments.
    history: Cell<SegmentStatus>,
}

impl Segment {
    pub fn new(size: u64, creator: Pid) -> Self {
        let history = Cell::new(SegmentStatus { size, creator, ..SegmentStatus::default() });
        Self { object: Object::default(), size, history }
    }

    /// Notes who has attached or detached it.
    pub fn note_user(&self, last: Pid) {
        self.history.update(|history| SegmentStatus { last, ..history });
    }
}

impl Resource<Segment> {
    pub fn status(&self) -> SegmentStatus {
        const SHM_DEST: u32 = 0o1000;
        let permissions = self.permissions.get();
        let mode = permissions.mode | if self.is_removed.get() { SHM_DEST } else { 0 };
        let permissions = IpcPermissions { mode, ..permissions };
        SegmentStatus { permissions, changed: self.changed.get(), ..self.item.history.get() }
    }

    /// `SHM_LOCK` and `SHM_UNLOCK`, which only mark it. What goes to swap is sealed.
    pub fn lock(&self, who: &Credentials, is_locked: bool) -> Result {
        const SHM_LOCKED: u32 = 0o2000;
        self.require_owner(who)?;
        let mark = if is_locked { SHM_LOCKED } else { 0 };
        self.permissions
            .update(|old| IpcPermissions { mode: old.mode & !SHM_LOCKED | mark, ..old });
        Ok(())
    }

    /// One that has been removed goes with its last attachment.
    pub fn forget_if_unused(&self) {
        if self.is_removed.get() && self.item.history.get().attachments == 0 {
            instance().segments.forget(self);
        }
    }
}

pub struct Attachment {
    pub address: u64,
    pub segment: Rc<Resource<Segment>>,
}

impl Attachment {
    pub fn new(address: u64, segment: Rc<Resource<Segment>>) -> Self {
        let attached = now().seconds;
        let history = &segment.item.history;
        history.update(|old| SegmentStatus { attached, attachments: old.attachments + 1, ..old });
        Self { address, segment }
    }
}

impl Clone for Attachment {
    fn clone(&self) -> Self {
        Self::new(self.address, self.segment.clone())
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        let (detached, history) = (now().seconds, &self.segment.item.history);
        history.update(|old| SegmentStatus { detached, attachments: old.attachments - 1, ..old });
        self.segment.forget_if_unused();
    }
}
