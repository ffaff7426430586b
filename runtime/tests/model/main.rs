// SPDX-License-Identifier: BSD-3-Clause
//! The runtime, on a model of Linux that is honest or lies. `docs/internals/model.md` describes it.

mod world;

use std::collections::BTreeSet;
use std::ops::Range;

use blindfold_abi::syscall::Syscall;
use blindfold_runtime::machine::host::Guard;
use world::{Dice, Rules, play};

/// `SEEDS` asks for a longer run, and `SEED` for one alone, with each of its calls printed.
fn seeds() -> Range<u64> {
    let number = |name| std::env::var(name).ok().map(|text| text.parse().expect("a number"));
    number("SEED").map_or(0..number("SEEDS").unwrap_or(60), |seed| seed..seed + 1)
}

/// Returns all that happened in any run.
fn play_each(rules: impl Fn(u64) -> Rules) -> BTreeSet<&'static str> {
    let run = |seed| {
        let rules = Rules { traces: std::env::var_os("SEED").is_some(), ..rules(seed) };
        play(Dice::new(seed), rules).unwrap_or_else(|fault| panic!("with SEED={seed}, {fault}"))
    };
    seeds().flat_map(run).collect()
}

fn expect_among(events: &BTreeSet<&str>, expected: &[&str]) {
    let missing: Vec<_> = expected.iter().filter(|event| !events.contains(*event)).collect();
    assert!(missing.is_empty() || seeds().count() == 1, "no run came to {missing:?}");
}

/// The call that a guard is about, if lies at random would be slow to come to it.
fn target(guard: Guard) -> Option<Syscall> {
    use Guard::*;
    Some(match guard {
        FreshNumber => Syscall::eventfd2,
        OneClose => Syscall::close,
        Damage => Syscall::madvise,
        EntryName => Syscall::getdents64,
        CutInFlight => Syscall::recvmsg,
        TrueDeparture => Syscall::write,
        SeenIsSent => Syscall::sendto,
        Accepted => Syscall::connect,
        TrueCount => Syscall::ioctl,
        WantedChild | WantedEvent | TrueDeath | TrueStatus | TrueAbsence => Syscall::wait4,
        TrueLife => Syscall::kill,
        OldProgramGone => Syscall::prctl,
        _ => return None,
    })
}

fn hostile(seed: u64, target: Option<Syscall>) -> Rules {
    let hostility = if target.is_some() { 1 } else { [1, 3, 10][seed as usize % 3] };
    Rules { hostility, target, ..Rules::HONEST }
}

const ORDINARY: &[&str] = &[
    "a file's bytes",
    "a mapped file",
    "a lock that is held",
    "a channel's bytes",
    "a passed descriptor",
    "a connection",
    "an end of file",
    "a broken pipe",
    "an exit status",
    "a killed child",
    "an exec",
];

#[test]
fn under_an_honest_kernel_nothing_fails() {
    expect_among(&play_each(|_| Rules::HONEST), ORDINARY);
}

#[test]
fn under_a_kernel_that_lies_a_program_gets_the_truth_or_an_error_or_a_stop() {
    let rules = |seed| hostile(seed, target(Guard::ALL[seed as usize % Guard::ALL.len()]));
    expect_among(&play_each(rules), &[ORDINARY, &["an excused error", "a stop"]].concat());
}

#[test]
fn no_arguments_make_the_runtime_panic() {
    play_each(|seed| Rules { is_wild: true, hostility: seed % 2 * 3, ..Rules::HONEST });
}

/// The seed that breaks a promise without the guard must keep them all with it.
#[test]
fn without_each_guard_a_lie_works() {
    const TRIES: u64 = 2000;
    let has_control = |guard: Guard| {
        let with = |seed| hostile(seed, target(guard));
        let without = |seed| Rules { without: Some(guard), ..with(seed) };
        let broken = |seed| Some((seed, play(Dice::new(seed), without(seed)).err()?));
        (0..TRIES).find_map(broken).is_some_and(|(seed, fault)| {
            println!("without {guard:?}, at seed {seed}, {fault}");
            fault.starts_with("I1") && play(Dice::new(seed), with(seed)).is_ok()
        })
    };
    let unproven: Vec<_> = Guard::ALL.iter().filter(|&&guard| !has_control(guard)).collect();
    assert!(unproven.is_empty(), "these guards have no control: {unproven:?}");
}
