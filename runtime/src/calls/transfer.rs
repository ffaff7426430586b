// SPDX-License-Identifier: BSD-3-Clause
//! Calls that move bytes from one descriptor to another. If either is private, the runtime reads
//! and writes them itself.

use alloc::rc::Rc;
use alloc::vec::Vec;

use blindfold_abi::syscall::Syscall;

use super::{PASS, Reply, io};
use crate::files::{Kind, MAX_SIZE, OpenFile};
use crate::kernel::Argument;
use crate::linux::{
    Arguments, EAGAIN, EBADF, EINVAL, EISDIR, ESPIPE, EXDEV, Fd, Open, PIPE_BUF, Poll, Result,
    S_IFREG, Time, require,
};
use crate::memory::{self, Buffers};
use crate::tasks::Task;

const PIECE: u64 = 64 << 10;
const MAX_TOTAL: u64 = 64 << 20;
const SEEK_SET: u64 = 0;
const SEEK_CUR: u64 = 1;
const SPLICE_F_NONBLOCK: u64 = 2;

/// One side of a transfer.
struct Side {
    file: Rc<OpenFile>,
    number: Fd,
    /// Where the program keeps its offset, or 0 if it goes by the file's position.
    pointer: u64,
}

impl Side {
    fn new(task: &Task, number: u64, pointer: u64) -> Result<Self> {
        Ok(Self { file: task.file(number)?, number: number as Fd, pointer })
    }

    fn is_public(&self) -> bool {
        self.file.private().is_none()
    }

    fn given_offset(&self) -> Result<Option<u64>> {
        let offset = memory::get_optional::<u64>(self.pointer)?;
        require(offset.is_none_or(|offset| offset <= MAX_SIZE), EINVAL).and(Ok(offset))
    }

    /// What cannot seek cannot take back what the other side then refuses, so it is no source.
    fn offset(&self) -> Result<u64> {
        match self.given_offset()? {
            given if self.file.is_channel() && !self.is_public() => {
                Err(if given.is_some() { ESPIPE } else { EINVAL })
            }
            Some(offset) => Ok(offset),
            None if self.is_public() => {
                let offset = call!(lseek, self.number, 0, SEEK_CUR).ok();
                offset.filter(|&offset| offset <= MAX_SIZE).ok_or(EINVAL)
            }
            None => Ok(self.file.position.get()),
        }
    }

    fn move_to(&self, offset: u64) -> Result {
        match self.pointer {
            0 if self.is_public() => _ = call!(lseek, self.number, offset, SEEK_SET)?,
            0 => self.file.position.set(offset),
            pointer => memory::put(pointer, &offset)?,
        }
        Ok(())
    }

    /// Gives up to so many bytes from an offset. The image's never change, so they need no buffer.
    fn read<'a>(&self, buffer: &'a mut Vec<u8>, offset: u64, length: u64) -> Result<&'a [u8]> {
        if let Kind::Signed(signed) = self.file.kind {
            let rest = signed.bytes().get(offset as usize..).unwrap_or_default();
            return Ok(&rest[..rest.len().min(length as usize)]);
        }
        buffer.resize(length as usize, 0);
        let start = buffer.as_mut_slice().word();
        let got = match self.is_public() {
            true => wait!(pread64, self.number, start, length, offset),
            false => {
                io::read(&self.file, self.number, &mut Buffers::one(start, length)?, Some(offset))
            }
        };
        Ok(&buffer[..got? as usize])
    }

    /// Puts in a private pipe what fits, and waits only if nothing does.
    fn fill_pipe(&self, task: &Task, from: &mut Buffers, may_wait: bool) -> Result<u64> {
        const POLLOUT: u16 = 4;
        let mut written = 0;
        let mut step = |may_wait: bool| {
            let mut poll = Poll { descriptor: self.number, events: POLLOUT, returned: 0 };
            require(may_wait || call!(ppoll, &mut poll, 1, &mut Time::default()) == Ok(1), EAGAIN)?;
            let piece = from.take(PIPE_BUF)?;
            let piece = &mut Buffers::one(piece[..].word(), piece.len() as u64)?;
            io::write(task, &self.file, self.number, piece, None, false)
        };
        loop {
            match step(may_wait && written == 0) {
                Err(error) if written == 0 => return Err(error),
                Ok(0) | Err(_) => return Ok(written),
                Ok(count) => written += count,
            }
        }
    }

    fn write(&self, task: &Task, bytes: &[u8], may_wait: bool) -> Result<u64> {
        let (offset, buffers) =
            (self.given_offset()?, &mut Buffers::one(bytes.word(), bytes.len() as u64)?);
        let written = match offset {
            None if matches!(self.file.kind, Kind::Pipe(_)) => {
                self.fill_pipe(task, buffers, may_wait)
            }
            _ if !self.is_public() => {
                io::write(task, &self.file, self.number, buffers, offset, false)
            }
            Some(offset) => wait!(pwrite64, self.number, bytes, bytes.len(), offset),
            None => wait!(write, self.number, bytes, bytes.len()),
        }?;
        offset.map_or(Ok(()), |offset| self.move_to(offset + written)).and(Ok(written))
    }
}

