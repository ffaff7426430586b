// SPDX-License-Identifier: BSD-3-Clause
//! From the kernel's copy of a header to a loaded image.

use alloc::{sync::Arc, vec::Vec};

use blindfold_abi::PAGE_SIZE;
use blindfold_abi::call::Create;
use blindfold_abi::image::{MAX_DEVICES, Manifest};
use blindfold_abi::policy::Policy;
use blindfold_abi::status::Status;
use blindfold_crypto::{Hasher, PageKey};
use blindfold_guards::Guard;
use zerocopy::IntoBytes;

use super::{Image, Images};
use crate::frames::{HiddenFrame, Memory, reserve};
use crate::platform::{Budget, Machine, Result, require};

/// What it takes to hash a page, without instructions for that.
const HASH_COST: u64 = 40_000;
const COMPARE_COST: u64 = 3_000;

/// The Guardian's copy of the signed part of a header, which has not been verified.
pub struct Header {
    pub manifest: Manifest,
    pub(super) signed: Vec<u8>,
    /// Room for the frames of its digests, so that the costly check is not made twice for want of it.
    digests: Vec<HiddenFrame>,
}

impl Header {
    pub fn read(memory: &Memory<impl Machine>, create: &Create) -> Result<Self> {
        let length = create.header_length as usize;
        require(length >= size_of::<Manifest>(), Status::BadImage)?;
        let manifest: Manifest = memory.get_kernel(create.header)?;
        let is_bounded = manifest.devices <= MAX_DEVICES && manifest.pages <= manifest.max_pages();
        require(is_bounded, Status::BadImage)?;
        require(manifest.header_length() == length, Status::BadImage)?;

        let (mut signed, mut digests) = (Vec::new(), Vec::new());
        reserve(&mut signed, manifest.signed_length())?;
        reserve(&mut digests, manifest.list_length().div_ceil(PAGE_SIZE as usize))?;
        signed.resize(manifest.signed_length(), 0);
        memory.read_kernel(create.header, &mut signed)?;
        require(signed.starts_with(manifest.as_bytes()), Status::BadImage)?;
        Ok(Self { manifest, signed, digests })
    }

    /// The image that this header describes, once it has been verified and has given its key.
    pub(super) fn into_image(self, memory: &Memory<impl Machine>, key: PageKey) -> Result<Image> {
        let Self { manifest, signed, digests } = self;
        let policy = Policy::of(&signed).ok_or(Status::UnknownFormat)?;
        let id = memory.fresh_ids(manifest.pages.get().into());
        Ok(Image { manifest, policy, id, signed, key, digests })
    }
}

/// An image whose header has been verified.
#[allow(clippy::large_enum_variant, reason = "there is no heap to spare while it is verified")]
pub(super) enum Verified {
    /// Its own digests would do, but a damaged file must fail whatever ran before it.
    Loaded(Arc<Image>),
    /// With the hash of its list so far.
    New(Image, Hasher),
}

/// An image whose list of digests is being checked: against the signed root, or against the list that
/// matched that when the image was loaded.
pub struct Loading {
    image: Verified,
    /// How many bytes of the list have been checked.
    done: u64,
}

impl Loading {
    pub(super) fn new(image: Verified) -> Self {
        Self { image, done: 0 }
    }

    pub fn image(&self) -> &Image {
        self.image.get()
    }

    /// Whether the image is not loaded yet, and so lies in this core's arena.
    pub fn is_new(&self) -> bool {
        matches!(self.image, Verified::New(..))
    }

    /// Takes a step through the list, which follows the signed part of the kernel's header. What is
    /// kept is the copy that was hashed.
    pub fn read_digests(&mut self, memory: &Memory<impl Machine>, header: u64) -> Result {
        let length = self.image().manifest.list_length() as u64;
        let list = header.wrapping_add(self.image().signed.len() as u64);
        let (mut budget, mut buffer) = (Budget::step(), [0; PAGE_SIZE as usize]);
        while self.done < length {
            budget.spend(if self.is_new() { HASH_COST } else { COMPARE_COST })?;
            let part = &mut buffer[..PAGE_SIZE.min(length - self.done) as usize];
            memory.read_kernel(list.wrapping_add(self.done), part)?;
            match &mut self.image {
                Verified::Loaded(image) => {
                    let kept = &image.digests[(self.done / PAGE_SIZE) as usize];
                    let is_same = memory.starts_with(kept.start(), part);
                    Guard::MerkleRoot.require(is_same, Status::AlteredImage)?;
                }
                Verified::New(image, hasher) => {
                    let frame = memory.get_spare((length - self.done).div_ceil(PAGE_SIZE))?;
                    memory.write_bytes(frame.start(), part);
                    image.digests.push(frame);
                    hasher.update(part);
                }
            }
            self.done += part.len() as u64;
        }
        Ok(())
    }

    /// Comes once the whole list has been read, and there is room for a few allocations.
    pub fn finish(self, memory: &Memory<impl Machine>, images: &Images) -> Result<Arc<Image>> {
        match self.image {
            Verified::Loaded(image) => Ok(image),
            Verified::New(image, hasher) => {
                if !Guard::MerkleRoot.passes(hasher.finish() == image.manifest.root) {
                    image.unload(memory);
                    return Err(Status::AlteredImage.into());
                }
                Ok(images.add(memory, image))
            }
        }
    }

    pub fn abandon(self, memory: &Memory<impl Machine>) {
        self.image.abandon(memory);
    }
}

impl Verified {
    pub(super) fn new(image: Image) -> Self {
        let hasher = Hasher::new(&image.manifest);
        Self::New(image, hasher)
    }

    fn get(&self) -> &Image {
        match self {
            Self::Loaded(image) => image,
            Self::New(image, _) => image,
        }
    }

    fn abandon(self, memory: &Memory<impl Machine>) {
        if let Self::New(image, _) = self {
            image.unload(memory);
        }
    }
}
