// SPDX-License-Identifier: BSD-3-Clause
//! The Guardian's cryptography: signed images, wrapped keys and sealed pages.
//!
//! Every primitive comes from a crate. This one only fixes how they are combined.

#![no_std]
#![forbid(unsafe_code)]

#[cfg(feature = "adapt")]
mod adapt;
mod hash;
mod image;
mod random;
mod seal;

#[cfg(feature = "adapt")]
pub use adapt::Signer;
pub use hash::{Hasher, digest};
pub use image::{DeviceKey, MAX_SCRATCH_PAGES, PageKey, verify};
pub use random::Random;
pub use seal::Sealer;

/// A 256-bit secret, wiped when dropped.
type Secret = zeroize::Zeroizing<[u8; 32]>;

/// ChaCha20's 96-bit nonce for a number.
fn nonce(number: u64) -> chacha20::Nonce {
    let mut nonce = chacha20::Nonce::default();
    nonce[..size_of::<u64>()].copy_from_slice(&number.to_le_bytes());
    nonce
}
