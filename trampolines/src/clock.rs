// SPDX-License-Identifier: BSD-3-Clause
//! Reads the time from the kernel's time page, whose layout is the same in Linux 5.15 and 6.1.
//!
//! The kernel can lie about the time, as it can in a system call. It cannot make this code trap,
//! loop for ever or give a malformed result. `None` means that the caller must ask the kernel.
//!
//! All of it is inlined, because the vDSO's code must lie in one page.

use core::sync::atomic::Ordering::{Acquire, Relaxed};
use core::sync::atomic::{AtomicI32, AtomicU32, AtomicU64, fence};

/// The clock of `gettimeofday`.
pub const REALTIME: i32 = 0;
const MONOTONIC: i32 = 1;
const MONOTONIC_RAW: i32 = 4;
const REALTIME_COARSE: i32 = 5;
const MONOTONIC_COARSE: i32 = 6;
const BOOTTIME: i32 = 7;
const TAI: i32 = 11;

/// The mode in which the source counts with `CNTVCT_EL0`.
const MODE_ARCHITECTED_TIMER: u32 = 1;

const NANOSECONDS: u64 = 1_000_000_000;

/// How often to look while the kernel is writing. In a time namespace it always seems to be.
const ATTEMPTS: u32 = 16;

/// Seconds, and nanoseconds below one second.
pub type Time = [u64; 2];

/// Linux's `struct vdso_data`.
#[derive(Default)]
#[repr(C)]
struct Source {
    /// Odd while the kernel writes.
    sequence: AtomicU32,
    mode: AtomicU32,
    last_count: AtomicU64,
    mask: AtomicU64,
    multiplier: AtomicU32,
    shift: AtomicU32,
    /// Each clock's time at `last_count`. A fine clock's nanoseconds are shifted left.
    bases: [[AtomicU64; 2]; TAI as usize + 1],
    zone: [AtomicI32; 2],
    resolution: AtomicU32,
}

/// The start of the time page.
#[derive(Default)]
#[repr(C)]
pub struct TimePage {
    adjusted: Source,
    raw: Source,
}

impl TimePage {
    /// The time by `clock`. `counter` reads `CNTVCT_EL0`.
    #[inline(always)]
    pub fn time(&self, clock: i32, counter: impl Fn() -> u64) -> Option<Time> {
        let (source, fine) = match clock {
            REALTIME | MONOTONIC | BOOTTIME | TAI => (&self.adjusted, true),
            MONOTONIC_RAW => (&self.raw, true),
            REALTIME_COARSE | MONOTONIC_COARSE => (&self.adjusted, false),
            _ => return None,
        };
        let base = source.bases.get(clock as usize)?;
        for _ in 0..ATTEMPTS {
            let sequence = source.sequence.load(Acquire);
            if sequence & 1 != 0 {
                continue;
            }
            let (seconds, mut nanoseconds) = (base[0].load(Relaxed), base[1].load(Relaxed));
            if fine {
                if source.mode.load(Relaxed) != MODE_ARCHITECTED_TIMER {
                    return None;
                }
                let ticks = counter().wrapping_sub(source.last_count.load(Relaxed));
                nanoseconds = (ticks & source.mask.load(Relaxed))
                    .wrapping_mul(source.multiplier.load(Relaxed).into())
                    .wrapping_add(nanoseconds)
                    .wrapping_shr(source.shift.load(Relaxed));
            }
            fence(Acquire);
            if source.sequence.load(Relaxed) == sequence {
                let seconds = seconds.wrapping_add(nanoseconds / NANOSECONDS);
                return Some([seconds, nanoseconds % NANOSECONDS]);
            }
        }
        None
    }

    /// The resolution of `clock`.
    #[inline(always)]
    pub fn resolution(&self, clock: i32) -> Option<Time> {
        let nanoseconds = self.adjusted.resolution.load(Relaxed).into();
        let fine = matches!(clock, REALTIME | MONOTONIC | MONOTONIC_RAW | BOOTTIME | TAI);
        (fine && (1..NANOSECONDS).contains(&nanoseconds)).then_some([0, nanoseconds])
    }

    /// Linux's `struct timezone`.
    #[inline(always)]
    pub fn zone(&self) -> [i32; 2] {
        [self.adjusted.zone[0].load(Relaxed), self.adjusted.zone[1].load(Relaxed)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 100.9 seconds at count 1000, and 16 nanoseconds a tick.
    fn page() -> TimePage {
        let page = TimePage::default();
        let source = &page.adjusted;
        source.mode.store(MODE_ARCHITECTED_TIMER, Relaxed);
        source.last_count.store(1000, Relaxed);
        source.mask.store(u64::MAX, Relaxed);
        source.multiplier.store(16 << 8, Relaxed);
        source.shift.store(8, Relaxed);
        source.bases[MONOTONIC as usize][0].store(100, Relaxed);
        source.bases[MONOTONIC as usize][1].store(900_000_000 << 8, Relaxed);
        page
    }

    #[test]
    fn the_layout_is_that_of_linux() {
        assert_eq!(core::mem::offset_of!(Source, resolution), 232);
        assert_eq!(core::mem::offset_of!(TimePage, raw), 240);
    }

    #[test]
    fn ticks_carry_into_seconds() {
        assert_eq!(page().time(MONOTONIC, || 1000 + 12_500_000), Some([101, 100_000_000]));
    }

    #[test]
    fn other_clocks_and_modes_are_left_to_the_kernel() {
        for clock in [-1, 2, 3, 8, 12, MONOTONIC_RAW] {
            assert_eq!(page().time(clock, || 0), None);
        }
        assert_eq!(page().resolution(MONOTONIC), None);
    }

    #[test]
    fn a_page_that_never_settles_is_left_to_the_kernel() {
        let page = page();
        let update = || page.adjusted.sequence.fetch_add(2, Relaxed).into();
        assert_eq!(page.time(MONOTONIC, update), None);
        page.adjusted.sequence.store(1, Relaxed);
        assert_eq!(page.time(MONOTONIC_COARSE, || 0), None);
    }

    #[test]
    fn wild_values_still_give_a_well_formed_time() {
        let page = page();
        page.adjusted.shift.store(u32::MAX - 63, Relaxed);
        page.adjusted.multiplier.store(u32::MAX, Relaxed);
        page.adjusted.bases.as_flattened().iter().for_each(|word| word.store(u64::MAX, Relaxed));
        for clock in [REALTIME, REALTIME_COARSE] {
            assert!(page.time(clock, || 0).unwrap()[1] < NANOSECONDS);
        }
    }
}
