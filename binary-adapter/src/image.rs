// SPDX-License-Identifier: BSD-3-Clause
//! Reads and checks an adapted program. Only its catalogue needs a private key.

use std::fmt::Display;
use std::fs::File;
use std::io::ErrorKind;
use std::mem::offset_of;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use blindfold_abi::PAGE_SIZE;
use blindfold_abi::image::{Digest, MAX_DEVICES, Manifest, WrappedKey};
use blindfold_abi::policy::Policy;
use blindfold_abi::status::Status;
use blindfold_crypto::{DeviceKey, Hasher, digest, page_digest};
use blindfold_trampolines::catalogue::{self, Catalogue, Cover, Header};
use serde_json::{Value, json};
use zerocopy::{FromBytes, FromZeros, IntoBytes};

use crate::container::{self, HEADER_OFFSET};
use crate::elf::Input;
use crate::keys::PublicKey;
use crate::{BATCH_PAGES, Cipher, Error, PAGE, Progress, Result, confinement};

/// The most bytes in a catalogue, or in the start-up pages. Both are held in memory.
pub const MAX_CATALOGUE: u64 = 64 << 20;

/// The version of the catalogue that lay in clear text in the start-up pages.
const CLEAR_CATALOGUE: u32 = 1;

/// The version of what [`Image::describe`] returns.
const DESCRIPTION_VERSION: u32 = 2;

/// Bytes as lower-case hexadecimal, the form in which keys and digests are shown.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// An adapted program whose signature, digests and start-up pages agree.
pub struct Image {
    path: PathBuf,
    file: File,
    manifest: Manifest,
    policy: Policy,
    devices: Vec<PublicKey>,
    cover: Cover,
    /// Empty while the catalogue is encrypted.
    catalogue: Vec<u8>,
    has_standard_stub: bool,
}

impl Image {
    /// Opens the file at `path`, and checks all but its encrypted pages and its stub.
    pub fn open(path: &Path) -> Result<Self> {
        let input = Input::open(path)?;
        if !input.is_adapted() {
            let remedy = "name a file that blindfold-adapt wrote";
            return Err(Error::file(path, "is not an adapted program", remedy));
        }
        let mut image = Self {
            path: path.into(),
            file: input.into_file(),
            manifest: Manifest::new_zeroed(),
            policy: Policy::new_zeroed(),
            devices: Vec::new(),
            cover: Cover::new_zeroed(),
            catalogue: Vec::new(),
            has_standard_stub: false,
        };
        image.read_header()?;
        image.read_cover()?;
        // The stub runs before the Guardian has the process, so no policy binds it.
        let has_standard_stub = image.read(0, PAGE)? == container::first_page(&image.manifest);
        Ok(Self { has_standard_stub, ..image })
    }

    /// Makes its catalogue readable, with the private key of a device that can run it.
    pub fn decrypt(self, device: &DeviceKey) -> Result<Self> {
        let signed = self.read(HEADER_OFFSET, self.manifest.signed_length())?;
        let (_, key) = device.open(&signed).map_err(|_| {
            let fault = format_args!("does not open with the device key {}", hex(&device.public()));
            Error::file(&self.path, fault, "give the private key of a device that it names")
        })?;
        if self.cover.version == CLEAR_CATALOGUE {
            return Ok(self);
        }
        let pages = self.catalogue_pages().ok_or_else(|| self.altered("it has no catalogue"))?;
        let mut catalogue = Vec::new();
        self.check_pages(pages.clone(), |pages| catalogue.extend(pages))?;
        pages.zip(catalogue.as_chunks_mut().0).for_each(|(index, page)| key.apply(index, page));
        Ok(Self { catalogue, ..self })
    }

    /// Its manifest.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// What it asks of the Guardian: nothing, in format 1.
    pub fn guardian_policy(&self) -> &Policy {
        &self.policy
    }

    /// Whether the code that runs before the Guardian has the process is this adapter's own.
    pub fn has_standard_stub(&self) -> bool {
        self.has_standard_stub
    }

    /// Its cipher suite.
    pub fn cipher(&self) -> Cipher {
        Cipher::from_number(self.manifest.cipher.get()).expect("it was checked with the signature")
    }

