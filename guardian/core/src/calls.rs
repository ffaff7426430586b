// SPDX-License-Identifier: BSD-3-Clause
//! The kernel's calls, to the Guardian and to the rest of the firmware.

use crate::prelude::*;

/// `SMCCC_VERSION`, `SMCCC_ARCH_FEATURES`, `PSCI_VERSION` and `PSCI_FEATURES`
const QUERIES: [u32; 4] = [0x8000_0000, 0x8000_0001, 0x8400_0000, 0x8400_000a];
/// `SMCCC_ARCH_WORKAROUND_1` to `3`
const WORKAROUNDS: [u32; 3] = [0x8000_8000, 0x8000_7fff, 0x8000_3fff];
/// `SYSTEM_OFF` and `SYSTEM_RESET`
const SHUTDOWNS: [u32; 2] = [0x8400_0008, 0x8400_0009];
const NOT_SUPPORTED: u64 = u64::MAX;

/// The value that an argument names.
fn known<T: TryFrom<u32>>(number: u64) -> Result<T> {
    u32::try_from(number).ok().and_then(|it| it.try_into().ok()).ok_or(Status::BadArgument.into())
}

impl<M: Machine> Guardian<M> {
    pub(crate) fn call(&mut self, core: usize) -> Outcome {
        let [function, a, b, c, d, e, ..] = self.cores[core].registers.x;
        let is_ours = function as u32 >> 8 == Call::Version as u32 >> 8 && self.cores[core].locked;
        let is = |call: Call| is_ours && function as u8 == call as u8;
        // The frequent calls are served here, and the rest out of their way.
        let result = if is(Call::ProcResume) {
            match self.with_task(core, a, |task| task.resume(known(b)?, c)) {
                Ok(outcome) => return outcome,
                Err(refusal) => Err(refusal),
            }
        } else if is(Call::SwitchMm) {
            self.switch_mm(core, a, b).map(|()| (0, 0))
        } else if is(Call::SetPt) {
            self.set_pt(Phys(a), b, (d != 0).then_some(c)).map(|old| (old, 0))
        } else if is(Call::MoveUmem) {
            self.with_task(core, a, |task| Ok((task.move_umem(known(b)?, c, d, e)?, 0)))
        } else if let Some(call) = Call::from_number(u64::from(function as u32)) {
            self.serve(core, call)
        } else {
            return self.call_firmware(core, function as u32);
        };
        let x = &mut self.cores[core].registers.x;
        [x[0], x[1], x[2]] = match result {
            Ok((value, detail)) => [0, value, detail],
            Err(error @ Error { status, .. }) => {
                let refused = status.class() == Class::Refusal;
                self.memory.counters[Counter::Refusals as usize] += u64::from(refused);
                [status as u64, 0, error.public_address()]
            }
        };
        Outcome::Return
    }

    #[inline(never)]
    fn serve(&mut self, core: usize, call: Call) -> Result<(u64, u64)> {
        let [_, a, b, c, d, ..] = self.cores[core].registers.x;
        let all_locked = matches!(self.phase, Phase::Locked(Lockdown { cores: 0, .. }));
        let mut value = 0;
        match call {
            Call::Version => value = VERSION,
            Call::Lockdown => self.lock_down(core, a)?,
            _ if !self.cores[core].locked => return Err(Status::BadCall.into()),
            Call::Donate => self.donate(known(a)?, Frame::at(b)?, c, d)?,
            Call::Reclaim if a == 0 => value = self.reclaim_spare()?.start().0,
            Call::Reclaim => return self.process(a)?.borrow_mut().evict(&mut self.memory, b),
            Call::FreeVma => self.free_vma(core, Frame::at(a)?)?,
            Call::CopyPage => self.memory.copy_page(Frame::at(a)?, Frame::at(b)?)?,
            Call::Seal => value = self.memory.seal(Frame::at(a)?, b)?.into(),
            Call::Unseal => self.memory.unseal(Frame::at(a)?, b)?,
            Call::OpenPage => {
                self.process(a)?.borrow().image.open_page(&mut self.memory, c, Frame::at(b)?)?;
            }
            Call::Count => value = self.count(known(a)?),
            Call::ProcCreate if all_locked => return self.create(a),
            Call::Fork => value = self.fork(core, a, Frame::optional(b)?)?,
            Call::ProcSignal => value = self.with_task(core, a, |it| it.signal(known(b)?, c, d))?,
            Call::Preview => self.with_task(core, a, |task| task.set_preview(b))?,
            Call::ThreadExit => self.with_task(core, a, |task| task.exit(known(b)?))?,
            _ => return Err(Status::BadCall.into()),
        }
        Ok((value, 0))
    }

