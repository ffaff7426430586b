// SPDX-License-Identifier: BSD-3-Clause
//! Answers the interpreter's system calls, so that it learns of no file from the kernel.
//!
//! The interpreter is signed, so its pointers are as good here as they are in its own code. The
//! paths that it passes may come from anywhere.

use core::arch::asm;
use core::ffi::CStr;
use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;
use core::{ptr, slice};

use blindfold_abi::PAGE_SIZE;
use blindfold_abi::process::{RETURN_SHIFT, SVC_DIVERT};

use super::image::catalogue;
use super::linux::{self, *};
use super::load::page_start;
use super::{blindfold_diverted, detour, installed};
use crate::catalogue::File;
use crate::descriptors::{Descriptor, Descriptors};
use crate::paths::{Found, split};

const O_ACCMODE: u64 = 3;
const SEEK_SET: u64 = 0;
const S_IFDIR: u32 = 0o040000;
const S_IFREG: u32 = 0o100000;
const READ_AND_EXECUTE: u32 = 0o555;

/// The device that all files of the image are on.
const DEVICE: u64 = 0xb1f0;

static DESCRIPTORS: Descriptors = Descriptors::empty();

/// A hash of the last name reported as missing, since one search tries many folders.
static REPORTED: AtomicU64 = AtomicU64::new(0);

/// Linux's `struct stat`.
#[derive(Default)]
#[repr(C)]
struct Stat {
    device: u64,
    inode: u64,
    mode: u32,
    links: u32,
    owner_and_special: [u64; 3],
    size: u64,
    block_size: u64,
    blocks_and_times: [u64; 8],
}

/// Has the Guardian send the system calls made in `code` to [`answer`].
pub fn divert(code: Range<u64>) {
    // SAFETY: the handler keeps every promise that a system call makes about registers.
    unsafe {
        asm!("svc #{}", const SVC_DIVERT, inout("x0") code.start => _, in("x1") code.end,
            in("x2") blindfold_diverted.as_ptr(), options(nostack));
    }
}

/// Returns `x0` for a system call, from its `x0` to `x5` and the diverted `x8`.
///
/// # Safety
/// The arguments are valid for that call.
pub unsafe extern "C" fn answer(arguments: &[u64; 6], x8: u64) -> u64 {
    // SAFETY: the caller's promise is the same.
    let result = unsafe { dispatch(x8 & ((1 << RETURN_SHIFT) - 1), *arguments) };
    result.unwrap_or_else(|Errno(errno)| errno.wrapping_neg())
}

/// # Safety
/// As for [`answer`].
unsafe fn dispatch(number: u64, arguments: [u64; 6]) -> Result {
    let [x0, x1, x2, x3, x4, x5] = arguments;
    // SAFETY: used only where the call takes a string.
    let path = || unsafe { CStr::from_ptr(x1 as *const _) }.to_bytes();
    // SAFETY: used only where the call takes a buffer to fill, with its length.
    let buffer = |at: u64, length| unsafe { slice::from_raw_parts_mut(at as _, length as usize) };
    let put_stat = |at: u64, found| {
        // SAFETY: used only where the call takes a `struct stat` to fill.
        unsafe { ptr::write(at as *mut Stat, stat(found)?) };
        Ok(0)
    };
    if matches!(number, OPENAT | FACCESSAT) {
        detour::restore();
    }
    match number {
        OPENAT if x2 & O_ACCMODE != 0 => Err(EROFS),
        OPENAT => open(path()),
        CLOSE => descriptor(x0).map(Descriptor::close).map(|()| 0),
        READ => {
            let position = &descriptor(x0)?.position;
            let count = read(file(x0)?, position.load(Relaxed), buffer(x1, x2))?;
            position.fetch_add(count, Relaxed);
            Ok(count)
        }
        PREAD64 => read(file(x0)?, x3, buffer(x1, x2)),
        LSEEK if x2 == SEEK_SET => {
            descriptor(x0)?.position.store(x1, Relaxed);
            Ok(x1)
        }
        FSTAT => put_stat(x1, Found::File(descriptor(x0)?.file())),
        NEWFSTATAT if path().is_empty() => put_stat(x2, Found::File(descriptor(x0)?.file())),
        NEWFSTATAT => put_stat(x2, catalogue().resolve(path()).ok_or(ENOENT)?),
        FACCESSAT => catalogue().resolve(path()).map(|_| 0).ok_or(ENOENT),
        READLINKAT => read_link(path(), buffer(x2, x3)),
        GETCWD => working_folder(buffer(x0, x1)),
        MMAP if x3 & MAP_ANONYMOUS == 0 => {
            let offset = file(x4)?.offset.get().checked_add(x5).ok_or(EINVAL)?;
            // SAFETY: the mapping goes where the interpreter asked for it.
            needed(unsafe { map(x0, x1, x2, x3 & (MAP_FIXED | MAP_FIXED_NOREPLACE), Some(offset)) })
        }
        // SAFETY: this is the interpreter's own call, unchanged.
        MMAP | MUNMAP | MPROTECT => needed(unsafe { linux::call(number, arguments) }),
        // None of these brings in a file's contents, or decides what is loaded.
        MADVISE | BRK | FUTEX | SCHED_YIELD | SET_TID_ADDRESS | SET_ROBUST_LIST | GETRANDOM
        | CLOCK_GETTIME | UNAME | GETPID | GETTID | WRITE | WRITEV | RT_SIGACTION
        | RT_SIGPROCMASK | KILL | TGKILL | EXIT | EXIT_GROUP => {
            // SAFETY: this is the interpreter's own call, unchanged.
            unsafe { linux::call(number, arguments) }
        }
        _ => Err(ENOSYS),
    }
}

