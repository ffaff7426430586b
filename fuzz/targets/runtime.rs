// SPDX-License-Identifier: BSD-3-Clause
//! The runtime of application images, on its host model. The input's first byte chooses the rules,
//! and the rest makes every choice: what programs do, whose turn it is, and how the kernel lies.
//!
//! With `TRACE` in the environment, it prints each call.

#![no_main]

#[path = "../../runtime/tests/model/world/mod.rs"]
mod world;

use world::{Dice, Rules, play};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&first, script)) = input.split_first() else { return };
    let rules = Rules {
        hostility: [0, 1, 3, 10][usize::from(first % 4)],
        is_wild: first & 4 != 0,
        traces: std::env::var_os("TRACE").is_some(),
        ..Rules::HONEST
    };
    if let Err(fault) = play(Dice::loaded(script), rules) {
        panic!("{fault}");
    }
});
