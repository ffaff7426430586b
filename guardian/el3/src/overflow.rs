// SPDX-License-Identifier: BSD-3-Clause
//! Only in the test firmware: a call that shows what happens when a stack overflows.

use core::hint::black_box;

use blindfold_core::Registers;

/// Uses `x1` KiB of stack. The policy then refuses it, as it does any call that it does not know.
const USE_STACK: u64 = 0xc700_01fd;

pub fn use_stack_if_asked(registers: &Registers) {
    if let [USE_STACK, kibibytes, ..] = registers.x {
        use_stack(kibibytes);
    }
}

#[inline(never)]
fn use_stack(kibibytes: u64) {
    let mut frame = [0u8; 1 << 10];
    if kibibytes > 1 {
        use_stack(kibibytes - 1);
    }
    black_box(&mut frame);
}
