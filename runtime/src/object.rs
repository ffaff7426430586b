// SPDX-License-Identifier: BSD-3-Clause
//! Memory that the members of an instance can map, and nobody else can reach (I9).

use core::cell::Cell;
use core::ops::Range;

use blindfold_abi::process::{MAP_OBJECT, PR_BLINDFOLD_RELEASE};

use crate::instance::instance;
use crate::kernel::Vetted;
use crate::linux::{
    EAGAIN, EEXIST, EINVAL, EPERM, MADV_REMOVE, MAP_SHARED, PAGE, PROT_READ, PROT_WRITE, Result,
};

/// Where a mapping goes, and what it allows.
#[derive(Clone, Copy)]
pub struct Placement {
    pub address: u64,
    pub length: u64,
    pub protection: u64,
    /// Those of `mmap` that do not say what is mapped.
    pub flags: u64,
}

impl Placement {
    /// Readable and writable, wherever there is room.
    pub fn anywhere(length: u64) -> Self {
        Self { address: 0, length, protection: PROT_READ | PROT_WRITE, flags: 0 }
    }

    /// Maps what some more flags, a descriptor and an offset name.
    pub fn map(self, what: u64, descriptor: u64, offset: u64) -> Result<u64> {
        let Self { address, length, protection, flags } = self;
        call!(mmap, address, length, protection, flags | what, descriptor, offset)
            .vetted(&[EEXIST, EINVAL, EPERM, EAGAIN])
    }
}

/// It starts as zeros, and outlives this for as long as it is mapped.
#[derive(Default)]
pub struct Object {
    /// Names must be first mapped in rising order, so it gets one only then.
    name: Cell<Option<u64>>,
}

impl Object {
    pub fn map(&self, placement: Placement, offset: u64) -> Result<u64> {
        let name = self.name.get().unwrap_or_else(|| instance().object_names.next());
        let address = placement.map(MAP_SHARED | MAP_OBJECT, name, offset)?;
        self.name.set(Some(name));
        Ok(address)
    }

    /// Acts on the address of some of its bytes, which are mapped meanwhile.
    pub fn visit<T>(&self, bytes: Range<u64>, act: impl FnOnce(u64) -> Result<T>) -> Result<T> {
        let skipped = bytes.start % PAGE;
        let length = bytes.end - bytes.start + skipped;
        let window = self.map(Placement::anywhere(length), bytes.start - skipped).vetted(&[])?;
        let result = act(window + skipped);
        _ = call!(munmap, window, length);
        result
    }
}

/// Makes some whole pages of a mapped object zeros again, and gives back their memory.
pub fn discard(start: u64, length: u64) -> Result {
    // After `mlockall`, each new mapping is locked.
    _ = call!(munlock, start, length);
    call!(madvise, start, length, MADV_REMOVE).map(drop).vetted(&[])
}

impl Drop for Object {
    fn drop(&mut self) {
        if let Some(name) = self.name.get() {
            _ = call!(prctl, PR_BLINDFOLD_RELEASE, name);
        }
    }
}
