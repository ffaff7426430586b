// SPDX-License-Identifier: BSD-3-Clause
//! The bytes of a scratch file.

use alloc::collections::BTreeMap;
use alloc::collections::btree_map::Entry;
use core::ops::Range;

use blindfold_abi::Page;

use super::Signed;
use super::room::Block;
use crate::guards::Guard;
use crate::linux::{EFAULT, EFBIG, EIO, ENOMEM, EPERM, PAGE, Result, require};
use crate::memory::{self, Buffers};
use crate::object::{self, Object, Placement};

/// No offset in a file is greater.
pub const MAX_SIZE: u64 = i64::MAX as u64;

/// The most of an object that is mapped at once, to be read or written.
const WINDOW: u64 = 1 << 30;

/// The most that a file can hold once it has been mapped to be shared. Its holes are not known, so
/// this bounds the time that it takes to clear.
const MAX_SHARED: u64 = 1 << 40;

static ZEROS: [u8; 512] = [0; _];

bitflags::bitflags! {
    /// What `F_ADD_SEALS` has forbidden.
    #[derive(Clone, Copy)]
    pub struct Seals: u32 {
        const SEAL = 1;
        const SHRINK = 2;
        const GROW = 4;
        const WRITE = 8;
        const FUTURE_WRITE = 16;
    }
}

type Pages = BTreeMap<u64, Block>;

/// Beyond the file's size, each holds only zeros.
enum Store {
    /// As the image has it, until it changes.
    Signed(Signed),
    /// Pages of the shared heap, by number. The rest are holes.
    Pages(Pages),
    /// It has been mapped to be shared.
    Object(Object),
    /// The kernel failed a call half way through clearing it, so what it holds is not known.
    Damaged,
}

pub struct Contents {
    size: u64,
    store: Store,
    pub seals: Seals,
}

pub fn fill_with_zeros(into: &mut Buffers, count: u64) -> Result {
    let end = into.used() + count;
    while into.used() < end {
        into.fill(&ZEROS[..ZEROS.len().min((end - into.used()) as usize)])?;
    }
    Ok(())
}

/// The parts of a range that lie in one block each, for blocks of a size.
fn parts(bytes: Range<u64>, size: u64) -> impl Iterator<Item = Range<u64>> {
    let blocks = if bytes.is_empty() { 0..0 } else { bytes.start / size..bytes.end.div_ceil(size) };
    blocks.map(move |block| bytes.start.max(block * size)..bytes.end.min((block + 1) * size))
}

/// Where such a part lies in its page.
fn within_page(part: &Range<u64>) -> Range<usize> {
    let start = (part.start % PAGE) as usize;
    start..start + (part.end - part.start) as usize
}

fn page_for(pages: &mut Pages, offset: u64) -> Result<&mut Page> {
    Ok(match pages.entry(offset / PAGE) {
        Entry::Occupied(page) => page.into_mut(),
        Entry::Vacant(hole) => hole.insert(Block::zeroed()?),
    })
}

impl Contents {
    pub fn new() -> Self {
        Self { size: 0, store: Store::Pages(Pages::new()), seals: Seals::SEAL }
    }

