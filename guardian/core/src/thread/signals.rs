// SPDX-License-Identifier: BSD-3-Clause
//! Signals. The kernel says which; the Guardian's own records say where the thread goes (I7).

use super::{Handle, State, Task};
use crate::Guardian;
use crate::arm::PSTATE_FLAGS;
use crate::error::{Error, Result};
use crate::machine::Machine;
use crate::process::{Note, regions::LOWEST_CHOICE};
use crate::syscalls::linux::*;
use alloc::rc::Rc;
use blindfold_abi::{call::Resume, status::Status};
use core::cell::RefCell;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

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
#[derive(FromBytes, IntoBytes, Immutable)]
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

pub struct Signals {
    pub actions: Rc<RefCell<[Action; SIGNALS as usize]>>,
    pub blocked: u64,
    /// The mask that a call such as `ppoll` waits with.
    pub temporary: Option<u64>,
    stack: Stack,
}

impl Signals {
    pub fn new(blocked: u64, ignored: u64) -> Self {
        let actions = core::array::from_fn(|index| Action {
            handler: ignored >> index & SIG_IGN,
            ..Action::default()
        });
        let actions = Rc::new(RefCell::new(actions));
        Self { actions, blocked: blocked & !UNBLOCKABLE, temporary: None, stack: Stack::default() }
    }

    pub fn for_child(&self, flags: u64) -> Self {
        let shared = flags & CLONE_SIGHAND != 0 && flags & CLONE_VM != 0;
        let actions = if shared { self.actions.clone() } else { Rc::new((*self.actions).clone()) };
        if !shared && flags & CLONE_CLEAR_SIGHAND != 0 {
            for action in actions.borrow_mut().iter_mut() {
                *action =
                    Action { handler: u64::from(action.handler == SIG_IGN), ..Action::default() };
            }
        }
        let runs_beside = flags & (CLONE_VM | CLONE_VFORK) == CLONE_VM;
        let stack = if runs_beside { Stack::default() } else { self.stack };
        Self { actions, blocked: self.blocked, temporary: None, stack }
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

impl<M: Machine> Guardian<M> {
    /// `g_proc_signal`. Ends the thread's system call, then enters its handler.
    pub(crate) fn signal(
        &mut self,
        handle: Handle,
        how: Resume,
        result: u64,
        info: u64,
    ) -> Result<u64> {
        self.note_start(handle)?;
        let info: Info = self.memory.get_kernel(info)?;
        require!((1..=SIGNALS).contains(&info.signal.into()), Status::BadArgument);
        match how {
            Resume::Continue => self.settle(handle, Resume::Return, EINTR),
            _ => self.settle(handle, how, result),
        }?;
        self.with_task(handle, |task| task.enter_handler(info))
    }
}

impl<M: Machine> Task<'_, M> {
    /// A program may follow the pointer that it gave a timer, so it gets back only one that it gave.
    /// Smaller values are timer ids, and no process has memory there.
    pub fn vet(&self, info: &mut Info) {
        let given = info.value < LOWEST_CHOICE
            || self.process.notes.contains_key(&Note::EventValue(info.value));
        if matches!(info.code, SI_TIMER | SI_MESGQ) && !given {
            info.value = 0;
        }
    }

    fn enter_handler(&mut self, mut info: Info) -> Result<u64> {
        require!(matches!(self.thread.state, State::Interrupted), Status::BadThread);
        let (signal, signals) = (u64::from(info.signal), &self.thread.signals);
        let action = signals.actions.borrow()[signal as usize - 1];
        let blocked = signals.temporary.unwrap_or(signals.blocked);
        require!(action.handler > SIG_IGN && blocked & bit(signal) == 0, Status::NoHandler);
        self.vet(&mut info);
        let mut frame = SignalFrame::new_zeroed();
        if bit(signal) & FAULTS != 0 && info.code > 0 {
            let fault = self.thread.fault.filter(|fault| fault.signals & bit(signal) != 0);
            require!(fault.is_some() || info.code == SI_KERNEL, Status::NoFault);
            info.address = fault.map_or(0, |fault| fault.address);
            frame.fault_address = info.address;
        }

        let context = &self.thread.context;
        let switches = action.flags & SA_ONSTACK != 0
            && signals.stack.size != 0
            && !signals.is_on_stack(context.sp);
        let top =
            if switches { signals.stack.base.wrapping_add(signals.stack.size) } else { context.sp };
        let record = top.wrapping_sub(16) & !15;
        let bottom = record.wrapping_sub(FRAME_SIZE);
        let overruns = (switches || signals.is_on_stack(context.sp)) && bottom < signals.stack.base;
        require!(!overruns, Error::at(Status::Forbidden, bottom));

        (frame.info, frame.stack, frame.mask) = (info, signals.stack(context.sp), signals.blocked);
        (frame.x, frame.sp, frame.pc, frame.pstate[0]) =
            (context.registers.x, context.sp, context.pc, context.flags);
        (frame.fpsr, frame.fpcr, frame.q) =
            (context.registers.fpsr, context.registers.fpcr, context.registers.q);
        frame.simd_header = SIMD_HEADER;
        self.put(record, &frame.x[29..])?;
        self.put(bottom, &frame)?;

        let context = &mut self.thread.context;
        let x = &mut context.registers.x;
        x[..3].copy_from_slice(&[
            signal,
            bottom,
            bottom + core::mem::offset_of!(SignalFrame, flags_and_link) as u64,
        ]);
        x[29] = record;
        x[30] = if action.flags & SA_RESTORER != 0 {
            action.restorer
        } else {
            self.process.settings.signal_return
        };
        (context.sp, context.pc) = (bottom, action.handler);

        let signals = &mut self.thread.signals;
        let own = if action.flags & SA_NODEFER == 0 { bit(signal) } else { 0 };
        (signals.blocked, signals.temporary) = (blocked | action.mask | own, None);
        if action.flags & SA_RESETHAND != 0 {
            signals.actions.borrow_mut()[signal as usize - 1].handler = SIG_DFL;
        }
        if signals.stack.flags & SS_AUTODISARM != 0 {
            signals.stack = Stack::default();
        }
        self.thread.fault = None;
        self.thread.grants.clear();
        Ok(signals.blocked)
    }

    /// `rt_sigreturn`. The frame is in the thread's own memory, and its handler may have edited it.
    pub fn leave_handler(&mut self) -> Result {
        let sp = self.thread.context.sp;
        let frame: SignalFrame = self.get(sp)?;
        require!(
            sp.is_multiple_of(16) && frame.simd_header == SIMD_HEADER,
            Error::at(Status::Forbidden, sp)
        );
        let context = &mut self.thread.context;
        (context.registers.x, context.sp, context.pc) = (frame.x, frame.sp, frame.pc);
        (context.registers.fpsr, context.registers.fpcr, context.registers.q) =
            (frame.fpsr, frame.fpcr, frame.q);
        context.flags = frame.pstate[0] & PSTATE_FLAGS;
        self.thread.signals.blocked = frame.mask & !UNBLOCKABLE;
        self.thread.signals.set_stack(frame.sp, frame.stack);
        Ok(())
    }
}
