// SPDX-License-Identifier: BSD-3-Clause
//! Verified images, each loaded once however many processes run it.

use crate::prelude::*;
use blindfold_abi::image::{Digest, MAX_DEVICES, Manifest};
use blindfold_crypto::{DeviceKey, Hasher, PageKey};

const DIGEST: u64 = size_of::<Digest>() as u64;

/// How many images stay loaded with no process, so that starting one again is cheap.
pub const IDLE_IMAGES: usize = 8;

pub struct Image {
    pub manifest: Manifest,
    pub policy: Policy, // extension
    /// The signed part of its header.
    signed: Vec<u8>,
    key: PageKey,
    /// The frames that hold its pages' digests.
    digests: Vec<Frame>,
    /// The id of page 0, which also names this loading of the image.
    pub id: u64,
}

impl Image {
    /// The id that a page has in every process, until it is written.
    pub fn page_id(&self, index: u64) -> Option<u64> {
        (index < self.manifest.pages.get().into()).then(|| self.id + index)
    }

    /// Takes a frame, checks that it holds this page as stored, and decrypts it.
    pub fn open_page(&self, memory: &mut Memory<impl Machine>, index: u64, frame: Frame) -> Result {
        memory.take(frame, Use::Frozen(self.page_id(index).ok_or(Status::BadArgument)?))?;
        let (mut expected, mut hasher) = (Digest::default(), Hasher::new(&self.manifest));
        let list = self.digests[(index * DIGEST / PAGE_SIZE) as usize];
        memory.machine.read_bytes(list.word(index * DIGEST % PAGE_SIZE / 8), &mut expected);
        let opened = memory.machine.with_page(frame, |page| {
            hasher.update(page);
            require!(hasher.finish() == expected, Status::AlteredImage);
            if index >= self.manifest.startup_pages.get().into() {
                self.key.apply(index, page);
            }
            Ok(())
        });
        opened.inspect_err(|_| memory.wipe_and_release(frame))
    }

    /// Copies the digests from the kernel, to `keep` or not, and only then checks them against the root.
    fn read_digests(&self, memory: &mut Memory<impl Machine>, list: u64, keep: bool) -> Result {
        let length = u64::from(self.manifest.pages.get()) * DIGEST;
        let (mut hasher, mut buffer) = (Hasher::new(&self.manifest), [0; PAGE_SIZE as usize]);
        for (offset, frame) in (0..length).step_by(buffer.len()).zip(&self.digests) {
            let part = &mut buffer[..PAGE_SIZE.min(length - offset) as usize];
            memory.read_kernel(list.wrapping_add(offset), part)?;
            hasher.update(part);
            if keep {
                memory.machine.write_bytes(frame.start(), part);
            }
        }
        require!(hasher.finish() == self.manifest.root, Status::AlteredImage);
        Ok(())
    }

    fn unload(&self, memory: &mut Memory<impl Machine>) {
        self.digests.iter().for_each(|&frame| memory.put_spare(frame));
    }
}

pub struct Images {
    device: DeviceKey,
    /// The one that was started last comes first.
    loaded: Vec<Rc<Image>>,
}

impl Images {
    pub fn new(device_secret: &[u8; 32]) -> Self {
        Self { device: DeviceKey::new(device_secret), loaded: Vec::new() }
    }

    /// The image whose header the kernel has.
    pub fn get(&mut self, memory: &mut Memory<impl Machine>, create: &Create) -> Result<Rc<Image>> {
        let length = create.header_length as usize;
        require!(length >= size_of::<Manifest>(), Status::BadImage);

        let claimed: Manifest = memory.get_kernel(create.header)?;
        require!(claimed.devices <= MAX_DEVICES, Status::BadImage);
        require!(claimed.header_length() == length, Status::BadImage);
        let mut signed = Vec::new();
        reserve(&mut signed, claimed.signed_length())?;
        signed.resize(claimed.signed_length(), 0);
        memory.read_kernel(create.header, &mut signed)?;
        let list = create.header.wrapping_add(signed.len() as u64);
        if let Some(found) = self.loaded.iter().position(|image| image.signed == signed) {
            // Those that it has would do, but a damaged file must fail whatever ran before it.
            self.loaded[found].read_digests(memory, list, false)?;
            self.loaded[..=found].rotate_right(1);
            return Ok(self.loaded[0].clone());
        }

        // Ask for memory before the costly check, which would otherwise be repeated.
        require!(signed.starts_with(claimed.as_bytes()), Status::BadImage);
        let pages = u64::from(claimed.pages.get());
        let (frames, mut digests) = ((pages * DIGEST).div_ceil(PAGE_SIZE), Vec::new());
        memory.need_spares(frames)?;
        reserve(&mut digests, frames as usize)?;
        reserve(&mut self.loaded, 1)?;
        memory.need_room()?;
        let (manifest, key) = self.device.open(&signed)?;
        let policy = Policy::of(&signed).ok_or(Status::UnknownFormat)?; // extension
        (0..frames).try_for_each(|_| memory.get_spare().map(|frame| digests.push(frame)))?;
        let image = Image { manifest, policy, signed, key, digests, id: memory.fresh_ids(pages) };
        image.read_digests(memory, list, true).inspect_err(|_| image.unload(memory))?;
        self.unload_idle(memory, IDLE_IMAGES - 1);
        self.loaded.insert(0, Rc::new(image));
        Ok(self.loaded[0].clone())
    }

    /// Of the images that no process runs, keeps only the latest.
    pub fn unload_idle(&mut self, memory: &mut Memory<impl Machine>, keep: usize) {
        let mut idle = 0..;
        let is_old = |image: &mut _| Rc::strong_count(image) == 1 && idle.next() >= Some(keep);
        self.loaded.extract_if(.., is_old).for_each(|image| image.unload(memory));
    }
}
