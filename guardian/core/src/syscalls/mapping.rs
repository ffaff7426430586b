// SPDX-License-Identifier: BSD-3-Clause
//! Calls that change an address space. Each works out what the process asked for. What is
//! malformed fails here, with Linux's error, since a success for it could not be checked.

use super::linux::*;
use super::{Admission, Arguments, Pending};
use crate::address::{USER_END, page_of, untagged, user_pages};
use crate::error::Result;
use crate::machine::Machine;
use crate::process::Note;
use crate::process::layout::{Change, Place};
use crate::process::regions::{Backing, LOWEST_CHOICE, Region};
use crate::thread::Task;
use blindfold_abi::{PAGE_SIZE, process::MAP_IMAGE};
use core::ops::Range;

const HUGE_PAGE: u64 = 2 << 20;

/// What to check when the call returns and what to show the kernel, or an error for the program.
type Request = core::result::Result<(Option<Change>, Arguments), u64>;

fn check(condition: bool, error: u64) -> core::result::Result<(), u64> {
    if condition { Ok(()) } else { Err(error) }
}

fn pages(start: u64, length: u64, too_far: u64) -> core::result::Result<Range<u64>, u64> {
    check(start == page_of(start), EINVAL)?;
    user_pages(untagged(start), length).ok_or(too_far)
}

fn rounded(length: u64, unit: u64) -> Option<u64> {
    length.checked_next_multiple_of(unit).filter(|&length| length <= USER_END)
}

