// SPDX-License-Identifier: BSD-3-Clause
//! Sealed pages, and sealed ledger nodes.

use crate::*;

#[test]
fn a_page_comes_back_from_swap() {
    let (mut system, thread, root) = victim();
    system.swap_out(root, SCRATCH).unwrap();
    assert_eq!(system.count(Counter::ClearFrames), 0);
    assert_eq!(system.load(thread, SCRATCH), Ok(secret(1)));
}

#[test]
fn the_same_page_never_seals_the_same_way_twice() {
    let (mut system, _, root) = victim();
    let first = system.swap_out(root, SCRATCH).unwrap();
    system.fault_in(root, SCRATCH, false).unwrap();
    let second = system.swap_out(root, SCRATCH).unwrap();
    assert_eq!(first.seal.unwrap().id, second.seal.unwrap().id);
    assert_ne!(first.bytes, second.bytes);
}

#[test]
fn an_altered_page_or_id_does_not_unseal() {
    let (mut system, _, root) = victim();
    let sealed = system.swap_out(root, SCRATCH).unwrap();
    let [mut altered, mut renamed] = [sealed.clone(), sealed];
    altered.bytes[4095] ^= 1;
    renamed.seal.as_mut().unwrap().id += 1;
    assert_eq!(system.unseal(&altered), Err(BadSeal));
    assert_eq!(system.unseal(&renamed), Err(BadSeal));
    assert_eq!(system.count(Counter::ClearFrames), 0);
}

#[test]
fn a_replayed_page_stops_the_process() {
    let (mut system, thread, root) = victim();
    let old = system.swap_out(root, SCRATCH).unwrap();
    system.store(thread, SCRATCH, &[secret(2)]).unwrap();
    let frame = system.unseal(&old).unwrap();
    system.map(root, SCRATCH, frame | USER_PAGE).unwrap();
    assert_eq!(system.load(thread, SCRATCH), Err(WrongPage));
}

#[test]
fn a_page_is_not_unsealed_into_a_frame_that_the_kernel_maps() {
    let (mut system, _, root) = victim();
    let sealed = system.swap_out(root, SCRATCH).unwrap();
    let frame = system.frame_with(&*sealed.bytes).unwrap();
    system.map(KERNEL_ROOT, VMALLOC, frame | KERNEL_PAGE).unwrap();
    let record = system.pass(zerocopy::IntoBytes::as_bytes(&sealed.seal.unwrap()));
    assert_eq!(system.call(Call::Unseal, &[frame, record]), Err(FrameInUse));
}

#[test]
fn a_ledger_node_is_evicted_only_with_no_page_resident_and_comes_back_on_demand() {
    let (mut system, thread, root) = victim();
    assert_eq!(system.evict_node(root), Err(Nothing));
    system.swap_out(root, SCRATCH).unwrap();
    assert_eq!(system.evict_node(root).unwrap().0, SCRATCH / HUGE_PAGE);
    assert_eq!(system.count(Counter::EvictedNodes), 1);
    assert_eq!(system.load(thread, SCRATCH), Ok(secret(1)));
    assert_eq!(system.count(Counter::EvictedNodes), 0);
}

#[test]
fn an_evicted_node_never_reads_as_untouched() {
    let (mut system, thread, root) = victim();
    system.swap_out(root, SCRATCH).unwrap();
    let (number, _) = system.evict_node(root).unwrap();
    let (frame, core) = (system.allocate().unwrap(), system.run(thread).unwrap());
    system.map(root, SCRATCH, frame | USER_PAGE).unwrap();
    let need = Trap::Guardian(NeedNode, number, false);
    assert_eq!(system.access(core, SCRATCH, Access::Read, 0), Err(need));
}

#[test]
fn a_replayed_node_stops_the_process() {
    let (mut system, thread, root) = victim();
    system.swap_out(root, SCRATCH).unwrap();
    let (number, old) = system.evict_node(root).unwrap();
    system.store(thread, SCRATCH, &[secret(2)]).unwrap();
    system.swap_out(root, SCRATCH).unwrap();
    system.evict_node(root).unwrap();
    let frame = system.frame_with(&*old).unwrap();
    assert_eq!(system.call(Call::Donate, &[Gift::Node as u64, frame, root, number]), Err(BadSeal));
    assert_eq!(system.load(thread, SCRATCH), Err(WrongPage));
}

#[test]
fn a_child_inherits_pages_that_are_in_swap_under_an_evicted_node() {
    let (mut system, parent, root) = victim();
    system.swap_out(root, SCRATCH).unwrap();
    system.evict_node(root).unwrap();
    let child = fork(&mut system, parent);
    assert_eq!(system.load(child, SCRATCH), Ok(secret(1)));
}

#[test]
fn a_seal_is_written_within_one_of_the_kernels_pages() {
    let (mut system, _, root) = victim();
    let (frame, last) = (system.frame_at(root, SCRATCH).unwrap(), linear(BUFFER) + PAGE - 32);
    system.unmap(root, SCRATCH).unwrap();
    assert_eq!(system.call(Call::Seal, &[frame, last + 1]), Err(BadArgument));
    assert_eq!(system.call(Call::Seal, &[frame, linear(root)]), Err(ProtectedFrame));
    assert_eq!(system.call(Call::Seal, &[root, last]), Err(ProtectedFrame));
    assert_eq!(system.call(Call::Seal, &[frame, last]), Ok(1));
    assert_eq!(system.call(Call::Seal, &[frame, last]), Ok(0));
}

#[test]
fn unsealing_a_clear_frame_leaves_it_alone() {
    let (mut system, thread, root) = victim();
    let frame = system.frame_at(root, SCRATCH).unwrap();
    assert_eq!(system.call(Call::Unseal, &[frame, linear(BUFFER)]), Ok(0));
    assert_eq!(system.load(thread, SCRATCH), Ok(secret(1)));
}

