// SPDX-License-Identifier: BSD-3-Clause
//! What has been written to one end of a channel, and not yet read.

use alloc::collections::VecDeque;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::cell::{Cell, RefCell};
use core::ops::RangeInclusive;

use super::turn::Turn;
use crate::files::OpenFile;
use crate::guards::Guard;
use crate::instance::instance;
use crate::kernel::{PATIENCE, Vetted};
use crate::linux::{EAGAIN, ECONNRESET, EIO, Peer, Result, Time, require};
use crate::memory::Buffers;

/// The most bytes in one real call, and so in a datagram.
pub const MAX_MESSAGE: usize = crate::machine::BLANK_SIZE;

/// The most of a stream that is queued before the kernel has been asked for room.
const MAX_PIECE: usize = 64 << 10;

/// A socket's `sun_path`, which is empty until it is bound.
pub type SharedName = Rc<RefCell<Vec<u8>>>;

/// What comes with a socket's bytes.
#[derive(Default)]
pub struct Envelope {
    pub files: Vec<Rc<OpenFile>>,
    /// The name of the socket that sent it.
    pub name: Option<SharedName>,
    pub sender: Peer,
}

struct Message {
    bytes: Vec<u8>,
    /// How many of them have been read.
    taken: usize,
    /// How many have been read or peeked at, if any reader has met it.
    seen: Option<usize>,
    envelope: Envelope,
}

#[derive(Clone, Copy)]
pub struct Reading {
    /// Each message is a datagram, of which one read takes all.
    pub is_framed: bool,
    /// It stays in the queue.
    pub peeks: bool,
}

/// What a read has found, besides the bytes.
#[derive(Default)]
pub struct Received {
    /// How long a datagram was, even if it did not fit.
    pub length: usize,
    pub envelope: Envelope,
}

#[derive(Default)]
pub struct Queue {
    messages: RefCell<VecDeque<Message>>,
    /// A writer has it while it tells the kernel of the last message.
    writing: Turn,
    /// Zeros that were read for bytes that a bad buffer then did not take.
    owed: Cell<usize>,
    /// A writer has died in a way that no member chose, so there may have been more to come.
    pub was_cut: Cell<bool>,
}

impl Queue {
    pub fn clear(&self) {
        self.messages.take();
        self.owed.take();
        self.was_cut.take();
    }

    /// Takes out the files that are on their way.
    pub fn take_files(&self) -> Vec<Rc<OpenFile>> {
        let mut messages = self.messages.borrow_mut();
        messages.iter_mut().flat_map(|message| message.envelope.files.drain(..)).collect()
    }

    /// How many bytes can be read. It is not yet known of those that a writer is announcing.
    pub fn unread(&self) -> RangeInclusive<usize> {
        let (messages, unread) = (self.messages.borrow(), |it: &Message| it.bytes.len() - it.taken);
        let all = messages.iter().map(unread).sum();
        all - messages.back().filter(|_| self.writing.is_taken()).map_or(0, unread)..=all
    }

    /// Adds bytes to a stream, for as long as `announce` gets the kernel to take their zeros.
    /// Up to `atomic` of them stay together.
    pub fn write(
        &self,
        from: &mut Buffers,
        mut envelope: Envelope,
        Writing { blocks, atomic }: Writing,
        mut announce: impl FnMut(usize) -> Result<u64>,
    ) -> Result<u64> {
        let (is_whole, mut sent) = (from.left() <= atomic, 0);
        loop {
            let next = Envelope { files: Vec::new(), name: envelope.name.clone(), ..envelope };
            let envelope = core::mem::replace(&mut envelope, next);
            let outcome = from.take(if is_whole { atomic } else { MAX_PIECE }).and_then(|bytes| {
                let message = Message { bytes, taken: 0, seen: None, envelope };
                self.add(message, blocks, is_whole, &mut announce)
            });
            match outcome {
                Ok(count) => sent += count as u64,
                Err(error) if sent == 0 => return Err(error),
                Err(_) => {}
            }
            if outcome.is_err() || sent < from.used() || from.left() == 0 {
                return Ok(sent);
            }
        }
    }

