// SPDX-License-Identifier: BSD-3-Clause
//! `struct msghdr`, alone or in a batch. A batch is granted one message at a time, so neither the
//! grants nor the work of one entry grow with its length.

use zerocopy::IntoBytes;

use super::rule::Kind::{Int, Long};
use super::rule::Returns;
use super::{Admission, MAX_SIZE, arguments, files, int, int_size, outputs, sockets, structures};
use crate::arch::linux::UIO_MAXIOV;
use crate::arch::{Arguments, untagged};
use crate::platform::{Failure, Machine, Result};
use crate::process::Socket;
use crate::thread::{Batch, Caller, Contents, Ending, FieldKind, Overflow, Owed, Pending};

// Offsets in `struct mmsghdr`, which begins with a `struct msghdr`.
const NAME_LENGTH: u64 = 8;
const CONTROL_LENGTH: u64 = 40;
const FLAGS: u64 = 48;
const HEADER_SIZE: u64 = 56;
const MESSAGE_LENGTH: u64 = 56;
const MESSAGE_SIZE: u64 = 64;

/// `sizeof(struct timespec)`
const TIMEOUT_SIZE: u64 = 16;

/// `sizeof(struct cmsghdr)`
pub const CONTROL_HEADER: u64 = 16;
/// The padding of this many control messages is hidden. Programs send one or two.
const MAX_PADDED: usize = 16;

struct Header {
    name: u64,
    name_size: u64,
    vectors: u64,
    count: u64,
    control: u64,
    control_size: u64,
}

/// Reads a header, and lets the kernel read its fields. Only `sendmmsg` takes flags from it.
fn header(caller: &mut Caller<impl Machine>, at: u64, has_flags: bool) -> Result<Header> {
    let [name, name_size, vectors, count, control, control_size, _] =
        structures::share(caller, at)?;
    let grants = &mut caller.thread.grants;
    grants.blank(at, if name == 0 { NAME_LENGTH } else { NAME_LENGTH + 4 }..16)?;
    grants.blank(at, if has_flags { FLAGS + 4 } else { FLAGS }..HEADER_SIZE)?;
    let (name_size, control_size) = (int_size(name_size), control_size.min(MAX_SIZE));
    Ok(Header { name, name_size, vectors, count, control, control_size })
}

/// Returns the greatest length that can be sent.
fn grant_send(caller: &mut Caller<impl Machine>, at: u64, has_flags: bool) -> Result<u64> {
    let header = header(caller, at, has_flags)?;
    if header.name != 0 {
        sockets::address(caller, header.name, header.name_size)?;
    }
    caller.thread.grants.may_read(header.control, header.control_size)?;
    hide_padding(caller, untagged(header.control), header.control_size)
        .or_else(Failure::unless_bad_address)?;
    Ok(structures::vectors(caller, header.vectors, header.count, None)?.min(MAX_SIZE))
}

fn hide_padding(caller: &mut Caller<impl Machine>, control: u64, size: u64) -> Result {
    let mut next = 0;
    for _ in 0..MAX_PADDED {
        if next + CONTROL_HEADER > size {
            break;
        }
        let end = next + caller.user().get::<u64>(control + next)?.clamp(CONTROL_HEADER, size);
        next = end.next_multiple_of(8);
        caller.thread.grants.blank(control, end..next.min(size))?;
    }
    Ok(())
}

/// Returns the greatest length that can be received.
fn grant_receive(
    caller: &mut Caller<impl Machine>,
    at: u64,
    socket: Option<Socket>,
    flags: u64,
) -> Result<u64> {
    let (at, header) = (untagged(at), header(caller, at, false)?);
    let grants = &mut caller.thread.grants;
    if header.name != 0 {
        sockets::sized_address(grants, socket, header.name, at + NAME_LENGTH, header.name_size)?;
    }
    let size = header.control_size;
    let owed = structures::length(grants, at + CONTROL_LENGTH, 8, size, size, Overflow::Refused)?;
    grants.may_fill(header.control, size, owed, Contents::Control)?;
    grants.may_fill(at + FLAGS, 4, Owed::Whole, Contents::Anything)?;
    let (owed, most) = sockets::reception(socket, flags);
    structures::vectors(caller, header.vectors, header.count, Some(owed)).map(most)
}

/// A message that cannot be read is not granted, and the kernel can only fail it.
fn unless_bad(most: Result<u64>) -> Result<u64> {
    most.or_else(|failure| failure.unless_bad_address().map(|()| 0))
}

pub fn sendmsg(
    caller: &mut Caller<impl Machine>,
    [number, header, flags, ..]: Arguments,
) -> Admission {
    caller.thread.call.most = unless_bad(grant_send(caller, header, false))?;
    Ok([int(number), header, int(flags), 0, 0, 0])
}

pub fn recvmsg(
    caller: &mut Caller<impl Machine>,
    [number, header, flags, ..]: Arguments,
) -> Admission {
    let socket = files::socket(caller, number);
    caller.thread.call.most = unless_bad(grant_receive(caller, header, socket, flags))?;
    Ok([int(number), header, int(flags), 0, 0, 0])
}

pub fn sendmmsg(caller: &mut Caller<impl Machine>, given: Arguments) -> Admission {
    caller.thread.call.pending =
        Pending::Batch(Batch { receives: false, socket: None, is_granted: false });
    arguments::pass(caller, &[Int, Long, Int, Int], Returns::Zero, given)
}

pub fn recvmmsg(caller: &mut Caller<impl Machine>, given @ [number, ..]: Arguments) -> Admission {
    let socket = files::socket(caller, number);
    caller.thread.call.pending =
        Pending::Batch(Batch { receives: true, socket, is_granted: false });
    arguments::pass(caller, &[Int, Long, Int, Int, Long], Returns::Zero, given)
}

/// Grants a batch's next message, unless that has been done. Comes before each move.
#[cold]
pub fn grant_next(caller: &mut Caller<impl Machine>, batch: Batch) -> Result {
    if batch.is_granted || caller.thread.call.ending.is_some() {
        return Ok(());
    }
    let [_, messages, count, flags, timeout, _] = caller.thread.context.registers.arguments();
    let done = caller.thread.call.most;
    let count = if batch.receives { int(count) } else { int(count).min(UIO_MAXIOV.into()) };
    caller.thread.grants.clear();
    if done < count.min(MAX_SIZE) {
        let at = untagged(messages) + done * MESSAGE_SIZE;
        let most = match batch.receives {
            true => grant_receive(caller, at, batch.socket, flags),
            false => grant_send(caller, at, true),
        };
        let field = FieldKind::MessageLength { most: unless_bad(most)? as u32 };
        caller.thread.grants.may_set(at + MESSAGE_LENGTH, 4, field)?;
    }
    if batch.receives {
        caller.thread.grants.may_read(timeout, TIMEOUT_SIZE)?;
        caller.thread.grants.may_fill(timeout, TIMEOUT_SIZE, Owed::Never, Contents::Anything)?;
    }
    caller.thread.call.pending = Pending::Batch(Batch { is_granted: true, ..batch });
    Ok(())
}

/// Ends a message of a batch, as a call of its own would end with this result.
pub fn end_message(caller: &mut Caller<impl Machine>, at: u64, length: u32) -> Result {
    caller.user().probe(at, 4)?;
    outputs::settle(caller, Ending::Success(length.into()))?;
    caller.user().put(at, length.as_bytes())?;
    caller.thread.grants.clear();
    caller.thread.call.most += 1;
    if let Pending::Batch(batch) = &mut caller.thread.call.pending {
        batch.is_granted = false;
    }
    Ok(())
}
