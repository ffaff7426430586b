// SPDX-License-Identifier: BSD-3-Clause
//! Checks an image's signature, and opens its page key.

use blindfold_abi::image::{self, Manifest, Signature, WrappedKey};
use blindfold_abi::status::Status;
use blindfold_abi::{PAGE_SIZE, Page};
use chacha20::ChaCha20;
use chacha20::cipher::{KeyIvInit, StreamCipher};
use ed25519_dalek::VerifyingKey;
use hpke::aead::AeadTag;
use hpke::{Deserializable, HpkeError, Kem as _, OpModeR, Serializable};
use zerocopy::{FromBytes, IntoBytes};

use crate::{Secret, digest, nonce};

pub(crate) type Aead = hpke::aead::ChaCha20Poly1305;
pub(crate) type Kdf = hpke::kdf::HkdfSha256;
pub(crate) type Kem = hpke::kem::X25519HkdfSha256;

/// The most scratch pages that a manifest can ask for.
pub const MAX_SCRATCH_PAGES: u32 = 256;

/// Keeps a signature of an image from meaning anything else, and the reverse.
const DOMAIN: [u8; 32] = *b"Blindfold image signature, v1\0\0\0";

/// Bytes in an instruction.
const INSTRUCTION_SIZE: u32 = 4;

/// The key of one image's pages.
pub struct PageKey(pub(crate) Secret);

impl PageKey {
    /// Encrypts or decrypts the image's page number `index`.
    pub fn apply(&self, index: u64, page: &mut Page) {
        ChaCha20::new((&*self.0).into(), &nonce(index)).apply_keystream(page);
    }
}

/// A device's X25519 key.
pub struct DeviceKey {
    secret: <Kem as hpke::Kem>::PrivateKey,
    public: [u8; 32],
}

impl DeviceKey {
    /// The key with this private half.
    pub fn new(secret: &[u8; 32]) -> Self {
        let secret = Deserializable::from_bytes(secret).expect("any 32 bytes are an X25519 key");
        let public = Kem::sk_to_pk(&secret).to_bytes().into();
        Self { secret, public }
    }

    /// The public half.
    pub fn public(&self) -> [u8; 32] {
        self.public
    }

    /// Does [`verify`], and opens the page key that is wrapped for this device.
    pub fn unwrap(&self, signed: &[u8]) -> Result<PageKey, Status> {
        let (manifest, keys) = verified(signed)?;
        let wrapped = keys.iter().find(|key| key.device == self.public);
        self.open(manifest, wrapped.ok_or(Status::WrongDevice)?).map_err(|_| Status::WrongDevice)
    }

    fn open(&self, manifest: &Manifest, wrapped: &WrappedKey) -> Result<PageKey, HpkeError> {
        let mut key = Secret::new(wrapped.key);
        hpke::single_shot_open_inout_detached::<Aead, Kdf, Kem>(
            &OpModeR::Base,
            &self.secret,
            &Deserializable::from_bytes(&wrapped.encapsulated)?,
            manifest.as_bytes(),
            key.as_mut_slice().into(),
            &[],
            &AeadTag::from_bytes(&wrapped.tag)?,
        )?;
        Ok(PageKey(key))
    }
}

/// Checks the form and the signature of a manifest, its wrapped keys and their signature.
///
/// Anyone can sign, so this says only that the manifest's own signer vouches for it.
pub fn verify(signed: &[u8]) -> Result<&Manifest, Status> {
    verified(signed).map(|(manifest, _)| manifest)
}

fn verified(signed: &[u8]) -> Result<(&Manifest, &[WrappedKey]), Status> {
    let (body, signature) = Signature::ref_from_suffix(signed).map_err(|_| Status::BadImage)?;
    let (manifest, keys) = Manifest::ref_from_prefix(body).map_err(|_| Status::BadImage)?;
    if manifest.magic != image::MAGIC {
        return Err(Status::BadImage);
    }
    if manifest.version != image::VERSION || manifest.cipher != image::CIPHER_CHACHA20 {
        return Err(Status::UnknownFormat);
    }
    let keys = <[WrappedKey]>::ref_from_bytes(keys).map_err(|_| Status::BadImage)?;
    if keys.len() != manifest.devices.get() as usize || !is_consistent(manifest) {
        return Err(Status::BadImage);
    }
    VerifyingKey::from_bytes(&manifest.signer)
        .and_then(|signer| signer.verify_strict(message(body).as_flattened(), &signature.into()))
        .map_err(|_| Status::BadSignature)?;
    Ok((manifest, keys))
}

/// What is signed for a manifest and its wrapped keys.
pub(crate) fn message(body: &[u8]) -> [[u8; 32]; 2] {
    [DOMAIN, digest(body)]
}

fn is_consistent(manifest: &Manifest) -> bool {
    let pages = manifest.pages.get();
    let startup_pages = manifest.startup_pages.get();
    let offset = manifest.pages_offset.get();
    let is_startup_code = |at: u32| {
        at.is_multiple_of(INSTRUCTION_SIZE) && u64::from(at) < u64::from(startup_pages) * PAGE_SIZE
    };
    (1..=image::MAX_DEVICES).contains(&manifest.devices.get())
        && pages <= image::MAX_PAGES
        && startup_pages <= pages
        && manifest.scratch_pages.get() <= MAX_SCRATCH_PAGES
        && offset.is_multiple_of(PAGE_SIZE)
        && offset <= i64::MAX as u64 - u64::from(pages) * PAGE_SIZE
        && is_startup_code(manifest.entry.get())
        && is_startup_code(manifest.signal_return.get())
}
