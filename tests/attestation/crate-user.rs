// SPDX-License-Identifier: BSD-3-Clause
//! Uses the Rust crate from an image of version 1, and prints a key and then a report.
//!
//! Debian has no Rust library for arm64 Linux beside the host's, so this has only `core` and libc.

#![no_std]

use blindfold::{Binding, Error, Name, REPORT_SIZE};

unsafe extern "C" {
    fn write(descriptor: i32, bytes: *const u8, length: usize) -> isize;
    safe fn _exit(status: i32) -> !;
}

fn print(bytes: &[u8]) {
    // SAFETY: the pointer and the length are a slice's.
    assert!(unsafe { write(1, bytes.as_ptr(), bytes.len()) } == bytes.len() as isize);
}

#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    let name = Name::new(Binding::Signer, 1, "rust");
    if name.key() == Err(Error::Unprotected) {
        return 3;
    }
    assert!(
        [name.counter(), name.advance(0), name.advance(0)] == [Ok(0), Ok(1), Err(Error::Stale)]
    );
    assert!(Name { version: 2, ..name }.key() == Err(Error::NewerVersion));
    assert!([0, 2].map(blindfold::retire_below) == [Ok(0), Err(Error::NewerVersion)]);
    print(&name.key().unwrap());
    print(blindfold::report(&[0x22; 64], &mut [0; REPORT_SIZE]).unwrap());
    0
}

/// The status is the line.
#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    _exit(info.location().map_or(1, |it| it.line() as i32))
}
