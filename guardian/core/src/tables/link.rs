// SPDX-License-Identifier: BSD-3-Clause
//! Taking a tree of tables over, and giving it back, in steps.
//!
//! Entries are in order of their addresses, and a link comes before the entries of its table. The
//! *frontier* is a position in that order. Each leaf before it has been admitted, and each link
//! before it leads to a table that has been taken. Linking moves it up, and unlinking down.

use blindfold_abi::status::Status;
use blindfold_guards::Guard;

use super::leaf;
use crate::arch::{Descriptor, LAST_LEVEL, ROOT_LEVEL, USER_END};
use crate::frames::{Entry, Frame, Memory, Owner, Table};
use crate::platform::{Budget, Machine, Result};

/// The frontier of a tree that has been checked to its end.
pub const WHOLE: u64 = USER_END;

/// What is allowed for a block, for a link and the search of its table, and for a page.
const BLOCK_COST: u64 = 20_000;
const LINK_COST: u64 = 14_000;
const PAGE_COST: u64 = 160;
/// A block of 1 GiB takes far more than a step, and cannot be divided. So it shares none.
const GIGABYTE_COST: u64 = Budget::STEP - 2 * LINK_COST;

const _: () = assert!(
    (LAST_LEVEL - ROOT_LEVEL) as u64 * LINK_COST + 512 * PAGE_COST <= Budget::STEP,
    "a full table of pages, with the links to it, must take one step"
);

/// An entry's place in the order. Its address is that of a page, which leaves room for its level.
pub fn position(entry: Entry) -> u64 {
    entry.range().start | u64::from(entry.level())
}

/// One step of work on a tree, whose lock is held.
pub struct Linker<'a, M> {
    memory: &'a Memory<M>,
    owner: Owner,
    frontier: u64,
    budget: Budget,
}

impl<'a, M: Machine> Linker<'a, M> {
    pub fn new(memory: &'a Memory<M>, owner: Owner, frontier: u64) -> Self {
        Self { memory, owner, frontier, budget: Budget::step() }
    }

    #[inline(always)]
    fn charge(&mut self, entry: Entry) -> Result {
        self.budget.spend(match entry.level() {
            LAST_LEVEL => PAGE_COST,
            _ if !entry.is_block() => LINK_COST,
            level if level == LAST_LEVEL - 1 => BLOCK_COST,
            _ => GIGABYTE_COST,
        })
    }

    /// Takes the table that a descriptor would link in an entry's place.
    fn take(&self, place: Entry, link: Descriptor) -> Result<Table> {
        let frame = Frame::holding(link.target());
        self.memory.take_table(frame, self.owner, place.level() + 1, place.range().start)
    }

    /// A link as it is stored. A thread would stall on a page that its link forbids, for the
    /// kernel to see, though its entry is open.
    fn stored(&self, link: Descriptor) -> Descriptor {
        match self.owner {
            Owner::Sensitive(_) => link - Descriptor::LINK_LIMITS,
            _ => link,
        }
    }

    /// Moves the frontier up to the end of a table.
    fn link(&mut self, table: Table) -> Result {
        match table.of_pages() {
            Some(pages) => self.link_entries(pages),
            None => self.link_entries(table),
        }
    }

    #[inline(always)]
    fn link_entries(&mut self, table: Table) -> Result {
        for run in table.runs(self.memory) {
            for entry in run {
                if entry.range().end <= self.frontier {
                    continue;
                }
                if entry.is_leaf() {
                    self.charge(entry)?;
                    let leaf =
                        leaf::admit(self.memory, self.owner, entry.level(), entry.descriptor())?;
                    entry.store(self.memory, leaf);
                } else {
                    self.link_below(entry)?;
                }
                self.frontier = entry.range().end;
            }
        }
        Ok(())
    }

    /// The same for the table that an entry links, which is taken first.
    #[inline(never)]
    fn link_below(&mut self, mut entry: Entry) -> Result {
        let link = entry.descriptor();
        if self.is_second_link(link) {
            return Ok(());
        }
        if position(entry) >= self.frontier {
            self.charge(entry)?;
            self.take(entry, link)?;
            entry = entry.store(self.memory, self.stored(link));
            self.frontier = position(entry) + 1;
        }
        self.link(entry.table().expect("it is a link"))
    }

