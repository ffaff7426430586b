// SPDX-License-Identifier: BSD-3-Clause
//! A name for each of the Guardian's defences, which stands in the code where the defence does.
//!
//! Every guard is always on, and costs nothing, unless the build has the feature `removable`. Tests
//! use that to show that an attack works once its guard is gone.

#![no_std]
#![forbid(unsafe_code)]

macro_rules! guards {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// One check, flush or wipe.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Guard { $($(#[$doc])* $name,)* }

        impl Guard {
            /// Every guard. A guard's number is its index here.
            pub const ALL: &[Self] = &[$(Self::$name,)*];
        }
    };
}

mod list;
#[cfg(feature = "removable")]
mod removal;

pub use list::Guard;

impl Guard {
    /// Whether the guard is in force.
    #[cfg(not(feature = "removable"))]
    #[inline(always)]
    pub const fn is_on(self) -> bool {
        true
    }

    /// Whether the guard lets something pass that does or does not meet its condition.
    #[inline(always)]
    pub fn passes(self, condition: bool) -> bool {
        condition || !self.is_on()
    }

    /// Fails unless the guard's condition holds.
    #[inline(always)]
    pub fn require<E>(self, condition: bool, failure: E) -> Result<(), E> {
        if self.passes(condition) { Ok(()) } else { Err(failure) }
    }
}