impl<M: Machine> Task<'_, M> {
    pub(super) fn change_layout(
        &mut self,
        request: fn(&Self, Arguments) -> Request,
        arguments: Arguments,
    ) -> Result<Admission> {
        // A request is judged by the regions, so those must not be about to change.
        require!(self.process.flight.is_none(), blindfold_abi::status::Status::Busy);
        let (change, shown) = match request(self, arguments) {
            Ok(request) => request,
            Err(error) => return Ok(Admission::Answer(error)),
        };
        if let Some(change) = change {
            self.take_off(change)?;
            self.expect(Pending::Layout);
        }
        Ok(Admission::Forward(shown))
    }

    fn all_are(&self, range: &Range<u64>, test: impl Fn(Backing) -> bool) -> bool {
        self.process.regions.within(range).all(|(_, region)| test(region.backing))
    }

    /// The first call only learns where the heap starts.
    pub(super) fn brk(&self, [end, ..]: Arguments) -> Request {
        let end = if self.process.settings.heap.is_some() { end } else { 0 };
        Ok((Some(Change::Break(end)), [end, 0, 0, 0, 0, 0]))
    }

    pub(super) fn mmap(
        &self,
        [address, length, protection, flags, file, offset]: Arguments,
    ) -> Request {
        let has = |flag| flags & flag != 0;
        let private = flags & MAP_TYPE == MAP_PRIVATE;
        let backing = if has(MAP_IMAGE) {
            check(private && !has(MAP_ANONYMOUS | MAP_HUGETLB), EINVAL)?;
            Backing::Image {
                origin: self.process.image.manifest.pages_offset.get().wrapping_sub(offset),
            }
        } else if !private {
            Backing::PUBLIC
        } else if has(MAP_ANONYMOUS) {
            Backing::Anonymous
        } else {
            Backing::File
        };
        let region =
            Region { grows_down: has(MAP_GROWSDOWN), ..Region::new(backing, protection as u8 & 7) };
        check(region.protection & Region::EXECUTE == 0 || backing.may_execute(), EACCES)?;
        // The mark of a loader that is not diverted: a static program's `dlopen`. Even a library
        // with no code can take over the process, through its relocations.
        check(!has(MAP_DENYWRITE) || backing != Backing::File, EACCES)?;
        check(!region.grows_down || backing == Backing::Anonymous, EINVAL)?;
        // Other huge pages need the contiguous hint, or a block in the root.
        check(!has(MAP_HUGETLB) || matches!(flags >> MAP_HUGE_SHIFT & 0x3f, 0 | 21), EINVAL)?;
        let unit = if has(MAP_HUGETLB) { HUGE_PAGE } else { PAGE_SIZE };
        let place = match (has(MAP_FIXED_NOREPLACE), has(MAP_FIXED)) {
            (true, _) => Place::Free(address),
            (_, true) => Place::Over(address),
            _ => Place::Anywhere,
        };
        let address = if has(MAP_FIXED | MAP_FIXED_NOREPLACE) || address >= LOWEST_CHOICE {
            address
        } else {
            0
        };
        let change = Change::Map { place, length: rounded(length, unit).ok_or(ENOMEM)?, region };
        Ok((Some(change), [address, length, protection, flags, (file as u32).into(), offset]))
    }

    pub(super) fn munmap(&self, [start, length, ..]: Arguments) -> Request {
        Ok((Some(Change::Unmap(pages(start, length, EINVAL)?)), [start, length, 0, 0, 0, 0]))
    }

    pub(super) fn mprotect(&self, [start, length, protection, ..]: Arguments) -> Request {
        let mut range = pages(start, length, ENOMEM)?;
        let wanted = protection as u8 & 7;
        check(wanted & Region::EXECUTE == 0 || self.all_are(&range, Backing::may_execute), EACCES)?;
        if protection & PROT_GROWSDOWN != 0 {
            let (stack, _) = self.process.regions.find(range.start).ok_or(ENOMEM)?;
            range.start = range.start.min(stack.start);
        }
        Ok((Some(Change::Protect(range, wanted)), [start, length, protection, 0, 0, 0]))
    }

    pub(super) fn mremap(
        &self,
        [start, old_length, new_length, flags, target, _]: Arguments,
    ) -> Request {
        let has = |flag| flags & flag != 0;
        let old = pages(start, old_length, EFAULT)?;
        let length = rounded(new_length, PAGE_SIZE).filter(|&length| length != 0).ok_or(EINVAL)?;
        check(flags < 8 && (has(MREMAP_MAYMOVE) || flags == 0), EINVAL)?;
        let (whole, region) = self.process.regions.find(old.start).ok_or(EFAULT)?;
        check(whole.start <= old.start && old.end.min(old.start + length) <= whole.end, EFAULT)?;
        check(!old.is_empty() || matches!(region.backing, Backing::Shared { .. }), EINVAL)?;
        let place = has(MREMAP_MAYMOVE).then_some(if has(MREMAP_FIXED) {
            Place::Over(target)
        } else {
            Place::Anywhere
        });
        let target = if has(MREMAP_FIXED | MREMAP_DONTUNMAP) { target } else { 0 };
        let change = Change::Remap { old, length, place, keep_old: has(MREMAP_DONTUNMAP), region };
        Ok((Some(change), [start, old_length, new_length, flags, target, 0]))
    }

    pub(super) fn madvise(&self, [start, length, advice, ..]: Arguments) -> Request {
        let range = pages(start, length, EINVAL)?;
        let mut advice = u64::from(advice as u32);
        if matches!(advice, MADV_FREE | MADV_WIPEONFORK) {
            check(self.all_are(&range, |backing| backing == Backing::Anonymous), EINVAL)?;
        }
        let change = match advice {
            // The kernel must not choose later whether a page keeps its contents.
            MADV_FREE => {
                advice = MADV_DONTNEED;
                Some(Change::Discard(range))
            }
            MADV_DONTNEED | MADV_DONTNEED_LOCKED => Some(Change::Discard(range)),
            MADV_DONTFORK => Some(Change::Mark(range, |it| Region { skip_on_fork: true, ..it })),
            MADV_DOFORK => Some(Change::Mark(range, |it| Region { skip_on_fork: false, ..it })),
            MADV_WIPEONFORK => Some(Change::Mark(range, |it| Region { wipe_on_fork: true, ..it })),
            MADV_KEEPONFORK => Some(Change::Mark(range, |it| Region { wipe_on_fork: false, ..it })),
            MADV_MERGEABLE | MADV_UNMERGEABLE => return Err(EINVAL),
            ..=MADV_COLLAPSE => None,
            _ => return Err(EINVAL),
        };
        Ok((change, [start, length, advice, 0, 0, 0]))
    }

    pub(super) fn shmat(&self, [segment, address, flags, ..]: Arguments) -> Request {
        let has = |flag| flags & flag != 0;
        check(!has(SHM_EXEC), EACCES)?;
        let known = self.process.notes.get(&Note::Segment(segment as u32));
        let length = known.and_then(|&size| rounded(size, PAGE_SIZE)).unwrap_or(0);
        let place = match page_of(address) {
            0 => Place::Anywhere,
            start if has(SHM_REMAP) && length != 0 => Place::Over(start),
            start => Place::Free(start),
        };
        let protection = if has(SHM_RDONLY) { Region::READ } else { Region::READ | Region::WRITE };
        let shown = [(segment as u32).into(), address, (flags as u32).into(), 0, 0, 0];
        Ok((Some(Change::Attach { place, length, protection }), shown))
    }

    pub(super) fn shmdt(&self, [address, ..]: Arguments) -> Request {
        Ok((Some(Change::Detach(address)), [address, 0, 0, 0, 0, 0]))
    }
}
