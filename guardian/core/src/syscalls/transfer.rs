// SPDX-License-Identifier: BSD-3-Clause
//! `g_move_umem`: the kernel's only way to a sensitive process's memory (I6).

use core::ops::Range;

use blindfold_abi::status::Status;
use blindfold_guards::Guard;
use zerocopy::IntoBytes;

use super::{exec, fields, messages, outputs};
use crate::arch::{Access, Arguments, rest_of_page, untagged};
use crate::frames::{KernelBuffer, Phys};
use crate::platform::{Budget, Machine, Result, require};
use crate::thread::{Caller, Contents, Grants, Output, Pending};

/// The most that one call moves. That may mean opening, and so decrypting, each of its pages.
const MAX_MOVE: u64 = 64 << 10;

/// An honest kernel writes each of a call's buffers in a few pieces at most.
const MAX_WRITTEN_PIECES: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
    /// Writes zeros, from no buffer.
    Zero,
}

#[derive(Clone, Copy)]
pub struct Transfer {
    pub direction: Direction,
    pub user: u64,
    pub kernel: u64,
    pub length: u64,
}

impl Transfer {
    /// What is left of it after some bytes.
    fn after(self, done: u64) -> Self {
        Self {
            user: self.user + done,
            kernel: self.kernel.wrapping_add(done),
            length: self.length - done,
            ..self
        }
    }

    /// How much of it lies within one page on each side.
    fn piece(self) -> u64 {
        let has_buffer = self.direction != Direction::Zero && Guard::BufferEnd.is_on();
        let length = self.length.min(rest_of_page(self.user));
        if has_buffer { length.min(rest_of_page(self.kernel)) } else { length }
    }
}

/// A call's last output, which comes with its result and lies in the thread's preview buffer.
#[derive(Clone, Copy)]
pub struct Delivery {
    pub user: u64,
    pub length: u64,
    pub result: u64,
}

/// Writes it as any other transfer. Or else gives the arguments of [`Status::Undelivered`].
#[inline(always)]
pub fn deliver(caller: &mut Caller<impl Machine>, delivery: Delivery) -> Result<(), Arguments> {
    let Delivery { user, length, result } = delivery;
    let (direction, kernel) = (Direction::Write, caller.thread.preview);
    let whole = Transfer { direction, user: untagged(user), kernel, length };
    let moved =
        transfer(caller, whole).inspect_err(|&failure| caller.process.stop_if_fatal(failure));
    let left = whole.after(moved.unwrap_or(0));
    require(left.length == 0, [result, left.user, left.kernel, left.length, 0, 0])
}

/// Moves at least one byte, and returns how many.
#[inline(always)]
pub fn transfer(caller: &mut Caller<impl Machine>, whole: Transfer) -> Result<u64> {
    require(whole.length != 0, Status::BadArgument)?;
    let whole = Transfer { user: untagged(whole.user), ..whole };
    match caller.thread.call.pending {
        Pending::Batch(batch) => messages::grant_next(caller, batch)?,
        Pending::Exec { .. } if whole.direction == Direction::Read => {
            exec::follow_pointer(caller, whole.user)?
        }
        _ => {}
    }
    let done = move_piece(caller, whole)?;
    if done < whole.length { move_rest(caller, whole, done) } else { Ok(done) }
}

/// Goes on after the first piece, as far as it can.
#[inline(never)]
fn move_rest(caller: &mut Caller<impl Machine>, whole: Transfer, mut done: u64) -> Result<u64> {
    while done < whole.length.min(MAX_MOVE) {
        match move_piece(caller, whole.after(done)) {
            Ok(length) => done += length,
            Err(failure) if failure.status == Status::BadResult => return Err(failure),
            Err(_) => break,
        }
    }
    Ok(done)
}

#[inline(always)]
fn move_piece(caller: &mut Caller<impl Machine>, transfer: Transfer) -> Result<u64> {
    match transfer.direction {
        Direction::Read => move_out(caller, transfer),
        Direction::Write | Direction::Zero => move_in(caller, transfer),
    }
}

