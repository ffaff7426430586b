// SPDX-License-Identifier: BSD-3-Clause
//! The frame table: one record for each frame of RAM, which changes only under that frame's lock.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use blindfold_abi::call::{FrameKind, RECORD_SIZE};
use blindfold_abi::{ADDRESS_BITS, PAGE_SIZE};
use blindfold_guards::Guard;

use super::{Frame, Memory};
use crate::arch::{LAST_LEVEL, span};
use crate::platform::{Lock, Locked, Machine, Rank};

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

// With a tag of its own, and the small fields first, a use stays in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Use {
    /// Not RAM that the kernel manages.
    Absent,
    /// The kernel's. A TLB may still reach it, unless a full flush has begun after this one.
    Normal { last_flush: u64 },
    /// The first table of a tree, all of whose entries before the frontier have been checked.
    Root { owner: Owner, frontier: u64 },
    /// Any other table, with the one place where it is linked.
    Table { level: u8, owner: Owner, base: u64 },
    /// Clear text that nobody can write, with the id that names it.
    Frozen(u64),
    /// Clear text whose one open entry is writable, or an object's page with any that are open.
    Dirty(u64),
    /// Hidden, in the hands of a core that will have finished with it by the end of its call.
    Passing,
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

bitflags::bitflags! {
    /// What instruction caches have of a clear frame. Any other frame has neither flag.
    #[derive(Clone, Copy)]
    pub(super) struct Code: u64 {
        /// It has been open for execution, so they may hold its clear text.
        const FETCHED = 1 << 8;
        /// They hold nothing but its present contents.
        const CURRENT = 1 << 9;
    }
}

// A record is two words. The first has a byte that the kernel reads, then the `Code`, and then the
// count of maps. The second is the whole use, so that one read gives it without the lock: a tag, and
// above that a number. For a table, the number has its owner's kind, then its level, its base and its
// root.
const MAPS_SHIFT: u32 = 10;
const USE_OFFSET: u64 = 8;
const NUMBER_SHIFT: u32 = 3;
const LEVEL_SHIFT: u32 = 2;
const BASE_SHIFT: u32 = LEVEL_SHIFT + 2;
const ROOT_SHIFT: u32 = BASE_SHIFT + ADDRESS_BITS - BASE_UNIT.ilog2();
/// What a table of the last level translates.
const BASE_UNIT: u64 = span(LAST_LEVEL - 1);

/// A record can name no root from this frame's number on.
pub const FRAME_LIMIT: u64 = 1 << (u64::BITS - NUMBER_SHIFT - ROOT_SHIFT);

const NORMAL: u64 = 1;
const ROOT: u64 = 2;
const TABLE: u64 = 3;
const FROZEN: u64 = 4;
const DIRTY: u64 = 5;
const PASSING: u64 = 6;
const GUARDIAN: u64 = 7;

impl Owner {
    fn kind(self) -> u64 {
        match self {
            Self::Kernel => 0,
            Self::Ordinary(_) => 1,
            Self::Sensitive(_) => 2,
        }
    }

