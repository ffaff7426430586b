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
