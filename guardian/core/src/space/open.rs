// SPDX-License-Identifier: BSD-3-Clause
//! Opening an entry: the one way for a process to reach a frame (I4 and I5).
//!
//! A process of a development image reaches only the kernel's own frames, whatever its regions are.

use blindfold_abi::PAGE_SIZE;
use blindfold_abi::status::Status;
use blindfold_guards::Guard;

use super::ledger::UNTOUCHED;
use super::{Backing, Mapping, Region, Space, Spot};
use crate::arch::linux::Protection;
use crate::arch::{Access, Descriptor, LAST_LEVEL, USER_END, untagged};
use crate::frames::{Entry, Frame, Memory, Opening, Phys, ZEROS};
use crate::platform::{Budget, Failure, Machine, Result, require};

/// What it takes to look at a page of a block, to fill it with zeros, and to decrypt it.
const LOOK_COST: u64 = 100;
const ZERO_COST: u64 = 1_000;
const DECRYPT_COST: u64 = 50_000;

/// Linux maps the cached pages of a file in aligned runs of this size.
const AROUND: u64 = 16 * PAGE_SIZE;

/// One page of an entry that is being opened.
struct Page {
    address: u64,
    frame: Frame,
    region: Region,
    is_written: bool,
}

impl Page {
    fn new(entry: Entry, address: u64, region: Region, is_written: bool) -> Self {
        Self { address, frame: entry.frame_for(address), region, is_written }
    }

    /// Where it lies in its object, if it is an object's.
    fn spot(&self) -> Result<Option<Spot>> {
        let (backing, address) = (self.region.backing, self.address);
        let spot = || backing.spot(address).ok_or(Failure::new(Status::Forbidden, address));
        backing.is_object().then(spot).transpose()
    }
}

/// Opens an entry whose frames have been admitted.
fn store_open(
    memory: &Memory<impl Machine>,
    entry: Entry,
    region: Region,
    is_written: bool,
) -> Entry {
    let mut opened = Descriptor::USER_PAGE | (entry.descriptor() & Descriptor::LINUX_BITS);
    opened.set(Descriptor::NOT_BLOCK, !entry.is_block());
    opened.set(Descriptor::USER_NO_EXECUTE, !region.allows(Access::Execute));
    opened.set(Descriptor::GUARDED, region.protection.contains(Protection::GUARDED));
    opened.set(Descriptor::READ_ONLY, !is_written);
    if entry.descriptor().allows(Access::Write) {
        // Linux counts a writable entry as dirty, and must go on doing so.
        opened |= Descriptor::LINUX_DIRTY;
    }
    entry.store(memory, opened.at(entry.frame_for(entry.range().start).address()))
}

impl Space {
    /// Where an access goes, as it would for the process itself.
    #[inline(always)]
    pub fn reach(
        &mut self,
        memory: &Memory<impl Machine>,
        address: u64,
        access: Access,
    ) -> Result<Phys> {
        let address = untagged(address);
        match self.open_place(memory, address, access) {
            Some(place) => Ok(place),
            None => self.open(memory, address, access),
        }
    }

    /// The same, if its entry is open already.
    #[inline(always)]
    pub fn open_place(
        &self,
        memory: &Memory<impl Machine>,
        address: u64,
        access: Access,
    ) -> Option<Phys> {
        self.tree.walk(memory, address).place_for(address, access).filter(|_| address < USER_END)
    }

    fn region(&self, address: u64, access: Access) -> Result<Region> {
        require(!self.is_changing(address), Status::Busy)?;
        let found = self.regions.find(address).ok_or(Failure::new(Status::Unmapped, address))?;
        require(found.region.allows(access), Failure::new(Status::Forbidden, address))?;
        Ok(found.region)
    }

