// SPDX-License-Identifier: BSD-3-Clause
//! Calls that send and receive on a socket.

use alloc::rc::Rc;
use alloc::vec::Vec;

use zerocopy::{FromBytes, IntoBytes};

use super::addresses::{Destination, Name};
use super::sockets::private_socket;
use super::{PASS, Reply, control, deaths};
use crate::channels::{Envelope, Received, Socket, Style};
use crate::files::OpenFile;
use crate::guards::Guard;
use crate::kernel::Argument;
use crate::linux::*;
use crate::machine::blank;
use crate::memory::{self, Buffers};
use crate::tasks::Task;

/// `sizeof(struct mmsghdr)`, whose `msg_len` follows its header, and the most in one call.
const BATCH_ENTRY: u64 = 64;
const MAX_BATCH: u32 = 1024;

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
        let envelope = Envelope {
            files,
            name: Vec::new(),
            sender: sender.unwrap_or_else(|| task.as_sender()),
        };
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

fn header_for(span: &Span, control: &[u8]) -> MessageHeader {
    let control_length = control.len() as u64;
    MessageHeader {
        spans: span.word(),
        span_count: 1,
        control: control.word(),
        control_length,
        ..MessageHeader::default()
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

fn control_of(header: &MessageHeader) -> Result<Vec<u8>> {
    require(header.control_length <= control::MAX_LENGTH, EINVAL)?;
    memory::get_many(header.control, header.control_length as usize)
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

fn buffers_of(header: &MessageHeader) -> Result<Buffers> {
    require(header.span_count <= MAX_BATCH.into(), EMSGSIZE)?;
    Buffers::listed(header.spans, header.span_count)
}

pub fn sendmsg(task: &Task, [number, header, flags, ..]: Arguments) -> Result<Reply> {
    if task.file(number)?.is_network() {
        return PASS;
    }
    send_message(task, number, header, flags as u32).map(Reply::Value)
}

/// Receives on a private socket. `hear` gets the zeros, with the flags that the kernel needs.
fn receive(
    socket: &Socket,
    into: &mut Buffers,
    flags: u32,
    mut hear: impl FnMut(usize, u32) -> Result<u64>,
) -> Result<Received> {
    require(flags & MSG_OOB == 0, EOPNOTSUPP)?;
    let peeks = flags & MSG_PEEK != 0;
    let mut once =
        |into: &mut Buffers| socket.receive(into, peeks, |most| hear(most, flags & !MSG_TRUNC));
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

fn receive_bytes(socket: &Socket, real: Fd, into: &mut Buffers, flags: u32) -> Result<Received> {
    receive(socket, into, flags, |most, flags| wait!(recvfrom, real, blank(), most, flags))
}

/// With `MSG_TRUNC`, a datagram's whole length is told.
fn count(received: &Received, into: &Buffers, flags: u32) -> u64 {
    if flags & MSG_TRUNC != 0 { received.length as u64 } else { into.used() }
}

/// The length of the sender's name, which is written if it has one.
fn write_sender(socket: &Socket, envelope: &mut Envelope, buffer: u64, room: u32) -> Result<u32> {
    let name = match socket.style {
        Style::Stream => socket.peer_name().unwrap_or_default(),
        _ => core::mem::take(&mut envelope.name),
    };
    if name.is_empty() { Ok(0) } else { Name(name).write(buffer, room) }
}

/// `read`, on a private socket
pub(super) fn read(socket: &Socket, real: Fd, into: &mut Buffers) -> Result<u64> {
    receive_bytes(socket, real, into, 0).map(|_| into.used())
}

pub fn recvfrom(
    task: &Task,
    [number, start, length, flags, address, size]: Arguments,
) -> Result<Reply> {
    let (file, flags) = (task.file(number)?, flags as u32);
    let Some(socket) = private_socket(&file)? else { return PASS };
    let into = &mut Buffers::one(start, length)?;
    let mut received = receive_bytes(socket, number as Fd, into, flags)?;
    if address != 0 {
        memory::put(
            size,
            &write_sender(socket, &mut received.envelope, address, memory::get(size)?)?,
        )?;
    }
    Ok(Reply::Value(count(&received, into, flags)))
}

fn receive_message(task: &Task, number: u64, address: u64, flags: u32) -> Result<u64> {
    let (file, closes_on_exec) = (task.file(number)?, flags & MSG_CMSG_CLOEXEC != 0);
    let Some(socket) = private_socket(&file)? else {
        let length = wait!(recvmsg, number, address, flags)?;
        for passed in control::descriptors(&control_of(&memory::get(address)?)?)? {
            task.table().add(passed as u64, OpenFile::public(), closes_on_exec);
        }
        return Ok(length);
    };
    let mut header: MessageHeader = memory::get(address)?;
    let (into, room) =
        (&mut buffers_of(&header)?, header.control_length.min(control::MAX_LENGTH) as usize);
    let credentials = socket
        .passes_credentials
        .get()
        .then(|| control::message(SCM_CREDENTIALS, &[0; size_of::<Peer>()]));
    let room_for_rights = room.saturating_sub(credentials.as_ref().map_or(0, Vec::len));

    let mut numbers = Vec::new();
    let received = receive(socket, into, flags, |most, flags| {
        let (zeros, mut rights) =
            (Span { start: blank(), length: most as u64 }, alloc::vec![0; room_for_rights]);
        let mut real =
            MessageHeader { control: rights.as_mut_slice().word(), ..header_for(&zeros, &rights) };
        let heard = wait!(recvmsg, number, &mut real, flags)?;
        rights.truncate(real.control_length as usize);
        numbers.extend(control::descriptors(&rights)?);
        Ok(heard)
    });
    let sent = received.as_ref().map_or(0, |received| received.envelope.files.len());
    numbers.drain(sent.min(numbers.len())..).for_each(|surplus| _ = call!(close, surplus));
    let mut received = received?;
    // The kernel has kept back the descriptors of these, which there was room for.
    let fitting = room_for_rights.saturating_sub(control::HEADER) / size_of::<Fd>();
    if Guard::CutInFlight.is_on() {
        let lost = received.envelope.files.iter().take(fitting).skip(numbers.len());
        lost.for_each(|file| file.cut());
    }
    for (&number, file) in numbers.iter().zip(received.envelope.files.drain(..)) {
        task.table().add(number as u64, file, closes_on_exec);
    }

    let mut control = credentials.map_or_else(Vec::new, |_| {
        control::message(SCM_CREDENTIALS, received.envelope.sender.as_bytes())
    });
    let is_cut = numbers.len() < sent || control.len() > room;
    if control.len() > room {
        control.clear();
    } else if !numbers.is_empty() {
        control.extend(control::message(SCM_RIGHTS, numbers.as_bytes()));
        control.truncate(room);
    }
    memory::write(header.control, &control)?;
    header.control_length = control.len() as u64;
    if header.name != 0 {
        header.name_length =
            write_sender(socket, &mut received.envelope, header.name, header.name_length)?;
    }
    let flag = |flag, is_set| if is_set { flag } else { 0 };
    header.flags = flags & MSG_CMSG_CLOEXEC
        | flag(MSG_CTRUNC, is_cut)
        | flag(MSG_TRUNC, received.length as u64 > into.used());
    memory::put(address, &header).and(Ok(count(&received, into, flags)))
}

pub fn recvmsg(task: &Task, [number, header, flags, ..]: Arguments) -> Result<Reply> {
    if task.file(number)?.is_network() {
        return PASS;
    }
    receive_message(task, number, header, flags as u32).map(Reply::Value)
}

/// Acts on each message of an array until one fails, which is an error only if it is the first.
fn batch(
    task: &Task,
    [number, array, count, ..]: Arguments,
    act: impl Fn(u64, bool) -> Result<u64>,
) -> Result<Reply> {
    if task.file(number)?.is_network() {
        return PASS;
    }
    let count = MAX_BATCH.min(count as u32).into();
    for done in 0..count {
        let header = array.wrapping_add(done * BATCH_ENTRY);
        let length = header.wrapping_add(size_of::<MessageHeader>() as u64);
        if let Err(error) =
            act(header, done == 0).and_then(|moved| memory::put(length, &(moved as u32)))
        {
            return require(done != 0, error).and(Ok(Reply::Value(done)));
        }
    }
    Ok(Reply::Value(count))
}

pub fn sendmmsg(task: &Task, given @ [number, _, _, flags, ..]: Arguments) -> Result<Reply> {
    batch(task, given, |header, _| send_message(task, number, header, flags as u32))
}

pub fn recvmmsg(
    task: &Task,
    given @ [number, _, _, flags, timeout, _]: Arguments,
) -> Result<Reply> {
    let limit = memory::get_optional::<Time>(timeout)?;
    require(limit.is_none_or(|limit| limit.is_valid() && limit.seconds >= 0), EINVAL)?;
    let deadline =
        limit.map(|limit| crate::kernel::elapsed().saturating_add(limit.in_nanoseconds()));
    batch(task, given, |header, is_first| {
        require(
            is_first || deadline.is_none_or(|deadline| crate::kernel::elapsed() < deadline),
            EAGAIN,
        )?;
        let hurry = if flags as u32 & MSG_WAITFORONE != 0 && !is_first { MSG_DONTWAIT } else { 0 };
        receive_message(task, number, header, flags as u32 & !MSG_WAITFORONE | hurry)
    })
}