/// The first address of a ledger node that the process does not use at first.
const NODE: u64 = BASE + 4 * HUGE_PAGE;

/// A process that wrote the pages on both sides of each end of `NODE`. All are in swap.
fn across_three_nodes() -> (System, u64, u64, [u64; 4]) {
    let (mut system, thread, root) = victim();
    let pages = [NODE - PAGE, NODE, NODE + HUGE_PAGE - PAGE, NODE + HUGE_PAGE];
    for page in pages {
        mmap(&mut system, thread, page, 1, DATA, ANONYMOUS);
        system.store(thread, page, &[secret(page / PAGE)]).unwrap();
        system.swap_out(root, page).unwrap();
    }
    (system, thread, root, pages)
}

#[test]
fn discarding_forgets_its_own_pages_whether_or_not_their_nodes_are_evicted() {
    for (evictions, first, last) in [0, 3].into_iter().flat_map(|evictions| {
        (0..4).flat_map(move |first| (first..4).map(move |last| (evictions, first, last)))
    }) {
        let (mut system, thread, root, pages) = across_three_nodes();
        (0..evictions).for_each(|_| _ = system.evict_node(root).unwrap());
        let range = pages[first]..pages[last] + PAGE;
        let discard = [range.start, range.end - range.start, MADV_DONTNEED];
        assert_eq!(system.syscall(thread, MADVISE, &discard), Ok(0));
        for page in pages {
            let expected = if range.contains(&page) { 0 } else { secret(page / PAGE) };
            assert_eq!(system.load(thread, page), Ok(expected), "{page:#x} after {range:x?}");
        }
        assert_eq!(system.count(Counter::EvictedNodes), 0);
    }
}

#[test]
fn an_evicted_node_is_needed_back_only_if_a_range_cuts_it() {
    for (start, length, is_needed) in
        [(NODE, HUGE_PAGE, false), (NODE + PAGE, 0, false), (NODE, PAGE, true)]
    {
        let (mut system, thread, root, _) = across_three_nodes();
        (0..3).for_each(|_| _ = system.evict_node(root).unwrap());
        system.begin(thread, MUNMAP, &[start, length]);
        assert_eq!(need(&mut system, thread, 0), is_needed.then_some((NeedNode, NODE / HUGE_PAGE)));
    }
}

#[test]
fn a_node_is_given_up_with_its_last_page() {
    let (mut system, thread, _, pages) = across_three_nodes();
    let before = system.count(Counter::SpareFrames);
    for (page, freed) in [(pages[1], 0), (pages[2], 1)] {
        system.syscall(thread, MUNMAP, &[page, PAGE]).unwrap();
        assert_eq!(system.count(Counter::SpareFrames), before + freed);
    }
}

#[test]
fn a_node_stays_for_one_page_wherever_that_lies() {
    let (mut system, thread, root) = victim();
    mmap(&mut system, thread, NODE, HUGE_PAGE / PAGE, DATA, ANONYMOUS);
    let discard = |system: &mut System, page| {
        system.syscall(thread, MADVISE, &[page, PAGE, MADV_DONTNEED]).unwrap();
    };
    // This stride meets both ends of the node, and each part that is searched as one.
    let pages = (NODE..NODE + HUGE_PAGE).step_by(73 * PAGE as usize);
    for kept in pages.clone() {
        system.store(thread, kept, &[secret(1)]).unwrap();
        for other in pages.clone().filter(|&other| other != kept) {
            // An open entry would give the page without the ledger.
            system.swap_out(root, kept).unwrap();
            discard(&mut system, other);
            assert_eq!(system.load(thread, kept), Ok(secret(1)), "{kept:#x} after {other:#x}");
        }
        discard(&mut system, kept);
    }
}

#[test]
fn eviction_starts_where_it_is_told_and_says_where_it_stopped() {
    let (mut system, thread, root, pages) = across_three_nodes();
    let node = NODE / HUGE_PAGE;
    [2, 3].iter().for_each(|&it| _ = system.load(thread, pages[it]).unwrap());
    for (first, outcome, detail) in [
        (node, Some(Nothing), node + 1),
        (node + 2, Some(Nothing), 0xffff_ffff),
        (0, None, node - 1),
    ] {
        assert_eq!(
            (system.call(Call::Reclaim, &[root, first]).err(), system.detail),
            (outcome, detail)
        );
    }
}

#[test]
fn a_node_is_given_back_only_if_it_is_away_and_a_mistake_stops_nothing() {
    let (mut system, thread, root, pages) = across_three_nodes();
    let (number, _) = system.evict_node(root).unwrap();
    let frame = system.allocate().unwrap();
    let mut give =
        |frame, root, node| system.call(Call::Donate, &[Gift::Node as u64, frame, root, node]);
    assert_eq!(give(frame, root, number + 1), Err(Nothing));
    assert_eq!(give(frame, KERNEL_ROOT, number), Err(BadArgument));
    assert_eq!(give(root, root, number), Err(ProtectedFrame));
    assert_eq!(system.load(thread, pages[0]), Ok(secret(pages[0] / PAGE)));
}

#[test]
fn no_written_page_has_the_id_of_an_images_page_or_of_an_earlier_one() {
    let mut system = locked();
    let thread = system.start(&VICTIM).unwrap();
    let mut ids = Vec::from_iter(system.detail..system.detail + image::PAGES);
    for serial in 0..16 {
        system.store(thread, SCRATCH, &[secret(serial)]).unwrap();
        let id = system.swap_out(system.root(thread), SCRATCH).unwrap().seal.unwrap().id;
        assert!(!ids.contains(&id), "{id} is among {ids:?}");
        ids.push(id);
    }
}
