// SPDX-License-Identifier: BSD-3-Clause
//! Calls that receive on a socket.

use alloc::rc::Rc;
use alloc::vec::Vec;

use zerocopy::IntoBytes;

use super::addresses::Name;
use super::messages::{batch, buffers_of, control_of, header_for};
use super::sockets::private_socket;
use super::{PASS, Reply, control};
use crate::channels::{Received, Socket, Style};
use crate::files::OpenFile;
use crate::guards::Guard;
use crate::kernel::{Argument, elapsed};
use crate::linux::{
    Arguments, EAGAIN, EINVAL, EOPNOTSUPP, Fd, MSG_CMSG_CLOEXEC, MSG_CTRUNC, MSG_DONTWAIT, MSG_OOB,
    MSG_PEEK, MSG_TRUNC, MSG_WAITALL, MSG_WAITFORONE, MessageHeader, Open, Peer, Result,
    SCM_CREDENTIALS, SCM_RIGHTS, Span, Time, require,
};
use crate::machine::blank;
use crate::memory::{self, Buffers};
use crate::tasks::Task;

/// Receives on a private socket. `hear` gets the zeros, with the flags that the kernel needs.
fn receive(
    file: &OpenFile,
    socket: &Socket,
    into: &mut Buffers,
    flags: u32,
    mut hear: impl FnMut(usize, u32) -> Result<u64>,
) -> Result<Received> {
    require(flags & MSG_OOB == 0, EOPNOTSUPP)?;
    let peeks = flags & MSG_PEEK != 0;
    let blocks = flags & MSG_DONTWAIT == 0 && !file.has(Open::NONBLOCK);
    let mut once = |into: &mut Buffers| {
        socket.receive(into, peeks, blocks, |most| hear(most, flags & !MSG_TRUNC))
    };
    let mut all = once(into)?;
    let fills = flags & MSG_WAITALL != 0 && socket.style == Style::Stream && !peeks;
    while fills
        && all.length != 0
        && into.left() != 0
        && all.envelope.files.is_empty()
        && let Ok(Received { length: more @ 1.., envelope }) = once(into)
    {
        all = Received { length: all.length + more, envelope };
    }
    Ok(all)
}

fn receive_bytes(
    file: &OpenFile,
    socket: &Socket,
    real: Fd,
    into: &mut Buffers,
    flags: u32,
) -> Result<Received> {
    receive(file, socket, into, flags, |most, flags| wait!(recvfrom, real, blank(), most, flags))
}

/// With `MSG_TRUNC`, a datagram's whole length is told.
fn count(received: &Received, into: &Buffers, flags: u32) -> u64 {
    if flags & MSG_TRUNC != 0 { received.length as u64 } else { into.used() }
}

/// The length of the sender's name, which is written if it has one.
fn write_sender(received: &Received, buffer: u64, room: u32) -> Result<u32> {
    require(room.cast_signed() >= 0, EINVAL)?;
    let name = received.envelope.name.as_ref().map(|name| name.borrow().clone());
    name.filter(|name| !name.is_empty()).map_or(Ok(0), |name| Name(name).write(buffer, room))
}

/// `read`, on a private socket
pub(super) fn read(file: &OpenFile, socket: &Socket, real: Fd, into: &mut Buffers) -> Result<u64> {
    receive_bytes(file, socket, real, into, 0).map(|_| into.used())
}

pub fn recvfrom(
    task: &Task,
    [number, start, length, flags, address, size]: Arguments,
) -> Result<Reply> {
    let (file, flags) = (task.file(number)?, flags as u32);
    let Some(socket) = private_socket(&file)? else { return PASS };
    let into = &mut Buffers::one(start, length)?;
    let received = receive_bytes(&file, socket, number as Fd, into, flags)?;
    if address != 0 {
        memory::put(size, &write_sender(&received, address, memory::get(size)?)?)?;
    }
    Ok(Reply::Value(count(&received, into, flags)))
}

/// The room for descriptors in one `recvmsg`, and the real ones that have come.
struct Rights {
    room: usize,
    numbers: Vec<Fd>,
}

impl Rights {
    /// Receives zeros, with as many descriptors as there is room for.
    fn hear(&mut self, real: u64, most: usize, flags: u32) -> Result<u64> {
        let zeros = Span { start: blank(), length: most as u64 };
        let mut bytes = alloc::vec![0; self.room];
        let mut header = header_for(&zeros, &bytes);
        header.control = bytes.as_mut_slice().word();
        let heard = wait!(recvmsg, real, &mut header, flags)?;
        bytes.truncate(header.control_length as usize);
        self.numbers.extend(control::descriptors(&bytes)?);
        Ok(heard)
    }

