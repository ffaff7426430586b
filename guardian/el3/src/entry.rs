// SPDX-License-Identifier: BSD-3-Clause
//! What `entry.S` calls: the start, and each exception.

use crate::hardware::{Hardware, Layout, this_core};
use blindfold_core::{Guardian, Outcome, Registers};
use core::mem::offset_of;
use spin::mutex::SpinMutex;

core::arch::global_asm!(include_str!("entry.S"), options(raw));

const _: () = assert!(
    offset_of!(Registers, q) == 0
        && offset_of!(Registers, x) == 512
        && offset_of!(Registers, fpsr) == 512 + 248
        && offset_of!(Registers, fpcr) == 512 + 252
        && size_of::<Registers>() == 512 + 256
);

/// `struct blindfold_boot`, from TF-A's `blindfold.h`.
#[repr(C)]
struct Boot<'a> {
    layout: Layout,
    device_secret: &'a [u8; 32],
    seed: Option<&'a [u8; 32]>,
}

struct Shared(Option<Guardian<Hardware>>);

// SAFETY: the Guardian is not `Send` only because it holds `Rc`s. Every clone of those is inside
// it, so they pass from core to core together, under the lock.
unsafe impl Send for Shared {}

static GUARDIAN: SpinMutex<Shared> = SpinMutex::new(Shared(None));

#[unsafe(no_mangle)]
extern "C" fn guardian_start(boot: &Boot) {
    let guardian = Guardian::new(Hardware(boot.layout), boot.device_secret, boot.seed.copied());
    GUARDIAN.lock().0 = Some(guardian);
}

/// Returns 1 if TF-A is to handle the exception, and otherwise 0.
#[unsafe(no_mangle)]
extern "C" fn guardian_enter(registers: &mut Registers) -> u32 {
    let mut shared = GUARDIAN.lock();
    let guardian = shared.0.as_mut().expect("BL31 starts the Guardian before the kernel");
    match guardian.enter(this_core(), registers) {
        Outcome::Return => 0,
        Outcome::Firmware => 1,
    }
}
