// SPDX-License-Identifier: BSD-3-Clause
//! Gives a program that opens its own file the bytes that were adapted, in place of the kernel's.
//!
//! This is a small runtime, to which the Guardian sends only the calls on what it has claimed. The
//! descriptor is a real one of the adapted file. All threads borrow one stack, so they come here
//! one at a time.

use core::arch::asm;
use core::cell::UnsafeCell;
use core::ffi::CStr;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU64, AtomicUsize};
use core::{ptr, slice};

use blindfold_abi::PAGE_SIZE;
use blindfold_abi::process::{Claims, PathEnd, SVC_CLAIM, SVC_PASS, SVC_SEEK};

use super::image::catalogue;
use super::installed::OWN_LINK;
use super::linux::{self, *};
use super::{blindfold_claimed, blindfold_recovery};
use crate::catalogue::File;
use crate::paths::split;

/// `realpath` reads this link, and then the other by a path that has the process id in it.
const OWN_FOLDER: &[u8] = b"/proc/self";

const STACK_SIZE: usize = 1024;
const MAX_VECTORS: u64 = 1024;
const MAX_COUNT: u64 = 0x7fff_f000;
/// `O_ACCMODE` and `O_PATH`
const NOT_FOR_READING: u64 = 3 | 0o1000_0000;
const AT_SYMLINK_NOFOLLOW: u64 = 0x100;
const MAP_TYPE: u64 = 0xf;
/// Where the size lies in `struct stat`, and in `struct statx`.
const STAT_SIZE: u64 = 48;
const STATX_SIZE: u64 = 40;

/// The start of the path follows the top of the stack, so that most programs touch one page.
#[repr(C, align(16))]
struct Room {
    stack: UnsafeCell<[u8; STACK_SIZE]>,
    /// The kernel's first word on where [`OWN_LINK`] leads.
    target: UnsafeCell<[u8; PATH_MAX]>,
}

// SAFETY: only the one thread that is in the runtime touches it.
unsafe impl Sync for Room {}

static ROOM: Room = Room { stack: UnsafeCell::new([0; _]), target: UnsafeCell::new([0; _]) };
static TARGET_LENGTH: AtomicUsize = AtomicUsize::new(0);
/// Where the program's file is mapped, once it has been opened.
static CONTENTS: AtomicU64 = AtomicU64::new(0);

/// Claims the links, and the path that they have given.
pub fn claim() {
    let claims = Claims {
        handler: blindfold_claimed.as_ptr() as u64,
        recovery: blindfold_recovery.as_ptr() as u64,
        stack: ROOM.stack.get() as u64 + STACK_SIZE as u64,
        paths: [OWN_LINK.to_bytes(), OWN_FOLDER, target()].map(PathEnd::of),
    };
    // SAFETY: the handler keeps every promise that a system call makes.
    unsafe { asm!("svc #{}", const SVC_CLAIM, inout("x0") &claims => _, options(nostack)) };
}

/// Returns `x0` for a call on something claimed.
///
/// # Safety
/// The arguments are the program's. A pointer that is bad ends the call by way of the recovery.
pub unsafe extern "C" fn answer(
    a: u64,
    b: u64,
    c: u64,
    d: u64,
    e: u64,
    f: u64,
    number: u64,
) -> u64 {
    // SAFETY: the caller's promise is the same.
    let result = unsafe { dispatch(number, [a, b, c, d, e, f]) };
    result.unwrap_or_else(|Errno(errno)| errno.wrapping_neg())
}

