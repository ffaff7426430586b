// SPDX-License-Identifier: BSD-3-Clause
//! Signals. The kernel says which; the Guardian's own records say where the thread goes (I7).

use crate::prelude::*;

pub const fn bit(signal: u64) -> u64 {
    1 << (signal - 1)
}

pub const UNBLOCKABLE: u64 = bit(SIGKILL) | bit(SIGSTOP);
const FAULTS: u64 = bit(SIGILL) | bit(SIGTRAP) | bit(SIGBUS) | bit(SIGFPE) | bit(SIGSEGV);

/// `struct sigaction`, as the system call takes it.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Action {
    pub handler: u64,
    pub flags: u64,
    pub restorer: u64,
    pub mask: u64,
}

/// `stack_t`. A size of 0 means none.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Stack {
    pub base: u64,
    pub flags: u32,
    pub padding: u32,
    pub size: u64,
}

/// The part of `siginfo_t` that Linux fills.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Info {
    pub signal: u32,
    errno: u32,
    code: i32,
    padding: u32,
    /// `si_addr`, for a fault.
    address: u64,
    /// `si_value`, for a timer or a message queue.
    value: u64,
    rest: [u64; 2],
}

/// `struct rt_sigframe`, as far as it is used.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct SignalFrame {
    info: Info,
    info_padding: [u64; 10],
    flags_and_link: [u64; 2],
    stack: Stack,
    mask: u64,
    mask_padding: [u64; 16],
    fault_address: u64,
    x: [u64; 31],
    sp: u64,
    pc: u64,
    pstate: [u64; 2],
    simd_header: [u32; 2],
    fpsr: u32,
    fpcr: u32,
    q: [u128; 32],
    end_of_records: [u64; 2],
}

const FRAME_SIZE: u64 = 4688;
const SIMD_HEADER: [u32; 2] = [0x4650_8001, 528];

#[derive(Clone, Default)]
pub struct Signals {
    /// One for each signal.
    pub actions: Rc<RefCell<Vec<Action>>>,
    pub blocked: u64,
    /// The mask that a call such as `ppoll` waits with.
    pub temporary: Option<u64>,
    stack: Stack,
}

impl Action {
    fn without_handler(ignored: bool) -> Self {
        Self { handler: if ignored { SIG_IGN } else { SIG_DFL }, ..Self::default() }
    }
}

impl Signals {
    pub fn new(blocked: u64, ignored: u64) -> Self {
        let actions = (1..=SIGNALS).map(|it| Action::without_handler(ignored & bit(it) != 0));
        let actions = Rc::new(RefCell::new(actions.collect()));
        Self { actions, blocked: blocked & !UNBLOCKABLE, ..Self::default() }
    }

    pub fn for_child(&self, flags: u64) -> Self {
        let mut child = self.clone();
        if flags & CLONE_SIGHAND == 0 || flags & CLONE_VM == 0 {
            let actions = Rc::make_mut(&mut child.actions).get_mut().iter_mut();
            for action in actions.filter(|_| flags & CLONE_CLEAR_SIGHAND != 0) {
                *action = Action::without_handler(action.handler == SIG_IGN);
            }
        }
        let runs_beside = flags & (CLONE_VM | CLONE_VFORK) == CLONE_VM;
        Self { stack: if runs_beside { Stack::default() } else { self.stack }, ..child }
    }

    fn is_on_stack(&self, sp: u64) -> bool {
        let Stack { base, flags, size, .. } = self.stack;
        flags & SS_AUTODISARM == 0 && sp > base && sp - base <= size
    }

    /// The alternate stack, as `sigaltstack` reports it.
    pub fn stack(&self, sp: u64) -> Stack {
        let state = if self.stack.size == 0 { SS_DISABLE } else { u32::from(self.is_on_stack(sp)) };
        Stack { flags: self.stack.flags | state, ..self.stack }
    }

    /// Returns 0 or an error number.
    pub fn set_stack(&mut self, sp: u64, new: Stack) -> u64 {
        let flags = new.flags & SS_AUTODISARM;
        self.stack = match new.flags & !SS_AUTODISARM {
            _ if self.is_on_stack(sp) => return EPERM,
            SS_DISABLE => Stack { flags, ..Stack::default() },
            0 | SS_ONSTACK if new.size < MINSIGSTKSZ => return ENOMEM,
            0 | SS_ONSTACK => Stack { flags, padding: 0, ..new },
            _ => return EINVAL,
        };
        0
    }
}

