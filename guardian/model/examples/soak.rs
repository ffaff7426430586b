// SPDX-License-Identifier: BSD-3-Clause
//! `soak STEPS [FIRST_SEED]` runs seeds until the oracle has checked that many steps, and reports
//! what they reached. `soak trace SEED` prints each entry to the Guardian for one seed.

use blindfold_model::{Statistics, driver};
use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let number = |position: usize| arguments.get(position).map(|text| text.parse::<u64>());
    match (number(0), number(1).unwrap_or(Ok(0))) {
        (Some(Ok(steps)), Ok(first_seed)) => soak(steps, first_seed),
        (Some(_), Ok(seed)) if arguments[0] == "trace" => {
            print!("{}", driver::run(seed, true));
            ExitCode::SUCCESS
        }
        _ => {
            eprintln!("usage: soak STEPS [FIRST_SEED] | soak trace SEED");
            ExitCode::from(2)
        }
    }
}

fn soak(steps: u64, first_seed: u64) -> ExitCode {
    let (mut total, mut seed) = (Statistics::default(), first_seed);
    while total.steps < steps {
        let Ok(statistics) = std::panic::catch_unwind(|| driver::run(seed, false)) else {
            eprintln!("seed {seed} failed, after {} steps of earlier seeds", total.steps);
            return ExitCode::FAILURE;
        };
        total.add(&statistics);
        seed += 1;
    }
    print!("seeds {first_seed}..{seed}: {total}");
    ExitCode::SUCCESS
}