    pub fn like(file: Signed) -> Self {
        Self { size: file.bytes().len() as u64, store: Store::Signed(file), ..Self::new() }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// The bytes that it takes up.
    pub fn stored(&self) -> u64 {
        match &self.store {
            Store::Pages(pages) => pages.len() as u64 * PAGE,
            _ => self.size.next_multiple_of(PAGE),
        }
    }

    pub fn read(&self, offset: u64, into: &mut Buffers) -> Result {
        let bytes = offset.min(self.size)..self.size.min(offset.saturating_add(into.left() as u64));
        match &self.store {
            Store::Signed(file) => into.fill(&file.bytes()[bytes.start as usize..]).map(drop),
            Store::Pages(pages) => {
                parts(bytes, PAGE).try_for_each(|part| match pages.get(&(part.start / PAGE)) {
                    Some(page) => into.fill(&page[within_page(&part)]).map(drop),
                    None => fill_with_zeros(into, part.end - part.start),
                })
            }
            Store::Object(object) => parts(bytes, WINDOW).try_for_each(|part| {
                object.visit(part.clone(), |window| into.fill_from(window, part.end - part.start))
            }),
            Store::Damaged => Err(EIO),
        }
    }

    pub fn write(&mut self, offset: u64, from: &mut Buffers) -> Result {
        let end = offset
            .checked_add(from.left() as u64)
            .filter(|&end| end <= self.limit())
            .ok_or(EFBIG)?;
        self.require_unsealed(Seals::WRITE | Seals::FUTURE_WRITE)?;
        require(end <= self.size || !self.seals.contains(Seals::GROW), EPERM)?;
        self.leave_image()?;
        let before = from.used();
        let written = match &mut self.store {
            Store::Signed(_) | Store::Damaged => Err(EIO),
            Store::Pages(pages) => parts(offset..end, PAGE).try_for_each(|part| {
                from.drain(&mut page_for(pages, part.start)?[within_page(&part)])
            }),
            Store::Object(object) => parts(offset..end, WINDOW).try_for_each(|part| {
                object.visit(part.clone(), |window| from.drain_to(window, part.end - part.start))
            }),
        };
        let reached = offset + (from.used() - before);
        if reached > offset {
            self.size = self.size.max(reached);
        }
        // A copy that met a bad address may have left some bytes past the end.
        if written == Err(EFAULT) && end > self.size {
            self.clear(self.size.max(reached)..end).inspect_err(|_| self.damage())?;
        }
        written
    }

    pub fn resize(&mut self, size: u64) -> Result {
        if size < self.size {
            self.require_unsealed(Seals::SHRINK)?;
            self.clear(size..self.size.next_multiple_of(PAGE))?;
        } else if size > self.size {
            require(size <= self.limit(), EFBIG)?;
            self.require_unsealed(Seals::GROW)?;
            self.leave_image()?;
        }
        self.size = size;
        Ok(())
    }

    pub fn punch_hole(&mut self, bytes: Range<u64>) -> Result {
        self.require_unsealed(Seals::WRITE | Seals::FUTURE_WRITE)?;
        self.clear(bytes.start..bytes.end.min(self.size.next_multiple_of(PAGE)))
    }

    /// Where the first data is from an offset on.
    pub fn next_data(&self, offset: u64) -> Option<u64> {
        let data = match &self.store {
            Store::Pages(pages) => offset.max(pages.range(offset / PAGE..).next()?.0 * PAGE),
            _ => offset,
        };
        (data < self.size).then_some(data)
    }

    /// Where the first hole is from an offset on. There is one at the end.
    pub fn next_hole(&self, offset: u64) -> u64 {
        let Store::Pages(pages) = &self.store else { return self.size };
        let first = offset / PAGE;
        let run = pages.range(first..).zip(first..).take_while(|&((&at, _), next)| at == next);
        ((first + run.count() as u64) * PAGE).clamp(offset, self.size)
    }

    /// Maps it so that every member that does so shares the same pages.
    pub fn map_shared(&mut self, placement: Placement, offset: u64) -> Result<u64> {
        require(self.size <= MAX_SHARED, ENOMEM)?;
        self.leave_image()?;
        if let Store::Pages(pages) = &self.store {
            self.store = Store::Object(object_with(pages)?);
        }
        let Store::Object(object) = &self.store else { return Err(EIO) };
        object.map(placement, offset)
    }

    pub fn is_shared(&self) -> bool {
        matches!(self.store, Store::Object(_))
    }

    pub fn require_unsealed(&self, seals: Seals) -> Result {
        require(!self.seals.intersects(seals), EPERM)
    }

    fn limit(&self) -> u64 {
        if self.is_shared() { MAX_SHARED } else { MAX_SIZE }
    }

    fn damage(&mut self) {
        if Guard::Damage.is_on() {
            self.store = Store::Damaged;
        }
    }

    /// Makes a copy that can change.
    fn leave_image(&mut self) -> Result {
        let Store::Signed(file) = self.store else { return Ok(()) };
        let mut pages = Pages::new();
        for (bytes, number) in file.bytes().chunks(PAGE as usize).zip(0..) {
            page_for(&mut pages, number * PAGE)?[..bytes.len()].copy_from_slice(bytes);
        }
        self.store = Store::Pages(pages);
        Ok(())
    }

    /// Makes some bytes zeros, and gives back the pages that they cover.
    fn clear(&mut self, bytes: Range<u64>) -> Result {
        self.leave_image()?;
        let first = bytes.start.next_multiple_of(PAGE).min(bytes.end);
        let whole = first..first.max(bytes.end / PAGE * PAGE);
        let edges = [bytes.start..whole.start, whole.end..bytes.end];
        let edges = edges.into_iter().filter(|edge| !edge.is_empty());
        match &mut self.store {
            Store::Signed(_) | Store::Damaged => Err(EIO),
            Store::Pages(pages) => {
                pages.extract_if(whole.start / PAGE..whole.end / PAGE, |_, _| true).for_each(drop);
                for edge in edges {
                    if let Some(page) = pages.get_mut(&(edge.start / PAGE)) {
                        page[within_page(&edge)].fill(0);
                    }
                }
                Ok(())
            }
            Store::Object(object) => {
                let mut has_begun = false;
                let cleared = parts(whole, WINDOW).chain(edges).try_for_each(|part| {
                    let length = part.end - part.start;
                    object.visit(part, |at| {
                        has_begun = true;
                        match length {
                            PAGE.. => object::discard(at, length),
                            _ => fill_with_zeros(&mut Buffers::one(at, length)?, length),
                        }
                    })
                });
                cleared.inspect_err(|_| {
                    if has_begun {
                        self.damage();
                    }
                })
            }
        }
    }
}

fn object_with(pages: &Pages) -> Result<Object> {
    let (object, mut next) = (Object::default(), 0);
    while let Some((&first, _)) = pages.range(next..).next() {
        next = first + WINDOW / PAGE;
        object.visit(first * PAGE..next * PAGE, |window| {
            pages.range(first..next).try_for_each(|(number, page)| {
                memory::write(window + (number - first) * PAGE, &page[..])
            })
        })?;
    }
    Ok(object)
}
