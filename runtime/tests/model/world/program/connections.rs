// SPDX-License-Identifier: BSD-3-Clause
//! I11: a connection is between the members that made it, and is refused only if nobody listens.

use std::rc::Rc;

use super::Room;
use super::channels::{is_delay, lead};
use super::descriptors::{adopt, choose, forget, some_flags, using};
use crate::world::numbers::*;
use crate::world::truth::{Open, truth};
use crate::world::{below, memory, note, world};

const ADDRESS_SIZE: u64 = 8;

/// A private abstract name. Listeners have the first two.
fn address(name: u32) -> [u8; ADDRESS_SIZE as usize] {
    let [low, high, ..] = name.to_le_bytes();
    [AF_UNIX as u8, 0, 0, 0xd6, 0xd7, 0xd8, low, high]
}

fn bound_socket(room: &Room, name: u32) -> Option<(u64, Rc<Open>)> {
    let (flags, open) = (some_flags(), Open::new(None, true));
    let number = sys!(socket, AF_UNIX, SOCK_STREAM | flags, 0).ok()?;
    adopt(number, 0, open.clone(), flags);
    let bound = sys!(bind, number, room.put(&address(name)), ADDRESS_SIZE);
    ensure!(bound != Err(EADDRINUSE) || name < 2, "I10: a free name was said to be in use");
    bound.inspect_err(|_| forget(number)).ok().and(Some((number, open)))
}

pub fn listen(room: &Room) {
    let name = below(2) as u8;
    let Some((number, open)) = bound_socket(room, name.into()) else { return };
    match sys!(listen, number, 5) {
        Ok(_) => _ = truth(|truth| truth.listeners.insert(name, Rc::downgrade(&open))),
        Err(_) => forget(number),
    }
}

pub fn connect(room: &Room) {
    let (name, own) = (below(2) as u8, 2 + world().steps.get());
    let Some((number, client)) = bound_socket(room, own) else { return };
    let listener = truth(|truth| truth.listeners.get(&name).cloned()).unwrap_or_default();
    // No other thread gets to use the client's streams until it is connected.
    let (ends, server) = (Open::new(None, true), Open::new(None, true));
    lead(&ends, &server, false);
    lead(&server, &ends, false);
    listener
        .upgrade()
        .inspect(|it| _ = it.waiting.borrow_mut().insert(address(own).into(), server.clone()));
    drop(server);

    let target = room.put(&address(name.into()));
    match using(&client, || sys!(connect, number, target, ADDRESS_SIZE)) {
        Ok(_) => {
            client.from.swap(&ends.from);
            client.to.swap(&ends.to);
        }
        Err(error) => {
            let is_true = error == ECONNREFUSED && listener.strong_count() == 0;
            let is_refusal = matches!(error, EPIPE | ECONNRESET) && listener.strong_count() == 0;
            ensure!(is_true || is_refusal || is_delay(error), "I11: connect failed with {error}");
            if let Some(listener) = listener.upgrade() {
                let waiting = listener.waiting.borrow_mut().remove(&address(own)[..]);
                ensure!(waiting.is_some(), "I11: a connection failed that had been accepted");
            }
        }
    }
}

pub fn accept(room: &Room) {
    let Some((number, listener)) = choose(|open| !open.waiting.borrow().is_empty()) else { return };
    let (name, length) = (room.buffer(ADDRESS_SIZE), room.put(&(ADDRESS_SIZE as u32)));
    let Ok(accepted) = using(&listener, || sys!(accept4, number, name, length, 0)) else { return };
    let server = listener.waiting.borrow_mut().remove(&memory::read(name, ADDRESS_SIZE).unwrap());
    ensure!(server.is_some(), "I11: a connection came that no member had made");
    adopt(accepted, 0, server.unwrap_or_default(), 0);
    note("a connection");
}