fn transfer(task: &Task, from: &Side, to: &Side, count: u64, may_wait: bool) -> Result<Reply> {
    if from.is_public() && to.is_public() {
        return PASS;
    }
    require(from.is_public() || from.file.flags.get().reads(), EBADF)?;
    require(to.is_public() || to.file.flags.get().writes(), EBADF)?;
    require(!to.file.has(Open::APPEND), EINVAL)?;
    let (start, count) = (from.offset()?, count.min(MAX_TOTAL));
    let (mut buffer, mut moved) = (Vec::new(), 0);
    while moved < count {
        let piece = from.read(&mut buffer, start + moved, PIECE.min(count - moved));
        let step = piece.and_then(|piece| match piece {
            [] => Ok(0),
            _ => to.write(task, piece, may_wait && moved == 0),
        });
        let written = if moved == 0 { step? } else { step.unwrap_or(0) };
        moved += written;
        if written < PIECE {
            break;
        }
    }
    from.move_to(start + moved).and(Ok(Reply::Value(moved)))
}

pub fn sendfile(task: &Task, [to, from, offset, count, ..]: Arguments) -> Result<Reply> {
    transfer(task, &Side::new(task, from, offset)?, &Side::new(task, to, 0)?, count, true)
}

pub fn splice(
    task: &Task,
    [from, from_offset, to, to_offset, count, flags]: Arguments,
) -> Result<Reply> {
    let (from, to) = (Side::new(task, from, from_offset)?, Side::new(task, to, to_offset)?);
    require(to.is_public() || matches!(to.file.kind, Kind::Pipe(_)), EINVAL)?;
    transfer(task, &from, &to, count, flags & SPLICE_F_NONBLOCK == 0)
}

pub fn copy_file_range(
    task: &Task,
    [from, from_offset, to, to_offset, count, flags]: Arguments,
) -> Result<Reply> {
    let (from, to) = (Side::new(task, from, from_offset)?, Side::new(task, to, to_offset)?);
    require(from.is_public() == to.is_public(), EXDEV)?;
    for node in [from.file.private(), to.file.private()].into_iter().flatten() {
        require(!node.is_folder(), EISDIR)?;
        require(node.kind() == Some(S_IFREG) && flags as u32 == 0, EINVAL)?;
    }
    require(!to.file.has(Open::APPEND), EBADF)?;
    if !from.is_public() && from.file.file_id() == to.file.file_id() {
        require(from.offset()?.abs_diff(to.offset()?) >= count, EINVAL)?;
    }
    transfer(task, &from, &to, count, true)
}

pub fn vmsplice(
    task: &Task,
    given @ [number, spans, count, flags, ..]: Arguments,
) -> Result<Reply> {
    let side = Side::new(task, number, 0)?;
    match side.file.kind {
        _ if side.is_public() => PASS,
        Kind::Pipe(_) if side.file.flags.get().writes() => {
            let from = &mut Buffers::listed(spans, count)?;
            side.fill_pipe(task, from, flags & SPLICE_F_NONBLOCK == 0).map(Reply::Value)
        }
        Kind::Pipe(_) => io::read_call(task, Syscall::readv, given),
        _ => Err(EBADF),
    }
}

/// Passes a call whose descriptors are all public.
pub fn only_public(task: &Task, numbers: &[u64]) -> Result<Reply> {
    numbers
        .iter()
        .try_for_each(|&number| require(task.file(number)?.private().is_none(), EINVAL))
        .and(PASS)
}
