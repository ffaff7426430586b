// SPDX-License-Identifier: BSD-3-Clause
//! Unix sockets. Who is connected to whom is decided here. If the kernel pairs the real sockets
//! otherwise, it only wakes the wrong readers.

use alloc::collections::BTreeMap;
use alloc::rc::{Rc, Weak};
use alloc::vec::Vec;
use core::cell::{Cell, RefCell};
use core::ops::RangeInclusive;

use super::delivery;
use super::names::RealAddress;
use super::queue::{Envelope, MAX_MESSAGE, Queue, Reading, Received, SharedName, Writing};
use super::turn::Turn;
use crate::files::Kind;
use crate::guards::Guard;
use crate::instance::instance;
use crate::kernel::Vetted;
use crate::linux::{
    EAGAIN, ECONNREFUSED, EINVAL, EISCONN, EMSGSIZE, ENOTCONN, EOPNOTSUPP, EPROTOTYPE, Fd, Peer,
    Result, require,
};
use crate::memory::Buffers;

const ADDRESS_SIZE: usize = size_of::<RealAddress>();

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Stream,
    Datagrams,
    /// Datagrams over a connection.
    Packets,
}

enum State {
    Fresh,
    /// The connections that wait to be accepted, by the ids of their clients.
    Listening(BTreeMap<u64, Rc<Socket>>),
    Connected(Link),
    /// It has been given a public address, and is the kernel's from then on.
    Public,
}

/// The other end of a connection, whose name and owner stay known after it has closed.
struct Link {
    socket: Weak<Socket>,
    name: SharedName,
    owner: Peer,
}

pub struct Socket {
    id: u64,
    pub style: Style,
    state: RefCell<State>,
    name: SharedName,
    has_real_name: Cell<bool>,
    /// Who last made it listen or connect.
    owner: Cell<Peer>,
    inbox: Rc<Queue>,
    /// Two readers at once could each get the other's real descriptors.
    reading: Turn,
    /// Either end has shut down the way to its inbox.
    is_shut: Cell<bool>,
    /// It has shut down its own writing.
    is_mute: Cell<bool>,
    /// A listener has taken up its connection.
    is_accepted: Cell<bool>,
    /// A process that had it has died in a way that no member chose.
    was_cut: Cell<bool>,
    /// `SO_PASSCRED`
    pub passes_credentials: Cell<bool>,
}

impl Socket {
    pub fn new(style: Style, owner: Peer) -> Rc<Self> {
        Rc::new(Self {
            id: instance().ids.next(),
            style,
            state: RefCell::new(State::Fresh),
            name: SharedName::default(),
            has_real_name: Cell::new(false),
            owner: Cell::new(owner),
            inbox: Rc::default(),
            reading: Turn::default(),
            is_shut: Cell::new(false),
            is_mute: Cell::new(false),
            is_accepted: Cell::new(false),
            was_cut: Cell::new(false),
            passes_credentials: Cell::new(false),
        })
    }

    pub fn pair(style: Style, owner: Peer) -> [Rc<Self>; 2] {
        let [one, other] = [Self::new(style, owner), Self::new(style, owner)];
        one.link_to(&other);
        other.link_to(&one);
        [one, other]
    }

    fn link_to(&self, other: &Rc<Self>) {
        let link = Link {
            socket: Rc::downgrade(other),
            name: other.name.clone(),
            owner: other.owner.get(),
        };
        self.state.replace(State::Connected(link));
    }

    fn with_link<T>(&self, look: impl FnOnce(&Link) -> T) -> Option<T> {
        if let State::Connected(link) = &*self.state.borrow() { Some(look(link)) } else { None }
    }

    fn peer(&self) -> Option<Rc<Self>> {
        self.with_link(|link| link.socket.upgrade())?
    }

    pub fn name(&self) -> Vec<u8> {
        self.name.borrow().clone()
    }

    pub fn peer_name(&self) -> Option<Vec<u8>> {
        self.with_link(|link| link.name.borrow().clone())
    }

    /// `SO_PEERCRED`
    pub fn peer_owner(&self) -> Peer {
        match &*self.state.borrow() {
            State::Connected(link) => link.owner,
            State::Listening(_) => self.owner.get(),
            _ => Peer { pid: 0, user: u32::MAX, group: u32::MAX },
        }
    }

