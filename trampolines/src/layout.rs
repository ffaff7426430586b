// SPDX-License-Identifier: BSD-3-Clause
//! What the adapter needs to know about the built trampolines.

use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The last bytes of the build, which `link.ld` writes. Offsets count from its first byte.
#[derive(Clone, Copy, Debug, FromBytes)]
#[repr(C)]
pub struct Layout {
    /// Where a sensitive process starts.
    pub entry: U32,
    /// Where its signal handlers return to.
    pub signal_return: U32,
    /// Where the public stub starts.
    pub stub: U32,
    /// Where the stub's code ends. In a copy, its [`StubArguments`] follow.
    pub stub_end: U32,
    /// How many pages of zeros must follow the build's last page.
    pub scratch_pages: U32,
}

/// What the public stub tells the kernel.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct StubArguments {
    /// Where the header lies in the file.
    pub header_offset: U64,
    /// The header's length.
    pub header_length: U64,
    /// How far image page 0 lies after this structure, in memory.
    pub image_distance: U64,
}
