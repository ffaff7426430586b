// SPDX-License-Identifier: BSD-3-Clause
//! The frame table: one record for each frame of RAM, which changes only under that frame's lock.

use blindfold_abi::call::{FrameKind, RECORD_SIZE};
use blindfold_abi::{ADDRESS_BITS, PAGE_SIZE};
use blindfold_guards::Guard;

use super::{Frame, Memory};
use crate::arch::{LAST_LEVEL, span};
use crate::platform::{Lock, Locked, Machine, Rank, spread};

/// Frames share this many locks.
pub const LOCKS: usize = 256;

/// Each has a cache line of its own.
#[derive(Default)]
#[repr(align(64))]
pub struct FrameLock(Lock<()>);

/// Whose addresses a tree of tables translates. A process is named by its root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Kernel,
    Ordinary(Frame),
    Sensitive(Frame),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// Not RAM that the kernel manages.
    Absent,
    /// The kernel's. A TLB may still reach it, unless a full flush has begun after this one.
    Normal { last_flush: u64 },
    /// The first table of a tree, all of whose entries before the frontier have been checked.
    Root { owner: Owner, frontier: u64 },
    /// Any other table, with the one place where it is linked.
    Table { owner: Owner, level: u8, base: u64 },
    /// Clear text that nobody can write, with the id that names it.
    Frozen(u64),
    /// Clear text whose one open entry is writable, or an object's page with any that are open.
    Dirty(u64),
    /// Hidden, in the hands of a core that will have finished with it by the end of its call.
    Passing { was_clear: bool },
    /// The Guardian's own.
    Guardian,
}

impl Use {
    /// The kernel's, and in no TLB but through the linear map.
    pub(super) const FREE: Self = Self::Normal { last_flush: 0 };

    pub fn is_normal(self) -> bool {
        matches!(self, Self::Normal { .. })
    }