    /// Its catalogue, unless that is still encrypted.
    pub fn catalogue(&self) -> Option<Catalogue<'_>> {
        // In clear text, the header followed the stub's digest.
        let is_clear = self.cover.version == CLEAR_CATALOGUE;
        Catalogue::new(&self.catalogue, if is_clear { offset_of!(Cover, offset) } else { 0 })
    }

    /// The digest of the manifest and the policy, which fix every page and rule.
    pub fn measurement(&self) -> Digest {
        let policy = &self.policy.as_bytes()[..self.manifest.policy_length()];
        digest(&[self.manifest.as_bytes(), policy].concat())
    }

    /// Checks every other byte of the file.
    pub fn verify(&self, progress: Progress) -> Result<()> {
        let (start, pages) = (self.manifest.pages_offset.get(), self.manifest.pages.get());
        let (mut done, total) = (0, u64::from(pages) * PAGE_SIZE);
        self.check_pages(0..pages.into(), |pages| {
            done += pages.len() as u64;
            progress(done, total);
        })?;
        if digest(&self.read(0, PAGE)?) != self.cover.stub_digest {
            return Err(self.altered("its stub was changed"));
        }
        let header_end = HEADER_OFFSET + self.manifest.header_length() as u64;
        let length = self.file.metadata().map_err(Error::reading(&self.path))?.len();
        if start != header_end.next_multiple_of(PAGE_SIZE)
            || length != start + total
            || self.read(header_end, (start - header_end) as usize)?.iter().any(|&byte| byte != 0)
        {
            return Err(self.altered("it has bytes that are not signed"));
        }
        Ok(())
    }

    /// Its cipher, signer, devices, policy and measurement, and what can be read of its catalogue.
    pub fn describe(&self) -> Value {
        let manifest = &self.manifest;
        let is_confined = self.policy.has(Policy::CONFINE);
        let calls = |allowed| is_confined.then(|| confinement::names(&self.policy.calls, allowed));
        let mut description = json!({
            "version": DESCRIPTION_VERSION,
            "format": manifest.version.get(),
            "catalogue_version": self.cover.version.get(),
            "cipher": self.cipher().name(),
            "measurement": hex(&self.measurement()),
            "signer": hex(&manifest.signer),
            "devices": self.devices.iter().map(|device| hex(device)).collect::<Vec<_>>(),
            "pages": manifest.pages.get(),
            "standard_stub": self.has_standard_stub,
            "policy": {
                "allowed_syscalls": calls(true),
                "denied_syscalls": calls(false),
                "learn": self.policy.has(Policy::LEARN),
                "image_version": self.policy.image_version.get(),
                "attest": self.policy.has(Policy::ATTEST),
                "blur": self.policy.blur.get(),
                "max_interrupt_rate": self.policy.max_interrupt_rate.get(),
            },
        });
        if let Some(catalogue) = self.catalogue() {
            self.describe_catalogue(catalogue, &mut description);
        }
        description
    }

    fn describe_catalogue(&self, catalogue: Catalogue, description: &mut Value) {
        let (header, text) = (catalogue.header, String::from_utf8_lossy);
        let texts = |list| Value::from_iter(catalogue.texts(list).map(text));
        let interpreter = (catalogue.file(header.interpreter.file.get()))
            .filter(|_| !catalogue.get(header.interpreter.segments).is_empty());
        let files = catalogue.get(header.files).iter().map(|file| {
            let path = text(catalogue.get(file.path));
            json!({ "path": path, "size": file.length.get(), "offset": file.offset.get() })
        });
        description["program"] = text(catalogue.program_path()).into();
        description["interpreter"] = interpreter.map(|file| text(catalogue.get(file.path))).into();
        description["files"] = files.collect();

        let policy = &mut description["policy"];
        policy["arguments"] =
            header.has(Header::FIXED_ARGUMENTS).then(|| texts(header.arguments)).into();
        policy["fixed_variables"] = texts(header.fixed_variables);
        policy["passed_variables"] = texts(header.passed_variables);
        // In clear text, the last list named the variables to drop, and the rest passed.
        let last = texts(header.word_variables);
        (policy["word_variables"], policy["dropped_variables"]) = match self.cover.version.get() {
            CLEAR_CATALOGUE => (json!([]), last),
            _ => (last, json!(["*"])),
        };
    }

    fn altered(&self, fault: impl Display) -> Error {
        let fault = format_args!("is damaged or forged: {fault}");
        Error::file(&self.path, fault, "fetch it again, or adapt the program again")
    }

    fn too_new(&self) -> Error {
        Error::file(&self.path, "has a format that this version does not know", "use a newer one")
    }

    fn read(&self, offset: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, offset).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => Error::file(&self.path, "is truncated", "copy it again"),
            _ => Error::reading(&self.path)(error),
        })?;
        Ok(bytes)
    }

    fn read_header(&mut self) -> Result<()> {
        let bytes = self.read(HEADER_OFFSET, size_of::<Manifest>())?;
        let mut claimed = Manifest::read_from_bytes(&bytes).expect("the length is a manifest's");
        claimed.devices = claimed.devices.min(MAX_DEVICES.into());
        let signed = self.read(HEADER_OFFSET, claimed.signed_length())?;
        self.manifest = *blindfold_crypto::verify(&signed).map_err(|status| match status {
            Status::UnknownFormat => self.too_new(),
            Status::BadSignature => self.altered("its signature does not match"),
            _ => self.altered("its manifest is malformed"),
        })?;
        if u64::from(self.manifest.startup_pages.get()) * PAGE_SIZE > MAX_CATALOGUE {
            return Err(self.altered("it has too many start-up pages"));
        }
        self.policy = Policy::of(&signed).expect("it was checked with the signature");
        let (keys, _) = <[WrappedKey]>::ref_from_prefix(&signed[self.manifest.measured_length()..])
            .expect("any bytes hold some number of keys");
        self.devices = keys.iter().map(|key| key.device).collect();
        Ok(())
    }

    fn read_cover(&mut self) -> Result<()> {
        let mut startup = Vec::new();
        let pages = 0..self.manifest.startup_pages.get().into();
        self.check_pages(pages, |pages| startup.extend(pages))?;
        let cover = Cover::read_from_prefix(&startup).ok().map(|(cover, _)| cover);
        self.cover =
            cover.filter(|it| it.magic == catalogue::MAGIC).ok_or_else(|| self.too_new())?;
        match self.cover.version.get() {
            CLEAR_CATALOGUE => self.catalogue = startup,
            catalogue::VERSION => {}
            _ => return Err(self.too_new()),
        }
        Ok(())
    }

    /// The numbers of the catalogue's pages, if the cover names encrypted ones.
    fn catalogue_pages(&self) -> Option<Range<u64>> {
        let (manifest, length) = (&self.manifest, self.cover.length.get());
        let start = self.cover.offset.get().checked_sub(manifest.pages_offset.get())?;
        let pages = start / PAGE_SIZE..start / PAGE_SIZE + length / PAGE_SIZE;
        let is_sound = (PAGE_SIZE..=MAX_CATALOGUE).contains(&length)
            && start.is_multiple_of(PAGE_SIZE)
            && pages.start >= manifest.startup_pages.get().into()
            && pages.end <= manifest.pages.get().into();
        is_sound.then_some(pages)
    }

    /// Checks all the digests, and the `wanted` pages, which it passes on in batches.
    fn check_pages(&self, wanted: Range<u64>, mut take: impl FnMut(&[u8])) -> Result<()> {
        let pages = self.manifest.pages.get() as usize;
        let digests_start = HEADER_OFFSET + self.manifest.signed_length() as u64;
        let (mut root, mut changed) = (Hasher::new(&self.manifest), None);
        for first in (0..pages).step_by(BATCH_PAGES) {
            let digests_at = digests_start + (first * size_of::<Digest>()) as u64;
            let batch = BATCH_PAGES.min(pages - first);
            let digests = self.read(digests_at, batch * size_of::<Digest>())?;
            root.update(&digests);

            let [start, end] =
                [wanted.start, wanted.end].map(|it| (it as usize).clamp(first, first + batch));
            let pages_at = self.manifest.pages_offset.get() + start as u64 * PAGE_SIZE;
            let bytes = self.read(pages_at, (end - start) * PAGE)?;
            let expected = digests.chunks(size_of::<Digest>()).skip(start - first);
            let differs = (bytes.chunks(PAGE).zip(expected))
                .position(|(page, expected)| page_digest(&self.manifest, page) != expected);
            changed = changed.or(differs.map(|index| start + index));
            take(&bytes);
        }
        match changed {
            _ if root.finish() != self.manifest.root => Err(self.altered("a digest was changed")),
            Some(page) => Err(self.altered(format_args!("page {page} was changed"))),
            None => Ok(()),
        }
    }
}
