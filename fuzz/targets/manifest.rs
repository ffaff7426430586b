// SPDX-License-Identifier: BSD-3-Clause
//! The manifest parser, through `g_proc_create` on the host model.
//!
//! The input is a byte of repairs, and then a header. Anyone can sign an image, so the repairs
//! give any manifest what a fuzzer could never find: a true root, a wrapped key and a signature.

#![no_main]

use std::sync::LazyLock;

use blindfold_abi::call::{Call, Counter};
use blindfold_abi::image::{Digest, MAX_DEVICES, Manifest, Signature};
use blindfold_abi::status::Status;
use blindfold_crypto::{DeviceKey, PageKey, Random, Signer, page_digest};
use blindfold_model::image::DEVICE_SECRET;
use blindfold_model::kernel::linear;
use blindfold_model::{Config, PAGE, System};
use zerocopy::{FromBytes, IntoBytes};

/// Makes the header as long as its manifest says.
const RESIZE: u8 = 1;
const ROOT: u8 = 2;
const WRAP: u8 = 4;
const SIGN: u8 = 8;

/// Room for every device, and for several frames of digests.
const MAX_LENGTH: usize = 16 * PAGE as usize;

/// How many digest pages Linux expects between a page and the header.
const MAX_DEPTH: u32 = 4;

static SIGNER: LazyLock<Signer> = LazyLock::new(|| Signer::new(&[3; 32]));
static DEVICE: LazyLock<[u8; 32]> = LazyLock::new(|| DeviceKey::new(&DEVICE_SECRET).public());

/// Stops at the first repair for which the header is too short.
fn repair(header: &mut Vec<u8>, repairs: u8) -> Option<()> {
    let (mut manifest, _) = Manifest::read_from_prefix(header).ok()?;
    if repairs & RESIZE != 0 {
        header.resize(manifest.header_length().min(MAX_LENGTH), 0);
    }
    let (signed, digests) = header.split_at_mut_checked(manifest.signed_length())?;
    let (body, signature) = Signature::mut_from_suffix(signed).ok()?;
    if repairs & ROOT != 0 {
        manifest.root = page_digest(&manifest, digests);
    }
    if repairs & SIGN != 0 {
        manifest.signer = SIGNER.public();
    }
    manifest.write_to_prefix(body).ok()?;
    if repairs & WRAP != 0 {
        let mut random = Random::new([4; 32]);
        let (measured, keys) = body.split_at_mut(manifest.measured_length());
        let key = PageKey::generate(&manifest, &mut random);
        if manifest.policy_length() != 0 {
            key.digest().write_to_suffix(measured).ok()?;
        }
        let wrapped = key.wrap(&*measured, &DEVICE, &mut random)?;
        _ = wrapped.write_to_suffix(keys);
    }
    if repairs & SIGN != 0 {
        *signature = SIGNER.sign(body);
    }
    Some(())
}

/// What the rest of the Guardian relies on in a header that it has accepted.
fn check_accepted(header: &[u8], repairs: u8) {
    assert!(repairs & (WRAP | SIGN) == WRAP | SIGN, "a key or a signature was forged");
    let (manifest, _) = Manifest::ref_from_prefix(header).unwrap();
    let digests = &header[manifest.signed_length()..];
    // Each page has its digest in the header, or in a digest page that is no start-up page.
    let (pages, others) = (u64::from(manifest.pages.get()), manifest.first_digest_page());
    let room = digests.len() as u64 + (pages - others) * PAGE;
    assert_eq!(room, pages * size_of::<Digest>() as u64);
    assert!(u64::from(manifest.startup_pages.get()) <= others);
    assert_eq!(page_digest(manifest, digests), manifest.root);
    assert!(manifest.devices <= MAX_DEVICES && manifest.pages <= manifest.max_pages());
    for code in [manifest.entry, manifest.signal_return].map(|at| u64::from(at.get())) {
        assert!(code % 4 == 0 && code / PAGE < manifest.startup_pages.get().into());
    }
    let (offset, length) = (manifest.pages_offset.get(), u64::from(manifest.pages.get()) * PAGE);
    assert!(offset % PAGE == 0 && offset.checked_add(length).is_some());
}

/// Asks for a page and each digest page on its way to the header, with a frame that is none of them.
fn check_digests(system: &mut System, root: u64, manifest: &Manifest) {
    let frame = system.frame_with(b"No page of any image").unwrap();
    let last = u64::from(manifest.pages.get()) - 1;
    for mut index in [0, last / 2, last] {
        let mut depth = 0;
        while system.call(Call::OpenPage, &[root, frame, index, frame]) == Err(Status::NoDigests) {
            assert!((index + 1..=last).contains(&system.detail) && depth < MAX_DEPTH);
            (index, depth) = (system.detail, depth + 1);
        }
        assert_eq!(system.call(Call::OpenPage, &[root, frame, index]), Err(Status::AlteredImage));
    }
}

/// Puts bytes in a new machine's first free frames, which are consecutive.
fn place(system: &mut System, bytes: &[u8]) -> u64 {
    let start = linear(system.allocate().unwrap());
    for (address, page) in (start..).step_by(PAGE as usize).zip(bytes.chunks(PAGE as usize)) {
        assert!(system.poke(address, page));
        assert_eq!(linear(system.allocate().unwrap()), address + PAGE);
    }
    start
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&repairs, header)) = input.split_first() else { return };
    let mut header = header[..header.len().min(MAX_LENGTH)].to_vec();
    repair(&mut header, repairs);

    let mut system = System::new(Config::default());
    system.publish(&header);
    let address = place(&mut system, &header);
    let mut request = System::request(system.allocate().unwrap(), &header);
    request.header = address;
    let before = system.count(Counter::GuardianBytes);

    let arguments = [system.pass(request.as_bytes())];
    if system.insist(request.root, Call::ProcCreate, &arguments).is_ok() {
        check_accepted(&header, repairs);
        check_digests(&mut system, request.root, Manifest::ref_from_prefix(&header).unwrap().0);
        system.call(Call::FreeVma, &[request.root]).unwrap();
    }
    assert_eq!(system.count(Counter::Processes), 0);
    // An idle image stays loaded until the kernel wants its frames.
    system.reclaim_spares().unwrap();
    // An empty map may keep a node, but no frame of digests may stay in use.
    assert!(system.count(Counter::GuardianBytes) < before + PAGE, "the image leaked");
});
