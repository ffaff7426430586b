// SPDX-License-Identifier: BSD-3-Clause
//! Starting a process from a signed image.

use crate::*;
use blindfold_abi::image::Manifest;
use blindfold_abi::process::MAP_IMAGE;
use blindfold_model::image::Image;
use std::mem::offset_of;
use zerocopy::{FromBytes, IntoBytes};

fn start_with(header: &[u8], edit: impl FnOnce(&mut Create)) -> Result<u64> {
    let mut system = locked();
    let mut request = System::request(system.allocate().unwrap(), header);
    edit(&mut request);
    system.create(&VICTIM, request, header)
}

#[test]
fn an_image_page_is_decrypted_only_once_it_is_hidden() {
    let (mut system, thread, root) = victim();
    mmap(&mut system, thread, ARENA, 2, DATA, MAP_PRIVATE | MAP_IMAGE);
    assert_eq!(system.load(thread, ARENA + PAGE + 8), Ok(secret(513)));
    let frame = system.frame_at(root, ARENA + PAGE).unwrap();
    assert_eq!(system.peek(linear(frame)), None);
}

#[test]
fn discarding_a_written_image_page_restores_the_image() {
    let (mut system, thread, _) = victim();
    mmap(&mut system, thread, ARENA, 1, DATA, MAP_PRIVATE | MAP_IMAGE);
    system.store(thread, ARENA, &[5]).unwrap();
    system.syscall(thread, MADVISE, &[ARENA, PAGE, MADV_DONTNEED]).unwrap();
    assert_eq!(system.load(thread, ARENA), Ok(secret(0)));
}

#[test]
fn another_page_or_another_images_page_stops_the_process() {
    for page in [&VICTIM.stored[2], &STRANGER.stored[1]] {
        let (mut system, thread, root) = victim();
        mmap(&mut system, thread, ARENA, 1, DATA, MAP_PRIVATE | MAP_IMAGE);
        let frame = system.frame_with(page).unwrap();
        system.map(root, ARENA, frame | USER_PAGE).unwrap();
        assert_eq!(system.load(thread, ARENA), Err(AlteredImage));
    }
}

#[test]
fn a_changed_header_is_refused() {
    for (position, status) in [
        (offset_of!(Manifest, magic), BadImage),
        (offset_of!(Manifest, version), UnknownFormat),
        (offset_of!(Manifest, scratch_pages), BadSignature),
        (VICTIM.header.len() - 1, AlteredImage),
    ] {
        let mut header = VICTIM.header.clone();
        header[position] ^= 4;
        assert_eq!(start_with(&header, |_| {}), Err(status));
    }
}

#[test]
fn a_changed_list_of_digests_is_refused_even_if_the_image_is_loaded() {
    let (mut system, ..) = victim();
    let mut header = VICTIM.header.clone();
    *header.last_mut().unwrap() ^= 4;
    let request = System::request(system.allocate().unwrap(), &header);
    assert_eq!(system.create(&VICTIM, request, &header), Err(AlteredImage));
}

#[test]
fn an_image_for_another_device_is_refused() {
    assert_eq!(start_with(&Image::new(1, &[8; 32], secret).header, |_| {}), Err(WrongDevice));
}

#[test]
fn the_kernel_can_read_the_devices_public_key_and_nothing_after_it() {
    let mut system = locked();
    let words = [0, 1, 2, 3].map(|index| system.call(Call::DeviceKey, &[index]).unwrap());
    assert_eq!(words.as_bytes(), blindfold_crypto::DeviceKey::new(&image::DEVICE_SECRET).public());
    for index in [4, 1 << 32, u64::MAX] {
        assert_eq!(system.call(Call::DeviceKey, &[index]), Err(BadArgument));
    }
}

#[test]
fn the_first_regions_may_not_overlap_or_crowd_the_stack() {
    assert_eq!(start_with(&VICTIM.header, |it| it.time_page = SCRATCH), Err(BadArgument));
    assert_eq!(start_with(&VICTIM.header, |it| it.base = STACK - 4 * PAGE), Err(BadArgument));
    assert_eq!(start_with(&VICTIM.header, |it| it.base = !0 << 12), Err(BadArgument));
    assert_eq!(start_with(&VICTIM.header, |it| it.stack_end = STACK), Err(BadArgument));
}

#[test]
fn nothing_starts_without_entropy() {
    let mut system = System::new(Config { entropy: false, ..Config::default() });
    assert_eq!(system.start(&VICTIM), Err(NoEntropy));
}

/// Starts an image whose header need not fit in a page.
fn start_large(system: &mut System, image: &'static Image) -> Result<u64> {
    const HEADER: u64 = RAM + 200 * PAGE + 8;
    system.publish(&image.header);
    (linear(HEADER)..).zip(&image.header).for_each(|(at, &byte)| _ = system.poke(at, &[byte]));
    let request = System::request(system.allocate().unwrap(), &image.header);
    system.create(image, Create { header: linear(HEADER), ..request }, &[])
}

