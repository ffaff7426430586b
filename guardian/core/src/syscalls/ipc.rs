// SPDX-License-Identifier: BSD-3-Clause
//! System V segments and semaphores. `process::objects` keeps their sizes.

use super::rule::Kind::{Int, Long, Out};
use super::rule::{Returns, Size};
use super::{Admission, expect};
use crate::arch::Arguments;
use crate::platform::{Machine, Result};
use crate::process::IpcId;
use crate::thread::{Caller, Pending};

/// `struct shmid64_ds`, and where `shm_segsz` lies in it.
const SEGMENT_STATUS: Size = Size::Fixed(112);
const SEGMENT_SIZE: u64 = 48;

pub fn semget(caller: &mut Caller<impl Machine>, given @ [_, count, ..]: Arguments) -> Admission {
    let set = Pending::GetSemaphores((count as u16).into());
    expect(caller, set, &[Int, Int, Int], Returns::Number, given)
}

pub fn shmget(caller: &mut Caller<impl Machine>, given @ [_, size, ..]: Arguments) -> Admission {
    expect(caller, Pending::GetSegment(size), &[Int, Long, Int], Returns::Number, given)
}

pub fn remove_segment(caller: &mut Caller<impl Machine>, given @ [id, ..]: Arguments) -> Admission {
    expect(caller, Pending::Remove(IpcId::Segment(id as u32)), &[Int, Int], Returns::Zero, given)
}

pub fn remove_semaphores(
    caller: &mut Caller<impl Machine>,
    given @ [id, ..]: Arguments,
) -> Admission {
    expect(
        caller,
        Pending::Remove(IpcId::Semaphores(id as u32)),
        &[Int, Int, Int],
        Returns::Zero,
        given,
    )
}

/// `IPC_STAT`
pub fn describe_segment(
    caller: &mut Caller<impl Machine>,
    given @ [id, ..]: Arguments,
) -> Admission {
    let status = Pending::SegmentStatus(Some(id as u32));
    expect(caller, status, &[Int, Int, Out(SEGMENT_STATUS)], Returns::Zero, given)
}

/// `SHM_STAT`
pub fn find_segment(caller: &mut Caller<impl Machine>, given: Arguments) -> Admission {
    expect(
        caller,
        Pending::SegmentStatus(None),
        &[Int, Int, Out(SEGMENT_STATUS)],
        Returns::Number,
        given,
    )
}

/// Notes the size in the status that either has written.
pub fn hear_status(caller: &mut Caller<impl Machine>, segment: u32) -> Result {
    let status = caller.thread.argument(2);
    let size = caller.user().get(status.wrapping_add(SEGMENT_SIZE))?;
    caller.process.ipc.hear_size(segment, size)
}
