// SPDX-License-Identifier: BSD-3-Clause
//! The suites that an image can name: how its pages are hashed and encrypted.

use aes::cipher::{InnerIvInit, KeyInit, KeyIvInit, StreamCipher, StreamCipherCore};
use aes::{Aes256Enc, Block};
use blake2::{Blake2b256, Digest as _};
use blindfold_abi::Page;
use blindfold_abi::image::{CIPHER_AES, CIPHER_CHACHA20_BLAKE2, Digest, Manifest};
use chacha20::ChaCha20;
use sha2::Sha256;

use crate::{Secret, nonce};

type AesCtr<'a> = ctr::CtrCore<&'a Aes256Enc, ctr::flavors::Ctr32BE>;

/// BLAKE2b-256, for all but pages and their list, whatever the suite.
pub fn digest(bytes: &[u8]) -> Digest {
    Blake2b256::digest(bytes).into()
}

/// Computes the digest of a page, or of the list of those, from pieces.
#[allow(clippy::large_enum_variant, missing_docs, reason = "there is no heap to spare for it")]
pub enum Hasher {
    Blake2(Blake2b256),
    Sha256(Sha256),
    /// It hashes the four quarters of a page at once, with NEON.
    Blake3(blake3::Hasher),
}

impl Hasher {
    /// The hash that `manifest` names.
    pub fn new(manifest: &Manifest) -> Self {
        match manifest.cipher.get() {
            CIPHER_CHACHA20_BLAKE2 => Self::Blake2(Blake2b256::new()),
            CIPHER_AES => Self::Sha256(Sha256::new()),
            _ => Self::Blake3(blake3::Hasher::new()),
        }
    }

    /// Adds the next piece.
    pub fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Blake2(hasher) => hasher.update(bytes),
            Self::Sha256(hasher) => hasher.update(bytes),
            Self::Blake3(hasher) => _ = hasher.update(bytes),
        }
    }

    /// The digest of all the pieces.
    pub fn finish(self) -> Digest {
        match self {
            Self::Blake2(hasher) => hasher.finalize().into(),
            Self::Sha256(hasher) => hasher.finalize().into(),
            Self::Blake3(hasher) => hasher.finalize().into(),
        }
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
        let iv = u128::from(index).to_le_bytes().into();
        match &self.1 {
            Some(aes) => apply_stream(AesCtr::inner_iv_init(aes, &iv), page),
            None => ChaCha20::new((&*self.0).into(), &nonce(index)).apply_keystream(page),
        }
    }
}

/// The crate's own way of applying the stream takes over half as long as the cipher itself.
fn apply_stream(mut counter: AesCtr, page: &mut Page) {
    let mut blocks = [Block::default(); 32];
    for piece in page.chunks_exact_mut(size_of_val(&blocks)) {
        counter.write_keystream_blocks(&mut blocks);
        piece
            .iter_mut()
            .zip(Block::slice_as_flattened(&blocks))
            .for_each(|(byte, key)| *byte ^= key);
    }
}
