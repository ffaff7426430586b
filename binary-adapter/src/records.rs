// SPDX-License-Identifier: BSD-3-Clause
//! Builds a catalogue, of either kind, from its lists.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use blindfold_trampolines::catalogue::{List, Text};
use zerocopy::{Immutable, IntoBytes};

pub struct Writer(Vec<u8>);

impl Writer {
    /// Leaves `room` for the records that [`Writer::finish`] puts first.
    pub fn new(room: usize) -> Self {
        Self(vec![0; room])
    }

    pub fn list<T: IntoBytes + Immutable>(&mut self, items: &[T]) -> List<T> {
        let list = List::new(self.0.len() as u32, items.len() as u32);
        self.0.extend(items.as_bytes());
        list
    }

    pub fn text(&mut self, text: impl AsRef<OsStr>) -> Text {
        self.list(text.as_ref().as_bytes())
    }

    pub fn texts(&mut self, texts: impl IntoIterator<Item: AsRef<OsStr>>) -> List<Text> {
        let texts: Vec<_> = texts.into_iter().map(|text| self.text(text)).collect();
        self.list(&texts)
    }

    pub fn finish(mut self, first: &[u8]) -> Vec<u8> {
        self.0[..first.len()].copy_from_slice(first);
        self.0
    }
}
