// SPDX-License-Identifier: BSD-3-Clause
//! The oracle's records. They follow what the programs did and which threads have died, and never
//! look into the runtime.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::rc::{Rc, Weak};

use blindfold_abi::call::Handle;

use super::{current, world};

#[derive(Default)]
pub struct Truth {
    /// The threads that are alive.
    pub members: BTreeMap<Handle, Member>,
    pub processes: Vec<Rc<Process>>,
    pub files: BTreeMap<Vec<u8>, Rc<File>>,
    pub listeners: BTreeMap<u8, Weak<Open>>,
}

pub fn truth<T>(act: impl FnOnce(&mut Truth) -> T) -> T {
    act(&mut world().truth.borrow_mut())
}

#[derive(Clone)]
pub struct Member {
    pub process: Rc<Process>,
    pub table: Rc<Table>,
    /// The runtime's name for it, once it has run.
    pub task: Option<u64>,
}

#[derive(Default)]
pub struct Process {
    pub pid: u64,
    pub parent: Weak<Process>,
    pub is_reaped: Cell<bool>,
    /// The status that it has asked to exit with.
    pub exit: Cell<Option<u8>>,
    /// A member has killed it.
    pub is_doomed: Cell<bool>,
    /// How many of its threads are in an exec.
    pub execs: Cell<u32>,
    /// The argument that each task has last given to an exec.
    pub arguments: RefCell<BTreeMap<u64, Vec<u8>>>,
}

impl Process {
    pub fn threads(self: &Rc<Self>) -> Vec<Member> {
        let is_own = |member: &&Member| Rc::ptr_eq(&member.process, self);
        truth(|truth| truth.members.values().filter(is_own).cloned().collect())
    }

    pub fn is_alive(self: &Rc<Self>) -> bool {
        !self.threads().is_empty()
    }
}

#[derive(Default)]
pub struct Table {
    /// Each open file, and whether an exec closes it.
    pub entries: RefCell<BTreeMap<u64, (Rc<Open>, bool)>>,
    pub is_shared: Cell<bool>,
}

pub fn process() -> Rc<Process> {
    truth(|truth| truth.members[&current()].process.clone())
}

pub fn table() -> Rc<Table> {
    truth(|truth| truth.members[&current()].table.clone())
}

/// A file of the image, or a scratch file.
#[derive(Default)]
pub struct File {
    pub bytes: RefCell<Vec<u8>>,
    pub locker: RefCell<Weak<Open>>,
}

/// All that has been written to one way of a channel, with what a writer is now offering.
#[derive(Default)]
pub struct Stream {
    pub bytes: RefCell<Vec<u8>>,
    /// Where the offer starts.
    pub offer: Cell<Option<usize>>,
    /// How many bytes have been read, and how many have been read or peeked at.
    pub read: Cell<usize>,
    pub seen: Cell<usize>,
    /// If it has datagrams, where each ends.
    pub ends: Option<RefCell<Vec<usize>>>,
    /// The files on their way, with where each was sent.
    pub files: RefCell<VecDeque<(usize, Rc<Open>)>>,
    pub has_no_reader: Cell<bool>,
    pub has_no_writer: Cell<bool>,
    /// The kernel has killed a process that could write to it.
    pub is_cut: Cell<bool>,
}

/// What a descriptor leads to. With none of these, it is public or an unused socket.
#[derive(Default)]
pub struct Open {
    /// With whether it can be written.
    pub file: Option<(Rc<File>, bool)>,
    pub from: RefCell<Option<Rc<Stream>>>,
    pub to: RefCell<Option<Rc<Stream>>>,
    pub is_socket: bool,
    /// The connections that wait for it, by their clients' names.
    pub waiting: RefCell<BTreeMap<Vec<u8>, Rc<Open>>>,
    /// How many calls are using it. No program closes it meanwhile.
    pub users: Cell<u32>,
    pub is_cut: Cell<bool>,
}

impl Open {
    pub fn new(file: Option<(Rc<File>, bool)>, is_socket: bool) -> Rc<Self> {
        let mut open = Self::default();
        (open.file, open.is_socket) = (file, is_socket);
        Rc::new(open)
    }

    pub fn cut(&self) {
        self.is_cut.set(true);
        if let Some(stream) = self.to.borrow().as_ref().filter(|it| !it.has_no_writer.get()) {
            stream.is_cut.set(true);
        }
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        let mut lost: Vec<Rc<Self>> = self.waiting.take().into_values().collect();
        if let Some(stream) = self.to.take() {
            stream.has_no_writer.set(true);
        }
        if let Some(stream) = self.from.take() {
            stream.has_no_reader.set(true);
            lost.extend(stream.files.take().into_iter().map(|(_, file)| file));
        }
        lost.iter().filter(|_| self.is_cut.get()).for_each(|file| file.cut());
    }
}

/// Comes when a thread can no longer run.
pub fn bury(thread: Handle) {
    let Some(Member { process, table, .. }) = truth(|truth| truth.members.remove(&thread)) else {
        return;
    };
    if process.exit.get().is_none() && !process.is_doomed.get() && process.execs.get() == 0 {
        table.entries.borrow().values().for_each(|(open, _)| open.cut());
    }
}

/// The ids of the processes that are not about to start a program. The kernel can make one that is
/// never start it, so calling that dead is no lie.
pub fn settled_pids() -> Vec<u64> {
    let processes = truth(|truth| truth.processes.clone());
    let is_starting = |it: &&Rc<Process>| it.threads().iter().any(|thread| thread.task.is_none());
    let starting: Vec<u64> = processes.iter().filter(is_starting).map(|it| it.pid).collect();
    processes.iter().map(|it| it.pid).filter(|pid| !starting.contains(pid)).collect()
}
