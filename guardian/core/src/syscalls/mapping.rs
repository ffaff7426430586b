// SPDX-License-Identifier: BSD-3-Clause
//! Calls that change an address space. Each works out what the process asked for. What is
//! malformed fails here, with Linux's error, since a success for it could not be checked.

use crate::prelude::*;

const HUGE_PAGE: u64 = 2 << 20;

fn pages(start: u64, length: u64, too_far: u64) -> Result<Range<u64>, u64> {
    require!(start == page_of(start), EINVAL);
    user_pages(untagged(start), length).ok_or(too_far)
}

fn rounded(length: u64, unit: u64) -> Option<u64> {
    length.checked_next_multiple_of(unit).filter(|&length| length <= USER_END)
}

impl<M: Machine> Task<'_, M> {
    /// A request is judged by the regions, so those must not be about to change.
    pub(super) fn regions(&self) -> Result<&Regions> {
        self.process.flight.is_none().then_some(&self.process.regions).ok_or(Status::Busy.into())
    }

    pub(super) fn take_off(&mut self, change: Change, shown: Arguments) -> Admission {
        self.regions()?;
        self.process.flight = Some((self.handle, change));
        self.thread.call.pending = Pending::Layout;
        Ok(shown)
    }

    /// The first call only learns where the heap starts.
    pub(super) fn brk(&mut self, [end, ..]: Arguments) -> Admission {
        let end = if self.process.settings.heap.end != 0 { end } else { 0 };
        self.take_off(Change::Break(end), [end, 0, 0, 0, 0, 0])
    }

    pub(super) fn mmap(&mut self, [at, size, access, flags, file, offset]: Arguments) -> Admission {
        let (has, private) = (|flag| flags & flag != 0, flags & MAP_TYPE == MAP_PRIVATE);
        require!(private || matches!(flags & MAP_TYPE, MAP_SHARED | MAP_SHARED_VALIDATE), EINVAL);
        require!(!has(MAP_IMAGE) || private && !has(MAP_ANONYMOUS | MAP_HUGETLB), EINVAL);
        let origin = self.process.image.manifest.pages_offset.get().wrapping_sub(offset);
        let backing = match (private, has(MAP_IMAGE), has(MAP_ANONYMOUS)) {
            (false, ..) => Backing::PUBLIC,
            (_, true, _) => Backing::Image { origin },
            (_, _, true) => Backing::Anonymous,
            _ => Backing::File,
        };
        let region =
            Region { grows_down: has(MAP_GROWSDOWN), ..Region::new(backing, access as u8 & 7) };
        require!(region.protection & Region::EXECUTE == 0 || backing.may_execute(), EACCES);
        // The mark of a loader that is not diverted: a static program's `dlopen`. Even a library
        // with no code can take over the process, through its relocations.
        require!(!has(MAP_DENYWRITE) || backing != Backing::File, EACCES);
        require!(!region.grows_down || backing == Backing::Anonymous, EINVAL);
        // Other huge pages need the contiguous hint, or a block in the root.
        require!(!has(MAP_HUGETLB) || matches!(flags >> MAP_HUGE_SHIFT & 0x3f, 0 | 21), EINVAL);
        let unit = if has(MAP_HUGETLB) { HUGE_PAGE } else { PAGE_SIZE };
        let (place, at) = match (has(MAP_FIXED_NOREPLACE), has(MAP_FIXED)) {
            (true, _) => (Place::Free(at), at),
            (_, true) => (Place::Over(at), at),
            _ => (Place::Anywhere, if at < LOWEST_CHOICE { 0 } else { at }),
        };
        let wish = Wish { place, length: rounded(size, unit).ok_or(ENOMEM)?, region };
        self.take_off(Change::Map(wish), [at, size, access, flags, (file as u32).into(), offset])
    }

    pub(super) fn munmap(&mut self, [start, length, ..]: Arguments) -> Admission {
        self.take_off(Change::Unmap(pages(start, length, EINVAL)?), [start, length, 0, 0, 0, 0])
    }

    pub(super) fn mprotect(&mut self, [start, length, protection, ..]: Arguments) -> Admission {
        let (mut range, wanted) = (pages(start, length, ENOMEM)?, protection as u8 & 7);
        let regions = self.regions()?;
        let may_execute = regions.within(&range).all(|(_, it)| it.backing.may_execute());
        require!(wanted & Region::EXECUTE == 0 || may_execute, EACCES);
        if protection & PROT_GROWSDOWN != 0 && !range.is_empty() {
            range.start = range.start.min(regions.find(range.start).ok_or(ENOMEM)?.0.start);
        }
        self.take_off(Change::Protect(range, wanted), [start, length, protection, 0, 0, 0])
    }

    pub(super) fn mremap(&mut self, [start, size, new_size, flags, to, _]: Arguments) -> Admission {
        let (has, old) = (|flag| flags & flag != 0, pages(start, size, EFAULT)?);
        let length = rounded(new_size, PAGE_SIZE).filter(|&length| length != 0).ok_or(EINVAL)?;
        require!(flags < 8 && (has(MREMAP_MAYMOVE) || flags == 0), EINVAL);
        let (whole, region) = self.regions()?.find(old.start).ok_or(EFAULT)?;
        require!(whole.start <= old.start && old.end.min(old.start + length) <= whole.end, EFAULT);
        require!(!old.is_empty() || matches!(region.backing, Backing::Shared { .. }), EINVAL);
        let place = match (has(MREMAP_MAYMOVE), has(MREMAP_FIXED)) {
            (false, _) => Place::Unmoved,
            (true, false) => Place::Anywhere,
            (true, true) => Place::Over(to),
        };
        let to = if has(MREMAP_FIXED | MREMAP_DONTUNMAP) { to } else { 0 };
        let change = Change::Remap(Wish { place, length, region }, old, has(MREMAP_DONTUNMAP));
        self.take_off(change, [start, size, new_size, flags, to, 0])
    }

    pub(super) fn madvise(&mut self, [start, length, advice, ..]: Arguments) -> Admission {
        let (range, advice) = (pages(start, length, EINVAL)?, u64::from(advice as u32));
        let anonymous = self.regions()?.within(&range).all(|it| it.1.backing == Backing::Anonymous);
        require!(anonymous || !matches!(advice, MADV_FREE | MADV_WIPEONFORK), EINVAL);
        // Redis would go on to fork, and take the early copy of a window's page for a kernel bug.
        require!(advice != MADV_FREE || self.process.image.policy.blur == 0, EINVAL); // extension
        // The kernel must not choose later whether a page keeps its contents.
        let advice = if advice == MADV_FREE { MADV_DONTNEED } else { advice };
        let shown = [start, length, advice, 0, 0, 0];
        let change = match advice {
            MADV_DONTNEED | MADV_DONTNEED_LOCKED => Change::Discard(range),
            MADV_DONTFORK => Change::Mark(range, |it| Region { skip_on_fork: true, ..it }),
            MADV_DOFORK => Change::Mark(range, |it| Region { skip_on_fork: false, ..it }),
            MADV_WIPEONFORK => Change::Mark(range, |it| Region { wipe_on_fork: true, ..it }),
            MADV_KEEPONFORK => Change::Mark(range, |it| Region { wipe_on_fork: false, ..it }),
            MADV_MERGEABLE | MADV_UNMERGEABLE => return Err(EINVAL.into()),
            ..=MADV_COLLAPSE => return Ok(shown),
            _ => return Err(EINVAL.into()),
        };
        self.take_off(change, shown)
    }

    pub(super) fn shmat(&mut self, [segment, address, flags, ..]: Arguments) -> Admission {
        let has = |flag| flags & flag != 0;
        require!(!has(SHM_EXEC), EACCES);
        let known = self.process.notes.get(&Note::Segment(segment as u32));
        let length = known.and_then(|&size| rounded(size, PAGE_SIZE)).unwrap_or(0);
        let place = match page_of(address) {
            0 => Place::Anywhere,
            start if has(SHM_REMAP) && length != 0 => Place::Over(start),
            start => Place::Free(start),
        };
        let protection = if has(SHM_RDONLY) { Region::READ } else { Region::READ | Region::WRITE };
        let region = Region::new(Backing::Shared { attached: Some(0) }, protection);
        let shown = [(segment as u32).into(), address, (flags as u32).into(), 0, 0, 0];
        self.take_off(Change::Attach(Wish { place, length, region }), shown)
    }

    pub(super) fn shmdt(&mut self, [address, ..]: Arguments) -> Admission {
        self.take_off(Change::Detach(address), [address, 0, 0, 0, 0, 0])
    }
}
