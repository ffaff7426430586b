// SPDX-License-Identifier: BSD-3-Clause
//! The kernel's pipes and sockets. They carry only zeros, so it only counts them.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use super::descriptors::{File, file, install};
use super::{BLOCKED, linux};
use crate::world::memory;
use crate::world::numbers::*;

/// A wire that holds this much takes no more, and this much always stays together.
const CAPACITY: u64 = 5000;
const PIPE_BUF: u64 = 4096;

struct Packet {
    length: u64,
    files: Vec<Rc<File>>,
}

/// One way of a channel.
#[derive(Default)]
struct Wire {
    packets: RefCell<VecDeque<Packet>>,
    is_framed: bool,
    /// Either of its ends has gone.
    is_shut: Cell<bool>,
}

impl Wire {
    fn unread(&self) -> u64 {
        self.packets.borrow().iter().map(|packet| packet.length).sum()
    }
}

pub struct Reader(Rc<Wire>);
pub struct Writer(Rc<Wire>);

impl Drop for Reader {
    fn drop(&mut self) {
        self.0.is_shut.set(true);
        self.0.packets.take();
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.0.is_shut.set(true);
    }
}

fn lead(from: &File, to: &File, is_framed: bool) {
    let wire = Rc::new(Wire { is_framed, ..Wire::default() });
    from.writer.replace(Some(Writer(wire.clone())));
    to.reader.replace(Some(Reader(wire)));
}

fn not_yet(file: &File) -> Errno {
    if file.blocks { BLOCKED } else { EAGAIN }
}

fn install_pair(files: [Rc<File>; 2], result: u64, flags: u64) -> Result {
    memory::put(result, &files.map(|file| install(file, 0, flags) as u32)).and(Ok(0))
}

pub fn pipe([result, flags, ..]: Arguments) -> Result {
    let files = [File::new(flags), File::new(flags)];
    lead(&files[1], &files[0], false);
    install_pair(files, result, flags)
}

pub fn pair([_, kind, _, result, ..]: Arguments) -> Result {
    let files = [File::new(kind), File::new(kind)];
    lead(&files[0], &files[1], kind & 0xf != SOCK_STREAM);
    lead(&files[1], &files[0], kind & 0xf != SOCK_STREAM);
    install_pair(files, result, kind)
}

pub fn bind([number, address, length, ..]: Arguments) -> Result {
    let (socket, name) = (file(number)?, memory::read(address, length)?);
    linux(|linux| linux.names.insert(name.clone(), Rc::downgrade(&socket)));
    socket.name.replace(name);
    Ok(0)
}

pub fn listen(number: u64) -> Result {
    file(number)?.backlog.borrow_mut().get_or_insert_default();
    Ok(0)
}

pub fn connect([number, address, length, ..]: Arguments) -> Result {
    let (client, server, name) = (file(number)?, File::new(0), memory::read(address, length)?);
    let listener = linux(|linux| linux.names.get(&name)?.upgrade()).ok_or(ECONNREFUSED)?;
    listener.backlog.borrow_mut().as_mut().ok_or(ECONNREFUSED)?.push_back(server.clone());
    server.name.replace(client.name.borrow().clone());
    lead(&client, &server, false);
    lead(&server, &client, false);
    Ok(0)
}

pub fn accept([number, address, _, flags, ..]: Arguments) -> Result {
    let listener = file(number)?;
    let next = listener.backlog.borrow_mut().as_mut().ok_or(EINVAL)?.pop_front();
    let server = next.ok_or(not_yet(&listener))?;
    memory::put(address, &server.name.take()[..])?;
    Ok(install(server, 0, flags))
}

pub fn shut_down(number: u64) -> Result {
    file(number)?.writer.borrow().iter().for_each(|Writer(wire)| wire.is_shut.set(true));
    Ok(0)
}

pub fn send(number: u64, length: u64, files: Vec<Rc<File>>) -> Result {
    let file = file(number)?;
    let Some(Writer(wire)) = &*file.writer.borrow() else { return Ok(length) };
    let room = CAPACITY.saturating_sub(wire.unread());
    let length = match length {
        _ if wire.is_shut.get() => return Err(EPIPE),
        _ if room == 0 => return Err(not_yet(&file)),
        ..=PIPE_BUF => length,
        _ if wire.is_framed => length,
        _ => length.min(room),
    };
    wire.packets.borrow_mut().push_back(Packet { length, files });
    Ok(length)
}

/// It stops after a datagram, or after any files.
pub fn receive(number: u64, most: u64, flags: u64) -> Result<(u64, Vec<Rc<File>>)> {
    let file = file(number)?;
    let Some(Reader(wire)) = &*file.reader.borrow() else { return Ok((0, Vec::new())) };
    let (mut packets, mut count, mut files) = (wire.packets.borrow_mut(), 0, Vec::new());
    match packets.front() {
        None if !wire.is_shut.get() => return Err(not_yet(&file)),
        Some(first) if flags & MSG_PEEK != 0 => return Ok((first.length.min(most), files)),
        _ => {}
    }
    while let Some(first) = packets.front_mut() {
        let part = first.length.min(most - count);
        (count, first.length) = (count + part, first.length - part);
        files.append(&mut first.files);
        packets.pop_front_if(|first| first.length == 0 || wire.is_framed);
        if count == most || wire.is_framed || !files.is_empty() {
            break;
        }
    }
    Ok((count, files))
}

/// A message's one buffer, and its room for control messages: the address and length of each.
pub fn parts(header: u64) -> Result<[[u64; 2]; 2]> {
    let [_, _, spans, _, control, room]: [u64; 6] = memory::get(header)?;
    Ok([memory::get(spans)?, [control, room]])
}

pub fn send_message([number, header, ..]: Arguments) -> Result {
    let [[_, length], [control, _]] = parts(header)?;
    let numbers = (control + 16..control.saturating_add(memory::get(control)?)).step_by(4);
    let files = numbers.map(|at| file(memory::get::<u32>(at)?.into()));
    send(number, length, files.collect::<Result<_>>()?)
}

pub fn receive_message([number, header, flags, ..]: Arguments) -> Result {
    let [[_, most], [_, room]] = parts(header)?;
    let (count, files) = receive(number, most, flags)?;
    let fitting = files.into_iter().take(room.saturating_sub(16) as usize / 4);
    let numbers: Vec<u32> = fitting.map(|file| install(file, 0, 0) as u32).collect();
    put_rights(header, &numbers).and(Ok(count))
}

pub fn put_rights(header: u64, numbers: &[u32]) -> Result<()> {
    let [_, [control, _]] = parts(header)?;
    let length = if numbers.is_empty() { 0 } else { 16 + 4 * numbers.len() as u64 };
    if length != 0 {
        memory::put(control, &[length, RIGHTS])?;
        memory::put(control + 16, numbers)?;
    }
    memory::put(header + 40, &length)
}

/// `FIONREAD`
pub fn count([number, _, result, ..]: Arguments) -> Result {
    let unread = file(number)?.reader.borrow().as_ref().map_or(0, |Reader(wire)| wire.unread());
    memory::put(result, &(unread as u32)).and(Ok(0))
}
