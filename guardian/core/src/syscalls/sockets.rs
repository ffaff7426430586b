// SPDX-License-Identifier: BSD-3-Clause
//! Sockets, their addresses and their options, and network interfaces.

use blindfold_guards::Guard;

use super::rule::Kind::{AddressOut, Int, Long};
use super::rule::{self, Returns};
use super::{Admission, MAX_SIZE, arguments, expect, files, int, int_size, structures};
use crate::arch::Arguments;
use crate::arch::linux::MSG_TRUNC;
use crate::platform::{Failure, Machine, Result};
use crate::process::{Kind, Socket};
use crate::thread::{Caller, Contents, Grants, Overflow, Owed, Pending};

const AF_UNIX: u16 = 1;
const AF_INET: u16 = 2;
const AF_INET6: u16 = 10;
const AF_NETLINK: u16 = 16;

/// `sizeof(struct sockaddr_storage)`
pub const MAX_ADDRESS: u64 = 128;
/// No family that programs pass addresses of has one shorter than netlink's.
const SHORTEST_ADDRESS: u64 = 12;
const INET_ADDRESS: u64 = 16;
const INET6_ADDRESS: u64 = 28;
/// A path that fills `sun_path` is reported with its NUL.
const UNIX_ADDRESS: u64 = 111;

/// `sizeof(struct ifreq)`, and `IFNAMSIZ`
pub const INTERFACE_SIZE: u64 = 40;
pub const INTERFACE_NAME: u64 = 16;

/// What the arguments of `socket` or `socketpair` ask for.
fn kind_of([family, kind, protocol, ..]: Arguments) -> Kind {
    const STREAM: u64 = 1;
    const TCP: [u64; 3] = [0, 6, 262];
    let family = u16::try_from(int(family)).unwrap_or(0);
    let is_tcp = matches!(family, AF_INET | AF_INET6)
        && kind & 0xf == STREAM
        && TCP.contains(&int(protocol));
    Kind::Socket(Socket { family, discards: is_tcp })
}

pub fn socket(caller: &mut Caller<impl Machine>, given: Arguments) -> Admission {
    let file = files::new_file(caller, kind_of(given));
    expect(caller, Pending::Descriptor(file), &[Int, Int, Int], Returns::Descriptor, given)
}

pub fn socketpair(
    caller: &mut Caller<impl Machine>,
    given @ [.., pair, _, _]: Arguments,
) -> Admission {
    caller.thread.grants.may_fill(pair, 8, Owed::Whole, Contents::Descriptors(kind_of(given)))?;
    arguments::pass(caller, &[Int, Int, Int, Long], Returns::Zero, given)
}

/// A connection is of the same kind as the socket that listened.
fn take_connection(
    caller: &mut Caller<impl Machine>,
    kinds: &[rule::Kind],
    mut given: Arguments,
) -> Admission {
    // With no address, Linux ignores the pointer to its length.
    if given[1] == 0 {
        given[2] = 0;
    }
    let kind = files::socket(caller, given[0]).map_or(Kind::Other, Kind::Socket);
    let file = files::new_file(caller, kind);
    expect(caller, Pending::Descriptor(file), kinds, Returns::Descriptor, given)
}

pub fn accept(caller: &mut Caller<impl Machine>, given: Arguments) -> Admission {
    take_connection(caller, &[Int, AddressOut(2), Long], given)
}

pub fn accept4(caller: &mut Caller<impl Machine>, given: Arguments) -> Admission {
    take_connection(caller, &[Int, AddressOut(2), Long, Int], given)
}

/// What a receive with these flags owes of its buffers, and its greatest result for their size.
/// With `MSG_TRUNC`, TCP discards what it counts, and others give the length of the whole datagram.
pub fn reception(socket: Option<Socket>, flags: u64) -> (Owed, fn(u64) -> u64) {
    match flags & MSG_TRUNC {
        0 => (Owed::Counted, |size| size.min(MAX_SIZE)),
        _ if socket.is_some_and(|socket| socket.discards) => (Owed::Never, |_| MAX_SIZE),
        _ => (Owed::Counted, |_| MAX_SIZE),
    }
}