    /// Whose table it is, if it is one.
    pub fn owner(self) -> Option<Owner> {
        match self {
            Self::Root { owner, .. } | Self::Table { owner, .. } => Some(owner),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Record {
    pub usage: Use,
    /// The leaves that reach it, not counting the linear map's or closed ones.
    pub maps: u64,
}

// A record is two words. The first has a byte that the kernel reads, a byte that tells the uses
// apart, a byte for a table's owner and level, and the count of maps. The second is a number: for a
// table, its root's above its base, in units of what a table of the last level translates.
const TAG_SHIFT: u32 = 8;
const DETAIL_SHIFT: u32 = 16;
const MAPS_SHIFT: u32 = 24;
const BASE_UNIT: u64 = span(LAST_LEVEL - 1);
const BASE_BITS: u32 = ADDRESS_BITS - BASE_UNIT.ilog2();

const NORMAL: u8 = 1;
const ROOT: u8 = 2;
const TABLE: u8 = 3;
const FROZEN: u8 = 4;
const DIRTY: u8 = 5;
const PASSING: u8 = 6;
const GUARDIAN: u8 = 7;

impl Owner {
    fn kind(self) -> u8 {
        match self {
            Self::Kernel => 0,
            Self::Ordinary(_) => 1,
            Self::Sensitive(_) => 2,
        }
    }

    fn of_kind(kind: u8, root: Frame) -> Self {
        match kind {
            0 => Self::Kernel,
            1 => Self::Ordinary(root),
            _ => Self::Sensitive(root),
        }
    }

    fn root_number(self) -> u64 {
        match self {
            Self::Kernel => 0,
            Self::Ordinary(root) | Self::Sensitive(root) => root.number(),
        }
    }
}

impl Record {
    #[inline(always)]
    fn decode(frame: Frame, [first, number]: [u64; 2]) -> Self {
        let detail = (first >> DETAIL_SHIFT) as u8;
        let usage = match (first >> TAG_SHIFT) as u8 {
            NORMAL => Use::Normal { last_flush: number },
            ROOT => Use::Root { owner: Owner::of_kind(detail, frame), frontier: number },
            TABLE => {
                let root = Frame::holding((number >> BASE_BITS).wrapping_mul(PAGE_SIZE));
                let base = number % (1 << BASE_BITS) * BASE_UNIT;
                Use::Table { owner: Owner::of_kind(detail >> 2, root), level: detail & 3, base }
            }
            FROZEN => Use::Frozen(number),
            DIRTY => Use::Dirty(number),
            PASSING => Use::Passing { was_clear: detail != 0 },
            GUARDIAN => Use::Guardian,
            _ => Use::Absent,
        };
        Self { usage, maps: first >> MAPS_SHIFT }
    }

    #[inline(always)]
    fn encode(self) -> [u64; 2] {
        let (kind, tag, detail, number) = match self.usage {
            Use::Absent => (FrameKind::Absent, 0, 0, 0),
            Use::Normal { last_flush } => (FrameKind::Normal, NORMAL, 0, last_flush),
            Use::Root { owner, frontier } => (FrameKind::Table, ROOT, owner.kind(), frontier),
            Use::Table { owner, level, base } => {
                let number = (owner.root_number() << BASE_BITS) | (base / BASE_UNIT);
                (FrameKind::Table, TABLE, owner.kind() << 2 | level, number)
            }
            Use::Frozen(id) => (FrameKind::Clear, FROZEN, 0, id),
            Use::Dirty(id) => (FrameKind::Clear, DIRTY, 0, id),
            Use::Passing { was_clear } => (FrameKind::Guardian, PASSING, was_clear.into(), 0),
            Use::Guardian => (FrameKind::Guardian, GUARDIAN, 0, 0),
        };
        let bytes = kind as u64 | u64::from(tag) << TAG_SHIFT | u64::from(detail) << DETAIL_SHIFT;
        [bytes | self.maps << MAPS_SHIFT, number]
    }
}

/// A frame's record, which nobody else changes for as long as this lasts.
pub(super) struct Held<'a, M: Machine> {
    pub record: Record,
    machine: &'a M,
    at: Option<u64>,
    _lock: Option<Locked<'a, (), M>>,
}

impl<M: Machine> Held<'_, M> {
    #[inline(always)]
    pub fn set(&mut self, usage: Use, maps: u64) {
        self.record = Record { usage, maps };
        let at = self.at.expect("only RAM changes its use");
        let [first, number] = self.record.encode();
        self.machine.write(at + 8, number);
        self.machine.write(at, first);
    }
}

impl<M: Machine> Memory<M> {
    /// Where a frame's record is, if it has one.
    #[inline(always)]
    pub(super) fn record_address(&self, frame: Frame) -> Option<u64> {
        let layout = self.layout();
        let index = frame.number().wrapping_sub(layout.first_frame.number());
        // The records lie in RAM, so their addresses cannot wrap.
        (index < layout.frames)
            .then(|| layout.records.wrapping_add(index.wrapping_mul(RECORD_SIZE)))
    }

    /// Reads a record without its lock, so its two words may be of different moments.
    #[inline(always)]
    pub(super) fn glance(&self, frame: Frame, at: Option<u64>) -> Record {
        let words = at.map_or([0; 2], |at| [self.machine.read(at), self.machine.read(at | 8)]);
        Record::decode(frame, words)
    }

    #[inline(always)]
    pub(super) fn hold(&self, frame: Frame) -> Held<'_, M> {
        let (machine, at) = (&self.machine, self.record_address(frame));
        let lock = &self.locks[spread(frame.address(), LOCKS)].0;
        let lock = Guard::FrameLock.is_on().then(|| lock.lock(machine, Rank::Frame));
        Held { record: self.glance(frame, at), machine, at, _lock: lock }
    }

    /// What a frame is used for. A table stays one while the lock of its tree is held. Any other
    /// answer may be out of date at once.
    #[inline(always)]
    pub fn usage(&self, frame: Frame) -> Use {
        self.hold(frame).record.usage
    }
}
