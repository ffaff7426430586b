// SPDX-License-Identifier: BSD-3-Clause
//! Signed images, each verified and loaded once however many processes run it.

mod loading;
mod shelf;

use alloc::vec::Vec;

use blindfold_abi::PAGE_SIZE;
use blindfold_abi::image::{Digest, Manifest};
use blindfold_abi::policy::Policy;
use blindfold_abi::status::Status;
use blindfold_crypto::{Hasher, PageKey};
use blindfold_guards::Guard;

pub use loading::{Header, Loading};
pub use shelf::Images;

use crate::frames::{Frame, HiddenFrame, Memory};
use crate::platform::{Machine, Result};

const DIGEST_SIZE: u64 = size_of::<Digest>() as u64;

/// Nothing in it changes once it is loaded, so it needs no lock.
pub struct Image {
    pub manifest: Manifest,
    pub policy: Policy,
    /// The id of page 0, which also names this loading of the image.
    pub id: u64,
    /// The signed part of its header.
    signed: Vec<u8>,
    key: PageKey,
    /// The frames that hold its pages' digests.
    digests: Vec<HiddenFrame>,
}

impl Image {
    /// The id that a page has in every process, until it is written.
    pub fn page_id(&self, index: u64) -> Option<u64> {
        (index < self.manifest.pages.get().into()).then(|| self.id + index)
    }

    /// Hides a frame, checks that it holds this page as stored, and decrypts it.
    pub fn open_page(&self, memory: &Memory<impl Machine>, index: u64, frame: Frame) -> Result {
        let id = self.page_id(index).ok_or(Status::BadArgument)?;
        let mut expected = Digest::default();
        let list = &self.digests[(index * DIGEST_SIZE / PAGE_SIZE) as usize];
        memory.read_bytes(list.start().after(index * DIGEST_SIZE), &mut expected);
        memory.fill_clear(frame, id, |frame| {
            memory.with_page(frame, |page| {
                let mut hasher = Hasher::new(&self.manifest);
                hasher.update(page);
                Guard::PageDigest.require(hasher.finish() == expected, Status::AlteredImage)?;
                if index >= self.manifest.startup_pages.get().into() {
                    self.key.apply(index, page);
                }
                Ok(())
            })
        })
    }

    fn unload(self, memory: &Memory<impl Machine>) {
        self.digests.into_iter().for_each(|frame| memory.put_spare(frame));
    }
}