    /// As [`Self::reach`], for an untagged address whose entry is likely to be closed.
    #[inline(never)]
    pub fn open(
        &mut self,
        memory: &Memory<impl Machine>,
        address: u64,
        access: Access,
    ) -> Result<Phys> {
        require(address < USER_END, Failure::new(Status::Unmapped, address))?;
        let entry = self.tree.walk(memory, address);
        if let Some(place) = entry.place_for(address, access) {
            return Ok(place);
        }
        // A killed thread may have left steps that nobody will take, and so nobody should wait for.
        let is_abandoned = self.flight.is_none() && !self.steps.is_empty();
        require(!is_abandoned, Failure::new(Status::Unmapped, address))?;
        require(!self.is_settling(), Status::Busy)?;
        let region = self.region(address, access)?;
        let may_write = entry.descriptor().allows(Access::Write);
        let is_usable =
            entry.is_leaf() && !entry.is_open() && (may_write || access != Access::Write);
        let need = if access == Access::Write { Status::NeedWrite } else { Status::NeedRead };
        require(is_usable, Failure::new(need, address))?;

        let is_written = may_write && region.allows(Access::Write);
        if entry.is_block() {
            // The kernel chose the rest of a block, so no page of it is the program's mistake.
            self.admit_block(memory, entry, region, is_written).map_err(|failure| {
                if Guard::BlockBlame.is_on() {
                    failure.blame_kernel(Status::WrongPage)
                } else {
                    failure
                }
            })?;
        } else {
            let page = Page::new(entry, entry.range().start, region, is_written);
            self.fill(memory, &page, &mut Budget::step())?;
            self.admit(memory, &page)?;
        }

        let opened = store_open(memory, entry, region, is_written);
        Ok(opened.place_for(address, access).expect("it has been opened for that"))
    }

    /// Saves the faults on the other pages of the image or of a file that Linux has just mapped around
    /// an address. Its cache has those that have been used, so most will be needed.
    #[inline(never)]
    pub fn open_around(&mut self, memory: &Memory<impl Machine>, address: u64) {
        let is_steady = self.check_steady().is_ok() && !self.is_settling();
        if !is_steady || self.image.policy.blur != 0 {
            return;
        }
        let Some(Mapping { range, region }) = self.regions.find(address) else { return };
        let is_worth_it = match region.backing {
            Backing::Image { .. } => !self.is_forked,
            Backing::File | Backing::Shared { .. } => true,
            Backing::Anonymous | Backing::Object { .. } => false,
        };
        if !is_worth_it || !region.allows(Access::Read) {
            return;
        }
        let first = range.start.max(address & !(AROUND - 1));
        let end = range.end.min((address | (AROUND - 1)) + 1);
        let entries = self.tree.walk(memory, first).and_following(memory);
        for entry in entries.take_while(|it| it.level() == LAST_LEVEL && it.range().start < end) {
            let is_wanted =
                entry.is_leaf() && !entry.is_open() && !entry.descriptor().allows(Access::Write);
            let page = Page::new(entry, entry.range().start, region, false);
            if is_wanted && self.admit(memory, &page).is_ok() {
                store_open(memory, entry, region, false);
            }
        }
    }

    /// Admits every page of a block, or none. Filling them may take several steps.
    #[cold]
    fn admit_block(
        &mut self,
        memory: &Memory<impl Machine>,
        block: Entry,
        like: Region,
        is_written: bool,
    ) -> Result {
        require(block.level() == LAST_LEVEL - 1, Status::WrongPage)?;
        // A block may reach into memory that another thread is about to get.
        self.check_steady()?;
        let addresses = block.range().step_by(PAGE_SIZE as usize);
        let budget = &mut Budget::step();
        for address in addresses.clone() {
            budget.spend(LOOK_COST)?;
            let region = self.region(address, Access::Read)?;
            let is_alike = region.protection == like.protection
                && region.allows(Access::Execute) == like.allows(Access::Execute);
            require(is_alike && !region.backing.is_object(), Status::WrongPage)?;
            self.fill(memory, &Page::new(block, address, region, is_written), budget)?;
        }
        // Admitting them has a step of its own, unless this one has filled nothing.
        budget.spend(Budget::STEP - addresses.clone().count() as u64 * LOOK_COST)?;
        for (admitted, address) in addresses.clone().enumerate() {
            let region = self.region(address, Access::Read)?;
            if let Err(failure) = self.admit(memory, &Page::new(block, address, region, is_written))
            {
                addresses
                    .take(admitted)
                    .for_each(|address| memory.count_out(block.frame_for(address)));
                return Err(failure);
            }
        }
        Ok(())
    }

