// SPDX-License-Identifier: BSD-3-Clause
//! BLAKE2b-256, for pages and for the list of their digests.

use blake2::digest::consts::U32;
use blake2::{Blake2b, Digest as _};
use blindfold_abi::image::Digest;

/// Computes a [`digest`] from pieces.
#[derive(Clone, Default)]
pub struct Hasher(Blake2b<U32>);

impl Hasher {
    /// Adds the next piece.
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// The digest of all the pieces.
    pub fn finish(self) -> Digest {
        self.0.finalize().into()
    }
}

/// The digest of `bytes`.
pub fn digest(bytes: &[u8]) -> Digest {
    let mut hasher = Hasher::default();
    hasher.update(bytes);
    hasher.finish()
}
