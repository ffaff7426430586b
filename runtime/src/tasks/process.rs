// SPDX-License-Identifier: BSD-3-Clause
//! A process, and what is known of how it ends.

use alloc::collections::BTreeSet;
use alloc::rc::{Rc, Weak};
use core::cell::{Cell, RefCell};

use super::{Program, Task};
use crate::instance::instance;
use crate::linux::{Pid, SIGCHLD, SignalAction};

/// `SIGCHLD` to `SIGURG`, and `SIGWINCH`: the signals that never end a process.
const HARMLESS: u64 = 0x7f << 16 | 1 << 27;

pub struct Process {
    pub id: u64,
    pub(super) pid: Cell<Pid>,
    pub(super) parent: Weak<Process>,
    pub(super) tasks: RefCell<BTreeSet<u64>>,
    /// Those that it has not waited for.
    pub(super) children: RefCell<BTreeSet<Pid>>,
    program: RefCell<Rc<Program>>,
    /// The status that it has asked to exit with.
    pub exit: Cell<Option<u8>>,
    /// A member has sent it a signal that ends it.
    pub(super) is_doomed: Cell<bool>,
    /// Linux may have let a child of it go with no `wait`.
    pub may_lose_children: Cell<bool>,
    handled: Cell<u64>,
    ignored: Cell<u64>,
}

fn bit(signal: u32) -> u64 {
    1u64.checked_shl(signal.wrapping_sub(1)).unwrap_or(0)
}

impl Process {
    pub fn first(program: Rc<Program>) -> Rc<Self> {
        Rc::new(Self::new(program))
    }

    fn new(program: Rc<Program>) -> Self {
        Self {
            id: instance().ids.next(),
            pid: Cell::new(0),
            parent: Weak::new(),
            tasks: RefCell::default(),
            children: RefCell::default(),
            program: RefCell::new(program),
            exit: Cell::new(None),
            is_doomed: Cell::new(false),
            may_lose_children: Cell::new(false),
            handled: Cell::new(0),
            ignored: Cell::new(0),
        }
    }

    /// A copy of it, which is its child or else its sibling.
    pub fn fork(self: &Rc<Self>, is_sibling: bool) -> Rc<Self> {
        Rc::new(Self {
            parent: if is_sibling { self.parent.clone() } else { Rc::downgrade(self) },
            may_lose_children: Cell::new(self.ignores(SIGCHLD)),
            handled: self.handled.clone(),
            ignored: self.ignored.clone(),
            ..Self::new(self.program())
        })
    }

    pub fn pid(&self) -> Pid {
        self.pid.get()
    }

    /// The member that can wait for it.
    pub fn parent(&self) -> Option<Rc<Self>> {
        self.parent.upgrade().filter(|parent| !parent.has_ended())
    }

    /// Whether it has such a child, or with no id, any.
    pub fn has_child(&self, pid: Option<Pid>) -> bool {
        let children = self.children.borrow();
        pid.map_or(!children.is_empty(), |pid| children.contains(&pid))
    }

    pub fn has_ended(&self) -> bool {
        self.tasks.borrow().is_empty()
    }

    pub fn has_one_task(&self) -> bool {
        self.tasks.borrow().len() == 1
    }

    pub fn any_task(&self) -> Option<Rc<Task>> {
        instance().tasks.get(*self.tasks.borrow().first()?)
    }

    pub fn program(&self) -> Rc<Program> {
        self.program.borrow().clone()
    }

    /// Comes with an exec.
    pub fn run(&self, program: Rc<Program>) {
        self.program.replace(program);
        self.handled.set(0);
    }

    pub(super) fn ignores(&self, signal: u32) -> bool {
        self.ignored.get() & bit(signal) != 0
    }

    pub fn note_action(&self, signal: u32, action: SignalAction) {
        const SIG_IGN: u64 = 1;
        const SA_NOCLDWAIT: u64 = 2;
        let with =
            |mask: u64, is_set| if is_set { mask | bit(signal) } else { mask & !bit(signal) };
        self.handled.update(|mask| with(mask, action.handler > SIG_IGN));
        self.ignored.update(|mask| with(mask, action.handler == SIG_IGN));
        if signal == SIGCHLD && (action.handler == SIG_IGN || action.flags & SA_NOCLDWAIT != 0) {
            self.may_lose_children.set(true);
        }
    }

    /// A member has caused it a signal.
    pub fn note_signal(&self, signal: u32) {
        if bit(signal) & !(HARMLESS | self.handled.get() | self.ignored.get()) != 0 {
            self.is_doomed.set(true);
        }
    }
}
