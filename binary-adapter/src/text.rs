// SPDX-License-Identifier: BSD-3-Clause
//! Text files, as people save them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use zeroize::Zeroizing;

use crate::{Error, Result};

/// The most bytes in a key file or a list.
pub const MAX_SIZE: usize = 1 << 20;

/// The file's first bytes: one more than [`MAX_SIZE`], if it is too large. They may be secret.
pub fn read_start(path: &Path) -> Result<Zeroizing<Vec<u8>>> {
    let mut bytes = Zeroizing::new(Vec::with_capacity(MAX_SIZE + 1));
    File::open(path)
        .and_then(|file| file.take(MAX_SIZE as u64 + 1).read_to_end(&mut bytes))
        .map_err(Error::reading(path))?;
    Ok(bytes)
}

/// UTF-8, or what a byte-order mark says. A byte that is neither becomes U+FFFD.
pub fn decode(bytes: &[u8]) -> Zeroizing<String> {
    Zeroizing::new(encoding_rs::UTF_8.decode(bytes).0.into_owned())
}

/// The same, for text in which no byte may be lost.
pub fn decode_exactly(bytes: &[u8]) -> Option<String> {
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(bytes);
    (!has_errors).then(|| text.into_owned())
}

/// Drops the space around text, and the byte-order mark that joining files leaves before it.
pub fn trim(text: &str) -> &str {
    text.trim_start_matches('\u{feff}').trim()
}

/// The lines, trimmed and numbered, whichever way they end.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().flat_map(|line| line.split('\r')).map(trim))
}