/// # Safety
/// As for [`answer`].
unsafe fn dispatch(number: u64, arguments: [u64; 6]) -> Result {
    let [x0, x1, x2, x3, x4, x5] = arguments;
    // SAFETY: each arm uses the arguments as Linux does for that call.
    unsafe {
        let path = || CStr::from_ptr(x1 as *const _).to_bytes();
        let describe = |is_own, size_at: u64| {
            let result = if is_own { linux::call(number, arguments)? } else { pass() };
            ptr::write_unaligned(size_at as *mut u64, program().length.get());
            Ok(result)
        };
        let vectors = || match x2 {
            0 => Ok(&[][..]),
            1..=MAX_VECTORS => Ok(slice::from_raw_parts(x1 as *const [[u8; 8]; 2], x2 as usize)),
            _ => Err(EINVAL),
        };
        let one = [[x1.to_le_bytes(), x2.to_le_bytes()]];
        match number {
            OPENAT => open(number, arguments, path(), x2),
            OPENAT2 => open(number, arguments, path(), ptr::read_unaligned(x2 as *const u64)),
            READLINKAT if path() == OWN_LINK.to_bytes() => read_link(x2, x3 as i32),
            READLINKAT if path() == OWN_FOLDER => {
                _ = learn_target();
                pass()
            }
            NEWFSTATAT => describe(leads_here(x0, path(), x3), x2 + STAT_SIZE),
            STATX => describe(leads_here(x0, path(), x2), x4 + STATX_SIZE),
            FSTAT => describe(true, x1 + STAT_SIZE),
            READ => read_on(x0, &one),
            READV => read_on(x0, vectors()?),
            PREADV2 if x3 == u64::MAX => read_on(x0, vectors()?),
            PREAD64 => read_at(x3, &one),
            PREADV | PREADV2 => read_at(x3, vectors()?),
            LSEEK => seek(x0, x1, x2 as u32),
            MMAP => map_part(x0, x1, x2, x3, x5),
            // The kernel would copy the adapted file. Programs then fall back on `read`.
            SENDFILE | SPLICE | COPY_FILE_RANGE => Err(EINVAL),
            _ => pass(),
        }
    }
}

fn pass() -> ! {
    // SAFETY: the program's call goes on as if it had not come here.
    unsafe { asm!("svc #{}", const SVC_PASS, options(noreturn)) }
}

/// Adds to the position of a claimed file, and returns the sum.
fn advance(descriptor: u64, distance: u64) -> Result {
    let mut word = descriptor;
    // SAFETY: the request touches no memory.
    unsafe {
        asm!("svc #{}", const SVC_SEEK, inout("x0") word, in("x1") distance, options(nostack, nomem));
    }
    checked(word)
}

fn program() -> &'static File {
    let catalogue = catalogue();
    catalogue
        .file(catalogue.header.program.file.get())
        .unwrap_or_else(|| fail(b"it has no program"))
}

fn target() -> &'static [u8] {
    // SAFETY: these bytes never change once they have a length.
    unsafe { slice::from_raw_parts(ROOM.target.get().cast(), TARGET_LENGTH.load(Relaxed)) }
}

/// Whether the target has the program's file name. The kernel could name any file that the program
/// passes on, and so be sent the program.
fn is_target_plausible() -> bool {
    split(target()).1 == split(catalogue().program_path()).1
}

/// Whether a call such as `statx` describes the program's file.
fn leads_here(folder: u64, path: &[u8], flags: u64) -> bool {
    match path {
        [] => advance(folder, 0).is_ok(),
        _ if path == OWN_LINK.to_bytes() => flags & AT_SYMLINK_NOFOLLOW == 0,
        _ => path == target() && is_target_plausible(),
    }
}

/// Asks the kernel only once, so that the path which is claimed is the one that the program has.
fn learn_target() -> Result<&'static [u8]> {
    if target().is_empty() {
        let (link, room) = (OWN_LINK.as_ptr() as u64, ROOM.target.get());
        // SAFETY: the call writes only to the room, of which nothing is in use, and leaves a NUL.
        let length = unsafe {
            linux::call(READLINKAT, [AT_FDCWD, link, room as u64, PATH_MAX as u64 - 1, 0, 0])?;
            CStr::from_ptr(room.cast()).count_bytes()
        };
        TARGET_LENGTH.store(length, Relaxed);
        claim();
    }
    Ok(target())
}

