// SPDX-License-Identifier: BSD-3-Clause
//! Calls that make, name and connect sockets.

use alloc::rc::Rc;

use super::addresses::{Destination, Name, public_address};
use super::names::create;
use super::open::{add, unnamed};
use super::{DONE, PASS, Reply};
use crate::channels::{Socket, Style};
use crate::files::{Body, Found, Kind, Last, Node, OpenFile};
use crate::instance::instance;
use crate::linux::{
    AF_UNIX, Arguments, EACCES, EADDRINUSE, EBADF, EINVAL, ENOPROTOOPT, ENOTCONN, ENOTSOCK,
    EOPNOTSUPP, Fd, Open, Result, S_IFSOCK, SOL_SOCKET, require,
};
use crate::memory;
use crate::tasks::Task;

const SO_PASSCRED: u32 = 16;
const SO_PEERCRED: u32 = 17;
const SO_PEERSEC: u32 = 31;
const SO_PEEK_OFF: u32 = 42;
const SO_PEERGROUPS: u32 = 59;

/// The private socket that a file is, or nothing if the file is public.
pub(super) fn private_socket(file: &OpenFile) -> Result<Option<&Rc<Socket>>> {
    match &file.kind {
        _ if file.private().is_none() => Ok(None),
        Kind::Socket(socket) => Ok(Some(socket)),
        Kind::Path => Err(EBADF),
        _ => Err(ENOTSOCK),
    }
}

/// Acts on a private socket. The kernel gets the call for a public one.
fn with_socket(
    task: &Task,
    number: u64,
    act: impl FnOnce(&Rc<Socket>) -> Result<Reply>,
) -> Result<Reply> {
    private_socket(&*task.file(number)?)?.map_or(PASS, act)
}

/// The kernel has said that the type is one that the family has.
fn style(kind: u64) -> Style {
    match kind & 0xf {
        1 => Style::Stream,
        5 => Style::Packets,
        _ => Style::Datagrams,
    }
}

fn open_flags(flags: u64) -> Open {
    Open::RDWR | Open::of(flags) & (Open::NONBLOCK | Open::CLOEXEC)
}

fn add_private(task: &Task, number: u64, socket: Rc<Socket>, flags: u64) -> u64 {
    let place = unnamed(task, S_IFSOCK | 0o777, Body::Socket(Rc::downgrade(&socket)), b"socket");
    add(task, number, Kind::Socket(socket), place, open_flags(flags))
}

fn add_public(task: &Task, number: u64, is_network: bool, flags: u64) -> u64 {
    let flags = open_flags(flags);
    task.add(
        number,
        0,
        OpenFile::new(Kind::Public { is_network }, None, flags),
        flags.contains(Open::CLOEXEC),
    )
}

pub fn socket(task: &Task, [family, kind, protocol, ..]: Arguments) -> Result<Reply> {
    let number = call!(socket, family, kind, protocol)?;
    Ok(Reply::Value(match family as u32 == AF_UNIX.into() {
        true => add_private(task, number, Socket::new(style(kind), task.as_peer()), kind),
        false => add_public(task, number, true, kind),
    }))
}

pub fn socketpair(task: &Task, [family, kind, protocol, result, ..]: Arguments) -> Result<Reply> {
    let mut numbers: [Fd; 2] = [0; 2];
    memory::probe::<[Fd; 2]>(result)?;
    call!(socketpair, family, kind, protocol, &mut numbers)?;
    for (number, socket) in numbers.iter_mut().zip(Socket::pair(style(kind), task.as_peer())) {
        *number = add_private(task, *number as u64, socket, kind) as Fd;
    }
    memory::put(result, &numbers).and(DONE)
}

pub fn bind(task: &Task, [number, address, length, ..]: Arguments) -> Result<Reply> {
    let file = task.file(number)?;
    let socket = private_socket(&file)?;
    let Some(mut name) = Name::read(address, length)?.filter(|_| !file.is_network()) else {
        return require(socket.is_none(), EINVAL).and(PASS);
    };
    let found = name.is_path().then(|| name.find(task, Last::Name)).transpose()?;
    if let Some(Node::Public(public)) = found.as_ref().and_then(|found| found.node.as_ref()) {
        let address = public_address(&file, public)?;
        return wait!(bind, number, &address[..], address.len()).and(DONE);
    }
    let socket = socket.ok_or(EACCES)?;
    if name.0.is_empty() {
        // Linux chooses five digits.
        let mut digits = itoa::Buffer::new();
        name.0 =
            [b"\0", digits.format(10_000 + instance().ids.next() % 90_000).as_bytes()].concat();
    }
    let claim = || match &found {
        Some(Found { node: Some(_), .. }) => Err(EADDRINUSE),
        Some(found) => {
            create(task, found, S_IFSOCK | 0o777, Body::Socket(Rc::downgrade(socket))).map(drop)
        }
        None => instance().abstract_names.claim(&name.0, socket),
    };
    socket.bind(number as Fd, &name.0, claim).and(DONE)
}

