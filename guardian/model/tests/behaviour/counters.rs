// SPDX-License-Identifier: BSD-3-Clause
//! Monotonic counters, retired versions, and the flash that keeps both.

use crate::{attestation::*, *};
use blindfold_abi::attest::*;
use blindfold_model::flash::{Nor, SLOTS};
use blindfold_model::image::Image;
use std::sync::LazyLock;
use zerocopy::IntoBytes;

const ENODEV: u64 = 19u64.wrapping_neg();
const ENOSPC: u64 = 28u64.wrapping_neg();
const ESTALE: u64 = 116u64.wrapping_neg();
const EKEYREVOKED: u64 = 128u64.wrapping_neg();

/// The counters that a flash keeps, and those that one signer may make.
const CAPACITY: u64 = SLOTS as u64 / 2;
const SHARE: u64 = SLOTS as u64 / 16;

static FIRST: LazyLock<&Image> = LazyLock::new(|| release(3, 1));

/// A running program.
struct Program(System, u64);

impl Program {
    fn on(flash: Nor) -> Self {
        let mut system = device(flash);
        let thread = launch(&mut system, &FIRST).unwrap();
        Self(system, thread)
    }

    /// Moves a counter on to `next`, or for 0 reads it.
    fn count(&mut self, label: u64, next: u64) -> u64 {
        self.0.store(self.1, A, &[label]).unwrap();
        ask(&mut self.0, self.1, SVC_COUNTER, &[BIND_SIGNER, 1, A, next])
    }

    /// Has other signers make counters until there is room for none.
    fn fill(&mut self) {
        let own = self.1;
        for signer in 10..19 {
            self.1 = launch(&mut self.0, release(signer, 1)).unwrap();
            (0..SHARE).for_each(|label| _ = self.count(label, 1));
            self.0.kill(self.0.root(self.1)).unwrap();
        }
        self.1 = own;
    }

    fn flash(&mut self) -> Nor {
        self.0.board().flash.restored()
    }

    fn reboot(&mut self) {
        *self = Self::on(self.flash());
    }
}

#[test]
fn a_counter_moves_only_by_one_and_outlives_a_reboot() {
    let mut program = Program::on(Nor::formatted(1));
    assert_eq!(
        [0, 2, 1, 1, 3, u64::MAX, 2].map(|next| program.count(0, next)),
        [0, ESTALE, 1, ESTALE, ESTALE, ESTALE, 2]
    );
    program.reboot();
    assert_eq!([program.count(0, 0), program.count(1, 0)], [2, 0]);
}

#[test]
fn reading_a_counter_writes_nothing() {
    let mut program = Program::on(Nor::formatted(1));
    assert_eq!(program.count(0, 0), 0);
    assert_eq!(program.0.board().flash.operations, 0);
}

#[test]
fn a_signer_who_has_asked_once_can_retire_versions_in_a_full_store() {
    for (asks_early, expected) in [(true, 1), (false, ENOSPC)] {
        let mut program = Program::on(Nor::formatted(1));
        if asks_early {
            assert_eq!(ask(&mut program.0, program.1, SVC_RETIRE, &[0]), 0);
        }
        program.reboot();
        program.fill();
        assert_eq!(ask(&mut program.0, program.1, SVC_RETIRE, &[1]), expected);
    }
}

#[test]
fn a_counter_is_shared_with_newer_versions_but_not_with_other_signers() {
    let mut program = Program::on(Nor::formatted(1));
    assert_eq!(program.count(0, 1), 1);
    for (image, value) in [(release(3, 2), 1), (release(5, 1), 0)] {
        program.1 = launch(&mut program.0, image).unwrap();
        assert_eq!(program.count(0, 0), value);
    }
}

