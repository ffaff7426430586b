// SPDX-License-Identifier: BSD-3-Clause
//! Maps the program and its interpreter from the image, as `execve` would from their files.

use core::ops::Range;

use blindfold_abi::PAGE_SIZE;

use super::linux::{
    self, EINVAL, MAP_FIXED, MAP_FIXED_NOREPLACE, PROT_EXEC, PROT_NONE, PROT_WRITE, Result,
};
use crate::catalogue::{Catalogue, Executable, Segment};

/// An executable in memory.
pub struct Loaded {
    /// What was added to its addresses.
    pub bias: u64,
    /// The addresses that its segments span.
    pub span: Range<u64>,
    /// The start and end of its code, and of its data, as `/proc/PID/stat` has them.
    pub bounds: [u64; 4],
}

/// The start of the page that holds `address`.
pub fn page_start(address: u64) -> u64 {
    address & !(PAGE_SIZE - 1)
}

fn page_end(address: u64) -> u64 {
    address.next_multiple_of(PAGE_SIZE)
}

/// Loads `executable`, whose segments the adapter has checked.
pub fn load(catalogue: Catalogue, executable: &Executable) -> Result<Loaded> {
    let file = catalogue.file(executable.file.get()).ok_or(EINVAL)?;
    load_segments(catalogue.get(executable.segments), file.offset.get(), executable.alignment.get())
}

/// Loads the file that starts at `offset` in the adapted file. `alignment` is an [`Executable`]'s.
pub fn load_segments(segments: &[Segment], offset: u64, alignment: u64) -> Result<Loaded> {
    let start = page_start(segments.first().ok_or(EINVAL)?.address.get());
    let ends = segments.iter().map(|segment| segment.address.get() + segment.memory_size.get());
    let end = page_end(ends.fold(start, u64::max));

    let (at, slack, flags) = match alignment {
        0 => (start, 0, MAP_FIXED_NOREPLACE),
        alignment => (0, alignment - PAGE_SIZE, 0),
    };
    // SAFETY: the reservation replaces nothing.
    let reserved = unsafe { linux::map(at, end - start + slack, PROT_NONE, flags, None) }?;
    let bias = reserved.wrapping_sub(start).wrapping_add(slack) & !slack;
    if flags == MAP_FIXED_NOREPLACE && bias != 0 {
        return Err(EINVAL);
    }
    for segment in segments {
        // SAFETY: the segment lies in the reservation, which nothing uses yet.
        unsafe { map_segment(segment, bias, offset) }?;
    }
    let bounds = bounds(segments).map(|address| address.wrapping_add(bias));
    Ok(Loaded { bias, span: start.wrapping_add(bias)..end.wrapping_add(bias), bounds })
}

/// Linux's code spans the executable segments, and its data is the last segment.
fn bounds(segments: &[Segment]) -> [u64; 4] {
    let start = |segment: Option<&Segment>| segment.map_or(0, |it| it.address.get());
    let end = |segment: Option<&Segment>| segment.map_or(0, |it| (it.address + it.file_size).get());
    let code = || segments.iter().filter(|it| u64::from(it.protection.get()) & PROT_EXEC != 0);
    [start(code().next()), end(code().next_back()), start(segments.last()), end(segments.last())]
}

/// Maps a segment of the file that starts at `file_offset`.
///
/// # Safety
/// The pages that it covers must not be in use.
unsafe fn map_segment(segment: &Segment, bias: u64, file_offset: u64) -> Result<()> {
    let protection = segment.protection.get().into();
    let address = segment.address.get().wrapping_add(bias);
    let zeros = address + segment.file_size.get();
    let end = address + segment.memory_size.get();
    let mut next = page_start(address);
    if zeros > address {
        let offset = file_offset + page_start(segment.offset.get());
        // SAFETY: the caller gave up these pages.
        unsafe { linux::map(next, page_end(zeros) - next, protection, MAP_FIXED, Some(offset)) }?;
        next = page_end(zeros);
        if end > zeros && protection & PROT_WRITE != 0 {
            // SAFETY: this is the rest of the last page, which was just mapped writable.
            unsafe { (zeros as *mut u8).write_bytes(0, (next - zeros) as usize) };
        }
    }
    if end > next {
        // SAFETY: the caller gave up these pages too.
        unsafe { linux::map(next, page_end(end) - next, protection, MAP_FIXED, None) }?;
    }
    Ok(())
}
