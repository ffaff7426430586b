// SPDX-License-Identifier: BSD-3-Clause
//! Taking frames from the kernel, and giving them back.
//!
//! Each step consumes a token. So only a frame that has been hidden and flushed can be filled, and
//! only one that has been wiped or sealed can go back.

use core::sync::atomic::Ordering;

use blindfold_abi::call::{Counter, MAX_GIFT, Seal};
use blindfold_abi::status::Status;
use blindfold_abi::{PAGE_SIZE, Page};
use blindfold_guards::Guard;

use super::record::Code;
use super::{Frame, Memory, Owner, Phys, Table, Use};
use crate::arch::{Descriptor, ROOT_LEVEL};
use crate::platform::{Flush, Machine, Result};

// What the linear map lets the kernel do with a frame.
const HIDDEN: Descriptor = Descriptor::empty();
const DATA: Descriptor = Descriptor::PAGE.union(Descriptor::NO_EXECUTE);
pub(super) const READABLE: Descriptor = DATA.union(Descriptor::READ_ONLY);
const WRITABLE: Descriptor = DATA.union(Descriptor::LINUX_WRITE).union(Descriptor::LINUX_DIRTY);

/// A frame that only the holder of this token can reach.
#[must_use]
pub struct HiddenFrame(pub(super) Frame);

/// The same, once it holds nothing that the kernel may not see.
#[must_use]
pub struct HarmlessFrame(pub(super) Frame);

impl HiddenFrame {
    pub fn start(&self) -> Phys {
        Phys(self.0.address())
    }
}

impl<M: Machine> Memory<M> {
    /// Sets a frame's entry in the linear map, whose tables never change. Returns the flush that
    /// this calls for.
    pub(super) fn set_linear(&self, frame: Frame, access: Descriptor) -> Flush {
        let layout = self.layout();
        let address = layout.linear_offset.wrapping_add(frame.address());
        layout.kernel_root.walk(self, address).store(self, access.at(frame.address()));
        Flush::Page(address)
    }

    /// After this, the kernel cannot write the frame, nor read it unless it is a table.
    pub(super) fn take(&self, frame: Frame, usage: Use) -> Result {
        let mut held = self.hold(frame);
        let last_flush = match held.usage() {
            Use::Normal { last_flush } => last_flush,
            _ if Guard::TakeNormal.is_on() => return Err(Status::ProtectedFrame.into()),
            _ => u64::MAX,
        };
        Guard::TakeUnmapped.require(held.maps() == 0, Status::FrameInUse)?;
        Guard::DmaWindow
            .require(!self.machine.is_dma_window(frame.address()), Status::FrameInUse)?;
        held.set(usage, 0);
        let access = if usage.owner().is_some() { READABLE } else { HIDDEN };
        let linear_entry =
            self.set_linear(frame, if Guard::Hide.is_on() { access } else { WRITABLE });
        drop(held);

        let is_flushed = Guard::Epoch.passes(self.has_flushed_since(last_flush));
        if Guard::TakeFlush.is_on() {
            self.flush(if is_flushed { linear_entry } else { Flush::All });
        }
        // The kernel may have had it mapped uncached, so that caches and memory disagree.
        self.machine.clean(frame.address());
        Ok(())
    }

    /// Gives back a frame that nothing else reaches, with its contents.
    fn give_back(&self, frame: Frame) {
        self.machine.clean(frame.address());
        let mut held = self.hold(frame);
        // The kernel could run what instruction caches still hold of it.
        if held.code().contains(Code::FETCHED) && Guard::CodeForgotten.is_on() {
            self.sync_instructions(frame);
        }
        let linear_entry = self.set_linear(frame, WRITABLE);
        match held.usage() {
            Use::Root { .. } | Use::Table { .. } => {
                self.flush(linear_entry);
                self.count_down(Counter::Tables, 1);
            }
            Use::Guardian => self.count_down(Counter::GuardianBytes, PAGE_SIZE),
            _ => {}
        }
        held.set_code(Code::empty());
        held.set(Use::FREE, held.maps());
    }

    /// Takes a frame that must have another use by the end of this call.
    pub fn hide(&self, frame: Frame) -> Result<HiddenFrame> {
        self.take(frame, Use::Passing)?;
        Ok(HiddenFrame(frame))
    }

