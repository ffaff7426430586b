// SPDX-License-Identifier: BSD-3-Clause
//! The calls of epoll. `process::watches` keeps what they register.

use blindfold_abi::call::PREVIEW_SIZE;
use blindfold_abi::status::Status;
use zerocopy::IntoBytes;

use super::rule::Kind::{In, Int, IntCount, Long, Mask};
use super::rule::{self, Returns, TIME};
use super::transfer::{Direction, Transfer};
use super::{Admission, arguments, expect, files, int, int_size};
use crate::arch::linux::EPOLL_CTL_DEL;
use crate::arch::{Arguments, rest_of_page};
use crate::platform::{Machine, Result, require};
use crate::process::{Kind, WatchKey};
use crate::thread::{Caller, FieldKind, Pending};

/// `sizeof(struct epoll_event)`
pub const EVENT_SIZE: u64 = 16;

pub fn create(caller: &mut Caller<impl Machine>, given: Arguments) -> Admission {
    let set = files::new_file(caller, Kind::EpollSet);
    expect(caller, Pending::Descriptor(set), &[Int], Returns::Descriptor, given)
}

pub fn control(
    caller: &mut Caller<impl Machine>,
    [set, how, number, event, ..]: Arguments,
) -> Admission {
    let cpu = caller.memory.cpu();
    if how as u32 == EPOLL_CTL_DEL {
        let files =
            files::with_table(caller, |table| table.get(set as u32).zip(table.get(number as u32)));
        if let Some((set, file)) = files {
            caller
                .process
                .family
                .revoke(cpu, WatchKey { set: set.id, file: file.id, number: number as u32 });
        }
        return Ok([int(set), int(how), int(number), 0, 0, 0]);
    }
    let [events, data]: [u64; 2] = caller.user().get(event)?;
    let key = WatchKey {
        set: files::identify(caller, set)?.id,
        file: files::identify(caller, number)?.id,
        number: number as u32,
    };
    caller.memory.need_room()?;
    let token = caller.memory.fresh_id();
    caller.process.family.offer(cpu, token, key, data);
    caller.thread.grants.substitute(event, EVENT_SIZE, [int(events), token, 0, 0]);
    caller.thread.call.pending = Pending::Watch(token);
    Ok([int(set), int(how), int(number), event, 0, 0])
}

fn await_events(
    caller: &mut Caller<impl Machine>,
    kinds: &[rule::Kind],
    given: Arguments,
) -> Admission {
    let [set, events, count, ..] = given;
    let field = FieldKind::Events { set: files::identify(caller, set)?.id, written: 0 };
    caller.thread.grants.may_set(events, int_size(count) * EVENT_SIZE, field)?;
    arguments::pass(caller, kinds, Returns::Number, given)
}

/// `epoll_pwait`
pub fn wait(caller: &mut Caller<impl Machine>, given: Arguments) -> Admission {
    await_events(caller, &[Int, Long, IntCount, Int, Mask, Long], given)
}

/// `epoll_pwait2`
pub fn wait_until(caller: &mut Caller<impl Machine>, given: Arguments) -> Admission {
    await_events(caller, &[Int, Long, IntCount, In(TIME), Mask, Long], given)
}

/// Writes the kernel's events from a set, each with the data for its token, within so many bytes.
/// It stops at the end of a page or before an unknown token, and returns how many it wrote.
pub fn put_events(
    caller: &mut Caller<impl Machine>,
    set: u64,
    transfer: Transfer,
    granted: u64,
) -> Result<u64> {
    let most = rest_of_page(transfer.user).clamp(EVENT_SIZE, PREVIEW_SIZE);
    let count = transfer.length.min(granted).min(most) / EVENT_SIZE;
    require(count != 0 && transfer.direction == Direction::Write, Status::NotGranted)?;
    let mut room = [[0; 2]; (PREVIEW_SIZE / EVENT_SIZE) as usize];
    let events = &mut room[..count as usize];
    caller.memory.read_kernel(transfer.kernel, events.as_mut_bytes())?;
    let known = caller.process.family.give_data(caller.memory.cpu(), set, events);
    require(known != 0, Status::UnknownToken)?;
    caller.user().put(transfer.user, events[..known].as_bytes())?;
    Ok(known as u64)
}
