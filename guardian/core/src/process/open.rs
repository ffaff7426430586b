// SPDX-License-Identifier: BSD-3-Clause
//! Opening an entry: the one way for a process to reach a frame (I4 and I5).

use super::Process;
use super::ledger::UNTOUCHED;
use super::regions::{Access, Backing, Region};
use crate::address::{Frame, Phys, USER_END};
use crate::error::{Error, Result};
use crate::machine::Machine;
use crate::memory::entry::*;
use crate::memory::record::{Record, Use};
use crate::memory::{Memory, ZEROS};
use blindfold_abi::{PAGE_SIZE, status::Status};

fn permits(entry: Entry, access: Access) -> bool {
    match access {
        Access::Read => true,
        Access::Write => !entry.has(READ_ONLY),
        Access::Execute => !entry.has(USER_NO_EXECUTE),
    }
}

impl Process {
    /// Where an access goes, as it would for the process itself.
    #[inline]
    pub fn reach(
        &mut self,
        memory: &mut Memory<impl Machine>,
        address: u64,
        access: Access,
    ) -> Result<Phys> {
        require!(address < USER_END, Error::at(Status::Unmapped, address));
        let (slot, entry) = walk(&memory.machine, self.root, address);
        if !(entry.is_open() && permits(entry, access)) {
            self.open(memory, slot, entry, address, access)?;
        }
        Ok(entry.translate(address))
    }

    fn region(&self, address: u64, access: Access) -> Result<Region> {
        require!(!self.is_changing(address), Status::Busy);
        match self.regions.find(address) {
            Some((_, region)) if region.allows(access) => Ok(region),
            Some(_) => Err(Error::at(Status::Forbidden, address)),
            None => Err(Error::at(Status::Unmapped, address)),
        }
    }

    fn open(
        &mut self,
        memory: &mut Memory<impl Machine>,
        slot: Phys,
        entry: Entry,
        address: u64,
        access: Access,
    ) -> Result {
        let region = self.region(address, access)?;
        let need = if access == Access::Write { Status::NeedWrite } else { Status::NeedRead };
        let may_write = !entry.has(READ_ONLY);
        let usable = entry.is_leaf() && !entry.is_open() && (may_write || access != Access::Write);
        require!(usable, Error::at(need, address));
        require!(entry.level > ROOT_LEVEL, Status::WrongPage);
        // A block may reach into memory that another thread is about to get.
        require!(entry.level == LAST_LEVEL || self.flight.is_none(), Status::Busy);

        let write = may_write && region.allows(Access::Write);
        let execute = region.allows(Access::Execute);
        let start = address & !(span(entry.level) - 1);
        for page in (start..start + span(entry.level)).step_by(PAGE_SIZE as usize) {
            let own = if entry.level == LAST_LEVEL { region } else { self.region(page, access)? };
            let alike =
                own.protection == region.protection && own.allows(Access::Execute) == execute;
            require!(alike, Status::WrongPage);
            let frame = entry.translate(page).frame();
            self.prepare(memory, page, own.backing, frame, write)?;
            if execute {
                memory.machine.sync_instructions(frame);
            }
            if own.grows_down {
                self.regions.grow_to(page);
            }
        }

        let mut bits = entry.translate(start).0 | entry.bits & LINUX_BITS;
        bits |= MEMORY | USER | NOT_GLOBAL | KERNEL_NO_EXECUTE;
        bits |= if entry.level == LAST_LEVEL { NOT_BLOCK } else { 0 };
        bits |= if execute { 0 } else { USER_NO_EXECUTE };
        bits |= if write { 0 } else { READ_ONLY };
        // Linux counts a writable entry as dirty, and must go on doing so.
        bits |= if may_write { LINUX_DIRTY } else { 0 };
        memory.count(Entry { bits, ..entry }, write);
        memory.machine.write(slot, bits);
        Ok(())
    }

    /// Makes sure that a frame holds what the process expects at a page. For writing, the frame
    /// and the ledger get a new id, so that every copy made so far is out of date.
    fn prepare(
        &mut self,
        memory: &mut Memory<impl Machine>,
        page: u64,
        backing: Backing,
        frame: Frame,
        write: bool,
    ) -> Result {
        let recorded = self.ledger.get(memory, page)?;
        let is_normal = memory.record(frame).usage.is_normal();
        let index = |origin| page.wrapping_sub(origin) / PAGE_SIZE;
        let expected = match backing {
            Backing::Shared { .. } => None,
            _ if recorded != UNTOUCHED => Some(recorded),
            Backing::Anonymous => Some(ZEROS),
            Backing::File => write.then(|| memory.fresh_ids(1)),
            Backing::Image { origin } => {
                Some(self.image.page_id(index(origin)).ok_or(Error::at(Status::Forbidden, page))?)
            }
        };
        let Some(id) = expected else {
            require!(is_normal, Status::WrongPage);
            return Ok(());
        };
        let slot = if write { Some(self.ledger.slot(memory, page)?) } else { None };

        let frozen = Use::Clear { id, dirty: false };
        if is_normal && recorded == UNTOUCHED {
            memory.take(frame, frozen).map_err(|_| Status::WrongPage)?;
            match backing {
                Backing::Anonymous => memory.machine.zero(frame.start(), PAGE_SIZE),
                Backing::Image { origin } => {
                    let opened = self.image.open_page(&mut memory.machine, index(origin), frame);
                    opened.inspect_err(|_| memory.wipe_and_release(frame))?;
                }
                _ => {}
            }
        }
        let Record { usage, maps } = memory.record(frame);
        require!(usage == frozen, Status::WrongPage);
        if let Some(slot) = slot {
            require!(maps == 0, Status::WrongPage);
            let id = memory.fresh_ids(1);
            memory.set_record(frame, Use::Clear { id, dirty: false }, 0);
            memory.machine.write(slot, id);
        }
        Ok(())
    }
}