    pub fn is_public(&self) -> bool {
        matches!(*self.state.borrow(), State::Public)
    }

    /// Whether it has had no part in a private channel, and so may still become public.
    pub fn is_unused(&self) -> bool {
        matches!(*self.state.borrow(), State::Fresh) && self.name.borrow().is_empty()
    }

    pub fn make_public(&self) {
        self.state.replace(State::Public);
    }

    /// Whether nobody is left to read what it writes.
    pub fn is_unheard(&self) -> bool {
        self.peer().is_none_or(|peer| peer.is_shut.get())
    }

    pub fn real_address(&self) -> Result<RealAddress> {
        instance().abstract_names.real_address(self.id)
    }

    fn bind_real(&self, real: Fd) -> Result {
        if !self.has_real_name.get() {
            call!(bind, real, &self.real_address()?, ADDRESS_SIZE).vetted(&[])?;
            self.has_real_name.set(true);
        }
        Ok(())
    }

    /// Gives it a name, if `claim` can make that lead to it.
    pub fn bind(&self, real: Fd, name: &[u8], claim: impl FnOnce() -> Result) -> Result {
        require(self.name.borrow().is_empty(), EINVAL)?;
        self.bind_real(real)?;
        claim()?;
        self.name.replace(name.to_vec());
        Ok(())
    }

    pub fn listen(&self, real: Fd, backlog: u64, owner: Peer) -> Result {
        require(!self.name.borrow().is_empty() || self.style == Style::Datagrams, EINVAL)?;
        call!(listen, real, backlog).vetted(&[EINVAL, EOPNOTSUPP])?;
        let mut state = self.state.borrow_mut();
        if let State::Fresh = *state {
            *state = State::Listening(BTreeMap::new());
        }
        self.owner.set(owner);
        Ok(())
    }

    pub fn connect(self: &Rc<Self>, real: Fd, target: Rc<Self>, owner: Peer) -> Result {
        require(target.style == self.style, EPROTOTYPE)?;
        let (address, weak) = (target.real_address()?, Rc::downgrade(&target));
        let connect = || delivery(wait!(connect, real, &address, ADDRESS_SIZE), || is_deaf(&weak));
        if self.style == Style::Datagrams {
            drop(target);
            connect()?;
            self.link_to(&weak.upgrade().ok_or(ECONNREFUSED)?);
            return Ok(());
        }
        require(self.peer_name().is_none(), EISCONN)?;
        require(matches!(*self.state.borrow(), State::Fresh), EINVAL)?;
        // The real name tells whoever accepts which connection that is.
        self.bind_real(real)?;
        self.owner.set(owner);
        let server = Self::new(self.style, target.owner.get());
        server.name.replace(target.name());
        server.passes_credentials.set(target.passes_credentials.get());
        server.link_to(self);
        match &mut *target.state.borrow_mut() {
            State::Listening(waiting) => waiting.insert(self.id, server.clone()),
            _ => return Err(ECONNREFUSED),
        };
        self.link_to(&server);

        // Neither may be kept open by this wait.
        drop((target, server));
        match connect() {
            // Otherwise its next connection would also get what this one's server writes.
            Err(error) if !(self.is_accepted.get() && Guard::Accepted.is_on()) => {
                weak.upgrade().and_then(|listener| listener.take_waiting(self.id));
                self.state.replace(State::Fresh);
                self.inbox.was_cut.take();
                Err(error)
            }
            _ => Ok(()),
        }
    }

    fn take_waiting(&self, client: u64) -> Option<Rc<Self>> {
        match &mut *self.state.borrow_mut() {
            State::Listening(waiting) => waiting.remove(&client),
            _ => None,
        }
    }

    /// Returns a member's connection, and its real descriptor. A stranger's is closed.
    pub fn accept(&self, real: Fd, flags: u64) -> Result<(Rc<Self>, u64)> {
        loop {
            let (mut client, mut length) = (RealAddress::default(), ADDRESS_SIZE as u32);
            let accepted = wait!(accept4, real, &mut client, &mut length, flags)
                .vetted(&[EAGAIN, EINVAL, EOPNOTSUPP])?;
            match self.take_waiting(client.socket) {
                Some(connection) => {
                    connection.peer().inspect(|client| client.is_accepted.set(true));
                    return Ok((connection, accepted));
                }
                None => _ = call!(close, accepted),
            }
        }
    }

