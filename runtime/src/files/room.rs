// SPDX-License-Identifier: BSD-3-Clause
//! How much the scratch files may hold. Like a tmpfs, they fill up before the machine does.

use alloc::boxed::Box;
use core::cell::Cell;
use core::ops::{Deref, DerefMut};

use blindfold_abi::Page;
use zerocopy::FromZeros;

use crate::instance::instance;
use crate::linux::{ENOSPC, PAGE, Result, SystemInfo, require};
use crate::machine::SCRATCH_SIZE;

/// In pages.
#[derive(Default)]
pub struct Room {
    used: Cell<u64>,
    limit: Cell<u64>,
}

impl Room {
    pub fn used(&self) -> u64 {
        self.used.get()
    }

    /// Half of the RAM and all of the swap, as the kernel says that they are now.
    pub fn measure(&self) -> u64 {
        let mut info = SystemInfo::default();
        if call!(sysinfo, &mut info).is_ok() {
            let bytes =
                (info.memory / 2).saturating_add(info.swap).saturating_mul(info.unit.into());
            self.limit.set(bytes.min(SCRATCH_SIZE) / PAGE);
        }
        self.limit.get()
    }
}

/// A page that counts against the room.
pub struct Block(Box<Page>);

impl Block {
    pub fn zeroed() -> Result<Self> {
        let room = &instance().room;
        require(room.used() < room.limit.get() || room.used() < room.measure(), ENOSPC)?;
        let page = Page::new_box_zeroed().map_err(|_| ENOSPC)?;
        room.used.update(|used| used + 1);
        Ok(Self(page))
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        instance().room.used.update(|used| used - 1);
    }
}

impl Deref for Block {
    type Target = Page;

    fn deref(&self) -> &Page {
        &self.0
    }
}

impl DerefMut for Block {
    fn deref_mut(&mut self) -> &mut Page {
        &mut self.0
    }
}
