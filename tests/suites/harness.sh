# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# The harness and the LTP runner report failures. Every other result rests on that.
# shellcheck disable=SC2016 # The inner suites expand these.

# verdicts SUITE-TEXT: runs it on the control, and prints its result lines.
verdicts() {
	local dir
	dir=$(mktemp -d "$WORK/XXX")
	echo "$1" >"$dir/suite.sh"
	NO_BUILD=true GUARDIAN=0 tests/harness/run-suite "$dir/suite.sh" "$dir" | grep -v '^#' | paste -sd,
}

an_early_step_fails_a_case() {
	expect_equal "$(verdicts 'steps() { false; true; }
		cases() { check a steps; check b true; }
		cases; boot cases')" "not ok - a,ok - b,not ok - a,ok - b"
}

a_warning_fails_a_boot() {
	expect_match "$(verdicts 'warns() { echo "<4>WARNING: CPU: 0" >/dev/kmsg; }; boot warns')" '^not ok'
}

a_difference_fails_a_comparison() {
	expect_equal "$(verdicts 'cases() {
			record a echo same; record b cat /proc/sys/kernel/random/uuid; record c true
			record d sh -c "echo same; false"
		}
		compare cases')" "ok - a,not ok - b,not ok - c,not ok - d"
}

# runner [ARGUMENT...]: tests/run, in a checkout whose suites are these. Neither of left and right
# can end before the other has begun.
runner() {
	local top=$WORK/checkout side
	mkdir -p "$top/tests/suites"
	cp -r --parents scripts tests/{run,harness} "$top"
	for side in left right; do
		echo "check '$side begins' touch \$WORK/../$side.began; echo 'warning from $side' >&2
			check '$side meets the other' eventually test -e \$WORK/../left.began -a -e \$WORK/../right.began" \
			>"$top/tests/suites/$side.sh"
	done
	echo 'check early true; false; check late true' >"$top/tests/suites/broken.sh"
	echo true >"$top/tests/suites/empty.sh"
	echo 'check "$CONTROL_KERNEL" true; if long slow; then check slow true; fi' >"$top/tests/suites/sized.sh"
	JOBS=2 "$top/tests/run" --no-build "$@" >"$WORK/output"
}

suites_run_side_by_side() {
	local side
	runner left right
	for side in left right; do
		expect_equal "$(grep -A 3 -x "== $side" "$WORK/output" | LC_ALL=C sort | paste -sd,)" \
			"== $side,ok - $side begins,ok - $side meets the other,warning from $side"
	done
	expect_equal "$(tail -n 1 "$WORK/output")" '4 passed, 0 failed'
}

a_broken_suite_fails_the_run() {
	expect_status 1 runner
	expect_equal "$(tail -n 3 "$WORK/output" | paste -sd,)" \
		'broken: the suite runs to its end,empty: the suite has cases,6 passed, 2 failed'
}

a_full_run_has_more() {
	runner sized
	expect_match "$(paste -sd, "$WORK/output")" 'ok - blindfold,skipped - slow.*,1 passed, 0 failed$'
	runner --full sized
	expect_match "$(paste -sd, "$WORK/output")" 'ok - stock,ok - slow,.*,2 passed, 0 failed$'
}

# A stand-in for an LTP install. Its script passes, but cannot be protected.
make_install() {
	local bin=$WORK/ltp/testcases/bin
	mkdir -p "$bin" "$WORK/ltp/runtest"
	cp "$PROGRAMS/holder" "$bin"
	printf '#!/bin/sh\nexit "$1"\n' >"$bin/exits"
	printf '#!/bin/sh\necho c >/proc/sysrq-trigger\n' >"$bin/panics"
	chmod +x "$bin"/*
	printf '%s\n' 'a holder crash' 'b exits 32' 'c panics' 'd absent' 'e exits 0' 'f holder exit' \
		>"$WORK/ltp/runtest/syscalls"
}

run_ltp() { LTP=$WORK/ltp RESULTS=$WORK/results ONLY='' tests/ltp/run --no-build; }

ltp_survives_a_crash() {
	run_ltp >"$WORK/table"
	expect_equal "$(sed '1d; $d' "$WORK/table" | cut -f2 | xargs)" "fail skip crash missing pass pass"
	! guarded || expect_equal "$(tail -n 1 "$WORK/table")" "ltp: 1 of 2"
}

ltp_resumes() {
	rm "$WORK/results/stock/b.result"
	run_ltp 2>"$WORK/progress"
	expect_equal "$(grep Running "$WORK/progress")" "==> Running 1 tests on stock"
}

check "suites run side by side, and each one's output stays together" suites_run_side_by_side
check "a run finds every suite, and fails if one breaks off or has no case" a_broken_suite_fails_the_run
check "only a full run has the long cases and the unpatched kernel" a_full_run_has_more
needs system-stock test-programs
needs_system
check "a case fails at its first failing step, on the host and in the guest" an_early_step_fails_a_case
check "a kernel warning fails a boot" a_warning_fails_a_boot
check "a comparison fails on different output, no output or a failure" a_difference_fails_a_comparison
if long "the runner of make ltp"; then
	needs ltp-root
	make_install
	check "the LTP runner gives each verdict, and goes on after a crash" ltp_survives_a_crash
	check "the LTP runner repeats only what has no result" ltp_resumes
fi
