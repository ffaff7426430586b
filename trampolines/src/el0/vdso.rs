// SPDX-License-Identifier: BSD-3-Clause
//! The vDSO's functions.
//!
//! They lie in the page of its symbols, and call nothing outside it: when a signal arrives, that
//! is how Go knows that its own registers may be in use.

use core::arch::asm;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

use super::linux::{self, CLOCK_GETRES, CLOCK_GETTIME, GETTIMEOFDAY};
use crate::clock::{REALTIME, Time, TimePage};

/// The kernel's time page, or null. Set before the program starts.
pub static TIME_PAGE: AtomicPtr<TimePage> = AtomicPtr::new(core::ptr::null_mut());

#[inline(always)]
fn page() -> Option<&'static TimePage> {
    // SAFETY: the Guardian keeps the page readable, and every field is atomic and takes any value.
    unsafe { TIME_PAGE.load(Relaxed).as_ref() }
}

#[inline(always)]
fn counter() -> u64 {
    let count;
    // SAFETY: this only reads the counter. The barriers keep that between the page's reads.
    unsafe { asm!("isb", "mrs {}, cntvct_el0", "isb", out(reg) count, options(nostack)) };
    count
}

/// Makes a system call that writes only to its two arguments.
#[inline(always)]
fn ask_kernel(number: u64, first: u64, second: u64) -> i32 {
    // SAFETY: the callers pass on pointers that their own caller gave for this very call.
    unsafe { linux::raw(number, [first, second, 0, 0, 0, 0]) as i32 }
}

#[inline(always)]
fn address<T>(pointer: Option<&mut T>) -> u64 {
    pointer.map_or(0, |pointer| core::ptr::from_mut(pointer) as u64)
}

#[unsafe(link_section = ".vdso.text")]
pub extern "C" fn clock_gettime(clock: i32, mut result: Option<&mut Time>) -> i32 {
    if let (Some(page), Some(result)) = (page(), &mut result)
        && let Some(time) = page.time(clock, counter)
    {
        **result = time;
        return 0;
    }
    ask_kernel(CLOCK_GETTIME, clock as u64, address(result))
}

#[unsafe(link_section = ".vdso.text")]
pub extern "C" fn gettimeofday(result: Option<&mut Time>, zone: Option<&mut [i32; 2]>) -> i32 {
    if let Some(page) = page()
        && let Some([seconds, nanoseconds]) = page.time(REALTIME, counter)
    {
        if let Some(result) = result {
            *result = [seconds, nanoseconds / 1000];
        }
        if let Some(zone) = zone {
            *zone = page.zone();
        }
        return 0;
    }
    ask_kernel(GETTIMEOFDAY, address(result), address(zone))
}

#[unsafe(link_section = ".vdso.text")]
pub extern "C" fn clock_getres(clock: i32, result: Option<&mut Time>) -> i32 {
    if let Some(page) = page()
        && let Some(resolution) = page.resolution(clock)
    {
        if let Some(result) = result {
            *result = resolution;
        }
        return 0;
    }
    ask_kernel(CLOCK_GETRES, clock as u64, address(result))
}
