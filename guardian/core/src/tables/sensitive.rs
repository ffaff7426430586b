// SPDX-License-Identifier: BSD-3-Clause
//! A sensitive process's tree, and what TLBs may hold of it (I3).

use core::ops::Range;

use blindfold_abi::call::PageStore;
use blindfold_guards::Guard;

use super::link::{WHOLE, link_tree, unlink_tree};
use super::store::{Tlbs, store_pages};
use super::{Store, leaf};
use crate::arch::{Access, Descriptor, LAST_LEVEL};
use crate::frames::{Entry, Frame, Memory, Owner, Table};
use crate::platform::{Budget, Flush, Machine, Result};

/// What it takes to look at an entry, and to close a page.
const LOOK_COST: u64 = 30;
const CLOSE_COST: u64 = 100;

pub struct SensitiveTree {
    root: Frame,
    /// The root, while the tree is whole. Only then can it be walked.
    whole: Option<Table>,
    /// How many cores are running it.
    pub running: u32,
    /// A core that last saw another tag under the process's ASID flushes that before running it.
    tag: u64,
}

impl SensitiveTree {
    /// A tree that is still the kernel's.
    pub fn new(memory: &Memory<impl Machine>, root: Frame) -> Self {
        Self { root, whole: None, running: 0, tag: memory.fresh_id() }
    }

    pub fn root(&self) -> Frame {
        self.root
    }

    pub fn tag(&self) -> u64 {
        self.tag
    }

    fn owner(&self) -> Owner {
        Owner::Sensitive(self.root)
    }

    /// Takes a step toward taking the tree over.
    pub fn link(&mut self, memory: &Memory<impl Machine>) -> Result {
        if self.whole.is_none() {
            self.whole = Some(link_tree(memory, self.owner(), self.root)?);
        }
        Ok(())
    }

    /// Takes a step toward giving it back. No core will use its tag again, so none will use its
    /// translations.
    pub fn unlink(&mut self, memory: &Memory<impl Machine>) -> Result {
        self.whole = None;
        unlink_tree(memory, self.owner(), self.root)
    }

    /// Whether any of it has been taken over.
    pub fn is_taken(&self, memory: &Memory<impl Machine>) -> bool {
        memory.frontier(self.owner(), self.root).is_some()
    }

    #[inline(always)]
    pub fn walk(&self, memory: &Memory<impl Machine>, address: u64) -> Entry {
        self.whole.expect("only a live process is acted for").walk(memory, address)
    }

    /// Changes an entry for the kernel, if `allow` does, and returns what it was.
    #[inline(always)]
    pub fn store(
        &mut self,
        memory: &Memory<impl Machine>,
        store: Store,
        allow: impl FnOnce(Entry) -> Result,
    ) -> Result<Descriptor> {
        let old = store.entry(memory, self.owner())?;
        if store.applies_to(old) {
            allow(old)?;
            self.replace(memory, store, old)?;
        }
        Ok(old.descriptor())
    }

    /// The same for pages' entries. Returns how many it changed.
    #[inline(always)]
    pub fn store_pages(
        &mut self,
        memory: &Memory<impl Machine>,
        stores: &[PageStore],
        mut allow: impl FnMut(Entry) -> Result,
    ) -> u64 {
        store_pages(memory, self.owner(), stores, |store, old| {
            allow(old)?;
            self.replace(memory, store, old)
        })
    }

    #[inline(always)]
    fn replace(&mut self, memory: &Memory<impl Machine>, store: Store, old: Entry) -> Result {
        let owner = self.owner();
        let frontier = match self.whole {
            Some(_) => WHOLE,
            None => memory.frontier(owner, self.root).expect("the tree has a table"),
        };
        store.apply(memory, owner, frontier, old, OwnTlbs { memory, tree: self })
    }

    /// A process that is not running cannot use a stale translation, so its flush can wait.
    fn invalidate(&mut self, memory: &Memory<impl Machine>, what: Flush) {
        if self.running == 0 {
            self.tag = memory.fresh_id();
        } else if Guard::ProcessFlush.is_on() {
            memory.flush(what);
        }
    }

    /// Closes the leaves in a range that are open for an access, moving its start as it goes.
    pub fn close(
        &mut self,
        memory: &Memory<impl Machine>,
        left: &mut Range<u64>,
        access: Access,
        budget: &mut Budget,
    ) -> Result {
        while !left.is_empty() {
            let found = self.walk(memory, left.start);
            if found.level() < LAST_LEVEL {
                self.close_entry(memory, found, access, budget)?;
                left.start = found.range().end;
                continue;
            }
            let end = left.end;
            for entry in found.and_following(memory).take_while(|entry| entry.range().start < end) {
                self.close_entry(memory, entry, access, budget)?;
                left.start = entry.range().end;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn close_entry(
        &mut self,
        memory: &Memory<impl Machine>,
        entry: Entry,
        access: Access,
        budget: &mut Budget,
    ) -> Result {
        if !entry.is_open() || !entry.descriptor().allows(access) {
            return budget.spend(LOOK_COST);
        }
        budget.spend(if entry.is_block() { Budget::STEP / 4 } else { CLOSE_COST })?;
        entry.store(memory, entry.descriptor() - Descriptor::ACCESSED);
        self.invalidate(memory, Flush::Page(entry.range().start));
        leaf::forget(memory, self.owner(), entry);
        Ok(())
    }
}

/// The kernel's leaves are stored closed, and no TLB holds those. So each store is itself a break.
struct OwnTlbs<'a, M> {
    memory: &'a Memory<M>,
    tree: &'a mut SensitiveTree,
}

impl<M: Machine> Tlbs for OwnTlbs<'_, M> {
    fn flush(&mut self, what: Flush) {
        self.tree.invalidate(self.memory, what);
    }

    #[inline(always)]
    fn change_page(&mut self, old: Entry, new: Descriptor) {
        old.store(self.memory, new);
        if old.is_open() {
            self.flush(Flush::Page(old.range().start));
        }
    }
}
