// SPDX-License-Identifier: BSD-3-Clause
//! A name for each of the runtime's checks on the kernel, which stands in the code where the check
//! does. In a process they are always on. The host model switches each off, to see a lie then work.

use crate::kernel::caught_lying;
use crate::machine;

macro_rules! guards {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// One check.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Guard { $($(#[$doc])* $name,)* }

        impl Guard {
            /// Every guard.
            #[cfg(not(target_os = "none"))]
            pub const ALL: &[Self] = &[$(Self::$name,)*];
        }
    };
}

guards! {
    // Descriptors
    /// A new descriptor's number is not in use.
    FreshNumber,
    /// It is the one that the program expects.
    LowestNumber,
    /// A `close` is never made twice.
    OneClose,

    // Files
    /// The kernel's errors say nothing of a private file or channel.
    VettedError,
    /// A file that a change has left half done cannot be read.
    Damage,
    /// A name in a public folder cannot lead out of it.
    EntryName,
    /// No path leads through a process to the kernel's files.
    MembersOnly,

    // Channels
    /// A channel ends only when it is empty, and nobody can write to it.
    TrueEnd,
    /// It does not end as usual if the kernel has killed a writer.
    Cut,
    /// Nor if it has lost a writer's descriptor on its way.
    CutInFlight,
    /// A writer hears that its reader has gone only if that is so.
    TrueDeparture,
    /// What a reader has seen has been sent.
    SeenIsSent,
    /// A connection that has been accepted has been made.
    Accepted,
    /// `FIONREAD` counts what can be read.
    TrueCount,

    // Processes
    /// A new process's id is not that of a member.
    FreshPid,
    /// A wait reports a child that it was for.
    WantedChild,
    /// It reports only what it was asked to.
    WantedEvent,
    /// A child that it says has ended cannot run again.
    TrueDeath,
    /// The status is the one that the child gave.
    TrueStatus,
    /// It does not deny a child that there is.
    TrueAbsence,
    /// A member that is alive is not said to have gone.
    TrueLife,
    /// An exec's new program starts only once the old one cannot run.
    OldProgramGone,
    /// The first arguments and variables lie in the kernel's own memory.
    PublicArguments,
}

impl Guard {
    #[inline(always)]
    pub(crate) fn is_on(self) -> bool {
        machine::is_on(self)
    }

    /// Whether it lets something pass that does or does not meet its condition.
    #[inline(always)]
    pub(crate) fn passes(self, condition: bool) -> bool {
        condition || !self.is_on()
    }

    /// Stops the instance unless a condition holds, as it always does under Linux.
    #[inline(always)]
    pub(crate) fn insist(self, condition: bool) {
        if !self.passes(condition) {
            caught_lying();
        }
    }
}
