// SPDX-License-Identifier: BSD-3-Clause
//! Two calls that only a build for tests has.

use blindfold_guards::Guard;

use super::Core;

/// `(a guard's number + 1 or 0, another)`: switches those guards off, and all others on.
const REMOVE_GUARDS: u32 = 0xc700_01ff;
const PANIC: u32 = 0xc700_01fe;

/// Returns whether the call was one of them.
pub fn serve(core: &mut Core, function: u32) -> bool {
    assert!(function != PANIC, "the kernel asked for a panic");
    if function == REMOVE_GUARDS {
        Guard::restore_all();
        let named = core.registers.x[1..=2].iter().filter_map(|number| number.checked_sub(1));
        named.filter_map(|index| Guard::ALL.get(index as usize)).for_each(|guard| guard.remove());
        core.registers.x[0] = 0;
    }
    function == REMOVE_GUARDS
}
