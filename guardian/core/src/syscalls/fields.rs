// SPDX-License-Identifier: BSD-3-Clause
//! Writes of values that the program will act on. Each is checked before it reaches the program.

use blindfold_abi::status::Status;
use blindfold_guards::Guard;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::epoll::{self, EVENT_SIZE};
use super::messages;
use super::transfer::{Direction, Transfer};
use crate::arch::linux::{FUTEX_TID_MASK, Signal, SignalInfo};
use crate::platform::{Machine, Result, require};
use crate::thread::{Caller, Field, FieldKind, Length, Overflow, Pending, vet};

/// `sizeof(struct pollfd)`, and where `revents` lies in it.
pub const POLL_SIZE: u64 = 8;
pub const POLL_RESULT: u64 = 6;

/// What the kernel is writing, of which it must write all at once.
fn value<T: FromBytes + IntoBytes>(
    caller: &Caller<impl Machine>,
    transfer: Transfer,
    size: u64,
) -> Result<T> {
    require(transfer.length >= size, Status::NotGranted)?;
    let mut value = T::new_zeroed();
    if transfer.direction == Direction::Write {
        caller.memory.read_kernel(transfer.kernel, &mut value.as_mut_bytes()[..size as usize])?;
    }
    Ok(value)
}

/// Writes to the field with an index, if its grant allows that value. Returns how many bytes.
#[inline(never)]
pub fn set(caller: &mut Caller<impl Machine>, index: usize, transfer: Transfer) -> Result<u64> {
    let Field { range, kind } = caller.thread.grants.fields[index].clone();
    let (user, offset) = (transfer.user, transfer.user - range.start);
    let (size, kind) = match kind {
        FieldKind::Events { set, written } => {
            require(offset == written * EVENT_SIZE, Status::NotGranted)?;
            let count = epoll::put_events(caller, set, transfer, range.end - user)?;
            (count * EVENT_SIZE, FieldKind::Events { set, written: written + count })
        }
        FieldKind::PollResults { written } => {
            let is_result = offset % POLL_SIZE == POLL_RESULT && transfer.length == 2;
            Guard::Field.require(is_result, Status::NotGranted)?;
            let size = transfer.length.min(8);
            let result: u64 = value(caller, transfer, size)?;
            caller.user().put(user, &result.as_bytes()[..size as usize])?;
            (
                size,
                FieldKind::PollResults {
                    written: written + u64::from(offset / POLL_SIZE == written),
                },
            )
        }
        _ => {
            let size = range.end - range.start;
            require(offset == 0 && transfer.length == size, Status::NotGranted)?;
            return set_word(caller, index, kind, transfer).map(|()| size);
        }
    };
    caller.thread.grants.fields[index].kind = kind;
    Ok(size)
}

/// The same, for a field of one word.
fn set_word(
    caller: &mut Caller<impl Machine>,
    index: usize,
    kind: FieldKind,
    transfer: Transfer,
) -> Result {
    let (user, size) = (transfer.user, transfer.length);
    let word: u64 = value(caller, transfer, size)?;
    let put = |caller: &mut Caller<_>| caller.user().put(user, &word.as_bytes()[..size as usize]);
    match kind {
        FieldKind::Length(length) => {
            let fits = length.overflow != Overflow::Refused || word <= length.most.into();
            Guard::Field.require(fits, Status::NotGranted)?;
            caller.user().probe(user, size as usize)?;
            let told = Some(word.min(i32::MAX as u64) as u32);
            caller.thread.grants.fields[index].kind = FieldKind::Length(Length { told, ..length });
        }
        FieldKind::MessageLength { most } => {
            Guard::Field.require(word <= most.into(), Status::NotGranted)?;
            messages::end_message(caller, user, word as u32)?;
        }
        FieldKind::ThreadId => {
            Guard::Field
                .require((1..=FUTEX_TID_MASK.into()).contains(&word), Status::NotGranted)?;
            put(caller)?;
            caller.thread.grants.fields.remove(index);
            if let Pending::Child(child) = &caller.thread.call.pending {
                child.note_named(caller.memory.cpu());
            }
        }
        FieldKind::ClearId => {
            Guard::Field.require(word == 0, Status::NotGranted)?;
            put(caller)?;
            if Guard::ExitOnce.is_on() {
                caller.thread.grants.clear();
            }
        }
        // A futex word changes only by an exchange.
        _ => {
            Guard::Field.require(false, Status::NotGranted)?;
            put(caller)?;
        }
    }
    Ok(())
}

/// `struct signalfd_siginfo`
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct SignalRecord {
    signal: u32,
    errno: u32,
    code: i32,
    sender_and_more: [u32; 8],
    int_value: u32,
    value: u64,
    times: [u64; 2],
    address: u64,
    rest: [u64; 6],
}

/// Writes one record of a signalfd, which is vetted as a handler's `siginfo` is.
#[cold]
pub fn put_signal_record(caller: &mut Caller<impl Machine>, transfer: Transfer) -> Result<u64> {
    const SIZE: u64 = size_of::<SignalRecord>() as u64;
    let (user, outputs) = (transfer.user, &caller.thread.grants.outputs);
    let is_a_record = outputs.iter().any(|output| {
        output.range.contains(&user)
            && (user - output.range.start).is_multiple_of(SIZE)
            && user + SIZE <= output.range.end
    });
    require(is_a_record, Status::NotGranted)?;
    let mut record: SignalRecord = value(caller, transfer, SIZE)?;
    let signal = Signal::new(record.signal).ok_or(Status::NotGranted)?;
    let SignalRecord { code, address, value, .. } = record;
    let told =
        SignalInfo { signal: signal.number(), code, address, value, ..SignalInfo::new_zeroed() };
    let info = vet(caller.process, signal, told);
    record.address = info.address;
    record.value = if value == 0 { 0 } else { info.value };
    record.int_value = record.value as u32;
    caller.user().put(user, record.as_bytes())?;
    Ok(SIZE)
}
