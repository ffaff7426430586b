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

needs system-stock test-programs ltp-root
needs_system
check "a case fails at its first failing step, on the host and in the guest" an_early_step_fails_a_case
check "a kernel warning fails a boot" a_warning_fails_a_boot
check "a comparison fails on different output, no output or a failure" a_difference_fails_a_comparison
make_install
check "the LTP runner gives each verdict, and goes on after a crash" ltp_survives_a_crash
check "the LTP runner repeats only what has no result" ltp_resumes
