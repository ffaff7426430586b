// SPDX-License-Identifier: BSD-3-Clause
//! Images of format 3, whose digests lie in pages of their own.

use crate::*;
use blindfold_abi::process::MAP_IMAGE;
use blindfold_crypto::page_digest;
use blindfold_model::image::{Image, TREE};
use std::sync::LazyLock;

/// The number of [`TREE`]'s digest page.
const DIGESTS: u64 = 129;

/// Its first digest page has its own digest in another.
static DEEP: LazyLock<Image> = LazyLock::new(|| Image::with_tree(10, 4 * 128 + 2));

fn start(system: &mut System, image: &'static Image) -> (u64, u64) {
    system.publish(&image.header);
    let thread = system.start(image).unwrap();
    (thread, system.root(thread))
}

/// A changed page 1, and a digest page that would vouch for it.
fn forgery() -> [blindfold_abi::Page; 2] {
    let (mut page, mut digests) = (TREE.stored[1], TREE.stored[DIGESTS as usize]);
    page[0] ^= 1;
    digests[32..64].copy_from_slice(&page_digest(TREE.manifest(), &page));
    [page, digests]
}

#[test]
fn a_start_reads_a_short_header_and_each_page_opens_through_the_digest_pages_above_it() {
    let mut system = locked();
    assert!(DEEP.header.len() < 1024);
    let (thread, root) = start(&mut system, &DEEP);
    let (pages, others) = (DEEP.stored.len() as u64, DEEP.manifest().first_digest_page());
    let before = system.count(Counter::ClearFrames);
    for (index, depth) in [(1, 2), (127, 2), (128, 2), (others - 1, 1), (others, 1), (pages - 1, 0)]
    {
        let asked = system.statistics.reached(NoDigests);
        let frame = system.open_page(root, index).unwrap();
        assert!(*system.board().ram.page(frame) == DEEP.clear[index as usize], "page {index}");
        assert_eq!(system.statistics.reached(NoDigests) - asked, depth, "page {index}");
        system.free(frame).unwrap();
    }
    assert_eq!(system.count(Counter::ClearFrames), before);
    mmap(&mut system, thread, ARENA, 2, PROT_READ, MAP_PRIVATE | MAP_IMAGE);
    assert_eq!(system.load(thread, ARENA + PAGE + 8), Ok(513));
}

#[test]
fn no_other_frame_vouches_for_a_page() {
    let mut system = locked();
    let (thread, root) = start(&mut system, &TREE);
    let [page, digests] = forgery();
    let kernels = system.frame_with(&digests).unwrap();

    // A process can fill a clear frame with anything, even by writing to the digest page itself.
    let flags = MAP_PRIVATE | MAP_IMAGE | MAP_FIXED;
    let offset = image::PAGES_OFFSET + DIGESTS * PAGE;
    system.syscall(thread, MMAP, &[ARENA, PAGE, DATA, flags, !0, offset]).unwrap();
    let words = digests[32..64].as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
    system.store(thread, ARENA + 32, &Vec::from_iter(words)).unwrap();
    let written = system.frame_at(root, ARENA).unwrap();
    assert!(*system.board().ram.page(written) == digests);

    let other_page = system.open_page(root, 2).unwrap();
    let twin = Box::leak(Box::new(Image::with_tree(11, 130)));
    let (_, twins_root) = start(&mut system, twin);
    let other_images = system.open_page(twins_root, DIGESTS).unwrap();
    let frame = system.frame_with(&page).unwrap();
    for digests in [kernels, written, other_page, other_images, root, frame, 0] {
        assert_eq!(system.call(Call::OpenPage, &[root, frame, 1, digests]), Err(NoDigests));
        assert_eq!(system.detail, DIGESTS);
    }
    system.unmap(root, ARENA).unwrap();
    assert_eq!(system.call(Call::OpenPage, &[root, frame, 1, written]), Err(NoDigests));
}

#[test]
fn neither_a_changed_page_nor_a_changed_digest_page_opens() {
    let mut system = locked();
    let (_, root) = start(&mut system, &TREE);
    let [page, digests] = forgery().map(|it| system.frame_with(&it).unwrap());
    assert_eq!(system.call(Call::OpenPage, &[root, digests, DIGESTS]), Err(AlteredImage));
    let digests = system.open_page(root, DIGESTS).unwrap();
    assert_eq!(system.call(Call::OpenPage, &[root, page, 1, digests]), Err(AlteredImage));
}

#[test]
fn a_digest_page_serves_after_a_move_and_not_after_it_is_freed() {
    let mut system = locked();
    let (_, root) = start(&mut system, &TREE);
    let (old, new) = (system.open_page(root, DIGESTS).unwrap(), system.allocate().unwrap());
    system.call(Call::CopyPage, &[new, old]).unwrap();
    system.call(Call::FreeVma, &[old]).unwrap();
    let frame = system.frame_with(&TREE.stored[1]).unwrap();
    assert_eq!(system.call(Call::OpenPage, &[root, frame, 1, old]), Err(NoDigests));
    assert_eq!(system.call(Call::OpenPage, &[root, frame, 1, new]), Ok(0));
}

#[test]
fn a_page_that_the_kernel_maps_without_opening_it_stops_the_process() {
    let mut system = locked();
    let (thread, root) = start(&mut system, &TREE);
    mmap(&mut system, thread, ARENA, 1, PROT_READ, MAP_PRIVATE | MAP_IMAGE);
    let frame = system.frame_with(&TREE.stored[1]).unwrap();
    system.map(root, ARENA, frame | USER_PAGE).unwrap();
    assert_eq!(system.load(thread, ARENA), Err(WrongPage));
}
