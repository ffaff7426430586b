// SPDX-License-Identifier: BSD-3-Clause
//! What is known of the system call that a thread is in.

use core::ops::{Range, RangeInclusive};

use super::{Action, Child, Ticket};
use crate::arch::linux::{Errno, Signal};
use crate::process::{DescriptorCopy, File, IpcId, LockWord, Socket, Source, Value};

/// Outside a call, this is the default.
#[derive(Default)]
pub struct OpenCall {
    pub pending: Pending,
    /// The greatest result that is no error.
    pub most: u64,
    /// How the kernel chose to end it, kept while the Guardian needs something.
    pub ending: Option<Ending>,
    /// The kernel was given only a part of the work, and the program gets this error after it.
    pub instead: Option<Errno>,
    /// Descriptors that were first heard of in this call, and may turn out not to be open.
    pub guesses: [Option<u32>; 2],
}

impl OpenCall {
    #[inline(always)]
    pub fn reset(&mut self) {
        if !matches!(self.pending, Pending::Nothing) {
            self.pending = Pending::Nothing;
        }
        self.most = 0;
        self.ending = None;
        self.instead = None;
        self.guesses = [None; 2];
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Success(u64),
    Error(Errno),
    /// The thread makes the call again.
    Restart,
    /// A seccomp filter has raised a signal in the call's place.
    Filtered,
}

/// What is left to do when the kernel ends a call.
#[derive(Default)]
pub enum Pending {
    #[default]
    Nothing,
    /// The call could not begin, so it can only fail.
    Refused,
    /// The runtime has said that a signal interrupted the call.
    Interrupted,
    /// The call has had its effect, and cannot be made again.
    Done,
    /// The call cannot return.
    Exit,
    /// The call can return only to fail. Its strings are granted one at a time, and its path always.
    Exec {
        arrays: [StringArray; 2],
        path: Range<u64>,
    },
    Batch(Batch),

    /// The process's flight is this thread's.
    Layout,
    /// The same, for this segment.
    Attach(u32),
    Clone(Ticket),
    /// The ticket has been spent.
    Child(Child),
    /// The Guardian has made a change to signals, which the process's own filter may yet forbid.
    /// This is what it replaced.
    Informed(Setting),

    /// The result is a new descriptor, for this file if it is one that the Guardian follows.
    Descriptor(Option<File>),
    /// This descriptor will lead to this file.
    Replace {
        number: u32,
        file: File,
    },
    /// The thread will have a table of descriptors of its own, without these.
    Unshare {
        copy: DescriptorCopy,
        closes: Option<RangeInclusive<u32>>,
    },
    /// The kernel has this token for an epoll registration.
    Watch(u64),

    /// The word that sizes a buffer, and its value. It may grow only with an error that says so.
    Sizing {
        address: u64,
        given: u32,
    },
    /// `F_GETLK`'s `l_pid`, which the kernel was not shown, and leaves alone if there is no lock.
    LockOwner(u32),
    /// A priority-inheriting lock, which must be free if the call succeeds.
    Lock(LockWord),
    /// One that was freed for the call.
    Unlock {
        lock: LockWord,
        was_free: bool,
    },

    /// The result is a segment of at least this size.
    GetSegment(u64),
    /// The result is a set of at least this many semaphores.
    GetSemaphores(u64),
    /// The call describes this segment, or else the one that its result names.
    SegmentStatus(Option<u32>),
    Remove(IpcId),

    /// The result is one of these signals.
    Await(u64),
    /// The call makes a timer, which sends this value or else its own id.
    Timer(Option<Value>),
    /// From now on a source sends this value, or none.
    Notify(Source, Option<Value>),
}

/// Something about signals that both the Guardian and the kernel keep.
#[derive(Clone, Copy)]
pub enum Setting {
    Action(Signal, Action),
    Mask(u64),
}

/// `argv` or `envp`, as far as the kernel has read it.
#[derive(Clone, Copy, Default)]
pub struct StringArray {
    pub start: u64,
    /// How many pointers may be read: one more than have been found not to be null.
    pub length: u64,
}

/// How far `sendmmsg` or `recvmmsg` has come. The call's greatest result counts the messages.
#[derive(Clone, Copy)]
pub struct Batch {
    pub receives: bool,
    pub socket: Option<Socket>,
    /// Whether the next message has been granted.
    pub is_granted: bool,
}
