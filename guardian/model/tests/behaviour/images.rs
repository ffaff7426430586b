// SPDX-License-Identifier: BSD-3-Clause
//! Starting a process from a signed image.

use crate::*;
use blindfold_abi::image::Manifest;
use blindfold_abi::process::MAP_IMAGE;
use std::mem::offset_of;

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
fn an_image_for_another_device_is_refused() {
    assert_eq!(
        start_with(&image::Image::new(1, &[8; 32], secret).header, |_| {}),
        Err(WrongDevice)
    );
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
