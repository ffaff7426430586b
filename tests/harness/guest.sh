# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# What a suite's guest functions can use, besides cases.sh.

# counter NAME: a value of /proc/blindfold.
counter() {
	local name value
	while read -r name value; do
		[ "$name" != "$1" ] || { echo "$value" && return; }
	done </proc/blindfold
	fail "/proc/blindfold has no '$1'"
}

is_sensitive() { grep -qx $'Blindfold:\t1' "/proc/$1/status"; }

# expect_protected PID...: each is sensitive, or in the control is not.
expect_protected() {
	local pid
	[ $# != 0 ] || fail "there is no process to look at" || return
	for pid; do
		[ -e "/proc/$pid/exe" ] || fail "process $pid has gone" || return
		if guarded; then
			is_sensitive "$pid" || fail "process $pid is not sensitive" || return
		else
			refute is_sensitive "$pid" || return
		fi
	done
}

# protected COMMAND...: runs a command that is too brief to look at, and fails
# unless a sensitive process started meanwhile.
protected() {
	local before status=0
	! guarded || before=$(counter starts)
	"$@" || status=$?
	! guarded || (($(counter starts) > before)) || fail "'$*' did not run protected" || return 99
	return "$status"
}

# record BEHAVIOUR COMMAND...: one case of `compare`. It passes if the command
# succeeds on both systems and prints the same.
record() {
	local out err
	out=$(mktemp) err=$(mktemp)
	run_case "${@:2}" >"$out" 2>"$err"
	# shellcheck disable=SC2154 # run_case sets it.
	echo "record $case_status $1"
	awk '{ print "out " $0 }' "$out"
	[ "$case_status" = 0 ] || tail -n 25 "$err" | awk '{ print "err " $0 }'
	rm -f "$out" "$err"
}