    /// Takes the kind from the lowest bits of a number.
    fn of_kind(number: u64, root: Frame) -> Self {
        match number % (1 << LEVEL_SHIFT) {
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

impl Use {
    #[inline(always)]
    fn decode(frame: Frame, word: u64) -> Self {
        let number = word >> NUMBER_SHIFT;
        match word % (1 << NUMBER_SHIFT) {
            NORMAL => Self::Normal { last_flush: number },
            ROOT => {
                Self::Root { owner: Owner::of_kind(number, frame), frontier: number >> LEVEL_SHIFT }
            }
            TABLE => Self::Table {
                owner: Owner::of_kind(number, Frame::holding((number >> ROOT_SHIFT) * PAGE_SIZE)),
                level: ((number % (1 << BASE_SHIFT)) >> LEVEL_SHIFT) as u8,
                base: ((number % (1 << ROOT_SHIFT)) >> BASE_SHIFT) * BASE_UNIT,
            },
            FROZEN => Self::Frozen(number),
            DIRTY => Self::Dirty(number),
            PASSING => Self::Passing,
            GUARDIAN => Self::Guardian,
            _ => Self::Absent,
        }
    }

    /// What the kernel is told, and the word. No count of ids or flushes comes near the top bits.
    #[inline(always)]
    fn encode(self) -> (FrameKind, u64) {
        let (kind, tag, number) = match self {
            Self::Absent => (FrameKind::Absent, 0, 0),
            Self::Normal { last_flush } => (FrameKind::Normal, NORMAL, last_flush),
            Self::Root { owner, frontier } => {
                (FrameKind::Table, ROOT, frontier << LEVEL_SHIFT | owner.kind())
            }
            Self::Table { owner, level, base } => {
                let place = (base / BASE_UNIT) << BASE_SHIFT | u64::from(level) << LEVEL_SHIFT;
                (FrameKind::Table, TABLE, owner.root_number() << ROOT_SHIFT | place | owner.kind())
            }
            Self::Frozen(id) => (FrameKind::Clear, FROZEN, id),
            Self::Dirty(id) => (FrameKind::Clear, DIRTY, id),
            Self::Passing => (FrameKind::Guardian, PASSING, 0),
            Self::Guardian => (FrameKind::Guardian, GUARDIAN, 0),
        };
        (kind, number << NUMBER_SHIFT | tag)
    }
}

/// Which frames have records, and where those lie. None has one until lockdown.
///
/// A core is served only after its own lockdown, whose lock orders that after these are set.
#[derive(Default)]
pub struct Records {
    first_frame: AtomicU64,
    count: AtomicU64,
    address: AtomicU64,
}

impl Records {
    pub fn place(&self, first_frame: Frame, count: u64, address: u64) {
        self.first_frame.store(first_frame.number(), Relaxed);
        self.count.store(count, Relaxed);
        self.address.store(address, Relaxed);
    }

    /// Where a frame's record is, if it has one.
    #[inline(always)]
    pub fn of(&self, frame: Frame) -> Option<u64> {
        let index = frame.number().wrapping_sub(self.first_frame.load(Relaxed));
        // The records lie in RAM, so their addresses cannot wrap.
        (index < self.count.load(Relaxed))
            .then(|| self.address.load(Relaxed).wrapping_add(index.wrapping_mul(RECORD_SIZE)))
    }

    /// The frames that have records, apart from those that the records lie in.
    pub fn frames(&self) -> impl Iterator<Item = Frame> {
        let first = Frame::holding(self.first_frame.load(Relaxed) * PAGE_SIZE);
        first.run(self.count.load(Relaxed)).filter(|&frame| !self.lie_in(frame))
    }

    pub fn lie_in(&self, frame: Frame) -> bool {
        let start = self.address.load(Relaxed);
        (start..start + self.count.load(Relaxed) * RECORD_SIZE).contains(&frame.address())
    }
}

/// A frame's record, which nobody else changes for as long as this lasts.
pub(super) struct Held<'a, M: Machine> {
    machine: &'a M,
    frame: Frame,
    at: Option<u64>,
    first: u64,
    second: u64,
    _lock: Option<Locked<'a, (), M>>,
}

impl<M: Machine> Held<'_, M> {
    #[inline(always)]
    pub fn usage(&self) -> Use {
        Use::decode(self.frame, self.second)
    }

    /// The leaves that reach it, not counting the linear map's or closed ones.
    #[inline(always)]
    pub fn maps(&self) -> u64 {
        self.first >> MAPS_SHIFT
    }

    #[inline(always)]
    pub fn code(&self) -> Code {
        Code::from_bits_truncate(self.first)
    }

    #[inline(always)]
    pub fn set(&mut self, usage: Use, maps: u64) {
        let (kind, second) = usage.encode();
        self.second = second;
        self.machine.write(self.address() | USE_OFFSET, second);
        self.set_first(maps << MAPS_SHIFT | self.code().bits() | kind as u64);
    }

    /// Leaves the use as it is.
    #[inline(always)]
    pub fn set_maps(&mut self, maps: u64) {
        self.set_first(maps << MAPS_SHIFT | (self.first % (1 << MAPS_SHIFT)));
    }

    #[inline(always)]
    pub fn set_code(&mut self, code: Code) {
        self.set_first(self.first & !Code::all().bits() | code.bits());
    }

    #[inline(always)]
    fn set_first(&mut self, first: u64) {
        self.first = first;
        self.machine.write(self.address(), first);
    }

    #[inline(always)]
    fn address(&self) -> u64 {
        self.at.expect("only RAM has a record to change")
    }
}

impl<M: Machine> Memory<M> {
    #[inline(always)]
    pub(super) fn hold(&self, frame: Frame) -> Held<'_, M> {
        let (machine, lock) = (&self.machine, &self.locks[frame.number() as usize % LOCKS].0);
        let _lock = Guard::FrameLock.is_on().then(|| lock.lock(machine, Rank::Frame));
        let at = self.records.of(frame);
        let (first, second) =
            at.map_or((0, 0), |at| (machine.read(at), machine.read(at | USE_OFFSET)));
        Held { machine, frame, at, first, second, _lock }
    }

    /// What a frame is used for. It takes no lock. A table stays one while the lock of its tree is
    /// held, and any other answer may be out of date at once.
    #[inline(always)]
    pub fn usage(&self, frame: Frame) -> Use {
        let record = self.records.of(frame);
        record.map_or(Use::Absent, |at| Use::decode(frame, self.machine.read(at | USE_OFFSET)))
    }
}
