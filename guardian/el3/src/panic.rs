// SPDX-License-Identifier: BSD-3-Clause
//! A panic is a fault in the Guardian: BL31 wipes RAM, says where, and stops the machine.

use core::ffi::c_char;

unsafe extern "C" {
    /// In `fault.S`.
    fn blindfold_panic(file: *const c_char, line: u32) -> !;
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    let (file, line) = info.location().map_or((c"?", 0), |at| (at.file_as_c_str(), at.line()));
    // SAFETY: the name ends in a NUL, and is among the firmware's constants.
    unsafe { blindfold_panic(file.as_ptr(), line) }
}
