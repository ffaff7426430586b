// SPDX-License-Identifier: BSD-3-Clause
//! Pipes, and FIFOs at private paths.

use alloc::rc::Rc;
use core::cell::Cell;
use core::ops::RangeInclusive;

use super::delivery;
use super::queue::{Envelope, Queue, Reading, Writing};
use crate::linux::{Fd, Open, PIPE_BUF, Result};
use crate::machine::blank;
use crate::memory::Buffers;
use crate::waiters::{LOOK_AGAIN, Waiters};

/// Those who have a pipe open for reading, or those for writing.
#[derive(Default)]
struct Side {
    now: Cell<u32>,
    ever: Cell<u64>,
}

#[derive(Default)]
pub struct Pipe {
    queue: Queue,
    readers: Side,
    writers: Side,
    openers: Waiters,
}

/// One opening of a pipe.
pub struct End {
    pub pipe: Rc<Pipe>,
    flags: Open,
}

impl Pipe {
    pub fn has_readers(&self) -> bool {
        self.readers.now.get() != 0
    }

    pub fn open(self: &Rc<Self>, flags: Open) -> End {
        let end = End { pipe: self.clone(), flags };
        for side in end.sides() {
            side.now.update(|now| now + 1);
            side.ever.update(|ever| ever + 1);
        }
        self.openers.wake();
        end
    }
}

impl End {
    fn sides(&self) -> impl Iterator<Item = &Side> {
        let reading = self.flags.reads().then_some(&self.pipe.readers);
        reading.into_iter().chain(self.flags.writes().then_some(&self.pipe.writers))
    }

    /// Waits until a FIFO has been opened the other way too.
    pub fn await_partner(&self) -> Result {
        let other = if self.flags.reads() { &self.pipe.writers } else { &self.pipe.readers };
        let before = other.ever.get();
        while other.now.get() == 0 && other.ever.get() == before {
            self.pipe.openers.wait(LOOK_AGAIN)?;
        }
        Ok(())
    }

    pub fn read(&self, real: Fd, into: &mut Buffers) -> Result<u64> {
        if into.left() == 0 {
            return Ok(0);
        }
        let (pipe, how) = (&self.pipe, Reading { is_framed: false, peeks: false });
        let hear = |most| wait!(read, real, blank(), most);
        let received = pipe.queue.read(into, how, hear, || pipe.writers.now.get() == 0)?;
        Ok(received.length as u64)
    }

    pub fn write(&self, real: Fd, from: &mut Buffers, blocks: bool) -> Result<u64> {
        if from.left() == 0 {
            return Ok(0);
        }
        let announce =
            |length| delivery(wait!(write, real, blank(), length), || !self.pipe.has_readers());
        self.pipe.queue.write(
            from,
            Envelope::default(),
            Writing { blocks, atomic: PIPE_BUF },
            announce,
        )
    }

    pub fn unread(&self) -> RangeInclusive<usize> {
        self.pipe.queue.unread()
    }

    pub fn cut(&self) {
        if self.flags.writes() {
            self.pipe.queue.was_cut.set(true);
        }
    }
}

impl Drop for End {
    fn drop(&mut self) {
        self.sides().for_each(|side| side.now.update(|now| now - 1));
        if self.pipe.readers.now.get() == 0 && self.pipe.writers.now.get() == 0 {
            self.pipe.queue.clear();
        }
    }
}
