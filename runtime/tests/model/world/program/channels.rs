// SPDX-License-Identifier: BSD-3-Clause
//! I11: a reader gets a prefix of what was written, and an end of file is true.

use std::rc::Rc;

use super::descriptors::{adopt, choose, receive, some_flags, using};
use super::{Room, is_excused, some_length, some_secret};
use crate::world::numbers::*;
use crate::world::truth::{Open, Stream};
use crate::world::{memory, note, one_in, pick};

pub fn lead(from: &Open, to: &Open, is_framed: bool) {
    let stream = Rc::new(Stream { ends: is_framed.then(Default::default), ..Stream::default() });
    from.to.replace(Some(stream.clone()));
    to.from.replace(Some(stream));
}

/// Whether an error says only to try again.
pub fn is_delay(error: Errno) -> bool {
    matches!(error, EAGAIN | ERESTARTSYS) || is_excused(error)
}

pub fn make(room: &Room) {
    let (result, flags) = (room.buffer(8), some_flags());
    let kind = pick(&[None, None, Some(SOCK_STREAM), Some(SOCK_SEQPACKET)]);
    let ends = [(); 2].map(|()| Open::new(None, kind.is_some()));
    lead(&ends[1], &ends[0], kind == Some(SOCK_SEQPACKET));
    let made = match kind {
        Some(kind) => {
            lead(&ends[0], &ends[1], kind == SOCK_SEQPACKET);
            sys!(socketpair, AF_UNIX, kind | flags, 0, result)
        }
        None => sys!(pipe2, result, flags),
    };
    if made.is_ok() {
        let numbers: [u32; 2] = memory::get(result).unwrap();
        numbers.into_iter().zip(ends).for_each(|(number, end)| adopt(number.into(), 0, end, flags));
    }
}

/// A `struct msghdr` for one buffer, and some control messages.
fn header(room: &Room, buffer: u64, length: u64, control: u64, control_length: u64) -> u64 {
    room.put(&[0, 0, room.put(&[buffer, length]), 1, control, control_length, 0])
}

/// A descriptor for a stream that nobody is writing to, since only then is the order known.
fn choose_writer(is_it: impl Fn(&Open) -> bool) -> Option<(u64, Rc<Open>, Rc<Stream>)> {
    let is_free =
        |open: &Open| open.to.borrow().as_ref().is_some_and(|it| it.offer.get().is_none());
    let (number, open) = choose(|open| is_free(open) && is_it(open))?;
    let stream = open.to.borrow().clone()?;
    Some((number, open, stream))
}

pub fn write(room: &Room) {
    let Some((number, open, stream)) = choose_writer(|_| true) else { return };
    let (bytes, start) = (some_secret(), stream.bytes.borrow().len());
    let (buffer, length) = (room.put(&bytes[..]), bytes.len() as u64);
    stream.offer.set(Some(start));
    stream.bytes.borrow_mut().extend(&bytes);
    stream.ends.iter().for_each(|ends| ends.borrow_mut().push(start + bytes.len()));

    let is_pipe = |open: &Open| !open.is_socket && open.to.borrow().is_some();
    let result = using(&open, || match choose(is_pipe).filter(|_| open.is_socket && one_in(2)) {
        Some((passed, file)) => {
            // Its number stays its own until the kernel has looked.
            let users = Rc::downgrade(&file);
            file.users.update(|users| users + 1);
            stream
                .files
                .borrow_mut()
                .extend(Some((start, file)).filter(|_| !stream.has_no_reader.get()));
            let rights = room.put(&[20, RIGHTS, passed]);
            let sent = sys!(sendmsg, number, header(room, buffer, length, rights, 24), 0);
            users.upgrade().inspect(|file| file.users.update(|users| users - 1));
            sent
        }
        None => sys!(write, number, buffer, length),
    });

    let end = start + result.unwrap_or(0) as usize;
    ensure!(stream.seen.get() <= end, "I11: a reader saw what a write did not send: {result:?}");
    stream.offer.set(None);
    stream.bytes.borrow_mut().truncate(end);
    if end == start {
        stream.ends.iter().for_each(|ends| _ = ends.borrow_mut().pop());
        let unsent = stream.files.borrow_mut().pop_back_if(|(at, _)| *at == start);
        drop(unsent);
    }
    match result {
        Ok(count) => ensure!(
            count == length || count != 0 && stream.ends.is_none(),
            "I11: a write gave {count}"
        ),
        Err(EPIPE | ECONNRESET | ECONNREFUSED) => {
            let is_broken = stream.has_no_reader.get() || stream.has_no_writer.get();
            ensure!(is_broken, "I11: a writer was told that its reader had gone");
            note("a broken pipe");
        }
        Err(error) => ensure!(is_delay(error), "I11: a write failed with {error}"),
    }
}