#[inline(always)]
fn move_out(caller: &mut Caller<impl Machine>, transfer: Transfer) -> Result<u64> {
    let (Transfer { user, kernel, .. }, grants) = (transfer, &mut caller.thread.grants);
    if grants.substitute.range.contains(&user) {
        let length = transfer.piece().min(grants.substitute.range.end - user);
        show_substitute(grants, &mut caller.memory.kernel_buffer(kernel)?, user..user + length);
        return Ok(length);
    }
    let granted = if Guard::ReadGrant.is_on() { grants.readable.extent(user) } else { u64::MAX };
    let length = transfer.piece().min(granted);
    require(length != 0, Status::NotGranted)?;
    // In this order, since opening a page can hide the very frame that the kernel named.
    let from = caller.user().reach(user, Access::Read)?;
    show(caller, &mut caller.memory.kernel_buffer(kernel)?, user..user + length, from);
    Ok(length)
}

/// Gives the kernel granted bytes of one page, which lie at a place, with zeros for their blanks.
#[inline(always)]
pub fn show<M: Machine>(
    caller: &Caller<M>,
    to: &mut KernelBuffer<M>,
    bytes: Range<u64>,
    from: Phys,
) {
    if caller.thread.grants.blanks.iter().any(|blank| blank.may_meet(&bytes)) {
        show_with_blanks(caller, to, bytes, from);
    } else {
        to.copy_from(from, bytes.end - bytes.start);
    }
}

/// Another core may be reading the kernel's buffer, so the blanks are cleared in a copy.
#[inline(never)]
fn show_with_blanks<M: Machine>(
    caller: &Caller<M>,
    to: &mut KernelBuffer<M>,
    bytes: Range<u64>,
    from: Phys,
) {
    let (mut room, mut next) = ([0; 128], bytes.start);
    while next < bytes.end {
        let length = room.len().min((bytes.end - next) as usize);
        let piece = &mut room[..length];
        caller.memory.read_bytes(from.after(next - bytes.start), piece);
        caller.thread.grants.blanks.iter().for_each(|blank| blank.clear(next, piece));
        to.write(piece);
        next += length as u64;
    }
}

/// Gives the kernel bytes of the substitute.
#[inline(always)]
pub fn show_substitute(grants: &Grants, to: &mut KernelBuffer<impl Machine>, bytes: Range<u64>) {
    let (offset, length) = (bytes.start - grants.substitute.range.start, bytes.end - bytes.start);
    let words = grants.substitute.words.as_bytes().get(offset as usize..).unwrap_or_default();
    let given = length.min(words.len() as u64);
    to.write(&words[..given as usize]);
    if given < length {
        to.zero(length - given);
    }
}

#[inline(always)]
fn move_in(caller: &mut Caller<impl Machine>, transfer: Transfer) -> Result<u64> {
    let (user, grants) = (transfer.user, &mut caller.thread.grants);
    if let Some(index) = grants.fields.iter().position(|field| field.range.contains(&user)) {
        return fields::set(caller, index, transfer);
    }
    let granted = if Guard::WriteGrant.is_on() { grants.writable.extent(user) } else { u64::MAX };
    require(granted != 0, Status::NotGranted)?;
    if let [Output { range, contents: Contents::Entries, .. }] = &grants.outputs[..] {
        // Linux skips the padding of each entry, and there may be any number of those.
        let skipped = range.start..user;
        outputs::fill(caller, &skipped, &mut Budget::step())?;
    }
    let grants = &mut caller.thread.grants;
    if grants.written.ranges().len() >= MAX_WRITTEN_PIECES {
        grants.written.tidy();
        require(grants.written.ranges().len() < MAX_WRITTEN_PIECES, Status::NotGranted)?;
    }
    grants.written.reserve(1)?;
    let length = if grants.holds_signals() {
        fields::put_signal_record(caller, transfer)?
    } else {
        let (length, to) =
            (transfer.piece().min(granted), caller.user().reach(user, Access::Write)?);
        match transfer.direction {
            Direction::Zero => caller.memory.zero(to, length),
            _ => caller.memory.kernel_buffer(transfer.kernel)?.copy_to(to, length),
        }
        length
    };
    caller.thread.grants.written.add(user..user + length)?;
    Ok(length)
}
