// SPDX-License-Identifier: BSD-3-Clause
//! Shows that each guard has a test which fails without it. `make mutants` runs this.
//!
//! Guards are the same for a whole process, so each trial is a new run of this program.

use blindfold_guards::Guard;
use blindfold_model::controls::WITHOUT_GUARD;
use std::collections::BTreeMap;
use std::process::{Command, Output};

/// On each line, a guard and its test.
const CONTROLS: &str = include_str!("controls.txt");

fn run(without: Option<&str>, arguments: &[&str]) -> Output {
    let mut command = Command::new(std::env::current_exe().expect("this program has a path"));
    command.args(arguments).env_remove(WITHOUT_GUARD).envs(without.map(|it| (WITHOUT_GUARD, it)));
    command.output().expect("this program can be run")
}

/// The tests that a run has reported with this verdict.
fn tests_that(output: &Output, verdict: &str) -> Vec<String> {
    let name = |line: &str| {
        let (test, found) = line.strip_prefix("test ")?.split_once(" ... ")?;
        (found == verdict).then(|| test.split(' ').next().map(String::from))?
    };
    String::from_utf8_lossy(&output.stdout).lines().filter_map(name).collect()
}

#[test]
#[ignore = "it runs other tests again"]
fn each_guard_has_a_test_that_fails_without_it() {
    let pair = |line: &'static str| line.split_once(' ').expect("a line has a guard and a test");
    let controls: BTreeMap<&str, &str> = CONTROLS.lines().map(pair).collect();
    let guards: Vec<String> = Guard::ALL.iter().map(|guard| format!("{guard:?}")).collect();
    let only = std::env::var("ONLY").unwrap_or_default();
    for name in only.split_whitespace().chain(controls.keys().copied()) {
        assert!(guards.iter().any(|guard| guard == name), "there is no guard {name}");
    }

    let is_chosen = |guard: &&String| only.is_empty() || only.split(' ').any(|it| it == *guard);
    let mut unproven = Vec::new();
    for guard in guards.iter().filter(is_chosen) {
        let is_control = |test: &&&str| {
            let gives = |without, verdict| {
                tests_that(&run(without, &["--exact", test]), verdict) == [**test]
            };
            gives(None, "ok") && gives(Some(guard), "FAILED")
        };
        if let Some(test) = controls.get(guard.as_str()).filter(is_control) {
            println!("without {guard}, {test} fails");
        } else {
            let failing = tests_that(&run(Some(guard), &[]), "FAILED");
            println!("controls.txt needs a test for {guard}. These fail without it: {failing:#?}");
            unproven.push(guard);
        }
    }
    assert!(unproven.is_empty(), "these guards have no control: {unproven:?}");
}
