// SPDX-License-Identifier: BSD-3-Clause
//! The images that are loaded, some of which no process runs.

use alloc::{collections::LinkedList, sync::Arc};

use blindfold_abi::status::Status;
use blindfold_crypto::{DeviceKey, PageKey};
use blindfold_guards::Guard;

use super::loading::Verified;
use super::{Header, Image, Loading};
use crate::frames::Memory;
use crate::platform::{Cpu, Lock, Machine, Marker, Rank, Result};

/// How many images stay loaded with no process, so that starting one again is cheap.
const IDLE_IMAGES: usize = 8;

struct Shelved {
    image: Arc<Image>,
    /// Later starts have greater numbers.
    last_start: u64,
}

pub struct Images {
    device: DeviceKey,
    /// Each link of the list lies in the arena of its own image.
    loaded: Lock<LinkedList<Shelved>>,
}

impl Images {
    pub fn new(device_secret: &[u8; 32]) -> Self {
        Self { device: DeviceKey::new(device_secret), loaded: Lock::default() }
    }

    /// A word of the device's public key, by which the kernel finds its permit in an image.
    #[inline(never)]
    pub fn device_key(&self, word: u64) -> Result<u64> {
        let words: [u64; 4] = zerocopy::transmute!(self.device.public());
        Ok(*words.get(word as usize).ok_or(Status::BadArgument)?)
    }

    /// Checks a header's signature and opens its key, unless that very header is loaded. The
    /// caller holds no lock, and this allocates nothing.
    pub fn verify(&self, memory: &Memory<impl Machine>, header: Header) -> Result<Loading> {
        if let Some(image) = self.find(memory, |image| image.signed == header.signed) {
            return Ok(Loading::new(Verified::Loaded(image)));
        }
        memory.cpu().mark(Marker::PublicKeyBegun);
        let opened = self.device.open(&header.signed);
        memory.cpu().mark(Marker::PublicKeyEnded);
        let key = match opened {
            Ok((_, key)) => key,
            Err(Status::WrongDevice) if !Guard::BoundKey.is_on() => {
                self.borrow_key(memory, &header)?
            }
            Err(status) => return Err(status.into()),
        };
        Ok(Loading::new(Verified::new(header.into_image(memory, key)?)))
    }

    /// What a key that was not bound to its manifest would allow: any manifest for the same pages.
    fn borrow_key(&self, memory: &Memory<impl Machine>, header: &Header) -> Result<PageKey> {
        let twin = self.find(memory, |image| image.manifest.root == header.manifest.root);
        Ok(twin.ok_or(Status::WrongDevice)?.key.clone())
    }

    pub fn with_id(&self, memory: &Memory<impl Machine>, id: u64) -> Option<Arc<Image>> {
        self.find(memory, |image| image.id == id)
    }

    fn find(
        &self,
        memory: &Memory<impl Machine>,
        is_it: impl Fn(&Image) -> bool,
    ) -> Option<Arc<Image>> {
        let mut loaded = self.loaded.lock(memory.cpu(), Rank::Images);
        let found = loaded.iter_mut().find(|shelved| is_it(&shelved.image))?;
        found.last_start = memory.fresh_id();
        Some(found.image.clone())
    }

    pub(super) fn add(&self, memory: &Memory<impl Machine>, image: Image) -> Arc<Image> {
        self.keep_idle(memory, IDLE_IMAGES - 1);
        let image = Arc::new(image);
        let shelved = Shelved { image: image.clone(), last_start: memory.fresh_id() };
        self.loaded.lock(memory.cpu(), Rank::Images).push_front(shelved);
        image
    }

    /// Comes after a process has ended.
    pub fn trim(&self, memory: &Memory<impl Machine>) {
        self.keep_idle(memory, IDLE_IMAGES);
    }

    /// Of the images that no process runs, keeps only those that were started last.
    pub fn keep_idle(&self, memory: &Memory<impl Machine>, most: usize) {
        while let Some(image) = self.take_oldest(memory.cpu(), most) {
            image.unload(memory);
        }
    }

    fn take_oldest(&self, cpu: &impl Cpu, most: usize) -> Option<Image> {
        let mut loaded = self.loaded.lock(cpu, Rank::Images);
        // Only this list can give out an image that nothing else holds.
        let idle = loaded.iter().filter(|shelved| Arc::strong_count(&shelved.image) == 1);
        let oldest = idle.clone().map(|shelved| shelved.last_start).min();
        let oldest = oldest.filter(|_| idle.count() > most)?;
        let shelved = loaded.extract_if(|shelved| shelved.last_start == oldest).next()?;
        Arc::into_inner(shelved.image)
    }
}
