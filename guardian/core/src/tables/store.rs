// SPDX-License-Identifier: BSD-3-Clause
//! `g_set_pt`: the kernel's only way to change a table that is in use.

use blindfold_abi::PAGE_SIZE;
use blindfold_abi::call::{PageStore, SECURE_VECTOR};
use blindfold_abi::status::Status;
use blindfold_guards::Guard;

use super::leaf;
use super::link::{Linker, WHOLE, position};
use crate::arch::{Descriptor, LAST_LEVEL, USER_END};
use crate::frames::{Entry, Frame, LINEAR_END, Memory, Owner, Table, Use};
use crate::platform::{Flush, Machine, Result, count_done, require};

/// The kernel's request.
#[derive(Clone, Copy)]
pub struct Store {
    /// The physical address of the entry.
    pub slot: u64,
    pub new: Descriptor,
    /// Nothing is stored unless the entry has this value.
    pub expected: Option<Descriptor>,
}

impl Store {
    /// Whose table the entry is in, and so which lock to take.
    #[inline(always)]
    pub fn owner(&self, memory: &Memory<impl Machine>) -> Result<Owner> {
        Guard::AlignedSlot.require(self.slot.is_multiple_of(8), Status::BadArgument)?;
        let frame = Frame::holding(self.slot);
        match memory.usage(frame) {
            Use::Root { owner, .. } | Use::Table { owner, .. } => Ok(owner),
            Use::Normal { .. } => Err(Status::NotATable.into()),
            _ if Guard::EntryInTable.is_on() => Err(Status::ProtectedFrame.into()),
            _ => Ok(Owner::Ordinary(frame)),
        }
    }

    /// Reads the entry, once that lock is held.
    #[inline(always)]
    pub fn entry(&self, memory: &Memory<impl Machine>, owner: Owner) -> Result<Entry> {
        let table = memory.table_of(owner, Frame::holding(self.slot))?;
        Ok(table.entry(memory, self.slot % PAGE_SIZE / 8))
    }

    pub fn applies_to(&self, old: Entry) -> bool {
        self.expected.is_none_or(|expected| expected == old.descriptor())
    }

    /// Replaces the entry, in a tree that has been checked up to a frontier.
    #[inline(always)]
    pub(super) fn apply(
        &self,
        memory: &Memory<impl Machine>,
        owner: Owner,
        frontier: u64,
        old: Entry,
        tlbs: impl Tlbs,
    ) -> Result {
        if owner == Owner::Kernel {
            if old.range().contains(&(SECURE_VECTOR % USER_END)) {
                Guard::PinnedVector.require(false, Status::PinnedEntry)?;
            } else if old.range().start < LINEAR_END {
                return memory.edit_linear(old, self.new);
            }
        }
        if !Guard::AlignedSlot.is_on() && !self.slot.is_multiple_of(8) {
            old.store_across(memory, self.slot % 8, self.new);
            return Ok(());
        }
        let keeps_target = old.descriptor().contains(Descriptor::VALID)
            && old.descriptor().target() == self.new.target();
        // No core uses a tree that is not whole, and the entry will be checked before one does.
        let is_whole = frontier == WHOLE;
        if !is_whole && position(old) >= frontier || keeps_target && !Guard::Recheck.is_on() {
            old.store(memory, self.new);
            return Ok(());
        }
        require(is_whole || old.range().end <= frontier, Status::Again)?;
        if old.level() == LAST_LEVEL {
            replace_page(memory, owner, old, self.new, tlbs)
        } else {
            replace_upper(memory, owner, old, self.new, tlbs)
        }
    }
}

impl From<PageStore> for Store {
    fn from(PageStore { slot, value }: PageStore) -> Self {
        Self { slot, new: Descriptor::from_bits_retain(value), expected: None }
    }
}

/// Has pages' entries replaced in a tree whose lock is held, and returns how many were before the
/// first failure. A link or a block may take a whole step, so it is a failure here.
#[inline(always)]
pub(super) fn store_pages(
    memory: &Memory<impl Machine>,
    owner: Owner,
    stores: &[PageStore],
    mut replace: impl FnMut(Store, Entry) -> Result,
) -> u64 {
    let mut last: Option<Table> = None;
    count_done(stores, |store| {
        Guard::AlignedSlot.require(store.slot.is_multiple_of(8), Status::BadArgument)?;
        let frame = Frame::holding(store.slot);
        let table = match last {
            Some(table) if table.frame() == frame => table,
            _ => *last.insert(memory.table_of(owner, frame)?),
        };
        let pages = table.of_pages().ok_or(Status::BadEntry)?;
        replace(store.into(), pages.entry(memory, store.slot % PAGE_SIZE / 8))
    })
}

/// What TLBs may hold of one tree.
pub(super) trait Tlbs {
    /// Makes sure that no core uses these translations again.
    fn flush(&mut self, what: Flush);
    /// Replaces a page's entry with one that has been admitted, and flushes as it must.
    fn change_page(&mut self, old: Entry, new: Descriptor);
}

#[inline(always)]
fn replace_page(
    memory: &Memory<impl Machine>,
    owner: Owner,
    old: Entry,
    new: Descriptor,
    mut tlbs: impl Tlbs,
) -> Result {
    let is_leaf = new.is_leaf(LAST_LEVEL);
    tlbs.change_page(old, if is_leaf { leaf::admit(memory, owner, LAST_LEVEL, new)? } else { new });
    if old.is_leaf() {
        leaf::forget(memory, owner, old);
    }
    Ok(())
}

/// The same for a link or a block. They change seldom, so their flushes are not put off.
#[cold]
#[inline(never)]
fn replace_upper(
    memory: &Memory<impl Machine>,
    owner: Owner,
    old: Entry,
    new: Descriptor,
    mut tlbs: impl Tlbs,
) -> Result {
    let (level, is_link) = (old.level(), old.table().is_some());
    if is_link {
        Linker::new(memory, owner, WHOLE).check_branch(old)?;
    }
    let admitted = match new {
        link if link.is_link(level) => Linker::new(memory, owner, 0).admit_branch(old, link)?,
        leaf if leaf.is_leaf(level) => leaf::admit(memory, owner, level, leaf)?,
        invalid => invalid,
    };
    if is_link || old.is_leaf() {
        let is_kept = old.descriptor().translates_like(admitted);
        let needs_break = admitted.contains(Descriptor::VALID) && !is_kept;
        old.store(
            memory,
            if needs_break { old.descriptor() - Descriptor::VALID } else { admitted },
        );
        tlbs.flush(if is_link { Flush::All } else { Flush::Page(address_of(owner, old)) });
    }
    old.store(memory, admitted);
    if is_link {
        Linker::new(memory, owner, WHOLE).forget_branch(old);
    } else if old.is_leaf() {
        leaf::forget(memory, owner, old);
    }
    Ok(())
}

/// The first address that an entry translates, in its owner's half.
pub(super) fn address_of(owner: Owner, entry: Entry) -> u64 {
    entry.range().start | if owner == Owner::Kernel { !(USER_END - 1) } else { 0 }
}
