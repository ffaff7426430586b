// SPDX-License-Identifier: BSD-3-Clause
//! The format of an adapted program.
//!
//! The file is an ELF whose public stub hands the kernel a header:
//!
//! ```text
//! Manifest | Policy, from format 2 | WrappedKey for each device | Signature | Digest of each page
//! ```
//!
//! The pages lie at `pages_offset`. The first `startup_pages` are the cover and the
//! trampolines, in clear text. The rest are encrypted. A digest covers a page as it is stored.

use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

/// The first bytes of a header.
pub const MAGIC: [u8; 8] = *b"BLINDFLD";

/// The version of this format, for an image with no [`Policy`](crate::policy::Policy).
pub const VERSION: u32 = 1;

/// ChaCha20 for pages and BLAKE2b-256 for digests.
pub const CIPHER_CHACHA20: u32 = 1;

/// AES-256-CTR for pages and SHA-256 for digests.
pub const CIPHER_AES: u32 = 2;

/// The most devices that one image can name.
pub const MAX_DEVICES: u32 = 128;

/// The most pages in one image: 4 GiB.
pub const MAX_PAGES: u32 = 1 << 20;

/// The hash of a page, or of the list of those.
pub type Digest = [u8; 32];

/// An Ed25519 signature.
pub type Signature = [u8; 64];

/// What the signer vouches for.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Manifest {
    /// [`MAGIC`]
    pub magic: [u8; 8],
    /// [`VERSION`] or [`VERSION_WITH_POLICY`](crate::policy::VERSION_WITH_POLICY)
    pub version: U32,
    /// [`CIPHER_CHACHA20`] or [`CIPHER_AES`]
    pub cipher: U32,
    /// The signer's Ed25519 public key.
    pub signer: [u8; 32],
    /// The Merkle root: the digest of the pages' digests.
    pub root: Digest,
    /// Where page 0 lies in the file. A multiple of the page size.
    pub pages_offset: U64,
    /// How many pages there are.
    pub pages: U32,
    /// How many of them are mapped, readable and executable, when the process starts.
    pub startup_pages: U32,
    /// How many writable pages of zeros follow those in memory.
    pub scratch_pages: U32,
    /// Where the process starts, in bytes from page 0.
    pub entry: U32,
    /// Where signal handlers return to, in bytes from page 0.
    pub signal_return: U32,
    /// How many wrapped keys follow.
    pub devices: U32,
}

/// The page key, which one device can open: HPKE, with the manifest and policy as its `info`.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct WrappedKey {
    /// The device's X25519 public key.
    pub device: [u8; 32],
    /// HPKE's encapsulated key.
    pub encapsulated: [u8; 32],
    /// The page key, encrypted.
    pub key: [u8; 32],
    /// Its authentication tag.
    pub tag: [u8; 16],
}

impl Manifest {
    /// The length of the header up to the end of the signature. The digests follow.
    pub fn signed_length(&self) -> usize {
        let keys = self.devices.get() as usize * size_of::<WrappedKey>();
        self.measured_length() + keys + size_of::<Signature>()
    }

    /// The length of the whole header.
    pub fn header_length(&self) -> usize {
        self.signed_length() + self.pages.get() as usize * size_of::<Digest>()
    }
}
