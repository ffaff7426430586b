// SPDX-License-Identifier: BSD-3-Clause
//! Calls that send on a socket.

use alloc::rc::Rc;
use alloc::vec::Vec;

use zerocopy::{FromBytes, IntoBytes};

use super::addresses::{Destination, Name};
use super::messages::{batch, buffers_of, control_of, header_for};
use super::sockets::private_socket;
use super::{PASS, Reply, control, deaths};
use crate::channels::{Envelope, Socket, Style};
use crate::files::OpenFile;
use crate::kernel::Argument;
use crate::linux::{
    Arguments, EINVAL, EISCONN, EOPNOTSUPP, EPERM, EPROTOTYPE, Fd, MSG_DONTWAIT, MSG_NOSIGNAL,
    MSG_OOB, MessageHeader, Open, Peer, Result, SCM_CREDENTIALS, SCM_RIGHTS, Span, require,
};
use crate::machine::blank;
use crate::memory::{self, Buffers};
use crate::tasks::Task;

/// A message for a private socket to send.
#[derive(Default)]
struct Outgoing {
    to: Option<Rc<Socket>>,
    /// The real descriptors go with the zeros, and their files with the bytes.
    descriptors: Vec<Fd>,
    sender: Option<Peer>,
    flags: u32,
}

impl Outgoing {
    fn send(
        self,
        task: &Task,
        file: &OpenFile,
        socket: &Socket,
        real: Fd,
        from: &mut Buffers,
    ) -> Result<u64> {
        let Self { to, descriptors, sender, flags } = self;
        require(flags & MSG_OOB == 0, EOPNOTSUPP)?;
        require(to.as_ref().is_none_or(|to| to.style == socket.style), EPROTOTYPE)?;
        let files =
            descriptors.iter().map(|&number| task.file(number as u64)).collect::<Result<_>>()?;
        let envelope =
            Envelope { files, name: None, sender: sender.unwrap_or_else(|| task.as_sender()) };
        let address = to.as_ref().map(|to| to.real_address()).transpose()?;
        let name = address.as_ref().map_or(&[][..], |address| address.as_bytes());
        let name_start = if name.is_empty() { 0 } else { name.word() };

        let mut rights =
            (!descriptors.is_empty()).then(|| control::message(SCM_RIGHTS, descriptors.as_bytes()));
        let announce = |length: usize| {
            let Some(rights) = rights.take() else {
                return wait!(sendto, real, blank(), length, flags, name_start, name.len());
            };
            let zeros = Span { start: blank(), length: length as u64 };
            let header = MessageHeader {
                name: name_start,
                name_length: name.len() as u32,
                ..header_for(&zeros, &rights)
            };
            wait!(sendmsg, real, &header, flags)
        };
        let blocks = flags & MSG_DONTWAIT == 0 && !file.has(Open::NONBLOCK);
        let sent = socket.send(to, from, envelope, blocks, announce);
        if flags & MSG_NOSIGNAL == 0 && socket.style == Style::Stream {
            deaths::note_broken_pipe(task, sent, from, || socket.is_unheard());
        }
        sent
    }

    /// Takes what some control messages ask for.
    fn with_control(mut self, task: &Task, bytes: &[u8]) -> Result<Self> {
        self.descriptors = control::descriptors(bytes)?;
        require(self.descriptors.len() <= control::MAX_DESCRIPTORS, EINVAL)?;
        for (kind, contents) in
            control::parse(bytes)?.into_iter().filter(|&(kind, _)| kind != SCM_RIGHTS)
        {
            let claim = Peer::read_from_bytes(contents)
                .ok()
                .filter(|_| kind == SCM_CREDENTIALS)
                .ok_or(EINVAL)?;
            let is_true = claim == task.as_peer() || claim == task.as_sender();
            require(is_true || task.credentials().is_root(), EPERM)?;
            self.sender = Some(claim);
        }
        Ok(self)
    }
}

/// Where a message with an address goes. With none, or one of another family, the socket decides.
fn destination(
    task: &Task,
    file: &OpenFile,
    address: u64,
    length: u64,
) -> Result<Option<Destination>> {
    let socket = private_socket(file)?;
    match socket.map(|socket| socket.style) {
        _ if address == 0 || length as u32 == 0 || file.is_network() => Ok(None),
        Some(Style::Packets) => Ok(None),
        Some(Style::Stream) => Err(EISCONN),
        _ => match Name::read(address, length)? {
            Some(name) => name.destination(task, file).map(Some),
            None => require(socket.is_none(), EINVAL).and(Ok(None)),
        },
    }
}

/// `write`, on a private socket
pub(super) fn write(
    task: &Task,
    file: &OpenFile,
    socket: &Socket,
    real: Fd,
    from: &mut Buffers,
) -> Result<u64> {
    Outgoing::default().send(task, file, socket, real, from)
}

pub fn sendto(
    task: &Task,
    [number, start, length, flags, address, size]: Arguments,
) -> Result<Reply> {
    let file = task.file(number)?;
    let to = match destination(task, &file, address, size)? {
        Some(Destination::Public(address)) => {
            return wait!(sendto, number, start, length, flags, &address[..], address.len())
                .map(Reply::Value);
        }
        Some(Destination::Member(socket)) => Some(socket),
        None => None,
    };
    let Some(socket) = private_socket(&file)? else { return PASS };
    let outgoing = Outgoing { to, flags: flags as u32, ..Outgoing::default() };
    outgoing
        .send(task, &file, socket, number as Fd, &mut Buffers::one(start, length)?)
        .map(Reply::Value)
}

fn send_message(task: &Task, number: u64, address: u64, flags: u32) -> Result<u64> {
    let (file, header) = (task.file(number)?, memory::get::<MessageHeader>(address)?);
    let to = match destination(task, &file, header.name, header.name_length.into())? {
        Some(Destination::Public(name)) => {
            let header =
                MessageHeader { name: name[..].word(), name_length: name.len() as u32, ..header };
            return send_public(task, number, &header, flags);
        }
        Some(Destination::Member(socket)) => Some(socket),
        None => None,
    };
    let Some(socket) = private_socket(&file)? else {
        return send_public(task, number, &header, flags);
    };
    let outgoing =
        Outgoing { to, flags, ..Outgoing::default() }.with_control(task, &control_of(&header)?)?;
    outgoing.send(task, &file, socket, number as Fd, &mut buffers_of(&header)?)
}

/// A private file cannot leave the instance.
fn send_public(task: &Task, number: u64, header: &MessageHeader, flags: u32) -> Result<u64> {
    for passed in control::descriptors(&control_of(header)?)? {
        require(task.file(passed as u64)?.private().is_none(), EPERM)?;
    }
    wait!(sendmsg, number, header, flags)
}

pub fn sendmsg(task: &Task, [number, header, flags, ..]: Arguments) -> Result<Reply> {
    if task.file(number)?.is_network() {
        return PASS;
    }
    send_message(task, number, header, flags as u32).map(Reply::Value)
}

pub fn sendmmsg(task: &Task, given @ [number, _, _, flags, ..]: Arguments) -> Result<Reply> {
    batch(task, given, |header, _| send_message(task, number, header, flags as u32))
}