fn choose_reader() -> Option<(u64, Rc<Open>, Rc<Stream>)> {
    let (number, open) = choose(|open| open.from.borrow().is_some())?;
    let stream = open.from.borrow().clone()?;
    Some((number, open, stream))
}

pub fn read(room: &Room) {
    let Some((number, open, stream)) = choose_reader() else { return };
    let (length, is_bad) = (pick(&[some_length(), 6000]), !open.is_socket && one_in(10));
    let buffer = if is_bad { room.bad_buffer(length) } else { room.buffer(length) };
    let (peeks, control) = (open.is_socket && one_in(3), room.buffer(64));
    let result = using(&open, || match open.is_socket {
        _ if peeks => sys!(recvfrom, number, buffer, length, MSG_PEEK),
        true => sys!(recvmsg, number, header(room, buffer, length, control, 64), 0),
        false => sys!(readv, number, room.put(&[buffer, 1, buffer + 1, length - 1]), 2),
    });
    match result {
        Ok(0) | Err(ECONNRESET) => {
            let is_all = stream.read.get() == stream.bytes.borrow().len();
            ensure!(is_all && stream.has_no_writer.get(), "I11: an end of file came early");
            ensure!(!stream.is_cut.get(), "I11: a channel that the kernel cut ended as usual");
            note("an end of file");
        }
        Ok(count) => {
            let end = check_bytes(&stream, &memory::read(buffer, count).unwrap(), length);
            stream.seen.update(|seen| seen.max(end));
            if !peeks {
                stream.read.set(end);
                take_files(&stream, control);
            }
        }
        Err(error) => {
            ensure!(is_delay(error) || is_bad && error == EFAULT, "I11: a read failed with {error}")
        }
    }
}

/// Returns how far a read has got. It has got to the end of a datagram that did not fit.
fn check_bytes(stream: &Stream, bytes: &[u8], room: u64) -> usize {
    let (all, start) = (stream.bytes.borrow(), stream.read.get());
    let rest = all.get(start..).unwrap_or_default();
    ensure!(rest.starts_with(bytes), "I11: a reader got what was not written next");
    note("a channel's bytes");
    let Some(ends) = &stream.ends else { return start + bytes.len() };
    let end = ends.borrow().iter().copied().find(|&end| end > start).unwrap_or(start);
    ensure!(bytes.len() == (end - start).min(room as usize), "I11: a datagram's length is wrong");
    end
}

/// Takes the files that came with what has been read. Those with no number were lost by the kernel.
fn take_files(stream: &Stream, control: u64) {
    let mut numbers = (control + 16..control + memory::get::<u64>(control).unwrap()).step_by(4);
    let next = || stream.files.borrow_mut().pop_front_if(|(at, _)| *at < stream.read.get());
    while let Some((_, file)) = next() {
        match numbers.next() {
            Some(at) => receive(memory::get::<u32>(at).unwrap().into(), file, 0),
            None => file.cut(),
        }
        note("a passed descriptor");
    }
    ensure!(numbers.next().is_none(), "I11: a descriptor came that nobody sent");
}

pub fn count(room: &Room) {
    let (Some((number, open, stream)), result) = (choose_reader(), room.buffer(4)) else { return };
    if using(&open, || sys!(ioctl, number, FIONREAD, result)).is_ok() {
        let end = stream.read.get() + memory::get::<u32>(result).unwrap() as usize;
        let all = stream.bytes.borrow().len();
        let is_true = (stream.offer.get().unwrap_or(all)..=all).contains(&end);
        ensure!(is_true, "I11: FIONREAD miscounted");
    }
}

pub fn shut_down(_: &Room) {
    if let Some((number, open, stream)) = choose_writer(|open| open.is_socket) {
        // This is the end that a member has chosen, whoever else could have written.
        stream.has_no_writer.set(true);
        stream.is_cut.set(false);
        _ = using(&open, || sys!(shutdown, number, SHUT_WR));
    }
}
