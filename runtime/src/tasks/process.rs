// SPDX-License-Identifier: BSD-3-Clause
//! A process, and what is known of how it ends.

use alloc::collections::BTreeSet;
use alloc::rc::{Rc, Weak};
use core::cell::{Cell, RefCell};
use core::iter::successors;

use super::{Program, Task};
use crate::instance::instance;
use crate::linux::{Pid, SIGCHLD, SIGKILL, SignalAction};

/// `SIGCHLD` to `SIGURG`, and `SIGWINCH`: the signals that never end a process.
const HARMLESS: u64 = 0x7f << 16 | 1 << 27;

pub struct Process {
    pub id: u64,
    pub(super) pid: Cell<Pid>,
    pub group: Cell<Pid>,
    pub(super) parent: Weak<Process>,
    pub(super) tasks: RefCell<BTreeSet<u64>>,
    /// Those that it has not waited for.
    pub(super) children: RefCell<BTreeSet<Pid>>,
    program: RefCell<Rc<Program>>,
    /// The status that it has asked to exit with.
    pub exit: Cell<Option<u8>>,
    /// The usual `wait` may never see it, as it does not send `SIGCHLD` or its parent wants none.
    pub may_vanish: Cell<bool>,
    /// `SIGCHLD` is ignored, or has `SA_NOCLDWAIT`.
    discards_children: Cell<bool>,
    /// The signals that members have sent it, and that end it.
    fatal: Cell<u64>,
    /// Those that it takes with `sigtimedwait` or `signalfd`.
    awaited: Cell<u64>,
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
            group: Cell::new(0),
            parent: Weak::new(),
            tasks: RefCell::default(),
            children: RefCell::default(),
            program: RefCell::new(program),
            exit: Cell::new(None),
            may_vanish: Cell::new(false),
            discards_children: Cell::new(false),
            fatal: Cell::new(0),
            awaited: Cell::new(0),
            handled: Cell::new(0),
            ignored: Cell::new(0),
        }
    }

    /// A copy of it, which is its child or else its sibling.
    pub fn fork(self: &Rc<Self>, is_sibling: bool) -> Rc<Self> {
        let parent = if is_sibling { self.parent.clone() } else { Rc::downgrade(self) };
        let is_discarded = parent.upgrade().is_some_and(|parent| parent.discards_children.get());
        Rc::new(Self {
            parent,
            group: self.group.clone(),
            may_vanish: Cell::new(is_discarded || is_sibling && self.may_vanish.get()),
            discards_children: self.discards_children.clone(),
            awaited: self.awaited.clone(),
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

    pub(super) fn each_child(&self) -> impl Iterator<Item = Rc<Self>> {
        let after = |pid: Pid| self.children.borrow().range(pid.checked_add(1)?..).next().copied();
        successors(after(0), move |&pid| after(pid))
            .filter_map(|pid| instance().tasks.with_pid(pid))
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
        self.awaited.set(0);
        self.discards_children.set(self.ignores(SIGCHLD));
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
        if signal == SIGCHLD {
            let discards = action.handler == SIG_IGN || action.flags & SA_NOCLDWAIT != 0;
            self.discards_children.set(discards);
            if discards {
                self.each_child().for_each(|child| child.may_vanish.set(true));
            }
        }
    }

    /// It has blocked some signals, to take them in its own time.
    pub fn note_awaited(&self, set: u64) {
        self.awaited.update(|awaited| awaited | set & !bit(SIGKILL));
        self.fatal.update(|fatal| fatal & !self.awaited.get());
    }

    /// A member has caused it a signal.
    pub fn note_signal(&self, signal: u32) {
        let harmless = HARMLESS | self.handled.get() | self.ignored.get() | self.awaited.get();
        self.fatal.update(|fatal| fatal | bit(signal) & !harmless);
    }

    pub(super) fn is_doomed(&self) -> bool {
        self.fatal.get() != 0
    }
}