impl<M: Machine> Task<'_, M> {
    /// `g_proc_signal`. Ends the thread's system call, then enters its handler.
    #[cold]
    pub fn signal(&mut self, how: Resume, result: u64, info: u64) -> Result<u64> {
        self.note_start()?;
        let info: Info = self.memory.get_kernel(info)?;
        require!((1..=SIGNALS).contains(&info.signal.into()), Status::BadArgument);
        let (how, result) =
            if how == Resume::Continue { (Resume::Return, EINTR) } else { (how, result) };
        self.end_call(how, result)?;
        self.enter_handler(self.vet(info))
    }

    /// A program may follow the pointer that it gave a timer, so it gets back only one that it gave.
    /// Smaller values are timer ids, and no process has memory there. Nor may the sender of a fault
    /// signal pass for an address in the process.
    pub fn vet(&self, mut info: Info) -> Info {
        let given = self.process.notes.contains_key(&Note::EventValue(info.value));
        if matches!(info.code, SI_TIMER | SI_MESGQ) && !given && info.value >= LOWEST_CHOICE {
            info.value = 0;
        }
        let is_own = self.process.regions.find(untagged(info.address)).is_some();
        let is_fault = bit(info.signal.into()) & FAULTS != 0;
        Info { address: if is_fault && is_own { 0 } else { info.address }, ..info }
    }

    fn enter_handler(&mut self, info: Info) -> Result<u64> {
        let (signal, thread) = (u64::from(info.signal), &*self.thread);
        let (signals, sp, registers) = (&thread.signals, thread.sp, &thread.registers);
        let action = signals.actions.borrow()[signal as usize - 1];
        let blocked = signals.temporary.unwrap_or(signals.blocked);
        require!(action.handler > SIG_IGN && blocked & bit(signal) == 0, Status::NoHandler);
        let mut frame = SignalFrame { info, simd_header: SIMD_HEADER, ..SignalFrame::new_zeroed() };
        if bit(signal) & FAULTS != 0 && info.code > 0 {
            let fault = thread.fault.filter(|fault| fault.signals & bit(signal) != 0);
            require!(fault.is_some() || info.code == SI_KERNEL as i32, Status::NoFault);
            [frame.info.address, frame.fault_address] = [fault.map_or(0, |it| it.address); 2];
        }

        let (stack, is_on_stack) = (signals.stack, signals.is_on_stack(sp));
        let switches = action.flags & SA_ONSTACK != 0 && stack.size != 0 && !is_on_stack;
        let top = if switches { stack.base.wrapping_add(stack.size) } else { sp };
        let record = top.wrapping_sub(16) & !15;
        let bottom = record.wrapping_sub(FRAME_SIZE);
        let overruns = (switches || is_on_stack) && bottom < stack.base;
        require!(!overruns, Error::at(Status::Forbidden, bottom));

        (frame.stack, frame.mask) = (signals.stack(sp), signals.blocked);
        (frame.x, frame.sp, frame.pc) = (registers.x, sp, thread.pc);
        frame.pstate[0] = thread.flags & PSTATE_FLAGS;
        (frame.fpsr, frame.fpcr, frame.q) = (registers.fpsr, registers.fpcr, registers.q);
        self.put(record, frame.x[29..].as_bytes())?;
        self.put(bottom, frame.as_bytes())?;
        // extension: begin
        if frame.fault_address != 0 {
            self.process.windows.forget_page(self.handle, frame.fault_address);
        }
        // extension: end

        let (thread, stub) = (&mut *self.thread, self.process.settings.signal_return);
        let (x, signals) = (&mut thread.registers.x, &mut thread.signals);
        let context = bottom + core::mem::offset_of!(SignalFrame, flags_and_link) as u64;
        (x[0], x[1], x[2], x[29]) = (signal, bottom, context, record);
        x[30] = if action.flags & SA_RESTORER != 0 { action.restorer } else { stub };
        (thread.sp, thread.pc, thread.fault) = (bottom, action.handler, None);

        let own = if action.flags & SA_NODEFER == 0 { bit(signal) } else { 0 };
        (signals.blocked, signals.temporary) = (blocked | action.mask | own, None);
        if action.flags & SA_RESETHAND != 0 {
            signals.actions.borrow_mut()[signal as usize - 1].handler = SIG_DFL;
        }
        signals.stack = if stack.flags & SS_AUTODISARM != 0 { Stack::default() } else { stack };
        Ok(signals.blocked)
    }

    /// `rt_sigreturn`. The frame is in the thread's own memory, and its handler may have edited it.
    pub fn leave_handler(&mut self) -> Result {
        let sp = self.thread.sp;
        let frame @ SignalFrame { q, x, fpsr, fpcr, .. } = self.get(sp)?;
        let is_frame = sp.is_multiple_of(16) && frame.simd_header == SIMD_HEADER;
        require!(is_frame, Error::at(Status::Forbidden, sp));
        let thread = &mut *self.thread;
        *thread.registers = Registers { q, x, fpsr, fpcr };
        (thread.sp, thread.pc, thread.flags) = (frame.sp, frame.pc, frame.pstate[0]);
        thread.signals.blocked = frame.mask & !UNBLOCKABLE;
        thread.signals.set_stack(frame.sp, frame.stack);
        Ok(())
    }
}