pub fn recvfrom(caller: &mut Caller<impl Machine>, given: Arguments) -> Admission {
    let [number, buffer, size, flags, sender, length] = given;
    let is_plain = flags & MSG_TRUNC == 0 && sender == 0;
    let socket = if is_plain { None } else { files::socket(caller, number) };
    let (owed, most) = reception(socket, flags);
    caller.thread.call.most = most(size);
    caller.thread.grants.may_fill(buffer, size.min(MAX_SIZE), owed, Contents::Anything)?;
    if sender != 0 {
        address_out(caller, socket, sender, length).or_else(Failure::unless_bad_address)?;
    }
    Ok([int(number), buffer, size, int(flags), sender, length])
}

/// An address for the kernel to read, without what follows its last field or its path.
pub fn address(caller: &mut Caller<impl Machine>, at: u64, size: u64) -> Result {
    let size = size.min(MAX_ADDRESS);
    let family = if size >= 2 { caller.user().get(at)? } else { 0 };
    let used = match family {
        AF_INET => 8,
        AF_INET6 => 28,
        AF_UNIX => match caller.user().string_length(at.wrapping_add(2), size - 2)? {
            // An abstract name has no end but the address's.
            0 | 1 => size,
            path => 2 + path,
        },
        _ => size,
    };
    caller.thread.grants.blank(at, used..size)?;
    caller.thread.grants.may_read(at, size)
}

/// How far a length may exceed a buffer of the given size.
///
/// Linux gives the whole length of an address that did not fit, and programs pass that length on
/// with the same buffer. So it may exceed the buffer only as far as the socket's family needs. If
/// the family is unknown, it may do so for a buffer too short to be meant for any.
fn longest_address(socket: Option<Socket>, given: u64) -> u64 {
    match socket.map(|socket| socket.family) {
        Some(AF_INET) => INET_ADDRESS,
        Some(AF_INET6) => INET6_ADDRESS,
        Some(AF_NETLINK) => SHORTEST_ADDRESS,
        // The kernel can give a new socket the number of one that the process inherited.
        Some(AF_UNIX) if ![SHORTEST_ADDRESS, INET_ADDRESS, INET6_ADDRESS].contains(&given) => {
            UNIX_ADDRESS
        }
        _ if given < SHORTEST_ADDRESS => MAX_ADDRESS,
        _ => 0,
    }
}

/// Lets the kernel fill an address, and set the length at another.
pub fn sized_address(
    grants: &mut Grants,
    socket: Option<Socket>,
    at: u64,
    length: u64,
    given: u64,
) -> Result {
    let longest = if Guard::CutLength.is_on() { longest_address(socket, given) } else { MAX_SIZE };
    let size = given.min(MAX_ADDRESS);
    let owed = structures::length(grants, length, 4, given, longest.max(size), Overflow::Cut)?;
    grants.may_fill(at, size, owed, Contents::Anything)
}

/// The same, where the kernel also reads that length.
pub fn address_out(
    caller: &mut Caller<impl Machine>,
    socket: Option<Socket>,
    at: u64,
    length: u64,
) -> Result {
    let Some(given) = caller.user().get_optional::<u32>(length)? else { return Ok(()) };
    caller.thread.grants.may_read(length, 4)?;
    sized_address(&mut caller.thread.grants, socket, at, length, int_size(given.into()))
}

/// How `getsockopt` uses its buffer.
#[derive(PartialEq)]
enum Usage {
    Output,
    /// The buffer says what is wanted.
    AlsoInput,
    /// A success gives the length of the whole list, however little of it fits.
    List,
    /// The length counts instructions of 8 bytes.
    Filter,
}

