// SPDX-License-Identifier: BSD-3-Clause
//! What a leaf may be, and the frames that it is counted in.

use blindfold_abi::status::Status;
use blindfold_guards::Guard;

use crate::arch::{Descriptor, ROOT_LEVEL};
use crate::frames::{Entry, Frame, Memory, Owner};
use crate::platform::{Machine, Result, require};

/// Checks and counts a leaf, and returns it as it is to be stored.
///
/// No leaf of the kernel's making may be usable while a sensitive process runs.
#[inline(always)]
pub fn admit(
    memory: &Memory<impl Machine>,
    owner: Owner,
    level: u8,
    leaf: Descriptor,
) -> Result<Descriptor> {
    let is_confined = match owner {
        Owner::Sensitive(_) if Guard::StoredClosed.is_on() => {
            return Ok(leaf - Descriptor::ACCESSED);
        }
        Owner::Sensitive(_) => return Ok(leaf),
        Owner::Ordinary(_) => Guard::NotGlobal.passes(leaf.contains(Descriptor::NOT_GLOBAL)),
        Owner::Kernel => Guard::NotForEl0.passes(leaf.is_for_kernel_only()),
    };
    // A contiguous group in the root could reach over the entries that are pinned there.
    let is_root_group = level == ROOT_LEVEL && leaf.contains(Descriptor::CONTIGUOUS);
    require(is_confined && !is_root_group, Status::BadEntry)?;
    if leaf.is_one_page(level) {
        memory.count_in(Frame::holding(leaf.target()))?;
    } else {
        memory.count_all_in(Frame::within(leaf.reach(level)))?;
    }
    Ok(leaf)
}

/// Undoes that, or the opening of a leaf, for one that has gone from its table.
#[inline(always)]
pub fn forget(memory: &Memory<impl Machine>, owner: Owner, leaf: Entry) {
    if !leaf.is_open() && matches!(owner, Owner::Sensitive(_)) {
        return;
    }
    let (descriptor, level) = (leaf.descriptor(), leaf.level());
    if descriptor.is_one_page(level) {
        memory.count_out(Frame::holding(descriptor.target()));
    } else {
        memory.count_all_out(Frame::within(descriptor.reach(level)));
    }
}
