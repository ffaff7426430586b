// SPDX-License-Identifier: BSD-3-Clause
//! The id of what a process last wrote to each of its pages (I5).
//!
//! A node holds the ids of 512 pages. The kernel may keep a node, sealed, while its seal stays
//! here: a Merkle tree whose root never leaves the Guardian.

use alloc::collections::BTreeMap;
use core::ops::{BitOr, Range};

use blindfold_abi::PAGE_SIZE;
use blindfold_abi::call::{Counter, Seal};
use blindfold_abi::status::Status;
use blindfold_guards::Guard;
use zerocopy::IntoBytes;

use crate::arch::{Descriptor, ENTRIES, LAST_LEVEL};
use crate::frames::{Frame, HiddenFrame, Memory, Phys};
use crate::platform::{Budget, Failure, Machine, Result};
use crate::tables::SensitiveTree;

/// The id of a page that has never been writable.
pub const UNTOUCHED: u64 = 0;

/// A node covers what one table of leaves does.
const NODE_SPAN: u64 = ENTRIES * PAGE_SIZE;

/// How many nodes one call to evict looks at.
const NODES_PER_SCAN: usize = 16;

/// What it takes to empty, move or copy a node.
const NODE_COST: u64 = 3_000;

enum Node {
    Resident(HiddenFrame),
    Evicted(Seal),
}

/// A node that the kernel now holds.
pub struct Evicted {
    pub frame: Frame,
    pub number: u64,
}

/// Nodes by their numbers.
#[derive(Default)]
pub struct Ledger(BTreeMap<u64, Node>);

/// Where a node keeps a page's id.
fn slot(node: Phys, page: u64) -> Phys {
    node.after(page / PAGE_SIZE % ENTRIES * 8)
}

/// The bytes that the ids of some pages take.
fn size(pages: &Range<u64>) -> u64 {
    (pages.end - pages.start) / PAGE_SIZE * 8
}

/// Whether a node has any id. Those near this page come first, as the likeliest.
fn has_ids(memory: &Memory<impl Machine>, node: Phys, near: u64) -> bool {
    const GROUP: usize = 64;
    const SPAN: u64 = GROUP as u64 * PAGE_SIZE;
    (0..NODE_SPAN / SPAN).any(|step| {
        let mut ids = [UNTOUCHED; GROUP];
        memory.read_bytes(slot(node, ((near / SPAN) ^ step) * SPAN), ids.as_mut_bytes());
        ids.into_iter().fold(UNTOUCHED, u64::bitor) != UNTOUCHED
    })
}

impl Ledger {
    fn node(&self, page: u64) -> Result<Option<Phys>> {
        let number = page / NODE_SPAN;
        match self.0.get(&number) {
            Some(Node::Resident(frame)) => Ok(Some(frame.start())),
            Some(Node::Evicted(_)) if Guard::EvictedNode.is_on() => {
                Err(Failure::new(Status::NeedNode, number))
            }
            _ => Ok(None),
        }
    }

    /// The first part of a range that has a node.
    pub fn first_part(&self, range: &Range<u64>) -> Option<Range<u64>> {
        let (number, _) = self.0.range(range.start / NODE_SPAN..).next()?;
        let part = range.start.max(number * NODE_SPAN)..range.end.min((number + 1) * NODE_SPAN);
        (!part.is_empty()).then_some(part)
    }

    pub fn get(&self, memory: &Memory<impl Machine>, page: u64) -> Result<u64> {
        Ok(self.find(page)?.map_or(UNTOUCHED, |slot| memory.read(slot)))
    }

    /// Where a page's id is kept, if it has a node.
    pub fn find(&self, page: u64) -> Result<Option<Phys>> {
        Ok(self.node(page)?.map(|node| slot(node, page)))
    }

    /// The same, but it adds a node if need be.
    pub fn slot(&mut self, memory: &Memory<impl Machine>, page: u64) -> Result<Phys> {
        self.slot_among(memory, page, 1)
    }

    /// The same, for a caller that expects to add this many nodes.
    fn slot_among(&mut self, memory: &Memory<impl Machine>, page: u64, nodes: u64) -> Result<Phys> {
        if let Some(slot) = self.find(page)? {
            return Ok(slot);
        }
        memory.need_room()?;
        let frame = memory.get_spare(nodes)?;
        let at = slot(frame.start(), page);
        self.0.insert(page / NODE_SPAN, Node::Resident(frame));
        Ok(at)
    }