#[test]
fn with_no_store_the_calls_fail_and_the_report_says_so() {
    for flash in [Nor::default(), Nor::blank()] {
        let mut program = Program::on(flash);
        assert_eq!([0, 1].map(|next| program.count(0, next)), [ENODEV; 2]);
        assert_eq!(ask(&mut program.0, program.1, SVC_RETIRE, &[1]), ENODEV);
        assert!(!report(&mut program.0, &FIRST).counters);
    }
    assert!(report(&mut device(Nor::formatted(1)), &FIRST).counters);
}

#[test]
fn a_signer_makes_only_its_share_of_counters_even_after_a_reboot() {
    let mut program = Program::on(Nor::formatted(1));
    (0..SHARE).for_each(|label| assert_eq!(program.count(label, 1), 1));
    assert_eq!([program.count(SHARE, 1), program.count(7, 2)], [ENOSPC, 2]);
    program.reboot();
    assert_eq!(program.count(SHARE, 1), ENOSPC);
    assert_eq!(ask(&mut program.0, program.1, SVC_RETIRE, &[1]), 1);
    program.1 = launch(&mut program.0, release(5, 1)).unwrap();
    assert_eq!(program.count(SHARE, 1), 1);
}

#[test]
fn a_full_store_refuses_new_counters_and_keeps_the_rest_going() {
    let mut program = Program::on(Nor::formatted(1));
    (0..8).for_each(|label| assert_eq!(program.count(label, 1), 1));
    program.fill();
    for next in 2..2 + CAPACITY * 2 {
        assert_eq!([program.count(8, 1), program.count(7, next)], [ENOSPC, next]);
    }
    program.reboot();
    let last = 1 + CAPACITY * 2;
    (0..8).for_each(|it| assert_eq!(program.count(it, 0), if it == 7 { last } else { 1 }));
}

/// The first release wrote this: one signer's 256 counters, of which number n is at n % 3 + 1.
#[test]
fn a_full_flash_of_the_first_release_opens_whole_and_goes_on() {
    let mut flash = Nor::blank();
    let bytes = include_bytes!("released-flash.bin");
    for (bank, stored) in flash.banks.iter_mut().zip(bytes.chunks(bytes.len() / 2)) {
        bank.as_mut_bytes().copy_from_slice(stored);
    }
    let mut program = Program::on(flash);
    for step in 1..=3 {
        for label in 0..256 {
            let value = label % 3 + step;
            assert_eq!([0, value + 1].map(|next| program.count(label, next)), [value, value + 1]);
        }
        program.reboot();
    }
}

/// Flash whose next few steps change the bank, with counter 0 at the value returned and 1 at 1.
fn nearly_full(changes: u64) -> (Nor, u64) {
    let mut program = Program::on(Nor::formatted(1));
    program.count(1, 1);
    // A bank starts with a header and three counters. The first has another step of the share.
    let value = changes * (SLOTS as u64 - 4) - 3;
    (1..=value).for_each(|next| assert_eq!(program.count(0, next), next));
    (program.flash(), value)
}

#[test]
fn a_power_cut_at_any_moment_loses_no_step_that_was_confirmed() {
    for (flash, start) in [(Nor::formatted(1), 0), nearly_full(1), nearly_full(2)] {
        let other = u64::from(start != 0);
        let mut whole = Program::on(flash.clone());
        (1..=4).for_each(|step| assert_eq!(whole.count(0, start + step), start + step));
        let operations = whole.0.board().flash.operations;
        assert!(operations >= 4 + 4, "the steps must change the bank");
        for (cut_at, noise) in (0..operations).flat_map(|at| [0, 1, u32::MAX].map(|it| (at, it))) {
            let mut program = Program::on(Nor { cut_at: Some(cut_at), noise, ..flash.clone() });
            let steps = (start + 1..).take_while(|&next| program.count(0, next) == next);
            let confirmed = steps.last().unwrap_or(start);
            program.reboot();
            assert_eq!([program.count(0, 0), program.count(1, 0)], [confirmed, other]);
            assert_eq!(program.count(0, confirmed + 1), confirmed + 1);
            program.reboot();
            assert_eq!(program.count(0, 0), confirmed + 1, "after a cut at {cut_at}");
        }
    }
}

