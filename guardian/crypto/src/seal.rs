// SPDX-License-Identifier: BSD-3-Clause
//! Pages that the kernel may hold, under a key that lasts one boot.
//!
//! No seal outlives the firmware that made it, so each build takes the cipher that it runs fastest.

#[cfg(target_feature = "aes")]
use aes_gcm::Aes256Gcm as Cipher;
use blindfold_abi::{Page, call::Seal, status::Status};
use blindfold_guards::Guard;
#[cfg(not(target_feature = "aes"))]
use chacha20poly1305::ChaCha20Poly1305 as Cipher;
use chacha20poly1305::{AeadInOut, KeyInit};
use core::sync::atomic::{AtomicU64, Ordering};

use crate::{Random, Secret, nonce};

/// Seals and unseals pages.
pub struct Sealer {
    cipher: Cipher,
    /// At one seal a nanosecond, it would wrap after five centuries.
    next_nonce: AtomicU64,
}

impl Sealer {
    /// A sealer with a fresh key.
    pub fn new(random: &mut Random) -> Self {
        let mut key = Secret::default();
        random.fill(&mut *key);
        Self { cipher: Cipher::new((&*key).into()), next_nonce: AtomicU64::new(1) }
    }

    /// Encrypts `page` in place, and binds it to `id`.
    pub fn seal(&self, id: u64, page: &mut Page) -> Seal {
        let number = self.next_nonce.fetch_add(1, Ordering::Relaxed);
        let page = page.as_mut_slice().into();
        let tag = self.cipher.encrypt_inout_detached(&nonce(number), &binding(id), page);
        Seal { id, nonce: number, tag: tag.expect("a page is within the limit").into() }
    }

    /// Decrypts `page` in place, or leaves it alone if it or `seal` was changed.
    pub fn unseal(&self, seal: &Seal, page: &mut Page) -> Result<(), Status> {
        let (page, tag) = (page.as_mut_slice().into(), seal.tag.into());
        let opened =
            self.cipher.decrypt_inout_detached(&nonce(seal.nonce), &binding(seal.id), page, &tag);
        Guard::SealTag.require(opened.is_ok(), Status::BadSeal)
    }
}

/// The associated data of a page with this id.
fn binding(id: u64) -> [u8; 8] {
    if Guard::SealId.is_on() { id.to_le_bytes() } else { [0; _] }
}