    /// Moves the frontier down to the start of a table that no walk can reach any more.
    fn unlink(&mut self, table: Table) -> Result {
        match table.of_pages() {
            Some(pages) => self.unlink_entries(pages),
            None => self.unlink_entries(table),
        }
    }

    #[inline(always)]
    fn unlink_entries(&mut self, table: Table) -> Result {
        for run in table.runs(self.memory).rev() {
            for entry in run.rev() {
                if position(entry) < self.frontier {
                    self.charge(entry)?;
                    self.forget(entry)?;
                    self.frontier = position(entry);
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn forget(&mut self, entry: Entry) -> Result {
        match entry.table() {
            None => leaf::forget(self.memory, self.owner, entry),
            Some(table) => self.forget_table(table)?,
        }
        Ok(())
    }

    #[inline(never)]
    fn forget_table(&mut self, table: Table) -> Result {
        if self.memory.is_table_of(self.owner, table) {
            self.unlink(table)?;
            self.memory.release_table(self.owner, table);
        } else if !cfg!(feature = "removable-guards") {
            // Only a link that got past a removed guard leads to any other frame.
            panic!("a link leads out of its tree");
        }
        Ok(())
    }

    /// Whether a link gets through only because that guard has been removed.
    fn is_second_link(&self, link: Descriptor) -> bool {
        !Guard::OneLink.is_on() && !self.memory.usage(Frame::holding(link.target())).is_normal()
    }

    /// Takes over all that a new link leads to, or none of it. Returns the link as it is to be
    /// stored.
    pub fn admit_branch(mut self, place: Entry, link: Descriptor) -> Result<Descriptor> {
        if self.is_second_link(link) {
            return Ok(link);
        }
        self.charge(place)?;
        let table = self.take(place, link)?;
        if let Err(failure) = self.link(table) {
            self.budget = Budget::step();
            self.unlink(table).expect("undoing a step takes no more than one");
            self.memory.release_table(self.owner, table);
            return Err(if failure.is_need() { Status::BadEntry.into() } else { failure });
        }
        Ok(self.stored(link))
    }

    /// Checks that what a link leads to can be given back in one step.
    pub fn check_branch(&mut self, entry: Entry) -> Result {
        let is_one_table = entry.level() + 1 == LAST_LEVEL;
        if is_one_table {
            Ok(())
        } else {
            self.charge_branch(entry).or(Err(Status::BadEntry.into()))
        }
    }

    fn charge_branch(&mut self, entry: Entry) -> Result {
        self.charge(entry)?;
        let Some(table) = entry.table() else { return Ok(()) };
        table.entries(self.memory).try_for_each(|entry| self.charge_branch(entry))
    }

    /// Gives that back, once the link has gone and been flushed.
    pub fn forget_branch(mut self, link: Entry) {
        self.forget(link).expect("the branch was checked");
    }
}

/// Takes a step toward a whole tree under a root, and succeeds once there is one. If an entry is
/// refused, a tree that is small enough is given back at once.
pub fn link_tree(memory: &Memory<impl Machine>, owner: Owner, root: Frame) -> Result<Table> {
    let (table, frontier) = match memory.frontier(owner, root) {
        Some(frontier) => (memory.table_of(owner, root)?, frontier),
        None => (memory.take_root(root, owner)?, 0),
    };
    let mut linker = Linker::new(memory, owner, frontier);
    let linked = linker.link(table);
    let is_done = linked.is_ok() || !Guard::WholeTree.is_on();
    memory.set_frontier(owner, table, if is_done { WHOLE } else { linker.frontier });
    if !is_done && linked.is_err_and(|failure| !failure.is_need()) {
        _ = unlink_tree(memory, owner, root);
    }
    linked.map(|()| table)
}

/// Takes a step toward giving back a tree that no core can use, and succeeds once none is left.
pub fn unlink_tree(memory: &Memory<impl Machine>, owner: Owner, root: Frame) -> Result {
    let Some(frontier) = memory.frontier(owner, root) else { return Ok(()) };
    let table = memory.table_of(owner, root)?;
    let mut linker = Linker::new(memory, owner, frontier);
    let unlinked = linker.unlink(table);
    match unlinked {
        Ok(()) => memory.release_table(owner, table),
        Err(_) => memory.set_frontier(owner, table, linker.frontier),
    }
    unlinked
}
