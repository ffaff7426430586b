// SPDX-License-Identifier: BSD-3-Clause
//! Calls that take a `struct sigevent`. `process::values` keeps the values that they give.

use blindfold_abi::status::Status;
use blindfold_guards::Guard;
use zerocopy::{FromBytes, IntoBytes};

use super::rule::Kind::{Int, Long, Out};
use super::rule::{INT, Returns};
use super::{Admission, expect};
use crate::arch::Arguments;
use crate::arch::linux::{ENOSYS, SIGEV_NONE, SIGEV_THREAD, SIGEV_THREAD_ID, Signal};
use crate::platform::{Machine, Result, require};
use crate::process::{Source, Value};
use crate::thread::{Caller, Pending};

/// `sizeof(struct sigevent)`
const EVENT_SIZE: u64 = 64;

/// The part of that which Linux uses.
#[derive(FromBytes, IntoBytes)]
#[repr(C)]
struct Event {
    value: u64,
    signal: u32,
    how: u32,
    thread: u32,
    padding: u32,
}

impl Event {
    /// Reads an event, of which the kernel gets only the fields that its kind has.
    fn grant(caller: &mut Caller<impl Machine>, at: u64) -> Result<Option<Self>> {
        let Some(event) = caller.user().get_optional::<Self>(at)? else { return Ok(None) };
        let (value, signal) =
            if event.how == SIGEV_NONE { (0, 0) } else { (event.value, event.signal) };
        let thread = if event.how & SIGEV_THREAD_ID != 0 { event.thread } else { 0 };
        let words = [value, u64::from(event.how) << 32 | u64::from(signal), thread.into(), 0];
        match Guard::Blank.is_on() {
            true => caller.thread.grants.substitute(at, EVENT_SIZE, words),
            false => caller.thread.grants.may_read(at, EVENT_SIZE)?,
        }
        Ok(Some(event))
    }

    /// What it sends, if anything.
    fn value(&self) -> Option<Value> {
        let signal = Signal::new(self.signal).filter(|_| self.how != SIGEV_NONE)?;
        Some(Value { signal, word: self.value })
    }
}

pub fn create(caller: &mut Caller<impl Machine>, given @ [_, event, ..]: Arguments) -> Admission {
    let value = Event::grant(caller, event)?.and_then(|event| event.value());
    expect(caller, Pending::Timer(value), &[Int, Long, Out(INT)], Returns::Zero, given)
}

/// Notes the value of the timer that has been made. There is room for it.
pub fn finish_create(caller: &mut Caller<impl Machine>, value: Option<Value>) -> Result {
    let (event, at) = (caller.thread.argument(1), caller.thread.argument(2));
    let id = u32::try_from(caller.user().get::<i32>(at)?).or(Err(Status::BadResult))?;
    let own_id = (event == 0).then_some(Value { signal: Signal::ALRM, word: id.into() });
    if let Some(value) = value.or(own_id) {
        caller.process.values.add(Source::Timer(id), value);
    }
    Ok(())
}

pub fn delete(caller: &mut Caller<impl Machine>, given @ [id, ..]: Arguments) -> Admission {
    expect(caller, Pending::Notify(Source::Timer(id as u32), None), &[Int], Returns::Zero, given)
}

pub fn mq_notify(
    caller: &mut Caller<impl Machine>,
    given @ [queue, event, ..]: Arguments,
) -> Admission {
    let event = Event::grant(caller, event)?;
    // The C library would call a function whose address the kernel hands back.
    require(event.as_ref().is_none_or(|event| event.how != SIGEV_THREAD), ENOSYS)?;
    let value = event.and_then(|event| event.value());
    if let Some(value) = value {
        // It may be sent before the call ends.
        caller.memory.need_room()?;
        caller.process.values.note_sent(value);
    }
    expect(
        caller,
        Pending::Notify(Source::Queue(queue as u32), value),
        &[Int, Long],
        Returns::Zero,
        given,
    )
}
