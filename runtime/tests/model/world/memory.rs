// SPDX-License-Identifier: BSD-3-Clause
//! The programs' memory. All of them have one address space, in which each keeps to its own parts.

use std::collections::BTreeMap;
use std::ptr;

use blindfold_runtime::machine::host::OWN_MEMORY;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::numbers::*;
use super::world;

const FIRST_ADDRESS: u64 = 0x1000_0000;
const MAX_MAPPING: u64 = 1 << 31;
/// The bits of an address that say whose it is.
const TAG: u64 = 0xffff << 48;

struct Mapping {
    length: u64,
    object: u64,
    offset: u64,
}

#[derive(Default)]
pub struct Memory {
    mappings: BTreeMap<u64, Mapping>,
    /// By their objects and their numbers there.
    pages: BTreeMap<(u64, u64), Box<[u8; PAGE as usize]>>,
    used: u64,
}

impl Memory {
    /// The object that is at an address, and the offset in that.
    fn find(&self, address: u64) -> Option<(u64, u64)> {
        let (start, mapping) = self.mappings.range(..=address).next_back()?;
        let within = address - start;
        (within < mapping.length).then(|| (mapping.object, mapping.offset + within))
    }

    /// Where the rest of an address's page is on the host.
    fn reach(&mut self, address: u64) -> Option<*mut u8> {
        if address & TAG == OWN_MEMORY {
            return Some(ptr::with_exposed_provenance_mut((address & !TAG) as usize));
        }
        let (object, offset) = self.find(address)?;
        let page = self.pages.entry((object, offset / PAGE)).or_insert_with(|| Box::new([0; _]));
        Some(page.as_mut_ptr().wrapping_add((offset % PAGE) as usize))
    }
}

/// Maps an object, or else new memory. The page after it stays bad.
pub fn map(length: u64, object: Option<u64>, offset: u64) -> Result {
    let world = world();
    let mut memory = world.memory.borrow_mut();
    if !(1..=MAX_MAPPING).contains(&length) {
        return Err(ENOMEM);
    }
    let (start, length) = (FIRST_ADDRESS + memory.used, length.next_multiple_of(PAGE));
    memory.used += length + PAGE;
    memory.mappings.insert(start, Mapping { length, object: object.unwrap_or(start), offset });
    Ok(start)
}

pub fn unmap(start: u64) {
    world().memory.borrow_mut().mappings.remove(&start);
}

/// `MADV_REMOVE`
pub fn discard(start: u64, length: u64) {
    let world = world();
    let mut memory = world.memory.borrow_mut();
    if let Some((object, offset)) = memory.find(start) {
        let pages = (object, offset / PAGE)..(object, (offset + length) / PAGE);
        memory.pages.retain(|page, _| !pages.contains(page));
    }
}

/// Copies as far as the first bad address, and says whether there was none.
pub fn copy(mut to: u64, mut from: u64, mut length: u64) -> bool {
    let world = world();
    let mut memory = world.memory.borrow_mut();
    while length != 0 {
        let piece = length.min(PAGE - to % PAGE).min(PAGE - from % PAGE);
        let (Some(target), Some(source)) = (memory.reach(to), memory.reach(from)) else {
            return false;
        };
        // SAFETY: each is within one of the pages, or else of a borrow that lasts for the call.
        unsafe { ptr::copy(source, target, piece as usize) };
        (to, from, length) = (to + piece, from + piece, length - piece);
    }
    true
}

pub fn read(address: u64, length: u64) -> Result<Vec<u8>> {
    let mut bytes = vec![0; if length <= 1 << 20 { length as usize } else { return Err(EFAULT) }];
    let own = bytes.as_mut_ptr().expose_provenance() as u64 | OWN_MEMORY;
    copy(own, address, length).then_some(bytes).ok_or(EFAULT)
}

pub fn string(address: u64) -> Vec<u8> {
    let bytes = (0..PAGE).map_while(|index| get(address.wrapping_add(index)).ok());
    bytes.take_while(|&byte: &u8| byte != 0).collect()
}

pub fn get<T: FromBytes>(address: u64) -> Result<T> {
    T::read_from_bytes(&read(address, size_of::<T>() as u64)?).map_err(|_| EFAULT)
}

pub fn put<T: IntoBytes + Immutable + ?Sized>(address: u64, value: &T) -> Result<()> {
    let bytes = value.as_bytes();
    let own = bytes.as_ptr().expose_provenance() as u64 | OWN_MEMORY;
    copy(address, own, bytes.len() as u64).then_some(()).ok_or(EFAULT)
}
