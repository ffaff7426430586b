// SPDX-License-Identifier: BSD-3-Clause
//! How a call fails. Only a broken invariant panics, and that halts the machine.

use crate::prelude::*;

/// A status, and the address that it is about, if any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error {
    pub status: Status,
    pub address: u64,
}

pub type Result<T = (), E = Error> = core::result::Result<T, E>;

impl Error {
    pub fn at(status: Status, address: u64) -> Self {
        Self { status, address }
    }

    /// What the kernel may know of the address: its page, unless it is only a number.
    pub fn public_address(self) -> u64 {
        use Status::*;
        let is_number =
            matches!(self.status, NeedFrames | NeedHeap | NeedNode | Nothing | FirstUse); // extension
        if is_number { self.address } else { page_of(self.address) }
    }

    /// Whether the program used an address that it may not, which is no fault of the kernel's.
    pub fn is_bad_address(self) -> bool {
        matches!(self.status, Status::Unmapped | Status::Forbidden)
    }

    /// Where the kernel chose the address, a bad one is its fault, and gets this status.
    pub fn blame_kernel(self, status: Status) -> Self {
        if self.is_bad_address() { status.into() } else { self }
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        Self::at(status, 0)
    }
}

/// Fails with the error unless the condition holds.
macro_rules! require {
    ($condition:expr, $error:expr) => {
        if !$condition {
            core::hint::cold_path();
            return Err($error.into());
        }
    };
}
