// SPDX-License-Identifier: BSD-3-Clause
//! Takes a new sensitive process from the Guardian's entry to the program's.

use core::arch::asm;
use core::slice;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicPtr, AtomicU8};

use blindfold_abi::PAGE_SIZE;

use super::linux::{self, MPROTECT, PROT_EXEC, PROT_GROWSDOWN, PROT_READ, PROT_WRITE, fail};
use super::load::{load, page_start};
use super::{blindfold_vdso, confined, interpreter, vdso};
use crate::catalogue::Catalogue;
use crate::clock::TimePage;
use crate::hwcap::hwcap;
use crate::stack::{self, PublicStack, at};

const PROGRAM_HEADER_SIZE: u64 = 56;
const CLOCK_TICKS: u64 = 100;
const MIN_SIGNAL_STACK: u64 = 5120;

/// The registers with which the Guardian starts a process.
#[repr(C)]
pub struct Entry {
    image: *mut u8,
    public_stack: *const AtomicU8,
    public_stack_end: usize,
    time_page: *mut TimePage,
    is_confined: u64,
}

/// Where the program starts.
#[repr(C)]
pub struct Launch {
    entry: u64,
    stack_pointer: u64,
}

/// Image page 0.
static IMAGE: AtomicPtr<u8> = AtomicPtr::new(core::ptr::null_mut());

/// This process's catalogue.
pub fn catalogue() -> Catalogue<'static> {
    let image = IMAGE.load(Relaxed);
    let length = blindfold_vdso.as_ptr() as usize - image as usize;
    // SAFETY: `stack_size` ran first, and the start-up pages are mapped and never written.
    let bytes = unsafe { slice::from_raw_parts(image, length) };
    Catalogue::new(bytes).unwrap_or_else(|| fail(b"its catalogue is of another version"))
}

impl Entry {
    fn public_length(&self) -> usize {
        self.public_stack_end.wrapping_sub(self.public_stack as usize)
    }
}

fn malformed_stack() -> ! {
    fail(b"the kernel gave it malformed arguments")
}

/// The first step: says how much stack to set aside for [`start`] to fill.
pub extern "C" fn stack_size(entry: &Entry) -> usize {
    IMAGE.store(entry.image, Relaxed);
    vdso::TIME_PAGE.store(entry.time_page, Relaxed);
    stack::size(catalogue(), entry.public_length()).unwrap_or_else(|| malformed_stack())
}

/// The second step: loads the program, and builds its stack.
///
/// # Safety
/// `entry` is the Guardian's, and the `size` bytes at `buffer` are set aside on the stack.
pub unsafe extern "C" fn start(entry: &Entry, buffer: *mut u8, size: usize) -> Launch {
    let catalogue = catalogue();
    let header = catalogue.header;
    let load = |executable| {
        load(catalogue, executable).unwrap_or_else(|_| fail(b"there is no memory to map it in"))
    };

    let program = load(&header.program);
    let program_entry = header.program.entry.get().wrapping_add(program.bias);
    let (first_entry, interpreter_base) = if catalogue.get(header.interpreter.segments).is_empty() {
        (program_entry, 0)
    } else {
        let loaded = load(&header.interpreter);
        interpreter::divert(loaded.span);
        (header.interpreter.entry.get().wrapping_add(loaded.bias), loaded.bias)
    };
    if header.program.executable_stack != 0 {
        make_stack_executable(page_start(buffer as u64 + size as u64));
    }

    let auxiliary = [
        [at::SYSINFO_EHDR, blindfold_vdso.as_ptr() as u64],
        [at::MINSIGSTKSZ, MIN_SIGNAL_STACK],
        [at::HWCAP, features()],
        [at::HWCAP2, 0],
        [at::PAGESZ, PAGE_SIZE],
        [at::CLKTCK, CLOCK_TICKS],
        [at::PHDR, header.program.headers.get().wrapping_add(program.bias)],
        [at::PHENT, PROGRAM_HEADER_SIZE],
        [at::PHNUM, header.program.header_count.get().into()],
        [at::BASE, interpreter_base],
        [at::FLAGS, 0],
        [at::ENTRY, program_entry],
        [at::SECURE, 0],
    ];
    let random = linux::random().unwrap_or_else(|| fail(b"there are no random bytes"));
    // SAFETY: the Guardian made this range readable, and atomics allow the kernel's writes.
    let bytes = unsafe { slice::from_raw_parts(entry.public_stack, entry.public_length()) };
    let public = PublicStack { address: entry.public_stack as u64, bytes };
    // SAFETY: the caller set the buffer aside, and no frame lies in it.
    let buffer = unsafe { slice::from_raw_parts_mut(buffer, size) };
    let stack_pointer = stack::build(catalogue, &public, &auxiliary, &random, buffer)
        .unwrap_or_else(|| malformed_stack());
    if entry.is_confined != 0 {
        // SAFETY: the stack was just built, with this entry point.
        let detour = unsafe { confined::detour(stack_pointer, program_entry) };
        if first_entry == program_entry {
            return Launch { entry: detour, stack_pointer };
        }
    }
    Launch { entry: first_entry, stack_pointer }
}

fn features() -> u64 {
    let (isar0, pfr0);
    // SAFETY: the Guardian emulates these reads, which change nothing else.
    unsafe {
        asm!("mrs {}, id_aa64isar0_el1", "mrs {}, id_aa64pfr0_el1", out(reg) isar0, out(reg) pfr0,
            options(nomem, nostack));
    }
    hwcap(isar0, pfr0)
}

/// Most programs that ask for this never use it, so they start even if it is refused.
fn make_stack_executable(top_page: u64) {
    let protection = PROT_READ | PROT_WRITE | PROT_EXEC | PROT_GROWSDOWN;
    // SAFETY: the call only adds a permission.
    unsafe { linux::raw(MPROTECT, [top_page, PAGE_SIZE, protection, 0, 0, 0]) };
}
