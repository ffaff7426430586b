// SPDX-License-Identifier: BSD-3-Clause
//! The kernel's open files, and its tables of them.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use super::channels::{Reader, Writer};
use super::linux;
use crate::world::numbers::*;
use crate::world::{current, memory};

/// With none of these, it takes any bytes and gives none.
#[derive(Default)]
pub struct File {
    pub reader: RefCell<Option<Reader>>,
    pub writer: RefCell<Option<Writer>>,
    pub name: RefCell<Vec<u8>>,
    /// If it listens: the connections that wait, each named as its client is.
    pub backlog: RefCell<Option<VecDeque<Rc<File>>>>,
    pub blocks: bool,
}

impl File {
    pub fn new(flags: u64) -> Rc<Self> {
        Rc::new(Self { blocks: flags & O_NONBLOCK == 0, ..Self::default() })
    }
}

/// Each file, and whether an exec closes it.
pub type Table = RefCell<BTreeMap<u64, (Rc<File>, bool)>>;

pub fn table() -> Rc<Table> {
    linux(|linux| linux.threads[&current()].table.clone())
}

pub fn file(number: u64) -> Result<Rc<File>> {
    table().borrow().get(&number).map(|(file, _)| file.clone()).ok_or(EBADF)
}

pub fn install(file: Rc<File>, least: u64, flags: u64) -> u64 {
    let table = table();
    let number = (least..).find(|number| !table.borrow().contains_key(number)).unwrap();
    table.borrow_mut().insert(number, (file, flags & O_CLOEXEC != 0));
    number
}

pub fn open_plain(flags: u64) -> Result {
    Ok(install(File::new(flags), 0, flags))
}

pub fn close(number: u64) -> Result {
    table().borrow_mut().remove(&number).map(|_| 0).ok_or(EBADF)
}

pub fn duplicate([number, command, least, ..]: Arguments) -> Result {
    let flags = if command == F_DUPFD_CLOEXEC { O_CLOEXEC } else { 0 };
    if least < 1024 { Ok(install(file(number)?, least, flags)) } else { Err(EINVAL) }
}

pub fn dup3([old, new, flags, ..]: Arguments) -> Result {
    let file = file(old).ok().filter(|_| new < 1024).ok_or(EBADF)?;
    table().borrow_mut().insert(new, (file, flags & O_CLOEXEC != 0));
    Ok(new)
}

/// It says only which descriptors are not open.
pub fn poll([array, count, ..]: Arguments) -> Result {
    const POLLNVAL: u16 = 0x20;
    for entry in (0..count).map(|index| array + 8 * index) {
        if file(memory::get::<u32>(entry)?.into()).is_err() {
            memory::put(entry + 6, &POLLNVAL)?;
        }
    }
    Ok(0)
}

/// Every folder has one entry.
pub fn list([_, buffer, size, ..]: Arguments, name: &[u8]) -> Result {
    let mut entry = [0u8; 32];
    entry[16] = entry.len() as u8;
    entry[19..][..name.len()].copy_from_slice(name);
    if size < 32 { Err(EINVAL) } else { memory::put(buffer, &entry).and(Ok(32)) }
}
