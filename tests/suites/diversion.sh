# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# What an application's runtime rests on: diverted calls, held signals and
# recovery from faults, in a program that installs a small runtime of its own.
. "$TOP/tests/harness/programs.sh"

diversion() {
	check_each diverted
	check_nothing_is_left
}

if guarded; then
	needs test-programs
	boot diversion SMP=2 PROTECT="$(protect diverted)"
fi