    /// Makes a range untouched, moving its start as it goes.
    pub fn reset(
        &mut self,
        memory: &Memory<impl Machine>,
        left: &mut Range<u64>,
        budget: &mut Budget,
    ) -> Result {
        while let Some(part) = self.first_part(left) {
            budget.spend(NODE_COST)?;
            self.reset_part(memory, &part)?;
            left.start = part.end;
        }
        Ok(())
    }

    /// The same, for pages of one node. A node that has no id left goes.
    pub fn reset_part(&mut self, memory: &Memory<impl Machine>, part: &Range<u64>) -> Result {
        if part.end - part.start < NODE_SPAN
            && let Some(node) = self.node(part.start)?
        {
            memory.zero(slot(node, part.start), size(part));
            if has_ids(memory, node, part.start) {
                return Ok(());
            }
        }
        match self.0.remove(&(part.start / NODE_SPAN)) {
            Some(Node::Resident(frame)) => memory.put_spare(frame),
            Some(Node::Evicted(_)) => memory.count_down(Counter::EvictedNodes, 1),
            None => {}
        }
        Ok(())
    }

    /// Moves the ids of a range to untouched pages at a distance, moving its start as it goes.
    pub fn shift(
        &mut self,
        memory: &Memory<impl Machine>,
        left: &mut Range<u64>,
        distance: u64,
        budget: &mut Budget,
    ) -> Result {
        while let Some(mut part) = self.first_part(left) {
            budget.spend(2 * NODE_COST)?;
            let target = part.start.wrapping_add(distance);
            part.end = part.end.min(part.start + (NODE_SPAN - target % NODE_SPAN));
            if let Some(node) = self.node(part.start)? {
                let mut pages = part.clone().step_by(PAGE_SIZE as usize);
                if pages.any(|page| memory.read(slot(node, page)) != UNTOUCHED) {
                    memory.copy(self.slot(memory, target)?, slot(node, part.start), size(&part));
                }
            }
            self.reset_part(memory, &part)?;
            left.start = part.end;
        }
        Ok(())
    }

    /// Takes a step toward having all of a parent's nodes, which do not change meanwhile.
    pub fn copy_from(
        &mut self,
        memory: &Memory<impl Machine>,
        parent: &Self,
        budget: &mut Budget,
    ) -> Result {
        let next = self.0.last_key_value().map_or(0, |(number, _)| number + 1);
        for page in parent.0.range(next..).map(|(number, _)| number * NODE_SPAN) {
            budget.spend(NODE_COST)?;
            let Some(node) = parent.node(page)? else { continue };
            let missing = (parent.0.len() - self.0.len()) as u64;
            memory.copy(self.slot_among(memory, page, missing)?, node, PAGE_SIZE);
        }
        Ok(())
    }

    /// Seals a node none of whose pages is resident, looking from this number on. If it finds none,
    /// the failure has the last number that it looked at.
    pub fn evict(
        &mut self,
        memory: &Memory<impl Machine>,
        tree: &SensitiveTree,
        first: u64,
    ) -> Result<Evicted> {
        let is_idle = |number: u64| {
            let entry = tree.walk(memory, number * NODE_SPAN);
            match entry.level() {
                LAST_LEVEL => entry.table_of_slot().entries(memory).next().is_none(),
                _ => !entry.descriptor().contains(Descriptor::VALID),
            }
        };
        let mut last = u64::from(u32::MAX);
        for (&number, node) in self.0.range_mut(first..).take(NODES_PER_SCAN) {
            last = number;
            if matches!(node, Node::Resident(_))
                && is_idle(number)
                && let Node::Resident(frame) =
                    core::mem::replace(node, Node::Evicted(Seal::default()))
            {
                let (sealed, seal) = memory.encrypt(frame, memory.fresh_id());
                *node = Node::Evicted(seal);
                memory.count_up(Counter::EvictedNodes, 1);
                return Ok(Evicted { frame: memory.release(sealed), number });
            }
        }
        Err(Failure::new(Status::Nothing, last))
    }

    /// Takes back an evicted node.
    pub fn restore(&mut self, memory: &Memory<impl Machine>, number: u64, frame: Frame) -> Result {
        let node = self.0.get_mut(&number).ok_or(Status::Nothing)?;
        let Node::Evicted(seal) = node else { return Err(Status::Nothing.into()) };
        let frame = memory.decrypt(frame, seal)?;
        memory.keep(&frame);
        *node = Node::Resident(frame);
        memory.count_down(Counter::EvictedNodes, 1);
        Ok(())
    }
}
