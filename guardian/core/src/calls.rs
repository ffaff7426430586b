// SPDX-License-Identifier: BSD-3-Clause
//! The kernel's calls, to the Guardian and to the rest of the firmware.

use crate::address::{Frame, Phys};
use crate::arm::ASID_SHIFT;
use crate::cores::Phase;
use crate::error::{Error, Result};
use crate::machine::{Machine, Reg, Registers};
use crate::memory::entry::ROOT_LEVEL;
use crate::memory::record::{Owner, Table, Use};
use crate::{Guardian, Outcome};
use blindfold_abi::PAGE_SIZE;
use blindfold_abi::call::{Call, Counter, Exit, Gift, Move, Resume, VERSION};
use blindfold_abi::status::{Class, Status};

const SMCCC_VERSION: u32 = 0x8000_0000;
const SMCCC_ARCH_FEATURES: u32 = 0x8000_0001;
const SMCCC_WORKAROUND_1: u32 = 0x8000_8000;
const SMCCC_WORKAROUND_2: u32 = 0x8000_7fff;
const SMCCC_WORKAROUND_3: u32 = 0x8000_3fff;
const PSCI_VERSION: u32 = 0x8400_0000;
const PSCI_SYSTEM_OFF: u32 = 0x8400_0008;
const PSCI_SYSTEM_RESET: u32 = 0x8400_0009;
const PSCI_FEATURES: u32 = 0x8400_000a;
const NOT_SUPPORTED: u64 = u64::MAX;

fn known<T>(value: Option<T>) -> Result<T> {
    value.ok_or(Status::BadArgument.into())
}

/// A root, where 0 means none.
fn optional_frame(address: u64) -> Result<Option<Frame>> {
    (address != 0).then(|| Frame::at(address)).transpose()
}

impl<M: Machine> Guardian<M> {
    pub(crate) fn call(&mut self, core: usize, registers: &mut Registers) -> Outcome {
        let function = registers.x[0] as u32;
        let Some(call) = Call::from_number(function.into()) else {
            return self.call_firmware(function, registers);
        };
        let [a, b, c, d, e] = [1, 2, 3, 4, 5].map(|index| registers.x[index]);
        let result = match call {
            Call::Version => Ok((VERSION, 0)),
            Call::Lockdown => self.lock_down(core, a).map(|()| (0, 0)),
            _ if !self.cores[core].locked => Err(Status::BadCall.into()),
            Call::ProcResume => {
                match known(Resume::from_number(b))
                    .and_then(|how| self.resume(core, a, how, c, registers))
                {
                    Ok(()) => return Outcome::Return,
                    Err(refusal) => Err(refusal),
                }
            }
            Call::Reclaim => self.reclaim(a, b),
            _ => self.serve(core, call, [a, b, c, d, e]).map(|value| (value, 0)),
        };
        registers.x[..3].copy_from_slice(&match result {
            Ok((value, address)) => [0, value, address],
            Err(error @ Error { status, .. }) => {
                self.memory.counters[Counter::Refusals] +=
                    u64::from(status.class() == Class::Refusal);
                [status as u64, 0, error.public_address()]
            }
        });
        Outcome::Return
    }

    fn serve(&mut self, core: usize, call: Call, [a, b, c, d, e]: [u64; 5]) -> Result<u64> {
        match call {
            Call::SetPt => return self.set_pt(Phys(a), b, (d != 0).then_some(c)),
            Call::SwitchMm => self.switch_mm(core, optional_frame(a)?, b)?,
            Call::Donate => self.donate(known(Gift::from_number(a))?, Frame::at(b)?, c, d)?,
            Call::FreeVma => self.free_vma(core, Frame::at(a)?)?,
            Call::CopyPage => self.memory.copy_page(Frame::at(a)?, Frame::at(b)?)?,
            Call::Seal => return self.memory.seal(Frame::at(a)?, b).map(u64::from),
            Call::Unseal => self.memory.unseal(Frame::at(a)?, b)?,
            Call::Count => return known(Counter::from_number(a)).map(|it| self.count(it)),
            Call::ProcCreate if self.phase.is_complete() => return self.create(a),
            Call::ProcSignal => return self.signal(a, known(Resume::from_number(b))?, c, d),
            Call::Fork => return self.fork(a, optional_frame(b)?),
            Call::ThreadExit => self.thread_exit(a, known(Exit::from_number(b))?)?,
            Call::MoveUmem => {
                let how = known(Move::from_number(b))?;
                return self.with_task(a, |task| task.move_umem(how, c, d, e));
            }
            _ => return Err(Status::BadCall.into()),
        }
        Ok(0)
    }

