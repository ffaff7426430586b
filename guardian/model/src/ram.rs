// SPDX-License-Identifier: BSD-3-Clause
//! RAM, behind a data cache and an instruction cache that forget nothing unless told to.
//!
//! Data caches are coherent between cores, so one stands for all. A line is a whole frame.

use crate::PAGE;
use blindfold_abi::Page;

/// The first physical address of RAM.
pub const RAM: u64 = 0x4000_0000;

#[derive(Clone, Default)]
struct Line {
    /// The cache is newer than memory.
    dirty: bool,
    /// Memory was written behind the cache, so the contents can change by themselves.
    bypassed: bool,
    instructions: Instructions,
    version: u64,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Instructions {
    #[default]
    Absent,
    Current,
    Stale,
}

/// Three views of each frame: cached, uncached, and as instructions.
#[derive(Default)]
pub struct Ram {
    cached: Vec<Page>,
    memory: Vec<Page>,
    fetched: Vec<Option<Box<Page>>>,
    lines: Vec<Line>,
    /// How often any frame has changed.
    pub(crate) changes: u64,
}

/// The position in RAM of the frame that holds an address.
pub fn index(address: u64) -> usize {
    (address.wrapping_sub(RAM) / PAGE) as usize
}

fn offset(address: u64) -> usize {
    (address % PAGE) as usize
}

fn word(page: &Page, address: u64) -> u64 {
    u64::from_le_bytes(*page[offset(address)..].first_chunk().expect("a word is in one frame"))
}

impl Ram {
    pub(crate) fn new(frames: usize) -> Self {
        Self {
            cached: vec![[0; PAGE as usize]; frames],
            memory: vec![[0; PAGE as usize]; frames],
            fetched: vec![None; frames],
            lines: vec![Line { version: 1, ..Line::default() }; frames],
            changes: 0,
        }
    }

    /// How many frames there are.
    pub fn frames(&self) -> u64 {
        self.lines.len() as u64
    }

    /// Whether there is RAM at an address.
    pub fn holds(&self, address: u64) -> bool {
        index(address) < self.lines.len()
    }

    /// A frame, as a cacheable access sees it.
    pub fn page(&self, frame: u64) -> &Page {
        &self.cached[index(frame)]
    }

    /// A frame, as a device or an uncached mapping sees it.
    pub fn uncached(&self, frame: u64) -> &Page {
        &self.memory[index(frame)]
    }

    /// What the instruction cache holds of a frame.
    pub fn instructions(&self, frame: u64) -> Option<&Page> {
        let present = self.lines[index(frame)].instructions != Instructions::Absent;
        self.fetched[index(frame)].as_deref().filter(|_| present)
    }

    /// A cacheable read.
    pub fn read(&self, address: u64) -> u64 {
        word(self.page(address), address)
    }

    pub(crate) fn bytes(&self, address: u64, length: usize) -> &[u8] {
        &self.page(address)[offset(address)..][..length]
    }

    pub(crate) fn bytes_mut(&mut self, address: u64, length: usize) -> &mut [u8] {
        let line = &mut self.lines[index(address)];
        line.dirty = true;
        line.version += 1;
        self.changes += 1;
        if line.instructions == Instructions::Current {
            line.instructions = Instructions::Stale;
        }
        &mut self.cached[index(address)][offset(address)..][..length]
    }

    pub(crate) fn write(&mut self, address: u64, value: u64) {
        self.bytes_mut(address, 8).copy_from_slice(&value.to_le_bytes());
    }

    pub(crate) fn write_uncached(&mut self, address: u64, value: u64) {
        let line = &mut self.lines[index(address)];
        line.bypassed = true;
        line.version += 1;
        self.changes += 1;
        self.memory[index(address)][offset(address)..][..8].copy_from_slice(&value.to_le_bytes());
    }

    pub(crate) fn fetch(&mut self, address: u64) -> u64 {
        let (at, line) = (index(address), &mut self.lines[index(address)]);
        let fetched = self.fetched[at].get_or_insert_with(|| Box::new([0; PAGE as usize]));
        if line.instructions == Instructions::Absent {
            line.instructions = Instructions::Current;
            **fetched = self.cached[at];
        }
        word(fetched, address)
    }

    /// Writes a frame back and drops it from the data cache, as the hardware may at any time.
    pub fn evict(&mut self, frame: u64) {
        let (at, line) = (index(frame), &mut self.lines[index(frame)]);
        if line.dirty {
            self.memory[at] = self.cached[at];
        } else if line.bypassed {
            self.cached[at] = self.memory[at];
            if line.instructions == Instructions::Current {
                line.instructions = Instructions::Stale;
            }
        }
        line.version += u64::from(line.dirty || line.bypassed);
        self.changes += 1;
        (line.dirty, line.bypassed) = (false, false);
    }

    pub(crate) fn drop_instructions(&mut self, frame: u64) {
        self.lines[index(frame)].instructions = Instructions::Absent;
    }

    pub(crate) fn has_stale_instructions(&self, frame: u64) -> bool {
        self.lines[index(frame)].instructions == Instructions::Stale
    }

    pub(crate) fn is_bypassed(&self, frame: u64) -> bool {
        self.lines[index(frame)].bypassed
    }

    /// Changes whenever a view of the frame gets new contents.
    pub(crate) fn version(&self, frame: u64) -> u64 {
        self.lines[index(frame)].version
    }
}
