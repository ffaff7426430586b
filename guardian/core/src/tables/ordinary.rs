// SPDX-License-Identifier: BSD-3-Clause
//! The trees of the kernel and of its ordinary processes, and which core has which loaded.

use alloc::boxed::Box;
use core::sync::atomic::{AtomicU64, Ordering};

use blindfold_abi::call::PageStore;
use blindfold_abi::status::Status;
use blindfold_guards::Guard;

use super::Store;
use super::link::{WHOLE, link_tree, unlink_tree};
use super::stale::Stale;
use super::store::{Tlbs, address_of, store_pages};
use crate::arch::{Descriptor, LAST_LEVEL};
use crate::frames::{Entry, Frame, Memory, Owner};
use crate::platform::{Cpu, Flush, Lock, Locked, MAX_CORES, Machine, Rank, Result, boxed_array};

/// Ordinary processes share this many locks.
const LOCKS: usize = 64;

/// Gives a value a cache line of its own.
#[derive(Default)]
#[repr(align(64))]
struct Apart<T>(T);

/// The lock of some trees, and their breaks.
#[derive(Default)]
struct Share {
    lock: Lock<()>,
    stale: Stale,
}

pub struct Trees {
    kernel: Share,
    ordinary: Box<[Apart<Share>; LOCKS]>,
    /// The address of the ordinary root that each core has loaded, or 0.
    loaded: Box<[Apart<AtomicU64>; MAX_CORES]>,
}

impl Trees {
    pub fn new() -> Self {
        Self {
            kernel: Share::default(),
            ordinary: boxed_array(Apart::default),
            loaded: boxed_array(Apart::default),
        }
    }

    #[inline(always)]
    fn share(&self, root: Frame) -> &Share {
        &self.ordinary[root.number() as usize % LOCKS].0
    }

    #[inline(always)]
    fn lock<'a, C: Cpu>(&'a self, cpu: &'a C, root: Frame) -> Option<Locked<'a, (), C>> {
        Guard::TreeLock.is_on().then(|| self.share(root).lock.lock(cpu, Rank::Tree))
    }

    /// Locks an ordinary process's tree, to change it.
    #[inline(always)]
    pub fn hold<'a, M: Machine>(
        &'a self,
        memory: &'a Memory<M>,
        root: Frame,
    ) -> HeldTree<'a, M, impl Cpu> {
        let (owner, _lock) = (Owner::Ordinary(root), self.lock(memory.cpu(), root));
        let frontier = memory.frontier(owner, root).unwrap_or(WHOLE);
        HeldTree { memory, root, frontier, stale: &self.share(root).stale, _lock }
    }

    /// Changes an entry of the kernel's, and returns what it was.
    #[inline(never)]
    pub fn store_kernel(&self, memory: &Memory<impl Machine>, store: Store) -> Result<Descriptor> {
        let _tree = self.kernel.lock.lock(memory.cpu(), Rank::KernelTree);
        let old = store.entry(memory, Owner::Kernel)?;
        if store.applies_to(old) {
            let tlbs = KernelsTlbs { memory, owner: Owner::Kernel, stale: &self.kernel.stale };
            store.apply(memory, Owner::Kernel, WHOLE, old, tlbs)?;
        }
        Ok(old.descriptor())
    }

    /// Has a core switch to an ordinary root, whose tree is taken over first if it is new.
    #[inline(always)]
    pub fn load(
        &self,
        memory: &Memory<impl Machine>,
        core: usize,
        root: Frame,
        switch: impl FnOnce(),
    ) -> Result {
        let (owner, _tree) = (Owner::Ordinary(root), self.lock(memory.cpu(), root));
        let is_whole = memory.frontier(owner, root) == Some(WHOLE);
        if !is_whole && (Guard::OrdinaryRoot.is_on() || memory.usage(root).is_normal()) {
            link_tree(memory, owner, root)?;
        }
        switch();
        self.loaded[core].0.store(root.address(), Ordering::Release);
        Ok(())
    }

    /// Notes that a core has switched to a root that is not an ordinary one.
    #[inline(always)]
    pub fn note_unloaded(&self, core: usize) {
        self.loaded[core].0.store(0, Ordering::Release);
    }

    #[inline(always)]
    pub fn loaded(&self, core: usize) -> Option<Frame> {
        let address = self.loaded[core % MAX_CORES].0.load(Ordering::Acquire);
        (address != 0).then(|| Frame::holding(address))
    }

    /// Takes a step toward giving back an ordinary tree, if this is the root of one.
    pub fn free(&self, memory: &Memory<impl Machine>, root: Frame) -> Result {
        let (owner, _tree) = (Owner::Ordinary(root), self.lock(memory.cpu(), root));
        if memory.frontier(owner, root) == Some(WHOLE) {
            let is_unloaded = (0..MAX_CORES).all(|core| self.loaded(core) != Some(root));
            Guard::RootUnloaded.require(is_unloaded, Status::Busy)?;
            memory.flush(Flush::All);
        }
        unlink_tree(memory, owner, root)
    }
}

pub struct HeldTree<'a, M, C: Cpu> {
    memory: &'a Memory<M>,
    root: Frame,
    frontier: u64,
    stale: &'a Stale,
    _lock: Option<Locked<'a, (), C>>,
}

impl<M: Machine, C: Cpu> HeldTree<'_, M, C> {
    /// Changes an entry, and returns what it was.
    #[inline(always)]
    pub fn store(&self, store: Store) -> Result<Descriptor> {
        let old = store.entry(self.memory, Owner::Ordinary(self.root))?;
        if store.applies_to(old) {
            self.replace(store, old)?;
        }
        Ok(old.descriptor())
    }

    /// Changes pages' entries, and returns how many.
    #[inline(always)]
    pub fn store_pages(&self, stores: &[PageStore]) -> u64 {
        let owner = Owner::Ordinary(self.root);
        store_pages(self.memory, owner, stores, |store, old| self.replace(store, old))
    }

    #[inline(always)]
    fn replace(&self, store: Store, old: Entry) -> Result {
        let (memory, owner) = (self.memory, Owner::Ordinary(self.root));
        store.apply(
            memory,
            owner,
            self.frontier,
            old,
            KernelsTlbs { memory, owner, stale: self.stale },
        )
    }
}

/// Removing one of the kernel's own pages needs no flush. One comes if its frame is ever taken, or
/// if its address is used again.
struct KernelsTlbs<'a, M> {
    memory: &'a Memory<M>,
    owner: Owner,
    stale: &'a Stale,
}

impl<M: Machine> Tlbs for KernelsTlbs<'_, M> {
    fn flush(&mut self, what: Flush) {
        self.memory.flush(what);
    }

    #[inline(always)]
    fn change_page(&mut self, old: Entry, new: Descriptor) {
        let memory = self.memory;
        if !new.is_leaf(LAST_LEVEL) {
            old.store(memory, new);
            if old.is_leaf() {
                self.stale.note_break(memory, old);
            }
            return;
        }
        let may_conflict = match old.is_leaf() {
            true => !old.descriptor().translates_like(new),
            false => self.stale.may_hold(memory, old),
        };
        if may_conflict && Guard::BreakBeforeMake.is_on() {
            old.store(memory, old.descriptor() - Descriptor::VALID);
            self.flush(Flush::Page(address_of(self.owner, old)));
        }
        old.store(memory, new);
    }
}
