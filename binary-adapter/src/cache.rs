// SPDX-License-Identifier: BSD-3-Clause
//! Writes an `ld.so.cache` for the image's libraries.
//!
//! With it the interpreter finds each of them by name at once, wherever it came from.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use zerocopy::IntoBytes;
use zerocopy::little_endian::U32;

/// Where the interpreter looks for it.
pub const PATH: &str = "/etc/ld.so.cache";

const MAGIC: &[u8; 20] = b"glibc-ld.so.cache1.1";
const LITTLE_ENDIAN: u32 = 2;
/// An entry's flags: for glibc, on arm64.
const ARM64_LIBRARY: u32 = 0x0a03;

/// The count of entries, the length of the strings, flags, and unused words.
type Header = [U32; 7];
/// Flags, the offsets of the name and the path, and unused words.
type Entry = [U32; 6];

/// The cache that maps these names to these paths.
pub fn build(libraries: &BTreeMap<OsString, PathBuf>) -> Vec<u8> {
    let mut libraries: Vec<_> = libraries.iter().collect();
    libraries.sort_by_cached_key(|(name, _)| Reverse(sort_key(name.as_bytes())));

    let start = MAGIC.len() + size_of::<Header>() + libraries.len() * size_of::<Entry>();
    let mut strings = Vec::new();
    let mut add = |text: &[u8]| {
        let offset = start + strings.len();
        strings.extend(text.iter().chain(&[0]));
        offset as u32
    };
    let entries = libraries.iter().map(|(name, path)| {
        let (name, path) = (add(name.as_bytes()), add(path.as_os_str().as_bytes()));
        [ARM64_LIBRARY, name, path, 0, 0, 0].map(U32::new)
    });
    let entries: Vec<Entry> = entries.collect();
    let (count, length) = (entries.len() as u32, strings.len() as u32);
    let header: Header = [count, length, LITTLE_ENDIAN, 0, 0, 0, 0].map(U32::new);
    [MAGIC, header.as_bytes(), entries.as_bytes(), &strings].concat()
}

/// The interpreter compares a run of digits as a number, which follows any other character. It
/// does so in an `int`, so the order of numbers over nine digits long is not dependable.
fn sort_key(name: &[u8]) -> Vec<(bool, i32)> {
    let runs = name.chunk_by(|left, right| left.is_ascii_digit() && right.is_ascii_digit());
    let digit =
        |number: i32, digit: &u8| number.wrapping_mul(10).wrapping_add((digit - b'0').into());
    runs.map(|run| match run[0].is_ascii_digit() {
        true => (true, run.iter().fold(0, digit)),
        false => (false, run[0].into()),
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_sort_as_the_interpreter_searches_them() {
        let names = ["libc.so", "libc.so.6", "libc.so.10", "libcz.so", "libc2.so"];
        assert!(names.is_sorted_by_key(|name| sort_key(name.as_bytes())));
    }
}