#[test]
fn each_change_of_bank_has_a_higher_generation() {
    const VALUE: usize = 6;
    assert_eq!(nearly_full(2).0.banks[0][0][VALUE], 2);
}

#[test]
fn a_write_that_fails_is_reported_and_can_be_made_again() {
    let mut program = Program::on(Nor::formatted(1));
    assert_eq!(program.count(0, 1), 1);
    let flash = &mut program.0.board().flash;
    (flash.cut_at, flash.noise) = (Some(flash.operations), 1);
    assert_eq!([program.count(0, 2), program.count(0, 0)], [EIO, 1]);
    program.0.board().flash.cut_at = None;
    assert_eq!(program.count(0, 2), 2);
    program.reboot();
    assert_eq!(program.count(0, 0), 2);
}

#[test]
fn a_lost_header_or_a_newer_format_starts_no_process() {
    let (mut lost, _) = nearly_full(2);
    lost.banks[0][0][3] ^= 1;
    for flash in [lost, Nor::formatted(2)] {
        let mut system = device(flash);
        assert_eq!(launch(&mut system, &FIRST), Err(BadStore));
        assert_eq!(system.start(&VICTIM), Err(BadStore));
    }
}

#[test]
fn retired_versions_never_start_again() {
    // The stranger's image has signer 2 and format 1.
    let (old, new) = (release(2, 1), release(2, 2));
    let mut system = device(Nor::formatted(1));
    let [running, thread] = [old, new].map(|image| launch(&mut system, image).unwrap());
    assert_eq!(ask(&mut system, running, SVC_RETIRE, &[2]), EACCES);
    assert!(system.start(&STRANGER).is_ok());
    assert_eq!([2, 1].map(|it| ask(&mut system, thread, SVC_RETIRE, &[it])), [2, 2]);
    for immediate in SVC_REPORT..=SVC_RETIRE {
        assert_eq!(ask(&mut system, running, immediate, &[0, 0, A, B]), EKEYREVOKED);
    }
    let rebooted = device(system.board().flash.restored());
    for mut system in [system, rebooted] {
        assert_eq!([old, &STRANGER].map(|image| launch(&mut system, image)), [Err(Retired); 2]);
        assert!([new, &VICTIM].iter().all(|image| launch(&mut system, image).is_ok()));
    }
}

#[test]
fn a_version_that_would_read_as_an_error_cannot_be_the_lowest() {
    let mut system = device(Nor::formatted(1));
    let thread = launch(&mut system, release(3, u64::MAX)).unwrap();
    let first_error = 4095u64.wrapping_neg();
    for (version, expected) in
        [(u64::MAX, EINVAL), (first_error, EINVAL), (first_error - 1, first_error - 1)]
    {
        assert_eq!(ask(&mut system, thread, SVC_RETIRE, &[version]), expected);
    }
}

/// Devices keep their flash when the firmware is replaced. The name comes from `openssl kdf`.
#[test]
fn format_1_is_as_documented() {
    let mut program = Program::on(Nor::formatted(1));
    assert_eq!(program.count(7, 1), 1);
    let bank = &program.flash().banks[1];
    assert_eq!(bank[0].as_bytes()[..32], *b"Blindfold counters\0\0\x01\0\0\0\x01\0\0\0\0\0\0\0");
    // Two slots before it have the signer's share.
    let (entry, check) = bank[3].as_bytes().split_at(32);
    assert_eq!(
        blindfold_adapt::hex(&entry[..24]),
        "63fc188b1f51bf3734abee3c833ab07a6d2a736efc7d4e53"
    );
    assert_eq!(entry[24..], 1u64.to_le_bytes());
    assert!(entry.iter().zip(check).all(|(byte, check)| byte ^ check == 0xff));
}
