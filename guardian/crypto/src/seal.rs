// SPDX-License-Identifier: BSD-3-Clause
//! Pages that the kernel may hold: ChaCha20-Poly1305 under a key that lasts one boot.

use blindfold_abi::Page;
use blindfold_abi::call::Seal;
use blindfold_abi::status::Status;
use chacha20poly1305::{AeadInOut, ChaCha20Poly1305, KeyInit};

use crate::{Random, nonce};

/// Seals and unseals pages.
pub struct Sealer {
    cipher: ChaCha20Poly1305,
    /// The last nonce used. At one seal a nanosecond, it would wrap after five centuries.
    sealed: u64,
}

impl Sealer {
    /// A sealer with a fresh key.
    pub fn new(random: &mut Random) -> Self {
        let cipher = ChaCha20Poly1305::new((&*random.secret()).into());
        Self { cipher, sealed: 0 }
    }

    /// Encrypts `page` in place, and binds it to `id`.
    pub fn seal(&mut self, id: u64, page: &mut Page) -> Seal {
        self.sealed += 1;
        let tag = self
            .cipher
            .encrypt_inout_detached(
                &nonce(self.sealed),
                &id.to_le_bytes(),
                page.as_mut_slice().into(),
            )
            .expect("a page is shorter than the cipher's limit");
        Seal { id, nonce: self.sealed, tag: tag.into() }
    }

    /// Decrypts `page` in place, or leaves it alone if it or `seal` was changed.
    pub fn unseal(&self, seal: &Seal, page: &mut Page) -> Result<(), Status> {
        let id = seal.id.to_le_bytes();
        self.cipher
            .decrypt_inout_detached(
                &nonce(seal.nonce),
                &id,
                page.as_mut_slice().into(),
                &seal.tag.into(),
            )
            .map_err(|_| Status::BadSeal)
    }
}
