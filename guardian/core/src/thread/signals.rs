// SPDX-License-Identifier: BSD-3-Clause
//! A thread's own record of its handlers, its mask, its alternate stack and its faults.

use alloc::sync::Arc;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::arch::linux::{ActionFlags, CloneFlags, EINVAL, ENOMEM, EPERM, Errno, Signal};
use crate::arch::linux::{SS_AUTODISARM, SS_DISABLE, SS_ONSTACK};
use crate::arch::{Access, Syndrome};
use crate::platform::{Cpu, Lock, Rank, Result, require};

const SIG_DFL: u64 = 0;
const SIG_IGN: u64 = 1;
const MINSIGSTKSZ: u64 = 5120;

/// `struct sigaction`, as the system call takes it.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Action {
    pub handler: u64,
    pub flags: u64,
    pub restorer: u64,
    pub mask: u64,
}

impl Action {
    fn without_handler(is_ignored: bool) -> Self {
        Self { handler: if is_ignored { SIG_IGN } else { SIG_DFL }, ..Self::default() }
    }

    pub fn has_handler(&self) -> bool {
        self.handler > SIG_IGN
    }

    pub fn has(&self, flags: ActionFlags) -> bool {
        ActionFlags::from_bits_retain(self.flags).contains(flags)
    }

    /// As Linux keeps it.
    pub fn sanitised(self) -> Self {
        let flags = ActionFlags::from_bits_truncate(self.flags).bits();
        Self { flags, mask: self.mask & !Signal::UNBLOCKABLE, ..self }
    }

    /// The kernel learns that there is a handler, but not where.
    pub fn for_kernel(&self) -> [u64; 4] {
        [self.handler.min(SIG_IGN + 1), self.flags, 0, self.mask]
    }

    /// What `SA_RESETHAND` leaves of it.
    pub fn spent(self) -> Self {
        Self { handler: SIG_DFL, ..self }
    }
}

/// `stack_t`. A size of 0 means none.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Stack {
    pub base: u64,
    pub flags: u32,
    padding: u32,
    pub size: u64,
}

impl Stack {
    pub const NONE: Self = Self { base: 0, flags: SS_DISABLE, padding: 0, size: 0 };

    pub fn is_in_use(&self, sp: u64) -> bool {
        self.flags & SS_AUTODISARM == 0 && sp > self.base && sp - self.base <= self.size
    }

    /// As `sigaltstack` reports it.
    pub fn reported(self, sp: u64) -> Self {
        let state = if self.size == 0 { SS_DISABLE } else { u32::from(self.is_in_use(sp)) };
        Self { flags: self.flags & SS_AUTODISARM | state, ..self }
    }

    /// What a thread has after asking for another in its place.
    pub fn replaced_by(&self, new: Self, sp: u64) -> Result<Self, Errno> {
        require(!self.is_in_use(sp), EPERM)?;
        match new.flags & !SS_AUTODISARM {
            SS_DISABLE => Ok(Self { flags: new.flags, ..Self::NONE }),
            0 | SS_ONSTACK if new.size < MINSIGSTKSZ => Err(ENOMEM),
            0 | SS_ONSTACK => Ok(Self { padding: 0, ..new }),
            _ => Err(EINVAL),
        }
    }
}

/// What Linux puts in every signal frame, of the last fault that it raised a signal for.
#[derive(Clone, Copy, Default)]
pub struct FaultRecord {
    pub address: u64,
    pub syndrome: Syndrome,
}

#[derive(Clone, Copy)]
pub enum Cause {
    /// The kernel has been asked for a page, when the regions were at this version.
    Page { access: Access, version: u64 },
    /// The thread has earned this signal.
    Earned(Signal),
    /// A filter has stopped a call, whose result has taken the place of this argument.
    Filter { first_argument: u64 },
}

#[derive(Clone, Copy)]
pub struct Fault {
    pub cause: Cause,
    /// `si_addr`
    pub address: u64,
    /// Some faults leave the last record as it is.
    pub record: Option<FaultRecord>,
}

#[derive(Clone)]
pub struct Signals {
    actions: Arc<Lock<[Action; Signal::COUNT]>>,
    pub blocked: u64,
    /// The mask that a call such as `ppoll` waits with.
    pub temporary: Option<u64>,
    pub stack: Stack,
    pub last_fault: FaultRecord,
}

impl Signals {
    pub fn new(blocked: u64, ignored: u64) -> Self {
        let actions =
            core::array::from_fn(|index| Action::without_handler(ignored >> index & 1 != 0));
        Self {
            actions: Arc::new(Lock::new(actions)),
            blocked: blocked & !Signal::UNBLOCKABLE,
            temporary: None,
            stack: Stack::NONE,
            last_fault: FaultRecord::default(),
        }
    }

    pub fn for_child(&self, cpu: &impl Cpu, flags: CloneFlags) -> Self {
        let mut child = self.clone();
        if !flags.contains(CloneFlags::SIGHAND | CloneFlags::VM) {
            let mut actions = *self.actions.lock(cpu, Rank::Shared);
            if flags.contains(CloneFlags::CLEAR_SIGHAND) {
                actions = actions.map(|action| Action::without_handler(action.handler == SIG_IGN));
            }
            child.actions = Arc::new(Lock::new(actions));
        }
        if flags.contains(CloneFlags::VM) && !flags.contains(CloneFlags::VFORK) {
            child.stack = Stack::NONE;
        }
        child
    }

    pub fn action(&self, cpu: &impl Cpu, signal: Signal) -> Action {
        self.actions.lock(cpu, Rank::Shared)[signal.index()]
    }

    pub fn set_action(&self, cpu: &impl Cpu, signal: Signal, action: Action) {
        self.actions.lock(cpu, Rank::Shared)[signal.index()] = action;
    }
}