    /// Makes such a frame the Guardian's own.
    pub fn keep(&self, frame: &HiddenFrame) {
        self.hold(frame.0).set(Use::Guardian, 0);
        self.count_up(Counter::GuardianBytes, PAGE_SIZE);
    }

    /// Makes a run of frames the Guardian's own: all of them, or none.
    pub(super) fn take_gift(&self, first: Frame, count: u64) -> Result {
        Guard::GiftSize.require((1..=MAX_GIFT).contains(&count), Status::BadArgument)?;
        for (taken, frame) in (0..).zip(first.run(count)) {
            if let Err(refusal) = self.take(frame, Use::Guardian) {
                if Guard::WholeGift.is_on() {
                    first.run(taken).for_each(|frame| self.give_back(frame));
                }
                return Err(refusal);
            }
            self.count_up(Counter::GuardianBytes, PAGE_SIZE);
        }
        Ok(())
    }

    /// Makes a frame the root of a tree, none of whose entries has been checked.
    pub fn take_root(&self, frame: Frame, owner: Owner) -> Result<Table> {
        self.take(frame, Use::Root { owner, frontier: 0 })?;
        self.count_up(Counter::Tables, 1);
        Ok(Table::new(frame, ROOT_LEVEL, 0))
    }

    /// Makes a frame a table at this place in a tree.
    pub fn take_table(&self, frame: Frame, owner: Owner, level: u8, base: u64) -> Result<Table> {
        self.take(frame, Use::Table { owner, level, base })?;
        self.count_up(Counter::Tables, 1);
        Ok(Table::new(frame, level, base))
    }

    /// Gives back a table that no walk can reach any more. The kernel could always read it.
    pub fn release_table(&self, owner: Owner, table: Table) {
        if owner == Owner::Kernel {
            self.kernel_unlinks.fetch_add(1, Ordering::SeqCst);
        }
        self.give_back(table.frame());
    }

    pub fn with_page<R>(&self, frame: &mut HiddenFrame, act: impl FnOnce(&mut Page) -> R) -> R {
        self.machine.with_page(frame.0.address(), act)
    }

    pub fn wipe(&self, frame: HiddenFrame) -> HarmlessFrame {
        if Guard::Wipe.is_on() {
            self.zero(frame.start(), PAGE_SIZE);
        }
        HarmlessFrame(frame.0)
    }

    /// Encrypts a frame in place, under an id.
    pub fn encrypt(&self, mut frame: HiddenFrame, id: u64) -> (HarmlessFrame, Seal) {
        let seal = self.with_page(&mut frame, |page| match Guard::Encrypt.is_on() {
            true => self.sealer.seal(id, page),
            false => self.sealer.seal(id, &mut page.clone()),
        });
        self.count_up(Counter::Seals, 1);
        (HarmlessFrame(frame.0), seal)
    }

    /// Hides a frame and decrypts it, if it is the one that was sealed.
    pub fn decrypt(&self, frame: Frame, seal: &Seal) -> Result<HiddenFrame> {
        let mut frame = self.hide(frame)?;
        if let Err(refusal) = self.with_page(&mut frame, |page| self.sealer.unseal(seal, page)) {
            self.release(self.wipe(frame));
            return Err(refusal.into());
        }
        self.count_up(Counter::Unseals, 1);
        Ok(frame)
    }

    /// Gives a frame back to the kernel, and says which it is.
    pub fn release(&self, frame: HarmlessFrame) -> Frame {
        self.give_back(frame.0);
        frame.0
    }

    /// Erases every secret in RAM, taking no lock. The Guardian cannot work afterwards. The stub
    /// stays, since a core may be about to wake in it.
    pub fn wipe_all(&self) {
        self.wipe_where(|frame, usage| {
            let is_hidden = usage != Use::Absent && !usage.is_normal() && usage.owner().is_none();
            is_hidden && frame != self.stub()
        });
    }

    /// Empties the tables of sensitive processes, taking no lock. A thread that is still running
    /// on another core can then write no more secrets.
    pub fn cut_off_processes(&self) {
        self.wipe_where(|_, usage| matches!(usage.owner(), Some(Owner::Sensitive(_))));
        self.flush(Flush::All);
    }

    fn wipe_where(&self, is_wiped: impl Fn(Frame, Use) -> bool) {
        for frame in self.records.frames() {
            if is_wiped(frame, self.usage(frame)) {
                self.machine.zero(frame.address(), PAGE_SIZE);
                self.machine.clean(frame.address());
            }
        }
    }
}