    /// Gives each of the files that were sent a number, as far as those go. The rest are closed.
    fn install(&mut self, task: &Task, files: &[Rc<OpenFile>], closes_on_exec: bool) {
        for surplus in self.numbers.drain(files.len().min(self.numbers.len())..) {
            _ = call!(close, surplus);
        }
        if Guard::CutInFlight.is_on() {
            // The kernel has kept back the descriptors of these, which there was room for.
            let fitting = self.room.saturating_sub(control::HEADER) / size_of::<Fd>();
            files.iter().take(fitting).skip(self.numbers.len()).for_each(|file| file.cut());
        }
        for (&number, file) in self.numbers.iter().zip(files) {
            task.table().add(number as u64, file.clone(), closes_on_exec);
        }
    }
}

fn receive_message(task: &Task, number: u64, address: u64, flags: u32) -> Result<u64> {
    let file = task.file(number)?;
    let Some(socket) = private_socket(&file)? else {
        return receive_public(task, number, address, flags);
    };
    let mut header: MessageHeader = memory::get(address)?;
    let into = &mut buffers_of(&header)?;
    let room = header.control_length.min(control::MAX_LENGTH) as usize;
    let credentials = |sender: Peer| match socket.passes_credentials.get() {
        true => control::message(SCM_CREDENTIALS, sender.as_bytes()),
        false => Vec::new(),
    };

    let mut rights = Rights {
        room: room.saturating_sub(control::padded(credentials(Peer::default()).len())),
        numbers: Vec::new(),
    };
    let received =
        receive(&file, socket, into, flags, |most, flags| rights.hear(number, most, flags));
    let files = received.as_ref().map_or(&[][..], |received| &received.envelope.files);
    rights.install(task, files, flags & MSG_CMSG_CLOEXEC != 0);
    let received = received?;

    let mut control = credentials(received.envelope.sender);
    let is_cut = rights.numbers.len() < received.envelope.files.len() || control.len() > room;
    if control.len() > room {
        control.clear();
    } else if !rights.numbers.is_empty() {
        control::append(&mut control, SCM_RIGHTS, rights.numbers.as_bytes());
    }
    memory::write(header.control, &control)?;
    header.control_length = room.min(control::padded(control.len())) as u64;
    if header.name != 0 {
        header.name_length = write_sender(&received, header.name, header.name_length)?;
    }
    let flag = |flag, is_set| if is_set { flag } else { 0 };
    header.flags = flags & MSG_CMSG_CLOEXEC
        | flag(MSG_CTRUNC, is_cut)
        | flag(MSG_TRUNC, received.length as u64 > into.used());
    memory::put(address, &header).and(Ok(count(&received, into, flags)))
}

/// Whatever descriptors come on a public socket are public.
fn receive_public(task: &Task, number: u64, address: u64, flags: u32) -> Result<u64> {
    let length = wait!(recvmsg, number, address, flags)?;
    for passed in control::descriptors(&control_of(&memory::get(address)?)?)? {
        task.table().add(passed as u64, OpenFile::public(), flags & MSG_CMSG_CLOEXEC != 0);
    }
    Ok(length)
}

pub fn recvmsg(task: &Task, [number, header, flags, ..]: Arguments) -> Result<Reply> {
    if task.file(number)?.is_network() {
        return PASS;
    }
    receive_message(task, number, header, flags as u32).map(Reply::Value)
}

pub fn recvmmsg(
    task: &Task,
    given @ [number, _, _, flags, timeout, _]: Arguments,
) -> Result<Reply> {
    let limit = memory::get_optional::<Time>(timeout)?;
    require(limit.is_none_or(|limit| limit.is_valid() && limit.seconds >= 0), EINVAL)?;
    let deadline = limit.map(|limit| elapsed().saturating_add(limit.in_nanoseconds()));
    batch(task, given, |header, is_first| {
        require(is_first || deadline.is_none_or(|deadline| elapsed() < deadline), EAGAIN)?;
        let hurry = if flags as u32 & MSG_WAITFORONE != 0 && !is_first { MSG_DONTWAIT } else { 0 };
        receive_message(task, number, header, flags as u32 & !MSG_WAITFORONE | hurry)
    })
}