/// Keeps a failure from the interpreter while it loads the program. It would go on without a
/// preloaded library, or take the next of that name, so the kernel could choose the code.
fn needed(result: Result) -> Result {
    if result.is_err() && detour::is_loading() {
        fail(NO_MEMORY);
    }
    result
}

fn descriptor(number: u64) -> Result<&'static Descriptor> {
    DESCRIPTORS.get(number as u32).ok_or(EBADF)
}

fn file(number: u64) -> Result<&'static File> {
    catalogue().file(descriptor(number)?.file()).ok_or(EBADF)
}

fn open(path: &[u8]) -> Result {
    let catalogue = catalogue();
    if let Some(file) = catalogue.open(path).or_else(|| installed::open(path)) {
        return DESCRIPTORS.open(file).map(u64::from).ok_or(EMFILE);
    }
    if let Some(missing) = catalogue.missing(path) {
        let mix = |hash: u64, &byte: &u8| hash.wrapping_mul(257).wrapping_add(byte.into());
        let hash = split(missing).1.iter().fold(1, mix);
        if REPORTED.swap(hash, Relaxed) != hash {
            say(missing, b" is not in this program's image: add it with blindfold-adapt --library");
        }
    }
    Err(ENOENT)
}

fn read(file: &File, position: u64, buffer: &mut [u8]) -> Result {
    let count = file.length.get().saturating_sub(position).min(buffer.len() as u64);
    if count > 0 {
        let skip = position - page_start(position);
        let offset = file.offset.get() + page_start(position);
        // SAFETY: the window replaces nothing, covers the bytes copied, and is then unused.
        unsafe {
            let window = needed(map(0, skip + count, PROT_READ, 0, Some(offset)))?;
            buffer.as_mut_ptr().copy_from((window + skip) as *const u8, count as usize);
            needed(linux::call(MUNMAP, [window, skip + count, 0, 0, 0, 0]))?;
        }
    }
    Ok(count)
}

fn stat(found: Found) -> Result<Stat> {
    let (kind, inode, size) = match found {
        Found::Folder => (S_IFDIR, 1, 0),
        Found::File(index) => {
            (S_IFREG, 2 + u64::from(index), catalogue().file(index).ok_or(ENOENT)?.length.get())
        }
    };
    let mode = kind | READ_AND_EXECUTE;
    Ok(Stat {
        device: DEVICE,
        inode,
        mode,
        links: 1,
        size,
        block_size: PAGE_SIZE,
        ..Stat::default()
    })
}

/// The interpreter reads one link only, to find the program's `$ORIGIN`. That steers its search, so
/// the answer is the signed one.
fn read_link(path: &[u8], buffer: &mut [u8]) -> Result {
    if path != installed::OWN_LINK.to_bytes() {
        return Err(ENOENT);
    }
    let target = catalogue().program_path();
    let length = target.len().min(buffer.len());
    buffer[..length].copy_from_slice(&target[..length]);
    Ok(length as u64)
}

fn working_folder(buffer: &mut [u8]) -> Result {
    let folder = match catalogue().working_folder() {
        [] => b"/",
        folder => folder,
    };
    *buffer.get_mut(folder.len()).ok_or(ERANGE)? = 0;
    buffer[..folder.len()].copy_from_slice(folder);
    Ok(folder.len() as u64 + 1)
}