/// # Safety
/// The buffer is the program's to fill.
unsafe fn read_link(buffer: u64, size: i32) -> Result {
    let size = usize::try_from(size).ok().filter(|&size| size != 0).ok_or(EINVAL)?;
    let target = learn_target()?;
    let length = size.min(target.len());
    // SAFETY: the caller gave the buffer.
    unsafe { (buffer as *mut u8).copy_from(target.as_ptr(), length) };
    Ok(length as u64)
}

/// The Guardian marks the descriptor, since the call is the runtime's own.
///
/// # Safety
/// As for [`answer`].
unsafe fn open(number: u64, arguments: [u64; 6], path: &[u8], flags: u64) -> Result {
    let is_link = path == OWN_LINK.to_bytes();
    if flags & NOT_FOR_READING != 0 || !is_link && path != target() {
        pass();
    }
    if !is_link && !is_target_plausible() {
        say(path, b" is not the program's own name: rename the file, or open /proc/self/exe");
        return Err(EACCES);
    }
    if CONTENTS.load(Relaxed) == 0 {
        let File { offset, length, .. } = program();
        // SAFETY: the mapping replaces nothing.
        CONTENTS.store(unsafe { map(0, length.get(), PROT_READ, 0, Some(offset.get())) }?, Relaxed);
    }
    // SAFETY: this is the program's own call, unchanged.
    unsafe { linux::call(number, arguments) }
}

/// Each of the buffers is an address and a length.
///
/// # Safety
/// They are the program's to fill.
unsafe fn read_at(start: u64, buffers: &[[[u8; 8]; 2]]) -> Result {
    i64::try_from(start).or(Err(EINVAL))?;
    let end = program().length.get().clamp(start, start + MAX_COUNT);
    let mut position = start;
    for buffer in buffers {
        let [at, length] = buffer.map(u64::from_le_bytes);
        let count = length.min(end - position);
        let from = CONTENTS.load(Relaxed).wrapping_add(position) as *const u8;
        // SAFETY: these bytes lie in the file, which `open` has mapped.
        unsafe { (at as *mut u8).copy_from(from, count as usize) };
        position += count;
    }
    Ok(position - start)
}

/// # Safety
/// As for [`read_at`].
unsafe fn read_on(descriptor: u64, buffers: &[[[u8; 8]; 2]]) -> Result {
    // SAFETY: the caller's promise is the same.
    let count = unsafe { read_at(advance(descriptor, 0)?, buffers) }?;
    advance(descriptor, count).and(Ok(count))
}

fn seek(descriptor: u64, offset: u64, whence: u32) -> Result {
    const SET: u32 = 0;
    const CURRENT: u32 = 1;
    const END: u32 = 2;
    const DATA: u32 = 3;
    const HOLE: u32 = 4;
    let (old, length) = (advance(descriptor, 0)?, program().length.get());
    let new = match whence {
        DATA | HOLE if offset >= length => return Err(ENXIO),
        SET | DATA => offset,
        CURRENT => old.wrapping_add(offset),
        END => length.wrapping_add(offset),
        HOLE => length,
        _ => return Err(EINVAL),
    };
    i64::try_from(new).or(Err(EINVAL))?;
    advance(descriptor, new.wrapping_sub(old))
}

/// The file never changes, so a shared mapping may be a private one. Past its end lie other files of
/// the image, in whose place the program gets pages that it cannot touch.
///
/// # Safety
/// As for [`map`].
unsafe fn map_part(at: u64, length: u64, protection: u64, flags: u64, offset: u64) -> Result {
    if flags & MAP_TYPE == 0 || !offset.is_multiple_of(PAGE_SIZE) {
        return Err(EINVAL);
    }
    if flags & MAP_TYPE != MAP_PRIVATE && protection & PROT_WRITE != 0 {
        return Err(EACCES);
    }
    let file = program();
    let within = file.length.get().saturating_sub(offset).min(length);
    // SAFETY: the first mapping goes where the program asked, and the second over that.
    unsafe {
        let start = map(at, length, PROT_NONE, flags & (MAP_FIXED | MAP_FIXED_NOREPLACE), None)?;
        match within {
            0 => Ok(start),
            _ => map(start, within, protection, MAP_FIXED, Some(file.offset.get() + offset)),
        }
    }
}
