// SPDX-License-Identifier: BSD-3-Clause
//! Which page-table entries the kernel may write.

use crate::*;

#[test]
fn a_table_is_read_only_while_it_is_linked() {
    let mut system = locked();
    let (slot, table) = (KERNEL_ROOT + 300 * 8, system.allocate().unwrap());
    assert_eq!(system.call(Call::SetPt, &[table, 0]), Err(NotATable));
    system.set_entry(slot, table | LINK).unwrap();
    assert!(!system.poke(linear(table), &[1]));
    system.set_entry(slot, 0).unwrap();
    assert!(system.poke(linear(table), &[1]));
}

#[test]
fn no_protected_frame_can_be_mapped() {
    let (mut system, _, root) = victim();
    let clear = system.frame_at(root, SCRATCH).unwrap();
    for frame in [clear, root, KERNEL_ROOT, GUARDIAN_MEMORY, RECORDS] {
        assert_eq!(system.map(KERNEL_ROOT, VMALLOC, frame | KERNEL_PAGE), Err(ProtectedFrame));
    }
    for frame in [FIRMWARE, UNLISTED_DEVICE] {
        assert_eq!(system.map(KERNEL_ROOT, VMALLOC, frame | KERNEL_PAGE), Err(BadDevice));
    }
    assert_eq!(system.map(KERNEL_ROOT, VMALLOC, LISTED_DEVICE | KERNEL_PAGE), Ok(()));
}

#[test]
fn a_frame_that_is_mapped_or_open_to_devices_cannot_become_a_table() {
    let mut system = locked();
    let frame = system.allocate().unwrap();
    system.map(KERNEL_ROOT, VMALLOC, frame | KERNEL_PAGE).unwrap();
    for table in [frame, DMA_WINDOW.start] {
        assert_eq!(system.call(Call::SwitchMm, &[table, 1]), Err(FrameInUse));
    }
}

#[test]
fn a_table_has_one_link() {
    let mut system = locked();
    assert_eq!(system.set_entry(KERNEL_ROOT + 300 * 8, VMALLOC_TABLE | LINK), Err(ProtectedFrame));
    let root = system.allocate().unwrap();
    system.set_entry(root, root | LINK).unwrap();
    assert_eq!(system.call(Call::SwitchMm, &[root, 1]), Err(ProtectedFrame));
}

#[test]
fn a_refused_tree_stays_the_kernels() {
    let mut system = locked();
    let [root, good] = [(); 2].map(|()| system.allocate().unwrap());
    let tables = system.count(Counter::Tables);
    system.map(root, ARENA, good | USER_PAGE).unwrap();
    system.map(root, STACK, RECORDS | USER_PAGE).unwrap();
    assert_eq!(system.call(Call::SwitchMm, &[root, 1]), Err(ProtectedFrame));
    assert_eq!(system.count(Counter::Tables), tables);
    assert_eq!(system.call(Call::Donate, &[Gift::Frames as u64, good, 1]), Ok(0));
}

#[test]
fn blocks_and_contiguous_groups_are_checked_for_every_frame() {
    let mut system = System::new(Config { frames: 1024, ..Config::default() });
    let slot = system.slot_at(KERNEL_ROOT, VMALLOC + HUGE_PAGE, 2).unwrap();
    system.set_entry(slot, HUGE_FRAME | block(KERNEL_PAGE)).unwrap();
    let gift = [Gift::Frames as u64, HUGE_FRAME + 15 * PAGE, 1];
    assert_eq!(system.call(Call::Donate, &gift), Err(FrameInUse));
    system.set_entry(slot, 0).unwrap();
    system.call(Call::Donate, &gift).unwrap();
    assert_eq!(system.set_entry(slot, HUGE_FRAME | block(KERNEL_PAGE)), Err(ProtectedFrame));
    let group = HUGE_FRAME | KERNEL_PAGE | CONTIGUOUS;
    assert_eq!(system.map(KERNEL_ROOT, VMALLOC, group), Err(ProtectedFrame));
}

#[test]
fn no_leaf_of_the_kernels_is_usable_by_a_sensitive_process() {
    let mut system = locked();
    let [root, frame] = [(); 2].map(|()| system.allocate().unwrap());
    system.call(Call::SwitchMm, &[root, 1]).unwrap();
    assert_eq!(system.map(root, ARENA, frame | USER_PAGE & !NOT_GLOBAL), Err(BadEntry));
    for bits in [KERNEL_PAGE | USER, KERNEL_PAGE & !USER_NO_EXECUTE] {
        assert_eq!(system.map(KERNEL_ROOT, VMALLOC, frame | bits), Err(BadEntry));
    }
}

#[test]
fn the_linear_map_and_the_secure_vector_are_pinned() {
    let mut system = locked();
    let [frame, other] = [(); 2].map(|()| system.allocate().unwrap());
    assert_eq!(system.map(KERNEL_ROOT, linear(frame), other | KERNEL_PAGE), Err(PinnedEntry));
    assert_eq!(system.map(KERNEL_ROOT, linear(frame), frame | KERNEL_PAGE | READ_ONLY), Ok(()));
    let own = GUARDIAN_MEMORY;
    assert_eq!(system.map(KERNEL_ROOT, linear(own), own | KERNEL_PAGE), Err(ProtectedFrame));
    for slot in [KERNEL_ROOT, KERNEL_ROOT + 511 * 8] {
        assert_eq!(system.set_entry(slot, 0), Err(PinnedEntry));
    }
}

#[test]
fn the_kernel_cannot_load_a_sensitive_root_or_asid() {
    let (mut system, _, root) = victim();
    assert_eq!(system.call(Call::SwitchMm, &[root, 1]), Err(ProtectedFrame));
    assert_eq!(system.call(Call::SwitchMm, &[0, FIRST_SENSITIVE_ASID]), Err(BadAsid));
}

#[test]
fn a_root_that_another_core_uses_is_neither_freed_nor_made_sensitive() {
    let (mut system, _, sensitive) = victim();
    assert_eq!(system.call(Call::FreeVma, &[sensitive]), Err(FrameInUse));
    let root = system.allocate().unwrap();
    system.call(Call::SwitchMm, &[root, 1]).unwrap();
    system.kernel_core = 2;
    assert_eq!(system.call(Call::FreeVma, &[root]), Err(Busy));
    let request = System::request(root, &VICTIM.header);
    assert_eq!(system.create(&VICTIM, request, &VICTIM.header), Err(Busy));
}

#[test]
fn an_exchange_stores_only_over_the_expected_value() {
    let mut system = locked();
    let bits = system.allocate().unwrap() | KERNEL_PAGE;
    assert_eq!(system.call(Call::SetPt, &[VMALLOC_TABLE, bits, 2, 1]), Ok(0));
    assert_eq!(system.call(Call::SetPt, &[VMALLOC_TABLE, bits, 0, 1]), Ok(0));
    assert_eq!(system.call(Call::SetPt, &[VMALLOC_TABLE, 0, 0, 1]), Ok(bits));
}
