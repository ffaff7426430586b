// SPDX-License-Identifier: BSD-3-Clause
//! A sensitive thread's exceptions, and the way back (I6 and I7).
//!
//! Every path ends in `run`, or in `enter_kernel`.

use crate::{prelude::*, traps::identification};

/// What the kernel gets of a system call: its arguments, the length of its preview, and its number.
type Shown = (Arguments, u64, u64);
const NO_CALL: Shown = ([0; 6], 0, 0);

impl<M: Machine> Task<'_, M> {
    /// `g_interrupt`
    pub fn interrupt(&mut self) -> Outcome {
        let (machine, thread) = (&self.memory.machine, &mut *self.thread);
        core::mem::swap(&mut thread.registers, &mut self.core.registers);
        (thread.sp, thread.tls) = (machine.get(Reg::SpEl0), machine.get(Reg::TpidrEl0));
        (thread.pc, thread.flags) = (machine.get(Reg::ElrEl1), machine.get(Reg::SpsrEl1));

        let syndrome = Syndrome(machine.get(Reg::EsrEl1));
        let vector = machine.get(Reg::ElrEl3).wrapping_sub(SECURE_VECTOR + INSTRUCTION);
        let is_call = vector == VECTOR_SYNCHRONOUS && syndrome == Syndrome::new(EC_SVC, 0);
        // extension: begin
        if !self.process.is_plain {
            return self.aside().watch(vector, syndrome);
        }
        // extension: end
        if is_call && !self.is_diverted() {
            return self.admit();
        }
        self.aside().dispatch(vector, syndrome)
    }

    #[inline(never)]
    pub fn dispatch(&mut self, vector: u64, syndrome: Syndrome) -> Outcome {
        self.thread.state = State::Interrupted;
        let (machine, none) = (&self.memory.machine, Syndrome::new(EC_UNKNOWN, 0));
        match vector {
            VECTOR_SYNCHRONOUS => self.exception(syndrome),
            VECTOR_SERROR => self.enter_kernel(vector, syndrome, 0, NO_CALL),
            VECTOR_IRQ..VECTOR_SERROR => self.enter_kernel(vector, none, 0, NO_CALL),
            _ => {
                // The EL2 stub, for an instruction that is either emulated or undefined.
                assert!(level(machine.get(Reg::SpsrEl3)) == 2, "not from a vector");
                self.thread.pc = machine.get(Reg::ElrEl2);
                self.thread.flags = machine.get(Reg::SpsrEl2);
                self.memory.counters[Counter::El2Traps as usize] += 1;
                self.emulate()
            }
        }
    }

    /// `g_proc_resume`, by either way in. If the thread cannot run yet, the kernel is entered again.
    #[inline(always)]
    pub fn resume(&mut self, how: Resume, result: u64) -> Result<Outcome> {
        if how != Resume::Return || !self.is_plain_result(result) {
            return self.aside().resume_in_full(how, result).ok_or(Status::BadThread.into());
        }
        (self.thread.registers.x[0], self.thread.call) = (result, Default::default());
        self.thread.grants.clear();
        self.core.enter(self.memory, self.handle, &mut self.process.space);
        Ok(self.run())
    }

    /// Gives nothing for a thread that cannot be resumed.
    #[inline(never)]
    fn resume_in_full(&mut self, how: Resume, result: u64) -> Option<Outcome> {
        self.note_start().ok()?;
        if let Err(error) = self.end_call(how, result) {
            return Some(self.report(error));
        } else if self.thread.state == State::InCall {
            return Some(self.forward(([0; 6], 0, RESTART_SYSCALL)));
        }
        // This saves a second fault. If it fails, that fault reports why.
        if let Some(Fault { address, access: Some(access), .. }) = self.thread.fault.take() {
            _ = self.reach(address, access);
        }
        // extension: begin
        if let Some(Err(error)) = (!self.process.is_plain).then(|| self.start_watch()) {
            return Some(self.report(error));
        }
        // extension: end
        self.core.enter(self.memory, self.handle, &mut self.process.space);
        Some(self.run())
    }

    #[inline(always)]
    fn run(&mut self) -> Outcome {
        let (machine, thread) = (&mut self.memory.machine, &mut *self.thread);
        (thread.state, thread.signals.temporary) = (State::Running, None);
        core::mem::swap(&mut thread.registers, &mut self.core.registers);
        machine.set(Reg::SpEl0, thread.sp);
        machine.set(Reg::TpidrEl0, thread.tls);
        machine.set(Reg::ElrEl3, thread.pc);
        machine.set(Reg::SpsrEl3, PSTATE_EL0 | thread.flags & PSTATE_FLAGS);
        Outcome::Return
    }

    /// Enters the kernel's own vector, as if EL0 had taken this exception at the trampoline.
    #[inline(always)]
    fn enter_kernel(&mut self, vector: u64, esr: Syndrome, far: u64, call: Shown) -> Outcome {
        if self.core.thread.is_some() {
            self.core.leave(self.memory, &mut self.process.space);
        }
        let (machine, x) = (&mut self.memory.machine, &mut self.core.scrubbed.x);
        ([x[0], x[1], x[2], x[3], x[4], x[5]], x[7], x[8]) = call;
        machine.set(Reg::SpEl0, 0);
        machine.set(Reg::TpidrEl0, 0);
        machine.set(Reg::EsrEl1, esr.0);
        machine.set(Reg::FarEl1, far);
        machine.set(Reg::ElrEl1, TRAMPOLINE);
        machine.set(Reg::SpsrEl1, PSTATE_EL0);
        machine.set(Reg::ElrEl3, machine.get(Reg::VbarEl1).wrapping_add(vector));
        machine.set(Reg::SpsrEl3, PSTATE_EL1_ENTRY);
        Outcome::Scrubbed
    }

    #[inline(always)]
    pub fn forward(&mut self, call: Shown) -> Outcome {
        self.enter_kernel(VECTOR_SYNCHRONOUS, Syndrome::new(EC_SVC, 0), 0, call)
    }

    fn trap(&mut self, class: u64, detail: u64, address: u64) -> Outcome {
        self.enter_kernel(VECTOR_SYNCHRONOUS, Syndrome::new(class, detail), address, NO_CALL)
    }

    pub fn report(&mut self, error: Error) -> Outcome {
        self.process.stop_if_fatal(error);
        self.trap(EC_GUARDIAN, error.status as u64, error.public_address())
    }

    /// Reports what an access of the thread's own failed for.
    fn fail_access(&mut self, error: Error) -> Outcome {
        let fault = Fault { signals: bit(SIGSEGV), address: error.address, access: None };
        self.thread.fault = error.is_bad_address().then_some(fault);
        self.report(error)
    }

    fn exception(&mut self, syndrome: Syndrome) -> Outcome {
        let (class, pc) = (syndrome.class(), self.thread.pc);
        let address = self.memory.machine.get(Reg::FarEl1);
        let (signal, address, detail) = match class {
            _ if syndrome.is_page_fault() => return self.page_fault(syndrome, untagged(address)),
            EC_SVC => return self.svc(u64::from(syndrome.0 as u16)),
            EC_UNKNOWN | EC_SYSTEM_REGISTER => return self.emulate(),
            // Linux treats `wfi` as doing nothing.
            EC_WAIT => return self.skip(),
            EC_INSTRUCTION_ABORT | EC_DATA_ABORT => (SIGBUS, address, FSC_ALIGNMENT),
            EC_PC_ALIGNMENT => (SIGBUS, pc, 0),
            EC_SP_ALIGNMENT => (SIGBUS, self.thread.sp, 0),
            EC_FLOATING_POINT => (SIGFPE, pc, 0),
            EC_BRK => (SIGTRAP, pc, 0),
            // The rest are traps that the kernel turned on, and no fault of the thread's.
            _ => return self.trap(class, 0, 0),
        };
        self.thread.fault = Some(Fault { signals: bit(signal), address, access: None });
        self.trap(class, detail, 0)
    }

    fn skip(&mut self) -> Outcome {
        self.thread.pc += INSTRUCTION;
        self.run()
    }

    fn page_fault(&mut self, syndrome: Syndrome, address: u64) -> Outcome {
        let writes = syndrome.0 & (ISS_WRITE | ISS_CACHE_MAINTENANCE) == ISS_WRITE;
        let (access, detail) = match syndrome.class() {
            EC_INSTRUCTION_ABORT => (Access::Execute, FSC_TRANSLATION),
            _ if writes => (Access::Write, FSC_TRANSLATION | ISS_WRITE),
            _ => (Access::Read, FSC_TRANSLATION),
        };
        // extension: begin
        let opened = match self.process.is_plain {
            true => self.reach(address, access).map(drop),
            false => self.touch(address, access),
        };
        // extension: end
        let Err(error) = opened else { return self.run() };
        if !matches!(error.status, Status::NeedRead | Status::NeedWrite) {
            return self.fail_access(error);
        }
        // The page may lie past the limit of a stack, or past the end of a file.
        let signals = match self.process.regions.find(address) {
            Some((range, _)) if address < range.start => bit(SIGSEGV),
            Some((_, region)) if !region.backing.may_execute() => bit(SIGBUS),
            _ => 0,
        };
        self.thread.fault = Some(Fault { signals, address, access: Some(access) });
        self.trap(syndrome.class(), detail, page_of(address))
    }

    fn emulate(&mut self) -> Outcome {
        let address = self.thread.pc;
        let instruction = match self.get::<u32>(address) {
            Ok(instruction) => u64::from(instruction),
            Err(error) => return self.fail_access(error),
        };
        let Some(value) = identification(&self.memory.machine, instruction) else {
            self.thread.fault = Some(Fault { signals: bit(SIGILL), address, access: None });
            return self.trap(EC_UNKNOWN, 0, 0);
        };
        // Register 31 discards the value.
        *self.thread.registers.x.get_mut(instruction as usize % 32).unwrap_or(&mut 0) = value;
        self.skip()
    }

    fn is_diverted(&self) -> bool {
        self.process.settings.diverted.contains(&(self.thread.pc - INSTRUCTION))
    }

    fn svc(&mut self, immediate: u64) -> Outcome {
        // extension: begin
        if self.may_attest(immediate) {
            return self.attest(immediate);
        }
        // extension: end
        let is_diverted = self.is_diverted();
        let (x, pc) = (&mut self.thread.registers.x, &mut self.thread.pc);
        let (settings, number) = (&mut self.process.settings, x[8] % (1 << RETURN_SHIFT));
        match immediate {
            SVC_DIVERT => (settings.diverted, settings.handler) = (x[0]..x[1], x[2]),
            // extension: begin
            SVC_STARTED if settings.confinement.is_some() => {
                settings.confinement.iter_mut().for_each(|it| it.is_starting = false);
            }
            // extension: end
            SVC_RETURN => (*pc, x[8]) = (x[8] >> RETURN_SHIFT, number),
            _ if is_diverted => (x[8], *pc) = (*pc << RETURN_SHIFT | number, settings.handler),
            _ => return self.admit_if_allowed(),
        }
        self.run()
    }

    /// Deals with a system call that the kernel does not get.
    pub fn hold_back(&mut self, number: u64, instead: Instead) -> Outcome {
        self.thread.leave_call();
        self.thread.registers.x[0] = match instead {
            Instead::Answer(result) => result,
            Instead::Fail(error) if error.is_bad_address() && number != RT_SIGRETURN => EFAULT,
            // The kernel supplies what is missing, and the call is made again or else fails.
            Instead::Fail(error) if may_fail::<M>(number) => {
                (self.thread.state, self.thread.call.pending) = (State::InCall, Pending::Refused);
                self.fail_access(error);
                self.memory.machine.set(Reg::ElrEl1, TRAMPOLINE - INSTRUCTION);
                return Outcome::Scrubbed;
            }
            Instead::Fail(error) => {
                self.thread.pc -= INSTRUCTION;
                return self.fail_access(error);
            }
        };
        self.run()
    }
}