fn signed(signer: u8, edit: impl FnOnce(&mut Manifest)) -> &'static Image {
    Box::leak(Box::new(Image::with(signer, &image::DEVICE_SECRET, |it| it, edit)))
}

#[test]
fn a_header_is_as_long_as_its_manifest_says() {
    let whole = VICTIM.header.len() as u64;
    for length in [0, size_of::<Manifest>() as u64, whole - 1, whole + 1] {
        assert_eq!(start_with(&VICTIM.header, |it| it.header_length = length), Err(BadImage));
    }
    // Nothing is read of a header that is too short for a manifest.
    let unmapped = |length| start_with(&[], |it| (it.header, it.header_length) = (VMALLOC, length));
    assert_eq!(unmapped(size_of::<Manifest>() as u64 - 1), Err(BadImage));
    assert_eq!(unmapped(size_of::<Manifest>() as u64), Err(BadArgument));
}

#[test]
fn a_manifest_that_changes_while_it_is_read_is_refused() {
    let mut system = locked();
    let byte = BUFFER as usize + size_of::<Create>() + offset_of!(Manifest, scratch_pages);
    system.board().race.set(Some(byte as u64));
    assert_eq!(system.start(&VICTIM), Err(BadImage));
}

#[test]
fn a_header_names_at_most_128_devices() {
    assert!(start_large(&mut locked(), signed(2, |it| it.devices = 128.into())).is_ok());
    let mut manifest = *Manifest::ref_from_prefix(&VICTIM.header).unwrap().0;
    manifest.devices = 129.into();
    let length = manifest.header_length() as u64;
    assert_eq!(start_with(manifest.as_bytes(), |it| it.header_length = length), Err(BadImage));
}

#[test]
fn a_large_image_has_each_page_checked_against_its_own_digest() {
    let mut system = locked();
    let thread = start_large(&mut system, signed(2, |it| it.pages = 131.into())).unwrap();
    assert_eq!(system.statistics.reached(NeedFrames), 1);
    mmap(&mut system, thread, ARENA, 131, PROT_READ, MAP_PRIVATE | MAP_IMAGE);
    for page in [0, 126, 127, 129] {
        assert_eq!(system.load(thread, ARENA + page * PAGE), Ok(page * 512));
    }
    let frame = system.allocate().unwrap();
    system.map(system.root(thread), ARENA + 130 * PAGE, frame | USER_PAGE).unwrap();
    assert_eq!(system.load(thread, ARENA + 130 * PAGE), Err(Forbidden));
}

#[test]
fn a_process_starts_with_its_code_its_scratch_pages_its_stack_and_the_time() {
    let mut system = locked();
    let image = signed(2, |it| (it.startup_pages, it.scratch_pages) = (2.into(), 3.into()));
    let thread = start_large(&mut system, image).unwrap();
    assert_eq!(chart(&mut system, thread, BASE - PAGE, 7), ".xxwww.");
    assert_eq!(chart(&mut system, thread, TIME_PAGE - PAGE, 3), ".r.");
    assert_eq!(chart(&mut system, thread, STACK - PAGE, 3), "ww.");
    assert_eq!(system.fetch(thread, BASE), Ok(0x1f1f_1f1f_1f1f_1f1f));
}

#[test]
fn an_image_need_have_no_scratch_page() {
    let mut system = locked();
    let thread = start_large(&mut system, signed(2, |it| it.scratch_pages = 0.into())).unwrap();
    assert_eq!(chart(&mut system, thread, BASE, 2), "x.");
}

#[test]
fn the_first_stack_is_in_the_upper_half() {
    let at = |stack| start_with(&VICTIM.header, |it| (it.stack, it.stack_end) = (stack, stack + 8));
    assert_eq!(at(USER_END / 2 - 8), Err(BadArgument));
    assert!(at(USER_END / 2).is_ok());
}

#[test]
fn nothing_lies_where_the_first_stack_will_be_copied() {
    const SIZE: u64 = STACK_RESERVE * 3 / 2;
    let with_image_at =
        |base| start_with(&VICTIM.header, |it| (it.base, it.stack_end) = (base, STACK + SIZE));
    assert_eq!(with_image_at(STACK - SIZE + PAGE), Err(BadArgument));
    assert_eq!(with_image_at(STACK - SIZE - 4 * PAGE), Err(BadArgument));
    assert!(with_image_at(STACK - 2 * SIZE).is_ok());
}

