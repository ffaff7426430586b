// SPDX-License-Identifier: BSD-3-Clause
//! The control messages of `sendmsg` and `recvmsg`.

use alloc::vec::Vec;

use zerocopy::{FromBytes, IntoBytes};

use crate::linux::{ControlHeader, EINVAL, Fd, Result, SCM_RIGHTS, SOL_SOCKET};

pub const HEADER: usize = size_of::<ControlHeader>();
const ALIGNMENT: usize = 8;

/// The most descriptors in one message.
pub const MAX_DESCRIPTORS: usize = 253;

/// More than any message about a Unix socket needs.
pub const MAX_LENGTH: u64 = 20 << 10;

/// The kinds and contents of the messages in a buffer that are for the socket's own level.
pub fn parse(mut bytes: &[u8]) -> Result<Vec<(i32, &[u8])>> {
    let mut messages = Vec::new();
    while let Ok((header, _)) = ControlHeader::read_from_prefix(bytes) {
        let contents = bytes.get(HEADER..header.length as usize).ok_or(EINVAL)?;
        if header.level == SOL_SOCKET {
            messages.push((header.kind, contents));
        }
        bytes = bytes.get(padded(HEADER + contents.len())..).unwrap_or_default();
    }
    Ok(messages)
}

/// The descriptors in all of a buffer's messages.
pub fn descriptors(bytes: &[u8]) -> Result<Vec<Fd>> {
    let lists = parse(bytes)?.into_iter().filter(|&(kind, _)| kind == SCM_RIGHTS);
    Ok(lists
        .flat_map(|(_, list)| list.as_chunks().0)
        .map(|&number| Fd::from_le_bytes(number))
        .collect())
}

/// The room that messages of some length take.
pub fn padded(length: usize) -> usize {
    length.next_multiple_of(ALIGNMENT)
}

/// Adds a message to a buffer, with no padding after it.
pub fn append(bytes: &mut Vec<u8>, kind: i32, contents: &[u8]) {
    let header =
        ControlHeader { length: (HEADER + contents.len()) as u64, level: SOL_SOCKET, kind };
    bytes.resize(padded(bytes.len()), 0);
    bytes.extend_from_slice(header.as_bytes());
    bytes.extend_from_slice(contents);
}

pub fn message(kind: i32, contents: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    append(&mut bytes, kind, contents);
    bytes
}
