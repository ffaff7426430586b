// SPDX-License-Identifier: BSD-3-Clause
//! What sending and receiving on a socket have in common.

use alloc::vec::Vec;

use super::sockets::private_socket;
use super::{PASS, Reply, control};
use crate::kernel::Argument;
use crate::linux::{Arguments, EINVAL, EMSGSIZE, MessageHeader, Result, Span, require};
use crate::memory::{self, Buffers};
use crate::tasks::Task;

/// `sizeof(struct mmsghdr)`, whose `msg_len` follows its header, and the most in one call.
const BATCH_ENTRY: u64 = 64;
const MAX_BATCH: u32 = 1024;

/// A header with one buffer and some control messages.
pub fn header_for(span: &Span, control: &[u8]) -> MessageHeader {
    let control_length = control.len() as u64;
    MessageHeader {
        spans: span.word(),
        span_count: 1,
        control: control.word(),
        control_length,
        ..MessageHeader::default()
    }
}

pub fn control_of(header: &MessageHeader) -> Result<Vec<u8>> {
    require(header.control_length <= control::MAX_LENGTH, EINVAL)?;
    memory::get_many(header.control, header.control_length as usize)
}

pub fn buffers_of(header: &MessageHeader) -> Result<Buffers> {
    require(header.name == 0 || header.name_length.cast_signed() >= 0, EINVAL)?;
    require(header.span_count <= MAX_BATCH.into(), EMSGSIZE)?;
    Buffers::listed(header.spans, header.span_count)
}

/// Acts on each message of an array until one fails, which is an error only if it is the first.
pub(super) fn batch(
    task: &Task,
    [number, array, count, ..]: Arguments,
    act: impl Fn(u64, bool) -> Result<u64>,
) -> Result<Reply> {
    let file = task.file(number)?;
    if private_socket(&file)?.is_none() && file.is_network() {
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