    pub fn shut_down(&self, reading: bool, writing: bool) {
        self.is_shut.update(|is_shut| is_shut || reading);
        self.is_mute.update(|is_mute| is_mute || writing);
        if let Some(peer) = self.peer().filter(|_| writing && self.style != Style::Datagrams) {
            peer.is_shut.set(true);
        }
    }

    /// Sends to its peer, or else to the socket named. `announce` sends the zeros.
    pub fn send(
        &self,
        to: Option<Rc<Self>>,
        from: &mut Buffers,
        envelope: Envelope,
        blocks: bool,
        mut announce: impl FnMut(usize) -> Result<u64>,
    ) -> Result<u64> {
        let is_for_peer = to.is_none();
        // With nobody there, the bytes go nowhere and the kernel says why.
        let to = to.or_else(|| self.peer()).map(|to| (Rc::downgrade(&to), to.inbox.clone()));
        let (to, inbox) = to.unwrap_or_default();
        let mut announce =
            |length| delivery(announce(length), || self.is_mute.get() || is_deaf(&to));
        let envelope = Envelope { name: Some(self.name.clone()), ..envelope };
        match self.style {
            Style::Stream if from.left() == 0 => announce(0),
            Style::Stream => inbox.write(from, envelope, Writing { blocks, atomic: 0 }, announce),
            _ if from.left() > MAX_MESSAGE => Err(EMSGSIZE),
            _ => {
                let sent =
                    inbox.write(from, envelope, Writing { blocks, atomic: MAX_MESSAGE }, announce);
                // As on Linux, a datagram socket learns so that its peer has closed.
                if sent == Err(ECONNREFUSED) && is_for_peer && self.style == Style::Datagrams {
                    self.state.replace(State::Fresh);
                }
                sent
            }
        }
    }

    /// `hear` receives the zeros.
    pub fn receive(
        &self,
        into: &mut Buffers,
        peeks: bool,
        blocks: bool,
        mut hear: impl FnMut(usize) -> Result<u64>,
    ) -> Result<Received> {
        let is_connected = self.with_link(|_| ()).is_some();
        require(is_connected || self.style != Style::Stream, EINVAL)?;
        require(is_connected || self.style != Style::Packets, ENOTCONN)?;
        if self.style == Style::Stream && into.left() == 0 {
            return hear(0).map(|_| self.inbox.read_nothing(peeks)).vetted(&[EAGAIN]);
        }
        let is_abandoned = || self.style != Style::Datagrams && self.peer().is_none();
        let how = Reading { is_framed: self.style != Style::Stream, peeks };
        let is_closed = || self.is_shut.get() || is_abandoned();
        self.reading.take(blocks, || self.inbox.read(into, how, hear, is_closed))?
    }

    pub fn unread(&self) -> RangeInclusive<usize> {
        self.inbox.unread()
    }

    pub fn cut(&self) {
        self.was_cut.set(true);
        if let Some(peer) = self.peer().filter(|peer| !peer.is_shut.get()) {
            peer.inbox.was_cut.set(true);
        }
    }
}

/// Whether a socket has been closed, or takes no more.
fn is_deaf(socket: &Weak<Socket>) -> bool {
    socket.upgrade().is_none_or(|socket| socket.is_shut.get())
}

/// What was on its way to it is lost. If the kernel has seen to that, those channels are cut too.
impl Drop for Socket {
    fn drop(&mut self) {
        instance().abstract_names.forget(self.style, &self.name.borrow());
        let mut cuts = self.was_cut.get() && Guard::CutInFlight.is_on();
        if cuts && let State::Listening(waiting) = self.state.get_mut() {
            waiting.values().for_each(|connection| connection.cut());
        }
        // Each may be a socket with more on their way. They go in turn, to spare the stack.
        let mut files = self.inbox.take_files();
        while let Some(file) = files.pop() {
            if let (1, Kind::Socket(socket)) = (Rc::strong_count(&file), &file.kind) {
                cuts |= socket.was_cut.get();
                files.extend(socket.inbox.take_files());
            }
            if cuts {
                file.cut();
            }
        }
    }
}
