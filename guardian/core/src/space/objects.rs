// SPDX-License-Identifier: BSD-3-Clause
//! The private shared memory of an instance (I9).
//!
//! An object has one ledger, whichever members map it. All entries that are open on one of its pages
//! reach the same frame, which is dirty, and so cannot be copied or sealed until the last has closed.

use alloc::collections::{BTreeMap, BTreeSet};
use core::ops::Range;

use blindfold_abi::PAGE_SIZE;
use blindfold_abi::process::OBJECT_NAMES;
use blindfold_abi::status::Status;
use blindfold_guards::Guard;

use super::ledger::{Ledger, UNTOUCHED};
use crate::frames::{Arena, Frame, Memory, Opening, Phys, Use, ZEROS};
use crate::platform::{Budget, Cpu, Lock, Machine, Rank, Result};

/// No page of an object lies beyond this offset.
pub const OBJECT_END: u64 = 1 << 62;

/// What it takes to look at the pages of a node, and to forget a lock or an empty object.
const NODE_COST: u64 = 30_000;
const REMOVE_COST: u64 = 400;

/// A byte of an object.
#[derive(Clone, Copy)]
pub struct Spot {
    pub name: u64,
    pub offset: u64,
}

#[derive(Default)]
struct Object {
    /// Two slots for each page: its id, and the frame in which it was last opened.
    ledger: Ledger,
    /// The offsets of the priority-inheriting locks that no thread holds.
    free_locks: BTreeSet<u64>,
    /// Some of its ledger may have gone.
    has_ended: bool,
}

#[derive(Default)]
struct Table {
    by_name: BTreeMap<u64, Object>,
    /// Names only rise, so none comes back for an object of zeros.
    next_name: u64,
    /// An object may outlive its maker, and would keep a whole block of that one's arena.
    arena: Arena,
}

/// Those of one instance. Nothing counts their mappings: if the kernel ends an object too soon, the
/// next member to fault on it stops.
#[derive(Default)]
pub struct Objects(Lock<Table>);

/// Where an object's ledger has the slots of a page.
fn key(offset: u64) -> u64 {
    2 * offset
}

fn frame_slot(id_slot: Phys) -> Phys {
    id_slot.after(8)
}

impl Object {
    fn is_open(&self, memory: &Memory<impl Machine>, key: u64) -> Result<bool> {
        let id = self.ledger.get(memory, key)?;
        let frame = Frame::holding(self.ledger.get(memory, key + PAGE_SIZE)?);
        Ok(id != UNTOUCHED && memory.usage(frame) == Use::Dirty(id))
    }

    /// Takes a step toward holding nothing.
    fn empty(&mut self, memory: &Memory<impl Machine>, budget: &mut Budget) -> Result {
        self.has_ended = true;
        self.ledger.reset(memory, &mut (0..key(OBJECT_END)), budget)?;
        while self.free_locks.pop_last().is_some() {
            budget.spend(REMOVE_COST)?;
        }
        budget.spend(REMOVE_COST)
    }
}

fn live(by_name: &mut BTreeMap<u64, Object>, name: u64) -> Result<&mut Object> {
    let object = by_name.get_mut(&name).ok_or(Status::WrongPage)?;
    Guard::ObjectEnded.require(!object.has_ended, Status::WrongPage)?;
    Ok(object)
}

impl Table {
    fn live(&mut self, name: u64) -> Result<&mut Object> {
        live(&mut self.by_name, name)
    }

    /// Makes a change that allocates.
    fn grow<T>(
        &mut self,
        memory: &Memory<impl Machine>,
        change: impl FnOnce(&mut BTreeMap<u64, Object>) -> Result<T>,
    ) -> Result<T> {
        let changed = memory.allocating_from(&self.arena, || change(&mut self.by_name));
        changed.map_err(|failure| match failure.status {
            Status::NeedHeap => Status::NeedObjectHeap.into(),
            _ => failure,
        })
    }

    fn add(&mut self, memory: &Memory<impl Machine>, name: u64) -> Result {
        self.grow(memory, |by_name| {
            memory.need_room().map(|()| _ = by_name.entry(name).or_default())
        })
    }
}

impl Objects {
    /// A name for an anonymous object, which no program can ask for.
    pub fn fresh_name(memory: &Memory<impl Machine>) -> u64 {
        OBJECT_NAMES + memory.fresh_id()
    }