#[test]
fn a_page_that_the_kernel_has_opened_serves_every_process_but_only_as_that_page() {
    let (mut system, first, root) = victim();
    let (second, frame) =
        (system.start(&VICTIM).unwrap(), system.frame_with(&VICTIM.stored[2]).unwrap());
    assert_eq!(system.call(Call::OpenPage, &[root, frame, image::PAGES]), Err(BadArgument));
    assert_eq!(system.call(Call::OpenPage, &[KERNEL_ROOT, frame, 2]), Err(BadArgument));
    assert_eq!(system.call(Call::OpenPage, &[root, frame, 2]), Ok(0));
    for thread in [first, second] {
        mmap(&mut system, thread, ARENA, 2, PROT_READ, MAP_PRIVATE | MAP_IMAGE);
        system.map(system.root(thread), ARENA + PAGE, frame | USER_PAGE).unwrap();
        assert_eq!(system.load(thread, ARENA + PAGE), Ok(secret(512)));
    }
    system.map(root, ARENA, frame | USER_PAGE).unwrap();
    assert_eq!(system.load(first, ARENA), Err(WrongPage));
}

#[test]
fn no_page_of_an_image_passes_for_another_images_or_for_zeros() {
    let (mut system, _, root) = victim();
    for (index, page) in (0..).zip(&VICTIM.stored) {
        let frame = system.frame_with(page).unwrap();
        system.call(Call::OpenPage, &[root, frame, index]).unwrap();
        for address in [BASE, SCRATCH] {
            let thief = system.start(&STRANGER).unwrap();
            system.map(system.root(thief), address, frame | USER_PAGE | READ_ONLY).unwrap();
            assert_eq!(system.load(thief, address), Err(WrongPage), "page {index}");
        }
    }
}

#[test]
fn the_last_eight_images_without_a_process_stay_loaded() {
    let (mut system, _, _) = victim();
    let images = Vec::from_iter((2..11).map(|signer| signed(signer, |_| {})));
    let mut id_after_a_run = |image: &'static Image| {
        system.publish(&image.header);
        let thread = system.start(image).unwrap();
        let id = system.detail;
        system.kill(system.root(thread)).unwrap();
        id
    };
    let running = id_after_a_run(&VICTIM);
    let ids = Vec::from_iter(images[..8].iter().map(|it| id_after_a_run(it)));
    assert_eq!(id_after_a_run(images[0]), ids[0]);
    id_after_a_run(images[8]);
    for kept in [2, 0, 7] {
        assert_eq!(id_after_a_run(images[kept]), ids[kept]);
    }
    assert_ne!(id_after_a_run(images[1]), ids[1]);
    assert_eq!(id_after_a_run(&VICTIM), running);
}

#[test]
fn images_that_never_start_count_among_those_eight() {
    let mut system = locked();
    let thread = system.start(&VICTIM).unwrap();
    let (id, root) = (system.detail, system.root(thread));
    system.kill(root).unwrap();
    for image in (2..10).map(|signer| signed(signer, |_| {})) {
        let request = Create { base: 0, ..System::request(root, &image.header) };
        assert_eq!(system.create(image, request, &image.header), Err(BadArgument));
    }
    system.start(&VICTIM).unwrap();
    assert_ne!(system.detail, id);
}

#[test]
fn an_idle_image_is_unloaded_when_the_kernel_wants_a_frame_and_there_is_no_other() {
    let (mut system, _, root) = victim();
    system.kill(root).unwrap();
    for (spares, stays) in [(1, true), (0, false)] {
        assert_eq!(system.count(Counter::SpareFrames), spares);
        let before = system.count(Counter::GuardianBytes);
        assert!(system.call(Call::Reclaim, &[0]).is_ok());
        assert_eq!(system.count(Counter::GuardianBytes) == before, stays);
    }
    assert_eq!(system.call(Call::Reclaim, &[0]), Err(Nothing));
}

#[test]
fn a_signed_manifest_that_points_out_of_its_start_up_pages_is_refused() {
    let image = signed(2, |it| it.entry.set(PAGE as u32));
    assert_eq!(start_with(&image.header, |_| {}), Err(BadImage));
}

#[test]
fn another_signer_does_not_get_an_images_key_by_signing_its_header() {
    const SIGNATURE: usize = 64;
    let (mut system, ..) = victim();
    let (thief, mut header) = (blindfold_crypto::Signer::new(&[3; 32]), VICTIM.header.clone());
    let manifest = Manifest::mut_from_prefix(&mut header).unwrap().0;
    manifest.signer = thief.public();
    let body = manifest.signed_length() - SIGNATURE;
    let signature = thief.sign(&header[..body]);
    header[body..][..SIGNATURE].copy_from_slice(&signature);
    let request = System::request(system.allocate().unwrap(), &header);
    assert_eq!(system.create(&VICTIM, request, &header), Err(WrongDevice));
}

#[test]
fn an_unlisted_signer_is_refused_before_its_signature_or_its_digests_are_looked_at() {
    for position in [offset_of!(Manifest, scratch_pages), VICTIM.header.len() - 1] {
        let (mut system, mut header) = (locked(), VICTIM.header.clone());
        system.admit_only(&[confinement::listed(2, [0; _])]);
        header[position] ^= 4;
        let request = System::request(system.allocate().unwrap(), &header);
        assert_eq!(system.create(&VICTIM, request, &header), Err(UnlistedSigner));
    }
}
