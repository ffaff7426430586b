// SPDX-License-Identifier: BSD-3-Clause
//! Lays out an image, and writes it in one pass.

use std::collections::BTreeSet;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt as _};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use atomic_write_file::unix::OpenOptionsExt as _;
use blindfold_abi::PAGE_SIZE;
use blindfold_abi::image::{self, Digest, MAX_DEVICES, MAX_PAGES, Manifest};
use blindfold_abi::policy::{Policy as GuardianPolicy, VERSION_WITH_POLICY};
use blindfold_crypto::{Hasher, PageKey, Random, Signer, digest, page_digest};
use blindfold_trampolines::catalogue::{self, Cover};
use zerocopy::{FromZeros, IntoBytes};

use crate::catalogue::Description;
use crate::container::{self, HEADER_OFFSET, TRAMPOLINES};
use crate::contents::{Contents, Member, TOO_LARGE};
use crate::elf::Input;
use crate::image::{MAX_CATALOGUE, hex};
use crate::keys::{self, PublicKey};
use crate::{BATCH_PAGES, Cipher, Error, PAGE, Policy, Progress, Result, cache, output};

/// What to adapt.
#[derive(Clone, Debug)]
pub struct Options {
    /// The program, on the host or else in the sysroot.
    pub program: PathBuf,
    /// The folder that stands for the target's root.
    pub sysroot: PathBuf,
    /// More libraries, or folders of them, for `dlopen`.
    pub libraries: Vec<PathBuf>,
    /// Rules for arguments and the environment.
    pub policy: Policy,
}

/// A program whose files have been found and checked.
pub struct Plan {
    options: Options,
    contents: Contents,
    cache: Vec<u8>,
    cipher: Cipher,
    guardian_policy: GuardianPolicy,
}

impl Plan {
    /// Finds and checks all that the program loads.
    pub fn new(options: Options) -> Result<Self> {
        options.policy.check()?;
        let contents = Contents::find(&options)?;
        let is_static = contents.cache.is_empty();
        let cache = if is_static { Vec::new() } else { cache::build(&contents.cache) };
        let guardian_policy = GuardianPolicy::new_zeroed();
        Ok(Self { options, contents, cache, cipher: Cipher::default(), guardian_policy })
    }

    /// The same plan, with this cipher suite in place of the default.
    #[must_use]
    pub fn with_cipher(self, cipher: Cipher) -> Self {
        Self { cipher, ..self }
    }

    /// The same plan, with a policy for the Guardian. Any but an empty one takes format 2.
    #[must_use]
    pub fn with_guardian_policy(self, guardian_policy: GuardianPolicy) -> Self {
        Self { guardian_policy, ..self }
    }

    /// What is wrong with libraries that the program may never load.
    pub fn warnings(&self) -> &[Error] {
        &self.contents.warnings
    }

    /// The path and length of each file that goes into the image.
    pub fn files(&self) -> Vec<(PathBuf, u64)> {
        self.description().sizes().map(|(path, length)| (path.into(), length)).collect()
    }

    fn description(&self) -> Description<'_> {
        Description { options: &self.options, contents: &self.contents, cache: &self.cache }
    }

    /// Writes the adapted program to `output`, whole or not at all.
    pub fn write(
        &self,
        output: &Path,
        signer: &Signer,
        devices: &[PublicKey],
        progress: Progress,
    ) -> Result<()> {
        let devices: BTreeSet<_> = devices.iter().collect();
        let description = self.description();
        let is_empty = self.guardian_policy.as_bytes().iter().all(|&byte| byte == 0);
        let version = if is_empty { image::VERSION } else { VERSION_WITH_POLICY };
        let mut manifest = lay_out(&description, version, self.cipher, signer, devices.len())?;
        let first_page = container::first_page(&manifest);
        let offset_of = |page: u32| manifest.pages_offset.get() + u64::from(page) * PAGE_SIZE;
        let catalogue = description.write(offset_of(manifest.startup_pages.get()));
        let length = catalogue.len().next_multiple_of(PAGE) as u64;
        let cover = Cover {
            magic: catalogue::MAGIC,
            version: catalogue::VERSION.into(),
            stub_digest: digest(&first_page),
            offset: (offset_of(manifest.pages.get()) - length).into(),
            length: length.into(),
        };

        let mut random = Random::new(*keys::random_secret()?);
        let key = PageKey::generate(&manifest, &mut random);
        let file = self.create(output)?;
        let mut pages = Pages {
            file: file.as_file(),
            output,
            manifest,
            key: &key,
            batch: vec![0; BATCH_PAGES * PAGE],
            next: 0,
            root: Hasher::new(&manifest),
            progress,
        };
        pages.add_bytes(cover.as_bytes())?;
        pages.add_bytes(TRAMPOLINES)?;
        self.contents.members.iter().try_for_each(|member| pages.add_member(member))?;
        pages.add_bytes(&self.cache)?;
        pages.add_bytes(&catalogue)?;
        manifest.root = pages.root.finish();

        let policy = GuardianPolicy { key_digest: key.digest(), ..self.guardian_policy };
        let policy = &policy.as_bytes()[..manifest.policy_length()];
        let measured = [manifest.as_bytes(), policy].concat();
        let mut signed = measured.clone();
        for device in devices {
            let wrapped = key.wrap(&measured[..], device, &mut random).ok_or_else(|| {
                let cause = format!("the device key {} keeps nothing secret", hex(device));
                Error::new(cause, "make another with `blindfold-adapt keygen device FILE`")
            })?;
            signed.extend(wrapped.as_bytes());
        }
        signed.extend(signer.sign(&signed));
        (file.write_all_at(&first_page, 0))
            .and_then(|()| file.write_all_at(&signed, HEADER_OFFSET))
            .and_then(|()| file.commit())
            .map_err(Error::writing(output))
    }

    /// A file that replaces `output` when it is committed, and otherwise leaves no trace.
    fn create(&self, output: &Path) -> Result<AtomicWriteFile> {
        output::check_replaceable(output)?;
        if let Ok(existing) = output.metadata()
            && self.contents.members.iter().any(|it| identity(&it.metadata) == identity(&existing))
        {
            let remedy = "give the name of another file";
            return Err(Error::file(output, "is one of the inputs", remedy));
        }
        // Write through a link, as a shell's `>` does: it may be one such as /dev/stdout.
        let target = output.canonicalize().unwrap_or_else(|_| output.into());
        let mut options = AtomicWriteFile::options();
        options.preserve_mode(false).preserve_owner(false).mode(0o777);
        options.open(target).map_err(Error::writing(output))
    }
}

fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

/// The manifest, but for its root.
fn lay_out(
    description: &Description,
    version: u32,
    cipher: Cipher,
    signer: &Signer,
    devices: usize,
) -> Result<Manifest> {
    if !(1..=MAX_DEVICES as usize).contains(&devices) {
        let cause = format_args!("an image takes 1 to {MAX_DEVICES} devices, not {devices}");
        return Err(Error::new(cause, "adapt the program once for each group of devices"));
    }
    let catalogue = description.write(0).len() as u64;
    // The cover has a page, and the trampolines follow it.
    let startup_pages = 1 + TRAMPOLINES.len().div_ceil(PAGE) as u64;
    let lengths = description.sizes().map(|(_, length)| length).chain([catalogue]);
    let pages = startup_pages + lengths.map(|length| length.div_ceil(PAGE_SIZE)).sum::<u64>();
    if catalogue > MAX_CATALOGUE {
        return Err(Error::new("the list of files is over 64 MiB", "name less with --library"));
    } else if pages > MAX_PAGES.into() {
        return Err(Error::new("the image would be over 4 GiB", TOO_LARGE));
    }
    let (layout, code) = (container::layout(), PAGE as u32);
    let mut manifest = Manifest {
        magic: image::MAGIC,
        version: version.into(),
        cipher: cipher.number().into(),
        signer: signer.public(),
        root: Digest::default(),
        pages_offset: 0.into(),
        pages: (pages as u32).into(),
        startup_pages: (startup_pages as u32).into(),
        scratch_pages: layout.scratch_pages,
        entry: layout.entry + code,
        signal_return: layout.signal_return + code,
        devices: (devices as u32).into(),
    };
    let header_end = HEADER_OFFSET + manifest.header_length() as u64;
    manifest.pages_offset.set(header_end.next_multiple_of(PAGE_SIZE));
    Ok(manifest)
}

/// Encrypts, hashes and writes pages, a batch at a time.
struct Pages<'a> {
    file: &'a File,
    output: &'a Path,
    manifest: Manifest,
    key: &'a PageKey,
    batch: Vec<u8>,
    /// The number of the next page.
    next: u64,
    root: Hasher,
    progress: Progress<'a>,
}

impl Pages<'_> {
    fn add_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        for piece in bytes.chunks(self.batch.len()) {
            self.batch[..piece.len()].copy_from_slice(piece);
            self.flush(piece.len())?;
        }
        Ok(())
    }

    fn add_member(&mut self, member: &Member) -> Result<()> {
        let changed = || Error::file(&member.host, "changed while it was read", "try again");
        let mut file = Input::open(&member.host)?.into_file();
        let mut left = member.metadata.len();
        while left > 0 {
            let length = left.min(self.batch.len() as u64) as usize;
            file.read_exact(&mut self.batch[..length]).map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => changed(),
                _ => Error::reading(&member.host)(error),
            })?;
            self.flush(length)?;
            left -= length as u64;
        }
        // The catalogue describes the file as it was when it was parsed.
        let state = |it: &Metadata| (identity(it), it.len(), it.modified().ok());
        let now = file.metadata().map_err(Error::reading(&member.host))?;
        if state(&now) == state(&member.metadata) { Ok(()) } else { Err(changed()) }
    }

    /// Writes the first `length` bytes of the batch, padded to a page.
    fn flush(&mut self, length: usize) -> Result<()> {
        let bytes = &mut self.batch[..length.next_multiple_of(PAGE)];
        bytes[length..].fill(0);
        let mut digests = Vec::new();
        for (index, page) in (self.next..).zip(bytes.as_chunks_mut().0) {
            if index >= self.manifest.startup_pages.get().into() {
                self.key.apply(index, page);
            }
            digests.push(page_digest(&self.manifest, page));
        }
        self.root.update(digests.as_flattened());

        let pages_at = self.manifest.pages_offset.get() + self.next * PAGE_SIZE;
        let digests_start = HEADER_OFFSET + self.manifest.signed_length() as u64;
        let digests_at = digests_start + self.next * size_of::<Digest>() as u64;
        (self.file.write_all_at(bytes, pages_at))
            .and_then(|()| self.file.write_all_at(digests.as_flattened(), digests_at))
            .map_err(Error::writing(self.output))?;
        self.next += digests.len() as u64;
        (self.progress)(self.next * PAGE_SIZE, u64::from(self.manifest.pages.get()) * PAGE_SIZE);
        Ok(())
    }
}