    /// Adds a donated block to their arena.
    pub fn donate(&self, memory: &Memory<impl Machine>, first: Frame, count: u64) -> Result {
        memory.grow(&mut self.0.lock(memory.cpu(), Rank::Objects).arena, first, count)
    }

    /// Makes the object with a name from [`Self::fresh_name`].
    pub(super) fn add_anonymous(&self, memory: &Memory<impl Machine>, name: u64) -> Result {
        self.0.lock(memory.cpu(), Rank::Objects).add(memory, name)
    }

    /// Whether a program's name stands for an object. A new one does from now on.
    pub fn find_or_add(&self, memory: &Memory<impl Machine>, name: u64) -> Result<bool> {
        let mut table = self.0.lock(memory.cpu(), Rank::Objects);
        if Guard::NameOnce.passes(name >= table.next_name) {
            table.add(memory, name)?;
            table.next_name = table.next_name.max(name + 1);
        }
        Ok(table.live(name).is_ok())
    }

    /// The id that the ledger has for a page.
    pub(super) fn recorded(&self, memory: &Memory<impl Machine>, page: Spot) -> Result<u64> {
        let mut table = self.0.lock(memory.cpu(), Rank::Objects);
        table.live(page.name)?.ledger.get(memory, key(page.offset))
    }

    /// Counts a frame in, if it holds a page. Even a reader gives both a new id, or else a writer
    /// could open an earlier copy beside it.
    pub(super) fn admit(
        &self,
        memory: &Memory<impl Machine>,
        page: Spot,
        frame: Frame,
        is_written: bool,
    ) -> Result {
        let mut table = self.0.lock(memory.cpu(), Rank::Objects);
        let slot = table.grow(memory, |by_name| {
            live(by_name, page.name)?.ledger.slot(memory, key(page.offset))
        })?;
        let id = match memory.read(slot) {
            UNTOUCHED => ZEROS,
            recorded => recorded,
        };
        let new_id = if is_written || Guard::ReaderId.is_on() { memory.fresh_id() } else { id };
        memory.count_in_open(frame, Opening::Share { id, new_id })?;
        memory.write(slot, new_id);
        memory.write(frame_slot(slot), frame.address());
        Ok(())
    }

    /// Makes some pages untouched, moving their start as it goes. A member that had one open would
    /// go on with its old contents, so the kernel must have unmapped them everywhere.
    pub(super) fn punch(
        &self,
        memory: &Memory<impl Machine>,
        name: u64,
        left: &mut Range<u64>,
        budget: &mut Budget,
    ) -> Result {
        let mut table = self.0.lock(memory.cpu(), Rank::Objects);
        let object = table.live(name)?;
        while let Some(part) = object.ledger.first_part(&(key(left.start)..key(left.end))) {
            budget.spend(NODE_COST)?;
            for key in part.clone().step_by(key(PAGE_SIZE) as usize) {
                Guard::PunchClosed.require(!object.is_open(memory, key)?, Status::FrameInUse)?;
            }
            object.ledger.reset_part(memory, &part)?;
            left.start = part.end / 2;
        }
        left.start = left.end;
        Ok(())
    }

    /// Acts on an object's free locks, while no other member does.
    pub fn with_free_locks<T>(
        &self,
        cpu: &impl Cpu,
        name: u64,
        act: impl FnOnce(&mut BTreeSet<u64>) -> Result<T>,
    ) -> Result<T> {
        act(&mut self.0.lock(cpu, Rank::Objects).live(name)?.free_locks)
    }

    /// Takes a step toward having no object with this name.
    pub fn end(&self, memory: &Memory<impl Machine>, name: u64) -> Result {
        let mut table = self.0.lock(memory.cpu(), Rank::Objects);
        if let Some(object) = table.by_name.get_mut(&name) {
            object.empty(memory, &mut Budget::step())?;
            table.by_name.remove(&name);
        }
        Ok(())
    }

    /// Takes a step toward having none, and no arena. This core then has none either.
    pub fn clear(&self, memory: &Memory<impl Machine>, budget: &mut Budget) -> Result {
        let mut table = self.0.lock(memory.cpu(), Rank::Objects);
        while let Some(mut last) = table.by_name.last_entry() {
            last.get_mut().empty(memory, budget)?;
            last.remove();
        }
        memory.retire(&mut table.arena);
        Ok(())
    }
}
