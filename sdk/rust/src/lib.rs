// SPDX-License-Identifier: BSD-3-Clause
//! Reports, sealing keys and monotonic counters, for a program that is adapted with `--attest`.
//!
//! `docs/guide/attestation.md` describes them. Elsewhere, each call gives [`Error::Unprotected`].
//!
//! ```no_run
//! use blindfold::{Binding, Name};
//!
//! let name = Name::new(Binding::Signer, 1, "database");
//! let key = name.key()?;
//! let generation = name.advance(name.counter()?)?;
//! # Ok::<(), blindfold::Error>(())
//! ```

#![no_std]

use core::fmt;

/// Enough bytes for any report.
pub const REPORT_SIZE: usize = 1024;

/// Why a call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The program is not protected, or was adapted without `--attest`.
    Unprotected,
    /// The version is above the image's.
    NewerVersion,
    /// The image's own version has been retired.
    Retired,
    /// The counter is not at that value.
    Stale,
    /// The device has no counters.
    NoCounters,
    /// The device has no room for another counter.
    Full,
    /// The flash did not take the value.
    Flash,
    /// Another errno.
    Other(i32),
}

impl fmt::Display for Error {
    fn fmt(&self, output: &mut fmt::Formatter) -> fmt::Result {
        output.write_str(match self {
            Self::Unprotected => "the program is not protected, or was adapted without --attest",
            Self::NewerVersion => "the version is above the image's",
            Self::Retired => "the image's version has been retired",
            Self::Stale => "the counter has another value",
            Self::NoCounters => "the device has no monotonic counters",
            Self::Full => "the device has no room for another counter",
            Self::Flash => "the counters' flash has failed",
            Self::Other(errno) => return write!(output, "the call failed with errno {errno}"),
        })
    }
}

impl core::error::Error for Error {}

/// Who else has a key or a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// Only this very image.
    Image = 0,
    /// Its signer's images, from the version on.
    Signer = 1,
}

/// Names a key, and a counter, on this device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name {
    /// Who has it.
    pub binding: Binding,
    /// At most the image's.
    pub version: u64,
    /// Tells it from the program's others.
    pub label: [u8; 32],
}

impl Name {
    /// A name whose label is this text, and then zeros.
    ///
    /// # Panics
    ///
    /// If the text is longer than 32 bytes.
    pub const fn new(binding: Binding, version: u64, text: &str) -> Self {
        let mut label = [0; 32];
        label.split_at_mut(text.len()).0.copy_from_slice(text.as_bytes());
        Self { binding, version, label }
    }

    /// The sealing key.
    pub fn key(&self) -> Result<[u8; 32], Error> {
        let mut key = [0; 32];
        // SAFETY: the call reads the label, and writes 32 bytes.
        unsafe { ask::<4>(self.and(key.as_mut_ptr() as u64)) }.map(|_| key)
    }

    /// The counter, which starts at 0.
    pub fn counter(&self) -> Result<u64, Error> {
        // SAFETY: the call only reads the label.
        unsafe { ask::<5>(self.and(0)) }
    }

    /// Adds one to the counter if it is at `value`, and returns the sum once that is stored.
    pub fn advance(&self, value: u64) -> Result<u64, Error> {
        // SAFETY: the call only reads the label.
        unsafe { ask::<5>(self.and(value.saturating_add(1))) }
    }

    fn and(&self, last: u64) -> [u64; 4] {
        [self.binding as u64, self.version, self.label.as_ptr() as u64, last]
    }
}

/// A signed report over `data`, in the first bytes of `buffer`.
pub fn report<'a>(data: &[u8; 64], buffer: &'a mut [u8; REPORT_SIZE]) -> Result<&'a [u8], Error> {
    let arguments = [data.as_ptr() as u64, buffer.as_mut_ptr() as u64, REPORT_SIZE as u64, 0];
    // SAFETY: the call reads the data, and writes within the buffer.
    let length = unsafe { ask::<3>(arguments) }?;
    buffer.get(..length as usize).ok_or(Error::Unprotected)
}

/// For good, keeps this device from starting any of the signer's images that are below `version`.
/// Returns the lowest that it now starts.
pub fn retire_below(version: u64) -> Result<u64, Error> {
    // SAFETY: the call touches no memory.
    unsafe { ask::<6>([version, 0, 0, 0]) }
}

/// # Safety
///
/// The addresses among the arguments must be valid for what the call does.
#[cfg(all(target_arch = "aarch64", any(target_os = "linux", target_os = "none")))]
unsafe fn ask<const IMMEDIATE: u16>([mut x0, x1, x2, x3]: [u64; 4]) -> Result<u64, Error> {
    // SAFETY: the caller vouches for the addresses. Without a Guardian, Linux takes this for a
    // system call that it does not have.
    unsafe {
        core::arch::asm!("svc {}", const IMMEDIATE, inout("x0") x0, in("x1") x1, in("x2") x2,
            in("x3") x3, in("x8") 0xbf00_u64, options(nostack));
    }
    Err(match x0.wrapping_neg() {
        5 => Error::Flash,
        13 => Error::NewerVersion,
        19 => Error::NoCounters,
        28 => Error::Full,
        38 => Error::Unprotected,
        116 => Error::Stale,
        128 => Error::Retired,
        errno @ 1..4096 => Error::Other(errno as i32),
        _ => return Ok(x0),
    })
}

/// # Safety
///
/// It does nothing: no Guardian runs on such a machine.
#[cfg(not(all(target_arch = "aarch64", any(target_os = "linux", target_os = "none"))))]
unsafe fn ask<const IMMEDIATE: u16>(_: [u64; 4]) -> Result<u64, Error> {
    Err(Error::Unprotected)
}
