# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Cases and assertions, for the host and the guest alike.

# Runs a command so that its first failing step ends it, and sets case_status.
# The output goes to a file, as a pipe would wait for background processes.
run_case() {
	local options=$-
	set +e
	(
		set -e
		trap 'echo "failed: $BASH_COMMAND" >&2' ERR
		set -E
		"$@"
	) </dev/null
	case_status=$?
	[[ $options != *e* ]] || set -e
}

# check BEHAVIOUR COMMAND...: one case, which passes if the command does.
check() {
	local log
	log=$(mktemp)
	run_case "${@:2}" >"$log" 2>&1
	if [ "$case_status" = 0 ]; then
		echo "ok - $1"
	else
		echo "not ok - $1"
		tail -n 25 "$log" | comment
	fi
	rm -f "$log"
}

# check_guarded BEHAVIOUR COMMAND...: a case that means nothing with GUARDIAN=0.
check_guarded() {
	if guarded; then check "$@"; else echo "skipped - $1"; fi
}

guarded() { [ "$GUARDIAN" = 1 ]; }

comment() { awk '{ print "#   " $0 }'; }

fail() {
	echo "$*" >&2
	return 1
}

# expect_equal ACTUAL EXPECTED
expect_equal() { [ "$1" = "$2" ] || fail "got '$1', expected '$2'"; }

# expect_match TEXT REGEX
expect_match() { [[ $1 =~ $2 ]] || fail "'$1' does not match '$2'"; }

# expect_status STATUS COMMAND...
expect_status() {
	local status=0
	"${@:2}" || status=$?
	[ "$status" = "$1" ] || fail "'${*:2}' exited with $status, expected $1"
}

# refute COMMAND...: use it in place of `!`, which never ends a case.
refute() { if "$@"; then fail "'$*' succeeded"; fi; }

# eventually COMMAND...: retries for up to three minutes.
eventually() {
	local deadline=$((SECONDS + 180))
	until "$@" >/dev/null 2>&1; do
		if ((SECONDS >= deadline)); then
			"$@"
			return
		fi
		sleep 0.1
	done
}
