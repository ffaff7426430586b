// SPDX-License-Identifier: BSD-3-Clause
//! A short run of the random driver. The example `soak` makes long ones.

use crate::*;

const SEEDS: u64 = 64;

#[test]
fn random_honest_and_hostile_calls_break_no_invariant() {
    let mut total = Statistics::default();
    for seed in 0..SEEDS {
        println!("seed {seed}");
        total.add(&driver::run(seed, false));
    }
    // A driver that got nowhere would break nothing either.
    for &call in Call::ALL {
        assert_ne!(total.successes(call), 0, "{call:?} never succeeded");
    }
    let usual = [NeedHeap, NeedNode, Busy, ProtectedFrame, NotGranted, WrongPage, BadResult];
    for status in usual.into_iter().chain([
        Retry,
        PrefetchRead,
        PrefetchWrite,
        FirstUse,
        Interrupted,
        InRuntime,
    ]) {
        assert_ne!(total.reached(status), 0, "{status:?} was never reached");
    }
}

#[test]
fn a_seed_always_gives_the_same_run() {
    assert_eq!(driver::run(3, false).to_string(), driver::run(3, false).to_string());
}

#[test]
#[should_panic(expected = "I4: the kernel can read a secret")]
fn the_oracle_notices_a_secret_in_the_kernels_memory() {
    let (mut system, thread, _) = victim();
    system.store(thread, STACK, &[secret(2)]).unwrap();
    system.check();
}
