// SPDX-License-Identifier: BSD-3-Clause
//! What a command may write over.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use object::elf::ELFMAG;

use crate::{Error, Result, keys, text};

const ANOTHER: &str = "give the name of another file";

/// Refuses a path that is a folder, or is written as one: `new/` is not a file called `new`.
pub fn check_name(path: &Path) -> Result<()> {
    let last = path.as_os_str().as_bytes().rsplit(|&byte| byte == b'/').next();
    if path.is_dir() {
        Err(Error::file(path, "is a folder", "add the name of a file in it"))
    } else if !path.as_os_str().is_empty() && matches!(last, Some(b"" | b"." | b"..")) {
        Err(Error::file(path, "names a folder", "give the name of a file"))
    } else {
        Ok(())
    }
}

/// Refuses to replace anything but a regular file that is known to hold no key.
pub fn check_replaceable(path: &Path) -> Result<()> {
    check_name(path)?;
    let Ok(existing) = path.metadata() else { return Ok(()) };
    if !existing.is_file() {
        return Err(Error::file(path, "is a special file", ANOTHER));
    }
    // A file that cannot be read may be someone else's key.
    let start = text::read_start(path)?;
    // A program that handles keys has their labels among its strings.
    if !start.starts_with(&ELFMAG) && keys::is_key(&start) {
        return Err(Error::file(path, "holds a key, and keys are never overwritten", ANOTHER));
    }
    Ok(())
}
