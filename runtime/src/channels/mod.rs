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

pub use names::AbstractNames;
pub use pipe::{End, Pipe};
pub use queue::{Envelope, Received};
pub use socket::{Socket, Style};
