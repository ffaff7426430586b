# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Random sequences of calls give a protected program the same results, errors
# and memory as a plain one. For a longer or narrower run, set FIRST_SEED, SEEDS,
# STEPS (in each sequence) or WITHOUT='operation family ...'.
. "$TOP/tests/harness/programs.sh"

# against PROGRAM ARGUMENT...: compares it with the plain program.
against() { /plain/differential /plain/differential "$@"; }

# Under this limit, Linux queues no signal.
finds_a_difference() {
	printf '#!/usr/bin/bash\nulimit -i 0 && exec /plain/differential "$@"\n' >limited
	chmod +x limited
	expect_status 1 against ./limited 1 1 30 epoll files memory processes sockets >report
	expect_match "$(cat report)" $'seed 1 differs.*part of it:\n< 1 [^\n]*\n> 1 [^\n]*\n1 of 1'
}

sequences() {
	local choice line
	mapfile -t choice </choice
	check "a difference is found, and reduced to one step" finds_a_difference
	check "a plain program agrees with itself" against /plain/differential "${choice[@]}"
	# Not within `check`, which would show only the end of the report, and only at the end.
	protected against /protected/differential "${choice[@]}" 2>&1 | while IFS= read -r line; do echo "#   $line"; done
	check "a protected program agrees with a plain one" expect_equal "${PIPESTATUS[0]}" 0
	check_nothing_is_left
}

needs differential-program
install -D "$BUILD/tests/differential" "$WORK/files/plain/differential"
read -ra without <<<"${WITHOUT:-}"
printf '%s\n' "${FIRST_SEED:-1}" "${SEEDS:=40}" "${STEPS:=150}" "${without[@]}" >"$WORK/files/choice"
boot sequences MEM=256 TIMEOUT=$((600 + SEEDS * STEPS / 20)) FILES="$WORK/files" \
	PROTECT="\"$BUILD/tests/differential\""