    /// Starting or waking a core would enter the kernel with its MMU off, so few calls get through.
    fn call_firmware(&mut self, function: u32, registers: &mut Registers) -> Outcome {
        let Phase::Locked { fixed, .. } = &self.phase else { return Outcome::Firmware };
        match function {
            SMCCC_VERSION | SMCCC_ARCH_FEATURES | PSCI_VERSION | PSCI_FEATURES => {}
            SMCCC_WORKAROUND_1 | SMCCC_WORKAROUND_2 | SMCCC_WORKAROUND_3 => {}
            PSCI_SYSTEM_OFF | PSCI_SYSTEM_RESET => {
                // RAM outlives a reset. First stop the other cores from writing secrets to it.
                for &root in self.processes.keys() {
                    self.memory.machine.zero(root.start(), PAGE_SIZE);
                }
                self.memory.flush_all();
                self.memory.wipe_all(fixed.records.clone());
                self.phase = Phase::Wiped;
            }
            _ => {
                self.memory.counters[Counter::Refusals] += 1;
                registers.x[0] = NOT_SUPPORTED;
                return Outcome::Return;
            }
        }
        Outcome::Firmware
    }

    fn set_pt(&mut self, slot: Phys, new: u64, expected: Option<u64>) -> Result<u64> {
        require!(slot.0.is_multiple_of(8), Status::BadArgument);
        let table = match self.memory.record(slot.frame()).usage {
            Use::Table(table) => table,
            Use::Normal { .. } => return Err(Status::NotATable.into()),
            _ => return Err(Status::ProtectedFrame.into()),
        };
        let old = self.memory.machine.read(slot);
        if expected.is_none_or(|expected| expected == old) {
            let tlb = match table.owner {
                Owner::Sensitive(root) => self.processes.get_mut(&root).map(|it| &mut it.tlb),
                _ => None,
            };
            self.memory.set_entry(slot, table, new, tlb)?;
        }
        Ok(old)
    }

    fn free_vma(&mut self, core: usize, frame: Frame) -> Result {
        match self.memory.record(frame).usage {
            Use::Table(Table { owner: Owner::Sensitive(root), level: ROOT_LEVEL, .. }) => {
                self.destroy(root)
            }
            Use::Table(Table { owner: Owner::Ordinary, level: ROOT_LEVEL, .. }) => {
                if self.cores[core].root == Some(frame) {
                    self.switch_mm(
                        core,
                        None,
                        self.memory.machine.get(Reg::Ttbr1El1) >> ASID_SHIFT,
                    )?;
                }
                self.free_ordinary_root(frame)
            }
            _ => self.memory.free_clear(frame),
        }
    }

    fn donate(&mut self, gift: Gift, frame: Frame, count_or_root: u64, node: u64) -> Result {
        match gift {
            Gift::Frames => self.memory.donate_frames(frame, count_or_root),
            Gift::Heap => self.memory.donate_heap(frame, count_or_root),
            Gift::Node => {
                let process = known(self.processes.get_mut(&Frame::at(count_or_root)?))?;
                let restored = process.ledger.restore(&mut self.memory, node, frame);
                if restored == Err(Status::BadSeal.into()) {
                    process.stopped.get_or_insert(Status::WrongPage);
                }
                restored
            }
        }
    }

    fn reclaim(&mut self, root: u64, first_node: u64) -> Result<(u64, u64)> {
        let (frame, node) = match optional_frame(root)? {
            Some(root) => known(self.processes.get_mut(&root))?.ledger.evict(
                &mut self.memory,
                root,
                first_node,
            )?,
            None => {
                let frame = self.memory.get_spare().map_err(|_| Status::Nothing)?;
                self.memory.release(frame);
                (frame, 0)
            }
        };
        Ok((frame.start().0, node))
    }

    fn count(&self, counter: Counter) -> u64 {
        let counters = &self.memory.counters;
        match counter {
            Counter::Processes => self.processes.len() as u64,
            Counter::Threads => self.threads.len() as u64,
            Counter::GuardianBytes => {
                counters[counter] - counters[Counter::SpareFrames] * PAGE_SIZE
                    + self.memory.machine.heap_used()
            }
            _ => counters[counter],
        }
    }
}
