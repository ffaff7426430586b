// SPDX-License-Identifier: BSD-3-Clause
//! The id of what a process last wrote to each of its pages (I5).
//!
//! A node holds the ids of 512 pages. The kernel may keep a node, sealed, while its seal stays
//! here: a Merkle tree whose root never leaves the Guardian.

use crate::address::{Frame, Phys};
use crate::error::{Error, Result};
use crate::machine::Machine;
use crate::memory::Memory;
use crate::memory::entry::{ENTRIES, VALID, walk};
use crate::memory::record::Use;
use alloc::collections::BTreeMap;
use blindfold_abi::call::{Counter, Seal};
use blindfold_abi::{PAGE_SIZE, status::Status};
use core::ops::Range;

/// The id of a page that has never been writable.
pub const UNTOUCHED: u64 = 0;

const NODE_SPAN: u64 = ENTRIES * PAGE_SIZE;

/// How many nodes one call to evict looks at.
const NODES_PER_SCAN: usize = 64;

#[derive(Clone, Copy)]
enum Node {
    Resident(Frame),
    Evicted(Seal),
}

#[derive(Default)]
pub struct Ledger(BTreeMap<u64, Node>);

fn numbers(range: &Range<u64>) -> Range<u64> {
    let first = range.start / NODE_SPAN;
    first..if range.is_empty() { first } else { range.end.div_ceil(NODE_SPAN) }
}

/// The pages of a range that fall in one node.
fn pages(range: &Range<u64>, number: u64) -> Range<u64> {
    range.start.max(number * NODE_SPAN)..range.end.min((number + 1) * NODE_SPAN)
}

fn slot(node: Frame, address: u64) -> Phys {
    node.word(address / PAGE_SIZE % ENTRIES)
}

impl Ledger {
    fn node(&self, number: u64) -> Result<Option<Frame>> {
        match self.0.get(&number) {
            None => Ok(None),
            Some(&Node::Resident(frame)) => Ok(Some(frame)),
            Some(Node::Evicted(_)) => Err(Error::at(Status::NeedNode, number)),
        }
    }

    fn first_node(&self, numbers: Range<u64>) -> Option<u64> {
        self.0.range(numbers).next().map(|(&number, _)| number)
    }

    pub fn get(&self, memory: &Memory<impl Machine>, address: u64) -> Result<u64> {
        let node = self.node(address / NODE_SPAN)?;
        Ok(node.map_or(UNTOUCHED, |node| memory.machine.read(slot(node, address))))
    }

    /// Where a page's id is kept. Adds a node if need be.
    pub fn slot(&mut self, memory: &mut Memory<impl Machine>, address: u64) -> Result<Phys> {
        if let Some(node) = self.node(address / NODE_SPAN)? {
            return Ok(slot(node, address));
        }
        memory.need_room()?;
        let node = memory.get_spare()?;
        self.0.insert(address / NODE_SPAN, Node::Resident(node));
        Ok(slot(node, address))
    }

    /// Makes a range untouched. If that needs a node back, nothing has changed.
    pub fn reset(&mut self, memory: &mut Memory<impl Machine>, range: &Range<u64>) -> Result {
        self.check_reset(range)?;
        let mut left = numbers(range);
        while let Some(number) = self.first_node(left.clone()) {
            left.start = number + 1;
            if let Node::Resident(node) = self.0[&number] {
                let part = pages(range, number);
                memory
                    .machine
                    .zero(slot(node, part.start), (part.end - part.start) / PAGE_SIZE * 8);
                if (0..ENTRIES).any(|index| memory.machine.read(node.word(index)) != UNTOUCHED) {
                    continue;
                }
                memory.put_spare(node);
            } else {
                memory.counters[Counter::EvictedNodes] -= 1;
            }
            self.0.remove(&number);
        }
        Ok(())
    }

    /// A reset needs the nodes that it covers only in part.
    pub fn check_reset(&self, range: &Range<u64>) -> Result {
        for edge in [range.start, range.end] {
            if !range.is_empty() && !edge.is_multiple_of(NODE_SPAN) {
                self.node(edge / NODE_SPAN)?;
            }
        }
        Ok(())
    }

    /// Gives the pages at `to` the ids of those in `from`, which lie elsewhere. Where one of those
    /// is untouched, its twin must be too. This can be repeated until it succeeds.
    pub fn copy(
        &mut self,
        memory: &mut Memory<impl Machine>,
        from: &Range<u64>,
        to: u64,
    ) -> Result {
        let mut left = numbers(from);
        while let Some(number) = self.first_node(left.clone()) {
            left.start = number + 1;
            for page in pages(from, number).step_by(PAGE_SIZE as usize) {
                let id = self.get(memory, page)?;
                if id != UNTOUCHED {
                    let slot = self.slot(memory, to + (page - from.start))?;
                    memory.machine.write(slot, id);
                }
            }
        }
        Ok(())
    }

    /// Fills an empty ledger with a parent's ids.
    pub fn copy_from(&mut self, memory: &mut Memory<impl Machine>, parent: &Self) -> Result {
        memory.need_spares(parent.0.len() as u64)?;
        for (&number, &node) in &parent.0 {
            memory.need_room()?;
            let Node::Resident(node) = node else {
                return Err(Error::at(Status::NeedNode, number));
            };
            let copy = memory.get_spare()?;
            memory.machine.copy(copy.start(), node.start(), PAGE_SIZE);
            self.0.insert(number, Node::Resident(copy));
        }
        Ok(())
    }

    /// Seals a node none of whose pages is resident, and returns its frame and number. If it finds
    /// none, the address is the last number that it looked at.
    pub fn evict(
        &mut self,
        memory: &mut Memory<impl Machine>,
        root: Frame,
        first: u64,
    ) -> Result<(Frame, u64)> {
        let mut last = u64::from(u32::MAX);
        for (&number, node) in self.0.range_mut(first..).take(NODES_PER_SCAN) {
            last = number;
            let mut pages = (0..ENTRIES).map(|index| number * NODE_SPAN + index * PAGE_SIZE);
            if let Node::Resident(frame) = *node
                && !pages.any(|page| walk(&memory.machine, root, page).1.has(VALID))
            {
                let id = memory.fresh_ids(1);
                *node = Node::Evicted(memory.seal_frame(frame, id));
                memory.counters[Counter::EvictedNodes] += 1;
                return Ok((frame, number));
            }
        }
        Err(Error::at(Status::Nothing, last))
    }

    pub fn restore(
        &mut self,
        memory: &mut Memory<impl Machine>,
        number: u64,
        frame: Frame,
    ) -> Result {
        let Some(Node::Evicted(seal)) = self.0.get(&number) else {
            return Err(Status::Nothing.into());
        };
        memory.unseal_frame(frame, seal, Use::Guardian)?;
        memory.counters[Counter::EvictedNodes] -= 1;
        self.0.insert(number, Node::Resident(frame));
        Ok(())
    }
}
