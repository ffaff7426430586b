# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# For suites that run programs made with tests/programs/cases.h.

# protect NAME...: a value for PROTECT.
protect() { printf "\"%s\" " "${@/#/$PROGRAMS/}"; }

# run PROGRAM CASE [ARGUMENT...]: in the guest. The program checks that it is
# sensitive. The limit keeps one hung case from taking the rest with it.
run() { timeout -s KILL "${CASE_LIMIT:-120}" "/protected/$1" "${@:2}"; }

# check_each PROGRAM [LABEL]: in the guest, checks every case that it lists.
check_each() {
	local name behaviour list
	if ! list=$(run "$1") || [ -z "$list" ]; then
		echo "not ok - $1 lists its cases"
		return
	fi
	while read -r name behaviour; do
		check "${2:+$2: }$behaviour" run "$1" "$name"
	done <<<"$list"
}
