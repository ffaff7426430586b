// SPDX-License-Identifier: BSD-3-Clause
//! A sensitive thread's exceptions, and the way back (I6 and I7).

use crate::Guardian;
use crate::address::{page_of, untagged};
use crate::arm::*;
use crate::error::{Error, Result};
use crate::machine::{Machine, Reg, Registers};
use crate::process::regions::Access;
use crate::syscalls::linux::{RESTART_SYSCALL, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
use crate::syscalls::{Admission, Pending, may_fail};
use crate::thread::{Context, Fault, Handle, State, Task, signals::bit};
use crate::traps::identification;
use blindfold_abi::call::{EC_GUARDIAN, Resume, SECURE_VECTOR, TRAMPOLINE};
use blindfold_abi::process::{RETURN_SHIFT, SVC_DIVERT, SVC_RETURN};
use blindfold_abi::status::Status;

/// All that the kernel is told of an exception.
struct Report {
    vector: u64,
    syndrome: Syndrome,
    address: u64,
    pc: u64,
    number: u64,
    arguments: [u64; 6],
}

impl Report {
    fn new(class: u64, detail: u64, address: u64) -> Self {
        let syndrome = Syndrome::new(class, detail);
        Self {
            vector: VECTOR_SYNCHRONOUS,
            syndrome,
            address,
            pc: TRAMPOLINE,
            number: 0,
            arguments: [0; 6],
        }
    }

    fn system_call(number: u64, arguments: [u64; 6]) -> Self {
        Self { number, arguments, ..Self::new(EC_SVC, 0, 0) }
    }

    fn error(error: Error) -> Self {
        Self::new(EC_GUARDIAN, error.status as u64, error.public_address())
    }

    /// Enters the kernel's own vector, as if EL0 had taken this exception at the trampoline.
    fn deliver(self, machine: &mut impl Machine, registers: &mut Registers) {
        *registers = Registers::default();
        registers.x[..6].copy_from_slice(&self.arguments);
        registers.x[8] = self.number;
        machine.set(Reg::SpEl0, 0);
        machine.set(Reg::TpidrEl0, 0);
        machine.set(Reg::EsrEl1, self.syndrome.0);
        machine.set(Reg::FarEl1, self.address);
        machine.set(Reg::ElrEl1, self.pc);
        machine.set(Reg::SpsrEl1, PSTATE_EL0);
        machine.set(Reg::ElrEl3, machine.get(Reg::VbarEl1).wrapping_add(self.vector));
        machine.set(Reg::SpsrEl3, PSTATE_EL1_ENTRY);
    }
}

impl Context {
    fn save(&mut self, machine: &impl Machine, registers: &Registers) {
        self.registers = *registers;
        self.sp = machine.get(Reg::SpEl0);
        self.tls = machine.get(Reg::TpidrEl0);
        self.pc = machine.get(Reg::ElrEl1);
        self.flags = machine.get(Reg::SpsrEl1) & PSTATE_FLAGS;
    }

    fn load(&self, machine: &mut impl Machine, registers: &mut Registers) {
        *registers = self.registers;
        machine.set(Reg::SpEl0, self.sp);
        machine.set(Reg::TpidrEl0, self.tls);
        machine.set(Reg::ElrEl3, self.pc);
        machine.set(Reg::SpsrEl3, PSTATE_EL0 | self.flags & PSTATE_FLAGS);
    }
}

impl<M: Machine> Guardian<M> {
    /// `g_interrupt`
    pub(crate) fn interrupt(&mut self, core: usize, handle: Handle, registers: &mut Registers) {
        let (cloak, core) = (self.phase.cloak(), &mut self.cores[core]);
        let mut task = Task::find(&mut self.memory, &mut self.processes, &mut self.threads, handle)
            .expect("a running thread exists");
        let machine = &task.memory.machine;
        let vector = machine.get(Reg::ElrEl3).wrapping_sub(SECURE_VECTOR + INSTRUCTION);
        assert!(
            (VECTOR_SYNCHRONOUS..=VECTOR_SERROR).contains(&vector),
            "not from the secure vector"
        );
        let syndrome = Syndrome(machine.get(Reg::EsrEl1));
        task.thread.context.save(machine, registers);
        task.thread.state = State::Interrupted;

        let report = match (vector, task.process.stopped) {
            (VECTOR_SYNCHRONOUS, None) => task.exception(syndrome),
            (VECTOR_SYNCHRONOUS, Some(reason)) => Some(Report::error(reason.into())),
            (VECTOR_SERROR, _) => {
                Some(Report { vector, syndrome, ..Report::new(EC_UNKNOWN, 0, 0) })
            }
            _ => Some(Report { vector, ..Report::new(EC_UNKNOWN, 0, 0) }),
        };
        if let Some(report) = report {
            core.leave(&mut task.memory.machine, cloak, task.process);
            report.deliver(&mut task.memory.machine, registers);
        } else {
            task.run(registers);
        }
    }

    /// `g_proc_resume`, by either way in. If the thread cannot run yet, the kernel is entered again.
    pub(crate) fn resume(
        &mut self,
        core: usize,
        handle: Handle,
        how: Resume,
        result: u64,
        registers: &mut Registers,
    ) -> Result {
        self.note_start(handle)?;
        let settled = self.settle(handle, how, result);
        let (cloak, core) = (self.phase.cloak(), &mut self.cores[core]);
        let mut task =
            Task::find(&mut self.memory, &mut self.processes, &mut self.threads, handle)?;
        if let Err(error) = settled {
            Report::error(error).deliver(&mut task.memory.machine, registers);
        } else if matches!(task.thread.state, State::InCall { .. }) {
            Report::system_call(RESTART_SYSCALL, [0; 6])
                .deliver(&mut task.memory.machine, registers);
        } else {
            // This saves a second fault. If it fails, that fault reports why.
            if let Some(Fault { address, access: Some(access), .. }) = task.thread.fault {
                _ = task.reach(address, access);
            }
            core.enter(&mut task.memory.machine, cloak, handle, task.process);
            task.run(registers);
        }
        Ok(())
    }
}

impl<M: Machine> Task<'_, M> {
    fn run(&mut self, registers: &mut Registers) {
        self.thread.grants.clear();
        (self.thread.fault, self.thread.parent) = (None, None);
        self.thread.signals.temporary = None;
        self.thread.state = State::Running;
        self.thread.context.load(&mut self.memory.machine, registers);
    }

    /// Returns what to tell the kernel, unless the thread can go straight on.
    fn exception(&mut self, syndrome: Syndrome) -> Option<Report> {
        let class = syndrome.class();
        let pc = self.thread.context.pc;
        let address = self.memory.machine.get(Reg::FarEl1);
        let (signal, address, detail) = match class {
            EC_SVC => return self.supervisor_call(syndrome.immediate()),
            EC_INSTRUCTION_ABORT | EC_DATA_ABORT if syndrome.is_page_fault() => {
                return self.page_fault(syndrome, address);
            }
            EC_UNKNOWN | EC_SYSTEM_REGISTER => return self.emulate(),
            // Linux treats `wfi` as doing nothing.
            EC_WAIT => {
                self.thread.context.pc += INSTRUCTION;
                return None;
            }
            EC_INSTRUCTION_ABORT | EC_DATA_ABORT => (SIGBUS, address, FSC_ALIGNMENT),
            EC_PC_ALIGNMENT => (SIGBUS, pc, 0),
            EC_SP_ALIGNMENT => (SIGBUS, self.thread.context.sp, 0),
            EC_FLOATING_POINT => (SIGFPE, pc, 0),
            EC_BRK => (SIGTRAP, pc, 0),
            // The rest are traps that the kernel turned on, and no fault of the thread's.
            _ => return Some(Report::new(class, 0, 0)),
        };
        self.thread.fault = Some(Fault { signals: bit(signal), address, access: None });
        Some(Report::new(class, detail, 0))
    }

    fn page_fault(&mut self, syndrome: Syndrome, address: u64) -> Option<Report> {
        let writes = syndrome.0 & (ISS_WRITE | ISS_CACHE_MAINTENANCE) == ISS_WRITE;
        let (access, detail) = match syndrome.class() {
            EC_INSTRUCTION_ABORT => (Access::Execute, FSC_TRANSLATION),
            _ if writes => (Access::Write, FSC_TRANSLATION | ISS_WRITE),
            _ => (Access::Read, FSC_TRANSLATION),
        };
        let error = self.reach(address, access).err()?;
        if !matches!(error.status, Status::NeedRead | Status::NeedWrite) {
            return Some(self.failure(error));
        }
        // The page may lie past the limit of a stack, or past the end of a file.
        let address = untagged(address);
        let signals = match self.process.regions.find(address) {
            Some((range, _)) if address < range.start => bit(SIGSEGV),
            Some((_, region)) if !region.backing.may_execute() => bit(SIGBUS),
            _ => 0,
        };
        self.thread.fault = Some(Fault { signals, address, access: Some(access) });
        Some(Report::new(syndrome.class(), detail, page_of(address)))
    }

    fn failure(&mut self, error: Error) -> Report {
        if error.is_bad_address() {
            self.thread.fault =
                Some(Fault { signals: bit(SIGSEGV), address: error.address, access: None });
        }
        Report::error(self.stop_if_fatal(error))
    }

    fn emulate(&mut self) -> Option<Report> {
        let pc = self.thread.context.pc;
        let access = match self.get(pc) {
            Ok(instruction) => SystemAccess::read_by(instruction),
            Err(error) => return Some(self.failure(error)),
        };
        let Some((value, access)) =
            access.and_then(|it| Some((identification(&self.memory.machine, &it)?, it)))
        else {
            self.thread.fault = Some(Fault { signals: bit(SIGILL), address: pc, access: None });
            return Some(Report::new(EC_UNKNOWN, 0, 0));
        };
        access.answer(&mut self.thread.context.registers.x, value);
        self.thread.context.pc += INSTRUCTION;
        None
    }

    fn supervisor_call(&mut self, immediate: u64) -> Option<Report> {
        let Context { registers: Registers { x, .. }, pc, .. } = &mut self.thread.context;
        let settings = &mut self.process.settings;
        let number = x[8] % (1 << RETURN_SHIFT);
        match immediate {
            SVC_DIVERT => (settings.diverted, settings.divert_handler) = (x[0]..x[1], x[2]),
            SVC_RETURN => (*pc, x[8]) = (x[8] >> RETURN_SHIFT, number),
            _ if settings.diverted.contains(&(*pc - INSTRUCTION)) => {
                (x[8], *pc) = (*pc << RETURN_SHIFT | number, settings.divert_handler);
            }
            _ => return self.system_call(),
        }
        None
    }

    fn system_call(&mut self) -> Option<Report> {
        let number = u64::from(self.thread.context.registers.x[8] as u32);
        match self.admit(number) {
            Ok(Admission::Answer(result)) => {
                self.thread.context.registers.x[0] = result;
                None
            }
            Ok(Admission::Forward(arguments)) => Some(Report::system_call(number, arguments)),
            // The kernel supplies what is missing, and the call is made again or else fails.
            Err(error) if may_fail(number) => {
                self.thread.grants.clear();
                self.thread.state = State::calling(Pending::Unadmitted, 0);
                Some(Report { pc: TRAMPOLINE - INSTRUCTION, ..self.failure(error) })
            }
            Err(error) => {
                self.thread.grants.clear();
                self.thread.state = State::Interrupted;
                self.thread.context.pc -= INSTRUCTION;
                Some(self.failure(error))
            }
        }
    }
}
