// SPDX-License-Identifier: BSD-3-Clause
//! The two suites that an image can name: how its pages are hashed and encrypted.

use aes::Aes256Enc;
use aes::cipher::{InnerIvInit, KeyInit, KeyIvInit, StreamCipher, StreamCipherCore};
use blake2::{Blake2b256, Digest as _};
use blindfold_abi::Page;
use blindfold_abi::image::{CIPHER_AES, Digest, Manifest};
use chacha20::ChaCha20;
use sha2::Sha256;

use crate::{Secret, nonce};

type AesCtr<'a> = ctr::CtrCore<&'a Aes256Enc, ctr::flavors::Ctr32BE>;

/// BLAKE2b-256, for all but pages and their list, whatever the suite.
pub fn digest(bytes: &[u8]) -> Digest {
    Blake2b256::digest(bytes).into()
}

/// Computes the digest of a page, or of the list of those, from pieces. SHA-256 goes with AES.
pub struct Hasher(Option<Sha256>, Blake2b256);

impl Hasher {
    /// The hash that `manifest` names.
    pub fn new(manifest: &Manifest) -> Self {
        Self((manifest.cipher == CIPHER_AES).then(Sha256::new), Blake2b256::new())
    }

    /// Adds the next piece.
    pub fn update(&mut self, bytes: &[u8]) {
        if let Some(sha) = &mut self.0 { sha.update(bytes) } else { self.1.update(bytes) }
    }

    /// The digest of all the pieces.
    pub fn finish(self) -> Digest {
        self.0.map_or_else(|| self.1.finalize(), Sha256::finalize).into()
    }
}

/// The key of one image's pages, with its round keys if the image uses AES.
#[derive(Clone)]
pub struct PageKey(pub(crate) Secret, Option<Aes256Enc>);

impl PageKey {
    pub(crate) fn new(cipher: u32, key: Secret) -> Self {
        let aes = (cipher == CIPHER_AES).then(|| Aes256Enc::new((&*key).into()));
        Self(key, aes)
    }

    /// Encrypts or decrypts the image's page number `index`.
    pub fn apply(&self, index: u64, page: &mut Page) {
        // AES starts from the same nonce as ChaCha20, followed by a block counter of 0.
        let (iv, page) = (u128::from(index).to_le_bytes().into(), page.as_mut_slice());
        match &self.1 {
            Some(aes) => AesCtr::inner_iv_init(aes, &iv).apply_keystream_partial(page.into()),
            None => ChaCha20::new((&*self.0).into(), &nonce(index)).apply_keystream(page),
        }
    }
}