fn usage(level: u32, name: u32) -> Usage {
    const IP: u32 = 0;
    const SOCKET: u32 = 1;
    const IPV6: u32 = 41;
    const SCTP: u32 = 132;
    const PACKET: u32 = 263;
    const NETLINK: u32 = 270;
    const MPTCP: u32 = 284;
    match (level, name) {
        (SOCKET, 26) => Usage::Filter,
        (NETLINK, 9) => Usage::List,
        // Filters of multicast sources, and the tables of netfilter, IP sets and IPVS.
        (IP, 41 | 48 | 64..=67 | 83 | 96..=99 | 128..=131 | 1152..=1167) => Usage::AlsoInput,
        (IPV6, 32 | 48 | 64..=69) | (PACKET, 11) | (MPTCP, 2 | 3) | (SCTP, _) => Usage::AlsoInput,
        _ => Usage::Output,
    }
}

pub fn getsockopt(caller: &mut Caller<impl Machine>, given: Arguments) -> Admission {
    let [_, level, name, buffer, length, _] = given;
    option(caller, usage(level as u32, name as u32), buffer, length)
        .or_else(Failure::unless_bad_address)?;
    // Some protocols answer an option with a number.
    arguments::pass(caller, &[Int, Int, Int, Long, Long], Returns::Number, given)
}

fn option(caller: &mut Caller<impl Machine>, usage: Usage, buffer: u64, length: u64) -> Result {
    let Some(given) = caller.user().get_optional::<u32>(length)? else { return Ok(()) };
    let (grants, given) = (&mut caller.thread.grants, int_size(given.into()));
    // With no buffer, the program is asking how large one it needs.
    let may_grow = Guard::CutLength.passes(usage == Usage::List || given == 0 || buffer == 0);
    let most = if may_grow { MAX_SIZE } else { given };
    grants.may_read(length, 4)?;
    let owed = structures::length(grants, length, 4, given, most, Overflow::CutUnlessNeeded)?;
    match usage {
        Usage::Output | Usage::List => grants.may_fill(buffer, given, owed, Contents::Anything),
        Usage::Filter => grants.may_fill(
            buffer,
            given * 8,
            Owed::ByLength { field: 0, each: 8 },
            Contents::Anything,
        ),
        Usage::AlsoInput => {
            grants.may_read(buffer, given)?;
            grants.may_fill(buffer, given, Owed::Never, Contents::Anything)
        }
    }
}

pub fn state(grants: &mut Grants, at: u64) -> Result {
    grants.substitute(at, INTERFACE_SIZE, [0; 4]);
    grants.may_fill(at, 4, Owed::Whole, Contents::Anything)
}

/// A `struct ifreq`, of which the kernel reads the name and this many bytes after it.
pub fn interface(caller: &mut Caller<impl Machine>, at: u64, input: u64) -> Result {
    let name = caller.user().string_length(at, INTERFACE_NAME)?;
    let grants = &mut caller.thread.grants;
    grants.blank(at, name..INTERFACE_NAME)?;
    grants.blank(at, INTERFACE_NAME + input..INTERFACE_SIZE)?;
    grants.may_read(at, INTERFACE_SIZE)
}

pub fn interface_out(grants: &mut Grants, at: u64) -> Result {
    grants.may_fill(at, INTERFACE_SIZE, Owed::Whole, Contents::Interfaces)
}

/// `struct ifconf`. With no buffer, the program is asking how large one it needs.
pub fn interfaces(caller: &mut Caller<impl Machine>, at: u64) -> Result {
    let [length, buffer] = structures::share(caller, at)?;
    let (grants, given) = (&mut caller.thread.grants, int_size(length));
    grants.blank(at, if buffer == 0 { 0..8 } else { 4..8 })?;
    let most = if buffer == 0 { MAX_SIZE } else { given };
    let owed = structures::length(grants, at, 4, given, most, Overflow::Refused)?;
    grants.may_fill(buffer, given, owed, Contents::Interfaces)
}
