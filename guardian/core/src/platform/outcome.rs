// SPDX-License-Identifier: BSD-3-Clause
//! How a call fails. Only a broken invariant panics, and that halts the machine.

use blindfold_abi::status::{Class, Status};
use blindfold_guards::Guard;

use crate::arch::page_of;

/// A status, and the address or the number that it is about, if any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failure {
    pub status: Status,
    pub detail: u64,
}

pub type Result<T = (), E = Failure> = core::result::Result<T, E>;

impl Failure {
    pub fn new(status: Status, detail: u64) -> Self {
        Self { status, detail }
    }

    /// What the kernel may know of the detail: of an address, only its page.
    pub fn public_detail(self) -> u64 {
        use Status::{FirstUse, NeedFrames, NeedHeap, NeedNode, NoDigests, Nothing, Watched};
        let is_number = matches!(
            self.status,
            NeedFrames | NeedHeap | NeedNode | Nothing | FirstUse | NoDigests | Watched
        ) || matches!(self.status, Status::UnknownCore | Status::UnknownFeature);
        if Guard::NeedPage.passes(is_number) { self.detail } else { page_of(self.detail) }
    }

    /// Whether the call can go on once the kernel has supplied something, or has waited.
    pub fn is_need(self) -> bool {
        self.status.class() == Class::Need
    }

    /// Whether the program used an address that it may not, which is no fault of the kernel's.
    pub fn is_bad_address(self) -> bool {
        matches!(self.status, Status::Unmapped | Status::Forbidden)
    }

    /// Where the kernel chose the address, a bad one is its fault, and gets this status.
    pub fn blame_kernel(self, status: Status) -> Self {
        if self.is_bad_address() { status.into() } else { self }
    }

    /// For where the program's bad address is no reason to stop.
    pub fn unless_bad_address(self) -> Result {
        if self.is_bad_address() { Ok(()) } else { Err(self) }
    }
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        Self::new(status, 0)
    }
}

/// Fails unless the condition holds.
#[inline(always)]
pub fn require<E>(condition: bool, failure: E) -> Result<(), E> {
    if condition {
        Ok(())
    } else {
        core::hint::cold_path();
        Err(failure)
    }
}

/// Acts on each item of a list up to the first failure, and returns how many came before that.
#[inline(always)]
pub fn count_done<T: Copy>(list: &[T], mut act: impl FnMut(T) -> Result) -> u64 {
    list.iter().position(|&item| act(item).is_err()).unwrap_or(list.len()) as u64
}