    /// Starting or waking a core would enter the kernel with its MMU off, so few calls get through.
    #[cold]
    fn call_firmware(&mut self, core: usize, function: u32) -> Outcome {
        let Phase::Locked(layout) = &mut self.phase else { return Outcome::Firmware };
        // RAM outlives a reset, and a thread that ran on would write secrets to it again.
        if SHUTDOWNS.contains(&function) && self.cores.iter().all(|core| core.thread.is_none()) {
            // The heap goes too, and with it the registers, so no later call may be served.
            layout.cores = 0;
            self.cores.iter_mut().for_each(|core| core.locked = false);
            self.memory.wipe_all();
            self.cores[core].registers.x[0] = function.into();
        } else if !QUERIES.contains(&function) && !WORKAROUNDS.contains(&function) {
            self.memory.counters[Counter::Refusals as usize] += 1;
            self.cores[core].registers.x[0] = NOT_SUPPORTED;
            return Outcome::Return;
        }
        Outcome::Firmware
    }

    fn set_pt(&mut self, slot: Phys, new: u64, expected: Option<u64>) -> Result<u64> {
        require!(slot.0.is_multiple_of(8), Status::BadArgument);
        let table = match self.memory.record(slot.frame()).usage {
            Use::Table(table) => table,
            Use::Normal(_) => return Err(Status::NotATable.into()),
            _ => return Err(Status::ProtectedFrame.into()),
        };
        let old = self.memory.entry(table, slot);
        if expected.is_none_or(|expected| expected == old.bits) {
            let mut process = table.owner.root().map(|root| self.processes[&root].borrow_mut());
            // extension: begin
            if let Some(process) = process.as_mut().filter(|it| it.space.running != 0) {
                process.windows.release_entry(table, old)?;
            }
            // extension: end
            self.memory.store(table, old, new, process.as_mut().map(|it| &mut it.space))?;
        }
        Ok(old.bits)
    }

    fn free_vma(&mut self, core: usize, frame: Frame) -> Result {
        match self.memory.record(frame).usage {
            ORDINARY_ROOT => {
                if self.cores[core].root == Some(frame) {
                    let asid = self.memory.machine.get(Reg::Ttbr1El1) >> ASID_SHIFT;
                    self.switch_mm(core, 0, asid)?;
                }
                self.free_ordinary_root(frame)
            }
            Use::Table(_) if self.processes.contains_key(&frame) => self.destroy(frame),
            _ => self.memory.free_clear(frame),
        }
    }

    fn donate(&mut self, gift: Gift, frame: Frame, count_or_root: u64, node: u64) -> Result {
        let Gift::Node = gift else { return self.memory.donate(gift, frame, count_or_root) };
        let process = self.process(count_or_root)?;
        let process = &mut *process.borrow_mut();
        let restored = process.ledger.restore(&mut self.memory, node, frame);
        if restored == Err(Status::BadSeal.into()) {
            process.stop(Status::WrongPage);
        }
        restored
    }

    fn process(&self, root: u64) -> Result<Rc<RefCell<Process>>> {
        self.processes.get(&Frame::at(root)?).cloned().ok_or(Status::BadArgument.into())
    }

    fn reclaim_spare(&mut self) -> Result<Frame> {
        if self.memory.need_spares(1).is_err() {
            self.images.unload_idle(&mut self.memory, 0);
        }
        let frame = self.memory.get_spare().or(Err(Status::Nothing.into()));
        frame.inspect(|&frame| self.memory.release(frame))
    }

    fn count(&self, counter: Counter) -> u64 {
        let count = |counter| self.memory.counters[counter as usize];
        let (heap, spare) = (self.memory.machine.heap_used(), count(Counter::SpareFrames));
        match counter {
            Counter::Processes => self.processes.len() as u64,
            Counter::Threads => self.threads.len() as u64,
            Counter::GuardianBytes => count(counter) - spare * PAGE_SIZE + heap,
            _ => count(counter),
        }
    }
}