    /// The id that a page has until it is written. A page of the kernel's has none.
    fn first_id(&self, page: &Page) -> Result<Option<u64>> {
        match page.region.backing {
            Backing::Anonymous | Backing::Object { .. } => Ok(Some(ZEROS)),
            Backing::Image { origin } => {
                let id = self.image.page_id(page.address.wrapping_sub(origin) / PAGE_SIZE);
                id.map(Some).ok_or(Failure::new(Status::Forbidden, page.address))
            }
            Backing::File | Backing::Shared { .. } => Ok(None),
        }
    }

    /// On the first touch of a private page, hides its frame and puts there what belongs.
    fn fill(&mut self, memory: &Memory<impl Machine>, page: &Page, budget: &mut Budget) -> Result {
        let stays_public = self.image.is_development()
            || page.region.backing.is_public()
            || page.region.backing == Backing::File && !page.is_written;
        if stays_public || !memory.usage(page.frame).is_normal() {
            return Ok(());
        }
        let recorded = match page.spot()? {
            Some(spot) => self.objects.recorded(memory, spot)?,
            None => self.ledger.get(memory, page.address)?,
        };
        if !Guard::FirstTouch.passes(recorded == UNTOUCHED) {
            return Ok(());
        }
        let first_id = self.first_id(page)?;
        let filled = match (page.region.backing, first_id) {
            (Backing::Image { origin }, _) => {
                budget.spend(DECRYPT_COST)?;
                let index = page.address.wrapping_sub(origin) / PAGE_SIZE;
                self.image.open_page(memory, index, page.frame, None)
            }
            (_, Some(zeros)) => {
                budget.spend(ZERO_COST)?;
                memory.fill_clear(
                    page.frame,
                    if recorded == UNTOUCHED { zeros } else { recorded },
                    |frame| {
                        if Guard::ZeroFill.is_on() {
                            memory.zero(frame.start(), PAGE_SIZE);
                        }
                        Ok(())
                    },
                )
            }
            // A page of a file becomes the process's own as the kernel has left it.
            (_, None) => {
                budget.spend(ZERO_COST)?;
                let (slot, id) = (self.ledger.slot(memory, page.address)?, memory.fresh_id());
                memory.fill_clear(page.frame, id, |_| Ok(())).map(|()| memory.write(slot, id))
            }
        };
        // A frame that could not be hidden is judged as any other. A process that shares it since
        // a fork may just have filled it. So is one that needs a digest page: only the kernel can
        // say where that is, by opening the frame itself.
        filled.or_else(|failure| match failure.status {
            Status::ProtectedFrame | Status::FrameInUse | Status::NoDigests => Ok(()),
            _ => Err(failure),
        })
    }

    /// Counts a page's frame in, if it holds what the process expects there.
    fn admit(&mut self, memory: &Memory<impl Machine>, page: &Page) -> Result {
        match page.spot()? {
            _ if self.image.is_development() => {
                memory.count_in_open(page.frame, Opening::Public)?
            }
            Some(spot) => self.objects.admit(memory, spot, page.frame, page.is_written)?,
            None => self.admit_own(memory, page)?,
        }
        if page.region.allows(Access::Execute) {
            memory.prepare_to_fetch(page.frame);
        }
        if page.region.grows_down {
            self.regions.grow_to(page.address);
        }
        Ok(())
    }

    /// The same, by the process's own ledger. For writing, the frame and the ledger get a new id, so
    /// that every copy made so far is out of date.
    fn admit_own(&mut self, memory: &Memory<impl Machine>, page: &Page) -> Result {
        let slot = self.ledger.find(page.address)?;
        let id = match slot.map_or(UNTOUCHED, |slot| memory.read(slot)) {
            _ if page.region.backing.is_public() => None,
            UNTOUCHED => self.first_id(page)?,
            recorded => Some(recorded),
        };
        match id {
            Some(id) if page.is_written => {
                let slot = slot.map_or_else(|| self.ledger.slot(memory, page.address), Ok)?;
                let new_id = memory.fresh_id();
                memory.count_in_open(page.frame, Opening::Write { id, new_id })?;
                memory.write(slot, new_id);
            }
            Some(id) => memory.count_in_open(page.frame, Opening::Read { id })?,
            None => {
                require(page.region.backing.is_public() || !page.is_written, Status::WrongPage)?;
                memory.count_in_open(page.frame, Opening::Public)?;
            }
        }
        Ok(())
    }
}
