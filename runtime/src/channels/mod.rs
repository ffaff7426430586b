// SPDX-License-Identifier: BSD-3-Clause
//! Pipes and Unix sockets between members (I11).
//!
//! The bytes go through a [`Queue`] in the shared heap. A real pipe or socket carries as many
//! zeros, so that blocking, readiness and limits are Linux's. The queue is the truth, and the zeros
//! only wake.

mod names;
mod pipe;
mod queue;
mod socket;
mod turn;

pub use names::AbstractNames;
pub use pipe::{End, Pipe};
pub use queue::{Envelope, Received};
pub use socket::{Socket, Style};

use crate::guards::Guard;
use crate::instance::instance;
use crate::kernel::Vetted;
use crate::linux::{
    EAGAIN, ECONNREFUSED, ECONNRESET, EIO, EMSGSIZE, ENOBUFS, ENOTCONN, EPERM, EPIPE, ETOOMANYREFS,
    Result, require,
};

/// What a writer or a client gets of a call's result. Programs end quietly when the other side has
/// gone, so they hear of that only if `has_gone` bears it out.
fn delivery(told: Result<u64>, has_gone: impl Fn() -> bool) -> Result<u64> {
    match told {
        Err(EPIPE | ECONNRESET | ECONNREFUSED | ENOTCONN) if Guard::TrueDeparture.is_on() => {
            require(instance().tasks.bear_out(has_gone), EIO).and(told)
        }
        Err(EPIPE) => told,
        _ => told.vetted(&[EAGAIN, EMSGSIZE, EPERM, ENOBUFS, ETOOMANYREFS]),
    }
}