pub fn listen(task: &Task, [number, backlog, ..]: Arguments) -> Result<Reply> {
    with_socket(task, number, |socket| {
        socket.listen(number as Fd, backlog, task.as_peer()).and(DONE)
    })
}

pub fn connect(task: &Task, [number, address, length, ..]: Arguments) -> Result<Reply> {
    let file = task.file(number)?;
    let socket = private_socket(&file)?;
    let Some(name) = Name::read(address, length)?.filter(|_| !file.is_network()) else {
        return require(socket.is_none(), EINVAL).and(PASS);
    };
    match name.destination(task, &file)? {
        Destination::Member(target) => {
            socket.ok_or(EACCES)?.connect(number as Fd, target, task.as_peer()).and(DONE)
        }
        Destination::Public(address) => {
            wait!(connect, number, &address[..], address.len()).and(DONE)
        }
    }
}

pub fn accept(task: &Task, [number, address, length, ..]: Arguments, flags: u64) -> Result<Reply> {
    let file = task.file(number)?;
    let Some(listener) = private_socket(&file)? else {
        let accepted = wait!(accept4, number, address, length, flags)?;
        return Ok(Reply::Value(add_public(task, accepted, file.is_network(), flags)));
    };
    let (connection, accepted) = listener.accept(number as Fd, flags)?;
    if address != 0 {
        let name = Name(connection.peer_name().unwrap_or_default());
        name.report(address, length).inspect_err(|_| _ = call!(close, accepted))?;
    }
    Ok(Reply::Value(add_private(task, accepted, connection, flags)))
}

pub fn getsockname(task: &Task, [number, address, length, ..]: Arguments) -> Result<Reply> {
    with_socket(task, number, |socket| Name(socket.name()).report(address, length).and(DONE))
}

pub fn getpeername(task: &Task, [number, address, length, ..]: Arguments) -> Result<Reply> {
    with_socket(task, number, |socket| {
        Name(socket.peer_name().ok_or(ENOTCONN)?).report(address, length).and(DONE)
    })
}

pub fn getsockopt(
    task: &Task,
    [number, level, option, value, length, _]: Arguments,
) -> Result<Reply> {
    use zerocopy::IntoBytes;
    let report = |bytes: &[u8]| {
        let room = usize::try_from(memory::get::<i32>(length)?).map_err(|_| EINVAL)?;
        let bytes = &bytes[..bytes.len().min(room)];
        memory::write(value, bytes).and(memory::put(length, &(bytes.len() as u32))).and(DONE)
    };
    with_socket(task, number, |socket| match (level as i32, option as u32) {
        (SOL_SOCKET, SO_PEERCRED) => report(socket.peer_owner().as_bytes()),
        (SOL_SOCKET, SO_PASSCRED) => report(u32::from(socket.passes_credentials.get()).as_bytes()),
        (SOL_SOCKET, SO_PEERSEC | SO_PEERGROUPS) => Err(ENOPROTOOPT),
        _ => PASS,
    })
}

pub fn setsockopt(
    task: &Task,
    [number, level, option, value, length, _]: Arguments,
) -> Result<Reply> {
    require(length as i32 >= 0, EINVAL)?;
    with_socket(task, number, |socket| match (level as i32, option as u32) {
        (SOL_SOCKET, SO_PASSCRED) => {
            require(length as i32 >= size_of::<u32>() as i32, EINVAL)?;
            socket.passes_credentials.set(memory::get::<u32>(value)? != 0);
            DONE
        }
        (SOL_SOCKET, SO_PEEK_OFF) => Err(EOPNOTSUPP),
        _ => PASS,
    })
}

pub fn shutdown(task: &Task, [number, how, ..]: Arguments) -> Result<Reply> {
    const SHUT_RD: u32 = 0;
    const SHUT_WR: u32 = 1;
    const SHUT_RDWR: u32 = 2;
    with_socket(task, number, |socket| {
        require(how as u32 <= SHUT_RDWR, EINVAL)?;
        socket.shut_down(how as u32 != SHUT_WR, how as u32 != SHUT_RD);
        PASS
    })
}
