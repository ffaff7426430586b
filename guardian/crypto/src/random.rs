// SPDX-License-Identifier: BSD-3-Clause
//! Random bytes from a seed.

use chacha20::ChaCha20;
use chacha20::cipher::{KeyIvInit, StreamCipher};

use crate::{Secret, nonce};

/// ChaCha20's key stream. Each request replaces the key, so the state reveals no earlier output.
pub struct Random(Secret);

impl Random {
    /// A generator that is as unpredictable as `seed`.
    pub fn new(seed: [u8; 32]) -> Self {
        Self(seed.into())
    }

    /// Another generator, which says nothing of this one.
    pub fn split(&mut self) -> Self {
        let mut seed = Secret::default();
        self.fill(&mut *seed);
        Self(seed)
    }

    /// Overwrites `bytes`.
    pub fn fill(&mut self, bytes: &mut [u8]) {
        let mut stream = ChaCha20::new((&*self.0).into(), &nonce(0));
        for output in [&mut self.0[..], bytes] {
            output.fill(0);
            stream.apply_keystream(output);
        }
    }
}
