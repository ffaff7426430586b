// SPDX-License-Identifier: BSD-3-Clause
//! Reads and checks an adapted program. None of it needs a private key.

use std::fmt::Display;
use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use blindfold_abi::PAGE_SIZE;
use blindfold_abi::image::{Digest, MAX_DEVICES, Manifest, WrappedKey};
use blindfold_abi::policy::Policy;
use blindfold_abi::status::Status;
use blindfold_crypto::{Hasher, digest, page_digest};
use blindfold_trampolines::catalogue::Catalogue;
use serde_json::{Value, json};
use zerocopy::{FromBytes, FromZeros, IntoBytes};

use crate::container::{self, HEADER_OFFSET};
use crate::elf::Input;
use crate::keys::PublicKey;
use crate::{BATCH_PAGES, Cipher, Error, PAGE, Progress, Result, confinement};

/// The most start-up pages, which are held in memory: 64 MiB.
pub const MAX_STARTUP_PAGES: u32 = 1 << 14;

/// The version of what [`Image::describe`] returns.
const DESCRIPTION_VERSION: u32 = 1;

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
    startup: Vec<u8>,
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
            startup: Vec::new(),
            has_standard_stub: false,
        };
        image.read_header()?;
        let mut startup = Vec::new();
        image.check_pages(image.manifest.startup_pages.get(), |pages| startup.extend(pages))?;
        Catalogue::new(&startup).ok_or_else(|| image.too_new())?;
        // The stub runs before the Guardian has the process, so no policy binds it.
        let has_standard_stub = image.read(0, PAGE)? == container::first_page(&image.manifest);
        Ok(Self { startup, has_standard_stub, ..image })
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

    /// Its catalogue.
    pub fn catalogue(&self) -> Catalogue<'_> {
        Catalogue::new(&self.startup).expect("it was checked when the image was opened")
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
        self.check_pages(pages, |pages| {
            done += pages.len() as u64;
            progress(done, total);
        })?;
        if digest(&self.read(0, PAGE)?) != self.catalogue().header.stub_digest {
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

    /// Its cipher, signer, devices, files, policy and measurement.
    pub fn describe(&self) -> Value {
        let (catalogue, manifest) = (self.catalogue(), &self.manifest);
        let header = catalogue.header;
        let text = String::from_utf8_lossy;
        let texts = |list| catalogue.texts(list).map(text).collect::<Vec<_>>();
        let interpreter = (catalogue.file(header.interpreter.file.get()))
            .filter(|_| !catalogue.get(header.interpreter.segments).is_empty());
        let files = catalogue.get(header.files).iter().map(|file| {
            let path = text(catalogue.get(file.path));
            json!({ "path": path, "size": file.length.get(), "offset": file.offset.get() })
        });
        let is_confined = self.policy.has(Policy::CONFINE);
        let calls = |allowed| is_confined.then(|| confinement::names(&self.policy.calls, allowed));
        json!({
            "version": DESCRIPTION_VERSION,
            "format": manifest.version.get(),
            "cipher": self.cipher().name(),
            "measurement": hex(&self.measurement()),
            "signer": hex(&manifest.signer),
            "devices": self.devices.iter().map(|device| hex(device)).collect::<Vec<_>>(),
            "pages": manifest.pages.get(),
            "program": text(catalogue.program_path()),
            "interpreter": interpreter.map(|file| text(catalogue.get(file.path))),
            "standard_stub": self.has_standard_stub,
            "files": files.collect::<Vec<_>>(),
            "policy": {
                "arguments": (header.fixed_arguments != 0).then(|| texts(header.arguments)),
                "fixed_variables": texts(header.fixed_variables),
                "passed_variables": texts(header.passed_variables),
                "dropped_variables": texts(header.dropped_variables),
                "allowed_syscalls": calls(true),
                "denied_syscalls": calls(false),
                "learn": self.policy.has(Policy::LEARN),
                "image_version": self.policy.image_version.get(),
                "attest": self.policy.has(Policy::ATTEST),
                "blur": self.policy.blur.get(),
                "max_interrupt_rate": self.policy.max_interrupt_rate.get(),
            },
        })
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
        if self.manifest.startup_pages > MAX_STARTUP_PAGES {
            return Err(self.altered("its catalogue is too large"));
        }
        self.policy = Policy::of(&signed).expect("it was checked with the signature");
        let (keys, _) = <[WrappedKey]>::ref_from_prefix(&signed[self.manifest.measured_length()..])
            .expect("any bytes hold some number of keys");
        self.devices = keys.iter().map(|key| key.device).collect();
        Ok(())
    }

    /// Checks all the digests, and the first `count` pages, which it passes on in batches.
    fn check_pages(&self, count: u32, mut take: impl FnMut(&[u8])) -> Result<()> {
        let (count, pages) = (count as usize, self.manifest.pages.get() as usize);
        let digests_start = HEADER_OFFSET + self.manifest.signed_length() as u64;
        let (mut root, mut changed) = (Hasher::new(&self.manifest), None);
        for first in (0..pages).step_by(BATCH_PAGES) {
            let digests_at = digests_start + (first * size_of::<Digest>()) as u64;
            let batch = BATCH_PAGES.min(pages - first);
            let digests = self.read(digests_at, batch * size_of::<Digest>())?;
            root.update(&digests);

            let pages_at = self.manifest.pages_offset.get() + first as u64 * PAGE_SIZE;
            let bytes = self.read(pages_at, batch.min(count.saturating_sub(first)) * PAGE)?;
            let mut pairs = bytes.chunks(PAGE).zip(digests.chunks(size_of::<Digest>()));
            let differs =
                pairs.position(|(page, expected)| page_digest(&self.manifest, page) != expected);
            changed = changed.or(differs.map(|index| first + index));
            take(&bytes);
        }
        match changed {
            _ if root.finish() != self.manifest.root => Err(self.altered("a digest was changed")),
            Some(page) => Err(self.altered(format_args!("page {page} was changed"))),
            None => Ok(()),
        }
    }
}