    /// Queues a message before its zeros can wake a reader, and takes back what they do not cover.
    fn add(
        &self,
        message: Message,
        blocks: bool,
        is_whole: bool,
        announce: impl FnOnce(usize) -> Result<u64>,
    ) -> Result<usize> {
        let length = message.bytes.len();
        let announced = self.writing.take(blocks, || {
            self.messages.borrow_mut().push_back(message);
            announce(length)
        })?;

        // Nothing has been added since. What a reader has seen was sent, whatever the kernel says.
        let Some(mut last) = self.messages.borrow_mut().pop_back() else { return Ok(length) };
        let sent = match (announced, last.seen.filter(|_| Guard::SeenIsSent.is_on())) {
            (Err(error), None) => return Err(error),
            _ if is_whole => length,
            // For `sendfile`, nothing sent means the end of its file.
            (Ok(0), None) => return Err(EIO),
            (announced, seen) => seen.unwrap_or(0).max(announced.unwrap_or(0) as usize),
        };
        last.bytes.truncate(sent);
        if last.taken < sent || is_whole {
            self.messages.borrow_mut().push_back(last);
        }
        Ok(sent)
    }

    /// Reads as many bytes as `hear` gets zeros from the kernel. With none, it is the end of the
    /// file only if the queue is empty and `is_closed` says that no more can come.
    pub fn read(
        &self,
        into: &mut Buffers,
        how: Reading,
        mut hear: impl FnMut(usize) -> Result<u64>,
        is_closed: impl Fn() -> bool,
    ) -> Result<Received> {
        let most = into.left().min(MAX_MESSAGE);
        let mut was_reset = false;
        for attempt in 0..PATIENCE {
            let heard = match self.owed.get().min(most) {
                0 => match hear(most) {
                    // Programs take this for an end of file.
                    Err(ECONNRESET) => {
                        was_reset = true;
                        0
                    }
                    heard => heard.vetted(&[EAGAIN])? as usize,
                },
                owed if how.peeks => owed,
                owed => self.owed.replace(self.owed.get() - owed).min(owed),
            };
            if (heard != 0 || how.is_framed) && !self.messages.borrow().is_empty() {
                return if how.is_framed {
                    self.take_datagram(into, how.peeks)
                } else {
                    self.take_bytes(into, heard, how.peeks)
                };
            }
            if !is_closed() {
                instance().tasks.sweep();
            }
            if Guard::TrueEnd.passes(is_closed() && self.messages.borrow().is_empty()) {
                require(Guard::Cut.passes(!self.was_cut.get()), EIO)?;
                return require(!was_reset, ECONNRESET).map(|()| Received::default());
            }
            wait!(nanosleep, &Time::milliseconds(attempt)).vetted(&[])?;
        }
        Err(EIO)
    }

    /// A read of no bytes still gets the files that come with the first.
    pub fn read_nothing(&self, peeks: bool) -> Received {
        let envelope = self.messages.borrow_mut().front_mut().map(|first| first.open(peeks));
        Received { length: 0, envelope: envelope.unwrap_or_default() }
    }

    fn take_datagram(&self, into: &mut Buffers, peeks: bool) -> Result<Received> {
        let mut messages = self.messages.borrow_mut();
        let first = &mut messages[0];
        let filled = into.fill(&first.bytes);
        first.seen = Some(first.bytes.len());
        let received = Received { length: first.bytes.len(), envelope: first.open(peeks) };
        if !peeks {
            messages.pop_front();
        }
        filled.map(|_| received)
    }

    fn take_bytes(&self, into: &mut Buffers, count: usize, peeks: bool) -> Result<Received> {
        let mut messages = self.messages.borrow_mut();
        let mut received = Received::default();
        let mut ending = Ok(());
        for message in messages.iter_mut() {
            let unread = &message.bytes[message.taken..];
            let part = &unread[..unread.len().min(count - received.length)];
            let before = into.used();
            ending = into.fill(part).map(drop);
            let given @ 1.. = (into.used() - before) as usize else { break };
            received.length += given;
            message.seen = message.seen.max(Some(message.taken + given));
            message.taken += if peeks { 0 } else { given };
            let earlier = core::mem::replace(&mut received.envelope, message.open(peeks));
            received.envelope.files.splice(..0, earlier.files);
            if ending.is_err() {
                break;
            }
        }
        while messages.pop_front_if(|first| first.taken == first.bytes.len()).is_some() {}
        if ending.is_err() && !peeks {
            self.owed.update(|owed| owed + count - received.length);
        }
        if received.length == 0 { ending.and(Err(EIO)) } else { Ok(received) }
    }
}

#[derive(Clone, Copy)]
pub struct Writing {
    pub blocks: bool,
    pub atomic: usize,
}

impl Message {
    /// Its files come once, unless it is only being looked at.
    fn open(&mut self, peeks: bool) -> Envelope {
        let Envelope { files, name, sender } = &mut self.envelope;
        let files = if peeks { files.clone() } else { core::mem::take(files) };
        Envelope { files, name: name.clone(), sender: *sender }
    }
}
