// SPDX-License-Identifier: BSD-3-Clause
//! What `entry.S` calls: the start, and each exception.

use crate::hardware::{HEAP, Hardware};
use blindfold_core::{Guardian, MAX_CORES, Outcome, Phys, Registers};
use core::arch::{asm, global_asm};
use {core::mem::offset_of, spin::mutex::SpinMutex, spin::mutex::SpinMutexGuard};

global_asm!(include_str!("entry.S"), options(raw));

const _: () = assert!(offset_of!(Registers, q) == 256 && offset_of!(Registers, fpsr) == 248);
const _: () = assert!(Outcome::Scrubbed as u8 == 1 && Outcome::Firmware as u8 == 2);

struct Shared(Option<Guardian<Hardware>>);

// SAFETY: the Guardian is not `Send` only because it holds `Rc`s. Every clone of those is inside
// it, so they pass from core to core together, under the lock.
unsafe impl Send for Shared {}

/// `entry.S` passes its address, so that one register leads to all of it.
#[unsafe(no_mangle)]
static GUARDIAN: SpinMutex<Shared> = SpinMutex::new(Shared(None));

/// The heap's first arena, for what the Guardian allocates as it starts.
static mut FIRST_ARENA: [u8; 34 << 10] = [0; _];

#[unsafe(no_mangle)]
extern "C" fn guardian_start(hardware: &Hardware, secret: &[u8; 32], seed: Option<&[u8; 32]>) {
    // SAFETY: BL31 calls this once, and nothing else names the arena.
    unsafe { HEAP.lock().claim(talc::Span::from_array(&raw mut FIRST_ARENA)) }.expect("it fits");
    GUARDIAN.lock().0 = Some(Guardian::new(*hardware, secret, seed.copied()));
    GUARDIAN.lock().0.iter_mut().for_each(|it| it.admit_only(crate::signers::listed())); // extension
}

// extension: begin
/// BL31 calls this after `guardian_start`, with its own code and constants.
#[unsafe(no_mangle)]
extern "C" fn guardian_measure(firmware: *const u8, length: usize, kernel: u64) {
    // SAFETY: BL31 maps those read-only.
    let firmware = unsafe { core::slice::from_raw_parts(firmware, length) };
    GUARDIAN.lock().0.as_mut().expect("it has started").measure(firmware, Phys(kernel));
}
// extension: end

/// Where a core saves its registers on its first entry.
#[unsafe(no_mangle)]
extern "C" fn blindfold_registers(core: usize) -> *mut Registers {
    GUARDIAN.lock().0.as_mut().expect("it has started").registers(core)
}

// extension: begin
#[inline(always)]
fn lock(shared: &SpinMutex<Shared>, core: usize) -> SpinMutexGuard<'_, Shared> {
    shared.try_lock().unwrap_or_else(|| {
        core::hint::cold_path();
        let since: u64;
        // SAFETY: reading the system counter has no effect.
        unsafe { asm!("mrs {}, cntpct_el0", out(reg) since, options(nomem, nostack)) };
        let mut shared = shared.lock();
        shared.0.iter_mut().for_each(|guardian| guardian.note_wait(core, since));
        shared
    })
}
// extension: end

/// Ends in `entry.S`, which saves and loads registers outside the lock. To return there would only
/// restore registers that are about to be replaced.
#[unsafe(no_mangle)]
extern "C" fn guardian_enter(stack: usize, core: usize, shared: &SpinMutex<Shared>) {
    let (core, mut shared) = (core % MAX_CORES, lock(shared, core % MAX_CORES));
    // SAFETY: BL31 calls `guardian_start` before any lower level runs.
    let guardian = unsafe { shared.0.as_mut().unwrap_unchecked() };
    let outcome = guardian.enter(core) as u64;
    let (scrubbed, own) = (&raw const *guardian.scrubbed(core), &raw mut *guardian.registers(core));
    drop(shared);
    // SAFETY: nothing on the stack is needed again, and no other core touches these registers.
    unsafe {
        asm!("b guardian_exit", in("x0") scrubbed, in("x1") own, in("x2") outcome, in("x3") stack)
    }
}
