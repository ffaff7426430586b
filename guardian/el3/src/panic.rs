// SPDX-License-Identifier: BSD-3-Clause
//! A panic is a fault in the Guardian: say where, and stop the machine.

use core::ffi::c_int;
use core::fmt::{self, Write};
use core::panic::PanicInfo;

// SAFETY: TF-A defines both with these types, and neither has a precondition.
unsafe extern "C" {
    safe fn putchar(character: c_int) -> c_int;
    safe fn plat_blindfold_halt() -> !;
}

struct Console;

impl Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            putchar(byte.into());
        }
        Ok(())
    }
}

#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    let _ = writeln!(Console, "Guardian {info}");
    plat_blindfold_halt()
}
