// SPDX-License-Identifier: BSD-3-Clause
//! Running the tests without one guard. `docs/internals/mutants.md` describes it.

use blindfold_guards::Guard;

/// The environment variable that names the guard. Guards are the same for a whole process.
pub const WITHOUT_GUARD: &str = "WITHOUT_GUARD";

pub(crate) fn remove_chosen_guard() {
    if let Ok(name) = std::env::var(WITHOUT_GUARD) {
        let guard = Guard::ALL.iter().find(|guard| format!("{guard:?}") == name);
        guard.unwrap_or_else(|| panic!("there is no guard {name}")).remove();
    }
}
